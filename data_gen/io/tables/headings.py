"""Finding the wanted columns in a header."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from baselines.errors import InputError
from data_gen.io.text import printable

# For each column, the headings that stand for it.
Headings = Mapping[str, Sequence[str]]
# How far down a header may stand, under titles and notes.
TITLE_LINES = 50


@dataclass(frozen=True)
class Wanted:
    required: Headings
    optional: Headings

    def count(self, header: Sequence[str]) -> int:
        """Return how many of the required columns a row would name, if it were the header."""
        return len(_matches(header, self.required))

    def places(self, path: Path, header: Sequence[str]) -> dict[str, int]:
        found = _matches(header, {**self.required, **self.optional})
        if missing := [
            " or ".join(h) for name, h in self.required.items() if name not in found
        ]:
            seen = f"; its header has {printable(', '.join(header)[:200])}" if found else ""
            raise InputError(f"{path} has no column named {', nor '.join(missing)}{seen}")
        for name, places in found.items():
            if len(places) > 1:
                both = printable(" and ".join(f"'{header[place]}'" for place in places))
                raise InputError(f"in {path}, {both} could each be the {name}; rename one")
        return {name: places[0] for name, places in found.items()}


def _matches(header: Sequence[str], wanted: Headings) -> dict[str, list[int]]:
    plain = [re.sub(r"[\W_]", "", cell).lower() for cell in header]
    found = {
        name: [i for i, cell in enumerate(plain) if cell in (h.replace("_", "") for h in each)]
        for name, each in wanted.items()
    }
    return {name: places for name, places in found.items() if places}
