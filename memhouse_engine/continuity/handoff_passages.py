"""The passages of a session that whoever carries it on needs: the last task first, and then its history."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from memhouse_engine.base.quoting import value
from memhouse_engine.base.text import one_line, plural
from memhouse_engine.continuity import progress, todo_lists
from memhouse_engine.continuity.document import Passage, Topic
from memhouse_engine.continuity.progress import WorkTrees, is_finished
from memhouse_engine.continuity.todo_lists import Snapshot
from memhouse_engine.continuity.tool_calls import ToolCall, read_calls
from memhouse_engine.editors.kit.edits.arguments import commands_of
from memhouse_engine.editors.kit.edits.checks import reported
from memhouse_engine.house import schema
from memhouse_engine.house.activity import Turn
from memhouse_engine.house.house import House
from memhouse_engine.house.segments import live_rows
from memhouse_engine.query.changes.summary import Changes, session_changes
from memhouse_engine.query.sessions.asks import ask_of
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.loader import cut
from memhouse_engine.query.sessions.replies import last_words, without_lead_in
from memhouse_engine.query.sessions.session import Session
from memhouse_engine.query.sessions.turns import turns_of

MAX_PART_CHARS = 1 << 20
MIN_NOTE_CHARS = 60
"""A shorter message between tool calls, such as "Now I see", says nothing."""
MIN_FINDING_CHARS = 200
"""A shorter one is narration, and is given only if it is among the last."""
MAX_NOTES = 6
MAX_POLLING_PARTS = 60
MAX_LAST_CALLS = 20
"""How many of the latest calls are searched for the last command."""

_REJECTED = "The user doesn't want to proceed"
# What Claude Code puts around a summary: a preface, the model's draft, and orders for the same session.
_SUMMARY_WRAPPER = re.compile(
    r"\AThis session is being continued[^\n]*\s*(?:Analysis:.*?\n(?=Summary:))?"
    r"|\n+(?:If you need specific details from before|Please continue the conversation from)[^\n]*",
    re.DOTALL,
)
_AFTER_A_PLAN = re.compile(r"\nIf you need specific details from before exiting plan mode[^\n]*")
_HISTORY = "Earlier turns"
_OUTCOMES = {"answered": "done", "interrupted": "cut short"}
_ENDINGS = {
    "waiting": "The agent is waiting for the user's answer",
    "running": "The agent was cut off, or is still working",
    "interrupted": "The user interrupted the agent, and said no more",
    "failed": "The agent stopped on an error",
}


@dataclass
class _PartReader:
    house: House
    session: Session

    def texts(self, where: str, *, last: int = 0) -> list[tuple[int, str]]:
        """Read the `seq` and text of the parts that match, or of the `last` so many."""
        table = self.house.table(schema.PARTS, self.session.owner)
        where = f"{live_rows(self.session.live)} AND ({where})"
        if last:
            where += (
                f" AND seq IN (SELECT DISTINCT seq FROM {table} WHERE {where} ORDER BY seq DESC LIMIT {last})"
            )
        sql = f"SELECT seq, {cut('text', MAX_PART_CHARS)} FROM {table} WHERE {where}"
        return self.house.client.rows(tuple[int, str], f"{sql} ORDER BY seq LIMIT 1 BY seq")


def passages(house: House, catalog: Catalog, session: Session, clone: str | None) -> list[Passage]:
    """`clone` is a folder of the session's repository on this machine, in which git is asked."""
    return list(_Selection(house, catalog, session, clone).passages())


@dataclass
class _Selection:
    house: House
    catalog: Catalog
    session: Session
    clone: str | None

    def __post_init__(self) -> None:
        self.reader = _PartReader(self.house, self.session)
        self.turns = turns_of(self.house, [self.session])[self.session.key]
        self.task = progress.last_task(self.turns)
        self.work = progress.work_of(self.house, self.catalog, [self.session])[self.session.key]
        self.changes = session_changes(self.house, self.catalog, self.session)

    def passages(self) -> Iterator[Passage]:
        planning = todo_lists.planning_calls(self.house, [self.session])[self.session.key]
        plan = todo_lists.last_plan(planning)
        is_pending = plan is not None and self._in_task(plan.seq) and not is_finished(self.task[-1])
        yield from self._last_task(plan if is_pending else None)
        todo = todo_lists.last_todo_list(planning)
        if todo and todo_lists.open_items(todo.text):
            yield Passage("todo", "To-do list", self._dated(todo.seq), todo.text)
        yield from self._checks()
        yield from self._files()
        for turn in self.turns[: len(self.turns) - len(self.task)]:
            yield from self._users_words(turn, _HISTORY, "goal" if turn is self.turns[0] else "ask")
            yield from self._conclusion(turn, _HISTORY, "conclusion")
        if plan and not is_pending:
            yield Passage("plan", "Latest plan", self._dated(plan.seq), plan.text)
        for seq, text in self.reader.texts("kind = 'summary'", last=1):
            yield Passage("summary", "Latest summary", self._dated(seq), _SUMMARY_WRAPPER.sub("", text))

    def _last_task(self, plan: Snapshot | None) -> Iterator[Passage]:
        if not self.task:
            return
        last = self.task[-1]
        heading = "Last task, which is done" if is_finished(last) else "Open task"
        for turn in self.task:
            yield from self._users_words(turn, heading, "task")
            if not turn.is_final:
                yield from self._notes(turn, heading)
            else:
                yield from self._conclusion(turn, heading, "progress")
        if plan:
            yield Passage("progress", heading, f"Agent's plan (seq {plan.seq}):", plan.text, plan.seq)
        if ending := _ENDINGS.get(last.outcome):
            asked = last.pending if last.conclusion_seq != last.last_seq else ""
            lead_in = "It asks" if last.outcome == "waiting" else "Its last call"
            label = f"{ending}. {lead_in}:" if asked else f"{ending}."
            if last.outcome == "running" and last.last_seq == last.seq:
                label = "The agent has not replied."
            yield Passage("status", heading, label, asked)

    def _users_words(self, turn: Turn, heading: str, topic: Topic) -> Iterator[Passage]:
        state = _OUTCOMES.get(turn.outcome, "open")
        if commits := sum(turn.seq <= seq <= turn.last_seq for seq in self._commit_seqs):
            state += f", {plural(commits, 'commit')}"
        label = f"User (turn {turn.number}, seq {turn.seq}; {state}):"
        if self.task[0] is turn and (
            referent := ask_of(self.turns, len(self.turns) - len(self.task)).referent
        ):
            label = f"{label[:-1]}, in reply to {value(referent, 400)}:"
        if turn.number:
            words = _AFTER_A_PLAN.sub("", self._prompts.get(turn.seq, turn.ask))
            yield Passage(topic, heading, label, words, turn.seq)

    def _conclusion(self, turn: Turn, heading: str, topic: Topic) -> Iterator[Passage]:
        text = last_words(turn)
        if turn.is_final or len(text) >= MIN_FINDING_CHARS // 2:
            yield Passage(topic, heading, f"Agent (seq {turn.conclusion_seq}):", text, turn.conclusion_seq)

    def _notes(self, turn: Turn, heading: str) -> Iterator[Passage]:
        """A turn that did not end has no conclusion. What it found is in the messages between its calls."""
        where = f"role = 'assistant' AND kind = 'text' AND seq BETWEEN {turn.seq:d} AND {turn.last_seq:d}"
        notes = [(seq, without_lead_in(text)) for seq, text in self.reader.texts(where, last=200)]
        notes = [note for note in notes if len(note[1]) >= MIN_NOTE_CHARS]
        findings = [note for note in notes[:-1] if len(note[1]) >= MIN_FINDING_CHARS][-MAX_NOTES:]
        for seq, text in [*(findings or notes[-3:-1]), *notes[-1:]]:
            yield Passage("progress", heading, f"Agent, while working (seq {seq}):", text, seq)

    def _checks(self) -> Iterator[Passage]:
        checks = progress.last_checks(self.work.checks, self.turns)
        if checks:
            edited = {edit.relative_path for edit in self.work.edits if edit.ts > checks[-1].ts}
            yield progress.checks_passage(checks, len(edited))
        failed = [check.seq for check in checks if check.outcome == "failed"]
        if not failed and (call := self._failed_command()):
            yield Passage("check", "Last failing command", f"(seq {call.seq})", _command(call))
            failed = [call.seq]
        for seq, text in self._failure_output(failed[-1]) if failed else ():
            yield Passage("output", "Output of the last failure", f"(seq {seq})", text)

    def _failure_output(self, call_seq: int) -> list[tuple[int, str]]:
        """A command that was left running reports its failure in the result of a later call."""
        results = f"kind = 'tool_result' AND seq BETWEEN {call_seq:d} AND {call_seq + MAX_POLLING_PARTS:d}"
        if own := self.reader.texts(f"kind = 'tool_result' AND call_seq = {call_seq:d} AND is_error", last=1):
            return own
        return [result for result in self.reader.texts(results) if reported(result[1]) == "failed"][:1]

    def _failed_command(self) -> ToolCall | None:
        """Find the open task's last command, if it failed."""
        if not self.task or is_finished(self.task[-1]):
            return None
        where = f"seq >= {self.task[0].seq:d} AND is_result ORDER BY seq DESC LIMIT {MAX_LAST_CALLS}"
        calls = [
            call for call in read_calls(self.house, [self.session], where)[self.session.key] if _command(call)
        ]
        ran = [call for call in calls if not call.result.startswith(_REJECTED)]
        return ran[-1] if ran and ran[-1].failed else None

    def _files(self) -> Iterator[Passage]:
        uncommitted, is_certain = WorkTrees(self.house, self.catalog, self.clone).uncommitted(
            self.session, self.work
        )
        heading = "Not committed" if is_certain else "Edited, and not committed in this session"
        yield Passage("files", heading, "", "\n".join(one_line(path, 300) for path in uncommitted))
        yield Passage("files", "All files changed", "", _file_lines(self.changes))
        commits = [f"{one_line(f'{c.hash[:12]} {c.subject}')} (seq {c.seq})" for c in self.work.commits]
        yield Passage("commits", "Commits", "", "\n".join(commits))

    def _in_task(self, seq: int) -> bool:
        return bool(self.task) and seq >= self.task[0].seq

    def _dated(self, seq: int) -> str:
        """Label a text that later work may have overtaken."""
        since = []
        if finished := sum(turn.last_seq > seq and is_finished(turn) for turn in self.turns):
            since.append(plural(finished, "finished turn"))
        if commits := [commit for commit in self._commit_seqs if commit > seq]:
            since.append(f"{plural(len(commits), 'commit')} (the last at seq {commits[-1]})")
        if not since:
            return f"(seq {seq})"
        return f"(seq {seq}. After it came {' and '.join(since)}: what it calls pending may be done.)"

    @cached_property
    def _commit_seqs(self) -> list[int]:
        return [commit.seq for commit in self.work.commits if commit.session.ref == self.session.ref]

    @cached_property
    def _prompts(self) -> dict[int, str]:
        """By `seq`, since a turn keeps only the start of a long one."""
        return dict(self.reader.texts("role = 'user' AND kind = 'text'"))


def _file_lines(changes: Changes) -> str:
    return "\n".join(
        f"{one_line(file.path, 300)} ({file.kind}, +{file.added} -{file.removed})" for file in changes.files
    )


def _command(call: ToolCall) -> str:
    return "\n".join(commands_of(call.arguments))
