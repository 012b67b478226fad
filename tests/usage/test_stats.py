import time
from contextlib import contextmanager

import pytest

from memhouse_engine.usage.prices import as_of, as_of_in_words, own_prices_file
from memhouse_engine.usage.stats import stats
from tests.fixtures import claude_code as claude
from tests.support.readers import write_jsonl

THIRD = "33333333-aaaa-4000-8000-000000000003"


def response(model="claude-sonnet-4-5", *, input=0, output=0, read=0, short=0, long=0, **more):
    record = claude.assistant("Done.", **more)
    record["message"]["model"] = model
    record["message"]["usage"] = {
        "input_tokens": input,
        "output_tokens": output,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": short + long,
        "cache_creation": {"ephemeral_5m_input_tokens": short, "ephemeral_1h_input_tokens": long},
    }
    return record


def session(instance, *records, id=claude.FIRST, prompt="Fix it", **more):
    write_jsonl(claude.path(instance.home, id), [claude.user(prompt, **more), *records])


@contextmanager
def time_zone(name):
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", name)
            time.tzset()
            yield
    finally:
        time.tzset()


def column(answer, *names):
    return [tuple(row[name] for name in names) for row in answer["rows"]]


def test_totals_agree_with_the_fixture_and_the_views(instance):
    claude.build(instance.home)
    instance.ship()
    found = instance.cli("stats", "--json").json
    assert found["usage"] == claude.USAGE == instance.totals()
    assert (found["sessions"], found["responses"]) == (2, 3)
    assert found["cost_usd"] == pytest.approx((30 * 3 + 300 * 15 + 2700 * 0.3 + 150 * 3.75) / 1e6, abs=1e-6)
    assert found["unknown"]["sessions_without_usage"] == 1
    for by in ("editor", "model", "project", "host", "day", "session"):
        rows = instance.cli("stats", "--by", by, "--json").json["rows"]
        assert sum(row["usage"]["output"] or 0 for row in rows) == 300
        assert sum(row["sessions"] for row in rows) == 2
    said = instance.cli("stats", "--by", "model").out
    assert f"list prices of {as_of_in_words()}; no usage is recorded for 1 of 2 sessions" in said
    assert said.splitlines()[2].split() == ["(none)", "1", *["unknown"] * 5]


def test_fast_responses_cost_more_and_are_found_by_their_model(instance):
    usual = response("claude-opus-5", input=100_000)
    usual["message"]["usage"]["speed"] = "standard"
    fast = response("claude-opus-5", input=100_000)
    fast["message"]["usage"]["speed"] = "fast"
    session(instance, usual, fast)
    instance.cli("ship")
    answer = instance.cli("stats", "model:claude-opus-5", "--by", "model", "--json").json
    assert column(answer, "model", "cost_usd") == [("claude-opus-5:fast", 1), ("claude-opus-5", 0.5)]
    assert answer["prices_as_of"] == str(as_of())


def test_each_response_is_priced_by_its_own_length_and_day(instance):
    tokens = {"input": 1000, "output": 2000, "short": 4000, "long": 5000}
    session(instance, response(read=190_000, **tokens), response(read=190_001, **tokens))
    long = {"model": "claude-sonnet-4-6", "input": 300_000}
    session(instance, response(day="2026-03-12", **long), response(day="2026-03-13", **long), id=THIRD)
    instance.ship()
    standard = 0.003 + 0.030 + 0.057 + 0.015 + 0.030
    dearer = 0.006 + 0.045 + 0.1140006 + 0.030 + 0.060
    days = {day: tally.cost for day, tally in stats(instance.cached).by["day"].items()}
    assert days == pytest.approx({"2026-03-01": standard + dearer, "2026-03-12": 1.8, "2026-03-13": 0.9})


def test_what_has_no_price_is_unknown_until_the_user_gives_one(instance):
    session(instance, response(input=1000), response("my-finetune", input=3000))
    instance.ship()
    ran = instance.cli("stats", "--by", "model", "--json")
    assert column(ran.json, "model", "cost_usd") == [("claude-sonnet-4-5", 0.003), ("my-finetune", None)]
    assert (ran.json["unknown"]["unpriced_tokens"], ran.json["unpriced_models"]) == (3000, ["my-finetune"])
    assert "prices.toml" in ran.err
    assert "75% of tokens have no price (my-finetune)" in instance.cli("stats").out
    own_prices_file(instance.settings.home).write_text("[my-finetune]\ninput = 10\noutput = 20\n")
    assert instance.cli("stats", "--json").json["cost_usd"] == 0.033


def test_an_empty_house_has_no_totals_rather_than_zeros(instance):
    instance.ship()
    found = instance.cli("stats", "--by", "day", "--json").json
    assert (found["sessions"], found["cost_usd"], found["rows"]) == (0, None, [])
    assert set(found["usage"].values()) == {None}


def test_days_are_local(instance):
    # Midnight in Kathmandu is 18:15 UTC.
    times = ("2026-03-01T18:14:59.999Z", "2026-03-01T18:15:00.000Z")
    session(instance, *(response(output=n, timestamp=at) for n, at in enumerate(times, 1)))
    instance.ship()
    with time_zone("NPT-5:45"):
        found = stats(instance.cached)
        last = stats(instance.cached, "since:2026-03-02")
        first = stats(instance.cached, "until:2026-03-01")
    assert {day: t.total_tokens for day, t in found.by["day"].items()} == {"2026-03-01": 1, "2026-03-02": 2}
    assert found.hours == {(6, 23): 1, (0, 0): 1}
    assert (first.total.total_tokens, last.total.total_tokens) == (1, 2)


def test_days_follow_a_change_of_the_clocks(instance):
    # At 07:00 UTC on 8 March, New York goes from 5 hours behind to 4.
    times = ("2026-03-08T04:30:00Z", "2026-03-08T06:59:59Z", "2026-03-08T07:00:00Z", "2026-03-09T04:30:00Z")
    session(instance, *(response(output=1, timestamp=at) for at in times))
    instance.ship()
    with time_zone("EST5EDT,M3.2.0,M11.1.0"):
        found = stats(instance.cached)
    assert [tally.responses for tally in found.by["day"].values()] == [1, 2, 1]
    assert found.hours == {(5, 23): 1, (6, 1): 1, (6, 3): 1, (0, 0): 1}


def test_totals_are_whole_when_only_the_costliest_session_is_loaded(instance):
    session(instance, response(output=1), response(output=2, day="2026-03-09"))
    session(instance, response(output=100, day="2026-03-05"), id=THIRD, day="2026-03-05")
    instance.ship()
    found = stats(instance.cached, costliest=1)
    assert [head.native_id for head, _ in found.costliest()] == [THIRD]
    assert len(found.catalog.sessions) == 1
    assert (found.total.sessions, found.total.total_tokens, len(found.by["day"])) == (2, 103, 3)
    # The first session spans this period, and spent nothing in it.
    between = stats(instance.cached, "since:2026-03-04 until:2026-03-06").by
    assert {day: tally.sessions for day, tally in between["day"].items()} == {
        "2026-03-04": 1,
        "2026-03-05": 1,
    }
    assert [tally.sessions for tally in between["model"].values()] == [1]


def test_filters_are_those_of_search(instance):
    session(instance, response(output=1), response("claude-haiku-4-5", output=10), prompt="db_pool.py hangs")
    session(instance, response(output=100, cwd="/src/blog"), id=THIRD, cwd="/src/blog")
    instance.ship()
    outputs = {
        "": 111,
        "project:blog": 100,
        "-project:blog": 11,
        "model:haiku": 10,
        "-model:haiku": 101,
        "db_pool.py": 11,
        "-hangs": 100,
        "--editor=claude": 111,
        "--until=2026-02-28": None,
        "editor:codex": None,
    }
    assert {q: instance.cli("stats", q, "--json").json["usage"]["output"] for q in outputs} == outputs
    assert instance.cli("stats", "model:haiku", "--json").json["sessions"] == 1
    for misuse in ("--since=soon", "--sinse=2w"):
        assert instance.cli("stats", misuse).code == 2


def test_forks_hosts_and_rewrites_count_once(instance, second_host):
    shared = [
        claude.user("Run it"),
        claude.call("toolu-1", "make", id="msg-1", minute=1),
        claude.result("toolu-1", "boom", error=True, minute=2),
    ]
    own = [claude.call("toolu-2", "make", id="msg-2", day="2026-03-05")]
    for host in (instance, second_host):
        write_jsonl(claude.path(host.home), [*shared, claude.call("toolu-9", "undone", minute=3)])
        host.ship()
        write_jsonl(claude.path(host.home), shared)
        write_jsonl(claude.path(host.home, THIRD), shared + own)
        host.ship()
    by_day = instance.cli("stats", "--by", "day", "--json").json
    assert column(by_day, "day", "responses") == [("2026-03-01", 1), ("2026-03-05", 1)]
    tools = instance.cli("stats", "--by", "tool", "--json").json
    assert column(tools, "tool", "calls", "errors", "error_rate") == [("Bash", 2, 1, 0.5)]
    assert instance.select("ref, call_id, is_error, result_length", "calls", "ORDER BY ts") == [
        (f"claude-code:{claude.FIRST}", "toolu-1", True, 4),
        (f"claude-code:{THIRD}", "toolu-2", False, None),
    ]


def test_a_session_that_went_on_in_two_places_counts_the_responses_of_both(instance, second_host):
    shared = [claude.user("Run it"), response(output=1000, minute=1)]
    for host, output in ((instance, 200), (second_host, 30)):
        write_jsonl(claude.path(host.home), [*shared, response(output=output, minute=2)])
        host.ship()
    by_session = instance.cli("stats", "--by", "session", "--json").json
    assert column(by_session, "ref", "responses") == [(f"claude-code:{claude.FIRST}", 3)]
    assert instance.totals()["output"] == 1230


def test_a_repeated_call_is_credited_to_the_session_that_has_its_result(instance):
    made = claude.call("toolu-1", "make", id="msg-1")
    session(instance, made)
    session(instance, made, claude.result("toolu-1", "fine"), id=THIRD)
    instance.ship()
    assert instance.select("ref, result_length", "calls") == [(f"claude-code:{THIRD}", 4)]


def test_coverage_gives_each_editors_span(instance):
    claude.build(instance.home)
    instance.ship()
    (span,) = instance.cli("q", "coverage", "--json").json["coverage"]
    assert (span["editor"], span["origin"], span["sessions"], span["with_usage"]) == (
        "claude-code",
        "ship",
        2,
        1,
    )
    assert instance.cli("q", "coverage").out.split()[-2:] == ["2026-03-01", "2026-03-02"]


def test_two_groupings_split_the_same_total(instance):
    sunday, monday, april = ({"day": day} for day in ("2026-03-01", "2026-03-02", "2026-04-01"))
    calls = [claude.call("a", "ls", output=0, **sunday), claude.call("b", "ls", output=0, **monday)]
    session(instance, response(output=1, **sunday), response(output=20, **monday), *calls)
    session(instance, response(output=300, gitBranch="fix", **april), id=THIRD, gitBranch="fix", **april)
    instance.ship()

    def split(*by):
        found = instance.cli("stats", *(f"--by={grouping}" for grouping in by), "--json").json
        return [(*map(row.get, by), row.get("calls") or row["usage"]["output"]) for row in found["rows"]]

    assert split("week") == [("2026-02-23", 1), ("2026-03-02", 20), ("2026-03-30", 300)]
    assert split("month", "branch") == [("2026-03", "main", 21), ("2026-04", "fix", 300)]
    assert split("user") == [(instance.house.member, 321)]
    assert split("tool", "week") == [("Bash", "2026-02-23", 1), ("Bash", "2026-03-02", 1)]
    assert [row[1:] for row in split("session", "day")][1:] == [("2026-03-01", 1), ("2026-03-02", 20)]
    assert instance.cli("stats", "--by", "branch", "--by", "month").out.split()[:2] == ["branch", "month"]
    for refused in (("day", "day"), ("tool", "model"), ("day", "model", "host")):
        assert instance.cli("stats", *(f"--by={grouping}" for grouping in refused)).code == 2
