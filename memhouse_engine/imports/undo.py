"""Taking a batch back out. Whatever its copies stood in front of shows again."""

from collections import defaultdict
from contextlib import nullcontext

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import archive, deletion, resolved, schema
from memhouse_engine.house.house import House
from memhouse_engine.house.table import Table
from memhouse_engine.imports.batches import Batch, named, sole_writer
from memhouse_engine.imports.export import OnProgress, quiet


class Undo(msgspec.Struct):
    batch: str
    undone: bool = False
    removed: int = 0
    """Conversations that leave the house."""
    restored: int = 0
    """Those that go back to the copy of an earlier batch."""
    kept: int = 0
    """Those that a later batch replaced, or that have since been shipped. They read as before."""


def undo(house: House, id: str, *, write: bool = False, on_progress: OnProgress = quiet) -> Undo:
    """Each step can be repeated, and leaves what the later ones need to find their rows."""
    with sole_writer(house) if write else nullcontext():
        batch = named(house, id)
        if batch.state == "undone":
            raise MemhouseError(f"Batch {id} is undone already.", "Import the export again to bring it back.")
        plan = _plan(house, id)
        if write:
            batch.state = "undoing"
            batch.save(house)
            deletion.delete(house, schema.SESSIONS, ["batch"], [(id,)])
            _sweep(house, batch, on_progress)
            deletion.delete(house, schema.SOURCES, ["batch"], [(id,)])
            house.record("import undone", batch=id, sessions=plan.removed)
            batch.state = "undone"
            batch.unfinished = set()
            batch.save(house)
            plan.undone = True
        return plan


def _plan(house: House, id: str) -> Undo:
    table = house.table(schema.SESSIONS)
    sql = (
        f"SELECT ref, batch FROM {table} FINAL WHERE ref IN"
        f" (SELECT ref FROM {table} WHERE batch = {{id:String}} AND ref = source)"
        f" ORDER BY {resolved.PREFERENCE}"
    )
    copies: dict[str, list[str]] = defaultdict(list)
    for ref, batch in house.client.rows(tuple[str, str], sql, {"id": id}):
        copies[ref].append(batch)
    kept = sum(shown != id for shown, *_ in copies.values())
    removed = sum(set(batches) == {id} for batches in copies.values())
    return Undo(id, removed=removed, restored=len(copies) - kept - removed, kept=kept)


def _sweep(house: House, batch: Batch, on_progress: OnProgress) -> None:
    """Delete the rows and archived bytes of the batch's conversations that no other copy uses."""
    sql = f"SELECT DISTINCT source FROM {house.table(schema.SOURCES)} WHERE batch = {{id:String}}"
    sources = batch.unfinished.union(house.client.column(str, sql, {"id": batch.id}))
    tables = [table for table in schema.TABLES if table.ends]
    for done, table in enumerate(tables):
        on_progress(done, len(tables) + 1, "removing rows")
        unused = [
            (segment,) for segment, family in _unused_segments(house, table, batch) if family in sources
        ]
        deletion.delete(house, table, ["segment"], unused)
    on_progress(len(tables), len(tables) + 1, "removing archived copies")
    units = [unit for some in groups(sorted(sources)) for unit in _unused_units(house, batch, some)]
    # The house takes several times as long over pairs, so only a hash that two sources have is named by one.
    sql = f"SELECT hash FROM {house.table(schema.UNITS)} GROUP BY hash HAVING uniqExact(source) > 1"
    common = set(house.client.column(str, sql))
    deletion.delete(house, schema.UNITS, ["hash"], [(hash,) for _, hash in units if hash not in common])
    deletion.delete(house, schema.UNITS, ["source", "hash"], [unit for unit in units if unit[1] in common])


def _unused_segments(house: House, table: Table, batch: Batch) -> list[tuple[int, str]]:
    """Only those of the batch's hosts: a shipper's rows also arrive before the session row that uses them."""
    sql = (
        f"SELECT DISTINCT segment, family FROM {house.table(table)} WHERE host IN {{hosts:Array(String)}}"
        f" AND segment NOT IN (SELECT arrayJoin(segments) FROM {house.table(schema.SESSIONS)})"
    )
    return house.client.rows(tuple[int, str], sql, {"hosts": list(batch.hosts)})


def _unused_units(house: House, batch: Batch, sources: list[str]) -> list[tuple[str, str]]:
    where = "source IN {sources:Array(String)}"
    params: dict[str, object] = {"sources": sources}
    sql = f"SELECT DISTINCT source, hash FROM {house.table(schema.UNITS)} WHERE {where}"
    stored = house.client.rows(tuple[str, str], sql, params)
    own: set[tuple[str, str]] = set()
    others: set[tuple[str, str]] = set()
    for archived in archive.generations(house, where, params, latest=False):
        units = ((archived.source, hash) for entry in archived.manifest.entries for hash, _ in entry.units)
        (own if archived.batch == batch.id else others).update(units)
    return [unit for unit in stored if unit not in others and (unit in own or unit[0] in batch.unfinished)]
