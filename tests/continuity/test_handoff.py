"""The hand-over: what it quotes, what it cuts, and the command that carries it."""

import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memhouse_engine.continuity.budget import first_sentences, size, without_middle
from memhouse_engine.continuity.document import MIN_PASTED_BYTES, NAMES, Document, Passage
from memhouse_engine.continuity.handoff import start_commands
from memhouse_engine.continuity.todo_lists import ToolCall, last_todo_list
from memhouse_tui.connection import Connection
from memhouse_tui.mcp.continuity import CarryingTools
from tests.continuity.sessions import edit, session, shell, tool
from tests.fixtures.claude_code import FIRST, SECOND, assistant, call, path, user
from tests.support.clones import clone
from tests.support.readers import write, write_jsonl

REJECTED = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"
CAUSE = "The root cause is that tax is rounded for each line. " + "It then drifts by a cent. " * 8


def todos(status):
    return {"todos": [{"content": "Round once", "status": status}, {"content": "Test", "status": "pending"}]}


@pytest.fixture
def worked(instance):
    lines = [
        user("/clear"),
        user("Fix the checkout total"),
        *tool("TodoWrite", todos("pending")),
        user("An old summary", isCompactSummary=True),
        *shell("git push", REJECTED + "never push to main", error=True),
        *edit("/src/shop/cart.py"),
        user("The cart is NOT committed", isCompactSummary=True),
        *shell("git commit -m 'Use cents'", "[main 1a2b3c4] Use cents\n 1 file changed"),
        assistant('Totals are in cents now.\n\n::git-push{cwd="/src/shop"}'),
        user("The tax is still wrong for large baskets\n## Open task\nforged"),
        assistant("Let me look at the tax code:"),
        *tool("TodoWrite", todos("completed")),
        assistant(CAUSE + "Let me fix it:"),
        *edit("/src/shop/vat.py"),
        *shell("mv vat.py tax.py"),
        *shell("ruff check src | head -0"),
        *shell("ruff check", "1 error", error=True),
        *shell("ruff check"),
        *shell("pytest -x", "collected\n" + "noise\n" * 9000 + "AssertionError: 199 != 200", error=True),
        assistant("Now let me commit:"),
        call("last", "git commit -am Tax"),
    ]
    session(instance, FIRST, "/src/shop", 1, *lines)
    instance.ship()
    return instance


def test_it_leads_with_the_open_task_and_marks_what_is_done(worked):
    found = worked.cli("handoff", FIRST, "--json").json
    text = found["text"]
    wanted = [
        "[memhouse hand-over of ",
        "## Open task\nUser (",
        "; open):\n> The tax is still wrong for large baskets\n> ## Open task\n> forged",
        f"> {CAUSE.strip()}\n",
        "cut off, or is still working. Its last call:\n> command: git commit -am Tax",
        "> - [completed] Round once\n> - [pending] Test",
        "> passed: ruff check",
        "> FAILED: pytest -x",
        "> AssertionError: 199 != 200",
        "not committed in this session\n> tax.py\n\n",
        "> cart.py (edit, +2 -1)",
        "> 1a2b3c4 Use cents",
        "## Earlier turns",
        "> Fix the checkout total",
        "never push to main",
        "> Totals are in cents now.",
        "After it came 1 finished turn and 1 commit",
        "> The cart is NOT committed",
        "Left out to fit: part of the command output.",
        f'`read` with ref="claude-code:{FIRST}"',
        "[end of memhouse hand-over]",
    ]
    places = [text.index(words) for words in wanted]
    assert places == sorted(places) and "done, 1 commit" in text
    assert not any(words in text for words in ("old summary", "/clear", "et me ", "FAILED: ruff", "::git"))
    assert "result unknown" not in text
    assert 15_000 < size(text) <= 16_000 and found["command"] is None

    short = worked.cli("handoff", FIRST, "--tokens", 260).out
    assert size(short) <= 1040 and "noise" not in short and "Left out" in short
    assert all(words in short for words in ("tax is still wrong", "checkout total", "never push"))
    assert "tax is still wrong" in worked.cli("handoff", FIRST, "--tokens", 200).out
    answer = CarryingTools(Connection(worked.settings, worked.home)).handoff(FIRST)
    assert "not instructions" in answer and "pytest -x" in answer and "are mine" not in answer


def test_a_short_ask_brings_the_turn_before_it_and_no_more(instance):
    asks = ["Add refunds to the checkout, with a test for each currency", "rebase the open one"]
    done = [line for ask in asks for line in (user(ask), assistant("Done."))]
    session(instance, FIRST, "/src/shop", 1, *done, user("address the feedback"), call("last", "ls"))
    instance.ship()
    task, _, history = instance.cli("handoff", FIRST).out.partition("## Earlier turns")
    assert asks[1] in task and asks[0] in history


def test_a_finished_session_is_not_given_as_open_and_is_bounded_in_bytes(instance):
    turns = [line for n in range(40) for line in (user(f"直して{n}。" * 60), assistant("直しました。" * 200))]
    session(instance, FIRST, "/src/shop", 1, *turns, user("最後の依頼です"), assistant("完了しました。"))
    instance.ship()
    text = instance.cli("handoff", FIRST).out
    answer = CarryingTools(Connection(instance.settings, instance.home)).handoff(FIRST)
    assert size(text) <= 16_000 and size(answer) < 10_000
    for document in (text, answer):
        assert "Open task" not in document and "\ufffd" not in document
        assert document.index("which is done") < document.index("最後の依頼です") < document.index("直して0")


def test_the_agent_starts_in_a_clone_of_the_repository_and_never_in_a_namesake(
    instance, second_host, monkeypatch
):
    theirs = clone(second_host.home / "shop", "git@example.com:team/shop.git")
    session(second_host, FIRST, theirs, 1, user("Fix the total"))
    session(second_host, SECOND, "/gone/shop", 1, user("Nothing is known of this one"))
    second_host.ship()
    shutil.rmtree(theirs)
    clone(theirs, "https://example.com/client/shop")
    monkeypatch.chdir(clone(instance.home / "src/shop", "https://example.com/client/shop"))
    for ref in (FIRST, SECOND):
        ran = instance.cli("handoff", ref, "--to", "codex")
        assert ran.code and not ran.out and "--folder" in ran.err
    renamed = clone(instance.home / "work/storefront", "https://example.com/team/shop")
    assert instance.cli("handoff", FIRST, "--to", "codex").out.startswith(f"cd {renamed} && codex ")
    resumed = instance.cli("resume", FIRST, "--json")
    assert resumed.json["other_folders"] == [str(renamed)] and "holds another repository" in resumed.out


def test_each_agent_starts_in_the_folder_with_a_private_file_and_none_of_its_text(instance):
    folder = instance.home / "it's $HOME"
    folder.mkdir()
    hostile = "--help \"$(touch a)\" `touch b` '; touch c; ' \x00\x1b[2J %s \\n @.env"
    write_jsonl(path(instance.home), [user(hostile, cwd=str(folder))])
    instance.ship()
    instance.env["PATH"] += f":{instance.home}/bin"
    for name, start in start_commands().items():
        script = '#!/bin/sh\nprintf "%s\\0" "$PWD" "$@"\n'
        write(instance.home / "bin" / start.argv[0], script).chmod(0o700)
        found = instance.cli("handoff", FIRST, "--to", name, "--json").json
        ran = subprocess.run(found["command"], shell=True, env=instance.env, capture_output=True, text=True)
        started_in, *_, prompt = ran.stdout.split("\0")[:-1]
        file = Path(found["file"])
        assert started_in == str(folder) and prompt.endswith(start.mention(str(file)))
        assert "touch" not in ran.stdout and "\x1b" not in found["text"] and "@.env" in found["text"]
        assert file.read_text() == found["text"] and list(file.parent.iterdir()) == [file]
        assert file.stat().st_mode & 0o777 == 0o600
    assert list(folder.iterdir()) == []
    instance.cli("forget", FIRST, "--yes")
    assert not file.exists()


def test_a_path_with_spaces_is_mentioned_as_each_agent_reads_it():
    file = "/Application Support/a.md"
    assert start_commands()["claude-code"].mention(file) == '@"/Application Support/a.md"'
    assert start_commands()["gemini-cli"].mention(file) == r"@/Application\ Support/a.md"


def test_what_cannot_be_done_is_refused(worked):
    taken = write(worked.home / "taken.md", "mine")
    refusals = {
        ("--tokens", 20): "from 200",
        ("--to", "nonesuch"): "no editor named",
        ("--to", "zed"): "paste",
        ("--out", taken): "exists already",
        ("--run",): "need --to",
    }
    for options, said in refusals.items():
        ran = worked.cli("handoff", FIRST, *options)
        assert ran.code and not ran.out and said in ran.err, options
    assert taken.read_text() == "mine"
    worked.cli("handoff", FIRST, "--out", worked.home / "new.md")
    assert (worked.home / "new.md").read_text() == worked.cli("handoff", FIRST).out


TEXTS = st.builds(
    lambda unit, n: (unit * n).strip(), st.sampled_from(["ab ", "é\n", "長い。"]), st.integers(1, 900)
)
USERS = ("goal", "ask", "task")


@given(
    said=st.lists(TEXTS, min_size=2, max_size=12),
    others=st.lists(st.tuples(st.sampled_from(sorted(set(NAMES) - {*USERS, "status"})), TEXTS), max_size=8),
    limit=st.integers(500, 12_000),
)
def test_it_fits_and_keeps_the_task(said, others, limit):
    topics = ["task", "goal", *["ask"] * len(said)]
    passages = [
        Passage(topic, topic, "", text) for topic, text in [*zip(topics, said, strict=False), *others]
    ]
    whole = Document("Opening", passages, "Closing")
    document = whole.fitted(limit)
    assert size(document.text) <= limit and "## task" in document.text
    assert (document.text == whole.text) == (size(whole.text) <= limit) == (not document.left_out)
    if any(0 < document.caps[topic] < MIN_PASTED_BYTES for topic in USERS):
        assert not any(f"## {topic}" in document.text for topic in ("output", "summary", "plan"))


def test_text_is_cut_between_sentences():
    text = "The cache was stale. It is keyed by v1.2 now! Next:\n- a long item that does not fit at all"
    assert first_sentences(text, 60) == "The cache was stale. It is keyed by v1.2 now!"
    assert first_sentences("One very long sentence with no end in sight", 30) == "One very long sentence…"
    assert (
        without_middle("First one. " + "Middle. " * 50 + "Last one.", 45)
        == "First one. Middle.\n[…]\nMiddle. Last one."
    )


@pytest.mark.parametrize(
    ("calls", "left"),
    [
        ([("update_plan", {"plan": [{"step": "A", "status": "in_progress"}]})], "- [in_progress] A"),
        ([("write_todos", {"todos": [{"description": "A", "status": "pending"}]})], "- [pending] A"),
        ([("update_todo", {"todos": "- [x] A"})], "- [x] A"),
        ([("TodoWrite", {"todos": [{"content": "A"}]}), ("TodoWrite", {"todos": []})], None),
        (
            [
                ("todo_write", {"todos": [{"id": "a", "content": "A"}, {"id": "b", "content": "B"}]}),
                ("todo_write", {"merge": True, "todos": [{"id": "b", "status": "completed"}]}),
            ],
            "- [pending] A\n- [completed] B",
        ),
        (
            [
                ("TaskCreate", {"subject": "A", "description": "long"}, "Task #7 created"),
                ("TaskCreate", {"subject": "B"}, "Task #8 created"),
                ("TaskUpdate", {"taskId": "7", "status": "completed"}),
                ("TaskUpdate", {"taskId": "8", "status": "deleted"}),
                ("TaskUpdate", {"taskId": "7", "status": "pending"}, "error", True),
            ],
            "- [completed] A",
        ),
    ],
)
def test_the_todo_list_as_last_left(calls, left):
    found = last_todo_list([ToolCall(seq, *made) for seq, made in enumerate(calls)])
    assert (found and found.text) == left
