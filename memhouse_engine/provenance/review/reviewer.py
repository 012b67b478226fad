"""`review`: the one function behind the pane, the command and the MCP tool."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from memhouse_engine.base.parallel import both
from memhouse_engine.errors import MemhouseError, UsageError
from memhouse_engine.provenance.blame import ranges
from memhouse_engine.provenance.blame.attribution import Attributor, FileAttribution
from memhouse_engine.provenance.blame.evidence import CLOCK_SKEW
from memhouse_engine.provenance.blame.git import Checkout, GitCommit
from memhouse_engine.provenance.blame.git_diff import DiffLine, FileDiff
from memhouse_engine.provenance.blame.line_matcher import is_trivial, key_of
from memhouse_engine.provenance.blame.ranges import Changeset
from memhouse_engine.provenance.blame.repository import Nearness, Repository
from memhouse_engine.provenance.conversations import Conversations, Exchange, Prompt
from memhouse_engine.provenance.effort import cost_of, time_of
from memhouse_engine.provenance.review.checks import add_checks
from memhouse_engine.provenance.review.hunks import Concern, Hunk, Replaced, hunks_of
from memhouse_engine.provenance.review.overwrites import replaced_edits
from memhouse_engine.provenance.selection import Selection
from memhouse_engine.query.changes.records import Edit
from memhouse_engine.query.request import Request
from memhouse_engine.query.sessions.catalog import CachedHouse, Catalog
from memhouse_engine.query.sessions.session import Key, Session
from memhouse_engine.usage.tally import Tally


@dataclass
class Contributor:
    """A session, with the active time and cost of its turns that are in the review."""

    session: Session
    turns: list[int]
    active_seconds: int
    spent: Tally


@dataclass
class Review:
    catalog: Catalog
    root: Path
    changeset: Changeset
    hunks: list[Hunk]
    """In the order of the diff."""
    contributors: list[Contributor]
    reasons: dict[Prompt, str]
    """For each ask, the agent's explanation of all that it did for it."""

    @cached_property
    def asks(self) -> dict[Prompt, list[Hunk]]:
        """In the order in which they were made."""
        found = defaultdict(list)
        for hunk in self.hunks:
            if hunk.prompt:
                found[hunk.prompt].append(hunk)
        return dict(sorted(found.items(), key=lambda item: (item[0].turn.ts, item[0].turn.seq)))

    @cached_property
    def ask_numbers(self) -> dict[Prompt, int]:
        return {prompt: number for number, prompt in enumerate(self.asks, 1)}

    def having(self, concern: Concern) -> list[Hunk]:
        return [hunk for hunk in self.hunks if concern in hunk.concerns]

    @property
    def active_seconds(self) -> int:
        return sum(one.active_seconds for one in self.contributors)

    @property
    def spent(self) -> Tally:
        total = Tally()
        for one in self.contributors:
            total.add(one.spent)
        return total


def review(cached: CachedHouse, target: str, folder: Path, request: Request | None = None) -> Review:
    """Review `A..B`, a commit or a branch. With no target, it is the current branch and uncommitted work."""
    if "\0" in target:
        raise UsageError("That is no range.", "Give A..B, a commit or a branch.")
    checkout = Checkout.around(folder, cached.house.settings.env)
    if not checkout:
        raise MemhouseError(f"{folder} is not in a git repository.", "Run it in the one to review.")
    if ranges.RANGE.fullmatch(target):
        changeset = ranges.of_range(checkout, target)
    else:
        changeset = ranges.of_name(checkout, target) if target else ranges.of_branch(checkout)

    def answer() -> Review:
        return _Reviewer(Selection(cached, request or Request(), short_refs=True), checkout, changeset).run()

    return cached.read(answer)


class _Reviewer:
    def __init__(self, selection: Selection, checkout: Checkout, changeset: Changeset) -> None:
        self.house = selection.house
        self.selection = selection
        self.checkout = checkout
        self.changeset = changeset
        self._last_commits: dict[str, GitCommit | None] = {}
        """By path, the last commit that changed each file."""

    def run(self) -> Review:
        changeset = self.changeset
        repository, commits = both(
            lambda: Repository.at(self.house, self.checkout.root), self._commits_of_lines
        )
        attributor = Attributor(repository, changeset.period)
        times = {line: commit.committed for line, commit in commits.items() if commit}
        files = attributor.attribute(self.selection, changeset.files, times)
        conversations = Conversations(self.house, self.selection.catalog)
        conversations.read_turns(claim.edit for file in files for claim in file.claims.values())
        conversations.read_turns(file.whole for file in files if file.whole)
        hunks: list[Hunk] = []
        replaced: dict[Hunk, list[Edit]] = {}
        base_time = changeset.base.committed + CLOCK_SKEW if changeset.base else None
        for file in files:
            own = list(hunks_of(file, conversations.exchange))
            replaced |= replaced_edits(repository, file, own, base_time)
            self._add_unrecorded(attributor, file, own)
            hunks += own
        conversations.read_turns(edit for edits in replaced.values() for edit in edits)
        conversations.read_replies(conversations.exchange(hunk.edit) for hunk in hunks if hunk.edit)
        for hunk in hunks:
            self._add_commits(hunk, commits)
            if edit := hunk.edit:
                exchange = conversations.exchange(edit)
                hunk.prompt = exchange.prompt
                hunk.reason = exchange.reason(hunk.file.path, hunk.code, edit.seq)
            earlier = {conversations.exchange(edit).prompt: edit for edit in reversed(replaced[hunk])}
            hunk.replaces = [
                Replaced(edit, prompt)
                for prompt, edit in reversed(earlier.items())
                if prompt is not hunk.prompt
            ]
        _, contributors = both(
            lambda: add_checks(self.selection, changeset, hunks),
            lambda: self._contributors(hunks),
        )
        return Review(
            self.selection.catalog,
            self.checkout.root,
            changeset,
            hunks,
            contributors,
            _reasons(conversations, hunks),
        )

    def _commits_of_lines(self) -> dict[DiffLine, GitCommit | None]:
        """The last commit that added or removed each line, by its text. None if that is uncommitted."""
        changeset = self.changeset
        latest: dict[tuple[str, str, str], GitCommit | None] = {}
        patches = self.checkout.diffs_of(changeset.commits)
        steps: list[tuple[GitCommit | None, list[FileDiff]]] = [
            (commit, patches.get(commit.hash, [])) for commit in changeset.commits
        ]
        if changeset.commits and not changeset.tip:
            steps.append((None, self.checkout.diff("HEAD", None)))
        for commit, files in steps:
            for file in files:
                latest[file.path, "", ""] = commit
                latest |= {
                    (file.path, line.sign, key_of(line.text)): commit
                    for line in file.lines
                    if line.sign in "+-"
                }
        self._last_commits = {path: commit for (path, sign, _), commit in latest.items() if not sign}
        keys = (
            (line, (file.path, line.sign, key_of(line.text)))
            for file in changeset.files
            for line in file.lines
        )
        return {line: latest[key] for line, key in keys if key in latest}

    def _add_commits(self, hunk: Hunk, commits: dict[DiffLine, GitCommit | None]) -> None:
        lines = [line for line in hunk.added or hunk.lines if line in commits]
        nontrivial = [line for line in lines if not is_trivial(key_of(line.text))] or lines
        found = [commits[line] for line in nontrivial] or [self._last_commits.get(hunk.file.path)]
        by_hash = {commit.hash: commit for commit in found if commit}
        hunk.commits = [
            by_hash[hash] for hash, _ in Counter(commit.hash for commit in found if commit).most_common()
        ]
        hunk.is_uncommitted = None in found and not self.changeset.tip

    def _add_unrecorded(self, attributor: Attributor, file: FileAttribution, hunks: list[Hunk]) -> None:
        for edit in file.edits:
            is_ours = attributor.repository.nearness(edit, file.diff.names) is Nearness.SAME_FILE
            if is_ours and not edit.change.diff and edit.change.kind == "edit" and attributor.is_recent(edit):
                for hunk in hunks:
                    hunk.unrecorded = None if hunk.edits else edit

    def _contributors(self, hunks: list[Hunk]) -> list[Contributor]:
        prompts = sorted(
            {hunk.prompt for hunk in hunks if hunk.prompt}, key=lambda one: (one.turn.ts, one.turn.seq)
        )
        seconds, spent = both(
            lambda: time_of(self.house, self.selection.catalog, prompts),
            lambda: cost_of(self.house, self.selection.catalog, prompts),
        )
        found: dict[Key, Contributor] = {}
        for prompt in prompts:
            key = prompt.session.key
            found.setdefault(key, Contributor(prompt.session, [], seconds[key], spent[key]))
            found[key].turns.append(prompt.turn.number)
        return list(found.values())


def _reasons(conversations: Conversations, hunks: list[Hunk]) -> dict[Prompt, str]:
    """Subagents may have answered an ask too. The turn that changed the most lines explains it."""
    lines: dict[Exchange, list[str]] = defaultdict(list)
    for hunk in hunks:
        if hunk.edit:
            lines[conversations.exchange(hunk.edit)] += [hunk.file.path, *(line.text for line in hunk.lines)]
    return {
        one.prompt: one.reason("", lines[one], None) for one in sorted(lines, key=lambda one: len(lines[one]))
    }
