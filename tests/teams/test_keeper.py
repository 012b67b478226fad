"""The bundled house's keeper, and what members write into their access tables by hand."""

import json
import secrets
import threading
from pathlib import Path

import pytest

from memhouse_engine.base.generated_secrets import new_secret
from memhouse_engine.bundled import access_requests
from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.bundled.launch import BundledHouse
from memhouse_engine.bundled.roster import Roster, editing
from memhouse_engine.errors import AccessDenied
from memhouse_engine.house import plan, schema
from memhouse_engine.house.ledger import Ledger, Password, Revoke
from memhouse_engine.house.scope import Scope
from memhouse_engine.teams.backend import ledger_of
from tests.teams.sessions import bundled_only, write_session

pytestmark = bundled_only


def write_by_hand(team, name, *requests):
    rows = (json.dumps([secrets.token_hex(16), kind, text]) for kind, text in requests)
    sql = f"INSERT INTO {team.table(name, schema.ACCESS)} (id, kind, request) FORMAT JSONCompactEachRow\n"
    assert team.ask(name, sql + "\n".join(rows))[0] == 200


def share(owner="mallory", reader="dee", scope=None, **more):
    return "share", json.dumps({"owner": owner, "reader": reader, "scope": scope or {}, **more})


def test_hand_written_rows_change_nothing_and_restart_nothing(team):
    house, ledger = BundledHouse(team.ada.settings), ledger_of(team["mallory"].house)
    before = (house.running(), Roster.load(house.folder))
    write_by_hand(
        team,
        "mallory",
        share(owner="ada", reader="mallory"),
        share(owner="ada", reader="eve"),
        share(reader="mallory"),
        share(reader="memhouse_admin"),
        share(reader="default"),
        share(reader="x</users>"),
        share(scope={"condition": "file('/etc/passwd') != ''"}),
        share(scope={"since": "0) OR (1"}),
        share(scope={"since": 10**30}),
        share(scope={"project": ["\ud800"]}),
        share(expires=-1),
        share(scope={"project": ["x" * 100_000]}),
        ("share", "[" * 10_000),
        ("share", ""),
        ("revoke", json.dumps({"reader": "bob", "owner": "ada"})),
        ("password", json.dumps({"digest": "0" * 64, "name": "ada"})),
        ("password", json.dumps({"digest": "</x>"})),
        ("grant", "GRANT ALL ON *.* TO mallory"),
        ("state", share(owner="ada", reader="mallory")[1]),
    )
    ledger.ask(Revoke("bob"))  # Requests are taken in order, so by its answer the rest have been seen.
    assert ledger.unanswered(1) == []
    assert (house.running(), Roster.load(house.folder)) == before
    assert team.denied("eve", f"SELECT ref FROM {team.table('ada', schema.SESSIONS)}")


def test_a_flood_of_requests_is_thrown_away(team):
    house, ledger = BundledHouse(team.ada.settings), ledger_of(team["mallory"].house)
    before = house.running()
    write_by_hand(
        team, "mallory", *(share(scope={"since": n}) for n in range(access_requests.MAX_WAITING + 1))
    )
    while ledger.unanswered(1):
        threading.Event().wait(0.1)
    assert house.running() == before


def test_a_member_can_restart_the_house_only_so_often(team, tmp_path, monkeypatch):
    """A second handler, with a roster of its own, reads the table of a member who was never invited."""
    folder, admin = HouseFolder(tmp_path), team.admin.client
    folder.path.mkdir()
    with editing(folder) as roster:
        roster.accounts["rex"] = plan.Account("rex", "0" * 64)
        roster.set_share("rex", "rex_owner", plan.Share("rex", "rex_owner", Scope()))
    second = access_requests.RequestHandler(folder, "elsewhere")
    monkeypatch.setattr(access_requests, "RESTART_BURST", 2)

    def restarts_for(kind, request):
        second.open(admin, "rex_owner", Roster.load(folder), 0)
        row = json.dumps([secrets.token_hex(16), kind, json.dumps(request)])
        admin.insert("elsewhere.rex_access", ("id", "kind", "request"), row.encode())
        return second.wants_restart(0)

    assert [restarts_for("password", {"digest": n * 64}) for n in "1234"] == [True, True, False, False]
    assert not restarts_for("share", {"owner": "rex", "reader": "rex_owner", "scope": {"since": 1}})
    assert restarts_for("revoke", {"reader": "rex_owner"}), "a revoke does not wait"
    second.open(admin, "rex_owner", Roster.load(folder), 0)
    assert len(Ledger(admin, "elsewhere", "rex").unanswered(9)) == 2, "nor does its answer"
    second.restart_limits["rex"].repaid -= access_requests.RESTART_SECONDS
    assert second.wants_restart(0), "what waited is applied later"
    assert Roster.load(folder).accounts["rex"].digest == "4" * 64
    assert Roster.load(folder).shares == [], "but not a share that was revoked meanwhile"


def test_the_house_restarts_when_an_invitation_or_a_share_expires(team, tmp_path):
    folder = HouseFolder(tmp_path)
    folder.path.mkdir()
    with editing(folder) as roster:
        roster.accounts["rex"] = plan.Account("rex", "0" * 64, expires=200)
        roster.set_share("rex_owner", "rex", plan.Share("rex_owner", "rex", Scope(), expires=100))
    second = access_requests.RequestHandler(folder, "expiring")
    for expiry in (100, 200):
        second.open(team.admin.client, "rex_owner", Roster.load(folder), expiry - 50)
        assert [second.wants_restart(now) for now in (expiry - 1, expiry)] == [False, True]


def test_a_shipper_running_through_a_restart_loses_nothing(team):
    house, dee = BundledHouse(team.ada.settings), team["dee"]
    before, written = house.running(), []
    # The filter holds every character that SQL or XML gives a meaning, and the house comes back with it.
    odd = "".join(map(chr, range(160))) + "\uffff]]>"
    change = plan.Share("mallory", "dee", Scope(project=(odd,), folder=(odd,)))
    restart = threading.Thread(target=team.share, args=[change])
    restart.start()
    while restart.is_alive():
        written.append(f"live{len(written)}")
        write_session(dee.home, written[-1], "/work/live")
        assert dee.ship().sessions == 1
    assert house.running().engine != before.engine
    assert sorted(dee.found("project:live", limit=1000)) == sorted(written)
    assert dee.select("count()", "parts", "WHERE project = 'live'") == [(4 * len(written),)]
    assert team.rows("dee", f"SELECT count() FROM {team.table('mallory', schema.PARTS)}") == ["0"]


def test_the_owners_password_is_changed_only_at_the_house(team):
    with pytest.raises(AccessDenied, match="on the machine that runs the house"):
        ledger_of(team["desk"].house).ask(Password("0" * 64))
    chosen = new_secret()
    assert team.ada.cli("passwd", "--password-file", "-", input=chosen).code == 0
    assert team.ask("ada", "SELECT 1")[0] != 200
    team.passwords["ada"] = chosen
    assert team.ask("ada", "SELECT 1") == (200, "1\n")
    assert chosen not in Path(HouseFolder(team.ada.settings.home).path / "users.xml").read_text()
    assert "runs this house" in team.ada.cli("members", "--remove", "ada", "--yes").err
