"""A member's changes of access on a standalone server. Each is a statement that they run themselves."""

from collections.abc import Iterator
from contextlib import contextmanager

from memhouse_engine.errors import AccessDenied, HouseError, MemhouseError
from memhouse_engine.house.house import House
from memhouse_engine.house.ledger import Ledger, share_entry
from memhouse_engine.house.plan import Account, Share
from memhouse_engine.teams.server import audit, statements
from memhouse_engine.teams.server.inspection import Inspector


class ServerBackend:
    bundled = False
    has_gate = False
    takes_administrator_login = True
    may_sleep = True
    read_log_note = (
        "This is what the server's query log had at the administrator's last `memhouse-tui tidy`."
        " A reader's queries are in that log only if the server makes them be."
    )
    administrator_remedy = "Give --admin-user, or hand the output of `invite --print-sql` to a DBA."

    def __init__(self, house: House) -> None:
        self._house = house
        self._ledger = Ledger(house.client, house.database, house.member)
        self._inspector = Inspector(house.client, house.database)

    def is_member(self, name: str) -> bool:
        if self._inspector.is_role(name):
            cause = f"{name} is a role of the server, and you cannot see who holds it."
            raise MemhouseError(cause, "Share with a member, or with a group of this house: @NAME.")
        return name not in self._ledger.directory().removed and not self._inspector.lacks_tables(name)

    def grant(self, share: Share) -> None:
        with self._explained(share.reader):
            statements.give(self._house.client, self._house.database, share)

    def revoke(self, reader: str, *, keep_exclusions: bool) -> None:
        house = self._house
        held = self._ledger.shares().get(reader)
        # An ended share holds no grant, and its reader may have no login to take one from.
        end = statements.drop_filters if held and held.is_ended and not keep_exclusions else statements.revoke
        with self._explained(reader):
            sql = end(house.database, house.member, reader, keep_exclusions=keep_exclusions)
            statements.run(house.client, sql)
        self._ledger.publish(share_entry(reader, held.ended() if held and keep_exclusions else None))

    def set_password(self, digest: str) -> None:
        self._house.client.command(statements.set_password(Account(self._house.member, digest)))

    def deputy(self) -> None:
        """Return nobody, since a server's second administrator has a login of their own."""

    def repair_remedy(self, statements: str) -> str:
        return f"Have the server's administrator run: {statements}."

    def faults(self) -> Iterator[MemhouseError]:
        return audit.own_login(self._inspector, self._house.member)

    @contextmanager
    def _explained(self, reader: str) -> Iterator[None]:
        try:
            yield
        except AccessDenied as error:
            remedy = (
                f"Ask a DBA for the grants in `memhouse-tui install --print-sql --user {self._house.member}`."
            )
            raise AccessDenied(error.cause, remedy) from None
        except HouseError as error:
            if "UNKNOWN_ROLE" in error.cause or "UNKNOWN_USER" in error.cause:
                raise MemhouseError(f"This house has no member named {reader}.", "Check the name.") from None
            raise
