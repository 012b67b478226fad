"""A review in words, the same in the app, on the command line and for agents."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memhouse_engine.base.text import one_line, plural
from memhouse_engine.provenance.blame import authors
from memhouse_engine.provenance.conversations import Prompt
from memhouse_engine.provenance.review.hunks import Concern, Hunk
from memhouse_engine.provenance.review.reviewer import Review
from memhouse_engine.query.changes.records import CheckRun
from memhouse_tui.text import amounts
from memhouse_tui.text.provenance import duration, gist, without_links

CONCERNS: dict[Concern, str] = {
    "failed": "a check failed",
    "unchecked": "no check seen",
    "overwrites": "overwrites",
    "unaccounted": "no session",
}
_MAX_PLACES = 8
_MAX_SPANS = 4
_PLAN = re.compile(r"\AImplement the following plan:\s*#* *(?:Plan: *)?(.+)(?s:.*)")


class Note(NamedTuple):
    label: str
    text: str
    concern: Concern | None = None


def nothing(review: Review) -> str:
    return f"Nothing to review: there are no changes in {one_line(review.changeset.name)}."


def size(review: Review) -> str:
    changeset = review.changeset
    added = sum(len(hunk.added) for hunk in review.hunks)
    removed = sum(len(hunk.removed) for hunk in review.hunks)
    commits = f"{plural(len(changeset.commits), 'commit')}, " if len(changeset.commits) > 1 else ""
    return f"{commits}{plural(len(changeset.files), 'file')}, +{added:,} -{removed:,}"


def effort(review: Review) -> str:
    cost = "cost unknown" if review.spent.cost is None else amounts.cost(review.spent)
    counts = f"{plural(len(review.asks), 'turn')} in {plural(len(review.contributors), 'session')}"
    return f"{counts}, {duration(review.active_seconds)} active, {cost}"


def ask_words(words: str) -> str:
    """A prompt to read on one line. Of a plan, which is pages long, that is its title."""
    return without_links(gist(_PLAN.sub(r"Implement the plan: \1", words)))


def ask_notes(prompt: Prompt) -> list[Note]:
    """What a short prompt referred to."""
    ask = prompt.ask
    notes = [Note("item", item) for item in ask.chosen]
    if ask.offer:
        notes.append(Note("replying to", ask.offer))
    if ask.earlier and not ask.chosen:
        notes.append(Note("after", ask_words(ask.earlier)))
    return notes


def asker(review: Review, prompt: Prompt) -> str:
    owner = prompt.session.owner
    return "you" if owner == review.catalog.member else owner


def citation(review: Review, prompt: Prompt) -> str:
    day = f"{prompt.turn.ts.astimezone():%d %b}"
    ref = one_line(review.catalog.short(prompt.session))
    return f"{asker(review, prompt)}, {day}, {ref} turn {prompt.turn.number}"


def check_words(runs: Sequence[CheckRun]) -> str:
    """The failed checks if there are any, and otherwise those that passed."""
    for outcome, words in (("failed", "failed"), ("passed", "passed"), ("unknown", "result not seen")):
        if latest := latest_of_each_kind([run for run in runs if run.outcome == outcome]):
            return f"{words}: {'; '.join(one_line(run.command, 80) for run in latest)}"
    return CONCERNS["unchecked"]


def latest_of_each_kind(runs: Sequence[CheckRun]) -> list[CheckRun]:
    """Of runs in order of time: the last that tested, the last that linted and the last that built."""
    latest = {kind: run for run in runs for kind in run.kinds or [""]}
    found = {latest[kind].command: latest[kind] for kind in sorted(latest, reverse=True)}
    within_others = {part for command in found for part in command.split(" && ") if part != command}
    return [run for command, run in found.items() if command not in within_others]


def hunk_notes(review: Review, hunk: Hunk) -> list[Note]:
    """Why a hunk is there, what was checked and what it overwrites."""
    notes = [Note("why", without_links(hunk.reason).replace("**", ""))] if hunk.reason else []
    if hunk.edit:
        concerns: dict[str, Concern] = {"failed": "failed", "none": "unchecked"}
        notes.append(Note("checks", check_words(hunk.checks), concerns.get(hunk.checked)))
    elif hunk.unrecorded:
        session = one_line(review.catalog.short(hunk.unrecorded.session))
        notes.append(Note("maybe", f"{session} edited this file, but its lines were not recorded"))
    for replaced in hunk.replaces:
        prompt = replaced.prompt
        words = one_line(
            ask_words(next(iter(prompt.ask.chosen), "") or prompt.ask.earlier or prompt.ask.words), 160
        )
        concern: Concern | None = "overwrites" if replaced in hunk.overwritten else None
        notes.append(Note("replaces", f"“{words}” ({citation(review, prompt)})", concern))
    return notes


def author(review: Review, hunk: Hunk) -> str:
    """Which of the summary's asks a hunk answers."""
    if hunk.prompt:
        return f"ask {review.ask_numbers[hunk.prompt]}"
    return "layout only, no session" if hunk.is_layout else CONCERNS["unaccounted"]


def spans(hunks: Sequence[Hunk], most: int = _MAX_SPANS) -> str:
    """As `3, 10-14`. A hunk with no lines has none."""
    ends = (hunk.span for hunk in hunks if hunk.lines and hunk.file.kind != "delete")
    found = authors.spans(sorted({number for first, last in ends for number in range(first, last + 1)}))
    named = [str(first) if first == last else f"{first}-{last}" for first, last in found]
    return ", ".join(named if len(named) <= most else [*named[:most], "…"])


def by_file(hunks: Sequence[Hunk]) -> dict[str, list[Hunk]]:
    found = defaultdict(list)
    for hunk in hunks:
        found[hunk.file.path].append(hunk)
    return found


def file_name(hunk: Hunk) -> str:
    file = hunk.file
    kind = {"create": " (new)", "delete": " (deleted)", "rename": f" (from {file.old_path})"}.get(
        file.kind, ""
    )
    return one_line(f"{file.path}{kind}", 1000)


def places(hunks: Sequence[Hunk]) -> Iterator[str]:
    """A line for each of the first few files."""
    files = by_file(hunks)
    for path, within in list(files.items())[:_MAX_PLACES]:
        yield one_line(f"{path}:{spans(within)}".removesuffix(":"), 1000)
    if len(files) > _MAX_PLACES:
        yield f"and {plural(len(files) - _MAX_PLACES, 'more file')}"


def looks(review: Review) -> Iterator[tuple[Concern, str, list[Hunk]]]:
    """What needs a look, the worst first: a concern, its heading and its hunks."""
    for concern, heading in CONCERNS.items():
        groups = defaultdict(list)
        for hunk in review.having(concern):
            if concern == "failed":
                groups[check_words(hunk.checks)].append(hunk)
            elif concern != "overwrites":
                groups[heading].append(hunk)
            else:
                for note in hunk_notes(review, hunk):
                    if note.concern == concern:
                        groups[f"{heading} {note.text}"].append(hunk)
        yield from ((concern, words, hunks) for words, hunks in groups.items())


def summary(review: Review) -> Iterator[tuple[int, str, Concern | None]]:
    """Each line with its depth, from 0 for a heading. The asks in order, what needs a look, the sessions."""
    if review.asks:
        yield 0, "Asked", None
    for prompt, number in review.ask_numbers.items():
        yield 1, f"{number}. {one_line(ask_words(prompt.ask.words), 240)}", None
        for note in ask_notes(prompt):
            yield 2, one_line(note.text if note.label == "item" else f"{note.label}: {note.text}", 200), None
        yield 2, f"({citation(review, prompt)})", None
    found = list(looks(review))
    yield 0, "Needs a look" if found else "Nothing needs a look", None
    for concern, heading, hunks in found:
        yield 1, heading, concern
        yield from ((2, place, None) for place in places(hunks))
    if review.contributors:
        yield 0, effort(review), None
    for one in review.contributors:
        facts = [one_line(review.catalog.short(one.session))]
        if len(review.contributors) > 1:
            facts += [duration(one.active_seconds), *([amounts.cost(one.spent)] if one.spent.cost else [])]
        yield 1, f"{one_line(one.session.name, 50)} ({', '.join(facts)})", None


def alike(review: Review, hunks: Sequence[Hunk]) -> Iterator[tuple[list[Hunk], list[Note]]]:
    """One file's hunks, with those together of which the same would be said."""
    groups = defaultdict(list)
    for hunk in hunks:
        groups[author(review, hunk), tuple(hunk_notes(review, hunk))].append(hunk)
    yield from ((group, list(notes)) for (_, notes), group in groups.items())
