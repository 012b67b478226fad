"""What a session's row takes over from its relatives, so that a share can be tested on that row alone.

A subagent is told of its parent's work and reports back, so a family's rows all list every place that any of
them has worked in. A fork repeats its ancestors' history, so its rows list them, and where they began.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from copy import copy
from typing import NamedTuple

import msgspec

from memhouse_engine.house import schema
from memhouse_engine.house.client import Params
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow, session_rows
from memhouse_engine.ingest import blocks
from memhouse_engine.ingest.sink import Sink

FAMILIES_PER_QUERY = 200
_DELEGATION = re.compile(r"(?i)agent|delegat|spawn|task$")
"""In the name of a tool that starts a subagent."""


class Lineage(NamedTuple):
    """The lists that a row takes from relatives. They only grow, and outlast those relatives."""

    entered: Sequence[str] = ()
    folders: Sequence[str] = ()
    ancestors: Sequence[str] = ()

    @classmethod
    def of(cls, everyone: Sequence["SessionRow | Lineage"]) -> "Lineage":
        return cls(
            list(dict.fromkeys(identity for each in everyone for identity in each.entered)),
            list(dict.fromkeys(folder for each in everyone for folder in each.folders)),
            sorted({ref for each in everyone for ref in each.ancestors}),
        )


class _Link(msgspec.Struct, frozen=True):
    """A fork, or a session that was forked."""

    ref: str
    family: str
    forked_from: str
    repository: str
    entered: tuple[str, ...]
    folders: tuple[str, ...]
    ancestors: tuple[str, ...]


def unite(rows: Sequence[SessionRow], others: Iterable[SessionRow | Lineage] = ()) -> None:
    """Give each row all that any of them, or of `others`, lists. Its own entries stay first."""
    entered, folders, ancestors = Lineage.of([*rows, *others])
    for row in rows:
        row.entered = list(dict.fromkeys([*row.entered, *entered]))
        row.folders = list(dict.fromkeys([*row.folders, *folders]))
        row.ancestors = list(ancestors)


def hold_back(sink: Sink, rows: Iterable[SessionRow], held: Sequence[SessionRow]) -> None:
    """Keep a source's rows out of every scope until `link`, if another source may add to their lists.

    Its first response may show it to be a fork, and a subagent that is not in it may have a file of its own.
    """
    answered = {row.ref: bool(row.responses) for row in held}
    has_subagents = any(row.ref != row.source for row in held)
    for row in rows:
        delegates = not has_subagents and any(map(_DELEGATION.search, row.tools))
        if (answered.get(row.ref) != bool(row.responses) or delegates) and sink.may_have_scopes:
            row.unlinked = True


def link(house: House, families: Collection[str] = ()) -> None:
    """Bring up to date the stored rows of every fork, and of these families or of all.

    It is needed where relatives come from different sources, which are written in any order.
    """
    few = list(families) if families and len(families) <= FAMILIES_PER_QUERY else []
    chosen = "family IN {families:Array(String)}" if few else "1"
    unlisted = _forgotten_parents(house) | _unrecorded_forks(house, chosen, {"families": few})
    inherited = _inherited_by_forks(house, unlisted)
    stale = sorted({*inherited, *_uneven_families(house, chosen, {"families": few})})
    for start in range(0, len(stale), FAMILIES_PER_QUERY):
        params: dict[str, object] = {"families": stale[start : start + FAMILIES_PER_QUERY]}
        by_family = defaultdict(list)
        for row in session_rows(house, "family IN {families:Array(String)}", params):
            by_family[row.family].append(row)
        changed = [row for family, rows in by_family.items() for row in _updated(rows, inherited[family])]
        if changed:
            data = msgspec.json.Encoder().encode_lines(changed)
            house.client.insert(
                house.table(schema.SESSIONS), list(schema.SESSIONS.columns), data, "JSONEachRow"
            )


def _updated(rows: list[SessionRow], inherited: list[Lineage]) -> list[SessionRow]:
    united = [copy(row) for row in rows]
    unite(united, inherited)
    for row in united:
        row.unlinked = False
    changed = [new for old, new in zip(rows, united, strict=True) if new != old]
    for row in changed:
        row.written += 1  # By the least step, so that a row which a shipper writes meanwhile still wins.
    return changed


def _uneven_families(house: House, chosen: str, params: Params) -> list[str]:
    """List the families whose rows are held back, or do not all have the same lists."""
    sql = (
        f"SELECT family FROM {house.table(schema.SESSIONS)} FINAL WHERE {chosen} GROUP BY family"
        " HAVING max(unlinked)"
        " OR uniqExact(cityHash64(arraySort(entered), arraySort(folders), ancestors)) > 1"
    )
    return house.client.column(str, sql, params)


def _unrecorded_forks(house: House, chosen: str, params: Params) -> dict[str, set[str]]:
    """Find the sessions that begin with another's response, and those others.

    Some editors copy a history without saying so. Of two that begin alike, each counts as the other's fork.
    """
    originals = f"{house.table(schema.USAGE)} WHERE NOT copied AND ref = family"
    sql = (
        f"SELECT groupUniqArrayIf(ref, seq = 0), groupUniqArray(ref) AS refs FROM {originals}"
        f" AND response IN (SELECT response FROM {originals} AND seq = 0 AND {chosen})"
        " GROUP BY response HAVING length(refs) > 1"
    )
    parents: dict[str, set[str]] = defaultdict(set)
    for forks, refs in house.client.rows(tuple[list[str], list[str]], sql, params):
        for fork in forks:
            parents[fork] |= set(refs) - {fork}
    return parents


def _forgotten_parents(house: House) -> dict[str, set[str]]:
    """Find the ancestors of each forgotten session from which one in the house was forked."""
    forgotten = blocks.in_house(house).sessions
    ancestors = {ref: set(block.ancestors) for ref, block in forgotten.items() if block.ancestors}
    sql = f"SELECT DISTINCT forked_from FROM {house.table(schema.SESSIONS)}"
    forked = house.client.column(str, sql) if ancestors else []
    return {ref: ancestors[ref] for ref in forked if ref in ancestors}


def _inherited_by_forks(house: House, unlisted: dict[str, set[str]]) -> defaultdict[str, list[Lineage]]:
    """Find, by family, what each fork has yet to take from its ancestors.

    `unlisted` has the parents that no session row names.
    """
    table = house.table(schema.SESSIONS)
    sql = (
        f"SELECT ref, family, forked_from, repository, entered, folders, ancestors FROM {table} FINAL"
        f" WHERE forked_from != '' OR ref IN (SELECT forked_from FROM {table} WHERE forked_from != '')"
        " OR ref IN {refs:Array(String)}"
    )
    links = house.client.rows(_Link, sql, {"refs": sorted(set(unlisted).union(*unlisted.values()))})
    by_ref = {each.ref: each for each in links}
    parents = defaultdict(set, unlisted)
    for each in links:
        parents[each.ref] |= {each.forked_from, *each.ancestors} - {""}
    inherited = defaultdict(list)
    for fork in links:
        refs = _reachable(fork.ref, parents)
        found = [by_ref[ref] for ref in refs if ref in by_ref]
        refs |= {each.family for each in found}
        repositories = [each.repository for each in found if each.repository]
        checkouts = [each.folders[0] for each in found if each.folders]
        lists = ((refs, fork.ancestors), (repositories, fork.entered), (checkouts, fork.folders))
        if any(set(due).difference(listed) for due, listed in lists):
            inherited[fork.family].append(Lineage(repositories, checkouts, sorted(refs)))
    return inherited


def _reachable(ref: str, parents: dict[str, set[str]]) -> set[str]:
    found: set[str] = set()
    frontier = {ref}
    while frontier := {parent for each in frontier for parent in parents.get(each, ())} - found:
        found |= frontier
    return found
