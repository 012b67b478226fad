"""Taking one session's rows out of Hermes' database."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from memhouse_engine.editors.families.session_rows import Listed, session_row
from memhouse_engine.editors.hermes.messages import TOKENS, identity, split_summary
from memhouse_engine.editors.kit import sqlite
from memhouse_engine.editors.kit.extracts import digest
from memhouse_engine.editors.kit.running_totals import Reading
from memhouse_engine.editors.kit.values import count, dig, maybe_json, millis

SESSION_COLUMNS = (
    *("id", "parent_session_id", "title", "cwd", "git_branch", "model", "model_config", "billing_provider"),
    *("started_at", "end_reason", *TOKENS),
)
MESSAGE_COLUMNS = (
    *("role", "content", "tool_call_id", "tool_calls", "tool_name", "timestamp"),
    *("reasoning", "reasoning_content", "active", "compacted"),
)
USAGE_COLUMNS = ("session_id", "model", "billing_provider", "task", "first_seen", "last_seen", *TOKENS)
STRUCTURED = "\0json:"
"""What marks content that is a list of blocks, and not text."""


def list_sessions(database: Path) -> dict[str, Listed]:
    """A rewrite inserts messages under new row ids, and an undo marks them as inactive."""
    with sqlite.snapshot(database) as db:
        messages = sqlite.select(db, "messages", ("id", "session_id", "active", "timestamp"))
        query = (
            f"SELECT session_id, count(*), sum(id), sum(active), max(timestamp) FROM ({messages}) GROUP BY 1"
        )
        marks = {id: rest for id, *rest in db.execute(query)}
        spent: dict[str, list[Any]] = {}
        for row in _usage(db):
            spent.setdefault(row["session_id"], []).extend(row)
        sessions = {
            row["id"]: dict(row) for row in db.execute(sqlite.select(db, "sessions", SESSION_COLUMNS))
        }
    listed = {}
    for id, session in sessions.items():
        if id in marks:
            parent = _subagent_of(session, sessions.get(session["parent_session_id"]))
            latest = marks[id][-1]
            listed[id] = Listed(parent, digest(session, marks[id], spent.get(id)), latest)
    return listed


def usage_readings(database: Path) -> dict[str, dict[str, Reading]]:
    """Return each session's running totals as they are now, by `_usage_key`."""
    readings: dict[str, dict[str, Reading]] = {}
    with sqlite.snapshot(database) as db:
        for row in _usage(db):
            if at := millis(row["last_seen"]):
                counts = [count(row[name]) or 0 for name in TOKENS]
                readings.setdefault(row["session_id"], {})[_usage_key(row)] = (at / 1000, counts)
    return readings


def _usage_key(row: sqlite3.Row) -> str:
    return digest(row["model"], row["billing_provider"], row["task"], row["first_seen"])


def rows(database: Path, readings: dict[str, list[Reading]], id: str) -> Iterator[bytes]:
    """Return the session's facts, its messages, and then what it spent. Each line says which it is.

    `readings` are what earlier scans saw of its running totals.
    """
    with sqlite.snapshot(database) as db:
        query = sqlite.select(db, "sessions", SESSION_COLUMNS) + " WHERE id = ?"
        session = session_row(db, query, id)
        origin = db.execute(query, (session["parent_session_id"],)).fetchone()
        parent = _subagent_of(session, origin and dict(origin))
        forked_from = None if parent else session["parent_session_id"]
        facts = {name: session[name] for name in ("title", "git_branch", "model")}
        facts["cwd"] = _folder(db, id)
        yield sqlite.line({"row": "session", **facts, "parent": parent, "forked_from": forked_from})

        inherited = {identity(message) for message in _messages(db, forked_from)}
        copied = bool(inherited)
        for message in _messages(db, id):
            is_summary = bool(split_summary(message)[0])
            copied = copied and (is_summary or identity(message) in inherited)
            yield sqlite.line({"row": "message", **message, "copied": copied and not is_summary})

        for usage in _usage(db, id):
            yield sqlite.line({"row": "usage", **usage, "readings": readings.get(_usage_key(usage), [])[:-1]})
        totals = {name: session[name] for name in ("model", "billing_provider", "started_at", *TOKENS)}
        yield sqlite.line({"row": "totals", **totals})


def _subagent_of(session: dict[str, Any], origin: dict[str, Any] | None) -> str | None:
    """A session also names a parent when it is a branch of it, or what compression left of it."""
    config = maybe_json(session["model_config"])
    continues = dig(config, "_branched_from") or dig(origin, "end_reason") in ("branched", "compression")
    delegated = dig(config, "_delegate_from") or not continues
    return session["parent_session_id"] if delegated else None


def _folder(db: sqlite3.Connection, id: str) -> str | None:
    """Branches and subagents record no folder, and are in that of the nearest ancestor that does."""
    query = sqlite.select(db, "sessions", ("cwd", "parent_session_id")) + " WHERE id = ?"
    seen = set()
    while id not in seen and (row := db.execute(query, (id,)).fetchone()):
        if row["cwd"]:
            return str(row["cwd"])
        seen.add(id)
        id = row["parent_session_id"]
    return None


def _messages(db: sqlite3.Connection, id: str | None) -> Iterator[dict[str, Any]]:
    query = sqlite.select(db, "messages", MESSAGE_COLUMNS) + " WHERE session_id = ? ORDER BY id"
    for row in db.execute(query, (id,)):
        content = row["content"]
        if isinstance(content, str) and content.startswith(STRUCTURED):
            content = maybe_json(content.removeprefix(STRUCTURED))
        yield dict(row) | {"content": content, "tool_calls": maybe_json(row["tool_calls"])}


def _usage(db: sqlite3.Connection, id: str | None = None) -> list[sqlite3.Row]:
    """List the totals for each model, of one session or of all. Older versions keep none."""
    if not sqlite.columns(db, "session_model_usage"):
        return []
    query = sqlite.select(db, "session_model_usage", USAGE_COLUMNS)
    if id is None:
        return db.execute(query).fetchall()
    return db.execute(f"{query} WHERE session_id = ? ORDER BY rowid", (id,)).fetchall()
