"""What `test_a_full_disk_is_called_that` runs in a mount namespace, given a folder."""

import subprocess
import sys
from contextlib import suppress

from memhouse_engine.bundled.launch import BundledHouse
from tests.fixtures.claude_code import SECOND, path, user
from tests.support.instance import Instance
from tests.support.readers import write_jsonl


def assert_called_full(ada, command):
    ran = ada.cli(command)
    assert ran.code == 1, ran
    assert "The disk is full" in ran.out + ran.err, ran


def check(ada):
    write_jsonl(path(ada.home), [user("before", uuid="1")])
    ada.ship()
    running = BundledHouse(ada.settings).running()
    ballast = ada.settings.home / "ballast"
    with ballast.open("wb", buffering=0) as file, suppress(OSError):
        while file.write(bytes(1 << 20)):
            pass
    write_jsonl(path(ada.home, SECOND), [user("meanwhile", uuid="2")])
    assert len(ada.cli("search", "before", "--json").json["hits"]) == 1
    for command in ("ship", "status", "doctor"):
        assert_called_full(ada, command)
    assert BundledHouse(ada.settings).running() == running, "the engine tried no write"

    BundledHouse(ada.settings).stop()
    with ballast.open("ab", buffering=0) as file, suppress(OSError):
        while file.write(bytes(1 << 20)):
            pass
    for command in ("recent", "doctor"):
        assert_called_full(ada, command)

    ballast.unlink()
    ada.ship()
    assert len(ada.found("before") + ada.found("meanwhile")) == 2
    assert ada.cli("status").code == 0


if __name__ == "__main__":
    instance = Instance(sys.argv[1])
    disk = instance.settings.home
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m,mode=700", "small", disk], check=True)
    try:
        check(instance)
    finally:
        instance.stop()
