"""The bundled house's migration. The keeper starts this module by name, with the port of its engine."""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from memhouse_engine import __version__
from memhouse_engine.base import faults
from memhouse_engine.base.files import save_state, write_private
from memhouse_engine.base.processes import die_with_parent
from memhouse_engine.bundled import data_parts
from memhouse_engine.bundled.failed_writes import checked_endpoint
from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.bundled.migration_process import MigrationState, waiting_at_most
from memhouse_engine.errors import Damaged, MemhouseError
from memhouse_engine.house import schema
from memhouse_engine.house.client import Client
from memhouse_engine.house.house import House, outdated_owners, table_formats
from memhouse_engine.house.table import Table
from memhouse_engine.ingest import blocks
from memhouse_engine.service import control
from memhouse_engine.settings import Settings
from memhouse_engine.ship.state import DaemonInfo
from memhouse_engine.teams.pinning import pinned
from memhouse_engine.upkeep.migration import format1
from memhouse_engine.upkeep.migration.member import STATEMENT_SECONDS, MemberMigration
from memhouse_engine.upkeep.migration.tables import spare


def migrate_house(settings: Settings, admin: Client) -> None:
    """Migrate every member's tables, and the roster. Nobody else may be using the engine."""
    folder = HouseFolder(settings.home)
    houses = [
        House(settings, admin, member) for member in outdated_owners(table_formats(admin, settings.database))
    ]
    migrations = [MemberMigration(house, before_drop=partial(_keep_detached, house)) for house in houses]
    sizes = [migration.bytes_to_copy() + 1 for migration in migrations]
    progress = _Progress(folder, sum(sizes))
    for migration, size in zip(migrations, sizes, strict=True):
        migration.on_progress = partial(progress.report, size)
        try:
            migration.replace_tables()
        except Damaged:
            data_parts.detach(admin, data_parts.damaged(admin, settings.database, data_parts.EVERYTHING))
            migration.replace_tables()
        progress.finished += size
    _convert_roster(settings, admin)
    for migration in migrations:
        if migration.house.member == folder.identity().member:
            blocks.exchange(migration.house)
        migration.finish()


@dataclass
class _Progress:
    folder: HouseFolder
    total: int
    finished: int = 0
    shown: str = ""

    def report(self, size: int, done: float, step: str) -> None:
        state = MigrationState((self.finished + size * done) / self.total, step)
        if str(state) != self.shown:
            self.shown = str(state)
            save_state(self.folder.migration_file, state)


def _convert_roster(settings: Settings, admin: Client) -> None:
    folder = HouseFolder(settings.home)
    older = format1.roster_file(folder)
    if older.exists() and not folder.roster_file.exists():
        roster = format1.read_roster(folder)
        roster.shares = [
            pinned(House(settings, admin, share.owner), share, same_names=True) for share in roster.shares
        ]
        write_private(folder.roster_file, roster.encoded())
    older.unlink(missing_ok=True)


def _keep_detached(house: House, table: Table) -> None:
    """Move the damaged data parts that were set aside to the new table, since none is ever deleted."""
    old = _detached_folder(house, spare(table))
    new = _detached_folder(house, table)
    for part in old.glob("*"):
        new.mkdir(exist_ok=True)
        part.rename(new / part.name)


def _detached_folder(house: House, table: Table) -> Path:
    database, name = schema.place(house.database, house.member, table)
    sql = (
        "SELECT data_paths[1] FROM system.tables WHERE database = {database:String} AND name = {name:String}"
    )
    return Path(house.client.column(str, sql, {"database": database, "name": name})[0], "detached")


def _replace_older_daemon(settings: Settings) -> None:
    """It is refused from now on, and one that runs from another installation would never restart itself."""
    daemon = DaemonInfo.running(settings.home)
    if daemon and daemon.version != __version__:
        with suppress(MemhouseError):  # `status` reports a daemon that is missing or failing.
            control.stop_daemon(settings)
            control.start(settings, unasked=True)


def main(port: int) -> None:
    os.umask(0o077)
    die_with_parent()
    settings = Settings.load()
    folder = HouseFolder(settings.home)
    try:
        with folder.migration.hold(wait=10), waiting_at_most(0):
            save_state(folder.migration_file, MigrationState())
            migrate_house(settings, Client(checked_endpoint(folder, port, admin=True), STATEMENT_SECONDS))
            _replace_older_daemon(settings)
    except Exception as error:
        failure = faults.explained(error, settings.home, "migrating the house")
        print(failure, file=sys.stderr)
        save_state(folder.migration_file, MigrationState(cause=failure.cause, remedy=failure.remedy))
        sys.exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]))
