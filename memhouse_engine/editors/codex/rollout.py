"""The lines of a Codex rollout, in every generation of the format."""

import re
from html import unescape
from typing import Any

import msgspec

from memhouse_engine.base.repositories import normalized_remote
from memhouse_engine.editors.codex.calls import Calls, CallState, block_text, content_text
from memhouse_engine.editors.kit.anthropic import tagged
from memhouse_engine.editors.kit.billing import billed_model
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.values import dig, loads, maybe_json, millis, placeholder, plain

INJECTED = re.compile(
    r"\s*(?:# AGENTS\.md instructions|</?image\b[^>]*>\s*$|<(?:environment_context|user_instructions|skill"
    r"|recommended_plugins|goal_context|codex_internal_context)\b)"
)
GOAL_CONTEXT = re.compile(r'\s*<(?:goal_context|codex_internal_context source="goal")')
NOTICE = re.compile(r"\s*<(turn_aborted|subagent_notification|user_action|hook_prompt)\b")
IDE_REQUEST = re.compile(r"^## My request(?: for Codex)?:\s*", re.M)
ATTACHMENT = re.compile(r"^## (.+): \S.*", re.M)
SUMMARY_PREAMBLE = re.compile(r"\AAnother language model started to solve this problem.*\n")
TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
BOOKKEEPING = re.compile(
    r"world_state|inter_agent_communication.*|realtime_item|additional_tools|ghost_snapshot|.*compaction.*"
)
TOOL_ENDS = ("exec_command_end", "patch_apply_end", "mcp_tool_call_end")
TOOL_ITEMS = ("CommandExecution", "FileChange", "McpToolCall")
COPY_BURST_MS = 1000


class Tokens(msgspec.Struct, gc=False):
    input_tokens: int = 0
    cached_input_tokens: int | None = 0
    cache_write_input_tokens: int | None = 0
    output_tokens: int = 0


class TokenCount(msgspec.Struct, gc=False):
    total_token_usage: Tokens | None = None
    last_token_usage: Tokens | None = None


class Payload(msgspec.Struct, gc=False):
    """The fields that are used, of every type of payload. The bulky copies in the others are never built."""

    type: str = ""
    id: Any = None
    cli_version: Any = None
    cwd: Any = None
    git: Any = None
    source: Any = None
    session_id: str | None = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    history_base: Any = None
    subagent_history_start_ordinal: int | None = None
    turn_id: str | None = None
    model: str | None = None
    model_provider: Any = None
    thread_settings: Any = None
    thread_name: str | None = None
    goal: Any = None
    role: str | None = None
    phase: Any = None
    content: Any = None
    summary: Any = None
    message: Any = None
    marks: Any = msgspec.field(default=None, name="internal_chat_message_metadata_passthrough")
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    revised_prompt: str | None = None
    output: Any = None
    tools: msgspec.Raw = msgspec.Raw(b"[]")
    item: Any = None
    command: Any = None
    aggregated_output: str | None = None
    exit_code: int | None = None
    changes: Any = None
    stdout: Any = None
    stderr: Any = None
    success: Any = None
    status: Any = None
    response_id: str | None = None
    usage: Tokens | None = None
    info: TokenCount | None = None


class Line(Payload, gc=False):
    """Until September 2025 a line had no envelope, and was its own payload."""

    timestamp: Any = None
    ordinal: int | None = None
    payload: Payload | None = None
    metadata: Any = None
    record_type: str | None = None


class State(msgspec.Struct):
    described: bool = False
    name: str = ""
    task: str = ""
    objective: str = ""
    model: str = ""
    provider: str = ""
    tier: str = ""
    turn: str = ""
    copied_below: int = 0
    """The ordinal at which a subagent's own lines start."""
    copied_before: int = 0
    """When a subagent was spawned. Its file may open with its parent's lines, at their original times."""
    replay_began: int | None = None
    """When an older fork began to repeat its parent, for as long as it still does."""
    total: Tokens | None = None
    total_inherited: bool = False
    """A file that continues another starts from that one's total, until the model next answers."""
    turn_has_records: bool = False
    summarised: bool = False
    calls: CallState = msgspec.field(default_factory=CallState)


class Rollout:
    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self.session = capture.session()
        self.state = capture.state(State)
        self.calls = Calls(self.session, self.state.calls)

    def line(self, line: Line) -> None:
        state = self.state
        payload = line.payload
        ts = line.timestamp
        if payload is None:
            if line.type:
                self.item(line, line)
            elif line.id:
                self.describe(line, ts)
                self.session.facts.started = millis(ts)
            elif not line.record_type:
                raise TypeError("no payload")
            return
        if state.replay_began is not None and self.ends_replay(line, payload, state.replay_began):
            state.replay_began = None
        is_inherited = state.copied_before and (millis(ts) or state.copied_before) < state.copied_before
        self.session.copying = bool(
            is_inherited or state.replay_began is not None or (line.ordinal or 0) < state.copied_below
        )
        match line.type:
            case "response_item":
                self.item(line, payload)
            case "event_msg":
                self.event(payload, ts)
            case "turn_context":
                state.model = payload.model or state.model
                state.turn = payload.turn_id or state.turn
                self.session.model(billed_model(state.model, state.provider))
                self.session.facts.folder = self.session.facts.folder or plain(payload.cwd)
                self.session.facts.working_folder = plain(payload.cwd)
            case "token_usage_record":
                state.turn_has_records = True
                self.spend(payload.response_id, payload.model, payload.usage, ts)
            case "compacted":
                if not state.summarised:
                    self.session.summary(SUMMARY_PREAMBLE.sub("", payload.message or ""), ts)
                state.summarised = False
            case "session_meta":
                state.total_inherited |= bool(payload.history_base)
                state.provider = state.provider or plain(payload.model_provider)
                self.describe(payload, ts)
            case other if not BOOKKEEPING.fullmatch(other):
                self.capture.unknown(other)

    def describe(self, meta: Payload, ts: object) -> None:
        """Only the first header is the thread's own: a fork repeats its parent's."""
        state = self.state
        facts = self.session.facts
        if state.described:
            return
        state.described = True
        facts.version = plain(meta.cli_version)
        facts.folder = plain(meta.cwd)
        facts.automated = meta.source in ("exec", "mcp")
        facts.branch = plain((meta.git or {}).get("branch"))
        facts.origin = normalized_remote(plain((meta.git or {}).get("repository_url")))
        agent = meta.source.get("subagent") if isinstance(meta.source, dict) else None
        spawn = (agent.get("thread_spawn") if isinstance(agent, dict) else None) or {}
        root = meta.session_id if agent and meta.session_id != meta.id else None
        facts.parent = plain(meta.parent_thread_id or spawn.get("parent_thread_id") or root)
        facts.forked_from = "" if facts.parent else meta.forked_from_id or ""
        state.task = plain(spawn.get("agent_path")).rpartition("/")[2].replace("_", " ")
        if meta.subagent_history_start_ordinal is not None:
            state.copied_below = meta.subagent_history_start_ordinal
        elif meta.forked_from_id and not meta.history_base:
            state.replay_began = millis(ts)
        elif facts.parent:
            state.copied_before = millis(ts) or 0

    def ends_replay(self, line: Line, payload: Payload, began: int) -> bool:
        """Repeated lines are stamped with the time of the fork, but a turn's id still tells its real time."""
        starts_turn = line.type == "turn_context" or payload.type == "task_started"
        turn = (payload.turn_id if starts_turn else None) or self.state.turn
        if TIME_ORDERED_ID.match(turn) and TIME_ORDERED_ID.match(self.capture.id):
            return turn[:13] >= self.capture.id[:13]
        return (millis(line.timestamp) or 0) - began >= COPY_BURST_MS

    def item(self, line: Line, item: Payload) -> None:
        session = self.session
        state = self.state
        ts = line.timestamp
        if state.total_inherited and (item.role == "assistant" or item.type.endswith(("reasoning", "_call"))):
            state.total_inherited = False
        match item.type:
            case "message" if item.content is None:
                raise TypeError("no content")
            case "message" if item.role == "user":
                self.user(item, ts)
            case "message" if item.role != "assistant":
                pass
            case "message" if line.metadata and line.metadata.get("compaction_output"):
                session.summary(content_text(item.content), ts)
                state.summarised = True
            case "message":
                session.reply(content_text(item.content), ts, is_narration=item.phase == "commentary")
            case "reasoning":
                session.reasoning(
                    "\n\n".join(filter(None, map(content_text, (item.summary, item.content)))), ts
                )
            case "function_call" | "tool_search_call":
                session.call(item.name or "tool_search", maybe_json(item.arguments), ts, id=item.call_id)
            case "custom_tool_call" if item.name == "exec" and isinstance(item.input, str):
                self.calls.script(item.input, ts, item.call_id or "", is_itemised=line.ordinal is not None)
            case "custom_tool_call":
                session.call(item.name, item.input, ts, id=item.call_id)
            case "local_shell_call" | "web_search_call":
                session.call(item.type.removesuffix("_call"), item.action, ts, id=item.call_id or item.id)
            case "function_call_output" | "custom_tool_call_output":
                self.calls.result(item.output, ts, item.call_id or "")
            case "tool_search_output":
                session.result([tool.get("name") for tool in loads(bytes(item.tools))], ts, id=item.call_id)
            case "image_generation_call":
                session.call("image_generation", {"prompt": item.revised_prompt}, ts, id=item.id)
                session.result(placeholder("image"), ts, id=item.id)
            case "agent_message":
                session.notice(content_text(item.content), ts)
            case other if not BOOKKEEPING.fullmatch(other):
                self.capture.unknown(other)

    def user(self, item: Payload, ts: object) -> None:
        session = self.session
        typed = []
        kinds = (item.marks or {}).get("content_item_kinds") or ()
        for index, block in enumerate(item.content if isinstance(item.content, list) else [item.content]):
            text = block_text(block)
            kind = kinds[index] if index < len(kinds) else "unknown"
            if GOAL_CONTEXT.match(text):
                objective = tagged(text, "objective") or tagged(text, "untrusted_objective") or ""
                self.pursue(unescape(objective), ts)
            elif kind == "user.text" and not text.startswith(("<image", "</image>")):
                typed.append(text)
            elif text.startswith("<user_shell_command>"):
                session.prompt(f"!{(tagged(text, 'command') or '').strip()}", ts, titles=False)
                session.notice((tagged(text, "result") or text).strip(), ts)
            elif notice := NOTICE.match(text):
                session.notice((tagged(text, notice[1]) or text).strip(), ts)
            elif SUMMARY_PREAMBLE.match(text):
                session.summary(SUMMARY_PREAMBLE.sub("", text), ts)
            elif INJECTED.match(text):
                session.facts.folder = session.facts.folder or tagged(text, "cwd") or ""
            elif kind == "unknown" or kind.startswith("user."):
                typed.append(text)
        text = "\n".join(sorted(typed, key=lambda text: text == placeholder("image")))
        if text.lstrip().startswith("# ") and (request := IDE_REQUEST.search(text)):
            context = text[: request.start()]
            session.notice(context.strip(), ts)
            # A long paste becomes an attachment that is named by its first words, and nothing may be typed.
            text = text[request.end() :] or "\n".join(ATTACHMENT.findall(context))
        is_inherited = session.copying and session.facts.parent
        session.prompt(text, ts, titles=not is_inherited, is_skill=text.startswith("$"))

    def pursue(self, objective: str, ts: object) -> None:
        """Take what was typed after `/goal` as a prompt, once: Codex repeats it at every turn."""
        objective = objective.strip()
        if objective and objective != self.state.objective:
            self.state.objective = objective
            self.session.prompt(objective, ts)

    def event(self, event: Payload, ts: object) -> None:
        """Most events echo a response item, or only drive the screen."""
        state = self.state
        match event.type:
            case "token_count" if event.info:
                self.count(event.info, ts)
            case "task_started":
                state.turn = event.turn_id or ""
                state.turn_has_records = False
                self.calls.start_turn()
            case "item_completed" if event.item.get("type") in TOOL_ITEMS:
                self.calls.event(plain(event.item.get("id")), event.item, ts)
            case kind if kind in TOOL_ENDS:
                self.calls.event(event.call_id or "", msgspec.structs.asdict(event), ts)
            case "thread_settings_applied":
                state.provider = plain(dig(event.thread_settings, "model_provider_id")) or state.provider
                state.tier = plain(dig(event.thread_settings, "service_tier"))
            case "thread_name_updated":
                state.name = event.thread_name or ""
            case "thread_goal_updated":
                self.pursue(plain(dig(event.goal, "objective")), ts)
            case "error":
                self.session.notice(plain(event.message), ts, is_failure=True)

    def count(self, info: TokenCount, ts: object) -> None:
        """The older record of usage. It is sent again, unchanged, at a turn's start and after compaction."""
        state = self.state
        total = info.total_token_usage
        repeated = state.total_inherited or (total is not None and total == state.total)
        state.total = total
        if not repeated and not state.turn_has_records:
            # A turn's UUID survives in a fork's copy, so it names the response wherever that is repeated.
            response = None
            if total and len(state.turn) == 36:
                response = f"{state.turn}:{total.input_tokens}:{total.output_tokens}"
            self.spend(response, None, info.last_token_usage, ts)

    def spend(self, response: str | None, model: str | None, used: Tokens | None, ts: object) -> None:
        if used and (used.input_tokens or used.output_tokens) and not self.session.copying:
            read = used.cached_input_tokens or 0
            written = used.cache_write_input_tokens or 0
            self.session.usage(
                response,
                billed_model(model or self.state.model, self.state.provider, speed=self.state.tier),
                ts,
                input=used.input_tokens - read - written,
                output=used.output_tokens,
                cache_read=read,
                cache_write=written,
            )
