"""Nous Research's Hermes Agent: one SQLite database for each profile."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from memhouse_engine.editors.families.session_rows import Listed, family_sources, session_of
from memhouse_engine.editors.hermes.database import list_sessions, rows, usage_readings
from memhouse_engine.editors.hermes.messages import Conversation
from memhouse_engine.editors.kit import sqlite
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor
from memhouse_engine.editors.kit.running_totals import Reading, with_reading
from memhouse_engine.editors.kit.source import Extract, Source, Stream
from memhouse_engine.editors.kit.store import Machine, Store, signature
from memhouse_engine.editors.kit.values import loads

History = dict[str, dict[str, list[Reading]]]
"""By session and row of usage."""


class Hermes(Editor):
    name = "hermes"
    label = "Hermes Agent"
    variable = "HERMES_HOME"
    evidence = "recorded"
    known_tables = (
        *("sessions", "messages", "session_model_usage", "schema_version", "state_meta", "compression_locks"),
        *("async_delegations", "delivery_obligations", "gateway_routing", "telegram_*"),
    )
    revision = 2
    resume = Command(("hermes", "--resume", "{id}"), needs="unarchived state")

    def roots(self, machine: Machine) -> list[Path]:
        usual = machine.local_data / "hermes" if machine.platform == "win32" else machine.home / ".hermes"
        root = machine.path(self.variable) or usual
        profiles = Store(self.name, root, machine).glob("profiles/*/state.db")
        return [root, *(database.parent for database in profiles)]

    def sources(self, store: Store) -> Iterator[Source]:
        for database in store.glob("state.db"):
            listed = store.memo(sqlite.files(database), partial(list_sessions, database), dict[str, Listed])
            readings = _readings(store, database)
            for source in family_sources(database, listed, partial(rows, database, {})):
                streams = (_with_readings(stream, readings) for stream in source.streams)
                yield replace(source, streams=tuple(streams))

    def derive(self, capture: Capture) -> None:
        for name in capture.streams:
            Conversation(capture, name).read()


def _readings(store: Store, database: Path) -> History:
    """Add the running totals of now to those that earlier scans saw, which the database has overwritten."""
    key = f"{store.editor}:readings:{database}"
    current = signature(*sqlite.files(database))
    seen_at, saved = store.memos.get(key, ("", b"{}"))
    history = loads(saved, History)
    if seen_at != current:
        history = {
            id: {row: with_reading(history.get(id, {}).get(row, []), now) for row, now in totals.items()}
            for id, totals in usage_readings(database).items()
        }
        store.memos[key] = (current, msgspec.json.encode(history))
    return history


def _with_readings(stream: Stream, history: History) -> Extract:
    assert isinstance(stream, Extract)
    id = session_of(stream.name)
    return replace(stream, read=partial(rows, stream.path, history.get(id, {}), id))


EDITOR = Hermes()
