"""Stored text, made safe to put on a terminal or ready to compare."""

import re
from unicodedata import normalize

_SEQUENCE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # colours and cursor movement
    r"|(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x9c\n]*(?:\x07|\x1b\\|\x9c)"  # titles, links
    r"|\x1b[ -/]*[0-~]"
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def without_escapes(text: str) -> str:
    """Drop escape sequences whole, and show any control character but a tab or line end as U+FFFD.

    A carriage return ends a line, as it does in what a terminal pastes.
    """
    if not _CONTROL.search(text):
        return text
    text = _SEQUENCE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
    return _CONTROL.sub("\ufffd", text)


def clean(text: str) -> str:
    """Apply `without_escapes`, and turn tabs into spaces."""
    return without_escapes(text).expandtabs(4)


def fold(text: str) -> str:
    """Return the one spelling that text shares with all that looks the same, in any case."""
    if text.isascii():
        return text.lower()
    return normalize("NFKC", normalize("NFKC", text).casefold())


def straightened(text: str) -> str:
    """Make curly apostrophes straight. Some models and keyboards write them, and a search matches either."""
    return text.replace("’", "'").replace("‘", "'")


def one_line(text: str, limit: int = 200) -> str:
    """Put `clean` text on one line of at most `limit` characters."""
    line = " ".join(clean(text.lstrip()[: limit * 8]).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
