"""Taking sessions out of the house for good."""

import time
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import PurePath

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.roles import pass_role
from memhouse_engine.editors import canonical
from memhouse_engine.errors import HouseError, MemhouseError
from memhouse_engine.house import deletion, schema
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow, session_rows
from memhouse_engine.ingest import blocks, enforcement
from memhouse_engine.ingest.blocks import FORGOTTEN, OPENING_CHARACTERS, OPENING_PARTS, Block
from memhouse_engine.ingest.quotations import ForgottenSessions
from memhouse_engine.query.sessions.catalog import CachedHouse, Catalog
from memhouse_engine.query.sessions.refs import AmbiguousRef
from memhouse_engine.ship import home_cleanup
from memhouse_engine.ship.checkpoints import Checkpoints
from memhouse_engine.upkeep.erase import leftovers, quoted_queries, selection
from memhouse_engine.upkeep.erase.quoted_queries import Quoting


class Target(msgspec.Struct):
    """A top-level session that is to be forgotten."""

    ref: str
    title: str
    blocks: dict[str, Block]
    """By ref, for the session and its subagents."""


@dataclass
class Erasure:
    """What forgetting some sessions would take away, and what it would not."""

    sessions: list[Target]
    rows: dict[str, int]
    """By table."""
    quoting: Quoting
    out_of_reach: list[str]

    @property
    def ref(self) -> str:
        """The first session's."""
        return self.sessions[0].ref

    @property
    def title(self) -> str:
        """The first session's."""
        return self.sessions[0].title

    @property
    def blocks(self) -> dict[str, Block]:
        """By ref, for the sessions and their subagents."""
        return {ref: block for session in self.sessions for ref, block in session.blocks.items()}

    @property
    def subagents(self) -> list[str]:
        return sorted(self.blocks.keys() - {session.ref for session in self.sessions})


class Erased(msgspec.Struct):
    ref: str
    """The first of `refs`."""
    refs: list[str]
    sessions: int
    subagents: list[str]
    rows: dict[str, int]
    out_of_reach: list[str]
    """What may still hold the sessions' text."""
    peers: list[str] = []
    """Those that have not had the erasure yet."""


class Forgotten(msgspec.Struct):
    ref: str
    at: float
    subagents: int


def plan(house: House, *names: str) -> Erasure:
    """Count what forgetting the named sessions would erase. One bad name refuses them all.

    A session that is blocked already can be named too, to finish an erasure that was cut short.
    """
    cached = CachedHouse(house)
    catalog = cached.catalog()
    blocked = blocks.in_force(house).sessions
    titles = dict(_head(catalog, blocked, name) for name in names)
    sessions = []
    copies = []
    for ref, title in titles.items():
        family = _family(house, ref)
        # An earlier block knows the session better than whatever a killed run has left of it.
        earlier = {other: block for other, block in blocked.items() if block.family == ref}
        sessions.append(Target(ref, title, {ref: Block(ref, 0)} | _new_blocks(house, ref, family) | earlier))
        copies += family
    refs = {ref for session in sessions for ref in session.blocks}
    forks = {s.ref for s in catalog.copies if s.forked_from in refs and s.owner == house.member} - refs
    left = [f"its fork {ref}, which repeats its history" for ref in sorted(forks)]
    quoting = quoted_queries.of_sessions(cached, refs)
    left += leftovers.outside_the_house(house, copies)
    return Erasure(sessions, deletion.count(house, refs), quoting, left)


def plan_matching(house: House, query: str) -> Erasure:
    """Count what forgetting every session of the member's that matches a query would erase."""
    if not (refs := selection.matching(CachedHouse(house), query)):
        remedy = "`memhouse-tui search --scope mine --earlier` shows what a query matches."
        raise MemhouseError("None of your sessions matches the query, so nothing was changed.", remedy)
    return plan(house, *refs)


def forget(house: House, erasure: Erasure) -> Erased:
    """Block, erase and verify."""
    home = house.settings.home
    now = time.time()
    # First, since they are recognised by the sessions' text.
    erasure.quoting.remove(house)
    changes = {FORGOTTEN + ref: msgspec.structs.replace(b, at=now) for ref, b in erasure.blocks.items()}
    forgotten = ForgottenSessions(blocks.record(house, changes).sessions)
    with pass_role(home).hold(wait=-1, doing="a forget"):
        with closing(Checkpoints(home, house.id)) as checkpoints:
            home_cleanup.remove_sessions(home, checkpoints, erasure.blocks, forgotten)
        leftovers.remove_backups_in_transit(home)
        enforcement.apply(house)
        _erase_and_verify(house, erasure.blocks)
    heads = [session.ref for session in erasure.sessions]
    house.record("forget", ref=erasure.ref, refs=heads, rows=erasure.rows)
    peers, on_peers = leftovers.on_peers(house)
    left = [*on_peers, *erasure.out_of_reach, *leftovers.on_disk(house)]
    return Erased(erasure.ref, heads, len(heads), erasure.subagents, erasure.rows, left, peers)


def listing(house: House) -> list[Forgotten]:
    found: dict[str, Forgotten] = {}
    for ref, block in blocks.in_force(house).sessions.items():
        entry = found.setdefault(block.family, Forgotten(block.family, block.at, 0))
        entry.subagents += ref != block.family
    return sorted(found.values(), key=lambda entry: -entry.at)


def undo(house: House, text: str) -> str:
    """Lift a block, so that any host that still has the files ships them again. Returns the whole ref."""
    blocked = blocks.in_force(house).sessions
    if not (family := _blocked_family(blocked, text)):
        remedy = "`memhouse-tui forget --list` shows them."
        raise MemhouseError(f"No forgotten session's id starts with {text!r}.", remedy)
    refs = [ref for ref, block in blocked.items() if block.family == family]
    with pass_role(house.settings.home).hold(wait=-1, doing="a forget"):
        _erase_and_verify(house, refs)  # A pass would build on whatever an interrupted erasure had left.
        blocks.record(house, {FORGOTTEN + ref: None for ref in refs})
    house.record("unforget", ref=family)
    return family


def _head(catalog: Catalog, blocked: Mapping[str, Block], name: str) -> tuple[str, str]:
    """Find the ref and title of a session that the member may forget."""
    if name in blocked:
        return blocked[name].family, ""
    try:
        session = catalog.find(name)
    except MemhouseError as error:
        if isinstance(error, AmbiguousRef) or not (family := _blocked_family(blocked, name)):
            raise
        return family, ""
    if session.owner != catalog.member:
        raise MemhouseError(f"{session.ref} is {session.owner}'s, and a share is read-only.")
    if (head := catalog.family(session).head) is not session:
        cause = f"{session.ref} is a subagent, and is archived with the session that started it."
        raise MemhouseError(cause, f"To erase them together: memhouse-tui forget {head.ref}")
    return session.ref, session.name


def _blocked_family(blocked: Mapping[str, Block], name: str) -> str | None:
    """Find the forgotten session that a ref, an id or the start of either names."""
    name = name.strip()
    editor, colon, id = name.partition(":")
    typed = f"{canonical(editor)}{colon}{id}"
    refs = {block.family for block in blocked.values()} if name else set()
    matches = [ref for ref in refs if typed == ref or name == ref.partition(":")[2]] or [
        ref for ref in refs if (id and ref.startswith(typed)) or ref.partition(":")[2].startswith(name)
    ]
    if len(matches) > 1:
        raise AmbiguousRef(name, [(ref, "") for ref in sorted(matches)])
    return next(iter(matches), None)


def _family(house: House, ref: str) -> list[SessionRow]:
    """Every copy of it and its subagents. One shipped before its parent is tied to it only by `parent`."""
    where = " OR ".join(f"{column} IN {{refs:Array(String)}}" for column in ("ref", "family", "parent"))
    heads = {ref}
    while True:
        copies = session_rows(house, where, {"refs": list(heads)})
        if not (more := {row.ref for row in copies if row.ref == row.family} - heads):
            return copies
        heads |= more


def _new_blocks(house: House, head: str, family: list[SessionRow]) -> dict[str, Block]:
    new = {row.ref: Block(head, 0, row.birth) for row in sorted(family, key=lambda row: row.birth)}
    for ref in {row.ref for row in family if row.ref == row.source}:
        copies = [row for row in family if row.ref == ref]
        paths = {str(path) for row in copies for path in (row.path, PurePath(row.path).parent)}
        new[ref].paths = sorted(map(blocks.short_hash, paths))
        new[ref].opening = _opening(house, [segment for row in copies for segment in row.segments])
        new[ref].parts = min(row.parts for row in copies)
        new[ref].ancestors = sorted({ancestor for row in copies for ancestor in row.ancestors})
    return new


def _opening(house: House, segments: list[int]) -> list[str]:
    sql = (
        f"SELECT substring(text, 1, {4 * OPENING_CHARACTERS}),"
        f" if(ts_estimated, NULL, toUnixTimestamp64Milli(ts)) FROM {house.table(schema.PARTS)}"
        f" WHERE segment IN {{segments:Array(UInt64)}} AND seq < {OPENING_PARTS}"
    )
    parts = (house.client.rows(tuple[str, int | None], sql, {"segments": some}) for some in groups(segments))
    return sorted({blocks.part_hash(text, ts) for some in parts for text, ts in some})


def _erase_and_verify(house: House, refs: Collection[str]) -> None:
    for _ in range(enforcement.ROUNDS):
        deletion.erase(house, refs)
        if not any((left := deletion.count(house, refs)).values()):
            return
    tables = ", ".join(table for table, rows in left.items() if rows)
    raise HouseError(
        f"The session is blocked, but still has rows in {tables}.", "Run the same command again."
    )
