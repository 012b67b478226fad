"""A member's changes of access on a bundled house. Each is a request to its keeper."""

from collections.abc import Iterator, Sequence

from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import schema
from memhouse_engine.house.house import Formats, House
from memhouse_engine.house.ledger import Invite, Ledger, Password, Regroup, Remove, Revoke
from memhouse_engine.house.plan import Account, Groups, Share
from memhouse_engine.settings import Settings


class Deputy:
    """A second administrator. It has only the member's own login, so it reads only what is shared."""

    reaches_every_table = False

    def __init__(self, house: House) -> None:
        self.client = house.client
        self.database = house.database
        self._ledger = Ledger(house.client, house.database, house.member)

    @property
    def owner(self) -> str:
        return self.users()[0]

    def administers(self, settings: Settings) -> bool:
        return True

    def formats(self) -> Formats:
        """List everyone's table of sessions, which this login cannot see for itself."""
        names = [*self.users(), *self._ledger.directory().removed]
        return {schema.place(self.database, name, schema.SESSIONS): schema.FORMAT for name in names}

    def users(self) -> list[str]:
        return self._ledger.members() or []

    def expires(self, name: str) -> int | None:
        state = self._ledger.member_states().get(name)
        return state.expires if state else None

    def shares(self) -> list[Share]:
        return [share for state in self._ledger.member_states().values() for share in state.shares]

    def groups(self) -> Groups:
        return self._ledger.directory().groups

    def administrators(self) -> list[str]:
        return self._ledger.directory().administrators

    def add(self, account: Account) -> None:
        self._ledger.ask(Invite(account))

    def reissue(self, account: Account) -> None:
        self._ledger.ask(Invite(account))

    def remove(self, name: str) -> None:
        self._ledger.ask(Remove(name))

    def set_group(self, group: str, members: Sequence[str] | None) -> None:
        self._ledger.ask(Regroup(group, None if members is None else tuple(members)))


class BundledBackend:
    bundled = True
    has_gate = True
    takes_administrator_login = False
    may_sleep = False
    read_log_note = (
        "Any query through the gate counts, a search too. Reads on the house's own machine are not seen."
    )
    administrator_remedy = "Ask its owner to do this on the machine that runs it."

    def __init__(self, house: House) -> None:
        self._house = house
        self._ledger = Ledger(house.client, house.database, house.member)

    def is_member(self, name: str) -> bool:
        return name in (self._ledger.members() or ())

    def grant(self, share: Share) -> None:
        self._ledger.ask(share)

    def revoke(self, reader: str, *, keep_exclusions: bool) -> None:
        self._ledger.ask(Revoke(reader, keep_exclusions))

    def set_password(self, digest: str) -> None:
        self._ledger.ask(Password(digest))

    def deputy(self) -> Deputy | None:
        return Deputy(self._house) if self._house.member in self._ledger.directory().administrators else None

    def repair_remedy(self, statements: str) -> str:
        return "Run `memhouse-tui doctor --repair` on the machine that serves the house."

    def faults(self) -> Iterator[MemhouseError]:
        """Yield none, since the keeper writes every grant and filter anew at each start."""
        yield from ()
