"""Review of one branch, which several sessions and a person worked on."""

import re
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt

from memhouse_tui.connection import Connection
from memhouse_tui.mcp.provenance import HistoryTools
from tests.support.app import using
from tests.support.editing import Repo, Script
from tests.support.instance import Instance
from tests.support.readers import write_jsonl

LIMIT = "CHECKOUT_TIMEOUT_SECONDS = 30  # the gateway gives up at 35\n"
RAISED = "CHECKOUT_TIMEOUT_SECONDS = 120  # slow terminals need it\n"
RETRY = "def with_retries(work, attempts=3):\n    return retry(work, attempts, backoff=BACKOFF_SECONDS)\n"
BY_HAND = "WAREHOUSE_LIMIT = 50  # agreed on the telephone\n"
TAX = "def sales_tax(order):\n    return round(order.subtotal * RATES[order.region], 2)\n"
LOG = "log = getLogger('shop.checkout')\n"
DRAFT = "BANNER_TEXT = 'Spring sale starts on Monday'\n"
FINAL = "BANNER_TEXT = 'Spring sale starts on Friday'\n"
CAUSE = "`with_retries` backs off because the gateway drops bursts of requests."
DAYS = {
    name: f"2026-03-0{day}"
    for day, name in enumerate(("earlier0", "retries0", "taxes000", "logging0", "banner00"), 1)
}
HOSTILE = "Tax @everyone <img src=x> [a](http://evil.example) fixes #12, password, I think Maple2024x"


@pytest.fixture(scope="module")
def world(tmp_path_factory, server):
    login = server.login()
    ada = Instance(tmp_path_factory.mktemp("review"), **login)
    repo = Repo(ada.home / "shop")
    here = repo.folder
    scripts = {name: Script(name, here, day) for name, day in DAYS.items()}

    scripts["earlier0"].ask("Keep the timeout under the gateway's").write("limits.py", LIMIT)
    repo.commit("Limit", "2026-03-01T11:00:00Z", limits=LIMIT, old="def unused():\n    pass\n")
    repo.git("switch", "-qc", "retries")

    main = scripts["retries0"].ask("What is wrong with checkout?")
    main.say("1. No retries\n2. No logging\n3. A short timeout").ask("do 1 and 3").run("pytest", "3 passed")
    main.say(CAUSE).say("Now write the file:").write("retry.py", RETRY).edit("limits.py", LIMIT, RAISED)
    main.run("git rm old.py").run("pytest | tail -1", "1 failed").run("pytest -x | tail -1", "4 passed")
    main.run("git commit -am Retry", "[retries 1234abc] Retry").say("Done.")
    repo.git("rm", "-q", "old.py")
    repo.commit("Retry", "2026-03-02T10:11:30Z", retry=RETRY + BY_HAND, limits=RAISED)
    main.ask("Now other work").write("other.py", "UNRELATED_EXPERIMENT = True\n").run("pytest", error=True)

    tax = scripts["taxes000"].ask(f"{HOSTILE} in {ada.home}/notes/rates.txt").write("tax.py", TAX)
    tax.write("banner.py", DRAFT).run("pytest", "1 failed", error=True).run("ruff check")
    repo.commit("Tax", "2026-03-03T11:00:00Z", tax=TAX, banner=DRAFT)

    parent = scripts["logging0"].ask("Add logging").write("log.py", LOG).say("I will have it tested.")
    task = Script("task0000", here, DAYS["logging0"]).ask("Test it").say("Yes.").run("make test")
    side = [record | {"isSidechain": True, "agentId": "a1b2c3d"} for record in task.records]
    write_jsonl(ada.home / f".claude/projects/-src-shop/{parent.id}/subagents/agent-a1b2c3d.jsonl", side)
    repo.commit("Log", "2026-03-04T11:00:00Z", log=LOG)

    scripts["banner00"].ask("It starts on Friday").edit("banner.py", DRAFT, FINAL).run("cd web && npm test")
    repo.put("banner.py", FINAL)
    repo.put("notes.txt", "ring the bank\n")

    for script in scripts.values():
        script.save(ada)
    ada.ship()
    yield SimpleNamespace(ada=ada, repo=repo)
    ada.stop()
    server.drop(login)


@pytest.fixture
def review(world, monkeypatch):
    monkeypatch.chdir(world.repo.folder)
    return lambda *arguments: world.ada.cli("review", *arguments)


def told(found):
    return [
        (hunk["path"], hunk["first"], hunk["last"], hunk["ref"] and hunk["ref"][12:20], hunk["checked"])
        for hunk in found["hunks"]
    ]


def test_each_hunk_has_its_session_ask_reason_checks_and_what_it_replaces(review):
    found = review("--json").json
    assert told(found) == [
        ("banner.py", 1, 1, "banner00", "none"),
        ("limits.py", 1, 1, "retries0", "passed"),
        ("log.py", 1, 1, "logging0", "passed"),
        ("notes.txt", 1, 1, None, "none"),
        ("old.py", 1, 1, "retries0", "passed"),
        ("retry.py", 1, 2, "retries0", "passed"),
        ("retry.py", 3, 3, None, "none"),
        ("tax.py", 1, 2, "taxes000", "failed"),
    ]
    banner, limit, *_, retry, _, _ = found["hunks"]
    assert retry["ask"] == "do 1 and 3\n1. No retries\n3. A short timeout"
    assert (retry["reason"], retry["seq"], retry["replaces"]) == (CAUSE, 7, [])
    assert [(check["command"], check["outcome"]) for check in retry["checks"]] == [("pytest -x", "passed")]
    assert [one["ask"] for one in limit["replaces"]] == ["Keep the timeout under the gateway's"]
    assert [one["ref"][12:20] for one in banner["replaces"]] == ["taxes000"], "within the branch"
    assert (banner["commit"], retry["commit"]) == (None, found["commits"][0]["hash"])
    assert [one["ref"][12:20] for one in found["sessions"]] == [
        "retries0",
        "taxes000",
        "logging0",
        "banner00",
    ]


def test_time_and_cost_are_those_of_the_turns_involved(review, world):
    [session] = review("HEAD~2", "--json").json["sessions"]
    whole = world.ada.cli("stats", "--since", "2026-03-02", "--until", "2026-03-02", "--json").json[
        "cost_usd"
    ]
    assert (session["turns_involved"], session["active_seconds"]) == ([2], 600)
    assert session["cost_usd"] == pytest.approx(whole * 10 / 13, rel=1e-3)


def test_the_summary_comes_first(review):
    out = review().out
    order = ["1. do 1 and 3", "Needs a look", "failed: pytest", "no check seen", "overwrites", "no session"]
    places = [out.index(words) for words in (*order, "4 turns in 4 sessions", f"why: {CAUSE}")]
    assert places == sorted(places) and "untested" not in out


def test_a_range_a_branch_a_merge_and_a_squash_agree(review, world):
    expected = told(review("main..retries", "--json").json)
    assert ("banner.py", 1, 1, "taxes000", "failed") in expected and len(expected) == 7
    assert told(review("retries", "--json").json) == expected
    git = world.repo.git
    for parents in (("-p", "main"), ("-p", "main", "-p", "retries")):
        made = git("commit-tree", *parents, "-m", "All of it", "retries^{tree}", at="2026-03-20T10:00:00Z")
        assert told(review(made, "--json").json) == expected
    hits = world.ada.cli("blame", "main..retries", "--json").json["hits"]
    assert [hit["ref"][12:20] for hit in hits] == ["retries0", "taxes000", "logging0"]


def test_to_move_an_old_line_by_hand_is_not_its_authors_work(review, world):
    def commit(text, at, *parents):
        blob = git("hash-object", "-w", "--stdin", input=text)
        tree = git("mktree", input=f"100644 blob {blob}\tlimits.py\n")
        return git("commit-tree", *parents, "-m", "By hand", tree, at=at)

    git = world.repo.git
    before = commit(LIMIT + TAX, "2026-04-01T10:00:00Z")
    moved = commit(TAX + LIMIT + BY_HAND, "2026-04-02T10:00:00Z", "-p", before)
    assert {hunk["ref"] for hunk in review(moved, "--json").json["hunks"]} == {None}


def test_a_description_is_safe_to_post(review, world):
    text = review("--markdown").out
    assert "- **do 1 and 3** (`limits.py`, `old.py`, `retry.py`)\n  - 1\\. No retries\n" in text
    assert CAUSE in text and "- Failed: `pytest`" in text and "…/rates.txt" in text
    assert "- Not from a recorded session: 2 lines in `notes.txt`, `retry.py`" in text
    assert str(world.ada.home) not in text and "Maple2024x" not in text
    assert "@everyone" not in text and "#12" not in text
    assert set(re.findall(r"<(\w+)", MarkdownIt().render(text))) == {"h2", "ul", "li", "strong", "code"}


def test_what_cannot_be_reviewed_says_why(review, world, monkeypatch, tmp_path):
    assert "There is no commit nowhere" in review("main..nowhere").err
    assert "Nothing to review" in review("retries..main").err
    monkeypatch.setattr("memhouse_engine.provenance.blame.ranges.MAX_LINES", 5)
    assert "changes over 5 lines" in review().err
    monkeypatch.setattr("memhouse_engine.provenance.blame.ranges.MAX_COMMITS", 2)
    assert "has over 2 commits" in review().err
    monkeypatch.chdir(tmp_path)
    assert "is not in a git repository" in review().err


def test_a_repository_with_no_commit_has_only_uncommitted_work(world, tmp_path, monkeypatch):
    repo = Repo(tmp_path / "new")
    repo.put("a b.txt", "hello\n")
    repo.put("logo.png", b"\x89PNG\0")
    repo.git("add", "a b.txt")
    monkeypatch.chdir(repo.folder)
    assert [hunk[0] for hunk in told(world.ada.cli("review", "--json").json)] == ["a b.txt", "logo.png"]


def test_a_file_that_a_partial_clone_lacks_is_listed_with_the_rest(world, tmp_path, monkeypatch):
    repo = Repo(tmp_path / "partial")
    repo.commit("First", "2026-03-01T11:00:00Z", large="A = 1\n", small="B = 1\n")
    blob = repo.git("rev-parse", "HEAD:large.py")
    repo.commit("Second", "2026-03-01T12:00:00Z", large="A = 2\n", small="B = 2\n")
    (repo.folder / ".git/objects" / blob[:2] / blob[2:]).unlink()
    monkeypatch.chdir(repo.folder)
    hunks = world.ada.cli("review", "HEAD", "--json").json["hunks"]
    assert [(hunk["path"], hunk["added"]) for hunk in hunks] == [("large.py", 0), ("small.py", 1)]


def test_an_agent_gets_it_quoted(world):
    answer = HistoryTools(Connection(world.ada.settings, world.repo.folder)).review()
    assert ">   1. do 1 and 3" in answer and f"> why: {CAUSE}" in answer and "checked=failed" in answer


async def test_the_pane_goes_from_look_to_look_and_into_the_conversation(world):
    async with using(world.ada, folder=world.repo.folder) as user:
        await user.press("ctrl+d")
        await user.sees("1. do 1 and 3")
        await user.press("y")
        assert user.app.clipboard.startswith("## Changes")
        await user.press("n", "n")
        assert "replaces: “Keep the timeout" in user.text and "+CHECKOUT_TIMEOUT_SECONDS = 120" in user.text
        await user.press("n", "n", "n")
        assert "failed: pytest" in user.text
        await user.press("f2", "ctrl+d", "n")
        await user.sees("No further hunk needs a look.")
        await user.press("enter")
        await user.sees("│ +def sales_tax(order):")
        await user.press("q", "o", *"retries..main", "enter")
        await user.sees("Nothing to review")
