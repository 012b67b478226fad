"""OpenHands' CLI and SDK: a folder for each conversation, with its state and a file for each event."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from memhouse_engine.editors.kit import sqlite
from memhouse_engine.editors.kit.anthropic import flatten
from memhouse_engine.editors.kit.capture import WRONG_SHAPE, Capture, check_size
from memhouse_engine.editors.kit.earlier_turns import earlier_turns
from memhouse_engine.editors.kit.editor import Command, Editor
from memhouse_engine.editors.kit.extracts import raw_line, read_json
from memhouse_engine.editors.kit.source import Extract, Source
from memhouse_engine.editors.kit.store import Machine, Store, refuse_special, signature
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import dig, loads, maybe_json, plain

STATE = "base_state.json"
EVENTS = "events.jsonl"
REJECTED = "User rejected the action"
SUBAGENT_METRICS = ("task:", "delegate:")
BOOKKEEPING = (
    *("SystemPromptEvent", "ConversationStateUpdateEvent", "CondensationRequest", "CondensationSummaryEvent"),
    *("PauseEvent", "InterruptEvent", "TokenEvent", "LLMCompletionLogEvent", "StreamingDeltaEvent"),
)


class OpenHands(Editor):
    name = "openhands"
    label = "OpenHands"
    variable = "OPENHANDS_CONVERSATIONS_DIR"
    evidence = "recorded"
    resume = Command(("openhands", "--resume", "{id}"), needs="unarchived state")

    def roots(self, machine: Machine) -> list[Path]:
        settings = machine.path("OPENHANDS_PERSISTENCE_DIR") or machine.home / ".openhands"
        return [machine.path(self.variable) or settings / "conversations"]

    def sources(self, store: Store) -> Iterator[Source]:
        for state in store.glob(f"*/{STATE}"):
            with store.guard(state):
                yield Source(state.parent.name, tuple(_streams(store, state)))

    def derive(self, capture: Capture) -> None:
        for name in map(PurePosixPath, capture.streams):
            if name.name == EVENTS:
                _Conversation(capture, name.parent).read()


def _streams(store: Store, state: Path) -> Iterator[Extract]:
    """Return a conversation's streams, and then its subagents'. An event's file is written only once."""
    folder = state.parent
    name = folder.relative_to(store.root).as_posix()
    events = sorted(store.glob("events/event-*.json", under=folder), key=_position)
    version = f"{len(events)} {signature(*events[-1:])}"
    yield Extract(f"{name}/{EVENTS}", state, version, partial(_events, folder))
    yield Extract(f"{name}/{STATE}", state, signature(state), partial(_state, state))
    for inner in store.glob(f"subagents/*/{STATE}", under=folder):
        yield from _streams(store, inner)


def _position(event: Path) -> tuple[int, str]:
    """The number in a name is padded to five digits, and may outgrow them."""
    return len(event.name.split("-")[1]), event.name


def _events(folder: Path) -> Iterator[bytes]:
    """Times are local and name no zone, so this machine's is added while it is known."""
    for path in sorted(folder.glob("events/event-*.json"), key=_position):
        refuse_special(path)
        check_size(path.name, path.stat().st_size)
        line = raw_line(path.read_bytes())
        with suppress(*WRONG_SHAPE):  # Derive reports it.
            event = loads(line)
            event["timestamp"] = datetime.fromisoformat(event["timestamp"]).astimezone().isoformat()
            line = sqlite.line(event)
        yield line


def _state(path: Path) -> list[bytes]:
    """Only what is read is kept: the rest holds the keys of models and MCP servers."""
    state = read_json(path)
    metrics = dig(state, "stats", "usage_to_metrics") or dig(state, "stats", "service_to_metrics") or {}
    kept = {
        "folder": dig(state, "workspace", "working_dir"),
        "model": dig(state, "agent", "llm", "model"),
        "usage": [
            usage | {"spender": spender}
            for spender, spent in metrics.items()
            for usage in spent.get("token_usages") or ()
        ],
    }
    return [sqlite.line(kept)]


def _abandoned(events: list[dict[str, Any]]) -> set[int]:
    """Find the events that the last does not descend from. One that names no parent follows its neighbour."""
    positions = {plain(event.get("id")): position for position, event in enumerate(events)}
    abandoned = set(range(len(events)))
    at = len(events) - 1
    while at in abandoned:
        abandoned.remove(at)
        at = positions.get(plain(events[at].get("parent_id")) or "no parent", at - 1)
    return abandoned


class _Conversation:
    def __init__(self, capture: Capture, folder: PurePosixPath) -> None:
        self.capture = capture
        self.folder = folder
        self.session = capture.session(folder.name)
        self.unplaced: dict[str, list[dict[str, Any]]] = {}
        """Usage by response id, until an event of that response gives it a time."""

    def read(self) -> None:
        capture = self.capture
        state = capture.document(str(self.folder / STATE))
        self.session.facts.folder = plain(state["folder"])
        self.session.facts.parent = self.folder.parent.parent.name
        self.session.model(state["model"])
        for usage in state["usage"]:
            self.unplaced.setdefault(plain(usage.get("response_id")), []).append(usage)
        events = list(capture.records(str(self.folder / EVENTS)))
        abandoned = _abandoned(events)
        for position, event in enumerate(events):
            undone = position in abandoned and event.get("kind") not in BOOKKEEPING
            session = earlier_turns(capture) if undone else self.session
            capture.each([event], partial(self.event, session))
        for response in list(self.unplaced):
            self.usage(response, self.session.facts.ended)

    def event(self, session: Transcript, event: dict[str, Any]) -> None:
        ts = event.get("timestamp")
        call = event.get("tool_call_id")
        match kind := event["kind"]:
            case "MessageEvent" if event["source"] == "agent":
                session.reasoning(_reasoning(event["llm_message"]), ts)
                session.reply(flatten(event["llm_message"]["content"]), ts)
            case "MessageEvent" if event["source"] == "user":
                session.prompt(flatten(event["llm_message"]["content"]), ts)
            case "MessageEvent":
                session.notice(flatten(event["llm_message"]["content"]), ts)
            case "ActionEvent":
                session.reasoning(_reasoning(event), ts)
                session.reply(flatten(event.get("thought")), ts)
                if event["tool_name"] == "finish" and event.get("action"):
                    session.reply(event["action"]["message"], ts)
                else:
                    session.call(event["tool_name"], _arguments(event["tool_call"]), ts, id=call)
            case "ObservationEvent":
                if event["tool_name"] != "finish":
                    seen = event["observation"]
                    output = flatten(seen.get("content") or seen.get("output"))
                    if folder := plain(dig(seen, "metadata", "working_dir")):  # Its terminal keeps a `cd`.
                        session.facts.working_folder = folder
                    session.result(output, ts, id=call, error=seen.get("is_error") or seen.get("exit_code"))
            case "UserRejectObservation" if feedback := _feedback(event):
                session.result(REJECTED, ts, id=call, error=True)
                session.prompt(feedback, ts, titles=False)
            case "AgentErrorEvent" | "UserRejectObservation":
                session.result(event.get("error") or event.get("rejection_reason"), ts, id=call, error=True)
            case "ACPToolCallEvent":
                if not session.awaits(call):
                    session.call(
                        event.get("tool_kind") or event["title"], event.get("raw_input"), ts, id=call
                    )
                if event.get("status") in ("completed", "failed"):
                    output = event.get("raw_output") or flatten(event.get("content"))
                    session.result(output, ts, id=call, error=event.get("is_error"))
            case "Condensation":
                session.summary(event.get("summary"), ts)
            case "ConversationErrorEvent":
                session.notice(event["detail"], ts, is_failure=True)
            case "HookExecutionEvent":
                session.notice(event.get("reason") or event.get("error"), ts)
            case _ if kind not in BOOKKEEPING:
                self.capture.unknown(kind)
        if response := event.get("llm_response_id"):
            self.usage(response, ts)

    def usage(self, response: str, ts: object) -> None:
        self.capture.each(self.unplaced.pop(response, ()), partial(self.spend, response, ts))
        self.session.copying = False

    def spend(self, response: str, ts: object, usage: dict[str, Any]) -> None:
        """A parent repeats its subagents' usage. Local servers reuse ids, so the counts are in the key."""
        sent = usage["prompt_tokens"]
        output = usage["completion_tokens"]
        read = usage.get("cache_read_tokens") or 0
        written = usage.get("cache_write_tokens") or 0
        self.session.copying = usage["spender"].startswith(SUBAGENT_METRICS)
        self.session.usage(
            response and f"{response}:{sent}:{output}",
            usage.get("model"),
            ts,
            input=sent - read - written,
            output=output,
            cache_read=read,
            cache_write=written,
        )


def _feedback(rejection: dict[str, Any]) -> str:
    """What the user typed, unless the reason is the default or a hook's."""
    reason = plain(rejection.get("rejection_reason"))
    return "" if rejection.get("rejection_source") == "hook" or reason.startswith(REJECTED) else reason


def _arguments(call: dict[str, Any]) -> Any:
    return maybe_json(call.get("function", call)["arguments"])


def _reasoning(message: dict[str, Any]) -> str:
    """Each provider's reasoning has a field of its own, and `reasoning_content` may repeat it."""
    blocks = [block.get("thinking") for block in message.get("thinking_blocks") or ()]
    item = message.get("responses_reasoning_item") or {}
    texts = [*blocks, *(item.get("summary") or ()), *(item.get("content") or ())]
    return message.get("reasoning_content") or "\n".join(filter(None, texts))


EDITOR = OpenHands()
