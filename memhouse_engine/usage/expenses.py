"""Where the money went: the dearest turns, and spending that could have been avoided."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise, zip_longest
from typing import Literal

import msgspec

from memhouse_engine.base.parallel import both
from memhouse_engine.editors.kit.edits.arguments import commands_of, decoded
from memhouse_engine.editors.kit.values import plain
from memhouse_engine.house import schema
from memhouse_engine.house.activity import Turn
from memhouse_engine.house.house import House
from memhouse_engine.house.scope import literal
from memhouse_engine.query.sessions.asks import ask_of
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.loader import NAME_CHARACTERS, cut, showable_time
from memhouse_engine.query.sessions.parts import call_target, with_relative_paths
from memhouse_engine.query.sessions.session import Key, Session
from memhouse_engine.query.sessions.turns import batches, turns_of
from memhouse_engine.usage.responses import Response, responses_of, tally_of
from memhouse_engine.usage.stats import Stats
from memhouse_engine.usage.turn_costs import by_turn, has_shrunk

Kind = Literal["turn", "expired_cache", "reread", "repeated_failure"]

SESSIONS = 50
"""Only this many of the costliest sessions are looked into. No expense is larger than its session's cost."""
OF_EACH_KIND = 10
MIN_COST = 0.01
MIN_FAILURES = 3
MIN_READ = 1000
"""Characters of a result below which reading it again does not matter."""
CHARACTERS_PER_TOKEN = 4
_MAX_ARGUMENTS = 1000
_FIRST_STRING = r':"((?:[^"\\]|\\.)*)"'
"""Of a call's arguments: the path or the command."""
_HEADER = r"^(?:[^\n]*\n){1,5}?Output:\n"
"""Codex starts a command's output with how long it took."""
_READ_TOOL = re.compile(r"(?i)(?:^|_)(?:read|view)(?:_?files?)?$")
_READ_COMMAND = re.compile(r"(?:cat|head|tail|nl|sed -n) [^;&>\n]+$")
POLL_COMMAND = re.compile(
    r"""(?x)(?:^|[;&|(\n])[ ]*(?:\w+=\S*[ ]){0,5}(?:timeout[ ]\S+[ ])?(?:
      gh[ ](?:(?:-R|--repo)[ ]\S+[ ])?(?:pr[ ]checks|run[ ](?:view|watch))
    | (?!git[ ]|pytest[ ]|echo[ ])[\w-]+[ ](?:(?:ci|pr|rollout|compose)[ ])?(?:status|wait|is-active|ping)
    | pgrep|pidof|ps[ ]-p|kill[ ]-0|lsof|pg_isready|ping|nc[ ]-\w*z\w*
    | curl[ ][^;&|\n]*/(?:health|ready|live|status|ping)\w*
    )(?![\w./-])"""
)
"""A command that asks after something else, such as CI or a server. It exits with an error for "not yet"."""


@dataclass
class Expense:
    kind: Kind
    session: Session
    """The session or subagent in which `seq` lies."""
    seq: int
    at: datetime
    cost: float
    """A turn's whole cost. For the other kinds, only what could have been saved."""
    subject: str = ""
    """The ask, the file or the command."""
    times: int = 1
    """Responses in the turn, reads or failures."""
    tokens: int = 0
    """Sent again, after the pause or by the reads."""
    pause: int = 0
    """Seconds."""
    uncounted_cost: float = 0
    """An estimate of what placeholders leave out of a turn's cost."""

    def facts(self, catalog: Catalog) -> dict[str, object]:
        """Give it under its public JSON keys."""
        return {
            "kind": self.kind,
            "ref": catalog.address(self.session),
            "seq": self.seq,
            "at": self.at.isoformat(),
            "cost_usd": round(self.cost, 6),
            "estimated_cost_usd": round(self.cost + self.uncounted_cost, 6),
            "subject": self.subject,
            "times": self.times,
            "tokens": self.tokens,
            "pause_seconds": self.pause,
        }


class _Call(msgspec.Struct, gc=False):
    segment: int
    seq: int
    at: datetime
    ended: datetime
    name: str
    given: str
    failed: bool
    length: int
    content: int
    """A hash of its result, if another call has the same path or command."""


def expenses(house: House, found: Stats) -> list[Expense]:
    """List the largest of each kind in the period of some totals. The kinds take turns in the list."""
    families = [found.catalog.family(head) for head, _ in islice(found.costliest(), SESSIONS)]
    members = [member for family in families for member in family.members]
    made, calls = both(lambda: responses_of(house, members), lambda: _calls(house, members))
    turns = turns_of(house, members, chatter=True)
    every = []
    for family in families:
        head = family.head
        costs = by_turn(head, turns[head.key], family.members, made)
        for index, turn in enumerate(turns[head.key]):
            if cost := costs.get(turn.seq):
                ask = ask_of(turns[head.key], index).line
                spent = cost.spent
                expense = Expense("turn", head, turn.seq, turn.ts, spent.cost or 0, ask, spent.responses)
                expense.uncounted_cost = spent.uncounted_cost
                every.append(expense)
    for member in members:
        responses = [response for response in made[member.key] if response.knows_context and response.rates]
        # With no more responses than turns, each may be a turn's total.
        if not member.ts_estimated and len(responses) > sum(bool(t.conclusion) for t in turns[member.key]):
            every += _Timeline(member, responses, turns[member.key], calls[member.key]).avoidable()
    since = found.query.since or datetime.min.replace(tzinfo=UTC)
    until = found.query.until or datetime.max.replace(tzinfo=UTC)
    by_kind: dict[Kind, list[Expense]] = defaultdict(list)
    for expense in sorted(every, key=lambda expense: -expense.cost):
        if expense.cost >= MIN_COST and since <= expense.at < until:
            by_kind[expense.kind].append(expense)
    rounds = islice(zip_longest(*by_kind.values()), OF_EACH_KIND)
    return [expense for some in rounds for expense in some if expense]


@dataclass
class _Timeline:
    """One session or subagent, which has a context of its own."""

    session: Session
    responses: list[Response]
    turns: list[Turn]
    calls: list[_Call]

    def __post_init__(self) -> None:
        self._times = [response.at for response in self.responses]
        steps = enumerate(pairwise(self.responses), 1)
        self._compactions = [index for index, (before, after) in steps if has_shrunk(before, after)]

    def avoidable(self) -> list[Expense]:
        return [*self._expired_caches(), *self._rereads(), *self._repeated_failures()]

    def _expired_caches(self) -> Iterator[Expense]:
        places = sorted([(turn.ts, turn.seq) for turn in self.turns] + [(c.at, c.seq) for c in self.calls])
        for before, after in pairwise(self.responses):
            _, _, read, short, long = (count or 0 for count in before.tokens)
            pause = after.at - before.at
            lost = min(read + short + long, after.context) - (after.tokens[2] or 0)
            has_expired = pause > timedelta(minutes=60 if long else 5) and lost > after.context / 2
            if has_expired and before.model == after.model and not has_shrunk(before, after):
                seq = places[max(bisect_left(places, (after.at,)) - 1, 0)][1] if places else 0
                cost = lost * (_new_rate(after) - _cached_rate(after))
                seconds = int(pause.total_seconds())
                yield Expense("expired_cache", self.session, seq, after.at, cost, tokens=lost, pause=seconds)

    def _rereads(self) -> Iterator[Expense]:
        """A read is repeated if it gave the same text, and that is still in the context."""
        reads = defaultdict(list)
        for call in self.calls:
            if call.content and not call.failed and (file := _file_read(call)):
                stretch = bisect_right(self._compactions, self._reader_of(call))
                reads[file, call.content, stretch].append(call)
        for (file, _, stretch), (_, *repeats) in reads.items():
            end = [*self._compactions, len(self.responses)][stretch]
            tokens = 0
            cost = 0.0
            for call in repeats:
                if carriers := self.responses[(index := self._reader_of(call)) : end]:
                    growth = carriers[0].context - self.responses[index - 1].context
                    added = max(min(call.length // CHARACTERS_PER_TOKEN, growth), 0)
                    tokens += added
                    cost += added * (_new_rate(carriers[0]) + sum(map(_cached_rate, carriers[1:])))
            if repeats:
                name = with_relative_paths(file, self.session.folder)
                first = repeats[0]
                times = len(repeats) + 1
                yield Expense("reread", self.session, first.seq, first.at, cost, name, times, tokens)

    def _repeated_failures(self) -> Iterator[Expense]:
        """A run of failures ends when the command passes. It costs the responses that read each repeat."""
        runs: list[tuple[str, list[_Call]]] = []
        failing: dict[str, list[_Call]] = {}
        for call in self.calls:
            command = "\n".join(commands_of(decoded(call.given)))
            if not command or POLL_COMMAND.search(command):
                continue
            if call.failed:
                failing.setdefault(command, []).append(call)
            elif command in failing:
                runs.append((command, failing.pop(command)))
        for command, (first, *repeats) in [*runs, *failing.items()]:
            if len(repeats) + 1 >= MIN_FAILURES:
                readers = {self._reader_of(call) for call in repeats} - {len(self.responses)}
                cost = tally_of(self.responses[index] for index in readers).cost or 0
                times = len(repeats) + 1
                yield Expense("repeated_failure", self.session, first.seq, first.at, cost, command, times)

    def _reader_of(self, call: _Call) -> int:
        """Find the first response that was sent a call's result."""
        return max(bisect_left(self._times, call.ended), bisect_right(self._times, call.at))


def _new_rate(response: Response) -> float:
    """Return what a response paid for each token that it did not read from the cache."""
    assert response.rates
    paid = [(response.tokens[kind] or 0, response.rates[kind]) for kind in (0, 3, 4)]
    return sum(count * rate for count, rate in paid) / max(sum(count for count, _ in paid), 1) / 1e6


def _cached_rate(response: Response) -> float:
    assert response.rates
    return response.rates[2] / 1e6


def _file_read(call: _Call) -> str:
    """Return the path that a call reads, or the command with which it does so."""
    arguments = decoded(call.given)
    if _READ_TOOL.search(call.name):
        return call_target(plain(arguments))
    return next(filter(_READ_COMMAND.match, commands_of(arguments)), "")


def _calls(house: House, sessions: Sequence[Session]) -> dict[Key, list[_Call]]:
    """Read the answered calls with short arguments, in order. Those that a fork repeats are left out."""
    found: dict[Key, list[_Call]] = defaultdict(list)
    for owner, by_segment, live in batches(sessions):
        parts = house.table(schema.PARTS, owner)
        commands = house.table(schema.COMMANDS, owner)
        answered = (
            "SELECT segment, call_seq, max(seq) AS result_seq, min(ts) AS began, max(ts) AS ended,"
            " any(tool) AS name, anyIf(arguments, NOT is_result) AS given, max(is_error) AS failed,"
            f" max(result_length) AS size FROM {house.table(schema.CALLS, owner)} WHERE {live}"
            f" AND (is_result OR length(arguments) <= {_MAX_ARGUMENTS})"
            " GROUP BY segment, call_seq HAVING min(is_result) < max(is_result)"
        )
        repeated = (
            f"SELECT segment, arrayJoin(groupArray(result_seq)) FROM ({answered}) WHERE size >= {MIN_READ}"
            f" GROUP BY segment, extract(given, {literal(_FIRST_STRING)}) HAVING count() > 1"
        )
        contents = (
            "SELECT segment, seq AS result_seq,"
            f" cityHash64(replaceRegexpOne(text, {literal(_HEADER)}, '')) AS content FROM {parts}"
            f" WHERE (segment, seq) IN ({repeated})"
        )
        failed_checks = f"SELECT segment, seq FROM {commands} FINAL WHERE {live} AND outcome = 'failed'"
        copied = f"SELECT segment, seq FROM {parts} WHERE {live} AND copied"
        sql = (
            f"SELECT segment, call_seq AS seq, {showable_time('began')} AS at,"
            f" {showable_time('a.ended')} AS ended, {cut('a.name', NAME_CHARACTERS)} AS name, given,"
            f" toBool(a.failed OR (segment, call_seq) IN ({failed_checks})) AS failed,"
            f" size AS length, content FROM ({answered}) AS a LEFT ANY JOIN ({contents}) AS c"
            f" USING (segment, result_seq) WHERE (segment, call_seq) NOT IN ({copied}) ORDER BY seq"
        )
        for call in house.client.rows(_Call, sql):
            found[by_segment[call.segment].key].append(call)
    return found
