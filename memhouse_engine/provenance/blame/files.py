"""The session behind each line of a file."""

import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from memhouse_engine.base.text import plural
from memhouse_engine.editors.kit.edits.diffs import lines_of, shortened
from memhouse_engine.errors import MemhouseError
from memhouse_engine.provenance.blame.attribution import SAME_SITTING
from memhouse_engine.provenance.blame.authors import Author
from memhouse_engine.provenance.blame.candidates import candidate_edits
from memhouse_engine.provenance.blame.evidence import CLOCK_SKEW, Claim, claims_on, repeats, strays, strongest
from memhouse_engine.provenance.blame.git import Checkout, LineHistory
from memhouse_engine.provenance.blame.line_matcher import Line, Text, is_trivial, key_of, weight_of
from memhouse_engine.provenance.blame.mentions import seen_before
from memhouse_engine.provenance.blame.removals import Removals
from memhouse_engine.provenance.blame.repository import Nearness, Repository
from memhouse_engine.provenance.selection import Selection
from memhouse_engine.query.changes.records import Edit

MAX_BYTES = 4 << 20
_NEIGHBOURS = 2
"""Lines either side that are looked up too."""
_MAX_REWRITES = 12
"""For this many writes of the whole file, the house is asked what their sessions had read of it."""
_LINE_NUMBER = re.compile(r"^ *\d+(?:→|\t| ?\||:)", re.MULTILINE)
_MIN_COPY = 400
"""Minimum letters and digits to credit a block that is still in the file where it was written."""
_MAX_MOVED_BLOCKS = 30
"""For this many blocks from other files, git is asked whether they are rare."""


def read_lines(path: Path, shown: str) -> list[str]:
    if path.is_dir():
        raise MemhouseError(
            f"{shown} is a folder.", "Name a file, or try `memhouse-tui search wrote:FOLDER`."
        )
    if not path.is_file():
        remedy = (
            "For a file that is gone, `memhouse-tui search wrote:NAME` lists the sessions that changed it."
        )
        raise MemhouseError(f"There is no file {shown}.", remedy)
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if b"\0" in data[:8000]:
        raise MemhouseError(f"{shown} is a binary file, so it has no lines to blame.")
    if len(data) > MAX_BYTES:
        remedy = "`memhouse-tui search wrote:NAME` lists the sessions that changed it."
        raise MemhouseError(f"{shown} is over {MAX_BYTES >> 20} MB, which is too large to blame.", remedy)
    return lines_of(data.decode("utf-8-sig", errors="replace"))


@dataclass
class Verdict:
    claim: Claim
    by_neighbour: bool = False
    """The line itself is too trivial to tell."""


class FileBlame:
    """Works out who wrote the lines `wanted`, which are numbered from 1."""

    def __init__(self, selection: Selection, path: Path, lines: Sequence[str], wanted: range) -> None:
        self.selection = selection
        self.house = house = selection.house
        self.path = path
        self.wanted = wanted
        self.lines = [_cell_line(line) for line in lines] if path.suffix == ".ipynb" else lines
        self.keys = {number: key_of(line) for number, line in enumerate(self.lines, 1)}
        self._numbers = [number for number, key in self.keys.items() if key]
        self._text = Text([Line(self.keys[number]) for number in self._numbers])
        self.nontrivial = [number for number, key in self.keys.items() if not is_trivial(key)]
        start = max(bisect_left(self.nontrivial, wanted.start) - _NEIGHBOURS, 0)
        self.nearby = self.nontrivial[start : bisect_left(self.nontrivial, wanted.stop) + _NEIGHBOURS]
        checkout = Checkout.around(path.parent, house.settings.env)
        self.checkout = checkout if checkout and path.is_relative_to(checkout.root) else None
        self.repository = Repository.at(house, self.checkout.root if self.checkout else path.parent)
        name = path.relative_to(self.repository.root).as_posix()
        self.history = LineHistory({}, set())
        if self.checkout and self.nearby:
            numbers = (*self.nearby, *wanted)
            self.history = self.checkout.line_history(name, min(numbers), max(numbers))
        self.names = {name, *self.history.names}
        self.edits: list[Edit] = []
        self._keys_in = cache(_keys_in)
        self._local_file = cache(self.repository.local_file)
        self._seen: dict[Edit, set[str]] = {}
        """By a write of the whole file, the lines that its session had read there."""
        self._holders: dict[range, int] = {}
        """By a block from another file, how many files have it."""

    def _look_up(self) -> list[Edit]:
        lines = [self.lines[number - 1] for number in self.nearby]
        times = [commit.committed for number in self.nearby if (commit := self.history.commits.get(number))]
        is_settled = times and len(times) == len(lines) and len(self.wanted) < len(self.lines)
        until = max(times) + CLOCK_SKEW if is_settled else None
        return candidate_edits(self.selection, self.repository, self.names, lines, until)

    def verdicts(self) -> dict[int, Verdict]:
        """By line number, for the lines that a session wrote."""
        self.edits = self._look_up()
        while former := self.repository.former_names(self.names, self.edits):
            self.names |= former
            self.edits = self._look_up()
        numbers = self._numbers
        text = self._text
        claims = claims_on(text, self.edits, self.repository, self.names)
        by_number = {numbers[place]: found for place, found in claims.items()}
        removals = Removals(self.edits, text)
        writers = {}
        for number in self.nearby:
            possible = [claim for claim in by_number.get(number, ()) if self._may_have_written(claim, number)]
            if claim := self._writer(removals.standing(possible, self.keys[number]), number):
                writers[number] = claim
        for place in strays({bisect_left(numbers, number): claim for number, claim in writers.items()}):
            del writers[numbers[place]]
        verdicts = {}
        for number in self.wanted:
            if number in writers:
                verdicts[number] = Verdict(writers[number])
            elif verdict := self._of_trivial(number, by_number.get(number, []), writers):
                verdicts[number] = verdict
        return verdicts

    def _writer(self, claims: list[Claim], number: int) -> Claim | None:
        while claim := strongest(claims):
            was_moved = not claims[0].same_file and not self._is_copy(claims[0], number)
            if was_moved and repeats(claim, claims[0]):
                return claims[0]
            if not self._had_read(claim.edit, number):
                return claim
            claims = [other for other in claims if other is not claim]
        return None

    def _had_read(self, edit: Edit, number: int) -> bool:
        """Whether an edit that gave the whole file only kept a line that its session had found there."""
        if edit.change.whole and edit not in self._seen and len(self._seen) < _MAX_REWRITES:
            outputs = seen_before(self.house, edit.session, edit.seq, edit.change.path.rpartition("/")[2])
            self._seen[edit] = set(map(key_of, lines_of(_LINE_NUMBER.sub("", "\n".join(outputs)))))
        return self.keys[number] in self._seen.get(edit, ())

    def _may_have_written(self, claim: Claim, number: int) -> bool:
        if commit := self.history.commits.get(number):
            if not claim.precedes(commit.committed):
                return False
            # Text that the file has several times was written again, if the edit is far older than the line.
            is_old = claim.edit.ts < commit.authored - SAME_SITTING and not claim.edit.session.ts_estimated
            if is_old and all(len(self._text.places.get(line.key, ())) != 1 for line in claim.run.lines):
                return False
        return claim.same_file or self._is_rare_block(claim, number)

    def _is_rare_block(self, claim: Claim, number: int) -> bool:
        """Whether text from another file was moved or copied here. Code in a plan is only a proposal."""
        is_copy = self._is_copy(claim, number)
        if not claim.edit.change.path.endswith(self.path.suffix) or (
            is_copy and claim.run.weight < _MIN_COPY
        ):
            return False
        places = claim.run.places
        if places not in self._holders and len(self._holders) < _MAX_MOVED_BLOCKS:
            block = [self.lines[self._numbers[place] - 1] for place in places]
            longest = [line[:200] for line in sorted(block, key=weight_of)[-3:]]
            self._holders[places] = self.checkout.files_with_all(longest) if self.checkout else 1
        return places in self._holders and self._holders[places] <= 1 + is_copy

    def _is_copy(self, claim: Claim, number: int) -> bool:
        """Whether the line is still in the other file, where it was written."""
        source = None if claim.same_file else self._local_file(claim.edit.change.path)
        return source is not None and source != self.path and self.keys[number] in self._keys_in(source)

    def _of_trivial(self, number: int, claims: list[Claim], writers: dict[int, Claim]) -> Verdict | None:
        """The writer of the line above or below if its edit has this line too, or else if its commit has."""
        if not is_trivial(self.keys[number]):
            return None
        index = bisect_left(self.nontrivial, number)
        neighbours = self.nontrivial[max(index - 1, 0) : index + 1]
        for claim in claims:
            if any(
                neighbour in writers and writers[neighbour].edit is claim.edit for neighbour in neighbours
            ):
                return Verdict(claim)
        opens = self.keys[number].endswith((":", "{", "(", "["))
        commits = self.history.commits
        together = [one for one in neighbours if commits.get(one) == commits.get(number)]
        # Next to a line of the same commit that no session wrote, it is as likely to be that writer's.
        if not together or not all(one in writers for one in together):
            return None
        return Verdict(writers[together[-1 if opens else 0]], by_neighbour=True)

    def authors(self, verdicts: Mapping[int, Verdict], *, by_edit: bool) -> list[Author]:
        """One for each session or, with `by_edit`, for each of its edits."""
        groups: dict[object, list[int]] = defaultdict(list)
        for number, verdict in verdicts.items():
            edit = verdict.claim.edit
            conversation = edit.session.conversation
            groups[(conversation, edit.session.ref, edit.seq) if by_edit else conversation].append(number)
        authors = [self._author(numbers, verdicts) for numbers in groups.values()]
        nontrivial = set(self.nontrivial)
        return sorted(
            authors, key=lambda one: (len(nontrivial.intersection(one.lines)), one.ts), reverse=True
        )

    def _author(self, numbers: list[int], verdicts: Mapping[int, Verdict]) -> Author:
        """It is cited at the edit that wrote most of the lines."""
        by_edit = defaultdict(list)
        for number in numbers:
            by_edit[verdicts[number].claim.edit].append(number)
        most = max(by_edit.values(), key=len)
        number = min(most, key=lambda number: verdicts[number].by_neighbour)
        edit = verdicts[number].claim.edit
        how = self._how(verdicts[number], number)
        code = [self.lines[number - 1] for number in most]
        if len(by_edit) > 1:
            how = f"{plural(len(by_edit), 'edit')} of its own added these lines"
        return Author(edit.session, edit.seq, edit.ts, how, numbers, self.path.name, code)

    def _how(self, verdict: Verdict, number: int) -> str:
        claim = verdict.claim
        change = claim.edit.change
        if verdict.by_neighbour:
            return "too trivial to match; its edit added the neighbouring line"
        if claim.partial:
            return "its edit changed a part of the line"
        how = "it wrote the whole file" if change.whole else "its edit added this text"
        written_in = shortened(change.path, claim.edit.session.folder)
        if self._is_copy(claim, number):
            return f"it wrote the same block in {written_in}"
        if not f"/{change.path}".endswith(f"/{self.path.name}") or not claim.same_file:
            return f"it wrote this text in {written_in}, since moved or renamed"
        return how if claim.nearness is Nearness.SAME_FILE else f"{how}, at {change.path}"

    def other_editors(self, authors: Sequence[Author], verdicts: Mapping[int, Verdict]) -> list[Author]:
        """The sessions that changed the file but have no line left in it, the latest first."""
        listed = {author.session.conversation for author in authors}
        paths = {verdict.claim.edit.change.path for verdict in verdicts.values() if verdict.claim.same_file}
        others = []
        for edit in reversed(self.edits):
            conversation = edit.session.conversation
            nearness = self.repository.nearness(edit, self.names)
            if conversation not in listed and (nearness is Nearness.SAME_FILE or edit.change.path in paths):
                listed.add(conversation)
                how = "it changed the file, but none of the present lines is its own"
                others.append(Author(edit.session, edit.seq, edit.ts, how))
        return others


def _keys_in(path: Path) -> set[str]:
    with suppress(MemhouseError, OSError):
        return set(map(key_of, read_lines(path, path.name)))
    return set()


def _cell_line(line: str) -> str:
    """A notebook keeps each line of a cell as a JSON string."""
    with suppress(ValueError):
        if line.lstrip().startswith('"'):
            return str(json.loads(line.strip().removesuffix(",")))
    return line
