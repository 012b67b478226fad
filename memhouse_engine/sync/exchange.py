"""One sync between this side and a peer: find what differs, then move it, erasures first.

With nothing new it takes two round trips, or three if the sides have to list a bucket that differs.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby

import msgspec
from xxhash import xxh3_64_intdigest

from memhouse_engine.base.grouping import groups
from memhouse_engine.errors import MemhouseError, RequestTooLarge
from memhouse_engine.ingest.blocks import REDACTED
from memhouse_engine.sync import namesakes
from memhouse_engine.sync.arrivals import accepts, lacks
from memhouse_engine.sync.house_peer import HousePeer
from memhouse_engine.sync.inventory import bucket_digests
from memhouse_engine.sync.merge.source import OnProgress
from memhouse_engine.sync.peer import ABSENT, BUCKETS, Item, Key, Peer, Receipt, Records, Summary

COPIES_PER_BATCH = 500
MARKS_PER_BATCH = 1000
UNITS_PER_BATCH = 2000
UNIT_BYTES_PER_BATCH = 16 << 20
"""Before compression."""


class Preview(msgspec.Struct):
    """Sessions, a subagent counting as its parent."""

    send: int
    receive: int
    projects: dict[str, int]
    """Those to send, by project, the largest first."""
    kept_back: int
    """The other sessions of those projects, which are outside the scope."""
    erase_here: int
    erase_there: int
    withdraw: int
    redactions: int
    """The fingerprints of redacted texts that one side has and the other lacks."""


@dataclass
class Outcome:
    sent: Receipt = field(default_factory=Receipt)
    received: Receipt = field(default_factory=Receipt)
    withdrawn: Receipt = field(default_factory=Receipt)


class Exchange:
    """Making one changes nothing on either side. `run` does."""

    def __init__(self, local: HousePeer, peer: Peer, theirs: Summary | None = None) -> None:
        """`theirs` is the peer's summary, if it has just been asked for."""
        self.local = local
        self._remote = peer
        self._compare(theirs)

    def preview(self) -> Preview:
        inventory = self.local.inventory
        sending = {item.family for item in _of_kind("copy", self._push)}
        projects = Counter(inventory.projects.get(family, "") for family in sending)
        arriving = {i.key.subject for i in _of_kind("erasure", self._pull) if i.version.state}
        leaving = {i.key.subject for i in _of_kind("erasure", self._push) if i.version.state}
        return Preview(
            send=len(sending),
            receive=len({item.family for item in _of_kind("copy", self._pull)}),
            projects=dict(projects.most_common()),
            kept_back=sum(inventory.projects[family] in projects for family in inventory.unchosen_families()),
            erase_here=sum(map(inventory.reaches, arriving & inventory.projects.keys())),
            erase_there=len(leaving & {item.family for item in _of_kind("copy", self._theirs)}),
            withdraw=len({item.family for item in inventory.withdrawable()}),
            redactions=sum(
                item.key.name.startswith(REDACTED) and bool(item.version.state)
                for item in _of_kind("erasure", self._pull + self._push)
            ),
        )

    def run(self, on_progress: OnProgress = lambda *_: None) -> Outcome:
        local = self.local
        peer = self.peer
        outcome = Outcome()
        # An undone import is an erasure too.
        for kind in ("erasure", "batch"):
            outcome.sent.add(_move_records(local, peer, _of_kind(kind, self._push)))
            outcome.received.add(_move_records(peer, local, _of_kind(kind, self._pull)))
        if joined := self._joined_here - self._joined_there:
            outcome.sent.add(peer.take_records(Records(joined=joined)))
        if joined := self._joined_there - self._joined_here:
            outcome.received.add(local.take_records(Records(joined=joined)))
        if outcome.sent.changes or outcome.received.changes:
            self._compare()
        self._withdraw(outcome)  # Before any copy is sent, so that it happens even at a quota.
        outcome.sent.add(_move_copies(local, peer, self._push, "sending", on_progress))
        outcome.received.add(_move_copies(peer, local, self._pull, "receiving", on_progress))
        for marks in groups(_of_kind("mark", self._push), MARKS_PER_BATCH):
            outcome.sent.add(_move_records(local, peer, marks))
        for marks in groups(_of_kind("mark", self._pull), MARKS_PER_BATCH):
            outcome.received.add(_move_records(peer, local, marks))
        is_quiet = outcome == Outcome()
        local.ledger.quiet = self._differing if is_quiet else {}
        local.finish(outcome.sent.failed)
        peer.finish(outcome.received.failed)
        return outcome

    def _withdraw(self, outcome: Outcome) -> None:
        """The peer's marks come home first. So do its newer copies, which leave at the next sync."""
        local = self.local
        awaited = {item.family for item in _of_kind("copy", self._pull)}
        agreed = (item for item in local.inventory.withdrawable() if item.key in local.ledger.leaving)
        if due := [item for item in agreed if item.family not in awaited]:
            families = {item.family for item in due}
            marks = [item for item in _of_kind("mark", self._pull) if item.family in families]
            outcome.received.add(_move_records(self.peer, local, marks))
            outcome.withdrawn = self.peer.withdraw(due)
            local.note_withdrawn(due, outcome.withdrawn)
            self._compare()

    def _compare(self, theirs: Summary | None = None) -> None:
        local = self.local
        theirs = theirs or self._remote.summary()
        ours = local.summary()
        if ours.host and theirs.host == ours.host:
            remedy = "If its home is a copy of this one, delete the file `host` in it. Then sync again."
            raise MemhouseError(f"The other side says that it is this machine, {ours.host}.", remedy)
        self._joined_here = ours.joined
        self._joined_there = theirs.joined
        inventory = local.inventory
        held = bucket_digests(inventory.items.values())
        damaged = {Key("copy", source).bucket for source in local.damaged}
        self._differing = {
            bucket: _digest(
                theirs.digests.get(bucket), ours.digests.get(bucket), held.get(bucket), local.policy
            )
            for bucket in range(BUCKETS)
            if theirs.digests.get(bucket) != held.get(bucket) or bucket in damaged
        }
        quiet = local.ledger.quiet
        unsettled = {b for b, digest in self._differing.items() if quiet.get(b) != digest or b in damaged}
        listed = sorted(unsettled & theirs.digests.keys())
        self._list(listed)

        alike = [item for key, item in inventory.items.items() if key.bucket not in self._differing]
        self._learn([*self._theirs, *alike])
        versions = {item.key: item.version for item in self._theirs}
        self._pull = list(filter(self._is_wanted, self._theirs))
        self._push = [
            item
            for item in inventory.offered()
            if item.key.bucket in unsettled and lacks(item, versions.get(item.key, ABSENT), theirs.kept_since)
        ]

    def _list(self, buckets: list[int]) -> None:
        """Fetch the peer's items. They show whether it has other refs than we have for some sessions."""
        self.peer = self._remote
        self._theirs = self.peer.listing(buckets) if buckets else []
        if refs := namesakes.local_refs(self._theirs, self.local.inventory.items.values()):
            translated = namesakes.Translated(self._remote, refs)
            self.peer = translated
            self._theirs = translated.inward(self._theirs)

    def _learn(self, theirs: list[Item]) -> None:
        """Note which of our sessions the peer has, however it got them, so that it is sent their erasures."""
        inventory = self.local.inventory
        for item in _of_kind("copy", theirs):
            for ref in (item.key.subject, item.family):
                if ref in inventory.projects or inventory.is_forgotten(ref):
                    self.local.ledger.known.add(ref)

    def _is_wanted(self, item: Item) -> bool:
        inventory = self.local.inventory
        is_newer = lacks(item, inventory.version(item.key), inventory.kept_since)
        if item.key.kind != "copy":
            return is_newer
        return item.key.subject in self.local.damaged or (
            is_newer and accepts(inventory, item, self.local.host)
        )


def _of_kind(kind: str, items: list[Item]) -> list[Item]:
    return [item for item in items if item.key.kind == kind]


def _digest(*values: object) -> int:
    return xxh3_64_intdigest(msgspec.msgpack.encode(values))


def _move_records(source: Peer, target: Peer, items: list[Item]) -> Receipt:
    return target.take_records(source.records([item.key for item in items])) if items else Receipt()


def _move_copies(
    source: Peer, target: Peer, items: list[Item], doing: str, on_progress: OnProgress
) -> Receipt:
    """Move the latest sessions first, and each parent before its subagents and in the same group."""
    receipt = Receipt()
    copies = sorted(_of_kind("copy", items), key=lambda i: (-i.ended, i.family, i.key.subject != i.family))
    families = (list(family) for _, family in groupby(copies, lambda item: item.family))
    done = 0
    for some in groups(families, size=len, room=COPIES_PER_BATCH - 1):
        size = sum(map(len, some))

        def show(share: float, first: int = done, count: int = size) -> None:
            on_progress(first + int(share * count), len(copies), doing)

        show(0)
        receipt.add(_move_families(source, target, some, show))
        done += size
    return receipt


def _move_families(
    source: Peer, target: Peer, families: list[list[Item]], show: Callable[[float], None]
) -> Receipt:
    """If a proxy refuses a row for its size, halve the group until only that row's session is left out."""
    try:
        return _move_group(source, target, [item for family in families for item in family], show)
    except RequestTooLarge as refusal:
        if len(families) == 1:
            [family] = families
            return Receipt(failed={item.key for item in family}, problems=[f"{family[0].family}: {refusal}"])
    middle = len(families) // 2
    receipt = _move_families(source, target, families[:middle], show)
    receipt.add(_move_families(source, target, families[middle:], show))
    return receipt


def _move_group(source: Peer, target: Peer, group: list[Item], show: Callable[[float], None]) -> Receipt:
    receipt = Receipt()
    if wants := target.wants(group):
        histories = source.histories(wants)
        receipt.failed = {want.key for want in wants} - {history.item.key for history in histories}
        missing = target.missing_units(histories)
        done = 0
        for names in groups(missing, UNITS_PER_BATCH, size=lambda name: name.size, room=UNIT_BYTES_PER_BATCH):
            target.take_units(source.units(names))
            done += len(names)
            show(done / len(missing) / 2)
    receipt.add(target.commit())
    return receipt
