"""An editor changes its format, and that is reported. An editor that only does its housekeeping is not."""

import json
import os
import time
from contextlib import suppress
from itertools import count

import pytest

from memhouse_engine.editors import editor
from memhouse_engine.editors.families import opencode_store
from memhouse_engine.editors.kit.edits.arguments import resembles_edit
from memhouse_engine.ship.shipper import Shipper
from tests.fixtures import claude_code as claude
from tests.fixtures import codex, crush, openclaw, opencode, pi
from tests.support.readers import append_jsonl, copy_sample, needs_samples, write, write_jsonl, write_sqlite

EDIT = {"file_path": "/src/shop/cart.py", "old_string": "a", "new_string": "b"}
REPLY = {"role": "assistant", "text": "The total is rounded twice."}
_numbers = count(1)


def drift(instance):
    return [problem for problem in instance.ship().problems if problem.kind == "drift"]


def written_later(path, seconds=10):
    """Give a file a time after all that was written before it."""
    at = time.time() + seconds + next(_numbers) / 1000
    os.utime(path, (at, at))


def session(instance, version, *, tool="Edit", arguments=EDIT, change=lambda line: line):
    number = next(_numbers)
    block = {"type": "tool_use", "id": "call", "name": tool, "input": arguments}
    lines = [claude.user("Fix the cart"), claude.assistant([block]), claude.result("call", "Done")]
    stamp = {"version": version, "timestamp": 1_772_359_200_000 + number * 1000}
    path = claude.path(instance.home, f"00000000-0000-4000-8000-{number:012}")
    return write_jsonl(path, [change(line | stamp) for line in lines])


def renamed(old, new):
    return lambda line: json.loads(json.dumps(line).replace(old, new))


@pytest.mark.parametrize(
    ("content", "changed"),
    [
        ("prompts", {"change": renamed('"content": "Fix', '"content": [], "prompt": "Fix')}),
        ("usage", {"change": renamed('"usage"', '"metering"')}),
        ("usage", {"change": renamed("_tokens", "Tokens")}),
        ("edits", {"tool": "Mutate", "arguments": {"at": "/src/shop/cart.py", "was": "a", "now": "b"}}),
    ],
)
def test_a_version_whose_sessions_lack_what_the_last_had(instance, content, changed):
    session(instance, "2.1.0")
    session(instance, "2.2.0", **changed)
    session(instance, "2.2.0", **changed)
    assert drift(instance) == []

    session(instance, "2.2.1", **changed)
    [problem] = drift(instance)
    assert problem.failed
    assert problem.reason.endswith(
        f" 2.2.1 has 3 new sessions in which no {content} can be read, unlike version 2.1.0."
    )

    session(instance, "2.2.2")
    assert drift(instance) == []


def test_sessions_that_only_read_are_no_sign_of_lost_edits(instance):
    session(instance, "2.1.0")
    for tool in ("Read", "Grep", "mcp__github__review", "TodoWrite"):
        session(instance, "2.2.0", tool=tool, arguments={"path": "cart.py", "a": "x", "b": "y\nz"})
    assert drift(instance) == []


def test_a_patch_under_a_new_name_resembles_an_edit():
    assert resembles_edit("exec", 'await tools.patch2("*** Begin Patch\\n*** Update File: a.py")')
    assert not resembles_edit("exec", 'await tools.exec_command({cmd: "cat a.py"})')


def test_an_editor_with_no_version_is_judged_by_its_latest_sessions(instance):
    pi.build(instance.home)
    model = min(instance.home.glob(".pi/agent/sessions/*/*.jsonl"))
    for number in range(5):
        assert drift(instance) == []
        header = {"type": "session", "id": f"new-{number}", "timestamp": f"2026-11-0{number + 1}T10:00:00Z"}
        said = [{"role": role, "content": [{"type": "text", "text": "Hi"}]} for role in ("user", "assistant")]
        messages = [{"type": "message", "timestamp": header["timestamp"], "message": each} for each in said]
        write_jsonl(model.with_name(f"2026_new-{number}.jsonl"), [header, *messages])
    [problem] = drift(instance)
    assert problem.reason.startswith("pi (version not recorded) has 5 new sessions in which no usage")


def test_a_session_that_grows_and_gives_nothing_fails_everywhere_until_it_is_read_again(instance):
    log = session(instance, "2.1.0")
    for _ in range(3):
        assert drift(instance) == []
        append_jsonl(log, [{"type": "turn", "version": "3.0.0", "said": "What went wrong here?"}])
        written_later(log)
    [problem] = drift(instance)
    assert "3.0.0 keeps writing to its sessions, and nothing new can be read" in problem.reason
    for command in ("status", "doctor"):
        ran = instance.cli(command)
        assert ran.code == 1
        assert problem.reason in ran.out

    append_jsonl(log, [claude.user("Back on the old version")])
    written_later(log)
    assert drift(instance) == []


@pytest.mark.parametrize("field", ["message", "content"])
def test_new_sessions_that_give_nothing(instance, field):
    session(instance, "2.1.0")
    for _ in range(3):
        written_later(session(instance, "3.0.0", change=renamed(f'"{field}"', '"body"')))
    [problem] = drift(instance)
    assert "3.0.0 keeps writing to its sessions" in problem.reason


def test_codex_sessions_that_were_only_opened_are_not_drift(instance):
    for number in range(3):
        id = f"00000000-0000-4000-8000-{number:012}"
        instructions = {"text": "You are a coding agent.", "provenance": {"type": "model"}}
        header = {"type": "session_meta", "payload": {"id": id, "base_instructions": instructions}}
        write_jsonl(instance.home / f".codex/sessions/2027/01/01/rollout-2027-01-01-{id}.jsonl", [header])
    report = instance.ship()
    assert (report.sources, report.problems) == (3, [])


def test_a_text_block_whose_words_have_moved_is_no_prompt(instance):
    for number, version in enumerate(("1.0.0", "2.0.0", "2.0.0", "2.0.0")):
        id = f"00000000-0000-4000-8000-{number:012}"
        prompt = codex.user("Fix the cart", at=f"10:0{number}:00.000")
        prompt = renamed('"text"', '"words"')(prompt) if number else prompt
        lines = [codex.meta(id, cli_version=version), prompt, codex.call("c", "ls")]
        write_jsonl(codex.path(instance.home, id), lines)
    [problem] = drift(instance)
    assert problem.reason.startswith("Codex 2.0.0 has 3 new sessions in which no prompts")


def test_an_openclaw_agent_that_has_said_nothing_is_not_drift(instance):
    database = instance.home / openclaw.AGENT / "agent/openclaw-agent.sqlite"
    schema = f"{openclaw.SCHEMA} CREATE TABLE schema_meta (role)"
    write_sqlite(database, schema, schema_meta=[{"role": "agent"}])
    assert drift(instance) == []


def test_housekeeping_and_echoes_are_not_drift(instance):
    log = session(instance, "2.1.0")
    instance.ship()
    for number in range(3):
        echo = {"type": "api-request-blob", "message": REPLY}
        for line in ({"type": "new-mode", "mode": "plan"}, echo):
            append_jsonl(log, [line])
            written_later(log)
            assert drift(instance) == []
        root = instance.home / ".claude"
        written_later(write_jsonl(root / f"plugins/example-{number}.jsonl", [REPLY]), 60)
        written_later(write_jsonl(root / f"sessions/{number}.json", [{"pid": number}]), 60)
    with suppress(OSError):  # macOS refuses such a name.
        written_later(write(root / os.fsdecode(b"odd\xff.db"), ""), 60)
    assert drift(instance) == []


@pytest.mark.parametrize("name", ["projects/-src-shop/{}.ndjson", "conversations/2027/{}/log.jsonl"])
def test_conversations_move_to_files_that_are_not_listed(instance, name):
    session(instance, "2.1.0")
    for number in range(3):
        assert drift(instance) == []
        file = instance.home / ".claude" / name.format(number)
        written_later(write_jsonl(file, [REPLY | {"version": "3.0.0"}]))
        written_later(file.parent)
        written_later(file.parent.parent)
    [problem] = drift(instance)
    assert "3.0.0 keeps writing conversations to 3 files from which none is read" in problem.reason


def test_conversations_move_to_a_database(instance):
    session(instance, "2.1.0")
    shipper = Shipper(instance.settings)
    schema = "CREATE TABLE IF NOT EXISTS items (role, text)"
    for _ in range(3):
        assert shipper.sweep().problems == shipper.sweep().problems == []
        written_later(write_sqlite(instance.home / ".claude/state.db", schema, items=[REPLY]))
    assert not shipper.sweep_locally()
    [problem] = shipper.sweep().problems
    assert shipper.update([], []).problems == [problem]
    assert "(last read at version 2.1.0) keeps writing conversations to 1 file" in problem.reason
    shipper.close()


def test_a_database_gains_tables(instance):
    crush.build(instance.home)
    database = crush.path(instance.home)
    write_sqlite(database, "CREATE TABLE files (content)", files=[{"content": "There from the start"}])
    assert drift(instance) == []

    indexes = "CREATE VIRTUAL TABLE search USING fts5(role, text); CREATE TABLE empty (a)"
    write_sqlite(database, indexes, search=[REPLY])
    assert drift(instance) == []

    write_sqlite(database, 'CREATE TABLE "odd ""name" (n)')
    write_sqlite(database, "CREATE TABLE ledger (tokens)", ledger=[{"tokens": 7}])
    [problem] = drift(instance)
    assert not problem.failed
    assert problem.reason == "Crush (version not recorded) has rows in tables that are not read: ledger."

    write_sqlite(database, "CREATE TABLE entries (body)", entries=[{"body": "Why is the total wrong?"}])
    [problem] = drift(instance)
    assert problem.failed

    write_sqlite(database, "CREATE TABLE items (role, text)", items=[REPLY])
    [problem] = drift(instance)
    assert problem.failed
    assert problem.reason.endswith("keeps conversations in tables that are not read: items.")


def test_a_table_that_the_reader_does_not_declare_is_reported_at_first_sight(instance):
    opencode.build(instance.home)
    row = {"version": "3.0.0", "body": "Why is the total wrong?"}
    write_sqlite(opencode.path(instance.home), "CREATE TABLE message_v3 (version, body)", message_v3=[row])
    [problem] = drift(instance)
    assert problem.reason == "opencode 3.0.0 keeps conversations in tables that are not read: message_v3."


@needs_samples
def test_opencode_2_is_caught_under_the_reader_of_opencode_1(instance, monkeypatch):
    copy_sample("opencode-2/upgraded", instance.home)
    known = set(opencode_store.KNOWN_TABLES) - {"session_v2", "session_message", "instruction_*", "kv"}
    monkeypatch.setattr(editor("opencode"), "known_tables", tuple(known))
    monkeypatch.setattr(opencode_store, "V2", "absent")
    [problem] = drift(instance)
    assert problem.failed
    assert problem.reason.startswith("opencode 2.2.5 keeps conversations in tables that are not read: ")
    assert "session_message" in problem.reason


def test_each_kind_has_one_line_and_notes_are_apart_from_loss(instance):
    for number in range(3):
        log = session(instance, "2.1.0")
        spill = log.with_suffix("") / f"tool-results/{number}.txt"
        preview = f"<persisted-output>\nOutput too large (90KB). Full output saved to: {spill}\n\nPreview"
        append_jsonl(log, [claude.call("big", "make"), claude.result("big", preview), {"type": f"t{number}"}])
    write(log, log.read_text() + "not JSON\n")

    for command in ("ship", "status"):
        ran = instance.cli(command)
        lines = [line for line in ran.out.splitlines() if "claude-code: " in line]
        assert ran.code == 0
        assert [line.split()[0] for line in lines] == ["skipped", "skipped", "note"]
        assert "its preview is kept. 3 times, in " in lines[-1]
    assert len(instance.cli("status", "--json").json["problems"]) == 7
    checks = [each for each in instance.cli("doctor", "--json").json["checks"] if "claude" in each["name"]]
    assert [check["state"] for check in checks] == ["ok", "warn", "warn", "ok"]
