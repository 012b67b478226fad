"""Choosing sessions by what they did and how they are marked, and exporting some of one."""

import subprocess

import pytest

from memhouse_engine.continuity.marks import Change, mark
from memhouse_engine.errors import HouseUnreachable
from memhouse_engine.house import archive
from memhouse_engine.query.sessions import parts
from memhouse_engine.upkeep.erase import selection
from tests.fixtures.claude_code import assistant, call, path, result, user
from tests.support.instance import Instance
from tests.support.readers import write_jsonl

HASH = "3f2a91c0d1e2f3a4b5c6d7e8f9a0b1c2d3e4f5a6"
SECRET = "Zq8vLr2xPw9sKd4t"


def tool(id, name, **arguments):
    return assistant([{"type": "tool_use", "id": id, "name": name, "input": arguments}])


def edit(id):
    return tool(id, "Edit", file_path="/src/shop/db_pool.py", old_string="size = 1", new_string="size = 9")


SESSIONS = {
    "writer": [
        user("widen it"),
        tool("r", "Read", file_path="/src/shop/db_pool.py"),
        result("r", "size = 1"),
        edit("e"),
        result("e", "The file has been updated."),
        call("c", "git commit -m Widen"),
        result("c", f"[main {HASH[:7]}] Widen"),
    ],
    "reader": [user("look"), call("r2", "cat db_pool.py", day="2026-04-01")],
    "refused": [user("try"), edit("e2"), result("e2", "No.", error=True, day="2026-03-20")],
    "019a0b1c-aaaa-1": [user("one")],
    "019a0b1c-abbb-2": [user("two"), tool("w", "Read", file_path=r"D:\shop\src\git.go")],
    "talk": [
        user("first ask"),
        assistant("first answer"),
        user("second ask"),
        assistant([{"type": "thinking", "thinking": "musing"}]),
        call("t", f"export DB_PASSWORD={SECRET}"),
        result("t", "printed"),
        assistant("second answer"),
        user("third ask"),
    ],
}


@pytest.fixture(scope="module")
def shipped(server, tmp_path_factory):
    instance = Instance(tmp_path_factory.mktemp("choosing"), MEMHOUSE_MASK="off", **server.login())
    for id, lines in SESSIONS.items():
        write_jsonl(path(instance.home, id), lines)
    instance.ship()
    return instance


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("file:db_pool", ["writer", "reader", "refused"]),
        ("wrote:db_pool.py", ["writer"]),
        ("wrote:shop/DB_POOL.py,other.py widen", ["writer"]),
        ("file:db_pool.py -wrote:db_pool.py", ["reader", "refused"]),
        ("wrote:other.py", []),
        ("file:./shop/db_pool.py", ["writer", "refused"]),
        ("file:shop\\db_pool.py", ["writer", "refused"]),
        ("file:src/git.go", ["019a0b1c-abbb-2"]),
        (f"commit:{HASH}", ["writer"]),
        (f"commit:{HASH[:5].upper()}", ["writer"]),
        ("commit:abcdef1", []),
    ],
)
def test_sessions_are_chosen_by_what_they_did(shipped, text, expected):
    assert shipped.found(text) == expected


def test_a_path_in_a_clone_names_that_file_in_all_clones_and_in_no_other_project(instance, monkeypatch):
    for name, origin in (("first", "shop"), ("second", "shop"), ("other", "blog")):
        folder = instance.home / name
        (folder / "src").mkdir(parents=True)
        for command in (["init", "-q"], ["remote", "add", "origin", f"https://example.com/acme/{origin}"]):
            subprocess.run(["git", *command], cwd=folder, check=True)
        write = tool(name, "Write", file_path=f"{folder}/ci/run.yml", content="on: push")
        lines = [line | {"cwd": str(folder)} for line in (user("go"), write, result(name, "File created"))]
        write_jsonl(path(instance.home, name), lines)
    instance.ship()
    monkeypatch.chdir(instance.home / "second/src")
    absolute = instance.home / "second/ci/run.yml"
    for key in ("file", "wrote"):
        for spelling in ("../ci/run.yml", absolute):
            assert sorted(instance.found(f"{key}:{spelling}")) == ["first", "second"]
        assert instance.found(f"-{key}:{absolute}") == ["other"]
        assert selection.matching(instance.cached, f"{key}:{absolute}") == ["claude-code:second"]


def test_a_hit_opens_at_the_edit_or_commit(shipped):
    texts = ("file:db_pool.py", "wrote:db_pool.py", f"commit:{HASH}")
    assert [shipped.search(text).hits[0].seq for text in texts] == [3, 3, 5]


def test_a_whole_hash_finds_the_session_that_saw_only_its_start(shipped):
    results = shipped.search(HASH)
    assert [hit.session.native_id for hit in results.hits] == ["writer"]
    assert results.corrections == {HASH: f"commit:{HASH}"}
    assert "blame abcdef1" in shipped.search("abcdef1").hints[0]
    assert shipped.cli("search", "commit:main").code == 2


def test_marks_filter_and_are_searched(shipped):
    session = shipped.cached.catalog().find("talk")
    change = Change(starred=True, add_tags=["Billing"], title="Quarterly plan", note="ask the auditors")
    mark(shipped.house, [session], change)
    for text in ("is:starred", "tag:#BILLING,other", "quarterly", "auditors"):
        assert shipped.found(text) == ["talk"]
    assert shipped.found("ask -is:starred") == []
    [hit] = shipped.cli("search", "auditors", "--json").json["hits"]
    assert (hit["title"], hit["starred"], hit["tags"]) == ("Quarterly plan", True, ["billing"])
    assert "auditors" in hit["snippet"]
    assert shipped.cli("show", "talk", "--json").json["title"] == "Quarterly plan"


def test_a_short_ref_is_long_enough_to_be_unique(shipped):
    catalog = shipped.cached.catalog_of(shipped.cached.catalog().families, short_refs=True)
    shorts = {catalog.short(session): session for session in catalog.sessions.values()}
    assert set(shorts) == {"writer", "reader", "refused", "talk", "019a0b1c-aa", "019a0b1c-ab"}
    assert all(catalog.find(short) is session for short, session in shorts.items())


@pytest.mark.parametrize(
    ("options", "seqs"),
    [
        (["--turns", "2"], [2, 3, 4, 5, 6]),
        (["--turns", "2-", "--no-tools"], [2, 3, 6, 7]),
        (["--turns", "-2", "--no-tools", "--no-thinking"], [0, 1, 2, 6]),
        (["--turns", "3-99"], [7]),
    ],
)
def test_an_export_takes_some_turns_and_kinds(shipped, options, seqs):
    assert [part["seq"] for part in shipped.cli("export", "talk", "--json", *options).json["parts"]] == seqs
    assert shipped.cli("export", "talk", *options).out.count("\n## ") == len(seqs)


@pytest.mark.parametrize(
    "options", ["--turns 0", "--turns 3-2", "--turns x", "--turns 4", "--format raw --no-tools"]
)
def test_a_choice_that_cannot_be_met_writes_nothing(shipped, tmp_path, options):
    assert shipped.cli("export", "talk", "--out", tmp_path, *options.split()).code
    assert list(tmp_path.iterdir()) == []


def test_an_export_warns_of_the_secrets_that_it_holds(shipped, tmp_path):
    ran = shipped.cli("export", "talk", "--out", tmp_path, "--json")
    assert [finding["seq"] for finding in ran.json["findings"]] == [4]
    assert "1 likely secret" in ran.err
    assert SECRET not in ran.out + ran.err
    assert shipped.cli("export", "talk", "--no-tools").err == ""


@pytest.mark.parametrize("form", ["md", "json", "raw"])
def test_a_failed_export_leaves_nothing(shipped, tmp_path, monkeypatch, form):
    def break_off(*_):
        yield b"half"
        raise HouseUnreachable("The house stopped answering part of the way.")

    def window_until_written(*arguments):
        if list(tmp_path.iterdir()):
            raise HouseUnreachable("The house stopped answering part of the way.")
        return window(*arguments)

    window = parts.window
    with monkeypatch.context() as patch:
        patch.setattr(archive, "read_entry", break_off)
        patch.setattr(parts, "window", window_until_written)
        assert "stopped answering" in shipped.cli("export", "talk", "--format", form, "--out", tmp_path).err
    assert list(tmp_path.iterdir()) == []
    assert shipped.cli("export", "talk", "--format", form, "--out", tmp_path).code == 0
    assert len(list(tmp_path.iterdir())) == 1
