"""What blame and review ask of git. Of a commit's message they read only the subject."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from memhouse_engine.base.git import Git, GitError
from memhouse_engine.base.grouping import groups
from memhouse_engine.base.text import one_line
from memhouse_engine.editors.kit.edits.diffs import Kind
from memhouse_engine.errors import MemhouseError
from memhouse_engine.provenance.blame.git_diff import FileDiff, parse_diff, parse_log

# Unlike `git diff` and `git log -p`, the plumbing commands ignore the user's settings for diffs.
_PATCH = ("-p", "-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty")
_BLAMED_LINE = re.compile(r"([0-9a-f]{40,64}) \d+ (\d+)(?: \d+)?")
_RAW_CHANGE = re.compile(r":\d+ \d+ (\w+) (\w+) (\w)\0([^\0]+)")
_KINDS: dict[str, Kind] = {"A": "create", "D": "delete"}
_NOT_COMMITTED = re.compile(r"no such path|no such ref: HEAD")
_LOG = ("log", "-z", "--format=%H%x09%P%x09%at%x09%ct%x09%s")


@dataclass
class GitCommit:
    hash: str
    parents: list[str]
    authored: datetime
    """A rebase or an amendment keeps this time."""
    committed: datetime
    subject: str

    @property
    def name(self) -> str:
        return f"{self.hash[:10]} {self.subject}"


@dataclass
class LineHistory:
    commits: dict[int, GitCommit]
    """By line number, for the lines that are committed."""
    names: set[str]
    """The paths that the file had when its lines were written."""


@dataclass
class Checkout:
    root: Path
    git: Git

    @classmethod
    def around(cls, folder: Path, env: Mapping[str, str]) -> "Checkout | None":
        root = Git(folder, env).work_tree()
        return cls(root, Git(root, env)) if root else None

    def line_history(self, path: str, first: int, last: int) -> LineHistory:
        """Empty for a file that git does not track. Any other failure is raised."""
        history = LineHistory({}, set())
        options = ("--porcelain", "--no-textconv", "--no-ignore-revs-file", "-w", f"-L{first},{last}")
        try:
            said = self.git.run("blame", *options, "--", path)
        except GitError as error:
            if _NOT_COMMITTED.search(error.cause):
                return history
            raise
        commits: dict[str, GitCommit] = {}
        hashes: dict[int, str] = {}
        hash = ""
        for line in said.split("\n"):
            field, _, value = line.partition(" ")
            if blamed := _BLAMED_LINE.fullmatch(line):
                hash = hashes[int(blamed[2])] = blamed[1]
            elif field == "author-time":
                authored = _moment(value)
            elif field == "committer-time" and hash.strip("0"):
                commits[hash] = GitCommit(hash, [], authored, _moment(value), "")
            elif field == "filename":
                history.names.add(value)
        history.commits = {number: commits[hash] for number, hash in hashes.items() if hash in commits}
        return history

    def resolve(self, name: str) -> str | None:
        """The hash of the commit with this name, if there is one."""
        hash = self.git.optional("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        if (
            not hash
            and re.fullmatch(r"[0-9a-fA-F]{4,}", name)
            and len(alike := self._starting_with(name)) > 1
        ):
            listed = "".join(f"\n  {one_line(commit.name, 80)}" for commit in alike[:10])
            raise MemhouseError(f"{name!r} is ambiguous. Give more of the hash:{listed}")
        return hash if hash and not hash.startswith("^") else None

    def _starting_with(self, prefix: str) -> list[GitCommit]:
        objects = self.git.run("rev-parse", f"--disambiguate={prefix}").split()
        commits = [name for name in objects if self.git.run("cat-file", "-t", name) == "commit"]
        return self.log("--no-walk", *commits) if commits else []

    def log(self, *arguments: str) -> list[GitCommit]:
        commits = []
        for record in filter(None, self.git.run(*_LOG, *arguments, "--").split("\0")):
            hash, parents, authored, committed, subject = record.split("\t", 4)
            commits.append(GitCommit(hash, parents.split(), _moment(authored), _moment(committed), subject))
        return commits

    def commit(self, hash: str) -> GitCommit:
        return self.log("-1", hash)[0]

    def lacks_parent(self, commit: GitCommit) -> bool:
        """Whether a shallow clone ends at the commit, so that git takes every file for new in it."""
        if commit.parents:
            return False
        header = self.git.run("cat-file", "commit", commit.hash).partition("\n\n")[0]
        return "\nparent " in header

    def empty_tree(self) -> str:
        return self.git.run("hash-object", "-t", "tree", "--stdin")

    def changed_lines(self, base: str, tip: str | None) -> int:
        counts = self._compared(self._compare(base, tip), [base, tip], "--shortstat", "-M")[0]
        return sum(map(int, re.findall(r"(\d+) (?:insertion|deletion)", counts)))

    def diff(self, base: str, tip: str | None) -> list[FileDiff]:
        """With no `tip`, up to the tracked files as they are on the disk."""
        compare = self._compare(base, tip)
        patch, lacking = self._compared(compare, [base, tip], *_PATCH)
        files = {file.path: file for file in parse_diff(patch)}
        for paths in groups(self._hidden([file.path for file in files.values() if file.is_binary])):
            for file in parse_diff(
                self.git.run("--literal-pathspecs", *compare, *_PATCH, "--text", "--", *paths)
            ):
                if not any("\0" in line.text for line in file.lines):
                    files[file.path] = file
        return [*files.values(), *lacking]

    def _compared(
        self, command: Sequence[str], commits: Sequence[str | None], *options: str, stdin: str = ""
    ) -> tuple[str, list[FileDiff]]:
        """Compare commits, without the files whose content a partial clone lacks. Those are given apart."""
        try:
            return self.git.run(*command, *options, "--", stdin=stdin), []
        except GitError:
            names = "".join(f"{name}\n" for name in commits if name)
            objects = self.git.run(
                "rev-list", "--objects", "--no-walk", "--missing=print", "--stdin", stdin=names
            )
            missing = {line[1:] for line in objects.split("\n") if line.startswith("?")}
            changes = _RAW_CHANGE.findall(self.git.run(*command, "--raw", "-z", "--", stdin=stdin))
            lacking = [
                FileDiff(path, _KINDS.get(status, "edit"), is_binary=True)
                for old, new, status, path in changes
                if {old, new} & missing
            ]
            if not lacking:
                raise
        others = {f":(exclude,literal){file.path}" for file in lacking}
        return self.git.run(*command, *options, "--", *others, stdin=stdin), lacking

    def _compare(self, base: str, tip: str | None) -> tuple[str, ...]:
        return ("diff-tree", "-r", base, tip) if tip else ("diff-index", base)

    def _hidden(self, paths: Sequence[str]) -> list[str]:
        """Those that git calls binary only because of a `-diff` attribute."""
        if not paths:
            return []
        words = self.git.run("check-attr", "-z", "--stdin", "diff", "binary", stdin="\0".join(paths)).split(
            "\0"
        )
        values = {(path, name): value for path, name, value in zip(*[iter(words)] * 3, strict=False)}
        return [
            path
            for path in paths
            if values.get((path, "diff")) == "unset" and values[path, "binary"] != "set"
        ]

    def diffs_of(self, commits: Sequence[GitCommit]) -> dict[str, list[FileDiff]]:
        """By hash, each commit's own changes without context. A merge has none."""
        hashes = "".join(f"{commit.hash}\n" for commit in commits)
        involved = [hash for commit in commits for hash in (commit.hash, *commit.parents)]
        command = ("diff-tree", "--stdin", "--root", "-r")
        return parse_log(self._compared(command, involved, *_PATCH, "-U0", stdin=hashes)[0])

    def untracked(self) -> list[str]:
        return list(
            filter(None, self.git.run("ls-files", "-z", "--others", "--exclude-standard").split("\0"))
        )

    def files_with_all(self, lines: Sequence[str]) -> int:
        """How many tracked files hold every one of these lines."""
        patterns = (word for line in lines for word in ("-e", line.strip()))
        return (self.git.optional("grep", "-lzIF", "--all-match", *patterns) or "").count("\0")


def _moment(seconds: str) -> datetime:
    return datetime.fromtimestamp(min(max(int(seconds or 0), 0), 1 << 33), UTC)
