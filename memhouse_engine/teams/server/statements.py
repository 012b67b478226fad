"""Accounts and shares as a standalone server's SQL.

Filters go on before grants and come off after them, so a change that is cut short fails closed.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

import msgspec

from memhouse_engine.house import plan, policies, schema
from memhouse_engine.house.client import Client
from memhouse_engine.house.hidden_rows import KEEP_BLOCK_NUMBERS
from memhouse_engine.house.ledger import Ledger, share_entry
from memhouse_engine.house.plan import Account, Limits, Share
from memhouse_engine.house.policies import quoted
from memhouse_engine.house.scope import literal
from memhouse_engine.house.table import Table

USER_NAME_SETTING = "access_control_improvements.enable_user_name_access_type"

_MERGE_SOON = "min_age_to_force_merge_seconds = 5"
"""A reader who leaves out FINAL sees a replaced row of a session until it is merged away."""
_OVER_TABLES = (
    "SELECT, INSERT, ALTER TABLE, TRUNCATE, CREATE DATABASE, CREATE TABLE, DROP TABLE,"
    " CREATE ROW POLICY, DROP ROW POLICY, SHOW ROW POLICIES"
)
_OVER_LOGINS = (
    "CREATE USER, ALTER USER, DROP USER, CREATE ROLE, DROP ROLE, ROLE ADMIN, SHOW USERS, SHOW ROLES"
)
_SYSTEM_TABLES = ("users", "roles", "grants", "role_grants", "row_policies", "query_log")


def create_user(account: Account) -> str:
    return f"CREATE USER {_user(account.name)} {_identified(account)} SETTINGS async_insert = 0 CONST"


def create_member(database: str, account: Account, *, replicated: bool = False) -> list[str]:
    return [create_user(account), *equip_member(database, account.name, replicated=replicated)]


def equip_member(database: str, member: str, *, replicated: bool = False) -> list[str]:
    """Make a member's tables and grants. With no keeper, they share and hide their rows by themselves."""
    user = _user(member)
    shared = _qualified(database, member, plan.SHARED)
    with_policies = _qualified(database, member, (t for t in schema.TABLES if t.shared or t.erased_by))
    return [
        *(_create_database(home, replicated=replicated) for home in databases(database)),
        *(create_table(database, member, table, replicated=replicated) for table in schema.TABLES),
        *(
            f"GRANT {grant.rights} ON {grant.table} TO {user}"
            for grant in plan.member_grants(database, member, may_delete=False)
        ),
        *(f"GRANT SELECT ON {table} TO {user} WITH GRANT OPTION" for table in shared),
        *(f"GRANT CREATE ROW POLICY, DROP ROW POLICY ON {table} TO {user}" for table in with_policies),
        f"GRANT ALTER USER ON {user} TO {user}",
    ]


def create_table(database: str, member: str, table: Table, *, replicated: bool) -> str:
    engine = f"Replicated{table.engine}" if replicated else table.engine
    settings = [table.settings, KEEP_BLOCK_NUMBERS if table.erased_by else ""]
    settings += [_MERGE_SOON] if table is schema.SESSIONS else []
    on_a_server = replace(table, engine=engine, settings=", ".join(filter(None, settings)))
    return schema.create_table(database, member, on_a_server)


def hide_instead_of_deleting(database: str, member: str) -> list[str]:
    """Take the right to delete from a member whom an earlier version made, once they can hide rows."""
    erasable = _qualified(database, member, (table for table in schema.TABLES if table.erased_by))
    every = _qualified(database, member, schema.TABLES)
    return [
        *(f"ALTER TABLE {table} MODIFY SETTING {KEEP_BLOCK_NUMBERS}" for table in erasable),
        *(f"REVOKE ALTER DELETE ON {table} FROM {_user(member)}" for table in every),
    ]


def allow_inserts(database: str, member: str, tables: Iterable[Table], *, allowed: bool) -> list[str]:
    """Give or withdraw the right to add rows of sessions, which is how a quota is enforced."""
    names = _qualified(database, member, (table for table in tables if table.erased_by))
    if allowed:
        return [f"GRANT INSERT ON {table} TO {_user(member)}" for table in names]
    return [f"REVOKE INSERT ON {table} FROM {_user(member)}" for table in names]


def create_administrator(database: str, member: str, digest: str) -> list[str]:
    """Make a member's second login, which can do what our commands need of an administrator."""
    login = quoted(administrator_login(database, member))
    engines = sorted({re.split(r"\W", table.engine)[0] for table in schema.TABLES})
    rights = [
        *(f"TABLE ENGINE ON {kind}{engine}" for kind in ("", "Replicated") for engine in engines),
        "TABLE ENGINE ON Null",
        *(f"{_OVER_TABLES} ON `{home}`.*" for home in databases(database)),
        f"{_OVER_LOGINS} ON *.*",
        *(f"SELECT ON system.{table}" for table in _SYSTEM_TABLES),
    ]
    return [
        f"CREATE USER OR REPLACE {login} {_identified(Account(member, digest))}",
        *(f"GRANT {each} TO {login} WITH GRANT OPTION" for each in rights),
    ]


def keep_limits(database: str, limits: Limits) -> list[str]:
    """Write the limits into the comment of an empty table, which every replica then has."""
    table = f"`{schema.checked(database, 'database')}`.`limits`"
    comment = literal(msgspec.json.encode(limits).decode())
    return [
        f"CREATE TABLE IF NOT EXISTS {table} (unused UInt8) ENGINE = Null COMMENT {comment}",
        f"ALTER TABLE {table} MODIFY COMMENT {comment}",
    ]


def set_password(account: Account) -> str:
    return f"ALTER USER {_user(account.name)} {_identified(account)}"


def set_filters(database: str, share: Share) -> list[str]:
    """Make a share's row policies. The owner gets one too: a server may show nothing to a user with none."""
    reader = grantee(database, share.reader)
    sessions = schema.qualified(database, share.owner, schema.SESSIONS)
    statements = []
    for table in plan.SHARED:
        name = schema.qualified(database, share.owner, table)
        condition = policies.row_filter(database, share.owner, table, [share])
        statements += [policies.show(name, share.owner, "1"), policies.show(name, reader, condition)]
    if excluded := share.exclusion():
        return [*statements, policies.exclude(sessions, reader, share.owner, excluded)]
    return [*statements, policies.stop_excluding(sessions, reader)]


def grant_reading(database: str, share: Share) -> list[str]:
    reader = quoted(grantee(database, share.reader))
    return [
        f"GRANT SELECT ON {table} TO {reader}" for table in _qualified(database, share.owner, plan.SHARED)
    ]


def give(client: Client, database: str, share: Share) -> None:
    """Put a share in force. It is on record before it grants anything, and a paused one grants nothing."""
    run(client, set_filters(database, share))
    Ledger(client, database, share.owner).publish(share_entry(share.reader, share))
    if not share.paused:
        run(client, grant_reading(database, share))


def revoke(database: str, owner: str, reader: str, *, keep_exclusions: bool = False) -> list[str]:
    ungranted = revoke_reading(database, owner, grantee(database, reader))
    return ungranted + drop_filters(database, owner, reader, keep_exclusions=keep_exclusions)


def drop_filters(database: str, owner: str, reader: str, *, keep_exclusions: bool = False) -> list[str]:
    holder = grantee(database, reader)
    statements = [policies.stop_showing(table, holder) for table in _qualified(database, owner, plan.SHARED)]
    if not keep_exclusions:
        statements.append(policies.stop_excluding(schema.qualified(database, owner, schema.SESSIONS), holder))
    return statements


def revoke_reading(database: str, owner: str, holder: str) -> list[str]:
    """Take the owner's tables from a user or role, which is named as the server names it."""
    tables = _qualified(database, owner, plan.SHARED)
    return [f"REVOKE SELECT ON {table} FROM {quoted(holder)}" for table in tables]


def grantee(database: str, reader: str) -> str:
    """Give the server's name for a share's reader: a member's user, or a group's role."""
    if group := plan.group_in(reader):
        return role_prefix(database) + schema.checked(group, "group")
    return schema.checked(reader)


def role_prefix(database: str) -> str:
    """Give what the names of a house's roles start with. No member's name can, since it has hyphens."""
    return f"memhouse-{database}-group-"


def administrator_login(database: str, member: str) -> str:
    return f"memhouse-{database}-admin-{member}"


def databases(database: str) -> list[str]:
    """List the house's two databases."""
    return [schema.checked(database, "database"), f"{database}_archive"]


def script(statements: Iterable[str]) -> str:
    """Write statements out for a DBA to read and run."""
    warning = (
        f"-- Run this only where {USER_NAME_SETTING} is on.\n"
        "-- Where it is off, the last grant lets this member alter every user.\n"
    )
    return warning + "\n".join(f"{statement};" for statement in statements)


def run(client: Client, statements: Iterable[str]) -> None:
    for statement in statements:
        client.command(statement)


def _create_database(name: str, *, replicated: bool) -> str:
    statement = f"CREATE DATABASE IF NOT EXISTS `{name}`"
    if replicated:
        return f"{statement} ENGINE = Replicated('/clickhouse/databases/{name}', '{{shard}}', '{{replica}}')"
    return statement


def _qualified(database: str, member: str, tables: Iterable[Table]) -> list[str]:
    return [schema.qualified(database, member, table) for table in tables]


def _user(name: str) -> str:
    return f"`{schema.checked(name)}`"


def _identified(account: Account) -> str:
    """Send only the hash, so that the password reaches no query log."""
    until = "infinity"
    if account.expires is not None:
        until = f"{datetime.fromtimestamp(account.expires, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return f"IDENTIFIED WITH sha256_hash BY {literal(account.digest)} VALID UNTIL '{until}'"
