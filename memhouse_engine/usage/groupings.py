"""The ways in which usage can be split into rows, one or two at a time."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from memhouse_engine.errors import UsageError
from memhouse_engine.usage.tally import T

Grouping = Literal[
    "editor", "model", "project", "branch", "host", "user", "day", "week", "month", "tool", "session"
]
Split = tuple[str, ...]
"""Up to two groupings. Besides those that a user can ask for there is `hour`: Monday's first is `1 00`."""
Names = tuple[str, ...]
"""A row's name in each grouping."""

PERIODS = ("day", "week", "month", "hour")


def check(by: Sequence[str]) -> None:
    if len(by) > 2 or len(set(by)) < len(by):
        raise UsageError("Usage can be split by two different things at most.", "Try --by project --by week.")
    if {"tool", "model"} <= set(by):
        raise UsageError("A tool call has no model, so usage cannot be split by both.")


def with_outer(splits: Iterable[Split]) -> list[Split]:
    """Add the first grouping of each pair, by whose totals the pair's rows are ordered."""
    return sorted({part for split in splits for part in (split, split[:1])})


def in_order(rows: Mapping[Split, Mapping[Names, T]], by: Split) -> dict[Names, T]:
    """Periods are in order of time, and all else by size. The first grouping's rows stay together."""

    def order(names: Names) -> list[Any]:
        return [
            name if by[n] in PERIODS else (rows[by[: n + 1]][names[: n + 1]].order, name)
            for n, name in enumerate(names)
        ]

    return {names: rows[by][names] for names in sorted(rows[by], key=order)}
