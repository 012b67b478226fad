"""The dialogs for marks."""

from memhouse_tui.app.screens import marks
from tests.fixtures import claude_code as claude
from tests.support.app import using


async def test_marking_one_session_several_a_message_and_a_search(instance):
    claude.build(instance.home)
    instance.ship()
    instance.cli("mark", claude.FIRST, "--tag", "old", "--note", "two\nlines")
    first, second = map(instance.cached.catalog().find, (claude.FIRST, claude.SECOND))
    async with using(instance) as user:
        pane = user.app.pane
        marks.edit_marks(pane, [first])
        await user.sees("two lines")
        await user.press("ctrl+u")
        await user.type("-bad")
        await user.press("enter")
        assert "cannot be a tag" in user.text
        await user.press("ctrl+u")
        await user.type("new, two")
        await user.press("tab")
        await user.type("[b]Saga")
        await user.press("enter")
        await user.sees("[b]Saga")

        marks.edit_marks(pane, [first, second])
        await user.sees("Tag 2 sessions")
        await user.type("both")
        await user.press("tab")
        await user.type("two")
        await user.press("enter")
        marks.toggle_star(pane, [first, second])
        await user.sees("Starred 2 sessions.")

        marks.edit_message_note(pane, first, 2)
        await user.sees("Note on this message")
        await user.type("here")
        await user.press("enter")

        await user.app.push_screen(marks.SaveSearchDialog("tag:both"))
        await user.type("mine")
        await user.press("enter")
    assert instance.cli("mark", claude.FIRST, "--json").json == {
        "ref": first.ref,
        "starred": True,
        "hidden": False,
        "tags": ["both", "new"],
        "title": "[b]Saga",
        "note": "two\nlines",
        "message_notes": [{"seq": 2, "note": "here"}],
    }
    assert len(instance.cli("saved", "mine", "--json").json["hits"]) == 2
