"""Where a session stands: its last task, its checks, and the edits that are not committed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from memhouse_engine.base.git import Git
from memhouse_engine.base.text import one_line, plural
from memhouse_engine.continuity.clones import GIT_SECONDS, is_folder
from memhouse_engine.continuity.document import Passage
from memhouse_engine.editors.kit.titles import is_filler
from memhouse_engine.house.activity import Turn
from memhouse_engine.house.house import House
from memhouse_engine.ingest.activity.calls import HOOK
from memhouse_engine.query.changes.records import (
    CheckRun,
    Commit,
    Edit,
    read_checks,
    read_commits,
    read_edits,
)
from memhouse_engine.query.changes.verdicts import Check, covers, standing
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.session import Key, Session

SHORT_ASK = 40
"""An ask with fewer characters, such as "do 2" or "go on", makes sense only with the turn before it."""
MAX_TASK_TURNS = 4
MAX_CHECKS = 4


@dataclass
class Work:
    """What a session and its subagents did, in order of time."""

    edits: list[Edit] = field(default_factory=list)
    """The applied edits in its own repository, without their diffs."""
    checks: list[CheckRun] = field(default_factory=list)
    """The checks that the session ran itself, so that each `seq` is its own."""
    commits: list[Commit] = field(default_factory=list)
    """Without one whose command never ended."""


def work_of(house: House, catalog: Catalog, sessions: Sequence[Session]) -> dict[Key, Work]:
    head_of = {
        member.key: session.key
        for session in sessions
        for member in (catalog.family(session).members if session.ref == session.family else [session])
    }
    members = [catalog.sessions[key] for key in head_of]
    found: dict[Key, Work] = defaultdict(Work)
    for edit in read_edits(house, members, "applied AND relative_path != ''", diffs=False):
        if edit.repository == edit.session.repository and not edit.relative_path.startswith(".git/"):
            found[head_of[edit.session.key]].edits.append(edit)
    for commit in read_commits(house, members, "outcome = 'passed'"):
        found[head_of[commit.session.key]].commits.append(commit)
    for check in read_checks(house, sessions):
        found[check.session.key].checks.append(check)
    return found


def last_task(turns: Sequence[Turn]) -> list[Turn]:
    """The last turn, with those before it that it only steers or continues."""
    task = list(turns[-1:])
    for turn in reversed(turns[-MAX_TASK_TURNS:-1]):
        leans_back = len(task[0].ask) < SHORT_ASK and (not is_finished(task[0]) or is_filler(task[0].ask))
        is_continued = leans_back and not is_finished(task[-1])
        if turn.outcome != "interrupted" and not is_continued:
            break
        task.insert(0, turn)
    return task


def is_finished(turn: Turn) -> bool:
    return turn.outcome == "answered"


def last_checks(checks: Sequence[Check], turns: Sequence[Turn]) -> list[Check]:
    """The latest few checks that stand, oldest first. One that a wider run then passed is left out."""
    seen = [check for check in checks if (check.command, check.outcome) != (HOOK, "unknown")]
    runs = standing(seen, strict_from=last_task(turns)[0].seq if turns else 0)
    kept = [run for at, run in enumerate(runs) if not any(_outdates(later, run) for later in runs[at + 1 :])]
    return kept[-MAX_CHECKS:]


def _outdates(later: Check, run: Check) -> bool:
    says_less = run.outcome == "unknown" and set(run.kinds) <= set(later.kinds)
    return later.outcome == "passed" and (says_less or covers(later, run))


def checks_passage(checks: Iterable[Check], edited_since: int) -> Passage:
    results = {"passed": "passed", "failed": "FAILED"}
    lines = (
        f"{results.get(check.outcome, 'result unknown')}: {one_line(check.command, 300)} (seq {check.seq})"
        for check in checks
    )
    label = f"({plural(edited_since, 'file')} changed after the last of these)" if edited_since else ""
    return Passage("check", "Last checks", label, "\n".join(lines))


def _still_there(edits: Iterable[Edit]) -> list[str]:
    """List the edited files, less those that were then moved or deleted, which were mostly scratch files."""
    last: dict[str, Edit] = {}
    for edit in edits:
        last.pop(edit.change.old_path, None)
        last[edit.change.path] = edit
    return [edit.relative_path for edit in last.values() if edit.change.kind != "delete"]


@dataclass
class WorkTrees:
    """Asks git which of a session's edits are not committed."""

    house: House
    catalog: Catalog
    clone: str | None
    """A clone of the sessions' repository on this machine."""
    _dirty: dict[str, set[str] | None] = field(default_factory=dict)

    def uncommitted(self, session: Session, work: Work, *, guess: bool = True) -> tuple[list[str], bool]:
        """The files, and whether that is certain. If the session's work tree is not here, it is a `guess`."""
        if not work.edits:
            return [], True
        local = self.catalog.local_copy(session)
        dirty = self._dirty_files(local.folder) if local else None
        if dirty is not None:
            return list(dict.fromkeys(e.relative_path for e in work.edits if e.relative_path in dirty)), True
        if not guess:
            return [], False
        late = [edit for edit in work.edits if not work.commits or edit.ts > work.commits[-1].ts]
        files = dict.fromkeys(_still_there(late))
        if files and self.clone:
            since = f"--since={late[-1].ts.isoformat()}"
            paths = [f":(top,literal){one_line(path, 1000)}" for path in files][:200]
            log = self._git(self.clone).optional(
                "log", "--all", since, "--format=", "--name-only", "--", *paths
            )
            for path in (log or "").split("\n"):
                files.pop(path, None)
        return list(files), False

    def _dirty_files(self, folder: str) -> set[str] | None:
        if folder not in self._dirty:
            options = ("--porcelain", "-z", "--untracked-files=all", "--no-renames")
            status = self._git(folder).optional("status", *options) if is_folder(folder) else None
            self._dirty[folder] = None if status is None else {entry[3:] for entry in status.split("\0")}
        return self._dirty[folder]

    def _git(self, folder: str) -> Git:
        return Git(folder, self.house.settings.env, GIT_SECONDS)
