"""How checks and commits are found to have ended, and editors' own records of their edits."""

import json

import pytest

from memhouse_engine.editors import tool_format
from memhouse_engine.editors.codex import scripts
from memhouse_engine.editors.kit.transcript import Facts, Part, Transcript
from memhouse_engine.house.archive import Manifest
from memhouse_engine.ingest.activity import calls
from memhouse_engine.ingest.activity.tracker import Activity
from memhouse_engine.ingest.locations import Locations
from memhouse_engine.query.changes.records import read_checks, read_commits, read_edits
from tests.fixtures import codex, zed
from tests.support.editing import Script
from tests.support.readers import write_jsonl

COMMITTED = "[main 3f2a91c] Fix 2 failing tests"


@pytest.mark.parametrize(
    ("command", "output", "is_error", "outcome"),
    [
        ("pytest", "", False, "passed"),
        ("cd web && npm test", "boom", True, "failed"),
        ("pytest", "1 failed, 2 passed", False, "failed"),
        ("pytest 2>&1 | tail -3", "1 failed, 2 passed in 1s", False, "failed"),
        ("pytest 2>&1 | tail -3", "error: expected\n3 passed in 1s", False, "passed"),
        ("pytest | head -3", "collecting", False, "unknown"),
        ("pytest | grep FAILED", "Exit code 1", True, "unknown"),
        ("set -o pipefail; pytest | tail", "", True, "failed"),
        ("go test ./... || true", "--- FAIL: TestPool", False, "failed"),
        ("make test; git status", "clean", False, "unknown"),
        ('make test >log; echo "exit: $?"', "exit: 2", False, "failed"),
        ("go build ./... 2>&1 | head", "", False, "passed"),
        ("pytest && git push", "3 passed\n! [rejected]", True, "passed"),
        ("ruff check && ./deploy", "no route", True, "unknown"),
        ("pytest", "The user doesn't want to proceed with this tool use.", True, "unknown"),
        ("pytest", 'Tool "Bash" was not run because the user rejected it.', True, "unknown"),
        ("pytest", "The tool call is rejected by the user.", True, "unknown"),
        ("pytest", "Exit code 143\nCommand timed out after 2m", True, "unknown"),
        ("git commit -am x", f"pytest.....Passed\n{COMMITTED}", False, "passed"),
        ("git commit -am x", "ruff.....Failed", True, "failed"),
        ("git commit -am x", COMMITTED, False, None),
        ("git push", "error: failed to push some refs", True, None),
    ],
)
def test_how_a_check_ended(command, output, is_error, outcome):
    tools = tool_format("claude-code")
    part = Part(0, "assistant", "tool_call", 1, "", tool="Bash", arguments=json.dumps({"command": command}))
    call = calls.decoded_call(part, 1, tools)
    locations = Locations(Manifest("claude-code", "", "", "", 0, []), "/src/shop")
    calls.advance_commands(call, tools.ending(output, is_error=is_error), locations)
    assert next((row.outcome for row in call.commands.values() if row.kind == "check"), None) == outcome


def in_cursor(*calls):
    session = Transcript(Facts("chat"))
    for number, (tool, arguments, result) in enumerate(calls):
        session.call(tool, arguments, 1, id=f"c{number}")
        session.result(result, 1, id=f"c{number}")
    return Activity(session.parts, "cursor", Locations(Manifest("cursor", "", "", "", 0, []), "/src/shop"))


@pytest.mark.parametrize(
    "result",
    [
        {"output": "", "resultingWorkingDirectory": "/src/shop/web"},
        "Shell state (cwd, env vars) persists for subsequent calls. Current directory: /src/shop/web",
        "On the next terminal tool call, the directory of the shell will already be /src/shop/web.",
    ],
)
def test_cursors_next_command_starts_where_its_shell_was_left_and_its_file_tools_do_not(result):
    activity = in_cursor(
        ("Shell", {"command": "cd web"}, result),
        ("Read", {"path": "notes.md"}, "resultingWorkingDirectory: /etc"),
        ("run_terminal_cmd", {"command": "echo done > a.txt"}, {"resultingWorkingDirectory": ""}),
        ("Write", {"path": "b.txt", "contents": "done"}, "Wrote it"),
    )
    assert [change.path for change in activity.changes] == ["/src/shop/web/a.txt", "/src/shop/b.txt"]


@pytest.mark.parametrize(("code", "outcome"), [(0, "passed"), (2, "failed")])
def test_a_check_in_cursor_ends_as_its_exit_code_says(code, outcome):
    result = {"output": "building\n" * 100, "exitCode": code, "outputRaw": "building\n" * 100}
    [check] = in_cursor(("run_terminal_cmd", {"command": "make"}, result)).commands
    assert check.outcome == outcome


@pytest.mark.parametrize(
    ("source", "arguments", "is_one_call"),
    [
        ('text(await tools.exec_command({cmd:"a \\"b\\"", "n": 5,}))', [{"cmd": 'a "b"', "n": 5}], True),
        ("const cmd = 'a\\n\\'b\\''; // tools.x(1)\nawait tools.run({cmd})", [{"cmd": "a\n'b'"}], True),
        ("const p = String.raw`a\\n`; await tools.apply_patch(p)", ["a\\n"], True),
        ("await tools.run({cmd: `a ${b}`}); tools.run('a' + b); tools.run(", [None, None], False),
        ("for (const a of b) await tools.run('a')", ["a"], False),
    ],
)
def test_the_calls_in_a_script(source, arguments, is_one_call):
    script = scripts.parse(source)
    assert ([call.arguments for call in script.calls], script.is_one_call) == (arguments, is_one_call)


def scripted(id, source, *printed, events=()):
    blocks = [{"type": "input_text", "text": text} for text in printed]
    call = codex.item("custom_tool_call", name="exec", call_id=id, input=source)
    return [call, *events, codex.item("custom_tool_call_output", call_id=id, output=blocks)]


def patched(id, path):
    changes = {path: {"type": "update", "unified_diff": "@@ -1 +1 @@\n-size = 5\n+size = 20\n"}}
    return codex.event(
        "patch_apply_end", call_id=f"exec-{id}", success=True, stdout="Success.", changes=changes
    )


def test_codexs_scripts_are_read_as_their_calls_and_a_command_is_followed_to_its_end(instance, monkeypatch):
    monkeypatch.setattr("memhouse_engine.ship.worker.SMALL_SOURCE", 0)
    done = "Script completed\nWall time 1 seconds\nOutput:\n"
    patch = json.dumps("*** Begin Patch\n*** Update File: a.py\n@@\n-5\n+20\n*** End Patch")
    started = [
        codex.meta(codex.FIRST),
        codex.user("Grow the pool"),
        *scripted("a", f"await tools.apply_patch({patch})", done, events=[patched(1, "/src/shop/a.py")]),
        *scripted("b", "await tools.apply_patch(made())", done, events=[patched(2, "/src/shop/b.py")]),
        *scripted(
            "c",
            'tools.exec_command({cmd: "cargo test && git commit -am x"})',
            "Script running with cell ID 4",
        ),
    ]
    running = json.dumps({"chunk_id": "1", "session_id": 77, "output": "Compiling"})
    exited = json.dumps({"chunk_id": "2", "exit_code": 0, "output": COMMITTED})
    polled = [
        codex.item("function_call", name="wait", call_id="d", arguments='{"cell_id": "4"}'),
        scripted("d", "", done, running)[1],
    ]
    ended = scripted("e", 'tools.write_stdin({session_id: 77, chars: ""})', done, exited)
    path = instance.home / f".codex/sessions/2026/03/01/rollout-2026-03-01T10-00-00-{codex.FIRST}.jsonl"
    outcomes = []
    for records in (started, started + polled, started + polled + ended):
        write_jsonl(path, records)
        instance.ship()
        sessions = instance.cached.catalog().sessions.values()
        outcomes += [(run.command, run.outcome) for run in read_checks(instance.house, sessions)]
    assert outcomes == [("cargo test", "unknown"), ("cargo test", "unknown"), ("cargo test", "passed")]
    assert [commit.hash for commit in read_commits(instance.house, sessions)] == ["3f2a91c"]
    assert [
        (edit.change.path, edit.change.diff, edit.applied) for edit in read_edits(instance.house, sessions)
    ] == [(f"/src/shop/{name}.py", ["-size = 5", "+size = 20"], True) for name in "ab"]
    assert next(iter(sessions)).tools == ["apply_patch", "exec", "exec_command", "wait", "write_stdin"]


def test_an_editors_own_record_beats_the_arguments(instance):
    script = Script("11111111", "/src/shop").ask("Rename").write("a.py", "keep\nnew\n")
    hunks = [{"lines": [" keep", "-old", "+new", "\\ No newline at end of file"]}]
    script.records[-1]["toolUseResult"] = {"filePath": "/src/shop/a.py", "structuredPatch": hunks}
    script.run("echo note > b.txt; pytest", "1 failed", error=True).run("make && echo x > c.txt", error=True)
    script.run("npm run lint", "Command running in background with ID: b7. Output is being written to: x")
    script.ask("<task-notification><task-id>b7</task-id><summary>(exit code 0)</summary></task-notification>")
    script.save(instance)
    use = {"ToolUse": {"id": "t", "name": "edit_file", "input": {"path": "shop/z.py", "mode": "edit"}}}
    output = {"input_path": "shop/z.py", "old_text": "a\n" * 9 + "old\n", "new_text": "a\n" * 9 + "new\n"}
    results = {"t": {"tool_use_id": "t", "content": "Edited", "output": output}}
    messages = [zed.user("u", {"Text": "Rename"}), {"Agent": {"content": [use], "tool_results": results}}]
    zed.save(
        instance.home, "thread", {"messages": messages}, folder_paths="/src/shop", folder_paths_order="0"
    )
    instance.ship()
    sessions = instance.cached.catalog().sessions.values()
    edits = [edit.change for edit in read_edits(instance.house, sessions) if edit.applied]
    assert {change.path: (change.kind, change.diff) for change in edits} == {
        "/src/shop/a.py": ("edit", [" keep", "-old", "+new"]),
        "/src/shop/b.txt": ("create", ["+note"]),
        "/src/shop/z.py": ("edit", [" a", " a", " a", "-old", "+new"]),
    }
    assert [run.outcome for run in read_checks(instance.house, sessions)] == ["failed", "failed", "passed"]
