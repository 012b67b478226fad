"""The user's words inside a tool result: feedback on a refused call, or answers to the agent's questions.

Agents copy each other's wording, and some editors host other agents, so every format is tried for each.
"""

import ast
import html
import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

_QUESTION_TOOL = re.compile(
    r"(?:vscode_|copilot_)?ask[_-]?(?:user)?_?(?:questions?)?|question|request_user_input|clarify|followup",
    re.I,
)
_PLAN_TOOLS = ("exit_plan_mode", "ExitPlanMode")
_OFFERS_A_PLAN = re.compile(r"(?i)(?:^|_)exit_?(?:plan|spec)|^create_?plan$")
_ASKS_A_QUESTION = re.compile(
    r"(?i)(?:^|_)(?:ask_?(?:user|followup|question)|question$|request_?user_?input)"
)
"""Wider than `_QUESTION_TOOL`, whose results are known to hold the answers."""
_REFUSAL = re.compile(
    r"""(?xs)
    (?:Error:\ |Tool\ execution\ failed:\ )?
    (?:
      # Claude Code
      (?:The\ user\ doesn't\ want\ to\ proceed|Permission\ for\ this\ tool\ use\ was\ denied).{0,200}?
      (?:[Tt]he\ user\ said|the\ following\ reason\ for\ the\ rejection):
      # opencode and Kilo Code
    | The\ user\ rejected\ permission\ to\ use\ this\ specific\ tool\ call\ with\ the\ following\ feedback:
      # Copilot CLI, Kimi and Gemini CLI
    | (?:The\ user\ rejected\ this\ tool\ call|The\ tool\ call\ is\ rejected\ by\ the\ user|Plan\ rejected)
      \.\ User\ feedback:
      # Kimi Code
    | Tool\ "[^"]+"\ was\ not\ run\ because\ the\ user\ rejected\ the\ approval\ request\.\ Reason:
    | User\ rejected\ the\ plan\.\ Feedback:
      # A plan in Kimi CLI and Grok
    | (?:User|The\ user)\ wants\ to\ revise\ the\ plan\..{0,100}?(?:User\ feedback|The\ user\ said):
    )"""
)
_AFTER_FEEDBACK = re.compile(
    r"\n\n(?:The plan is stored at: |<system-reminder>|Note: The user's next message)"
    r"| Try a different approach — don't retry"
)
_CLARIFY = "The user wants to clarify these questions."
"""Claude Code's own text for "Chat about this". It lists the answers given so far."""
_CLARIFY_ANSWER = re.compile(r"^ +Answer: (.+)", re.M)

_PAIRS = re.compile(
    r'(?:User has answered your questions|Your questions have been answered|The user answered):\s"'
)
_PAIRS_END = re.compile(r"\. (?:You can now continue with|Read the answers carefully)")
_PAIR_EXTRA = re.compile(r'"\.? (selected preview|user notes):')
_LABELLED = (
    # Qwen Code
    (r"User has provided the following answers:", r"(?m)^\*\*.*?\*\*: "),
    # Cursor
    (r"User questions responses:", r"(?m)^Question [^:\n]*: (?:Selected option\(s\) |No answer provided)?"),
    # Droid
    (r"(?=1\. \[question\])", r"(?ms)^\d+\. \[question\].*?^\[answer\] "),
    # Copilot CLI, Auggie and oh-my-pi
    (r"(?=User (?:responded|selected|provided custom input):)", r"(?m)^User [a-z ]{8,21}:\s"),
)
_ONE_ANSWER = re.compile(r'User answered: "(.*)"', re.S)
"""Continue's."""
_ELEMENT = re.compile(r"<feedback>(?:User selected: )?(.*)</feedback>", re.S)
"""Forge's."""
_ANSWER_KEYS = (
    *("answer", "answers", "user_response", "responses", "selected", "selectedOption", "selectedOptions"),
    *("selectedOptionIds", "freeText", "freeformText", "otherText"),
)
_NO_ANSWER = ("", "Unanswered", "None of the above")


@lru_cache(maxsize=256)
def asks_the_user(tool: str) -> bool:
    """Whether a tool, which may be an MCP server's, puts a question or a plan to the user."""
    return bool(_QUESTION_TOOL.fullmatch(tool) or _ASKS_A_QUESTION.search(tool)) or offers_a_plan(tool)


def offers_a_plan(tool: str) -> bool:
    return bool(_OFFERS_A_PLAN.search(tool))


def split_result(tool: str, output: Any, text: str, *, failed: bool) -> tuple[str, str]:
    """Return the result's own text, and what the user said in it. `text` is `output` as plain text.

    Only a failed call or a tool that asks the user can hold their words: any other output merely quotes them.
    """
    if (failed or tool in _PLAN_TOOLS) and (refusal := _REFUSAL.match(text)):
        feedback = _AFTER_FEEDBACK.split(text[refusal.end() :], maxsplit=1)[0].strip()
        if feedback.startswith(_CLARIFY):
            return text, "\n".join(_CLARIFY_ANSWER.findall(feedback))
        return refusal[0], feedback
    if failed or not _QUESTION_TOOL.fullmatch(tool):
        return text, ""
    answers = (answer.strip() for answer in _answers(output))
    return text, "\n".join(answer for answer in answers if answer not in _NO_ANSWER)


def _answers(output: Any) -> Iterator[str]:
    if not isinstance(output, str):
        yield from _fields(output)
    elif _PAIRS.match(output):
        yield from _quoted_pairs(output)
    elif answer := _ONE_ANSWER.fullmatch(output):
        yield answer[1]
    elif answer := _ELEMENT.fullmatch(output):
        yield html.unescape(answer[1])
    elif output.startswith(("{", "answers: [")):
        yield from _fields(_decoded(output))
    else:
        for heading, label in _LABELLED:
            if lead := re.match(heading, output):
                yield from re.split(label, output[lead.end() :])[1:]


def _quoted_pairs(text: str) -> Iterator[str]:
    """Read `"question"="answer", "question"="answer"`, in which quotes are not escaped."""
    *answered, last = _PAIRS_END.split(text, maxsplit=1)[0].split('"="')[1:] or [""]
    for piece in (*(piece.rpartition(', "')[0] for piece in answered), last):
        if extra := _PAIR_EXTRA.search(piece):
            yield piece[: extra.start()]
            yield piece[extra.start() :].partition(" user notes:")[2]
        else:
            yield piece.removesuffix('"')


def _decoded(text: str) -> Any:
    """Parse the JSON that opens the text, or the Python list that Mistral Vibe writes."""
    try:
        if text.startswith("{"):
            return json.JSONDecoder().raw_decode(text)[0]
        return ast.literal_eval(text.partition("\n")[0].removeprefix("answers: "))
    except (ValueError, SyntaxError, RecursionError):
        return None


def _fields(value: Any, *, is_answer: bool = False) -> Iterator[str]:
    """Collect the strings under the keys that hold answers. `answers` may map each question to one."""
    if isinstance(value, str) and is_answer:
        yield value.removeprefix("user_note: ")
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, is_answer=is_answer and not isinstance(item, dict))
    elif isinstance(value, dict):
        named = [item for key, item in value.items() if key in _ANSWER_KEYS]
        for item in named or (value.values() if is_answer else ()):
            yield from _fields(item, is_answer=True)
