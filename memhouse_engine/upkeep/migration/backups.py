"""Backups of an older format. One is loaded into a scratch house, migrated there, and saved again."""

import shutil
import tempfile
import time
import weakref
from dataclasses import replace
from pathlib import Path

import msgspec

from memhouse_engine.base.files import private_folder
from memhouse_engine.base.locks import waiting
from memhouse_engine.bundled.keeper import Keeper
from memhouse_engine.bundled.roster import Roster
from memhouse_engine.house import schema
from memhouse_engine.house.client import Client
from memhouse_engine.house.house import House
from memhouse_engine.ingest.row_binary import string
from memhouse_engine.settings import Settings
from memhouse_engine.upkeep import backup_file
from memhouse_engine.upkeep.backup import copy_member
from memhouse_engine.upkeep.backup_file import Backup
from memhouse_engine.upkeep.migration.member import STATEMENT_SECONDS, MemberMigration

_converted: weakref.WeakKeyDictionary[Backup, Backup] = weakref.WeakKeyDictionary()
"""A restore reads its backup for the preview and again to write."""


class _Unit(msgspec.Struct):
    source: str
    hash: str
    data: bytes


def upgraded(settings: Settings, backup: Backup) -> Backup:
    """Get a backup in today's format. A converted one is a temporary file, which lasts as `backup` does."""
    if backup.manifest.format == schema.FORMAT:
        return backup
    if backup not in _converted:
        waiting.warning(
            "Converting %s's backup from format %d.", backup.manifest.member, backup.manifest.format
        )
        scratch = Path(tempfile.mkdtemp(dir=private_folder(backup_file.transit_folder(settings.home))))
        weakref.finalize(backup, shutil.rmtree, scratch, ignore_errors=True)
        _converted[backup] = _convert(settings, backup, scratch)
    return _converted[backup]


def _convert(settings: Settings, backup: Backup, scratch: Path) -> Backup:
    path = scratch / "backup.zip"
    keeper = Keeper(replace(settings, home=scratch))
    keeper.folder.create_identity()
    with keeper.engine(Roster(), time.time()) as engine:
        client = Client(engine.admin.locate, STATEMENT_SECONDS)
        house = House(settings, client, schema.checked(backup.manifest.member))
        _load(house, backup)
        MemberMigration(house).replace_tables()
        with backup_file.writing(path) as archive:
            copy_member(house, archive, "", {}, lambda *_: None)
    shutil.rmtree(keeper.folder.path)
    converted = Backup(path)
    converted.manifest.created = backup.manifest.created
    return converted


def _load(house: House, backup: Backup) -> None:
    """Fill tables with today's columns and the older format's mark. Columns that are gone are skipped."""
    for statement in schema.create_all(house.database, house.member):
        house.client.command(statement.replace(schema.comment(), schema.comment(backup.manifest.format)))
    for table in backup.tables:
        for lines in backup.chunks(table):
            if table is schema.UNITS:
                units = map(msgspec.json.Decoder(_Unit).decode, lines)
                data = b"".join(string(unit.source) + string(unit.hash) + string(unit.data) for unit in units)
                house.client.insert(house.table(table), list(table.columns), data, "RowBinary")
            else:
                house.client.insert(house.table(table), list(table.columns), b"".join(lines), "JSONEachRow")
