"""Choosing sessions by what they did: `wrote:`, `commit:`, and the writers among those that `file:` finds."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Protocol

from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.table import Table
from memhouse_engine.query.language.parser import Filter
from memhouse_engine.query.sessions.loader import with_relatives, with_rows
from memhouse_engine.query.sessions.session import Family, Key, Session


class Action(Protocol):
    """A call that changed a file or made a commit."""

    session: Session
    seq: int


Actions = dict[Key, list[Action]]
"""By the head of the family that did them, in order of time."""


class Trace(NamedTuple):
    """A row that a session may have left in a table. It need not be live, so it only narrows a search."""

    table: Table
    where: str


def trace_of(wanted: Filter) -> Trace:
    """Describe the rows of the families that may have done what a `wrote:` or `commit:` filter names."""
    from memhouse_engine.query.changes.summary import hash_condition, path_condition

    if wanted.key == "wrote":
        return Trace(schema.CHANGES, path_condition(wanted.values))
    return Trace(schema.COMMANDS, hash_condition(wanted.values))


def left_by(house: House, owner: str, traces: Iterable[Trace]) -> str:
    """Build the condition that a session's row is of a family that left every one of some traces."""
    left = (with_relatives(house, owner, with_rows(house, owner, *trace)) for trace in traces)
    return " AND ".join(left) or "1"


def doing(house: House, families: Sequence[Family], wanted: Filter) -> Actions:
    """Find what some families did that a `wrote:` or `commit:` filter names, negated or not."""
    from memhouse_engine.query.changes.summary import committers, writers

    find = writers if wanted.key == "wrote" else committers
    return _by_family(families, find(house, _members(families), wanted.values))


def writing(house: House, families: Sequence[Family], fragments: Collection[str]) -> Actions:
    """Find the applied edits to files whose path holds one of the fragments."""
    from memhouse_engine.query.changes.summary import edits_naming

    return _by_family(families, edits_naming(house, _members(families), fragments))


def _members(families: Iterable[Family]) -> list[Session]:
    return [member for family in families for member in family.members]


def _by_family(families: Iterable[Family], actions: Iterable[Action]) -> Actions:
    heads = {member.key: family.head.key for family in families for member in family.members}
    found: Actions = {}
    for action in actions:
        found.setdefault(heads[action.session.key], []).append(action)
    return found
