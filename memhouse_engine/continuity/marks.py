"""Starring, hiding, tagging, retitling and annotating sessions."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.text import one_line
from memhouse_engine.errors import UsageError
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.marks import Anchor, Kind, MarkRow, Marks, by_session, mark_rows
from memhouse_engine.house.rows import later_than, to_millis
from memhouse_engine.house.schema import MARKS
from memhouse_engine.house.segments import live_rows
from memhouse_engine.ingest.mask import Masker
from memhouse_engine.query.sessions.session import Session

TAG_CHARS = 40
TITLE_CHARS = 200
NOTE_CHARS = 4000
_TRUE = "1"
_NOT_IN_TAG = re.compile(r"""[\s,"']|^-""")


@dataclass(frozen=True)
class Change:
    """What to change on a session. None leaves a thing as it is, and an empty text removes it."""

    starred: bool | None = None
    add_tags: Sequence[str] = ()
    remove_tags: Sequence[str] = ()
    title: str | None = None
    note: str | None = None
    seq: int | None = None
    """The message that the note is on. Without it, the note is on the session."""
    hidden: bool | None = None
    """Lists, briefs and digests leave out a hidden session."""


class MessageNote(msgspec.Struct):
    seq: int | None
    """None when a rewrite has taken its message out of the session."""
    note: str


class Marked(msgspec.Struct):
    """A session's marks, under their public JSON keys."""

    ref: str
    starred: bool
    tags: list[str]
    title: str | None
    note: str | None
    message_notes: list[MessageNote]
    hidden: bool


class _PartKey(msgspec.Struct):
    digest: int
    kind: str
    ts: datetime
    ts_estimated: bool
    seq: int


def mark(house: House, sessions: Sequence[Session], change: Change) -> None:
    """Make one change to each of the sessions. Nothing is written if any of it is refused."""
    values: dict[tuple[Kind, str], str] = {}
    if change.starred is not None:
        values["star", ""] = _TRUE if change.starred else ""
    if change.hidden is not None:
        if family := next((session.family for session in sessions if session.ref != session.family), ""):
            raise UsageError("A subagent is listed under its session.", f"Hide that: {one_line(family)}.")
        values["hide", ""] = _TRUE if change.hidden else ""
    for tag in change.remove_tags:
        values["tag", tag_name(tag)] = ""
    for tag in change.add_tags:
        values["tag", _new_tag(house, tag)] = _TRUE
    if change.title is not None:
        values["title", ""] = one_line(storable(house, change.title, "A title", TITLE_CHARS), 2 * TITLE_CHARS)
    rows = [_row(house, s, kind, name, value) for s in sessions for (kind, name), value in values.items()]
    if change.note is not None:
        note = storable(house, change.note, "A note", NOTE_CHARS)
        rows += [row for session in sessions for row in _note_rows(house, session, change.seq, note)]
    write_marks(house, rows)


def remove_stray_notes(house: House, session: Session) -> None:
    """Remove the notes whose messages are no longer in the session."""
    located = _locate(house, session, list(marks_of(house, session).message_notes))
    write_marks(house, [_message_row(house, session, a, "") for a, seq in located.items() if seq is None])


def marks_of(house: House, session: Session) -> Marks:
    rows = mark_rows(house, "ref = {ref:String}", {"ref": session.ref})
    return by_session(house.member, rows).get((session.owner, session.ref), Marks())


def marked(house: House, session: Session) -> Marked:
    """Read a session's marks, with each note on a message at the `seq` that the message has now."""
    marks = marks_of(house, session)
    located = _locate(house, session, list(marks.message_notes))
    notes = [MessageNote(seq, marks.message_notes[anchor]) for anchor, seq in located.items()]
    notes.sort(key=lambda note: session.parts if note.seq is None else note.seq)
    title = marks.title or None
    return Marked(session.ref, marks.starred, marks.tags, title, marks.note or None, notes, marks.hidden)


def tag_name(typed: str) -> str:
    """Normalise a tag for storing and comparing."""
    return unicodedata.normalize("NFKC", typed).strip().removeprefix("#").casefold()


def storable(house: House, text: str, what: str, limit: int) -> str:
    """Trim and mask what the user wrote, or refuse it for its length. `what` starts the message."""
    text = text.strip()
    if len(text) > limit:
        raise UsageError(f"{what} can have {limit:,} characters, and this has {len(text):,}.", "Shorten it.")
    return Masker.of(house.settings).current(house).mask_text(text)


def write_marks(house: House, rows: Sequence[MarkRow]) -> None:
    """Store rows so that they replace those held, even ones from a machine whose clock is ahead."""
    if not rows:
        return
    sql = f"SELECT max(written) FROM {house.table(MARKS)} WHERE ref IN {{refs:Array(String)}}"
    refs = {row.ref for row in rows}
    latest = max(house.client.column(int, sql, {"refs": some})[0] for some in groups(refs))
    written = later_than(latest)
    data = msgspec.json.Encoder().encode_lines(msgspec.structs.replace(r, written=written) for r in rows)
    house.client.insert(house.table(MARKS), list(MARKS.columns), data, "JSONEachRow")


def _new_tag(house: House, typed: str) -> str:
    if storable(house, typed, "A tag", TAG_CHARS) != typed.strip():
        raise UsageError("That tag looks like a secret.", "Choose another.")
    name = tag_name(typed)
    if not name or not name.isprintable() or _NOT_IN_TAG.search(name):
        remedy = "Write one word, such as needs-review, with no comma or quote and no dash at its start."
        raise UsageError(f"{typed!r} cannot be a tag.", remedy)
    return name


def _row(house: House, session: Session, kind: Kind, name: str, value: str) -> MarkRow:
    owner = "" if session.owner == house.member else session.owner
    return MarkRow(ref=session.ref, family=session.family, owner=owner, kind=kind, name=name, value=value)


def _note_rows(house: House, session: Session, seq: int | None, note: str) -> list[MarkRow]:
    if seq is None:
        return [_row(house, session, "note", "", note)]
    noted = marks_of(house, session).message_notes
    anchors = [anchor for anchor, found in _locate(house, session, list(noted)).items() if found == seq]
    if not anchors:
        keys = _part_keys(house, session, f"seq = {seq:d}")
        if not keys:
            remedy = f"They run from 0 to {session.parts - 1}; `memhouse-tui show --json` gives each `seq`."
            raise UsageError(f"{session.ref} has no message {seq}.", remedy)
        anchors = [Anchor(keys[0].digest, keys[0].kind, keys[0].ts, seq)]
    rows = [_message_row(house, session, anchor, "") for anchor in anchors[1:]]
    return [*rows, _message_row(house, session, anchors[0], note)]


def _message_row(house: House, session: Session, anchor: Anchor, note: str) -> MarkRow:
    return _row(house, session, "message", msgspec.json.encode(anchor).decode(), note)


def _locate(house: House, session: Session, anchors: list[Anchor]) -> dict[Anchor, int | None]:
    """Find the `seq` that each anchor's part has now.

    A part's digest changes when it is redacted, and a call's when it moves. Those are found by their time.
    """
    if not anchors:
        return {}
    digests = ", ".join(str(anchor.digest) for anchor in anchors)
    times = ", ".join(str(to_millis(anchor.ts)) for anchor in anchors)
    keys = _part_keys(house, session, f"(digest IN ({digests}) OR toUnixTimestamp64Milli(ts) IN ({times}))")
    return {anchor: _nearest(anchor, keys) for anchor in anchors}


def _nearest(anchor: Anchor, keys: list[_PartKey]) -> int | None:
    same = [key.seq for key in keys if key.digest == anchor.digest]
    alike = [
        key.seq
        for key in keys
        if (key.kind, key.ts) == (anchor.kind, anchor.ts) and (not key.ts_estimated or key.seq == anchor.seq)
    ]
    return min(same or alike, key=lambda seq: abs(seq - anchor.seq), default=None)


def _part_keys(house: House, session: Session, where: str) -> list[_PartKey]:
    sql = (
        f"SELECT digest, kind, ts, ts_estimated, seq FROM {house.table(schema.PARTS, session.owner)} FINAL"
        f" WHERE {live_rows(session.live)} AND {where}"
    )
    return house.client.rows(_PartKey, sql)
