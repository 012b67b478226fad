"""What a member and an administrator can ask of a house, whichever kind it is."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from memhouse_engine.errors import MemhouseError
from memhouse_engine.house.client import Client
from memhouse_engine.house.house import Formats, House
from memhouse_engine.house.ledger import Ledger
from memhouse_engine.house.plan import Account, Groups, HouseAccess, Limits, Share
from memhouse_engine.settings import Settings
from memhouse_engine.teams.bundled.backend import BundledBackend
from memhouse_engine.teams.server.backend import ServerBackend


class Manager(Protocol):
    """Whoever may invite, group and remove members. Each change returns once it is in force."""

    @property
    def client(self) -> Client: ...
    @property
    def database(self) -> str: ...
    @property
    def owner(self) -> str: ...
    @property
    def reaches_every_table(self) -> bool: ...
    def administers(self, settings: Settings) -> bool:
        """Return whether its house is the one that these settings lead to."""

    def formats(self) -> Formats: ...
    def users(self) -> list[str]: ...
    def expires(self, name: str) -> int | None: ...
    def shares(self) -> list[Share]: ...
    def groups(self) -> Groups: ...
    def administrators(self) -> list[str]: ...
    def add(self, account: Account) -> None: ...
    def reissue(self, account: Account) -> None: ...
    def remove(self, name: str) -> None: ...
    def set_group(self, group: str, members: Sequence[str] | None) -> None: ...


class Administrator(Manager, Protocol):
    """A manager whose login reaches every table: a server's administrator, or a bundled house's owner."""

    @property
    def promotion_warning(self) -> str:
        """What a second administrator of this house can do."""

    @property
    def limits_note(self) -> str:
        """What must still be done for limits to apply. It is empty if the house applies them itself."""

    def limits(self) -> Limits: ...
    def set_limits(self, limits: Limits) -> None: ...
    def enforce_quotas(self) -> list[str]: ...
    def administrator_login(self, name: str) -> str:
        """Name the login with which a member would administer. A new one gets `promote`'s digest."""

    def promote(self, name: str, digest: str) -> None: ...
    def demote(self, name: str) -> None: ...
    def purge(self, name: str) -> None: ...
    def read_as_administrator(self, member: str) -> None: ...
    def restore_names(self, *, dry_run: bool = False) -> dict[str, str]: ...
    def finish_deletions(self, house: House) -> None: ...
    def update_read_log(self, member: str) -> None: ...
    def publish_directory(self) -> None: ...
    def faults(self, settings: Settings) -> Iterator[MemhouseError]: ...
    def access(self) -> HouseAccess: ...
    def restore(self, access: HouseAccess) -> list[str]: ...


class Backend(Protocol):
    """What a member may do with their own login. Each change returns once it is in force."""

    bundled: bool
    """For showing which kind of house it is. Decisions go by the abilities below."""
    has_gate: bool
    """Others reach it only through a gate that its owner opens."""
    takes_administrator_login: bool
    """An administrator can log in from any machine, or run our SQL as a DBA."""
    may_sleep: bool
    """It may be suspended while idle, and cost money to wake."""
    read_log_note: str
    """What the list of readers cannot know."""
    administrator_remedy: str
    """How a member gets something done that takes an administrator."""

    def is_member(self, name: str) -> bool: ...
    def grant(self, share: Share) -> None: ...
    def revoke(self, reader: str, *, keep_exclusions: bool) -> None: ...
    def set_password(self, digest: str) -> None: ...
    def deputy(self) -> Manager | None:
        """Return the member's powers, if their own login has been made an administrator's."""

    def repair_remedy(self, statements: str) -> str:
        """Say how to get damaged data parts set aside, which these statements would do."""

    def faults(self) -> Iterator[MemhouseError]:
        """Yield what makes the house unsafe, as far as this login can tell."""


def backend_class(client: Client) -> type[BundledBackend | ServerBackend]:
    return BundledBackend if client.server_settings().is_bundled else ServerBackend


def backend_of(house: House) -> Backend:
    return backend_class(house.client)(house)


def ledger_of(house: House) -> Ledger:
    return Ledger(house.client, house.database, house.member)
