"""A search that names tokens from the kept vocabulary must list what a scan of the dictionary lists."""

import pytest

from memhouse_engine.connect.connection import open_for_many_searches
from memhouse_engine.house import deletion, schema, vocabulary
from memhouse_engine.house.house import House
from memhouse_engine.house.vocabulary import Fragment
from memhouse_engine.query.json_output import list_facts
from memhouse_engine.query.recall import recall
from memhouse_engine.query.request import Request
from memhouse_engine.query.search.searcher import search
from memhouse_engine.query.sessions.catalog import CachedHouse
from tests.fixtures.claude_code import assistant, path, user
from tests.support.readers import write_jsonl
from tests.support.team import Team

TEXTS = {
    "plain": "The pool timed out",
    "camel": "getConnectionPOOLSize is 4",
    "wide": "连接pool超时, in the Käsepool",
    "hash": "commit 9facade01 of db_pool.py",
    "other": "Nothing of the kind",
}


@pytest.fixture
def shipped(instance):
    for name, text in TEXTS.items():
        write_jsonl(path(instance.home, name), [user("go"), assistant(text)])
    instance.ship()
    return instance


def tokens_holding(instance, text, **edges):
    house = instance.cached.house
    return house.lookup(house.member).tokens_holding(Fragment(text, **edges))


def scanning(instance):
    house = House(instance.settings, instance.house.client, instance.house.member)
    house.check()
    return CachedHouse(house)


def test_a_fragment_stands_for_every_token_that_holds_it(shipped):
    tokens = tokens_holding(shipped, "pool").split()
    assert tokens == ["getconnectionpoolsize", "käsepool", "pool", "连接pool超时"]


def test_the_words_at_a_phrases_ends_stand_only_for_tokens_that_end_or_start_with_them(shipped):
    assert tokens_holding(shipped, "pool", at_end=True).split() == ["käsepool", "pool"]
    assert tokens_holding(shipped, "get", at_start=True).split() == ["get", "getconnectionpoolsize"]
    assert tokens_holding(shipped, "pool", at_start=True) == "pool"


def test_a_fragment_that_may_be_inside_a_hash_is_left_to_the_house(shipped):
    assert tokens_holding(shipped, "facade") is None
    assert shipped.found("facade") == ["hash"]


def test_lists_are_the_same_as_from_a_scan(shipped):
    scanned = scanning(shipped)
    for text in ["pool", "OOL", "pool -size", '"pool timed"', "db_pool.py", "sepool", "pool facade", "qzx"]:
        request = Request(text)
        assert list_facts(search(shipped.cached, request)) == list_facts(search(scanned, request)), text
    scores = [
        [(hit.session.ref, hit.score) for hit in recall(cached, Request("connection pools")).hits]
        for cached in (shipped.cached, scanned)
    ]
    assert scores[0] == scores[1] != []


def test_a_token_is_found_once_it_is_shipped_and_after_a_merge(shipped):
    assert shipped.found("whirl") == []
    write_jsonl(path(shipped.home, "new"), [user("go"), assistant("a whirlpool")])
    shipped.ship()
    assert shipped.found("whirl") == ["new"]
    shipped.house.client.command(f"OPTIMIZE TABLE {shipped.house.table(schema.PARTS)} FINAL")
    assert tokens_holding(shipped, "whirl") == "whirl whirlpool"


def test_an_erased_sessions_tokens_are_dropped(shipped):
    assert "käsepool" in tokens_holding(shipped, "pool")
    deletion.erase(shipped.house, ["claude-code:wide"])
    assert "käsepool" not in tokens_holding(shipped, "pool")


def test_tokens_that_repeats_have_crowded_out_are_read_again_as_one(shipped, monkeypatch):
    house = shipped.cached.house
    [held] = house.lookup(house.member).tokens
    monkeypatch.setattr(vocabulary, "MAX_BYTES", len(held) + 20)
    write_jsonl(path(shipped.home, "again"), [user("go"), assistant(" ".join(TEXTS.values()))])
    shipped.ship()
    assert "again" in shipped.found("käsepool")
    assert "käsepool" in tokens_holding(shipped, "pool")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "FRAGMENT_BYTES", "STATEMENT_BYTES"])
def test_past_a_limit_the_house_scans(shipped, monkeypatch, limit):
    monkeypatch.setattr(vocabulary, limit, 20)
    assert tokens_holding(shipped, "pool") is None
    assert sorted(shipped.found("pool")) == ["camel", "hash", "plain", "wide"]


def test_stored_tokens_are_named_to_a_bundled_house_and_never_to_a_server(shipped, bundled):
    write_jsonl(path(bundled.home, "new"), [user("go"), assistant("a whirlpool")])
    bundled.ship()
    houses = [open_for_many_searches(instance.settings) for instance in (bundled, shipped)]
    named = [house.lookup(house.member).tokens_holding(Fragment("pool")) for house in houses]
    assert named == ["pool whirlpool", None]


def test_as_many_tokens_as_the_limits_allow_pass_a_gate(tmp_path):
    words = [f"{letter}{number:08}" for letter in "vwxyz" for number in range(12_000)]
    team = Team(tmp_path, "bob")
    try:
        bob = team["bob"]
        write_jsonl(path(bob.home, "many"), [user("go"), assistant(" ".join(words))])
        bob.ship()
        assert len(tokens_holding(bob, "v0")) > 0.95 * vocabulary.FRAGMENT_BYTES
        assert bob.found("v0 w0 x0 y0 z0") == ["many"]
        assert bob.found('"v00000001 v00000002"') == ["many"]
    finally:
        team.stop()
