"""Cursor's messages, which it calls bubbles, as parts."""

from typing import Any

from memhouse_engine.editors.families.vscode_hosts import uri_path
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.earlier_turns import earlier_turns
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import dig, maybe_json, millis, placeholder, plain

UNFINISHED = ("loading", "running")


def derive(capture: Capture) -> None:
    facts = capture.session().facts
    place = capture.sidecar("place.json")
    facts.folder = place.get("folder", "")
    facts.parent = place.get("parent", "")
    if "tab.json" in capture.streams:
        tab = capture.document("tab.json")
        facts.title = plain(tab.get("chatTitle"))
        facts.ended = millis(tab.get("lastSendTime"))
        capture.each(tab["bubbles"], _Thread(capture, capture.session(), {}).add)
        return

    composer = capture.document("composer.json")
    repository = dig(composer, "trackedGitRepos", 0)
    branches = dig(repository, "branches") or [{}]
    facts.title = plain(composer.get("name"))
    facts.started = millis(composer.get("createdAt"))
    facts.folder = facts.folder or uri_path(dig(repository, "repoPath"))
    facts.branch = plain(
        max(branches, key=lambda b: millis(b.get("lastInteractionAt")) or 0).get("branchName")
    )
    live = _Thread(capture, capture.session(), composer)
    capture.each(capture.records("bubbles.jsonl"), live.add)

    # A bubble is saved before the list that names it, so one newer than the whole thread is its next.
    unlisted = [b for b in capture.records("unlisted.jsonl") if b.get("bubbleId") not in live.seen]
    unlisted.sort(key=lambda bubble: _time(bubble) or 0)
    end = facts.ended or 0
    capture.each((bubble for bubble in unlisted if (_time(bubble) or 0) > end), live.add)
    live.summarise(composer.get("latestConversationSummary"), None)
    if replaced := [bubble for bubble in unlisted if (_time(bubble) or 0) <= end]:
        capture.each(replaced, _Thread(capture, earlier_turns(capture), composer).add)
    facts.ended = facts.ended or millis(composer.get("lastUpdatedAt"))


def _time(bubble: dict[str, Any]) -> int | None:
    return millis(bubble.get("createdAt")) or millis(dig(bubble, "timingInfo", "clientRpcSendTime"))


class _Thread:
    def __init__(self, capture: Capture, session: Transcript, composer: dict[str, Any]) -> None:
        self.capture = capture
        self.session = session
        self.model = dig(composer, "modelConfig", "modelName")
        self.latest_summary = composer.get("latestConversationSummary")
        self.seen: set[str | None] = set()
        self.summaries: set[str] = set()

    def add(self, bubble: dict[str, Any]) -> None:
        session = self.session
        ts = _time(bubble)
        text = bubble.get("text") or bubble.get("rawText")
        self.seen.add(bubble.get("bubbleId"))
        self.model = dig(bubble, "modelInfo", "modelName") or bubble.get("modelType") or self.model
        if bubble.get("type") in (1, "user"):
            session.prompt(text, ts)
            for _ in bubble.get("images") or ():
                session.notice(placeholder("image"), ts)
        elif bubble.get("type") in (2, "ai"):
            thoughts = [bubble.get("thinking"), *(bubble.get("allThinkingBlocks") or ())]
            for thought in dict.fromkeys(dig(block, "text") for block in thoughts):
                session.reasoning(thought, ts)
            session.reply(text, ts)
            if dig(bubble, "toolFormerData", "name"):
                self.tool(bubble["toolFormerData"], ts)
            session.notice(plain(dig(bubble, "errorDetails", "message")), ts, is_failure=True)
            self.usage(bubble, ts)
        else:
            self.capture.unknown(f"bubble {bubble.get('type')}")
        self.summarise(bubble.get("conversationSummary"), ts)
        if dig(self.latest_summary, "lastBubbleId") == bubble.get("bubbleId", ""):
            self.summarise(self.latest_summary, ts)

    def tool(self, tool: dict[str, Any], ts: int | None) -> None:
        id = tool.get("toolCallId")
        status = tool.get("status")
        result = maybe_json(tool.get("result"))
        arguments = maybe_json(tool.get("rawArgs")) or maybe_json(tool.get("params"))
        self.session.call(tool["name"], arguments, ts, id=id)
        if status in UNFINISHED and not result:
            return
        if key := dig(result, "afterContentId"):
            result = self.capture.companion(str(key)) or result
        failed = "error" in (status, dig(tool, "additionalData", "status"))
        self.session.result(result or maybe_json(tool.get("error")), ts, id=id, error=failed)

    def usage(self, bubble: dict[str, Any], ts: int | None) -> None:
        """Only a turn's last bubble has counts, and nothing says how much of the input was cached."""
        model = "auto" if self.model == "default" else self.model
        self.session.model(model)
        sent, received = (dig(bubble, "tokenCount", key) for key in ("inputTokens", "outputTokens"))
        if sent or received:
            turn = bubble.get("usageUuid") or bubble.get("bubbleId")
            response = turn and f"{turn}:{sent}:{received}"
            self.session.usage(
                response, model, ts, input=sent, output=received, cache_read=None, cache_write=None
            )

    def summarise(self, summary: Any, ts: int | None) -> None:
        """Later bubbles repeat a summary, in one or two wrappers."""
        summary = maybe_json(summary)
        text = dig(summary, "summary", "summary") or dig(summary, "summary")
        if isinstance(text, str) and text not in self.summaries:
            self.summaries.add(text)
            self.session.summary(text, ts)
