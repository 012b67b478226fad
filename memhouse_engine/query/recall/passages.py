"""Cutting a message into the passages that may be quoted as an answer."""

import re
from collections.abc import Iterator
from typing import NamedTuple

LENGTH = 600
STEP = 200
"""Passages overlap. Each starts at a line or sentence at least this far after the one before."""

_BREAK = re.compile(r"\n+|(?<=[.!?。！？]) +")
# Lines that only announce what follows: "Here is a summary:", a heading, a rule.
_PREAMBLE = re.compile(
    r"(?:(?:.{0,120}\b(?:summary|happened|here['’]s)\b.{0,40}:|#+ Summary|.{0,20}(?:---|───)[^\w\n]*)\n+)*",
    re.IGNORECASE,
)
_LATEST_BREAK = LENGTH * 5 // 6


class Excerpt(NamedTuple):
    start: int
    depth: int
    """How many characters of substance come before it."""
    text: str


def excerpts(text: str) -> Iterator[Excerpt]:
    """Give runs of a text, word for word, that together hold all of it."""
    if len(text) <= LENGTH:
        yield Excerpt(0, 0, text)
        return
    preamble = _PREAMBLE.match(text)
    first = start = preamble.end() if preamble and preamble.end() < len(text) else 0
    while True:
        yield Excerpt(start, start - first, _ended_well(text, start))
        if len(text) - start <= LENGTH:
            return
        start = _next_start(text, start)


def _next_start(text: str, start: int) -> int:
    earliest = start + STEP
    latest = start + _LATEST_BREAK
    if (line_end := text.find("\n", earliest, latest)) >= 0:
        return line_end + 1
    if sentence_end := _BREAK.search(text, earliest, latest):
        return sentence_end.end()
    return text.rfind(" ", earliest, latest) + 1 or latest


def _ended_well(text: str, start: int) -> str:
    """Cut at the end of a line or sentence if one is near the limit, and else after a word."""
    stop = start + LENGTH
    if stop < len(text):
        ends = [found.start() for found in _BREAK.finditer(text, start + _LATEST_BREAK, stop + 1)]
        stop = ends[-1] if ends else text.rfind(" ", start + _LATEST_BREAK, stop) + 1 or stop
    return text[start:stop].strip()
