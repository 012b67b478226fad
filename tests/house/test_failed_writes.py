"""The engine's writes are made to fail, as on a full disk, by a limit on the size of its files."""

import os
import signal
import sys
from contextlib import contextmanager

import psutil
import pytest

from memhouse_engine.base.processes import wait_until
from memhouse_engine.bundled.launch import BundledHouse
from memhouse_engine.errors import DiskFull
from memhouse_engine.house import schema
from memhouse_engine.status.damage import find_damage
from tests.fixtures.claude_code import FIRST, path, user
from tests.support import damage
from tests.support.instance import Instance
from tests.support.readers import write_jsonl

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It sets a limit on another process.")


@pytest.fixture(scope="module")
def owner(served):
    write_jsonl(path(served.home), [user("first", uuid="1")])
    served.ship()
    return served


@contextmanager
def failing_writes(owner):
    """The keeper is held up meanwhile. Afterwards it must restart the engine, with nothing lost."""
    house = BundledHouse(owner.settings)
    first = house.running()
    keeper = house.folder.keeper.pid()
    os.kill(keeper, signal.SIGSTOP)
    try:
        psutil.Process(first.engine).rlimit(psutil.RLIMIT_FSIZE, (0, psutil.RLIM_INFINITY))
        yield house
    finally:
        os.kill(keeper, signal.SIGCONT)
    assert wait_until(lambda: house.running() not in (None, first), 60)
    assert not find_damage(owner.house, deep=True)
    assert owner.found("first") == [FIRST]


def fail_a_merge(owner):
    with pytest.raises(DiskFull):
        owner.admin.command(f"OPTIMIZE TABLE {owner.house.table(schema.SESSIONS)} FINAL")
    merged = damage.largest_part(owner, schema.SESSIONS)
    assert not (merged / "checksums.txt").stat().st_size, "the engine took the empty part for whole"


def test_every_kind_of_write_fails_and_leaves_the_house_whole(owner, tmp_path):
    login = BundledHouse(owner.settings).endpoint()
    gate = {"MEMHOUSE_URL": owner.url, "MEMHOUSE_USER": login.user, "MEMHOUSE_PASSWORD": login.password}
    houses = (Instance(tmp_path, **gate).house, owner.house)
    with failing_writes(owner):
        for house in houses:
            with pytest.raises(DiskFull):
                house.set_meta({"muted/lost": "yes"})
        fail_a_merge(owner)
        for statement in (
            f"ALTER TABLE {owner.house.table(schema.MARKS)} DELETE WHERE name = 'none'",
            "CREATE TABLE mem.spare (number UInt8) ENGINE = MergeTree ORDER BY number",
        ):
            with pytest.raises(DiskFull):
                owner.admin.command(statement)
    houses[0].set_meta({"muted/kept": "yes"})
    assert owner.house.meta("muted/") == {"kept": "yes"}


def test_a_merge_loses_nothing_if_the_engine_dies_before_anyone_looks(owner):
    with failing_writes(owner) as house:
        fail_a_merge(owner)
        os.kill(house.running().engine, signal.SIGKILL)
        house.folder.failed_write_file.unlink()
