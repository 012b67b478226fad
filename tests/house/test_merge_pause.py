"""The keeper puts merges off during a long ship, and never keeps a deletion or a crowded table waiting."""

import os
from contextlib import contextmanager

import pytest

from memhouse_engine.base.processes import wait_until
from memhouse_engine.base.roles import SHIPPING, pass_role
from memhouse_engine.bundled import merges
from memhouse_engine.errors import HouseError
from memhouse_engine.house import deletion, schema
from tests.fixtures.claude_code import FIRST, build


@pytest.fixture
def shipped(bundled):
    build(bundled.home)
    bundled.ship()
    return bundled


@contextmanager
def long_pass(instance, doing=SHIPPING):
    home = instance.settings.home
    with pass_role(home).hold(wait=-1, doing=doing):
        os.utime(home / "pass.lock", (1, 1))
        yield


def can_merge(instance, table=schema.PARTS):
    try:
        instance.admin.command(f"OPTIMIZE TABLE {instance.house.table(table)} FINAL")
    except HouseError:
        return False
    return True


def test_merges_wait_for_a_long_ship_but_not_while_a_deletion_does(shipped):
    with long_pass(shipped):
        assert wait_until(lambda: not can_merge(shipped), 30)
        assert wait_until(lambda: can_merge(shipped, schema.SESSIONS), 30)
        assert not can_merge(shipped)
    assert wait_until(lambda: can_merge(shipped), 30)

    with long_pass(shipped):
        assert wait_until(lambda: not can_merge(shipped), 30)
        deletion.erase(shipped.house, [f"claude-code:{FIRST}"])
        assert shipped.found("checkout") == []
        assert can_merge(shipped)


def test_merges_go_on_for_other_work_and_for_a_crowded_table(shipped, monkeypatch):
    def is_paused():
        pause = merges.MergePause(shipped.admin, shipped.settings.database, pass_role(shipped.settings.home))
        pause.tend()
        return pause.is_paused

    with pass_role(shipped.settings.home).hold(wait=-1, doing=SHIPPING):
        assert not is_paused(), "the pass has only just begun"
    with long_pass(shipped, "a repair"):
        assert not is_paused()
    with long_pass(shipped):
        assert is_paused()
        monkeypatch.setattr(merges, "MAX_DATA_PARTS", 0)
        assert not is_paused()
