"""Running a house for a company. The tests follow on, to save restarts."""

import os
from datetime import date

import pytest

from memhouse_engine.errors import AccessDenied
from memhouse_engine.house import deletion, plan, quota, schema
from memhouse_engine.house.house import MUTED
from memhouse_engine.house.ledger import Invite, Regroup, Remove
from memhouse_engine.teams.backend import ledger_of
from tests.fixtures.claude_code import append, assistant, call, path, result, user
from tests.support.app import using
from tests.support.team import Team
from tests.teams.sessions import bundled_only, ok, write_session

TODAY = date.today().isoformat()


@pytest.fixture(scope="module")
def team(tmp_path_factory, _away_from_the_real_home):
    made = Team(tmp_path_factory.mktemp("company"), "bob", "cyd", "dee")
    try:
        write_session(made["bob"].home, "open", "/work/shop", TODAY)
        write_session(made["bob"].home, "shut", "/work/shop", TODAY)
        write_session(made["bob"].home, "other", "/clients/acme/shop", "2020-01-01")
        os.utime(path(made["bob"].home, "other"), (1_577_900_000, 1_577_900_000))
        made["bob"].ship()
        ok(made.ada.cli("groups", "@backend", "--add", "cyd"))
        ok(made["bob"].cli("share", "@backend", "--only", "project=shop,-session=shut", "--yes"))
        ok(made["bob"].cli("share", "ada", "--only", "-folder=/clients", "--yes"))
        yield made
    finally:
        made.stop()


def test_the_preview_lists_folders_and_sessions_and_what_a_reader_loses(team):
    said = team["bob"].cli("share", "@backend", "--only", "folder=/work,-project=shpo", "--dry-run").out
    assert "That is cyd, and whoever is added" in said
    assert "no session has project=shpo" in said
    assert "This WIDENS their share, which is now: project=shop, -session=claude-code:shut." in said
    assert "@backend loses 1 session:\n  About other: ledger  claude-code:other\n" in said
    preview = team["bob"].cli("share", "dee", "--only", "project=shop", "--dry-run", "--json").json
    assert preview["folders"] == [
        {"path": "/clients/acme/shop", "sessions": 1},
        {"path": "/work/shop", "sessions": 2},
    ]
    assert [session["ref"] for session in preview["listed"]][-1] == "claude-code:other"


@bundled_only
async def test_a_reader_mutes_a_share_and_its_owner_sees_who_read(team):
    cyd = team["cyd"]
    async with using(cyd, "Sharing") as reader:
        await reader.press("m")
        await reader.sees("bob is muted.")
    assert cyd.cli("search", "ledger", "--json").json["hits"] == []
    assert cyd.cli("share", "--list", "--json").json["received"] == [
        {"owner": "bob", "sessions": 0, "muted": True}
    ]
    assert "shares nothing with you" in cyd.cli("share", "dee", "--mute").err
    ok(cyd.cli("share", "bob", "--unmute"))
    assert len(cyd.cli("search", "ledger", "--json").json["hits"]) == 2

    readers = [read["reader"] for read in team["bob"].cli("share", "--readers", "--json").json["readers"]]
    assert "cyd" in readers
    assert not {"bob", "dee"} & set(readers)
    async with using(team["bob"], "Sharing") as owner:
        await owner.press("w")
        await owner.sees("cyd: last ")

    cyd.house.set_meta({MUTED + "dee": "1"})  # As is left when a muted share is revoked.
    assert {"owner": "dee", "sessions": 0, "muted": True} in cyd.cli("share", "--list", "--json").json[
        "received"
    ]
    ok(cyd.cli("share", "dee", "--unmute"))
    assert cyd.house.meta(MUTED) == {}


@bundled_only
def test_a_second_administrator_invites_and_regroups_and_takes_over_nothing(team, tmp_path):
    dee = team["dee"]
    ledger = ledger_of(dee.house)
    with pytest.raises(AccessDenied, match="not its administrator"):
        ledger.ask(Regroup("backend", ("dee",)))
    ok(team.ada.cli("members", "--promote", "dee", "--yes"))
    for request in (
        Invite(plan.Account("bob", "0" * 64, 2**31)),
        Invite(plan.Account("ADA", "0" * 64, 2**31)),
        Remove("ada"),
    ):
        with pytest.raises(AccessDenied):
            ledger.ask(request)
    assert "Only the house's owner" in dee.cli("members", "--remove", "bob", "--purge", "--yes").err

    ok(dee.cli("invite", "eve", "--allow-local", "--out", tmp_path))
    unasked = dee.cli("groups", "backend", "--add", "dee", "--remove", "cyd")
    assert "dee will read what is shared with @backend:\n  bob: project=shop" in unasked.err
    ok(dee.cli("groups", "backend", "--add", "dee", "--remove", "cyd", "--yes"))
    assert team.seen("dee", "bob") == ["open", "other"]
    assert team.denied("cyd", f"SELECT ref FROM {team.table('bob', schema.SESSIONS)}")
    listed = {member["name"]: member for member in dee.cli("members", "--json").json["members"]}
    assert listed["eve"]["state"] == "invited"
    assert listed["dee"]["reads"] == {"bob": "project=shop, -session=claude-code:shut (through @backend)"}


def test_retention_has_a_dry_run_and_a_session_that_is_taken_up_again_comes_back_whole(team):
    bob = team["bob"]
    assert team.ada.cli("limits", "--json").json["limits"]["retention_days"] is None
    tried = team.ada.cli("limits", "--retention", "365", "--dry-run", "--json").json
    assert {use["member"]: use["expired"] for use in tried["members"] if use["expired"]} == {"bob": 1}
    assert "--yes" in team.ada.cli("limits", "--retention", "365").err
    assert team.seen("bob", "bob") == ["open", "other", "shut"]

    edit = {"type": "tool_use", "id": "w", "name": "Write", "input": {"file_path": "a", "content": "b"}}
    work = [assistant([edit]), result("w", "ok"), call("t", "pytest"), result("t", "1 passed")]
    append(path(bob.home, "other"), [line | {"timestamp": "2020-01-01T10:00:00Z"} for line in work])
    bob.ship()
    assert all(deletion.count(bob.house, ["claude-code:other"])[table.suffix] for table in schema.ACTIVITY)
    ok(team.ada.cli("limits", "--retention", "365", "--yes"))
    ok(team.ada.cli("tidy"))
    bob.ship()
    assert team.seen("bob", "bob") == ["open", "shut"]
    assert not any(deletion.count(bob.house, ["claude-code:other"]).values())
    append(path(bob.home, "other"), [user("Back again", cwd="/clients/acme/shop", day=TODAY)])
    bob.ship()
    assert bob.found('"About other" "Back again"') == ["other"]
    ok(bob.cli("export", "other", "--format", "raw", "--out", bob.home / "raw"))


def test_a_member_over_quota_is_told_so_and_stores_no_more(team):
    bob = team["bob"]
    ok(team.ada.cli("limits", "bob", "--quota", "1 kB"))
    write_session(bob.home, "more", "/work/shop", TODAY)
    ran = bob.cli("ship")
    assert ran.code == 1
    assert "the quota is 1 kB" in ran.err + ran.out
    assert "more" not in team.seen("bob", "bob")
    with pytest.raises(quota.OverQuota):
        quota.check_room(bob.house)

    ok(team.ada.cli("limits", "bob", "--quota", "default"))
    bob.ship()
    assert bob.found("about more") == ["more"]


def test_a_purge_leaves_no_table(team):
    assert "--yes" in team.ada.cli("members", "--remove", "bob", "--purge").err
    ok(team.ada.cli("members", "--remove", "bob", "--purge", "--yes"))
    assert [name for _, name in team.admin.formats() if name.startswith("bob_")] == []
    assert team.ada.cli("share", "--list", "--json").json["received"] == []


@bundled_only
async def test_the_invites_pane_works_the_gate_the_groups_and_the_limits(team):
    async with using(team.ada, "Invites") as owner:
        await owner.press("g", "y")
        await owner.sees("until g opens its gate")
        await owner.press("g", "ctrl+u")
        await owner.type(team.url.removeprefix("http://"))
        await owner.press("enter")
        await owner.sees(f"Members reach this house at {team.url}")
        assert team.ask("cyd", "SELECT 1") == (200, "1\n")

        await owner.press("e")
        await owner.type("ops")
        await owner.press("enter")
        await owner.sees("ada @ops")
        await owner.press("l")
        await owner.type("lots")
        await owner.press("enter")
        await owner.sees("'lots' is not a quota")
        await owner.press("ctrl+u")
        await owner.type("2GB")
        await owner.press("enter")
        await owner.sees("quota: 2 GB")
