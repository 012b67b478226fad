"""The brief: where work stands in a repository, for an agent that starts there."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path

import msgspec

from memhouse_engine.base.git import Git
from memhouse_engine.base.parallel import both
from memhouse_engine.base.quoting import PREFACE, value
from memhouse_engine.base.text import clean
from memhouse_engine.continuity import progress, todo_lists
from memhouse_engine.continuity.brief_sources import latest_heads, taken_over, usual_commands
from memhouse_engine.continuity.budget import MAX_INJECTED_BYTES, byte_limit, first_sentences, size
from memhouse_engine.continuity.clones import GIT_SECONDS
from memhouse_engine.continuity.document import marked
from memhouse_engine.continuity.progress import WorkTrees
from memhouse_engine.house.marks import Marks
from memhouse_engine.query.live import live_sessions, may_be_live
from memhouse_engine.query.sessions.catalog import CachedHouse, Catalog
from memhouse_engine.query.sessions.replies import gist, last_words, sentences
from memhouse_engine.query.sessions.repository_scope import RepositoryScope, repository_scope
from memhouse_engine.query.sessions.session import Session
from memhouse_engine.query.sessions.turns import turns_of

TOKENS = 600
MIN_TOKENS = 100
MAX_TOKENS = 20_000
RECENT_SESSIONS = 12
"""How many of the latest sessions are looked at, with as many again on this branch."""
STALE = timedelta(days=30)
"""A task left open for this long before the repository's latest session is taken to be dropped."""
BYTES_PER_FINISHED = 600
"""One finished session is listed for so much of the budget."""
MAX_FILES = 8
MAX_QUOTED_CHARS = 10_000

_OPEN = "Unfinished:"
_STATE = "State:"
_STARRED = "Starred by the user:"
_FINISHED = "Finished lately:"
_STATES = {
    "waiting": "waits for the user's answer",
    "running": "was cut off",
    "interrupted": "was interrupted",
    "failed": "stopped on an error",
}
_LIVE_STATES = {"waiting": _STATES["waiting"], "running": "is running now"}
_READ_MORE = "For more, pass a ref to the memhouse MCP tool `handoff` or `read`."


class Brief(msgspec.Struct):
    text: str
    """Empty when there is nothing to say."""
    refs: list[str]


@dataclass
class _Item:
    heading: str
    forms: Sequence[str]
    """Ways to write it, the longest first."""
    session: Session | None = None


def brief_limit(tokens: int) -> int:
    return byte_limit(tokens, "A brief", MIN_TOKENS, MAX_TOKENS)


def brief(
    cached: CachedHouse,
    folder: str,
    tokens: int = TOKENS,
    *,
    team: bool = False,
    injected: bool = False,
    now: datetime | None = None,
) -> Brief:
    """`team` adds the sessions that teammates share. `injected` keeps it short enough for a hook or MCP."""
    limit = min(brief_limit(tokens), MAX_INJECTED_BYTES) if injected else brief_limit(tokens)
    house = cached.house
    branch = Git(folder, house.settings.env, GIT_SECONDS).optional("branch", "--show-current") or ""

    def write() -> Brief:
        owners = cached.owners() if team else [house.member]
        scope = repository_scope(house, folder, owners)
        most = max(RECENT_SESSIONS, limit // BYTES_PER_FINISHED)

        def writer() -> _Writer:
            heads = ((o, ref) for o in owners for ref in latest_heads(house, o, scope, branch, most))
            return _Writer(cached, cached.catalog_of(heads), scope, folder, branch, now)

        written, commands = both(writer, lambda: usual_commands(house, scope))
        return _fitted(written.catalog, list(written.items(limit, commands)), limit)

    return cached.read(write)


@dataclass
class _Writer:
    cached: CachedHouse
    catalog: Catalog
    scope: RepositoryScope
    folder: str
    branch: str
    now: datetime | None

    def __post_init__(self) -> None:
        house = self.cached.house
        self.marks = defaultdict(Marks, self.catalog.user_marks)
        heads = sorted(
            (family.head for family in self.catalog.families.values()), key=self._rank, reverse=True
        )
        families = self.catalog.families.values()
        active_owners = {family.head.owner for family in families if may_be_live(family.ended, self.now)}
        ((self.turns, self._taken_over), self._live), (self.work, self._planning) = both(
            lambda: both(
                lambda: (turns_of(house, heads, clip=MAX_QUOTED_CHARS), taken_over(house, heads)),
                lambda: live_sessions(house, active_owners, self.now),
            ),
            lambda: both(
                lambda: progress.work_of(house, self.catalog, heads),
                lambda: todo_lists.planning_calls(house, heads),
            ),
        )
        self.sessions = [head for head in heads if self.turns[head.key] or self.marks[head.key].starred]

    def items(self, limit: int, commands: list[str]) -> Iterator[_Item]:
        """Yield what there is to say, the most needed first."""
        if not self.sessions:
            return
        unfinished = [session for session in self.sessions if self._is_open(session)]
        others = [session for session in self.sessions if session not in unfinished]
        starred = [session for session in others if self.marks[session.key].starred]
        finished = [s for s in others if s not in starred and progress.is_finished(self.turns[s.key][-1])]
        yield from map(self._unfinished, unfinished[:1])
        yield from self._failed_check()
        yield from self._uncommitted(unfinished)
        yield from (self._summary(session, _STARRED) for session in starred[:2])
        if commands:
            yield _Item(_STATE, [f"- Commands that build and test it: {', '.join(map(value, commands))}."])
        yield from (self._summary(session, _FINISHED, quote=True) for session in finished[:1])
        yield from map(self._unfinished, unfinished[1:3])
        yield from (self._summary(session, _STARRED) for session in starred[2:])
        yield from map(self._unfinished, unfinished[3:])
        yield from (self._summary(s, _FINISHED) for s in finished[1 : limit // BYTES_PER_FINISHED + 1])

    def _rank(self, session: Session) -> tuple[object, ...]:
        return bool(self.branch) and session.branch == self.branch, session.ended

    def _is_open(self, session: Session) -> bool:
        turns = self.turns[session.key]
        live = self._live.get(session.key)
        if turns and live and live.state == "running":
            return True
        newest = max(other.ended for other in self.sessions)
        if not turns or newest - session.ended > STALE or session.key in self._taken_over:
            return False
        is_open = not progress.is_finished(turns[-1]) or bool(self._todo(session))
        return is_open and not any(self._overtook(later, session) for later in self.sessions)

    def _overtook(self, later: Session, session: Session) -> bool:
        """Whether a later session on the same branch went on to edit the files of this one's last task."""
        if later.started <= session.ended or (later.owner, later.branch) != (session.owner, session.branch):
            return False
        began = progress.last_task(self.turns[session.key])[0].ts
        files = {edit.relative_path for edit in self.work[session.key].edits if edit.ts >= began}
        return any(edit.relative_path in files for edit in self.work[later.key].edits)

    def _todo(self, session: Session) -> list[str]:
        """The open items of its to-do list, if that was last changed in its last task."""
        todo = todo_lists.last_todo_list(self._planning[session.key])
        is_current = todo and todo.seq >= progress.last_task(self.turns[session.key])[0].seq
        return todo_lists.open_items(todo.text) if todo and is_current else []

    def _unfinished(self, session: Session) -> _Item:
        task = progress.last_task(self.turns[session.key])
        last = task[-1]
        asked = next((turn for turn in reversed(task) if len(turn.ask) >= progress.SHORT_ASK), task[0])
        live = self._live.get(session.key)
        state = _LIVE_STATES[live.state] if live else _STATES.get(last.outcome, "has open to-do items")
        titled = f"- {self._citation(session)} {_title(session)} {state}."
        head = titled if asked.number > 1 else f"- {self._citation(session)} {state}."
        said = last_words(last)

        def form(width: int) -> str:
            lines = [head, *self._notes(session, 2 * width)]
            for turn in [asked] if asked is last else [asked, last]:
                lines.append(_quote(f"user, seq {turn.seq}", turn.ask, width))
            if last.outcome == "waiting":
                lines.append(_quote("agent asks", _question(last.pending, width), width))
            elif len(said) >= progress.SHORT_ASK:
                lines.append(_quote(f"agent, seq {last.conclusion_seq}", gist(said), width))
            lines += [
                _quote("to do", item.partition("] ")[2] or item, width) for item in self._todo(session)[:3]
            ]
            return "\n".join(filter(None, lines))

        return _Item(_OPEN, [form(280), form(140), titled], session)

    def _summary(self, session: Session, heading: str, *, quote: bool = False) -> _Item:
        head = f"- {self._citation(session)} {_title(session)}"
        forms = ["\n".join([head, *self._notes(session, width)]) for width in (600, 160)]
        if quote:
            turn = self.turns[session.key][-1]
            said = [_quote(f"user, seq {turn.seq}", turn.ask, 160)] if turn.number > 1 else []
            said.append(_quote(f"agent, seq {turn.conclusion_seq}", gist(last_words(turn)), 280))
            forms.insert(0, "\n".join(filter(None, [forms[0], *said])))
        return _Item(heading, [*forms, f"- {self._ref(session)}"] if quote else forms, session)

    def _notes(self, session: Session, width: int) -> list[str]:
        marks = self.marks[session.key]
        notes = filter(None, (marks.note, *marks.message_notes.values()))
        return [_quote("user's note", note, width) for note in notes][:3]

    def _failed_check(self) -> Iterator[_Item]:
        session = next((session for session in self.sessions if self.work[session.key].checks), None)
        checks = (
            progress.last_checks(self.work[session.key].checks, self.turns[session.key]) if session else []
        )
        failed = [check for check in checks if check.outcome == "failed"]
        if session and failed:
            where = f"{self._citation(session)} seq={failed[-1].seq}"
            yield _Item(
                _STATE, [f"- The last check failed: {value(failed[-1].command, 160)} ({where})."], session
            )

    def _uncommitted(self, unfinished: list[Session]) -> Iterator[_Item]:
        """Each file is credited to the latest session that edited it in its folder."""
        trees = WorkTrees(self.cached.house, self.catalog, self.folder if self.scope.in_git else None)
        seen: set[tuple[str, str, str]] = set()
        for session in sorted(self.sessions, key=lambda session: session.ended, reverse=True):
            is_relevant = session in unfinished[:3] or session is self.sessions[0]
            if not self.scope.in_git or not (is_relevant or self.catalog.local_copy(session)):
                continue
            files, is_certain = trees.uncommitted(session, self.work[session.key], guess=is_relevant)
            files = [file for file in files if (session.host, session.folder, file) not in seen]
            seen.update((session.host, session.folder, file) for file in files)
            if files:
                start = "Not committed" if is_certain else "Perhaps not committed"
                if not is_certain or not Path(self.folder).is_relative_to(session.folder):
                    start += f" in {value(session.folder, 80)}"
                forms = [f"- {start}: {_listed(files, n)} ({self._ref(session)})." for n in (MAX_FILES, 2)]
                yield _Item(_STATE, forms, session)

    def _ref(self, session: Session) -> str:
        return f"ref={value(self.catalog.address(session))}"

    def _citation(self, session: Session) -> str:
        words = [self._ref(session), f"date={session.ended.astimezone():%Y-%m-%d}"]
        if session.branch:
            words.append(f"branch={value(session.branch, 50)}")
        if session.owner != self.catalog.member:
            words.append(f"owner={session.owner}")
        elif session.host != self.catalog.host:
            words.append(f"host={value(session.host, 30)}")
        return " ".join(words)


def _title(session: Session) -> str:
    return f"title={value(first_sentences(session.name, 90))}"


def _quote(speaker: str, text: str, width: int) -> str:
    prose = first_sentences(clean(text), width)
    return f"> {speaker}: {prose}" if prose else ""


def _question(line: str, width: int) -> str:
    return line if size(line) <= width else sentences(line)[-1]


def _listed(files: list[str], most: int) -> str:
    names = ", ".join(value(file, 120) for file in files[:most])
    return f"{names} and {len(files) - most} more" if len(files) > most else names


def _fitted(catalog: Catalog, items: list[_Item], limit: int) -> Brief:
    """Take each item in its longest form that still fits, and then put them under their headings."""
    room = limit - size(marked("brief", date.today(), PREFACE)) - 1
    ending = [_READ_MORE] if room > 600 else []
    room -= sum(size(line) + 1 for line in ending)
    sections: dict[str, list[str]] = {heading: [] for heading in (_OPEN, _STATE, _STARRED, _FINISHED)}
    refs: dict[str, None] = {}
    for item in items:
        heading = 0 if sections[item.heading] else size(item.heading) + 1
        if form := next((form for form in item.forms if heading + size(form) < room), None):
            sections[item.heading].append(form)
            room -= heading + size(form) + 1
            if item.session:
                refs[catalog.address(item.session)] = None
    lines = [line for heading, forms in sections.items() if forms for line in (heading, *forms)]
    return Brief(
        marked("brief", date.today(), "\n".join([PREFACE, *lines, *ending])) if lines else "", list(refs)
    )
