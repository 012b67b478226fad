"""Scopes, rosters and limits as data, which needs no engine."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memhouse_engine.errors import UsageError
from memhouse_engine.house import plan
from memhouse_engine.house.plan import Account, HouseAccess, Limits, Share
from memhouse_engine.house.scope import Scope, Selection
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.teams import limits
from memhouse_engine.teams.preview import Folder, ListedSession, folders_of
from memhouse_engine.teams.scope_parser import parse_scope
from tests.support.instance import Instance


def parsed(*texts, home="/home/ada"):
    return parse_scope(texts, Catalog("ada", "host", []), home)


@pytest.mark.parametrize(
    "typed",
    [
        ["project=a,-folder=/x,/y"],
        ["project=a -dir=/x -dir=/y"],
        ["project=a, !folder=/x, folder!=/y"],
        ["-Folder = /x", "project=a", "-folder=/y/"],
    ],
)
def test_ways_to_type_an_exclusion(typed):
    assert parsed(*typed) == Scope(project=("a",), without=Selection(folder=("/x", "/y")))


@pytest.mark.parametrize(
    "typed",
    [
        "project=a,-b",
        "project=a,-folder:/x",
        "project=a -folder:/x",
        "project=a;-folder=/x",
        "project=a,\u2013folder=/x",
        "project=a,--folder=/x",
        "project=a,not folder=/x",
        "project=a - folder=/x",
        "project=a,-branch=main",
        "project=a,-folder=",
        "project=a,",
        "-project=a,,b",
        '-project=""',
        "folder=/",
        "project=a,-since=2w",
        "-project!=a",
    ],
)
def test_what_was_meant_to_narrow_a_share_is_never_taken_for_a_value(typed):
    with pytest.raises(UsageError):
        parsed(typed)


def test_a_quoted_value_stays_whole():
    assert parsed('project="a,-b=c",-host=h') == Scope(project=("a,-b=c",), without=Selection(host=("h",)))


FOLDERS = ["/a", "/a/b", "/a/b/c", "/ab"]
SOME_FOLDERS = st.lists(st.sampled_from(FOLDERS), max_size=2).map(tuple)
SOME_PROJECTS = st.lists(st.sampled_from("pq"), max_size=1).map(tuple)
SELECTIONS = st.builds(Selection, project=SOME_PROJECTS, folder=SOME_FOLDERS)
SCOPES = st.builds(Scope, project=SOME_PROJECTS, folder=SOME_FOLDERS, without=SELECTIONS)


@given(SCOPES, SCOPES)
def test_a_scope_that_covers_another_has_all_of_its_sessions(wide, narrow):
    def sessions(scope):
        def under(folder, folders):
            return any(f"{folder}/".startswith(f"{other}/") for other in folders)

        return {
            (project, folder)
            for project in "pqr"
            for folder in [*FOLDERS, "/z"]
            if (not scope.project or project in scope.project)
            and (not scope.folder or under(folder, scope.folder))
            if project not in scope.without.project and not under(folder, scope.without.folder)
        }

    assert wide.covers(wide)
    assert not wide.covers(narrow) or sessions(narrow) <= sessions(wide)


def test_a_projects_worktrees_do_not_bury_its_namesake():
    folders = ["/work/shop", "/work/shop/.worktrees/a", "/work/shop/api", "/clients/shop"]
    sessions = [ListedSession("", "", "shop", folder) for folder in folders] + [
        ListedSession("", "", "work", "/work")
    ]
    assert folders_of(sessions) == [Folder("/clients/shop", 1), Folder("/work", 1), Folder("/work/shop", 3)]


def test_a_restore_revives_no_share_that_was_revoked():
    accounts = {name: Account(name, "0" * 64) for name in ("ada", "bob", "cyd")}
    revoked = Share("ada", "bob", Scope())
    lost = Share("ada", "cyd", Scope())
    held = HouseAccess({name: accounts[name] for name in ("ada", "bob")})
    missing = plan.restoration(HouseAccess(accounts, [revoked, lost]), held, 0)
    assert missing.accounts == [accounts["cyd"]]
    assert missing.shares == [lost]
    assert "stays ended" in missing.left_to_do[0]


@pytest.mark.parametrize(
    ("typed", "size"), [("20GB", 20 * 10**9), (" 1.5 gb", 15 * 10**8), ("2GiB", 2**31), ("Off", None)]
)
def test_ways_to_type_a_quota(typed, size):
    assert limits.changed(Limits(quota=1), typed, None, None).quota == size


@pytest.mark.parametrize(
    ("quota", "days"), [("20", None), ("0GB", None), ("", None), (None, "0"), (None, "6m"), (None, "")]
)
def test_a_limit_that_could_be_misread_is_refused(quota, days):
    with pytest.raises(UsageError):
        limits.changed(Limits(), quota, days, None)


def test_an_invitation_that_git_would_pick_up_goes_into_our_home(tmp_path):
    dba = Instance(tmp_path)
    repository = tmp_path / "shop"
    subprocess.run(["git", "init", "--quiet", repository], env=dba.env, check=True)

    def written_to(folder):
        options = ("--url", "https://house.example", "--print-sql", "--json", "--out", folder)
        file = Path(dba.cli("invite", "amy", *options).json["file"])
        assert file.stat().st_mode & 0o777 == 0o600
        return file.parent

    assert written_to(repository) == dba.settings.home / "invitations"
    assert [path.name for path in repository.iterdir()] == [".git"]
    assert written_to(dba.home) == dba.home
    (repository / ".gitignore").write_text("*.env\n")
    assert written_to(repository) == repository
