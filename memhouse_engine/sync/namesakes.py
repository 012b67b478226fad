"""Keeping apart two sessions that were given one id on two machines, as an editor that counts from 1 does.

Each house keeps the plain ref for the one that it had first, and has the other under a ref with a suffix. So
the two sides may call one session by different refs, which are translated as they pass.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from memhouse_engine.house.archive import Archived
from memhouse_engine.house.marks import MarkRow
from memhouse_engine.ingest.blocks import FORGOTTEN, Block, MetaRow
from memhouse_engine.ship.stores import suffixed
from memhouse_engine.sync.peer import History, Item, Key, PackedUnit, Peer, Receipt, Records, UnitName, Want


def local_refs(theirs: Iterable[Item], ours: Iterable[Item]) -> dict[str, str]:
    """Map the peer's refs to ours where they differ, for the sessions that either side has."""
    their_sessions = _by_birth(theirs)
    our_sessions = _by_birth(ours)
    their_refs = set(their_sessions.values())
    our_refs = set(our_sessions.values())
    pairs = {}
    for session, ref in (their_sessions | our_sessions).items():
        spare = suffixed(*session)
        there = their_sessions.get(session) or (spare if ref in their_refs else ref)
        here = our_sessions.get(session) or (spare if ref in our_refs else ref)
        if there != here:
            pairs[there] = here
    return pairs


def _by_birth(items: Iterable[Item]) -> dict[tuple[str, str], str]:
    """Return each session's ref, by its plain ref and its birth."""
    born = ((item.key.subject, item.birth) for item in items if item.birth)
    return {(ref.removesuffix(suffixed("", birth)), birth): ref for ref, birth in born}


class Translated:
    """A `Peer` that is spoken to in this side's refs."""

    def __init__(self, peer: Peer, local_by_theirs: Mapping[str, str]) -> None:
        self._peer = peer
        self.inward = partial(_translated, partial(_ref, local_by_theirs))
        self._outward = partial(_translated, partial(_ref, {v: k for k, v in local_by_theirs.items()}))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return lambda *arguments: self.inward(getattr(self._peer, name)(*map(self._outward, arguments)))


def _ref(names: Mapping[str, str], ref: str) -> str:
    """A subagent's ref may start with its parent's."""
    parent, slash, child = ref.partition("/")
    return names.get(ref) or names.get(parent, parent) + slash + child


def _translated(rename: Callable[[str], str], value: Any) -> Any:
    inside = partial(_translated, rename)
    match value:
        case list() | set():
            return type(value)(map(inside, value))
        case Key(kind="erasure") if value.subject:
            return Key("erasure", rename(value.subject), FORGOTTEN + rename(value.subject))
        case Key():
            return value._replace(subject=rename(value.subject))
        case UnitName() | PackedUnit():
            return value._replace(source=rename(value.source))
        case Item():
            return replace(value, key=inside(value.key), family=rename(value.family))
        case Want():
            return replace(value, key=inside(value.key))
        case History():
            lineage = value.notes.lineage
            notes = replace(
                value.notes, lineage=lineage._replace(ancestors=[*map(rename, lineage.ancestors)])
            )
            return replace(value, item=inside(value.item), generations=inside(value.generations), notes=notes)
        case Archived():
            return replace(value, source=rename(value.source))
        case Receipt():
            return replace(value, failed=inside(value.failed), families=set(map(rename, value.families)))
        case Records():
            return replace(value, erasures=inside(value.erasures), marks=inside(value.marks))
        case MarkRow() if not value.owner:
            return replace(value, ref=rename(value.ref), family=rename(value.family))
        case MetaRow() if value.key.startswith(FORGOTTEN):
            key = FORGOTTEN + rename(value.key.removeprefix(FORGOTTEN))
            return MetaRow(key, _translated_block(rename, value.value), value.written)
    return value


def _translated_block(rename: Callable[[str], str], text: str) -> str:
    try:
        block = msgspec.json.decode(text, type=Block)
    except msgspec.DecodeError:  # It is undone, or it is refused where it is taken in.
        return text
    renamed = replace(block, family=rename(block.family), ancestors=[*map(rename, block.ancestors)])
    return msgspec.json.encode(renamed).decode()
