"""Warp's agent: conversations in the terminal's SQLite database, each a tree of tasks in protobuf."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from memhouse_engine.editors.families.session_rows import Listed, family_sources, session_row
from memhouse_engine.editors.kit import protobuf, sqlite
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Editor, NoCommand
from memhouse_engine.editors.kit.extracts import digest
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.editors.kit.values import dig, maybe_json, millis, plain
from memhouse_engine.editors.warp.messages import FIELDS, add_message

APP_GROUP = "Library/Group Containers/2BBY89MBSN.dev.warp/Library/Application Support"
TASK_MESSAGES = 5
TASK_FIELDS = {"2": str, "3": dict, "3.1": str}
"""A task's description, and the id of its parent."""


class Warp(Editor):
    name = "warp"
    label = "Warp"
    records_usage = False  # Its totals do not tell input from output.
    evidence = "description"
    revision = 2
    resume = NoCommand("Choose it from the list of conversations in Warp.")

    def roots(self, machine: Machine) -> list[Path]:
        if machine.platform == "darwin":
            folders = (machine.home / APP_GROUP, machine.app_config)
            return [
                folder / f"dev.warp.Warp-{channel}" for channel in ("Stable", "Preview") for folder in folders
            ]
        if machine.platform == "win32":
            return [machine.local_data / "warp" / app / "data" for app in ("Warp", "WarpPreview")]
        state = machine.path("XDG_STATE_HOME") or machine.home / ".local/state"
        return [state / "warp-terminal", state / "warp-terminal-preview"]

    def sources(self, store: Store) -> Iterator[Source]:
        for database in (*store.glob("warp.sqlite"), *store.glob("tui/warp.sqlite")):
            with store.guard(database):
                listed = store.memo(sqlite.files(database), partial(_list, database), dict[str, Listed])
                yield from family_sources(database, listed, partial(_rows, database))

    def derive(self, capture: Capture) -> None:
        for name in capture.streams:
            capture.each(capture.records(name), _Conversation(capture).row)


def _list(database: Path) -> dict[str, Listed]:
    """Times are in seconds, so the size of the tasks is part of the version."""
    query = """
        SELECT conversation_id, conversation_data, c.last_modified_at, sum(length(task))
        FROM agent_conversations c JOIN agent_tasks t USING (conversation_id) GROUP BY c.id ORDER BY c.id"""
    with sqlite.snapshot(database) as db:
        if not sqlite.columns(db, "agent_tasks"):  # A Warp from before its agent kept conversations.
            return {}
        return {
            row["conversation_id"]: Listed(
                dig(maybe_json(row["conversation_data"]), "parent_conversation_id"),
                digest(*row),
                (millis(row["last_modified_at"]) or 0) / 1000,
            )
            for row in db.execute(query)
        }


def _rows(database: Path, id: str) -> Iterator[bytes]:
    """Return a line for the conversation, and then one for each task and each of its messages."""
    with sqlite.snapshot(database) as db:
        row = session_row(
            db, "SELECT conversation_data FROM agent_conversations WHERE conversation_id = ?", id
        )
        data = maybe_json(row["conversation_data"])
        usage = dig(data, "conversation_usage_metadata")
        yield sqlite.line({"conversation": id, "parent": dig(data, "parent_conversation_id"), "usage": usage})
        query = "SELECT task_id, task FROM agent_tasks WHERE conversation_id = ? ORDER BY id"
        for task_id, task in db.execute(query, (id,)):
            facts = protobuf.decode(task, TASK_FIELDS | {str(TASK_MESSAGES): str})
            title = protobuf.first(facts, "2")
            yield sqlite.line({"task": task_id, "title": title, "parent": protobuf.first(facts, "3.1")})
            for number, message in protobuf.fields(task):
                if number == TASK_MESSAGES and isinstance(message, bytes):
                    yield sqlite.line({"message": protobuf.decode(message, FIELDS)})


class _Conversation:
    """The root task is the conversation itself, and every other task is a subagent of it."""

    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self.root = capture.session()
        self.task = self.root

    def row(self, row: dict[str, Any]) -> None:
        if "message" in row:
            add_message(self.capture, self.task, row["message"])
        elif "task" in row:
            self.task = self.root
            if row["parent"]:
                self.task = self.capture.session(f"{self.root.facts.id}-{row['task']}")
                self.task.facts.parent = self.root.facts.id
                self.task.facts.folder = self.root.facts.folder
            self.task.facts.title = plain(row["title"])
        else:
            self.root = self.capture.session(row["conversation"])
            self.root.facts.parent = plain(row["parent"])
            for spent in dig(row, "usage", "token_usage") or ():
                self.root.model(spent["model_id"])


EDITOR = Warp()
