"""The users, roles, grants and row policies that a server would store, and their users file."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime

from memhouse_engine.bundled.config import LOW_LATENCY, as_xml

NOBODY = "stand_in_nobody"
"""A user that is always there, to be named in place of one that the engine has not loaded yet."""

_NAME = r"(?:`[^`]+`|\w+)"
_PASSWORD = r"IDENTIFIED WITH sha256_hash BY '(?P<digest>\w+)'(?: VALID UNTIL '(?P<until>[^']+)')?"
_POLICY = rf"(?P<name>{_NAME}) ON (?P<database>{_NAME})\.(?P<table>{_NAME})"
_STATEMENTS = {
    "create_user": rf"CREATE USER (?P<replace>OR REPLACE )?(?P<name>{_NAME}) {_PASSWORD}(?: SETTINGS .*)?",
    "set_password": rf"ALTER USER (?P<name>{_NAME}) {_PASSWORD}",
    "rename": rf"ALTER USER (?P<name>{_NAME}) RENAME TO (?P<to>{_NAME})",
    "create_role": rf"CREATE ROLE (?:IF NOT EXISTS )?(?P<name>{_NAME})",
    "drop": rf"DROP (?:USER|ROLE) (?:IF EXISTS )?(?P<name>{_NAME})",
    "grant_role": rf"GRANT (?P<role>{_NAME}) TO (?P<name>{_NAME})",
    "revoke_role": rf"REVOKE (?P<role>{_NAME}) FROM (?P<name>{_NAME})",
    "grant": rf"(?P<change>(?:GRANT|REVOKE) .+) (?:TO|FROM) (?P<name>{_NAME})(?P<option> WITH GRANT OPTION)?",
    "create_policy": rf"CREATE ROW POLICY (?:OR REPLACE )?{_POLICY} (?:FOR SELECT )?USING (?P<condition>.+?)"
    rf"(?P<restrictive> AS RESTRICTIVE)? TO (?P<to>{_NAME})",
    "drop_policy": rf"DROP ROW POLICY (?:IF EXISTS )?{_POLICY}",
}
ABOUT_ACCESS = re.compile(r"(GRANT|REVOKE|(CREATE|ALTER|DROP) (USER|ROLE|ROW POLICY)) ")


class NotStored(Exception):
    """A server would refuse the statement, or the stand-in does not know its form."""


@dataclass(eq=False)
class Holder:
    """A user, or with no digest a role. Like a server's, it keeps its grants when it is renamed."""

    name: str
    digest: str = ""
    until: str = "infinity"
    grants: list[str] = field(default_factory=list)
    roles: list["Holder"] = field(default_factory=list)

    @property
    def has_expired(self):
        if self.until == "infinity":
            return False
        return datetime.strptime(self.until, "%Y-%m-%d %H:%M:%S UTC").replace(tzinfo=UTC) <= datetime.now(UTC)


@dataclass
class Policy:
    condition: str
    restrictive: bool
    to: Holder | None
    """None is everyone."""


class AccessStore:
    def __init__(self, administrator, digest):
        self.holders = {
            administrator: Holder(administrator, digest, grants=["GRANT ALL ON *.* WITH GRANT OPTION"]),
            NOBODY: Holder(NOBODY, "0" * 64),
        }
        self.policies = {}
        """By database, table and name."""

    def apply(self, sql):
        for method, pattern in _STATEMENTS.items():
            if found := re.fullmatch(pattern, sql, re.S):
                given = {
                    key: (text or "").removeprefix("`").removesuffix("`")
                    for key, text in found.groupdict().items()
                }
                given |= {key: found[key] for key in ("change", "condition") if key in given}
                return getattr(self, f"_{method}")(**given)
        raise NotStored(f"The stand-in cannot store: {sql}")

    def rights_of(self, name):
        """Give all that decides whether a user may log in and run a statement."""
        user = self.holders.get(name)
        return user and [user.digest, *(grant for holder in (user, *user.roles) for grant in _grants(holder))]

    def filters_of(self, name):
        """Give a user's filter on each table, as on a server that shows nothing to a user with no policy."""
        user = self.holders.get(name)
        filters = {}
        for database, table in {key[:2] for key in self.policies} if user else ():
            on_table = (policy for key, policy in self.policies.items() if key[:2] == (database, table))
            binding = [policy for policy in on_table if policy.to in (None, user, *user.roles)]
            shown = [policy.condition for policy in binding if not policy.restrictive] or ["0"]
            terms = [_joined("OR", shown), *(policy.condition for policy in binding if policy.restrictive)]
            filters.setdefault(database, {})[table] = {"filter": _joined("AND", terms)}
        return filters

    def users_xml(self):
        fenced = ["GRANT SYSTEM LISTEN ON *.*", "GRANT SELECT ON system.numbers"]
        users = {"default": {"password": "", "profile": "boot", "grants": {"query": fenced}}}
        roles = {}
        for name, holder in self.holders.items():
            entry = {"grants": {"query": _grants(holder)}}
            if holder.digest:
                users[name] = entry | {
                    "password_sha256_hex": holder.digest,
                    "databases": self.filters_of(name),
                }
            else:
                roles[name] = entry
        profiles = {"default": LOW_LATENCY, "boot": {"max_sessions_for_user": 1}}
        users = {name: user | {"networks": {"ip": "127.0.0.1"}} for name, user in users.items()}
        return as_xml({"profiles": profiles, "roles": roles, "users": users})

    def _create_user(self, replace, name, digest, until):
        if name in self.holders and not replace:
            raise NotStored(f"User `{name}` already exists. (ACCESS_ENTITY_ALREADY_EXISTS)")
        self._drop(name)
        self.holders[name] = Holder(name, digest, until or "infinity")

    def _set_password(self, name, digest, until):
        self._holder(name).digest = digest
        self._holder(name).until = until or "infinity"

    def _rename(self, name, to):
        if to in self.holders:
            raise NotStored(f"User `{to}` already exists. (ACCESS_ENTITY_ALREADY_EXISTS)")
        self._holder(name).name = to
        self.holders[to] = self.holders.pop(name)

    def _create_role(self, name):
        self.holders.setdefault(name, Holder(name))

    def _drop(self, name):
        dropped = self.holders.pop(name, None)
        for holder in self.holders.values():
            holder.roles = [role for role in holder.roles if role is not dropped]

    def _grant_role(self, role, name):
        self._holder(name).roles.append(self._holder(role))

    def _revoke_role(self, role, name):
        self._holder(name).roles = [held for held in self._holder(name).roles if held.name != role]

    def _grant(self, change, name, option):
        self._holder(name).grants.append(change + option)

    def _create_policy(self, name, database, table, condition, restrictive, to):
        holder = None if to == "ALL" else self._holder(to)
        self.policies[database, table, name] = Policy(condition, bool(restrictive), holder)

    def _drop_policy(self, name, database, table):
        self.policies.pop((database, table, name), None)

    def _holder(self, name):
        if name not in self.holders:
            raise NotStored(f"There is no role `{name}`. (UNKNOWN_ROLE)")
        return self.holders[name]


def _grants(holder):
    return [*holder.grants, *(f"GRANT `{role.name}`" for role in holder.roles)]


def _joined(operator, conditions):
    return conditions[0] if len(conditions) == 1 else f" {operator} ".join(f"({each})" for each in conditions)
