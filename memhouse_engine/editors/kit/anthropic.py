"""Anthropic's message shapes and Claude Code's tags, which several editors have adopted."""

import re
from typing import Any

from memhouse_engine.editors.kit.billing import billed_model
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.editors.kit.values import dig, placeholder, plain

CHARACTERS_PER_TOKEN = 3
MAX_CHARACTERS_PER_TOKEN = 8
"""Of real replies with a final count, 99 in 100 have fewer."""
MIN_CHARACTERS = 24
"""A shorter reply proves nothing about its count."""

_INJECTED = ("system-reminder", "ide_opened_file", "ide_selection")
_NOTICES = ("<task-notification>", "<ci-monitor-event>", "[Request interrupted by user")
_FROM_AN_AGENT = "<teammate-message"
"""In a team of agents, the first such message that one gets is its task. The others are not the user's."""
_WRITTEN = frozenset({"text", "thinking", "input"})
_OUTPUT_TAG = re.compile(r"</?(?:local-command|bash)-std(?:out|err)>")


def blocks_of(content: Any) -> Any:
    """A message's content is a list of blocks, a string that stands for one block of text, or missing."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def flatten(content: Any) -> str:
    """The text of a string or a list of content blocks, with a placeholder for each binary one."""
    if not isinstance(content, list):
        return plain(content)
    return "\n".join(filter(None, map(_block_text, content)))


def _block_text(block: Any) -> str:
    if not isinstance(block, dict):
        return plain(block)
    if isinstance(block.get("text"), str):
        return str(block["text"])
    if block.get("type") in ("image", "document", "audio"):
        source = block.get("source") or {}
        if source.get("type") == "text":
            return plain(source.get("data"))
        return placeholder(source.get("media_type") or block.get("mimeType") or block["type"])
    return plain({key: value for key, value in block.items() if not key.startswith("encrypted")})


def tagged(text: str, tag: str) -> str | None:
    """What stands between the first `<tag>` and its `</tag>`."""
    _, opened, rest = text.partition(f"<{tag}>")
    inside, closed, _ = rest.partition(f"</{tag}>")
    return inside if opened and closed else None


def without(text: str, *tags: str) -> str:
    """`text` less every whole `<tag>…</tag>`, trimmed."""
    for tag in tags:
        kept = []
        start = 0
        while (opens := text.find(f"<{tag}>", start)) >= 0 and (closes := text.find(f"</{tag}>", opens)) >= 0:
            kept.append(text[start:opens])
            start = closes + len(tag) + 3
        text = "".join(kept) + text[start:]
    return text.strip()


def add_user_text(session: Transcript, text: str, ts: object) -> None:
    """Sort the text of a user turn into a prompt, a command, its output or a notice."""
    text = without(text, *_INJECTED)
    if text.startswith("<command-") and (name := tagged(text, "command-name")):
        arguments = (tagged(text, "command-args") or "").strip()
        # A skill's lines begin with its message, and a setting's, such as `/model opus`, with its name.
        is_skill = text.startswith("<command-message>")
        is_task = " " in arguments or (bool(arguments) and is_skill)
        session.prompt(
            f"/{name.strip().lstrip('/')} {arguments}".strip(), ts, titles=is_task, is_skill=is_skill
        )
    elif text.startswith("<bash-input>"):
        session.prompt(f"!{tagged(text, 'bash-input') or text}", ts, titles=False)
    elif _OUTPUT_TAG.match(text):
        session.notice(_OUTPUT_TAG.sub("\n", text).strip(), ts)
    elif text.startswith(_NOTICES) or (session.facts.turns and text.startswith(_FROM_AN_AGENT)):
        session.notice(text, ts)
    else:
        session.prompt(text, ts, titles=text != "Warmup" and not re.fullmatch(r"/[\w:-]+|\[\S+\]", text))


def add_blocks(capture: Capture, session: Transcript, role: str, content: Any, ts: object) -> None:
    """One message's content. What the user's side says goes after the results that it came with."""
    said = []
    for block in blocks_of(content):
        match kind := block.get("type"):
            case "tool_result":
                output = flatten(block.get("content"))
                session.result(output, ts, id=block.get("tool_use_id"), error=block.get("is_error"))
            case "tool_use":
                session.call(block.get("name"), block.get("input"), ts, id=block.get("id"))
            case "thinking" | "redacted_thinking":
                session.reasoning(block.get("thinking"), ts)
            case "text" | "image" | "document" if role == "assistant":
                session.reply(flatten([block]), ts)
            case "text" | "image" | "document":
                said.append(block)
            case _:
                capture.unknown(kind)
    if role != "system":
        add_user_text(session, flatten(said), ts)


def reply_length(content: Any) -> int:
    """Count the characters that the model wrote in these blocks."""
    length = 0
    for block in blocks_of(content):
        for key in _WRITTEN.intersection(block) if isinstance(block, dict) else ():
            length += len(plain(block[key]))
    return length


def uncounted_output(usage: dict[str, Any], characters: int) -> int:
    """Estimate the tokens that are missing if `output_tokens` is only the placeholder that opens a stream."""
    counted = usage.get("output_tokens") or 0
    is_placeholder = characters > max(MAX_CHARACTERS_PER_TOKEN * counted, MIN_CHARACTERS)
    return max(characters // CHARACTERS_PER_TOKEN - counted, 0) if is_placeholder else 0


def add_usage(
    session: Transcript,
    response: str | None,
    model: str | None,
    ts: object,
    usage: dict[str, Any],
    uncounted: int = 0,
) -> None:
    """Add a response's usage, and that of any advisor it consulted, which its totals leave out."""
    _add_counts(session, response, model, ts, usage, uncounted)
    for number, step in enumerate(advice_in(usage)):
        _add_counts(session, response and f"{response}:advisor{number}", step.get("model"), ts, step)


def advice_in(usage: dict[str, Any]) -> list[dict[str, Any]]:
    """List the usage of each advisor. The other iterations only break down the response's own totals."""
    return [step for step in usage.get("iterations") or () if dig(step, "type") == "advisor_message"]


def _add_counts(
    session: Transcript,
    response: str | None,
    model: str | None,
    ts: object,
    usage: dict[str, Any],
    uncounted: int = 0,
) -> None:
    """Cache writes are all 5-minute ones unless the usage splits them."""
    long_lived = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
    session.usage(
        response,
        billed_model(model, speed=usage.get("speed")),
        ts,
        input=usage.get("input_tokens") or 0,
        output=usage.get("output_tokens") or 0,
        cache_read=usage.get("cache_read_input_tokens") or 0,
        cache_write=(usage.get("cache_creation_input_tokens") or 0) - long_lived,
        cache_write_1h=long_lived,
        estimated=bool(uncounted),
        uncounted_output=uncounted,
    )
