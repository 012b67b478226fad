"""What each turn of a session cost, and how large its context had grown."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from memhouse_engine.house.activity import Turn
from memhouse_engine.house.house import House
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.session import Key, Session
from memhouse_engine.query.sessions.turns import turns_of
from memhouse_engine.usage.responses import Response, responses_of, tally_of
from memhouse_engine.usage.tally import Tally

SHRUNK = 0.6
"""A context that falls below this share of what it was has been compacted or cleared."""


@dataclass
class TurnCost:
    turn: Turn
    responses: list[Response] = field(default_factory=list)
    """Its subagents' too."""
    context: int | None = None
    """The tokens sent for its last response."""
    shrunk_from: int | None = None
    """The size of the context before it was compacted in this turn."""

    @cached_property
    def spent(self) -> Tally:
        return tally_of(self.responses)


def turn_costs(house: House, catalog: Catalog, session: Session) -> dict[int, TurnCost]:
    """By the `seq` of its prompt, each turn whose usage the editor recorded."""
    members = [session] if session.parent else catalog.family(session).members
    turns = turns_of(house, [session], clip=1, chatter=True)[session.key]
    return by_turn(session, turns, members, responses_of(house, members))


def by_turn(
    session: Session, turns: Sequence[Turn], members: Sequence[Session], made: Mapping[Key, list[Response]]
) -> dict[int, TurnCost]:
    """Assign each response to the turn in which it was made. Without real times or with only totals, none."""
    if session.ts_estimated or not turns:
        return {}
    costs = sorted(map(TurnCost, turns), key=lambda cost: cost.turn.ts)
    starts = [cost.turn.ts for cost in costs]

    def cost_at(response: Response) -> TurnCost:
        return costs[max(bisect_right(starts, response.at) - 1, 0)]

    for member in members:
        for response in made.get(member.key, ()):
            cost_at(response).responses.append(response)
    answered = [cost for cost in costs if cost.turn.conclusion and not cost.turn.copied]
    if answered and 2 * sum(bool(cost.responses) for cost in answered) <= len(answered):
        return {}
    previous = None
    for response in made.get(session.key, ()):
        cost = cost_at(response)
        # A turn with tool calls takes several responses, so one record of it is their total.
        is_total = len(cost.responses) == 1 and cost.turn.conclusion_seq > cost.turn.seq + 3
        if response.knows_context and not is_total:
            cost.context = response.context
            if previous and has_shrunk(previous, response):
                cost.shrunk_from = previous.context
            previous = response
    return {cost.turn.seq: cost for cost in costs if cost.responses}


def has_shrunk(before: Response, after: Response) -> bool:
    return before.model == after.model and after.context < before.context * SHRUNK
