"""Syncing with the team's house: saving what it is sent, and sending that."""

from collections.abc import Iterator
from contextlib import contextmanager

from memhouse_engine.connect.connection import open_house
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house.house import House
from memhouse_engine.settings import Settings
from memhouse_engine.sync import lag, machines, registry
from memhouse_engine.sync.machines import Synced
from memhouse_engine.sync.merge.source import OnProgress
from memhouse_engine.sync.registry import KnownPeer, Policy
from memhouse_engine.sync.team_house import known_peer

CATCH_UP_SECONDS = 30
"""How long a command waits for another sync, and for each statement, before leaving it to the daemon."""
SLEEP_SECONDS = 6 * 3600
"""How long a server is left alone while there is nothing to send, so that a cloud service can sleep."""


def choose(home: House, policy: Policy, *, may_sleep: bool | None = None) -> None:
    """Save what the team's house is sent from now on. It need not be in reach."""
    peer = known_peer(home.settings.home) or KnownPeer(address="", policy=policy, is_team=True)
    peer.address = home.settings.shared.url
    peer.policy = policy
    if may_sleep is not None:
        peer.may_sleep = may_sleep
    peer.retry_at = 0
    # The choice applies to all that this machine has shipped, however it reached the team's house.
    inventory = lag.inventory(home, peer)
    own = (key for key in inventory.items if key.kind == "copy" and key.name == home.settings.host)
    inventory.ledger.sent.update(own)
    inventory.ledger.save(peer.ledger_file(home.settings.home))
    registry.save(home.settings.home, peer)


def sync(home: House, on_progress: OnProgress = lambda *_: None, *, wait: float = -1) -> Synced:
    with _current_peer(home, wait) as peer, machines.connected(home, peer, attended=False) as connection:
        return connection.run(on_progress)


def catch_up(settings: Settings) -> Synced | None:
    """Send the team's house what it is due now. A failure is returned, and left for the daemon."""
    if not (settings.team and (peer := known_peer(settings.home))):
        return None
    try:
        home = open_house(settings, timeout=CATCH_UP_SECONDS)
        return sync(home, wait=CATCH_UP_SECONDS) if has_news(home, peer) else None
    except MemhouseError as error:
        return Synced(peer.name, error=str(error))


def has_news(home: House, peer: KnownPeer) -> bool:
    if peer.error:
        return True
    inventory = lag.inventory(home, peer)
    return bool(inventory.unsent() or inventory.withdrawable())


def may_be_left_asleep(home: House, peer: KnownPeer, now: float) -> bool:
    return peer.may_sleep and 0 <= now - (peer.synced_at or 0) < SLEEP_SECONDS and not has_news(home, peer)


@contextmanager
def _current_peer(home: House, wait: float) -> Iterator[KnownPeer]:
    """Read the choice only once it is this sync's turn, since it may have been narrowed meanwhile."""
    with machines.sync_role(home.settings).hold(wait=wait, doing="another sync"):
        if not (peer := known_peer(home.settings.home)):
            raise MemhouseError("Nothing is chosen for the team's house.", "Run `memhouse-tui install`.")
        yield peer
