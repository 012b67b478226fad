import pytest
from textual.events import Key

from memhouse_engine.bundled.launch import BundledHouse
from memhouse_engine.errors import HouseUnreachable, MemhouseError
from memhouse_tui.app.messages import HouseChanged
from tests.fixtures import claude_code as claude
from tests.support.app import using
from tests.support.instance import Instance
from tests.support.readers import write_jsonl


def listed(user):
    return [entry.hit.session.native_id for entry in user.app.pane.sessions.entries]


def selected(user):
    return next(line for line in user.lines if line.startswith("▌"))


def ship_sessions(instance, numbers):
    for number in numbers:
        said = claude.user(f"Errand {number} about {'pears' if number % 2 else 'apples'}", minute=number)
        write_jsonl(claude.path(instance.home, f"session-{number}"), [said])
    instance.ship()


async def test_it_lists_what_the_command_line_does_and_loads_more_near_the_end(instance):
    ship_sessions(instance, range(50))
    async with using(instance) as user:
        assert "50 sessions" in user.lines[1]
        assert sum("Errand" in line for line in user.lines) == 20, "ten sessions of two rows"
        await user.press(*["pagedown"] * 5)
        assert "Errand 0 " in selected(user)

        await user.type("errand -apples")
        hits = instance.cli("search", "errand", "-apples", "--limit", 99, "--json").json["hits"]
        assert [f"claude-code:{id}" for id in listed(user)] == [hit["ref"] for hit in hits]
        assert len(hits) == 25
        assert "Errand 49 " in selected(user)


async def test_new_sessions_and_an_outage_do_not_move_the_selection(instance, monkeypatch):
    def away(*_):
        raise HouseUnreachable("The house does not answer.")

    ship_sessions(instance, range(2))
    async with using(instance) as user:
        ship_sessions(instance, [2])
        user.app.post_message(HouseChanged())
        await user.until(lambda: "Errand 2 " in selected(user))  # It stays at the top until it is moved.
        await user.press("down")
        ship_sessions(instance, [9])
        await user.sees("4 sessions")
        assert "Errand 1 " in selected(user)

        monkeypatch.setattr("memhouse_tui.app.panes.listing.RETRY_SECONDS", 0.1)
        with monkeypatch.context() as outage:
            outage.setattr(user.app.connection.house().client, "raw", away)
            user.app.post_message(HouseChanged())
            await user.sees("Stale, and trying again. The house does not answer.")
            assert "Errand 1 " in selected(user)
        await user.until(lambda: "Stale" not in user.text)


async def test_a_house_that_cannot_be_read_is_never_shown_as_empty(instance, tmp_path):
    login = {name: value for name, value in instance.env.items() if name.startswith("MEMHOUSE_")}
    for change, said in (
        ({"MEMHOUSE_URL": instance.closed_url()}, "does not answer"),
        ({"MEMHOUSE_PASSWORD": "wrong"}, "refused the login"),
    ):
        async with using(Instance(tmp_path / "other", **login | change)) as user:
            await user.sees(said)
            assert "0 sessions" not in user.text


async def test_a_job_that_outlives_the_app_does_not_start_the_house_again(bundled):
    ship_sessions(bundled, [1])
    async with using(bundled) as user:
        cached = user.app.connection.cached_house()
    house = BundledHouse(bundled.settings)
    house.stop()
    with pytest.raises(MemhouseError, match="has closed"):
        cached.catalog()
    assert not house.running()


async def test_an_empty_house_names_the_stores_and_ships_them_on_a_key(instance):
    instance.ship()
    async with using(instance) as user:
        await user.sees("No sessions were found on this machine.")
        assert any("Codex" in line and "not installed   ~/.codex" in line for line in user.lines)
        claude.build(instance.home)
        user.app.post_message(HouseChanged())
        await user.sees("Nothing is shipped yet.")
        assert "^G ships now" in user.text
        await user.press("ctrl+g")
        await user.sees("Flaky test")
        instance.stop()
        await user.sees("shipper stopped")


async def test_a_shipper_that_refuses_its_settings_is_shown(instance):
    ship_sessions(instance, [1])
    instance.env["MEMHOUSE_EDITORS"] = "emacs"
    async with using(instance, ship=True) as user:
        await user.sees("Not shipping: MEMHOUSE_EDITORS")
        assert "shipping fails" in user.lines[0]
        assert listed(user) == ["session-1"]


async def test_each_kind_of_miss_says_what_would_help(in_demo):
    async with in_demo() as user:
        for text, said in (
            ("qqqzzz", "No match in 2"),
            ("pgbuoncer", "Nothing matched as typed. These match: pgbouncer"),
            ("since:soon", "since: 'soon' is not a time."),
            ("editor:vim", "No session has editor:vim. Try claude-code"),
            ("projct:shop", "project:shop"),
        ):
            user.app.pane.box.set(text)
            await user.sees(said)
        user.app.pane.box.set("pgbouncer")
        await user.press("ctrl+t", "ctrl+t", "ctrl+t")
        assert "None in the scope “this repository”, 1 in all." in user.text
        assert "^T changes the scope" in user.text


async def test_completion_order_past_queries_and_escape(in_demo):
    async with in_demo() as user:
        await user.type("timeout proj")
        await user.press("tab")
        await user.type("inf")
        await user.press("tab", "ctrl+o")
        assert user.app.pane.box.value == "timeout project:infra "
        assert "3 sessions · all · newest" in user.lines[1]
        assert "PgBouncer" in selected(user)
        await user.press("enter", "q", "escape")
        assert user.app.pane.box.value == ""
        await user.press("ctrl+l", "enter")
        assert user.app.pane.box.value == "timeout project:infra"
        await user.press("escape")
        await user.pilot.press("escape")
        assert user.app.return_code == 0


async def test_a_burst_of_keys_acts_in_order_and_enter_waits_for_the_answer(in_demo):
    async with in_demo() as user:
        for key in [*"pgbx", "backspace", *"ouncer", "enter"]:
            user.app.post_message(Key(key, key if len(key) == 1 else None))
        await user.sees("in front of the primary. What will")
        assert user.app.pane.box.value == "pgbouncer"


async def test_the_preview_follows_the_selection_and_marks_hits_without_colour(in_demo):
    async with in_demo(size=(140, 30)) as user:
        await user.type("deadlock")
        assert "ready to resume" in user.lines[-2]
        segments = [segment for y in range(20) for segment in user.app.pane.preview.render_line(y)]
        [hit] = [segment for segment in segments if segment.text == "deadlock"]
        assert hit.style.bold and hit.style.underline
        await user.press("escape", "down")
        assert "The flash is gone" in user.text
