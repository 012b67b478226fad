"""Blame, changes and the digest in words, the same in the app, on the command line and for agents."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from memhouse_engine.base.text import one_line, plural
from memhouse_tui.text import amounts
from memhouse_tui.text.shortening import cut, repeats, spoken, topic

if TYPE_CHECKING:
    from memhouse_engine.provenance.blame.authors import Author
    from memhouse_engine.provenance.digest import Digest, Entry
    from memhouse_engine.query.changes.records import Commit
    from memhouse_engine.query.changes.summary import ChangedFile, Changes

NO_CHANGES = "This session changed no file and made no commit, as far as its calls show."
_KINDS = {"create": "new", "edit": "", "delete": "deleted", "rename": "renamed"}
_STATES = {
    "interrupted": "Interrupted.",
    "running": "Unfinished.",
    "waiting": "Waiting for an answer.",
    "failed": "Stopped on an error.",
}
_LINK = re.compile(r"\[([^\]]{1,200})\]\([^)]{1,1000}\)")
_LAYOUT = re.compile(r"^```(?s:.*?)(?:^```|\Z)|^\|.*|^#+ ", re.MULTILINE)
_MAX_SUBJECT = 72


def file_name(file: "ChangedFile") -> str:
    return one_line(f"{file.old_path} → {file.path}" if file.old_path else file.path, 1000)


def file_kind(file: "ChangedFile") -> str:
    return _KINDS[file.kind]


def line_counts(files: Sequence["ChangedFile"]) -> str:
    return f"+{sum(file.added for file in files):,} -{sum(file.removed for file in files):,}"


def totals(changes: "Changes") -> str:
    facts = [f"{plural(len(changes.files), 'file')} ({line_counts(changes.files)})"]
    if changes.commits:
        facts.append(plural(len(changes.commits), "commit"))
    if changes.failed:
        facts.append(f"{plural(len(changes.failed), 'failed edit')} left out")
    return ", ".join(facts)


def commit_name(commit: "Commit") -> str:
    return one_line(f"{commit.hash or '(no hash)'} {commit.subject}")


def gist(message: str) -> str:
    """A message without the tables, code blocks and heading marks that cannot be read on one line."""
    return _LAYOUT.sub("", message).strip() or message


def without_links(text: str) -> str:
    """With each Markdown link as its label."""
    return _LINK.sub(r"\1", text)


def conversation(author: "Author") -> list[tuple[str, str]]:
    """What was said around an edit, each with a word for when and by whom."""
    said = {
        "earlier": author.earlier_prompt,
        "prompt": author.prompt,
        "it chose": " ".join(author.chosen),
        "why": without_links(author.reason).replace("**", ""),
        "in the end": author.concluded,
    }
    return [(label, gist(text)) for label, text in said.items() if text]


def duration(seconds: int) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours:
        return f"{hours} h {minutes:02} min"
    return f"{minutes} min" if minutes else "under 1 min"


def period(digest: "Digest") -> str:
    """An end at midnight belongs to the day before."""
    since = f"{digest.since.astimezone():%a %d %b %Y %H:%M}".removesuffix(" 00:00")
    if not digest.until:
        return f"since {since}"
    last = (digest.until - timedelta(milliseconds=1)).astimezone()
    day = f"{last:%a %d %b %Y}"
    return f"on {day}" if day == since else f"from {since} to {day}"


def effort(entries: Sequence["Entry"], *, narrow: bool = False) -> str:
    """Active time and cost."""
    from memhouse_engine.usage.tally import Tally

    spent = Tally()
    for entry in entries:
        spent.add(entry.spent)
    time = duration(sum(entry.active_seconds for entry in entries))
    if narrow:
        return time if spent.cost is None else f"{time} · {amounts.recorded_cost(spent)}"
    return f"{time} active, {'cost unknown' if spent.cost is None else amounts.cost(spent)}"


def digest_markdown(digest: "Digest") -> Iterator[str]:
    entries = digest.entries
    if not entries:
        yield f"Nothing happened {period(digest)}."
        return
    yield f"# Work {period(digest)}"
    yield ""
    yield f"{plural(len(entries), 'session')}, {effort(entries)}."
    for project, within in digest.projects.items():
        yield ""
        yield f"## {_prose(project, 100) or 'No project'}"
        yield ""
        for entry in within:
            yield entry_markdown(entry, digest.catalog.short(entry.session))
    yield ""
    yield f"{amounts.estimate()}."


def entry_markdown(entry: "Entry", ref: str) -> str:
    told = f": {_prose(said, 240)}" if (said := outcome(entry)) else ""
    return f"- **{_prose(topic(entry.session.name), 60)}**{told} ({_code(ref)})"


def outcome(entry: "Entry") -> str:
    """What came of a session, in a sentence or two."""
    commits = list(dict.fromkeys(commit.subject for commit in entry.changes.commits))
    if commits:
        more = f" and {len(commits) - 1:,} more" if len(commits) > 1 else ""
        said = f"Committed “{cut(one_line(commits[0]), _MAX_SUBJECT)}”{more}."
        if repeats(commits[0], topic(entry.session.name)):
            said = f"Made {plural(len(commits), 'commit')}."
    else:
        said = spoken(without_links(entry.outcome))
        # A sentence that had to be cut says less than the files do.
        if (files := entry.changes.files) and (not said or said.endswith("…")):
            more = f" and {plural(len(files) - 1, 'more file')}" if len(files) > 1 else ""
            said = f"Changed {one_line(files[0].path.rpartition('/')[2], 60)}{more}."
    notes = ["A check failed."] if entry.checked == "failed" else []
    notes += [] if commits else filter(None, [_STATES.get(entry.state)])
    return " ".join(filter(None, [said, *notes]))


def _prose(text: str, limit: int) -> str:
    """On one line, where it can start no link, image or tag."""
    return re.sub(r"\\(?=[\\<(])|<(?=[\w/!?])|(?<=\])\(", r"\\\g<0>", one_line(text, limit))


def _code(text: str) -> str:
    return "`" + one_line(text).replace("`", "'") + "`"
