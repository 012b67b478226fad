"""Administering the bundled house from its owner's account: change the roster, and wait for the restart."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec

from memhouse_engine.base.files import write_private
from memhouse_engine.base.processes import wait_until
from memhouse_engine.bundled.launch import START_SECONDS, BundledHouse
from memhouse_engine.bundled.roster import Roster, editing
from memhouse_engine.errors import HouseError, MemhouseError
from memhouse_engine.house import plan, quota
from memhouse_engine.house.client import Client
from memhouse_engine.house.house import Formats, House, table_formats, table_owners
from memhouse_engine.house.ledger import Ledger
from memhouse_engine.house.plan import Account, Groups, HouseAccess, Limits, Share
from memhouse_engine.settings import Settings


class BundledAdministrator:
    reaches_every_table = True
    promotion_warning = (
        "They will be able to invite and remove members, and to put anyone in a group, themselves too."
    )
    limits_note = ""

    def __init__(self, settings: Settings) -> None:
        self.house = BundledHouse(settings)
        self.folder = self.house.folder
        self.database = settings.database
        self.client = Client(lambda: self.house.endpoint(admin=True))
        self.owner = self.house.endpoint().user

    def administers(self, settings: Settings) -> bool:
        return not settings.url

    def formats(self) -> Formats:
        return table_formats(self.client, self.database)

    def users(self) -> list[str]:
        return [self.owner, *Roster.load(self.folder).accounts]

    def expires(self, name: str) -> int | None:
        account = Roster.load(self.folder).accounts.get(name)
        return account.expires if account else None

    def shares(self) -> list[Share]:
        return Roster.load(self.folder).shares

    def groups(self) -> Groups:
        return Roster.load(self.folder).groups

    def administrators(self) -> list[str]:
        return Roster.load(self.folder).administrators

    def limits(self) -> Limits:
        return Roster.load(self.folder).limits

    def add(self, account: Account) -> None:
        adopts = account.name in table_owners(self.formats())
        # Adopted tables may hold what their last member asked for.
        Ledger(self.client, self.database, account.name).clear()
        with self._changing() as roster:
            roster.accounts[account.name] = account
            if adopts:
                roster.adopted = sorted({*roster.adopted, account.name})

    def reissue(self, account: Account) -> None:
        with self._changing() as roster:
            roster.accounts[account.name] = account

    def remove(self, name: str) -> None:
        with self._changing() as roster:
            roster.remove(name)

    def purge(self, name: str) -> None:
        for statement in plan.drop_tables(self.database, name):
            self.client.command(statement)
        with self._changing() as roster:
            roster.shares = [share for share in roster.shares if share.owner != name]
            roster.revision += 1  # The keeper learns only at a restart that the name is free.

    def set_group(self, group: str, members: Sequence[str] | None) -> None:
        with self._changing() as roster:
            roster.set_group(group, members)

    def administrator_login(self, name: str) -> str:
        """Return the member's own login, since the keeper checks who asks."""
        return name

    def promote(self, name: str, digest: str) -> None:
        with self._changing() as roster:
            roster.administrators = sorted({*roster.administrators, name})

    def demote(self, name: str) -> None:
        with self._changing() as roster:
            roster.administrators = [member for member in roster.administrators if member != name]

    def set_limits(self, limits: Limits) -> None:
        full = quota.full_members(self.client, self.database, self.users(), limits)
        with self._changing() as roster:
            roster.limits = limits
            roster.full = full

    def enforce_quotas(self) -> list[str]:
        """Let only the members who have room add sessions, and return the others."""
        self.set_limits(self.limits())
        return Roster.load(self.folder).full

    def read_as_administrator(self, member: str) -> None:
        """Do nothing, since no filter binds this login and no member can write one."""

    def restore_names(self, *, dry_run: bool = False) -> dict[str, str]:
        """Find none, since no member can rename their login."""
        return {}

    def finish_deletions(self, house: House) -> None:
        """Do nothing, since members delete their own rows at once."""

    def update_read_log(self, member: str) -> None:
        """Do nothing, since the gate notes each read as it happens."""

    def publish_directory(self) -> None:
        """Do nothing, since the keeper publishes it at each start."""

    def faults(self, settings: Settings) -> Iterator[MemhouseError]:
        """Yield none, since the keeper writes every grant and filter anew at each start."""
        yield from ()

    def access(self) -> HouseAccess:
        roster = Roster.load(self.folder)
        own = Account(self.owner, plan.digest_of(self.folder.identity().password))
        accounts = {account.name: account.salted() for account in (own, *roster.accounts.values())}
        return HouseAccess(accounts, roster.shares, roster.groups, roster.administrators, roster.limits)

    def restore(self, access: HouseAccess) -> list[str]:
        """Add what the house lacks of `access`, and return what is left for a person to do."""
        missing = plan.restoration(access, self.access(), time.time())
        names = [plan.member_name(account.name) for account in missing.accounts]
        for name in names:
            Ledger(self.client, self.database, name).clear()
        with self._changing() as roster:
            roster.accounts |= dict(zip(names, missing.accounts, strict=True))
            roster.adopted = sorted({*roster.adopted, *names})
            roster.administrators += [name for name in names if name in access.administrators]
            for group, members in missing.groups.items():
                roster.set_group(group, members)
            for share in missing.shares:
                roster.set_share(share.owner, share.reader, share)
            if roster.limits == Limits():
                roster.limits = access.limits
        return missing.left_to_do

    def set_owner_password(self, password: str) -> None:
        identity = msgspec.structs.replace(self.folder.identity(), password=password)
        with self._changing() as roster:
            write_private(self.folder.identity_file, msgspec.json.encode(identity))
            roster.revision += 1

    @contextmanager
    def _changing(self) -> Iterator[Roster]:
        with editing(self.folder) as roster:
            yield roster

        def in_force() -> bool:
            self.house.endpoint()
            return (running := self.house.running()) is not None and running.revision >= roster.revision

        if not wait_until(in_force, START_SECONDS):
            remedy = "Run `memhouse-tui stop`; it is applied when the house next starts."
            raise HouseError("The bundled house has not applied the change.", remedy)
