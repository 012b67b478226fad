"""The earlier edits behind the lines that a hunk takes out."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from memhouse_engine.provenance.blame.attribution import FileAttribution
from memhouse_engine.provenance.blame.evidence import MIN_RUN, claims_on, strongest
from memhouse_engine.provenance.blame.git_diff import DiffLine
from memhouse_engine.provenance.blame.line_matcher import key_of, reflowed, weight_of
from memhouse_engine.provenance.blame.removals import Removals
from memhouse_engine.provenance.blame.repository import Nearness, Repository
from memhouse_engine.provenance.review.hunks import Hunk
from memhouse_engine.query.changes.records import Edit


def replaced_edits(
    repository: Repository, file: FileAttribution, hunks: Sequence[Hunk], base_time: datetime | None
) -> dict[Hunk, list[Edit]]:
    """A line that was only moved or reformatted is not replaced."""
    writers = _writers_at_base(repository, file, base_time) if base_time else {}
    within = _WithinRange(repository, file)
    return {
        hunk: list(dict.fromkeys([*filter(None, map(writers.get, hunk.removed)), *within.replaced_by(hunk)]))
        for hunk in hunks
    }


def _writers_at_base(
    repository: Repository, file: FileAttribution, base_time: datetime
) -> dict[DiffLine, Edit]:
    old = file.diff.sides["-"]
    earlier = [edit for edit in file.edits if edit.ts <= base_time]
    if not (earlier and any(line.changed for line in old.text.lines)):
        return {}
    kept = {
        line.key
        for line in reflowed([line for line in file.diff.sides["+"].text.lines if line.changed], old.text)
    }
    gone = {
        place: line.key
        for place, line in enumerate(old.text.lines)
        if line.changed and line.key in old.text.places and line.key not in kept
    }
    claims = claims_on(old.text, earlier, repository, file.diff.names) if gone else {}
    claimed = [place for place in gone if place in claims]
    removals = Removals(earlier if claimed else [], old.text)
    writers = {}
    for place in claimed:
        ours = [claim for claim in claims[place] if claim.same_file]
        if claim := strongest(removals.standing(ours, gone[place])):
            writers[old.lines[place]] = claim.edit
    return writers


class _WithinRange:
    """Lines that one session added and another replaced, both within the range, are in no diff of git's."""

    def __init__(self, repository: Repository, file: FileAttribution) -> None:
        self._in_diff = {key for side in file.diff.sides.values() for key in side.text.places}
        self._adders: dict[str, list[Edit]] = defaultdict(list)
        self._blocks: dict[Edit, dict[str, set[str]]] = {}
        for edit in file.edits:
            if repository.nearness(edit, file.diff.names) is Nearness.SAME_FILE:
                for line in edit.change.diff:
                    if line[0] == "+":
                        self._adders[key_of(line[1:])].append(edit)

    def replaced_by(self, hunk: Hunk) -> list[Edit]:
        found = []
        for edit in hunk.edits:
            removed_with = self._removed_with(edit)
            blocks = {id(keys): keys for line in hunk.added if (keys := removed_with.get(key_of(line.text)))}
            for key in sorted(set().union(*blocks.values()) - self._in_diff):
                adder = next((one for one in reversed(self._adders.get(key, ())) if one.ts < edit.ts), None)
                if adder and adder.session.conversation != edit.session.conversation:
                    found.append(adder)
        return found

    def _removed_with(self, edit: Edit) -> dict[str, set[str]]:
        """By each line that an edit added, the distinctive lines that it removed in the same place."""
        if edit not in self._blocks:
            self._blocks[edit] = {}
            for _, group in groupby(edit.change.diff, key=lambda line: line[0] in "+-"):
                block = [(line[0], key_of(line[1:])) for line in group]
                removed = {key for sign, key in block if sign == "-" and weight_of(key) >= MIN_RUN // 2}
                self._blocks[edit] |= {key: removed for sign, key in block if sign == "+" and weight_of(key)}
        return self._blocks[edit]
