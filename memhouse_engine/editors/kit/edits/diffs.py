"""One change to one file, as the lines of a diff."""

import posixpath
import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby, takewhile
from typing import Literal
from urllib.parse import unquote

import msgspec

Kind = Literal["create", "edit", "delete", "rename"]

GAP = "@@"
"""The line of a diff that stands between two stretches of the file."""
CONTEXT_LINES = 3
_ALIGNED_LINES = 1000
"""Aligning two texts is quadratic at worst, so longer ones are compared only by which lines they have."""
_ABSOLUTE = re.compile(r"/|~|[A-Za-z]:/")


class FileChange(msgspec.Struct, omit_defaults=True):
    path: str
    kind: Kind = "edit"
    diff: list[str] = []
    """Each line is `GAP`, or starts with `+`, `-` or a space."""
    old_path: str = ""
    """For a rename."""
    whole: bool = False
    """The call gave all of the file, so a `+` line may have been there before."""
    fragment: bool = False
    """The call replaced a string, so the first and last line of a stretch may be only part of a line."""

    @property
    def added(self) -> int:
        return [line[:1] for line in self.diff].count("+")

    @property
    def removed(self) -> int:
        return [line[:1] for line in self.diff].count("-")


def lines_of(text: str) -> list[str]:
    """Split as git does, which `str.splitlines` does not."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def signed(sign: str, lines: Iterable[str]) -> list[str]:
    return [sign + line for line in lines]


def written(path: str, text: str) -> FileChange:
    return FileChange(path, "create", signed("+", lines_of(text)), whole=True)


def compare(old: list[str], new: list[str]) -> list[str]:
    """The diff of two texts, with all that they have in common."""
    if max(len(old), len(new)) <= _ALIGNED_LINES:
        return _aligned(old, new)
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    middle = _aligned(old[head : len(old) - tail], new[head : len(new) - tail])
    return signed(" ", old[:head]) + middle + signed(" ", old[len(old) - tail :])


def _common_start(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, old, new)))


def _aligned(old: list[str], new: list[str]) -> list[str]:
    if max(len(old), len(new)) > _ALIGNED_LINES:
        before = set(old)
        after = set(new)
        gone = signed("-", (line for line in old if line not in after))
        return gone + [(" " if line in before else "+") + line for line in new]
    diff = []
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if tag == "equal":
            diff += signed(" ", old[old_start:old_end])
        else:
            diff += signed("-", old[old_start:old_end]) + signed("+", new[new_start:new_end])
    return diff


def joined(stretches: Iterable[list[str]]) -> list[str]:
    return [line for stretch in stretches if stretch for line in (GAP, *stretch)][1:]


@lru_cache(maxsize=256)
def located(path: str, folder: str) -> str:
    """A path or file URL as seen from `folder`, with forward slashes. It may be another machine's."""
    if path.startswith("file://"):
        path = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(path.removeprefix("file://")))
    path = path.replace("\\", "/")
    if folder[1:2] == ":":  # On Windows, Git Bash spells `D:/src` as `/d/src`.
        path = re.sub(r"^/([A-Za-z])/", lambda drive: f"{drive[1].upper()}:/", path)
    if folder and not _ABSOLUTE.match(path):
        path = posixpath.join(located(folder, ""), path)
    return posixpath.normpath(path)


def shortened(path: str, folder: str) -> str:
    """Relative to `folder`, if it lies inside."""
    return path.removeprefix(located(folder, "") + "/") if folder else path


def rewritten(path: str, old: str, new: str) -> FileChange:
    """The change from one text of a file to another, with only the context that a diff has."""
    if not old:
        return FileChange(path, "create", signed("+", lines_of(new)))
    diff = compare(lines_of(old), lines_of(new))
    changed = [index for index, line in enumerate(diff) if line[0] != " "]
    kept = {near for index in changed for near in range(index - CONTEXT_LINES, index + CONTEXT_LINES + 1)}
    stretches = groupby(enumerate(diff), key=lambda numbered: numbered[0] in kept)
    return FileChange(
        path, diff=joined([line for _, line in lines] for is_kept, lines in stretches if is_kept)
    )
