"""Capturing opencode's store, which Kilo Code has adopted: a database, or the JSON trees that came before.

Either gives each session two streams: `<id>/messages.jsonl`, in which every message is followed by its
parts, and `<id>/session.json`. The database also holds logins, so only the tables named here are read.
"""

import sqlite3
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec

from memhouse_engine.base.problems import SourceError
from memhouse_engine.editors.kit import sqlite
from memhouse_engine.editors.kit.extracts import digest, families, read_json
from memhouse_engine.editors.kit.source import Extract, Source
from memhouse_engine.editors.kit.store import Machine, Store, read_inside, signature
from memhouse_engine.editors.kit.values import dig, maybe_json

MESSAGES = "messages.jsonl"
HEADER = "session.json"
SESSION_COLUMNS = ("id", "parent_id", "directory", "title", "version", "time_created", "time_updated")
V1 = "session"
V2 = "session_v2"
"""The tables of sessions. Upgrading copies each session to the second, and leaves the first as it was."""
KNOWN_TABLES = (
    *(V1, V2, "message", "part", "session_message", "session_part"),
    # The rest hold logins, settings, queued input and copies of what is read.
    *("account", "account_state", "control_account", "credential", "permission", "kv", "*migration*"),
    *("project", "project_directory", "workspace", "worktree", "job", "schedule", "todo", "blob", "blob_ref"),
    *("event", "event_sequence", "instruction_*", "session_share", "session_context_epoch"),
    *("session_input", "session_inbox"),
)


class Listed(msgspec.Struct, array_like=True):
    parent: str | None
    version: str
    modified: float


def data_folders(machine: Machine, app: str) -> list[Path]:
    """The same on every system."""
    folders = [machine.xdg_data / app, machine.home / ".local/share" / app]
    named = named_database(machine, app)
    return list(dict.fromkeys([named.parent, *folders] if named else folders))


def named_database(machine: Machine, app: str) -> Path | None:
    name = machine.env.get(f"{app.upper()}_DB")
    return machine.xdg_data / app / name if name and name != ":memory:" else None


def resume_env(root: Path, machine: Machine, app: str) -> dict[str, str]:
    variable = f"{app.upper()}_DB"
    named = named_database(machine, app)
    if named and named.parent == root:
        return {variable: str(named)}
    if named or root.name != app:
        return {variable: str(root / f"{app}.db")}
    unmoved = root == machine.xdg_data / app == machine.home / ".local/share" / app
    return {} if unmoved else {"XDG_DATA_HOME": str(root.parent)}


def sources(store: Store, app: str) -> Iterator[Source]:
    databases = dict.fromkeys(store.glob(f"{app}*.db"), store.root)
    named = named_database(store.machine, app)
    if named and named.parent == store.root and named.exists():
        databases[named] = store.machine.xdg_data / app
    migrated: set[str] = set()
    reported = len(store.problems)
    for database, data in databases.items():
        with store.guard(database):
            listed = store.memo(sqlite.files(database), partial(_list, database), dict[str, Listed])
            migrated.update(listed)
            for family in families({id: entry.parent for id, entry in listed.items()}):
                streams = [stream for id in family for stream in _streams(database, id, listed[id])]
                yield Source(family[0], tuple(streams), partial(_spilled, data), rank=2)
    if len(store.problems) == reported:
        yield from _tree_sources(store, migrated)
        return
    # Migration leaves the trees behind, and their stale copies must not stand in for the database's.
    problem = store.problems[-1]
    for tree in (*store.glob("storage/session"), *store.glob("project/*/storage")):
        store.report(tree, problem.kind, "These older sessions wait until the database can be read.")


def _spilled(data: Path, name: str) -> bytes | None:
    return read_inside(data / "tool-output", data / name)


def _list(database: Path) -> dict[str, Listed]:
    """Rows are edited in place without touching their session's row, so the version covers them all."""
    marks: dict[str, list[tuple[int, int]]] = {}
    with sqlite.snapshot(database) as db:
        for table in ("message", "part", "session_message", "session_part"):
            if sqlite.columns(db, table):
                query = f"SELECT session_id, count(*), sum(time_updated) FROM {table} GROUP BY session_id"
                for id, count, times in db.execute(query):
                    marks.setdefault(id, []).append((count, times))
        return {
            row["id"]: Listed(
                row["parent_id"], digest(*row, marks.get(row["id"])), (row["time_updated"] or 0) / 1000
            )
            for _, row in _sessions(db).values()
        }


def _sessions(db: sqlite3.Connection, id: str | None = None) -> dict[str, tuple[str, sqlite3.Row]]:
    """Return each session's table and row, or one session's. Of two rows, the later updated counts."""
    found: dict[str, tuple[str, sqlite3.Row]] = {}
    # With neither table, the query fails and the database is reported.
    for table in [table for table in (V1, V2) if sqlite.columns(db, table)] or [V1]:
        query = sqlite.select(db, table, SESSION_COLUMNS)
        rows = db.execute(f"{query} WHERE id = ?", (id,)) if id else db.execute(f"{query} ORDER BY rowid")
        for row in rows:
            _, older = found.get(row["id"], (table, row))
            if (row["time_updated"] or 0) >= (older["time_updated"] or 0):
                found[row["id"]] = (table, row)
    return found


def _streams(database: Path, id: str, entry: Listed) -> Iterator[Extract]:
    for name, read in ((MESSAGES, _messages), (HEADER, _header)):
        yield Extract(f"{id}/{name}", database, entry.version, partial(read, database, id), entry.modified)


def _line(table: str, id: str, data: object, created: int | None = None) -> bytes:
    return sqlite.line({"table": table, "id": id, "time_created": created, "data": maybe_json(data)})


def _session_row(db: sqlite3.Connection, id: str) -> tuple[str, sqlite3.Row]:
    found = _sessions(db, id)
    if id not in found:
        raise SourceError("vanished", f"Session {id} was deleted while it was being read.")
    return found[id]


def _messages(database: Path, id: str) -> Iterator[bytes]:
    with sqlite.snapshot(database) as db:
        table, _ = _session_row(db, id)
        # The clock inside an id wraps around, so ids alone do not give the order.
        query = "SELECT id FROM message WHERE session_id = ? ORDER BY time_created, id"
        messages = [row["id"] for row in db.execute(query, (id,))] if table == V1 else []
        for message in messages:
            row = db.execute("SELECT id, data FROM message WHERE id = ?", (message,)).fetchone()
            yield _line("message", *row)
            query = "SELECT id, data, time_created FROM part WHERE message_id = ? ORDER BY id"
            for row in db.execute(query, (message,)):
                yield _line("part", *row)
        if not messages and (table == V2 or sqlite.columns(db, "session_message")):
            yield from _whole_messages(db, id)


def _whole_messages(db: sqlite3.Connection, id: str) -> Iterator[bytes]:
    """A reply has its content in its own row, or else in `session_part`."""
    order = "seq" if "seq" in sqlite.columns(db, "session_message") else "time_created, id"
    has_parts = bool(sqlite.columns(db, "session_part"))
    query = f"SELECT id, type, data FROM session_message WHERE session_id = ? ORDER BY {order}"
    for row in db.execute(query, (id,)):
        data = maybe_json(row["data"])
        query = "SELECT data FROM session_part WHERE message_id = ? ORDER BY ordinal"
        parts = [maybe_json(part) for (part,) in db.execute(query, (row["id"],))] if has_parts else []
        if parts and isinstance(data, dict):
            data["content"] = parts
        yield sqlite.line({"table": "session_message", **row, "data": data})


def _header(database: Path, id: str) -> Iterator[bytes]:
    with sqlite.snapshot(database) as db:
        table, row = _session_row(db, id)
        query = sqlite.select(db, table, ("fork_session_id",)) + " WHERE id = ?"
        origin = db.execute(query, (id,)).fetchone()[0] or _unnamed_origin(db, id, row["time_created"])
        yield sqlite.line({**row, "forked_from": origin})


def _unnamed_origin(db: sqlite3.Connection, id: str, created: int) -> str | None:
    """A fork of version 1 names no origin, but its copied messages keep the times that they have there."""
    if not sqlite.columns(db, "message"):
        return None
    query = "SELECT max(time_created) FROM message WHERE session_id = ? AND time_created < ?"
    copied = db.execute(query, (id, created)).fetchone()[0]
    query = (
        "SELECT id FROM session WHERE time_created <= :at AND EXISTS"
        " (SELECT 1 FROM message WHERE session_id = session.id AND time_created = :at)"
    )
    origin = copied and db.execute(query, {"at": copied}).fetchone()
    return str(origin["id"]) if origin else None


def _tree_sources(store: Store, migrated: set[str]) -> Iterator[Source]:
    layouts = (("storage/session/*/*.json", 1), ("project/*/storage/session/info/*.json", 0))
    for pattern, rank in layouts:
        files = {}
        parents = {}
        for file in store.glob(pattern):
            if file.stem not in migrated:
                with store.guard(file):
                    id, parent = store.memo([file], partial(_identify, file), tuple[str, str | None])
                    files[id] = file
                    parents[id] = parent
        for family in families(parents):
            streams = []
            for id in family:
                file = files[id]
                base = file.parents[2 if rank else 1]
                parts = base / "part" if rank else base / "part" / id
                messages = list(store.glob("*.json", base / "message" / id))
                # A message's file is written again once its parts are complete.
                version = digest(signature(file, *messages))
                read = partial(_tree_messages, messages, parts)
                streams.append(Extract(f"{id}/{MESSAGES}", file, version, read))
                streams.append(Extract(f"{id}/{HEADER}", file, version, partial(_tree_header, file)))
            yield Source(family[0], tuple(streams), partial(_spilled, store.root), rank)


def _identify(file: Path) -> tuple[str, str | None]:
    info = read_json(file)
    return Path(info.get("id") or file.stem).name, info.get("parentID")


def _tree_header(file: Path) -> Iterator[bytes]:
    info = read_json(file)
    times = {f"time_{name}": at for name, at in (info.get("time") or {}).items()}
    fields = {**info, **times, "parent_id": info.get("parentID")}
    yield sqlite.line({name: fields.get(name) for name in SESSION_COLUMNS})


def _tree_messages(files: list[Path], parts: Path) -> Iterator[bytes]:
    messages = [{"id": file.stem, **read_json(file)} for file in files]
    for message in sorted(messages, key=lambda m: (dig(m, "time", "created") or 0, m["id"])):
        yield _line("message", message["id"], message)
        folder = parts / Path(message["id"]).name
        for file in sorted(folder.iterdir()) if folder.exists() else ():
            if file.suffix == ".json":
                yield _line("part", file.stem, read_json(file))
