from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memhouse_engine.errors import MemhouseError, UsageError
from memhouse_engine.query.language.parser import Term, parse
from memhouse_engine.query.search import finder, searcher
from memhouse_engine.query.search.snippets import without_markdown
from memhouse_engine.query.sessions import parts
from memhouse_engine.query.sessions.catalog import CachedHouse
from tests.fixtures.claude_code import assistant, call, path, result, user
from tests.support.instance import Instance
from tests.support.readers import write_jsonl

ODD = [
    "loadCartItems",
    "--dry-run",
    "a::b",
    "100%",
    "db_pool.py",
    r"C:\tmp\new",
    "it's",
    "{x:String}",
    "a%b_c",
]
TITLE = {"type": "custom-title", "customTitle": "Work"}
SESSIONS = {
    "scattered": [user("the pool is full"), assistant("a timeout came", day="2026-03-09")],
    "together": [user("go"), assistant("timeout in the pool", day="2026-03-08")],
    "phrase": [user("go"), result("t", "x " * 200 + "raised POOL TIMEOUT after 30s")],
    "in-title": [user("go"), {"type": "custom-title", "customTitle": "Zebra crossing"}],
    "in-prompt": [user("a zebra")],
    "in-reply": [user("go"), assistant("a zebra", day="2026-03-02")],
    "in-output": [user("go"), *(result(f"t{n}", "zebra", day="2026-03-03") for n in range(40))],
    "as-fragment": [user("go"), result("t", "zebrafish", day="2026-03-20")],
    "wide": [user("请检查缓存目录再跑build-docs吧"), assistant("ОШИБКА Straße ΟΔΟΣ Café")],
    "odd": [user("go"), *(call(f"t{n}", f"run {text} now") for n, text in enumerate(ODD))],
    "decoy": [user("dry run, a b, 100 db pool py aXbYc")],
    "billing-9f3c2a77": [
        user("ledger", cwd="/src/my billing/api", day="2026-04-10"),
        call("t", "cat books.py"),
    ],
    "huge": [user("go"), result("t", "é " * 40_000 + "\x1b[31mneedle\x1b[0m " + "y " * 40_000)],
    "silent": [assistant("nobody asked", day="2026-05-01")],
}


@pytest.fixture(scope="module")
def shipped(server, tmp_path_factory):
    instance = Instance(tmp_path_factory.mktemp("search"), **server.login())
    for id, lines in SESSIONS.items():
        write_jsonl(path(instance.home, id), [TITLE, *lines])
    write_jsonl(
        path(instance.home, "phrase").with_suffix("") / "subagents/agent-a1.jsonl", [user("delegated")]
    )
    instance.ship()
    return instance


@pytest.fixture(params=["small", "large"])
def house(request, shipped, monkeypatch):
    """A small house is ranked by its text, and a large one by its index and then checked: both must agree."""
    if request.param == "large":
        monkeypatch.setattr(searcher, "SMALL_HOUSE_PARTS", 0)
        monkeypatch.setattr(searcher, "MANY_SESSIONS", 0)
        monkeypatch.setattr(finder, "FEW_CANDIDATES", 0)
        monkeypatch.setattr(finder, "SPARE_FAMILIES", 2)
    return shipped


def test_a_phrase_outranks_one_message_which_outranks_scattered_words(house):
    assert house.found("pool timeout") == ["phrase", "together", "scattered"]
    assert house.found("pool timeout", limit=1) == ["phrase"]
    assert house.found("pool timeout", sort="newest") == ["scattered", "together", "phrase"]
    assert house.found('"pool timeout"') == house.found('"POOL time') == ["phrase"]


def test_only_so_many_parts_are_read_for_a_phrase_and_prose_comes_first(house, monkeypatch):
    monkeypatch.setattr("memhouse_engine.query.search.finder.PHRASE_CHECKS", 1)
    assert house.found("pool timeout") == ["together", "phrase", "scattered"]


def test_an_exclusion_that_needs_the_text_keeps_the_phrase_first(house):
    assert house.found("pool timeout -a::b") == ["phrase", "together", "scattered"]
    assert house.found('"raised pool timeout" -a::b') == ["phrase"]


def test_title_prompt_reply_output_and_fragment_rank_in_that_order(house):
    assert house.found("zebra") == ["in-title", "in-prompt", "in-reply", "in-output", "as-fragment"]


@pytest.mark.parametrize(
    "word", ["缓存", "存", "build-docs", "跑build", "ошибка", "шиб", "STRAßE", "οδος", "CAFÉ"]
)
def test_any_script_and_case(house, word):
    [hit] = house.search(word).hits
    assert hit.session.native_id == "wide"
    assert word.casefold() in hit.snippet.casefold()


@pytest.mark.parametrize("word", [*ODD, "CartItems", "::"])
def test_identifiers_are_found_as_typed(house, word):
    [hit] = house.search(word).hits
    assert (hit.session.native_id, hit.kind) == ("odd", "tool_call")
    assert word in hit.snippet


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("pool timeout -raised", ["together", "scattered"]),
        ('pool timeout -"in the"', ["phrase", "scattered"]),
        ("zebra in:user", ["in-prompt"]),
        ("zebra in:assistant,tool -fish", ["in-reply", "in-output"]),
        ("zebra -in:tool,user", ["in-reply"]),
        ("zebra since:2026-03-02 until:2026-03-02 in:assistant", ["in-reply"]),
        ("zebra until:2026-02-28", []),
        ("ledger editor:codex,claude model:SONNET tool:bash", ["billing-9f3c2a77"]),
        ("ledger -editor:claude", []),
        ('dir:"/src/my billing" project:api', ["billing-9f3c2a77"]),
        ("dir:/src/my", []),
        ("ledger branch:MAIN", ["billing-9f3c2a77"]),
        ("ledger branch:mai", []),
        ("file:books.py,nothing.py", ["billing-9f3c2a77"]),
        ("file:ledger", []),
        ("billing ledger", ["billing-9f3c2a77"]),
        ("billing-9f", ["billing-9f3c2a77"]),
        ("claude-code:billing", ["billing-9f3c2a77"]),
    ],
)
def test_filters_exclusions_paths_and_ids(house, text, expected):
    assert house.found(text) == expected


def test_a_hit_in_a_subagent_is_reported_under_its_parent(house):
    [hit] = house.search("delegated raised").hits
    assert hit.session.native_id == "phrase"
    assert (hit.matches, hit.within.native_id) == (2, "a1")


def test_a_snippet_holds_its_match_and_no_escape(house):
    assert house.search("needle").hits[0].snippet.startswith("…é é")
    assert " needle y y" in house.search("needle").hits[0].snippet
    assert "raised POOL TIMEOUT after" in house.search("pool timeout").hits[0].snippet


@pytest.mark.parametrize(
    "text", ["pass **kwargs on", "f(*args, **kwargs) or g(**opts)", "2**8 and 3**4", "src/**/a and b/**/c"]
)
def test_stars_that_are_not_markdown_stay_in_a_snippet(text):
    assert without_markdown(text) == text
    assert without_markdown(f"**Note:** `{text}` is **`fine`**.") == f"Note: {text} is fine."


def test_spelling_neighbours_only_when_nothing_matches(shipped):
    results = shipped.search("pool timeuot")
    assert (results.corrections, results.total) == ({"timeuot": "timeout"}, 3)
    assert shipped.search("cafe").corrections == {"cafe": "café"}
    assert shipped.search("zebra ledger").corrections == {}


def test_an_empty_query_lists_the_newest_and_counts_what_it_hides(shipped):
    results = shipped.search("", limit=2)
    assert [hit.session.native_id for hit in results.hits] == ["billing-9f3c2a77", "as-fragment"]
    assert (results.total, results.automated) == (len(SESSIONS) - 1, 1)
    assert shipped.found("nobody") == ["silent"]


@pytest.mark.parametrize("ref", ["odd", "claude:in-t", "claude-code:phrase", "a1", "in-", "nope", "\udcff"])
def test_a_ref_is_found_without_the_whole_catalog(shipped, ref):
    def found(catalog):
        try:
            session = catalog.find(ref)
        except MemhouseError as error:
            return sorted(error.cause.splitlines())
        return session, catalog.family(session).members

    partial = CachedHouse(shipped.house).catalog_for(ref)
    assert found(partial) == found(shipped.cached.catalog())
    assert len(partial.copies) < 5


def test_a_session_dated_at_the_start_of_1970_is_still_found(instance):
    write_jsonl(path(instance.home, "old"), [user("clockless", timestamp="1970-01-01T00:00:01Z")])
    instance.ship()
    assert instance.found("clockless") == ["old"]


def test_no_match_says_what_would_help(shipped):
    assert shipped.search("zebra", scope="repo", repo="/src/other").outside_scope == 5
    assert shipped.search("zebra project:shoop").hints == ["No session has project:shoop. Try shop, api."]
    assert "is not a time" in shipped.search("zebra since:soon", lenient=True).hints[0]
    with pytest.raises(UsageError, match="is not a time"):
        shipped.search("zebra since:soon")


def test_a_flag_is_text_if_it_is_short_and_is_named_if_it_empties_the_list(shipped):
    assert shipped.cli("search", "run", "-ru", "--json").json["hits"][0]["ref"] == "claude-code:odd"
    [hint] = shipped.search("loadCartItems -dry").hints
    assert 'left out by -dry. To look for it as text, write "-dry"' in hint
    assert not shipped.search("qzxjvw -dry").hints


def test_with_no_hits_the_command_names_the_word_and_offers_related_sessions(shipped):
    ran = shipped.cli("search", "ledger", "books", "qzxjvw", "--json")
    assert (ran.json["hits"], ran.json["missing"]) == ([], ["qzxjvw"])
    assert [hit["ref"] for hit in ran.json["related"]] == ["claude-code:billing-9f3c2a77"]
    assert "Found nowhere: qzxjvw" in ran.err
    assert shipped.cli("search", "ledger", "zebra", "--json").json["missing"] == []
    assert shipped.cli("search", "ledger", "books", "qzxjvw").out.startswith("Related, without every word:")


def test_reading_a_window_and_finding_within_a_session(shipped):
    session = shipped.cached.catalog().find("odd")
    window = parts.window(shipped.house, session, 2, 4, clip=12)
    assert [(part.seq, part.text, part.size) for part in window] == [
        (2, "command: run", 26),
        (3, "command: run", 21),
    ]
    assert parts.matching_seqs(shipped.house, session, ["A::B", "100%"]) == [3, 4]


@pytest.mark.parametrize(
    "text",
    ["std::vector", "https://x.dev/a", "--force", "-", "->", "->next", "-=", "x:y", "file://a", "user::id"],
)
def test_other_colons_and_dashes_are_text(text):
    assert parse(text).terms == [Term((text,))]


def test_times_are_read_against_the_clock():
    query = parse("since:2w until:yesterday", datetime(2026, 3, 15, 12, tzinfo=UTC))
    assert (query.since, query.until) == (
        datetime(2026, 3, 1, 12, tzinfo=UTC),
        datetime(2026, 3, 15, tzinfo=UTC),
    )


def test_a_query_past_the_limits_is_refused():
    with pytest.raises(UsageError, match="2,000 characters"):
        parse("a" * 2001)
    assert parse("file:" + ",".join("abcdefghijklmnopq")).hints == ["file: takes at most 16 paths."]


def test_any_number_of_words_is_searched_exactly(shipped):
    words = (
        "run loadCartItems --dry-run a::b 100% db_pool.py tmp new it's String now go Work load cart item dry"
    )
    assert shipped.found(f"{words} pool -zebra") == ["odd"]
    assert shipped.found(f"{words} pool zebra") == shipped.found(f"{words} -loadcart") == []
    assert shipped.found(" ".join(f"w{number}" for number in range(400))) == []


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("projct:shop", "project:shop"),
        ("zebra Edtior:codex", "editor:codex"),
        ("repo:shop", "project:shop"),
        ("after:2w", "since:2w"),
        ("branch=main", "branch:main"),
    ],
)
def test_a_mistyped_filter_is_named(shipped, typed, meant):
    assert shipped.search(typed).hints == [
        f"{typed.split()[-1]} was searched for as text. Did you mean {meant}?"
    ]


@pytest.mark.parametrize("text", ["zzz:qqq", "projct::shop", '"projct:shop"', "https://x.dev"])
def test_other_text_is_not_taken_for_a_mistyped_filter(shipped, text):
    assert shipped.search(text).hints == []


PIECES = st.sampled_from(
    [*"\"'\\%_-,:{}$ \0\t", "in:", "since:", "dir:~x", "dir:./", "file:", "é", "ΐ", "pool"]
)


@given(st.lists(PIECES | st.text(max_size=3), max_size=8).map("".join))
def test_any_text_is_a_query(shipped, text):
    assert shipped.search(text, lenient=True).total <= len(SESSIONS)


@pytest.mark.parametrize("many", [0, 10**9])
def test_a_list_goes_by_the_copy_that_got_furthest(instance, second_host, monkeypatch, many):
    monkeypatch.setattr(searcher, "MANY_SESSIONS", many)
    write_jsonl(path(instance.home, "twice"), [user("Begin")])
    write_jsonl(path(instance.home, "once"), [user("Other", minute=5)])
    write_jsonl(path(second_host.home, "twice"), [user("Begin"), user("Go on", minute=9)])
    instance.ship()
    second_host.ship()
    assert instance.found("") == ["twice", "once"]
    assert instance.found(f"host:{instance.settings.host}") == ["once"]
