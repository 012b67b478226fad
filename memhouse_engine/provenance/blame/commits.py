"""The sessions behind some commits: those whose edits they hold, and those that ran `git commit`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from memhouse_engine.base.text import plural
from memhouse_engine.provenance.blame.attribution import SAME_SITTING, Attributor, FileAttribution
from memhouse_engine.provenance.blame.authors import Author
from memhouse_engine.provenance.blame.evidence import CLOCK_SKEW, MIN_RUN
from memhouse_engine.provenance.blame.git import GitCommit
from memhouse_engine.provenance.blame.line_matcher import weight_of
from memhouse_engine.provenance.blame.mentions import parts_mentioning
from memhouse_engine.provenance.blame.pull_requests import NUMBER_IN_SUBJECT, workers_on
from memhouse_engine.provenance.blame.ranges import Changeset
from memhouse_engine.provenance.blame.repository import Repository
from memhouse_engine.provenance.selection import Selection
from memhouse_engine.query.changes.records import Commit, Edit, strings
from memhouse_engine.query.changes.summary import MIN_HASH_LENGTH, hash_condition, same_hash
from memhouse_engine.query.sessions.parts import window
from memhouse_engine.query.sessions.session import Key

_COMMAND_TIME = timedelta(minutes=15)
"""From asking for `git commit` to the commit's own time: the user's approval, and hooks."""
_MIN_CALL = timedelta(seconds=10)
_MAX_CALL = timedelta(hours=1)
_CHANCE_SHARE = 0.1
"""Any two changes to a file may have this share of their lines in common."""
_MAX_SUBJECT = 200


@dataclass
class _Contribution:
    lines: Counter[Edit] = field(default_factory=Counter)
    commits: list[Commit] = field(default_factory=list)
    has_fresh_edit: bool = False
    """The commits hold most of an edit that it made shortly before."""

    @property
    def count(self) -> int:
        return self.lines.total()


def _subjects(commit: GitCommit) -> list[str]:
    """Its subject, and last that without the number which a squash has added."""
    return list(dict.fromkeys([commit.subject, NUMBER_IN_SUBJECT.sub("", commit.subject)]))


def made_by(
    selection: Selection, repository: Repository, commits: Sequence[GitCommit]
) -> dict[str, list[Commit]]:
    """By hash, the calls that made each commit. A rebase changes the hash, but keeps the subject and time."""
    subjects = strings({subject for commit in commits for subject in _subjects(commit)})
    where = f"{hash_condition(commit.hash for commit in commits)} OR subject IN {subjects}"
    by_key = defaultdict(list)
    for call in selection.commits(where):
        if repository.may_hold(call.session):
            by_key[call.hash[:MIN_HASH_LENGTH]].append(call)
            by_key[call.subject].append(call)

    def is_rebased(call: Commit, commit: GitCommit) -> bool:
        at_that_time = -CLOCK_SKEW <= commit.authored - call.ts <= _COMMAND_TIME
        is_distinctive = repository.scope.holds(call.session) and weight_of(call.subject) >= MIN_RUN
        return bool(call.subject) and (
            at_that_time or (is_distinctive and call.ts <= commit.committed + CLOCK_SKEW)
        )

    return {
        commit.hash: [
            call for call in by_key[commit.hash[:MIN_HASH_LENGTH]] if same_hash(call.hash, commit.hash)
        ]
        or [call for subject in _subjects(commit) for call in by_key[subject] if is_rebased(call, commit)]
        for commit in commits
    }


class CommitBlame:
    def __init__(self, selection: Selection, changeset: Changeset, repository: Repository) -> None:
        self.selection = selection
        self.changeset = changeset
        self.repository = repository
        self.attributor = Attributor(repository, changeset.period)
        self.contributions: dict[Key, _Contribution] = defaultdict(_Contribution)
        self.total = 0
        """The lines that are added or removed, without the trivial ones."""

    def authors(self) -> list[Author]:
        """Those who wrote it by their share of its lines, and then whoever only committed it."""
        for file in self.attributor.attribute(self.selection, self.changeset.files):
            self._count(file)
        for calls in made_by(self.selection, self.repository, self.changeset.commits).values():
            for call in calls:
                self.contributions[call.session.conversation].commits.append(call)
        ranked = sorted(self.contributions.values(), key=self._rank, reverse=True)
        if ranked and (self._is_significant(ranked[0]) or ranked[0].commits):
            return list(map(self._author, ranked))
        if len(self.changeset.commits) == 1:
            [commit] = self.changeset.commits
            if workers := self._of_pull_request(commit):
                return workers
            if witness := self._witness(commit):
                return [witness]
        return [self._author(one) for one in ranked if any(map(self.attributor.is_recent, one.lines))]

    def _is_significant(self, contribution: _Contribution) -> bool:
        return contribution.has_fresh_edit or contribution.count > self.total * _CHANCE_SHARE

    def _rank(self, contribution: _Contribution) -> tuple[int, bool, int]:
        count = contribution.count
        return count if self._is_significant(contribution) else 0, bool(contribution.commits), count

    def _count(self, file: FileAttribution) -> None:
        """Deleting or renaming a file counts as one line."""
        if file.diff.kind in ("delete", "rename"):
            self.total += 1
            if file.whole:
                self._credit(file.whole, mostly_there=True)
        for side in () if file.diff.kind == "delete" else file.diff.sides.values():
            for matched, line in zip(side.text.lines, side.lines, strict=True):
                if matched.changed and matched.key in side.text.places:
                    self.total += 1
                    if claim := file.claims.get(line):
                        self._credit(claim.edit, mostly_there=claim.mostly_there)

    def _credit(self, edit: Edit, *, mostly_there: bool) -> None:
        contribution = self.contributions[edit.session.conversation]
        contribution.lines[edit] += 1
        contribution.has_fresh_edit |= mostly_there and self.attributor.is_recent(edit)

    def _author(self, contribution: _Contribution) -> Author:
        evidence = []
        if contribution.count:
            evidence.append(self._matching(contribution.count))
        if contribution.commits:
            evidence.append(self._committed(contribution.commits))
        how = ", and ".join(evidence)
        if not contribution.count:
            call = contribution.commits[-1]
            return Author(call.session, call.seq, call.ts, how, code=[call.subject])
        [(edit, _)] = contribution.lines.most_common(1)
        code = [*(commit.subject for commit in self.changeset.commits[:1]), *edit.change.diff]
        return Author(edit.session, edit.seq, edit.ts, how, path=edit.change.path, code=code)

    def _committed(self, calls: list[Commit]) -> str:
        commits = self.changeset.commits
        if len(commits) > 1:
            return f"it made {len({call.subject for call in calls}):,} of the {len(commits):,} commits"
        last = calls[-1]
        if same_hash(last.hash, commits[0].hash):
            return "it made the commit"
        return f"it made a commit with this subject{f' ({last.hash})' if last.hash else ''}"

    def _of_pull_request(self, commit: GitCommit) -> list[Author]:
        """A script or a person may have written all that a session put into it."""
        authors: dict[Key, Author] = {}
        for author in workers_on(self.selection, self.repository, commit):
            conversation = author.session.conversation
            author.how += f", and {self._matching(self.contributions[conversation].count)}"
            authors.setdefault(conversation, author)
        return list(authors.values())

    def _matching(self, count: int) -> str:
        matched = f"{count:,}" if count else "none"
        return f"its edits match {matched} of the {plural(self.total, 'changed line')}"

    def _witness(self, commit: GitCommit) -> Author | None:
        """A session that cannot have read the commit from a log, since it knew of it too early.

        That shows the work of a script, or of a subagent whose own transcript is gone.
        """
        made = commit.authored
        subject = _subjects(commit)[-1][:_MAX_SUBJECT]
        texts = [commit.hash[:MIN_HASH_LENGTH], *([subject] if weight_of(subject) > 2 else [])]
        found = parts_mentioning(self.selection, texts, made - SAME_SITTING, made + _MAX_CALL)
        mentions = [mention for mention in found if self.repository.may_hold(mention.session)]
        for mention in mentions:
            if mention.kind == "tool_result" and made <= mention.ts <= made + _MAX_CALL:
                calls = window(
                    self.selection.house, mention.session, mention.call_seq, mention.call_seq + 1, clip=0
                )
                if any(call.ts < made - _MIN_CALL and not call.ts_estimated for call in calls):
                    how = "one of its calls was running when the commit was made, and reported it"
                    return Author(mention.session, mention.call_seq, mention.ts, how)
        first = mentions[0] if mentions and weight_of(subject) >= MIN_RUN else None
        if first and first.role == "assistant" and first.ts <= made:
            return Author(first.session, first.seq, first.ts, "it drafted the commit's subject beforehand")
        return None
