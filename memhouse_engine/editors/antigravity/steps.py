"""Joining a conversation's two records step by step.

The database has exact times, uncut replies and the usage. The transcript has readable tool results.
"""

import re
from contextlib import suppress
from typing import Any

from memhouse_engine.editors.families.vscode_hosts import uri_path
from memhouse_engine.editors.kit.anthropic import tagged
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.protobuf import Tree, every, first, strings
from memhouse_engine.editors.kit.values import loads, maybe_json, plain

TYPES = {
    14: "USER_INPUT",
    15: "PLANNER_RESPONSE",
    17: "ERROR_MESSAGE",
    23: "CHECKPOINT",
    90: "EPHEMERAL_MESSAGE",
    98: "CONVERSATION_HISTORY",
    101: "SYSTEM_MESSAGE",
}
INJECTED = ("EPHEMERAL_MESSAGE", "CONVERSATION_HISTORY", "KNOWLEDGE_ARTIFACTS")
FAILED = 7
MODEL_CHANGE = re.compile(r"`Model Selection` from .*? to (.+?)\.(?:\s|$)")
TIMES = re.compile(r"\A(?:(?:Created|Completed) At: .*\n?)+")
COMMAND_FAILED = re.compile(r"The command failed|[^\n]*[Ee]xit code:? -?[1-9]")


def derive(capture: Capture) -> None:
    facts = capture.session().facts
    about = capture.sidecar("about.json")
    trajectory = capture.sidecar("trajectory.json")
    facts.title = plain(about.get("title"))
    facts.folder = uri_path(trajectory.get("folder")) or plain(about.get("folder"))
    facts.parent = plain(trajectory.get("parent") or about.get("parent"))
    facts.started = _time(trajectory.get("created"))
    conversation = _Conversation(capture)
    capture.each(sorted(conversation.lines.keys() | conversation.stored.keys()), conversation.add)


def _time(stamp: Any) -> int | None:
    seconds = first(stamp, "1")
    return seconds * 1000 + (first(stamp, "2") or 0) // 1_000_000 if isinstance(seconds, int) else None


class _Conversation:
    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self.session = capture.session()
        self.lines: dict[int, dict[str, Any]] = {}
        self.stored: dict[int, Tree] = {}
        self.models: dict[int, str] = {}
        self.waiting: list[tuple[str, str | None]] = []
        """The calls still to be answered: the id given to each here, and the model's own."""
        name = next(iter(capture.streams))
        self.abridged = name.endswith("/transcript.jsonl")
        if name != "steps.jsonl":
            # Lines are out of order, and a later one replaces an earlier one with its index.
            capture.each(
                capture.records(name), lambda line: self.lines.update({int(line["step_index"]): line})
            )
        if "steps.jsonl" in capture.streams:
            for row in capture.records("models.jsonl"):
                # The model's own name may be an alias: `gemini-3-flash-a` is Gemini 3.5 Flash.
                self.models |= dict.fromkeys(row["steps"], plain(row["label"] or row["model"]))
            self.stored = {row["idx"]: row["step"] for row in capture.records("steps.jsonl")}

    def add(self, index: int) -> None:
        line = self.lines.get(index, {})
        step = self.stored.get(index, {})
        ts = _time(first(step, "5.1")) or line.get("created_at")
        content = plain(line.get("content"))
        match kind := line.get("type") or TYPES.get(first(step, "1")):
            case "USER_INPUT":
                request = content.partition("<USER_REQUEST>")[2].rsplit("</USER_REQUEST>", 1)[0].strip()
                self.session.prompt(first(step, "19.2") or first(step, "19.1") or request or content, ts)
                if not self.models and (
                    change := MODEL_CHANGE.search(tagged(content, "USER_SETTINGS_CHANGE") or "")
                ):
                    self.session.model(change[1])
            case "PLANNER_RESPONSE":
                self.response(index, line, step, ts)
            case "CHECKPOINT":
                self.checkpoint(content, step, ts)
            case "SYSTEM_MESSAGE":
                inside = content.rpartition("<SYSTEM_MESSAGE>")[2].removesuffix("</SYSTEM_MESSAGE>")
                self.session.notice(inside.strip(), ts)
            case "ERROR_MESSAGE" if not self.waiting:
                self.session.notice(content or self.body(step), ts)
            case _ if kind in INJECTED:
                pass
            case _ if line.get("source") == "USER_EXPLICIT":
                self.session.notice(TIMES.sub("", content).strip(), ts)
            case _ if self.waiting or line.get("source") == "MODEL" or first(step, "5.4"):
                self.result(line, step, ts)
            case _:
                self.capture.unknown(kind or f"step {first(step, '1')}")
        if usage := first(step, "5.9"):
            sent, received, written, read = (first(usage, number) or 0 for number in "2345")
            self.session.usage(
                first(usage, "11"),
                self.models.get(index),
                ts,
                input=sent,
                output=received,
                cache_read=read,
                cache_write=written,
            )

    def response(self, index: int, line: dict[str, Any], step: Tree, ts: object) -> None:
        self.session.reasoning(first(step, "20.3") or line.get("thinking"), ts)
        self.session.reply(first(step, "20.1") or line.get("content"), ts)
        calls = [(first(c, "1"), first(c, "2"), maybe_json(first(c, "3"))) for c in every(step, "20.7")]
        calls = calls or [
            (None, c.get("name"), self.arguments(c.get("args"))) for c in line.get("tool_calls") or ()
        ]
        self.waiting = []
        for number, (native, name, arguments) in enumerate(calls):
            self.waiting.append((id := f"{index}.{number}", native))
            self.session.call(name, arguments, ts, id=id)

    def arguments(self, arguments: Any) -> Any:
        """The abridged transcript encodes each value as JSON a second time."""
        if self.abridged and isinstance(arguments, dict):
            for key, value in arguments.items():
                with suppress(ValueError, TypeError):
                    arguments[key] = loads(value)
        return arguments

    def result(self, line: dict[str, Any], step: Tree, ts: object) -> None:
        text = TIMES.sub("", plain(line.get("content"))).strip()
        if not text or "content" in (line.get("truncated_fields") or ()):
            text = max(text, self.body(step), key=len)
        answered = [call for call in self.waiting if call[1] and call[1] == first(step, "5.4.1")]
        call = next(iter(answered or self.waiting), None)
        if call:
            self.waiting.remove(call)
        failed = (
            first(step, "4") == FAILED
            or first(step, "28.6")
            or line.get("status") == "ERROR"
            or line.get("type") == "ERROR_MESSAGE"
            or (line.get("type") == "RUN_COMMAND" and COMMAND_FAILED.match(text))
        )
        ts = _time(first(step, "5.8")) or ts
        self.session.result(text, ts, id=call and call[0], error=failed, tool=plain(line.get("type")).lower())

    def body(self, step: Tree) -> str:
        """Each of over a hundred tools has a field of its own, so any text that the step holds is taken."""
        known = every(step, "28.21") or every(step, "14.4") or every(step, "47.3")
        fields = {"": known} if known else {key: value for key, value in step.items() if key != "5"}
        return "\n".join(dict.fromkeys(strings(fields)))

    def checkpoint(self, content: str, step: Tree, ts: object) -> None:
        """The first one follows the first turn of any conversation, and is there only to name it."""
        facts = self.session.facts
        objective = re.search(r"# USER Objective:\n(.+)", content)
        facts.title = facts.title or first(step, "30.4") or (objective[1] if objective else "")
        if not content.startswith("{{ CHECKPOINT 0 }}"):
            self.session.summary(content, ts)
