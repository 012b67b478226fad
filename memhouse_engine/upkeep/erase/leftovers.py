"""The copies that deleting rows leaves behind: removing those that can be reached, and naming the rest."""

import shutil
import time
from pathlib import Path

from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.bundled.launch import BundledHouse
from memhouse_engine.house import deletion, schema
from memhouse_engine.house.client import Client
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow
from memhouse_engine.sync import lag, team
from memhouse_engine.teams.administrators import erase_hidden_rows
from memhouse_engine.upkeep.backup_file import transit_folder

CLEANUP_SECONDS = 90


def outside_the_house(house: House, copies: list[SessionRow]) -> list[str]:
    """List in words the places outside the house that may have the text of these copies."""
    files = {(row.path, row.host) for row in copies if row.ref == row.source and not (row.gone or row.batch)}
    left = [f"the editor's own copy, {path} on {host}" for path, host in sorted(files)]
    if any(row.batch for row in copies):
        left.append("the export that it was imported from")
    if house.settings.url and (old := HouseFolder(house.settings.home).path / "data").exists():
        left.append(f"the bundled house that this machine used before, {old}")
    return [*left, "backups and exports made before now"]


def on_peers(house: House) -> tuple[list[str], list[str]]:
    """Send the erasures to the team's house. Name the peers that lack them, and list what is left."""
    team.catch_up(house.settings)
    names = lag.awaiting_erasures(house)
    left = [f"{name}, until it has synced: run `memhouse-tui sync`" for name in names]
    if house.settings.team:
        left.append(
            "if it was sent to the team's house: the disk there, until its next cleanup or `tidy`,"
            " and your other machines that took it from there and do not sync with this one"
        )
    return names, left


def remove_backups_in_transit(home: Path) -> None:
    shutil.rmtree(transit_folder(home), ignore_errors=True)


def on_disk(house: House) -> list[str]:
    """Have deleted rows removed from the house's disk, and list in words what could not be."""
    if not house.settings.url:
        return _remove_replaced_files(house)
    later = "the server's replaced data files, until it removes them (after 8 minutes, by default)"
    return erase_hidden_rows(house) or [later]


def _remove_replaced_files(house: House) -> list[str]:
    """A delete writes new data files and leaves the old ones to a cleanup thread. Wake it, and wait."""
    admin = Client(lambda: BundledHouse(house.settings).endpoint(admin=True))
    tables = deletion.erasable_tables(house)
    ours = "concat(database, '.', table) IN {tables:Array(String)}"
    params = {"tables": [".".join(schema.place(house.database, house.member, table)) for table in tables]}

    def replaced() -> set[str]:
        return set(admin.column(str, f"SELECT path FROM system.parts WHERE NOT active AND {ours}", params))

    for table in tables:
        admin.command(f"SYSTEM WAIT LOADING PARTS {house.table(table)}")
    waiting = replaced()
    deadline = time.monotonic() + CLEANUP_SECONDS
    while waiting and time.monotonic() < deadline:
        admin.command("SYSTEM START CLEANUP")
        time.sleep(0.5)
        waiting &= replaced()
    detached = admin.column(str, f"SELECT path FROM system.detached_parts WHERE {ours}", params)
    return [
        *(f"a replaced data file that the house has not removed yet, {path}" for path in sorted(waiting)),
        *(f"a data file that the house set aside after a crash, {path}" for path in detached),
    ]
