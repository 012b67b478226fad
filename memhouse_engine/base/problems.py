"""What could not be read from a store, and why."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import msgspec

from memhouse_engine.base.text import one_line, plural
from memhouse_engine.errors import MemhouseError

ProblemKind = Literal[
    "unreadable",
    "busy",
    "empty",
    "encrypted",
    "malformed",
    "unknown",
    "too_large",
    "vanished",
    "drift",
    "bug",
]
"""A `bug` is ours, and `drift` is an editor's change of format. Every other kind is about the store."""
Severity = Literal["failed", "skipped", "note"]
"""Whole sessions are missing or wrong, some records are, or nothing is that could have been shipped."""

SEVERITIES: tuple[Severity, ...] = ("failed", "skipped", "note")
SHOWN_REASONS = 3


class Problem(msgspec.Struct, frozen=True):
    """Something that was not shipped, while everything else was."""

    editor: str
    path: str
    kind: ProblemKind
    reason: str
    remedy: str = ""
    count: int = 1
    line: int | None = None
    failed: bool = False
    """A whole source or store was left out, not just some of its records."""

    @property
    def severity(self) -> Severity:
        if self.failed:
            return "failed"
        # A busy or empty source is read later, and nobody can bring back what its editor has removed.
        is_harmless = self.kind in ("busy", "empty") or (self.kind == "vanished" and not self.remedy)
        return "note" if is_harmless else "skipped"

    @property
    def location(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path

    def __str__(self) -> str:
        times = f" ({self.count:,} in all)" if self.count > 1 and str(self.count) not in self.reason else ""
        return one_line(f"{self.editor}: {self.location}: {self.reason}{times} {self.remedy}", 2000)


@dataclass
class ProblemGroup:
    """One editor's problems of one kind, which are shown as one line."""

    problems: list[Problem]

    @property
    def first(self) -> Problem:
        return self.problems[0]

    @property
    def detail(self) -> str:
        reasons = list(dict.fromkeys(problem.reason for problem in self.problems))
        text = " ".join(reasons[:SHOWN_REASONS])
        if len(reasons) > SHOWN_REASONS:
            text += f" And {len(reasons) - SHOWN_REASONS:,} more."
        count = sum(problem.count for problem in self.problems)
        others = len({problem.path for problem in self.problems}) - 1
        is_counted = count == 1 or (len(self.problems) == 1 and str(count) in text)
        where = "In" if is_counted else f"{count:,} times, in"
        more = f" and {plural(others, 'more file')}, which --json lists" if others else ""
        return f"{text} {where} {self.first.location}{more}."

    def __str__(self) -> str:
        return one_line(f"{self.first.editor}: {self.detail} {self.first.remedy}", 2000)


def grouped(problems: Iterable[Problem]) -> list[ProblemGroup]:
    """Join the problems that have one editor, kind and remedy. The most severe come first."""
    groups: dict[tuple[str, ...], list[Problem]] = {}
    for problem in sorted(problems, key=lambda problem: SEVERITIES.index(problem.severity)):
        own_line = problem.reason if problem.kind == "drift" else ""
        key = (problem.severity, problem.editor, problem.kind, problem.remedy, own_line)
        groups.setdefault(key, []).append(problem)
    return list(map(ProblemGroup, groups.values()))


class SourceError(MemhouseError):
    """A store or one of its sessions cannot be read now. What the house holds of it is left alone."""

    def __init__(self, kind: ProblemKind, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.args = (kind, cause, remedy)
        self.kind: ProblemKind = kind
