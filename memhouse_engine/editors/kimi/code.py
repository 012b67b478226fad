"""Kimi Code: `agents/<agent>/wire.jsonl`, a log of operations on the agent's context."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from memhouse_engine.editors.kimi.content import add_message, add_usage, text_of
from memhouse_engine.editors.kit.anthropic import without
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.source import Stream
from memhouse_engine.editors.kit.spill import spilled
from memhouse_engine.editors.kit.store import Store
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import millis, plain

MAIN = "main"
TOKENS = ("inputOther", "output", "inputCacheRead", "inputCacheCreation")
# These repeat the conversation, or hold none of it.
BOOKKEEPING = re.compile(
    r"metadata|forked|context\.(clear|undo|update_token_count)"
    r"|(turn|tools|llm|permission|token_counting|profile|goal|task|mcp|\w+_mode|\w+_compaction|auto_review"
    r"|changeNotifier|cron|environment|file_history|interaction|interruptionReminder|plan|plugin|prompt"
    r"|subagent|tool_select)\..*"
)
SPILL = re.compile(
    r"(?:\ATool output exceeded |^\[Per-line truncation occurred;)(?:.*\n){1,5}"
    r"output_path: .*[\\/]agents[\\/](.+)",
    re.MULTILINE,
)


class State(msgspec.Struct):
    models: dict[str, str] = {}
    """By alias, which is all that a usage record gives."""
    waiting: dict[str, list[dict[str, Any]]] = {}
    """For each agent that is in a step, the usage records whose model only the step's end will name."""


def streams(store: Store, session: Path) -> list[Stream]:
    wires = sorted(store.glob("agents/*/wire.jsonl", session), key=lambda wire: wire.parent.name != MAIN)
    return [store.file(wire, log=True) for wire in wires]


def derive(capture: Capture, about: dict[str, Any]) -> None:
    state = capture.state(State)
    for name in capture.streams:
        path = PurePosixPath(name)
        if path.name == "wire.jsonl":
            agent = path.parent.name
            session = capture.session(None if agent == MAIN else f"{capture.id}-{agent}")
            facts = session.facts
            facts.folder = plain(about.get("workDir") or about.get("cwd")) or facts.folder
            if agent == MAIN:
                facts.title = "" if about.get("title") == "New Session" else plain(about.get("title"))
                facts.forked_from = plain(about.get("forkedFrom"))
            forked_at = about.get("forkedFrom") and millis(about.get("createdAt"))
            wire = _Wire(capture, session, state, path.parents[1], forked_at or 0)
            capture.each(capture.records(name), wire.record)


@dataclass
class _Wire:
    capture: Capture
    session: Transcript
    state: State
    agents: PurePosixPath
    """The session's folder of agents."""
    forked_at: int
    """A fork repeats its origin's records, with their times."""

    def record(self, record: dict[str, Any]) -> None:
        session = self.session
        state = self.state
        ts = record.get("time")
        session.copying = (millis(ts) or self.forked_at) < self.forked_at
        match kind := record["type"]:
            case "context.append_message":
                message = record["message"]
                origin = message.get("origin") or {}
                typed = origin.get("kind") in (None, "user") or origin.get("name") == "subagent"
                if typed or message["role"] != "user":
                    add_message(session, message, ts)
                elif origin["kind"] != "injection":
                    session.notice(without(text_of(message.get("content")), "system-reminder"), ts)
            case "context.append_loop_event":
                self.event(record["event"], ts)
            case "context.apply_compaction":
                session.summary(text_of(record.get("summary")), ts)
            case "llm.request":
                state.models[plain(record.get("modelAlias"))] = plain(record.get("model"))
            case "usage.record" if session.facts.id in state.waiting and record["model"] not in state.models:
                state.waiting[session.facts.id].append(record)
            case "usage.record":
                self.spend(record)
            case "config.update":
                session.facts.folder = session.facts.folder or plain(record.get("cwd"))
            case _ if not BOOKKEEPING.fullmatch(kind):
                self.capture.unknown(kind)

    def event(self, event: dict[str, Any], ts: object) -> None:
        session = self.session
        match kind := event.get("type"):
            case "content.part":
                session.reasoning(event["part"].get("think"), ts)
                session.reply(text_of([event["part"]]), ts)
            case "tool.call":
                session.call(event.get("name"), event.get("args"), ts, id=event.get("toolCallId"))
            case "tool.result":
                result = event["result"]
                output = text_of(result.get("output"))
                if spill := SPILL.search(output):
                    output = spilled(self.capture, str(self.agents / spill[1].replace("\\", "/"))) or output
                session.result(output, ts, id=event.get("toolCallId"), error=result.get("isError"))
            case "step.begin":
                self.state.waiting.setdefault(session.facts.id, [])
            case "step.end":
                for record in self.state.waiting.pop(session.facts.id, ()):
                    self.state.models[record["model"]] = plain(event.get("model"))
                    self.spend(record)
            case _:
                self.capture.unknown(kind)

    def spend(self, record: dict[str, Any]) -> None:
        alias = plain(record.get("model"))
        counts = [record["usage"].get(name) for name in TOKENS]
        add_usage(self.session, self.state.models.get(alias) or alias, record.get("time"), counts)
