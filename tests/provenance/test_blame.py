"""Blame against one house, whose sessions worked in a repository with a history."""

import json
import os
from types import SimpleNamespace

import pytest

from memhouse_engine.provenance.blame import targets
from memhouse_engine.query.sessions.catalog import CachedHouse
from tests.fixtures import claude_code as claude
from tests.support.editing import Repo, Script
from tests.support.instance import Instance
from tests.support.readers import write, write_jsonl

POOL = """\
def acquire(pool, seconds):
    connection = pool.take(timeout=seconds)
    if connection is None:
        raise PoolTimeout(f"no connection within {seconds} s")
    return connection
"""
RETRY = """\
def with_retries(work, attempts=3):
    for attempt in range(attempts):
        with suppress(PoolTimeout):
            return work()
    options = {
        "give_up_after": attempts,
    }
"""
TAX = "def sales_tax(order):\n    return round(order.subtotal * RATES[order.region], 2)\n"
SHIP = "def shipping_cost(parcel):\n    return BASE_FEE + parcel.kilograms * FEE_PER_KILOGRAM\n"
STOCK = "def in_stock(warehouse, sku):\n    return warehouse.shelves.get(sku, 0) > RESERVED_FOR_RETURNS\n"
COUPON = "def discount(coupon, order):\n    return min(coupon.amount, order.subtotal // HALF)\n"
BY_HAND = "WAREHOUSE_LIMIT = 50  # agreed on the telephone\n"
ERRAND = "remind('water the plants')\n"
REJECTED = "MAXIMUM_DISCOUNT_PERCENT = 35\n"
QUOTE = """\
function quotePrice(customer, basket, region) {
  if (basket.isEmpty) return fallback('no items');
  return total(basket, region)
}
"""
FORMATTED = """\
function quotePrice(
  customer,
  basket,
  region,
)
{
  if (basket.isEmpty) {
    return fallback("no items");
  }
  return total(basket, region);
}
"""
HEADER = "from collections.abc import Iterable, Iterator\nfrom dataclasses import dataclass, field\n"
REFUND = "def refund(order, amount):\n    return gateway.credit(order.payment_reference, amount)\n"
ENTRY = "if __name__ == '__main__':\n    raise SystemExit(main(sys.argv))\n"
CACHE = "prices = LeastRecentlyUsed(capacity=CATALOGUE_SIZE)\n"
ARRANGE = "    basket = basket_with(items=THREE_BOOKS)\n"
OLD_TESTS = f"def test_total():\n{ARRANGE}    assert basket.total == 30\n"
NEW_TESTS = f"{OLD_TESTS}\ndef test_weight():\n{ARRANGE}    assert basket.grams == 900\n"
LOOKUP = "owner = accounts.find(order.customer_id, include_archived=True)\n"
WRAPPED = "owner = accounts.find(\n    order.customer_id,\n    include_archived=True,\n)\n"
GUARD = "if order.is_cancelled_or_refunded:\n"
NOTICE = "notify(owner, subject='Your order has shipped')\n"
SET_UP = "repo = open_repository(folder)\nstage_everything(repo)\n{}\npush_branch(repo)\nfetch_origin(repo)\n"
PUSH_EACH = """\
for pr in 21 22; do
  echo "PR #$pr"; git switch -q "topic-$pr"; make locks; git commit -qa --amend --no-edit; git push -qf
done"""
MIRRORS = ["use_mirror('https://eu.example.com')", "use_mirror('https://us.example.com')"]


def rate_edit(folder, number):
    """Every other one is to a file of the same name in another folder, so that each is a change."""
    path = f"{folder}/{'old/' * (number % 2)}rates.py"
    return {
        "file_path": path,
        "old_string": "# rates\n",
        "new_string": f"RATE_{number} = rate_for({number})\n",
    }


@pytest.fixture(scope="module")
def world(tmp_path_factory, server):
    login = server.login()
    ada = Instance(tmp_path_factory.mktemp("blame"), **login)
    repo = Repo(ada.home / "shop")
    here = repo.folder
    commits = {}

    author = Script("author00", here).ask("Stop the hangs in checkout").say("A timeout will surface them.")
    author.write("pool.py", POOL).say("It now fails loudly.")
    author.ask("yes").edit("pool.py", "    return connection\n", f"    return connection\n\n\n{RETRY}")
    commits["by a person"] = repo.commit("Time out", "2026-03-02T11:00:00Z", pool=f"{POOL}\n\n{RETRY}")
    commits["by hand"] = repo.commit("Limit", "2026-03-02T11:30:00Z", pool=f"{BY_HAND}{POOL}\n\n{RETRY}")

    reviewer = Script("reviewer", here, "2026-03-03").ask("Review it").read("pool.py", BY_HAND + POOL)
    reviewer.run("git log -p", f"{commits['by hand']} Limit\n+{BY_HAND}").say(f"Fine:\n```\n{POOL}```")
    reviewer.write("pool.py", f"{BY_HAND}{POOL}\n\n{RETRY}")
    reviewer.write("limits.py", REJECTED, output="The user doesn't want to proceed", error=True)
    reviewer.write("limits.py", REJECTED, output=None)
    repo.put("limits.py", REJECTED)

    remote = Script("remote00", "/Users/ada/code/webshop", "2026-03-04").ask("Add tax").write("tax.py", TAX)
    repo.commit("Tax", "2026-03-04T11:00:00Z", tax=TAX)
    repo.git("mv", "tax.py", "duties.py")
    indented = "class Duties:\n" + "".join(f"\t{line}\n" for line in TAX.splitlines())
    repo.commit("Rename and indent", "2026-03-04T12:00:00Z", duties=indented)

    worker = Script("worker00", here / ".worktrees/fees", "2026-03-05").ask("Add fees").write("fees.py", SHIP)
    commits["by an agent"] = repo.commit("Charge for shipping", "2026-03-05T10:03:00Z", fees=SHIP)
    committer = Script("commiter", here, "2026-03-05").ask("Commit it").say("Yes.")
    committer.run("git commit -m 'Charge for shipping'", "[fees 1234abc] Charge for shipping")
    committer.run("git commit -m Other", "[fees 1234fed] Other")

    first = Script("first000", here, "2026-03-06").ask("Stock").write("mixed.py", f"{STOCK}\n{COUPON}")
    mover = Script("mover000", here, "2026-03-07").ask("Split it").edit("mixed.py", COUPON, "")
    mover.run(f"cat >> coupons.py <<'EOF'\n{COUPON}EOF").edit("mixed.py", ", 0)", ", EMPTY)")
    mover.write("config.py", "RETRY_SECONDS = 30\n")
    squashed = STOCK.replace(", 0)", ", EMPTY)")
    commits["squashed"] = repo.commit("A week", "2026-03-20T10:00:00Z", mixed=squashed, coupons=COUPON)

    planner = (
        Script("planner0", here, "2026-03-08").ask("Plan").say("Commit as: Release the spring catalogue")
    )
    planner.call("Bash", {"command": "make release"}, None).call("Bash", {"command": "make tag"}, None)
    commits["drafted"] = repo.commit(
        "Release the spring catalogue", "2026-03-08T10:05:00Z", version="V = 2\n"
    )
    commits["scripted"] = repo.commit("Tag", "2026-03-08T10:04:30Z", version="V = 3\n")
    call = planner.records[-1]["message"]["content"][0]["id"]
    planner.records.append(claude.result(call, commits["scripted"], minute=5, day="2026-03-08"))

    notes = ada.home / "notes"
    outside = (
        Script("outside0", notes).ask("Notes").read("todo.py", BY_HAND).write("todo.py", BY_HAND + ERRAND)
    )
    outside.call("NotebookEdit", {"notebook_path": f"{notes}/a.ipynb", "new_source": 'plot(sales, "weekly")'})
    write(notes / "todo.py", BY_HAND + ERRAND)
    write(notes / "a.ipynb", json.dumps({"source": ['plot(sales, "weekly")']}, indent=1))

    parent = Script("parent00", here, "2026-03-08").ask("Audit the logging").say("I will delegate.")
    task = (
        Script("task0000", here, "2026-03-08").ask("Add a logger").write("log.py", "log = getLogger('shop')")
    )
    side = [record | {"isSidechain": True, "agentId": "a1b2c3d"} for record in task.records]
    write_jsonl(ada.home / f".claude/projects/-src-shop/{parent.id}/subagents/agent-a1b2c3d.jsonl", side)
    repo.put("config.py", "RETRY_SECONDS = 30\n")
    repo.put("log.py", "log = getLogger('shop')\n")

    styler = Script("styled00", here, "2026-03-08").ask("Add a quote").write("quote.js", QUOTE)
    styler.write("headers.py", HEADER).write("gone.py", HEADER)
    formatter = Script("format00", here, "2026-03-09").ask("Format it").edit("quote.js", QUOTE, FORMATTED)
    repo.put("quote.js", FORMATTED)
    repo.put("copied.py", HEADER)
    repo.put("headers.py", HEADER)
    repo.git("add", "copied.py", "headers.py")

    namesake = Repo(ada.home / "work/shop")
    namesake.commit("Theirs", "2026-03-01T10:00:00Z", readme="")
    twin = Script("namesake", namesake.folder, "2026-03-08").ask("Refunds").write("refunds.py", REFUND)
    stranger = Script("stranger", "/Users/eve/shop", "2026-03-08").ask("Start")
    stranger.write("main.py", f"{ENTRY}\n{ERRAND * 9}")
    repo.put("refunds.py", REFUND)
    repo.put("main.py", ENTRY)

    busy = Script("busy0000", here, "2026-03-08").ask("Add rates")
    for number in range(30):
        busy.call("MultiEdit", {"edits": [rate_edit(here, number * 10 + step) for step in range(10)]})
    for number in range(40):
        busy.edit("rates.py", "# rates\n", f"LATE_RATE_{number} = {number}\n")
    repo.put("rates.py", rate_edit(here, 0)["new_string"])

    # The subagent's own file is gone, and the parent's progress lines repeat it.
    lost = Script("lost0000", here, "2026-03-08").ask("Add a cache").write("cache.py", CACHE)
    for agent, records in (("e4f5", lost.records), ("a1b2c3d", task.records)):
        relayed = ({"type": "agent_progress", "agentId": agent, "message": record} for record in records)
        parent.records += [{"type": "progress", "cwd": str(here), "data": data} for data in relayed]
    repo.put("cache.py", CACHE)

    forks = [Script(name, notes, "2026-03-20") for name in ("a-fork00", "z-fork00")]
    for fork in forks:
        fork.records = list(outside.records)
        fork.ask("And more").save(ada)

    site = Repo(ada.home / "site")
    tester = Script("tester00", site.folder, "2026-03-10").ask("Test it").write("tests.py", OLD_TESTS)
    tester.edit("tests.py", "# again\n", ARRANGE)
    site.commit("Test", "2026-03-10T11:00:00Z", tests=OLD_TESTS, mirrors="\n".join([*MIRRORS, ""]))
    site.commit("By hand", "2026-03-15T11:00:00Z", tests=NEW_TESTS)
    swapper = Script("swapper0", site.folder, "2026-03-16").ask("Prefer the nearer mirror")
    swap = f"+{MIRRORS[1]}\n {MIRRORS[0]}\n-{MIRRORS[1]}"
    swapper.run(
        f"apply_patch <<'E'\n*** Begin Patch\n*** Update File: mirrors.py\n@@\n{swap}\n*** End Patch\nE"
    )
    site.commit("Swap", "2026-03-16T11:00:00Z", mirrors="\n".join([*MIRRORS[::-1], ""]))
    tester.on("2026-03-17").run("make locks; git commit -qam 'Refresh the dependency locks'")
    site.commit("Refresh the dependency locks (#12)", "2026-03-19T11:00:00Z", locks="A = 1\n")

    mill = Repo(ada.home / "mill")
    mill.commit("Start", "2026-03-01T11:00:00Z", locks="A = 0\n")
    miller = Script("miller00", mill.folder, "2026-03-10").ask("Notify").edit("owners.py", "# more\n", LOOKUP)
    miller.edit("owners.py", WRAPPED, "").edit("owners.py", "# more\n", WRAPPED).write("notices.py", NOTICE)
    guards = f"log_the_decision(order)\nbegin()\n{GUARD}    refund()\n{GUARD}"
    miller.edit("guards.py", f"{GUARD}log_the_decision(order)\nbegin()\n", guards)
    mill.commit(
        "Notify", "2026-03-10T11:00:00Z", owners=WRAPPED, guards=guards, notices=f"{NOTICE}\n{BY_HAND}"
    )
    miller.edit("cases.py", "# more\n", SET_UP.format("make_commit(repo)"))
    case = f"{TAX}{SET_UP}{SHIP}"
    copier = Script("copier00", mill.folder, "2026-03-11").ask("Add a case")
    copier.edit("cases.py", "# more\n", case.format("head = make_commit(repo)")).save(ada)
    mill.commit("Add a case", "2026-03-11T11:00:00Z", cases=case.format("make_commit(repo)"))
    Script("draft000", mill.folder).ask("Try it").write("totals.py", HEADER + POOL + RETRY).save(ada)
    miller.on("2026-03-11").write("scratch.py", HEADER + POOL + RETRY)
    commits["imports"] = mill.commit("Totals", "2026-03-11T12:00:00Z", totals=HEADER + BY_HAND)
    opener = Script("opener00", mill.folder, "2026-03-11").ask("Update the locks")
    opener.run("git push && gh pr create -b 'After #31'", "https://github.com/ada/mill/pull/20")
    opener.run("gh pr create --fill --repo ada/site", "https://github.com/ada/site/pull/32")
    opener.run("gh pr merge 33 -R ada/site")
    opener.run("git push; sleep 34; gh pr list", "#34 Other").run("gh pr merge 35", "Conflict", error=True)
    pusher = Script("pusher00", mill.folder, "2026-03-12").ask("Mend the open pull requests")
    pusher.run(PUSH_EACH, "PR #21\nPR #22").run("gh pr merge 20 --squash")
    pusher.run("gh pr checkout 36", "Switched to a new branch 'read'")
    pusher.run("gh pr checkout 23", "Switched to a new branch 'bump'")
    pusher.run("make locks; git commit -am Regenerate", "[bump 7654abc] Regenerate")
    pusher.on("2026-03-14").run("gh pr merge 37")
    for number in (20, 22, 23, *range(31, 38)):
        at = "2026-03-13T11:00:00Z"
        commits[number] = mill.commit(f"Bump (#{number})", at, locks=f"A = {number}\n")

    for script in (miller, opener, pusher, tester, swapper, styler, formatter, twin, stranger, busy):
        script.save(ada)
    for script in (author, reviewer, remote, worker, committer, first, mover, outside, planner, parent):
        script.save(ada)
    ada.ship()
    yield SimpleNamespace(ada=ada, repo=repo, commits=commits, notes=notes)
    ada.stop()
    server.drop(login)


@pytest.fixture
def blame(world, monkeypatch):
    monkeypatch.chdir(world.repo.folder)
    return lambda *arguments: world.ada.cli("blame", *arguments)


@pytest.fixture
def who(blame):
    """The names of the sessions that blame gives, in order."""
    return lambda *arguments: [hit["ref"][12:20] for hit in blame(*arguments, "--json").json["hits"]]


def test_a_line_leads_to_its_turn_and_what_was_said(blame, world):
    [hit] = blame("pool.py:3", "--json").json["hits"]
    assert (hit["seq"], hit["turn"], hit["owner"]) == (2, 1, world.ada.house.member)
    assert (hit["prompt"], hit["said"]) == ("Stop the hangs in checkout", "A timeout will surface them.")
    assert (hit["concluded"], hit["how"]) == ("It now fails loudly.", "it wrote the whole file")
    said = blame("pool.py:10:7").out
    assert "turn 2" in said and "earlier: Stop the hangs" in said and "prompt: yes" in said


@pytest.mark.parametrize(
    ("target", "authors"),
    [
        pytest.param("pool.py:2-15", ["author00"], id="not its reader or who wrote the file again"),
        pytest.param("pool.py:1", [], id="typed by hand"),
        pytest.param("pool.py:15", ["author00"], id="a brace"),
        pytest.param("limits.py:1", [], id="rejected or never answered"),
        pytest.param("duties.py:3", ["remote00"], id="another machine, renamed and indented"),
        pytest.param("duties.py:1", [], id="typed around it"),
        pytest.param("fees.py:2", ["worker00"], id="a worktree"),
        pytest.param("coupons.py:1-2", ["first000"], id="moved by another session"),
        pytest.param("mixed.py:1", ["first000"], id="squashed"),
        pytest.param("mixed.py:2", ["mover000"], id="a part of a line"),
        pytest.param("config.py:1", ["mover000"], id="not committed"),
        pytest.param("../notes/todo.py:2", ["outside0"], id="outside git, and not its forks"),
        pytest.param("~/notes/todo.py:1", [], id="kept by a session that had read it"),
        pytest.param("../notes/a.ipynb:3", ["outside0"], id="a notebook"),
        pytest.param("quote.js", ["styled00", "format00"], id="reformatted"),
        pytest.param("copied.py:1", [], id="imports that other files have"),
        pytest.param("refunds.py:2", [], id="another repository of the same name"),
        pytest.param("main.py:1-2", [], id="boilerplate in an unidentified folder of the same name"),
        pytest.param("rates.py:1", ["busy0000"], id="the first of many edits"),
        pytest.param("cache.py:1", ["parent00"], id="a subagent that is only in progress lines"),
        pytest.param("../site/tests.py:2", ["tester00"], id="boilerplate"),
        pytest.param("../site/tests.py:4-7", [], id="the same boilerplate, days later"),
        pytest.param("../mill/owners.py:2", ["miller00"], id="formatted, then moved by its author"),
        pytest.param("../mill/guards.py:5", ["miller00"], id="moved and repeated"),
        pytest.param("../mill/notices.py:2", [], id="a blank line above one typed by hand"),
        pytest.param("../mill/cases.py:5", [], id="amended by hand into another session's boilerplate"),
        pytest.param("pool.py", ["author00", "reviewer"], id="a file's writers"),
    ],
)
def test_the_author_of_lines(who, target, authors):
    assert who(target) == authors


def test_lines_that_nobody_wrote_are_named(blame):
    assert "No session wrote this line." in blame("pool.py:1").out
    assert "No session wrote line 1." in blame("pool.py:1-3").out
    assert blame("pool.py:1-3", "--json").json["unattributed"] == [[1, 1]]


def test_a_hand_typed_twin_of_a_line_is_not_its_authors(who, world):
    twin = '        raise PoolTimeout(f"no connection within {seconds} s")\n'
    path = world.repo.folder / "pool.py"
    before = path.read_text()
    path.write_text(f"{before}def mine():\n{twin}")
    world.repo.put("other.py", f"def mine():\n{twin}")
    try:
        assert (who("pool.py:5"), who("pool.py:17"), who("other.py:2")) == (["author00"], [], [])
    finally:
        path.write_text(before)


def test_a_subagents_edit_is_cited_in_it_with_the_users_prompt(blame):
    [hit] = blame("log.py:1", "--json").json["hits"]
    assert (hit["ref"][12:20], hit["prompt"], hit["seq"]) == ("parent00", "Audit the logging", 1)
    assert hit["subagent"].endswith("a1b2c3d")


def test_the_sessions_behind_a_commit(who, blame, world):
    assert who(world.commits["by a person"]) == ["author00"]
    assert who(world.commits["by hand"]) == []
    assert who(world.commits["by an agent"][:8]) == ["worker00", "commiter"]
    assert set(who("HEAD~2")) == {"first000", "mover000"}
    assert "a commit with this subject (1234abc)" in blame(world.commits["by an agent"]).out
    assert who(world.commits["drafted"]) == who(world.commits["scripted"]) == ["planner0"]
    assert who("1234abc") == ["commiter"], "a hash that was rebased away"


def test_a_squash_is_known_by_its_subject_and_a_swap_by_either_line(who, world, monkeypatch):
    monkeypatch.chdir(world.ada.home / "site")
    assert (who("HEAD"), who("HEAD~")) == (["tester00"], ["swapper0"])


def test_a_new_file_is_not_the_work_of_drafts_with_the_same_imports(world, monkeypatch):
    monkeypatch.chdir(world.ada.home / "mill")
    hunks = world.ada.cli("review", world.commits["imports"], "--json").json["hunks"]
    assert [hunk["ref"] for hunk in hunks] == [None]


@pytest.mark.parametrize(
    ("number", "evidence"),
    [
        (20, {"opener00": "opened", "pusher00": "merged"}),
        (22, {"pusher00": "pushed to"}),
        (23, {"pusher00": "committed to"}),
        pytest.param(31, {}, id="named in a description"),
        pytest.param(32, {}, id="opened in another repository"),
        pytest.param(33, {}, id="merged in another repository"),
        pytest.param(34, {}, id="listed"),
        pytest.param(35, {}, id="not merged"),
        pytest.param(36, {}, id="only checked out"),
        pytest.param(37, {}, id="after the squash"),
    ],
)
def test_a_squash_that_no_edit_matches_is_known_by_its_number(blame, world, monkeypatch, number, evidence):
    monkeypatch.chdir(world.ada.home / "mill")
    hits = blame(world.commits[number], "--json").json["hits"]
    assert [(hit["ref"][12:20], hit["how"]) for hit in hits] == [
        (name, f"it {verb} pull request #{number}, and its edits match none of the 2 changed lines")
        for name, verb in evidence.items()
    ]


def test_a_subagent_with_a_file_is_not_read_again_from_progress_lines(world):
    found = world.ada.cli("changes", "parent00", "--json").json
    assert {file["path"]: file["added"] for file in found["files"]} == {"log.py": 1, "cache.py": 1}


def test_only_the_sessions_of_a_lines_edits_are_loaded(world):
    found = targets.blame(CachedHouse(world.ada.house), "fees.py:2", world.repo.folder)
    assert [session.native_id[:8] for session in found.catalog.copies] == ["worker00"]


def test_a_formatter_takes_no_line_from_its_author(blame):
    hits = blame("quote.js:1-11", "--json").json["hits"]
    assert [(hit["ref"][12:20], hit["lines"]) for hit in hits] == [("styled00", [[1, 11]])]


def test_the_users_git_settings_change_nothing(who, blame, world):
    settings = "[blame]\nignoreRevsFile = .absent\n[log]\ndiffMerges = off\n[diff]\nnoprefix = true\n"
    config = write(world.ada.home / ".gitconfig", settings)
    attributes = write(world.repo.folder / ".git/info/attributes", "*.py -diff\n")
    tree = f"{world.commits['by an agent']}^{{tree}}"
    before = f"{world.commits['by an agent']}^"
    merge = world.repo.git(
        "commit-tree", "-p", before, "-p", world.commits["by an agent"], "-m", "A\rB", tree
    )
    try:
        assert who("pool.py:3") == who(world.commits["by a person"]) == ["author00"]
        assert who(merge)[0] == "worker00"
    finally:
        config.unlink()
        attributes.unlink()


def test_gits_refusal_is_passed_on(blame, world, monkeypatch):
    monkeypatch.setitem(world.ada.env, "GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    ran = blame("pool.py:3")
    assert ran.code == 1 and "dubious ownership" in ran.err


def test_a_shallow_clones_only_commit_is_not_taken_to_add_every_file(blame, world, monkeypatch, tmp_path):
    world.repo.git("clone", "-q", "--depth=1", world.repo.folder.as_uri(), tmp_path / "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    ran = blame("HEAD")
    assert ran.code == 1 and "git fetch --unshallow" in ran.err


def test_another_worktree_and_filters(who, world, monkeypatch, tmp_path):
    assert who("pool.py:3", "project:webshop") == []
    world.repo.git("worktree", "add", "-q", "--detach", tmp_path / "feature")
    monkeypatch.chdir(tmp_path / "feature")
    assert who("pool.py:3") == ["author00"]


@pytest.mark.parametrize(
    ("target", "code", "said"),
    [
        ("gone.py:3", 1, "There is no file gone.py"),
        ("gone.py", 1, "There is no file or commit gone.py"),
        ("pool.py:99", 1, "has only 15 lines"),
        ("pool.py:0", 2, "names no lines"),
        ("pool.py:9-3", 2, "names no lines"),
        ("pool.py:top", 2, "names no lines"),
        ("../notes/logo.png:1", 1, "binary"),
        ("../notes/pipe:1", 1, "There is no file"),
        (".", 1, "is a folder"),
        ("deadbeef", 1, "Unknown commit"),
        ("1234", 1, "ambiguous"),
        ("^HEAD", 1, "no file or commit"),
        ("", 2, "Nothing is named"),
    ],
)
def test_what_cannot_be_blamed_says_why(blame, world, target, code, said):
    write(world.notes / "logo.png", b"\x89PNG\0\0")
    if not (world.notes / "pipe").exists():
        os.mkfifo(world.notes / "pipe")
    ran = blame(target)
    assert ran.code == code and said in ran.err


def test_a_prefix_of_two_commits_is_ambiguous(world, tmp_path, monkeypatch):
    repo = Repo(tmp_path / "many")
    commit = "commit refs/heads/main\ncommitter A <a@example.com> {0} +0000\ndata 1\nx\n"
    repo.git("fast-import", "--quiet", input="".join(map(commit.format, range(1, 1500))))
    prefixes = [hash[:4] for hash in repo.git("rev-list", "main").split()]
    monkeypatch.chdir(repo.folder)
    ran = world.ada.cli("blame", max(prefixes, key=prefixes.count))
    assert ran.code == 1 and "is ambiguous" in ran.err
