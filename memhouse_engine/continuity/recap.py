"""The recap: what an agent is given back of its own session after a compaction.

It is read from the editor's store, since the house may be behind, stopped, or told to leave this folder out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from memhouse_engine.base.quoting import value
from memhouse_engine.base.text import one_line
from memhouse_engine.continuity import progress
from memhouse_engine.continuity.budget import MAX_INJECTED_BYTES
from memhouse_engine.continuity.document import Document, Passage, Topic
from memhouse_engine.editors import editor
from memhouse_engine.editors.kit.edits.diffs import shortened
from memhouse_engine.editors.kit.transcript import Part, Transcript
from memhouse_engine.house.activity import Change, Turn
from memhouse_engine.house.archive import Manifest
from memhouse_engine.ingest.activity.tracker import Activity
from memhouse_engine.ingest.locations import Locations
from memhouse_engine.ingest.mask import Masker
from memhouse_engine.query.sessions.asks import ask_of
from memhouse_engine.settings import Settings
from memhouse_engine.ship.outline import derive_in_memory
from memhouse_engine.ship.roots import machine_of, roots_of
from memhouse_engine.ship.stores import best_copies, scan

MAX_COMMITS = 10

_OPENING = (
    'This session has been compacted. The ">" lines are quoted from its transcript, oldest first.'
    " The user's instructions still hold, unless a later one changed them. Do not redo what is done."
)
_STATES = {"answered": "done", "interrupted": "cut short"}


def recap(settings: Settings, editor_name: str, session_id: str, *, if_compacted: bool = False) -> str:
    """Empty if the session is not found, or with `if_compacted` if it has no summary."""
    transcripts = _read(settings, editor_name, session_id)
    if not transcripts:
        return ""
    own, *subagents = transcripts
    if if_compacted and not any(part.kind == "summary" for part in own.parts):
        return ""
    locations = Locations(Manifest(editor_name, "", "", "", 0, []), own.facts.folder)
    activity = Activity(own.parts, editor_name, locations)
    changes = activity.changes
    for subagent in subagents:
        changes += Activity(subagent.parts, editor_name, locations).changes
    found = [*_users_words(own.parts, activity.turns), *_work(changes, activity, own.facts.folder)]
    masker = Masker.of(settings)
    masked = [replace(p, label=masker.mask_text(p.label), text=masker.mask_text(p.text)) for p in found]
    document = Document(_OPENING, masked, "", ("recap", date.today()))
    return document.fitted(MAX_INJECTED_BYTES).text if found else ""


def _read(settings: Settings, editor_name: str, session_id: str) -> list[Transcript]:
    """Derive a session from the editor's store, followed by its subagents."""
    reader = editor(editor_name)
    listings = (scan(reader, root, machine_of(settings), {}) for root in roots_of(reader, settings))
    found = next((each for each in best_copies(listings).values() if each.source.id == session_id), None)
    if not found:
        return []
    capture = derive_in_memory(found)
    own = capture.session()
    return [own, *(other for other in capture.transcripts.values() if other is not own)]


def _users_words(parts: Sequence[Part], turns: Sequence[Turn]) -> Iterator[Passage]:
    asked = [turn for turn in turns if turn.number and not turn.chatter]
    for index, turn in enumerate(asked):
        text = parts[turn.seq].text
        state = _STATES.get(turn.outcome, "in progress")
        topic: Topic = "goal" if not index else "task" if turn is asked[-1] else "ask"
        label = f"Turn {turn.number} ({state})"
        if referent := ask_of(asked, index).referent:
            label += f", in reply to your {value(referent, 400)}"
        yield Passage(topic, "The user's words", f"{label}:", text, turn.seq)


def _work(changes: Sequence[Change], activity: Activity, folder: str) -> Iterator[Passage]:
    commands = activity.commands
    applied = sorted((change for change in changes if change.applied), key=lambda change: change.ts)
    commits = [command for command in commands if command.kind == "commit" and command.outcome == "passed"]
    lines = {}
    for change in applied:
        path = one_line(shortened(change.path, folder), 300)
        remarks = ["deleted"] if change.kind == "delete" else []
        remarks += ["since the last commit"] if commits and change.ts > commits[-1].ts else []
        lines[path] = f"{path} ({', '.join(remarks)})" if remarks else path
    if lines:
        yield Passage("files", "Files changed", "", "\n".join(lines.values()))
    if commits:
        made = (one_line(f"{commit.hash[:12]} {commit.subject}") for commit in commits[-MAX_COMMITS:])
        yield Passage("commits", "Last commits", "", "\n".join(made))
    if checks := progress.last_checks([c for c in commands if c.kind == "check"], activity.turns):
        edited = {change.path for change in applied if change.ts > checks[-1].ts}
        yield progress.checks_passage(checks, len(edited))
