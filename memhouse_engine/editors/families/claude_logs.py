"""Reading the transcripts of Claude Code and of agents that follow it."""

import re
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from memhouse_engine.base.own_output import Quotation
from memhouse_engine.editors.families import claude_desktop
from memhouse_engine.editors.families.claude_tools import ToolUseResult, applied_changes
from memhouse_engine.editors.kit.anthropic import (
    add_usage,
    add_user_text,
    advice_in,
    blocks_of,
    flatten,
    reply_length,
    uncounted_output,
)
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.spill import spilled
from memhouse_engine.editors.kit.transcript import Facts, Transcript
from memhouse_engine.editors.kit.values import loads, maybe_json, plain

SIDE_CALLS = "calls.jsonl.record"
SUMMARY_OF = "summary-of/"
RECENT_LINES = 256
SPILL = re.compile(r"<persisted-output>.{0,200}?saved to: ([^\n]+)", re.S)
OLD_VERSION = re.compile(r"1\.|2\.0\.|2\.1\.(1?\d|2[0-2])$")

# These repeat the conversation or its usage, or hold none of it.
BOOKKEEPING = re.compile(
    r"queue-operation|last-prompt|api-request.*|cost-state|.*-snapshot|permission-mode|mode|tag"
    r"|pr-link|worktree-state|bridge-session|content-replacement|tools-used|agent-(setting|color)"
    r"|atis-latch|frame-link|call-started"
)


class Message(msgspec.Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: Any = None
    stop_reason: Any = None
    usage: dict[str, Any] | None = None


class ProgressData(msgspec.Struct, rename="camel", gc=False):
    """The `data` of a progress line. From 2.1.12 to 2.1.76, it repeats each call of a subagent."""

    type: Any = None
    agent_id: Any = None
    message: msgspec.Raw = msgspec.Raw()


class Line(msgspec.Struct, rename="camel", gc=False):
    """Only the fields that are used, so that the bulky copies in the others are never built."""

    type: str = ""
    uuid: str | None = None
    timestamp: Any = None
    cwd: str | None = None
    relocated_cwd: str | None = None
    git_branch: str | None = None
    entrypoint: Any = None
    version: Any = None
    session_id: str | None = None
    request_id: str | None = None
    request_session_id: str | None = None
    forked_from: dict[str, Any] | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: Any = None
    origin: Any = None
    prompt_source: str | None = None
    message: Message | str | None = None
    subtype: str | None = None
    content: Any = None
    attachment: dict[str, Any] | None = None
    custom_title: str | None = None
    ai_title: str | None = None
    agent_name: str | None = None
    summary: str | None = None
    leaf_uuid: str | None = None
    tool_use_result: ToolUseResult | list[msgspec.Raw] | str | float | bool | None = None
    data: ProgressData | list[msgspec.Raw] | str | float | bool | None = None


class LogState(msgspec.Struct):
    titles: dict[str, str] = {}
    summaries: dict[str, str] = {}
    recent: dict[str, None] = {}
    last_usage: tuple[str, int] = ("", 0)
    reply_length: int = 0
    """The characters so far of the response in `last_usage`."""
    reply_copied: bool = False
    shell: claude_desktop.Shell = msgspec.field(default_factory=claude_desktop.Shell)


class State(msgspec.Struct):
    logs: dict[str, LogState] = {}
    side_model: str = ""
    replies: set[int] = set()
    """A hash of the message id of each reply in the session's own file."""


def derive(capture: Capture, log: "type[Log]") -> None:
    """Read every transcript of a source with `log`, which is `Log` or an editor's own kind of it."""
    state = capture.state(State)
    for name in capture.streams:
        if name.endswith(".jsonl"):
            log(capture, name, state).read()
        elif name.endswith(SIDE_CALLS):
            capture.each(capture.records(name, Line), partial(_side_call, capture.session(), state))


def _side_call(session: Transcript, state: State, line: Line) -> None:
    """Compaction is billed but has no assistant line: its request and answer are logged apart."""
    call = line.attachment or {}
    if sent := call.get("sent"):
        state.side_model = str(sent.get("model") or "")
    if (came := call.get("came")) and came.get("usage"):
        add_usage(session, came.get("requestId"), state.side_model, line.timestamp, came["usage"])


class Log:
    """Reads one transcript file: the session's own, or a subagent's."""

    def __init__(self, capture: Capture, name: str, state: State) -> None:
        self.capture = capture
        self.name = name
        self.state = state.logs.setdefault(name, LogState())
        self.capture_state = state
        self.replies = state.replies
        self.path = PurePosixPath(name)
        self.is_agent = self.path.name.startswith("agent-")
        self.session = capture.session(self.path.stem.removeprefix("agent-"))
        self.last: Line | None = None

    def read(self) -> None:
        self.capture.each(self.capture.records(self.name, Line), self.line)
        # The summaries whose line has not come are the titles of other sessions.
        self.session.quotations += map(Quotation, self.state.summaries.values())
        titles = self.state.titles
        last = self.last
        if self.is_agent:
            meta = self.capture.sidecar(str(self.path.with_suffix(".meta.json")))
            titles["agent"] = plain(meta.get("description"))
        elif last and not any(titles.values()) and OLD_VERSION.match(str(last.version)):
            found = (self.capture.companion(f"{SUMMARY_OF}{uuid}") for uuid in reversed(self.state.recent))
            titles["summary"] = next(filter(None, found), "")
        best = (titles.get(kind) for kind in ("custom", "ai", "summary", "agent"))
        self.session.facts.title = next(filter(None, best), "")

    def line(self, line: Line) -> None:
        titles = self.state.titles
        match line.type:
            case "user" | "assistant" | "system" | "attachment":
                if not self.repeats(line.uuid):
                    self.chain_line(line)
            case "progress":
                self.progress(line)
            case "relocated":  # The transcript has moved, and is resumed from its new folder.
                self.session.facts.folder = line.relocated_cwd or self.session.facts.folder
            case "custom-title":
                titles["custom"] = line.custom_title or ""
            case "ai-title":
                titles["ai"] = line.ai_title or ""
            case "agent-name":
                titles["agent"] = line.agent_name or ""
            case "summary" if line.leaf_uuid in self.state.recent:
                titles["summary"] = line.summary or ""
            case "summary":
                self.state.summaries[line.leaf_uuid or ""] = line.summary or ""
            case other if not BOOKKEEPING.fullmatch(other):
                self.capture.unknown(other)

    def progress(self, line: Line) -> None:
        """Read a subagent's message if its own file is gone. Its usage there is a placeholder."""
        agent = line.data
        if not isinstance(agent, ProgressData) or agent.type != "agent_progress":
            return
        if not agent.agent_id or agent.agent_id in self.agents or line.forked_from:
            return
        name = f"{self.name.removesuffix('.jsonl')}/subagents/agent-{agent.agent_id}.jsonl"
        inner = loads(bytes(agent.message), Line)
        if isinstance(inner.message, Message):
            inner.message.usage = None
            inner = msgspec.structs.replace(inner, cwd=line.cwd, git_branch=line.git_branch)
            type(self)(self.capture, name, self.capture_state).line(inner)

    @cached_property
    def agents(self) -> set[str]:
        """The subagents that have a file."""
        return {PurePosixPath(name).stem.removeprefix("agent-") for name in self.capture.streams}

    def repeats(self, id: str | None) -> bool:
        """Note an id, and say whether it is among the latest already."""
        recent = self.state.recent
        if id in recent:
            return True
        if id:
            recent[id] = None
            if len(recent) > RECENT_LINES:
                del recent[next(iter(recent))]
        return False

    def chain_line(self, line: Line) -> None:
        session = self.session
        if self.is_agent:
            session.facts.parent = session.facts.parent or line.session_id or ""
        elif line.is_sidechain:  # 1.0 kept subagents inside the main file.
            session = self.capture.session(line.agent_id or f"{self.capture.id}-sidechain")
        facts = session.facts
        facts.version = facts.version or plain(line.version)
        facts.folder = facts.folder or line.cwd or ""
        # Any other line may be written late, after its call has changed the folder.
        if line.cwd and (line.type == "user" or not facts.working_folder):
            facts.working_folder = line.cwd
        if line.entrypoint == claude_desktop.ENTRYPOINT and not line.is_sidechain:
            self.follow_shell(line, facts)
        facts.branch = line.git_branch or facts.branch
        if isinstance(line.entrypoint, str):
            facts.automated = line.entrypoint.startswith("sdk")
        if line.uuid in self.state.summaries:
            self.state.titles["summary"] = self.state.summaries.pop(line.uuid)
        origin = line.forked_from.get("sessionId") if line.forked_from else line.request_session_id
        if copied := bool(origin and origin != line.session_id):
            facts.forked_from = str(origin)
        if line.type == "assistant":
            copied = self.replays(line, session) or copied
            self.state.reply_copied = copied
        session.copying = copied

        if line.type == "attachment":
            self.attachment(session, line.attachment or {}, line.timestamp)
        elif line.type == "system":
            if line.subtype == "local_command":
                add_user_text(session, plain(line.content), line.timestamp)
            elif line.subtype != "compact_boundary":
                session.notice(plain(line.content), line.timestamp)
        elif isinstance(line.message, Message) and line.message.content is not None:
            self.last = line
            (self.user if line.type == "user" else self.assistant)(session, line, line.message)
        else:
            raise TypeError("no message")

    def follow_shell(self, line: Line, facts: Facts) -> None:
        shell = self.state.shell
        blocks = blocks_of(line.message.content or []) if isinstance(line.message, Message) else []
        if line.type == "assistant":
            for block in blocks:
                shell.call(block)
        elif line.type == "user" and line.cwd and not line.is_meta:
            shell.take(blocks, line.cwd, facts.folder)
        facts.working_folder = shell.folder or facts.working_folder

    def replays(self, line: Line, session: Transcript) -> bool:
        """Say whether a subagent repeats its parent's reply, as a side question does under new ids."""
        if not (isinstance(line.message, Message) and line.message.id):
            return False
        reply = xxh3_64_intdigest(line.message.id.encode())
        if session is self.capture.session():
            self.replies.add(reply)
            return False
        return reply in self.replies

    def user(self, session: Transcript, line: Line, message: Message) -> None:
        said = message.content
        if isinstance(said, list):
            said = []
            for block in message.content:
                if isinstance(block, dict) and block.get("type") == "tool_result":
                    self.result(session, block, line.timestamp)
                else:
                    said.append(block)
        if not (text := flatten(said)):
            return
        if line.is_compact_summary:
            session.summary(text, line.timestamp)
        elif line.is_meta:
            if not text.startswith(("<local-command-caveat>", "Caveat: The messages", "<system-reminder>")):
                session.notice(text, line.timestamp)
        elif line.prompt_source == "system" or not _is_human(line.origin):
            session.notice(text, line.timestamp)
        else:
            add_user_text(session, text, line.timestamp)

    def result(self, session: Transcript, block: dict[str, Any], ts: object) -> None:
        text = flatten(block.get("content"))
        if spill := SPILL.match(text):
            text = self.spilled(spill[1]) or text
        # Only a fork's replies name their origin, and a result goes with the reply that asked for it.
        copying = session.copying
        session.copying = session.copying or self.state.reply_copied
        applied = applied_changes(self.last.tool_use_result) if self.last else []
        session.result(text, ts, id=block.get("tool_use_id"), error=block.get("is_error"), applied=applied)
        session.copying = copying

    def spilled(self, path: str) -> str | None:
        """A fork's results are in the folder of the session that it was forked from."""
        *_, project, owner, _, name = ["", "", "", *re.split(r"[/\\]", path.strip())]
        depth = self.path.parts.index("projects") + 1
        projects = "/".join(self.path.parts[:depth])
        here = f"{projects}/{self.path.parts[depth]}"
        folders = (f"{here}/{self.capture.id}", f"{here}/{owner}", f"{projects}/{project}/{owner}")
        text = spilled(self.capture, *(f"{folder}/tool-results/{name}" for folder in folders))
        return flatten(blocks) if _is_blocks(blocks := maybe_json(text)) else text

    def assistant(self, session: Transcript, line: Line, message: Message) -> None:
        ts = line.timestamp
        for block in blocks_of(message.content):
            match kind := block.get("type"):
                case "text" if message.model == "<synthetic>":  # The editor's own words, such as an error.
                    session.notice(block.get("text"), ts, is_failure=line.is_api_error_message is not False)
                case "text":
                    session.reply(block.get("text"), ts, is_narration=message.stop_reason == "tool_use")
                case "thinking":
                    session.reasoning(block.get("thinking"), ts)
                case "tool_use" | "server_tool_use" | "mcp_tool_use":
                    session.call(block.get("name"), block.get("input"), ts, id=block.get("id"))
                case str() if kind.endswith("_tool_result"):
                    self.result(session, block, ts)
                case "redacted_thinking" | "fallback":
                    pass
                case _:
                    self.capture.unknown(kind)
        if message.usage and message.model != "<synthetic>":
            self.usage(session, line, message, message.usage)

    def usage(self, session: Transcript, line: Line, message: Message, usage: dict[str, Any]) -> None:
        """Each block of a reply repeats its usage, which can still grow. A gateway may reuse a message id."""
        state = self.state
        response = ":".join(filter(None, (message.id, line.request_id))) or line.uuid or ""
        earlier_length = state.reply_length if response and response == state.last_usage[0] else 0
        state.reply_length = earlier_length + reply_length(message.content)
        uncounted = uncounted_output(usage, state.reply_length)
        mark = (response, (usage.get("input_tokens") or 0) + (usage.get("output_tokens") or 0))
        if mark != state.last_usage or uncounted or not response or advice_in(usage):
            state.last_usage = mark
            add_usage(session, response, message.model, line.timestamp, usage, uncounted)

    def attachment(self, session: Transcript, attachment: dict[str, Any], ts: object) -> None:
        """A prompt that was fed in mid-turn exists only here. Other attachments are injected context."""
        if attachment.get("type") != "queued_command":
            return
        typed = attachment.get("commandMode", "prompt") == "prompt" and not attachment.get("isMeta")
        if typed and _is_human(attachment.get("origin")):
            add_user_text(session, flatten(attachment.get("prompt")), ts)
        else:
            session.notice(flatten(attachment.get("prompt")), ts)


def _is_human(origin: Any) -> bool:
    return (origin.get("kind") if isinstance(origin, dict) else origin) in (None, "human", "user")


def _is_blocks(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(b, dict) and b.get("type") == "text" for b in value)
