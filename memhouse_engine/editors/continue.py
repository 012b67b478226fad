"""Continue, in VS Code, JetBrains and the terminal: one JSON document per session, with almost no times."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from memhouse_engine.editors.families.vscode_hosts import uri_path
from memhouse_engine.editors.kit.billing import billed_model
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor
from memhouse_engine.editors.kit.extracts import digest, learned, read_json
from memhouse_engine.editors.kit.source import Source, Stream
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.editors.kit.values import maybe_json, millis, placeholder, plain

INDEX = "sessions.json"
CREATED = "created.json"
UNTITLED = ("New Session", "Untitled Session")
OPENAI_STYLE = re.compile(r"openai|azure|gpt|\bo\d|gemini|deepseek", re.I)


class Continue(Editor):
    name = "continue"
    label = "Continue"
    variable = "CONTINUE_GLOBAL_DIR"
    evidence = "recorded"
    revision = 3
    resume = Command(
        ("cn", "--fork", "{id}"),
        note="Continue only forks: this opens a new session with the whole history, and leaves this one be.",
    )

    def roots(self, machine: Machine) -> list[Path]:
        roots = [machine.path(self.variable), machine.home / ".continue", machine.home / ".pearai"]
        return [root for root in roots if root]

    def sources(self, store: Store) -> Iterator[Source]:
        files = {file.name: file for file in store.glob("sessions/*.json")}
        created: dict[str, int | None] = {}
        if index := files.pop(INDEX, None):
            with store.guard(index):
                created = store.memo([index], partial(_creation_times, index), dict[str, int | None])
        for file in files.values():
            streams: list[Stream] = [store.file(file)]
            if file.stem in created:
                streams.append(learned(CREATED, file, {"at": created[file.stem]}))
            yield Source(file.stem, tuple(streams))

    def derive(self, capture: Capture) -> None:
        created = capture.sidecar(CREATED).get("at")
        document = capture.document(next(iter(capture.streams)))
        facts = capture.session().facts
        facts.title = "" if document.get("title") in UNTITLED else plain(document.get("title"))
        facts.folder = uri_path(document.get("workspaceDirectory"))
        facts.started = millis(created)
        reader = _Reader(capture, plain(document.get("chatModelTitle")))
        capture.each(document["history"], reader.item)
        reader.stored_results()
        if not facts.responses:
            capture.each([document.get("usage") or {}], reader.usage)


def _creation_times(index: Path) -> dict[str, int | None]:
    return {
        item["sessionId"]: millis(item.get("dateCreated")) for item in read_json(index) if "sessionId" in item
    }


class _Reader:
    def __init__(self, capture: Capture, model: str) -> None:
        self.capture = capture
        self.session = capture.session()
        self.model = model
        self.provider = ""
        self.states: dict[str, dict[str, Any]] = {}
        """The latest reply's calls that no `tool` message has answered, by id."""

    def item(self, item: dict[str, Any]) -> None:
        session = self.session
        message = item["message"]
        role = message["role"]
        text = _text(message.get("content"))
        if role != "tool":
            self.stored_results()
        summary = item.get("conversationSummary")
        match role:
            case "user":
                session.prompt(text, None)
                for context in item.get("contextItems") or ():
                    session.notice(f"{plain(context.get('name'))}\n{plain(context.get('content'))}", None)
            case "assistant":
                self.reply(item, "" if text == summary else text)
            case "thinking":
                session.reasoning("" if message.get("redactedThinking") else text, None)
            case "tool":
                status = self.states.pop(message.get("toolCallId"), {}).get("status")
                session.result(
                    text, None, id=message.get("toolCallId"), error=status in ("errored", "canceled")
                )
            case _ if role != "system":
                self.capture.unknown(role)
        session.summary(summary, None)

    def reply(self, item: dict[str, Any], text: str) -> None:
        session = self.session
        message = item["message"]
        reasoning = item.get("reasoning") or {}
        for log in item.get("promptLogs") or ():
            self.model = log.get("modelTitle") or self.model
            self.provider = log.get("modelProvider") or ""
        session.model(self.model)
        session.reasoning(reasoning.get("text"), reasoning.get("startAt"))
        session.reply(text, reasoning.get("endAt"))
        states = item.get("toolCallStates") or filter(None, [item.get("toolCallState")])
        self.states = {state["toolCallId"]: state for state in states}
        for call in message.get("toolCalls") or [state["toolCall"] for state in self.states.values()]:
            function = call["function"]
            id = call.get("id")
            session.call(function.get("name"), maybe_json(function.get("arguments")), None, id=id)
        self.usage(message.get("usage") or {})

    def stored_results(self) -> None:
        """The terminal version keeps results only here, and writes no `tool` messages."""
        states = self.states
        self.states = {}
        self.capture.each(states.values(), self.stored_result)

    def stored_result(self, state: dict[str, Any]) -> None:
        if (status := state.get("status")) in ("done", "errored", "canceled"):
            text = "\n".join(plain(item.get("content")) for item in state.get("output") or ())
            self.session.result(text, None, id=state["toolCallId"], error=status != "done")

    def usage(self, usage: dict[str, Any]) -> None:
        sent = usage.get("promptTokens") or usage.get("prompt_tokens") or 0
        output = usage.get("completionTokens") or usage.get("completion_tokens") or 0
        details = usage.get("promptTokensDetails") or usage.get("prompt_tokens_details") or {}
        read = details.get("cachedTokens") or details.get("cached_tokens") or 0
        write = details.get("cacheWriteTokens") or details.get("cache_write_tokens") or 0
        model = usage.get("model") or self.model
        if sent >= read and OPENAI_STYLE.search(f"{self.provider} {model}"):
            sent -= read  # Anthropic's count leaves the cache out already.
        if sent or output:
            # A fork repeats its history with no ids or times, so a response is known by what and where it is.
            facts = self.session.facts
            response = digest(facts.prompt, facts.opening, facts.parts, model, sent, output, read, write)
            self.session.usage(
                response,
                billed_model(model, self.provider),
                None,
                input=sent,
                output=output,
                cache_read=read,
                cache_write=write,
            )


def _text(content: Any) -> str:
    if not isinstance(content, list):
        return plain(content)
    return "\n".join(part["text"] if "text" in part else placeholder("image") for part in content)


EDITOR = Continue()
