"""Which sessions are running or waiting for the user now.

A transcript does not record that its agent died, so a session stops being live once it has been silent for
too long. On this machine, an editor that lists its processes is asked instead.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from memhouse_engine.base.parallel import in_parallel
from memhouse_engine.base.text import one_line
from memhouse_engine.editors import REGISTRY, editor
from memhouse_engine.editors.kit.editor import ProcessState
from memhouse_engine.editors.kit.edits.diffs import shortened
from memhouse_engine.house import schema
from memhouse_engine.house.activity import Turn
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import to_millis
from memhouse_engine.query.changes.records import read_edits
from memhouse_engine.query.sessions import loader
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.running_call import running_call
from memhouse_engine.query.sessions.session import Family, Key, Session
from memhouse_engine.query.sessions.turns import current_turns

State = Literal["running", "waiting"]

MAX_RUNNING_SILENCE = timedelta(minutes=15)
"""Claude Code ends a command after ten minutes by default, and a longer one is polled."""
MAX_SILENCE = timedelta(hours=6)


@dataclass
class Live:
    state: State
    since: datetime
    """When it was last heard of, or when the command that it is polling started."""
    pending: str = ""
    """The call that is running, or the question. It is empty while the model is working."""
    conflicts: list[str] = field(default_factory=list)
    """The files that another live session on its machine has edited too."""


def may_be_live(ended: datetime, now: datetime | None) -> bool:
    return (now or datetime.now(UTC)) - ended <= MAX_SILENCE


def live_sessions(
    house: House, owners: Collection[str], now: datetime | None, listed: Collection[Key] = ()
) -> dict[Key, Live]:
    """Find the top-level sessions that are live, themselves or through a subagent.

    Only those that are `listed` get their `pending` and `conflicts`.
    """
    now = now or datetime.now(UTC)
    period = f"{to_millis(now - MAX_SILENCE)} AND {to_millis(now) + loader.DAY}"
    recent = f"toUnixTimestamp64Milli(ended) BETWEEN {period}"
    rows = in_parallel(lambda o: loader.copies(house, o, loader.with_relatives(house, o, recent)), owners)
    catalog = Catalog(house.member, house.settings.host, [copy for some in rows.values() for copy in some])
    turns = current_turns(house, (s for s in catalog.sessions.values() if may_be_live(s.ended, now)))
    roots = _local_roots(house, recent) if turns else {}
    found = {}
    actives = {}
    for key, family in catalog.families.items():
        head = family.head
        if head.origin == "import" or not may_be_live(family.ended, now):
            continue
        is_local = head.host == catalog.host and head.editor in REGISTRY and key in roots
        process = editor(head.editor).process_state(roots[key], head.native_id) if is_local else None
        if process == "gone" or not (active := _active_member(family, turns, process)):
            continue
        turn = turns[active.key]
        state: State = "waiting" if "waiting" in (_open_state(turn), process) else "running"
        if state == "running" and process != "running" and now - family.ended > MAX_RUNNING_SILENCE:
            continue
        found[key] = Live(state, min(turn.ended, now))
        actives[key] = active, turn
    shown = found.keys() & listed
    for key, (pending, since) in in_parallel(lambda key: _pending(house, *actives[key]), shown).items():
        found[key].pending = pending
        found[key].since = min(found[key].since, since)
    if shown:
        _add_conflicts(house, catalog, found)
    return found


def _open_state(turn: Turn | None) -> str:
    """Say whether a turn is `running` or `waiting`, by the transcript alone."""
    is_open = turn and turn.outcome in ("running", "waiting") and not (turn.chatter or turn.copied)
    return turn.outcome if turn and is_open else ""


def _active_member(family: Family, turns: dict[Key, Turn], process: ProcessState | None) -> Session | None:
    """Find the session whose turn is open, or else a subagent that has gone on since that ended.

    A busy process is at work even if its last words look like an answer. An idle one is not.
    """
    head = family.head
    latest = family.members[-1]
    state = _open_state(turns.get(head.key))
    if state == "waiting" or (state == "running" and process != "idle"):
        return head
    if _open_state(turns.get(latest.key)) == "running" and latest.ended > head.ended:
        return latest
    return head if process == "running" and head.key in turns else None


def _local_roots(house: House, recent: str) -> dict[Key, Path]:
    sql = (
        f"SELECT ref, root FROM {house.table(schema.SESSIONS)}"
        f" WHERE host = {{host:String}} AND origin = 'ship' AND {recent} ORDER BY written"
    )
    rows = house.client.rows(tuple[str, str], sql, {"host": house.settings.host})
    return {(house.member, ref): Path(root) for ref, root in rows}


def _pending(house: House, session: Session, turn: Turn) -> tuple[str, datetime]:
    """Word what a turn waits on, and say since when."""
    if _open_state(turn) == "running":
        return running_call(house, session, turn) or ("", turn.ended)
    return one_line(turn.pending), turn.ended


def _add_conflicts(house: House, catalog: Catalog, found: dict[Key, Live]) -> None:
    members = [member for key in found for member in catalog.families[key].members]
    editors: dict[tuple[str, str], set[Key]] = defaultdict(set)
    for edit in read_edits(house, members, "applied", diffs=False) if len(found) > 1 else ():
        editors[edit.session.host, edit.change.path].add(catalog.family(edit.session).head.key)
    for (_, path), keys in editors.items():
        for key in keys if len(keys) > 1 else ():
            found[key].conflicts.append(shortened(path, catalog.families[key].head.folder))
