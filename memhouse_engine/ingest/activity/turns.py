"""Following a turn part by part: what was asked, what was concluded, and how it ended."""

import re
from datetime import datetime

from msgspec.structs import replace

from memhouse_engine.base.text import one_line
from memhouse_engine.editors.kit.edits.arguments import decoded
from memhouse_engine.editors.kit.transcript import Part
from memhouse_engine.editors.kit.user_replies import asks_the_user
from memhouse_engine.editors.kit.values import whole
from memhouse_engine.house.activity import Turn
from memhouse_engine.house.rows import to_time
from memhouse_engine.ingest.activity.pending import call_summary, closing_question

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
_CLOSED = {"running": "interrupted", "failed": "interrupted", "waiting": "answered"}


def opened(prompt: Part, at: datetime, number: int) -> Turn:
    """Start a turn. An editor's command or a farewell is chatter until the agent does something about it."""
    ask = _clipped(prompt.text)
    return Turn(
        seq=prompt.seq,
        ts=at,
        number=number,
        ask=ask,
        last_seq=prompt.seq,
        ended=at,
        chatter=not prompt.turn_state and bool(_COMMAND.match(ask) or _FAREWELL.fullmatch(ask)),
        copied=prompt.copied,
    )


def advance(turn: Turn, part: Part) -> None:
    """Take in a part that is not a prompt."""
    if part.role == "system":
        if _INTERRUPTION.match(part.text):
            turn.outcome = "interrupted"
            turn.pending = ""
        elif part.turn_state == "failed" and turn.outcome == "running":
            turn.outcome = "failed"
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
    turn.outcome = _CLOSED.get(turn.outcome, turn.outcome)
    turn.pending = ""
    turn.chatter |= turn.last_seq == turn.seq and bool(_COMMAND.match(turn.ask))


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
    is_narration = part.turn_state == "running"
    if not turn.is_final or len(text) >= min(len(turn.conclusion), MIN_NEW_CONCLUSION):
        turn.conclusion = text
        turn.conclusion_seq = part.seq
        turn.is_final = not is_narration
    turn.pending = "" if is_narration else closing_question(part.text)
    turn.outcome = "running" if is_narration else "waiting" if turn.pending else "answered"
    turn.chatter = turn.chatter and not _COMMAND.match(turn.ask)


def _call(turn: Turn, part: Part) -> None:
    turn.chatter = False
    is_question = asks_the_user(part.tool)
    turn.outcome = "waiting" if is_question else "running"
    if not is_question:
        turn.pending = part.text[:300]
    else:  # The arguments of a copied call are not stored, so a rebuild would not have them.
        turn.pending = call_summary(part.tool, None if part.copied else decoded(part.arguments))
    if turn.conclusion and turn.conclusion_seq == turn.last_seq:
        turn.is_final = is_question


def _clipped(text: str) -> str:
    return text.strip()[:MAX_TEXT]
