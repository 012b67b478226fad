"""The member's tables in a team's house, as one side of a sync.

Its administrator can write anything there, so it takes erasures and gives none. It is the only peer from
which sessions are withdrawn once they are no longer chosen.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import msgspec

from memhouse_engine.base.files import load_state, write_private
from memhouse_engine.base.grouping import groups
from memhouse_engine.base.home import PEERS_FOLDER, TEAM_PEER
from memhouse_engine.connect.connection import open_house
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import deletion, policies, schema
from memhouse_engine.house.house import House
from memhouse_engine.house.plan import Share
from memhouse_engine.ingest.archive_redaction import OF_SOURCES
from memhouse_engine.sync.house_peer import HousePeer
from memhouse_engine.sync.peer import History, Key, Records, UnitName
from memhouse_engine.sync.registry import KnownPeer, Policy, known_peers
from memhouse_engine.teams.administrators import erase_hidden_rows


class _Sent(msgspec.Struct):
    """The copies that this machine may withdraw. What another machine sent is for that one to choose."""

    policy: Policy | None = None
    copies: set[Key] = set()


def known_peer(home: Path) -> KnownPeer | None:
    return next((peer for peer in known_peers(home) if peer.is_team), None)


def due_withdrawals(home: House, peer: KnownPeer) -> set[Key]:
    """Find the copies that were sent and are no longer chosen, without a word to the team's house."""
    sent = _load_sent(home, peer.policy).copies
    return sent & _unchosen(home, peer.policy) if sent else set()


class TeamHouse(HousePeer):
    def __init__(self, home: House, peer: KnownPeer) -> None:
        if not (settings := home.settings.team):
            remedy = "Unset MEMHOUSE_URL, or run `memhouse-tui install`."
            raise MemhouseError("This machine has no login to a team's house beside its own.", remedy)
        house = open_house(settings, timeout=home.client.timeout)
        # With a home of its own it has none of this machine's erasures until they are sent, and a slow
        # link does not hold the lock that shipping needs.
        folder = settings.home / PEERS_FOLDER / TEAM_PEER
        write_private(folder / "host", settings.host, sync=False)
        super().__init__(replace(house, settings=replace(settings, home=folder)), Policy())
        self._home = home
        self._home_folder = settings.home
        self._peer = peer
        self._sent = _load_sent(home, peer.policy)

    def records(self, keys: list[Key]) -> Records:
        records = super().records(keys)
        return Records([], [batch for batch in records.batches if batch.state == "applied"], records.marks)

    def missing_units(self, histories: list[History]) -> list[UnitName]:
        self._sent.copies.update(history.item.key for history in histories)
        self._save_sent()
        return super().missing_units(histories)

    def withdraw(self, local: HousePeer) -> int:
        """Delete here what is no longer chosen and is safe at home, and count those sessions."""
        due = self._sent.copies & _unchosen(self._home, self._peer.policy)
        here = defaultdict(list)
        for key, item in self.inventory.items.items():
            if key.kind == "copy":
                here[key.subject].append(item)
        behind = {
            key
            for key in due
            if any(local.inventory.version(i.key).written < i.version.written for i in here[key.subject])
        }
        sources = {key.subject for key in due - behind if all(i.key in due for i in here[key.subject])}
        refs = sources | self._refs_of(sources)
        deletion.erase(self.house, refs, sessions_last=True)
        local.ledger.withdraw(refs, local.ledger_file)
        self._sent.copies -= due - behind
        self._save_sent()
        return len({item.family for source in sources for item in here[source]})

    def finish(self, failed: set[Key]) -> None:
        erase_hidden_rows(self.house)

    def _refs_of(self, sources: set[str]) -> set[str]:
        sql = f"SELECT DISTINCT ref FROM {self.house.table(schema.SESSIONS)} WHERE {OF_SOURCES}"
        return {
            ref for some in groups(sources) for ref in self.house.client.column(str, sql, {"sources": some})
        }

    def _save_sent(self) -> None:
        write_private(_sent_file(self._home), msgspec.json.encode(self._sent))


def _sent_file(home: House) -> Path:
    return home.settings.home / PEERS_FOLDER / f"{TEAM_PEER}.sent"


def _load_sent(home: House, policy: Policy) -> _Sent:
    """A new choice applies to all that this machine has shipped, however it reached the team's house."""
    sent = load_state(_sent_file(home), _Sent) or _Sent()
    if sent.policy != policy:
        sent.policy = policy
        sent.copies |= {key for key in _unchosen(home, Policy(pull=True)) if key.name == home.settings.host}
    return sent


def _unchosen(home: House, policy: Policy) -> set[Key]:
    if policy.is_everything:
        return set()
    sql = (
        f"SELECT source, host, batch FROM {home.table(schema.SESSIONS)} FINAL"
        f" GROUP BY source, host, batch HAVING NOT min({chosen(policy)})"
    )
    return {Key("copy", *row) for row in home.client.rows(tuple[str, str, str], sql)}


def chosen(policy: Policy) -> str:
    """Write the condition for a session row that a policy sends."""
    if policy.pull or not policy.scope:
        return str(int(not policy.pull))
    return policies.visible_sessions([Share("", "", policy.scope, pins=policy.pins)])
