"""Which sessions are running or waiting now, and which the user has hidden."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from memhouse_engine.query.request import Request
from memhouse_engine.query.search.searcher import search
from tests.fixtures.claude_code import assistant, call, path, result, user
from tests.support.app import using
from tests.support.instance import Instance
from tests.support.readers import write_json, write_jsonl

NOW = datetime(2026, 3, 1, 10, 32, tzinfo=UTC)
NO_PROCESS = 2**22 + 1


def tool(id, name, minute, **given):
    return assistant([{"type": "tool_use", "id": id, "name": name, "input": given}], minute=minute)


def edit(id):
    made = tool(id, "Edit", 0, file_path="/src/shop/pool.py", old_string="a", new_string=id)
    return [made, result(id, "The file has been updated.")]


SESSIONS = {
    "testing": [*edit("e1"), call("t", "make test", minute=30), call("l", "ls", minute=30), result("l", "")],
    "asking": [*edit("e2"), assistant("Two ways.\nWhich pool do you want?", minute=26)],
    "choosing": [tool("q", "AskUserQuestion", 20, questions=[{"question": "Red or blue?", "header": "Hue"}])],
    "died": [*edit("e3"), call("d", "make", minute=2)],
    "finished": [assistant("Done.", minute=31)],
    "exited": [assistant("Shall I go on?", minute=30), user("/exit", minute=31)],
    "stopped": [call("s", "make", minute=30), user("[Request interrupted by user for tool use]", minute=31)],
}


@pytest.fixture(scope="module")
def shipped(server, tmp_path_factory):
    instance = Instance(tmp_path_factory.mktemp("live"), **server.login())
    for id, lines in SESSIONS.items():
        write_jsonl(path(instance.home, id), [user(f"Errand called {id}"), *lines])
    instance.ship()
    return instance


def live(instance, text="", now=NOW):
    hits = search(instance.cached, Request(text, now=now)).hits
    return {hit.session.native_id: hit.live for hit in hits if hit.live or text}


def test_open_turns_are_live_until_they_have_been_silent_for_too_long(shipped):
    assert {id: (each.state, each.pending, each.conflicts) for id, each in live(shipped).items()} == {
        "testing": ("running", "make test", ["pool.py"]),
        "asking": ("waiting", "Which pool do you want?", ["pool.py"]),
        "choosing": ("waiting", "Red or blue?", []),
    }
    assert list(live(shipped, "is:running")) == ["testing"]
    assert list(live(shipped, "errand is:waiting", NOW + timedelta(hours=1))) == ["asking", "choosing"]
    assert live(shipped, now=NOW + timedelta(days=1)) == {}
    assert live(shipped, now=NOW - timedelta(days=2)) == {}, "they are dated in the future"
    assert {hit["state"] for hit in shipped.cli("recent", "--json").json["hits"]} == {None}


def test_claude_codes_list_of_processes_overrules_the_transcript(shipped, request):
    folder = shipped.home / ".claude/sessions"
    request.addfinalizer(lambda: folder.rename(folder.with_name("not-read")))
    processes = {
        "died": (os.getpid(), "busy"),
        "testing": (os.getpid(), "waiting"),
        "asking": (NO_PROCESS, "idle"),
    }
    for number, (id, (pid, status)) in enumerate(processes.items()):
        write_json(folder / f"{number}.json", {"pid": pid, "sessionId": id, "cwd": "/", "status": status})
    assert {id: each.state for id, each in live(shipped).items()} == {"died": "running", "testing": "waiting"}


async def test_resume_lists_live_sessions_first(shipped):
    async with using(shipped, "Resume", now=NOW) as person:
        assert "Two live sessions have edited pool.py." in person.lines[2]
        assert "◐ waiting for you · 6 min · Which pool do you want?" in person.lines[4]
        assert "● running make test · 2 min" in person.lines[8] and "! same file" in person.lines[8]


def test_a_hidden_session_leaves_lists_briefs_and_digests_and_nothing_else(shipped, request):
    def outputs():
        commands = (
            "recent",
            "search errand",
            "recall which errand",
            "digest --since 2026-03-01",
            "brief --folder /src/shop",
        )
        return ["called asking" in shipped.cli(*command.split()).out for command in commands]

    request.addfinalizer(lambda: shipped.cli("mark", "asking", "--unhide"))
    assert all(outputs())
    assert shipped.cli("mark", "asking", "--hide", "--json").json["hidden"]
    assert not any(outputs())
    assert shipped.found("is:hidden") == ["asking"]
    assert "1 hidden session" in shipped.cli("search", "called", "asking").err
    assert "Which pool" in shipped.cli("show", "asking").out
    assert shipped.cli("stats", "--json").json["sessions"] == len(SESSIONS)
    shipped.cli("mark", "asking", "--unhide")
    assert "asking" in shipped.found("errand")
