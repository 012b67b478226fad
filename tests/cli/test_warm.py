import os
import pty
import signal
import stat
import subprocess
import sys

import pytest

from memhouse_engine.base.home import WARM_FOLDER, home_folder
from memhouse_engine.base.processes import wait_until
from memhouse_engine.base.roles import warm_role
from memhouse_engine.bundled.launch import BundledHouse
from memhouse_tui.warm import client
from tests.fixtures.claude_code import FIRST, assistant, build, path, user
from tests.support.copies import copy_product
from tests.support.instance import Instance, Ran
from tests.support.readers import write_jsonl


def run(instance, *arguments, cwd=None, stdout=subprocess.PIPE, input=None, **env):
    """Run a command as a process. Also say whether it was spared loading the program."""
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "memhouse_tui", *arguments],
        env=instance.env | env,
        cwd=cwd or instance.home,
        input=input or "",
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
    )
    lines = done.stderr.splitlines(keepends=True)
    loaded = {line.rpartition("|")[2].strip() for line in lines if line.startswith("import time:")}
    said = "".join(line for line in lines if not line.startswith("import time:"))
    return Ran(done.returncode, done.stdout, said), "click" not in loaded


def warm_up(instance, **env):
    run(instance, "recent", **env)
    assert wait_until(lambda: pid(instance) and socket_of(instance).exists(), 60)
    assert any(run(instance, "recent", **env)[1] for _ in range(20))
    return pid(instance)


def run_warm(instance, *arguments, **options):
    """On a busy machine a command may give up waiting, so it gets a few tries."""
    tries = (run(instance, *arguments, **options) for _ in range(20))
    return next(ran for ran, was_warm in tries if was_warm)


def pid(instance):
    return warm_role(instance.settings.home).pid()


def socket_of(instance):
    return instance.settings.home / "warm/socket"


def shipped(folder, **login):
    instance = Instance(folder, MEMHOUSE_WARM_SECONDS="600", **login)
    build(instance.home)
    instance.ship()
    return instance


@pytest.fixture(scope="module")
def warm(server, tmp_path_factory):
    """Its home's path is longer than a socket's may be."""
    instance = shipped(tmp_path_factory.mktemp("warm") / ("long" * 30), **server.login())
    warm_up(instance)
    yield instance
    instance.stop()


@pytest.fixture
def own(server, tmp_path):
    """One whose warm process a test may end."""
    instance = shipped(tmp_path, **server.login())
    yield instance
    instance.stop()


@pytest.mark.parametrize(
    "arguments",
    [
        ("search", "checkout"),
        ("search", "checkout", "nosuchword", "--json"),
        ("search", "--limit", "none", "x"),
        ("recall", "why was the checkout test flaky"),
        ("recent", "--json"),
        ("stats", "--by", "model"),
        ("show", FIRST[:8]),
        ("show", FIRST, "--json"),
        ("show", "nosuchref"),
        ("blame", "nosuchfile.py:3"),
        ("changes", FIRST),
        ("brief", "--folder", "/src/shop"),
    ],
)
def test_a_command_gives_what_it_gives_in_its_own_process(warm, arguments):
    assert run_warm(warm, *arguments) == warm.cli(*arguments)


def test_it_follows_the_askers_folder_zone_encoding_and_terminal(warm, tmp_path):
    (tmp_path / "here.py").write_text("typed_by_hand = True\n")
    assert "typed_by_hand" in run_warm(warm, "blame", "here.py:1", cwd=tmp_path).out
    assert "2026-03-01 19:00" in run_warm(warm, "show", FIRST, TZ="JST-9").out
    assert "2026-03-01 10:00" in run_warm(warm, "show", FIRST).out
    assert "\\xb7" in run_warm(warm, "recent", PYTHONIOENCODING="iso8859-5:backslashreplace").out
    screen, terminal = pty.openpty()
    run_warm(warm, "search", "checkout", stdout=terminal)
    assert b"\x1b[1m" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)


def test_it_sees_what_was_shipped_and_forgotten_since(warm):
    write_jsonl(path(warm.home, "later"), [user("a latecomer")])
    warm.ship()
    assert len(run_warm(warm, "search", "latecomer", "--json").json["hits"]) == 1
    warm.cli("forget", "later", "--yes")
    assert run_warm(warm, "search", "latecomer", "--json").json["hits"] == []


def test_other_settings_do_not_get_the_house_that_it_has_open(warm):
    assert "refused" in run_warm(warm, "recent", MEMHOUSE_PASSWORD="not-the-password").err
    assert run_warm(warm, "recent").code == 0
    warm.settings.save(DB="elsewhere")
    assert "has no table" in run_warm(warm, "recent", MEMHOUSE_DB="").err
    warm.settings.save(DB=None)


def test_a_command_that_reads_stdin_runs_by_itself(warm):
    ran, was_warm = run(warm, "recall", "-", "--json", input="the checkout test")
    assert ran.json["hits"][0]["ref"] == f"claude-code:{FIRST}"
    assert not was_warm


def test_only_the_user_can_reach_it_and_an_open_folder_is_not_trusted(warm):
    folder = socket_of(warm).parent
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert not socket_of(warm).stat().st_mode & 0o077
    folder.chmod(0o777)
    ran, was_warm = run(warm, "recent")
    folder.chmod(0o700)
    assert (ran.code, was_warm) == (0, False)


@pytest.mark.parametrize("env", [{}, {"XDG_DATA_HOME": "/data"}, {"MEMHOUSE_HOME": "~/named"}])
def test_a_command_looks_for_it_in_the_home(monkeypatch, env):
    for name in ("XDG_DATA_HOME", "MEMHOUSE_HOME"):
        monkeypatch.setenv(name, env.get(name, ""))
    assert client.warm_folder() == str(home_folder(os.environ) / WARM_FOLDER)


def test_a_frozen_one_is_not_waited_for(warm):
    os.kill(pid(warm), signal.SIGSTOP)
    try:
        ran, was_warm = run(warm, "search", "checkout", "--json")
    finally:
        os.kill(pid(warm), signal.SIGCONT)
    assert (len(ran.json["hits"]), was_warm) == (1, False)
    assert run_warm(warm, "recent").code == 0


def test_a_closed_pipe_ends_quietly_and_a_killed_one_is_reported_and_replaced(own):
    write_jsonl(path(own.home, "long"), [user("go"), *(assistant("word " * 2000) for _ in range(300))])
    own.ship()
    warm_up(own)
    with own.spawn("show", "long") as showing:
        showing.stdout.readline()
        showing.stdout.close()
        assert showing.stderr.read() == ""
    first = warm_up(own)
    with own.spawn("show", "long") as showing:
        showing.stdout.readline()
        os.kill(first, signal.SIGKILL)
        out, err = showing.communicate()
    # On a busy machine the command may have run by itself, and then it is whole.
    assert (showing.returncode, "cut short" in err) == (1, True) or out.count("word") >= 599_000
    assert warm_up(own) != first


def test_it_gives_way_to_changed_code_and_to_another_installation(own, tmp_path):
    copy = tmp_path / "copy"
    copy_product(copy)
    warm_up(own, PYTHONPATH=str(copy))
    source = copy / "memhouse_engine/query/listing.py"
    source.write_text(source.read_text().replace("No match in", "Nothing at all in"))
    assert "Nothing at all in" in run(own, "search", "zzyzx", PYTHONPATH=str(copy))[0].err
    warm_up(own, PYTHONPATH=str(copy))
    assert "No match in" in run(own, "search", "zzyzx")[0].err


def test_it_ends_when_idle_or_turned_off(own):
    warm_up(own)
    assert run_warm(own, "recent", MEMHOUSE_WARM_SECONDS="1").code == 0
    assert wait_until(lambda: not pid(own), 30)
    assert not socket_of(own).exists()
    warm_up(own)
    ran, was_warm = run(own, "recent", MEMHOUSE_WARM_SECONDS="0")
    assert (ran.code, was_warm) == (0, False)
    assert wait_until(lambda: not pid(own), 30)


def test_uninstall_ends_it_and_leaves_nothing_of_it(own):
    warm_up(own)
    own.cli("uninstall", "--full-removal", "--yes")
    assert not own.settings.home.exists()


def test_it_ends_with_the_bundled_house(tmp_path):
    instance = shipped(tmp_path)
    try:
        warm_up(instance)
        BundledHouse(instance.settings).stop()
        assert wait_until(lambda: not pid(instance), 30)
        assert not BundledHouse(instance.settings).running()
    finally:
        instance.stop()
