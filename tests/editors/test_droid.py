import io
from functools import partial

from memhouse_engine.editors import editor
from memhouse_engine.editors.kit.capture import Capture, Progress
from tests.fixtures.droid import FIRST, SECOND, build, message, path, settings, start
from tests.support.readers import read_home, write, write_jsonl


def test_injected_context_is_neither_prompt_nor_title(tmp_path):
    lines = [
        start(FIRST),
        message("user", "Hidden", visibility="llm_only"),
        message(
            "user", "<system-reminder>Be kind</system-reminder>", "Fix @a.py", "Contents of /src/a.py: x"
        ),
        {"type": "compaction_state", "summaryText": "So far"},
    ]
    write_jsonl(path(tmp_path), lines)
    reading = read_home("droid", tmp_path)

    assert reading.said(FIRST) == [
        ("user", "text", "Fix @a.py"),
        ("system", "text", "Contents of /src/a.py: x"),
        ("system", "summary", "So far"),
    ]
    assert (reading.sessions[FIRST].facts.title, reading.sessions[FIRST].usages) == ("", [])


def test_a_subagent_names_the_session_that_called_it(tmp_path):
    header = start(SECOND, callingSessionId=FIRST, sessionTitle="Survey")
    write_jsonl(path(tmp_path, SECOND), [header, message("user", "Look")])
    facts = read_home("droid", tmp_path).sessions[SECOND].facts

    assert (facts.parent, facts.title) == (FIRST, "Survey")


def test_a_fork_repeats_its_origin_and_long_output_is_in_the_temporary_folder(tmp_path):
    saved = write(tmp_path / "tmp/droid-terminal-j1O/96f3-07c7.log", "All of it")
    preview = f"All\n\nFull command output saved to: {saved} (114KB)\n\n[Process exited with code 0]"
    lines = [
        start(SECOND, parent=FIRST, forkedAtMessageId="last"),
        message("user", {"type": "tool_result", "tool_use_id": "a", "content": preview}, id="last"),
        {"type": "agent_turn_outcome", "reason": "completed"},
        message("user", "Try another way"),
    ]
    write_jsonl(path(tmp_path, SECOND), lines)
    reading = read_home("droid", tmp_path, env={"TMPDIR": str(tmp_path / "tmp")})
    session = reading.sessions[SECOND]

    assert [(part.text, part.copied) for part in session.parts] == [
        ("All of it\n\n[Process exited with code 0]", True),
        ("Try another way", False),
    ]
    assert (session.facts.forked_from, reading.skipped) == (FIRST, [])


def test_a_total_is_shared_among_the_days_of_its_replies(tmp_path):
    days = ("01", "04", "04")
    replies = [message("assistant", "Done", timestamp=f"2026-03-{d}T10:00:0{n}Z") for n, d in enumerate(days)]
    write_jsonl(path(tmp_path), [start(FIRST), *replies])
    settings(tmp_path, 90)
    first, later = read_home("droid", tmp_path).sessions[FIRST].usages

    assert (first.output, later.output, (later.ts - first.ts) // 86_400_000) == (30, 60, 3)


def test_a_total_that_grows_without_the_transcript_adds_the_growth(tmp_path):
    build(tmp_path)
    progress, rows = Progress(), []
    for log, output in ((path(tmp_path).read_bytes(), 40), (b"", 40), (b"", 90)):
        settings(tmp_path, output)
        sidecar = path(tmp_path).with_suffix(".settings.json").read_bytes()
        streams = {"log": partial(io.BytesIO, log), "settings": partial(io.BytesIO, sidecar)}
        capture = Capture(FIRST, streams, progress=progress)
        editor("droid").derive(capture)
        progress, rows = capture.finish(), rows + capture.session().usages

    assert [row.output for row in rows] == [40, 50]
