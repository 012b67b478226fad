"""The plan and the to-do list of a session in their last state, from the tool calls that keep them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from memhouse_engine.base.text import one_line
from memhouse_engine.continuity.tool_calls import ToolCall, read_calls
from memhouse_engine.editors.kit.values import maybe_json
from memhouse_engine.house.house import House
from memhouse_engine.query.sessions.session import Key, Session

_TOOLS = r"(?i)todo|plan|^task_?(create|update)$"
"""Only a tool with such a name can keep either."""
_LISTS = ("todos", "plan", "todoList", "items", "content")
_WORDS = ("content", "step", "description", "title", "subject", "task", "text")
_DONE = re.compile(r"\W*\[(?:x|completed?|done|cancell?ed)\]", re.IGNORECASE)
_TASK_NUMBER = re.compile(r"#(\d+)")


@dataclass(frozen=True)
class Snapshot:
    """A plan or a to-do list as of the call at `seq`."""

    seq: int
    text: str


def planning_calls(house: House, sessions: Iterable[Session]) -> dict[Key, list[ToolCall]]:
    planners = [session for session in sessions if any(re.search(_TOOLS, tool) for tool in session.tools)]
    return read_calls(house, planners, f"match(tool, '{_TOOLS}')")


def last_plan(calls: list[ToolCall]) -> Snapshot | None:
    """Find the last plan in prose that the agent put to the user, which the user may have turned down."""
    for call in reversed(calls):
        match call.arguments:
            case {"plan": str(text)} if text.strip():
                return Snapshot(call.seq, f"(Not approved in this session.)\n{text}" if call.failed else text)
    return None


def last_todo_list(calls: list[ToolCall]) -> Snapshot | None:
    """Replay the calls that keep the list. Most write it whole; Claude Code's change one task at a time."""
    items: dict[str, dict[str, Any]] = {}
    seq = 0
    prose = ""
    for call in calls:
        if call.failed or not isinstance(call.arguments, dict):
            continue
        given = call.arguments
        written = next((maybe_json(given[name]) or given[name] for name in _LISTS if name in given), None)
        if isinstance(written, list):
            items = items if given.get("merge") else {}
            for number, item in enumerate(written):
                fields = item if isinstance(item, dict) else {"content": item}
                items.setdefault(str(fields.get("id", number)), {}).update(fields)
        elif isinstance(written, str) and "todo" in call.tool.lower():
            seq = call.seq
            prose = written
            continue
        elif "taskId" in given:
            items.get(str(given["taskId"]), {}).update(given)
        elif "subject" in given:
            numbered = _TASK_NUMBER.search(call.result)
            items[numbered[1] if numbered else str(len(items) + 1)] = dict(given, status="pending")
        else:
            continue
        seq = call.seq
        prose = ""
    text = prose or "\n".join(_line(item) for item in items.values() if item.get("status") != "deleted")
    return Snapshot(seq, text) if text else None


def open_items(todo_list: str) -> list[str]:
    return [line for line in todo_list.splitlines() if line.strip() and not _DONE.match(line)]


def _line(item: dict[str, Any]) -> str:
    words = item.get("subject") or next((item[name] for name in _WORDS if item.get(name)), "")
    return f"- [{one_line(str(item.get('status') or 'pending'), 20)}] {one_line(str(words), 400)}"
