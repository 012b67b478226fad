"""Amp: one JSON document per thread, a copy of its server's that only older versions wrote."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from memhouse_engine.editors.families.vscode_hosts import uri_path
from memhouse_engine.editors.kit.anthropic import flatten
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.editor import Command, Editor
from memhouse_engine.editors.kit.extracts import read_json
from memhouse_engine.editors.kit.source import Extract, Source
from memhouse_engine.editors.kit.store import Machine, Store, signature
from memhouse_engine.editors.kit.values import dig, millis, plain

UNFINISHED = ("in-progress", "queued", "blocked-on-user")


class Amp(Editor):
    name = "amp"
    label = "Amp"
    variable = "XDG_DATA_HOME"
    caveat = "Amp now keeps its threads on its server. Only those that older versions left on disk are read."
    evidence = "real files"
    resume = Command(("amp", "threads", "continue", "{id}"), needs="server")

    def roots(self, machine: Machine) -> list[Path]:
        return list(dict.fromkeys([machine.xdg_data / "amp", machine.home / ".local/share/amp"]))

    def sources(self, store: Store) -> Iterator[Source]:
        for file in store.glob("threads/*.json"):
            thread = Extract(f"threads/{file.stem}.jsonl", file, signature(file), partial(_lines, file))
            yield Source(file.stem, (thread,))

    def derive(self, capture: Capture) -> None:
        for name in capture.streams:
            records = list(capture.records(name))
            reader = _Reader(capture, records.pop())
            capture.each(records, reader.message)
            capture.each(reader.ledger.values(), reader.ledger_usage)

    def resume_env(self, root: Path, machine: Machine) -> dict[str, str]:
        return {}


def _lines(file: Path) -> Iterator[bytes]:
    """A line per message and then the rest, which changes at every save, less the device's identifiers."""
    thread = read_json(file)
    platform = (dig(thread, "env", "initial") or {}).get("platform") or {}
    for name in ("installationID", "deviceFingerprint"):
        platform.pop(name, None)
    for record in (*thread.pop("messages"), thread):
        yield msgspec.json.encode(record) + b"\n"


class _Reader:
    def __init__(self, capture: Capture, thread: dict[str, Any]) -> None:
        self.capture = capture
        self.session = capture.session()
        initial = dig(thread, "env", "initial") or {}
        facts = self.session.facts
        tree = (initial.get("trees") or [{}])[0]
        facts.title = "" if thread.get("title") == "Untitled" else plain(thread.get("title"))
        facts.folder = uri_path(tree.get("uri"))
        facts.branch = plain(dig(tree, "repository", "ref")).removeprefix("refs/heads/")
        facts.parent = plain(thread.get("mainThreadID"))
        facts.started = millis(thread.get("created"))
        self.model = next((tag[6:] for tag in initial.get("tags") or () if tag.startswith("model:")), "")
        events = dig(thread, "usageLedger", "events") or ()
        self.ledger = {event.get("toMessageId", -n): event for n, event in enumerate(events, 1)}
        """The same calls as the messages' usage. Each is taken out when its message is met."""
        self.tools_ended = {
            dig(span, "context", "messageId"): span.get("endTime")
            for span in dig(thread, "meta", "traces") or ()
            if span.get("name") == "tools"
        }
        self.reply_id: object = None

    def message(self, message: dict[str, Any]) -> None:
        role = message["role"]
        usage = message.get("usage") or {}
        event = self.ledger.pop(message.get("messageId"), {}) if role == "assistant" else {}
        if dig(message, "state", "type") == "streaming":
            return  # It is shipped once it is complete or cancelled.
        ts = dig(message, "meta", "sentAt") or usage.get("timestamp") or event.get("timestamp")
        self.capture.each(message.get("content") or (), partial(self.block, role, ts))
        if role == "assistant":
            self.reply_id = message.get("messageId")
        if usage:
            self.session.usage(
                # A forked thread repeats its origin's responses, with their times.
                f"{ts}-{usage.get('totalInputTokens')}-{usage.get('outputTokens')}" if ts else None,
                usage.get("model") or event.get("model") or self.model,
                ts,
                input=usage.get("inputTokens"),
                output=usage.get("outputTokens"),
                cache_read=usage.get("cacheReadInputTokens") or 0,
                cache_write=usage.get("cacheCreationInputTokens") or 0,
            )
        elif event:
            self.ledger_usage(event)

    def ledger_usage(self, event: dict[str, Any]) -> None:
        tokens = event["tokens"]
        self.session.usage(
            None,
            event.get("model") or self.model,
            event.get("timestamp"),
            input=tokens.get("input"),
            output=tokens.get("output"),
            cache_read=None,
            cache_write=None,
        )

    def block(self, role: str, ts: object, block: dict[str, Any]) -> None:
        session = self.session
        if at := millis(ts):
            session.copying = at < (session.facts.started or 0)
        match kind := block.get("type"):
            case "text":
                session.message(role, block["text"], ts)
            case "thinking":
                session.reasoning(block.get("thinking"), ts)
            case "tool_use":
                session.call(block.get("name"), block.get("input"), ts, id=block.get("id"))
            case "tool_result":
                if block["run"].get("status") not in UNFINISHED:
                    text, failed = _outcome(block["run"])
                    ended = self.tools_ended.get(self.reply_id)
                    session.result(text, ended, id=block.get("toolUseID"), error=failed)
            case "summary":
                summary = block["summary"]
                session.summary(plain(summary.get("summary") if isinstance(summary, dict) else summary), ts)
            case "manual_bash_invocation":
                session.prompt(f"!{plain(list((block.get('args') or {}).values()))}", ts, titles=False)
                session.notice(_outcome(block.get("toolRun") or {})[0], ts)
            case "image":
                session.notice(flatten([block]), ts)
            case _ if kind != "redacted_thinking":
                self.capture.unknown(kind)


def _outcome(run: dict[str, Any]) -> tuple[str, bool]:
    """A tool's output and whether it failed."""
    result = run.get("result")
    status = run.get("status")
    if status != "done":
        return flatten(run.get("error") or result or run.get("reason") or status), True
    if not isinstance(result, dict):
        return flatten(result), False
    if result.get("isImage"):
        result = {name: value for name, value in result.items() if name != "content"}
    return plain(result), bool(result.get("exitCode"))


EDITOR = Amp()
