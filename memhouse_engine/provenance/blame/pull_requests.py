"""The sessions that worked on the pull request whose number ends a squash's subject."""

import posixpath
import re
from collections.abc import Iterator

from memhouse_engine.editors.kit.edits.pull_requests import CHECKOUT, CREATE, MERGE, PUSH
from memhouse_engine.house import schema
from memhouse_engine.house.rows import to_millis
from memhouse_engine.provenance.blame.authors import Author
from memhouse_engine.provenance.blame.evidence import CLOCK_SKEW
from memhouse_engine.provenance.blame.git import GitCommit
from memhouse_engine.provenance.blame.repository import Repository
from memhouse_engine.provenance.selection import Selection
from memhouse_engine.query.changes.records import PullRequestCall, read_commits, read_pull_requests, strings

NUMBER_IN_SUBJECT = re.compile(r" \(([#!](\d+))\)$")
_VERBS = {CREATE: "opened", PUSH: "pushed to", CHECKOUT: "committed to", MERGE: "merged"}
"""The likeliest author's first."""


def workers_on(selection: Selection, repository: Repository, commit: GitCommit) -> Iterator[Author]:
    """The likeliest author first. A session may be there twice."""
    number = NUMBER_IN_SUBJECT.search(commit.subject)
    if not number:
        return
    names = {"", repository.root.name, *map(posixpath.basename, repository.scope.identities)}
    wanted = strings(f"{name.lower()}#{number[2]}" for name in names)
    where = (
        f"kind = 'pull_request' AND hasAny(splitByChar(' ', lower(subject)), {wanted})"
        f" AND toUnixTimestamp64Milli(ts) <= {to_millis(commit.committed + CLOCK_SKEW)}"
    )
    sessions = filter(repository.scope.holds, selection.rows(schema.COMMANDS, where)[0])
    calls = read_pull_requests(selection.house, sessions, where)
    for command, verb in _VERBS.items():
        for call in calls:
            if call.command == command and (command != CHECKOUT or _committed_after(selection, call)):
                how = f"it {verb} pull request {number[1]}"
                yield Author(call.session, call.seq, call.ts, how, code=[commit.subject])


def _committed_after(selection: Selection, checkout: PullRequestCall) -> bool:
    """A session also checks a pull request out only to read it."""
    commits = read_commits(selection.house, [checkout.session]) if checkout.branch else []
    return any(commit.branch == checkout.branch and commit.seq >= checkout.seq for commit in commits)
