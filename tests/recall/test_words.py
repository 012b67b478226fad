"""The parts of recall that need no house."""

from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memhouse_engine.base.timespan import parse_moment, split_period
from memhouse_engine.query.language.parser import Query, Term, parse
from memhouse_engine.query.recall.passages import LENGTH, excerpts
from memhouse_engine.query.recall.proximity import Matcher
from memhouse_engine.query.recall.question import MAX_WORDS, read_question, wants_an_answer
from memhouse_engine.query.recall.tokenizer import words_in
from memhouse_engine.query.recall.word_forms import forms
from memhouse_engine.query.search.spelling import typos
from memhouse_engine.query.sessions.replies import gist

WEDNESDAY = datetime(2026, 4, 22, 12, tzinfo=UTC)


def matcher(question):
    words = read_question(question).words
    return Matcher(question, words, [1 / len(words) for _ in words])


@pytest.mark.parametrize(
    "group",
    [
        "retry retries retried retrying",
        "stop stops stopped stopping",
        "migrate migrated migration migrations migrating",
        "cache caches cached caching",
        "write wrote written writing",
        "dependency dependencies",
        "configure configured configuration",
    ],
)
def test_each_form_of_a_word_leads_to_the_others(group):
    for word in group.split():
        assert set(group.split()) <= forms(word)


def test_forms_and_typos_do_not_stray_to_other_words():
    assert not {"care", "card", "scar"} & forms("car")
    assert {"webhook", "timeout", "café"} <= typos("webhok") | typos("timeuot") | typos("cafe")
    assert not {"toga", "debra"} & (typos("yoga") | typos("zebra"))


def test_an_identifier_counts_whole_and_its_pieces_for_less():
    weights = {word.text: word.weight for word in words_in("parseHTTPHeaders 3f2a91c0")}
    assert weights == {"parsehttpheaders": 1, "parse": 0.5, "http": 0.5, "headers": 0.5, "3f2a91c0": 1}


@pytest.mark.parametrize(
    ("said", "first", "last"),
    [
        ("yesterday", "2026-04-21", "2026-04-21"),
        ("this week", "2026-04-20", "2026-04-22"),
        ("Last  week", "2026-04-13", "2026-04-19"),
        ("last month", "2026-03-01", "2026-03-31"),
        ("last year", "2025-01-01", "2025-12-31"),
        ("past 3 days", "2026-04-19", "2026-04-22"),
        ("two weeks ago", "2026-04-05", "2026-04-11"),
        ("on Wednesday", "2026-04-22", "2026-04-22"),
        ("last Wednesday", "2026-04-15", "2026-04-15"),
        ("in March", "2026-03-01", "2026-03-31"),
        ("in may", "2025-05-01", "2025-05-31"),
        ("Feb 2024", "2024-02-01", "2024-02-29"),
        ("3rd of June, 2025", "2025-06-03", "2025-06-03"),
        ("December 24", "2025-12-24", "2025-12-24"),
        ("on 2026-01-05", "2026-01-05", "2026-01-05"),
        ("in 2024", "2024-01-01", "2024-12-31"),
    ],
)
def test_a_time_is_read_and_taken_out_of_the_words(said, first, last):
    period, rest = split_period(f"what broke {said}?", WEDNESDAY)
    assert period.start.date() == date.fromisoformat(first)
    assert period.end.date() == date.fromisoformat(last) + timedelta(days=1)
    assert rest.split() == ["what", "broke", "?"]
    as_filter = said.removeprefix("on ").removeprefix("in ")
    assert [parse_moment(as_filter, end=end, now=WEDNESDAY) for end in (False, True)] == [
        period.start,
        period.end,
    ]


@pytest.mark.parametrize(
    "text",
    [
        "it may fail",
        "why this may deadlock",
        "step 3 may fail",
        "may 2 threads race",
        "why logging in may hang",
        "this march of bugs",
        "march on",
        "31 February",
        "logs/today/a",
        "in 2048-bit keys",
    ],
)
def test_what_only_looks_like_a_time_is_left_alone(text):
    assert split_period(text, WEDNESDAY) == (None, text)


def test_quotes_and_dashes_are_strict_unless_they_were_pasted():
    typed = read_question('pool "read timeout" -flaky project:shop')
    assert [(term.text, term.negated) for term in typed.strict.terms] == [
        ("read timeout", False),
        ("flaky", True),
    ]
    pasted = read_question('File "/srv/app.py", line 3\n  pytest -x failed project:shop')
    assert pasted.pasted and not pasted.strict.terms and pasted.strict.filters == typed.strict.filters


@pytest.mark.parametrize(
    ("text", "syntax"),
    [
        ("why does go vet -shadow fail", ""),
        ("why do we run go vet -shadow?", ""),
        ("why do we run go test -race", ""),
        ("why is the backup slow -staging project:nowhere", "-staging project:nowhere"),
        ("slow backup -staging last week", "-staging"),
        ('why did "the backup" in:user fail', '"the backup" in:user'),
        ("a.go:7:9: bad call\nusage: serve host:port", ""),
        ("a.go:7:9: bad call\nbuilt from commit:HEAD project:shop", "project:shop"),
        ('project:shop File "a.py" on branch:main -flaky KeyError: 3', "project:shop"),
        ('KeyError: 3 "in the cart" -flaky', '"in the cart" -flaky'),
    ],
)
def test_what_only_looks_like_syntax_is_text(text, syntax):
    matching = [parse(each) for each in ("project:shop", "branch:main")] + [Query([Term(("test -race",))])]
    assert read_question(text, finds=matching.__contains__).strict == parse(syntax)


def test_nothing_that_a_program_printed_is_syntax():
    assert read_question("-flaky", piped='"x" failed on branch:main').strict == parse("-flaky")
    assert read_question("", piped="why did it fail project:shop\n").strict == parse("project:shop")


def test_everyday_words_count_for_little_and_a_synonym_for_less_than_the_word():
    weights = {word.text: word.weight for word in read_question("did someone claim a folder?").words}
    assert weights == {"someone": 0.25, "claim": 0.25, "folder": 1}
    read = matcher("which folder?").match
    assert 0 < read("two directories").coverage < read("two folders").coverage


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (
            "Perfect! All 12 tests pass. Here's a summary:\n\n## Summary\n- **Retries** stop.",
            "- Retries stop.",
        ),
        ('Opened [PR 4](https://example.com/4).\n::git-push{cwd="/src"}', "Opened PR 4."),
        ("`★ Insight ─────`\nThe pool leaks.\n| a | b |\n```sh\nmake\n```", "The pool leaks.\nmake"),
        ("Done. All tests pass.", "Done.\nAll tests pass."),
    ],
)
def test_a_replys_gist_starts_where_it_says_something(reply, said):
    assert gist(reply) == said


def test_words_together_and_in_order_read_best():
    read = matcher("rotate the signing key").match
    exact = read("We rotated the signing keys.")
    jumbled = read("key rotation, signing")
    repeated = read("rotate key, key signing, signing rotate")
    assert exact.order == 1 and jumbled.order == 0
    assert repeated.frequency > jumbled.frequency and repeated.coverage == pytest.approx(1)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("why did the backup fail project:shop", True),
        ("backup fails on Sundays?", True),
        ("Traceback:\n  KeyError", True),
        ("pool timeout", False),
        ('why did "the backup" fail', False),
        ("what is the", False),
        ("user?.name", False),
    ],
)
def test_a_question_is_told_from_words_to_look_for(typed, expected):
    assert wants_an_answer(typed) == expected


@given(st.lists(st.sampled_from(["word ", "End. ", "\n", "字", "x" * 250, "## Summary\n"]), max_size=400))
def test_excerpts_are_verbatim_and_reach_the_end(pieces):
    text = "".join(pieces) + "last"
    found = [excerpt.text for excerpt in excerpts(text)]
    assert all(len(each) <= LENGTH and each in text for each in found)
    assert found[-1].endswith("last")


@given(st.text(max_size=80), st.text(max_size=200))
def test_any_question_reads_any_text_within_bounds(question, text):
    assert len(read_question(question).words) <= MAX_WORDS
    reading = matcher(question).match(f"{text} {question}")
    assert 0 <= reading.frequency <= 1 and 0 <= reading.coverage <= 1.001
    assert 0 <= reading.order <= 1
