"""What a pass left behind that was killed before it wrote its sessions' rows.

It may have added rows past a session's end, where the next pass would make them count. It may also have
amended derived rows before that end, such as the turn that was open.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from memhouse_engine.base.grouping import groups
from memhouse_engine.errors import Damaged
from memhouse_engine.house import deletion, schema
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow
from memhouse_engine.house.segments import Ends, live_ends, live_rows
from memhouse_engine.house.table import Table

_DERIVED = [table for table in schema.TABLES if table.role == "derived"]
_KEY = ("segment", "seq", "number", "written")


def version(row: SessionRow) -> int:
    """Return a number that changes whenever a session's parts do. It is 0 for a new session."""
    return row.segments[-1] ^ row.part_ends[-1] if row.segments else 0


class UnfinishedRows:
    """Asks about each version of a session once."""

    def __init__(self, house: House) -> None:
        self._house = house
        self._seen: set[int] = set()
        self._digests: dict[int, dict[int, int]] = {}

    def survey(self, held: Iterable[SessionRow]) -> list[SessionRow]:
        """Look past the ends of these sessions, and list those whose derived rows were amended."""
        amended = []
        for rows in groups(row for row in held if row.segments and version(row) not in self._seen):
            self._seen.update(map(version, rows))
            with suppress(Damaged):  # Shipping goes on in a damaged house, and a repair derives all anew.
                self._read({row.segments[-1]: row.part_ends[-1] for row in rows})
                sql = " UNION ALL ".join(self._amendments(table, "base", rows) for table in _DERIVED)
                versions = set(self._house.client.column(int, sql))
                amended += [row for row in rows if version(row) in versions]
        return amended

    def digests(self, segment: int) -> dict[int, int]:
        """Map the `seq` of each unfinished part in a segment that is new, or ends a surveyed session."""
        if segment not in self._digests and segment in self._unlisted:
            self._read({segment: 0})
        return self._digests.get(segment, {})

    def delete_amendments(self, rows: Sequence[SessionRow]) -> None:
        """Delete those that a rebuild of these sessions has not replaced."""
        for table in _DERIVED:
            for some in groups(rows):
                sql = self._amendments(table, ", ".join(_KEY), some)
                deletion.delete(self._house, table, _KEY, self._house.client.rows(tuple[int, ...], sql))

    def delete_surplus(self, table: Table, numbers: Mapping[tuple[int, int], Container[int]]) -> None:
        """Delete the derived rows of these parts, by segment and `seq`, that have none of their `numbers`."""
        parts = ", ".join(map(str, numbers))
        sql = f"SELECT {', '.join(_KEY)} FROM {self._house.table(table)} WHERE (segment, seq) IN ({parts})"
        with suppress(Damaged):
            held = self._house.client.rows(tuple[int, int, int, int], sql)
            deletion.delete(self._house, table, _KEY, (key for key in held if key[2] not in numbers[key[:2]]))

    def _amendments(self, table: Table, columns: str, rows: Sequence[SessionRow]) -> str:
        ends = {segment: end for row in rows for segment, end in live_ends(row, table).items()}
        versions = ", ".join(str(version(row)) for row in rows)
        where = f"{live_rows(ends)} AND base IN ({versions})"
        return f"SELECT {columns} FROM {self._house.table(table)} FINAL WHERE {where}"

    def _read(self, ends: Ends) -> None:
        # The first condition lets the key skip the rows of a long session.
        where = f"seq >= {min(ends.values())} AND segment IN ({', '.join(map(str, ends))})"
        sql = (
            f"SELECT segment, seq, digest FROM {self._house.table(schema.PARTS)} FINAL"
            f" WHERE {where} AND NOT ({live_rows(ends)})"
        )
        found: dict[int, dict[int, int]] = defaultdict(dict)
        for segment, seq, digest in self._house.client.rows(tuple[int, int, int], sql):
            found[segment][seq] = digest
        self._digests |= {segment: found[segment] for segment in ends}

    @cached_property
    def _unlisted(self) -> set[int]:
        """The segments that have parts and belong to no session."""
        sql = (
            f"SELECT DISTINCT segment FROM {self._house.table(schema.PARTS)}"
            f" EXCEPT SELECT arrayJoin(segments) FROM {self._house.table(schema.SESSIONS)}"
        )
        with suppress(Damaged):
            return set(self._house.client.column(int, sql))
        return set()


class NoUnfinishedRows(UnfinishedRows):
    """For a dry run, which replaces no row."""

    def survey(self, held: Iterable[SessionRow]) -> list[SessionRow]:
        return []

    def digests(self, segment: int) -> dict[int, int]:
        return {}

    def delete_surplus(self, table: Table, numbers: Mapping[tuple[int, int], Container[int]]) -> None:
        pass
