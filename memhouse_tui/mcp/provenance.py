"""The tools that lead from code to conversation. Their docstrings are what an agent is told about them."""

from dataclasses import dataclass

from memhouse_engine.base.quoting import PREFACE, quoted, value
from memhouse_engine.base.repositories import repository
from memhouse_engine.base.text import one_line
from memhouse_engine.provenance.blame import targets
from memhouse_engine.provenance.blame.authors import Author, Blame, written_spans
from memhouse_engine.provenance.changes import patch_lines
from memhouse_engine.provenance.digest import digest
from memhouse_engine.provenance.review import reviewer
from memhouse_engine.provenance.review.hunks import Hunk
from memhouse_engine.query.changes.summary import ChangedFile, session_changes
from memhouse_engine.query.language.parser import with_options
from memhouse_engine.query.request import Request, Scope
from memhouse_tui.connection import Connection
from memhouse_tui.mcp.quoting import citation, clipped, page
from memhouse_tui.mcp.tools import Limit, Offset, narrowed, own_by_default
from memhouse_tui.text import amounts, provenance
from memhouse_tui.text import review as wording


@dataclass
class HistoryTools:
    connection: Connection

    def blame(
        self,
        target: str,
        limit: Limit = 5,
        offset: Offset = 0,
    ) -> str:
        """Why code is there: who asked, and the reason given. Target: PATH[:LINE[-LAST]], a commit, A..B."""
        cached = self.connection.cached_house()
        found = targets.blame(cached, target, self.connection.folder, limit=offset + limit)
        if not found.authors:
            why = "It may have been typed by hand, or its session is not in the house."
            return "\n".join([f"{found.nobody} {why}", *cached.notices()])
        lines = [PREFACE, *cached.notices(), f"target={value(found.target)}"]
        if found.unattributed:
            lines.append(f"No session wrote {written_spans(found.unattributed)}.")
        entries = [_author(found, author) for author in found.authors[offset : offset + limit]]
        return "\n".join(lines + page(entries, offset, more=len(found.authors) > offset + limit))

    def review(
        self,
        range: str = "",
        offset: Offset = 0,
    ) -> str:
        """Before a commit: who asked for each hunk of this branch, or of A..B, and what was checked."""
        cached = self.connection.cached_house()
        found = reviewer.review(cached, range, self.connection.folder)
        if not found.hunks:
            return wording.nothing(found)
        lines = [PREFACE, *cached.notices(), f"range={value(found.changeset.name)} {wording.size(found)}"]
        summary = "\n".join("  " * depth + text for depth, text, _ in wording.summary(found))
        entries = [clipped(quoted(summary))]
        for hunks in wording.by_file(found.hunks).values():
            entries += [_hunks(found, group, notes) for group, notes in wording.alike(found, hunks)]
        return "\n".join(lines + page(entries[offset:], offset, more=False))

    def changes(
        self,
        ref: str,
        patch: bool = False,
        offset: Offset = 0,
    ) -> str:
        """A session's changed files and commits."""
        cached = self.connection.cached_house()
        catalog = cached.catalog_for(ref)
        session = catalog.find(ref)
        found = session_changes(cached.house, catalog, session)
        entries = [_file(file, patch) for file in found.files]
        entries += [f"commit {value(provenance.commit_name(one))} seq={one.seq}" for one in found.commits]
        summary = f"{provenance.totals(found)}." if entries else provenance.NO_CHANGES
        lines = [PREFACE, citation(catalog, session, session.ended), summary]
        return "\n".join(lines + page(entries[offset:], offset, more=False))

    def digest(
        self, since: str = "", until: str = "", query: str = "", offset: Offset = 0, scope: Scope = "repo"
    ) -> str:
        """What was done in a period, such as since=monday. The default is a week."""
        repo = repository(str(self.connection.folder))
        text = own_by_default(self.connection, with_options(query, since=since, until=until), scope)
        request = Request(text, scope=scope, repo=repo, now=self.connection.now())
        found = digest(self.connection.cached_house(), request)
        if not found.entries:
            return "\n".join(
                [f"Nothing happened {provenance.period(found)}, with scope={scope}.", *narrowed(scope)]
            )
        entries = []
        for entry in found.entries[offset:]:
            told = provenance.outcome(entry) or one_line(entry.first_ask)
            cited = f"{citation(found.catalog, entry.session, entry.began)} seq={entry.seq}"
            if entry.changes.files or entry.changes.commits:
                cited += f" changed {provenance.totals(entry.changes)}"
            entries.append(f"\n{cited}\n{clipped(quoted(told))}")
        summary = f"Work {provenance.period(found)}: {provenance.effort(found.entries)}."
        lines = [PREFACE, summary, *narrowed(scope), f"{amounts.estimate()}."]
        return "\n".join([*lines, *page(entries, offset, more=False)])


def _author(found: Blame, author: Author) -> str:
    head = found.head(author)
    where = f"seq={author.seq} turn={author.turn}"
    if author.session.ref != head.ref:
        subagent = value(found.catalog.address(author.session), 400)
        where = f"turn={author.turn} in its subagent ref={subagent} seq={author.seq}"
    if author.lines:
        where += f" ({written_spans(author.lines)})"
    lines = ["", citation(found.catalog, head, author.ts), f"{where} how={value(author.how)}"]
    lines += [f"{label}:\n{quoted(one_line(text, 800))}" for label, text in provenance.conversation(author)]
    return "\n".join(lines)


def _hunks(found: reviewer.Review, hunks: list[Hunk], notes: list[wording.Note]) -> str:
    first = hunks[0]
    name = value(wording.file_name(first), 400)
    heading = f"\n{name} lines {wording.spans(hunks, 12)}: {wording.author(found, first)}"
    if edit := first.edit:
        heading += (
            f" ref={value(found.catalog.address(edit.session), 400)} seq={edit.seq} checked={first.checked}"
        )
    return "\n".join([heading, *(quoted(f"{note.label}: {one_line(note.text, 500)}") for note in notes)])


def _file(file: ChangedFile, patch: bool) -> str:
    seqs = ",".join(str(edit.seq) for edit in file.edits[:30])
    name = value(provenance.file_name(file), 400)
    heading = f"{file.kind} {name} {provenance.line_counts([file])} seq={seqs}"
    if subagents := sorted({edit.session.ref for edit in file.edits if edit.session.parent}):
        heading += f" (by the subagents {value(' '.join(subagents), 400)})"
    if not patch:
        return heading
    text = quoted("\n".join(patch_lines(file)))
    cut = "\nThis patch was cut: `read` an edit's seq for the rest." if clipped(text) != text else ""
    return f"{heading}\n{clipped(text)}{cut}"
