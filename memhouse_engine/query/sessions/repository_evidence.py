"""Evidence that sessions worked on a local clone: their commits, or lines that they wrote, are in it."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from memhouse_engine.base.git import Git
from memhouse_engine.base.repositories import COMMIT, FOLDER, folder_identity, is_known, normalized_path
from memhouse_engine.base.text import one_line
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.table import Table
from memhouse_engine.query.sessions.loader import cut
from memhouse_engine.query.sessions.part_keys import SETTINGS, at_places

# The latest commits and edits are sampled, so the work is bounded however large the house is.
ROWS_PER_SESSION = 8
ROWS_PER_GROUP = 1000
MAX_ROWS = 20_000
MAX_DIFFS = 2000
LINES_PER_DIFF = 40
MAX_FILE_BYTES = 1 << 20

MIN_LINE_CHARS = 16
"""Shorter lines occur in unrelated code."""
THRESHOLDS = ((50, 0.25), (1500, 0.1))
"""Either is enough: characters found in the clone, and the share of a folder's edits that they come from."""
SHORT_HASH = 12
"""Git would download a whole hash that a partial clone lacks, but not an abbreviated one."""

_BOILERPLATE_FILE = re.compile(
    r"(?i)(?:^|/)(?:licen[cs]e|copying|code_of_conduct|\.[^/]*|[jt]sconfig[^/]*|[^/]*\.config|[^/]*[.-]lock)"
    r"(?:\.\w+)?$"
)
_BOILERPLATE_LINE = re.compile(r"(?:import|from|use|using|package|require|#include)\b|#!|if __name__")
_HOME_OR_ABOVE = re.compile(r"(?:\w:|/mnt/\w)?(?:/|/root|/tmp|/(?:home|users)(?:/[^/]+)?)?")


class Group(NamedTuple):
    """The sessions that one machine stored under one repository identity."""

    host: str
    identity: str


@dataclass
class Evidence:
    groups: Counter[Group] = field(default_factory=Counter)
    """Those that are the clone's repository, each with how many commits and edits show it."""
    families: dict[str, Group] = field(default_factory=dict)
    """Sessions that worked on it, each with its own group, which may be another folder such as the home."""


class _Row(msgspec.Struct):
    host: str
    repository: str
    folder: str
    family: str

    @property
    def group(self) -> Group:
        return Group(self.host, self.repository)


class _Commit(_Row):
    hash: str
    subject: str


class _Edit(_Row):
    path: str
    segment: int
    seq: int
    number: int
    top: str = ""
    tracked: str = ""
    """If the path ends with a file of the clone: the folder before that, and the file."""


@dataclass
class Clone:
    git: Git

    @cached_property
    def head(self) -> str:
        return self.git.optional("rev-parse", "HEAD") or ""

    @cached_property
    def files(self) -> set[str]:
        return set((self.git.optional("ls-files", "-z") or "").split("\0")) - {""}

    def subjects(self, hashes: Iterable[str]) -> dict[str, str]:
        """Map each of these hashes that names a commit here to its subject."""
        asked = sorted({hash for hash in hashes if re.fullmatch("[0-9a-f]{7,64}", hash)})
        lines = "".join(f"{hash[:SHORT_HASH]}\n" for hash in asked)
        answers = self.git.run("cat-file", "--batch-check", stdin=lines).split("\n") if asked else []
        found = {
            hash: answer.split()[0]
            for hash, answer in zip(asked, answers, strict=True)
            if answer.startswith(hash) and " commit " in answer
        }
        if not found:
            return {}
        log = self.git.run("log", "--no-walk", "--stdin", "--format=%H %s", stdin="\n".join(found.values()))
        subjects = dict(line.partition(" ")[::2] for line in log.split("\n"))
        return {hash: subjects[whole] for hash, whole in found.items()}

    def text(self, file: str) -> str:
        with suppress(OSError), Path(self.git.folder, file).open("rb") as opened:
            return opened.read(MAX_FILE_BYTES).decode(errors="replace")
        return ""


def find_evidence(house: House, owner: str, clone: Clone, groups: Collection[Group]) -> Evidence:
    """Check an owner's groups against a clone. The result may name a folder above a group's."""
    evidence = Evidence()
    by_root = {group for group in groups if group.identity.startswith(COMMIT)}
    if clone.subjects(group.identity.removeprefix(COMMIT) for group in by_root):
        root = clone.git.optional("rev-list", "--max-parents=0", "--first-parent", "HEAD")
        evidence.groups.update(group for group in by_root if group.identity == f"{COMMIT}{root}")
    if others := set(groups) - by_root:
        edits = _edits(house, owner, clone, others)
        _add_commits(evidence, _commits(house, owner, clone, others), edits)
        _add_lines(evidence, _found_chars(house, owner, clone, edits), edits)
    return evidence


def is_project_folder(identity: str) -> bool:
    """Whether a `folder:` identity can be one project. Sessions started in a home folder are about many."""
    return not _HOME_OR_ABOVE.fullmatch(identity.removeprefix(FOLDER))


def _sample(house: House, table: Table, owner: str, columns: str, where: str) -> str:
    """Select the latest rows of the sessions whose identity is among the parameter `identities`."""
    labels = ", ".join(f"{cut(f's.{name}', 1000)} AS {name}" for name in _Row.__struct_fields__)
    sessions = (
        f"SELECT arrayJoin(segments) AS own, {', '.join(_Row.__struct_fields__)}"
        f" FROM {house.table(schema.SESSIONS, owner)} FINAL WHERE repository IN {{identities:Array(String)}}"
    )
    rows = (
        f"SELECT {labels}, {columns}, ts FROM {house.table(table, owner)} AS t"
        f" JOIN ({sessions}) AS s ON segment = own"
        f" WHERE segment IN (SELECT own FROM ({sessions})) AND {where}"
        f" ORDER BY ts DESC LIMIT {ROWS_PER_SESSION} BY family"
    )
    return (
        f"SELECT * EXCEPT ts FROM ({rows})"
        f" ORDER BY ts DESC LIMIT {ROWS_PER_GROUP} BY host, repository LIMIT {MAX_ROWS}"
    )


def _identities(groups: Collection[Group]) -> dict[str, object]:
    return {"identities": sorted({group.identity for group in groups})}


def _commits(house: House, owner: str, clone: Clone, groups: Collection[Group]) -> list[_Commit]:
    """Find the commits that are in the clone. Short hashes collide, so the subject must agree too."""
    columns = f"{cut('t.hash', 64)} AS hash, {cut('t.subject', 200)} AS subject"
    sql = _sample(house, schema.COMMANDS, owner, columns, "t.hash != ''")
    made = [c for c in house.client.rows(_Commit, sql, _identities(groups), SETTINGS) if c.group in groups]
    subjects = clone.subjects(commit.hash for commit in made)
    return [
        c for c in made if c.hash in subjects and one_line(subjects[c.hash], 30) == one_line(c.subject, 30)
    ]


def _edits(house: House, owner: str, clone: Clone, groups: Collection[Group]) -> list[_Edit]:
    columns = f"{cut('t.path', 1000)} AS path, segment, seq, number"
    sql = _sample(house, schema.CHANGES, owner, columns, "applied AND added > 0")
    rows = house.client.rows(_Edit, sql, _identities(groups), SETTINGS)
    edits = [edit for edit in rows if edit.group in groups and not _BOILERPLATE_FILE.search(edit.path)]
    for edit in edits:
        slashes = (slash.start() for slash in re.finditer("/", edit.path))
        if at := next((at for at in slashes if edit.path[at + 1 :] in clone.files), 0):
            edit.top = edit.path[:at]
            edit.tracked = edit.path[at + 1 :]
    return edits


def _found_chars(house: House, owner: str, clone: Clone, edits: list[_Edit]) -> list[tuple[_Edit, int]]:
    """Count each edit's characters that are in the clone's file: none, unless most of them are.

    An edit that wrote no distinctive line is left out.
    """
    tracked = {(e.segment, e.seq, e.number): e for e in [e for e in edits if e.tracked][:MAX_DIFFS]}
    if not tracked:
        return []
    added = f"arraySlice(arrayFilter(line -> startsWith(line, '+'), diff), 1, {LINES_PER_DIFF})"
    sql = (
        f"SELECT segment, seq, number, arrayMap(line -> {cut('line', 200)}, {added})"
        f" FROM {house.table(schema.CHANGES, owner)} WHERE {at_places(key[:2] for key in tracked)}"
        f" LIMIT 1 BY segment, seq, number LIMIT {MAX_ROWS}"
    )
    rows = house.client.rows(tuple[int, int, int, list[str]], sql, settings=SETTINGS)
    by_file = defaultdict(list)
    for row in rows:
        lines = {line[1:].strip() for line in row[3]}
        lines = {line for line in lines if len(line) >= MIN_LINE_CHARS and not _BOILERPLATE_LINE.match(line)}
        if lines and (edit := tracked.get(row[:3])):
            by_file[edit.tracked].append((edit, lines))
    counted = []
    for file, written in by_file.items():
        text = clone.text(file)
        for edit, lines in written:
            found = sum(len(line) for line in lines if line in text)
            counted.append((edit, found if 2 * found >= sum(map(len, lines)) else 0))
    return counted


def _add_commits(evidence: Evidence, commits: list[_Commit], edits: list[_Edit]) -> None:
    """A commit speaks for its session's folder, unless the edits there show that it is another project."""
    inside = [edit for edit in edits if _is_under(edit.path, edit.folder)]
    matching = {edit.group for edit in inside if edit.tracked and _is_under(edit.folder, edit.top)}
    unrelated = {edit.group for edit in inside} - matching
    for commit in commits:
        _add(evidence, commit, None if commit.group in unrelated else commit.group)


def _add_lines(evidence: Evidence, counted: list[tuple[_Edit, int]], edits: list[_Edit]) -> None:
    """Lines speak for the folder that had the clone's files, if enough of what was written there is here."""
    by_top = defaultdict(list)
    for edit, chars in counted:
        by_top[edit.host, edit.top].append((edit, chars))
    for (host, top), checked in by_top.items():
        found = [edit for edit, chars in checked if chars]
        if not found:
            continue
        untracked = sum(e.host == host and not e.tracked and e.path.startswith(f"{top}/") for e in edits)
        total = sum(chars for _, chars in checked)
        share = len(found) / (len(checked) + untracked)
        if any(total >= min_chars and share >= min_share for min_chars, min_share in THRESHOLDS):
            for edit in found:
                if not is_known(edit.repository):
                    _add(evidence, edit, Group(host, folder_identity(top)))
                if _is_under(edit.folder, top):
                    _add(evidence, edit, edit.group)


def _add(evidence: Evidence, row: _Row, group: Group | None) -> None:
    if not is_known(row.repository):
        evidence.families[row.family] = row.group
    if group and (is_known(group.identity) or is_project_folder(group.identity)):
        evidence.groups[group] += 1


def _is_under(path: str, folder: str) -> bool:
    return f"{normalized_path(path)}/".startswith(normalized_path(folder).rstrip("/") + "/")
