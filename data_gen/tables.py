"""Reading a user's CSV or Parquet table, however it was saved, without losing a row."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NoReturn, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from jaxtyping import Bool, Float

from baselines.errors import InputError

T = TypeVar("T")
# For each column, the headings that stand for it.
Headings = Mapping[str, Sequence[str]]

Tabular = str | Path

SEPARATORS = ",;\t|"
# How far down a header may stand, under titles and notes.
TITLE_LINES = 50
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")
SPACED = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
TOTAL = re.compile(r"(grand )?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)
FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, list[str]]
    # Where each record stands in the file, counted as a spreadsheet would.
    rows: Sequence[int]
    separator: str = ","

    def __len__(self) -> int:
        return len(self.rows)

    def refuse(self, index: int, cause: str) -> NoReturn:
        raise InputError(f"{self.path}, row {self.rows[index]}: {cause}")

    def require(self, holds: Bool[np.ndarray, " row"], column: str, fault: str) -> None:
        if not holds.all():
            index = int(holds.argmin())
            self.refuse(index, f"{column} '{self.columns[column][index]}' {fault}")

    def names(self, column: str) -> list[str]:
        def plain(text: str) -> str:
            # Tools that keep integers as floats write 2 as 2.0.
            return re.sub(r"^(\d+)[.,]0$", r"\1", unicodedata.normalize("NFC", text))

        names = self._convert(column, plain)
        if names and TOTAL.fullmatch(names[-1]) and names.count(names[-1]) == 1:
            self.refuse(-1, f"'{names[-1]}' looks like a row of totals; remove it")
        spellings: dict[str, str] = {}
        for name in dict.fromkeys(names):
            if (other := spellings.setdefault(name.casefold(), name)) != name:
                cause = f"{column} '{name}' differs from '{other}' only in letter case"
                self.refuse(names.index(name), f"{cause}; spell them alike, or rename one")
        return names

    def flags(self, column: str) -> Bool[np.ndarray, " row"]:
        values = self._convert(column, lambda text: FLAGS.get(text.lower()), "true or false")
        return np.array(values, bool)

    def numbers(self, column: str, whole: bool = False) -> Float[np.ndarray, " row"]:
        thousands = self._thousands_mark(column, whole)

        def parse(text: str) -> float | None:
            text = SPACED.sub("", text).replace("−", "-")
            if thousands and GROUPED.fullmatch(text.partition(",."[thousands == ","])[0]):
                text = text.replace(thousands, "")
            value = float(text.replace(",", ".")) if NUMBER.fullmatch(text) else math.nan
            return value if math.isfinite(value) and not (whole and value % 1) else None

        kind = "a whole number" if whole else "a number"
        return np.array(self._convert(column, parse, kind), float)

    def _thousands_mark(self, column: str, whole: bool) -> str:
        """Settle what 1,234 or 1.234 means from the rest of its column, if that can be done."""
        usual, other = ",." if self.separator == ";" else ".,"
        texts = [
            text for text in dict.fromkeys(self.columns[column]) if re.search("[.,]", text)
        ]
        grouped = {text: found[1] for text in texts if (found := GROUPED.fullmatch(text))}
        decimals = {re.findall("[.,]", text)[-1] for text in texts if text not in grouped}
        if len(decimals) == 1:
            return ",."[decimals == {","}]
        for text, mark in grouped.items():
            # No count is 1.234, and no number has two decimal marks.
            if text.count(mark) > 1 or (whole and not text.endswith("000")):
                return mark
        for text, mark in grouped.items():
            if mark == other or (whole and self.separator != ","):
                self.refuse(
                    self.columns[column].index(text),
                    f"'{mark}' in {column} '{text}' may mark thousands or decimals; "
                    f"write numbers without grouping, and decimals with '{usual}'",
                )
        return ""

    def _convert(
        self, column: str, parse: Callable[[str], T | None], kind: str = ""
    ) -> list[T]:
        cells, values = self.columns[column], {}
        for text in dict.fromkeys(cells):
            if not text or (value := parse(text)) is None:
                cause = f"{column} '{text}' is not {kind}" if text else f"{column} is missing"
                self.refuse(cells.index(text), cause)
            values[text] = value
        return [values[text] for text in cells]


def read_table(source: Tabular, required: Headings, optional: Headings | None = None) -> Table:
    """Return the columns that are asked for. Only wholly empty rows are skipped."""
    path = Path(source)
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    content, wanted = path.read_bytes(), {**required, **(optional or {})}
    if content.startswith(b"PAR1"):
        return _read_parquet(path, required, wanted)
    try:
        return _read_csv(path, content.decode("utf-8-sig"), required, wanted)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8 or Parquet") from None
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV: {error}") from None


def _read_parquet(path: Path, required: Headings, wanted: Headings) -> Table:
    try:
        table = pq.ParquetFile(path).read()
        places = _places(path, table.column_names, required, wanted)
        texts = {name: table[place].cast(pa.string()) for name, place in places.items()}
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from None
    columns = {n: [(cell or "").strip() for cell in c.to_pylist()] for n, c in texts.items()}
    return Table(path, columns, range(1, len(table) + 1))


def _read_csv(path: Path, text: str, required: Headings, wanted: Headings) -> Table:
    top = list(islice(io.StringIO(text, newline=""), TITLE_LINES))
    candidates = [
        (next(csv.reader([line], delimiter=separator, skipinitialspace=True)), above, separator)
        for above, line in enumerate(top)
        for separator in SEPARATORS
    ]
    header, above, separator = max(
        candidates, key=lambda c: len(_matches(c[0], required)), default=([], 0, ",")
    )
    places, lines = _places(path, header, required, wanted), io.StringIO(text, newline="")
    # Spreadsheets pad the header with empty cells, under which nothing may stand.
    width = max(place for place, cell in enumerate(header) if cell.strip()) + 1
    table = Table(path, {name: [] for name in places}, rows := [], separator)
    records = csv.reader(
        islice(lines, above + 1, None), delimiter=separator, skipinitialspace=True
    )
    for row, cells in enumerate(records, start=above + 2):
        if not (content := "".join(cells)).strip():
            continue
        rows.append(row)
        if "".join(cells[width:]).strip():
            cause = f"there are more cells than the header's {width}"
            table.refuse(-1, f"{cause}; a value that holds '{separator}' needs quotes")
        if "\n" in content and any(
            line.count(separator) >= width - 1 for line in content.splitlines()[1:]
        ):
            table.refuse(-1, "a quote that opens here swallows the rows after it")
        for name, place in places.items():
            table.columns[name].append(cells[place].strip() if place < len(cells) else "")
    return table


def _matches(header: Sequence[str], wanted: Headings) -> dict[str, list[int]]:
    plain = [re.sub(r"[\W_]", "", cell).lower() for cell in header]
    found = {
        name: [i for i, cell in enumerate(plain) if cell in (h.replace("_", "") for h in each)]
        for name, each in wanted.items()
    }
    return {name: places for name, places in found.items() if places}


def _places(
    path: Path, header: Sequence[str], required: Headings, wanted: Headings
) -> dict[str, int]:
    found = _matches(header, wanted)
    if missing := [" or ".join(each) for name, each in required.items() if name not in found]:
        seen = f"; its header has {', '.join(header)[:200]}" if found else ""
        raise InputError(f"{path} has no column named {', nor '.join(missing)}{seen}")
    for name, places in found.items():
        if len(places) > 1:
            both = " and ".join(f"'{header[place]}'" for place in places)
            raise InputError(f"in {path}, {both} could each be the {name}; rename one")
    return {name: places[0] for name, places in found.items()}
