"""Every one-line field goes on showing the end of its text once that is wider than the field."""

import pytest

LONG = "a-long-stretch-of-text-" * 5 + "tail"


@pytest.mark.parametrize(
    ("pane", "keys"),
    [
        ("Search", []),
        ("Search", ["ctrl+p"]),
        ("Search", ["enter", "slash"]),
        ("Usage", ["slash"]),
        ("Search", ["enter", "e"]),
        ("Import", []),
    ],
)
async def test_a_field_shows_the_end_of_a_long_text(in_demo, pane, keys):
    async with in_demo(pane) as user:
        await user.press(*keys)
        field = user.app.focused
        field.insert_text_at_cursor(LONG)
        await user.until(lambda: "text-tail" in user.lines[field.region.y])
