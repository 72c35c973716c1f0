"""Reading a user's table, however it was saved, without losing a row."""

from data_gen.io.tables.headings import Columns
from data_gen.io.tables.sources import Tabular, read_table
from data_gen.io.tables.table import Table

__all__ = ["Columns", "Table", "Tabular", "read_table"]
