"""From an invitation to a member, and out again."""

import pytest

from memhouse_engine.connect import credentials
from memhouse_engine.house import ledger, plan, schema
from memhouse_engine.house.scope import Scope
from memhouse_engine.teams import account
from memhouse_engine.teams.invites import Offer, invite, read_login
from tests.fixtures.claude_code import FIRST, build
from tests.support.readers import write

DAY = 86400
CHOSEN = "a pässword of 'mine' $HOME"


def states(team):
    return {member["name"]: member["state"] for member in team.ada.cli("members", "--json").json["members"]}


def refused(ran, words):
    return ran.code != 0 and words in ran.err


def test_the_life_of_a_member(team):
    before = ledger.server_time(team.admin.client)
    file, ivy = team.invite("ivy"), team.instance("ivy")
    first = read_login(file)[0].password
    assert file.stat().st_mode & 0o777 == 0o600
    assert first not in (team.folder / "invitation-ivy.md").read_text()
    assert before <= team.admin.expires("ivy") - 7 * DAY <= ledger.server_time(team.admin.client)
    assert states(team)["ivy"] == "invited"

    build(ivy.home)
    lines = (line if line.startswith("#") else f"export {line}" for line in file.read_text().splitlines())
    file.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    spare = write(ivy.home / "spare.env", file.read_text())
    joined = ivy.cli("install", "--direct", "--env", file, "--yes", "--json")
    assert (joined.json["user"], joined.json["sessions"], file.exists()) == ("ivy", 2, False)
    team.passwords["ivy"] = credentials.member_password(ivy.settings)
    assert team.passwords["ivy"] not in (joined.out + joined.err)
    assert team.ask("ivy", "SELECT 1", first)[0] != 200
    assert (states(team)["ivy"], team.admin.expires("ivy")) == ("active", None)
    thief = team.instance("thief")
    assert refused(thief.cli("install", "--env", spare, "--yes"), "Ask for a new one")
    assert thief.settings.saved == {}
    assert refused(team.ada.cli("invite", "ivy", "--reissue", *local(team)), "has already joined")

    assert ivy.found("checkout") == [FIRST]
    assert ivy.cli("passwd", "--password-file", "-", input=f"{CHOSEN}\n").code == 0
    assert ivy.found("checkout") == [FIRST], "a process that has the old password finds the new one"
    second = team.instance("ivy-too")
    login = (
        "install",
        "--direct",
        "--url",
        team.url,
        "--user",
        "ivy",
        "--db",
        team.database,
        "--password-file",
        "-",
    )
    assert refused(second.cli(*login, input=team.passwords["ivy"]), "refused the login")
    assert second.settings.saved == {}
    assert second.cli(*login, input=CHOSEN).code == 0
    assert second.found("checkout") == [FIRST]

    team.share(plan.Share("ivy", "dee", Scope()), plan.Share("ada", "ivy", Scope()))
    assert refused(team.ada.cli("members", "--remove", "ivy"), "--yes")
    assert team.ada.cli("members", "--remove", "ivy", "--yes").code == 0
    assert refused(ivy.cli("recent"), "refused the login")
    assert team.denied("dee", f"SELECT ref FROM {team.table('ivy', schema.SESSIONS)}")
    assert "ivy" not in team.ada.cli("whoami", "--json").json["read_by"]
    assert states(team)["ivy"] == "removed"

    assert refused(team.ada.cli("invite", "ivy", *local(team)), "--adopt")
    file = team.invite("ivy", "--adopt")
    team.passwords["ivy"] = read_login(file)[0].password
    kept = ivy.cli("install", "--direct", "--env", file, "--keep-password", "--json")
    assert "the invite file still logs in" in kept.err
    again = kept.json
    assert (again["reads"], again["read_by"], again["sessions"]) == ([], [], 0)
    assert len(team.rows("ivy", f"SELECT ref FROM {team.table('ivy', schema.SESSIONS)} FINAL")) == 3
    assert team.admin.expires("ivy") is None
    trail = team.rows("ivy", f"SELECT kind FROM {team.table('ivy', schema.EVENTS)}")
    assert {"invite", "join", "password", "share", "remove"} <= set(trail)


def local(team):
    return ("--url", team.url, "--allow-local", "--out", team.folder)


def test_an_expired_invitation_and_an_expired_share_give_nothing(team):
    yesterday = ledger.server_time(team.admin.client) - DAY
    offer = Offer("late", team.url, team.folder / "invite-late.env", allow_local=True)
    file = invite(team.ada.settings, team.admin, offer, now=yesterday - 7 * DAY).file
    team.passwords["late"] = read_login(file)[0].password
    team.share(plan.Share("ada", "mallory", Scope(), yesterday))

    status, text = team.ask("mallory", f"SELECT ref FROM {team.table('ada', schema.SESSIONS)}")
    assert status != 200 or text == ""
    assert team.ask("late", "SELECT 1")[0] in (401, 403)
    late = team.instance("late")
    assert refused(late.cli("install", "--direct", "--env", file, "--yes"), "has expired")
    assert (late.settings.saved, file.exists(), states(team)["late"]) == ({}, True, "expired")
    given = team.ada.cli("share", "--list", "--json").json["given"]
    assert [share["reader"] for share in given if share["expired"]] == ["mallory"]

    renewed = read_login(team.invite("late", "--reissue", "--expires", 1))[0].password
    assert team.ask("late", "SELECT 1", renewed) == (200, "1\n")


def test_a_crash_in_the_change_of_password_never_locks_the_member_out(team, monkeypatch):
    file, kit = team.invite("kit"), team.instance("kit")
    first, really = read_login(file)[0].password, account.set_password

    def crash(*_):
        raise SystemExit(9)

    def crash_once_it_is_changed(house, password):
        with monkeypatch.context() as patch:
            patch.setattr(credentials, "keep", crash)
            really(house, password)
            crash()

    for step in (crash, crash_once_it_is_changed):
        with monkeypatch.context() as patch:
            patch.setattr(account, "set_password", step)
            assert kit.cli("install", "--direct", "--env", file, "--yes").code == 9
        assert credentials.member_password(kit.settings) == first
        assert kit.cli("whoami", "--json").json["user"] == "kit"
    assert credentials.member_password(kit.settings) != first
    assert (kit.cli("install", "--direct", "--env", file, "--yes").code, file.exists()) == (0, False)
    assert team.admin.expires("kit") is None


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["eve", "--url", "https://house.example"], "eve already exists"),
        (["EVE", "--url", "https://house.example"], "eve already exists"),
        (["new", "--url", "http://localhost:8123"], "--allow-local"),
        (["new", "--url", "http://[::1]:8123"], "--allow-local"),
        (["new", "--url", "http://0.0.0.0:8123"], "--allow-local"),
        (["new", "--url", "house.example"], "https://HOST:PORT"),
        (["new", "--url", "https://house.example", "--expires", 366], "from 1 to 365"),
        (["default", "--url", "https://house.example"], "reserved"),
        (["../new", "--url", "https://house.example"], "cannot be the name"),
    ],
)
def test_a_refused_invitation_leaves_nothing(team, tmp_path, arguments, said):
    assert refused(team.ada.cli("invite", *arguments, "--out", tmp_path), said)
    assert list(tmp_path.iterdir()) == []
    assert "new" not in states(team)


def test_an_invitation_overwrites_no_other_file(team, tmp_path):
    notes = write(tmp_path / "notes", "mine")
    ran = team.ada.cli("invite", "new", "--url", "https://house.example", "--out", notes)
    assert (refused(ran, "already exists"), notes.read_text()) == (True, "mine")


def test_a_member_is_not_an_administrator(team, tmp_path):
    eve = team["eve"]
    assert refused(eve.cli("invite", "new", "--allow-local", "--out", tmp_path), "not its administrator")
    assert refused(eve.cli("members", "--remove", "bob", "--yes"), "not its administrator")
    assert eve.cli("members", "--json").json["administrator"] is False
    assert [who.cli("whoami", "--json").json["administrator"] for who in (eve, team.ada)] == [False, True]


def test_every_command_works_for_an_invited_member(team):
    eve = team["eve"]
    build(eve.home)
    for command in (
        ["ship"],
        ["ship", "--full"],
        ["status"],
        ["recent"],
        ["search", "chekout", '"the test"', "--earlier"],
        ["search", "ошибка", "in:tool", "file:x.py"],
        ["show", FIRST],
        ["export", FIRST, "--format", "raw", "--out", eve.home / "raw"],
        ["stats", "--by", "tool"],
        ["stats", "--by", "day"],
        ["q", "coverage"],
        ["sql", "SELECT count() FROM parts JOIN sessions USING ref"],
        ["doctor"],
        ["members"],
        ["share", "--list"],
        ["share", "bob", "--dry-run"],
    ):
        ran = eve.cli(*command, "--json")
        assert (ran.code, "error" in ran.json) == (0, False), (command, ran.err, ran.out)
