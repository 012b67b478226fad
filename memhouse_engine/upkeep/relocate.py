"""Moving to another house: copy, verify, and only then repoint. The old house is left as it was."""

import shutil
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import msgspec

from memhouse_engine.base.files import private_folder
from memhouse_engine.base.roles import app_shipper_role, pass_role
from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.errors import REPAIR, Damaged, HouseError, MemhouseError
from memhouse_engine.house.house import House
from memhouse_engine.imports.batches import sole_writer
from memhouse_engine.ingest import blocks
from memhouse_engine.service import control
from memhouse_engine.settings import DATABASE, PREFIX, Settings
from memhouse_engine.ship.shipper import HOSTS
from memhouse_engine.sync.merge.merger import Merge
from memhouse_engine.teams import setup
from memhouse_engine.teams.invites import Login
from memhouse_engine.upkeep.backup import OnProgress, backup, phase
from memhouse_engine.upkeep.backup_file import Backup, transit_folder


class Moved(msgspec.Struct):
    url: str
    user: str
    sessions: int
    rows: dict[str, int]
    """How many each of the new house's tables gained."""
    incomplete: list[str]
    """Sessions that the old house lacked parts of."""
    other_hosts: list[str]
    """They ship to the old house until each is told otherwise."""
    expired: int
    """Sessions that were left out, since they are older than the new house's retention."""


def origin(settings: Settings, login: Login) -> Settings:
    """Say what to copy from: for an instance that has joined there already, the bundled house it left."""
    joined = (settings.url, settings.get("USER"), settings.database) == (
        login.url,
        login.user,
        login.database,
    )
    if not (joined and HouseFolder(settings.home).identity_file.exists()):
        return settings
    saved = {key: value for key, value in settings.saved.items() if key != f"{PREFIX}URL"}
    return replace(settings, saved=saved).without("URL").overridden(DB=DATABASE)


def connect(source: House, login: Login) -> House:
    target = setup.connect(source.settings, login)
    if target.id == source.id:
        raise MemhouseError(
            f"{login.url} is the house that this machine uses already.", "Nothing was copied."
        )
    return target


def relocate(
    source: House, target: House, repoint: Callable[[], Settings], on_progress: OnProgress = lambda *_: None
) -> Moved:
    """`repoint` saves the new login. Until then this machine writes nothing to the old house."""
    home = source.settings.home
    with pass_role(home).hold(wait=-1, doing="a relocation"), sole_writer(source):
        moved = copy(source, target, on_progress)
        target.record("relocate", origin=source.url, rows=moved.rows)
        settings = repoint()
        # A shipper reads its settings once.
        app_shipper_role(home).stop()
        was_shipping = control.stop_daemon(settings)
    if was_shipping:
        control.start(settings)
    return moved


def copy(source: House, target: House, on_progress: OnProgress) -> Moved:
    """Copy by way of a backup, which holds one moment of a house that other hosts may be writing to."""
    folder = transit_folder(source.settings.home)
    shutil.rmtree(folder, ignore_errors=True)
    try:
        saved = backup(source, private_folder(folder), phase("reading", on_progress))
        if saved.damaged:
            raise Damaged("This house is damaged, so nothing was copied.", REPAIR)
        file = Backup(saved.path)
        erasures = blocks.in_home(source.settings.home)
        with closing(Merge(target, file, erasures)) as merge:
            rows = merge.write(phase("writing", on_progress))
        with closing(Merge(target, file, erasures)) as merge:
            lacking = [table for table, lines in merge.missing(phase("verifying", on_progress)) if lines]
        if lacking:
            cause = f"{target.url} does not give back all that was copied to its {lacking[0].suffix} table."
            raise HouseError(cause, "This machine still uses the old house. Run the same command again.")
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    others = sorted(source.meta(HOSTS).keys() - {source.settings.host})
    sessions = saved.sessions - merge.preview.expired
    return Moved(target.url, target.member, sessions, rows, saved.incomplete, others, merge.preview.expired)
