"""The peers that this home knows, each in a file under `peers/`.

A file is named for the machine and not for its address, so what it is sent holds however the two meet. The
file of a removed peer is kept under another suffix: without it, that machine would be a new one if it called.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import msgspec
from xxhash import xxh3_64_hexdigest

from memhouse_engine.base.files import load_state, write_private
from memhouse_engine.base.home import PEERS_FOLDER, TEAM_PEER
from memhouse_engine.base.locks import locked
from memhouse_engine.base.timespan import ago
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import policies
from memhouse_engine.house.plan import Share
from memhouse_engine.house.scope import Pins, Scope

_REMOVED = ".removed"


class Policy(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Which sessions a peer is sent. One that is sent everything is also trusted with every erasure."""

    scope: Scope | None = None
    pins: Pins | None = None
    pull: bool = False

    @property
    def is_everything(self) -> bool:
        return not (self.scope or self.pull)

    @property
    def hosts(self) -> tuple[str, ...]:
        """The machines that the scope names."""
        return self.scope.host if self.scope else ()

    def condition(self) -> str:
        """Build the SQL that is true of a session row which is sent."""
        if self.pull or not self.scope:
            return str(int(not self.pull))
        return policies.visible_sessions([Share("", "", self.scope, pins=self.pins)])

    def __str__(self) -> str:
        return "nothing" if self.pull else str(self.scope or "everything")


class KnownPeer(msgspec.Struct, kw_only=True):
    address: str
    """As ssh takes it. It is empty for a machine that only ever calls this one."""
    host: str = ""
    """Its name in the houses. It is empty until the machine has answered."""
    policy: Policy
    agent: str = ""
    """The socket of the ssh agent that was last used at a terminal, since a service has none."""
    synced_at: float | None = None
    received_at: float | None = None
    """When a sync last changed this house."""
    to_send: int = 0
    """Sessions, as of the last count."""
    failures: int = 0
    retry_at: float = 0
    error: str = ""
    """Why the last attempt failed, or left something out."""
    is_team: bool = False
    """It is the team's house. Its address is a URL, and its login is in the settings."""
    may_sleep: bool = False
    """It is a server that may cost money while it is awake."""

    @property
    def name(self) -> str:
        """The machine's name as a person knows it: `box` for `me@box`."""
        if self.is_team:
            return TEAM_PEER
        return self.address.rpartition("@")[2] or re.sub(r"-[0-9a-f]{8}$", "", self.host)

    def summary(self, now: datetime | None = None) -> str:
        synced = f"synced {ago(self.synced_at, now)}" if self.synced_at else "not synced yet"
        return f"{self.name} · {synced}" + (f" · {self.to_send:,} to send" if self.to_send else "")

    def file(self, home: Path, suffix: str = ".json") -> Path:
        stem = TEAM_PEER if self.is_team else xxh3_64_hexdigest(self.host.encode())
        return home / PEERS_FOLDER / (stem + suffix)

    def ledger_file(self, home: Path) -> Path:
        return self.file(home, ".ledger")


def known_peers(home: Path, *, removed: bool = False) -> list[KnownPeer]:
    """A damaged file is no peer, since a guess at its policy might send too much."""
    files = (home / PEERS_FOLDER).glob(f"*{_REMOVED}" if removed else "*.json")
    found = (load_state(file, KnownPeer) for file in files)
    return sorted(filter(None, found), key=lambda peer: (peer.name, peer.address))


def at_host(home: Path, host: str) -> KnownPeer | None:
    """Find a machine that is or was a peer. If its file is damaged, it is taken to be sent nothing."""
    damaged = KnownPeer(address="", host=host, policy=Policy(pull=True))
    files = (damaged.file(home), damaged.file(home, _REMOVED))
    return next((load_state(file, KnownPeer) or damaged for file in files if file.exists()), None)


def find(home: Path, name: str, *, removed: bool = False) -> KnownPeer | None:
    """Find a peer by its address or, if that is clear, by its name."""
    peers = known_peers(home, removed=removed)
    matches = [peer for peer in peers if name == peer.address]
    matches = matches or [peer for peer in peers if name in (peer.name, peer.host)]
    if len(matches) > 1:
        choices = " or ".join(peer.address or peer.host for peer in matches)
        raise MemhouseError(f"Several peers are called {name}.", f"Write {choices}.")
    return next(iter(matches), None)


def save(home: Path, peer: KnownPeer) -> None:
    """Add or replace a peer. One that had its address before is removed."""
    for other in known_peers(home):
        if peer.address and other.address == peer.address and other.file(home) != peer.file(home):
            remove(home, other)
    with _locked(home):
        write_private(peer.file(home), msgspec.json.encode(peer))
        peer.file(home, _REMOVED).unlink(missing_ok=True)


@contextmanager
def updated(home: Path, peer: KnownPeer) -> Iterator[KnownPeer]:
    """Change a peer's file as it is now. One that has been removed meanwhile stays so."""
    with _locked(home):
        current = load_state(peer.file(home), KnownPeer)
        yield current or peer
        if current:
            write_private(peer.file(home), msgspec.json.encode(current))


def remove(home: Path, peer: KnownPeer) -> None:
    with _locked(home), suppress(FileNotFoundError):
        peer.file(home).replace(peer.file(home, _REMOVED))


@contextmanager
def _locked(home: Path) -> Iterator[None]:
    with locked(home / "peers.lock", "a change to the peers"):
        yield
