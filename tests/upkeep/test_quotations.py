"""What memhouse told an agent is not that session's text, and goes when its subject is forgotten."""

import json
import sqlite3
from contextlib import closing
from datetime import date

import pytest

from memhouse_engine.base import own_output
from memhouse_engine.base.own_output import WITHHELD
from memhouse_engine.base.quoting import PREFACE
from memhouse_engine.editors.kit import transcript
from memhouse_engine.editors.kit.transcript import Facts, Transcript
from memhouse_engine.ship import worker
from memhouse_engine.upkeep.backup import backup
from memhouse_engine.upkeep.migration.stored_output import withhold_stored
from tests.fixtures.claude_code import FIRST, SECOND, append, assistant, call, path, result, user
from tests.secrets.test_redact import everything_stored, extent
from tests.support.readers import write, write_jsonl
from tests.upkeep.houses import texts

REF = f"claude-code:{FIRST}"
PRIVATE = "the payroll quokka earns a fortune"
BOUND = "MEMHOUSE_HOME='/Users/a/Application Support/memhouse-tui' '/opt/my tools/memhouse-tui'"
OLD_HANDOVER = (
    f'Carry on: "{PRIVATE}"\n\nTake over the work of an earlier session ("claude-code", 2026-03-01), quoted…'
    f'\n\n## Goal\n> {PRIVATE}\n\nFor more, call the memhouse MCP tool `read` with ref="{REF}" and a seq.\n'
)


def stored_result(tool, arguments, output="found"):
    session = Transcript(Facts("s"))
    session.call(tool, arguments, None, id="1")
    session.result(output, None, id="1")
    return session.parts[-1].text


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("mcp__memhouse__search", {}),
        ("memhouse_recall", {}),
        ("mcp_memhouse_read", {}),
        ("memhouse-search", {}),
        ("use_mcp_tool", {"server_name": "memhouse", "tool_name": "search"}),
        ("CallMcpTool", {"server": "user-memhouse", "toolName": "search"}),
        ("Read", {"file_path": "/h/restore/x/handoff-1/memhouse-handoff.md", "offset": 40}),
        ("Bash", {"command": "memhouse-tui search x", "description": "Don't redo it"}),
        ("Bash", {"command": f"cd /src && {BOUND} show 1111 | head -50"}),
        ("Bash", {"command": 'for r in a b; do echo "$(memhouse-tui show $r)"; done'}),
        ("Bash", {"command": "ssh box 'memhouse-tui recent'"}),
        ("shell", {"command": ["bash", "-lc", f"{BOUND} recall why"]}),
        ("exec_command", {"cmd": "timeout 9 python3 -m memhouse_tui search x"}),
        ("exec", 'text(await tools.exec_command({cmd: "uvx memhouse-tui search x"}))'),
        ("run_commands", {"commands": ["ls", "memhouse-tui recent"]}),
        ("Bash", {"command": 'MH="$HOME/bin/memhouse-tui"; for q in a b; do "$MH" search $q; done'}),
        ("Bash", {"command": "python3 - <<E\nprint(check_output(['memhouse-tui', 'recent']))\nE"}),
        ("run_command", {"CommandLine": "C:\\bin\\memhouse-tui.exe recent"}),
    ],
)
def test_the_result_of_a_call_to_us_is_withheld(tool, arguments):
    assert stored_result(tool, arguments) == WITHHELD


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Bash", {"command": "cd ~/src/memhouse-tui && make test"}),
        ("Bash", {"command": "grep -r 'memhouse-tui search' docs; uv tool install memhouse-tui --force"}),
        ("Bash", {"command": "git commit -m 'Mend memhouse-tui search'"}),
        ("Bash", {"command": "SRC=~/src/memhouse-tui; cd $SRC && make"}),
        ("Read", {"file_path": "/src/memhouse-tui/README.md"}),
        ("mcp__github__search", {"query": "memhouse"}),
    ],
)
def test_a_call_that_only_names_us_is_kept(tool, arguments):
    assert stored_result(tool, arguments) == "found"


IN_BACKGROUND = "Command running in background with ID: bq7x2k. Output is being written to: /t/bq7x2k.output"


@pytest.mark.parametrize(
    ("command", "printed", "later", "is_ours"),
    [
        ("memhouse-tui search x --json > /tmp/hits.json", "", {"file_path": "/private/tmp/hits.json"}, True),
        ("memhouse-tui recent >out 2>&1 &", "", {"command": "tail -3 out"}, True),
        ('memhouse-tui recent | tee -a "my notes.md"', "", {"command": "cat my notes.md"}, True),
        ("memhouse-tui export 11 --out .", "/src/Pay-11.md", {"command": "head Pay-11.md"}, True),
        ("for r in a b; do\n memhouse-tui show $r\ndone > /tmp/all", "", {"path": "/tmp/all"}, True),
        ("for r in a b; do memhouse-tui show $r > /tmp/s_$r; done", "", {"path": "/tmp/s_a"}, True),
        ("F=/tmp/h.txt; memhouse-tui recent > $F", "", {"command": "cat /tmp/h.txt"}, True),
        ('f=$(mktemp); memhouse-tui recent >"$f"; echo $f', "/t/tmp.X1", {"path": "/t/tmp.X1"}, True),
        ('HITS="$(memhouse-tui search x)"', "", {"command": 'echo "${HITS}" | head'}, True),
        ("memhouse-tui digest", IN_BACKGROUND, {"task_id": "bq7x2k"}, True),
        ("memhouse-tui digest", IN_BACKGROUND, {"file_path": "/t/bq7x2k.output"}, True),
        ("memhouse-tui digest", "Process running with session ID 42\n", {"session_id": 42}, True),
        ("memhouse-tui show 11", "long " * 900, {"file_path": "/p/s/tool-results/b1.txt"}, True),
        ("memhouse-tui digest", "Process running with session ID 42\n", {"command": "seq 42"}, False),
        ("memhouse-tui recent > /tmp/test", "", {"command": "npm test"}, False),
        ("memhouse-tui recent 2>/dev/null", "", {"command": "make 2>/dev/null"}, False),
        ("memhouse-tui recent\necho 1 > a.py", "", {"command": "python a.py"}, False),
        ("memhouse-tui sql 'SELECT ended > started FROM s'", "", {"command": "grep started a"}, False),
        ("f=$(memhouse-tui recent)", "", {"command": "for f in *; do cat $f; done"}, False),
    ],
    ids=lambda value: str(value)[:40],
)
def test_our_output_is_withheld_when_a_later_call_reads_it(command, printed, later, is_ours):
    session = Transcript(Facts("s"))
    for arguments, output in (({"command": command}, printed), (later, "found")):
        session.call("tool", arguments, None)
        session.result(output, None)
    assert session.parts[-1].text == (WITHHELD if is_ours else "found")


def document(kind, ref=REF, text=PRIVATE):
    return f'{own_output.opening(kind, date(2026, 3, 1))}\nref="{ref}"\n> {text}\n{own_output.closing(kind)}'


def test_our_words_are_known_under_any_tool_name():
    assert stored_result("search", {}, {"output": json.dumps(f"{PREFACE}\n> {PRIVATE}")}) == WITHHELD
    assert stored_result("cat", {}, "mine\n" + document("hand-over")[:-20]) == "mine"


def quoting_session(instance):
    """Write a session that was told of the first in every way, and of a third in one."""
    write_jsonl(path(instance.home), [user(PRIVATE, uuid="leaf")])
    instance.ship()
    shown = instance.cli("show", FIRST).out
    found = instance.cli("search", "quokka", "--json").out
    answer = [{"type": "text", "text": f'{PREFACE}\nref="{REF}"\n> {PRIVATE}'}]
    numbered = "\n".join(f"{n}\t{line}" for n, line in enumerate(document("hand-over").splitlines()))
    spill = write(path(instance.home, SECOND).with_suffix("") / "tool-results/big.txt", shown)
    return write_jsonl(
        path(instance.home, SECOND),
        [
            {"type": "summary", "summary": f"About {PRIVATE}", "leafUuid": "leaf"},
            user("", type="attachment", attachment={"type": "hook", "content": [document("brief")]}),
            user(OLD_HANDOVER),
            user(document("brief", "codex:0198abcd", "an unrelated wombat") + " Add refunds"),
            assistant([{"type": "tool_use", "id": "m", "name": "mcp__memhouse__search", "input": {}}]),
            result("m", answer, toolUseResult=answer),
            call("a", "memhouse-tui search payroll --json"),
            result("a", found, toolUseResult={"stdout": found}),
            call("b", "memhouse-tui show 1111 | tail -1"),
            result("b", PRIVATE, toolUseResult={"stdout": PRIVATE}),
            call("c", "memhouse-tui sql 'SELECT text FROM parts'"),
            result("c", f"text\n{PRIVATE}"),
            call("d", "memhouse-tui show 1111"),
            result("d", f"<persisted-output>\nFull output saved to: {spill}\n\nPreview:\n{shown[:-3]}"),
            call("e", "cat /tmp/x.md"),
            result("e", numbered, toolUseResult={"file": {"content": document("hand-over")}}),
            call("g", "memhouse-tui show 1111 > /tmp/s.md"),
            call("h", "tail -1 /tmp/s.md > /tmp/last.md"),
            call("i", "cat /tmp/last.md"),
            result("i", f"{PRIVATE}?"),
            user("<bash-input>memhouse-tui show 1111 | tail -2</bash-input>"),
            user(f"<bash-stdout>{PRIVATE}!</bash-stdout><bash-stderr></bash-stderr>"),
            assistant("Refunds are done."),
        ],
    )


def bookmarks(instance):
    with closing(sqlite3.connect(instance.settings.home / "checkpoints.db")) as db:
        return db.execute("SELECT key FROM bookmarks WHERE length(body) > 4").fetchall()


def test_it_is_not_indexed_and_leaves_the_archive_with_the_forgotten_session(
    instance, elsewhere, tmp_path, monkeypatch
):
    monkeypatch.setattr(worker, "SMALL_SOURCE", 0)
    file = quoting_session(instance)
    instance.ship()
    assert instance.found("quokka", earlier=True) == [FIRST]
    assert instance.cli("export", SECOND, "--format", "raw").out == file.read_text()
    said = texts(instance)[1:]
    saved = backup(instance.house, tmp_path / "before.zip").path

    assert instance.cli("forget", FIRST, "--yes").code == 0
    assert bookmarks(instance) == []
    assert "quokka" not in everything_stored(instance.house)
    raw = instance.cli("export", SECOND, "--format", "raw").out
    assert len([json.loads(line) for line in raw.splitlines()]) == len(file.read_text().splitlines())
    assert "wombat" in raw

    before = extent(instance)
    assert instance.ship(full=True).sessions == instance.cli("rederive", "--json").json["sessions"] == 0
    assert instance.cli("restore", saved, "--yes", "--json").json["rows"] == {}
    assert (extent(instance), texts(instance)) == (before, said)

    append(file, [call("f", "memhouse-tui recent"), result("f", f"{REF}  {PRIVATE}")])
    instance.ship()
    assert "quokka" not in everything_stored(instance.house)


def test_sessions_that_were_stored_with_it_lose_it_in_place(instance, monkeypatch):
    quoting_session(instance)
    with monkeypatch.context() as patch:
        patch.setattr(transcript, "stored_result", lambda text, **_: text)
        patch.setattr(transcript, "follow_call", lambda *_: "")
        patch.setattr(transcript, "stored_message", lambda text: text.rpartition("brief] ")[2])
        instance.ship()
    assert sorted(instance.found("quokka")) == [FIRST, SECOND]

    withhold_stored(instance.house)
    assert instance.found("quokka", earlier=True) == [FIRST]
    before = extent(instance)
    assert (instance.ship(full=True).sessions, extent(instance)) == (0, before)
