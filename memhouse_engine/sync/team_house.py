"""The member's tables in a team's house, as one side of a sync.

Its administrator can write anything there. So it gives no erasure, and nothing that would change a mark.
"""

from dataclasses import replace
from pathlib import Path

import msgspec

from memhouse_engine.base.files import write_private
from memhouse_engine.base.home import PEERS_FOLDER, TEAM_PEER
from memhouse_engine.connect.connection import open_house
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.marks import MarkRow, mark_rows
from memhouse_engine.sync.house_peer import HousePeer
from memhouse_engine.sync.inventory import mark_item
from memhouse_engine.sync.peer import Key, Receipt, Records
from memhouse_engine.sync.registry import KnownPeer, Policy, known_peers
from memhouse_engine.teams.administrators import erase_hidden_rows


def known_peer(home: Path) -> KnownPeer | None:
    return next((peer for peer in known_peers(home) if peer.is_team), None)


class TeamHouse(HousePeer):
    def __init__(self, home: House) -> None:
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

    def records(self, keys: list[Key]) -> Records:
        records = super().records(keys)
        batches = [batch for batch in records.batches if batch.state == "applied"]
        return Records([], batches, self._harmless(records.marks) if records.marks else [])

    def take_records(self, records: Records) -> Receipt:
        """Leave out the marks on sessions that are not here, which another machine may have withdrawn."""
        sql = f"SELECT DISTINCT arrayJoin([ref, family]) FROM {self.house.table(schema.SESSIONS)}"
        held = set(self.house.client.column(str, sql)) if records.marks else set()
        marks = [row for row in records.marks if row.owner or not row.ref or row.ref in held]
        return super().take_records(msgspec.structs.replace(records, marks=marks))

    def finish(self, failed: set[Key]) -> None:
        erase_hidden_rows(self.house)

    def _harmless(self, marks: list[MarkRow]) -> list[MarkRow]:
        """Keep those that are new here and on no session of this machine's, as a new machine needs."""
        home = self._home
        held = {mark_item(row).key for row in mark_rows(home)}
        sql = f"SELECT DISTINCT ref FROM {home.table(schema.SESSIONS)} WHERE host = {{host:String}}"
        own = set(home.client.column(str, sql, {"host": home.settings.host}))
        return [row for row in marks if mark_item(row).key not in held and not own & {row.ref, row.family}]
