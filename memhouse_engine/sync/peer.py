"""What one side of a sync can be asked, and the messages that pass. Whatever arrives in them is untrusted."""

import re
from typing import Annotated, Literal, NamedTuple, Protocol

import msgspec
from xxhash import xxh3_64_intdigest

from memhouse_engine.house.archive import Archived
from memhouse_engine.house.marks import MarkRow
from memhouse_engine.imports.batches import Batch
from memhouse_engine.ingest.blocks import MetaRow
from memhouse_engine.sync.merge.derivation import Notes

BUCKETS = 256
MAX_VERSION = 2**62
"""It leaves room for every later version of a row, and lies in the 22nd century."""


class Key(NamedTuple):
    """Names one thing that a house holds."""

    kind: Literal["erasure", "batch", "copy", "mark"]
    subject: str
    """The ref of the session or source that it is about, a batch's id, or nothing."""
    name: str = ""
    """An erasure's key in the meta table, a copy's host, or a hash of which mark it is."""
    batch: str = ""

    @property
    def bucket(self) -> int:
        """All that is about one session, its subagents and its namesakes is compared together."""
        stem = re.split("[~/]", self.subject, maxsplit=1)[0]
        return xxh3_64_intdigest(stem.encode()) % BUCKETS


class Version(NamedTuple):
    """Of two versions of one thing, the higher wins."""

    written: int
    state: int = 0
    """1 for an erasure in force, a batch that is undone or a source that is gone. A mark's value, hashed."""
    lineage: int = 0
    """How many ancestors and repositories a copy lists. A relative can add to them while its bytes stay."""


ABSENT = Version(0)


class Item(msgspec.Struct, array_like=True, frozen=True, gc=False):
    key: Key
    version: Version
    family: str = ""
    ended: int = 0
    """For a copy, when its family was last active, in epoch seconds."""
    birth: str = ""
    """For a copy or a forgotten session, what tells it from another with the same id."""


class Summary(msgspec.Struct):
    host: str
    kept_since: int
    """Its retention erases sessions that ended before this time, in epoch seconds."""
    digests: dict[int, int]
    """Of each bucket that lists anything."""
    joined: set[str] = set()
    """The user's machines that it knows to have joined a team. Each chooses what the team gets of its own."""


class Records(msgspec.Struct):
    """The small things, which are sent whole."""

    erasures: list[MetaRow] = []
    batches: list[Batch] = []
    marks: list[MarkRow] = []
    joined: set[str] = set()


class Prefix(NamedTuple):
    """The first units of an entry, which need not be listed to a side that has them."""

    length: Annotated[int, msgspec.Meta(ge=0)]
    digest: int


class Want(msgspec.Struct, array_like=True):
    """A request for a copy's generations."""

    key: Key
    since: int
    """Only those that were written after this."""
    prefixes: dict[str, Prefix]
    """By entry, the units of the newest generation that the asker has."""


class History(msgspec.Struct):
    """The generations of one copy that the other side lacks."""

    item: Item
    generations: list[Archived]
    """Oldest first."""
    omitted: list[dict[str, int]]
    """For each generation, by entry, how many of its first units are left out as the `Prefix` has them."""
    notes: Notes


class UnitName(NamedTuple):
    source: str
    hash: str
    size: int
    """Before compression."""


class PackedUnit(NamedTuple):
    source: str
    hash: str
    data: bytes
    """Compressed, as it is stored."""


class Receipt(msgspec.Struct):
    """What a side took in."""

    changes: int = 0
    families: set[str] = set()
    """The sessions that are new or have changed."""
    erased: int = 0
    """The sessions that erasures or a withdrawal took out."""
    marks: int = 0
    failed: set[Key] = set()
    """What must be offered again."""
    problems: list[str] = []

    def add(self, other: "Receipt") -> None:
        self.changes += other.changes
        self.families |= other.families
        self.erased += other.erased
        self.marks += other.marks
        self.failed |= other.failed
        self.problems += other.problems

    def refuse(self, key: Key, reason: str) -> None:
        self.failed.add(key)
        self.problems.append(f"{key.subject or key.kind}: {reason}")


class Peer(Protocol):
    """One side of a sync. It decides by itself what it gives out and what it takes in.

    Each call is one round trip. A side that is cut off between two has lost and doubled nothing.
    """

    def summary(self) -> Summary:
        """Take stock. The calls that follow are answered from this moment."""

    def listing(self, buckets: list[int]) -> list[Item]:
        """List what it has in these buckets, as far as the other side may know."""

    def records(self, keys: list[Key]) -> Records: ...

    def take_records(self, records: Records) -> Receipt: ...

    def withdraw(self, copies: list[Item]) -> Receipt:
        """Delete the sessions of which it has just these copies. Those that stay are `failed`."""

    def wants(self, copies: list[Item]) -> list[Want]:
        """Choose among copies that are on offer."""

    def histories(self, wants: list[Want]) -> list[History]: ...

    def missing_units(self, histories: list[History]) -> list[UnitName]:
        """Keep the answer to `wants` until `commit`, and name the units that it needs for that."""

    def units(self, names: list[UnitName]) -> list[PackedUnit]: ...

    def take_units(self, units: list[PackedUnit]) -> None: ...

    def commit(self) -> Receipt:
        """Derive the kept histories' sessions, and only then count them as held."""

    def finish(self, failed: set[Key]) -> None:
        """Note that the other side has now been offered everything but these."""
