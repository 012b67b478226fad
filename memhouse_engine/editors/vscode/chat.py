"""A VS Code chat as parts. Each request is one prompt with its whole answer."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from memhouse_engine.editors.families.vscode_hosts import uri_path
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.earlier_turns import earlier_turns
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import dig, maybe_json, millis, placeholder, plain

# These show state in the Chat view, and hold none of the conversation.
SCREEN_STATE = re.compile(
    r"prepareToolInvocation|progress.*|mcp.*|undoStop|codeblockUri|command|treeData|extensions|pullRequest"
    r"|multiDiffData|clearToPreviousToolInvocation|hook|disabledClaudeHooks|workspaceEdit|notebookEditGroup"
)
MESSAGES = ("confirmation", "warning", "info", "elicitation", "elicitationSerialized")


def derive(capture: Capture, chat: dict[str, Any], edited_away: list[dict[str, Any]]) -> None:
    session = capture.session()
    facts = session.facts
    facts.title = plain(chat.get("customTitle") or chat.get("computedTitle"))
    facts.folder = facts.folder or uri_path(chat.get("workingDirectory"))
    facts.branch = plain(dig(chat, "repoData", "localBranch"))
    facts.started = millis(chat.get("creationDate"))
    capture.each(chat.get("requests") or (), partial(_add_request, capture, session))
    if edited_away:
        capture.each(edited_away, partial(_add_request, capture, earlier_turns(capture)))


def _add_request(capture: Capture, session: Transcript, request: dict[str, Any]) -> None:
    asked = millis(request.get("timestamp"))
    message = request["message"]
    elapsed = dig(request, "result", "timings", "totalElapsed")
    answered = dig(request, "modelState", "completedAt") or (asked and elapsed and asked + elapsed)
    say = session.notice if request.get("isSystemInitiated") else session.prompt
    say(message if isinstance(message, str) else message.get("text"), asked)
    for attached in dig(request, "variableData", "variables") or ():
        if attached.get("kind") == "image":
            session.notice(placeholder("image"), asked)
        elif attached.get("kind") == "paste":
            session.notice(plain(attached.get("code")), asked)

    response = request.get("response") or []
    shown = [
        {"value": p} if isinstance(p, str) else p
        for p in (response if isinstance(response, list) else [response])
    ]
    folders = (uri_path(part.get("baseUri")).rstrip("/") for part in shown)
    session.facts.folder = session.facts.folder or next(filter(None, folders), "")
    # The model's rounds and what the view showed are the same answer, and only the rounds have arguments.
    metadata = dig(request, "result", "metadata") or {}
    if any(step.get("response") or step.get("toolCalls") for step in metadata.get("toolCallRounds") or ()):
        _add_rounds(session, metadata, shown, answered)
    else:
        _add_shown(capture, session, shown, answered)
    _add_subagents(capture, session, shown)
    session.notice(plain(dig(request, "result", "errorDetails", "message")), answered, is_failure=True)
    _add_usage(session, request, metadata, answered or asked)


def _add_rounds(
    session: Transcript, metadata: dict[str, Any], shown: list[dict[str, Any]], answered: object
) -> None:
    rounds = metadata["toolCallRounds"]
    failed = {part.get("toolCallId") for part in shown if _failed(part)}
    if not any(dig(step, "thinking", "text") for step in rounds):
        for part in shown:
            if part.get("kind") == "thinking":
                session.reasoning(_text(part.get("value")), None)
    for step in rounds:
        ts = step.get("timestamp") or (answered if step is rounds[-1] else None)
        session.reasoning(_text(dig(step, "thinking", "text")), ts)
        session.reply(step.get("response"), ts)
        calls = step.get("toolCalls") or ()
        for call in calls:
            session.call(call.get("name"), maybe_json(call.get("arguments")), ts, id=call.get("id"))
        for id in (call.get("id") for call in calls):
            if result := dig(metadata, "toolCallResults", id):
                text = "\n".join(map(_result_text, result.get("content") or ()))
                session.result(text, ts, id=id, error=failed & {id, id.partition("__vscode-")[0]})
    summaries = [*(metadata.get("summaries") or ()), metadata.get("summary")]
    texts = [dig(summary, "text") for summary in summaries] + [step.get("summary") for step in rounds]
    for summary in dict.fromkeys(texts):
        session.summary(summary, answered)


def _result_text(item: dict[str, Any]) -> str:
    if node := dig(item, "value", "node"):
        pieces: list[str] = []
        for leaf in _leaves(node):
            if leaf.get("lineBreakBefore") and pieces and not pieces[-1].endswith("\n"):
                pieces.append("\n")
            pieces.append(leaf["text"])
        return "".join(pieces)
    return placeholder(item.get("mimeType")) if "data" in item else plain(item.get("value"))


def _leaves(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if node.get("text"):
        yield node
    for child in node.get("children") or ():
        yield from _leaves(child)


def _add_shown(capture: Capture, session: Transcript, shown: list[dict[str, Any]], ts: object) -> None:
    pieces: list[str] = []

    def flush() -> None:
        session.reply("".join(pieces).strip(), ts)
        pieces.clear()

    for index, part in enumerate(shown):
        match kind := part.get("kind"):
            case None | "markdownContent" | "markdownVuln":
                text = _text(part.get("content") or part)
                if not (re.fullmatch(r"\s*`{3,}\s*", text) and _near_edit(shown, index)):
                    pieces.append(text)
            case "inlineReference":
                target = part.get("inlineReference")
                path = uri_path(dig(target, "uri") or target)
                pieces.append(part.get("name") or dig(target, "name") or re.split(r"[/\\]", path)[-1])
            case "thinking":
                flush()
                session.reasoning(_text(part.get("value")), ts)
            case "toolInvocationSerialized":
                if not part.get("subAgentInvocationId"):
                    flush()
                    _add_tool(session, part, ts)
            case "textEditGroup":
                flush()
                edits = [edit.get("text") for group in part.get("edits") or () for edit in group]
                session.call("edit", {"path": uri_path(part.get("uri")), "edits": edits}, ts)
            case _ if kind in MESSAGES:
                flush()
                session.notice(_text(part.get("content") or part.get("message")), ts)
            case _ if not SCREEN_STATE.fullmatch(kind):
                capture.unknown(kind)
    flush()


def _near_edit(shown: list[dict[str, Any]], index: int) -> bool:
    """An edit is shown between two code fences, which would be left empty."""
    before = index and dig(shown, index - 1, "kind")
    after = dig(shown, index + 1, "kind")
    return (
        before == "textEditGroup"
        or after in ("undoStop", "textEditGroup")
        or bool(dig(shown, index + 1, "isEdit"))
    )


def _add_tool(session: Transcript, part: dict[str, Any], ts: object) -> None:
    id = part.get("toolCallId")
    data = part.get("toolSpecificData")
    details = part.get("resultDetails")
    command = dig(data, "commandLine", "original") or dig(data, "command")
    given = maybe_json(dig(details, "input")) or dig(data, "rawInput") or dig(data, "prompt")
    arguments = {"command": command} if command else given or _text(part.get("invocationMessage"))
    session.call(part.get("toolId"), arguments, ts, id=id)
    outputs = [
        plain(item.get("value")) if item.get("isText", True) else placeholder(item.get("mimeType"))
        for item in dig(details, "output") or ()
        if isinstance(item, dict)
    ]
    output = "\n".join(outputs) or dig(data, "terminalCommandOutput", "text") or dig(data, "result")
    if (output := output or _text(part.get("pastTenseMessage"))) or _failed(part):
        session.result(output, ts, id=id, error=_failed(part))


def _failed(part: dict[str, Any]) -> bool:
    exit_code = dig(part, "toolSpecificData", "terminalCommandState", "exitCode")
    return bool(exit_code or dig(part, "resultDetails", "isError"))


def _add_subagents(capture: Capture, parent: Transcript, shown: list[dict[str, Any]]) -> None:
    """A subagent's own calls are in the view only."""
    launches = {part.get("toolCallId"): part.get("toolSpecificData") for part in shown}
    runs: dict[str, list[dict[str, Any]]] = {}
    for part in shown:
        if part.get("kind") == "toolInvocationSerialized" and (id := part.get("subAgentInvocationId")):
            runs.setdefault(id, []).append(part)
    for id, parts in runs.items():
        session = capture.session(f"{capture.id}-{id}")
        launch = launches.get(id)
        session.facts.title = plain(dig(launch, "description"))
        session.facts.folder = parent.facts.folder
        session.facts.started = parent.facts.ended
        session.prompt(dig(launch, "prompt"), None)
        for part in parts:
            _add_tool(session, part, None)
        session.reply(dig(launch, "result"), None)


def _add_usage(session: Transcript, request: dict[str, Any], metadata: dict[str, Any], ts: object) -> None:
    id = request.get("requestId")
    model = plain(request.get("modelId")).removeprefix("copilot/")
    if model in ("", "auto"):
        label = plain(dig(request, "result", "details")).partition(" • ")[0]
        model = metadata.get("resolvedModel") or label or model
    session.model(model)
    if totals := request.get("modelTotals"):
        for total in totals:
            name = total.get("model") or model
            cached = total.get("cachedTokens") or 0
            fresh = (total.get("inputTokens") or 0) - cached
            output = total.get("outputTokens")
            session.usage(
                id and f"{id}:{name}",
                name,
                ts,
                input=fresh,
                output=output,
                cache_read=cached,
                cache_write=None,
            )
        return
    for counts in (request, dig(request, "result", "usage") or {}, metadata):
        sent = counts.get("promptTokens")
        received = counts.get("completionTokens") or counts.get("outputTokens")
        if sent or received:
            # These describe only the last of the turn's calls to the model.
            partial_count = len(metadata.get("toolCallRounds") or ()) != 1
            session.usage(
                id,
                model,
                ts,
                input=sent,
                output=received,
                cache_read=None,
                cache_write=None,
                estimated=partial_count,
            )
            return


def _text(value: Any) -> str:
    """A string, a list of its chunks, or VS Code's Markdown object."""
    value = value.get("value") if isinstance(value, dict) else value
    return "".join(map(plain, value)) if isinstance(value, list) else plain(value)
