"""The project and the dates that a session is given."""

import pytest

from memhouse_engine.base.repositories import project_name, repository
from memhouse_engine.house.archive import Checkout
from memhouse_engine.ingest import locations
from memhouse_engine.upkeep.rederive import rederive
from tests.fixtures.claude_code import FIRST, SECOND, append, path, user
from tests.support.readers import write_jsonl


@pytest.mark.parametrize(
    "folder",
    [
        "/gone/src/shop.worktrees/feat/refunds",
        "/gone/src/shop-worktrees/refunds/api",
        "/gone/src/shop__worktrees/refunds",
        "/gone/src/shop.git.worktrees/refunds",
        "/gone/src/shop/.worktrees/refunds",
        "/gone/src/shop/.claude/worktrees/refunds/api",
        "/gone/src/shop/.conductor/lisbon",
        "/gone/git-worktrees/shop/refunds",
        "/home/nobody/.codex/worktrees/1a2b/shop",
        "/home/nobody/.codex/worktrees/1a2b/shop/api",
        "/home/nobody/.cursor/worktrees/shop/xyz",
        "/home/nobody/worktrees/shop/refunds",
        "/Users/nobody/.claude-worktrees/shop/refunds",
        "/Users/nobody/conductor/workspaces/shop/lisbon",
        r"C:\src\shop.worktrees\feat\refunds",
        "/gone/worktrees/shop",
        "/gone/shop",
    ],
)
def test_a_removed_worktree_belongs_to_its_repository(folder):
    assert project_name(repository(folder)) == "shop"


def test_a_link_or_a_removed_folder_in_a_repository_belongs_to_it(tmp_path):
    shop = tmp_path.resolve() / "shop"
    (shop / ".git").mkdir(parents=True)
    (shop / "api").mkdir()
    (tmp_path / "current").symlink_to(shop / "api")
    (tmp_path / "loop").symlink_to("loop")
    for folder in ("current", "shop/removed/deep", "shop.worktrees/feat/refunds"):
        assert repository(str(tmp_path / folder)) == str(shop)
    assert repository(str(tmp_path / "loop")) == str(tmp_path / "loop")


def test_a_rederive_places_a_worktree_that_was_stored_as_a_project(instance, monkeypatch):
    write_jsonl(path(instance.home), [user("hello", cwd="/gone/shop.worktrees/feat/refunds")])
    with monkeypatch.context() as patch:
        patch.setattr(locations.Locations, "own", lambda _, folder, __: Checkout(f"folder:{folder}", folder))
        instance.ship()
    assert [rederive(instance.house).sessions for _ in range(2)] == [1, 0]
    assert instance.select("project", "sessions") == instance.select("project", "parts") == [("shop",)]


def test_a_time_from_a_wrong_clock_does_not_date_a_session(instance):
    file = write_jsonl(path(instance.home), [user("one"), user("two", day="2099-01-01")])
    write_jsonl(path(instance.home, SECOND), [user("all wrong", day="2099-01-01")])
    instance.ship()
    append(file, [user("three", day="2026-03-02")])
    instance.ship()
    dated = {id: rest for id, *rest in instance.select("native_id, toDate(ended), ts_estimated", "sessions")}
    assert dated[FIRST] == ["2026-03-02", True]
    assert instance.select("count()", "sessions", "WHERE ended <= now() + 60 AND ts_estimated") == [(2,)]
    assert instance.ship(full=True).sessions == rederive(instance.house).sessions == 0
