"""Listing, promoting and removing the members of a house."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from memhouse_engine.base.files import write_private
from memhouse_engine.base.generated_secrets import new_secret
from memhouse_engine.base.text import clean
from memhouse_engine.base.timespan import local_time
from memhouse_engine.connect.connection import open_house
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import plan, quota, schema
from memhouse_engine.house.house import House, check_format, table_owners
from memhouse_engine.house.ledger import server_time
from memhouse_engine.house.plan import Groups, Share
from memhouse_engine.settings import Settings
from memhouse_engine.teams import private_files
from memhouse_engine.teams.backend import Administrator, Manager, ledger_of


class Member(msgspec.Struct):
    name: str
    state: Literal["active", "invited", "expired", "removed", "unknown"]
    """A removed member's tables are still there. Only an administrator is told another's state."""
    expires: int | None = None
    reads: dict[str, str] = {}
    """By owner, the scope of what is shared with this member."""
    groups: list[str] = []
    administrator: bool = False

    @property
    def status(self) -> str:
        if self.expires:
            return f"{self.state} {'until' if self.state == 'invited' else 'on'} {local_time(self.expires)}"
        if self.state == "removed":
            return "removed, tables kept"
        return f"{self.state}, administrator" if self.administrator else self.state

    @property
    def reach(self) -> str:
        own = [] if self.state in ("expired", "removed") else ["own"]
        return "; ".join([*own, *(f"{owner}: {scope}" for owner, scope in self.reads.items())]) or "nothing"

    @property
    def label(self) -> str:
        """Return the name, with the member's groups after it."""
        return " ".join([self.name, *(plan.GROUP_SIGN + group for group in self.groups)])


class Promoted(msgspec.Struct):
    name: str
    login: str
    """On a server it is a second one, since the shipper never runs as an administrator."""
    password_file: Path | None = None
    warning: str = ""
    """Why the file is not where it was asked for."""

    def describe(self) -> list[str]:
        if not self.password_file:
            return [f"{self.name} can now invite, group and remove members, from any machine."]
        options = f"--admin-user {self.login} --admin-password-file {shlex.quote(self.password_file.name)}"
        return [
            f"{self.name} is an administrator, with a second login: {options}",
            f"Send this privately, since it holds the password: {clean(str(self.password_file))}",
            *filter(None, [self.warning]),
        ]


def list_members(admin: Manager) -> list[Member]:
    users = admin.users()
    groups = admin.groups()
    administrators = admin.administrators()
    now = server_time(admin.client)
    shares = [share for share in admin.shares() if share.is_active(now)]
    members = []
    for name in table_owners(admin.formats()):
        member = Member(name, "removed")
        if name in users:
            member.expires = admin.expires(name)
            member.state = _state(member.expires, now)
            member.reads = _scopes_by_owner([share for share in shares if name in share.readers(groups)])
            member.groups = _groups_of(name, groups)
            member.administrator = name in administrators
        members.append(member)
    return members


def members_known_to(house: House) -> list[Member]:
    """List as much of the members as one of them can see."""
    ledger = ledger_of(house)
    directory = ledger.directory()
    given = ledger.shares_in_force().values()
    house.check()
    owners = dict.fromkeys([*house.owners[1:], *house.muted], "shared")
    readers = [reader for share in given for reader in share.readers(directory.groups)]
    grouped = [name for names in directory.groups.values() for name in names]
    others = sorted({*(ledger.members() or ()), *readers, *grouped, *owners} - {house.member})
    members = [Member(house.member, "active", reads=owners)]
    for name in others:
        reads = _scopes_by_owner([share for share in given if name in share.readers(directory.groups)])
        members.append(Member(name, "unknown", reads=reads))
    for member in members:
        member.groups = _groups_of(member.name, directory.groups)
        member.administrator = member.name in directory.administrators
    return members


def _state(expires: int | None, now: int) -> Literal["active", "invited", "expired"]:
    if expires is None:
        return "active"
    return "invited" if now < expires else "expired"


def _groups_of(name: str, groups: Groups) -> list[str]:
    return sorted(group for group, names in groups.items() if name in names)


def _scopes_by_owner(shares: Sequence[Share]) -> dict[str, str]:
    scopes: dict[str, list[str]] = {}
    for share in shares:
        through = f" (through {share.reader})" if plan.group_in(share.reader) else ""
        scopes.setdefault(share.owner, []).append(f"{share.scope}{through}")
    return {owner: " and ".join(texts) for owner, texts in scopes.items()}


def check_new(admin: Manager, name: str, *, adopt: bool) -> None:
    """Refuse a name that is in use. Names that differ only in case would share files on some disks."""
    plan.member_name(name)
    if taken := [user for user in admin.users() if user.lower() == name.lower()]:
        remedy = "Choose another name. `invite --reissue` renews an invitation that was not taken up."
        raise MemhouseError(f"The user {taken[0]} already exists.", remedy)
    if check_tables(admin, name) and not adopt:
        remedy = f"Adopt them (--adopt) to give their sessions to the new {name}, or choose another name."
        raise MemhouseError(f"There are already tables for {name}.", remedy)


def check_tables(admin: Manager, name: str) -> bool:
    """Check whether the member has tables. One that is not ours is refused, so that it never gets a grant."""
    places = {schema.place(admin.database, name, table) for table in schema.TABLES}
    folded = {(home, table.lower()) for home, table in places}
    formats = admin.formats()
    found = [(home, table) for home, table in formats if (home, table.lower()) in folded]
    for home, table in found:
        if (home, table) not in places:
            raise MemhouseError(f"{home}.{table} differs from {name}'s only in case.", "Choose another name.")
        check_format(f"{home}.{table}", formats[home, table])
    return bool(found)


def find_member(admin: Manager, name: str, *, or_removed: bool = False) -> Member:
    members = [member for member in list_members(admin) if or_removed or member.state != "removed"]
    if not (found := next((member for member in members if member.name == name), None)):
        names = ", ".join(member.name for member in members)
        raise MemhouseError(f"This house has no member named {name!r}.", f"Its members are: {names}.")
    return found


def check_removable(admin: Manager, name: str, *, or_removed: bool = False) -> Member:
    member = find_member(admin, name, or_removed=or_removed)
    if name == admin.owner:
        raise MemhouseError(f"{name} runs this house, and cannot be removed.")
    return member


def remove_member(settings: Settings, admin: Manager, name: str) -> None:
    """End a member's shares, given and received, and then their login. Their tables stay."""
    check_removable(admin, name)
    admin.remove(name)
    audit(settings, admin, "remove", name)


def stored_size(admin: Administrator, name: str) -> str:
    """Return how much a purge would erase."""
    return f"{quota.size(quota.bytes_used(admin.client, admin.database, [name])[name])} that they have stored"


def purge_member(settings: Settings, admin: Administrator, name: str) -> None:
    """Remove a member, if that is not done yet, and drop their tables."""
    if check_removable(admin, name, or_removed=True).state != "removed":
        admin.remove(name)
    admin.purge(name)
    audit_own(settings, admin, "purge", member=name)


def promote(settings: Settings, admin: Administrator, name: str, folder: Path) -> Promoted:
    """Make a member a second administrator. If that takes a new login, its password goes in `folder`."""
    if find_member(admin, name).state != "active":
        raise MemhouseError(f"{name} has not joined yet.", "Promote them once they have.")
    if name == admin.owner:
        raise MemhouseError(f"{name} runs this house already.")
    promoted = Promoted(name, admin.administrator_login(name))
    password = new_secret()
    if promoted.login != name:
        wanted = (folder / f"administrator-{name}.password").absolute()
        promoted.password_file, promoted.warning = private_files.outside_git(settings, wanted)
        write_private(promoted.password_file, f"{password}\n")
    admin.promote(name, plan.digest_of(password))
    audit(settings, admin, "promote", name)
    return promoted


def demote(settings: Settings, admin: Administrator, name: str) -> None:
    if not find_member(admin, name).administrator:
        raise MemhouseError(f"{name} was not made an administrator.", "`memhouse-tui members` shows who was.")
    admin.demote(name)
    audit(settings, admin, "demote", name)


def audit(settings: Settings, admin: Manager, kind: str, name: str, **detail: object) -> None:
    """Record a change in this instance's trail and, if this login reaches it, in the member's."""
    if admin.reaches_every_table:
        House(settings, admin.client, name).record(kind, member=name, **detail)
    audit_own(settings, admin, kind, member=name, **detail)


def audit_own(settings: Settings, admin: Manager, kind: str, **detail: object) -> None:
    """Record a change in this instance's own trail, if it has one in the house that was changed."""
    if admin.administers(settings):
        with suppress(MemhouseError):  # An administrator need not be a member.
            open_house(settings).record(kind, **detail)
