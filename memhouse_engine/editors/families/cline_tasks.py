"""The task folders of Cline's earlier versions, and of its forks Roo Code and Kilo Code.

What the model saw is the source for text and tools. What the user saw is the source for usage and times.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from memhouse_engine.editors.families.cline_blocks import COMMAND_OUTPUT, Blocks, split_environment
from memhouse_engine.editors.families.cline_screen import Screen
from memhouse_engine.editors.families.vscode_hosts import user_folders
from memhouse_engine.editors.kit.anthropic import blocks_of, flatten, tagged
from memhouse_engine.editors.kit.billing import billed_model
from memhouse_engine.editors.kit.capture import Capture, parse_document
from memhouse_engine.editors.kit.extracts import learned, read_json
from memhouse_engine.editors.kit.source import Source, Stream
from memhouse_engine.editors.kit.store import Machine, Store, read_inside
from memhouse_engine.editors.kit.values import dig, loads, millis, plain

HISTORIES = ("api_conversation_history.json", "claude_messages.json")
SHOWN = "ui_messages.json"
METADATA = "task_metadata.json"
ITEM = "history_item.json"
TOKENS = ("tokensIn", "tokensOut", "cacheReads", "cacheWrites")
INDEXED = ("cwdOnTaskInitialization", "workspace", "modelId", "parentTaskId", *TOKENS)
FOLDER = re.compile(r"# Current (?:Working|Workspace) Directory \((.+)\) Files")


def extension_folders(machine: Machine, extension: str) -> list[Path]:
    return [user / "globalStorage" / extension for user in user_folders(machine)]


def sources(store: Store, under: Path) -> Iterator[Source]:
    """Only the files named here are opened: the same folders hold API keys."""
    index: dict[str, dict[str, Any]] = {}
    for file in store.glob("taskHistory.json", under / "state"):
        with store.guard(file):
            index = store.memo([file], partial(_read_index, file), dict[str, dict[str, Any]])
    for task in store.glob("*", under / "tasks"):
        present = {file.name for file in store.glob("*.json", task)}
        if present & {*HISTORIES, SHOWN}:
            names = (name for name in (*HISTORIES, SHOWN, METADATA, ITEM) if name in present)
            streams: list[Stream] = [store.file(task / name) for name in names]
            if task.name in index and ITEM not in present:
                streams.append(learned(store.file(task / ITEM).name, streams[0].path, index[task.name]))
            yield Source(task.name, tuple(streams), partial(_command_output, store.root, task))


def _command_output(root: Path, task: Path, name: str) -> bytes | None:
    return read_inside(task / COMMAND_OUTPUT, root / name)


def moved_sources(store: Store, extension: str) -> Iterator[Source]:
    """The tasks in the folder that the `customStoragePath` setting of this root's application names."""
    if store.root.parent.name == "globalStorage":
        settings = store.root.parents[1] / "settings.json"
        with store.guard(settings):
            if path := store.memo([settings], partial(_storage_setting, settings, extension), str):
                moved = store.machine.expand(path)
                yield from sources(replace(store, root=moved), moved)


def _storage_setting(settings: Path, extension: str) -> str:
    """The settings may hold comments, so they are searched and not parsed."""
    text = settings.read_text("utf-8-sig", "replace") if settings.exists() else ""
    found = re.search(rf'^[^/\n]*"{extension}\.customStoragePath"\s*:\s*("(?:[^"\\]|\\.)*")', text, re.M)
    return loads(found[1], str) if found else ""


def _read_index(file: Path) -> dict[str, dict[str, Any]]:
    return {str(item["id"]): {key: item[key] for key in INDEXED if key in item} for item in read_json(file)}


def derive(capture: Capture, *, input_includes_cache: bool) -> None:
    _Task(capture, input_includes_cache).read()


@dataclass
class Request:
    """One call to the model, as the user's side recorded it."""

    ts: int | None = None
    tokens: dict[str, Any] = field(default_factory=dict)
    model: str = ""
    reasoning: list[str] = field(default_factory=list)


class _Task:
    def __init__(self, capture: Capture, input_includes_cache: bool) -> None:
        self.capture = capture
        self.session = capture.session()
        self.blocks = Blocks(capture)
        self.input_includes_cache = input_includes_cache
        self.files = {PurePosixPath(name).name: name for name in capture.streams}
        self.spent: list[Request] = []
        self.requests: list[Request] = []
        self.times: list[int] = []
        self.by_reply: dict[int, Request] = {}
        self.replies = 0

    def read(self) -> None:
        capture = self.capture
        facts = self.session.facts
        item = capture.sidecar(self.files.get(ITEM, ""))
        facts.folder = plain(item.get("cwdOnTaskInitialization") or item.get("workspace") or item.get("cwd"))
        facts.parent = plain(item.get("parentTaskId"))
        shown = self.array(SHOWN)
        capture.each(shown, self.request)
        if history := self.array(HISTORIES[0]) or self.array(HISTORIES[1]):
            entries = list(enumerate(history))
            capture.each(entries[:1], lambda entry: self.message(*entry))
            self.shown_only(_condensed_away(shown, history))
            capture.each(entries[1:], lambda entry: self.message(*entry))
        else:
            self.shown_only(shown)
        facts.started = facts.started or millis(capture.id) or next(iter(self.times), None)
        self.usage(item)

    def array(self, file: str) -> list[Any]:
        """A crash can leave one of the files empty, and the other still has the task."""
        name = self.files.get(file, "")
        data = self.capture.read(name) if name else b""
        value = parse_document(name, data) if data else []
        if not isinstance(value, list):
            raise TypeError(f"{file} is not a list")
        return value

    def request(self, shown: dict[str, Any]) -> None:
        kind = shown.get("say")
        if kind == "reasoning" and self.requests and not shown.get("partial"):
            self.requests[-1].reasoning.append(shown.get("text") or "")
        elif kind in ("api_req_started", "deleted_api_reqs", "subagent_usage"):
            info = loads(shown.get("text") or "{}")
            model = _model(shown)
            request = Request(millis(shown.get("ts")), {name: info.get(name) for name in TOKENS}, model)
            self.spent.append(request)
            if kind == "api_req_started":
                self.requests.append(request)
                self.times.append(request.ts or 0)
                if "conversationHistoryIndex" in shown:
                    self.by_reply[shown["conversationHistoryIndex"] + 2] = request

    def request_for(self, index: int, message: dict[str, Any]) -> Request:
        """The request that sent this user message, or produced this reply."""
        is_reply = message.get("role") == "assistant"
        ts = millis(message.get("ts"))
        if self.by_reply:
            return self.by_reply.get(index if is_reply else index + 1) or Request()
        number = bisect_right(self.times, ts) - 1 if ts else self.replies
        return self.requests[number] if 0 <= number < len(self.requests) else Request()

    def message(self, index: int, message: dict[str, Any]) -> None:
        session = self.session
        request = self.request_for(index, message)
        ts = message.get("ts") or request.ts
        blocks = blocks_of(message.get("content") or [])
        if message.get("isSummary"):
            session.summary(flatten([block for block in blocks if block.get("type") == "text"]), ts)
        elif message.get("type") == "reasoning":
            session.reasoning(message.get("text") or flatten(message.get("summary")), ts)
        elif message.get("isTruncationMarker"):
            pass
        elif message["role"] == "assistant":
            self.replies += 1
            model = _model(message) or plain(message.get("model"))
            request.model = model or request.model
            session.model(request.model)
            if not any(block.get("thinking") or block.get("type") == "reasoning" for block in blocks):
                session.reasoning(message.get("reasoning_content") or "\n".join(request.reasoning), ts)
            request.reasoning = []
            self.capture.each(blocks, partial(self.blocks.assistant, ts=ts))
        else:
            for block in blocks:
                _, details = split_environment(block.get("text") or "")
                if details:
                    request.model = request.model or tagged(details, "model") or ""
                    if not session.facts.folder and (folder := FOLDER.search(details)):
                        session.facts.folder = folder[1]
            self.blocks.user(blocks, ts)

    def shown_only(self, shown: list[Any]) -> None:
        """Add all that is left of turns that the other file has lost."""
        screen = Screen(self.session)
        self.capture.each(shown, screen.add)
        screen.finish()

    def usage(self, item: dict[str, Any]) -> None:
        switches = self.capture.sidecar(self.files.get(METADATA, "")).get("model_usage") or []
        spent = [request for request in self.spent if any(request.tokens.values())]
        if not spent and any(map(item.get, TOKENS)):
            spent = [Request(self.session.facts.started, item)]
        model = ""
        for request in spent:
            earlier = [s for s in switches if (s.get("ts") or 0) <= (request.ts or 0)] or switches[:1]
            if earlier:
                model = billed_model(earlier[-1].get("model_id"), earlier[-1].get("model_provider_id"))
            model = request.model or model
            sent, output, read, write = (request.tokens.get(name) or 0 for name in TOKENS)
            # Older versions left the cache out, which shows where the input is the smaller number.
            if self.input_includes_cache and sent >= read + write:
                sent -= read + write
            name = model or item.get("modelId") or next(iter(self.session.facts.models), "")
            self.session.usage(
                None, name, request.ts, input=sent, output=output, cache_read=read, cache_write=write
            )


def _condensed_away(shown: list[Any], history: list[Any]) -> list[Any]:
    """Some versions of Roo Code delete what a summary covers, and it stays only on the screen."""
    if not dig(history, 1, "isSummary"):
        return []
    until = millis(dig(history, 1, "ts")) or 0
    first_kept = flatten(dig(history, 2, "content"))
    return [
        item
        for item in shown[1:]
        if (millis(dig(item, "ts")) or until) < until and plain(dig(item, "text")).strip() not in first_kept
    ]


def _model(message: dict[str, Any]) -> str:
    return billed_model(dig(message, "modelInfo", "modelId"), dig(message, "modelInfo", "providerId"))
