"""Anyone's own agent: a JSON Lines file for each session, in the format of `docs/own-agent.md`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec

from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Editor, NoCommand
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.editors.kit.values import millis

Count = Annotated[int, msgspec.Meta(ge=0, le=10**12)] | None


class _Line(msgspec.Struct, tag_field="type", kw_only=True):
    time: str | float | None = None
    subagent: str | None = None


class _Session(_Line, tag="session"):
    title: str | None = None
    folder: str | None = None
    branch: str | None = None


class _User(_Line, tag="user"):
    text: str


class _Assistant(_Line, tag="assistant"):
    text: str


class _Thinking(_Line, tag="thinking"):
    text: str


class _Summary(_Line, tag="summary"):
    text: str


class _Call(_Line, tag="call"):
    tool: str
    arguments: Any = None
    id: str | None = None


class _Result(_Line, tag="result"):
    text: str
    id: str | None = None
    error: bool = False


class _Usage(_Line, tag="usage"):
    model: str
    input: Count = None
    output: Count = None
    cache_read: Count = 0
    cache_write: Count = 0
    id: str | None = None


_AnyLine = _Session | _User | _Assistant | _Thinking | _Summary | _Call | _Result | _Usage


class _State(msgspec.Struct):
    """Nothing needs remembering. Asking for it lets a grown file be read from where it ended."""


class Custom(Editor):
    name = "custom"
    label = "Your own agent"
    evidence = "description"
    resume = NoCommand("Reopen it in the agent that wrote it, or use `memhouse-tui handoff`.")

    def roots(self, machine: Machine) -> list[Path]:
        return []

    def sources(self, store: Store) -> Iterator[Source]:
        for path in store.glob("**/*.jsonl"):
            yield Source(path.stem, (store.file(path, log=True),))

    def derive(self, capture: Capture) -> None:
        for name in capture.streams:
            capture.each(capture.records(name), partial(_take, capture))
        if any(facts.parts or facts.responses for facts in capture.progress.sessions.values()):
            capture.state(_State)
        elif not capture.progress.skipped:
            capture.skip("empty", "No line that ends in a line feed has a message, a call or usage yet.")


def _take(capture: Capture, record: dict[str, Any]) -> None:
    try:
        line = msgspec.convert(record, _AnyLine)
    except msgspec.ValidationError as error:
        capture.skip("malformed", f"{error}.")
        return
    if line.time is not None and millis(line.time) is None:
        capture.skip("malformed", "Its `time` is neither ISO 8601 nor epoch seconds.")
        return
    _add(capture, line)


def _add(capture: Capture, line: _AnyLine) -> None:
    session = capture.session(line.subagent and f"{capture.id}-{line.subagent}")
    facts = session.facts
    match line:
        case _Session():
            facts.title = line.title or facts.title
            facts.folder = line.folder or facts.folder
            facts.branch = line.branch or facts.branch
        case _User():
            session.prompt(line.text, line.time)
        case _Assistant():
            session.reply(line.text, line.time)
        case _Thinking():
            session.reasoning(line.text, line.time)
        case _Summary():
            session.summary(line.text, line.time)
        case _Call():
            session.call(line.tool, line.arguments, line.time, id=line.id)
        case _Result():
            session.result(line.text, line.time, id=line.id, error=line.error)
        case _Usage():
            session.usage(
                line.id,
                line.model,
                line.time,
                input=line.input,
                output=line.output,
                cache_read=line.cache_read,
                cache_write=line.cache_write,
            )


EDITOR = Custom()
