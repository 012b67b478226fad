"""The event log that Copilot CLI writes, and that the Copilot extension for VS Code writes a subset of."""

import re
from typing import Any

import msgspec

from memhouse_engine.editors.kit.anthropic import without
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.spill import spilled, temporary
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import maybe_json, millis, placeholder, plain

SPILL = re.compile(r"Output too large[^\n]*Saved to: ([^\n]*copilot-tool-output-[\w-]+\.txt)")
EXIT_CODE = re.compile(r"with exit code -?[1-9]\d*>\s*$")
FORKED_FROM = re.compile(r"Forked from .*?\(([0-9a-f-]{36})\)", re.S)
NON_INTERACTIVE = "You are running in non-interactive mode"
"""Only the system prompt tells of a run with `-p`."""
BOOKKEEPING = re.compile(
    r"(session|assistant|model|permission|subagent|hook|skill|tool|system|mcp|command|external_tool"
    r"|user_input|elicitation|exit_plan_mode|pending_messages)\..*|abort"
)
COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")


class Event(msgspec.Struct, rename="camel", gc=False):
    type: str
    id: str | None = None
    timestamp: Any = None
    agent_id: str | None = None
    data: dict[str, Any] = {}


class Run(msgspec.Struct):
    """One model's replies since the last shutdown, in versions that state input only at a shutdown.

    Every row of a run has the same response id, so that the latest and largest stands for them all.
    """

    response: str
    output: int = 0
    last_call: str = ""


class State(msgspec.Struct):
    began: int = 0
    model: str = ""
    agents: dict[str, str] = {}
    """By the call that started each."""
    inherited: list[str] = []
    """The subagents in a fork's copied history. They belong to the original, so here they are inline."""
    unrequested: list[str] = []
    """Calls known only by their execution, in case the request is logged after it."""
    itemised: bool = False
    runs: dict[str, Run] = {}
    totals: dict[str, list[int]] = {}


def derive_events(capture: Capture, name: str) -> None:
    """Build the session and its subagents from the stream `name`. Resumable."""
    capture.each(capture.records(name, Event), _Events(capture).event)


class _Events:
    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self.main = capture.session()
        self.state = capture.state(State)

    def event(self, event: Event) -> None:
        state = self.state
        data = event.data
        ts = event.timestamp
        call = data.get("toolCallId")
        copied = 0 < (millis(ts) or 0) < state.began
        agent = event.agent_id or state.agents.get(data.get("parentToolCallId") or "")
        if event.type == "subagent.started":
            agent = state.agents[call or ""] = agent or str(call)
        if agent and copied and agent not in state.inherited:
            state.inherited.append(agent)
        session = self.main if not agent or agent in state.inherited else self.subagent(agent)
        session.copying = copied
        match event.type:
            case "session.start" | "session.resume":
                self.start(data)
            case "session.context_changed" if not agent:
                self.locate(data)
            case "system.message" if not agent and data.get("role") == "system":
                session.facts.automated = NON_INTERACTIVE in plain(data.get("content"))[:200]
            case "session.model_change" | "session.auto_mode_resolved" if not agent:
                chosen = data.get("chosenModel") or data.get("newModel")
                state.model = "" if chosen == "auto" else plain(chosen)
            case "subagent.started" if session is not self.main:
                session.facts.title = plain(data.get("agentDisplayName"))
            case "user.message":
                generated = data.get("source") not in (None, "user") or data.get("isAutopilotContinuation")
                self.user(session, data, ts, typed=session is not self.main or not (agent or generated))
            case "assistant.message":
                self.assistant(session, event)
            case "assistant.reasoning":
                session.reasoning(data.get("content"), ts)
            case "tool.execution_start" | "tool.user_requested":
                if not session.awaits(call):
                    session.call(data.get("toolName"), maybe_json(data.get("arguments")), ts, id=call)
                    state.unrequested = [*state.unrequested[-20:], str(call)]
            case "tool.execution_complete":
                self.result(session, data, ts)
            case "session.usage_record":
                state.itemised = True
                self.spend(session, event.id, data["usage"], ts)
            case "session.compaction_complete":
                session.summary(data.get("summaryContent"), ts)
                if data.get("compactionTokensUsed"):
                    self.spend(session, event.id, data["compactionTokensUsed"], ts)
            case "session.shutdown" if not state.itemised:
                self.shutdown(event)
            case "session.task_complete":
                session.notice(data.get("summary"), ts)
            case "session.error" | "session.warning" | "session.info" | "subagent.failed":
                text = plain(data.get("message") or data.get("error"))
                if data.get("infoType") == "fork" and (origin := FORKED_FROM.match(text)):
                    session.facts.forked_from = origin[1]
                if event.type != "session.info" or session.facts.parts:
                    session.notice(text, ts, is_failure=event.type == "session.error")
            case "system.notification":
                session.notice(re.sub(r"</?system_notification>", "", data["content"]).strip(), ts)
            case other if not BOOKKEEPING.fullmatch(other):
                self.capture.unknown(other)

    def start(self, data: dict[str, Any]) -> None:
        state = self.state
        facts = self.main.facts
        state.began = state.began or millis(data.get("startTime")) or 0
        state.model = plain(data.get("selectedModel")).removesuffix("auto") or state.model
        facts.version = facts.version or plain(data.get("copilotVersion"))
        self.locate(data.get("context") or {})

    def locate(self, context: dict[str, Any]) -> None:
        facts = self.main.facts
        facts.folder = facts.folder or plain(context.get("cwd"))
        facts.working_folder = plain(context.get("cwd")) or facts.working_folder
        facts.branch = plain(context.get("branch")) or facts.branch

    def subagent(self, agent: str) -> Transcript:
        session = self.capture.session(agent)
        session.facts.folder = self.main.facts.folder
        session.facts.working_folder = self.main.facts.working_folder
        session.facts.branch = self.main.facts.branch
        return session

    def user(self, session: Transcript, data: dict[str, Any], ts: object, *, typed: bool) -> None:
        files = [
            a.get("path") or a.get("displayName") or a.get("type") for a in data.get("attachments") or ()
        ]
        text = "\n".join([without(plain(data.get("content")), "system_reminder"), *map(placeholder, files)])
        (session.prompt if typed else session.notice)(text.strip(), ts)
        if session is not self.main:
            session.facts.title = ""  # Its task says more than its name, which may be only its kind.

    def assistant(self, session: Transcript, event: Event) -> None:
        state = self.state
        data = event.data
        ts = event.timestamp
        model = plain(data.get("model")) or state.model
        session.model(model)
        session.reasoning(data.get("reasoningText"), ts)
        session.reply(data.get("content"), ts)
        for request in data.get("toolRequests") or ():
            if (call := request.get("toolCallId")) in state.unrequested:
                state.unrequested.remove(call)
            else:
                session.call(request.get("name"), maybe_json(request.get("arguments")), ts, id=call)
        if data.get("outputTokens") and not state.itemised:
            run = self.run(model, event)
            request = plain(data.get("apiCallId"))
            if not request or request != run.last_call:
                run.output = run.output + int(data["outputTokens"])
                run.last_call = request
                self.main.usage(
                    run.response, model, ts, input=None, output=run.output, cache_read=None, cache_write=None
                )

    def result(self, session: Transcript, data: dict[str, Any], ts: object) -> None:
        result = data.get("result") or {}
        error = data.get("error")
        text = max(plain(result.get("content")), plain(result.get("detailedContent")), key=len)
        failed = data.get("success") is False or (data.get("shellExecution") or {}).get("exitCode")
        failed = failed or EXIT_CODE.search(text[-80:])
        if spill := SPILL.match(text):
            text = spilled(self.capture, temporary(spill[1])) or text
        message = plain(error.get("message") if isinstance(error, dict) else error)
        session.result("\n".join(filter(None, (text, message))), ts, id=data.get("toolCallId"), error=failed)

    def run(self, model: str, event: Event) -> Run:
        return self.state.runs.setdefault(model, Run(f"{event.id}:{event.timestamp}:{model}"))

    def shutdown(self, event: Event) -> None:
        """Its figures are running totals across resumes, and miss the replies that were rewound."""
        state = self.state
        for model, metrics in (event.data.get("modelMetrics") or {}).items():
            now = [int(metrics["usage"].get(count) or 0) for count in COUNTS]
            used = [
                after - before for after, before in zip(now, state.totals.get(model, [0] * 4), strict=True)
            ]
            used = now if min(used) < 0 else used
            state.totals[model] = now
            if any(used):
                # Old versions do not say which model wrote a reply.
                run = state.runs.pop("" if "" in state.runs else model, None) or self.run(model, event)
                counts = dict(zip(COUNTS, used, strict=True), outputTokens=max(used[1], run.output))
                self.spend(self.main, run.response, {"model": model, **counts}, event.timestamp)
        state.runs.clear()

    def spend(self, session: Transcript, response: str | None, usage: dict[str, Any], ts: object) -> None:
        sent, output, read, written = (usage.get(count) or 0 for count in COUNTS)
        model = usage.get("model") or self.state.model
        fresh = sent - read - written
        if sent or output:
            session.usage(
                response, model, ts, input=fresh, output=output, cache_read=read, cache_write=written
            )
