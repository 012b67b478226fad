"""Finding a query's words in text that is shown, in any case and in any spelling that looks the same."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from unicodedata import combining

from memhouse_engine.base.text import fold, straightened

_NON_ASCII_RUN = re.compile(r"[^\0-\x7f][^\0-\x7f]{0,999}")
"""Its first character stands apart, which lets `re` skip the ASCII before it several times as fast."""
_MAX_CLUSTER = 32


class Span(NamedTuple):
    start: int
    end: int


class Highlighter:
    """Finds any of some words, the longest first. A space in one stands for any white space."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        longest = sorted(filter(str.strip, map(straightened, map(fold, words))), key=len, reverse=True)
        patterns = (r"\s+".join(map(re.escape, word.split())) for word in longest)
        self._pattern = re.compile("|".join(patterns)) if longest else None

    def spans(self, text: str) -> Iterator[Span]:
        """Yield where the words are in a text, in order and without overlaps."""
        if not self._pattern:
            return
        folded = _FoldedText(text)
        end = 0
        for match in self._pattern.finditer(straightened(folded.text)):
            start = max(folded.source(match.start()).start, end)
            end = folded.source(match.end() - 1).end
            if start < end:
                yield Span(start, end)

    def first(self, text: str, start: int = 0) -> Span | None:
        return next((span for span in self.spans(text) if span.start >= start), None)

    def marked(self, text: str, mark: Callable[[str], str]) -> str:
        pieces = []
        done = 0
        for start, end in self.spans(text):
            pieces += [text[done:start], mark(text[start:end])]
            done = end
        return "".join(pieces) + text[done:]


class _FoldedText:
    """A text folded, with the way back from each of its characters."""

    def __init__(self, original: str) -> None:
        self._changes: list[tuple[Span, Span]] = []
        """Each cluster that is not folded one for one: where it is when folded, and in the original."""
        self._growth = 0
        pieces = []
        done = 0
        for run in () if original.isascii() else _NON_ASCII_RUN.finditer(original):
            start = max(run.start() - 1, done)  # A combining mark may belong to the character before it.
            pieces += [original[done:start], self._fold(original[start : run.end()], start)]
            done = run.end()
        self.text = "".join([*pieces, original[done:]]).encode(errors="replace").lower().decode()

    def source(self, index: int) -> Span:
        before = bisect_right(self._changes, index, key=lambda change: change[0].start)
        if before:
            folded, original = self._changes[before - 1]
            if index < folded.end:
                return original
            index += original.end - folded.end
        return Span(index, index + 1)

    def _fold(self, run: str, at: int) -> str:
        if fold(run) == (lowered := run.lower()) and len(lowered) == len(run):
            return lowered
        pieces = []
        for cluster in _clusters(run):
            pieces.append(folded := fold(cluster))
            if len(cluster) > 1 or len(folded) != 1:
                start = at + self._growth
                self._changes.append((Span(start, start + len(folded)), Span(at, at + len(cluster))))
                self._growth += len(folded) - len(cluster)
            at += len(cluster)
        return "".join(pieces)


def _clusters(text: str) -> Iterator[str]:
    """Split a text into the smallest pieces that fold on their own, such as a letter with its accents."""
    cluster = text[0]
    for character in text[1:]:
        joins = combining(character) or fold(cluster + character) != fold(cluster) + fold(character)
        if joins and len(cluster) < _MAX_CLUSTER:
            cluster += character
        else:
            yield cluster
            cluster = character
    yield cluster
