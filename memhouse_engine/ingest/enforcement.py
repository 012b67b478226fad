"""Applying a house's recorded erasures to what it holds.

The house notes which erasures it has been cleaned of. So whoever comes next finishes one that was cut short,
or that arrived from another house.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from memhouse_engine.base.own_output import WITHHELD
from memhouse_engine.house import archive, deletion, schema
from memhouse_engine.house.house import House
from memhouse_engine.house.marks import MarkRow
from memhouse_engine.ingest import blocks, quotation_search, row_redaction, stored
from memhouse_engine.ingest.archive_redaction import OF_SOURCES, REPLACED, scrub_archive
from memhouse_engine.ingest.blocks import ERASED_SEARCH, FORGOTTEN, REDACTED, Erasures
from memhouse_engine.ingest.quotations import ForgottenSessions
from memhouse_engine.secrets.eraser import Eraser
from memhouse_engine.secrets.finder import Finder

APPLIED = "applied:"
"""By kind of erasure, in the house's meta: the digest of those that the house has been cleaned of."""
ROUNDS = 3
"""Another host's pass may write back what is being erased, until it learns of the erasure."""


def apply(house: House, *, again: bool = False) -> None:
    """Erase whatever the record names. With `again`, look even for what was erased before."""
    erasures = blocks.in_house(house)
    applied = {} if again else house.meta(APPLIED)
    steps: dict[str, Callable[[House, Erasures], None]] = {
        ERASED_SEARCH: _erase_searches,
        FORGOTTEN: _erase_sessions,
        REDACTED: _erase_texts,
    }
    for kind, erase in steps.items():
        if erasures.digest(kind) not in ("", applied.get(kind)):
            erase(house, erasures)
            note_applied(house, erasures, kind)


def note_applied(house: House, erasures: Erasures, kind: str) -> None:
    house.set_meta({APPLIED + kind: erasures.digest(kind)})


def note_unclean(house: House, kind: str) -> None:
    """Have the next `apply` look again for the erasures of a kind."""
    house.set_meta({APPLIED + kind: ""})


def saved_search_versions(house: House) -> list[MarkRow]:
    sql = f"SELECT * FROM {house.table(schema.MARKS)} WHERE ref = '' AND kind = 'search'"
    return house.client.rows(MarkRow, sql)


def _erase_searches(house: House, erasures: Erasures) -> None:
    # By their versions, since a name may quote the text too.
    versions = [
        (row.ref, row.kind, row.written)
        for row in saved_search_versions(house)
        if erasures.covers_search(row.name, row.written)
    ]
    deletion.delete(house, schema.MARKS, ["ref", "kind", "written"], versions)


def _erase_texts(house: House, erasures: Erasures) -> None:
    eraser = Eraser(erasures.redactions, Finder.of(house.settings))
    row_redaction.scrub(house, eraser, row_redaction.survey(house, eraser))


def _erase_sessions(house: House, erasures: Erasures) -> None:
    deletion.erase(house, erasures.sessions)
    forgotten = ForgottenSessions(erasures.sessions)
    unfinished = house.meta(REPLACED)
    for source in sorted(_may_quote(house, forgotten) | unfinished.keys()):
        with suppress(archive.UnitLost):  # `doctor` reports it, and mending it masks it.
            _mask_quotations(house, forgotten, source, set(unfinished.get(source, "").split()))


def _may_quote(house: House, forgotten: ForgottenSessions) -> set[str]:
    sessions = house.table(schema.SESSIONS)
    sql = (
        f"SELECT DISTINCT source FROM {sessions} WHERE ref IN (SELECT ref FROM {house.table(schema.PARTS)}"
        " WHERE role IN ('tool', 'system') AND text = {withheld:String})"
    )
    found = set(house.client.column(str, sql, {"withheld": WITHHELD}))
    paths = dict(
        house.client.rows(tuple[str, str], f"SELECT source, path FROM {sessions} WHERE ref = source")
    )
    for source, _, data in stored.units(house):
        if data and quotation_search.may_quote(forgotten, data, paths.get(source, "")):
            found.add(source)
    return found


def _mask_quotations(house: House, forgotten: ForgottenSessions, source: str, unfinished: set[str]) -> None:
    generations = archive.generations(house, OF_SOURCES, {"sources": [source]}, latest=False)
    read = partial(archive.read_entry, house)
    quoted = quotation_search.find(forgotten, generations, read, house.settings.home)
    if units := quoted.units | unfinished:
        scrub_archive(house, quoted.masker, {source: units})
