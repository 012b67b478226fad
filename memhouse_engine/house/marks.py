"""A member's marks as they are stored and read. Only the member can read them, whoever owns the session."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import msgspec

from memhouse_engine.house.house import House
from memhouse_engine.house.schema import MARKS

Kind = Literal["star", "hide", "tag", "title", "note", "message", "search"]


class MarkRow(msgspec.Struct, kw_only=True):
    """One fact. A later row with the same ref, owner, kind and name replaces it."""

    ref: str = ""
    """Empty for a saved search."""
    family: str = ""
    owner: str = ""
    """Empty for the member's own session, so that a backup can be restored under another name."""
    kind: str
    """A `Kind`, or one that a later version added."""
    name: str = ""
    """A tag, a saved search's name, or the `Anchor` of a note on a message, as JSON."""
    value: str = ""
    """Empty once the mark is removed."""
    written: int = 0


class Anchor(msgspec.Struct, frozen=True):
    """The part that a note is on. Its `seq` may change at a rewrite, so that only decides between equals."""

    digest: int
    kind: str
    ts: datetime
    seq: int


@dataclass
class Marks:
    """All that the member has marked on one session."""

    starred: bool = False
    hidden: bool = False
    tags: list[str] = field(default_factory=list)
    """In lower case, sorted."""
    title: str = ""
    note: str = ""
    message_notes: dict[Anchor, str] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """The words that a search should find: the title and every note."""
        return "\n".join(filter(None, (self.title, self.note, *self.message_notes.values())))


def mark_rows(house: House, where: str = "1", params: dict[str, object] | None = None) -> list[MarkRow]:
    """Read the latest row of each fact, removed ones too."""
    sql = f"SELECT * FROM {house.table(MARKS)} FINAL WHERE {where} ORDER BY name"
    return house.client.rows(MarkRow, sql, params)


def all_marks(house: House) -> dict[tuple[str, str], Marks]:
    """Read the marks of every session that has any, by the session's owner and ref."""
    return by_session(house.member, mark_rows(house, "ref != '' AND value != ''"))


def by_session(member: str, rows: Iterable[MarkRow]) -> dict[tuple[str, str], Marks]:
    """Gather rows into the marks of each session, by its owner and ref."""
    found: dict[tuple[str, str], Marks] = {}
    for row in rows:
        if not row.value:
            continue
        marks = found.setdefault((row.owner or member, row.ref), Marks())
        match row.kind:
            case "star":
                marks.starred = True
            case "hide":
                marks.hidden = True
            case "tag":
                marks.tags.append(row.name)
            case "title":
                marks.title = row.value
            case "note":
                marks.note = row.value
            case "message":
                marks.message_notes[msgspec.json.decode(row.name, type=Anchor)] = row.value
    return found
