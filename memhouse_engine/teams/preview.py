"""What a reader would get, counted with the conditions that the house will enforce."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

import msgspec

from memhouse_engine.base.repositories import FOLDER
from memhouse_engine.base.text import one_line, plural
from memhouse_engine.house import plan, policies, resolved, schema
from memhouse_engine.house.house import House
from memhouse_engine.house.scope import Scope, matching, visited
from memhouse_engine.house.table import Table
from memhouse_engine.ingest.secret_scan import findings_where


class ShareTotals(msgspec.Struct):
    sessions: int
    total: int
    """All of the owner's sessions. Neither count takes in subagents."""
    masked: int
    """Secrets among them that were masked when shipped, which a reader does not get."""


class SuspectSession(msgspec.Struct):
    """A session that seems to hold secrets. The secrets themselves are never passed on."""

    ref: str
    kinds: dict[str, int]


class ListedSession(msgspec.Struct):
    """A session, which stands for its subagents too."""

    ref: str
    title: str
    project: str
    folder: str
    entered: list[str] = []
    """The identities of the other repositories that it has worked in."""

    @property
    def line(self) -> str:
        return f"{one_line(self.title, 60) or '(untitled)'}  {one_line(self.ref)}"

    @property
    def line_with_visits(self) -> str:
        places = ", ".join(identity.removeprefix(FOLDER) for identity in self.entered)
        return f"{self.line}  {one_line(places, 200)}".rstrip()


class Folder(msgspec.Struct):
    path: str
    sessions: int

    @property
    def line(self) -> str:
        return f"{one_line(self.path, 1000) or '(no folder)'}  {plural(self.sessions, 'session')}"


def reach(house: House, inside: str) -> ShareTotals:
    """Count the sessions whose rows meet a condition."""
    each = (
        f"SELECT any(family) AS head, max({inside}) AS shared, maxIf(masked, {inside}) AS hidden"
        f" FROM ({resolved.copies(house, house.member)}) GROUP BY ref"
    )
    sql = f"SELECT uniqExactIf(head, shared), uniqExact(head), sum(hidden) FROM ({each})"
    return ShareTotals(*house.client.rows(tuple[int, int, int], sql)[0])


def sessions_in(house: House, inside: str, but_not: str = "0") -> list[ListedSession]:
    """List the sessions that meet one condition and not another, the latest first."""
    marked = f"SELECT *, {inside} AS inside, {but_not} AS outside FROM {house.table(schema.SESSIONS)} FINAL"
    about = "(leftUTF8(title, 200), project, folder, arrayFilter(x -> x != repository, entered))"
    sql = (
        f"SELECT family, argMax({about}, (inside, ref = family, ended)) FROM ({marked}) GROUP BY family"
        " HAVING max(inside) AND NOT max(outside) ORDER BY max(ended) DESC, family"
    )
    found = house.client.rows(tuple[str, tuple[str, str, str, list[str]]], sql)
    return [ListedSession(ref, *about) for ref, about in found]


def folders_of(sessions: Sequence[ListedSession]) -> list[Folder]:
    """Count the sessions in each folder, the smallest first, since those are the likeliest surprise.

    A folder counts with any above it in the same project, so that worktrees do not bury a project's namesake.
    """
    in_use = {(session.project, session.folder) for session in sessions}

    def topmost(session: ListedSession) -> str:
        above = map(str, reversed(PurePosixPath(session.folder).parents))
        return next((folder for folder in above if (session.project, folder) in in_use), session.folder)

    counts = Counter(map(topmost, sessions))
    return [Folder(path, counts[path]) for path in sorted(counts, key=lambda path: (counts[path], path))]


def unmatched_terms(house: House, scope: Scope) -> list[str]:
    """List the values in a scope, excluded ones too, that none of the member's sessions has."""
    terms = [(key, value) for key, values in scope.lists().items() for value in values]
    conditions = [matching(key, [value]) for key, value in terms]
    for key, value in scope.exclusions():
        terms.append((key, value))
        visit = visited(key, value) if key in ("project", "folder") else "0"
        conditions.append(f"{matching(key, [value])} OR {visit}")
    if not terms:
        return []
    tests = ", ".join(f"max({condition})" for condition in conditions)
    [found] = house.client.column(list[int], f"SELECT [{tests}] FROM {house.table(schema.SESSIONS)}")
    return [f"{key}={value}" for (key, value), is_found in zip(terms, found, strict=True) if not is_found]


def values_of(house: House, key: str) -> list[str]:
    """List the projects, folders, hosts or editors that the member's sessions have."""
    return house.client.column(str, f"SELECT DISTINCT {key} FROM {house.table(schema.SESSIONS)}")


def latest_titles(house: House, inside: str, limit: int) -> list[str]:
    sql = (
        f"SELECT title FROM ({resolved.copies(house, house.member)})"
        f" WHERE ref = family AND {inside} ORDER BY ended DESC, ref LIMIT 1 BY ref LIMIT {limit:d}"
    )
    return house.client.column(str, sql)


def row_counts(house: House, inside: str) -> dict[str, int]:
    counts = {}
    for table in plan.SHARED:
        sql = f"SELECT count() FROM {house.table(table)} FINAL WHERE {_visible(house, table, inside)}"
        [counts[table.suffix]] = house.client.column(int, sql)
    return counts


def _visible(house: House, table: Table, inside: str) -> str:
    if table is schema.SESSIONS:
        return inside
    return policies.live_in(f"{house.table(schema.SESSIONS)} FINAL WHERE {inside}", table)


def likely_secrets(house: House, inside: str) -> list[SuspectSession]:
    """Find the unmasked secrets that a reader could read, the worst session first."""
    kinds: dict[str, Counter[str]] = defaultdict(Counter)
    for occurrence in findings_where(house, inside, _visible(house, schema.PARTS, inside)):
        kinds[occurrence.family][occurrence.kind] += 1
    suspects = [SuspectSession(family, dict(sorted(found.items()))) for family, found in kinds.items()]
    return sorted(suspects, key=lambda suspect: (-sum(suspect.kinds.values()), suspect.ref))
