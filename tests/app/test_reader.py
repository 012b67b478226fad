import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from memhouse_engine.query.search.highlighter import Highlighter
from memhouse_engine.query.sessions import parts
from memhouse_tui.app.widgets.transcript import markdown
from memhouse_tui.app.widgets.transcript.rows import HIT, mark, wrap
from tests.fixtures import claude_code as claude
from tests.support.app import using
from tests.support.readers import write_jsonl


def ship(instance, *records):
    write_jsonl(claude.path(instance.home), records)
    instance.ship()


def texts(rows):
    return ["".join(segment.text for segment in row.segments) for row in rows]


async def test_a_long_session_opens_at_the_hit_and_loads_only_what_is_near(instance, monkeypatch):
    said = [f"Step {n}{' needle' * (n in (40, 12_345))}." for n in range(20_000)]
    ship(instance, *(claude.assistant(text) if n % 2 else claude.user(text) for n, text in enumerate(said)))
    loaded = []

    def window(*args, **options):
        loaded.extend(found := parts.window(*args, **options))
        return found

    monkeypatch.setattr("memhouse_tui.app.widgets.transcript.pages.window", window)
    async with using(instance) as user:
        await user.type("needle")
        await user.press("enter")
        assert "Step 40 needle." in user.text and "hit 1/2" in user.lines[0]
        await user.press("n")
        assert "Step 12345 needle." in user.text and "hit 2/2" in user.lines[0]
        before = user.lines
        await user.press("space", "b")
        assert user.lines[3:6] == before[3:6]
        await user.pilot.resize_terminal(60, 24)
        await user.sees("Step 12345 needle.")
        await user.press("G")
        assert "Step 19999." in user.lines[-2] and "100%" in user.lines[0]
        await user.press("g", "k")
        assert "Step 0." in user.lines[4]
        assert len(loaded) < 1000


async def test_a_tool_call_is_one_line_until_it_is_opened_or_holds_a_hit(instance):
    log = "\n".join(f"log line {n}{' needle' * (n in (3000, 9000))}" for n in range(10_000))
    ship(
        instance,
        claude.user("Build it"),
        claude.call("a", "make all"),
        claude.call("b", "make check"),
        claude.result("a", log),
        claude.result("b", "no rule\nstop", error=True),
    )
    async with using(instance) as user:
        await user.press("enter")
        assert re.search(r"✓ Bash  make all +138 kB\n.*✗ Bash  make check +failed, 2 lines", user.text)
        assert "no rule" not in user.text
        await user.press("enter")
        assert "no rule" in user.text and "log line" not in user.text
        await user.press("t")
        assert "log line 5\n" in user.text and "log line 6" not in user.text
        await user.press("t", "slash")
        await user.type("needle")
        await user.press("enter")
        assert "log line 3000 needle" in user.text and "log line 3005" in user.text
        await user.press("n")
        assert "log line 9000 needle" in user.text
        await user.press("q")
        await user.type("needle")
        await user.press("enter")
        assert "log line 3000 needle" in user.text and "… 5,995 lines" in user.text


async def test_stored_text_cannot_act_on_the_terminal_and_copies_as_it_was(instance):
    reply = "[/x] **List<T>** &#x202e; <http://a/%1B[2J> " + "word " * 40
    ship(instance, claude.user("[bold]\x1b]0;title\x07plain\x1b[2J"), claude.assistant(reply))
    async with using(instance, size=(140, 24)) as user:
        screens = user.text
        await user.press("enter", "y")
        screens += user.text
        assert "[bold]plain" in user.lines[0] and "[/x] List<T>" in user.text
        assert not re.search("[\x1b\x07\u202e]", screens)
        assert user.app.clipboard == reply

        claude.append(claude.path(instance.home), [claude.user("One more thing")])
        instance.ship()
        await user.sees("One more thing")


async def test_thinking_outline_subagents_and_export(in_demo, tmp_path):
    async with in_demo(folder=tmp_path) as user:
        await user.type("flaky")
        await user.press("enter", "g", "T")
        assert "Reproduce it with the same" in user.text
        await user.press("right_square_bracket", "y")
        assert user.app.clipboard.startswith("Only on CI")
        await user.press("o", "down", "enter")
        assert "Good catch." in user.text
        await user.press("a", "enter")
        assert "Find nested connection use" in user.lines[0] and "subagent" in user.lines[1]
        await user.press("q", "e", "ctrl+u", "full_stop", "enter")
        [exported] = tmp_path.glob("*.md")
        assert exported.read_text().startswith("# Fix the flaky checkout test")
        await user.press("e", "enter")
        await user.sees("Wrote")
        assert exported.with_stem(f"{exported.stem}-2").read_text() == exported.read_text()


@given(st.text("ab 界é", min_size=1, max_size=80), st.integers(2, 20))
def test_wrapping_loses_nothing_and_marks_survive_it(line, width):
    rows = wrap(line, width)
    mark(rows, Highlighter(["ab"]))
    assert "".join(texts(rows)) == line
    assert all(cell_len(text.rstrip()) <= width for text in texts(rows))
    assert "".join(s.text for row in rows for s in row.draw() if s.style == HIT) == "ab" * line.count("ab")


@pytest.mark.parametrize(
    "text",
    [
        "<system>kept</system>",
        "![kept](a.png)",
        "[kept]: http://a",
        "```nosuch\nkept",
        "| a |\n|-|\n| kept |",
    ],
)
def test_markdown_drops_no_words(text):
    assert "kept" in "".join(texts(markdown.render(text, 40)))
