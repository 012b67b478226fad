"""A member's view of a house whose tables have been checked."""

import time
import uuid
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Literal, TypeVar

import msgspec

from memhouse_engine import __version__
from memhouse_engine.base.parallel import on_daemon_thread
from memhouse_engine.errors import REPAIR, Damaged, MemhouseError, OutcomeUnknown
from memhouse_engine.house import schema
from memhouse_engine.house.client import Client
from memhouse_engine.house.table import Table
from memhouse_engine.house.vocabulary import Lookup, Vocabulary
from memhouse_engine.settings import Settings

T = TypeVar("T")

Wait = Literal["never", "briefly", "long"]
"""How long a read waits for teammates who are in another house than the member's own sessions."""

Formats = Mapping[tuple[str, str], int | None]
"""The format of each table, by its database and name. A table that is not ours has None."""

HOUSE_ID = "house_id"

MUTED = "muted/"
"""The prefix of the meta entries that name the teammates whose shares a member has muted."""

DAMAGED = "damaged/"
"""The prefix of the meta entries that name the member's tables in which damage was found."""

CHECK_DELAY_SECONDS = 0.006
"""A read starts with a few short statements, which a check beside them would make twice as slow."""

_NEEDED_TO_READ = [table for table in schema.TABLES if table.shared]


class NotSetUp(MemhouseError):
    """The server answers, but this member has no tables on it."""


class WrongFormat(MemhouseError):
    """The tables belong to another program, or to another version of this one."""


@dataclass
class House:
    settings: Settings
    client: Client
    member: str
    _owners: list[str] = field(default_factory=list)
    other_formats: dict[str, int] = field(default_factory=dict)
    """The teammates left out of `owners` because their tables have another format, and that format."""
    muted: list[str] = field(default_factory=list)
    """The teammates left out of `owners` because this member has muted their share."""
    damaged: list[str] = field(default_factory=list)
    """The suffixes of the member's tables that are known to be damaged, and have not been repaired."""
    _vocabulary: Vocabulary | None = field(default=None, init=False)

    @property
    def owners(self) -> list[str]:
        """Whose sessions this member can read, their own first, as of the last `check`."""
        return self._owners

    @property
    def home(self) -> "House":
        """The house that has the member's own sessions. Only a `JoinedHouse` gives another than itself."""
        return self

    @property
    def team(self) -> "House":
        """The house that has teammates' sessions, the shares and the other members."""
        return self

    @property
    def team_failure(self) -> MemhouseError | None:
        """Why a team's house that is kept apart could not be read."""
        return None

    @property
    def is_asking_team(self) -> bool:
        return False

    @property
    def database(self) -> str:
        return self.settings.database

    @property
    def url(self) -> str:
        return self.client.locate().url

    def table(self, table: Table, owner: str | None = None) -> str:
        """Return a table's name, ready for SQL."""
        return schema.qualified(self.database, owner or self.member, table)

    def by_house(self, owners: list[str]) -> list[list[str]]:
        """Group owners so that one statement may name the tables of each group."""
        return [owners] if owners else []

    def read(self, ask: Callable[[], T], wait: Wait) -> T:
        """Run a read of several owners. A `JoinedHouse` leaves out teammates if their house is away."""
        return ask()

    def keep_vocabulary(self) -> None:
        """Make searches quicker, at a cost that only a process which makes many of them earns back."""
        self._vocabulary = Vocabulary(self.client, self.database, self.member)

    def lookup(self, owner: str) -> Lookup:
        """Bring an owner's cached tokens up to date. A teammate's dictionary may be closed."""
        return Lookup(self._vocabulary.current() if self._vocabulary and owner == self.member else None)

    def formats(self) -> Formats:
        return table_formats(self.client, self.database)

    def check(self) -> None:
        """Refuse tables that are missing or not in our format, and learn who shares theirs."""
        formats = self.formats()
        places = [schema.place(self.database, self.member, table) for table in schema.TABLES]
        for place in places:
            check_format(".".join(place), formats.get(place, schema.FORMAT))
        if missing := [place for place in places if place not in formats]:
            _, name = missing[0]
            remedy = "Run `memhouse-tui install`, or ask the administrator for an invitation."
            raise NotSetUp(f"{self.url} has no table {name} that {self.member} can use.", remedy)
        try:
            notes = self._meta_under([DAMAGED, MUTED])
        except Damaged:
            notes = {DAMAGED + schema.META.suffix: "found"}
        self.damaged = sorted(_under(DAMAGED, notes))
        self._find_teammates(formats, _under(MUTED, notes))

    def check_during(self, ask: Callable[[], T]) -> T:
        """Run a read beside a `check`, and again in the rare case that the check finds a change."""
        assumed = self.owners, self.notices()

        def check_soon() -> None:
            time.sleep(CHECK_DELAY_SECONDS)
            self.check()

        check = on_daemon_thread(check_soon)
        try:
            answer = ask()
        finally:
            check.result()  # Its error says more than the read's.
        return answer if assumed == (self.owners, self.notices()) else ask()

    def _find_teammates(self, formats: Formats, muted: Collection[str]) -> None:
        teammates = [
            owner for owner in table_owners(formats) if schema.is_name(owner) and owner != self.member
        ]
        readable = []
        other_formats = {}
        for owner in teammates:
            if owner in muted:
                continue
            found = [formats.get(schema.place(self.database, owner, table)) for table in _NEEDED_TO_READ]
            if all(number == schema.FORMAT for number in found):
                readable.append(owner)
            elif others := [number for number in found if number and number != schema.FORMAT]:
                other_formats[owner] = others[0]
        self._owners = [self.member, *readable]
        self.muted = [owner for owner in teammates if owner in muted]
        self.other_formats = other_formats

    def notices(self) -> list[str]:
        """Say, in a sentence each, why a read may be missing something, as of the last `check`."""
        notices = [str(self.why_left_out(teammate)) for teammate in self.other_formats]
        if self.damaged:
            notices.insert(0, f"The house is damaged, so sessions may be missing or cut short. {REPAIR}")
        return notices

    def why_left_out(self, teammate: str) -> WrongFormat:
        """Explain why one of `other_formats` is not among the `owners`."""
        found = self.other_formats[teammate]
        cause = (
            f"{teammate}'s sessions are left out: their tables are in format {found}, not {schema.FORMAT}."
        )
        if found > schema.FORMAT:
            return WrongFormat(cause, "Run `memhouse-tui update`.")
        return WrongFormat(cause, "Ask the house's administrator to run `memhouse-tui migrate`.")

    @cached_property
    def id(self) -> str:
        """Identify this member's tables, so that what went to others is never taken as shipped here."""
        if stored := self.meta(HOUSE_ID):
            return stored[""]
        self.set_meta({HOUSE_ID: str(uuid.uuid4())})
        return self.meta(HOUSE_ID)[""]

    def meta(self, prefix: str) -> dict[str, str]:
        """Return the entries under a prefix, by the rest of their key."""
        return _under(prefix, self._meta_under([prefix]))

    def _meta_under(self, prefixes: list[str]) -> dict[str, str]:
        """An entry is removed by giving it an empty value."""
        starts = {f"p{number}": prefix for number, prefix in enumerate(prefixes)}
        wanted = " OR ".join(f"startsWith(key, {{{name}:String}})" for name in starts)
        sql = f"SELECT key, value FROM {self.table(schema.META)} FINAL WHERE {wanted}"
        return {key: value for key, value in self.client.rows(tuple[str, str], sql, starts) if value}

    def set_meta(self, entries: dict[str, str]) -> None:
        data = msgspec.json.Encoder().encode_lines(entries.items())
        self.client.insert(self.table(schema.META), ("key", "value"), data)

    def record(self, kind: str, **detail: object) -> None:
        """Add to the audit trail."""
        event = (kind, self.settings.host, msgspec.json.encode(detail).decode())
        insert = partial(self.client.insert, self.table(schema.EVENTS), ("kind", "host", "detail"))
        try:
            insert(msgspec.json.encode(event), repeatable=False)
        except OutcomeUnknown:  # The table has no key that would make a second row replace the first.
            if not self._just_recorded(event):
                insert(msgspec.json.encode(event), repeatable=False)

    def _just_recorded(self, event: tuple[str, str, str]) -> bool:
        sql = f"SELECT kind, host, detail FROM {self.table(schema.EVENTS)} WHERE at > now() - 300"
        return event in self.client.rows(tuple[str, str, str], sql)


def _under(prefix: str, entries: Mapping[str, str]) -> dict[str, str]:
    return {key.removeprefix(prefix): value for key, value in entries.items() if key.startswith(prefix)}


def table_formats(client: Client, database: str) -> Formats:
    """Find the format of each table that this login sees."""
    sql = "SELECT database, name, comment FROM system.tables WHERE database IN {databases:Array(String)}"
    listing = client.rows(tuple[str, str, str], sql, {"databases": [database, f"{database}_archive"]})
    return {(found_in, name): schema.format_of(comment) for found_in, name, comment in listing}


def table_owners(formats: Formats) -> list[str]:
    """List the members who have tables of ours, in any format."""
    ours = (name for (_, name), found in formats.items() if found and name.endswith("_sessions"))
    return sorted({name.removesuffix("_sessions") for name in ours})


def outdated_owners(formats: Formats) -> list[str]:
    """List the members who have any table in an older format."""
    names = {name for (_, name), found in formats.items() if found and found < schema.FORMAT}
    return [
        owner
        for owner in table_owners(formats)
        if schema.is_name(owner) and any(f"{owner}_{table.suffix}" in names for table in schema.TABLES)
    ]


def check_format(table: str, found: int | None) -> None:
    if found is None:
        remedy = "Set MEMHOUSE_DB to another database. `memhouse-tui import memhouse` reads a Node memhouse."
        raise WrongFormat(f"{table} exists, but memhouse-tui did not make it.", remedy)
    if found != schema.FORMAT:
        remedy = "Run `memhouse-tui update`." if found > schema.FORMAT else "Run `memhouse-tui migrate`."
        ours = f"memhouse-tui {__version__} uses format {schema.FORMAT}"
        raise WrongFormat(f"{table} is in format {found}; {ours}.", remedy)
