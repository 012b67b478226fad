"""Administering a house on a standalone server, with a login that may manage users."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import msgspec

from memhouse_engine.base.generated_secrets import new_secret
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import deletion, hidden_rows, ledger, plan, policies, quota, schema
from memhouse_engine.house.client import Client
from memhouse_engine.house.house import Formats, House, table_formats, table_owners
from memhouse_engine.house.ledger import Directory, Ledger
from memhouse_engine.house.plan import Account, Groups, HouseAccess, Limits, Share
from memhouse_engine.house.policies import quoted
from memhouse_engine.house.scope import Scope
from memhouse_engine.house.table import Table
from memhouse_engine.ingest.blocks import FORGOTTEN
from memhouse_engine.settings import Settings
from memhouse_engine.teams.server import audit, statements
from memhouse_engine.teams.server.inspection import Inspector
from memhouse_engine.teams.server.statements import USER_NAME_SETTING, run


@dataclass(frozen=True)
class ServerAdministrator:
    client: Client
    database: str
    replicated: bool = False
    """Whether to make a new house of replicated databases. One that is there already stays as it is."""

    reaches_every_table: ClassVar = True
    promotion_warning: ClassVar = (
        "They will be able to read every session, and to manage every user of the server."
    )
    limits_note: ClassVar = "On a server they are applied by `memhouse-tui tidy`, so have it run regularly."

    @property
    def owner(self) -> str:
        return self.client.locate().user

    @property
    def inspector(self) -> Inspector:
        return Inspector(self.client, self.database)

    def administers(self, settings: Settings) -> bool:
        return settings.url == self.client.locate().url

    def formats(self) -> Formats:
        return table_formats(self.client, self.database)

    def users(self) -> list[str]:
        """List the server's logins, with a member who has renamed theirs under both names."""
        return sorted({*self.inspector.users(), *self.inspector.renamed()})

    def members(self) -> list[str]:
        users = self.users()
        return [name for name in table_owners(self.formats()) if name in users and schema.is_name(name)]

    def expires(self, name: str) -> int | None:
        return self.inspector.expires(self.inspector.renamed().get(name, name))

    def shares(self) -> list[Share]:
        """List the shares. The readers come from the server's grants, and the scopes from the owners."""
        holders = self.inspector.readers(plan.SHARED)
        shares = []
        for owner in self.members():
            recorded = self._ledger(owner).shares()
            readers = list(filter(plan.is_reader, holders.get(owner, [])))
            shares += [recorded.get(reader) or Share(owner, reader, Scope()) for reader in readers]
            # These hold no grant: a paused share, and an ended one whose exclusions still count.
            rest = (
                share for reader, share in recorded.items() if reader not in readers and share.owner == owner
            )
            shares += [share for share in rest if share.paused or share.is_ended]
        return shares

    def groups(self) -> Groups:
        return self.inspector.groups()

    def administrators(self) -> list[str]:
        users = self.inspector.users()
        return [m for m in self.members() if statements.administrator_login(self.database, m) in users]

    def limits(self) -> Limits:
        """Read the limits from the comment of a table of their own, which no member can change."""
        sql = "SELECT comment FROM system.tables WHERE database = {database:String} AND name = 'limits'"
        comments = self.client.column(str, sql, {"database": self.database})
        try:
            return msgspec.json.decode(comments[0], type=Limits) if comments else Limits()
        except msgspec.DecodeError:
            raise MemhouseError(f"{self.database}.limits exists, but memhouse-tui did not make it.") from None

    def add(self, account: Account) -> None:
        self.client.command(statements.create_user(account))
        try:
            self._equip(account.name)
            hidden_rows.carry_out(self.client, self.database, account.name)
            held = self._ledger(account.name).shares().values()
            self._ledger(account.name).clear()
            for share in held:
                if share.owner == account.name and share.exclusion():
                    self._keep_exclusions(share)
        except BaseException:
            self.client.command(f"DROP USER IF EXISTS {quoted(account.name)}")
            raise
        self.publish_directory()

    def equip(self, name: str) -> None:
        """Give an existing login this version's tables and grants."""
        self.restore_names()
        self._equip(name)
        self.publish_directory()

    def outdated_grants(self, name: str) -> list[str]:
        """Say what `equip` would change in a member's grants."""
        inspector = self.inspector
        steps = []
        if inspector.cannot_hide(name) or inspector.deletes_own_rows(name):
            steps.append("Let them hide rows in place of deleting them, a right that reads past row policies")
        granted = inspector.tables_granted(name)
        places = [schema.place(self.database, name, table) for table in self._tables_of(name)]
        steps += [f"Let them use the table {table}" for home, table in places if (home, table) not in granted]
        return steps

    def reissue(self, account: Account) -> None:
        self.restore_names()
        self.client.command(statements.set_password(account))

    def remove(self, name: str) -> None:
        self.restore_names()
        owners = {owner for owner, readers in self.inspector.readers(plan.SHARED).items() if name in readers}
        received = {share.owner: share for share in self.shares() if share.reader == name}
        for owner in sorted(filter(schema.is_name, owners | received.keys())):
            share = received.get(owner)
            self._end_share(owner, name, kept=share.ended() if share and share.exclusion() else None)
        # Whoever kept a grant would read every row once the policies are gone.
        for holder in self.inspector.holders(name):
            run(self.client, statements.revoke_reading(self.database, name, holder.name))
        self.client.command(f"DROP USER IF EXISTS {quoted(self.administrator_login(name))}")
        self.client.command(f"DROP USER IF EXISTS {quoted(name)}")
        hidden_rows.carry_out(self.client, self.database, name)
        ours = (
            p for p in self.inspector.policies(name) if not p.short_name.startswith(policies.HIDING_PREFIX)
        )
        run(self.client, (policy.drop for policy in ours))
        self.publish_directory()

    def purge(self, name: str) -> None:
        run(self.client, (policy.drop for policy in self.inspector.policies(name)))
        run(self.client, plan.drop_tables(self.database, name))
        self.publish_directory()

    def set_group(self, group: str, members: Sequence[str] | None) -> None:
        self.restore_names()
        reader = plan.GROUP_SIGN + group
        role = quoted(statements.grantee(self.database, reader))
        if members is None:
            for share in self.shares():
                if share.reader == reader:
                    self._end_share(share.owner, reader)
            self.client.command(f"DROP ROLE IF EXISTS {role}")
        else:
            before = self.groups().get(group, [])
            # A policy does not bind a new login of its reader's name, to whom only a group gives anything.
            added = set(members) - set(before)
            for share in self.shares():
                if share.is_ended and share.reader in added:
                    self._keep_exclusions(share)
            self.client.command(f"CREATE ROLE IF NOT EXISTS {role}")
            run(self.client, (f"REVOKE {role} FROM {quoted(name)}" for name in before if name not in members))
            run(self.client, (f"GRANT {role} TO {quoted(name)}" for name in members if name not in before))
        self.publish_directory()

    def administrator_login(self, name: str) -> str:
        """Name a second login, since the shipper never runs as an administrator."""
        return statements.administrator_login(self.database, name)

    def promote(self, name: str, digest: str) -> None:
        run(self.client, statements.create_administrator(self.database, name, digest))
        self.publish_directory()

    def demote(self, name: str) -> None:
        self.client.command(f"DROP USER IF EXISTS {quoted(self.administrator_login(name))}")
        self.publish_directory()

    def set_limits(self, limits: Limits) -> None:
        self.limits()  # It refuses a table of that name that is not ours.
        run(self.client, statements.keep_limits(self.database, limits))
        self.enforce_quotas()
        self.publish_directory()

    def enforce_quotas(self) -> list[str]:
        """Let only the members who have room add sessions, and return the others."""
        self.restore_names()
        members = [member for member in self.members() if member != self.owner]
        full = quota.full_members(self.client, self.database, members, self.limits())
        for member in members:
            has_room = member not in full
            open_to_them = self.inspector.tables_granted(member, "INSERT")
            tables = [
                table
                for table in self._tables_of(member)
                if (schema.place(self.database, member, table) in open_to_them) != has_room
            ]
            run(self.client, statements.allow_inserts(self.database, member, tables, allowed=has_room))
        return full

    def restore_names(self, *, dry_run: bool = False) -> dict[str, str]:
        """Give back their names to the members who have renamed their logins, and return what they took."""
        renamed = self.inspector.renamed()
        if dry_run:
            return renamed
        logins = dict(renamed)
        for member, login in renamed.items():
            if login in renamed:  # It has another member's name, and has to make way first.
                logins[member] = f"memhouse-{self.database}-renaming-{member}"
                self.client.command(f"ALTER USER {quoted(login)} RENAME TO {quoted(logins[member])}")
        for member, login in logins.items():
            self.client.command(f"ALTER USER {quoted(login)} RENAME TO {quoted(member)}")
        return renamed

    def read_as_administrator(self, member: str) -> None:
        """Make it safe to read a member's tables, and see that no policy keeps rows from this login."""
        if foreign := self.inspector.foreign_policies(member):
            cause = f"{foreign[0].table} has a row policy that memhouse-tui did not make, so it was not read."
            raise MemhouseError(cause, f"Look at it, then run: {foreign[0].drop}")
        found = self.inspector.policies(member)
        open_to_me = {(p.database, p.table) for p in found if p.short_name == policies.PREFIX + self.owner}
        shut = {(policy.database, policy.table) for policy in found} - open_to_me
        run(
            self.client, (policies.show(f"`{home}`.`{name}`", self.owner, "1") for home, name in sorted(shut))
        )

    def finish_deletions(self, house: House) -> None:
        """Erase the rows that a member has hidden, and those of every session that they have forgotten."""
        hidden_rows.carry_out(self.client, self.database, house.member)
        # Another of the member's machines may have been shipping a session as it was forgotten.
        if forgotten := house.meta(FORGOTTEN).keys():
            self.read_as_administrator(house.member)
            house.check()
            deletion.erase(house, forgotten)

    def update_read_log(self, member: str) -> None:
        """Note in the member's access table each reader's last query of each day, from the query log."""
        if self.client.column(int, "EXISTS TABLE system.query_log") != [1]:
            return
        access = schema.qualified(self.database, member, schema.ACCESS)
        sql = (
            f"INSERT INTO {access} (id, at, kind, request)"
            " SELECT user, max(event_time_microseconds), 'read', '' FROM system.query_log"
            " WHERE type = 'QueryFinish' AND query_kind = 'Select' AND user != {owner:String}"
            " AND hasAny(tables, {tables:Array(String)})"
            f" AND event_time_microseconds > (SELECT max(at) FROM {access} WHERE kind = 'read')"
            " GROUP BY user, event_date"
        )
        tables = [".".join(schema.place(self.database, member, table)) for table in plan.SHARED]
        self.client.command(sql, {"owner": member, "tables": tables})

    def faults(self, settings: Settings) -> Iterator[MemhouseError]:
        return audit.every_member(settings, self.inspector, self.members())

    def publish_directory(self) -> None:
        """Tell each member the house's groups and limits, which the server keeps from them."""
        members = self.members()
        removed = [name for name in table_owners(self.formats()) if name not in members]
        limits = self.limits()
        full = quota.full_members(self.client, self.database, members, limits)
        directory = Directory(self.groups(), self.administrators(), limits, removed, full)
        for member in members:
            if self._ledger(member).directory() != directory:
                self._ledger(member).publish(ledger.directory_entry(directory))

    def access(self) -> HouseAccess:
        """Describe who may do what. A server gives out no password's hash, so each login has expired."""
        now = ledger.server_time(self.client)
        accounts = {name: _expired(name, now) for name in self.members()}
        return HouseAccess(accounts, self.shares(), self.groups(), self.administrators(), self.limits())

    def restore(self, access: HouseAccess) -> list[str]:
        """Add what the house lacks of `access`, and return what is left for a person to do."""
        now = ledger.server_time(self.client)
        # Only the bundled house's gate can check a salted hash.
        accounts = {
            n: _expired(n, now) if account.salt else account for n, account in access.accounts.items()
        }
        missing = plan.restoration(msgspec.structs.replace(access, accounts=accounts), self.access(), now)
        for account in missing.accounts:
            self.add(account)
        for group, members in missing.groups.items():
            self.set_group(group, members)
        for share in missing.shares:
            if not share.is_ended:
                statements.give(self.client, self.database, share)
            elif share.owner in self.members():
                self._keep_exclusions(share)
        if self.limits() == Limits() != access.limits:
            self.set_limits(access.limits)
        lost = sorted(set(access.administrators) - set(self.administrators()))
        promotions = [
            f"{name} was an administrator: `memhouse-tui members --promote {name}`." for name in lost
        ]
        return missing.left_to_do + promotions

    def _equip(self, name: str) -> None:
        replicated = self.replicated or self.inspector.is_replicated()
        run(self.client, statements.equip_member(self.database, name, replicated=replicated))
        if self.inspector.may_alter_every_user(name):
            self.client.command(f"REVOKE ALTER USER ON *.* FROM {quoted(name)}")
            cause = f"This server cannot let {name} change their own password without everyone else's."
            raise MemhouseError(cause, f"Turn on {USER_NAME_SETTING} in its configuration.")
        if self.inspector.cannot_hide(name) or self.inspector.deletes_own_rows(name):
            run(self.client, statements.hide_instead_of_deleting(self.database, name))

    def _end_share(self, owner: str, reader: str, *, kept: Share | None = None) -> None:
        run(self.client, statements.revoke(self.database, owner, reader, keep_exclusions=kept is not None))
        self._ledger(owner).publish(ledger.share_entry(reader, kept))

    def _keep_exclusions(self, share: Share) -> None:
        """Record a share as ended, and enforce its exclusions if its reader is there."""
        if share.reader in self.users() or plan.group_in(share.reader) in self.groups():
            run(self.client, statements.set_filters(self.database, share.ended()))
        self._ledger(share.owner).publish(ledger.share_entry(share.reader, share.ended()))

    def _tables_of(self, member: str) -> list[Table]:
        formats = self.formats()
        return [table for table in schema.TABLES if schema.place(self.database, member, table) in formats]

    def _ledger(self, member: str) -> Ledger:
        return Ledger(self.client, self.database, member)


def _expired(name: str, now: int) -> Account:
    """Make a login that nobody can use until it is reissued."""
    return Account(name, plan.digest_of(new_secret()), now)
