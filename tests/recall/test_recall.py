from datetime import UTC, datetime
from itertools import product

import pytest
from mcp import Client

from memhouse_engine.house import plan
from memhouse_engine.house.scope import Scope
from memhouse_engine.query.recall import recall, related, similar
from memhouse_engine.query.recall.question import MAX_LENGTH
from memhouse_engine.query.request import Request
from memhouse_tui.connection import Connection
from memhouse_tui.mcp.server import build
from tests.fixtures.claude_code import assistant, path, user
from tests.recall.conftest import PANIC, SESSIONS
from tests.support.readers import write_jsonl
from tests.support.team import Team

NOW = datetime(2026, 4, 22, 12, tzinfo=UTC)
QUESTION = "why did we stop retrying the webhook?"


def ask(instance, text, **options):
    return recall(instance.cached, Request(text, now=NOW), **options)


def ids(recalled):
    return [hit.session.native_id for hit in recalled.hits]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        (QUESTION, "webhook"),
        ("webhook retry giraffe", "webhook"),
        ("user profile", "profile"),
        ("url", "profile"),
        ("get_user_profile", "profile"),
        ("thumbnailRotation", "thumbnail"),
        ("为什么要清理缓存", "chinese"),
        ("ОШИБКА подключение", "russian"),
        ("größe", "accents"),
        ("cafe", "accents"),
        ("quokka", "titled"),
        (PANIC.replace("0xc000012345", "0xc0000aaaaa"), "crashed"),
        ("assignment to entry in nil map", "crashed"),
    ],
)
def test_the_right_session_comes_first(house, question, expected):
    assert ids(ask(house, question))[:1] == [expected]


@pytest.mark.parametrize(("typed", "meant"), [("webhok", "webhook"), ("idenpotant", "idempotent")])
def test_a_typo_is_corrected_and_reported(house, typed, meant):
    recalled = ask(house, f"{typed} retries")
    assert recalled.corrections == {typed: meant}
    assert ids(recalled)[0] == "webhook" and meant in recalled.hits[0].words


def test_a_hit_opens_at_its_best_passage_and_names_its_words(house):
    hit = ask(house, QUESTION).hits[0]
    assert (hit.seq, hit.speaker, hit.why) == (3, "agent", "words")
    assert hit.words == ["stopped", "retries", "webhook"]
    assert hit.passage.startswith("I stopped the retries")
    [deep] = ask(house, "zeppelin docking").hits
    assert "zeppelin docked" in deep.passage and "\x1b" not in deep.passage and len(deep.passage) < 1000
    [delegated] = ask(house, "lighthouse keeper").hits
    assert (delegated.session.native_id, delegated.within.parent) == ("profile", delegated.session.ref)


def test_the_work_outranks_a_log_of_it(house):
    coupon = ids(ask(house, "Cap the coupon discount at half price"))
    assert "coupon-work" in coupon[:2] and "coupon-log" not in coupon[:2]
    assert ids(ask(house, "ledger reconciler drift"))[0] == "ledger-work"


def test_a_huge_session_does_not_win_by_size(house):
    assert ids(ask(house, "thumbnail rotation"))[0] == "thumbnail"


@pytest.mark.parametrize(
    ("when", "first"),
    [("in January", "january"), ("last month", "march"), ("2 days ago", "april"), ("", "april")],
)
def test_a_time_favours_sessions_and_excludes_none(house, when, first):
    found = ids(ask(house, f"slow backups {when}"))
    assert found[0] == f"backup-{first}" and len(found) == 3


def test_a_time_alone_lists_what_went_on_then(house):
    assert ids(ask(house, "what did we do in January?")) == ["backup-january"]


def test_filters_quotes_and_exclusions_are_strict(house):
    assert ids(ask(house, f"{QUESTION} project:docs")) == ["webhook-docs"]
    assert ids(ask(house, f'{QUESTION} "webhook signature"')) == ["webhook-docs"]
    assert "webhook" not in ids(ask(house, f"{QUESTION} -idempotent"))
    assert not ask(house, f'{QUESTION} "retrying the webhook"').hits
    assert not ask(house, "idempotent endpoint in:user").hits
    assert "No session has project:nowhere." in ask(house, "webhook project:nowhere").hints[0]


@pytest.mark.parametrize("line", ["usage: serve host:port", "built from commit:HEAD", "go run -race"])
def test_a_paste_is_not_read_as_a_query(house, line):
    assert ids(ask(house, f"{PANIC}\n{line}"))[0] == "crashed"
    assert house.cli("recall", "-", input=f"{PANIC}\n{line}").out.startswith("crashed")


def test_words_that_were_only_ruled_out_are_not_said_to_be_nowhere(house, request):
    assert ask(house, "zeppelin sourdough project:docs").missing == ["sourdough"]
    assert "left out by -filler" in ask(house, "zeppelin -filler").hints[0]
    request.addfinalizer(lambda: house.cli("mark", "long", "--unhide"))
    house.cli("mark", "long", "--hide")
    for command in ("recall", "search"):
        said = house.cli(command, "zeppelin").err
        assert "It matches 1 hidden session" in said and "Found nowhere" not in said


def test_nothing_relevant_gives_nothing(house):
    recalled = ask(house, "price of sourdough starter at the bakery in Lisbon")
    assert not recalled.hits and recalled.missing == ["sourdough", "starter", "bakery", "lisbon"]
    assert set(ids(ask(house, QUESTION))) <= {"webhook", "webhook-docs"}


def test_sessions_that_are_listed_already_can_be_left_out(house):
    first = ask(house, "webhook").hits[0].session
    assert ids(related(house.cached, Request("webhook", now=NOW), [first])) == ids(ask(house, "webhook"))[1:]


def test_sessions_like_one_leave_it_out(house):
    like = ids(similar(house.cached, house.cached.catalog().find("backup-march")))
    assert like == ["backup-april", "backup-january"]


@pytest.mark.parametrize(
    "odd", ["'); DROP TABLE x; --", "100% {p0:String} \\ _", "\x00\udc80", "the", "?", "हिन्दी ²"]
)
def test_odd_text_stays_text(house, odd):
    assert ids(ask(house, f"{odd} lighthouse keepers survey"))[0] == "profile"
    assert len(ask(house, odd).hits) <= 20


def test_a_question_may_be_as_long_as_the_limit(house):
    noise = " ".join(f"frame{n}x" for n in range(MAX_LENGTH // 11))
    assert (
        house.cli("recall", "-", "--json", input=f"{noise}\n{PANIC}")
        .json["hits"][0]["ref"]
        .endswith("crashed")
    )
    refused = house.cli("recall", "x" * (MAX_LENGTH + 1))
    assert refused.code == 2 and "over 20,000 characters" in refused.err


def test_a_paste_of_many_words_with_many_forms_fits_in_statements(house):
    stems = ("".join(letters) for letters in product("bdfgklmp", "aeiou", "lmnprst"))
    paste = "\n".join(f"con{stem}{stem}ment" for stem in stems)
    assert ask(house, paste).missing[0] == "conbalbalment"


def test_the_command_gives_the_keys_of_search_and_more(house):
    answer = house.cli("recall", *QUESTION.split(), "--limit", 1, "--json").json
    [hit] = answer["hits"]
    assert set(hit) > set(house.cli("search", "webhook", "--json").json["hits"][0])
    assert (hit["ref"], hit["seq"], hit["why"]) == ("claude-code:webhook", 3, "words")
    assert hit["score"] > 0 and answer["semantic"] is None
    assert "agent: I stopped the retries" in house.cli("recall", QUESTION).out
    nothing = house.cli("recall", "sourdough")
    assert (nothing.code, nothing.out) == (0, "") and "Nothing relevant" in nothing.err
    assert house.cli("recall", "webhook", "since:soon").code == 2


async def test_an_agent_gets_passages_with_ref_and_seq(house):
    async with Client(build(Connection(house.settings, house.home))) as client:
        [found] = (await client.call_tool("recall", {"question": QUESTION, "scope": "all"})).content
        [nothing] = (await client.call_tool("recall", {"question": "sourdough"})).content
    assert 'ref="claude-code:webhook"' in found.text and "seq=3 (agent)" in found.text
    assert "\n> I stopped the retries of the webhook" in found.text
    assert "No session is relevant" in nothing.text


def test_text_that_a_rewrite_replaced_is_not_found(instance):
    kept = user("Plan the picnic.")
    write_jsonl(path(instance.home), [kept, assistant("Bring marmalade to the picnic.")])
    instance.ship()
    write_jsonl(path(instance.home), [kept, assistant("Bring some cucumbers instead.")])
    instance.ship()
    [hit] = ask(instance, "marmalade picnic").hits
    assert hit.matches == 1 and "marmalade" not in hit.passage
    assert ask(instance, "cucumber").hits[0].seq == 1


def test_through_the_gate_no_answer_depends_on_what_a_share_hides(tmp_path):
    team = Team(tmp_path, "bob")
    questions = [
        QUESTION,
        "webhok signature",
        "user profile",
        "narwhal",
        "narwhl",
        "缓存",
        "stop the webhook",
    ]

    def answers():
        return [team["bob"].cli("recall", question, "--json").json for question in questions]

    try:
        for id in ("webhook", "profile", "chinese"):
            write_jsonl(path(team.ada.home, id), SESSIONS[id])
        team.ada.ship()
        team.share(plan.Share("ada", "bob", Scope(project=("shop",))))
        before = answers()
        hidden = [user(f"narwhal webhok webhook retries 缓存 {n}", cwd="/src/private") for n in range(30)]
        write_jsonl(path(team.ada.home, "hidden"), hidden)
        team.ada.ship()
        assert answers() == before
    finally:
        team.stop()
    assert [len(answer["hits"]) for answer in before] == [1, 1, 1, 0, 0, 1, 1]
    assert before[0]["hits"][0]["owner"] == "ada" and before[1]["corrections"] == {"webhok": "webhook"}
