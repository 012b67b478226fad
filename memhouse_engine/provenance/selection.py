"""The sessions that a request allows, loaded as their rows are found so that a large house costs no more."""

from collections.abc import Iterable

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.parallel import both, in_parallel
from memhouse_engine.house import schema
from memhouse_engine.house.table import Table
from memhouse_engine.query.changes.records import Commit, Edit, read_commits, read_edits
from memhouse_engine.query.request import Request
from memhouse_engine.query.search.change_filters import Trace
from memhouse_engine.query.search.searcher import matching_families
from memhouse_engine.query.sessions.catalog import CachedHouse, Catalog
from memhouse_engine.query.sessions.part_keys import SETTINGS, PartKey, at_places
from memhouse_engine.query.sessions.session import Session

_PLACES_PER_QUERY = 4000


class Selection:
    """Use it within `CachedHouse.read`. Each `where` and `tail`, such as a LIMIT, is SQL over one table."""

    def __init__(self, cached: CachedHouse, request: Request, *, short_refs: bool = False) -> None:
        self.house = cached.house
        self.catalog = Catalog(self.house.member, self.house.settings.host, [])
        """The families that have been loaded so far."""
        self.owners = cached.owners()
        self._cached = cached
        self._request = request
        self._query = request.query()
        self._short_refs = short_refs

    def sessions(self, where: str) -> list[Session]:
        """Load the families that have such a session."""
        trace = Trace(schema.SESSIONS, where)
        found = matching_families(
            self._cached, self._request, self._query, trace, short_refs=self._short_refs
        )
        known = self.catalog
        copies = known.copies + [copy for copy in found.copies if copy.key not in known.sessions]
        similar_ids = known.similar_ids | found.similar_ids
        self.catalog = Catalog(found.member, found.host, copies, found.user_marks, similar_ids)
        return list(found.sessions.values())

    def families_of(self, hashes: Iterable[int]) -> list[Session]:
        """Load the families of some sessions, each named by the `xxHash64` of its ref."""
        named = sorted(set(hashes))
        return self.sessions(f"ref_hash IN {named}") if named else []

    def rows(self, table: Table, where: str, tail: str = "") -> tuple[list[Session], list[PartKey]]:
        """Give the families that have such rows, and the rows' places in order of time."""

        def ask(owner: str) -> list[tuple[int, int, int, int]]:
            columns = "toUnixTimestamp64Milli(ts), xxHash64(ref), segment, seq"
            sql = f"SELECT {columns} FROM {self.house.table(table, owner)} WHERE {where} {tail}"
            return self.house.client.rows(tuple[int, int, int, int], sql, settings=SETTINGS)

        # Loading the families needs the marks next, and the request remembers them.
        found, _ = both(lambda: in_parallel(ask, self.owners), self._cached.marks)
        rows = sorted({row for some in found.values() for row in some})
        sessions = self.families_of(ref for _, ref, _, _ in rows)
        return sessions, [PartKey(segment, seq) for _, _, segment, seq in rows]

    def edits(self, where: str, tail: str = "") -> list[Edit]:
        """The applied edits of the calls that have such a row, in order of time."""
        sessions, places = self.rows(schema.CHANGES, where, tail)
        return [
            edit
            for some in groups(places, _PLACES_PER_QUERY)
            for edit in read_edits(self.house, sessions, f"applied AND {at_places(some)}")
        ]

    def commits(self, where: str) -> list[Commit]:
        return read_commits(self.house, self.rows(schema.COMMANDS, where)[0], where)
