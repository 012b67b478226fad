"""The wording of what an open turn waits on."""

import pytest
from msgspec.structs import replace

from memhouse_engine.editors.kit.transcript import Part
from memhouse_engine.ingest.activity.pending import call_summary, closing_question
from memhouse_engine.ingest.row_binary import part_body
from memhouse_engine.query.sessions.parts import call_target


@pytest.mark.parametrize(
    ("reply", "question"),
    [
        ("Two ways.\n**Shall I go on?**\n", "Shall I go on?"),
        ("A long account. " * 20 + "Shall I go on?", "Shall I go on?"),
        (
            "**Redis or Postgres?**\n\nA) Redis\n   It is faster.\nB) Postgres\n\nI lean to A.",
            "Redis or Postgres?",
        ),
        ("Who is your reader?\r\n- **A) You**\r\n- **B) The team**", "Who is your reader?"),
        ("What changed?\n1. The pool\n2. The timeout", ""),
        ("**Why should it be three?**\n- One is biased\n- Two can tie", ""),
        ("## Where should it live?\n1. In a package\n2. In main", ""),
        ("Which one failed?\n- The second", ""),
        ("Which should it be?\n1. Redis\n2. Postgres\n\nI chose Redis.\n\nThe tests pass.", ""),
        ("?", "?"),
    ],
)
def test_a_reply_waits_if_only_options_follow_its_question(reply, question):
    assert closing_question(reply) == question


@pytest.mark.parametrize(
    ("tool", "arguments", "summary"),
    [
        ("Bash", {"command": '# Build it\nset -eu\ncd "my shop"\nmake \\\n  all\nmake test'}, "make all …"),
        ("Bash", {"command": "cd web; npm test |\n  tail"}, "npm test | tail"),
        ("Bash", {"command": "cd web"}, "cd web"),
        ("shell", {"command": ["bash", "-lc", "cd /src && go vet"]}, "go vet"),
        ("ask_followup_question", {"question": "Which\nfile?", "options": ["a"]}, "Which file?"),
        ("AskQuestion", {"title": "Colour", "questions": '[{"prompt": "Red?"}]'}, "Red?"),
        ("AskUserQuestion", {"questions": []}, ""),
        ("ExitPlanMode", {}, "Approve the plan?"),
        ("Read", {"file_path": "a.py"}, ""),
    ],
)
def test_a_call_is_worded_without_its_raw_arguments(tool, arguments, summary):
    assert call_summary(tool, arguments) == summary


def test_a_folded_call_shows_all_of_a_continued_command():
    assert call_target("command: cd web &&\\\n  make \\\n  all\ndescription: Build") == "cd web && make all"
    assert call_target("path: C:\\web\\\nlimit: 5") == "C:\\web\\"


def test_learning_the_turn_state_of_a_stored_part_does_not_rewrite_it():
    part = Part(1, "assistant", "text", 1000, "Now the tests.")
    assert part_body(replace(part, turn_state="running")) == part_body(part)
