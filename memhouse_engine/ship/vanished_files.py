"""Files that were deleted from a source while others of it remain. They are read from the archive."""

from contextlib import suppress
from pathlib import PurePosixPath

from msgspec.structs import replace

from memhouse_engine.editors.kit.source import Source, Stream
from memhouse_engine.house import archive
from memhouse_engine.house.archive import Archived, Entry
from memhouse_engine.house.house import House
from memhouse_engine.ingest.ingestion import Ingestion
from memhouse_engine.ship.checkpoints import Bookmark


def vanished_files(house: House, source: Source, last: Archived | None) -> dict[int, Entry]:
    """Find the archived files that a source no longer has, by their position among its streams.

    A file that turns up in another folder has moved. A transcript with a new name is another format of
    the session, to which the old files do not belong.
    """
    before = [entry for entry in _readable_entries(house, last) if not entry.companion]
    if _file_name(source.streams[0].name) not in {_file_name(entry.name) for entry in before}:
        return {}
    names = {stream.name for stream in source.streams}
    moved = {_file_name(name) for name in names - {entry.name for entry in before}}
    return {
        position: entry
        for position, entry in enumerate(before)
        if entry.is_file and entry.name not in names and _file_name(entry.name) not in moved
    }


def read_streams(
    house: House, ingestion: Ingestion, source: Source, vanished: dict[int, Entry], bookmark: Bookmark | None
) -> set[str]:
    """Fill the intake, and name the streams of which it has only what follows the bookmark."""
    marks = bookmark.marks if bookmark else {}
    appended = set(marks)
    streams: list[Stream | Entry] = list(source.streams)
    for position, entry in vanished.items():
        streams.insert(position, entry)
    for stream in streams:
        if not isinstance(stream, Entry):
            ingestion.read(stream, marks.get(stream.name))
        elif bookmark and stream.log:
            ingestion.intake.add(replace(stream, units=[], masked=0), ())
            appended.add(stream.name)
        else:
            with suppress(archive.UnitLost):  # The files that remain must still ship.
                data = archive.read_entry(house, ingestion.writer.ref, stream)
                ingestion.intake.add(replace(stream, units=[]), data)
    return appended


def _readable_entries(house: House, last: Archived | None) -> list[Entry]:
    """Pass over captures on which the reader failed, so that deleting a broken file mends its source."""
    if last is None:
        return []
    if last.manifest.derived:
        return last.manifest.entries
    where = "source = {source:String} AND host = {host:String} AND batch = ''"
    history = archive.generations(house, where, {"source": last.source, "host": last.host}, latest=False)
    return next((each.manifest.entries for each in history if each.manifest.derived), [])


def _file_name(stream: str) -> str:
    return PurePosixPath(stream).name
