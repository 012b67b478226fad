"""`invite` and `members`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memhouse_tui.cli import admin_rights, passwords
from memhouse_tui.cli.common import answer, command, confirm, note, settings, table

if TYPE_CHECKING:
    from memhouse_engine.settings import Settings
    from memhouse_engine.teams.backend import Administrator, Manager


@command()
@click.argument("name")
@click.option("--url", metavar="URL", help="The house's address, as the invitee will reach it.")
@click.option("--allow-local", is_flag=True, help="Allow a loopback URL, for another account here.")
@click.option("--expires", "days", type=int, default=7, metavar="DAYS", help="From 1 to 365.  [default: 7]")
@click.option(
    "--out", type=click.Path(path_type=Path), default=".", metavar="FILE", help="Where to write it."
)
@click.option("--adopt", is_flag=True, help="Give them the existing tables of that name.")
@click.option("--reissue", is_flag=True, help="Replace an unused invitation.")
@click.option("--print-sql", is_flag=True, help="Write the file, and print what a DBA has to run for it.")
@click.option("--replicated", is_flag=True, help="With --print-sql, for a house that is replicated.")
@passwords.admin_options
def invite(
    name: str,
    url: str | None,
    allow_local: bool,
    days: int,
    out: Path,
    adopt: bool,
    reissue: bool,
    print_sql: bool,
    replicated: bool,
    admin_user: str | None,
    admin_password_file: Path | None,
) -> None:
    """Add a member, and write the file that they join with."""
    from memhouse_engine.teams import invites

    if replicated and not print_sql:
        raise click.UsageError("--replicated goes with --print-sql. Otherwise the house itself is asked.")
    instance = settings().shared
    if not (url := (url or invites.public_url(instance)).strip().rstrip("/")):
        raise click.UsageError("Give --url URL: the address that `memhouse-tui serve` listens on.")
    offer = invites.Offer(name, url, invites.default_file(name, out), days, allow_local, adopt, reissue)
    if print_sql:
        invited = invites.invite_through_dba(instance, offer, int(time.time()), replicated=replicated)
        note("\n".join(invited.describe()))
        answer(invited, [invited.sql])
        return
    admin = admin_rights.manager(instance, admin_user, admin_password_file, url)
    invited = invites.invite(instance, admin, offer)
    if not (instance.url or admin_user or invites.public_url(instance)):
        note(invites.GATE_CLOSED)
    answer(invited, invited.describe())


@command()
@click.option("--remove", metavar="NAME", help="Remove a member and their shares. Their tables are kept.")
@click.option("--purge", is_flag=True, help="With --remove, erase their tables too, for good.")
@click.option("--promote", metavar="NAME", help="Make a member a second administrator.")
@click.option("--demote", metavar="NAME", help="Undo --promote.")
@click.option(
    "--out",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    metavar="FOLDER",
    help="Where --promote writes the password, on a server.",
)
@click.option("--yes", is_flag=True, help="Do not ask first.")
@passwords.admin_options
def members(
    remove: str | None,
    purge: bool,
    promote: str | None,
    demote: str | None,
    out: Path,
    yes: bool,
    admin_user: str | None,
    admin_password_file: Path | None,
) -> None:
    """List the members and what each reads, or remove or promote one."""
    if sum(name is not None for name in (remove, promote, demote)) > 1:
        raise click.UsageError("Give only one of --remove, --promote and --demote.")
    if purge and remove is None:
        raise click.UsageError("--purge goes with --remove NAME.")
    instance = settings().shared
    login = (instance, admin_user, admin_password_file)
    if remove is not None and purge:
        _purge(instance, admin_rights.administrator(*login), remove, yes)
    elif remove is not None:
        _remove(instance, admin_rights.manager(*login), remove, yes)
    elif promote is not None:
        _promote(instance, admin_rights.administrator(*login), promote, out, yes)
    elif demote is not None:
        _demote(instance, admin_rights.administrator(*login), demote)
    else:
        _list(instance, admin_rights.manager_if_any(*login))


def _list(instance: "Settings", admin: "Manager | None") -> None:
    from memhouse_engine.connect.connection import open_house
    from memhouse_engine.teams import json_output, members

    listed = members.list_members(admin) if admin else members.members_known_to(open_house(instance))
    if not admin:
        note("Only an administrator sees every member's state and shares.")
    rows = [(member.label, member.status, member.reach) for member in listed]
    answer(json_output.Members(bool(admin), listed), table(rows, ("member", "state", "reads")))


def _remove(instance: "Settings", admin: "Manager", name: str, yes: bool) -> None:
    from memhouse_engine.teams import json_output, members

    members.check_removable(admin, name)
    confirm(f"Remove {name}, and every share to or from them?", yes)
    members.remove_member(instance, admin, name)
    kept = f"Their sessions are kept: `memhouse-tui invite {name} --adopt` gives them back."
    answer(json_output.Removed(name, purged=False), [f"{name} can no longer log in. {kept}"])


def _purge(instance: "Settings", admin: "Administrator", name: str, yes: bool) -> None:
    from memhouse_engine.teams import json_output, members

    members.check_removable(admin, name, or_removed=True)
    confirm(f"Remove {name}, and erase for good the {members.stored_size(admin, name)}?", yes)
    members.purge_member(instance, admin, name)
    answer(
        json_output.Removed(name, purged=True),
        [f"{name} is gone, with every session. Backups still hold them."],
    )


def _promote(instance: "Settings", admin: "Administrator", name: str, folder: Path, yes: bool) -> None:
    from memhouse_engine.teams import members

    members.find_member(admin, name)
    note(admin.promotion_warning)
    confirm(f"Make {name} an administrator?", yes)
    promoted = members.promote(instance, admin, name, folder)
    answer(promoted, promoted.describe())


def _demote(instance: "Settings", admin: "Administrator", name: str) -> None:
    from memhouse_engine.teams import json_output, members

    members.demote(instance, admin, name)
    answer(json_output.Demoted(name), [f"{name} is no longer an administrator."])
