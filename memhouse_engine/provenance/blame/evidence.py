"""Weighing the evidence that an edit wrote a line, and choosing between edits that both may have."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from memhouse_engine.provenance.blame.line_matcher import (
    Run,
    Text,
    completed,
    is_trivial,
    reflowed,
    runs_of,
    side,
    weight_of,
)
from memhouse_engine.provenance.blame.repository import Nearness, Repository
from memhouse_engine.query.changes.records import Edit

# Minimum matching letters and digits.
MIN_RUN = 20
"""To credit an edit to the same file. Less counts only if most of the rest of the edit is there too."""
_MIN_WHOLE_EDITS = 30
_MIN_ANY_LINES = 120
"""To take a file with the same path in an unidentified folder for this one: of whole edits, or of any."""
_MIN_MOVED = 50
_MIN_MOVED_FROM_ELSEWHERE = 120
"""To credit a block from another file: if it is in this repository or is most of its edit, and if not."""
CLOCK_SKEW = timedelta(minutes=2)


@dataclass(slots=True)
class Claim:
    """That an edit holds one line of the text."""

    edit: Edit
    run: Run
    nearness: Nearness
    same_file: bool
    """By its path, or by how much of the text was written there."""
    partial: bool
    mostly_there: bool
    """At least half of what the edit changed is in the text."""

    def precedes(self, moment: datetime) -> bool:
        """Code cannot have been written after it was committed."""
        return self.edit.session.ts_estimated or self.edit.ts <= moment + CLOCK_SKEW


def claims_on(
    text: Text,
    edits: Sequence[Edit],
    repository: Repository,
    names: set[str],
    *,
    sign: str = "+",
    earlier: Collection[str] = (),
) -> dict[int, list[Claim]]:
    """By place in the text, in order of time: the edits that added the line or, with `-`, removed it."""
    known = set(earlier)
    found = []
    any_lines: dict[str, set[int]] = defaultdict(set)
    whole_edits: dict[str, set[int]] = defaultdict(set)
    for edit in edits:
        near = repository.nearness(edit, names)
        if near is Nearness.FOREIGN:
            continue
        if near >= Nearness.SAME_PATH:
            lines = completed(edit.change, sign, text, known)
            known.update(line.key for line in lines)
        else:
            lines = side(edit.change.diff, sign)
        lines = reflowed(lines, text)
        if runs := runs_of(lines, text):
            there = sum(weight_of(line.key) for run in runs for line in run.lines if line.changed)
            mostly_there = 2 * there >= sum(weight_of(line.key) for line in lines if line.changed)
            places = [place for run in runs for place in run.places]
            any_lines[edit.change.path].update(places)
            whole_edits[edit.change.path].update(places if mostly_there else ())
            found.append((edit, near, runs, mostly_there))
    proven = {
        path
        for path, places in any_lines.items()
        if _weight(text, places) >= _MIN_ANY_LINES or _weight(text, whole_edits[path]) >= _MIN_WHOLE_EDITS
    }
    claims = defaultdict(list)
    for edit, near, runs, mostly_there in found:
        same_file = near is Nearness.SAME_FILE or (near is Nearness.SAME_PATH and edit.change.path in proven)
        least = _MIN_MOVED if mostly_there or near is Nearness.SAME_REPOSITORY else _MIN_MOVED_FROM_ELSEWHERE
        for run in runs:
            if (mostly_there or run.weight >= MIN_RUN) if same_file else _is_block(run, least):
                for place, line in zip(run.places, run.lines, strict=True):
                    if line.changed:
                        claims[place].append(Claim(edit, run, near, same_file, line.partial, mostly_there))
    return claims


def _is_block(run: Run, least: int) -> bool:
    written = [line.key for line in run.lines if line.changed and not is_trivial(line.key)]
    return len(written) > 1 and sum(map(weight_of, written)) >= least


def _weight(text: Text, places: Collection[int]) -> int:
    return sum(text.weights[place] for place in places)


def strongest(claims: Sequence[Claim]) -> Claim | None:
    """Of claims in order of time, the latest whose surroundings match about as well as any."""
    claims = [claim for claim in claims if claim.same_file] or claims
    claims = [claim for claim in claims if claim is claims[0] or not repeats(claim, claims[0])]
    best = max((claim.run.weight for claim in claims), default=0)
    return next((claim for claim in reversed(claims) if 2 * claim.run.weight > best), None)


def strays(chosen: Mapping[int, Claim]) -> list[int]:
    """Of the claims chosen by place, those whose run went mostly to other sessions' edits.

    Such a run is boilerplate that its edit wrote somewhere else, and that differs here by a line or two.
    """

    def is_stray(claim: Claim) -> bool:
        balance = 0
        for place, line in zip(claim.run.places, claim.run.lines, strict=True):
            if line.changed and (winner := chosen.get(place)):
                is_own = winner.edit.session.family == claim.edit.session.family
                balance += weight_of(line.key) * (1 if is_own else -1)
        return balance < 0

    by_run = {id(claim.run): claim for claim in chosen.values()}
    lost = {key for key, claim in by_run.items() if is_stray(claim)}
    return [place for place, claim in chosen.items() if id(claim.run) in lost]


def repeats(claim: Claim, first: Claim) -> bool:
    """Writing a whole file does not make one's own the lines that someone else had written already."""
    certain = first.nearness is Nearness.SAME_FILE or first.mostly_there
    return claim.edit.change.whole and (certain or 2 * first.run.weight > claim.run.weight)
