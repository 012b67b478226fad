"""Forge: a SQLite database with one row for each conversation, which holds the model's whole context."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from memhouse_engine.editors.families.session_rows import SUFFIX, Listed, session_row
from memhouse_engine.editors.kit import sqlite
from memhouse_engine.editors.kit.anthropic import tagged, without
from memhouse_engine.editors.kit.capture import Capture, check_size, parse_document
from memhouse_engine.editors.kit.editor import Command, Editor
from memhouse_engine.editors.kit.edits.diffs import FileChange, compare, lines_of, signed
from memhouse_engine.editors.kit.edits.shell import Effects
from memhouse_engine.editors.kit.edits.tool_format import ToolFormat
from memhouse_engine.editors.kit.extracts import digest
from memhouse_engine.editors.kit.source import Extract, Source
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import dig, maybe_json, millis, placeholder, plain

SUBAGENT = re.compile(r'"conversation_id":"([\w-]+)"\}\}')
"""The end of the result in which a subagent answers. Quotes inside text are escaped, so none matches."""
SUMMARY = "Use the following summary frames as the authoritative reference"
COUNTS = ("prompt_tokens", "completion_tokens", "cached_tokens")


class ForgeTools(ToolFormat):
    def effects(self, tool: str, arguments: Any) -> Effects:
        """The older `patch` puts `content` before, after or in place of `search`, or of the whole file."""
        match arguments:
            case {"path": str(path), "content": str(content)} if tool.endswith("patch"):
                search = plain(arguments.get("search"))
                operation = plain(arguments.get("operation")).lower() or "replace"
                if not search and operation.startswith("replace"):
                    return Effects([FileChange(path, diff=signed("+", lines_of(content)), whole=True)])
                new = {"prepend": content + search, "append": search + content}.get(operation, content)
                diff = [] if operation == "swap" else compare(lines_of(search), lines_of(new))
                return Effects([FileChange(path, diff=diff, fragment=True)])
        return super().effects(tool, arguments)


class Forge(Editor):
    name = "forge"
    label = "Forge"
    variable = "FORGE_CONFIG"
    evidence = "description"
    tools = ForgeTools()
    resume = Command(("forge", "--conversation-id", "{id}"), needs="unarchived state")

    def roots(self, machine: Machine) -> list[Path]:
        moved = machine.path(self.variable)
        return [moved] if moved else [machine.home / ".forge", machine.home / "forge"]

    def sources(self, store: Store) -> Iterator[Source]:
        """A subagent is a source of its own, since its parent names it only once it has answered."""
        for database in store.glob(".forge.db"):
            listed = store.memo(sqlite.files(database), partial(_list, database), dict[str, Listed])
            for id, entry in listed.items():
                read = partial(_rows, database, id, entry.parent)
                yield Source(id, (Extract(id + SUFFIX, database, entry.version, read, entry.modified),))

    def derive(self, capture: Capture) -> None:
        for name in capture.streams:
            rows = list(capture.records(name))
            # A summary names no model, and takes the first that the conversation does.
            model = next(filter(None, (dig(row, "message", "text", "model") for row in rows)), None)
            capture.each(rows, partial(_row, capture, model))


def _list(database: Path) -> dict[str, Listed]:
    callers = """SELECT conversation_id, context FROM conversations
        WHERE instr(context, '"aI":') ORDER BY created_at DESC"""
    started = "SELECT conversation_id, title, updated_at FROM conversations WHERE context IS NOT NULL"
    with sqlite.snapshot(database) as db:
        parents = {child: id for id, context in db.execute(callers) for child in SUBAGENT.findall(context)}
        return {
            id: Listed(
                parents.get(id), digest(title, updated, parents.get(id)), (millis(updated) or 0) / 1000
            )
            for id, title, updated in db.execute(started)
        }


def _rows(database: Path, id: str, parent: str | None) -> Iterator[bytes]:
    """Return a line for each message, and then one for the conversation, whose time changes at every turn."""
    query = "SELECT title, created_at, updated_at, context FROM conversations WHERE conversation_id = ?"
    with sqlite.snapshot(database) as db:
        conversation = session_row(db, query, id)
    name = f"Conversation {id}"
    context = conversation.pop("context")
    check_size(name, len(context))
    for entry in parse_document(name, context.encode()).get("messages", ()):
        yield sqlite.line(entry if "message" in entry else {"message": entry})
    yield sqlite.line(conversation | {"parent": parent})


def _row(capture: Capture, model: str | None, row: dict[str, Any]) -> None:
    session = capture.session()
    if "message" not in row:
        facts = session.facts
        facts.title = plain(row["title"])
        facts.parent = plain(row["parent"])
        facts.started = millis(row["created_at"])
        facts.ended = millis(row["updated_at"])
        return
    [(kind, message)] = row["message"].items()
    match kind:
        case "text":
            _text(session, message)
        case "tool":
            output = "\n".join(filter(None, map(_value, message["output"]["values"])))
            failed = message["output"]["is_error"]
            session.result(output, None, id=message.get("call_id"), error=failed, tool=message["name"])
        case "image":
            session.notice(placeholder(message.get("mime_type")), None)
        case _:
            capture.unknown(kind)
    if row.get("usage"):
        _usage(session, message, row["usage"], model)


def _text(session: Transcript, message: dict[str, Any]) -> None:
    content = message["content"]
    if message["role"] == "System":
        session.facts.folder = session.facts.folder or tagged(content, "current_working_directory") or ""
    elif message["role"] == "Assistant":
        session.model(message.get("model"))
        thoughts = (detail.get("text") or "" for detail in message.get("reasoning_details") or ())
        session.reasoning("".join(thoughts), None)
        session.reply(content, None)
        for call in message.get("tool_calls") or ():
            session.call(call["name"], maybe_json(call["arguments"]), None, id=call.get("call_id"))
    elif content.startswith(SUMMARY):
        session.summary(content.partition("\n")[2].strip(), None)
    elif (
        typed := dig(message, "raw_content", "Text") or tagged(content, "task") or tagged(content, "feedback")
    ):
        session.prompt(typed, None)
    elif message.get("droppable"):  # An attached file, or a reminder.
        session.notice(content, None)
    else:
        session.prompt(without(content, "system_date"), None)


def _value(value: Any) -> str:
    """Get the text of one value of a tool's output. Older versions paired one for the model with a view."""
    match value:
        case "empty":
            return ""
        case {"text": text} | {"markdown": text} | {"aI": {"value": text}}:
            return plain(text)
        case {"image": image}:
            return placeholder(image.get("mime_type"))
        case {"pair": [for_model, _]}:
            return _value(for_model)
    return plain(value)


def _usage(session: Transcript, message: dict[str, Any], usage: dict[str, Any], model: str | None) -> None:
    """A summary carries the usage of what it replaced. Responses have no id, but a clone repeats them."""
    sent, output, cached = (sum(usage[name].values()) for name in COUNTS)
    if sent or output:
        session.usage(
            digest(message.get("content"), message.get("tool_calls"), usage),
            message.get("model") or model,
            None,
            input=sent - cached,
            output=output,
            cache_read=cached,
            estimated=any(kind.lower() == "approx" for name in COUNTS for kind in usage[name]),
        )


EDITOR = Forge()
