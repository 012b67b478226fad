"""`backup`, `restore` and `relocate`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.text import one_line, plural
from memhouse_tui.cli import passwords
from memhouse_tui.cli.common import answer, command, confirm, listed, note, patient_house, settings
from memhouse_tui.cli.progress import progress_bar

if TYPE_CHECKING:
    from memhouse_engine.settings import Settings
    from memhouse_engine.teams.backend import Administrator
    from memhouse_engine.teams.invites import Login
    from memhouse_engine.upkeep.backup import Copied, Saved
    from memhouse_engine.upkeep.house_backup import SavedHouse
    from memhouse_engine.upkeep.restore import Restored

FILE = click.Path(path_type=Path)


@command()
@click.argument("path", type=click.Path())
@click.option("--house", "whole", is_flag=True, help="As the administrator: every member, login and share.")
@passwords.admin_options
def backup(path: str, whole: bool, admin_user: str | None, admin_password_file: Path | None) -> None:
    """Save your sessions and marks to one file. PATH may be a folder, which is made if it ends in /."""
    if whole:
        _back_up_house(_destination(path), _administrator(admin_user, admin_password_file))
    elif admin_user or admin_password_file:
        raise click.UsageError("An administrator's login goes with --house.")
    else:
        _back_up_member(_destination(path))


def _destination(typed: str) -> Path:
    path = Path(typed).expanduser()
    if typed.endswith("/"):
        path.mkdir(0o700, parents=True, exist_ok=True)
    return path


def _back_up_member(path: Path) -> None:
    from memhouse_engine.upkeep.backup import backup

    house = patient_house()
    with progress_bar("Backing up") as advance:
        saved = backup(house, path, advance)
    shortcomings = _shortcomings(saved, "The house")
    answer(saved, [_saved_line(saved), *shortcomings])
    if shortcomings:
        raise SystemExit(1)


def _back_up_house(path: Path, admin: "Administrator") -> None:
    from memhouse_engine.upkeep.house_backup import back_up_house

    with progress_bar("Backing up") as advance:
        saved = back_up_house(settings().shared, admin, path, advance)
    counts = {
        "member": len(saved.members),
        "login": saved.logins,
        "group": saved.groups,
        "share": saved.shares,
    }
    held = ", ".join(plural(count, noun) for noun, count in counts.items())
    shortcomings = [
        line for name, copied in saved.members.items() for line in _shortcomings(copied, f"{name}'s memory")
    ]
    answer(
        saved, [_saved_line(saved), f"It holds {held}. Whoever has it can read everything.", *shortcomings]
    )
    if shortcomings:
        raise SystemExit(1)


def _administrator(user: str | None, password_file: Path | None) -> "Administrator":
    from memhouse_engine.teams.administrators import NotAdministrator

    if admin := passwords.administrator(settings().shared, user, password_file):
        return admin
    remedy = "Give --admin-user NAME or, for a served house, run this on the machine that serves it."
    raise NotAdministrator("Only its administrator can back up or restore a whole house.", remedy)


def _saved_line(saved: "Saved | SavedHouse") -> str:
    size = f"{saved.bytes / 1e6:,.1f} MB"
    return f"Saved {plural(saved.sessions, 'session')} to {saved.path} ({size}, not encrypted)."


def _shortcomings(copied: "Copied", whose: str) -> list[str]:
    lines = listed(f"{whose} lacked some parts of:", copied.incomplete)
    if copied.damaged:
        lines.append(
            f"{whose} is damaged: only what is intact was saved. Run `memhouse-tui doctor --repair`."
        )
    return lines


@command()
@click.argument("path", type=FILE)
@click.option("--yes", is_flag=True, help="Do not ask first.")
@passwords.admin_options
def restore(path: Path, yes: bool, admin_user: str | None, admin_password_file: Path | None) -> None:
    """Add the contents of a backup to the house."""
    from memhouse_engine.upkeep.house_backup import is_of_a_house

    path = path.expanduser()
    if is_of_a_house(path):
        _restore_house(path, _administrator(admin_user, admin_password_file), yes)
    elif admin_user or admin_password_file:
        raise click.UsageError("This is one member's backup, which needs no administrator's login.")
    else:
        _restore_member(path, yes)


def _restore_house(path: Path, admin: "Administrator", yes: bool) -> None:
    from memhouse_engine.upkeep.house_backup import HouseBackup, restore_house

    with progress_bar("Checking"):
        saved = HouseBackup(path)
    note(f"A backup of a whole house from {saved.manifest.created.astimezone():%Y-%m-%d %H:%M}.")
    for name, file in saved.members.items():
        note(f"  {name}: {plural(file.manifest.sessions, 'session')}")
    if returning := saved.returning_logins(settings().shared, admin):
        note(f"These get their logins back: {one_line(', '.join(returning), 2000)}.")
    confirm("Merge it into the house?", yes)
    with progress_bar("Restoring") as advance:
        restored = restore_house(settings().shared, admin, saved, advance)
    lines = [f"{name}: {_restored_line(member)}" for name, member in restored.members.items()]
    answer(restored, lines + listed("Still to do:", restored.left_to_do))


def _restored_line(restored: "Restored") -> str:
    rows = sum(restored.rows.values())
    if rows:
        return f"Restored {plural(rows, 'row')}."
    is_whole = not (restored.forgotten or restored.expired)
    return "The house had all of it already." if is_whole else "There was nothing to add."


def _expired_lines(count: int) -> list[str]:
    return [f"Left out: {plural(count, 'session')} older than the house's retention."] if count else []


def _restore_member(path: Path, yes: bool) -> None:
    from memhouse_engine.upkeep import restore as engine
    from memhouse_engine.upkeep.backup_file import Backup

    with progress_bar("Checking"):
        saved = Backup(path)
    house = patient_house(create=True)
    preview = engine.preview(house, saved)
    manifest = saved.manifest
    note(f"A backup of {one_line(manifest.member)} from {manifest.created.astimezone():%Y-%m-%d %H:%M}.")
    note(f"Sessions: {preview.new:,} new, {preview.already:,} here already, {preview.forgotten:,} forgotten.")
    for line in (
        *_expired_lines(preview.expired),
        *listed("These were forgotten, so they will be erased here:", preview.to_erase),
    ):
        note(line)
    confirm("Merge it into the house?", yes)
    with progress_bar("Restoring") as advance:
        restored = engine.restore(house, saved, advance)
    answer(restored, [_restored_line(restored)])


@command()
@click.option("--to", "url", metavar="URL", help="The HTTP(S) address of a ClickHouse, or of a served house.")
@click.option("--user", metavar="NAME", help="Your member name there.  [default: as here]")
@click.option("--db", metavar="NAME", help="The house's database there.  [default: as here]")
@passwords.password_option("--password", "Read that member's password.")
@click.option(
    "--env", "invitation", type=FILE, metavar="FILE", help="Use this invitation file, instead of --to."
)
@click.option("--keep-shares", is_flag=True, help="Drop the old login despite its shares or unsent erasures.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def relocate(
    url: str | None,
    user: str | None,
    db: str | None,
    password_file: Path | None,
    invitation: Path | None,
    keep_shares: bool,
    yes: bool,
) -> None:
    """Copy your sessions to another house, and switch to it.

    The old house is left as it is. If this machine has joined that house already, what it left in the
    bundled house is copied.
    """
    from memhouse_engine.teams import invites, setup
    from memhouse_engine.upkeep import leaving
    from memhouse_engine.upkeep import relocate as engine

    instance = settings()
    if invitation and not (url or user or db or password_file):
        login, _ = invites.read_login(invitation)
        repoint = partial(setup.join, instance, invitation)
    elif url and not invitation:
        login = _login(instance.shared, url.strip().rstrip("/"), user, db, password_file)
        repoint = partial(setup.install, instance, login)
    else:
        raise click.UsageError("Give --to URL, or else --env FILE alone.")
    if unsent := leaving.prepare_move(instance, login.url, login.user, direct=True, keep_shares=keep_shares):
        note(unsent)
    source = patient_house(engine.origin(instance, login))
    for caution in setup.cautions(instance, login.url, login.user, direct=True):
        note(caution)
    old = source.settings.url or "the bundled house"
    confirm(f"Copy every session from {old} to {login.url}, and keep them there as {login.user}?", yes)
    with progress_bar("Relocating") as advance:
        moved = engine.relocate(source, engine.connect(source, login), repoint, advance)
    if warning := setup.overridden(settings()):
        note(warning)
    lines = [
        f"Copied and checked {plural(moved.sessions, 'session')}. This machine now uses {moved.url}.",
        f"Nothing was removed from {old}. Shares were not copied: make them again with `memhouse-tui share`.",
        *_expired_lines(moved.expired),
        *listed("Run `memhouse-tui install` on these hosts to move them too:", moved.other_hosts),
        *listed("The old house lacked some parts of:", moved.incomplete),
    ]
    answer(moved, lines)


def _login(instance: "Settings", url: str, user: str | None, db: str | None, file: Path | None) -> "Login":
    from memhouse_engine.connect.connection import member_client
    from memhouse_engine.house.client import check_url
    from memhouse_engine.teams import administrators, invites

    check_url(url)
    user = user or member_client(instance).locate().user
    # With another server in use, the variable holds that server's password.
    asked = instance.without("PASSWORD") if instance.url not in ("", url) else instance
    password = passwords.from_file(file) or administrators.known_password(asked, url, user)
    password = password or passwords.prompt(f"The password of {user} at {url}", "--password-file FILE|-")
    return invites.Login(url, user, password, db or instance.database)
