"""The session files of pi, and of agents that follow it: a header, then a tree of entries."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import msgspec

from memhouse_engine.editors.kit.anthropic import blocks_of, flatten
from memhouse_engine.editors.kit.billing import billed_model
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.layout import StoreLayout
from memhouse_engine.editors.kit.source import Source
from memhouse_engine.editors.kit.spill import spilled, temporary, temporary_files
from memhouse_engine.editors.kit.store import Store
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import dig, loads, millis, plain

FILE_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_(.+)\.jsonl")
SPILL = re.compile(r"pi-\w+-[0-9a-f]+\.log$")
SKILL = re.compile(r'<skill name="([^"]+)"[^>]*>.*?</skill>\s*', re.S)


def _project_name(root: Path, folder: str) -> str:
    return "--{}--".format(re.sub(r"[/\\:]", "-", folder.removeprefix("/")))


LAYOUT = StoreLayout(r"(?<![^/])--[^/]*--(?=/)", _project_name, checks_cwd=True)


def session_sources(store: Store) -> Iterator[Source]:
    fetch = temporary_files(store.machine)
    for path in store.glob("**/*.jsonl"):
        with store.guard(path):
            named = FILE_NAME.fullmatch(path.name)
            if id := named[1] if named else store.memo([path], partial(_header_id, path), str):
                yield Source(id, (store.file(path, log=True),), fetch)


def _header_id(path: Path) -> str:
    """For a file that the user or an extension named. Empty if it is not a session."""
    with path.open("rb") as file, suppress(ValueError):
        header = loads(file.readline(1 << 16), dict[str, Any])
        return plain(header.get("id")) if header.get("type") == "session" else ""
    return ""


class State(msgspec.Struct):
    forked_at: int = 0
    model: str = ""
    name: str = ""
    provider: str = ""


class Tree:
    """Reads every entry in file order, because abandoned branches happened and were billed."""

    def __init__(
        self, capture: Capture, session: Transcript | None = None, state: State | None = None
    ) -> None:
        """By default it builds the source's own session, and goes on where the last pass stopped."""
        self.capture = capture
        self.session = session or capture.session()
        self.state = state or capture.state(State)

    def read(self, name: str) -> None:
        self.capture.each(self.capture.records(name), self.entry)

    def entry(self, entry: dict[str, Any]) -> None:
        session = self.session
        state = self.state
        ts = entry.get("timestamp")
        session.copying = 0 < (millis(ts) or 0) < state.forked_at
        match entry.get("type"):
            case "session":
                session.facts.folder = plain(entry.get("cwd"))
                state.model = plain(entry.get("modelId"))
                state.provider = plain(entry.get("provider"))
                if origin := entry.get("parentSession") or entry.get("branchedFrom"):
                    self.fork(origin, millis(ts) or 0)
            case "message":
                self.message(entry, entry["message"], ts)
            case "compaction" | "branch_summary":
                session.summary(entry.get("summary"), ts)
                self.spend(entry, ts)
            case "usage":
                self.spend(entry, ts)
            case "session_info":
                session.facts.title = state.name = plain(entry.get("name"))
            case "custom_message":
                session.notice(flatten(entry.get("content")), ts)
            case "model_change":
                state.model = plain(entry.get("modelId") or entry.get("model"))
                state.provider = plain(entry.get("provider"))
            case "thinking_level_change" | "effort_change" | "label" | "custom" | "context_edit":
                pass
            case other:
                self.capture.unknown(other)

    def fork(self, origin: str, moment: int) -> None:
        """Note that entries from before `moment` are copies. `origin` is a session's file or its id."""
        name = PureWindowsPath(origin).name
        named = FILE_NAME.fullmatch(name)
        self.session.facts.forked_from = named[1] if named else name.removesuffix(".jsonl")
        self.state.forked_at = moment

    def message(self, entry: dict[str, Any], message: dict[str, Any], ts: object) -> None:
        session = self.session
        content = message.get("content")
        ts = ts or message.get("timestamp")
        match message["role"]:
            case "user":
                text = flatten(content)
                if skill := SKILL.match(text):
                    text = f"/skill:{skill[1]} {text[skill.end() :]}".strip()
                session.prompt(text, ts, titles=not re.fullmatch(r"/[\w:-]+|\[\S+\]", text))
            case "assistant":
                self.state.model = plain(message.get("model")) or self.state.model
                self.state.provider = plain(message.get("provider")) or self.state.provider
                for block in blocks_of(content):
                    self.block(block, ts)
                session.notice(message.get("errorMessage"), ts, is_failure=True)
            case "toolResult":
                text = self.whole(message.get("details")) or flatten(content)
                call = message.get("toolCallId")
                session.result(text, ts, id=call, tool=message.get("toolName"), error=message.get("isError"))
            case "bashExecution":
                session.prompt(f"!{message['command']}", ts, titles=False)
                session.notice(self.whole(message) or message.get("output"), ts)
            case "custom" | "hookMessage":
                session.notice(flatten(content), ts)
            case other if other != "system":
                self.capture.unknown(other)
        self.spend(message, ts)

    def block(self, block: dict[str, Any], ts: object) -> None:
        match block["type"]:
            case "text" | "image":
                self.session.reply(flatten([block]), ts)
            case "thinking":
                self.session.reasoning(block.get("thinking"), ts)
            case "toolCall":
                self.session.call(block.get("name"), block.get("arguments"), ts, id=block.get("id"))
            case other:
                self.capture.unknown(other)

    def whole(self, details: Any) -> str | None:
        """The uncut output, if these details of a result say where it was saved."""
        path = dig(details, "fullOutputPath")
        return spilled(self.capture, temporary(path)) if path and SPILL.search(path) else None

    def spend(self, holder: dict[str, Any], ts: object) -> None:
        """Entry ids are short and may be rewritten, so a fork's copy is left out instead of being matched."""
        counts = self.counts(holder.get("usage") or {})
        if any(counts) and not self.session.copying:
            fresh, output, read, written, long_lived = counts
            facts = self.session.facts
            # A copy of the file that is continued apart has the same responses at the same places and times.
            response = f"{self.capture.id}:{facts.id}:{facts.responses}:{millis(ts)}:{counts}"
            self.session.usage(
                response if millis(ts) else None,
                self.model_of(holder),
                ts,
                input=fresh,
                output=output,
                cache_read=read,
                cache_write=written - long_lived,
                cache_write_1h=long_lived,
            )

    def model_of(self, holder: dict[str, Any]) -> str:
        """A compaction names no model, and is made by the one in use."""
        if holder.get("model"):
            return billed_model(holder["model"], holder.get("provider"))
        return billed_model(self.state.model, self.state.provider)

    def counts(self, usage: dict[str, Any]) -> list[int]:
        """Uncached input, output, cache reads, all cache writes, and the one-hour writes among them."""
        return [usage.get(key) or 0 for key in ("input", "output", "cacheRead", "cacheWrite", "cacheWrite1h")]
