from datetime import UTC, datetime

import pytest
from textual.widgets import Input

from memhouse_engine.errors import HouseUnreachable
from memhouse_engine.usage.prices import as_of, own_prices_file
from memhouse_tui.app.panes import usage
from tests.fixtures import claude_code as claude
from tests.support.app import using
from tests.usage.test_stats import THIRD, response, session

NOW = datetime(2026, 3, 20, 12, tzinfo=UTC)
BLOG = {"cwd": "/src/my [b]log", "day": "2026-03-18"}


@pytest.fixture
def spent(instance):
    """$3 in one project on March 1st, and $15 in another on Wednesday the 18th."""
    session(instance, response(input=100_000), *(response(output=60_000) for _ in range(3)))
    session(instance, response(output=1_000_000, **BLOG), id=THIRD, prompt="Write \x1b[2Jposts", **BLOG)
    instance.ship()
    return instance


def row(user, start):
    return next(line for line in user.lines if line.strip(" ›").startswith(start))


async def test_period_and_filter_choose_what_is_added_up(spent):
    async with using(spent, "Usage", now=NOW) as user:
        assert "$18.00 estimated cost   1.28M tokens   2 sessions   0% of input cached" in user.text
        assert f"Cost is an estimate at list prices of {as_of()}" in user.text
        assert "average $0.60" in user.text
        top, base = row(user, "$15.00"), row(user, "$0.00")
        assert base.split()[1] == "·" * 10 + "█" + "·" * 16 + "█··"
        assert top.split()[1] == "█" and top.index("█") == base.index("█·· ")
        assert base.split()[-1] == "·" * 10 + "█" + "·" * 13 and "busiest Sun 10:00" in user.text
        await user.press("P")
        assert "period: 7 days" in user.text and "$15.00 estimated" in user.text
        await user.press("slash")
        await user.type("until:2026-03-02")
        await user.sees("$3.00 estimated")
        assert "period: as typed" in user.text
        await user.type(" project:nope")
        await user.sees("No session has project:nope")
        await user.press("escape")
        await user.sees("$15.00 estimated")
        await user.press("P")
        assert "the latest from 2026-03-18" in user.text and "p changes the period" in user.text
        await user.press("p", "tab", "tab")
        assert row(user, "my [b]log").startswith(" › ")


async def test_enter_opens_the_rows_sessions_in_search(spent):
    async with using(spent, "Usage", now=NOW, size=(140, 40)) as user:
        assert all(text in user.text for text in ("Models", "Hosts", "Write posts", "Turn of 1 response"))
        for keys, found in ((["tab"] * 2, THIRD), (["down"], claude.FIRST), (["tab"] * 3, THIRD)):
            await user.press(*keys, "enter")
            await user.until(lambda: user.app.tabs.current == "Search")
            assert spent.found(user.app.pane.query_one(Input).value) == [found]
            await user.go("Usage")


async def test_with_no_token_counts_a_bar_of_several_days_is_their_average(instance):
    replies = [claude.assistant("Done", day=f"2026-03-{day}") for day in (14, 15, 16, 17, 18, 19, 20)]
    for reply in replies:
        reply["message"]["usage"] = {"input_tokens": 0, "output_tokens": 0}
    session(instance, *replies)
    instance.ship()
    async with using(instance, "Usage", now=NOW) as user:
        await user.press("p", "p")
        assert "period: a year" in user.text and "Sessions per day" in user.text
        peak = next(line for line in user.lines if "█" in line[:40]).split()[0]
        assert 0 < float(peak) <= 1


async def test_what_is_missing_shows_as_unknown(instance):
    instance.ship()
    async with using(instance, "Usage", now=NOW) as user:
        assert "No sessions yet" in user.text
        session(instance, response("my-finetune", input=3000))
        session(instance, id=THIRD, day="2026-03-05")
        instance.ship()
        await user.go("Usage")
        assert "unknown cost" in user.text and "Tokens per day" in user.text
        assert "█···?··" in user.text
        said = " ".join(user.text.split())
        assert "100% of tokens have no price (my-finetune); no usage is recorded for 1 of 2 sessions" in said
        own_prices_file(instance.settings.home).write_text("[my-finetune]\ninput = 1000\noutput = 1\n")
        await user.go("Usage")
        assert "$3.00+ estimated cost" in user.text
        own_prices_file(instance.settings.home).write_text("[my-finetune]\ninput = 1000\n")
        await user.go("Usage")
        assert "needs an input and an output price" in " ".join(user.text.split())


async def test_figures_stay_but_are_marked_while_the_house_is_away(spent, monkeypatch):
    def away(*_, **__):
        raise HouseUnreachable("The house does not answer.")

    monkeypatch.setattr(usage, "RETRY_SECONDS", 0.05)
    async with using(spent, "Usage", now=NOW) as user:
        with monkeypatch.context() as patch:
            patch.setattr(usage, "stats", away)
            user.app.pane.reload()
            await user.sees("Stale, and trying again. The house does not answer.")
            assert "$18.00" in user.text
        await user.sees("Cost is an estimate")


async def test_any_size_of_terminal_shows_the_ranking_in_ascii(spent):
    spent.env["MEMHOUSE_ASCII"] = "on"
    async with using(spent, "Usage", now=NOW) as user:
        await user.press("p", "p", "tab")
        for size in ((40, 10), (80, 40), (200, 20), (200, 60)):
            await user.pilot.resize_terminal(*size)
            await user.until(lambda: any("> claude" in line and "$18.00" in line for line in user.lines))
            assert user.text.isascii() and "?" not in user.text
