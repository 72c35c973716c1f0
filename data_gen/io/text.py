"""Users' text, made safe to show."""

import unicodedata


def printable(text: str) -> str:
    """Spell out what a terminal would obey: control characters and changes of direction."""
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Zl", "Zp") else c
        for c in text
    )
