"""The daemon's turn at syncing, in a short process of its own. It never prompts."""

import sys
import time
from contextlib import suppress

from memhouse_engine.base.processes import die_with_parent
from memhouse_engine.connect.connection import open_house
from memhouse_engine.errors import MemhouseError
from memhouse_engine.settings import Settings
from memhouse_engine.sync import lag, machines, registry, team
from memhouse_engine.sync.machines import MAX_RETRY_SECONDS, STATEMENT_SECONDS, Synced
from memhouse_engine.sync.registry import KnownPeer


def run(settings: Settings, now: float) -> list[Synced]:
    """Sync with each peer that is not being backed off from, and count what all are still to be sent."""
    house = open_house(settings, timeout=STATEMENT_SECONDS)

    def sync(peer: KnownPeer) -> Synced:
        if peer.is_team:
            return team.sync(house)
        with machines.connected(house, peer, attended=False) as connection:
            return connection.run()

    due = [
        peer for peer in machines.callable_peers(settings) if not 0 < peer.retry_at - now <= MAX_RETRY_SECONDS
    ]
    results = machines.sync_each([p for p in due if not team.may_be_left_asleep(house, p, now)], sync)
    for peer in registry.known_peers(settings.home):
        if peer.error or not peer.address:
            count = lag.sessions_in(lag.inventory(house, peer).unsent())
            with registry.updated(settings.home, peer) as current:
                current.to_send = count
    return results


def main() -> None:
    """What it prints, the daemon logs. A peer that is away shows only in `status`."""
    die_with_parent()
    with suppress(MemhouseError, OSError):  # The daemon's own pass reports a house that is down.
        for each in run(Settings.load(), time.time()):
            if each.sent or each.received or each.erased_here or each.erased_there:
                counts = f"{each.sent} sent, {each.received} received, {each.erased_here} erased here"
                sys.stdout.write(f"Synced with {each.name}: {counts}.\n")


if __name__ == "__main__":
    main()
