"""What an open turn is waiting on, in a line: the agent's question, or the call that is running."""

import re
from typing import Any

from memhouse_engine.base.text import one_line
from memhouse_engine.editors.kit.edits.arguments import commands_of
from memhouse_engine.editors.kit.user_replies import asks_the_user, offers_a_plan
from memhouse_engine.editors.kit.values import maybe_json

MAX_LINE = 200
MAX_OPTIONS_CHARS = 4000
"""How far before the end of a reply a question with options is looked for."""
MAX_SCRIPT_CHARS = 4000

_MARKS = ("?", "？")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])(?=.)")
_OPTION = re.compile(r"\**(?:[-*•]|\(?(?:\d{1,2}|[A-Za-z])[.)]|Option \w[.:)])\** ")
_OFFERS_A_CHOICE = re.compile(
    r"(?!\W*(?:why|how (?:does|did))\b).*\b(?:your?|which|should|shall|want|or)\b", re.I
)
"""An agent also heads a list with a question that it answers itself, such as "What changed?"."""
_QUESTION_KEYS = ("questions", "question", "prompt", "message", "title")
_SETUP = re.compile(
    r"""(?:\s*(?:#.*|(?:cd (?:"[^"\n]*"|[^\s;&]+)|set -\w+(?: [\w-]+)*) *(?:&&|;|$)))*""", re.M
)
_CONTINUATION = re.compile(r"(?: ?\\|(?<=&&) *|(?<=\|) *)\r?\n *")


def closing_question(reply: str) -> str:
    """Find the question that ends a reply, or that only its options and one remark on them follow."""
    tail = reply[-MAX_OPTIONS_CHARS:]
    if "?" not in tail and "？" not in tail:
        return ""
    lines = [line.rstrip(" \r*_") for line in tail.split("\n") if line.strip(" \r*_")]
    if lines[-1].endswith(_MARKS):
        return _question(lines[-1])
    options = 0
    for line in reversed(lines[:-1] if _is_prose(lines[-1]) else lines):
        if _is_prose(line):
            is_question = line.endswith(_MARKS) and not line.startswith("#")
            return _question(line) if options > 1 and is_question and _OFFERS_A_CHOICE.match(line) else ""
        options += not line[0].isspace()
    return ""


def call_summary(tool: str, arguments: Any) -> str:
    """Word a call that asks the user or runs a command. For any other, the result is empty."""
    if asks_the_user(tool):
        return _plan(arguments) if offers_a_plan(tool) else _question(_asked(arguments))
    script = unwrapped("\n".join(commands_of(arguments))[:MAX_SCRIPT_CHARS]).strip()
    setup = _SETUP.match(script)
    first, more, _ = (script[setup.end() if setup else 0 :].strip() or script).partition("\n")
    return one_line(f"{first} …" if more else first, MAX_LINE)


def unwrapped(script: str) -> str:
    """Join the lines of each shell command that is continued over several."""
    return _CONTINUATION.sub(" ", script)


def _is_prose(line: str) -> bool:
    return not (line[0].isspace() or _OPTION.match(line))


def _question(text: str) -> str:
    """If it is too long for a line, what leads up to the question is left out."""
    text = text.replace("**", "").strip()
    if len(text) > MAX_LINE:
        sentences = _SENTENCE_END.split(text)
        text = next((each for each in reversed(sentences) if each.endswith(_MARKS)), text)
    return one_line(text, MAX_LINE)


def _asked(arguments: Any) -> str:
    """Find the first question in the arguments of a tool that asks the user."""
    while isinstance(arguments := maybe_json(arguments), dict | list) and arguments:
        if isinstance(arguments, list):
            arguments = arguments[0]
        else:
            arguments = next(filter(None, map(arguments.get, _QUESTION_KEYS)), None)
    return arguments if isinstance(arguments, str) else ""


def _plan(arguments: Any) -> str:
    plan = arguments.get("plan") if isinstance(arguments, dict) else None
    title = (
        plan.strip().partition("\n")[0].lstrip("# ").removeprefix("Plan:") if isinstance(plan, str) else ""
    )
    return f"Approve the plan “{one_line(title, 100)}”?" if title.strip() else "Approve the plan?"
