"""A member's own house and their team's, read as one: own sessions at home, and teammates' at the team's."""

import secrets
from collections.abc import Callable
from typing import TypeVar

from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import schema
from memhouse_engine.house.client import Client, Params
from memhouse_engine.house.house import House, Wait
from memhouse_engine.house.table import Table
from memhouse_engine.house.team_link import TeamLink
from memhouse_engine.house.vocabulary import Lookup

T = TypeVar("T")

_TEAM_DATABASE = f"team_{secrets.token_hex(8)}"
"""Stands for the team's database until a statement is sent. It is random, so no user's text has it."""


class JoinedHouse(House):
    """The member goes by their name in the team, since a teammate may have the one that they have at home.

    It is for reads and marks. A statement may name the tables of one house only: see `House.by_house`.
    """

    def __init__(self, home: House, team: House) -> None:
        self._home = home
        self._link = TeamLink(team)
        super().__init__(home.settings, _RoutingClient(home.client, self._link), team.member)

    @property
    def home(self) -> House:
        return self._home

    @property
    def team(self) -> House:
        return self._link.house

    @property
    def owners(self) -> list[str]:
        return [self.member, *self._link.teammates().names]

    @property
    def team_failure(self) -> MemhouseError | None:
        return self._link.teammates().failure

    @property
    def is_asking_team(self) -> bool:
        return self._link.is_busy

    def table(self, table: Table, owner: str | None = None) -> str:
        if owner and owner != self.member:
            return schema.qualified(_TEAM_DATABASE, owner, table)
        return self._home.table(table)

    def by_house(self, owners: list[str]) -> list[list[str]]:
        own = [owner for owner in owners if owner == self.member]
        teammates = [owner for owner in owners if owner != self.member]
        return [some for some in (own, teammates) if some]

    def keep_vocabulary(self) -> None:
        self._home.keep_vocabulary()

    def lookup(self, owner: str) -> Lookup:
        return self._home.lookup(self._home.member) if owner == self.member else Lookup()

    def check(self) -> None:
        self._link.start_check()
        self._home.check()

    def check_during(self, ask: Callable[[], T]) -> T:
        self._link.start_check()
        return self._home.check_during(ask)

    def read(self, ask: Callable[[], T], wait: Wait) -> T:
        return self._link.read(ask, wait)

    def notices(self) -> list[str]:
        if failure := self._link.known_teammates.failure:
            return [*self._home.notices(), f"Teammates' sessions are left out. {failure}"]
        return self._home.notices() + [str(self.team.why_left_out(name)) for name in self.team.other_formats]


class _RoutingClient(Client):
    """Sends a query that names a teammate's table to the team's house, and all else to the member's own."""

    def __init__(self, home: Client, link: TeamLink) -> None:
        super().__init__(home.locate, home.timeout)
        self._team_link = link

    def rows(self, kind: type[T], sql: str, params: Params = None, settings: Params = None) -> list[T]:
        if _TEAM_DATABASE not in sql:
            with self._team_link.own_request():
                return super().rows(kind, sql, params, settings)
        team = self._team_link.house
        statement = sql.replace(_TEAM_DATABASE, schema.checked(team.database, "database"))
        return self._team_link.request(lambda: team.client.rows(kind, statement, params, settings))
