"""The settings that choose what ships, and sources that cannot be read."""

import os

import pytest

from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import schema
from memhouse_engine.ship.shipper import Shipper
from memhouse_engine.ship.watch import Backlog
from tests.fixtures import claude_code, codex
from tests.fixtures.claude_code import FIRST, SECOND, append, path, user
from tests.support.readers import write, write_jsonl


def editors(instance):
    return sorted(name for (name,) in instance.select("DISTINCT editor", "sessions"))


def test_editors_and_roots_choose_what_ships(instance):
    claude_code.build(instance.home / "other")
    write_jsonl(path(instance.home, "usual"), [user("usual")])
    codex.build(instance.home)
    instance.env |= {"MEMHOUSE_EDITORS": "Claude", "MEMHOUSE_CLAUDE_ROOTS": "~/other/.claude"}
    instance.ship()
    assert editors(instance) == ["claude-code"]
    assert (instance.found("checkout"), instance.found("usual")) == ([FIRST], [])


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        ("MEMHOUSE_EDITORS", "codex,clod", "'clod'"),
        ("MEMHOUSE_CODEX_ROOTS", "/no/such/place", "/no/such/place"),
        ("MEMHOUSE_CODX_ROOTS", "/tmp", "MEMHOUSE_CODX_ROOTS"),
        ("MEMHOUSE_MASK", "maybe", "MEMHOUSE_MASK"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(instance, name, value, named):
    codex.build(instance.home)
    instance.env[name] = value
    with pytest.raises(MemhouseError, match=named):
        instance.ship()
    assert editors(instance) == []


@pytest.mark.parametrize("glob", ["/src/secret", "/src/secret/", "/src/sec*", "secret", "/src/secret/**"])
def test_an_excluded_folder_reaches_neither_the_tables_nor_the_archive(instance, glob):
    write_jsonl(path(instance.home), [user("private", cwd="/src/secret/deep")])
    write_jsonl(path(instance.home, SECOND), [user("public", cwd="/src/open")])
    instance.env["MEMHOUSE_EXCLUDE"] = glob
    assert instance.ship().excluded == 1
    sources = f"SELECT DISTINCT source FROM {instance.house.table(schema.UNITS)}"
    assert instance.house.client.column(str, sources) == [f"claude-code:{SECOND}"]

    del instance.env["MEMHOUSE_EXCLUDE"]
    instance.ship()
    assert instance.found("private") == [FIRST]


def test_a_failing_file_backs_off_and_the_others_ship(instance):
    write_jsonl(path(instance.home), [user("fine")])
    path(instance.home, SECOND).mkdir()
    now = 1_800_000_000.0
    shipper = Shipper(instance.settings, clock=lambda: now)
    [problem] = shipper.sweep(patient=True).problems
    assert (problem.kind, problem.path, problem.failed) == (
        "unreadable",
        str(path(instance.home, SECOND)),
        True,
    )
    assert instance.found("fine") == [FIRST]

    assert shipper.sweep(patient=True).problems == [problem]
    assert shipper.state.total == 0, "nothing was opened again"
    now += 2
    assert shipper.sweep(patient=True).problems == [problem] and shipper.state.total == 1
    now += 3
    assert not shipper.retries(), "the second wait is longer"
    shipper.close()


def test_a_named_pipe_or_an_odd_file_name_stops_nothing(instance):
    file = write_jsonl(path(instance.home), [user("fine")])
    os.mkfifo(path(instance.home, SECOND))
    write_jsonl(file.with_name(os.fsdecode(b"caf\xe9.jsonl")), [user("accented")])
    problems = instance.ship().problems
    assert sorted(problem.failed for problem in problems) == [True, True]
    assert instance.found("fine") == [FIRST]
    assert instance.ship().problems == problems


def test_a_change_costs_a_look_at_its_own_source_only(instance):
    claude_code.build(instance.home)
    noise = write(instance.home / ".claude/debug.log", "")
    shipper = Shipper(instance.settings)
    shipper.sweep()
    backlog, store = Backlog(shipper), ("claude-code", instance.home / ".claude")

    append(path(instance.home), [user("appended")])
    backlog.note([path(instance.home), noise])
    stores, sources = backlog.work()
    assert (stores, sources) == ([store], {f"claude-code:{FIRST}@"})
    assert shipper.update(stores, sources).sessions == 1
    backlog.done(stores)

    backlog.note([noise])
    assert backlog.work() == ([], set())
    shipper.close()


def test_a_named_root_that_holds_no_session_is_reported(instance):
    claude_code.build(instance.home)
    instance.env["MEMHOUSE_CLAUDE_CODE_ROOTS"] = "~/.claude/projects"
    for command in ("ship", "status"):
        assert f"at the level of {instance.home / '.claude'}." in instance.cli(command).out
