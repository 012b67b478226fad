"""The parts of one session that are in memory."""

from collections.abc import Collection
from dataclasses import dataclass, field

from memhouse_engine.base.parallel import both
from memhouse_engine.editors.kit.edits.diffs import FileChange
from memhouse_engine.house.house import House
from memhouse_engine.query.changes.records import Edit
from memhouse_engine.query.changes.window import edits_in, failed_checks_in
from memhouse_engine.query.sessions.parts import StoredPart, window
from memhouse_engine.query.sessions.session import Session

PAGE = 64
KEPT_PAGES = 32
KEPT_WHOLE = 8
PREVIEW_CHARACTERS = 6000
"""Characters of each part that come with its page. The rest is fetched if the part is shown open."""
MAX_LENGTH = 2_000_000
"""Characters of one part that are ever shown."""


@dataclass
class Fetched:
    parts: list[StoredPart]
    edits: dict[int, list[Edit]] = field(default_factory=dict)
    """By the `seq` of each call to an edit tool."""
    failed_checks: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class PageRequest:
    seqs: range
    whole: bool = False

    def fetch(self, house: House, session: Session) -> Fetched:
        clip = MAX_LENGTH if self.whole else PREVIEW_CHARACTERS
        parts = window(house, session, self.seqs.start, self.seqs.stop, clip=clip)
        if self.whole or not any(part.kind == "tool_call" for part in parts):
            return Fetched(parts)
        edits, failed = both(
            lambda: edits_in(house, session, self.seqs), lambda: failed_checks_in(house, session, self.seqs)
        )
        return Fetched(parts, edits, failed)


class NotLoaded(Exception):
    def __init__(self, want: PageRequest | None) -> None:
        self.want = want


class Pages:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.count = min(session.parts, max(session.part_ends, default=0))
        self._pages: dict[int, dict[int, StoredPart]] = {}
        self._whole: dict[int, StoredPart | None] = {}
        self._edits: dict[int, list[Edit]] = {}
        self._failed_checks: set[int] = set()

    def edits(self, part: StoredPart) -> list[FileChange]:
        """What a call to an edit tool asked for. Any other part has none."""
        return [edit.change for edit in self._edits.get(part.seq, [])] if part.kind == "tool_call" else []

    def has_failed(self, result: StoredPart) -> bool:
        """An edit or a check can fail with a result that is no error."""
        if edits := self._edits.get(result.call_seq):
            return not all(edit.applied for edit in edits)
        return result.is_error or result.call_seq in self._failed_checks

    def peek(self, seq: int) -> StoredPart | None:
        return self._pages.get(seq // PAGE, {}).get(seq)

    def part(self, seq: int) -> StoredPart | None:
        """None if the house does not have it."""
        if seq // PAGE not in self._pages:
            raise NotLoaded(self.lacking(seq, seq))
        return self.peek(seq)

    def whole(self, part: StoredPart) -> StoredPart:
        if len(part.text) < PREVIEW_CHARACTERS:
            return part
        if part.seq not in self._whole:
            raise NotLoaded(PageRequest(range(part.seq, part.seq + 1), whole=True))
        return self._whole[part.seq] or part

    def result_of(self, call: StoredPart) -> StoredPart | None:
        later = filter(None, map(self.peek, range(call.seq + 1, call.seq + PAGE)))
        return next((p for p in later if p.kind == "tool_result" and p.call_seq == call.seq), None)

    def call_of(self, result: StoredPart) -> StoredPart | None:
        call = self.peek(result.call_seq)
        return call if call and call.kind == "tool_call" and self.result_of(call) is result else None

    def lacking(self, first: int, last: int) -> PageRequest | None:
        """What is still to be fetched of these parts and a page either side."""
        numbers = range(max(first // PAGE - 1, 0), min(last + PAGE, self.count - 1) // PAGE + 1)
        missing = [number for number in numbers if number not in self._pages]
        return PageRequest(range(missing[0] * PAGE, (missing[-1] + 1) * PAGE)) if missing else None

    def store(self, want: PageRequest, fetched: Fetched, in_use: Collection[int]) -> None:
        """Makes room by dropping what is furthest away."""
        start = want.seqs.start
        parts = fetched.parts
        if want.whole:
            spare = sorted(self._whole.keys() - set(in_use), key=lambda seq: abs(seq - start))
            for seq in spare[KEPT_WHOLE:]:
                del self._whole[seq]
            self._whole[start] = next(iter(parts), None)
            return
        for seq in want.seqs[::PAGE]:
            self._pages[seq // PAGE] = {part.seq: part for part in parts if 0 <= part.seq - seq < PAGE}
        for number in sorted(self._pages, key=lambda number: abs(number - start // PAGE))[KEPT_PAGES:]:
            del self._pages[number]
        self._failed_checks = self._failed_checks.difference(want.seqs) | fetched.failed_checks
        edits = self._edits | fetched.edits
        self._edits = {seq: changes for seq, changes in edits.items() if seq // PAGE in self._pages}
