"""A share gives what its owner saw in the preview, whatever is shipped later."""

import pytest

from memhouse_engine.house import plan, schema
from memhouse_engine.house.plan import Account, Share
from memhouse_engine.house.scope import Scope, Selection
from memhouse_engine.ingest import lineage
from memhouse_engine.teams import members, pinning, shares
from memhouse_engine.teams.scope_parser import parse_scope
from tests.fixtures import codex
from tests.fixtures.claude_code import append, assistant, call, path, user
from tests.ship.test_repositories import clone, git
from tests.support.app import using
from tests.support.readers import write_jsonl
from tests.support.team import ON_A_SERVER, Team
from tests.teams.sessions import ok

SCOPES = {
    "pia": "project=shop",
    "flo": "folder=~/work",
    "nop": "-project=payroll,bonus",
    "nod": "-folder=~/hr,~/work/shop/private,~/work/shop/layoffs2026",
    "xan": "-session=secret",
    "sam": "session=plain,drifts",
}
FINAL = " FINAL" * ON_A_SERVER  # The gate adds it by itself.
STAYED = {"plain", "secret", "edited", "private", "renamed", "fork", "fork2", "copy", "plain-fork"}
MASKED = {"redacted", "masked"}
WENT = {"moved", "read", "drifts", "delegated", "rollout", "bonus"}


def session(home, id, folder, *more, **marks):
    where = {"cwd": str(folder), **marks}
    write_jsonl(path(home, id), [user(f"About {id}", **where), assistant("Done.", **where), *more])


def fork(home, id, folder, of):
    session(home, id, folder, forkedFrom={"sessionId": of}, sessionId=id)


def rollout(home, id, folder, **meta):
    lines = [codex.meta(id, cwd=str(folder), **meta), codex.user(f"About {id}"), codex.assistant("Done.")]
    write_jsonl(home / f".codex/sessions/2026/03/01/rollout-2026-03-01T10-00-00-{id}.jsonl", lines)


@pytest.fixture(scope="module")
def team(tmp_path_factory, _away_from_the_real_home):
    made = Team(tmp_path_factory.mktemp("previewed"), *SCOPES)
    yield made
    made.stop()


@pytest.fixture(scope="module")
def previews(team):
    ada = team.ada
    home = ada.home
    shop = clone(home / "work/shop", "https://github.com/acme/shop")
    blog = clone(home / "work/blog")
    payroll = clone(home / "hr/payroll")
    for id in ("plain", "secret", "drifts", "delegated"):
        session(home, id, shop)
    session(home, "edited", shop, user("regretted", cwd=str(shop)), assistant("regretted", cwd=str(shop)))
    session(home, "moved", shop, user("Now the salaries", cwd=str(payroll)))
    session(home, "read", shop, call("c1", f"cat {payroll}/salaries.csv", cwd=str(shop)))
    session(home, "blogged", shop, call("c2", f"cat {blog}/post.md", cwd=str(shop)))
    session(home, "private", shop, call("c3", f"cat {shop}/private/plans.md", cwd=str(shop)))
    session(home, "redacted", shop, call("c4", f"cat {shop}/layoffs2026/a.md", cwd=str(shop)))
    rollout(home, codex.FIRST, shop, git={"repository_url": "https://github.com/acme/shop"})
    ada.ship()
    catalog = ada.cached.catalog()
    made = {
        name: shares.propose(ada.house, name, parse_scope([only], catalog, home))
        for name, only in SCOPES.items()
    }
    team.admin.set_group("staff", ["xan"])
    team.share(Share("ada", "@staff", Scope()), *(proposal.share for proposal in made.values()))

    ok(ada.cli("redact", "--yes", input="layoffs2026"))
    session(home, "masked", shop, call("c5", f"cat {shop}/layoffs2026/b.md", cwd=str(shop)))
    session(home, "namesake", clone(home / "clients/shop", "https://github.com/other/shop"))
    git(home, "clone", shop, "work/store")
    session(home, "renamed", home / "work/store")
    session(home, "bonus", shop, user("And these", cwd=str(clone(home / "hr/bonus"))))
    append(path(home, "drifts"), [user("Now the salaries", cwd=str(payroll))])
    helper = path(home, "delegated").with_suffix("") / "subagents/agent-a1b2c3d.jsonl"
    write_jsonl(helper, [user("Look there", cwd=str(payroll), isSidechain=True, agentId="a1b2c3d")])
    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": codex.FIRST, "depth": 1}}}
    rollout(home, codex.HELPER, payroll, source=spawned)
    edited = path(home, "edited")
    trimmed = path(home, "plain").read_text()
    append(path(home, "plain"), [assistant("retracted", cwd=str(shop))])
    edited.write_text("".join(edited.read_text().splitlines(keepends=True)[:3]))
    append(edited, [assistant("reworded", cwd=str(shop))])
    ada.ship()
    edited.write_text("".join(edited.read_text().splitlines(keepends=True)[:2]))
    path(home, "plain").write_text(trimmed)
    fork(home, "plain-fork", shop, of="plain")
    fork(home, "fork2", shop, of="fork")
    ada.ship()
    fork(home, "fork", shop, of="secret")
    path(home, "copy").write_text(path(home, "secret").read_text())  # As Claude Code 2.1.226 forks.
    append(path(home, "copy"), [user("Another way", cwd=str(shop))])
    ada.ship()
    return made


def families(team, reader):
    """Name the sessions that a reader gets any row of, in any table."""
    found = set()
    for table in plan.SHARED:
        found.update(team.rows(reader, f"SELECT DISTINCT family FROM {team.table('ada', table)}{FINAL}"))
    return {"rollout" if ref.startswith("codex") else ref.removeprefix("claude-code:") for ref in found}


@pytest.mark.parametrize(
    ("reader", "expected"),
    [
        ("pia", STAYED | MASKED),
        ("flo", STAYED | MASKED | {"blogged"}),
        ("nop", STAYED | {"blogged", "namesake"}),
        ("nod", STAYED - {"private"} | {"blogged", "namesake"}),
        ("xan", STAYED - {"secret", "fork", "fork2", "copy"} | WENT | MASKED | {"blogged", "namesake"}),
        ("sam", {"plain"}),
    ],
)
def test_what_each_reader_gets(team, previews, reader, expected):
    assert families(team, reader) == expected


def test_the_preview_names_the_repositories_and_the_sessions_that_went_elsewhere(team, previews):
    def left_out(reader):
        return sorted(each.ref.removeprefix("claude-code:") for each in previews[reader].elsewhere)

    assert left_out("pia") == ["blogged", "moved", "read"]
    assert left_out("flo") == left_out("nop") == ["moved", "read"]
    said = "\n".join(previews["pia"].describe())
    assert "  github.com/acme/shop\n" in said
    assert "Left out, because they also worked outside the scope:" in said
    again = team.ada.cli("share", "xan", "--only", SCOPES["xan"], "--dry-run", "--json").json
    assert {each["ref"].removeprefix("claude-code:") for each in again["forks"]} == {"fork", "fork2", "copy"}


def test_a_reader_gets_no_earlier_version(team, previews):
    assert team.ada.found("regretted", earlier=True) == ["edited"]
    assert team["pia"].found("regretted", earlier=True) == []
    for table in plan.SHARED:
        stored = str(team.rows("pia", f"SELECT * FROM {team.table('ada', table)}"))
        assert [word for word in ("regretted", "reworded", "retracted") if word in stored] == [], table.suffix


def test_a_share_that_keeps_its_names_does_not_widen_to_a_renamed_clone(team, previews):
    share = pinning.pinned(team.ada.house, Share("ada", "pia", Scope(project=("store",))), same_names=True)
    sql = f"SELECT native_id FROM {team.table('ada', schema.SESSIONS)} FINAL WHERE {share.inclusion()}"
    assert team.rows("ada", sql) == ["renamed"]


def test_a_misspelt_exclusion_is_refused(team, previews):
    for only, meant in (("-project=shpo", "shop"), ("-folder=~/wrok", "work")):
        ran = team.ada.cli("share", "pia", "--only", only, "--yes")
        assert (ran.code, f"Did you mean {meant}?" in ran.err) == (2, True)


def test_a_fork_or_a_parent_is_not_shown_before_its_relatives_are_known(team, previews, monkeypatch):
    home = team.ada.home
    before = {reader: families(team, reader) for reader in ("xan", "pia")}
    late = path(home, "late-copy")
    late.write_text(path(home, "secret").read_text())
    rollout(home, codex.SECOND, home / "work/shop")
    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": codex.SECOND, "depth": 1}}}
    rollout(home, codex.HELPER[:-4] + "ffff", home / "hr/payroll", source=spawned)
    with monkeypatch.context() as patch:
        patch.setattr(lineage, "link", lambda *_: None)  # As if the pass were killed there.
        team.ada.ship()
    assert {reader: families(team, reader) for reader in before} == before
    team.ada.ship()
    assert families(team, "xan") == before["xan"]
    assert families(team, "pia") == before["pia"] | {"late-copy"}


def test_a_revoke_gives_the_reader_nothing_more(team, previews):
    before = families(team, "xan")
    assert "@staff" in ok(team.ada.cli("share", "xan", "--revoke")).out
    assert families(team, "xan") == before
    assert "WIDENS" in team.ada.cli("share", "xan", "--dry-run").out
    assert list(team.admin.faults(team.ada.settings)) == [], "every row policy is known for ours"


async def test_a_paused_share_gives_nothing_until_it_is_confirmed(team, previews):
    team.share(
        *(Share("ada", name, Scope(session=("claude-code:plain",)), paused=True) for name in ("sam", "flo"))
    )
    sql = f"SELECT native_id FROM {team.table('ada', schema.SESSIONS)} FINAL"
    for reader in ("sam", "flo"):
        assert team.denied(reader, sql) or team.rows(reader, sql) == []
    assert "share sam --resume" in team.ada.cli("share", "--list").out
    ok(team.ada.cli("share", "sam", "--resume", "--yes"))
    assert team.rows("sam", sql) == ["plain"]
    async with using(team.ada, "Sharing") as owner:
        await owner.sees("A paused share gives nothing")
        await owner.press("down", "enter")
        await owner.sees("flo will read 1 of")
        await owner.press("y")
        await owner.sees("flo now reads 1 session.")
    assert team.rows("flo", sql) == ["plain"]


def readmit(team, name):
    team.admin.remove(name)
    team.admin.add(Account(name, plan.digest_of(team.passwords[name])))


async def test_an_exclusion_outlasts_its_share_and_its_readers_login_until_it_is_lifted(team, previews):
    ada = team.ada
    for _ in range(2):
        revoked = ok(ada.cli("share", "nop", "--revoke")).out
    readmit(team, "nod")
    team.admin.set_group("staff", ["nop", "nod"])
    assert [families(team, reader) & {"plain", "moved"} for reader in ("nop", "nod")] == [{"plain"}] * 2
    assert "share nop --lift" in revoked
    assert list(team.admin.faults(ada.settings)) == []

    assert "@staff" in ada.cli("share", "nop", "--lift").err, "it asks first"
    row = [share.reader for share in shares.given(ada.house)].index("nop")
    async with using(ada, "Sharing") as owner:
        await owner.sees("revoked")
        await owner.press(*["down"] * row, "d")
        await owner.sees("nop is kept from project=payroll")
        await owner.press("y")
        await owner.sees("The exclusions for nop are lifted.")
    assert "moved" in families(team, "nop")
    assert ada.cli("share", "pia", "--lift", "--yes").code == 1, "that share has not ended"
    team.admin.remove("nod")
    assert "share nod --lift" in ok(ada.cli("share", "--list")).out
    ok(ada.cli("share", "nod", "--lift", "--yes"))
    assert "nod" not in ok(ada.cli("share", "--list")).out.split()


def test_an_exclusion_outlasts_its_owners_login_but_not_their_tables(team, previews):
    sam = team["sam"]
    for id in ("open", "shut"):
        session(sam.home, id, sam.home)
    sam.ship()
    team.share(Share("sam", "nop", Scope(without=Selection(session=("claude-code:shut",)))))
    readmit(team, "sam")
    team.admin.set_group("staff", ["nop"])
    team.share(Share("sam", "@staff", Scope()))
    assert team.seen("nop", "sam") == ["open"]
    members.purge_member(team.ada.settings, team.admin, "sam")
    assert "sam" not in {share.owner for share in team.admin.shares()}
