"""A phrase of common words is in the index nearly everywhere, so finding it takes several reads of text."""

import threading

import pytest

from memhouse_engine.query.request import Request
from memhouse_engine.query.search import finder, searcher
from memhouse_engine.query.search.ranking import Ranking
from memhouse_engine.query.search.searcher import search
from tests.fixtures.claude_code import assistant, path, user
from tests.support.app import using
from tests.support.instance import Instance
from tests.support.readers import write_jsonl

PHRASE = '"pool timeout"'
SESSIONS = 100
HAVE_IT = ["s99", "s98", "s00"]
"""The first two are among the app's first guesses. The last is the oldest, and so is read last."""


@pytest.fixture(scope="module")
def shipped(server, tmp_path_factory):
    instance = Instance(tmp_path_factory.mktemp("slow-search"), **server.login())
    for number in range(SESSIONS):
        name = f"s{number:02}"
        said = "a pool timeout" if name in HAVE_IT else "a timeout of the pool"
        day = f"2026-{1 + number // 25:02}-{1 + number % 25:02}"
        write_jsonl(path(instance.home, name), [user(f"Errand {name}", day=day), assistant(said, day=day)])
    instance.ship()
    return instance


class Reads:
    """Notes each read of text, and can hold back all but the first."""

    def __init__(self, real):
        self._real = real
        self.families = []
        self.may_go_on = threading.Event()
        self.may_go_on.set()

    def __call__(self, ranking, owner, heads):
        if self.families:
            self.may_go_on.wait(30)
        self.families += heads
        return self._real(ranking, owner, heads)


@pytest.fixture
def reads(monkeypatch):
    monkeypatch.setattr(searcher, "PROGRESS_SECONDS", 0)
    monkeypatch.setattr(searcher, "SMALL_HOUSE_PARTS", 0)
    monkeypatch.setattr(finder, "FEW_CANDIDATES", 0)
    monkeypatch.setattr(finder, "MIN_BATCH_PARTS", 0)
    reads = Reads(Ranking.checked)
    monkeypatch.setattr(Ranking, "checked", lambda *arguments: reads(*arguments))
    return reads


def ids(results):
    return [hit.session.native_id for hit in results.hits]


def listed(user):
    return [entry.hit.session.native_id for entry in user.app.pane.sessions.entries if not entry.related]


def test_hits_are_reported_as_they_come_and_no_text_is_read_twice(shipped, reads, monkeypatch):
    reports = []
    results = search(shipped.cached, Request(PHRASE, limit=3), reports.append)
    assert ids(results) == HAVE_IT
    assert {tuple(ids(so_far)) for so_far in reports} == {("s99", "s98")}
    assert reports[0].hits[0].snippet == "a pool timeout"
    assert len(reads.families) == len(set(reads.families)) == SESSIONS


def test_a_page_that_does_not_settle_the_list_is_followed_by_one_read_of_all(shipped, reads, monkeypatch):
    monkeypatch.setattr(finder, "SPARE_FAMILIES", 7)
    results = search(shipped.cached, Request(PHRASE, limit=3))
    assert (ids(results), results.total, results.total_is_exact) == (HAVE_IT, 3, True)
    assert len(reads.families) == 10


def test_where_the_index_leaves_few_parts_in_doubt_they_are_read_at_once(shipped, reads, monkeypatch):
    monkeypatch.setattr(finder, "FEW_CANDIDATES", SESSIONS)
    results = search(shipped.cached, Request(PHRASE, limit=2))
    assert (ids(results), results.total, results.total_is_exact) == (HAVE_IT[:2], 3, True)
    assert reads.families == []


def test_whoever_watches_a_search_can_end_it(shipped, reads):
    def give_up(_):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        search(shipped.cached, Request(PHRASE, limit=3), give_up)
    assert len(reads.families) == 6


async def test_the_app_lists_the_first_hits_and_keeps_the_one_that_was_chosen(shipped, reads):
    reads.may_go_on.clear()
    async with using(shipped) as user:
        user.app.pane.box.set(PHRASE)
        await user.until(lambda: listed(user) == ["s99", "s98"])
        await user.sees("searching…")
        await user.pilot.press("down")
        reads.may_go_on.set()
        await user.settle()
        assert "3 sessions" in user.lines[1]
        assert listed(user) == HAVE_IT
        assert user.app.pane.sessions.selected.hit.session.native_id == "s98"


async def test_a_first_hit_opens_while_the_search_goes_on(shipped, reads):
    reads.may_go_on.clear()
    async with using(shipped) as user:
        user.app.pane.box.set(PHRASE)
        await user.until(lambda: listed(user) == ["s99", "s98"])
        await user.pilot.press("down", "enter")
        await user.until(lambda: len(user.app.screen_stack) == 2)
        await user.sees("Errand s98")
        reads.may_go_on.set()
        await user.settle()


async def test_the_app_says_that_it_has_no_hit_yet_and_gives_up_for_a_new_query(shipped, reads, monkeypatch):
    monkeypatch.setattr("memhouse_tui.app.panes.search.FIRST_LIMIT", 2)
    reads.may_go_on.clear()
    async with using(shipped) as user:
        user.app.pane.box.set('"timeout pool"')
        await user.sees("No match yet.")
        user.app.pane.box.set("")
        await user.sees("100 sessions")
        reads.may_go_on.set()
        await user.until(lambda: "list" not in [thread.name for thread in threading.enumerate()])
        assert len(reads.families) == 4 + 16, "the read that was under way is the last"
