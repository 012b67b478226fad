"""Zed's own agent: each thread is one row, holding a JSON document that is usually compressed."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from memhouse_engine.base.compression import zstd
from memhouse_engine.base.problems import SourceError
from memhouse_engine.base.repositories import project_name
from memhouse_engine.editors.kit import sqlite
from memhouse_engine.editors.kit.billing import billed_model
from memhouse_engine.editors.kit.capture import DOCUMENT_LIMIT, Capture
from memhouse_engine.editors.kit.editor import Editor, NoCommand
from memhouse_engine.editors.kit.edits.diffs import FileChange, located, rewritten
from memhouse_engine.editors.kit.extracts import digest
from memhouse_engine.editors.kit.source import Extract, Source
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import dig, loads, maybe_json, millis, placeholder, plain

COLUMNS = ("summary", "updated_at", "created_at", "parent_id", "folder_paths", "folder_paths_order")
COUNTS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_read": "cache_read_input_tokens",
    "cache_write": "cache_creation_input_tokens",
}
UNTITLED = ("New Thread", "New Agent Thread")


class Zed(Editor):
    name = "zed"
    label = "Zed"
    evidence = "description"
    known_tables = ("threads",)
    revision = 3
    resume = NoCommand("Open the folder in Zed and pick the thread from the Agent Panel's history.")

    def roots(self, machine: Machine) -> list[Path]:
        if machine.platform in ("darwin", "win32"):
            return [machine.local_data / "Zed"]
        return [machine.xdg_data / "zed", machine.home / ".var/app/dev.zed.Zed/data/zed"]

    def sources(self, store: Store) -> Iterator[Source]:
        path = store.root / "threads/threads.db"
        if not path.exists():
            for older in store.glob("threads/*.mdb"):
                reason = "These early threads are in an LMDB store, which is not read."
                store.report(older, "encrypted", reason)
            return
        with store.guard(path):
            threads = store.memo(sqlite.files(path), partial(_threads, path), list[tuple[str, str, float]])
            for id, version, modified in threads:
                messages = Extract("messages.jsonl", path, version, partial(_messages, path, id), modified)
                header = Extract("thread.json", path, version, partial(_header, path, id), modified)
                yield Source(id, (messages, header))

    def derive(self, capture: Capture) -> None:
        header = capture.document("thread.json")
        session = capture.session()
        facts = session.facts
        row = header["row"]
        snapshot = header.get("initial_project_snapshot")
        worktree = dig(snapshot, "worktree_snapshots", 0)
        title = plain(row["summary"] or header.get("title") or header.get("summary"))
        facts.title = "" if title in UNTITLED else title
        facts.parent = plain(row["parent_id"] or dig(header, "subagent_context", "parent_thread_id"))
        facts.folder = _main_folder(row) or plain(dig(worktree, "worktree_path"))
        facts.branch = plain(dig(worktree, "git_state", "current_branch"))
        facts.started = millis(dig(snapshot, "timestamp")) or millis(row["created_at"])
        facts.ended = millis(row["updated_at"])
        session.model(_model(header))
        turns: list[object] = []
        capture.each(capture.records("messages.jsonl", object), partial(_add_message, capture, turns))
        _add_usage(session, header, turns)


def _threads(path: Path) -> list[tuple[str, str, float]]:
    with sqlite.snapshot(path) as db:
        listing = sqlite.select(db, "threads", ("id", *COLUMNS)).replace(" FROM ", ", length(data) FROM ")
        return [(r["id"], digest(*r), (millis(r["updated_at"]) or 0) / 1000) for r in db.execute(listing)]


def _thread(path: Path, id: str) -> tuple[dict[str, Any], dict[str, Any]]:
    with sqlite.snapshot(path) as db:
        query = sqlite.select(db, "threads", (*COLUMNS, "data_type", "data")) + " WHERE id = ?"
        [row] = map(dict, db.execute(query, (id,)))
    data = row.pop("data")
    if row.pop("data_type") == "zstd":
        # Zed's frames do not state their size.
        data = zstd.ZstdDecompressor().decompress(data, DOCUMENT_LIMIT + 1)
    if len(data) > DOCUMENT_LIMIT:
        raise SourceError("too_large", f"Thread {id} is one document of over {DOCUMENT_LIMIT >> 20} MB.")
    return row, loads(data, dict[str, Any])


def _messages(path: Path, id: str) -> Iterator[bytes]:
    for message in _thread(path, id)[1]["messages"]:
        yield msgspec.json.encode(message) + b"\n"


def _header(path: Path, id: str) -> Iterator[bytes]:
    row, thread = _thread(path, id)
    for key in ("messages", "draft_prompt"):
        thread.pop(key, None)
    # Uncommitted work is not conversation, and a remote's address can hold a password.
    for worktree in dig(thread, "initial_project_snapshot", "worktree_snapshots") or ():
        worktree["git_state"] = {
            key: dig(worktree, "git_state", key) for key in ("current_branch", "head_sha")
        }
    yield sqlite.line(thread | {"row": row})


def _main_folder(row: dict[str, Any]) -> str:
    """The paths are sorted, and the order column gives each one's rank in the window."""
    ranks = plain(row["folder_paths_order"]).split(",")
    paths = plain(row["folder_paths"]).split("\n")
    return dict(zip(ranks, paths, strict=False)).get("0", paths[0])


def _add_message(capture: Capture, turns: list[object], message: Any) -> None:
    """`turns` collects the keys under which the header may have a call's usage."""
    session = capture.session()
    match message:
        case {"User": user}:
            turns.append(user.get("id"))
            _add_prompt(capture, user["content"])
        case {"Agent": agent}:
            for block in agent["content"]:
                _add_block(capture, block)
            for result in (agent.get("tool_results") or {}).values():
                _add_result(session, result)
        case {"Compaction": compaction}:
            session.summary(dig(compaction, "Summary"), None)
        case {"role": role}:
            turns.append(len(turns) if role == "assistant" else None)
            _add_older(session, message)
        case _ if message != "Resume":
            capture.unknown(next(iter(message)) if isinstance(message, dict) else message)


def _add_prompt(capture: Capture, content: list[Any]) -> None:
    typed = []
    attached = []
    for block in content:
        match block:
            case {"Text": text}:
                typed.append(text)
            case {"Mention": mention}:
                target = next(iter(mention["uri"].values())) if isinstance(mention["uri"], dict) else {}
                names = (dig(target, key) for key in ("name", "abs_path", "url"))
                typed.append(f"@{next(filter(None, names), 'mention')}")
                attached.append(mention.get("content"))
            case {"Image": _}:
                typed.append(placeholder("image"))
            case _:
                capture.unknown(next(iter(block)))
    capture.session().prompt("".join(typed), None)
    for text in attached:
        capture.session().notice(text, None)


def _add_block(capture: Capture, block: dict[str, Any]) -> None:
    match block:
        case {"Text": text}:
            capture.session().reply(text, None)
        case {"Thinking": thinking}:
            capture.session().reasoning(thinking.get("text"), None)
        case {"ToolUse": use}:
            _add_call(capture.session(), use)
        case _ if "RedactedThinking" not in block:
            capture.unknown(next(iter(block)))


def _add_older(session: Transcript, message: dict[str, Any]) -> None:
    """Before format 0.3.0. In 0.1.0 a user message may be there only to carry results."""
    role = message["role"]
    results = message.get("tool_results") or ()
    for result in results if role == "user" else ():
        _add_result(session, result)
    for segment in message.get("segments") or [message]:
        if segment.get("type") == "thinking":
            session.reasoning(segment.get("text"), None)
        else:
            session.message("system" if message.get("is_hidden") else role, segment.get("text"), None)
    session.notice(message.get("context"), None)
    for use in message.get("tool_uses") or ():
        _add_call(session, use)
    for result in () if role == "user" else results:
        _add_result(session, result)


def _add_call(session: Transcript, use: dict[str, Any]) -> None:
    arguments = use.get("input")
    if (
        isinstance(arguments, dict)
        and arguments.keys() == {"type", "value"}
        and arguments["type"] in ("json", "text")
    ):
        arguments = arguments["value"]
    session.call(use.get("name"), arguments or maybe_json(use.get("raw_input")), None, id=use.get("id"))


def _add_result(session: Transcript, result: dict[str, Any]) -> None:
    content = result.get("content")
    id = result.get("tool_use_id")
    pieces = (
        placeholder("image")
        if dig(piece, "Image")
        else plain(dig(piece, "Text") or dig(piece, "text") or piece)
        for piece in (content if isinstance(content, list) else [content])
        if piece != {"Text": ""}
    )
    applied = _applied(result.get("output"), session.facts.folder)
    failed = result.get("is_error")
    session.result(
        "\n".join(pieces), None, id=id, error=failed, tool=result.get("tool_name"), applied=applied
    )


def _applied(output: Any, folder: str) -> list[FileChange]:
    """An edit's `output` has all of the file, before and after. Its path starts with the folder's name."""
    match output:
        case {"old_text": str(old), "new_text": str(new)}:
            path = plain(output.get("input_path") or output.get("original_path"))
            path = located(path, "").removeprefix(f"{project_name(folder)}/") if path else ""
            return [rewritten(path, old, new)] if path else []
    return []


def _add_usage(session: Transcript, header: dict[str, Any], turns: list[object]) -> None:
    """Each turn keeps only its last call. The thread's total, where it is kept up, covers the others."""
    recorded = header.get("request_token_usage") or {}
    model = _model(header)
    rest = {name: dig(header, "cumulative_token_usage", key) or 0 for name, key in COUNTS.items()}
    has_total = any(rest.values())
    previous = None
    if isinstance(recorded, list):
        recorded = dict(enumerate(recorded))
    for turn in turns:
        # The older list fills the place of a message without a call by repeating the one before.
        if not (usage := recorded.get(turn)) or (isinstance(turn, int) and usage == previous):
            continue
        previous = usage
        counts = {name: usage.get(key) or 0 for name, key in COUNTS.items()}
        rest = {name: rest[name] - count for name, count in counts.items()}
        session.usage(f"{session.facts.id}:{turn}", model, None, **counts, estimated=not has_total)
    if any(count > 0 for count in rest.values()):
        session.usage(None, model, None, **rest, estimated=False)


def _model(header: dict[str, Any]) -> str:
    return billed_model(dig(header, "model", "model"), dig(header, "model", "provider"))


EDITOR = Zed()
