"""The record of each batch, kept in the house's meta."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Literal

import msgspec

from memhouse_engine.base.roles import Singleton
from memhouse_engine.errors import MemhouseError, UsageError
from memhouse_engine.house.house import House
from memhouse_engine.imports.export import Export

KEY = "import:"
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")

State = Literal["applying", "applied", "undoing", "undone"]


class Size(msgspec.Struct):
    """A conversation is one session, however many subagents or branches it has."""

    sessions: int = 0
    parts: int = 0
    calls: int = 0

    def add(self, other: "Size") -> None:
        self.sessions += other.sessions
        self.parts += other.parts
        self.calls += other.calls


class Batch(msgspec.Struct):
    id: str
    format: str
    sources: list[str]
    signature: str
    started: datetime
    state: State = "applying"
    size: Size = msgspec.field(default_factory=Size)
    hosts: set[str] = set()
    unfinished: set[str] = set()
    """Conversations that may have rows which no session row or manifest leads to, if a run was killed."""

    def save(self, house: House) -> None:
        house.set_meta({KEY + self.id: msgspec.json.encode(self).decode()})

    @property
    def undo_command(self) -> str:
        return f"memhouse-tui import {self.format} --undo {self.id} --write"


class BatchSummary(msgspec.Struct):
    """What `import --list` says of a batch."""

    id: str
    format: str
    state: State
    started: datetime
    sources: list[str]
    sessions: int
    parts: int
    calls: int

    @classmethod
    def of(cls, batch: Batch) -> "BatchSummary":
        size = msgspec.structs.asdict(batch.size)
        return cls(batch.id, batch.format, batch.state, batch.started, batch.sources, **size)


class BatchList(msgspec.Struct):
    batches: list[BatchSummary]


def batches(house: House) -> list[Batch]:
    """List the batches, newest first."""
    found = (msgspec.json.decode(value, type=Batch) for value in house.meta(KEY).values())
    return sorted(found, key=lambda batch: batch.started, reverse=True)


def named(house: House, id: str) -> Batch:
    for batch in batches(house):
        if batch.id == id:
            return batch
    raise MemhouseError(f"There is no batch {id!r}.", "`memhouse-tui import --list` shows them.")


def is_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def check_id(id: str) -> str:
    if not is_id(id):
        remedy = (
            "Use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit."
        )
        raise UsageError(f"{id!r} cannot be the id of a batch.", remedy)
    return id


def batch_for(house: House, export: Export, id: str | None) -> tuple[Batch, bool]:
    """Return the batch that this input was stopped in, and True; or else a new one, not yet saved."""
    known = {batch.id: batch for batch in batches(house)}
    for batch in known.values():
        same = (batch.format, batch.signature) == (export.format, export.signature)
        if same and batch.state == "applying" and id in (None, batch.id):
            return batch, True
    if id in known:
        raise MemhouseError(f"The batch id {id} is taken ({known[id].state}).", "Choose another.")
    now = datetime.now(UTC)
    if id is None:
        stem = f"{export.format}-{now.astimezone():%Y-%m-%d-%H%M%S}"
        choices = (stem, *(f"{stem}-{n}" for n in range(2, len(known) + 2)))
        id = next(choice for choice in choices if choice not in known)
    return Batch(check_id(id), export.format, export.sources, export.signature, now), False


@contextmanager
def sole_writer(house: House) -> Iterator[None]:
    """Imports and undos from one home exclude each other."""
    with Singleton(house.settings.home, "import").hold():
        yield
