"""What each agent gives its hook, and wants back. A hook is timed, so this imports nothing heavy."""

import json
import mmap
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from memhouse_engine.base.quoting import without_mentions

SECONDS = 10
"""Time limit of the hook. It is long enough to start a bundled house that has stopped."""
SERVER_SECONDS = 2
"""Time limit of a brief from a server, so that being offline hardly delays a session."""

Wanted = Literal["brief", "recap", "either", "nothing"]
"""`either` is the recap if the session has been compacted, and otherwise the brief."""

_WANTED_BY_SOURCE: dict[object, Wanted] = {
    None: "brief",
    "startup": "brief",
    "new": "brief",
    "clear": "brief",
    "compact": "recap",
    "open": "either",
}
"""By the reason that an agent gives for a start. A session that is resumed or forked has had its brief."""


@dataclass(frozen=True)
class Event:
    """What an agent writes to the hook's stdin."""

    wanted: Wanted = "brief"
    folder: str = ""
    session_id: str = ""
    name: str = "SessionStart"

    @classmethod
    def parse(cls, agent: str, data: bytes) -> "Event":
        try:
            fields: dict[str, Any] = dict(json.loads(data))
        except (ValueError, TypeError, RecursionError):
            return cls()
        texts = {name: value for name, value in fields.items() if isinstance(value, str)}
        folder = texts.get("cwd", "")
        match fields:
            case {"workspace_roots": [str(root), *_]}:
                folder = root
        session_id = texts.get("session_id") or texts.get("sessionId", "")
        if agent != "cursor" and "cursor_version" in fields:  # Cursor also runs Claude Code's hooks.
            return cls("nothing")
        if texts.get("hook_event_name") == "BeforeAgent":
            is_due = _lacks_recap(texts.get("transcript_path", ""))
            return cls("recap" if is_due else "nothing", folder, session_id, "BeforeAgent")
        return cls(_WANTED_BY_SOURCE.get(texts.get("source"), "nothing"), folder, session_id)


def reply(agent: str, event: Event, text: str) -> str:
    """Write what the hook prints for the agent to add a text to its context."""
    if agent == "gemini":  # It takes the text for a part of the prompt.
        text = without_mentions(text)
    output: dict[str, object]
    match agent:
        case "opencode":
            return text
        case "cursor":
            output = {"additional_context": text}
        case "copilot":
            output = {"additionalContext": text}
        case _:
            output = {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}}
    return json.dumps(output, ensure_ascii=False)


def _lacks_recap(transcript: str) -> bool:
    """Whether a Gemini CLI transcript has a summary with no recap after it.

    Its `PreCompress` hook is no help: that runs before every request, whether or not anything is compressed.
    """
    with (
        suppress(OSError, ValueError),
        Path(transcript).open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        return data.rfind(b"<state_snapshot>") > data.rfind(b"[memhouse recap of ")
    return False
