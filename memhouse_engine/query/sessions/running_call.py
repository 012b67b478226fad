"""The call that a running turn waits for. A poll stands for the command that it asks after."""

from datetime import datetime
from typing import Any

import msgspec

from memhouse_engine.base.text import one_line
from memhouse_engine.editors import tool_format
from memhouse_engine.editors.kit.edits.arguments import decoded
from memhouse_engine.editors.kit.edits.tool_format import HEAD_CHARS
from memhouse_engine.editors.kit.values import plain
from memhouse_engine.house import schema
from memhouse_engine.house.activity import Turn
from memhouse_engine.house.house import House
from memhouse_engine.house.segments import live_rows
from memhouse_engine.ingest.activity.pending import call_summary
from memhouse_engine.query.sessions.loader import NAME_CHARACTERS, cut, showable_time
from memhouse_engine.query.sessions.parts import call_target
from memhouse_engine.query.sessions.session import Session

LAST_PARTS = 16
POLLED_PARTS = 2000
"""How far back the start of a polled command is looked for."""
MAX_ARGUMENTS = 100_000


class _Row(msgspec.Struct, gc=False):
    """A call, or its result."""

    seq: int
    call_seq: int
    is_result: bool
    ts: datetime
    tool: str
    arguments: str


def running_call(house: House, session: Session, turn: Turn) -> tuple[str, datetime] | None:
    """Word the call, and say when it started. There is none while the model is working."""
    rows = _rows(house, session, max(turn.last_seq - LAST_PARTS, turn.seq), turn.last_seq)
    if not rows or rows[-1].seq != turn.last_seq:
        return None
    answered = {row.call_seq for row in rows if row.is_result}
    unanswered = [row for row in rows if not row.is_result and row.seq not in answered]
    last = unanswered[-1] if unanswered else rows[-1]
    if last.is_result:
        process = _still_running(house, session, last.seq, last.seq).get(last.call_seq)
    elif not (process := _polled(session, last)):
        return _worded(session, last)
    if not process:
        return None
    start = _start_of(house, session, process, last.seq)
    return _worded(session, start) if start else ("a background task", last.ts)


def _start_of(house: House, session: Session, process: str, seq: int) -> _Row | None:
    """A poll can outlast its own call, and is then polled in turn under another name."""
    running = _still_running(house, session, seq - POLLED_PARTS, seq)
    for row in reversed(_rows(house, session, seq - POLLED_PARTS, seq)):
        if not row.is_result and running.get(row.seq) == process:
            process = _polled(session, row)
            if not process:
                return row
    return None


def _opened(session: Session, call: _Row) -> tuple[str, Any]:
    return tool_format(session.editor).first_call(call.tool, decoded(call.arguments))


def _polled(session: Session, call: _Row) -> str:
    return tool_format(session.editor).polled(*_opened(session, call))


def _worded(session: Session, call: _Row) -> tuple[str, datetime]:
    tool, arguments = _opened(session, call)
    target = call_target(plain(arguments), session.folder)
    return call_summary(tool, arguments) or one_line(f"{tool} {target}"), call.ts


def _rows(house: House, session: Session, first: int, last: int) -> list[_Row]:
    sql = (
        f"SELECT seq, call_seq, is_result, {showable_time('c.ts')} AS ts,"
        f" {cut('c.tool', NAME_CHARACTERS)} AS tool,"
        f" if(is_result, '', {cut('c.arguments', MAX_ARGUMENTS)}) AS arguments"
        f" FROM {house.table(schema.CALLS, session.owner)} AS c"
        f" WHERE {live_rows(session.live)} AND seq BETWEEN {first:d} AND {last:d} ORDER BY seq LIMIT 1 BY seq"
    )
    return house.client.rows(_Row, sql)


def _still_running(house: House, session: Session, first: int, last: int) -> dict[int, str]:
    """Find the results that leave a command running. Give its name, by the `seq` of the call."""
    ends = f"concat({cut('text', HEAD_CHARS)}, '\\n', toValidUTF8(right(text, {HEAD_CHARS})))"
    sql = (
        f"SELECT call_seq, {ends}, is_error FROM {house.table(schema.PARTS, session.owner)}"
        f" WHERE {live_rows(session.live)} AND kind = 'tool_result' AND seq BETWEEN {first:d} AND {last:d}"
    )
    tools = tool_format(session.editor)
    results = house.client.rows(tuple[int, str, bool], sql)
    endings = {call_seq: tools.ending(text, is_error=is_error) for call_seq, text, is_error in results}
    return {call_seq: ending.process for call_seq, ending in endings.items() if ending.process}
