"""Following a turn part by part: what was asked, what was concluded, and how it ended."""

import re
from datetime import datetime
from functools import lru_cache

from msgspec.structs import replace

from memhouse_engine.base.text import one_line
from memhouse_engine.editors.kit.transcript import Part
from memhouse_engine.editors.kit.values import whole
from memhouse_engine.house.activity import Turn
from memhouse_engine.house.rows import to_time

MAX_TEXT = 10_000
"""Characters kept of an ask and of a conclusion. The parts have the rest."""
MIN_NEW_CONCLUSION = 200
"""A reply this long replaces a finished answer. A shorter one, as to a late notification, does not."""

_COMMAND = re.compile(r"/[\w:-]+(?:\s|$)|[!$]\S|<local-command-")
_FAREWELL = re.compile(
    r"(?:(?:ok(?:ay)?|great|cool|perfect|thanks?|thank you|thx|ty|cheers|(?:good ?)?bye|exit|quit|good night"
    r"|see (?:you|ya)|that'?s (?:all|it)|:q)\b\W*){1,4}",
    re.IGNORECASE,
)
_INTERRUPTION = re.compile(r"\s*(?:\[Request (?:interrupted|cancelled)|<turn_aborted|The user interrupted)")
_ASKS_THE_USER = re.compile(
    r"(?:^|_)(?:ask_?(?:user|followup|question)|question$|request_?user_?input|exit_?plan)", re.I
)


def opened(prompt: Part, at: datetime, number: int) -> Turn:
    """Start a turn. A command or a farewell is chatter until the agent does something about it."""
    ask = _clipped(prompt.text)
    return Turn(
        seq=prompt.seq,
        ts=at,
        number=number,
        ask=ask,
        last_seq=prompt.seq,
        ended=at,
        chatter=bool(_COMMAND.match(ask) or _FAREWELL.fullmatch(ask)),
        copied=prompt.copied,
    )


def advance(turn: Turn, part: Part) -> None:
    """Take in a part that is not a prompt."""
    if part.role == "system":
        if _INTERRUPTION.match(part.text):
            turn.outcome = "interrupted"
            turn.pending = ""
        return
    if part.kind == "text":
        _reply(turn, part)
    elif part.kind == "tool_call":
        _call(turn, part)
    elif part.kind == "tool_result":
        turn.outcome = "running"
        turn.pending = ""
    if part.kind != "reasoning":
        turn.last_seq = part.seq


def close(turn: Turn) -> None:
    """End a turn, because the next prompt has come."""
    turn.outcome = {"running": "interrupted", "waiting": "answered"}.get(turn.outcome, turn.outcome)
    turn.pending = ""


def stored(turn: Turn, ended: int) -> Turn:
    """Finish a turn for its row. Doing so at each part would convert much that is then replaced."""
    return replace(
        turn,
        ask=whole(turn.ask),
        conclusion=whole(turn.conclusion),
        pending=one_line(turn.pending),
        ended=max(turn.ended, to_time(ended)),
    )


def _reply(turn: Turn, part: Part) -> None:
    text = _clipped(part.text)
    if not turn.is_final or len(text) >= min(len(turn.conclusion), MIN_NEW_CONCLUSION):
        turn.conclusion = text
        turn.conclusion_seq = part.seq
        turn.is_final = True
    last_line = part.text.rstrip(" \n*_").rpartition("\n")[2]
    is_question = last_line.endswith(("?", "？"))
    turn.outcome = "waiting" if is_question else "answered"
    turn.pending = last_line if is_question else ""
    turn.chatter = turn.chatter and not _COMMAND.match(turn.ask)


def _call(turn: Turn, part: Part) -> None:
    turn.chatter = False
    turn.pending = part.text[:300]
    if _asks_the_user(part.tool):
        turn.outcome = "waiting"
        return
    turn.outcome = "running"
    if turn.conclusion_seq == turn.last_seq:
        turn.is_final = False


@lru_cache(maxsize=256)
def _asks_the_user(tool: str) -> bool:
    return bool(_ASKS_THE_USER.search(tool))


def _clipped(text: str) -> str:
    return text.strip()[:MAX_TEXT]
