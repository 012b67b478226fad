"""Some sessions' responses one by one, each with its price."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter, mul

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.house import resolved
from memhouse_engine.house.house import House
from memhouse_engine.query.sessions.loader import NAME_CHARACTERS, cut, showable_time
from memhouse_engine.query.sessions.session import Key, Session
from memhouse_engine.usage import prices
from memhouse_engine.usage.tally import Tally
from memhouse_engine.usage.tariff import Rates

_SEGMENTS_PER_QUERY = 500
"""A statement repeats them several times."""


class _Row(msgspec.Struct, gc=False):
    segment: int
    name: str
    at: datetime
    estimated: bool
    uncounted_output: int
    tokens: list[int | None]


@dataclass(slots=True)
class Response:
    at: datetime
    model: str
    tokens: list[int | None]
    """In the order of `resolved.TOKENS`."""
    context: int
    """All the tokens that the model was sent."""
    rates: Rates | None
    estimated: bool
    uncounted_output: int

    @property
    def cost(self) -> float | None:
        if not self.rates or self.tokens.count(None) == len(self.tokens):
            return None
        return float(sum(map(mul, self.rates, (count or 0 for count in self.tokens)))) / 1e6

    @property
    def knows_context(self) -> bool:
        """A placeholder stands only for the output. Any other estimate may be a share of a total."""
        return self.context > 0 and (not self.estimated or self.uncounted_output > 0)


def responses_of(house: House, sessions: Sequence[Session]) -> dict[Key, list[Response]]:
    """Read each session's own responses in order of time. One that a fork repeats counts once."""
    tariffs = prices.tariffs(house.settings.home, {model for session in sessions for model in session.models})
    found: dict[Key, list[Response]] = defaultdict(list)
    for owner in {session.owner for session in sessions}:
        by_segment = {n: session for session in sessions if session.owner == owner for n in session.segments}
        for segments in groups(by_segment, _SEGMENTS_PER_QUERY):
            theirs = f"segment IN {segments}"
            sql = (
                f"SELECT segment, {cut('model', NAME_CHARACTERS)} AS name, {showable_time('ts')} AS at,"
                f" estimated, uncounted_output, [{', '.join(resolved.TOKENS)}] AS tokens"
                f" FROM ({resolved.responses(house, owner, theirs)}) WHERE {theirs}"
            )
            for row in house.client.rows(_Row, sql):
                context = sum(filter(None, row.tokens)) - (row.tokens[1] or 0)
                tariff = tariffs.get(row.name)
                rates = tariff.rates(int(row.at.timestamp()), context) if tariff else None
                found[by_segment[row.segment].key].append(
                    Response(
                        row.at, row.name, row.tokens, context, rates, row.estimated, row.uncounted_output
                    )
                )
    for responses in found.values():
        responses.sort(key=attrgetter("at", "context"))
    return found


def tally_of(responses: Iterable[Response]) -> Tally:
    tally = Tally()
    for response in responses:
        unpriced = 0 if response.rates else sum(filter(None, response.tokens))
        tally.count(1, response.estimated, response.tokens, response.cost, unpriced)
        tally.uncounted_cost += response.uncounted_output * response.rates[1] / 1e6 if response.rates else 0
    return tally
