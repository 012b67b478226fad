"""Backing up and restoring a whole house as its administrator: every member, login, group and share."""

import zipfile
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from memhouse_engine import __version__
from memhouse_engine.base.roles import pass_role
from memhouse_engine.errors import Damaged
from memhouse_engine.house import plan, schema
from memhouse_engine.house.client import Client
from memhouse_engine.house.house import HOUSE_ID, House, table_owners
from memhouse_engine.house.plan import HouseAccess
from memhouse_engine.ingest import blocks
from memhouse_engine.settings import Settings
from memhouse_engine.sync.merge.source import read
from memhouse_engine.teams.backend import Administrator
from memhouse_engine.upkeep import backup, backup_file
from memhouse_engine.upkeep.backup import Copied, LeftOut, OnProgress
from memhouse_engine.upkeep.backup_file import Backup
from memhouse_engine.upkeep.restore import Restored, restore_member

MANIFEST = "house.json"
STATEMENT_SECONDS = 3600


class Manifest(msgspec.Struct):
    program: str
    format: int
    version: str
    created: datetime
    members: list[str]
    """Everyone who has tables, which a removed member still does."""
    access: HouseAccess


class SavedHouse(msgspec.Struct):
    path: Path
    bytes: int
    sessions: int
    members: dict[str, Copied]
    logins: int
    groups: int
    shares: int


class RestoredHouse(msgspec.Struct):
    members: dict[str, Restored]
    logins: list[str]
    """The members whose logins the house lacked, and now has."""
    left_to_do: list[str]


def back_up_house(
    settings: Settings, admin: Administrator, path: Path, on_progress: OnProgress = lambda *_: None
) -> SavedHouse:
    """Write a new file of all that is intact. It holds the hashes of the members' passwords."""
    path = backup.new_file(path, "house")
    began = datetime.now(UTC).replace(microsecond=0)
    access = admin.access()
    houses = [_as_administrator(settings, admin, member) for member in table_owners(admin.formats())]

    def write(left_out: dict[str, LeftOut]) -> dict[str, Copied]:
        copied = {}
        with backup_file.writing(path) as archive:
            for house in houses:
                member = house.member
                progress = backup.phase(member, on_progress)
                copied[member] = backup.copy_member(
                    house, archive, _folder(member), left_out.get(member, {}), progress
                )
            manifest = Manifest(backup_file.PROGRAM, schema.FORMAT, __version__, began, list(copied), access)
            backup_file.write_json(archive, MANIFEST, manifest)
        return copied

    try:
        members = backup.undisturbed(lambda: write({}))
    except Damaged:
        left_out = {house.member: backup.unreadable(house) for house in houses}
        members = backup.undisturbed(lambda: write(left_out))
    return SavedHouse(
        path,
        path.stat().st_size,
        sum(copied.sessions for copied in members.values()),
        members,
        logins=len(access.accounts),
        groups=len(access.groups),
        shares=len(access.shares),
    )


def is_of_a_house(path: Path) -> bool:
    """Tell a whole house's backup from one member's."""
    with backup_file.reading(path) as archive:
        return zipfile.Path(archive, MANIFEST).exists()


class HouseBackup:
    """A whole house's backup whose every byte has been checked."""

    def __init__(self, path: Path) -> None:
        with backup_file.reading(path) as archive:
            data = archive.read(MANIFEST)
            backup_file.check_heading(path, data)
            self.manifest = msgspec.json.decode(data, type=Manifest)
        self.members = {name: Backup(path, _folder(schema.checked(name))) for name in self.manifest.members}

    def returning_logins(self, settings: Settings, admin: Administrator) -> list[str]:
        """List the members whom a restore would let in again."""
        return [] if self.is_in_use(settings, admin) else self._absent_members(admin)

    def is_in_use(self, settings: Settings, admin: Administrator) -> bool:
        """Return whether the house has had a team, or is the very one that was saved."""
        own = _own_member(settings, admin)
        access = admin.access()
        with_tables = table_owners(admin.formats())
        if access.groups or {*access.accounts, *with_tables} - {own}:
            return True
        ids = {
            row.value
            for file in self.members.values()
            for row in read(file, schema.META, blocks.MetaRow)
            if row.key == HOUSE_ID
        }
        return own in with_tables and _as_administrator(settings, admin, own).meta(HOUSE_ID).get("") in ids

    def restore_access(self, settings: Settings, admin: Administrator) -> list[str]:
        """Restore what may safely come back, and return what is left for a person to do."""
        saved = self.manifest.access
        if self.is_in_use(settings, admin):
            absent = self._absent_members(admin)
            return [
                f"{name} has no login here. To let them in: `memhouse-tui invite {name}`." for name in absent
            ]
        shares = [replace(share, paused=not share.is_ended) for share in saved.shares]
        limits = replace(saved.limits, retention_days=None)
        left_to_do = admin.restore(replace(saved, shares=shares, limits=limits))
        left_to_do += [
            f"{s.owner}'s share is paused until they run `memhouse-tui share {s.reader} --resume`."
            for s in admin.access().shares
            if s.paused
        ]
        if days := saved.limits.retention_days:
            left_to_do.append(f"Retention was {days} days, and is off. `memhouse-tui limits` can turn it on.")
        return left_to_do

    def _absent_members(self, admin: Administrator) -> list[str]:
        return sorted(self.manifest.access.accounts.keys() - set(admin.users()))


def restore_house(
    settings: Settings, admin: Administrator, saved: HouseBackup, on_progress: OnProgress = lambda *_: None
) -> RestoredHouse:
    """Add whatever the house lacks. Like a member's restore it overwrites nothing, and can be repeated."""
    logins = saved.returning_logins(settings, admin)
    left_to_do = saved.restore_access(settings, admin)
    with_tables = table_owners(admin.formats())
    members = {}
    with pass_role(settings.home).hold(wait=-1, doing="a restore"):
        for member, file in saved.members.items():
            if member not in with_tables:
                for statement in schema.create_all(admin.database, plan.member_name(member)):
                    admin.client.command(statement)
            house = _as_administrator(settings, admin, member)
            # The other members' machines bring their own erasures, at their next pass.
            is_own = member == _own_member(settings, admin)
            erasures = blocks.in_home(settings.home) if is_own else blocks.NO_ERASURES
            members[member] = restore_member(house, file, backup.phase(member, on_progress), erasures)
    return RestoredHouse(members, logins, left_to_do)


def _own_member(settings: Settings, admin: Administrator) -> str:
    return settings.get("USER") if settings.url else admin.owner


def _as_administrator(settings: Settings, admin: Administrator, member: str) -> House:
    admin.read_as_administrator(member)
    house = House(settings, Client(admin.client.locate, STATEMENT_SECONDS), member)
    house.check()
    return house


def _folder(member: str) -> str:
    return f"members/{member}/"
