"""A member who keeps their own house, with the team's beside it."""

import os
import pty
import threading
import time

import msgspec
import pytest
from msgspec.structs import replace

from memhouse_engine.connect import credentials
from memhouse_engine.connect.connection import open_house, with_teammates
from memhouse_engine.house import deletion, schema
from memhouse_engine.house.house import House
from memhouse_engine.house.marks import MarkRow, mark_rows
from memhouse_engine.house.plan import Share
from memhouse_engine.house.scope import Scope
from memhouse_engine.house.team_link import TeamLink
from memhouse_engine.ingest import blocks
from memhouse_engine.query.listing import find
from memhouse_engine.query.request import Request
from memhouse_engine.query.sessions.catalog import CachedHouse
from memhouse_engine.sync import background, machines
from memhouse_engine.sync import team as sending
from memhouse_engine.sync.registry import Policy
from memhouse_engine.upkeep import joining
from tests.agents.test_mcp import agent
from tests.fixtures.claude_code import path, user
from tests.support.app import using
from tests.support.editing import Script
from tests.support.machines import exchange
from tests.support.readers import write, write_jsonl
from tests.support.team import Team
from tests.teams.sessions import ok, write_session

TAX = "def sales_tax(order):\n    return order.subtotal * RATES[order.region]\n"


@pytest.fixture(scope="module")
def team(tmp_path_factory, _away_from_the_real_home):
    made = Team(tmp_path_factory.mktemp("joining"), "old", "win", "two")
    try:
        Script("adas0000", "/Users/ada/shop").ask("Add tax to the ledger").write("money.py", TAX).save(
            made.ada
        )
        made.ada.ship()
        yield made
    finally:
        made.stop()


@pytest.fixture(scope="module")
def joined(team):
    """Bob. At home his tables are named for his account, `ada`, which is also his teammate's name."""
    bob = team.instance("bob")
    bob.env["MEMHOUSE_TEAM_WAIT_MS"] = "600000"
    for project in ("shop", "bank", "diary"):
        write_session(bob.home, project, f"/work/{project}")
    file = team.invite("bob")
    unasked = bob.cli("install", "--env", file)
    assert (unasked.code, "--only" in unasked.err, file.exists(), bob.settings.saved) == (1, True, True, {})
    assert bob.cli("install", "--env", file, "--only", "colour=red").code == 2
    ran = ok(bob.cli("install", "--env", file, "--only", "project=shop", "--json"))
    assert (ran.json["user"], ran.json["sent"]) == ("bob", 1)
    assert "/work/diary" in ran.err
    assert sent(team, "bob") == {"shop"}
    team.share(Share("ada", "bob", Scope()))
    return bob


def as_member(team, name):
    return House(team.ada.settings.overridden(DB=team.database), team.admin.client, name)


def sent(team, name):
    """The sessions that any of a member's tables in the team's house has rows of."""
    house = as_member(team, name)
    tables = deletion.erasable_tables(house)
    own = {schema.MARKS.suffix: " WHERE owner = '' AND ref != ''"}
    selects = (f"SELECT {t.erased_by[0]} FROM {house.table(t)}{own.get(t.suffix, '')}" for t in tables)
    if team.server:  # Rows that wait for `tidy` are hidden from every login.
        team.admin.read_as_administrator(name)
    return {ref.removeprefix("claude-code:") for ref in house.client.column(str, " UNION ALL ".join(selects))}


def hits(ran):
    return {(hit["owner"], hit["ref"].rpartition(":")[2].partition("-")[0]) for hit in ok(ran).json["hits"]}


def test_own_sessions_and_teammates_are_read_in_one_list(joined):
    bob = joined
    found = hits(bob.cli("search", "ledger", "--json"))
    assert {("bob", "diary"), ("bob", "shop"), ("ada", "adas0000")} <= found
    assert ("ada", "adas0000") in hits(bob.cli("recall", "adding the tax", "--json"))
    assert ("bob", "diary") in hits(bob.cli("search", "diarry", "--json")), "spelling is corrected at home"
    assert "Add tax" in ok(bob.cli("show", "ada@adas0000")).out
    assert hits(bob.cli("blame", write(bob.home / "shop/money.py", TAX), "--json")) == {("ada", "adas0000")}
    for command in ("stats --scope all", "digest --since 2026-01-01", "changes ada@adas", "handoff ada@adas"):
        ok(bob.cli(*command.split()))
    ok(bob.cli("mark", "ada@adas0000", "--star", "--tag", "tax"))
    ok(bob.cli("brief", "--team"))
    assert hits(bob.cli("search", "is:starred", "tag:tax", "--json")) == {("ada", "adas0000")}
    owners = "SELECT DISTINCT owner FROM sessions ORDER BY 1"
    assert ok(bob.cli("sql", "--shared", owners)).out.split() == ["owner", "ada", "bob"]
    assert "adas0000" not in str(bob.select("ref", "sessions")), "a teammate's session is never copied"


async def test_an_agent_reads_both_houses(joined):
    async with agent(joined) as ask:
        found = await ask("search", query="ledger")
        assert "owner=ada" in found and 'ref="claude-code:diary"' in found
        assert "owner=ada" not in await ask("search", query="ledger", scope="mine")
        assert "Add tax" in await ask("recall", question="adding the tax")
        assert "Add tax" in await ask("read", ref="ada@adas0000")
        assert "money.py" in await ask("changes", ref="ada@adas0000")
        assert "money.py" in await ask("handoff", ref="ada@adas0000")
        assert "ada" in await ask("stats", by="user")
        assert "adas0000" in await ask("sql", query="SELECT ref FROM sessions", shared=True)
        assert "diary" in await ask("sql", query="SELECT ref FROM sessions")


async def test_the_app_reads_and_shares_through_the_teams_house(joined):
    async with using(joined, "Search") as app:
        await app.type("user:ada")
        await app.press("enter")
        await app.sees("Add tax")
        await app.press("escape")
        await app.go("Sharing")
        await app.sees("ada")
        await app.go("Invites")
        await app.sees("You are not this house's administrator.")


def test_with_the_teams_house_away_own_sessions_come_with_a_notice(joined):
    url = joined.settings.team.url
    joined.settings.save(TEAM_URL=joined.closed_url())
    try:
        away = joined.cli("search", "ledger", "--json")
        assert {owner for owner, _ in hits(away)} == {"bob"}
        assert "Teammates' sessions are left out" in away.json["notices"][0]
        assert "does not answer" in joined.cli("show", "ada@adas0000").err
        assert "About diary" in ok(joined.cli("show", "diary")).out
    finally:
        joined.settings.save(TEAM_URL=url)


def test_a_slow_house_does_not_hold_up_own_sessions(joined, monkeypatch):
    house = with_teammates(open_house(joined.settings.overridden(TEAM_WAIT_MS="0")))
    cached = CachedHouse(house)
    assert house.read(lambda: house.owners, "long") == ["bob", "ada"]
    answers = threading.Event()
    rows = house.team.client.rows
    monkeypatch.setattr(house.team.client, "rows", lambda *given: answers.wait() and rows(*given))

    def owners(listing):
        return {hit.session.owner for hit in listing.results.hits}

    hurried = find(cached, Request("ledger"))
    assert (owners(hurried), "did not answer in time" in hurried.notes[0]) == ({"bob"}, True)
    shown = []

    def show(listing):
        shown.append(owners(listing))
        answers.set()

    assert owners(cached.own_first(lambda some: find(some, Request("ledger")), show)) == {"ada", "bob"}
    assert shown[0] == {"bob"}


def test_a_read_of_own_sessions_never_waits_for_the_teams_house(joined, monkeypatch):
    monkeypatch.setattr(TeamLink, "_wait_for", lambda *_: pytest.fail("It waited."))
    for command in ("show diary", "changes diary", "handoff diary", "brief", "search ledger --scope mine"):
        ok(joined.cli(*command.split()))


def test_only_what_is_chosen_is_sent_and_the_rest_is_withdrawn(team, joined):
    bob = joined
    write_session(bob.home, "shop2", "/work/shop")
    write_session(bob.home, "later", "/work/later")
    ok(bob.cli("mark", "shop", "--note", "private"))
    bob.ship()
    background.run(bob.settings, time.time())
    assert sent(team, "bob") == {"shop", "shop2"}

    preview = ok(bob.cli("share", "ada", "--only", "project=shop,diary", "--dry-run")).out
    assert "ada will read 2 of 2" in preview
    assert "1 session that you have not sent to the team's house (diary)" in preview
    assert "Check the spelling" not in preview

    with path(bob.home, "shop2").open("a") as file:
        file.write(write_jsonl(bob.home / "line", [user("Now the diary", cwd="/work/diary")]).read_text())
    ok(bob.cli("ship"))
    assert sent(team, "bob") == {"shop"}, "it has entered another repository"

    assert ok(bob.cli("install", "--yes", "--json")).json["sends"] == "project=shop"
    ok(bob.cli("install", "--everything"))
    assert {"diary", "later", "shop2"} < sent(team, "bob")

    keyboard, terminal = pty.openpty()
    process = bob.spawn("install", stdin=terminal, start_new_session=True)
    listing = ""
    while "/work/bank" not in listing:
        listing = process.stderr.readline()
        assert listing
    os.write(keyboard, f"99\n{listing.split()[0]}\n".encode())
    out, err = process.communicate(timeout=120)
    os.close(keyboard), os.close(terminal)
    assert (process.returncode, "'99' is not in the list" in out + err) == (0, True), err
    ok(bob.cli("sync"))
    assert sent(team, "bob") == {"bank"}
    assert {"shop", "diary"} < {ref for _, ref in hits(bob.cli("search", "ledger", "--json"))}


def test_erasures_and_marks_reach_the_teams_house_and_it_can_take_nothing_from_home(team, joined):
    bob = joined
    write_session(bob.home, "gone", "/work/shop")
    write_session(bob.home, "leak", "/work/shop", text="The door code is walrus-teapot-91.")
    write_session(bob.home, "kept", "/work/shop")
    ok(bob.cli("install", "--everything"))
    assert ok(bob.cli("forget", "gone", "--yes", "--json")).json["peers"] == []
    ok(bob.cli("redact", "--yes", input="walrus-teapot-91\n"))
    texts = team.admin.client.column(str, f"SELECT text FROM {team.table('bob', schema.PARTS)}")
    assert ("gone" in sent(team, "bob"), "door code" in str(texts), "walrus" in str(texts)) == (
        False,
        True,
        False,
    )

    there = as_member(team, "bob")
    blocks.record(there, {f"{blocks.FORGOTTEN}claude-code:kept": blocks.Block("claude-code:kept", 1)})
    (team.ada.settings.home / blocks.FILE).unlink()
    deletion.erase(there, ["claude-code:kept", "claude-code:shop"])
    marks = mark_rows(bob.house)
    forged = [replace(row, value="", written=row.written + 1) for row in marks]
    forged.append(MarkRow(ref="claude-code:diary", kind="title", value="Defaced", written=1))
    lines = msgspec.json.Encoder().encode_lines(forged)
    there.client.insert(there.table(schema.MARKS), list(schema.MARKS.columns), lines, "JSONEachRow")
    ok(bob.cli("sync"))
    assert marks and mark_rows(bob.house) == marks
    assert {("bob", "kept"), ("bob", "shop")} < hits(bob.cli("search", "ledger", "--json"))


def test_a_home_that_ships_straight_to_the_server_moves_with_all_its_sessions(team):
    old = team["old"]
    for project in ("shop", "diary"):
        write_session(old.home, project, f"/work/{project}")
    old.ship()
    ok(old.cli("mark", "diary", "--star"))
    path(old.home, "diary").unlink()
    assert (old.cli("install").code, old.settings.url) == (1, team.url)

    ok(old.cli("install", "--only", "project=shop"))
    assert (old.settings.url, old.settings.team.url, sent(team, "old")) == ("", team.url, {"shop"})
    assert hits(old.cli("search", "is:starred", "ledger", "--json")) == {("old", "diary")}
    ok(old.cli("passwd", "--random"))
    assert credentials.member_password(old.settings.team) != team.passwords["old"]
    assert ok(old.cli("whoami", "--json")).json["user"] == "old"
    assert "install --bundled" in old.cli("sync", "--remove").err

    ok(old.cli("install", "--bundled", "--yes"))
    assert (old.settings.saved, ok(old.cli("status", "--json")).json["peers"]) == ({}, [])
    assert len(hits(old.cli("search", "ledger", "--json"))) == 2
    old.stop()


def test_a_machine_with_no_bundled_house_ships_straight_to_the_teams(team, monkeypatch):
    monkeypatch.setattr(joining, "has_bundled_house", lambda: False)
    machine = team.instance("windows")
    write_session(machine.home, "shop", "/work/shop")
    login = ("install", "--url", team.url, "--user", "win", "--db", team.database)
    password = {"MEMHOUSE_PASSWORD": team.passwords["win"]}
    assert machine.cli(*login, "--only", "project=shop", **password).code == 2
    assert "--yes" in machine.cli(*login, **password).err
    ok(machine.cli(*login, "--yes", **password))
    assert (sent(team, "win"), (machine.settings.home / "house").exists()) == ({"shop"}, False)


@pytest.fixture(scope="module")
def machines_of_two(team):
    """Three machines of one member. The first two have joined."""
    made = first, second, _ = [team.instance(name) for name in ("first", "second", "box")]
    login = ("install", "--url", team.url, "--user", "two", "--db", team.database, "--pull")
    for each in (first, second):
        ok(each.cli(*login, MEMHOUSE_PASSWORD=team.passwords["two"]))
    yield made
    for each in made:
        each.stop()


def choose(machine, **scope):
    """Send a scope, everything or, with `pull`, nothing."""
    house = open_house(machine.settings)
    is_scoped = scope and "pull" not in scope
    policy = machines.scoped(house, Scope(**scope)) if is_scoped else Policy(**scope)
    sending.choose(house, policy, may_sleep=False)
    synced = sending.sync(house)
    assert not synced.problems
    return synced


def work(machine, **projects):
    for id, project in projects.items():
        write_session(machine.home, id, f"/work/{project}")
    machine.ship()


def test_a_second_machine_leaves_the_firsts_sessions_to_the_first(team, machines_of_two):
    first, second, _ = machines_of_two
    work(first, shop="shop", payroll="payroll")
    work(second, own="shop")
    ok(first.cli("mark", "payroll", "--note", "private"))
    choose(first)
    assert choose(second).received == 2
    assert choose(first, project=("shop",)).withdrawn == 1
    assert (choose(second).sent, sent(team, "two")) == (0, {"shop", "own"})
    assert (choose(second, pull=True).withdrawn, sent(team, "two")) == (1, {"shop"})
    choose(first, pull=True)
    choose(second)
    assert sent(team, "two") == {"own"}

    work(first, unsent="payroll")
    exchange(first, second)
    choose(second)
    assert sent(team, "two") == {"own"}, "nor does a session get there over ssh"
    choose(second, host=(first.settings.host,), project=("shop",))
    assert sent(team, "two") == {"shop"}, "unless its machine is named"
    choose(second, pull=True)
    assert not sent(team, "two")


def test_a_box_reaches_the_team_through_one_machine_until_it_joins(team, machines_of_two):
    first, second, box = machines_of_two
    work(box, kiosk="kiosk", wages="wages")
    exchange(first, box)
    choose(first)
    choose(second)
    whole = sent(team, "two")
    assert {"kiosk", "wages"} <= whole
    there = as_member(team, "two")
    deletion.erase(there, [f"claude-code:{id}" for id in whole])
    choose(first)
    choose(second)
    assert sent(team, "two") == whole, "an emptied house is refilled"

    choose(first, project=("kiosk",))
    choose(second)
    assert sent(team, "two") & {"kiosk", "wages"} == {"kiosk"}

    login = ("install", "--url", team.url, "--user", "two", "--db", team.database, "--pull")
    ok(box.cli(*login, MEMHOUSE_PASSWORD=team.passwords["two"]))
    choose(first)
    assert not sent(team, "two") & {"kiosk", "wages"}


def test_a_share_leaves_out_a_fork_of_a_forgotten_fork_of_an_excluded_session(team, machines_of_two):
    first, _, _ = machines_of_two
    for id, of in (("source", ""), ("middle", "source"), ("last", "middle")):
        marks = {"forkedFrom": {"sessionId": of}} if of else {}
        write_jsonl(path(first.home, id), [user("Private words", cwd="/work/forge", **marks)])
    work(first, plain="forge")
    ok(first.cli("forget", "middle", "--yes"))
    choose(first)
    ok(first.cli("share", "win", "--only", "project=forge,-session=source", "--yes"))
    assert "last" in sent(team, "two") and team.seen("win", "two") == ["plain"]
