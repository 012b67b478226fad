"""The ways in which the `read` tool shows a session. Each returns the lines of its answer."""

from collections.abc import Iterator
from itertools import islice

from memhouse_engine.base.quoting import quoted, value
from memhouse_engine.base.text import one_line, plural
from memhouse_engine.house.house import House
from memhouse_engine.query import export
from memhouse_engine.query.search.highlighter import Highlighter
from memhouse_engine.query.sessions import parts, turns
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.parts import StoredPart
from memhouse_engine.query.sessions.questions import with_questions
from memhouse_engine.query.sessions.session import Session
from memhouse_tui.mcp.quoting import BUDGET, citation, fitting

# Bytes of each part in a window. The part that was asked for gets half of the budget.
_BRIEF_CHARS = 400
_MESSAGE_CHARS = 2500
_LEAD_CHARS = 500
_PAGE = 200
_SUBAGENTS = 10
_END = "End of the session."


def about(catalog: Catalog, session: Session) -> list[str]:
    facts = f"folder={value(session.folder)} branch={value(session.branch)}, {plural(session.parts, 'part')}"
    lines = [citation(catalog, session, session.ended), facts]
    if session.parent:
        lines.append(f"A subagent of {value(session.parent, 400)}.")
    if subagents := catalog.subagents(session):
        named = [value(catalog.address(subagent), 150) for subagent in subagents[:_SUBAGENTS]]
        if len(subagents) > _SUBAGENTS:
            named.append("…")
        lines.append(f"{plural(len(subagents), 'subagent')}: {', '.join(named)}")
    return lines


def window(house: House, session: Session, seq: int, before: int, limit: int, find: str) -> list[str]:
    """Show the part `seq`, from just before `find` if it holds that, among its neighbours."""
    if not (wanted := _one_part(house, session, seq)):
        return [f"It has no part {seq}."]
    found = Highlighter([find]).first(wanted.text)
    start = max(found.start - _LEAD_CHARS, 0) if found else 0
    around = _window(house, session, seq - before, seq + limit, _MESSAGE_CHARS + 1)
    earlier = [_part(part, _BRIEF_CHARS) for part in around if part.seq < seq]
    later = [_part(part, _BRIEF_CHARS if part.tool else _MESSAGE_CHARS) for part in around if part.seq > seq]
    earlier = fitting(reversed(earlier), BUDGET // 3)[::-1]
    shown = fitting(["\n".join([*earlier, _part(wanted, BUDGET // 2, start)]), *later])
    onward = seq + len(shown)
    return [
        *shown,
        f"Next: read with seq={onward}, before=0, mode=window." if onward < session.parts else _END,
    ]


def rest_of_part(house: House, session: Session, seq: int, offset: int) -> list[str]:
    wanted = _one_part(house, session, seq)
    return [_part(wanted, BUDGET, offset) if wanted else f"It has no part {seq}."]


def outline(house: House, session: Session, start: int) -> list[str]:
    """List each turn's ask and conclusion from `start` on."""
    entries = [entry for entry in turns.outline(house, session) if entry.seq >= start]
    shown = fitting(
        f"seq={entry.seq}\n{quoted(one_line(entry.ask))}"
        + f"\n{quoted('→ ' + one_line(entry.conclusion))}" * bool(entry.conclusion)
        for entry in entries
    )
    if len(shown) < len(entries):
        return [*shown, f"Next: read with seq={entries[len(shown)].seq}, mode=outline."]
    return [*shown, _END]


def prose(house: House, session: Session, seq: int, before: int, limit: int, find: str) -> list[str]:
    """Show the part `seq`, whatever it is, and around it what the user and the agent said."""
    if not (wanted := _one_part(house, session, seq)):
        return [f"It has no part {seq}."]
    found = Highlighter([find]).first(wanted.text)
    start = max(found.start - _LEAD_CHARS, 0) if found else 0
    preceding = _window(house, session, seq - _PAGE, seq, _BRIEF_CHARS + 1) if before else []
    earlier = [_part(part, _BRIEF_CHARS) for part in preceding if _is_prose(part)][-before:]
    first = [_part(wanted, BUDGET // 2, start)] if seq or found or _is_prose(wanted) else []
    later = list(islice(_prose_parts(house, session, seq + 1), limit))
    opening = "\n".join([*fitting(reversed(earlier), BUDGET // 3)[::-1], *first])
    shown = fitting([opening, *(_part(part, _MESSAGE_CHARS) for part in later[: limit - 1])])
    if unread := later[len(shown) - 1 :]:
        return [*shown, f"Next: read with seq={unread[0].seq}, before=0."]
    return [*shown, _END]


def _is_prose(part: StoredPart) -> bool:
    return part.kind == "summary" or (part.kind == "text" and part.role != "system")


def _prose_parts(house: House, session: Session, start: int) -> Iterator[StoredPart]:
    while page := _window(house, session, start, start + _PAGE, _MESSAGE_CHARS + 1):
        yield from filter(_is_prose, page)
        start += _PAGE


def _window(house: House, session: Session, start: int, stop: int, clip: int | None) -> list[StoredPart]:
    return list(with_questions(house, session, parts.window(house, session, start, stop, clip=clip)))


def _one_part(house: House, session: Session, seq: int) -> StoredPart | None:
    found = _window(house, session, seq, seq + 1, None) if seq < session.parts else []
    return found[0] if found else None


def _part(part: StoredPart, room: int, start: int = 0) -> str:
    """Show up to `room` bytes of a part once quoted, from the character `start`."""
    stop = start + room
    while len((text := quoted(part.text[start:stop])).encode()) > room:
        stop = start + (stop - start) * 9 // 10
    heading = export.heading(part)
    speaker = "User" if heading == "You" else heading
    roughly = "about " if part.ts_estimated else ""
    head = f"\nseq={part.seq} {value(speaker, 60)} {roughly}{part.ts.astimezone():%Y-%m-%d %H:%M}"
    if start:
        head += f", from character {start}"
    if stop < len(part.text):
        text += f"\nCut: for the rest, read with seq={part.seq}, offset={stop}."
    return f"{head}\n{text}"
