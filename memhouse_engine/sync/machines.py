"""Syncing with the user's other machines: adding one, syncing with it, mending from it and removing it."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import msgspec

from memhouse_engine.base.faults import explained
from memhouse_engine.base.roles import Singleton, is_shipper_running
from memhouse_engine.base.text import one_line
from memhouse_engine.connect.connection import open_house
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house.house import House
from memhouse_engine.house.scope import Scope
from memhouse_engine.ingest import lineage
from memhouse_engine.settings import Settings
from memhouse_engine.ship.shipper import ship
from memhouse_engine.sync import lag, registry
from memhouse_engine.sync.exchange import Exchange, Preview
from memhouse_engine.sync.house_peer import HousePeer, OwnHouse
from memhouse_engine.sync.merge.source import OnProgress
from memhouse_engine.sync.registry import KnownPeer, Policy
from memhouse_engine.sync.ssh import SshPeer, check_address
from memhouse_engine.sync.team_house import TeamHouse
from memhouse_engine.teams.pinning import pins_of

STATEMENT_SECONDS = 3600
FIRST_RETRY_SECONDS = 30
MAX_RETRY_SECONDS = 900
SHOWN_PROBLEMS = 100


class Synced(msgspec.Struct):
    """One sync with one peer. It counts sessions, a subagent as its parent."""

    name: str
    sent: int = 0
    received: int = 0
    erased_here: int = 0
    erased_there: int = 0
    withdrawn: int = 0
    """From the peer, as no longer chosen."""
    marks: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0
    round_trips: int = 0
    problems: list[str] = []
    """What could not be carried, while everything else was."""
    error: str = ""
    """Why it did not finish, if it did not."""


def shipped_house(settings: Settings, *, unless_running: bool = False) -> House:
    """Open the house, once it has this machine's latest sessions."""
    if not (unless_running and is_shipper_running(settings.home)):
        ship(settings)
    return open_house(settings, create=True, timeout=STATEMENT_SECONDS)


def scoped(house: House, scope: Scope) -> Policy:
    """Tie a scope to the repositories that its names stand for now, as a share is."""
    lineage.link(house)
    return Policy(scope, pins_of(house, scope))


def callable_peers(settings: Settings) -> list[KnownPeer]:
    return [peer for peer in registry.known_peers(settings.home) if peer.address]


def peer_at(settings: Settings, address: str) -> KnownPeer:
    """Return the peer to call for an address or a name. Which machine a new one is shows when it answers."""
    known = registry.find(settings.home, check_address(address))
    return known if known and known.address else KnownPeer(address=address, policy=Policy())


def offline_choice(settings: Settings, name: str, policy: Policy | None) -> KnownPeer | None:
    """Return the peer to save although it cannot be called, if the user's command changes one.

    A new policy must not wait until the peer is in reach, and some peers only ever call this machine.
    """
    known = registry.find(settings.home, name)
    removed = registry.find(settings.home, name, removed=True)
    peer = known or (removed if removed and not removed.address else None)
    chosen = peer and msgspec.structs.replace(peer, policy=policy or peer.policy)
    return chosen if chosen != known else None


def sync_role(settings: Settings) -> Singleton:
    return Singleton(settings.home, "sync")


def _reached(house: House, peer: KnownPeer, *, attended: bool) -> AbstractContextManager[SshPeer | TeamHouse]:
    if peer.is_team:
        return nullcontext(TeamHouse(house))
    return SshPeer(house.settings, peer, attended=attended)


@contextmanager
def connected(
    house: House, peer: KnownPeer, *, attended: bool, policy: Policy | None = None
) -> Iterator["PeerConnection"]:
    """Reach a peer and compare the two houses. Nothing is exchanged until `PeerConnection.run`."""
    settings = house.settings
    with sync_role(settings).hold(wait=-1, doing="another sync"):
        connection = None
        try:
            with _reached(house, peer, attended=attended) as remote:
                yield (connection := PeerConnection(house, peer, remote, attended=attended, policy=policy))
        except (MemhouseError, OSError) as error:
            if connection and not connection.has_begun:  # The user said no, which is no failure of the peer.
                raise
            with registry.updated(settings.home, peer) as current:
                current.error = str(explained(error, settings.home, "in a sync"))
                pause = min(FIRST_RETRY_SECONDS << min(current.failures, 10), MAX_RETRY_SECONDS)
                current.retry_at = time.time() + pause
                current.failures += 1
            raise


class PeerConnection:
    def __init__(
        self,
        house: House,
        called: KnownPeer,
        remote: SshPeer | TeamHouse,
        *,
        attended: bool = False,
        policy: Policy | None = None,
        damaged: Collection[str] = (),
    ) -> None:
        """Without a `policy`, the machine that answers is sent what was last chosen for it."""
        self._home = house.settings.home
        self._remote = remote
        self._agent = house.settings.env.get("SSH_AUTH_SOCK", "") if attended else ""
        theirs = remote.summary()
        saved, is_agreed = _answering(self._home, called, one_line(theirs.host))
        self.peer = msgspec.structs.replace(saved, policy=policy or saved.policy)
        self.is_new = not is_agreed or self.peer != saved
        """The user has yet to agree to this machine, its address or its policy."""
        ledger_file = self.peer.ledger_file(self._home)
        self._local = OwnHouse(house, self.peer.policy, ledger_file, is_team=self.peer.is_team)
        self._local.damaged = damaged
        self._exchange = Exchange(self._local, remote, theirs)
        self.has_begun = False

    def preview(self) -> Preview:
        preview = self._exchange.preview()
        return msgspec.structs.replace(preview, withdraw=0) if self.peer.policy.pull else preview

    def remember(self) -> None:
        """Keep the peer and what its preview said, so that the daemon finishes a sync that is cut off."""
        if not self.peer.policy.pull:  # What it was sent before may be the user's only other copy.
            self._local.agree_to_withdraw()
        self.peer.error = ""
        self.peer.retry_at = 0
        registry.save(self._home, self.peer)
        self.is_new = False

    def run(self, on_progress: OnProgress = lambda *_: None) -> Synced:
        self.has_begun = True
        remote = self._remote
        if self.is_new:
            remedy = f"To add it, run `memhouse-tui sync {self.peer.address}`."
            raise MemhouseError(f"{self.peer.name} is not a peer.", remedy)
        if not self.peer.file(self._home).exists():
            registry.save(self._home, self.peer)  # It has been installed afresh, under a new name.
        if self.peer.is_team:
            self._local.agree_to_withdraw()
        outcome = self._exchange.run(on_progress)
        self.peer.agent = self._agent or self.peer.agent
        problems = [f"Not sent: {problem}" for problem in outcome.sent.problems]
        problems += [f"Not received: {problem}" for problem in outcome.received.problems]
        problems += [f"Not withdrawn: {problem}" for problem in outcome.withdrawn.problems]
        problems = [one_line(problem, 500) for problem in problems[:SHOWN_PROBLEMS]]
        note_success(self._local, self.peer, next(iter(problems), ""))
        synced = Synced(
            self.peer.name,
            sent=len(outcome.sent.families),
            received=len(outcome.received.families),
            erased_here=outcome.received.erased,
            erased_there=outcome.sent.erased,
            marks=outcome.sent.marks + outcome.received.marks,
            withdrawn=outcome.withdrawn.erased,
            problems=problems,
        )
        if isinstance(remote, SshPeer):
            synced.bytes_sent = remote.channel.bytes_sent
            synced.bytes_received = remote.channel.bytes_received
            synced.round_trips = remote.round_trips
        return synced


def _answering(home: Path, called: KnownPeer, host: str) -> tuple[KnownPeer, bool]:
    """Return the peer that answered at an address, and whether the user has agreed to sync with it there."""
    if called.is_team:
        return called, True
    is_agreed = any(peer.address == called.address for peer in registry.known_peers(home))
    if not (saved := registry.at_host(home, host)):
        return msgspec.structs.replace(called, host=host), is_agreed
    if is_agreed and host != called.host:  # It must not get what another is sent by giving that one's name.
        remedy = f"If that is right, run `memhouse-tui sync --remove {called.address}`, and add it again."
        raise MemhouseError(f"The machine at {called.address} now says that it is {host}.", remedy)
    return msgspec.structs.replace(saved, address=called.address), is_agreed


def note_success(local: HousePeer, peer: KnownPeer, problem: str = "") -> None:
    with registry.updated(local.house.settings.home, peer) as current:
        current.agent = peer.agent
        current.synced_at = time.time()
        if local.received.changes:
            current.received_at = current.synced_at
        current.to_send = lag.sessions_in(local.inventory.unsent())
        current.failures = 0
        current.retry_at = 0
        current.error = problem


def sync_each(peers: list[KnownPeer], sync: Callable[[KnownPeer], Synced]) -> list[Synced]:
    """Sync with each peer, whichever are away. Those that came before news arrived get a second turn."""
    results = [_caught(sync, peer) for peer in peers]
    brought_news = [n for n, r in enumerate(results) if r.received or r.erased_here or r.marks]
    for peer, first in zip(peers[: max(brought_news, default=0)], results, strict=False):
        if not first.error:
            second = _caught(sync, peer)
            for name in Synced.__struct_fields__:
                is_count = isinstance(getattr(first, name), int)
                setattr(
                    first,
                    name,
                    getattr(first, name) + getattr(second, name) if is_count else getattr(second, name),
                )
    return results


def _caught(sync: Callable[[KnownPeer], Synced], peer: KnownPeer) -> Synced:
    try:
        return sync(peer)
    except MemhouseError as error:
        return Synced(peer.name, error=str(error))


def mend(house: House, sources: Collection[str]) -> list[str]:
    """Fetch from every peer in reach what the house has lost, of these sources and of any other.

    It returns why some peers could not be asked. The caller derives the sources again afterwards.
    """
    failures = []
    for peer in callable_peers(house.settings):
        try:
            with _reached(house, peer, attended=False) as remote:
                PeerConnection(house, peer, remote, damaged=sources).run()
        except MemhouseError as error:
            failures.append(error.cause)
    return failures


def remove(settings: Settings, name: str | None) -> KnownPeer:
    """Stop syncing with a peer, whichever of the two calls. What each side has received stays there."""
    peers = registry.known_peers(settings.home)
    peer = registry.find(settings.home, name) if name else (peers[0] if len(peers) == 1 else None)
    if not peer:
        names = ", ".join(each.address or each.name for each in peers)
        cause = f"{name} is not a peer." if name else "Say which peer to remove."
        raise MemhouseError(
            cause if peers else "This machine has no peer.", f"It has: {names}." if peers else ""
        )
    if peer.is_team:
        remedy = "`memhouse-tui install --pull` withdraws what was sent, and `install --bundled` leaves."
        raise MemhouseError("The team's house is not removed this way.", remedy)
    registry.remove(settings.home, peer)
    return peer
