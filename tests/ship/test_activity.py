"""Turns, file changes and commands are the same however a session's parts reach the house."""

import pytest

from memhouse_engine.house import deletion, resolved, schema
from memhouse_engine.house.rows import session_rows
from memhouse_engine.ingest.activity.rebuild import rebuild
from memhouse_engine.ingest.sink import Sink
from memhouse_engine.ship.checkpoints import Checkpoints
from tests.fixtures.claude_code import path
from tests.support.editing import Script
from tests.support.readers import write_jsonl

COLUMNS = {
    schema.TURNS.suffix: "number, ask, conclusion, outcome, pending, chatter",
    schema.CHANGES.suffix: "path, kind, diff, applied",
    schema.COMMANDS.suffix: "kind, outcome, hash, subject",
}
ANSWER = "The pool had five connections, so it now has twenty."
EXPECTED = {
    "turns": [
        (1, "/model", "", "interrupted", "", True),
        (2, "Why is it slow?", ANSWER, "answered", "", False),
        (3, "Commit it", "Now let me commit:", "interrupted", "", False),
        (4, "Thanks, bye!", "Bye!", "answered", "", True),
        (5, "And the timeout", "Which one do you mean?", "waiting", "Which one do you mean?", False),
    ],
    "changes": [
        ("/work/shop/pool.py", "edit", ["-size = 5", "+size = 20"], True),
        ("/work/shop/db.py", "edit", ["-a = 1", "+a = 2"], False),
    ],
    "commands": [
        ("check", "failed", "", ""),
        ("check", "passed", "", ""),
        ("commit", "passed", "3f2a91c", "Grow the pool"),
    ],
}


def records():
    script = Script("11111111", "/work/shop").ask("/model").ask("Why is it slow?").say("Let me look.")
    script.run("pytest -q", "1 failed", error=True).edit("pool.py", "size = 5", "size = 20")
    script.edit("db.py", "a = 1", "a = 2", output="String not found", error=True)
    script.run("pytest -q", "2 passed").say(ANSWER)
    script.ask("<task-notification>done</task-notification>").say("Noted.")
    script.ask("Commit it").say("Now let me commit:")
    script.run("git commit -am 'Grow the pool'", "[main 3f2a91c] Grow the pool")
    script.ask("[Request interrupted by user]").ask("Thanks, bye!").say("Bye!")
    return script.ask("And the timeout").say("Which one do you mean?").records


EVERY = records()


def activity(house):
    return {
        table.suffix: house.client.rows(
            tuple,
            f"SELECT {COLUMNS[table.suffix]} FROM {resolved.live(house, house.member, table)}"
            " ORDER BY seq, number",
        )
        for table in schema.ACTIVITY
    }


def test_a_ship_derives_them_and_a_rebuild_gives_the_same(instance):
    write_jsonl(path(instance.home), records())
    instance.ship()
    house = instance.house
    assert activity(house) == EXPECTED

    rows = session_rows(house, "1", {})
    for table in schema.ACTIVITY:
        deletion.delete(house, table, ["ref"], [(rows[0].ref,)])
    assert not any(activity(house).values())
    rebuild(house, rows)
    assert activity(house) == EXPECTED


@pytest.mark.parametrize("bookmarks", [True, False])
def test_a_session_shipped_in_pieces_gives_the_same(instance, monkeypatch, bookmarks):
    if bookmarks:
        monkeypatch.setattr("memhouse_engine.ship.worker.SMALL_SOURCE", 0)
    every = records()
    for end in (*range(2, len(every), 2), len(every)):
        write_jsonl(path(instance.home), every[:end])
        instance.ship()
    assert activity(instance.house) == EXPECTED


def moving():
    """Each line has the folder at the time when it was written."""
    script = Script("11111111", "D:\\shop").ask("Test it")
    script.run("cd src")
    script.folder = script.records[-1]["cwd"] = "D:\\shop\\src"
    script.run("rm a.go").run("go test ./...", "Command running in background with ID: b1")
    script.folder += "\\cli"  # This call's line is written once it has run.
    script.run("cd cli && rm b.go")
    script.run("cd .. && rm c.go").run("rm d.go")
    first, its_result, second, second_result = script.records[-4:]
    script.folder = its_result["cwd"] = second_result["cwd"] = "D:\\shop\\src"
    script.records[-4:] = [first, second, its_result, second_result]
    script.run("cd /d/shop/web && npm test")
    script.folder = script.records[-1]["cwd"] = "D:\\shop\\web"
    notice = "<task-notification><task-id>b1</task-id><summary>exit code 0</summary></task-notification>"
    return script.ask(notice).run("rm e.go", None).records


def moving_unrecorded():
    """Claude Desktop may give every line the same folder."""
    script = Script("11111111", "D:\\shop").ask("Test it").run("cd /d/shop/src && go test ./...")
    script.run("cd gone", "No such folder", error=True).run("(cd cli); rm a.go")
    script.run("cd ../docs", "Shell cwd was reset to D:\\shop").run("cd web").run("rm b.go")
    return [line | {"entrypoint": "claude-desktop"} for line in script.ask("And?").run("rm c.go").records]


def places(house):
    tables = {"path": schema.CHANGES, "concat(ran_in, ' ', outcome)": schema.COMMANDS}
    return [
        house.client.column(
            str, f"SELECT {what} FROM {resolved.live(house, house.member, table)} ORDER BY seq"
        )
        for what, table in tables.items()
    ]


@pytest.mark.parametrize("ends", [[], [3, 6, 7, 11, 12, 15]], ids=["at once", "in pieces"])
def test_a_call_starts_in_the_folder_where_the_last_one_left_off(instance, monkeypatch, ends):
    monkeypatch.setattr("memhouse_engine.ship.worker.SMALL_SOURCE", 0)
    every = moving()
    for end in (*ends, len(every)):
        write_jsonl(path(instance.home), every[:end])
        instance.ship()
    files = ["src/a.go", "src/cli/b.go", "src/c.go", "src/d.go", "web/e.go"]
    expected = [[f"D:/shop/{file}" for file in files], ["D:/shop/src passed", "D:/shop/web passed"]]
    house = instance.house
    assert places(house) == expected

    rows = session_rows(house, "1", {})
    assert rows[0].cwd_starts == [2, 8, 11, 14]
    rebuild(house, rows)
    assert places(house) == expected


def test_a_cd_is_followed_where_the_lines_do_not_record_it(instance, monkeypatch):
    monkeypatch.setattr("memhouse_engine.ship.worker.SMALL_SOURCE", 0)
    every = moving_unrecorded()
    for end in (2, 5, len(every)):
        write_jsonl(path(instance.home), every[:end])
        instance.ship()
    files = ["D:/shop/src/a.go", "D:/shop/web/b.go", "D:/shop/c.go"]
    assert places(instance.house) == [files, ["D:/shop/src passed"]]


def other_ending():
    script = Script("11111111", "/work/shop").say("Never mind.").say("It is the network.")
    return script.ask("Is it?").say("Yes.").say("Quite sure.").records


def committing(output):
    script = Script("11111111", "/work/shop").ask("Commit both")
    return script.run("git commit -am One", output).records


ONE_COMMIT = committing("[main 3f2a91c] One")
TWO_COMMITS = ONE_COMMIT[:-1] + committing("2 passed\n[main 3f2a91c] One\n[main 4b3c02d] Two")[-1:]


@pytest.mark.parametrize(
    ("shipped", "killed", "then"),
    [
        ([], EVERY, EVERY[:1] + other_ending()),
        (EVERY[:6], EVERY, EVERY[:6] + other_ending()),
        (EVERY[:6], EVERY, EVERY[:6]),
        (EVERY[:15], EVERY, EVERY[:15]),
        (EVERY, EVERY[:6], EVERY),
        (EVERY, EVERY[:6] + other_ending(), EVERY[:6] + other_ending()[:1] + EVERY[6:]),
        (ONE_COMMIT[:1], TWO_COMMITS, ONE_COMMIT),
        (TWO_COMMITS, TWO_COMMITS, ONE_COMMIT[:-1]),
    ],
    ids=[
        "first pass",
        "other ending",
        "cut back",
        "open commit",
        "killed cut",
        "killed rewrite",
        "other result",
        "no result",
    ],
)
def test_a_killed_pass_leaves_no_row_once_its_source_is_rewritten(
    instance, monkeypatch, shipped, killed, then
):
    def ship(records):
        write_jsonl(path(instance.home), records)
        instance.ship()

    ship(shipped)
    with monkeypatch.context() as patch:
        patch.setattr(Sink, "add_sessions", lambda *_: None)
        patch.setattr(Checkpoints, "save", lambda *_: None)
        ship(killed)
    ship(then)

    house = instance.house
    found = activity(house)
    rows = session_rows(house, "1", {})
    for table in schema.ACTIVITY:
        deletion.delete(house, table, ["ref"], [(rows[0].ref,)])
    rebuild(house, rows)
    assert found == activity(house)
    calls = house.client.column(int, f"SELECT seq FROM {resolved.live(house, house.member, schema.CALLS)}")
    assert sorted(calls) == [
        seq for (seq,) in instance.select("seq", "parts", "WHERE tool != '' ORDER BY seq")
    ]


def test_a_session_that_is_cut_back_loses_what_followed(instance):
    every = records()
    write_jsonl(path(instance.home), every)
    instance.ship()
    write_jsonl(path(instance.home), every[:6])
    instance.ship()
    found = activity(instance.house)
    assert [turn[:4] for turn in found["turns"][1:]] == [(2, "Why is it slow?", "Let me look.", "running")]
    assert found["changes"] == [("/work/shop/pool.py", "edit", ["-size = 5", "+size = 20"], False)]
    assert found["commands"] == [("check", "failed", "", "")]
