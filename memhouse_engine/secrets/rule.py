"""What a rule is, and the pieces of syntax that rules share.

Rules read raw bytes, in which a quote or a line end may stand behind any number of backslashes.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import re2

MARK = "[masked:"
MASK = re.compile(rb"\[masked:[a-z0-9-]+\]")
WINDOW = 4200
"""In bytes."""

QUOTE = r"""(?:\\{0,15}["'`])"""
BLANK = r"(?:[ \t]|\\{1,8}t)"
LINE_END = r"(?:\r?\n|(?:\\{1,8}r)?\\{1,8}n)"
NEXT_LINE = rf"{LINE_END}(?:[-+]| {{0,8}}[0-9]{{1,6}}(?:→|[:|-])?)?{BLANK}{{0,40}}"
"""It passes the line number or diff mark that a tool puts before a line."""


class Secret(NamedTuple):
    start: int
    end: int
    kind: str
    sure: bool = True
    """Only what is sure is masked. The rest is flagged."""
    continues: bool = False
    """It is a further line of the secret before it."""


@dataclass(frozen=True)
class Rule:
    trigger: str
    """A short hint, which RE2 looks for."""
    read: Callable[[bytes, int], Iterable[Secret]]
    """Finds the secrets, if any, of a trigger at that offset. It decides within `WINDOW` of that."""


class _OnFirstUse:
    def __init__(self, pattern: str | bytes) -> None:
        self._pattern = pattern

    def __getattr__(self, name: str) -> Any:
        method = vars(self)[name] = getattr(re.compile(self._pattern), name)
        return method


def compiled(pattern: str) -> re.Pattern[bytes]:
    """Compile a pattern over bytes when it is first used, so that other commands start no slower."""
    return cast(re.Pattern[bytes], _OnFirstUse(pattern.encode()))


def for_text(pattern: str) -> re.Pattern[str]:
    """Do as `compiled` does, for a pattern over decoded text."""
    return cast(re.Pattern[str], _OnFirstUse(pattern))


def linear(pattern: bytes, *, groups: bool = False) -> Any:
    """Compile a pattern over bytes with RE2, whose time is linear in the text whatever the pattern."""
    return re2.compile(pattern, _options(groups=groups))


def linear_set(patterns: Iterable[bytes]) -> Any:
    """Compile patterns together. `Match` gives the indexes of those that a text starts with, or None."""
    together = re2.Set.MatchSet(_options(groups=False))
    for pattern in patterns:
        together.Add(pattern)
    together.Compile()
    return together


def _options(*, groups: bool) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = not groups
    options.max_mem = 64 << 20
    options.log_errors = False
    return options


def preceding(data: bytes, at: int, length: int) -> bytes:
    return data[max(at - length, 0) : at]


_BOUNDARY = compiled(r"(?:[^A-Za-z0-9\\]|\\[nrtbf]|\\u[0-9a-fA-F]{4}|%[0-9A-F]{2}|\[[0-9;]*m|^)\Z")


def starts_word(data: bytes, at: int) -> bool:
    """Return whether a word starts here. The letter before it may be the end of an escape such as `\\n`."""
    if data[at - 1 : at] == b"\\":
        return data[at] not in b"nrtbfu"
    return bool(_BOUNDARY.search(preceding(data, at, 12)))


def touches_mask(data: bytes, start: int, end: int) -> bool:
    """Return whether a stretch overlaps a mask that was made earlier."""
    opened = data.rfind(MARK.encode(), max(start - 40, 0), end + len(MARK) - 1)
    mask = opened >= 0 and MASK.match(data, opened)
    return bool(mask and mask.end() > start)


def mask_for(kind: str) -> bytes:
    return f"{MARK}{kind}]".encode()
