"""Which rows are the same session, and which only look like it."""

import shutil
import subprocess

from memhouse_engine.house import schema
from tests.fixtures import codex, goose
from tests.fixtures.claude_code import FIRST, SECOND, USAGE, append, build, path, user
from tests.support.readers import write_jsonl, write_sqlite


def test_one_session_on_two_hosts_counts_once_and_the_hosts_come_to_rest(instance, second_host):
    build(instance.home)
    shutil.copytree(instance.home, second_host.home, dirs_exist_ok=True)
    append(path(instance.home), [user("only here", minute=20)])
    append(path(second_host.home), [user("only there", minute=30)])
    instance.ship(), second_host.ship()

    assert [host.ship(full=True).sessions for host in (instance, second_host)] == [0, 0]
    assert instance.totals() == USAGE
    assert instance.found("checkout") == [FIRST]
    assert instance.found('"only there"') == [FIRST], "the copy that got furthest is the current one"
    assert instance.found('"only here"') == []
    assert "an earlier version of 1 session" in instance.search('"only here"').hints[0]
    assert instance.found('"only here"', earlier=True) == [FIRST]


def test_short_subagent_ids_of_two_sessions_do_not_collide(instance):
    for id in (FIRST, SECOND):
        write_jsonl(path(instance.home, id), [user("main")])
        write_jsonl(
            path(instance.home, id).with_suffix("") / "subagents/agent-a1.jsonl", [user(f"task{id[:4]}")]
        )
    instance.ship()
    assert (instance.found("task1111"), instance.found("task2222")) == ([FIRST], [SECOND])


def test_sessions_that_share_an_id_by_chance_are_both_kept(instance, second_host):
    for host in (instance, second_host):
        goose.build(host.home)
    database = next(second_host.home.rglob("sessions.db"))
    write_sqlite(database, "UPDATE sessions SET created_at = '2025-01-01 08:00:00';")
    instance.ship()
    [(alone,)] = instance.select("count()", "sessions", "WHERE path LIKE '%.db'")
    second_host.ship()
    assert instance.select("count()", "sessions", "WHERE path LIKE '%.db'") == [(2 * alone,)]
    assert second_host.ship(full=True).sessions == 0


def test_a_subagent_in_a_file_of_its_own_carries_its_parents_scope(instance):
    codex.build(instance.home)
    instance.ship()
    assert instance.select("count()", "sessions", "WHERE parent != ''") != [(0,)]
    for table in (schema.SESSIONS, schema.PARTS, schema.CALLS, schema.USAGE, schema.TURNS):
        sql = f"SELECT uniqExact(project, folder, started) FROM {instance.house.table(table)} GROUP BY family"
        assert set(instance.house.client.column(int, sql)) == {1}
    assert instance.select("count()", "sessions", "WHERE parent != '' AND family = ref") == [(0,)]

    for file in instance.home.rglob("rollout-*.jsonl"):
        file.write_text(file.read_text().replace("/src/shop", "/src/store"))
    family = f"WHERE family = 'codex:{codex.FIRST}'"
    instance.ship()
    assert instance.select("folder", "sessions", family) == [("/src/store",)] * 2
    codex.path(instance.home, codex.HELPER).unlink()
    parent = codex.path(instance.home)
    parent.write_text(parent.read_text().replace("/src/store", "/src/mall"))
    instance.ship()
    assert instance.select("folder", "sessions", family) == [("/src/mall",)] * 2
    assert instance.totals() == codex.USAGE


def test_worktrees_of_one_repository_are_one_project(instance):
    main, side = instance.home / "src/shop", instance.home / "elsewhere/fix-1"
    main.mkdir(parents=True)
    for command in ("init", "commit --allow-empty -m start", f"worktree add {side}"):
        git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *command.split()]
        subprocess.run(git, cwd=main, env=instance.env, check=True, capture_output=True)
    (main / "docs").mkdir()
    for n, folder in enumerate((main, side, main / "docs", "/gone/shop/.claude/worktrees/7")):
        write_jsonl(path(instance.home, f"s{n}"), [user("hello", cwd=str(folder))])
    instance.ship()
    shutil.rmtree(side)
    instance.ship(full=True)
    assert instance.select("project, count()", "sessions", "GROUP BY project") == [("shop", 4)]


def test_the_server_stamps_who_wrote_each_row(instance):
    build(instance.home)
    instance.ship()
    sql = f"SELECT DISTINCT user_id FROM {instance.house.table(schema.PARTS)}"
    assert instance.house.client.column(str, sql) == [instance.house.member]
