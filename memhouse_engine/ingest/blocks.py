"""The record of erasures, which keeps forgotten sessions and redacted texts out of every house.

It is kept both in the house's meta table and in the home. Each entry has a time, and the later entry under a
key wins, so records merge in any order.
"""

import hashlib
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec

from memhouse_engine.base.files import write_private
from memhouse_engine.base.locks import locked
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.secrets.redactions import Fingerprint, Redactions

T = TypeVar("T")

FILE = "erasures.json"
FORGOTTEN = "forgotten:"
REDACTED = "redacted:"
ERASED_SEARCH = "erased-search:"
PREFIXES = (FORGOTTEN, REDACTED, ERASED_SEARCH)
OPENING_PARTS = 20
OPENING_CHARACTERS = 200


class Block(msgspec.Struct, omit_defaults=True):
    """A forgotten ref, with enough to tell its source from another with the same id. It holds no text."""

    family: str
    """The session that was named. Its subagents are blocked and freed with it."""
    at: float
    birth: str = ""
    """A later session that reuses the id has another, and is shipped."""
    paths: list[str] = []
    """The `short_hash` of each path that it was shipped from, and of that path's folder."""
    opening: list[str] = []
    """The `part_hash` of its first parts, in every version."""
    parts: int = 0
    """The length of its shortest copy."""
    ancestors: list[str] = []
    """The sessions whose history it repeated. A fork of it that is shipped later repeats them too."""


class ErasedSearch(msgspec.Struct):
    """A saved search that quoted something erased. Its name may do so too, and is kept as a hash."""

    salt: str
    name_hash: str
    written: int
    """Its last version. A search that is saved under the same name later is kept."""

    @classmethod
    def of(cls, name: str, written: int) -> "ErasedSearch":
        salt = secrets.token_hex(16)
        return cls(salt, short_hash(salt + name), written)

    def covers(self, name: str, written: int) -> bool:
        return written <= self.written and short_hash(self.salt + name) == self.name_hash


class MetaRow(msgspec.Struct, frozen=True):
    key: str
    value: str
    """Empty once the erasure is undone."""
    written: datetime

    def __post_init__(self) -> None:
        # A server whose settings are fixed may write the time without its zone.
        msgspec.structs.force_setattr(
            self, "written", self.written.replace(tzinfo=self.written.tzinfo or UTC)
        )

    def wins_over(self, other: "MetaRow | None") -> bool:
        """The later one wins and, at the same time, an erasure wins over an undo."""
        return other is None or (self.written, self.value) > (other.written, other.value)


@dataclass(frozen=True)
class Erasures:
    entries: Mapping[str, MetaRow] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Iterable[MetaRow]) -> "Erasures":
        """Keep the winning entry under each key, and ignore rows that are not erasures."""
        entries: dict[str, MetaRow] = {}
        for row in rows:
            if row.key.startswith(PREFIXES) and row.wins_over(entries.get(row.key)):
                entries[row.key] = row
        return cls(entries)

    def __or__(self, other: "Erasures") -> "Erasures":
        return Erasures.of([*self.entries.values(), *other.entries.values()])

    def missing_from(self, other: "Erasures") -> list[MetaRow]:
        return [row for key, row in self.entries.items() if row.wins_over(other.entries.get(key))]

    @cached_property
    def sessions(self) -> dict[str, Block]:
        """The forgotten sessions, by ref."""
        return self._decoded(FORGOTTEN, Block)

    @cached_property
    def redactions(self) -> Redactions:
        return Redactions(frozenset(self._decoded(REDACTED, Fingerprint).values()))

    def covers_search(self, name: str, written: int) -> bool:
        """Return whether this version of a saved search was erased."""
        return any(search.covers(name, written) for search in self._searches)

    @cached_property
    def _searches(self) -> list[ErasedSearch]:
        return list(self._decoded(ERASED_SEARCH, ErasedSearch).values())

    def digest(self, prefix: str) -> str:
        """Identify the erasures of one kind. It is empty if there are none."""
        rows = [row for key, row in sorted(self.entries.items()) if key.startswith(prefix) and row.value]
        return hashlib.sha256(msgspec.json.encode(rows)).hexdigest() if rows else ""

    def _decoded(self, prefix: str, kind: type[T]) -> dict[str, T]:
        return {
            key.removeprefix(prefix): msgspec.json.decode(row.value, type=kind)
            for key, row in self.entries.items()
            if key.startswith(prefix) and row.value
        }


NO_ERASURES = Erasures()


def short_hash(text: str, digits: int = 8) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:digits]


def part_hash(text: str, ts: int | None) -> str:
    """Hash the start of a part to 16 bits: enough to recognise several parts, too few to recover one."""
    return short_hash(f"{ts} {text[:OPENING_CHARACTERS]}", 4)


def in_house(house: House) -> Erasures:
    params = {f"p{number}": prefix for number, prefix in enumerate(PREFIXES)}
    wanted = " OR ".join(f"startsWith(key, {{{name}:String}})" for name in params)
    sql = f"SELECT key, value, written FROM {house.table(schema.META)} FINAL WHERE {wanted}"
    return Erasures.of(house.client.rows(MetaRow, sql, params))


def in_home(home: Path) -> Erasures:
    try:
        return Erasures.of(msgspec.json.decode((home / FILE).read_bytes(), type=list[MetaRow]))
    except FileNotFoundError:
        return NO_ERASURES
    except ValueError as error:
        cause = f"{home / FILE}, the record of what you have erased, is damaged."
        raise MemhouseError(cause, "Delete it. The next pass copies it from the house again.") from error


def in_force(house: House) -> Erasures:
    """Read the erasures that hold for this machine's own member, and write nothing."""
    return in_house(house) | in_home(house.settings.home)


def add_to_house(house: House, erasures: Erasures) -> Erasures:
    """Merge erasures into any member's meta table, and return all that it then has."""
    held = in_house(house)
    if missing := erasures.missing_from(held):
        data = msgspec.json.Encoder().encode_lines(missing)
        house.client.insert(house.table(schema.META), list(schema.META.columns), data, "JSONEachRow")
    return held | erasures


def add_to_home(home: Path, erasures: Erasures) -> Erasures:
    """Merge erasures into the home's file, and return all that it then has."""
    held = in_home(home)
    if not erasures.missing_from(held):
        return held
    with locked(home / "erasures.lock", "an erasure"):
        merged = in_home(home) | erasures
        write_private(home / FILE, msgspec.json.encode(list(merged.entries.values())))
    return merged


def exchange(house: House, arriving: Erasures = NO_ERASURES) -> Erasures:
    """Give the home and its own member's house each other's erasures, and `arriving`."""
    home = house.settings.home
    merged = add_to_house(house, add_to_home(home, arriving))
    return add_to_home(home, merged)


def record(house: House, changes: Mapping[str, msgspec.Struct | None]) -> Erasures:
    """Record erasures by key, or with None their undoing. They win over all that is known, on any clock."""
    known = in_force(house).entries
    earlier = (known[key].written + timedelta(microseconds=1) for key in changes if key in known)
    now = max([datetime.now(UTC), *earlier])
    values = {key: msgspec.json.encode(value).decode() if value else "" for key, value in changes.items()}
    return exchange(house, Erasures.of(MetaRow(key, value, now) for key, value in values.items()))
