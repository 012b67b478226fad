"""The keeper's handling of the requests in members' access tables, whose rows are untrusted.

A request is answered only once it changes nothing, that is, after the restart that put it in force.
"""

import logging
import time
from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.bundled.maintenance import Maintenance
from memhouse_engine.bundled.roster import Roster, editing
from memhouse_engine.bundled.roster_changes import RosterChanges, decoded
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import ledger, schema
from memhouse_engine.house.client import Client
from memhouse_engine.house.house import table_formats, table_owners
from memhouse_engine.house.ledger import Directory, Ledger, MemberState, PendingRequest, Revoke
from memhouse_engine.house.plan import Share

log = logging.getLogger(__name__)

MAX_WAITING = 100
RESTART_BURST = 12
RESTART_SECONDS = 60
# A part's folder appears a moment before its rows can be read, and some disks keep time in whole seconds.
SETTLE_SECONDS = 2


@dataclass
class RestartLimit:
    """How often an invited member may restart the house: a burst, then once every RESTART_SECONDS."""

    repaid: float = 0.0

    def left(self) -> bool:
        return self.repaid - time.monotonic() <= (RESTART_BURST - 1) * RESTART_SECONDS

    def spend(self) -> bool:
        if allowed := self.left():
            self.repaid = max(self.repaid, time.monotonic()) + RESTART_SECONDS
        return allowed


class RequestHandler:
    def __init__(self, folder: HouseFolder, database: str) -> None:
        self.folder = folder
        self.database = database
        self.restart_limits: dict[str, RestartLimit] = defaultdict(RestartLimit)
        self._maintenance = Maintenance(folder, database)

    def open(self, admin: Client, owner: str, roster: Roster, now: float) -> None:
        """Start on a new engine: make missing tables, and tell each member what is in force."""
        self.admin = admin
        self.owner = owner
        self.roster = roster
        self.enforced = roster.in_force(now)
        self.members = [owner, *roster.accounts]
        self.folders = self._make_tables()
        self._table_owners = table_owners(table_formats(admin, self.database))
        self._seen: dict[str, float] = {}
        self._held_back: set[str] = set()
        self._poll()

    def wants_restart(self, now: float) -> bool:
        """Take new requests, and return whether access is no longer what the engine enforces."""
        self._poll()
        self._maintenance.do_what_is_due(self.admin, self.members, self.roster)
        return self.roster.in_force(now) != self.enforced or self._revised()

    def _revised(self) -> bool:
        try:
            return Roster.load(self.folder).revision != self.roster.revision
        except MemhouseError:  # A damaged roster would stop the house at its restart.
            return False

    def _poll(self) -> None:
        """Handle each table that has just changed. Any other costs only a `stat`."""
        for member, folder in self.folders.items():
            try:
                changed = folder.stat().st_mtime
                is_settled = self._seen.get(member) == changed and abs(time.time() - changed) > SETTLE_SECONDS
                may_go_on = member in self._held_back and self.restart_limits[member].left()
                if may_go_on or not is_settled:
                    self._seen[member] = changed
                    self._held_back.discard(member)
                    self._handle(Ledger(self.admin, self.database, member))
            except FileNotFoundError:  # The table is being restored.
                continue
            except MemhouseError as error:
                log.warning("The requests of %s were passed over: %s", member, error)

    def _handle(self, access: Ledger) -> None:
        waiting = access.unanswered(MAX_WAITING + 1)
        if len(waiting) > MAX_WAITING:
            access.clear()
            waiting = []
        answers = self._decide(access.member, waiting) if waiting else {}
        if answers is not None:
            self._publish(access)
            access.answer(answers)

    def _decide(self, member: str, waiting: list[PendingRequest]) -> dict[str, str] | None:
        """Change the roster, and return the answers that can be given now. It is None if a restart is due."""
        with editing(self.folder) as roster:
            if self._changes_nothing(roster, member, waiting) or self._may_restart(member):
                answers = self._apply(roster, member, waiting)
            else:
                self._held_back.add(member)
                answers = self._apply_revokes(roster, member, waiting)
        return answers if roster == self.roster else None

    def _changes_nothing(self, roster: Roster, member: str, waiting: list[PendingRequest]) -> bool:
        wanted = deepcopy(roster)
        self._apply(wanted, member, waiting)
        return wanted == roster

    def _may_restart(self, member: str) -> bool:
        return member in (self.owner, *self.roster.administrators) or self.restart_limits[member].spend()

    def _apply(self, roster: Roster, member: str, waiting: list[PendingRequest]) -> dict[str, str]:
        changes = RosterChanges(roster, self.owner, self._table_owners)
        return {request.id: changes.apply(member, request) for request in waiting}

    def _apply_revokes(self, roster: Roster, member: str, waiting: list[PendingRequest]) -> dict[str, str]:
        """Let revokes past the restart limit. They cannot go on forever, since each share was paid for."""
        answers = {}
        revoked = set()
        for request in reversed(waiting):
            match decoded(request):
                case Revoke(reader) as revoke:
                    roster.revoke(member, revoke)
                    revoked.add(reader)
                    answers[request.id] = ""
                case Share(_, reader) if reader in revoked:
                    answers[request.id] = "The share was revoked before it came into force."
        return answers

    def _publish(self, access: Ledger) -> None:
        wanted = {key: value for key, value in self._entries_for(access.member).items() if value}
        said = access.state()
        if len(said) > len(wanted) + MAX_WAITING:
            access.clear()
            said = {}
        keys = wanted.keys() | said.keys()
        access.publish({key: wanted.get(key, "") for key in keys if wanted.get(key) != said.get(key)})

    def _entries_for(self, member: str) -> dict[str, str]:
        roster = self.roster
        removed = [name for name in self._table_owners if name not in self.members]
        entries = ledger.members_entry(self.members)
        entries |= ledger.directory_entry(
            Directory(roster.groups, roster.administrators, roster.limits, removed, roster.full)
        )
        for share in self._shares_of(member):
            entries |= ledger.share_entry(share.reader, share)
        if member in roster.administrators:
            for other in self.members:
                expires = roster.accounts[other].expires if other in roster.accounts else None
                entries |= ledger.member_state_entry(other, MemberState(expires, self._shares_of(other)))
        return entries

    def _shares_of(self, owner: str) -> list[Share]:
        return [share for share in self.roster.shares if share.owner == owner]

    def _make_tables(self) -> dict[str, Path]:
        """Make the members' missing tables, and return the folder of each one's access table."""
        paths = self._data_paths()
        for member in self.members:
            if any(schema.place(self.database, member, table) not in paths for table in schema.TABLES):
                for statement in schema.create_all(self.database, member):
                    self.admin.command(statement)
                paths = self._data_paths()
        return {m: Path(paths[schema.place(self.database, m, schema.ACCESS)]) for m in self.members}

    def _data_paths(self) -> dict[tuple[str, str], str]:
        sql = (
            "SELECT database, name, data_paths[1] FROM system.tables WHERE database IN {homes:Array(String)}"
        )
        homes = {"homes": [self.database, f"{self.database}_archive"]}
        return {(home, name): path for home, name, path in self.admin.rows(tuple[str, str, str], sql, homes)}
