"""A SQLite database in which each session is one row, and its messages are rows that name it."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from memhouse_engine.base.problems import SourceError
from memhouse_engine.editors.kit.extracts import families
from memhouse_engine.editors.kit.source import Extract, Source

SUFFIX = ".jsonl"


class Listed(msgspec.Struct, array_like=True):
    """What a scan remembers of one session."""

    parent: str | None
    """Set only for a subagent."""
    version: str
    modified: float


def family_sources(
    database: Path, listed: Mapping[str, Listed], read: Callable[[str], Iterable[bytes]]
) -> Iterator[Source]:
    """Return a source for each session with its subagents. Each has one stream, which is `read(its id)`."""
    for family in families({id: entry.parent for id, entry in listed.items()}):
        streams = (
            Extract(id + SUFFIX, database, listed[id].version, partial(read, id), listed[id].modified)
            for id in family
        )
        yield Source(family[0], tuple(streams))


def session_of(stream: str) -> str:
    return stream.removesuffix(SUFFIX)


def session_row(db: sqlite3.Connection, query: str, id: str) -> dict[str, Any]:
    """Fetch a session's own row, so that one deleted since the scan is not read as empty."""
    row = db.execute(query, (id,)).fetchone()
    if row is None:
        raise SourceError("vanished", f"Session {id} was deleted while it was being read.")
    return dict(row)
