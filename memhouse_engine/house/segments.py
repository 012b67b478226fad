"""Which of a session's rows are live: those in one of its segments, before that segment's end.

Past its end a segment holds an earlier version, or what an unfinished pass wrote. This module has the rule
for Python and for SQL, and nothing else restates it.
"""

from collections.abc import Mapping
from typing import Protocol

from memhouse_engine.house import schema
from memhouse_engine.house.table import Table

Ends = Mapping[int, int]
"""By segment, the `seq` at which its rows stop counting."""


class Segmented(Protocol):
    """A session's row, or the catalog's copy of one."""

    @property
    def segments(self) -> list[int]: ...


def ends_of(row: Segmented, table: Table = schema.PARTS) -> list[int]:
    """Return the row's own list of where each of its segments ends in a table."""
    ends: list[int] = getattr(row, _ends_column(table))
    return ends


def live_ends(row: Segmented, table: Table = schema.PARTS) -> dict[int, int]:
    """Return the ends of those segments of a session that have live rows in a table."""
    return {segment: end for segment, end in zip(row.segments, ends_of(row, table), strict=True) if end}


def is_live(ends: Ends, segment: int, seq: int) -> bool:
    return seq < ends.get(segment, 0)


def live_rows(ends: Ends) -> str:
    """Write `is_live` as an SQL condition, for ends that are known already."""
    if not ends:
        return "0"
    segments = ", ".join(str(int(segment)) for segment in ends)
    limits = ", ".join(str(int(end)) for end in ends.values())
    return f"segment IN ({segments}) AND seq < transform(segment, [{segments}], [{limits}], toUInt32(0))"


def live_join(name: str, table: Table, sessions: str, *more: str) -> str:
    """Write `is_live` as what follows FROM, for the session rows that the query `sessions` selects.

    `name` is the table's name in SQL, and its rows are `t`. The column `copy` is the same for all the rows of
    one copy of a session. `more` names other columns of `sessions` to pass on. The text ends in a WHERE
    clause, to which more can be added with AND.
    """
    # Resized, since a teammate's row may have fewer ends than segments.
    ends = f"arrayResize({_ends_column(table)}, length(segments))"
    live = (
        f"SELECT {', '.join(['live', 'upto', *more])}, segments[1] AS copy FROM ({sessions})"
        f" ARRAY JOIN segments AS live, {ends} AS upto"
    )
    return f"{name} AS t FINAL JOIN ({live}) AS s ON segment = live WHERE seq < upto"


def _ends_column(table: Table) -> str:
    assert table.ends, f"the rows of {table.suffix} are not in segments"
    return table.ends
