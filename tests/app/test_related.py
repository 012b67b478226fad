"""The Search pane's related sessions, and acting on the sessions that it lists."""

import pytest
from textual.events import Paste

from memhouse_engine.continuity import saved_searches
from memhouse_engine.query.sessions import catalog
from tests.fixtures import claude_code as claude
from tests.support.app import using
from tests.support.readers import write_jsonl

ASKED = {
    "exact": "The webhook keeps retrying after a timeout",
    "forms": "Stop the retries of webhooks after three attempts",
    "other": "Rename the invoice table",
}


@pytest.fixture
def shipped(instance):
    for minute, (id, asked) in enumerate(ASKED.items()):
        write_jsonl(claude.path(instance.home, id), [claude.user(asked, minute=minute)])
    instance.ship()
    return instance


def row_of(user, text):
    return next(number for number, line in enumerate(user.lines) if text in line)


async def test_related_sessions_follow_the_exact_ones_under_a_divider(shipped):
    async with using(shipped) as user:
        await user.type("webhook retrying")
        await user.sees("── Related")
        assert row_of(user, ASKED["exact"]) < row_of(user, "── Related") < row_of(user, ASKED["forms"])
        assert user.lines[row_of(user, ASKED["exact"])].startswith("▌")
        assert "invoice" not in user.text
        await user.press("down", "enter")
        assert "hit 1/1" in user.lines[0] and "Stop the retries" in user.lines[0]


async def test_a_question_that_no_session_has_whole_names_the_missing_word(shipped):
    async with using(shipped) as user:
        await user.type("why rename the invoice table zanzibar")
        await user.sees("Found nowhere: zanzibar")
        assert user.lines[row_of(user, ASKED["other"])].startswith("▌")


async def test_a_pasted_error_of_many_lines_is_taken_whole(shipped):
    async with using(shipped) as user:
        user.app.post_message(Paste("at frame\r" * 300 + "cannot rename invoice table"))
        await user.sees("1 answer")
        assert ASKED["other"] in user.text and "webhook" not in user.text and "�" not in user.text


async def test_the_reader_offers_sessions_like_this_one(shipped):
    async with using(shipped) as user:
        await user.type("timeout")
        await user.press("enter", "l", "enter")
        assert ASKED["forms"] in user.lines[0]


async def test_ticked_sessions_are_starred_tagged_and_exported_together(shipped):
    async with using(shipped) as user:
        await user.press("shift+down", "shift+down")
        assert "2 ticked" in user.text
        await user.press("ctrl+x", "enter")
        await user.press("ctrl+x", "down", "enter", *"keep", "enter")
        await user.until(lambda: user.text.count("#keep") == user.text.count("★") == 2)
        await user.press("ctrl+x", *"export", "enter", "enter")
        await user.sees("Wrote 2 files")
        await user.press("escape")
        assert "ticked" not in user.text
    assert shipped.found("tag:keep is:starred") == ["other", "forms"]
    assert sorted(file.name for file in shipped.home.glob("*.md")) == [
        "claude-code-forms.md",
        "claude-code-other.md",
    ]


async def test_the_reader_shows_marks_and_the_note_on_the_marked_message(shipped):
    async with using(shipped) as user:
        await user.press("enter", "asterisk", "M", *"why", "enter")
        await user.sees("Note on this message: why")
        assert user.lines[0].strip().startswith("★ Rename")


async def test_a_saved_search_is_in_the_palette(shipped):
    async with using(shipped) as user:
        await user.type("invoice")
        await user.press("ctrl+s", *"bills", "enter", "escape")
        await user.press("ctrl+p", *"bills", "enter")
        assert user.app.pane.box.value == "invoice"
    assert saved_searches.saved_searches(shipped.house) == {"bills": "invoice"}


async def test_a_forgotten_session_leaves_the_reader_and_the_list(shipped):
    async with using(shipped) as user:
        await user.press("enter", "D", "y", "escape")
        await user.sees("2 sessions")
        assert ASKED["other"] not in user.text
    assert shipped.found("invoice") == []


async def test_listing_and_reading_do_not_load_every_session(shipped, monkeypatch):
    monkeypatch.delattr(catalog.CachedHouse, "catalog")
    async with using(shipped, size=(140, 40)) as user:
        await user.sees("3 sessions")
        await user.press("enter")
        await user.sees(ASKED["other"])
        await user.press("q", "f3")
        await user.sees("Pick up where you left off")
        await user.press("f2")
        await user.type("webhook retrying")
        await user.sees("── Related")
        await user.press("down")
        user.app.pane.reload()
        await user.settle()
        assert user.lines[row_of(user, "── Related") + 1].startswith("▌ Stop the retries")
        await user.press("escape")
        await user.type("zzyzx")
        await user.sees("No match in 3 sessions")


@pytest.mark.parametrize("newer", [45])
async def test_of_the_sessions_with_every_word_of_a_question_its_answer_comes_first(instance, newer):
    answer = [
        claude.user("why did we?"),
        claude.assistant("To stop the webhook retrying, the cap is now one."),
    ]
    write_jsonl(claude.path(instance.home, "answer"), answer)
    for number in range(newer):
        said = ["why did we stop", "the logs", "a webhook", "filler", "filler", "and retrying"]
        lines = [claude.user(text, day="2026-04-01") for text in said]
        write_jsonl(claude.path(instance.home, f"chance-{number}"), lines)
    instance.ship()
    hits = instance.cli("search", "why did we stop retrying the webhook", "--json").json["hits"]
    assert hits[0]["ref"] == "claude-code:answer"
    async with using(instance) as user:
        user.app.pane.box.set("why did we stop retrying the webhook")
        await user.sees("▌ agent: To stop the webhook retrying")
