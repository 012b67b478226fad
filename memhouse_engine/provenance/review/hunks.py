"""Splitting a file's diff into hunks that each have one author, or none."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from memhouse_engine.editors.kit.edits.diffs import GAP
from memhouse_engine.provenance.blame.attribution import FileAttribution
from memhouse_engine.provenance.blame.git import GitCommit
from memhouse_engine.provenance.blame.git_diff import DiffLine, FileDiff
from memhouse_engine.provenance.blame.line_matcher import Line, Text, is_trivial, key_of, reflowed
from memhouse_engine.provenance.blame.reflow import same_tokens
from memhouse_engine.provenance.conversations import Prompt
from memhouse_engine.query.changes.records import CheckRun, Edit
from memhouse_engine.query.changes.verdicts import Checked, verdict

Concern = Literal["failed", "unchecked", "overwrites", "unaccounted"]

_INDENTATION_MATTERS = (".py", ".pyi", ".yml", ".yaml", "Makefile")


@dataclass
class Replaced:
    """An earlier request, some of whose lines a hunk takes out."""

    edit: Edit
    prompt: Prompt


@dataclass(eq=False)
class Hunk:
    """Changed lines that follow each other. A rename or a binary file may have no lines."""

    file: FileDiff
    lines: list[DiffLine]
    edits: list[Edit]
    """Those behind it, all of one turn. The first wrote most of it."""
    is_layout: bool = False
    """It changes only white space and the like."""
    prompt: Prompt | None = None
    reason: str = ""
    checks: list[CheckRun] = field(default_factory=list)
    """The last run of each command after the last of the edits."""
    replaces: list[Replaced] = field(default_factory=list)
    commits: list[GitCommit] = field(default_factory=list)
    is_uncommitted: bool = False
    unrecorded: Edit | None = None
    """If it has no edits: a recent one to its file whose lines were not recorded, as those of `sed -i`."""

    @property
    def edit(self) -> Edit | None:
        return self.edits[0] if self.edits else None

    @property
    def added(self) -> list[DiffLine]:
        return [line for line in self.lines if line.sign == "+"]

    @property
    def removed(self) -> list[DiffLine]:
        return [line for line in self.lines if line.sign == "-"]

    @property
    def span(self) -> tuple[int, int]:
        """Its first and last line in the new file. For a removal, both are the line before it."""
        if added := self.added:
            return added[0].number, added[-1].number
        place = max(self.lines[0].number - 1, 1) if self.lines else 1
        return place, place

    @property
    def code(self) -> list[str]:
        """What an explanation of it may name: all of an edit to one place, or else only its own lines."""
        diff = self.edit.change.diff if self.edit else []
        return diff if diff and GAP not in diff else [line.text for line in self.lines]

    @property
    def checked(self) -> Checked:
        return verdict(self.checks)

    @property
    def overwritten(self) -> list[Replaced]:
        """What it replaces of other sessions' work."""
        own = self.edit.session.conversation if self.edit else None
        return [one for one in self.replaces if one.edit.session.conversation != own]

    @property
    def concerns(self) -> list[Concern]:
        """Why it needs a look, if it does."""
        found: dict[Concern, object] = {
            "failed": self.checked == "failed",
            "unchecked": self.edit and self.checked == "none",
            "overwrites": self.overwritten,
            "unaccounted": not (self.edit or self.is_layout),
        }
        return [concern for concern, applies in found.items() if applies]


def hunks_of(file: FileAttribution, turn_of: Callable[[Edit], Hashable]) -> Iterator[Hunk]:
    diff = file.diff
    if not diff.lines or (diff.kind == "delete" and file.whole):
        yield Hunk(
            diff, [line for line in diff.lines if line.sign == "-"], [file.whole] if file.whole else []
        )
        return
    for is_change, block in groupby(diff.lines, key=lambda line: line.sign in "+-"):
        if is_change:
            yield from _split(file, list(block), turn_of)


def _split(file: FileAttribution, block: list[DiffLine], turn_of: Callable[[Edit], Hashable]) -> list[Hunk]:
    """Divide a block by its added lines or, if those say nothing new, by its removed ones."""
    added = [line for line in block if line.sign == "+"]
    removed = [line for line in block if line.sign == "-"]
    edit_of = {line: claim.edit for line in block if (claim := file.claims.get(line))}
    turns = {line: turn_of(edit) for line, edit in edit_of.items()}
    leading = (
        _new_lines(added, removed) or _new_lines(removed, added) or [line for line in block if line in turns]
    )
    if not leading:
        return [Hunk(file.diff, block, [], is_layout=_is_layout(file.diff.path, added, removed))]
    divided, others = (added, removed) if leading[0].sign == "+" else (removed, added)
    pieces: list[tuple[Hashable, list[DiffLine]]] = [(turns.get(leading[0]), [])]
    leads = set(leading)
    for line in divided:
        if line in leads and turns.get(line) != pieces[-1][0]:
            pieces.append((turns.get(line), []))
        pieces[-1][1].append(line)
    first_of = dict(reversed(pieces))
    for line in others:
        (first_of.get(turns[line], pieces[0][1]) if line in turns else pieces[0][1]).append(line)
    order = {line: index for index, line in enumerate(block)}
    hunks = []
    for turn, lines in pieces:
        own = (line for line in lines if line in turns and turns[line] == turn)
        edits = Counter(edit_of[line] for line in own)
        hunks.append(
            Hunk(file.diff, sorted(lines, key=order.__getitem__), [edit for edit, _ in edits.most_common()])
        )
    return hunks


def _new_lines(lines: list[DiffLine], others: list[DiffLine]) -> list[DiffLine]:
    """The lines that are neither trivial nor among `others` in some layout."""
    kept = {line.key for line in reflowed(_keyed(others), Text(_keyed(lines)))} if lines else set()
    return [line for line in lines if not is_trivial(key := key_of(line.text)) and key not in kept]


def _keyed(lines: list[DiffLine]) -> list[Line]:
    return [Line(key) for line in lines if (key := key_of(line.text))]


def _is_layout(path: str, added: list[DiffLine], removed: list[DiffLine]) -> bool:
    after, before = ([line.key for line in _keyed(lines)] for lines in (added, removed))
    indents = {len(lines[0].text) - len(lines[0].text.lstrip()) for lines in (added, removed) if lines}
    return same_tokens(after, before) and not (path.endswith(_INDENTATION_MATTERS) and len(indents) > 1)
