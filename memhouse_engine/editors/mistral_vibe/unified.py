"""Vibe since version 3: a snapshot of the history in shared chunks, and a journal of the changes since."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from memhouse_engine.base.problems import SourceError
from memhouse_engine.editors.kit import sqlite
from memhouse_engine.editors.kit.anthropic import flatten, tagged
from memhouse_engine.editors.kit.capture import Capture, parse_document
from memhouse_engine.editors.kit.running_totals import add_growth
from memhouse_engine.editors.kit.source import Extract, Source
from memhouse_engine.editors.kit.spill import spilled
from memhouse_engine.editors.kit.store import Store, read_inside, signature
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import dig, loads, maybe_json, millis, placeholder, plain

HISTORY = "history.jsonl"
IMPORTED = "imported-"
"""Begins the id of an entry that a fork or an upgrade took from another session."""
UNFINISHED = ("pending", "running", "blocked")
SAVED_OUTPUT = re.compile(r"<system>The tool output is large\.[^\n]*[\\/]tool-results[\\/]([^\\/\n]+)\.\n")


def sources(store: Store) -> Iterator[Source]:
    for pointer in store.glob("logs/session/unified/*/CURRENT"):
        folder = pointer.parent
        journals = list(store.glob("journal/*.jsonl", under=folder))
        version = signature(pointer, folder / "meta.json", *journals)
        history = Extract(HISTORY, pointer, version, partial(_history, folder))
        yield Source(folder.name, (history,), companion=partial(_companion, folder), rank=1)


def _companion(folder: Path, name: str) -> bytes | None:
    return read_inside(folder, folder / name)


def _bytes(folder: Path, name: str) -> bytes:
    """Read a file that another names. Vibe removes a snapshot soon after it has written the next."""
    data = _companion(folder, name)
    if data is None:
        raise SourceError(
            "vanished", f"{name} is missing.", "If Vibe was saving, the next pass will read it."
        )
    return data


def _document(folder: Path, name: str) -> Any:
    return parse_document(name, _bytes(folder, name))


def _history(folder: Path) -> Iterator[bytes]:
    """Return a line for each entry of the history as it now stands, and then one for the session."""
    generation = f"generations/{_document(folder, 'CURRENT')['generation']}"
    manifest = _document(folder, f"{generation}/manifest.json")
    runtime = _document(folder, f"{generation}/{manifest['runtime_state']['path']}")
    state = _document(folder, f"{generation}/{manifest['projection_state']['path']}")["snapshot"]
    entries = [*state["history"]["entries"], *_chunked(folder, manifest["projection_state"])]
    history = _History(state["session"], entries)
    journal = _bytes(folder, manifest["recovery_journal_segment"]["path"])
    *finished, _ = journal.split(b"\n")
    for line in finished:
        history.apply(loads(line))

    # Only the model's context has the text of a summary, and only of the latest.
    summary = _summary(folder, manifest["checkpoint"])
    for entry in history.entries.values():
        is_latest = summary and dig(entry, "details", "summaryLength") == len(summary)
        yield sqlite.line(entry | {"summary": summary} if is_latest else entry)

    meta = maybe_json((_companion(folder, "meta.json") or b"").decode(errors="replace"))
    yield sqlite.line(
        {
            "type": "session",
            "session": history.session,
            "folder": dig(runtime, "session_metadata", "cwd"),
            "model": dig(meta, "config", "model_name") or dig(runtime, "session_metadata", "active_model"),
            "branch": dig(meta, "git_branch"),
            "identity": runtime.get("identity"),
            "imported_from": dig(runtime, "import_provenance", "source", "session_id"),
        }
    )


def _chunked(folder: Path, stored: dict[str, Any]) -> Iterator[Any]:
    for chunk in stored.get("chunks") or ():
        yield from _document(folder, f"chunks/{chunk}.json")


def _summary(folder: Path, checkpoint: dict[str, Any]) -> str:
    injected = (item for item in _chunked(folder, checkpoint) if item.get("source") == "injection")
    summaries = (tagged(flatten(dig(item, "message", "content")), "compaction_summary") for item in injected)
    return next(filter(None, summaries), "").strip()


class _History:
    """The snapshot, as the journal changes it."""

    def __init__(self, session: dict[str, Any], entries: list[dict[str, Any]]) -> None:
        self.session = session
        self.reset(entries)

    def reset(self, entries: list[dict[str, Any]]) -> None:
        self.entries = {entry["id"]: entry for entry in entries}

    def apply(self, record: dict[str, Any]) -> None:
        if record["type"] == "projection_advanced":
            self.session = record["payload"]["snapshot"]["session"]
            self.reset(record["payload"]["snapshot"]["history"]["entries"])
        elif record["type"] == "projection_delta":
            for change in record["payload"]["delta"]:
                self.change(change)

    def change(self, change: dict[str, Any]) -> None:
        match change["op"]:
            case "append_entry" | "replace_entry":
                self.entries[change["entry"]["id"]] = change["entry"]
            case "remove_entry":
                del self.entries[change["id"]]
            case "set_history_entries":
                self.reset(change["entries"])
            case "set_envelope":
                self.session = change["state"]["session"]


def derive(capture: Capture) -> None:
    capture.each(capture.records(HISTORY), partial(_entry, capture, capture.session()))


def _entry(capture: Capture, session: Transcript, entry: dict[str, Any]) -> None:
    ts = entry.get("createdAt")
    session.copying = plain(entry.get("id")).startswith(IMPORTED)
    match kind := entry["type"]:
        case "session":
            _session(session, entry)
        case "message":
            text = "\n".join(block.get("text") or placeholder(block["type"]) for block in entry["content"])
            session.message(entry["role"], text, ts)
        case "reasoning":
            session.reasoning(entry["text"] or "\n".join(entry.get("summary") or ()), ts)
        case "effect":
            detail = entry["detail"]
            state = entry["state"]
            session.call(detail["toolName"], detail.get("input"), ts, id=entry["id"])
            if state["status"] not in UNFINISHED:
                failed = state["status"] != "completed" or dig(
                    state, "output", "structured_content", "returncode"
                )
                session.result(_output(capture, state), entry.get("updatedAt"), id=entry["id"], error=failed)
        case "checkpoint" if "summary" in entry:
            session.summary(entry["summary"], ts)
        case "checkpoint" | "notice":
            session.notice(entry.get("message"), ts)
            session.model(dig(entry, "details", "model"))
        case _ if kind != "callback":  # A request for approval.
            capture.unknown(kind)


def _output(capture: Capture, state: dict[str, Any]) -> Any:
    saved = SAVED_OUTPUT.match(state.get("outputText") or "")
    if saved and (whole := spilled(capture, f"tool-results/{saved[1]}")):
        return maybe_json(whole)
    return (
        state.get("outputText")
        or dig(state, "error", "message")
        or state.get("reason")
        or dig(state, "output", "structured_content")
        or state.get("output")
    )


def _session(session: Transcript, entry: dict[str, Any]) -> None:
    facts = session.facts
    facts.title = plain(entry["session"].get("title"))
    facts.folder = plain(entry["folder"])
    facts.branch = plain(entry["branch"])
    facts.started = millis(entry["session"].get("createdAt")) or facts.started
    origin = plain(dig(entry, "identity", "parent_session_id"))
    if dig(entry, "identity", "kind") == "subagent":
        facts.parent = origin
    else:
        facts.forked_from = origin or plain(entry["imported_from"])
    session.model(entry["model"])
    if usage := entry["session"].get("tokenUsage"):
        cached = usage.get("cachedInputTokens") or 0
        fresh = usage["inputTokens"] - cached
        add_growth(session, entry["model"], [fresh, usage["outputTokens"], cached, 0])
