"""What a server says of its logins, grants and row policies. Most of it is told only to an administrator."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from memhouse_engine.errors import AccessDenied, HouseError, MemhouseError
from memhouse_engine.house import plan, policies, schema
from memhouse_engine.house.client import Client
from memhouse_engine.house.hidden_rows import KEEP_BLOCK_NUMBERS
from memhouse_engine.house.plan import Groups
from memhouse_engine.house.policies import quoted
from memhouse_engine.house.table import Table
from memhouse_engine.teams.server import statements

OLDEST_VERSION = (26, 3)

_GRANT = re.compile(r"GRANT (?P<rights>.+?) ON (?P<target>\S+) TO ")
_MUTATING = {"ALL", "ALTER", "ALTER TABLE", "ALTER DELETE", "ALTER UPDATE"}
_STRING = re.compile(r"'(?:[^'\\]|\\.)*'")
_WORD = re.compile(r"\b[^\W\d]\w*")
_TOKEN = re.compile(r"\w+|[^\s()`]")
# With the columns, these are all the words that our row policies have.
_POLICY_WORDS = {
    *("AND", "OR", "NOT", "IN", "x", "_block_number", "currentUser", "now", "toDateTime"),
    *("concat", "lower", "position", "substring", "startsWith", "endsWith"),
    *("arrayAll", "arrayExists", "empty", "notEmpty", "length"),
}


class Policy(msgspec.Struct):
    short_name: str
    database: str
    table: str
    select_filter: str | None
    is_restrictive: int
    apply_to_all: int
    apply_to_list: list[str]

    @property
    def drop(self) -> str:
        return f"DROP ROW POLICY IF EXISTS {quoted(self.short_name)} ON `{self.database}`.`{self.table}`"


class Holder(msgspec.Struct):
    name: str
    is_role: int


@dataclass(frozen=True)
class Inspector:
    client: Client
    database: str

    def users(self) -> list[str]:
        return self.client.column(str, "SELECT name FROM system.users ORDER BY name")

    def expires(self, name: str) -> int | None:
        [definition] = self.client.column(str, f"SHOW CREATE USER {quoted(name)}")
        if not (until := re.search(r"VALID UNTIL '(\d[^']*)'", definition)):
            return None
        sql = "SELECT toUnixTimestamp(parseDateTimeBestEffort({until:String}))"
        return self.client.column(int, sql, {"until": until[1]})[0] or None

    def groups(self) -> Groups:
        prefix = statements.role_prefix(self.database)
        sql = "SELECT name FROM system.roles WHERE startsWith(name, {prefix:String}) ORDER BY name"
        roles: Groups = {role: [] for role in self.client.column(str, sql, {"prefix": prefix})}
        sql = "SELECT granted_role_name, user_name FROM system.role_grants WHERE user_name != '' ORDER BY 2"
        for role, user in self.client.rows(tuple[str, str], sql):
            if role in roles:
                roles[role].append(user)
        return {role.removeprefix(prefix): users for role, users in roles.items()}

    def readers(self, tables: Iterable[Table]) -> dict[str, list[str]]:
        """List, by owner, the other users and the groups that may read any of these tables of theirs."""
        suffixes = (table.suffix for table in tables)
        sql = (
            "SELECT DISTINCT replaceRegexpOne(table, {suffix:String}, '') AS owner,"
            " ifNull(user_name, replaceOne(role_name, {prefix:String}, '@')) AS reader FROM system.grants"
            " WHERE database = {database:String} AND match(table, {suffix:String}) AND access_type = 'SELECT'"
            " AND NOT is_partial_revoke AND (user_name IS NOT NULL OR startsWith(role_name, {prefix:String}))"
            " AND owner != reader ORDER BY owner, reader"
        )
        prefix = statements.role_prefix(self.database)
        params = {"database": self.database, "suffix": f"_({'|'.join(suffixes)})$", "prefix": prefix}
        readers: dict[str, list[str]] = {}
        for owner, reader in self.client.rows(tuple[str, str], sql, params):
            readers.setdefault(owner, []).append(reader)
        return readers

    def holders(self, owner: str) -> list[Holder]:
        """List everyone else who was given any of the owner's shared tables, by whatever means."""
        sql = (
            "SELECT DISTINCT ifNull(user_name, role_name) AS name, role_name IS NOT NULL AS is_role"
            " FROM system.grants WHERE database = {database:String} AND table IN {tables:Array(String)}"
            " AND access_type = 'SELECT' AND NOT is_partial_revoke AND name != {owner:String} ORDER BY name"
        )
        tables = [schema.place(self.database, owner, table)[1] for table in plan.SHARED]
        return self.client.rows(Holder, sql, {"database": self.database, "tables": tables, "owner": owner})

    def renamed(self) -> dict[str, str]:
        """Find, by member, the logins that go by another name.

        The right to change one's password is also the right to rename oneself. The grants stay.
        """
        sql = (
            "SELECT replaceRegexpOne(table, '_events$', '') AS member, user_name FROM system.grants"
            " WHERE database = {database:String} AND endsWith(table, '_events') AND access_type = 'INSERT'"
            " AND user_name != member AND (user_name, member) IN"
            " (SELECT user_name, access_object FROM system.grants WHERE access_type = 'ALTER USER')"
        )
        return dict(self.client.rows(tuple[str, str], sql, {"database": self.database}))

    def tables_granted(self, member: str, right: str = "SELECT") -> set[tuple[str, str]]:
        """Find the member's own tables, by database and name, on which they were given this right."""
        sql = (
            "SELECT database, table FROM system.grants WHERE user_name = {member:String}"
            " AND access_type = {right:String} AND table IS NOT NULL AND NOT is_partial_revoke"
        )
        granted = self.client.rows(tuple[str, str], sql, {"member": member, "right": right})
        return {schema.place(self.database, member, table) for table in schema.TABLES} & set(granted)

    def deletes_own_rows(self, member: str) -> bool:
        return bool(self.tables_granted(member, "ALTER DELETE"))

    def may_alter_every_user(self, login: str) -> bool:
        grants = self.client.column(str, f"SHOW GRANTS FOR {quoted(login)}")
        return any(re.match(r"GRANT ALTER USER ON \*", grant) for grant in grants)

    def mutating_grants(self, login: str | None) -> list[str]:
        """List, as `RIGHT ON TABLE`, the grants that let a login read past row policies by a mutation.

        With None it is the caller, who may always ask. One that may read the whole house has nothing to gain,
        so none is listed for it.
        """
        grants = self.client.column(
            str, f"SHOW GRANTS FOR {quoted(login) if login else 'CURRENT_USER'} FINAL"
        )
        held = [
            (right, found["target"].replace("`", ""))
            for found in filter(None, map(_GRANT.match, grants))
            for right in re.sub(r"\(.*?\)", "", found["rights"]).split(", ")
        ]
        if any(right in ("ALL", "SELECT") and on in ("*.*", f"{self.database}.*") for right, on in held):
            return []
        return [f"{right} ON {target}" for right, target in held if right in _MUTATING]

    def cannot_hide(self, member: str) -> list[str]:
        """List the member's tables that keep no block numbers, which hiding rows needs."""
        sql = (
            "SELECT database, name FROM system.tables"
            " WHERE database IN {homes:Array(String)} AND position(engine_full, {setting:String}) = 0"
        )
        params = {"homes": statements.databases(self.database), "setting": KEEP_BLOCK_NUMBERS}
        lacking = set(self.client.rows(tuple[str, str], sql, params))
        places = (schema.place(self.database, member, table) for table in schema.TABLES if table.erased_by)
        return [name for home, name in places if (home, name) in lacking]

    def is_replicated(self) -> bool:
        sql = "SELECT engine FROM system.databases WHERE name = {database:String}"
        return self.client.column(str, sql, {"database": self.database}) == ["Replicated"]

    def policies(self, member: str) -> list[Policy]:
        """List the row policies on a member's tables."""
        places = [".".join(schema.place(self.database, member, table)) for table in schema.TABLES]
        sql = (
            f"SELECT {', '.join(Policy.__struct_fields__)} FROM system.row_policies"
            " WHERE concat(database, '.', table) IN {places:Array(String)} ORDER BY table, short_name"
        )
        return self.client.rows(Policy, sql, {"places": places})

    def foreign_policies(self, member: str) -> list[Policy]:
        """List the row policies on a member's tables that this program cannot have written.

        A member may write any policy there, and it runs with the rights of whoever reads the table.
        """
        tables = {schema.place(self.database, member, table): table for table in schema.TABLES}
        return [p for p in self.policies(member) if not self._is_ours(p, member, tables[p.database, p.table])]

    def _is_ours(self, policy: Policy, member: str, table: Table) -> bool:
        is_restrictive = policy.short_name.startswith((policies.HIDING_PREFIX, policies.EXCLUDING_PREFIX))
        if bool(policy.is_restrictive) != is_restrictive or not policy.short_name.startswith(policies.PREFIX):
            return False
        condition = policy.select_filter or ""
        if set(_WORD.findall(_STRING.sub("''", condition))) <= _POLICY_WORDS | table.columns.keys():
            return True
        # The one subquery of ours is the same for every share.
        return bool(table.ends) and _TOKEN.findall(condition) == self._live_filter(member, table)

    def _live_filter(self, member: str, table: Table) -> list[str]:
        """Give the tokens of our filter on a table of segments, as this server writes it."""
        sql = f"SELECT {policies.row_filter(self.database, member, table, [])}"
        [written] = self.client.column(str, "SELECT formatQuerySingleLine({sql:String})", {"sql": sql})
        return _TOKEN.findall(written)[1:]

    def is_role(self, name: str) -> bool:
        """Tell a role from a user, which any login can: the server refuses to set each in different words."""
        try:
            self.client.command(f"SET ROLE {quoted(name)}")
        except HouseError as error:
            if "UNKNOWN_ROLE" in error.cause:
                return False
            if "SET_NON_GRANTED_ROLE" not in error.cause:
                raise
        return True

    def lacks_tables(self, member: str) -> bool:
        """Say whether the server denies that this member has tables. Any login can ask."""
        try:
            self.client.column(
                int, f"SELECT 1 FROM {schema.qualified(self.database, member, schema.META)} LIMIT 0"
            )
        except AccessDenied:
            return False
        except HouseError as error:
            if "UNKNOWN_TABLE" not in error.cause:
                raise
            return True
        return False


def check_version(client: Client) -> None:
    """Refuse a server that is too old, before anything is made on it."""
    [version] = client.column(str, "SELECT version()")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_VERSION:
        needed = ".".join(map(str, OLDEST_VERSION))
        cause = f"{client.locate().url} runs ClickHouse {version}, and memhouse-tui needs {needed} or later."
        raise MemhouseError(cause, "Upgrade the server, or use the bundled house.")
