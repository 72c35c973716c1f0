"""Users' text, whatever encoding it was saved in and whatever came along when it was pasted."""

import re
import unicodedata

# NUL, the soft hyphen, zero-width spaces and marks of direction.
INVISIBLE = "\0\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff"
# Joiners belong in emoji and in Persian, but do nothing at an end or beside ASCII.
STRAY = re.compile(
    f"[{INVISIBLE}]|(?<![^ -~])[\u200c\u200d]+|[\u200c\u200d]+(?![^ -~])",
)
# What a word processor makes of quotes and hyphens, and selectors that only choose a glyph.
TYPESET = str.maketrans("‘’“”‐‑–—−", "''\"\"-----", "\u200c\u200d\ufe0e\ufe0f")


def decode(content: bytes) -> str:
    """Follow a byte-order mark; without one, read UTF-8 if that is valid, or Windows-1252."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        # It is slow to import. Left to itself, it would guess at rarer encodings.
        from bs4 import UnicodeDammit

        text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    # Text that is copied from a README may bring its code fence.
    fenced = re.fullmatch(r"```\w*([\r\n].*)```\s*", text, re.DOTALL)
    return fenced[1] if fenced else text


def tidy(text: str) -> str:
    """Drop what cannot be seen, and leave single spaces and composed accents."""
    return " ".join(unicodedata.normalize("NFC", STRAY.sub("", text)).split())


def appearance(text: str) -> str:
    """Return what spellings that look alike have in common, such as µg and μg, or Ａ and A."""
    if not text.isascii():
        # x² is not x2.
        text = "".join(
            c if unicodedata.category(c) == "No" else unicodedata.normalize("NFKC", c)
            for c in text.translate(TYPESET)
        )
    return tidy(text)
