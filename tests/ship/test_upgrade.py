import shutil
from types import SimpleNamespace

import pytest

from memhouse_engine import __version__
from memhouse_engine.base.processes import wait_until
from memhouse_engine.bundled.launch import BundledHouse
from memhouse_engine.settings import Settings
from memhouse_engine.ship import daemon, upgrade
from memhouse_engine.ship.state import DaemonInfo, ShipState
from memhouse_engine.ship.upgrade import Upgraded, UpgradeWatcher
from tests.support.copies import copy_product, release


@pytest.fixture
def watched(tmp_path, monkeypatch):
    """A package on disk that is only its version, and a watch on it with a clock that the test moves."""
    (package := tmp_path / "memhouse_engine").mkdir()
    release(tmp_path, __version__)
    monkeypatch.setattr(upgrade, "PACKAGE", package)
    monkeypatch.setattr(upgrade, "startup_error", lambda _: "")

    def watch(**env):
        clock = SimpleNamespace(now=0)
        made = UpgradeWatcher(Settings(tmp_path / "home", env, {}), lambda: clock.now)

        def look(*moments):
            for clock.now in moments:
                made.look()
            return made.notice

        return look

    return watch


def test_it_waits_for_its_first_minute_and_for_the_files_to_settle(watched, tmp_path):
    look = watched()
    release(tmp_path, "9.0")
    assert look(1, 30, 59, 60) == ""
    with pytest.raises(Upgraded) as raised:
        look(90)
    assert raised.value.in_a_row == 1


def test_a_new_commit_counts_but_the_same_files_again_do_not(watched, tmp_path):
    look = watched()
    release(tmp_path, __version__)
    assert look(60, 90) == ""
    (tmp_path / "memhouse_engine/new.py").write_text("")
    with pytest.raises(Upgraded):
        look(120, 150)


def test_it_restarts_at_most_three_times_in_a_row(watched, tmp_path):
    look = watched(MEMHOUSE_HANDOVERS="3")
    release(tmp_path, "9.0")
    assert "3 times in a row" in look(60, 90)
    with pytest.raises(Upgraded):
        look(4000)


def test_it_stays_if_its_files_vanish_or_an_update_is_under_way(watched, tmp_path):
    look = watched()
    shutil.rmtree(tmp_path / "memhouse_engine")
    assert "files are gone" in look(60, 90)
    (tmp_path / "memhouse_engine").mkdir()
    release(tmp_path, "9.0")
    with upgrade.update_role(tmp_path / "home").hold():
        look(120, 150, 180)
    with pytest.raises(Upgraded):
        look(210, 240)


def test_a_real_daemon_refuses_a_broken_version_and_becomes_a_sound_one(bundled, tmp_path):
    copy, home = copy_product(tmp_path / "copy"), bundled.settings.home
    pid = bundled.cli("start", "--json", PYTHONPATH=str(copy)).json["pid"]
    assert wait_until(lambda: ShipState.load(home).last_pass, 60)
    engine = BundledHouse(bundled.settings).running().engine

    release(copy, "8.0", "import a_missing_library")
    assert wait_until(lambda: DaemonInfo.running(home).notice, 60)
    status = bundled.cli("status").out
    assert f"running, version {__version__}" in status and "a_missing_library" in status

    release(copy, "9.0")
    assert wait_until(lambda: DaemonInfo.last(home).version == "9.0", 60)
    status = bundled.cli("status", "--json").json
    assert (status["daemon"], status["daemon_version"], status["daemon_notice"]) == (pid, "9.0", "")
    assert BundledHouse(bundled.settings).running().engine != engine


def test_a_supervised_daemon_exits_to_be_restarted(instance, tmp_path):
    instance.env |= {"PYTHONPATH": str(copy := copy_product(tmp_path / "copy")), "MEMHOUSE_SUPERVISED": "1"}
    process = instance.spawn("--ship")
    assert wait_until(lambda: DaemonInfo.running(instance.settings.home), 60)
    release(copy, "9.0")
    process.communicate(timeout=60)
    assert process.returncode == daemon.RESTART_CODE
