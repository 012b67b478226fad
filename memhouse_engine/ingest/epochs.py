"""Writing one copy of a session without ever changing a row that the house already shows.

Rows live in segments, and the session's row says how far each segment counts. When a new derive stops
agreeing with what is held, the old segments are cut off there and a new one takes over. So an epoch
costs only the rows that differ, and the rows that were cut off stay for `--earlier`. A row that the
session counts but the house has lost is written back where it was.
"""

from dataclasses import dataclass
from functools import cached_property

import msgspec
from xxhash import xxh3_64_intdigest

from memhouse_engine.base.repositories import normalized_path
from memhouse_engine.editors.kit.edits.arguments import resembles_edit
from memhouse_engine.editors.kit.transcript import Facts, Part, Transcript, Usage
from memhouse_engine.editors.kit.values import whole
from memhouse_engine.house import rows, schema
from memhouse_engine.house.rows import SessionRow
from memhouse_engine.house.table import Table
from memhouse_engine.ingest import held_text, row_binary
from memhouse_engine.ingest.activity.calls import Call
from memhouse_engine.ingest.activity.writer import ActivityWriter
from memhouse_engine.ingest.locations import Locations, Visit
from memhouse_engine.ingest.sink import Sink


@dataclass
class _RowSequence:
    """A session's parts, or its usage: rows numbered from 0, of which the first `count` are current."""

    table: Table
    ends: list[int]
    count: int
    digests: dict[int, int] | None = None
    """Those of the held rows by `seq`, once they have been asked for."""

    def segment_index(self, seq: int) -> int:
        """Return which of the session's segments has a current row."""
        return next(index for index, end in enumerate(self.ends) if seq < end)


class EpochWriter:
    def __init__(
        self,
        sink: Sink,
        row: SessionRow,
        locations: Locations,
        *,
        rewrite: bool = False,
        mend: bool = False,
        remask: bool = False,
    ) -> None:
        """`row` is changed to match what is written.

        With `rewrite`, no held row is kept as current. With `mend`, lost calls are looked for too. With
        `remask`, a part that differs only in what is masked counts as changed.
        """
        self.sink = sink
        self.row = row
        self._mend = mend
        self._remask = remask
        self._has_masks = row.masked > 0
        self._parts = _RowSequence(schema.PARTS, row.part_ends, row.parts)
        self._usage = _RowSequence(schema.USAGE, row.usage_ends, row.responses)
        self._clock = rows.to_millis(row.started)
        """The time of the last part, which a part with no time of its own is given."""
        self.latest: int | None = None
        """The latest time among the parts taken that is not in the future."""
        self._locations = locations
        self._folders = dict.fromkeys([normalized_path(row.repo), normalized_path(row.folder), *row.folders])
        self._folder: str | None = None
        """The working folder of the last part taken. It is empty if the editor records none."""
        self._activity = ActivityWriter(sink, row, locations)
        if rewrite or not row.segments:
            self._cut(0, self._parts, self._usage)
        self._enter_last_segment()

    def take(self, transcript: Transcript) -> None:
        """Write the rows that the transcript has gathered, and empty it."""
        if transcript.parts and transcript.parts[0].seq >= self._parts.count > 0:
            self._clock = max(self._clock, rows.to_millis(self.row.ended))
        limit = rows.believable_until()
        for part in transcript.parts:
            if part.ts and (self.latest or 0) < part.ts <= limit:
                self.latest = part.ts
            self._write_part(part, transcript.facts)
        for usage in transcript.usages:
            self._write_usage(usage)
        transcript.parts.clear()
        transcript.usages.clear()

    def finish(self, transcript: Transcript) -> None:
        self.take(transcript)
        facts = transcript.facts
        if facts.parts < self._parts.count:
            self._cut(facts.parts, self._parts)
        self._activity.finish()
        if facts.responses < self._usage.count:
            self._cut(facts.responses, self._usage)
        if facts.folder:  # A subagent's may not be its family's.
            self._visit([self._locations.entered_by_folder(whole(str(facts.folder)))])
        self.row.folders = list(filter(None, self._folders))
        self.row.parts = facts.parts
        self.row.responses = facts.responses

    def _write_part(self, part: Part, facts: Facts) -> None:
        self._clock = part.ts or self._clock
        call = self._activity.decoded(part, self._clock)
        if call and call.effects.changes:
            facts.has_edits |= not call.effects.by_shell
        elif call and not (facts.has_edits or facts.has_undecoded_edits):
            facts.has_undecoded_edits = resembles_edit(part.tool, call.arguments)
        if call or part.folder != self._folder:
            self._enter(part, call)
        digest, body = row_binary.part_body(part)
        prefix = self._place(self._parts, part, digest)
        self._activity.take(part, self._clock, call, is_new=bool(prefix) or self._mend or self._remask)
        if prefix:
            self.sink.add(schema.PARTS, row_binary.part_row(prefix, part, self._clock, body))
        if part.kind not in ("tool_call", "tool_result") or part.copied:
            return
        # An editor's record of the applied diff is not in the digest, so a held result may lack it.
        has_diff = part.kind == "tool_result" and bool(part.arguments) and (self._mend or self._remask)
        if not prefix and (has_diff or (self._mend and part.seq not in self._held_calls)):
            prefix = self._held_prefix(self._parts, part.seq)
        if prefix:
            self.sink.add(schema.CALLS, row_binary.call_row(prefix, part, self._clock))

    def _enter(self, part: Part, call: Call | None) -> None:
        """Add the repositories and folders that a part works in to the session's row."""
        visits = []
        if part.folder != self._folder:
            self._folder = whole(part.folder)
            self.row.set_cwd(part.seq, self._folder or self.row.folder)
            visits += [self._locations.entered_by_folder(self._folder)] if self._folder else []
        if call:
            edited = (change.path for change in call.effects.changes)
            visits += self._locations.entered_by_call(call.arguments, edited, self._folder or "")
        self._visit(visits)

    def _visit(self, visits: list[Visit]) -> None:
        for identity, folder in visits:
            if identity and identity not in self.row.entered:
                self.row.entered = [*self.row.entered, identity]
            self._folders[whole(folder)] = None

    def _write_usage(self, usage: Usage) -> None:
        digest, body = row_binary.usage_body(usage, self.row)
        if prefix := self._place(self._usage, usage, digest):
            self.sink.add(schema.USAGE, row_binary.usage_row(prefix, usage, usage.ts or self._clock, body))

    def _place(self, lane: _RowSequence, item: Part | Usage, digest: int) -> bytes | None:
        """Make room for a row, and give the prefix of the segment that it goes in. None means it is held."""
        seq = item.seq
        if seq < lane.count:
            if lane.digests is None:
                lane.digests = self.sink.held.of(self.row, lane.table)
            if seq not in lane.digests:
                return self._held_prefix(lane, seq)
            if lane.digests[seq] == digest or self._held_under_other_masks(lane, item):
                return None
            self._cut(seq, lane)
        while isinstance(item, Part) and self._unfinished and self._is_taken(item, digest):
            self._cut(seq, lane)
        lane.count = lane.ends[-1] = seq + 1
        return self._prefix

    def _is_taken(self, part: Part, digest: int) -> bool:
        """Check whether a killed pass left another part in its place, whose call or turn would outlive it."""
        differs = self._unfinished.get(part.seq, digest) != digest
        return differs and not held_text.holds_part(self.sink.house, self.row.segments[-1], part)

    def _cut(self, seq: int, *lanes: _RowSequence) -> None:
        """End the lanes before `seq`, and start a segment."""
        row = self.row
        for lane in lanes:
            lane.ends[:] = [min(end, seq) for end in lane.ends]
            lane.count = seq
        # A replay after a kill gets the same id, so it finds the half-written rows.
        copy = (row.ref, row.host, row.batch, row.source, row.family, row.project, row.folder, row.started)
        start = (row.segments[-1:], self._parts.count, self._usage.count)
        row.segments.append(xxh3_64_intdigest(msgspec.json.encode((copy, start))))
        row.part_ends.append(0)
        row.usage_ends.append(0)
        self._enter_last_segment()
        if self._parts in lanes:
            self._activity.note_cut()

    def _enter_last_segment(self) -> None:
        self._prefix = row_binary.segment_prefix(self.row)
        self._unfinished = self.sink.unfinished.digests(self.row.segments[-1])

    def _held_prefix(self, lane: _RowSequence, seq: int) -> bytes:
        """Return the prefix of the segment in which a current row belongs."""
        return row_binary.segment_prefix(self.row, lane.segment_index(seq))

    def _held_under_other_masks(self, lane: _RowSequence, item: Part | Usage) -> bool:
        if self._remask:
            return False
        segment = self.row.segments[lane.segment_index(item.seq)]
        if isinstance(item, Usage):  # A reader may make a response's id from text that has a secret in it.
            return self._has_masks and held_text.holds_usage(self.sink.house, segment, item)
        is_held = held_text.holds_part(self.sink.house, segment, item)
        self._has_masks |= is_held
        return is_held

    @cached_property
    def _held_calls(self) -> dict[int, int]:
        return self.sink.held.of(self.row, schema.CALLS)
