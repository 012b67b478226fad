"""Making turns, file changes and commands again, from the parts and calls that the house holds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from memhouse_engine.base.grouping import groups
from memhouse_engine.editors.kit.transcript import Part
from memhouse_engine.house import archive, schema
from memhouse_engine.house.archive import Manifest
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow
from memhouse_engine.house.segments import live_ends, live_rows
from memhouse_engine.ingest import stored
from memhouse_engine.ingest.activity.writer import ActivityWriter
from memhouse_engine.ingest.locations import Locations
from memhouse_engine.ingest.sink import Sink

SESSIONS_PER_READ = 200
PARTS_PER_READ = 10_000


class _StoredPart(Part, kw_only=True):
    segment: int


def rebuild(house: House, rows: Iterable[SessionRow]) -> None:
    """Write the derived rows of these copies' current versions. They replace any with the same keys."""
    with Sink(house) as sink:
        for some in groups(rows, SESSIONS_PER_READ, size=lambda row: row.parts, room=PARTS_PER_READ):
            _rebuild(sink, some)
        sink.flush()


def roll_back(sink: Sink, held: Iterable[SessionRow]) -> None:
    """Undo what a killed pass did to these copies' derived rows. It is quicker for many at once."""
    if amended := sink.unfinished.survey(held):
        rebuild(sink.house, amended)
        sink.unfinished.delete_amendments(amended)


def _rebuild(sink: Sink, rows: list[SessionRow]) -> None:
    house = sink.house
    generations = archive.generations(
        house, "source IN {s:Array(String)}", {"s": [row.source for row in rows]}
    )
    manifests = {(each.source, each.host, each.batch): each.manifest for each in generations}
    writers = []
    for row in rows:
        manifest = manifests.get((row.source, row.host, row.batch)) or Manifest(row.editor, "", "", "", 0, [])
        writers.append(ActivityWriter(sink, row, Locations(manifest, row.folder)))
    copy_of = {segment: index for index, row in enumerate(rows) for segment in live_ends(row)}
    ends = {segment: end for row in rows for segment, end in live_ends(row).items()}
    for start in range(0, max(row.parts for row in rows), PARTS_PER_READ):
        where = f"{live_rows(ends)} AND seq >= {start} AND seq < {start + PARTS_PER_READ}"
        by_copy = defaultdict(list)
        for part in _parts(house, where):
            by_copy[copy_of[part.segment]].append(part)
        for index, parts in by_copy.items():
            for part in sorted(parts, key=lambda part: part.seq):
                ts = part.ts or 0
                part.folder = rows[index].cwd_at(part.seq)
                call = writers[index].decoded(part, ts)
                writers[index].take(part, ts, call, is_new=True)
    for writer in writers:
        writer.finish()


def _parts(house: House, where: str) -> Iterator[_StoredPart]:
    sql = f"SELECT segment, seq, call_id, arguments FROM {house.table(schema.CALLS)} FINAL WHERE {where}"
    calls = {(row[0], row[1]): row[2:] for row in stored.rows(house, tuple[int, int, str, str], sql)}
    sql = (
        "SELECT segment, seq, role, kind, toUnixTimestamp64Milli(p.ts) AS ts, text, copied, tool, call_seq,"
        f" is_error, turn_state FROM {house.table(schema.PARTS)} AS p FINAL WHERE {where}"
    )
    for part in stored.rows(house, _StoredPart, sql):
        part.call_id, part.arguments = calls.get((part.segment, part.seq), ("", ""))
        yield part
