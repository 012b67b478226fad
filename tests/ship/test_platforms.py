"""What macOS, Windows and WSL do differently, as far as it can be played on any system."""

import plistlib
import subprocess
import sys
import threading

from memhouse_engine.base.processes import wait_until
from memhouse_engine.editors import editor
from memhouse_engine.service.environment import service_environment
from memhouse_engine.service.supervisors import Launchd
from memhouse_engine.settings import Settings
from memhouse_engine.ship import stores, watch
from memhouse_engine.ship.roots import planned_stores, roots_of
from memhouse_engine.ship.shipper import Shipper
from tests.fixtures import codex
from tests.fixtures.claude_code import FIRST, SECOND, append, path, user
from tests.support.readers import write_jsonl


def test_polling_ships_what_no_watch_reports(instance):
    write_jsonl(path(instance.home), [user("opening")])
    now = 0.0
    shipper = Shipper(instance.settings)
    shipper.sweep()
    backlog = watch.Backlog(shipper, lambda: now)
    poller = watch.Poller(lambda: now)
    poller.follow(shipper.inventory.likely_to_change())
    poller.add_polled(set())

    append(path(instance.home), [user("appended")])
    write_jsonl(path(instance.home, SECOND), [user("newcomer")])
    assert poller.add_polled(set()) == set()
    now += watch.POLL_SECONDS
    backlog.note(poller.add_polled(set()))
    shipper.update(*backlog.work())
    shipper.close()
    assert (instance.found("appended"), instance.found("newcomer")) == ([FIRST], [SECOND])
    now += watch.POLL_SECONDS
    assert poller.add_polled(set()) == set()


def test_the_limit_on_watches_is_logged_and_watching_goes_on(tmp_path, monkeypatch, caplog):
    def limited(*_, ignore_permission_denied, **__):
        if not ignore_permission_denied:
            raise OSError("OS file watch limit reached")
        yield {(1, str(tmp_path / "file"))}

    monkeypatch.setattr(watch, "watch", limited)
    assert tmp_path / "file" in next(watch.changes([tmp_path]))
    assert "watch limit reached" in caplog.text


def test_a_store_that_hangs_is_reported_and_holds_up_no_other(instance, monkeypatch):
    codex.build(instance.home)
    write_jsonl(path(instance.home), [user("fine")])
    consent = threading.Event()
    sources = editor("codex").sources
    monkeypatch.setattr(editor("codex"), "sources", lambda store: consent.wait() and sources(store))

    def impatient_with_codex(reader, *arguments):
        with monkeypatch.context() as patch:
            if reader.name == "codex" and not consent.is_set():
                patch.setattr(stores, "STALL_SECONDS", 0.05)
            return stores.scan(reader, *arguments)

    monkeypatch.setattr("memhouse_engine.ship.inventory.scan", impatient_with_codex)
    try:
        [problem] = instance.ship().problems
    finally:
        consent.set()
    assert (problem.editor, problem.kind, problem.failed) == ("codex", "busy", True)
    assert instance.found("fine") == [FIRST]
    assert wait_until(lambda: all(listing.done() for listing in stores._stalled.values()), 60)
    instance.ship()
    assert instance.select("ref", "sessions", "WHERE editor = 'codex'")


def test_under_wsl_the_windows_side_is_shipped_too_also_by_the_service(tmp_path):
    windows = tmp_path / "mnt/c/Users/Ada L"
    env = {
        "HOME": str(tmp_path),
        "MEMHOUSE_HOME": str(tmp_path / "memhouse"),
        "WSL_DISTRO_NAME": "Ubuntu",
        "PATH": f"/usr/bin:{windows}/AppData/Local/Microsoft/WindowsApps:/bin",
    }
    settings = Settings.load(env)
    planned = planned_stores(settings)
    assert {("claude-code", tmp_path / ".claude"), ("claude-code", windows / ".claude")} <= set(planned)
    assert any(root.is_relative_to(windows / "AppData/Roaming/Cursor") for _, root in planned)
    assert planned_stores(Settings.load(service_environment(settings))) == planned
    assert windows / ".claude" not in roots_of(editor("claude"), settings), "plugins go to this side only"
    turned_off = planned_stores(settings.overridden(WINDOWS_HOME="off"))
    assert not any(root.is_relative_to(windows) for _, root in turned_off)


def test_a_launch_agent_is_not_throttled_even_if_it_was_installed_before(tmp_path):
    launchd = Launchd(Settings(tmp_path, {"HOME": str(tmp_path)}, {}))
    job = plistlib.loads(launchd.render(["memhouse-tui"], {}))
    assert job["ProcessType"] == "Interactive"
    launchd.install(plistlib.dumps({key: value for key, value in job.items() if key != "ProcessType"}))
    assert launchd.refresh() and not launchd.refresh()
    assert plistlib.loads(launchd.file.read_bytes()) == job


def test_output_survives_a_legacy_code_page(instance):
    write_jsonl(path(instance.home), [user("café 缓存")])
    instance.ship()
    argv = [sys.executable, "-m", "memhouse_tui", "show", FIRST]
    printed = subprocess.check_output(argv, env=instance.env | {"PYTHONIOENCODING": "cp1252"})
    assert "café \\u7f13\\u5b58" in printed.decode("cp1252")


def test_commands_work_from_a_folder_that_has_been_deleted(instance, monkeypatch):
    worktree = instance.home / "finished"
    write_jsonl(path(instance.home), [user("leftover", cwd=str(worktree))])
    worktree.mkdir()
    monkeypatch.chdir(worktree)
    worktree.rmdir()
    for command in (
        "ship",
        "search leftover",
        "recall leftover",
        "stats",
        "digest",
        "brief",
        f"handoff {FIRST}",
    ):
        assert instance.cli(*command.split(), PWD=str(worktree)).code == 0, command
    assert FIRST in instance.cli("recent", "--scope", "repo", PWD=str(worktree)).out
    for command in ("search dir:. leftover", f"export {FIRST} --out a.md", "restore a.zip"):
        assert "has been deleted" in instance.cli(*command.split()).err, command
