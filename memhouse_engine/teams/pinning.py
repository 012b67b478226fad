"""Tying a share to the repositories that its names stand for now, so that no namesake enters it later."""

import msgspec

from memhouse_engine.base.repositories import FOLDER
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.plan import Share
from memhouse_engine.house.scope import Pins, Scope, Selection, matching
from memhouse_engine.ingest import lineage


def pinned(house: House, share: Share, *, same_names: bool = False) -> Share:
    """Pin a share of this member's. One that has pins is returned as it is.

    With `same_names` it gains no session that its names did not select, such as a renamed clone's.
    """
    if share.pins is not None:
        return share
    lineage.link(house)
    return msgspec.structs.replace(share, pins=pins_of(house, share.scope, same_names=same_names))


def pinned_in_both(home: House, team: House, share: Share) -> Share:
    """Pin a share in the team's house to the member's repositories at home too, which may be sent later."""
    lineage.link(home)
    lineage.link(team)
    here = pins_of(home, share.scope)
    there = pins_of(team, share.scope)
    repositories = sorted({*here.repositories, *there.repositories})
    excluded = sorted({*here.excluded, *there.excluded})
    return msgspec.structs.replace(share, pins=Pins(tuple(repositories), tuple(excluded)))


def pins_of(house: House, scope: Scope, *, same_names: bool = False) -> Pins:
    repositories = []
    if scope.project:
        # Two projects of one name are told apart by their folders or hosts.
        wanted = Selection(project=scope.project, folder=scope.folder, host=scope.host).tests()
        repositories = _identities(house, "repository", " AND ".join(wanted))
    elif scope.session:
        repositories = _identities(house, "arrayJoin(entered)", matching("session", scope.session))
    excluded = []
    if scope.without and scope.without.project:
        in_folders = f"{matching('project', scope.without.project)} AND repository != '{FOLDER}'"
        excluded = _identities(house, "repository", in_folders)
    return Pins(tuple(repositories), tuple(excluded), same_names and bool(scope.project))


def _identities(house: House, column: str, condition: str) -> list[str]:
    table = house.table(schema.SESSIONS)
    return house.client.column(
        str, f"SELECT DISTINCT {column} FROM {table} FINAL WHERE {condition} ORDER BY 1"
    )
