"""What a session is doing when its transcript ends in narration, an error, a poll or a question."""

import json
import os
import re
from datetime import UTC, datetime, timedelta

import pytest

from memhouse_engine.continuity.brief import brief
from memhouse_engine.house.rows import session_rows
from memhouse_engine.ingest.activity.rebuild import rebuild
from memhouse_engine.query.request import Request
from memhouse_engine.query.search.searcher import search
from tests.fixtures import codex
from tests.fixtures.claude_code import assistant, call, line, path, result, user
from tests.support.instance import Instance
from tests.support.readers import write_json, write_jsonl

NOW = datetime(2026, 3, 1, 10, 10, tzinfo=UTC)
NARRATION = "Now I will write the whole migration."
RUNNING = "Process running with session ID {}\nOutput:\n"
TWO_POLLS = "await Promise.all([tools.write_stdin({session_id:4411}), tools.write_stdin({session_id:44})])"


def tool(name, **given):
    return assistant([{"type": "tool_use", "id": name, "name": name, "input": given}])


def codex_call(id, name, minute, output=None, **given):
    at = f"10:{minute:02}:00.000"
    made = codex.item("function_call", at, name=name, call_id=id, arguments=json.dumps(given))
    return [made, codex.item("function_call_output", at, call_id=id, output=output)] if output else [made]


def error(text):
    return line("assistant", text, message={"model": "<synthetic>"}, isApiErrorMessage=True)


BAZEL = [
    *codex_call("old", "exec_command", 1, RUNNING.format(4411), cmd="make serve"),
    *codex_call("start", "exec_command", 2, RUNNING.format(4411), cmd="bazel test //..."),
    *codex_call("other", "exec_command", 3, RUNNING.format(44), cmd="tail -f log"),
    *(
        record
        for number in range(12)
        for record in codex_call(f"poll{number}", "write_stdin", 4, RUNNING.format(4411), session_id=4411)
    ),
]
CLAUDE = {
    "script": [call("c", "cd /src/shop &&\\\n  cargo nextest run", minute=7)],
    "reading": [tool("Read", file_path="/src/shop/pool.py")],
    "narrating": [line("assistant", NARRATION, message={"stop_reason": "tool_use"})],
    "unmarked": [assistant(NARRATION)],
    "skill": [
        assistant("Done."),
        user("<command-message>review</command-message><command-name>/review</command-name>"),
    ],
    "setting": [assistant("Done."), user("<command-name>/model</command-name>")],
    "overloaded": [call("c", "ls"), result("c", ""), error("API Error: 529")],
    "retried": [error("API Error: 529"), call("c", "ls")],
    "options": [assistant("Which store do you want?\n\n1. Redis\n2. Postgres")],
    "plan": [tool("ExitPlanMode", plan="# Cider press\n\nPress the apples.")],
    "background": [
        call("c", "make bench", minute=1),
        result("c", "Command running in background with ID: b1", minute=1),
        tool("TaskOutput", task_id="b1") | {"timestamp": "2026-03-01T10:09:00.000Z"},
    ],
}
CODEX = {
    "commentary": [codex.assistant(NARRATION, phase="commentary")],
    "final": [codex.assistant("It is written.", phase="final_answer")],
    "limited": [codex.event("error", message="You've hit your usage limit."), codex.event("task_complete")],
    "polling": [*BAZEL, *codex_call("last", "write_stdin", 9, session_id=4411)],
    "polled": BAZEL,
    "nested": [
        *BAZEL,
        *codex_call("slow", "write_stdin", 8, "Script running with cell ID 3", session_id=4411),
        *codex_call("last", "wait", 9, cell_id="3"),
    ],
    "scripted": [
        *BAZEL,
        codex.item("custom_tool_call", "10:09:00.000", name="exec", call_id="last", input=TWO_POLLS),
    ],
    "orphan": codex_call("last", "write_stdin", 9, session_id=7),
    "input": codex_call("q", "request_user_input", 0, questions=[{"id": "a", "question": "Red or blue?"}]),
}
LIVE = {
    "script": ("running", "cargo nextest run", 7),
    "reading": ("running", "Read pool.py", 0),
    "narrating": ("running", "", 0),
    "skill": ("running", "", 0),
    "retried": ("running", "ls", 0),
    "options": ("waiting", "Which store do you want?", 0),
    "plan": ("waiting", "Approve the plan “Cider press”?", 0),
    "background": ("running", "make bench", 1),
    "commentary": ("running", "", 0),
    "polling": ("running", "bazel test //...", 2),
    "polled": ("running", "bazel test //...", 2),
    "nested": ("running", "bazel test //...", 2),
    "scripted": ("running", "bazel test //...", 2),
    "orphan": ("running", "a background task", 9),
    "input": ("waiting", "Red or blue?", 0),
}


@pytest.fixture(scope="module")
def shipped(server, tmp_path_factory):
    instance = Instance(tmp_path_factory.mktemp("states"), **server.login())
    for id, lines in CLAUDE.items():
        write_jsonl(path(instance.home, id), [user(f"Errand called {id}"), *lines])
    for number, (name, lines) in enumerate(CODEX.items()):
        id = f"{number:08}{codex.FIRST[8:]}"
        write_jsonl(
            codex.path(instance.home, id), [codex.meta(id), codex.user(f"Errand called {name}"), *lines]
        )
    instance.ship()
    return instance


def live(instance):
    hits = search(instance.cached, Request("", now=NOW, limit=50)).hits
    return {
        hit.session.title.split()[-1]: (hit.live.state, hit.live.pending, hit.live.since.minute)
        for hit in hits
        if hit.live
    }


def test_the_state_follows_from_the_stored_parts(shipped):
    assert live(shipped) == LIVE
    rebuild(shipped.house, session_rows(shipped.house, "1", {}))
    assert live(shipped) == LIVE


def test_a_busy_process_is_running_and_an_idle_one_is_not(shipped, request):
    folder = shipped.home / ".claude/sessions"
    request.addfinalizer(lambda: folder.rename(folder.with_name("not-read")))
    for number, (id, status) in enumerate({"unmarked": "busy", "script": "idle", "options": "idle"}.items()):
        process = {"pid": os.getpid(), "sessionId": id, "cwd": "/", "status": status}
        write_json(folder / f"{number}.json", process)
    assert live(shipped).keys() - CODEX.keys() == {"unmarked", "options"}


def test_the_brief_agrees_with_the_live_sessions(shipped):
    text = brief(shipped.cached, "/src/shop", 5000, now=NOW).text
    unfinished, _, finished = text.partition("Finished lately:")
    assert unfinished.count("is running now.") == sum(state == "running" for state, _, _ in LIVE.values())
    assert unfinished.count("stopped on an error.") == 2
    assert "cut off" not in text
    assert set(re.findall(r'title="Errand called (\w+)', finished)) == {"unmarked", "setting", "final"}
    questions = {pending for state, pending, _ in LIVE.values() if state == "waiting"}
    assert set(re.findall("agent asks: (.*)", text)) == questions

    later = brief(shipped.cached, "/src/shop", 5000, now=NOW + timedelta(hours=1)).text
    assert later.count("was cut off.") == unfinished.count("is running now.")
