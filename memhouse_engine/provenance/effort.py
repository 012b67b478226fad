"""The active time of sessions, and the cost of some of their turns."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.provenance.conversations import Prompt
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.part_keys import SETTINGS
from memhouse_engine.query.sessions.session import Key, Session
from memhouse_engine.query.sessions.turns import batches
from memhouse_engine.usage.responses import responses_of, tally_of
from memhouse_engine.usage.tally import Tally

MAX_PAUSE = 600
"""Seconds between two parts of a session that still count as active time."""
_SECOND = "intDiv(toUnixTimestamp64Milli(ts), 1000)"


def active_moments(
    house: House, catalog: Catalog, sessions: Iterable[Session], where: str = "1"
) -> dict[Key, set[int]]:
    """The epoch seconds in which something happened, by the head of each family that has any."""
    moments: dict[Key, set[int]] = defaultdict(set)
    for owner, by_segment, live in batches(sessions):
        sql = (
            f"SELECT segment, groupUniqArray({_SECOND}) FROM {house.table(schema.PARTS, owner)}"
            f" WHERE {live} AND {where} AND NOT copied GROUP BY segment"
        )
        for segment, seconds in house.client.rows(tuple[int, list[int]], sql, settings=SETTINGS):
            moments[catalog.family(by_segment[segment]).head.key].update(seconds)
    return moments


def active_seconds(moments: Iterable[int]) -> int:
    pauses = (later - earlier for earlier, later in pairwise(sorted(moments)))
    return sum(pause for pause in pauses if pause <= MAX_PAUSE)


def time_of(house: House, catalog: Catalog, prompts: Sequence[Prompt]) -> dict[Key, int]:
    """By session, the active seconds of these turns."""
    moments = active_moments(house, catalog, _members(catalog, prompts))
    seconds: dict[Key, int] = defaultdict(int)
    for prompt in prompts:
        key = prompt.session.key
        seconds[key] += active_seconds(second for second in moments[key] if _holds(prompt, second))
    return seconds


def cost_of(house: House, catalog: Catalog, prompts: Sequence[Prompt]) -> dict[Key, Tally]:
    """By session, what these turns spent, with their subagents."""
    made = responses_of(house, _members(catalog, prompts))
    turns = defaultdict(list)
    for prompt in prompts:
        turns[prompt.session.key].append(prompt)
    spent = {}
    for key, asked in turns.items():
        members = catalog.family(asked[0].session).members
        responses = (response for member in members for response in made[member.key])
        spent[key] = tally = tally_of(
            one for one in responses if any(_holds(prompt, int(one.at.timestamp())) for prompt in asked)
        )
        tally.sessions = 1
        tally.unmetered = int(not tally.responses)
    return spent


def _members(catalog: Catalog, prompts: Sequence[Prompt]) -> list[Session]:
    members = {one.key: one for prompt in prompts for one in catalog.family(prompt.session).members}
    return list(members.values())


def _holds(prompt: Prompt, second: int) -> bool:
    start = int(prompt.turn.ts.timestamp())
    return start <= second and (
        prompt.until is None or second < max(int(prompt.until.timestamp()), start + 1)
    )
