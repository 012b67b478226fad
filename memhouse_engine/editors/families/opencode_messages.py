"""Deriving sessions from the streams that `opencode_store` captures."""

import re
from pathlib import PureWindowsPath
from typing import Any

from memhouse_engine.editors.families.opencode_store import HEADER, MESSAGES
from memhouse_engine.editors.kit.anthropic import flatten, without
from memhouse_engine.editors.kit.billing import billed_model
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.spill import spilled
from memhouse_engine.editors.kit.values import dig, millis, placeholder, plain

UNTITLED = re.compile(r"(New|Child) session - \d{4}-\S+( \(fork #\d+\))?")
QUOTED_ARGUMENT = re.compile(r'"((?>(?:[^"\\]++|\\.)*))"', re.S)
BOOKKEEPING = (
    *("step-start", "snapshot", "patch", "agent", "retry"),
    *("agent-switched", "model-switched", "location-switched", "idle"),
)


def derive(capture: Capture) -> None:
    for name in capture.streams:
        id, _, file = name.rpartition("/")
        if file == MESSAGES:
            reader = _Reader(capture, id)
            capture.each(capture.records(name), reader.row)
            capture.each([{}], reader.begin)


def _model(message: dict[str, Any]) -> str:
    return billed_model(message.get("modelID"), message.get("providerID"))


def _unquoted(text: str) -> str:
    """`opencode run` stores a prompt of several words inside quotes."""
    quoted = QUOTED_ARGUMENT.fullmatch(text.rstrip("\n")) if " " in text else None
    return quoted[1].replace('\\"', '"') if quoted else text


class _Reader:
    def __init__(self, capture: Capture, id: str) -> None:
        self.capture = capture
        self.session = capture.session(id)
        header = capture.document(f"{id}/{HEADER}")
        facts = self.session.facts
        title = plain(header.get("title"))
        facts.title = "" if UNTITLED.fullmatch(title) else title
        facts.version = plain(header.get("version"))
        facts.folder = plain(header.get("directory"))
        facts.parent = plain(header.get("parent_id"))
        facts.forked_from = plain(header.get("forked_from"))
        self.created = millis(header.get("time_created")) or 0
        self.message: dict[str, Any] = {}
        self.ts: int | None = None
        self.steps = 0
        self.finished_calls: list[dict[str, Any]] = []

    def row(self, row: dict[str, Any]) -> None:
        data = row["data"]
        if row["table"] == "part":
            # A fork's rows are as new as the fork.
            self.part(data, None if self.session.copying else row["time_created"])
        elif row["table"] == "message":
            self.begin(data)
        else:
            self.whole_message(row["type"], data)

    def begin(self, message: dict[str, Any]) -> None:
        """End the open message, and open this one."""
        ended = self.message
        self.message = dict(message)
        try:
            self.results()
            if not self.steps:
                self.usage(ended, ended.get("tokens"))
            if error := ended.get("error"):
                said = (error.get("data") or error).get("message") or error.get("name")
                self.session.notice(plain(said), self.ts, is_failure=True)
        finally:
            self.steps = 0
            self.ts = millis(dig(message, "time", "created"))
            self.session.copying = bool(self.ts and self.ts < self.created)
        if isinstance(path := message.get("path"), dict):
            self.session.facts.folder = self.session.facts.folder or plain(path.get("cwd"))
            self.session.facts.working_folder = plain(path.get("cwd"))
        self.session.model(_model(message))

    def part(self, part: dict[str, Any], created: int | None = None) -> None:
        session = self.session
        kind = part.get("type")
        ts = dig(part, "time", "start") or created or dig(part, "time", "created") or self.ts
        if kind != "tool":
            self.results()
        match kind:
            case "text":
                self.text(part, ts)
            case "reasoning":
                session.reasoning(part.get("text"), ts)
            case "tool":
                state = part["state"]
                if state.get("status") not in ("pending", "streaming"):  # Until then its input is unfinished.
                    # The row's time comes first: a running tool may set its start again as it reports.
                    started = created or dig(state, "time", "start") or ts
                    session.call(part.get("tool"), state.get("input"), started, id=part.get("callID"))
                if state.get("status") in ("completed", "error"):
                    self.finished_calls.append(part)
            case "step-finish":
                self.usage(self.message, part.get("tokens"))
            case "file":
                session.notice(placeholder(part.get("filename") or part.get("mime")), ts)
            case "subtask":
                session.prompt(part.get("prompt"), ts)
            case _ if kind != "compaction" and kind not in BOOKKEEPING:
                self.capture.unknown(kind)

    def text(self, part: dict[str, Any], ts: object) -> None:
        session = self.session
        text = part.get("text") or ""
        if self.message.get("role") != "user":
            (session.summary if self.message.get("summary") is True else session.reply)(text, ts)
        elif part.get("synthetic") or part.get("ignored"):
            if not dig(part, "metadata", "compaction_continue"):
                session.notice(without(text, "system-reminder"), ts)
        else:
            session.prompt(_unquoted(text), ts)

    def results(self) -> None:
        """Results follow all the calls made together, so that a slow call does not move the later ones."""
        finished = self.finished_calls
        self.finished_calls = []
        self.capture.each(finished, self.result)

    def result(self, part: dict[str, Any]) -> None:
        state = part["state"]
        metadata = state.get("metadata") or {}
        output = plain(state.get("output")) or flatten(state.get("content"))
        if error := state.get("error"):  # An interrupted command's output is only in its metadata.
            reason = plain(dig(error, "message") or error)
            output = "\n".join(filter(None, (output or plain(metadata.get("output")), reason)))
        if path := metadata.get("outputPath"):
            output = spilled(self.capture, f"tool-output/{PureWindowsPath(path).name}") or output
        for attachment in state.get("attachments") or ():
            output += "\n" + placeholder(attachment.get("mime"))
        failed = state["status"] == "error" or metadata.get("exit")
        ended = dig(state, "time", "end") or dig(part, "time", "completed") or self.ts
        self.session.result(output, ended, id=part.get("callID"), error=failed)

    def usage(self, message: dict[str, Any], tokens: dict[str, Any] | None) -> None:
        tokens = tokens or {}
        cache = tokens.get("cache") or {}
        input, output, reasoning = (tokens.get(name) or 0 for name in ("input", "output", "reasoning"))
        read = cache.get("read") or 0
        write = cache.get("write") or 0
        if not (counted := input + output + read + write):
            return
        # Older versions count reasoning within `output`, and the oldest of them record no total.
        within = tokens["total"] == counted if tokens.get("total") else reasoning <= output
        if message.get("role") is None or not within:
            output += reasoning
        self.steps += 1
        # A fork copies a response under a new id, but with its time and numbers.
        response = self.ts and f"{self.ts}-{self.steps}-{input}-{output}-{read}"
        self.session.usage(
            response or None,
            _model(message),
            self.ts,
            input=input,
            output=output,
            cache_read=read,
            cache_write=write,
        )

    def whole_message(self, kind: str, data: dict[str, Any]) -> None:
        """A row of `session_message`, which holds its parts itself and has no `role`."""
        session = self.session
        model = data.get("model") or {}
        name = model.get("id") or model.get("modelID")
        self.begin({**data, "modelID": name, "providerID": model.get("providerID")})
        match kind:
            case "user":
                session.prompt(_unquoted(data.get("text") or ""), self.ts)
                for file in data.get("files") or ():
                    session.notice(placeholder(file.get("name") or file.get("mime")), self.ts)
            case "assistant":
                for item in data.get("content") or ():
                    self.part({"callID": item.get("id"), "tool": item.get("name"), **item})
            case "shell":
                session.prompt(f"!{data['command']}", self.ts, titles=False)
                session.notice(plain(dig(data, "output", "output") or data.get("output")), self.ts)
            case "compaction" if data.get("status") != "running":
                session.summary(data.get("summary"), self.ts)
            case "synthetic" | "skill":
                session.notice(without(data["text"], "system-reminder"), self.ts)
            case _ if kind not in ("system", "compaction") and kind not in BOOKKEEPING:
                self.capture.unknown(kind)
