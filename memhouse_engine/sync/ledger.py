"""What has passed between this home and one peer. It is kept in the home, so it outlives a damaged house."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from memhouse_engine.base.files import write_private
from memhouse_engine.base.locks import locked
from memhouse_engine.sync.peer import ABSENT, Item, Key, Version


class PeerLedger(msgspec.Struct):
    """It holds ids and hashes, and no text. Losing it only narrows what the peer's erasures reach."""

    exchanged: dict[Key, Version] = {}
    """The highest version of each thing that the peer has had from us, or we from it."""
    shared: set[str] = set()
    """The sessions and batches that were sent to the peer, or first came from it."""
    sent: set[Key] = set()
    """The copies that were sent to it."""
    leaving: set[Key] = set()
    """Those of them that the user has agreed to withdraw."""
    received: set[Key] = set()
    """The copies that first came from it."""
    named_hosts: set[str] = set()
    """The machines that a scope for it has ever named."""
    known: set[str] = set()
    """The `shared` sessions, and the others that it has shown that it holds."""
    its_erasures: set[str] = set()
    """The keys of the erasures that came from it."""
    quiet: dict[int, int] = {}
    """By bucket, a digest of both sides when they differed and yet had nothing to exchange."""

    @classmethod
    def load(cls, file: Path | None) -> "PeerLedger":
        try:
            return msgspec.msgpack.decode(file.read_bytes(), type=cls) if file else cls()
        except (FileNotFoundError, ValueError):
            return cls()

    def note(self, items: Iterable[Item]) -> None:
        for item in items:
            self.exchanged[item.key] = max(item.version, self.exchanged.get(item.key, ABSENT))

    def share(self, refs: Iterable[str]) -> None:
        self.shared.update(refs)
        self.known |= self.shared

    def save(self, file: Path | None) -> None:
        with self._merged(file):
            pass

    def withdraw(self, settled: set[Key], refs: set[str], file: Path | None) -> None:
        """Note the copies that need no more withdrawing, and the sessions that the peer no longer has."""
        with self._merged(file):
            self.sent -= settled
            self.leaving -= settled
            self.shared -= refs
            self.exchanged = {key: each for key, each in self.exchanged.items() if key.subject not in refs}

    @contextmanager
    def _merged(self, file: Path | None) -> Iterator[None]:
        """Merge the saved file and then write it, since the peer may be calling us while we call it."""
        if not file:
            yield
            return
        with locked(file.parent.with_name("ledgers.lock"), "another sync"):
            saved = PeerLedger.load(file)
            self.note(Item(key, version) for key, version in saved.exchanged.items())
            self.shared |= saved.shared
            self.sent |= saved.sent
            self.leaving |= saved.leaving
            self.received |= saved.received
            self.named_hosts |= saved.named_hosts
            self.known |= saved.known
            self.its_erasures |= saved.its_erasures
            yield
            if saved != self:
                write_private(file, msgspec.msgpack.encode(self))
