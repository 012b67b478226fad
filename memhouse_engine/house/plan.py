"""Access as data: accounts, groups, shares and limits, and the grants that they amount to."""

import hashlib
import secrets
from typing import Annotated, NamedTuple

import msgspec

from memhouse_engine.errors import UsageError
from memhouse_engine.house import schema
from memhouse_engine.house.scope import Pins, Scope, Timestamp

SHARED = tuple(table for table in schema.TABLES if table.shared)
MAX_DAYS = 365
DAY = 86400
GROUP_SIGN = "@"
# Names that ClickHouse's SQL or its users file gives a meaning of its own.
RESERVED = (
    "default",
    "memhouse_admin",
    "system",
    "information_schema",
    "all",
    "none",
    "current_user",
    "include",
)

Digest = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Groups = dict[str, list[str]]
"""Each group's members, by its name, which has no `@`."""


class Account(msgspec.Struct, frozen=True):
    name: str
    digest: Digest
    expires: Timestamp | None = None
    """It is set for an invitation, until it is accepted."""
    salt: str = ""
    """It is set for a login that has been through a backup. See `salted`."""

    def salted(self) -> "Account":
        """Hash the digest again, with a salt.

        The bundled engine takes no salt, so the gate logs such a member in with `engine_password`.
        """
        if self.salt:
            return self
        salt = secrets.token_hex(16)
        return Account(self.name, digest_of(self.digest + salt), self.expires, salt)

    def engine_password(self, password: str) -> str:
        return digest_of(password) + self.salt if self.salt else password


class Share(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    owner: str
    reader: str
    """A member's name, or `@` and a group's."""
    scope: Scope
    expires: Timestamp | None = None
    pins: Pins | None = None
    """`teams.pinning` finds them. Until then a scope that needs them gives nothing."""
    paused: bool = False
    """It grants nothing until its owner confirms it, as after a restore."""

    def is_active(self, now: float) -> bool:
        return not self.paused and not has_passed(self.expires, now)

    @property
    def is_ended(self) -> bool:
        return self.expires == 0

    def ended(self) -> "Share":
        """Return it as an expired share, of which only the exclusions count."""
        return msgspec.structs.replace(self, expires=0, paused=False)

    def inclusion(self) -> str:
        """Build the condition for a session row that it gives, for as long as it lasts."""
        if self.paused or (self.pins is None and self.scope.needs_pins):
            return "0"
        pins = self.pins or Pins()
        terms = [self.scope.began_inside(pins), self.scope.stayed_inside(pins)]
        if self.expires is not None:
            terms.append(f"now() < toDateTime({self.expires:d})")
        return " AND ".join(terms)

    def exclusion(self) -> str:
        """Build the condition for a session row that it leaves out. It is empty if it has no exclusion.

        It also binds the owner's other shares with the same reader, even once this one has expired.
        """
        scope = self.scope
        visits = scope.visit_exclusions(self.pins or Pins())
        return " OR ".join([*scope.named_exclusions(), *scope.fork_exclusions(), *visits])

    def covers(self, other: "Share") -> bool:
        """Return whether `other` gives nothing, now or later, that this does not."""
        lasts = self.expires is None or (other.expires is not None and other.expires <= self.expires)
        return lasts and self.scope.covers(other.scope) and (self.pins or Pins()).covers(other.pins or Pins())

    def readers(self, groups: Groups) -> list[str]:
        """List the members whom it lets read."""
        if group := group_in(self.reader):
            return [member for member in groups.get(group, []) if member != self.owner]
        return [self.reader]


class Limits(msgspec.Struct, frozen=True):
    quota: int | None = None
    """How many bytes of disk each member may fill."""
    quotas: dict[str, int | None] = {}
    """The members who have another quota, or none."""
    retention_days: int | None = None
    """A session is erased this long after its last turn."""

    def quota_of(self, member: str) -> int | None:
        return self.quotas.get(member, self.quota)


class HouseAccess(msgspec.Struct):
    """Who may log in to a house, and what each may do there."""

    accounts: dict[str, Account] = {}
    shares: list[Share] = []
    groups: Groups = {}
    administrators: list[str] = []
    """The members who were made administrators."""
    limits: Limits = Limits()


class Grant(NamedTuple):
    user: str
    rights: str
    table: str


def member_grants(database: str, member: str, *, may_delete: bool = True, full: bool = False) -> list[Grant]:
    """List a member's grants on their own tables. One who is `full` can add no rows of sessions.

    None is for DDL, since a column's expression would run with the rights of whoever reads it.
    """
    grants = []
    for table in schema.TABLES:
        rights = ["SELECT"]
        if not (full and table.erased_by):
            rights.append("INSERT")
        if may_delete and not table.append_only:
            rights.append("ALTER DELETE")
        grants.append(Grant(member, ", ".join(rights), schema.qualified(database, member, table)))
    return grants


def reader_grants(database: str, owner: str, reader: str) -> list[Grant]:
    return [Grant(schema.checked(reader), "SELECT", schema.qualified(database, owner, t)) for t in SHARED]


def drop_tables(database: str, member: str) -> list[str]:
    """Drop a member's tables. The sessions go last, since the member is listed while they are there."""
    return [
        f"DROP TABLE IF EXISTS {schema.qualified(database, member, table)} SYNC"
        for table in reversed(schema.TABLES)
    ]


class Restoration(NamedTuple):
    """What a house lacks of the access that a backup describes."""

    accounts: list[Account]
    groups: Groups
    shares: list[Share]
    left_to_do: list[str]


def restoration(saved: HouseAccess, held: HouseAccess, now: float) -> Restoration:
    """Compute what to add. A share whose ends are both still there was revoked, and is left out."""
    accounts = [account for name, account in saved.accounts.items() if name not in held.accounts]
    groups = {group: names for group, names in saved.groups.items() if group not in held.groups}
    returning = {account.name for account in accounts} | {GROUP_SIGN + group for group in groups}
    there = {(share.owner, share.reader) for share in held.shares}
    missing = [share for share in saved.shares if (share.owner, share.reader) not in there]
    shares = [share for share in missing if share.owner in returning or share.reader in returning]
    left_to_do = [
        *(
            f"{account.name} cannot log in until `memhouse-tui invite {account.name} --reissue`."
            for account in accounts
            if has_passed(account.expires, now)
        ),
        *(
            f"The share of {share.owner} with {share.reader} has ended since the backup, and stays ended."
            for share in missing
            if share not in shares
        ),
    ]
    return Restoration(accounts, groups, shares, left_to_do)


def digest_of(password: str) -> str:
    return hashlib.sha256(password.encode()).hexdigest()


def has_passed(expires: int | None, now: float) -> bool:
    return expires is not None and expires <= now


def expiry(days: int, now: int) -> int:
    if not 1 <= days <= MAX_DAYS:
        raise UsageError(f"{days} is not a number of days from 1 to {MAX_DAYS}.")
    return now + days * DAY


def days_in(text: str) -> int:
    if not (text.isdecimal() and len(text) < 10):
        raise UsageError(f"{text!r} is not a number of days from 1 to {MAX_DAYS}.")
    return int(text)


def member_name(name: str, what: str = "member") -> str:
    """Return the name, or refuse it."""
    if not schema.is_name(name):
        remedy = "Use up to 64 letters, digits and underscores, starting with a letter."
        raise UsageError(f"{name!r} cannot be the name of a {what}.", remedy)
    if name.lower() in RESERVED:
        raise UsageError(f"The name {name} is reserved.", "Choose another.")
    return name


def group_name(text: str) -> str:
    """Return a group's name, typed with its `@` or without, or refuse it."""
    return member_name(text.removeprefix(GROUP_SIGN), "group")


def group_in(reader: str) -> str:
    """Return the name of the group that a share's reader stands for. For a member it is empty."""
    return reader.removeprefix(GROUP_SIGN) if reader.startswith(GROUP_SIGN) else ""


def is_reader(text: str) -> bool:
    return schema.is_name(text.removeprefix(GROUP_SIGN))
