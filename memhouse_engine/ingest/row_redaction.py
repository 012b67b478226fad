"""Taking a text out of stored rows, in place, so that the session gains no epoch.

A member can only insert and delete. So a clean row is inserted under the old one's key, and the old one is
then deleted by a column in which the two differ. Whenever this is killed, one of them is there.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial
from typing import Any

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.editors.kit.transcript import Part
from memhouse_engine.house import deletion, rows, schema
from memhouse_engine.house.folding import FOLDED_COLUMNS, refolded
from memhouse_engine.house.house import House
from memhouse_engine.house.keys import Key
from memhouse_engine.house.table import Table
from memhouse_engine.ingest import row_binary, stored
from memhouse_engine.ingest.activity.rebuild import rebuild
from memhouse_engine.ingest.archive_redaction import ArchiveSurvey, scrub_archive, survey_archive
from memhouse_engine.secrets.eraser import Eraser

Row = dict[str, Any]
Edit = Callable[[Table, Row], Row]
"""Gives the columns of a row that must change, with their new values."""

NAMING_COLUMNS = frozenset(
    {"ref", "family", "batch", "native_id", "birth", "source", "parent", "forked_from", "path", "call_id"}
)
"""They say which session or call a row is of, and are never rewritten."""
_ALSO_TEXT = frozenset({"branch", "folders", "cwds"})
STALE = "stale-derived:"
"""By family, in the house's meta: its derived rows must be made again, though a killed run may have begun."""
INSERT_ROWS = 100_000
INSERT_BYTES = 16 << 20

_OF_FAMILIES = "family IN {families:Array(String)}"


@dataclass
class Survey:
    """Where the text is."""

    refs: dict[str, set[str]] = field(default_factory=dict)
    """By table, the sessions with a row that holds it. A row of no session counts under the empty ref."""
    rows: Counter[str] = field(default_factory=Counter)
    """By table. A part that several hosts or versions have counts once."""
    families: set[str] = field(default_factory=set)
    archive: ArchiveSurvey = field(default_factory=ArchiveSurvey)

    @property
    def is_clean(self) -> bool:
        return not (self.refs or self.families or self.archive.dirty)


def survey(house: House, eraser: Eraser, families: Collection[str] | None = None) -> Survey:
    """Look in every kept row, replaced ones too, or only in those of some families."""
    found = Survey(families=set(house.meta(STALE)))
    chosen = "1" if families is None else _OF_FAMILIES
    params: dict[str, object] = {"families": list(families or ())}
    for table in _editable_tables(house):
        keys = [name for name in ("ref", "family", "seq") if name in table.columns]
        where = chosen if "family" in keys else "1"
        sql = (
            f"SELECT {', '.join(keys + _text_columns(table.suffix))} FROM {house.table(table)} WHERE {where}"
        )
        dirty = {
            (row.get("ref", ""), row.get("family", ""), row.get("seq"))
            for row in stored.rows(house, Row, sql, params)
            if redacted_columns(eraser, table, row)
        }
        if dirty:
            found.refs[table.suffix] = {ref for ref, _, _ in dirty}
            found.rows[table.suffix] = len(dirty)
            found.families.update(family for _, family, _ in dirty if family)
    sources = {row.source: row.family for row in rows.session_rows(house, chosen, params)}
    found.archive = survey_archive(house, eraser, None if families is None else list(sources))
    found.families.update(sources.get(source, source) for source in found.archive.dirty)
    return found


def scrub(house: House, eraser: Eraser, found: Survey) -> None:
    """Take the text out of the places that a survey found."""
    edit_rows(house, partial(redacted_columns, eraser), found.refs, found.families)
    masked = scrub_archive(house, eraser, found.archive.dirty)
    refresh(house, found.families, masked)


def redacted_columns(eraser: Eraser, table: Table, row: Row) -> Row:
    """Return those of a row's columns that hold a redacted text, with the text masked."""
    changed = {}
    for name in _text_columns(table.suffix):
        erased = eraser.erased_title if name == "title" else eraser.erased
        clean = [*map(erased, row[name])] if isinstance(row[name], list) else erased(row[name])
        if clean != row[name]:
            changed[name] = clean
    return changed


def edited(table: Table, row: Row, changes: Row) -> Row:
    """Apply changes to a row, and compute again the columns that follow from them."""
    row = refolded(row | changes)
    if table is not schema.PARTS:
        return row
    ts = None if row["ts_estimated"] else rows.to_millis(datetime.fromisoformat(row["ts"]))
    part = msgspec.convert(row | {"ts": ts}, Part)
    return row | {"digest": row_binary.part_body(part)[0]}


def edit_rows(
    house: House, edit: Edit, refs: Mapping[str, Collection[str]], families: Collection[str]
) -> None:
    """Edit the kept rows of these sessions, by table. `refresh` must follow for the same families."""
    if families:
        house.set_meta({STALE + family: "1" for family in families})
    for table in _editable_tables(house):
        for some in groups(refs.get(table.suffix, ())):
            _replace_rows(house, edit, table, some)


def refresh(house: House, families: Collection[str], masked: Mapping[tuple[str, str, str], int]) -> None:
    """Derive these families' rows anew, and write their session rows so that readers load them again."""
    for some in groups(families):
        # All of them, since a derived row need not hold a text to give it away.
        for table in deletion.erasable_tables(house):
            if table.role == "derived":
                deletion.delete(house, table, ["family"], [(family,) for family in some])
        copies = rows.session_rows(house, _OF_FAMILIES, {"families": some})
        rebuild(house, copies)
        for row in copies:
            row.written += 1
            if row.ref == row.source:
                row.masked = masked.get((row.source, row.host, row.batch), row.masked)
        if copies:
            _insert(house, schema.SESSIONS, msgspec.json.Encoder().encode_lines(copies))
        house.set_meta({STALE + family: "" for family in some})


def _editable_tables(house: House) -> list[Table]:
    kept = (table for table in deletion.erasable_tables(house) if table.role == "kept")
    return [table for table in kept if _text_columns(table.suffix)]


@cache
def _text_columns(suffix: str) -> list[str]:
    table = next(table for table in schema.TABLES if table.suffix == suffix)
    if table.archive or not table.erased_by:
        return []
    texts = (name for name, kind in table.columns.items() if kind.startswith("String") or name in _ALSO_TEXT)
    return [name for name in texts if name not in NAMING_COLUMNS | FOLDED_COLUMNS]


def _replace_rows(house: House, edit: Edit, table: Table, refs: list[str]) -> None:
    key_columns = _key_columns(table)

    def read(how: str) -> Iterator[tuple[Key, Row]]:
        sql = f"SELECT * FROM {house.table(table)} {how} WHERE ref IN {{refs:Array(String)}}"
        for row in stored.rows(house, Row, sql, {"refs": refs}):
            yield tuple(row[name] for name in key_columns), row

    stale = {key for key, row in read("") if edit(table, row)}
    # A clean row that shares a stale one's key is deleted with it, so it needs a successor too.
    successors = (
        msgspec.json.encode(_successor(table, edited(table, row, edit(table, row)), stale))
        for key, row in read("FINAL")
        if key in stale
    )
    for some in groups(successors, INSERT_ROWS, size=len, room=INSERT_BYTES):
        _insert(house, table, b"\n".join(some))
    deletion.delete(house, table, key_columns, stale)


def _insert(house: House, table: Table, lines: bytes) -> None:
    house.client.insert(house.table(table), list(table.columns), lines, "JSONEachRow")


def _key_columns(table: Table) -> list[str]:
    """Name the columns by which a row is deleted. The last tells it from its successor."""
    if table is schema.PARTS:
        return ["segment", "seq", "digest"]
    if table is schema.CALLS:
        # Only a call has text, and no read uses the result's length in a call's own row.
        return ["segment", "seq", "result_length"]
    return ["ref", "written"]


def _successor(table: Table, row: Row, stale: set[Key]) -> Row:
    # The least version that wins, so that a row which another host is writing meanwhile wins over this one.
    columns = _key_columns(table)
    while tuple(row[name] for name in columns) in stale:
        row = row | {columns[-1]: row[columns[-1]] + 1}
    return row
