"""The checks that ran on a hunk's code: after its last edit, in its checkout, and before other work began."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from memhouse_engine.base.repositories import normalized_path
from memhouse_engine.house.rows import to_millis
from memhouse_engine.provenance.blame.ranges import Changeset
from memhouse_engine.provenance.review.hunks import Hunk
from memhouse_engine.provenance.selection import Selection
from memhouse_engine.query.changes.records import CheckRun, Edit, read_checks, read_edits, strings
from memhouse_engine.query.changes.verdicts import standing
from memhouse_engine.query.sessions.session import Key, Session

_FOR_THE_PARENT = re.compile(r"/(?:build|tests?|e2e|spec)$")
"""A check that runs in such a folder is of the code around it."""
_GIT_BASH_DRIVE = re.compile(r"^/([a-z])/")


def add_checks(selection: Selection, changeset: Changeset, hunks: Sequence[Hunk]) -> None:
    """A check counts if a subagent ran it, or a session that edited nothing, in the same place."""
    written = [hunk for hunk in hunks if hunk.edits]
    if not written:
        return
    authors = {edit.session.conversation for hunk in written for edit in hunk.edits}
    heads = [one.head for one in selection.catalog.families.values() if one.head.conversation in authors]
    places = set(map(_place, heads))
    house = selection.house
    until = changeset.period.until
    start = min(edit.ts for hunk in written for edit in hunk.edits)
    selection.sessions(
        f"folder IN {strings({head.folder for head in heads})}"
        f" AND host IN {strings({head.host for head in heads})}"
        f" AND branch IN {strings({head.branch for head in heads})}"
        f" AND toUnixTimestamp64Milli(ended) >= {to_millis(start)}"
        + (f" AND toUnixTimestamp64Milli(started) <= {to_millis(until)}" if until else "")
    )
    nearby = [
        session
        for session in selection.catalog.sessions.values()
        if session.conversation in authors or (session.ended >= start and _place(session) in places)
    ]
    ends = _ends(read_edits(house, nearby, "applied", diffs=False), changeset, written)
    runs = [
        run
        for run in read_checks(house, nearby)
        if (end := ends.get(run.session.conversation, None if run.session.conversation in authors else until))
        is None
        or run.ts < end
    ]
    found: dict[Edit, list[CheckRun]] = {}
    for hunk in written:
        last = max(hunk.edits, key=lambda edit: (edit.ts, edit.seq))
        if last not in found:
            found[last] = standing(
                [run for run in runs if _follows(run, last, authors) and _covers(run, last)]
            )
        hunk.checks = found[last]
    _add_repairs(written)


def _add_repairs(hunks: Sequence[Hunk]) -> None:
    """A failure is put right if another session went on with the file, and the same command then passed."""
    passes: dict[tuple[str, str], CheckRun] = {}
    for hunk in hunks:
        for run in hunk.checks:
            key = (hunk.file.path, run.command)
            if run.outcome == "passed" and (key not in passes or passes[key].ts < run.ts):
                passes[key] = run
    for hunk in hunks:
        failures = [run for run in hunk.checks if run.outcome == "failed"]
        pairs = ((failure, passes.get((hunk.file.path, failure.command))) for failure in failures)
        later = [passed for failure, passed in pairs if passed and passed.ts > failure.ts]
        hunk.checks = standing([*hunk.checks, *later])


def _place(session: Session) -> tuple[str, ...]:
    return session.owner, session.host, session.folder, session.branch


def _ends(edits: Iterable[Edit], changeset: Changeset, hunks: Sequence[Hunk]) -> dict[Key, datetime]:
    """When each conversation went on to edit code that is not under review. Later checks are of that."""
    last_turns: dict[Key, list[datetime | None]] = defaultdict(list)
    for hunk in hunks:
        if hunk.prompt:
            last_turns[hunk.edits[0].session.conversation].append(hunk.prompt.until)
    finished = {
        key: None if None in untils else max(filter(None, untils)) for key, untils in last_turns.items()
    }
    committed = changeset.tip.committed if changeset.tip else None
    names = {posixpath.basename(file.path) for file in changeset.files}
    ends: dict[Key, datetime] = {}
    for edit in edits:
        conversation = edit.session.conversation
        end = finished.get(conversation)
        is_elsewhere = end and edit.ts > end and posixpath.basename(edit.change.path) not in names
        is_other_work = conversation not in finished or is_elsewhere or (committed and edit.ts > committed)
        if is_other_work and _is_in_checkout(edit):
            ends.setdefault(conversation, edit.ts)
    return ends


def _is_in_checkout(edit: Edit) -> bool:
    """A note or a pull request's text in a temporary folder changes nothing that is checked."""
    return bool(edit.relative_path) or _plain(edit.change.path).startswith(_plain(edit.session.folder) + "/")


def _follows(run: CheckRun, edit: Edit, authors: set[Key]) -> bool:
    if run.session.key == edit.session.key:
        return run.seq >= edit.seq
    conversation = run.session.conversation
    only_checked = conversation not in authors and _place(run.session) == _place(edit.session)
    return (conversation == edit.session.conversation or only_checked) and run.ts > edit.ts


def _covers(run: CheckRun, edit: Edit) -> bool:
    """A check that changes into a folder is taken to be of that folder."""
    start = _plain(run.session.folder)
    folder = _FOR_THE_PARENT.sub("", _plain(run.folder))
    path = _plain(edit.change.path)
    inner = folder.removeprefix(start)
    return folder == start or path.startswith(f"{folder}/") or (inner != folder and f"{inner}/" in path)


def _plain(path: str) -> str:
    return normalized_path(_GIT_BASH_DRIVE.sub(r"\1:/", path))
