"""Following a session's parts, to derive its turns, file changes and commands."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property

from memhouse_engine.editors import tool_format
from memhouse_engine.editors.kit.edits.tool_format import Ending
from memhouse_engine.editors.kit.transcript import Part
from memhouse_engine.editors.kit.values import whole
from memhouse_engine.house import schema
from memhouse_engine.house.activity import Change, Command, Turn
from memhouse_engine.house.rows import to_time
from memhouse_engine.house.table import Table
from memhouse_engine.ingest.activity import calls, turns
from memhouse_engine.ingest.activity.calls import Call
from memhouse_engine.ingest.locations import Locations


class ActivityTracker(ABC):
    """Takes parts in order. A row is written again whenever a later part changes it."""

    def __init__(self, editor: str, locations: Locations) -> None:
        self._locations = locations
        self._tools = tool_format(editor)
        self._first_seq: int | None = None
        self._turn: Turn | None = None
        self._turn_ended = 0
        """The latest time among the open turn's parts, in epoch milliseconds."""
        self._is_changed = False
        """A part has been written, so whatever is derived from here on may differ from what is held."""
        self._folder = ""
        """The working folder of the last part."""
        self._shell_folder = ""
        """Where the next command starts, if the editor has said so."""
        self._unanswered: dict[int, Call] = {}
        self._reply: Part | None = None
        self._edits_of_reply = 0

    def decoded(self, part: Part, ts: int) -> Call | None:
        return calls.decoded_call(part, ts, self._tools) if part.kind == "tool_call" else None

    def take(self, part: Part, ts: int, call: Call | None, *, is_new: bool) -> None:
        """`call` is the part decoded, if it is one. What follows only from held parts is not written."""
        if self._first_seq is None:
            self._first_seq = part.seq
            self._turn = self._held_turn() if part.seq else None
            self._folder = self._held_folder(part.seq - 1)
        folder_before = self._folder
        self._folder = part.folder
        self._is_changed |= is_new
        self._follow_turn(part, ts)
        if part.copied:
            return
        if call and call.matters:
            call.arguments = None
            call.folder = whole(part.folder)
            self._unanswered[call.seq] = call
        elif part.kind == "tool_result":
            is_held = part.call_seq < self._first_seq
            answered = (
                self._held_call(part.call_seq) if is_held else self._unanswered.pop(part.call_seq, None)
            )
            if answered:
                # Calls that are asked for together run in turn, each from where the last one left off.
                answered.folder = whole((answered.effects.by_shell and self._shell_folder) or folder_before)
                answered.effects.changes = calls.recorded_changes(part) or answered.effects.changes
                self._end(answered, self._tools.ending(part.text, is_error=part.is_error))
            self._shell_folder = self._tools.shell_folder(part.tool, part.text) or self._shell_folder
        elif part.kind == "text" and part.role == "assistant":
            self._reply = part
            self._edits_of_reply = 0
        elif part.kind == "text" and part.role == "system":
            self._take_notice(part, ts)

    def finish(self) -> None:
        """Write what is still open."""
        if not self._is_changed:
            return
        if self._turn:
            self._write(schema.TURNS, turns.stored(self._turn, self._turn_ended))
        for call in self._unanswered.values():
            self._end(call, Ending("unknown") if self._tools.silent_on_success or not call.id else None)

    def _follow_turn(self, part: Part, ts: int) -> None:
        turn = self._turn
        if part.role == "user" and part.kind == "text":
            if turn and self._is_changed:
                turns.close(turn)
                self._write(schema.TURNS, turns.stored(turn, self._turn_ended))
            self._turn = turns.opened(part, to_time(ts), turn.number + 1 if turn else 1)
            self._turn_ended = ts
            return
        if not turn and part.role == "assistant":
            at = to_time(ts)
            self._turn = Turn(seq=part.seq, ts=at, number=0, last_seq=part.seq, ended=at, copied=part.copied)
        if self._turn:
            turns.advance(self._turn, part)
            if part.role != "system" and ts > self._turn_ended:
                self._turn_ended = ts

    def _take_notice(self, notice: Part, ts: int) -> None:
        if ending := self._tools.ending_in_notice(notice.text):
            self._advance(self._running.get(ending.process), ending)
        elif self._reply and (reported := self._tools.reported(notice.text, self._reply.text)):
            call = Call(self._reply.seq, to_time(ts), effects=reported.effects)
            self._write_changes(call, Ending("succeeded"), self._edits_of_reply)
            self._edits_of_reply += len(call.effects.changes)
            for subject in call.effects.subjects if self._is_changed else ():
                commit = calls.commit_row(Call(notice.seq, call.at), 1, reported.commit, subject)
                self._write(schema.COMMANDS, commit)

    def _end(self, call: Call, ending: Ending | None) -> None:
        """With no `ending`, the call was never answered."""
        self._write_changes(call, ending)
        if not call.polls:
            self._advance(call if call.runs_commands else None, ending or Ending("running"))
        elif ending and ending.status != "refused":
            self._advance(self._running.get(call.polls), ending)

    def _advance(self, call: Call | None, ending: Ending) -> None:
        if not call:
            return
        for name in call.processes:
            self._running.pop(name, None)
        calls.advance_commands(call, ending, self._locations)
        for name in call.processes:
            self._running[name] = call
        for command in call.commands.values() if self._is_changed else ():
            self._write(schema.COMMANDS, command)

    def _write_changes(self, call: Call, ending: Ending | None, first: int = 0) -> None:
        for change in calls.changes(call, ending, self._locations, first) if self._is_changed else ():
            self._write(schema.CHANGES, change)

    @abstractmethod
    def _write(self, table: Table, derived: Turn | Change | Command) -> None: ...

    def _held_turn(self) -> Turn | None:
        """The turn that is open, if the parts start in mid-session."""
        return None

    def _held_folder(self, seq: int) -> str:
        """The working folder of a part from before the first that was taken."""
        return ""

    def _held_call(self, seq: int) -> Call | None:
        """A call from before the first part that was taken."""
        return None

    @cached_property
    def _running(self) -> dict[str, Call]:
        """The calls whose commands may not have ended, by each name that later calls may give them."""
        return {}


class Activity(ActivityTracker):
    """The rows of a whole session, in memory."""

    def __init__(self, parts: Iterable[Part], editor: str, locations: Locations) -> None:
        super().__init__(editor, locations)
        self._rows: dict[tuple[int, int, str], Turn | Change | Command] = {}
        ts = 0
        for part in parts:
            ts = part.ts or ts
            self.take(part, ts, self.decoded(part, ts), is_new=True)
        self.finish()
        rows = [self._rows[key] for key in sorted(self._rows)]
        self.turns = [row for row in rows if isinstance(row, Turn)]
        self.changes = [row for row in rows if isinstance(row, Change)]
        self.commands = [row for row in rows if isinstance(row, Command)]

    def _write(self, table: Table, derived: Turn | Change | Command) -> None:
        self._rows[derived.seq, derived.number, table.suffix] = derived
