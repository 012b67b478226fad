"""Reading sessions' tool calls, each with the start of its result."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from memhouse_engine.base.parallel import both
from memhouse_engine.editors.kit.values import maybe_json
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.query.sessions.loader import cut
from memhouse_engine.query.sessions.part_keys import SETTINGS
from memhouse_engine.query.sessions.session import Key, Session
from memhouse_engine.query.sessions.turns import batches


@dataclass(frozen=True)
class ToolCall:
    seq: int
    tool: str
    arguments: Any
    result: str = ""
    failed: bool = False


def read_calls(house: House, sessions: Iterable[Session], where: str) -> dict[Key, list[ToolCall]]:
    """Read in order the calls for which a row of `calls` meets a condition."""
    found = defaultdict(list)
    for batch in batches(sessions):
        for key, call in _read(house, *batch, where):
            found[key].append(call)
    return found


def _read(
    house: House, owner: str, by_segment: dict[int, Session], live: str, where: str
) -> Iterator[tuple[Key, ToolCall]]:
    calls = house.table(schema.CALLS, owner)
    chosen = f"{live} AND (ref, call_seq) IN (SELECT ref, call_seq FROM {calls} WHERE {live} AND {where})"
    made = (
        f"SELECT segment, seq, tool, arguments FROM {calls} WHERE {chosen} AND NOT is_result"
        " ORDER BY seq LIMIT 1 BY segment, seq"
    )
    answered = (
        f"SELECT segment, call_seq, {cut('text', 200)}, is_error FROM {house.table(schema.PARTS, owner)}"
        f" WHERE {chosen} AND kind = 'tool_result'"
    )
    call_rows, result_rows = both(
        lambda: house.client.rows(tuple[int, int, str, str], made, settings=SETTINGS),
        lambda: house.client.rows(tuple[int, int, str, bool], answered, settings=SETTINGS),
    )
    results = {(by_segment[segment].key, seq): (text, failed) for segment, seq, text, failed in result_rows}
    for segment, seq, tool, given in call_rows:
        key = by_segment[segment].key
        yield key, ToolCall(seq, tool, maybe_json(given), *results.get((key, seq), ("", False)))
