"""Uninstalling, moving to another house and backing up, while others depend on this one."""

from contextlib import contextmanager

import pytest

from memhouse_engine.connect import credentials
from memhouse_engine.house import schema
from memhouse_engine.house.plan import Account, Share, digest_of
from memhouse_engine.house.scope import Scope
from memhouse_engine.teams import members
from tests.support.instance import Instance
from tests.teams.sessions import bundled_only, ok, write_session


def test_a_password_is_not_forgotten_while_its_shares_are_open(team):
    laptop = team.log_in(team.instance("pat-laptop"), "pat")
    team.share(Share("pat", "mallory", Scope()))
    for command in ("uninstall --credentials", "uninstall --full-removal --yes", "install --bundled --yes"):
        ran = laptop.cli(*command.split())
        assert (ran.code, "share mallory --revoke" in ran.err) == (1, True), ran.err
        assert credentials.member_password(laptop.settings) == team.passwords["pat"]
    ok(laptop.cli("uninstall", "--credentials", "--keep-shares"))
    assert laptop.settings.saved == {}

    team.log_in(laptop, "pat")
    ok(laptop.cli("share", "mallory", "--revoke"))
    ok(laptop.cli("uninstall", "--credentials"))
    assert laptop.settings.saved == {}


@bundled_only
def test_a_teams_house_is_not_deleted(team):
    ran = team.ada.cli("uninstall", "--full-removal", "--delete-memory", "--yes")
    assert (ran.code, "also the memory of bob, " in ran.err) == (1, True)
    assert team.rows("bob", "SELECT 1") == ["1"]


def test_a_password_is_not_forgotten_while_its_house_does_not_answer(tmp_path):
    laptop = Instance(tmp_path)
    credentials.save_login(laptop.settings, laptop.closed_url(), "pat", "the only copy", "mem")
    assert "--keep-shares" in laptop.cli("uninstall", "--credentials").err
    assert "--keep-shares" in laptop.cli("install", "--bundled", "--yes").err
    assert credentials.member_password(laptop.settings) == "the only copy"
    ok(laptop.cli("uninstall", "--credentials", "--keep-shares"))
    assert laptop.settings.saved == {}


def test_what_a_backup_gets_of_the_logins_has_no_plain_hash(team):
    digests = {account.digest for account in team.admin.access().accounts.values()}
    assert len(digests) > 1
    assert not digests & set(map(digest_of, team.passwords.values()))


@pytest.fixture(scope="module")
def lea(team):
    """A member who keeps her own house."""
    team.passwords["lea"] = "a password for lea"
    team.admin.add(Account("lea", digest_of(team.passwords["lea"])))
    made = team.log_in(team.instance("lea"), "lea")
    for id, project in (("shop", "shop"), ("regret", "shop"), ("docs", "docs"), ("bank", "bank")):
        write_session(made.home, id, f"/work/{project}")
    ok(made.cli("install", "--only", "project=shop"))
    yield made
    made.stop()
    members.purge_member(team.ada.settings, team.admin, "lea")
    del team.passwords["lea"]


@contextmanager
def house_away(member):
    url = member.settings.team.url
    member.settings.save(TEAM_URL=member.closed_url())
    try:
        yield
    finally:
        member.settings.save(TEAM_URL=url)


def sent(team):
    return team.seen("lea", "lea", schema.SESSIONS)


def test_a_project_that_is_shared_before_it_is_sent_is_read_once_it_is(team, lea):
    preview = ok(lea.cli("share", "mallory", "--only", "project=docs,project=shop", "--yes")).err
    assert team.seen("mallory", "lea") == ["regret", "shop"]
    ok(lea.cli("install", "--everything"))
    assert team.seen("mallory", "lea") == ["docs", "regret", "shop"]
    assert "mallory will also read 1 session" in preview


def test_what_is_sent_is_narrowed_while_the_house_is_away(team, lea):
    write_session(lea.home, "bank2", "/work/bank")
    with house_away(lea):
        ran = lea.cli("install", "--only", "project=shop,docs")
        ok(lea.cli("status"))
    assert (ran.code, "does not answer" in ran.err, "choice is saved" in ran.err) == (1, True, True), ran.err
    ok(lea.cli("sync"))
    assert sent(team) == ["docs", "regret", "shop"]


def test_leaving_sends_pending_erasures_first(team, lea):
    ok(lea.cli("share", "mallory", "--revoke"))
    with house_away(lea):
        ok(lea.cli("forget", "regret", "--yes"))
        for command in (
            ("install", "--bundled", "--yes"),
            ("relocate", "--to", lea.closed_url(), "--user", "other", "--password-file", "-", "--yes"),
            ("uninstall", "--credentials"),
        ):
            ran = lea.cli(*command, input="unused")
            named = [words in ran.err for words in ("1 erasure", "still shares", "--keep-shares")]
            assert (ran.code, named) == (1, [True] * 3), ran.err
    assert "regret" in sent(team)
    assert "no longer reach" in ok(lea.cli("install", "--bundled", "--yes")).err
    assert sent(team) == ["docs", "shop"]


def test_a_removed_member_is_not_healthy_and_can_leave(team, lea):
    ok(team.log_in(lea, "lea").cli("install", "--only", "project=shop,docs"))
    team.admin.remove("lea")
    ran = lea.cli("status")
    assert (ran.code, "refused the login" in ran.out) == (1, True), ran.out
    ok(lea.cli("forget", "docs", "--yes"))
    assert "will not get 1 erasure" in ok(lea.cli("install", "--bundled", "--yes")).err
