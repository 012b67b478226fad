"""A member's access table: what they have asked for, and what is in force.

Nothing in it grants anything. A member can write any row there, so a reader of it checks each one.
"""

import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import msgspec

from memhouse_engine.errors import AccessDenied, HouseError, HouseUnreachable
from memhouse_engine.house import plan, schema
from memhouse_engine.house.client import Client
from memhouse_engine.house.plan import Account, Digest, Groups, Limits, Share

T = TypeVar("T")

REQUEST_BYTES = 16 << 10
ANSWER_SECONDS = 120

# The keys of what is in force.
MEMBERS = "members"
DIRECTORY = "directory"
_SHARE = "share:"
_MEMBER_STATE = "standing:"

_LIMITS = {"max_execution_time": 10, "max_memory_usage": 200 << 20}


class Revoke(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    reader: str
    keep_exclusions: bool = False
    """Make the share expire and keep it on record, so that its exclusions still bind other shares."""


class Password(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A new password, which also lifts an invitation's expiry."""

    digest: Digest


class Invite(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A new member, or a new invitation for one who has not joined. It takes an administrator."""

    account: Account


class Remove(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The end of a member's login and shares. It takes an administrator."""

    name: str


class Regroup(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A group's new members, or with None its end. It takes an administrator."""

    group: str
    members: tuple[str, ...] | None


Request = Share | Revoke | Password | Invite | Remove | Regroup
KINDS: dict[str, type[Request]] = {
    kind.__name__.lower(): kind for kind in (Share, Revoke, Password, Invite, Remove, Regroup)
}


class PendingRequest(NamedTuple):
    """A request as it was written."""

    id: str
    kind: str
    text: str


class Directory(msgspec.Struct, frozen=True):
    """What every member is told about the house."""

    groups: Groups = {}
    administrators: list[str] = []
    limits: Limits = Limits()
    removed: list[str] = []
    """Those whose tables are there, but who have no login."""
    full: list[str] = []
    """Those who have reached their quota."""


class MemberState(msgspec.Struct, frozen=True):
    """What a bundled house's other administrators are told about a member."""

    expires: int | None
    shares: list[Share]
    """Those that the member has given."""


class ReadLogEntry(msgspec.Struct):
    """On how many days, and when, someone read the member's shared tables."""

    reader: str
    first: int
    last: int
    days: int


def server_time(client: Client) -> int:
    return client.column(int, "SELECT toUnixTimestamp(now())")[0]


def share_entry(reader: str, share: Share | None) -> dict[str, str]:
    """Make the entry that records a share, or with None its end."""
    return {_SHARE + reader.replace(plan.GROUP_SIGN, "group:"): _encode(share) if share else ""}


def members_entry(members: list[str]) -> dict[str, str]:
    return {MEMBERS: _encode(members)}


def directory_entry(directory: Directory) -> dict[str, str]:
    return {DIRECTORY: _encode(directory)}


def member_state_entry(member: str, state: MemberState) -> dict[str, str]:
    return {_MEMBER_STATE + member: _encode(state)}


@dataclass(frozen=True)
class Ledger:
    client: Client
    database: str
    member: str

    @property
    def table(self) -> str:
        return schema.qualified(self.database, self.member, schema.ACCESS)

    def ask(self, request: Request) -> None:
        """Ask the bundled house's keeper for a change, and return once it is in force."""
        id = secrets.token_hex(16)
        self.write(type(request).__name__.lower(), {id: _encode(request)})
        sql = f"SELECT request FROM {self.table} WHERE kind = 'answer' AND id = {{id:String}}"
        deadline = time.monotonic() + ANSWER_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.15)
            with suppress(HouseUnreachable):
                if refusals := self.client.column(str, sql, {"id": id}):
                    if refusals[0]:
                        raise AccessDenied(refusals[0])
                    return
        remedy = "It takes effect when the house gets to it. Run the command again to be sure."
        raise HouseError("The house has not yet applied the change.", remedy)

    def unanswered(self, limit: int) -> list[PendingRequest]:
        """List the keeper's waiting requests, oldest first, less any that `ask` cannot have written."""
        sql = (
            f"SELECT id, kind, request FROM {self.table} WHERE kind IN {{kinds:Array(String)}}"
            f" AND {self._is_waiting} AND length(request) <= {REQUEST_BYTES}"
            f" ORDER BY at, id, kind, request LIMIT {limit:d}"
        )
        return [
            PendingRequest(*row)
            for row in self.client.rows(tuple[str, str, str], sql, {"kinds": list(KINDS)}, _LIMITS)
        ]

    def unanswered_ids(self, kind: str) -> list[str]:
        """List the waiting requests of one kind, oldest first."""
        sql = (
            f"SELECT id FROM {self.table} WHERE kind = {{kind:String}} AND {self._is_waiting} ORDER BY at, id"
        )
        return self.client.column(str, sql, {"kind": kind}, _LIMITS)

    def request(self, id: str, kind: type[T], most_bytes: int) -> T | None:
        """Read one request. It is None if it is too long, or not of this kind."""
        sql = (
            f"SELECT request FROM {self.table} WHERE id = {{id:String}} AND length(request) <= {most_bytes:d}"
            " ORDER BY at LIMIT 1"
        )
        found = self.client.column(str, sql, {"id": id}, _LIMITS)
        return _decode(found[0], kind) if found else None

    @property
    def _is_waiting(self) -> str:
        answered = f"SELECT id FROM {self.table} WHERE kind = 'answer'"
        return f"length(id) = 32 AND match(id, '^[0-9a-f]+$') AND id NOT IN ({answered})"

    def answer(self, refusals: Mapping[str, str]) -> None:
        """Say of each request, by its id, why it was refused. An empty text means that it is in force."""
        self.write("answer", refusals)

    def state(self) -> dict[str, str]:
        """Read the entries that say what is in force."""
        sql = (
            f"SELECT id, argMax(request, at) AS value FROM {self.table} WHERE kind = 'state'"
            " AND at <= now64(6) AND match(id, '^[A-Za-z0-9_:]{1,99}$')"
            f" AND length(request) <= {4 * REQUEST_BYTES}"
            " GROUP BY id HAVING value != '' LIMIT 1000"
        )
        return dict(self.client.rows(tuple[str, str], sql, settings=_LIMITS))

    def publish(self, entries: Mapping[str, str]) -> None:
        """Say what is in force. An empty value removes an entry."""
        self.write("state", entries)

    def shares(self) -> dict[str, Share]:
        """Return the member's own shares, by reader."""
        stored = _entries(self.state(), _SHARE, Share).values()
        return {share.reader: share for share in stored if plan.is_reader(share.reader)}

    def shares_in_force(self) -> dict[str, Share]:
        now = server_time(self.client)
        return {reader: s for reader, s in self.shares().items() if s.is_active(now)}

    def members(self) -> list[str] | None:
        """List the members of a bundled house. A server tells only its administrator, so there it is None."""
        return _decode(self.state().get(MEMBERS, ""), list[str])

    def directory(self) -> Directory:
        return _decode(self.state().get(DIRECTORY, ""), Directory) or Directory()

    def member_states(self) -> dict[str, MemberState]:
        return _entries(self.state(), _MEMBER_STATE, MemberState)

    def readings(self) -> list[ReadLogEntry]:
        """List who is known to have read the member's sessions, the latest first."""
        sql = (
            "SELECT id AS reader, toUnixTimestamp(min(at)) AS first, toUnixTimestamp(max(at)) AS last,"
            f" uniqExact(toDate(at)) AS days FROM {self.table} WHERE kind = 'read'"
            " GROUP BY id ORDER BY last DESC, id LIMIT 1000"
        )
        return self.client.rows(ReadLogEntry, sql, settings=_LIMITS)

    def clear(self) -> None:
        """Empty the table, which takes an administrator."""
        self.client.command(f"TRUNCATE TABLE IF EXISTS {self.table}")

    def write(self, kind: str, entries: Mapping[str, str]) -> None:
        """Add a row of this kind for each id."""
        if entries:
            data = msgspec.json.Encoder().encode_lines((id, kind, text) for id, text in entries.items())
            self.client.insert(self.table, ("id", "kind", "request"), data)


def _entries(state: Mapping[str, str], prefix: str, kind: type[T]) -> dict[str, T]:
    """Decode the entries under a prefix, by the rest of their key, less any that cannot be read."""
    texts = {key.removeprefix(prefix): text for key, text in state.items() if key.startswith(prefix)}
    return {key: entry for key, text in texts.items() if (entry := _decode(text, kind))}


def _encode(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _decode(text: str, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError):
        return None
