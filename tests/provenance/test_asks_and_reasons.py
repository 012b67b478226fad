from datetime import UTC, datetime
from unittest.mock import Mock

import pytest

from memhouse_engine.house.activity import Turn
from memhouse_engine.provenance.reasons import Reasons, Reply, headline
from memhouse_engine.query.sessions.asks import ask_of
from memhouse_tui.text.provenance import outcome
from memhouse_tui.text.shortening import spoken, topic

FINDINGS = """\
1. **Retry** on timeouts
   with backoff
2. Close the pool
3. Log slow queries
4. Drop the cache
5. Pin the driver

Want me to do these?"""


def ask_after(conclusion, words):
    now = datetime(2026, 3, 2, tzinfo=UTC)
    said = [("Review the pool", conclusion), (words, "")]
    return ask_of(
        [Turn(seq=0, ts=now, number=1, last_seq=0, ended=now, ask=a, conclusion=c) for a, c in said], 1
    )


@pytest.mark.parametrize(
    ("words", "labels"),
    [
        ("do 1, 2 and 5", "125"),
        ("fix #3 please", "3"),
        ("2-4", "234"),
        ("all but 2", "1345"),
        ("Do 1 and 4. Skip 2, I like it", "14"),
        ("fix them all", "12345"),
        ("do 7", ""),
        ("set the timeout to 5", ""),
        ("try 3 times, and use 2 workers", ""),
        ("bump it to v1.2", ""),
    ],
)
def test_an_ask_comes_with_the_items_that_it_chose(words, labels):
    assert "".join(item[0] for item in ask_after(FINDINGS, words).chosen) == labels


def test_items_may_be_lettered_or_in_a_table():
    assert ask_after("### Option A: Poll\n### Option B: Push", "go with B").chosen == ["B. Push"]
    assert ask_after("| # | Fault |\n|--|--|\n| 1 | Leak |\n| 2 | Race |", "fix 2").chosen == ["2. Race"]


def test_a_bare_yes_comes_with_the_question_and_the_earlier_ask():
    assert ask_after(FINDINGS, "yes please").text == (
        "yes please\nIn reply to: Want me to do these?\nEarlier: Review the pool"
    )
    assert ask_after(FINDINGS, "Add tax").text == "Add tax"


@pytest.mark.parametrize(
    ("conclusion", "words", "line"),
    [
        (FINDINGS, "do 2 and 3", "do 2 and 3 (in reply to: 2. Close the pool; 3. Log slow queries)"),
        ("Which driver?\n- asyncpg\n- psycopg", "asyncpg", "asyncpg (in reply to: Which driver?)"),
        ("See https://example.com/?page=2", "go on", "go on (after: Review the pool)"),
        (FINDINGS, "/compact", "/compact"),
    ],
)
def test_an_ask_fits_on_a_line_with_what_it_refers_to(conclusion, words, line):
    assert ask_after(conclusion, words).line == line


def test_a_reason_explains_its_own_hunk_and_is_never_narration():
    cause = "`take` blocks for ever because it has no timeout."
    cached = "- `price_cache` is now keyed by region, so the tax is right abroad."
    reasons = Reasons(
        [
            Reply(1, f"{cause} Let me fix that."),
            Reply(3, "Now add the test at the end of the file:"),
            Reply(5, f"Done.\n\n{cached}\n\nAll tests pass.", is_conclusion=True),
        ]
    )
    assert reasons.of("pool.py", ["pool.take(timeout=5)"], 2) == cause
    assert reasons.of("prices.py", ["price_cache[region]"], 4) == cached[2:]
    assert Reasons([Reply(1, "Now I'll update the pool and then run its tests.")]).of("pool.py", [], 2) == ""


@pytest.mark.parametrize(
    "said",
    [
        "The checkout is detached, so I’ll create a branch before editing the pool.",
        "The unit test built only the harness, so the pool is untried. I’ll run it once to be sure.",
        "The problem is in [src/pool.py](/src/pool.py:301):",
        "**Step 8: Add the timeout to limits.py, and update its callers:**",
        "Now apply the timeout in limits.py at each call.",
    ],
)
def test_the_agents_errands_explain_nothing(said):
    assert Reasons([Reply(5, said)]).of("limits.py", ["TIMEOUT = 5"], 2) == ""


@pytest.mark.parametrize(
    "said",
    [
        "Created ENT-161 in the project for the next release.",
        "The final diff is limited to the one file of limits.",
        "Rebased on the main branch, with nothing in the way.",
    ],
)
def test_a_report_on_the_work_around_the_code_explains_nothing(said):
    assert Reasons([Reply(5, said, is_conclusion=True)]).of("", ["TIMEOUT = 5"], None) == ""


def test_a_headline_is_the_first_sentence_that_says_something():
    assert headline("Done! Here is what changed:\n\n- The pool now has twenty connections. It had five.") == (
        "The pool now has twenty connections."
    )


@pytest.mark.parametrize(
    "reply",
    [
        "You were right to question the pool's size.",
        "Two ways:\n\n**Option 1: Remove the lock (simplest)**",
        "I've successfully fixed the issue, and all tests pass.",
        "Tests:\n- `test_pool` - verifies that the pool grows",
        "This prevents a second checkout from waiting.",
        '{\n"verdict": "Fine. The user gave clear instructions."\n}',
    ],
)
def test_a_reply_that_tells_no_outcome_has_no_headline(reply):
    assert headline(reply) == ""


def test_the_digest_leaves_out_what_nobody_would_say_aloud():
    assert topic("/plan can you review https://example.com/a/b/pool.py today? It is slow") == (
        "review …/pool.py today"
    )
    entry = Mock(state="answered", checked="passed")
    entry.session.name = "Retrying Refunds"
    entry.changes.commits = [Mock(subject="Retry refunds"), Mock(subject="Tidy")]
    assert outcome(entry) == "Made 2 commits."
    said = "I've successfully removed the lock (line 7) from `checkout(a, b)`, which let" + " very" * 20
    assert spoken(said) == "Removed the lock from `checkout(a, b)`."
