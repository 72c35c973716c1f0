"""Numbers as people and spreadsheets write them, such as 1,234.5, 1.234,5, $1.20 and 5%."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from data_gen.io.spelling import appearance

CURRENCY = r"(?:[A-Z]{0,2}\$|[¢-¥₠-₿]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\.?|zł)"
NUMERAL = re.compile(
    rf"(?P<sign>[+-]?) ?(?P<before>{CURRENCY})? ?(?P<inner_sign>[+-]?)"
    rf"(?P<digits>[.,]?\d[\d.,]*)(?P<exponent>[eE][+-]?\d{{1,4}})? ?(?P<after>{CURRENCY}|%)?"
)
# Most cells are like these, whose point cannot mark thousands.
PLAIN = re.compile(r"-?\d{1,15}\.(\d\d?|\d{4,})")
SPACED = re.compile(r"(?<=\d)[ '](?=\d{3}(?!\d))")
# For each decimal mark, the digits that it allows. India groups as in 12,34,567.
DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?"),
}
OTHER_MARK = {".": ",", ",": "."}
TRUTH = dict.fromkeys(("true", "t", "yes", "y"), 1.0)
TRUTH |= dict.fromkeys(("false", "f", "no", "n"), 0.0)


class Numeral(NamedTuple):
    # Its value under each decimal mark that it can be read with.
    values: dict[str, float]
    # A currency, "%" or nothing.
    unit: str = ""

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.values.values())) > 1


def parse(text: str) -> Numeral | None:
    """Return None for anything but a finite number."""
    if text.isascii() and text.isdigit():
        return Numeral(dict.fromkeys(DIGITS, float(text))) if len(text) < 300 else None
    if PLAIN.fullmatch(text):
        return Numeral({".": float(text)})
    text = SPACED.sub("", appearance(text))
    # Accountants put a loss in brackets.
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    found = NUMERAL.fullmatch(text)
    if not found or (found["before"] and found["after"]):
        return None
    sign = found["sign"] + found["inner_sign"]
    if len(sign) > 1:
        return None
    values = {}
    for mark, allowed in DIGITS.items():
        digits = found["digits"]
        if not allowed.fullmatch(digits) or (found["exponent"] and OTHER_MARK[mark] in digits):
            continue
        plain = digits.replace(OTHER_MARK[mark], "").replace(mark, ".")
        plain = f"{sign}{plain}{found['exponent'] or ''}"
        # Decimal keeps 1.1% equal to 0.011.
        value = float(Decimal(plain) / 100 if found["after"] == "%" else plain)
        if math.isfinite(value):
            values[mark] = value
    if found["before"] in ("$", "£") and "," in found["digits"] and "." in values:
        # Nobody writes $1,250 for a dollar and a quarter.
        values.pop(",", None)
    return Numeral(values, found["before"] or found["after"] or "") if values else None


def parse_count(text: str) -> int | None:
    """Read a count in a flag or a setting, such as 50000, 50,000, 50_000 or 5e4.

    Return None for anything else, and for 1.000, which may be one or a thousand.
    """
    numeral = parse(text.replace("_", ""))
    if numeral is None or numeral.unit or ("." in text and numeral.is_ambiguous):
        return None
    value = numeral.values.get(".")
    if value is None or value < 0 or not value.is_integer():
        return None
    return int(value)


def proven_marks(numerals: Iterable[Numeral | None]) -> set[str]:
    """Return the decimal marks that some of the numerals cannot be read without."""
    return {mark for n in numerals if n and len(n.values) == 1 for mark in n.values}
