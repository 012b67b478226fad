"""Writing the turns, file changes and commands of one copy of a session."""

from functools import cached_property
from itertools import groupby

import msgspec

from memhouse_engine.editors.kit.transcript import Part
from memhouse_engine.house import schema
from memhouse_engine.house.activity import Change, Command, Turn
from memhouse_engine.house.rows import SessionRow, later_than
from memhouse_engine.house.segments import live_ends, live_rows
from memhouse_engine.house.table import SCOPE, Table
from memhouse_engine.ingest.activity.calls import Call
from memhouse_engine.ingest.activity.tracker import ActivityTracker
from memhouse_engine.ingest.locations import Locations
from memhouse_engine.ingest.sink import Sink
from memhouse_engine.ingest.unfinished import version

MAX_HELD_RUNNING = 20
"""Of the commands that earlier passes left running, only the latest can still be ended."""


class ActivityWriter(ActivityTracker):
    """If the parts start in mid-session, what went before is read from the house."""

    def __init__(self, sink: Sink, row: SessionRow, locations: Locations) -> None:
        super().__init__(row.editor, locations)
        self._sink = sink
        self._row = row
        self._scope = {name: getattr(row, name) for name in SCOPE}
        self._base = version(row)
        self._written = 0
        self._reopened: list[Call] = []
        """The calls that were open at a cut. Their stored rows may come from results that were cut off."""

    def note_cut(self) -> None:
        """Note that the house's parts after those taken no longer count."""
        self._is_changed = True
        if self._first_seq is None:
            return
        self._reopened += [*self._unanswered.values(), *self._running.values()]
        for call in self._running.values():
            for command in call.commands.values():
                self._write(schema.COMMANDS, command)

    def finish(self) -> None:
        super().finish()
        if reopened := {(self._segment_of(call.seq), call.seq): call for call in self._reopened}:
            changes = {key: range(len(call.effects.changes)) for key, call in reopened.items()}
            commands = {key: call.commands.keys() for key, call in reopened.items()}
            self._sink.unfinished.delete_surplus(schema.CHANGES, changes)
            self._sink.unfinished.delete_surplus(schema.COMMANDS, commands)

    def _write(self, table: Table, derived: Turn | Change | Command) -> None:
        row = self._row
        self._written = later_than(self._written)
        fields = self._scope | msgspec.structs.asdict(derived)
        fields["segment"] = self._segment_of(derived.seq)
        if isinstance(derived, Turn):
            fields["last_segment"] = self._segment_of(derived.last_seq)
        fields["base"] = self._base if version(row) != self._base else 0
        fields["written"] = self._written
        self._sink.add(table, msgspec.json.encode(fields) + b"\n")

    def _segment_of(self, seq: int) -> int:
        return next(segment for segment, end in live_ends(self._row).items() if seq < end)

    def _held_turn(self) -> Turn | None:
        house = self._sink.house
        sql = (
            f"SELECT {', '.join(Turn.__struct_fields__)} FROM {house.table(schema.TURNS)}"
            f" WHERE {self._held_rows} ORDER BY seq DESC, written DESC LIMIT 1"
        )
        return next(iter(house.client.rows(Turn, sql)), None)

    def _held_folder(self, seq: int) -> str:
        return self._row.cwd_at(seq)

    def _held_call(self, seq: int) -> Call | None:
        house = self._sink.house
        sql = (
            f"SELECT tool, call_id, arguments, toUnixTimestamp64Milli(ts) FROM {house.table(schema.CALLS)}"
            f" WHERE {self._held_rows} AND seq = {seq:d} AND NOT is_result LIMIT 1"
        )
        for tool, id, arguments, ts in house.client.rows(tuple[str, str, str, int], sql):
            part = Part(seq, "assistant", "tool_call", ts, "", tool=tool, call_id=id, arguments=arguments)
            return self.decoded(part, ts)
        return None

    @cached_property
    def _running(self) -> dict[str, Call]:
        if not self._first_seq:
            return {}
        house = self._sink.house
        sql = (
            f"SELECT {', '.join(Command.__struct_fields__)} FROM {house.table(schema.COMMANDS)} FINAL"
            f" WHERE {self._held_rows} AND notEmpty(processes)"
            f" ORDER BY seq DESC, number LIMIT {MAX_HELD_RUNNING}"
        )
        running: dict[str, Call] = {}
        for seq, commands in groupby(reversed(house.client.rows(Command, sql)), key=lambda row: row.seq):
            if call := self._held_call(seq):
                call.commands = {command.number: command for command in commands}
                running |= dict.fromkeys(call.processes, call)
        return running

    @cached_property
    def _held_rows(self) -> str:
        """The condition for the rows of the parts before the first that was taken."""
        first = self._first_seq or 0
        return live_rows({segment: min(end, first) for segment, end in live_ends(self._row).items()})
