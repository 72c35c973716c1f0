"""A table's cells, as names, numbers and truth values."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TypeVar

import numpy as np
from jaxtyping import Bool, Float

from baselines.errors import InputError
from data_gen.io.spelling import appearance, tidy
from data_gen.io.text import printable

T = TypeVar("T")

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")
SPACED = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
TOTAL = re.compile(r"(grand )?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)
# As R, pandas, databases, spreadsheets and people mark an empty cell. "None" may be an arm.
MISSING = re.compile(
    r"|NA|na|NaT|\\N|[-–—?]+|(?i:-?nan|n/a|n\.a\.|<na>|\(?null\)?|\(blank\)|undefined)"
    r"|#(N/?A|NV|NAME\?|[A-Z/]+0?!)"
)
TRUTH = dict.fromkeys(("true", "t", "yes", "y"), 1.0)
TRUTH |= dict.fromkeys(("false", "f", "no", "n"), 0.0)


@dataclass(frozen=True)
class Table:
    # For messages. A table in memory goes by its type, as in <DataFrame>.
    path: Path
    columns: dict[str, list[str]]
    # Where each record stands in the file, counted as a spreadsheet would.
    rows: Sequence[int]
    # None if the source stores numbers as numbers, whose point is always a decimal one.
    separator: str | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def refuse(self, index: int, cause: str) -> NoReturn:
        raise InputError(printable(f"{self.path}, row {self.rows[index]}: {cause}"))

    def require(self, holds: Bool[np.ndarray, " row"], column: str, fault: str) -> None:
        if not holds.all():
            index = int(holds.argmin())
            self.refuse(index, f"{column} '{self.columns[column][index]}' {fault}")

    def parts(self, vector: str) -> list[str]:
        """Return the columns that make up a vector, in order."""
        return [column for column in self.columns if column.startswith(f"{vector} ")]

    def is_text(self, column: str) -> bool:
        """Whether most of its distinct cells are words. A few among numbers are mistakes."""
        cells = [text for text in set(self.columns[column]) if not MISSING.fullmatch(text)]
        digits = (SPACED.sub("", _numeral(text)) for text in cells)
        words = sum(
            not (re.fullmatch(r"[\d.,eE+-]*\d\.?", t) or t.lower() in TRUTH) for t in digits
        )
        return 2 * words > len(cells)

    def names(self, column: str) -> list[str]:
        """Spellings that look alike are one name, which the plainest of them stands for."""
        cells = self.columns[column]
        # Tools that keep integers as floats write 2 as 2.0.
        spelt = {t: re.sub(r"^(\d+)[.,]0$", r"\1", tidy(t)) for t in dict.fromkeys(cells)}
        plainest: dict[str, str] = {}
        cases: dict[str, str] = {}
        for text, name in spelt.items():
            if MISSING.fullmatch(name):
                hint = f": it is '{name}'; if that is a name, choose another" if name else ""
                self.refuse(cells.index(text), f"{column} is missing{hint}")
            look = appearance(name)
            if (other := cases.setdefault(look.casefold(), look)) != look:
                cause = f"{column} '{name}' differs from '{other}' only in letter case"
                self.refuse(cells.index(text), f"{cause}; spell them alike, or rename one")
            plainest[look] = min(name, plainest.get(look, name))
        spelt = {text: plainest[appearance(name)] for text, name in spelt.items()}
        names = [spelt[text] for text in cells]
        if names and TOTAL.fullmatch(names[-1]) and names.count(names[-1]) == 1:
            self.refuse(-1, f"'{names[-1]}' looks like a row of totals; remove it")
        return names

    def flags(self, column: str) -> Bool[np.ndarray, " row"]:
        values = TRUTH | {"1": 1, "1.0": 1, "1,0": 1, "0": 0, "0.0": 0, "0,0": 0}
        flags = self._convert(column, lambda text: values.get(text.lower()), "true or false")
        return np.array(flags, bool)

    def numbers(self, column: str, whole: bool = False) -> Float[np.ndarray, " row"]:
        """True and yes are 1, and false and no are 0, except as a count or a state."""
        thousands = self._thousands_mark(column, whole)
        if thousands == "." and self.separator is None:
            thousands = ""

        def parse(text: str) -> float | None:
            text = SPACED.sub("", text)
            if thousands and GROUPED.fullmatch(text.partition(",."[thousands == ","])[0]):
                text = text.replace(thousands, "")
            if not NUMBER.fullmatch(text):
                return None if whole else TRUTH.get(text.lower())
            value = float(text.replace(",", "."))
            return value if math.isfinite(value) and not (whole and value % 1) else None

        kind = "a whole number" if whole else "a number"
        return np.array(self._convert(column, parse, kind), float)

    def _thousands_mark(self, column: str, whole: bool) -> str:
        """Settle what 1,234 or 1.234 means from the rest of its column, if that can be done."""
        usual, other = ",." if self.separator == ";" else ".,"
        texts = [
            text for text in dict.fromkeys(self.columns[column]) if "." in text or "," in text
        ]
        grouped = {t: found[1] for t in texts if (found := GROUPED.fullmatch(_numeral(t)))}
        decimals = {",."[t.rfind(".") > t.rfind(",")] for t in texts if t not in grouped}
        if len(decimals) == 1:
            return ",."[decimals == {","}]
        for text, mark in grouped.items():
            # No count is 1.234, and no number has two decimal marks.
            if text.count(mark) > 1 or (whole and not _numeral(text).endswith("000")):
                return mark
        for text, mark in grouped.items():
            if mark == other or (whole and self.separator != ","):
                self.refuse(
                    self.columns[column].index(text),
                    f"'{mark}' in {column} '{text}' may mark thousands or decimals; "
                    f"write numbers without grouping, and decimals with '{usual}'",
                )
        return ""

    def _convert(self, column: str, parse: Callable[[str], T | None], kind: str) -> list[T]:
        cells, values = self.columns[column], {}
        for text in dict.fromkeys(cells):
            if (value := parse(_numeral(text))) is None:
                cause = f"{column} '{text}' is not {kind}" if text else f"{column} is missing"
                self.refuse(cells.index(text), cause)
            values[text] = value
        return [values[text] for text in cells]


def _numeral(text: str) -> str:
    return text if text.isascii() else appearance(text)
