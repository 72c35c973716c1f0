"""What the scripts share: choosing their parts, and writing their tables into their pages."""

import argparse
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import joblib

ROOT = Path(__file__).parent.parent


def chosen_parts(description: str | None, known: Sequence[str]) -> Sequence[str]:
    """Return the parts named on the command line, or all of them."""
    return parse_parts(argparse.ArgumentParser(description=description), known).parts


def parse_parts(parser: argparse.ArgumentParser, known: Sequence[str]) -> argparse.Namespace:
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(known))
    arguments = parser.parse_args()
    if unknown := [part for part in arguments.parts if part not in known]:
        parser.error(f"there is no {unknown[0]}; choose from {', '.join(known)}")
    arguments.parts = arguments.parts or known
    return arguments


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def fill(page: str, block: str, text: str) -> None:
    """Replace what stands between `<!-- block -->` and `<!-- /block -->`."""
    path, start, end = ROOT / page, f"<!-- {block} -->", f"<!-- /{block} -->"
    content, found = re.subn(
        f"{start}.*{end}", lambda _: f"{start}\n{text}\n{end}", path.read_text(), flags=re.S
    )
    assert found == 1, f"{page} has no block named {block}"
    path.write_text(content)
    print(f"\n{text}\n", flush=True)


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    return f"{named[1] if named else platform.machine()}, {joblib.cpu_count()} cores"
