"""Qwen Code: lines in the manner of Claude Code's, around Gemini's content parts."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from memhouse_engine.base.quoting import escaped_mention
from memhouse_engine.editors.families.gemini import (
    Part,
    add_prompt,
    parts_of,
    spill_files,
    text_of,
    tool_output,
)
from memhouse_engine.editors.families.gemini_chats import chat_sources, derive_chats
from memhouse_engine.editors.kit.anthropic import without
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor, StartCommand
from memhouse_engine.editors.kit.layout import StoreLayout, dashed_name
from memhouse_engine.editors.kit.source import File, Source
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.editors.kit.values import dig, plain

RUNTIME_VARIABLE = "QWEN_RUNTIME_DIR"
AFTER_SUMMARY = re.compile(r"\s*Resume the prior task using the summary above\..*", re.S)
# The same counts, as an assistant line and as telemetry spell them.
METADATA = ("promptTokenCount", "cachedContentTokenCount", "candidatesTokenCount", "totalTokenCount")
TELEMETRY = ("input_token_count", "cached_content_token_count", "output_token_count", "total_token_count")


class QwenCode(Editor):
    name = "qwen-code"
    label = "Qwen Code"
    variable = "QWEN_HOME"
    evidence = "recorded"
    revision = 2
    resume = Command(("qwen", "--resume", "{id}"))
    layout = StoreLayout(r"(?<=^projects/)[^/]+", dashed_name, checks_cwd=True)
    start = StartCommand(("qwen", "--include-directories", "{folder}", "-i", "{prompt}"), escaped_mention)

    def roots(self, machine: Machine) -> list[Path]:
        roots = (machine.path(RUNTIME_VARIABLE), machine.path(self.variable), machine.home / ".qwen")
        return [root for root in roots if root]

    def sources(self, store: Store) -> Iterator[Source]:
        yield from chat_sources(store)
        for project in store.glob("projects/*"):
            sessions: dict[str, list[File]] = {}
            for pattern in ("chats/archive/*.jsonl", "chats/*.jsonl"):
                for path in store.glob(pattern, project):
                    if "." not in path.stem:
                        sessions[path.stem] = [store.file(path, log=True)]
            for path in store.glob("subagents/*/agent-*", project):
                if path.name.endswith((".jsonl", ".meta.json")):
                    sessions.setdefault(path.parent.name, []).append(
                        store.file(path, log=path.suffix == ".jsonl")
                    )
            for session, streams in sessions.items():
                yield Source(session, tuple(streams), spill_files(store.root), rank=1)

    def derive(self, capture: Capture) -> None:
        if next(iter(capture.streams)).startswith("tmp/"):
            derive_chats(capture)
            return
        state = capture.state(State)
        for name in capture.streams:
            if name.endswith(".jsonl"):
                capture.each(capture.records(name, Line), _Log(capture, name, state).line)

    def resume_env(self, root: Path, machine: Machine) -> dict[str, str]:
        """The runtime folder wins over the home, and holds no settings or login."""
        if machine.path(RUNTIME_VARIABLE):
            return {RUNTIME_VARIABLE: str(root)}
        return super().resume_env(root, machine)


class Line(msgspec.Struct, rename="camel", gc=False):
    type: str
    subtype: str | None = None
    uuid: str | None = None
    timestamp: Any = None
    version: Any = None
    cwd: str | None = None
    git_branch: str | None = None
    provenance: str | None = None
    forked_from: dict[str, Any] | None = None
    model: str | None = None
    message: dict[str, Any] | None = None
    usage_metadata: dict[str, Any] | None = None
    tool_call_result: dict[str, Any] | None = None
    system_payload: dict[str, Any] | None = None


class State(msgspec.Struct):
    unpaired: list[tuple[bool, int, int]] = []
    """The latest responses that were counted from only one of their two records, and if it was telemetry."""


class _Log:
    def __init__(self, capture: Capture, name: str, state: State) -> None:
        self.capture = capture
        self.state = state
        path = PurePosixPath(name)
        self.is_agent = path.name.startswith("agent-")
        self.session = capture.session(path.stem.removeprefix("agent-"))
        meta = capture.sidecar(str(path.with_suffix(".meta.json")))
        self.model = meta.get("model") or dig(meta, "persistedCliFlags", "model")
        if self.is_agent:
            self.session.facts.title = plain(meta.get("description"))
            self.session.facts.parent = plain(meta.get("parentAgentId")) or capture.id

    def line(self, line: Line) -> None:
        session = self.session
        facts = self.session.facts
        ts = line.timestamp
        facts.version = facts.version or plain(line.version)
        facts.folder = facts.folder or line.cwd or ""
        facts.working_folder = line.cwd or facts.working_folder
        facts.branch = line.git_branch or facts.branch
        session.copying = bool(line.forked_from)
        if line.forked_from:
            facts.forked_from = plain(line.forked_from.get("sessionId"))
        parts = parts_of((line.message or {}).get("parts"))
        payload = line.system_payload or {}
        match line.type:
            case "user":
                text = without(text_of(parts), "system-reminder", "qwen:user-prompt-submit-context")
                typed = line.subtype in (None, "mid_turn_user_message") and line.provenance != "system"
                if typed or line.provenance == "real_user":
                    shown = plain(payload.get("displayText"))
                    add_prompt(session, shown or text, ts)
                    session.notice(
                        text.removeprefix(shown).strip() if shown and text.startswith(shown) else "", ts
                    )
                else:
                    session.notice(text, ts)
            case "assistant":
                session.reasoning(text_of(parts, thought=True, joint=""), ts)
                session.reply(text_of(parts, joint=""), ts)
                for call in filter(None, (part.get("functionCall") for part in parts)):
                    session.call(call.get("name"), call.get("args"), ts, id=call.get("id"))
                session.model(line.model)
                self.spend(line, line.model or self.model, line.usage_metadata or {}, METADATA)
            case "tool_result":
                self.results(parts, line.tool_call_result or {}, ts)
            case "system":
                self.system(line, payload)
            case other:
                self.capture.unknown(other)

    def results(self, parts: list[Part], outcome: dict[str, Any], ts: object) -> None:
        """Each response is followed by the files that its tool returned."""
        starts = [index for index, part in enumerate(parts) if "functionResponse" in part] or [0]
        for start, end in zip(starts, [*starts[1:], len(parts)], strict=True):
            text, failed = tool_output(self.capture, parts[start:end], outcome.get("resultDisplay"))
            call = dig(parts, start, "functionResponse", "id") or outcome.get("callId")
            failed = failed or (len(starts) == 1 and outcome.get("status") in ("error", "cancelled"))
            self.session.result(text, ts, id=call, error=failed)

    def system(self, line: Line, payload: dict[str, Any]) -> None:
        session = self.session
        ts = line.timestamp
        match line.subtype:
            case "custom_title":
                session.facts.title = plain(payload.get("customTitle"))
            case "parent_session":
                session.facts.parent = plain(payload.get("parentSessionId"))
            case "slash_command" if payload.get("phase") == "invocation":
                session.prompt(payload.get("rawCommand"), ts, titles=False)
            case "chat_compression":
                # The summary heads the new history. The rest repeats the turns that were kept.
                summary = text_of(parts_of(dig(payload, "compressedHistory", 0, "parts")))
                if "<state_snapshot>" in summary or AFTER_SUMMARY.search(summary):
                    session.summary(AFTER_SUMMARY.sub("", summary), ts)
            case "ui_telemetry":
                event = payload.get("uiEvent") or {}
                if event.get("event.name") == "qwen-code.api_response" and not self.in_subagent_file(event):
                    self.spend(line, event.get("model"), event, TELEMETRY)

    def in_subagent_file(self, event: dict[str, Any]) -> bool:
        if not self.is_agent and (event.get("subagent_name") or event.get("subagent_id")):
            ending = f"{event.get('subagent_id') or ''}.jsonl"
            return any("/subagents/" in name and name.endswith(ending) for name in self.capture.streams)
        return self.is_agent

    def spend(self, line: Line, model: str | None, usage: dict[str, Any], names: tuple[str, ...]) -> None:
        """A reply is in telemetry too, and side calls such as compaction only there. Each counts once."""
        sent, cached, said, total = (int(usage.get(name) or 0) for name in names)
        if self.session.copying or not (sent or said):
            return
        unpaired = self.state.unpaired
        is_telemetry = names is TELEMETRY
        if not self.is_agent:
            if (twin := (not is_telemetry, sent, said)) in unpaired:
                unpaired.remove(twin)
                return
            unpaired[:] = [*unpaired[-15:], (is_telemetry, sent, said)]
        # Providers differ on whether the count of what was said includes thoughts; the total always does.
        response = line.uuid and f"{self.session.facts.id}:{line.uuid}"
        output = max(total - sent, said)
        self.session.usage(
            response, model, line.timestamp, input=sent - cached, output=output, cache_read=cached
        )


EDITOR = QwenCode()
