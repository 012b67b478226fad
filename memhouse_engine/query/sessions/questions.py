"""Calls that put a question or a plan to the user, read as the agent's messages."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from memhouse_engine.base.grouping import groups
from memhouse_engine.editors.kit.user_replies import asks_the_user
from memhouse_engine.editors.kit.values import maybe_json
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.segments import live_rows
from memhouse_engine.query.sessions.parts import PAGE, StoredPart
from memhouse_engine.query.sessions.session import Session

_QUESTION_KEYS = ("question", "prompt", "questionnaire", "message")
_OPTIONS_KEY = re.compile(r"options|option\d|choices|suggested_responses|follow_up")
_SUGGESTION = re.compile(r"<suggest[^<>]*>([^<]*)")
_ONLY_FOR_PEOPLE = re.compile(r"user|follow|clarify", re.I)


def with_questions(house: House, session: Session, parts: Iterable[StoredPart]) -> Iterator[StoredPart]:
    """Put a message in the place of each such call. A part's text is too flat, so its arguments are read."""
    for page in groups(parts, PAGE):
        seqs = [part.seq for part in page if part.kind == "tool_call" and asks_the_user(part.tool)]
        arguments = _arguments(house, session, seqs) if seqs else {}
        for part in page:
            text = part.seq in arguments and as_markdown(part.tool, maybe_json(arguments[part.seq]))
            yield replace(part, kind="text", tool="", text=text, size=len(text.encode())) if text else part


def _arguments(house: House, session: Session, seqs: list[int]) -> dict[int, str]:
    sql = (
        f"SELECT seq, arguments FROM {house.table(schema.CALLS, session.owner)}"
        f" WHERE {live_rows(session.live)} AND seq IN {seqs} AND NOT is_result"
    )
    return dict(house.client.rows(tuple[int, str], sql))


def as_markdown(tool: str, arguments: Any) -> str:
    """Write a plan, or each question with its options. It is empty if the arguments hold neither."""
    if not isinstance(arguments, dict):
        return ""
    if plan := _text(arguments, "plan"):
        return f"Proposed plan:\n\n{plan}"
    if questions := _listed(arguments.get("questions")):
        return "\n\n".join(filter(None, map(_question, questions)))
    # A tool such as `ask_question` may ask a search service, and then says where to look.
    is_for_user = _ONLY_FOR_PEOPLE.search(tool) or len(arguments) == 1 or _options(arguments)
    return _question(arguments) if is_for_user else ""


def _question(asked: Any) -> str:
    options = "\n".join(f"- {option}" for option in _options(asked))
    return f"{_text(asked, *_QUESTION_KEYS)}\n\n{options}".strip()


def _options(asked: Any) -> list[str]:
    fields = asked.items() if isinstance(asked, dict) else ()
    options = (option for key, value in fields if _OPTIONS_KEY.fullmatch(key) for option in _listed(value))
    return list(filter(None, map(_option, options)))


def _option(option: Any) -> str:
    label = _text(option, "label", "text", "value")
    description = _text(option, "description") if isinstance(option, dict) else ""
    return ": ".join(filter(None, [label, description]))


def _listed(value: Any) -> list[Any]:
    """Models sometimes send a list as JSON or XML inside a string."""
    value = maybe_json(value)
    if isinstance(value, str):
        return _SUGGESTION.findall(value) or [value]
    return value if isinstance(value, list) else []


def _text(value: Any, *keys: str) -> str:
    """Return a string itself, or the first string that an object has under one of the keys."""
    found = map(value.get, keys) if isinstance(value, dict) else [value]
    return next((text.strip() for text in found if isinstance(text, str) and text.strip()), "")
