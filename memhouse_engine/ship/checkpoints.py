"""What this machine has shipped to which house. It only saves work: without it, the house is compared."""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from memhouse_engine import __version__
from memhouse_engine.base.files import private_folder
from memhouse_engine.base.locks import QUIET_SECONDS, waiting
from memhouse_engine.base.problems import Problem
from memhouse_engine.editors.kit.capture import Progress
from memhouse_engine.errors import FREE_SPACE, DiskFull, MemhouseError
from memhouse_engine.ingest.intake import LogMark
from memhouse_engine.ship.tally import Tally

log = logging.getLogger(__name__)

LOCKED_SECONDS = 30
_SETUP = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA secure_delete = ON;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS checkpoints (house, key, body, PRIMARY KEY (house, key));
    CREATE TABLE IF NOT EXISTS bookmarks (house, key, body, PRIMARY KEY (house, key));
    CREATE TABLE IF NOT EXISTS memos (key PRIMARY KEY, version, signature, body);
    COMMIT;
"""
# The last is what a file gives whose tables or header are not the ones written here.
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")
_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")

Memos = dict[str, tuple[str, bytes]]
"""By key, the signature of the files that a value was read from, and the value as JSON."""


class Checkpoint(msgspec.Struct, omit_defaults=True):
    """Enough to decide, without opening the source, whether it needs another look."""

    signature: str
    problems: list[Problem] = []
    in_house: bool = False
    """It has sessions that belong in the house, for as long as its retention keeps them."""
    excluded: str = ""
    """The folder that kept it out."""
    forgotten: str = ""
    """The ref whose block kept it out."""
    failures: int = 0
    retry_at: float = 0
    ended: float = 0
    """When the last of its sessions ended, in epoch seconds. It is 0 if that is not known."""
    tally: Tally | None = None

    def has_expired(self, kept_since: float) -> bool:
        return 0 < self.ended < kept_since


class SecretSpan(msgspec.Struct, array_like=True):
    """Where a log has a value that is to be masked in its later lines too."""

    stream: str
    offset: int
    length: int
    kind: str


class Bookmark(msgspec.Struct):
    """Where to carry on in a source that only grew. It holds only while the house still matches `house`."""

    house: str
    marks: dict[str, LogMark]
    progress: Progress
    secrets: list[SecretSpan] = []


class _Damaged(MemhouseError):
    """The file's contents are unusable, which is not so when it is merely locked or cannot grow."""


class _Locked(MemhouseError):
    pass


def _reader_state(body: bytes) -> bytes:
    """Decode what a bookmark has of its reader's memory, which JSON holds as base64."""
    with suppress(ValueError):
        return msgspec.json.decode(body, type=Bookmark).progress.state
    return b""


class Checkpoints:
    def __init__(self, home: Path, house: str) -> None:
        """Open the file, or start a new one if it is damaged."""
        self._house = house
        self._path = private_folder(home) / "checkpoints.db"
        self._withheld_ids: dict[str, set[str]] = defaultdict(set)
        self._holds_withheld_text: Callable[[bytes], bool] = lambda _: False
        self.known: dict[str, Checkpoint] = {}
        self.memos: Memos = {}
        try:
            self._open_when_free()
        except _Damaged as damage:
            log.warning("%s It is rebuilt by comparing the stores with the house.", damage.cause)
            for stale in home.glob("checkpoints.db*"):
                stale.unlink()
            self._open_when_free()
        self._saved_memos = dict(self.memos)

    def _open_when_free(self) -> None:
        try:
            self._open(QUIET_SECONDS)
        except _Locked:
            waiting.warning("Waiting for another program to unlock %s.", self._path)
            self._open(LOCKED_SECONDS)

    def _open(self, patience: float) -> None:
        self._path.touch(mode=0o600)
        with self._explained():
            self._db = sqlite3.connect(self._path, timeout=patience)
        try:
            with self._explained():
                self._db.executescript(f"{_SETUP} PRAGMA busy_timeout = {LOCKED_SECONDS * 1000};")
                self._load()
        except BaseException:
            self._db.close()
            raise

    def _load(self) -> None:
        # Every page is checked now, since the pass would otherwise meet a bad one only when it saves.
        if self._db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise _Damaged(f"{self._path} is damaged.")
        decode = msgspec.json.Decoder(Checkpoint).decode
        known = {}
        for key, body in self._db.execute(
            "SELECT key, body FROM checkpoints WHERE house = ?", (self._house,)
        ):
            with suppress(ValueError):  # Another version may have written it. The source is then read again.
                known[key] = decode(body)
        # A memo of a file's contents may have another shape in another version. One with no file is a record.
        current = "SELECT key, signature, body FROM memos WHERE version = ? OR signature = ''"
        self.memos = {key: (files, body) for key, files, body in self._db.execute(current, (__version__,))}
        self.known = known

    def bookmark(self, key: str) -> Bookmark | None:
        with self._transaction() as db:
            found = db.execute("SELECT body FROM bookmarks WHERE house = ? AND key = ?", (self._house, key))
            for (body,) in found:
                with suppress(ValueError):
                    return msgspec.json.decode(body, type=Bookmark | None)
        return None

    def save(self, results: Iterable[tuple[str, Checkpoint, Bookmark | None]]) -> None:
        saved = {}
        with self._transaction() as db:
            for key, checkpoint, bookmark in results:
                saved[key] = checkpoint
                for table, value in (("checkpoints", checkpoint), ("bookmarks", bookmark)):
                    row = (self._house, key, msgspec.json.encode(value))
                    db.execute(f"REPLACE INTO {table} VALUES (?, ?, ?)", row)
        self.known |= saved

    def drop(self, keys: Iterable[str]) -> None:
        with self._transaction() as db:
            for key in keys:
                self.known.pop(key, None)
                for table in ("checkpoints", "bookmarks"):
                    db.execute(f"DELETE FROM {table} WHERE house = ? AND key = ?", (self._house, key))

    def save_memos(self) -> None:
        changed = {key: memo for key, memo in self.memos.items() if self._saved_memos.get(key) is not memo}
        rows = (
            (key, __version__, files, body)
            for key, (files, body) in changed.items()
            if not self._mentions_withheld(key, body) and not self._holds_withheld_text(body)
        )
        with self._transaction() as db:
            db.executemany("REPLACE INTO memos VALUES (?, ?, ?, ?)", rows)
        self._saved_memos |= changed

    def withhold(self, refs: Collection[str]) -> None:
        """Keep no text of these sessions on disk. A bookmark has a first prompt; a memo may have titles."""
        self.keep_withholding(refs)
        if refs:
            self._purge(("bookmarks", "memos"), self._mentions_withheld)

    def keep_withholding(self, refs: Iterable[str]) -> None:
        """Save no new text of sessions that were withheld before."""
        for ref in refs:
            editor, _, id = ref.partition(":")
            self._withheld_ids[editor].add(id.partition("~")[0])

    def withhold_text(self, holds: Callable[[bytes], bool]) -> None:
        """Keep nothing on disk whose JSON `holds` is true of. A checkpoint's problems may quote a source."""
        self._holds_withheld_text = holds
        self._purge(("bookmarks", "memos", "checkpoints"), lambda _, body: holds(body + _reader_state(body)))

    def close(self) -> None:
        self._db.close()

    def _mentions_withheld(self, key: str, body: bytes) -> bool:
        ids = self._withheld_ids.get(key.partition(":")[0], ())
        return any(id in key or id.encode() in body for id in ids)

    def _purge(self, tables: Iterable[str], is_doomed: Callable[[str, bytes], bool]) -> None:
        """Delete rows by their key and body, and leave no copy of them in the write-ahead log."""
        with self._transaction() as db:
            for table in tables:
                saved = db.execute(f"SELECT rowid, key, body FROM {table}")
                doomed = [(row,) for row, key, body in saved if is_doomed(key, body)]
                db.executemany(f"DELETE FROM {table} WHERE rowid = ?", doomed)
        with self._explained():
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._explained(), self._db:
            yield self._db

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn SQLite's errors into ours."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            # Only text that cannot be decoded raises an error with no name.
            name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
            if name.startswith(_DAMAGE):
                raise _Damaged(f"{self._path} is damaged.", "The next pass rebuilds it.") from error
            if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                raise _Locked(
                    f"Another program has {self._path} locked.", "Close it, and try again."
                ) from error
            if name in _NO_ROOM:
                raise DiskFull(f"The disk is full: {self._path} cannot be written.", FREE_SPACE) from error
            remedy = "Check the folder's free space and permissions; the next pass carries on."
            raise MemhouseError(f"Cannot use {self._path}: {error}.", remedy) from error
