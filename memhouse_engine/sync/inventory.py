"""What a house holds at one moment, and which of that a peer may be sent."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

from memhouse_engine.house import retention, schema
from memhouse_engine.house.house import House
from memhouse_engine.house.marks import MarkRow, mark_rows
from memhouse_engine.house.rows import EPOCH
from memhouse_engine.imports.batches import Batch, batches
from memhouse_engine.ingest import blocks
from memhouse_engine.ingest.blocks import FORGOTTEN, REDACTED, MetaRow
from memhouse_engine.ship.state import ShipState
from memhouse_engine.sync.ledger import PeerLedger
from memhouse_engine.sync.merge.merger import JOINED
from memhouse_engine.sync.peer import ABSENT, Item, Key, Version
from memhouse_engine.sync.registry import Policy

_MICROSECOND = timedelta(microseconds=1)


class _Sessions(NamedTuple):
    """The session rows of one copy, taken together."""

    family: str
    project: str
    birth: str
    ended: int
    gone: int
    written: int
    in_scope: int
    unlinked: int
    lineage: int


def erasure_item(row: MetaRow) -> Item:
    ref = row.key.removeprefix(FORGOTTEN) if row.key.startswith(FORGOTTEN) else ""
    return Item(
        Key("erasure", ref, row.key), Version((row.written - EPOCH) // _MICROSECOND, int(bool(row.value)))
    )


def batch_item(batch: Batch) -> Item:
    return Item(Key("batch", batch.id), Version(int(batch.started.timestamp()), int(batch.state == "undone")))


def mark_item(row: MarkRow) -> Item:
    name = f"{_hash((row.owner, row.kind, row.name)):x}"
    return Item(Key("mark", row.ref, name), Version(row.written, _hash(row.value)), row.family)


def bucket_digests(items: Iterable[Item]) -> dict[int, int]:
    digests: dict[int, int] = defaultdict(int)
    for item in items:
        digests[item.key.bucket] ^= _hash((item.key, item.version))
    return dict(digests)


def _hash(value: object) -> int:
    return xxh3_64_intdigest(msgspec.msgpack.encode(value))


class Inventory:
    def __init__(self, house: House, policy: Policy, ledger: PeerLedger, *, is_team: bool = False) -> None:
        """`is_team` says that the peer is the team's house."""
        self.house = house
        self.policy = policy
        self.ledger = ledger
        self._is_team = is_team
        self.joined = set(house.meta(JOINED))
        self.erasures = blocks.in_house(house)
        self.batches = {batch.id: batch for batch in batches(house)}
        self.marks = {mark_item(row).key: row for row in mark_rows(house)}
        cutoff = retention.cutoff(house)
        self.kept_since = int(cutoff.timestamp()) if cutoff else 0
        self.projects: dict[str, str] = {}
        """By family."""
        self._copies_in_scope: set[Key] = set()
        self._unchosen: set[Key] = set()
        items = [
            *map(self._with_birth, map(erasure_item, self.erasures.entries.values())),
            *(batch_item(batch) for batch in self.batches.values() if batch.state in ("applied", "undone")),
            *(mark_item(row) for row in self.marks.values() if not self.is_forgotten(row.ref, row.family)),
            *self._copies(),
        ]
        self.items = {item.key: item for item in items}
        self._in_scope = {
            name
            for key in self._copies_in_scope
            for name in (key.subject, self.items[key].family, key.batch)
            if name
        }

    def version(self, key: Key) -> Version:
        return self.items[key].version if key in self.items else ABSENT

    def is_forgotten(self, *refs: str) -> bool:
        return any(ref in self.erasures.sessions for ref in refs)

    def is_undone(self, batch: str) -> bool:
        return batch in self.batches and self.batches[batch].state in ("undoing", "undone")

    def reaches(self, name: str) -> bool:
        """Return whether the peer has a say over a session or a batch: it has had it, or is due to."""
        return self.policy.is_everything or name in self._in_scope or name in self.ledger.shared

    def offers(self, key: Key) -> bool:
        if key not in self.items:
            return False
        if key.kind == "copy":
            return key in self._copies_in_scope
        if self.policy.is_everything:
            return True
        if key.kind == "erasure":
            # Nothing says which sessions had a redacted text, so the peer must look for itself.
            block = self.erasures.sessions.get(key.subject)
            refs = (key.subject, block.family) if block else (key.subject,)
            is_known = key in self.ledger.exchanged or any(ref in self.ledger.known for ref in refs)
            return is_known or key.name.startswith(REDACTED)
        return self.reaches(self.items[key].family or key.subject)

    def offered(self) -> list[Item]:
        return [item for key, item in self.items.items() if self.offers(key)]

    def listed(self) -> list[Item]:
        """List what the peer may know of: what it is offered, and what it has had or sent already."""
        return [item for key, item in self.items.items() if key in self.ledger.exchanged or self.offers(key)]

    def unsent(self) -> list[Item]:
        exchanged = self.ledger.exchanged
        return [item for item in self.offered() if item.version > exchanged.get(item.key, ABSENT)]

    def unchosen_families(self) -> set[str]:
        return {self.items[key].family for key in self._unchosen}

    def withdrawable(self) -> list[Item]:
        """List the copies that were sent and are no longer chosen. A damaged house may yet need them back."""
        return [] if self.house.damaged else [self.items[key] for key in self._unchosen & self.ledger.sent]

    def _is_anothers(self, key: Key, named_hosts: Collection[str]) -> bool:
        """Return whether another machine chooses if the team gets this copy: its own, or one that relays it.

        Otherwise each would send again what the other withdrew. Naming its host in a scope overrides that.
        """
        if not self._is_team or key.name == self.house.settings.host or key.name in named_hosts:
            return False
        return key.name in self.joined or key in self.ledger.received

    def _with_birth(self, erasure: Item) -> Item:
        block = self.erasures.sessions.get(erasure.key.subject)
        is_head = block and block.family == erasure.key.subject
        return msgspec.structs.replace(erasure, birth=block.birth) if block and is_head else erasure

    def _copies(self) -> Iterable[Item]:
        # Each is read before what is written after it, so that the scope is tested on all of a copy's bytes.
        last_pass = (ShipState.load(self.house.settings.home).last_pass or 0) * 1e9
        sql = (
            f"SELECT source, host, batch, max(written) FROM {self.house.table(schema.SOURCES)}"
            " GROUP BY source, host, batch"
        )
        archived = self.house.client.rows(tuple[str, str, str, int], sql)
        sessions = self._sessions()
        ended: dict[str, int] = defaultdict(int)
        for each in sessions.values():
            ended[each.family] = max(ended[each.family], each.ended)
            self.projects[each.family] = each.project
        for source, host, batch, written in archived:
            key = Key("copy", source, host, batch)
            rows = sessions.get(key) or _Sessions(source, "", "", 0, 0, 0, 0, 0, 0)
            is_unfinished = batch in self.batches and self.batches[batch].state != "applied"
            if is_unfinished or self.is_forgotten(source, rows.family):
                continue
            is_derived = written <= max(rows.written, last_pass) and not rows.unlinked
            is_chosen = self.policy.is_everything or (rows.in_scope and is_derived)
            if is_chosen and not self._is_anothers(key, self.policy.hosts):
                self._copies_in_scope.add(key)
            elif key in sessions and not (rows.in_scope or self._is_anothers(key, self.ledger.named_hosts)):
                self._unchosen.add(key)
            version = Version(written, rows.gone, rows.lineage)
            yield Item(key, version, rows.family, ended[rows.family], rows.birth)

    def _sessions(self) -> dict[Key, _Sessions]:
        sql = (
            "SELECT source, host, batch, argMax(family, ref = source), argMax(project, ref = source),"
            " argMax(birth, ref = source),"
            " intDiv(toUnixTimestamp64Milli(max(ended)), 1000), toUInt8(min(gone)), max(written),"
            f" toUInt8(min({self.policy.condition()})), toUInt8(max(unlinked)),"
            " toUInt32(max(length(ancestors) + length(entered)))"
            f" FROM {self.house.table(schema.SESSIONS)} FINAL GROUP BY source, host, batch"
        )
        rows = self.house.client.rows(tuple[str, str, str, str, str, str, int, int, int, int, int, int], sql)
        return {Key("copy", *row[:3]): _Sessions(*row[3:]) for row in rows}
