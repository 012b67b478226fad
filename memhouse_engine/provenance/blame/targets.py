"""`blame`: working out what a target names, and answering for it."""

import os
import re
from pathlib import Path

from memhouse_engine.base.text import one_line, plural
from memhouse_engine.errors import MemhouseError, UsageError
from memhouse_engine.provenance.blame import ranges
from memhouse_engine.provenance.blame.authors import Author, Blame, add_conversation
from memhouse_engine.provenance.blame.commits import CommitBlame
from memhouse_engine.provenance.blame.files import FileBlame, read_lines
from memhouse_engine.provenance.blame.git import Checkout
from memhouse_engine.provenance.blame.repository import Repository
from memhouse_engine.provenance.selection import Selection
from memhouse_engine.query.changes.records import Commit
from memhouse_engine.query.changes.summary import hash_condition, same_hash
from memhouse_engine.query.request import Request
from memhouse_engine.query.sessions.catalog import CachedHouse

# Compilers and editors add a column, and `git blame -L` has a comma.
_LINES = re.compile(r"(?P<path>.+?):(?P<first>\d{1,9})(?:[-,](?P<last>\d{1,9})|:\d*:?)?", re.DOTALL)
_HASH = re.compile(r"[0-9a-fA-F]{4,64}")


def blame(
    cached: CachedHouse,
    target: str,
    folder: Path,
    request: Request | None = None,
    *,
    limit: int | None = None,
    annotate: bool = False,
) -> Blame:
    """Find who wrote `PATH`, `PATH:LINE`, `PATH:FIRST-LAST`, a commit or `A..B`, as seen from `folder`.

    `request` chooses the sessions to consider, and the first `limit` authors are given their conversation.
    With `annotate`, all of a file is blamed and each edit is an author, so a session may be there twice.
    """
    if not target.strip() or "\0" in target:
        raise UsageError(
            "Nothing is named to blame.", "Give PATH, PATH:LINE, PATH:FIRST-LAST, a commit or A..B."
        )

    def answer() -> Blame:
        selection = Selection(cached, request or Request())
        found = _Blamer(selection, folder, annotate).of(target)
        add_conversation(cached.house, found.catalog, found.authors[:limit])
        return found

    return cached.read(answer)


class _Blamer:
    def __init__(self, selection: Selection, folder: Path, annotate: bool) -> None:
        self.house = selection.house
        self.selection = selection
        self.folder = folder
        self.annotate = annotate

    def of(self, target: str) -> Blame:
        """A file comes before a commit of the same name."""
        if os.path.lexists(self.path(target)):
            return self.of_file(target, None)
        if lines := _LINES.fullmatch(target):
            first = int(lines["first"])
            last = int(lines["last"] or first)
            if not 0 < first <= last:
                raise UsageError(
                    f"{target} names no lines.", "Lines count from 1: write PATH:12 or PATH:12-20."
                )
            return self.of_file(lines["path"], range(first, last + 1))
        name, colon, _ = target.rpartition(":")
        if colon and os.path.lexists(self.path(name)):
            raise UsageError(f"{target} names no lines.", "Write PATH:12 or PATH:12-20.")
        return self.of_commit(target)

    def path(self, name: str) -> Path:
        home = self.house.settings.user_home
        return home / name[2:] if name.startswith("~/") else self.folder / name

    def of_file(self, name: str, wanted: range | None) -> Blame:
        path = Path(os.path.realpath(self.path(name)))
        lines = read_lines(path, name)
        if wanted and wanted[-1] > len(lines):
            raise MemhouseError(
                f"{name} has only {plural(len(lines), 'line')}, so there is no line {wanted[-1]}."
            )
        asked_line = wanted[0] if wanted else 1
        if self.annotate:
            wanted = None
        numbers = wanted or range(1, len(lines) + 1)
        file = FileBlame(self.selection, path, lines, numbers)
        verdicts = file.verdicts()
        authors = file.authors(verdicts, by_edit=self.annotate)
        text = {number: lines[number - 1] for number in numbers}
        if not wanted:
            authors += file.other_editors(authors, verdicts)
            return Blame(self.selection.catalog, "file", name, authors, text, asked_line)
        span = f"{wanted[0]}-{wanted[-1]}" if len(wanted) > 1 else wanted[0]
        return Blame(self.selection.catalog, "lines", f"{name}:{span}", authors, text)

    def of_commit(self, name: str) -> Blame:
        checkout = Checkout.around(self.folder, self.house.settings.env)
        if checkout and ranges.RANGE.fullmatch(name) and not name.startswith("../"):
            authors = self.authors_of(checkout, ranges.of_range(checkout, name))
            return Blame(self.selection.catalog, "range", name, authors)
        if checkout and (hash := checkout.resolve(name)):
            commit = checkout.commit(hash)
            if checkout.lacks_parent(commit) and (makers := self.committers(hash)):
                how = "it made the commit, whose lines cannot be compared in this shallow clone"
                authors = [Author(call.session, call.seq, call.ts, how) for call in makers]
            else:
                authors = self.authors_of(checkout, ranges.of_commit(checkout, commit, limited=False))
            return Blame(self.selection.catalog, "commit", one_line(commit.name), authors)
        if _HASH.fullmatch(name):
            return self.of_absent_commit(name, in_git=bool(checkout))
        remedy = (
            "For a file that is gone, `memhouse-tui search wrote:NAME` lists the sessions that changed it."
        )
        raise MemhouseError(f"There is no file or commit {name}.", remedy)

    def authors_of(self, checkout: Checkout, changeset: ranges.Changeset) -> list[Author]:
        return CommitBlame(self.selection, changeset, Repository.at(self.house, checkout.root)).authors()

    def committers(self, hash: str) -> list[Commit]:
        return [one for one in self.selection.commits(hash_condition([hash])) if same_hash(one.hash, hash)]

    def of_absent_commit(self, name: str, *, in_git: bool) -> Blame:
        """It may have been squashed away, or be in a repository that is not here."""
        commits = self.committers(name)
        if not commits:
            where = "this repository has no such commit" if in_git else "this is not a git repository"
            remedy = "Run it in the commit's repository, after `git fetch` if need be."
            raise MemhouseError(f"Unknown commit {name}: {where}, and no session made it.", remedy)
        if len({commit.hash[:7] for commit in commits}) > 1:
            listed = "".join(f"\n  {one.hash} {one_line(one.subject, 70)}" for one in commits[:10])
            raise MemhouseError(f"{name!r} is ambiguous. Give more of the hash:{listed}")
        how = "it made the commit, whose lines are not in this folder to compare"
        authors = [Author(commit.session, commit.seq, commit.ts, how) for commit in commits]
        return Blame(self.selection.catalog, "commit", f"{commits[0].hash} {commits[0].subject}", authors)
