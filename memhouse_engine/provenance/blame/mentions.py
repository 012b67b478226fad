"""Evidence in the parts themselves: those that mention a commit, and what a session read of a file."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import msgspec

from memhouse_engine.base.parallel import in_parallel
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import to_millis
from memhouse_engine.house.segments import live_rows
from memhouse_engine.provenance.selection import Selection
from memhouse_engine.query.conditions import Conditions, any_of
from memhouse_engine.query.sessions.loader import cut
from memhouse_engine.query.sessions.part_keys import SETTINGS
from memhouse_engine.query.sessions.session import Session

_MAX_OUTPUT = 1_000_000
_MAX_MENTIONS = 200


@dataclass
class Mention:
    session: Session
    seq: int
    ts: datetime
    role: str
    kind: str
    call_seq: int


class _Row(msgspec.Struct, gc=False):
    holder: int
    segment: int
    seq: int
    at: datetime
    role: str
    kind: str
    call_seq: int


def parts_mentioning(
    selection: Selection, texts: Collection[str], since: datetime, until: datetime
) -> list[Mention]:
    """The first few parts of a period that hold any of the texts, in order of time."""
    house = selection.house

    def ask(owner: str) -> list[_Row]:
        sql = Conditions(lookup=house.lookup(owner))
        likely = any_of(map(sql.might_hold, texts))
        certain = any_of(map(sql.holds, texts))
        statement = (
            f"SELECT xxHash64(ref) AS holder, segment, seq, ts AS at, role, kind, call_seq"
            f" FROM {house.table(schema.PARTS, owner)} WHERE {likely} AND {certain} AND NOT copied"
            f" AND toUnixTimestamp64Milli(ts) BETWEEN {to_millis(since)} AND {to_millis(until)}"
            f" ORDER BY ts LIMIT {_MAX_MENTIONS}"
        )
        return house.client.rows(_Row, statement, sql.params, SETTINGS)

    rows = [(owner, row) for owner, some in in_parallel(ask, selection.owners).items() for row in some]
    sessions = selection.families_of(row.holder for _, row in rows)
    holders = {(session.owner, segment): session for session in sessions for segment in session.segments}
    found = [
        Mention(holder, row.seq, row.at, row.role, row.kind, row.call_seq)
        for owner, row in rows
        if (holder := holders.get((owner, row.segment))) and holder.segment_of(row.seq) == row.segment
    ]
    return sorted(found, key=lambda mention: (mention.ts, mention.seq))


def seen_before(house: House, session: Session, seq: int, name: str) -> list[str]:
    """What the last few calls before `seq` that name a file gave back, such as the file as it then was."""
    earlier = f"{live_rows(session.live)} AND seq < {int(seq)}"
    calls = (
        f"SELECT seq FROM {house.table(schema.CALLS, session.owner)}"
        f" WHERE {earlier} AND position(arguments, {{name:String}}) > 0"
    )
    sql = (
        f"SELECT {cut('text', _MAX_OUTPUT)} FROM {house.table(schema.PARTS, session.owner)} WHERE {earlier}"
        f" AND kind = 'tool_result' AND NOT is_error AND call_seq IN ({calls}) ORDER BY seq DESC LIMIT 5"
    )
    return house.client.column(str, sql, {"name": name})
