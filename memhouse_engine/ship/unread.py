"""The tables and files of a store that its reader leaves alone."""

import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import msgspec

from memhouse_engine.base.problems import SourceError
from memhouse_engine.editors.kit import sqlite
from memhouse_engine.editors.kit.store import Store
from memhouse_engine.editors.kit.values import whole
from memhouse_engine.ship import sniffing
from memhouse_engine.ship.stores import Listing

SAMPLE_ROWS = 30
MAX_FOLDERS = 500
"""How many folders that the reader does not list are looked into, for each store."""

_DATABASES = (".db", ".sqlite", ".sqlite3")
_TEXT = (".json", ".jsonl", ".ndjson", ".log", ".txt")
_CONVERSATION = "session|chat|conversation|thread|transcript"
_TABLE_NAME = re.compile(f"{_CONVERSATION}|message|turn", re.IGNORECASE)
_PATH_NAME = re.compile(rf"{_CONVERSATION}|project|task|^\d+$|[0-9a-f]{{8}}", re.IGNORECASE)
_UNREADABLE = (OSError, sqlite3.Error, SourceError)


class Table(msgspec.Struct, array_like=True):
    rows: int
    has_reply: bool = False
    has_prose: bool = False
    version: str = ""
    """The editor's, if the latest rows name it."""


class UnreadFile(msgspec.Struct):
    """A file that holds a model's replies and is no part of any source."""

    volume: int
    """Its bytes or, for a database, the rows of its tables that hold replies."""
    version: str


def is_conversation(name: str, table: Table) -> bool:
    return table.has_reply or (table.has_prose and bool(_TABLE_NAME.search(name)))


def tables(store: Store, database: Path, known: Sequence[str]) -> dict[str, Table] | None:
    """Sample the tables that no pattern of `known` matches. None if the database cannot be read now."""
    with suppress(*_UNREADABLE):
        read = partial(_tables, database, known)
        return store.memo(sqlite.files(database), read, dict[str, Table], "unknown tables")
    return None


def _tables(database: Path, known: Sequence[str]) -> dict[str, Table]:
    with sqlite.snapshot(database) as db:
        query = "SELECT name, sql LIKE 'CREATE VIRTUAL%' FROM sqlite_master WHERE type = 'table'"
        is_virtual = dict(map(tuple, db.execute(query)))
        # A virtual table, with those named after it, is an index of what is kept elsewhere.
        ignored = [*known, "sqlite_*", *(f"{name}*" for name in is_virtual if is_virtual[name])]
        names = [name for name in is_virtual if not any(fnmatchcase(name, each) for each in ignored)]
        return {name: _sample(db, name) for name in names}


def _sample(db: sqlite3.Connection, name: str) -> Table:
    table = _quoted(name)
    [(rows,)] = db.execute(f"SELECT count(*) FROM {table}")
    length = sniffing.SAMPLE_BYTES // SAMPLE_ROWS
    columns = map(_quoted, sorted(sqlite.columns(db, name)))
    cells = ", ".join(f"substr({column}, 1, {length}) AS {column}" for column in columns)
    latest = db.execute(f"SELECT {cells} FROM {table} LIMIT -1 OFFSET ?", (max(rows - SAMPLE_ROWS, 0),))
    data = b"".join(map(sqlite.line, reversed(latest.fetchall())))
    return Table(rows, sniffing.has_reply(data), sniffing.has_prose(data), sniffing.version_in(data))


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def files(store: Store, listing: Listing, known_tables: Sequence[str], since: float) -> dict[str, UnreadFile]:
    """Find the unread files, by path, that were written after `since`."""
    found = {}
    for path in _written_since(listing, since):
        if path.suffix in _DATABASES:
            held = (tables(store, path, known_tables) or {}).values()
            version = max((table.version for table in held), default="")
            file = UnreadFile(sum(table.rows for table in held if table.has_reply), version)
        else:
            file = _text_file(path)
        if file.volume:
            found[str(path)] = file
    return found


def _text_file(path: Path) -> UnreadFile:
    with suppress(OSError), path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - sniffing.SAMPLE_BYTES, 0))
        if sniffing.has_reply(data := file.read(sniffing.SAMPLE_BYTES)):
            return UnreadFile(size, sniffing.version_in(data))
    return UnreadFile(0, "")


def _written_since(listing: Listing, since: float) -> Iterator[Path]:
    """Return the databases, and the unread text files that are named or placed like sessions."""
    known = listing.matched | set(map(str, listing.files()))
    for entry in _entries(listing, since):
        is_database = entry.name.endswith(_DATABASES)
        if not is_database and (entry.path in known or not entry.name.endswith(_TEXT)):
            continue
        path = Path(entry.path)
        inside = Path(entry.path.removeprefix(str(listing.root))).parts
        if is_database or any(map(_PATH_NAME.search, inside)):
            written = sqlite.files(path) if is_database else (path,)
            if max(map(_modified, written)) > since:
                yield path


def _entries(listing: Listing, since: float) -> Iterator[os.DirEntry[str]]:
    """List the files in the reader's folders, and in those beside them that are named like sessions'."""
    root = str(listing.root)
    listed = listing.folders | {root}
    folders = list(listed)
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.path != whole(entry.path):  # A name that is not UTF-8 cannot be remembered.
                    continue
                if entry.is_file():
                    yield entry
                elif (
                    len(folders) < len(listed) + MAX_FOLDERS
                    and entry.path not in listed
                    and entry.is_dir(follow_symlinks=False)
                    and _PATH_NAME.search(entry.name)
                    and (folder == root or _modified(Path(entry.path)) > since)
                ):
                    folders.append(entry.path)


def _modified(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0
