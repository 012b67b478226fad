import threading

import pytest
from textual.widgets import Input

from memhouse_engine.errors import MemhouseError
from memhouse_tui.app.messages import OpenSearch
from memhouse_tui.app.screens.dialogs import Confirm
from memhouse_tui.app.widgets.table import Table
from tests.support.app import using


@pytest.fixture(autouse=True)
def _with_tables(instance):
    """Or the app would offer to set up."""
    instance.house.check()


async def test_enter_alone_refuses_a_confirmation(instance):
    async with using(instance) as user:
        answers = []
        for keys in (["enter"], ["escape"], ["n"], ["y"], ["right", "enter"]):
            await user.app.push_screen(
                Confirm("Share [/it]?", "3 \x1b[2Jsessions", yes="Share"), answers.append
            )
            await user.sees("3 sessions")
            assert "Share [/it]?" in user.text
            await user.press(*keys)
        assert answers == [False, None, False, True, True]


async def test_a_late_answer_is_dropped_and_an_error_is_shown(instance):
    def fail():
        raise MemhouseError("No [b]house.", "Build one.")

    async with using(instance) as user:
        jobs, answers, release = user.app.pane.jobs, [], threading.Event()
        jobs.run("ask", release.wait, answers.append)
        jobs.run("ask", lambda: "new", answers.append)
        await user.settle()
        release.set()
        jobs.run("other", fail, answers.append)
        await user.sees("No [b]house. Build one.")
        assert answers == ["new"]


async def test_the_palette_runs_an_action_and_a_message_reaches_search(instance):
    async with using(instance) as user:
        await user.press("ctrl+p")
        await user.sees("Go to the next pane")
        await user.type("help")
        assert not user.app.focused.cursor_blink
        await user.press("enter")
        await user.sees("Help")
        user.app.post_message(OpenSearch("editor:codex"))
        await user.until(lambda: len(user.app.screen_stack) == 1)
        await user.until(lambda: user.app.pane.query_one(Input).value.strip() == "editor:codex")


async def test_a_table_keeps_its_cursor_on_the_same_item(instance):
    async with using(instance) as user:
        table = Table("Name", "Count", right=[1])
        await user.app.pane.mount(table)
        table.fill([("a", ["[/a]", 1]), ("b", ["b", 20])])
        table.move_cursor(row=1)
        table.fill([("c", ["c", 3]), ("a", ["[/a]", 1]), ("b", ["b", 20])])
        await user.sees("[/a]      1")
        assert table.selected == "b"


async def test_someone_alone_is_not_offered_a_share(in_demo):
    async with in_demo("Sharing") as user:
        await user.press("n")
        assert "first invite a teammate" in user.text and "n share" not in user.text
