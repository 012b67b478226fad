import shutil
import signal

import pytest

from memhouse_engine.base.processes import wait_until
from memhouse_engine.base.roles import daemon_role, pass_role
from memhouse_engine.house import deletion
from memhouse_engine.house.client import Client
from memhouse_engine.ship import daemon
from memhouse_engine.ship.shipper import Shipper
from memhouse_engine.ship.state import ShipState
from memhouse_engine.ship.watch import Backlog
from tests.fixtures import claude_code, codex
from tests.fixtures.claude_code import FIRST, SECOND, append, path, user
from tests.support.readers import write, write_jsonl

THIRD = "33333333-aaaa-4000-8000-000000000003"


def logged(instance, words):
    def log():
        return "\n".join(daemon.log_tail(instance.settings))

    assert wait_until(lambda: words in log(), 60), log()
    return log()


def arrives(instance, word):
    assert wait_until(lambda: instance.found(word), 60), daemon.log_tail(instance.settings)
    return instance.found(word)


def test_it_ships_changes_without_a_sweep_alone_in_its_home_until_sigterm(instance):
    claude_code.build(instance.home)
    full = write(daemon.log_file(instance.settings), "x" * (daemon.LOG_BYTES - 1) + "\n")
    with instance.spawn("--ship") as process:
        try:
            logged(instance, "Shipped 2 sessions")
            append(path(instance.home), [user("afterthought")])
            assert arrives(instance, "afterthought") == [FIRST]
            write_jsonl(path(instance.home, THIRD), [user("newcomer")])
            assert arrives(instance, "newcomer") == [THIRD]
            path(instance.home, SECOND).unlink()
            logged(instance, "1 gone")
            codex.build(instance.home)
            assert wait_until(lambda: instance.select("ref", "sessions", "WHERE editor = 'codex'"), 60)

            assert instance.cli("start", "--json").json | {"log": ""} == {
                "pid": process.pid,
                "started": False,
                "log": "",
            }
            with instance.spawn("--ship") as second:
                assert f"already running (process {process.pid})" in second.communicate()[1]
            assert second.returncode == 1
        finally:
            process.send_signal(signal.SIGTERM)
        said = process.communicate()[1]
    assert process.returncode == 0 and said.endswith("Stopped.\n") and "Traceback" not in said
    assert full.with_suffix(".log.1").stat().st_size == daemon.LOG_BYTES > full.stat().st_size
    assert instance.cli("status", "--json").json["daemon"] is None


def test_a_sweep_finds_what_no_watch_can_see_and_a_removed_home_ends_it(instance, monkeypatch):
    assert daemon.Daemon(instance.settings).sweep_seconds == 300
    claude_code.build(instance.home)
    unwatched = instance.home / "elsewhere.jsonl"
    unwatched.hardlink_to(path(instance.home))
    monkeypatch.chdir(instance.home)
    shutil.move(".claude", "relative")
    pid = instance.cli("start", "--json", MEMHOUSE_SWEEP_SECONDS="2", CLAUDE_CONFIG_DIR="relative").json[
        "pid"
    ]
    logged(instance, "Shipped 2 sessions")
    append(unwatched, [user("unannounced")])
    assert arrives(instance, "unannounced") == [FIRST]

    home = instance.settings.home
    moved = home.rename(home.with_name("moved"))
    try:
        assert wait_until(lambda: daemon_role(moved).pid() != pid, 60)
    finally:
        daemon_role(moved).stop()


def test_it_backs_off_while_the_house_is_away_and_then_catches_up(instance, server):
    claude_code.build(instance.home)
    server.stop()
    try:
        pid = instance.cli("start", "--json").json["pid"]
        assert "Trying again in 1 s" in logged(instance, "Trying again in 2 s")
        append(path(instance.home), [user("meanwhile")])
    finally:
        server.start()
    logged(instance, "Caught up.")
    assert instance.found("meanwhile") == [FIRST]
    status = instance.cli("status", "--json").json
    assert (status["healthy"], status["daemon"]) == (True, pid)


def test_a_failing_pass_fails_status_until_the_settings_file_is_put_right(instance):
    claude_code.build(instance.home)
    password = instance.env["MEMHOUSE_PASSWORD"]
    instance.settings.save(PASSWORD="stale")
    pid = instance.cli("start", "--json", MEMHOUSE_PASSWORD=None).json["pid"]
    logged(instance, "Trying again")
    ran = instance.cli("status", "--json")
    assert (ran.code, ran.json["daemon"]) == (1, pid)
    assert any(failure.startswith("The last pass failed") for failure in ran.json["failures"])

    instance.settings.save(PASSWORD=password)
    logged(instance, "Caught up.")
    assert instance.cli("status").code == 0

    instance.settings.save(EXCLUDE="/src/secret")
    write_jsonl(path(instance.home, THIRD), [user("classified", cwd="/src/secret")])
    append(path(instance.home), [user("harmless")])
    arrives(instance, "harmless")
    assert instance.found("classified") == []
    assert instance.cli("stop", "--json").json == {"shipper": True, "house": False}


def test_a_fault_in_the_program_fails_status_too(instance, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    instance.ship()
    monkeypatch.setattr(Shipper, "_finish", lambda *_: 1 / 0)
    monkeypatch.setattr(daemon.Daemon, "_rest", interrupt)
    with pytest.raises(KeyboardInterrupt):
        daemon.Daemon(instance.settings).run()
    assert ShipState.load(instance.settings.home).error.startswith("ZeroDivisionError")
    assert instance.cli("status").code == 1


def test_start_fails_with_the_reason_if_the_daemon_dies_at_once(instance):
    ran = instance.cli("start", MEMHOUSE_SWEEP_SECONDS="soon")
    assert ran.code == 1 and "stopped at once: MEMHOUSE_SWEEP_SECONDS is 'soon'" in ran.err


def test_a_large_store_is_listed_again_soon_for_a_session_and_late_for_noise(instance):
    claude_code.build(instance.home)
    root, shipper, now = instance.home / ".claude", Shipper(instance.settings), 0.0
    shipper.sweep()
    shipper.close()
    store = ("claude-code", root)
    shipper.listings[store].seconds = 1.0
    backlog = Backlog(shipper, lambda: now)
    backlog.done([store])

    now = 10.0
    backlog.note([noise := write(root / "debug/log.txt", "chatter"), path(instance.home)])
    stores, [source] = backlog.work()
    assert stores == [] and FIRST in source
    backlog.note([path(instance.home, THIRD)])
    assert backlog.work()[0] == [store]
    backlog.done([store])

    now = 1000.0
    backlog.note([noise])
    assert backlog.work() == ([], set())
    backlog.note([root / "unheard-of/file"])
    assert backlog.work()[0] == [store]


def test_an_idle_daemon_leaves_a_server_alone_until_there_is_news(instance, monkeypatch):
    claude_code.build(instance.home)
    idle = daemon.Daemon(instance.settings)
    idle._sweep()
    with monkeypatch.context() as patch:
        patch.setattr(Client, "_send", None)
        idle._sweep()
        idle.shipper.update(idle.shipper.stores, [])

    append(path(instance.home), [user("news")])
    idle._sweep()
    assert instance.found("news") == [FIRST]
    deletion.erase(instance.house, [f"claude-code:{FIRST}"])
    with pass_role(instance.settings.home).hold():  # As any command does that changes the house.
        pass
    idle.shipper.update(idle.shipper.stores, [])
    idle._sweep()
    idle.shipper.close()
    assert instance.found("news") == [FIRST]


def test_stop_does_not_need_the_settings_file(instance):
    home = instance.settings.home
    home.mkdir(exist_ok=True)
    (home / "env").write_text("not a setting\n")
    ran = instance.cli("stop")
    (home / "env").unlink()
    assert (ran.code, ran.out) == (0, "Nothing was running.\n")
