"""What the team commands print with `--json`, where no engine function returns it whole."""

import msgspec

from memhouse_engine.house.ledger import ReadLogEntry
from memhouse_engine.house.plan import Groups
from memhouse_engine.teams.members import Member
from memhouse_engine.teams.proposal import Proposal
from memhouse_engine.teams.shares import GivenShare, ReceivedShare


class Script(msgspec.Struct):
    sql: str


class PasswordChanged(msgspec.Struct):
    changed: bool
    password: str
    """Where it is kept."""


class Members(msgspec.Struct):
    administrator: bool
    members: list[Member]


class Removed(msgspec.Struct):
    removed: str
    purged: bool


class Demoted(msgspec.Struct):
    demoted: str


class GroupList(msgspec.Struct):
    groups: Groups


class Shares(msgspec.Struct):
    given: list[GivenShare]
    received: list[ReceivedShare]


class Shared(Proposal, kw_only=True):
    shared: bool


class Revoked(msgspec.Struct):
    reader: str
    revoked: bool
    still_through: list[str]
    """The groups through which the reader still gets sessions."""
    sessions: int = 0
    rows: dict[str, int] = {}


class Lifted(msgspec.Struct):
    lifted: str


class Muted(msgspec.Struct):
    owner: str
    muted: bool


class Readings(msgspec.Struct):
    readers: list[ReadLogEntry]


def joined(*parts: msgspec.Struct) -> dict[str, object]:
    """Put the fields of several structs in one object."""
    return {name: value for part in parts for name, value in msgspec.structs.asdict(part).items()}
