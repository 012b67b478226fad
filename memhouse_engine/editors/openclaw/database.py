"""An agent's database. It also holds the agent's API keys, so only these tables are ever asked for."""

import io
import sqlite3
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec

from memhouse_engine.base.compression import zstd
from memhouse_engine.editors.kit import sqlite
from memhouse_engine.editors.kit.extracts import digest, learned, raw_line
from memhouse_engine.editors.kit.source import Extract, Source
from memhouse_engine.editors.kit.store import Store, refuse_special
from memhouse_engine.editors.kit.values import loads, plain

ABOUT = "about.json"
COLD = "session_transcript_cold_archives"
KNOWN_TABLES = (
    *("transcript_events", "transcript_rewrite_watermarks", "session_nodes", "session_windows", COLD),
    # The rest hold logins, routing, queues, indexes and copies of what is read.
    *("schema_meta", "auth_profile_*", "memory_*", "board_*", "cache_entries", "standing_intents"),
    *("*_outcomes", "*_outbox", "acp_parent_stream_events", "trajectory_runtime_events"),
    *("conversations", "conversation_deliveries", "session_conversations", "session_key_contract"),
    *("session_members", "session_participants", "session_goal_operations", "session_progress_cards"),
    *("session_*input*", "session_*_pending", "session_suggestions", "session_transcript_archives"),
    *("session_transcript_active_events", "session_transcript_index_state", "transcript_event_identities"),
)


class About(msgspec.Struct):
    title: str = ""
    parent: str = ""


class _Listed(msgspec.Struct):
    id: str
    version: str
    modified: float
    about: About


def sources(store: Store, path: Path) -> Iterator[Source]:
    for session in store.memo(sqlite.files(path), partial(_list, path), list[_Listed]):
        read = partial(_entries, path, session.id)
        entries = Extract("entries.jsonl", path, session.version, read, session.modified)
        # A file with this id is what the database imported, or an archive of part of it.
        yield Source(session.id, (entries, learned(ABOUT, path, session.about, session.modified)), rank=1)


def _rows(db: sqlite3.Connection, table: str, *wanted: str) -> list[sqlite3.Row]:
    """Empty if this version lacks the table."""
    return db.execute(sqlite.select(db, table, wanted)).fetchall() if sqlite.columns(db, table) else []


def _list(path: Path) -> list[_Listed]:
    with sqlite.snapshot(path) as db:
        if not sqlite.columns(db, "transcript_events"):
            return []
        live = db.execute(
            "SELECT session_id, count(*), max(seq), max(created_at)"
            " FROM transcript_events GROUP BY session_id"
        ).fetchall()
        cold = _rows(db, COLD, "session_id", "event_count", "last_seq", "archived_at")
        rewrites = {
            row[0]: row[1] for row in _rows(db, "transcript_rewrite_watermarks", "session_id", "generation")
        }
        abouts = _abouts(db)
    listed = {
        id: _Listed(id, digest(count, last, rewrites.get(id)), (written or 0) / 1000, abouts.get(id, About()))
        for id, count, last, written in (*cold, *live)
    }
    return list(listed.values())


def _abouts(db: sqlite3.Connection) -> dict[str, About]:
    """A session key names a chat, which starts a new session at each reset."""
    nodes = _rows(db, "session_nodes", "current_session_id", "label", "display_name")
    titles = {node["current_session_id"]: node["label"] or node["display_name"] for node in nodes}
    wanted = ("session_id", "session_key", "spawned_by", "display_name", "created_at")
    current: dict[str, str] = {}
    abouts = {}
    for window in sorted(_rows(db, "session_windows", *wanted), key=lambda row: row["created_at"] or 0):
        id = window["session_id"]
        title = plain(titles.get(id) or window["display_name"])
        abouts[id] = About(title, current.get(window["spawned_by"], ""))
        current[window["session_key"]] = id
    return abouts


def _entries(path: Path, id: str) -> Iterator[bytes]:
    with sqlite.snapshot(path) as db:
        events = sqlite.select(db, "transcript_events", ("event_json", "event_zstd"))
        found = False
        for text, packed in db.execute(f"{events} WHERE session_id = ? ORDER BY seq", (id,)):
            found = True
            yield raw_line(zstd.decompress(packed) if text is None else text)
        if not found and sqlite.columns(db, COLD):
            archives = f"SELECT archive_name, archive_blob FROM {COLD} WHERE session_id = ?"
            for name, blob in db.execute(archives, (id,)):
                yield from _cold_entries(path.parents[1] / "sessions/cold" / Path(name).name, blob)


def _cold_entries(file: Path, blob: bytes | None) -> Iterator[bytes]:
    """An idle session's rows are packed together, and kept in a file or in the database."""
    refuse_special(file)
    with zstd.open(file if blob is None else io.BytesIO(blob)) as lines:
        for record in map(loads, lines):
            if record["kind"] == "event":
                yield raw_line(record["row"]["event_json"])
