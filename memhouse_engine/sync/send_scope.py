"""Choosing which repositories a team's house is sent."""

from collections.abc import Sequence
from typing import NamedTuple

from memhouse_engine.base.repositories import FOLDER
from memhouse_engine.errors import UsageError
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.scope import Scope
from memhouse_engine.query.sessions.catalog import CachedHouse
from memhouse_engine.sync.machines import scoped
from memhouse_engine.sync.registry import Policy
from memhouse_engine.teams.scope_parser import parse_scope

MAX_REPOSITORIES = 200
"""As many as a scope's key takes."""
EXPLANATION = (
    "What you choose is sent with its history. Whoever runs the team's house can read it, and",
    "teammates what you share. Other repositories, and later ones, stay on this machine.",
)


class Repository(NamedTuple):
    identity: str
    project: str
    sessions: int
    chosen: int
    """How many of its sessions the policy sends."""

    @property
    def location(self) -> str:
        return self.identity.removeprefix(FOLDER) or "no folder, as with imported chats"


def repositories(house: House, policy: Policy) -> list[Repository]:
    """List the repositories and other folders in which sessions began, the most recently used first."""
    chosen = policy.condition()
    sql = (
        f"SELECT repository, argMax(project, ended), uniqExact(family), uniqExactIf(family, {chosen})"
        f" FROM {house.table(schema.SESSIONS)} FINAL WHERE ref = family"
        " GROUP BY repository ORDER BY max(ended) DESC, repository"
    )
    return [Repository(*row) for row in house.client.rows(tuple[str, str, int, int], sql)]


def of_repositories(house: House, wanted: Sequence[Repository]) -> Policy:
    if len(wanted) > MAX_REPOSITORIES:
        raise UsageError(f"That is over {MAX_REPOSITORIES} repositories.", "Choose with --only folder=PATH.")
    return (
        scoped(house, Scope(project=tuple(each.identity for each in wanted))) if wanted else Policy(pull=True)
    )


def of_scope(house: House, texts: Sequence[str]) -> Policy:
    return scoped(house, parse_scope(texts, CachedHouse(house).catalog(), house.settings.user_home))
