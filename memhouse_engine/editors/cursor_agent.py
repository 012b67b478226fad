"""Cursor's command-line agent: a database of blobs for each chat, and a transcript that lacks results."""

import os
import re
import sqlite3
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from memhouse_engine.editors.cursor import database as ide
from memhouse_engine.editors.cursor.tools import CursorTools
from memhouse_engine.editors.families.vscode_hosts import user_folders
from memhouse_engine.editors.kit import protobuf, sqlite
from memhouse_engine.editors.kit.anthropic import blocks_of, flatten, tagged
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.earlier_turns import earlier_turns
from memhouse_engine.editors.kit.editor import Command, Editor
from memhouse_engine.editors.kit.extracts import digest, learned, raw_line
from memhouse_engine.editors.kit.source import Extract, File, Source, Stream
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import dig, loads, maybe_json, millis, plain

CHATS = "chats/*/*/store.db"
# The row also holds an encryption key.
META_FIELDS = ("agentId", "name", "mode", "createdAt", "lastUsedModel", "subagentInfo")
MESSAGES = "FROM blobs WHERE substr(CAST(data AS BLOB), 1, 2) = CAST('{\"' AS BLOB)"
INJECTED = ("<user_info>", "<system_reminder>", "<rules>")
SUMMARY = ("[Previous conversation summary]", "Your conversation was summarized")
SECTION = re.compile(r"^(user:$|assistant:$|\[Thinking\]|\[Tool call\]|\[Tool result\])", re.M)


class Chat(msgspec.Struct):
    version: str
    meta: dict[str, Any]
    has_messages: bool
    opaque: bool


class CursorAgent(Editor):
    name = "cursor-agent"
    label = "Cursor CLI"
    variable = "CURSOR_CONFIG_DIR"
    records_usage = False
    evidence = "real files"
    known_tables = ("blobs", "meta")
    tools = CursorTools(silent_on_success=True)
    revision = 2
    resume = Command(
        ("cursor-agent", "--resume", "{id}"),
        reaches=(CHATS,),
        instead="Only its transcript was read: look for it in `cursor-agent ls`, or in Cursor's history.",
        needs="unarchived state",
        own_folder=True,
    )

    def roots(self, machine: Machine) -> list[Path]:
        xdg = machine.path("XDG_CONFIG_HOME")
        usual = machine.home / ".cursor"
        moved = (machine.path(self.variable), xdg and xdg / "cursor")
        roots = [*moved, usual, machine.path("CURSOR_DATA_DIR"), machine.home / ".config/cursor"]
        return list(dict.fromkeys(root for root in roots if root))

    def sources(self, store: Store) -> Iterator[Source]:
        # A chat's transcript is the poorer copy, so it never stands in for a database that is only busy.
        in_ide, sure = _ide_chats(store)
        roots = store.machine.named_roots.get(self.name) or self.roots(store.machine)
        others = (root for root in roots if root != store.root)
        taken = in_ide | {path.parent.name for root in others for path in root.glob(CHATS)}
        for path in store.glob(CHATS):
            if (id := path.parent.name) in in_ide:
                continue
            taken.add(id)
            with store.guard(path):
                chat = store.memo(sqlite.files(path), partial(_chat, path), Chat)
                if chat.has_messages:
                    yield Source(id, _database_streams(path, chat), rank=2)
                    continue
                taken.discard(id)
                if chat.opaque:
                    reason = "This chat's messages are encrypted."
                    store.report(
                        path, "encrypted", reason, "Its transcript is read instead, if there is one."
                    )
        if not sure:
            reason = "Cursor's own database cannot be read now, and these transcripts may repeat its chats."
            store.report(store.root / "projects", "busy", reason, "They are read once it can be.")
            return
        yield from (source for source in _transcripts(store) if source.id not in taken)

    def derive(self, capture: Capture) -> None:
        session = capture.session()
        meta = capture.sidecar("chat.json")
        facts = session.facts
        name = next(iter(capture.streams))
        beside = capture.sidecar("meta.json") | capture.sidecar(".workspace-trusted")
        facts.folder = plain(beside.get("cwd") or beside.get("workspacePath"))
        facts.started = millis(meta.get("createdAt"))
        facts.ended = millis(beside.get("updatedAtMs"))
        facts.title = "" if meta.get("name") == "New Agent" else plain(meta.get("name"))
        facts.parent = plain(dig(meta, "subagentInfo", "parentAgentId"))
        if name.endswith(".txt"):
            _add_text(session, capture.text(name))
            return
        capture.each(capture.records(name), partial(_add_message, capture, session, meta.get("project")))
        if not facts.models and meta.get("lastUsedModel") != "default":
            session.model(meta.get("lastUsedModel"))
        if "unlisted.jsonl" in capture.streams:
            unlisted = capture.records("unlisted.jsonl")
            if head := next(unlisted, None):
                capture.each(
                    chain([head], unlisted), partial(_add_message, capture, earlier_turns(capture), None)
                )


def _ide_chats(store: Store) -> tuple[set[str], bool]:
    """The ids that the IDE's reader has, and whether that is all of them.

    The IDE writes transcripts too, and leaves them behind when a chat is deleted, so ids are never forgotten.
    """
    named = store.machine.named_roots.get("cursor", [])
    key = os.pathsep.join([f"{store.editor}:in-ide", *map(str, named)])
    sure = True
    before = set(loads(store.memos[key][1], list[str])) if key in store.memos else set()
    ids = set(before)
    for folder in named or user_folders(store.machine, "Cursor"):
        try:
            if (path := folder / ide.GLOBAL).exists():
                ids.update(store.memo(sqlite.files(path), partial(ide.chat_ids, path), list[str]))
        except (OSError, sqlite3.Error):
            sure = False
    if ids != before:
        store.memos[key] = ("", msgspec.json.encode(ids))
    return ids, sure


def _transcripts(store: Store) -> Iterator[Source]:
    for project in store.glob("projects/*"):
        trust = project / ".workspace-trusted"
        for path in store.glob("**/*", project / "agent-transcripts"):
            if path.suffix in (".jsonl", ".txt"):
                parent = path.parents[1].name if path.parent.name == "subagents" else ""
                meta = {"project": project.name, "subagentInfo": {"parentAgentId": parent}}
                is_log = path.suffix == ".jsonl"
                streams: list[Stream] = [store.file(path, log=is_log), learned("chat.json", path, meta)]
                streams += [File(trust.name, trust)] if trust.exists() else []
                yield Source(path.stem, tuple(streams), rank=is_log)


def _database_streams(path: Path, chat: Chat) -> tuple[Stream, ...]:
    beside = path.with_name("meta.json")
    return (
        Extract("messages.jsonl", path, chat.version, partial(_listed, path)),
        Extract("unlisted.jsonl", path, chat.version, partial(_unlisted, path)),
        learned("chat.json", path, chat.meta),
        *([File(beside.name, beside)] if beside.exists() else []),
    )


def _meta(db: sqlite3.Connection) -> dict[str, Any]:
    row = db.execute("SELECT CAST(value AS TEXT) FROM meta WHERE key = '0'").fetchone()
    return loads(bytes.fromhex(row[0]), dict[str, Any]) if row else {}


def _chat(path: Path) -> Chat:
    with sqlite.snapshot(path) as db:
        meta = _meta(db)
        blobs = db.execute("SELECT count(*) FROM blobs").fetchone()[0]
        readable = bool(db.execute(f"SELECT 1 {MESSAGES}").fetchone())
    kept = {key: meta[key] for key in META_FIELDS if key in meta}
    return Chat(digest(meta.get("latestRootBlobId"), blobs), kept, readable, blobs > 1 and not readable)


def _blob(db: sqlite3.Connection, id: str) -> bytes | None:
    row = db.execute("SELECT CAST(data AS BLOB) FROM blobs WHERE id = ?", (id,)).fetchone()
    return row[0] if row else None


def _order(db: sqlite3.Connection, root: str) -> list[str]:
    """The ids of the current messages. Equal messages share a blob, so one id can come many times."""
    if (node := _blob(db, root)) is None:
        raise ValueError("the list of this chat's messages is missing")
    return [
        value.hex() for number, value in protobuf.fields(node) if number == 1 and isinstance(value, bytes)
    ]


def _listed(path: Path) -> Iterator[bytes]:
    with sqlite.snapshot(path) as db:
        for id in _order(db, _meta(db)["latestRootBlobId"]):
            data = _blob(db, id)
            if data and data.startswith(b"{"):
                yield raw_line(data)
            else:
                yield sqlite.line({"role": "opaque" if data else "missing", "id": id})


def _unlisted(path: Path) -> Iterator[bytes]:
    """What compaction or an edit took off the list. Blobs newer than the list are not on it yet."""
    with sqlite.snapshot(path) as db:
        root = _meta(db)["latestRootBlobId"]
        listed = set(_order(db, root))
        older = "rowid < (SELECT rowid FROM blobs WHERE id = ?)"
        for id, data in db.execute(f"SELECT id, data {MESSAGES} AND {older} ORDER BY rowid", (root,)):
            if id not in listed:
                yield raw_line(data)


def _add_message(capture: Capture, session: Transcript, project: str | None, line: dict[str, Any]) -> None:
    content = dig(line, "message", "content") or line.get("content") or ""
    match line.get("role"):
        case "user":
            _add_user_text(session, flatten(content))
        case "assistant" | "tool":
            for block in blocks_of(content):
                _add_block(capture, session, block)
                if project and not session.facts.folder:
                    session.facts.folder = _folder_in(block.get("input"), project)
        case "opaque":
            capture.skip("encrypted", "A message that is encrypted.")
        case "missing":
            capture.skip("vanished", "A message that the chat lists but no longer holds.")
        case None if line.get("type") == "turn_ended":
            session.notice(plain(line.get("error")), None, is_failure=True)
        case role if role != "system":
            capture.unknown(role or line.get("type"))


def _add_user_text(session: Transcript, text: str) -> None:
    text = text.strip()
    if not session.facts.folder and (
        folder := re.search(r"^Workspace Path: (.+)", tagged(text, "user_info") or "", re.M)
    ):
        session.facts.folder = folder[1].strip()
    if text.startswith(SUMMARY):
        session.summary(text, None)
    elif "<user_query>" in text:
        session.prompt(text.partition("<user_query>")[2].rsplit("</user_query>", 1)[0].strip(), None)
    elif not text.startswith(INJECTED):
        (session.notice if text.startswith("<") else session.prompt)(text, None)


def _add_block(capture: Capture, session: Transcript, block: dict[str, Any]) -> None:
    session.model(dig(block, "providerOptions", "cursor", "modelName"))
    id = block.get("toolCallId") or block.get("id")
    tool = block.get("toolName") or block.get("name")
    match kind := block.get("type"):
        case "text":
            session.reply(block["text"].removesuffix("[REDACTED]").rstrip(), None)
        case "reasoning" | "thinking":
            session.reasoning(block.get("text") or block.get("thinking"), None)
        case "tool-call" | "tool_use":
            session.call(tool, maybe_json(block.get("args") or block.get("input")), None, id=id)
        case "tool-result":
            session.result(flatten(block.get("result")), None, id=id, error=block.get("isError"), tool=tool)
        case _ if kind != "redacted-reasoning":
            capture.unknown(kind)


def _folder_in(arguments: Any, project: str) -> str:
    """A project's name is its folder with the punctuation lost. A path in a tool call can give it back."""
    for value in arguments.values() if isinstance(arguments, dict) else ():
        if isinstance(value, str) and re.match(r"/|[A-Za-z]:[/\\]", value):
            for end in re.finditer(r"(?<=.)[/\\]|$", value[:1024]):
                folder = value[: end.start()]
                if _words(folder) == _words(project):
                    return folder
    return ""


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", name.lower())


def _add_text(session: Transcript, text: str) -> None:
    """The oldest transcripts are plain text in marked sections."""
    _, *pieces = SECTION.split(text.replace("\r\n", "\n"))
    for mark, body in zip(pieces[::2], map(str.strip, pieces[1::2]), strict=True):
        tool, _, rest = body.partition("\n")
        match mark:
            case "user:":
                _add_user_text(session, body)
            case "assistant:":
                session.reply(body, None)
            case "[Thinking]":
                session.reasoning(body, None)
            case "[Tool call]":
                session.call(tool, rest.strip(), None)
            case _:
                session.result(body, None)


EDITOR = CursorAgent()
