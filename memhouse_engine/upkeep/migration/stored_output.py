"""Withholding memhouse's own output from the parts that format 1 stored, as a reader now does."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from memhouse_engine.base import own_output
from memhouse_engine.base.grouping import groups
from memhouse_engine.base.output_holders import Holders, follow_call, follow_result
from memhouse_engine.editors.kit.titles import title_of
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.table import Table
from memhouse_engine.ingest import row_redaction, stored
from memhouse_engine.ingest.row_redaction import STALE, Row

SESSIONS_PER_BATCH = 100


class _Call(NamedTuple):
    ref: str
    seq: int


class _OwnOutput:
    """Finds our output among stored parts. It must see all of a session's parts, in order, to edit one."""

    def __init__(self, parts: Iterable[Row]) -> None:
        self._own_calls: dict[_Call, set[int]] = defaultdict(set)
        """The segments in which the call at this place is ours."""
        self._own_commands: dict[_Call, set[int]] = defaultdict(set)
        self._first_seq: dict[int, int] = {}
        self._titles: dict[str, str] = {}
        holders: dict[str, Holders] = defaultdict(dict)
        for part in parts:
            held = holders[part["ref"]]
            text = part["text"]
            segment = part["segment"]
            seq: int = part["seq"]
            self._first_seq[segment] = min(seq, self._first_seq.get(segment, seq))
            if part["kind"] == "tool_call" and follow_call(held, part["tool"], text):
                self._own_calls[_Call(part["ref"], seq)].add(segment)
            elif part["kind"] == "tool_result" and _Call(part["ref"], part["call_seq"]) in self._own_calls:
                follow_result(held, text, "memhouse")
            elif part["role"] == "user" and text.startswith("!") and follow_call(held, "shell", text[1:]):
                self._own_commands[_Call(part["ref"], seq)].add(segment)
            elif part["role"] == "user" and own_output.handover_prompt(text):
                self._titles[part["ref"]] = title_of(own_output.stored_message(text))

    def edit(self, table: Table, row: Row) -> Row:
        """Return the columns of a row that must change, with their new values."""
        if table is schema.SESSIONS and row["title"].startswith("Carry on: ") and row["ref"] in self._titles:
            return {"title": self._titles[row["ref"]]}
        if table is not schema.PARTS:
            return {}
        text = row["text"]
        if row["kind"] == "tool_result":
            is_ours = own_output.is_own_call(row["tool"], "") or self._answers(
                row, row["call_seq"], self._own_calls
            )
            text = own_output.stored_result(text, of_own_call=is_ours)
        elif (row["role"], row["kind"]) == ("system", "text") and self._answers(
            row, row["seq"] - 1, self._own_commands
        ):
            text = own_output.WITHHELD
        elif row["kind"] == "text" and row["role"] != "assistant":
            text = own_output.stored_message(text)
        return {} if text == row["text"] else {"text": text}

    def _answers(self, part: Row, seq: int, calls: dict[_Call, set[int]]) -> bool:
        """Whether the part at `seq`, in the same version of the session as this one, is among `calls`."""
        segments = calls.get(_Call(part["ref"], seq), set())
        is_in_an_earlier_segment = seq < self._first_seq.get(part["segment"], 0)
        return part["segment"] in segments or (bool(segments) and is_in_an_earlier_segment)


def withhold_stored(house: House) -> None:
    """Edit the parts in place, in every version. It can be killed and run again."""
    parts = house.table(schema.PARTS)
    sql = (
        f"SELECT DISTINCT ref, family FROM {parts} WHERE position(lower(tool), 'memhouse') > 0"
        " OR position(text, 'memhouse') > 0 OR position(text, {signature:String}) > 0"
    )
    family_of = dict(house.client.rows(tuple[str, str], sql, {"signature": own_output.SIGNATURE}))
    columns = "ref, segment, seq, role, kind, tool, call_seq, text"
    sql = f"SELECT {columns} FROM {parts} WHERE ref IN {{refs:Array(String)}} ORDER BY segment, seq"
    for refs in groups(family_of, SESSIONS_PER_BATCH):
        output = _OwnOutput(stored.rows(house, Row, sql, {"refs": refs}))
        dirty = {
            part["ref"]
            for part in stored.rows(house, Row, sql, {"refs": refs})
            if output.edit(schema.PARTS, part)
        }
        tables = {schema.SESSIONS.suffix: dirty, schema.PARTS.suffix: dirty}
        row_redaction.edit_rows(house, output.edit, tables, {family_of[ref] for ref in dirty})
    row_redaction.refresh(house, house.meta(STALE), {})
