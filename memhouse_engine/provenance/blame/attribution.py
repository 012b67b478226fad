"""The edit behind each changed line of a commit or of a range of commits."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from memhouse_engine.provenance.blame.candidates import candidate_edits
from memhouse_engine.provenance.blame.evidence import CLOCK_SKEW, Claim, claims_on, strays, strongest
from memhouse_engine.provenance.blame.git import GitCommit
from memhouse_engine.provenance.blame.git_diff import DiffLine, FileDiff
from memhouse_engine.provenance.blame.line_matcher import is_trivial, key_of
from memhouse_engine.provenance.blame.repository import Nearness, Repository
from memhouse_engine.provenance.selection import Selection
from memhouse_engine.query.changes.records import Edit
from memhouse_engine.query.sessions.session import Key

SAME_SITTING = timedelta(hours=12)
"""An edit of which a commit holds only a little counts if it was made this shortly before."""
_NEW_FILE_LINES = 40
_MIN_SHARE = 0.15
_MIN_REMNANT = 120
"""Letters and digits, to credit an old edit, or one to another file, of which a new file has under half."""


@dataclass
class Period:
    """When the work in some commits was done."""

    since: datetime
    until: datetime | None
    """None if it includes uncommitted work."""

    @classmethod
    def of(cls, base: GitCommit | None, commits: Sequence[GitCommit], *, is_open: bool = False) -> "Period":
        """A squash brings in edits from as far back as the commit before, and an amendment later ones."""
        starts = [commit.authored - SAME_SITTING for commit in commits] + ([base.committed] if base else [])
        ends = [] if is_open else [commit.committed + CLOCK_SKEW for commit in commits]
        return cls(
            min(starts) if base else datetime.fromtimestamp(86400).astimezone(), max(ends, default=None)
        )


@dataclass
class FileAttribution:
    diff: FileDiff
    edits: list[Edit]
    """Every edit to the file, up to the period's end."""
    claims: dict[DiffLine, Claim] = field(default_factory=dict)
    whole: Edit | None = None
    """The edit that deleted or renamed it."""


class Attributor:
    def __init__(self, repository: Repository, period: Period) -> None:
        self.repository = repository
        self.period = period

    def attribute(
        self,
        selection: Selection,
        files: Sequence[FileDiff],
        committed: Mapping[DiffLine, datetime] | None = None,
    ) -> list[FileAttribution]:
        """`committed` has the time of the commit of each line, where that is before the period's end."""
        # A new file may have been written under another name.
        new = [line.text for file in files if file.kind == "create" for line in file.lines[:_NEW_FILE_LINES]]
        paths = {name for file in files for name in file.names}
        lines = [line.text for file in files for line in file.lines if line.sign in "+-"]
        edits = candidate_edits(selection, self.repository, paths, lines, self.period.until, moved=new)
        by_name = defaultdict(list)
        for edit in edits:
            by_name[posixpath.basename(edit.change.path)].append(edit)
        created = [edit for edit in edits if edit.change.kind == "create" and self.is_recent(edit)]
        found = []
        candidates: dict[DiffLine, list[Claim]] = {}
        for file in files:
            named = [edit for name in set(map(posixpath.basename, file.names)) for edit in by_name[name]]
            own = [edit for edit in named if self.repository.nearness(edit, file.names) >= Nearness.SAME_PATH]
            own.sort(key=lambda edit: edit.ts)
            found.append(FileAttribution(file, own, whole=self._deleter_or_renamer(file, own)))
            renamed = [edit for edit in created if not own and self._was_renamed(edit, file)]
            candidates |= self._claims(file, own or renamed)
        self._choose(found, candidates, committed or {})
        return found

    def is_recent(self, edit: Edit) -> bool:
        return self.period.since <= edit.ts

    def _was_renamed(self, edit: Edit, file: FileDiff) -> bool:
        same_type = posixpath.splitext(edit.change.path)[1] == posixpath.splitext(file.path)[1]
        return file.kind == "create" and same_type and not self.repository.local_file(edit.change.path)

    def _deleter_or_renamer(self, file: FileDiff, edits: list[Edit]) -> Edit | None:
        alike = [edit for edit in edits if edit.change.kind == file.kind in ("delete", "rename")]
        ours = [edit for edit in alike if self.repository.nearness(edit, file.names) is Nearness.SAME_FILE]
        return ours[-1] if ours else None

    def _claims(self, file: FileDiff, edits: list[Edit]) -> dict[DiffLine, list[Claim]]:
        found: dict[DiffLine, list[Claim]] = {}
        for sign, other in ("+-", "-+") if edits else ():
            if not any(line.sign == sign for line in file.lines):
                continue
            side = file.sides[sign]
            earlier = file.sides[other].text.places
            claims = claims_on(side.text, edits, self.repository, file.names, sign=sign, earlier=earlier)
            for place, some in claims.items():
                telling = [claim for claim in some if file.kind != "create" or self._is_telling(claim)]
                if telling and side.text.lines[place].changed:
                    found[side.lines[place]] = telling
        return found

    def _is_telling(self, claim: Claim) -> bool:
        """A new file may share only boilerplate, such as imports, with an old edit or another file."""
        is_fresh = claim.same_file and self.is_recent(claim.edit)
        return is_fresh or claim.mostly_there or claim.run.weight >= _MIN_REMNANT

    def _choose(
        self,
        files: list[FileAttribution],
        candidates: dict[DiffLine, list[Claim]],
        committed: Mapping[DiffLine, datetime],
    ) -> None:
        since = self._start_of_work(files, candidates)
        for file in files:
            old, new = ({line.key for line in file.diff.sides[sign].text.lines} for sign in "-+")
            any_age = file.diff.kind == "create" or old == new
            for line in file.diff.lines:
                fitting = [
                    claim
                    for claim in candidates.get(line, ())
                    if (any_age or claim.edit.ts >= since)
                    and (line not in committed or claim.precedes(committed[line]))
                ]
                if claim := strongest(fitting):
                    file.claims[line] = claim
            _drop_strays(file)
            _claim_leftovers(file, committed)

    def _start_of_work(
        self, files: list[FileAttribution], candidates: dict[DiffLine, list[Claim]]
    ) -> datetime:
        """An older edit that shares a few lines with the diff has as a rule gone into another commit.

        But a session with a good share of the lines did this work, though it was squashed days later.
        """
        lines: Counter[Key] = Counter()
        first: dict[Key, datetime] = {}
        changed = [line for file in files for line in file.diff.lines]
        removed, added = ({key_of(line.text) for line in changed if line.sign == sign} for sign in "-+")
        moved = removed & added
        for line, claims in candidates.items():
            if key_of(line.text) in moved:
                continue
            whole = {claim.edit.session.conversation: claim.edit.ts for claim in claims if claim.mostly_there}
            lines.update(whole.keys())
            first |= {author: min(ts, first.get(author, ts)) for author, ts in whole.items()}
        authors = [author for author, count in lines.items() if count >= _MIN_SHARE * len(candidates)]
        return min([self.period.since, *(first[author] for author in authors)])


def _drop_strays(file: FileAttribution) -> None:
    for side in file.diff.sides.values():
        chosen = {place: file.claims[line] for place, line in enumerate(side.lines) if line in file.claims}
        for place in strays(chosen):
            del file.claims[side.lines[place]]


def _claim_leftovers(file: FileAttribution, committed: Mapping[DiffLine, datetime]) -> None:
    """A short line is cut off from the rest of its edit by later edits, or by how git aligns the diff."""
    claims = {claim.edit: claim for claim in file.claims.values()}
    taken = Counter((claim.edit, line.sign, key_of(line.text)) for line, claim in file.claims.items())
    spare: dict[tuple[str, str], list[Claim]] = defaultdict(list)
    for edit in sorted(claims, key=lambda edit: edit.ts):
        if file.diff.kind == "create" or not edit.change.whole:
            for (sign, key), count in Counter(
                (text[0], key_of(text[1:])) for text in edit.change.diff
            ).items():
                spare[sign, key] += [claims[edit]] * (count - taken[edit, sign, key])
    for line in file.diff.lines:
        key = key_of(line.text)
        if line.sign in "+-" and line not in file.claims and not is_trivial(key):
            left = spare[line.sign, key]
            if left and (line not in committed or left[-1].precedes(committed[line])):
                file.claims[line] = left.pop()
