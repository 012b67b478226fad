"""From an error to its fix: the sessions in which the command that printed it later passed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from memhouse_engine.base.parallel import both
from memhouse_engine.base.text import fold, one_line
from memhouse_engine.editors.kit.edits.checks import reported
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.segments import live_rows
from memhouse_engine.query.changes.records import CheckRun, read_checks, read_commits, read_edits
from memhouse_engine.query.recall.evidence import PartText, TurnMatch, read_parts
from memhouse_engine.query.recall.proximity import Matcher
from memhouse_engine.query.recall.shortlist import PartKind
from memhouse_engine.query.sessions.loader import cut
from memhouse_engine.query.sessions.part_keys import SETTINGS
from memhouse_engine.query.sessions.session import Key, Session

MIN_COVERAGE = 0.6
MIN_ORDER = 0.4
"""A part shows the error if it has this much of its words, and of its pairs of neighbouring words."""
MIN_TYPED_ORDER = 0.6
MIN_FAILURES = 0.5
"""Typed words are a subject, and no error, unless this share of the outputs that show them are failures."""
SHARE_OF_BEST = 0.8
"""It must also come this near to the best match, since different errors share much of their wording."""
SIGHTINGS_READ = 12
"""Of one session."""
LATE_OUTPUT = 8
"""A check's output may come this many parts after its call, when the agent polls for it."""
MAX_FILES = 20

_NAMES_AN_ERROR = re.compile(r"(?i:error|exception|panic|fatal)\]?:|\b(?:ERROR|FATAL)\b")


@dataclass(eq=False)
class Occurrence:
    """A part that shows the error: a tool's output, or a prompt into which the user pasted it."""

    source: TurnMatch
    part: PartText


@dataclass
class Fix:
    files: list[str]
    """Those changed between the failure and the pass."""
    command: str
    """The one that passed."""
    commit: str | None
    """The hash of the first commit after those changes."""
    source: TurnMatch
    """The turn in which the command passed. Its conclusion explains the fix."""
    seq: int


def occurrences(
    house: House, turns: Sequence[TurnMatch], matcher: Matcher, *, pasted: bool
) -> list[Occurrence]:
    """Find where the question was printed, in each session's order."""
    kinds = {PartKind.OUTPUT, PartKind.FAILURE} | ({PartKind.PROMPT} if pasted else set())
    best = max((part.coverage for turn in turns for part in turn.parts if part.kind in kinds), default=0)
    likely: dict[Key, list[tuple[int, TurnMatch]]] = defaultdict(list)
    for turn in turns:
        for part in turn.parts:
            if part.coverage >= max(MIN_COVERAGE, best * SHARE_OF_BEST) and part.kind in kinds:
                likely[turn.within.key].append((part.seq, turn))
    wanted = []
    for found in likely.values():
        found.sort(key=lambda each: each[0])
        del found[SIGHTINGS_READ // 2 : -SIGHTINGS_READ // 2]
        wanted += found
    texts = read_parts(house, [(turn.within, seq) for seq, turn in wanted], matcher.rarest_first)
    read = [Occurrence(turn, text) for seq, turn in wanted if (text := texts.get((turn.within.key, seq)))]
    shown = {each: each.part.text if pasted else _lines_with(matcher, each.part.text) for each in read}
    orders = {each: matcher.match(text).order for each, text in shown.items()}
    least = max(MIN_ORDER if pasted else MIN_TYPED_ORDER, max(orders.values(), default=0) * SHARE_OF_BEST**2)
    seen = [each for each in read if orders[each] >= least]
    if pasted:
        return seen
    failures = sum(_is_failure(each.part, shown[each]) for each in seen)
    return seen if failures >= len(seen) * MIN_FAILURES else []


def _lines_with(matcher: Matcher, output: str) -> str:
    """Keep the lines that have the rarest word. An error that is typed is one line."""
    lines = zip(output.split("\n"), fold(output).split("\n"), strict=True)
    return "\n".join(line for line, folded in lines if matcher.rarest_first[0] in folded)


def _is_failure(output: PartText, lines: str) -> bool:
    return output.is_error or bool(_NAMES_AN_ERROR.search(lines)) or reported(output.text) == "failed"


def fixes(house: House, seen: Iterable[Occurrence]) -> list[Fix]:
    """Find in each session the first pass, after the error, of the command that had failed."""
    by_session: dict[Key, list[Occurrence]] = defaultdict(list)
    for occurrence in seen:
        by_session[occurrence.source.within.key].append(occurrence)
    sessions = [some[0].source.within for some in by_session.values()]
    checks: dict[Key, list[CheckRun]] = defaultdict(list)
    for check in read_checks(house, sessions):
        checks[check.session.key].append(check)
    passes = [one for key, some in by_session.items() if (one := _passed(house, some, checks[key]))]
    mended = [each.occurrence.source.within for each in passes]
    edits, commits = both(lambda: read_edits(house, mended, diffs=False), lambda: read_commits(house, mended))
    found = []
    for each in passes:
        session = each.occurrence.source.within
        between = range(each.occurrence.part.seq, each.seq)
        changed = [e for e in edits if e.session.key == session.key and e.applied and e.seq in between]
        if not changed and not each.is_same_command:
            continue
        files = dict.fromkeys(e.relative_path or e.change.path for e in changed)
        later = (
            c.hash for c in commits if changed and c.session.key == session.key and c.seq > changed[-1].seq
        )
        source = each.occurrence.source
        while source.after and source.after.turn.seq <= each.seq:
            source = source.after
        found.append(Fix(list(files)[:MAX_FILES], each.command, next(later, None) or None, source, each.seq))
    return found


@dataclass
class _Pass:
    occurrence: Occurrence
    seq: int
    command: str
    is_same_command: bool
    """If not, it is a check of the same kind, which proves a fix only after some change."""


def _passed(house: House, seen: list[Occurrence], checks: list[CheckRun]) -> _Pass | None:
    printing = {occurrence.part.call_seq for occurrence in seen}
    for occurrence in seen:
        part = occurrence.part
        later = [c for c in checks if c.seq > part.seq and c.outcome == "passed" and c.seq not in printing]
        if part.role == "user":
            later = [check for check in later if check.seq <= occurrence.source.turn.last_seq]
            if later:
                return _Pass(occurrence, later[-1].seq, later[-1].command, is_same_command=False)
            continue
        earlier = [c for c in checks if c.seq == part.call_seq or part.seq - LATE_OUTPUT <= c.seq < part.seq]
        if failed := next((check for check in reversed(earlier) if check.outcome == "failed"), None):
            for check in later:
                is_same = check.command == failed.command
                is_soon_after = seen[-1].part.seq < check.seq <= occurrence.source.turn.last_seq
                if is_same or (is_soon_after and set(failed.kinds) <= set(check.kinds)):
                    return _Pass(occurrence, check.seq, check.command, is_same)
    failure = next((occurrence for occurrence in reversed(seen) if occurrence.part.is_error), None)
    if failure and (rerun := _rerun(house, failure.source.within, failure.part)):
        return _Pass(failure, *rerun, is_same_command=True)
    return None


def _rerun(house: House, session: Session, failure: PartText) -> tuple[int, str] | None:
    """Find the first call after a failure that has the same shell command and did not fail."""
    calls = f"{house.table(schema.CALLS, session.owner)} WHERE {live_rows(session.live)}"
    command = (
        "coalesce(nullIf(JSONExtractString(arguments, 'command'), ''), JSONExtractString(arguments, 'cmd'))"
    )
    sql = (
        f"WITH {command} AS command SELECT seq, {cut('command', 500)} FROM {calls}"
        f" AND seq > {failure.seq:d} AND command != ''"
        f" AND command IN (SELECT {command} FROM {calls} AND seq = {failure.call_seq:d})"
        f" AND seq IN (SELECT call_seq FROM {calls} AND is_result AND NOT is_error) ORDER BY seq LIMIT 1"
    )
    rows = house.client.rows(tuple[int, str], sql, settings=SETTINGS)
    return next(((seq, one_line(text, 500)) for seq, text in rows), None)
