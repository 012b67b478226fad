"""Marks: written by command, found by search, and kept through whatever happens to their session."""

import pytest

from memhouse_engine.editors import editor
from memhouse_engine.house import marks
from memhouse_engine.house.schema import MARKS
from tests.fixtures.claude_code import FIRST, SECOND, assistant, path, user
from tests.support.instance import Instance
from tests.support.readers import write_jsonl
from tests.support.server import PASSWORD

LINES = [user("Fix the checkout"), assistant("It rounds twice", minute=1), user("Thanks", minute=2)]
ALL = {
    "ref": f"claude-code:{FIRST}",
    "starred": True,
    "hidden": False,
    "tags": ["billing", "größe".casefold()],
    "title": "Rounding saga",
    "note": "ask\nquentin",
    "message_notes": [{"seq": 1, "note": "the culprit"}],
}


@pytest.fixture
def marked(instance):
    write_jsonl(path(instance.home), LINES)
    write_jsonl(path(instance.home, SECOND), [user("Send invoices")])
    instance.ship()
    words = ("--title", "Rounding saga", "--note", "ask\nquentin")
    instance.cli("mark", FIRST, "--star", "--tag", "#Billing", "--tag", "Größe", *words)
    instance.cli("mark", FIRST, "--seq", 1, "--note", "the culprit")
    instance.cli("saved", "money", "tag:billing", "-invoices")
    return instance


def shown(instance):
    return instance.cli("mark", FIRST, "--json").json


def test_marks_follow_the_member_are_searched_and_can_be_undone(marked, second_host):
    assert shown(second_host) == ALL
    for query in ("is:starred", "tag:Billing", "saga", "quentin", "culprit"):
        assert second_host.found(query) == [FIRST], query
    assert [hit["title"] for hit in second_host.cli("saved", "money", "--json").json["hits"]] == [
        ALL["title"]
    ]

    second_host.cli("mark", FIRST, "--unstar", "--untag", "BILLING", "--untitle", "--unnote")
    second_host.cli("mark", FIRST, "--seq", 1, "--unnote")
    undone = {"starred": False, "tags": ALL["tags"][1:], "title": None, "note": None, "message_notes": []}
    assert shown(marked) == ALL | undone
    assert marked.cli("saved", "money", "--remove", "--json").json == {"saved": {}}


def test_a_note_stays_on_its_message_through_a_rewrite_and_a_rederive(marked, monkeypatch):
    write_jsonl(path(marked.home), [user("A new first line", day="2026-02-01"), *LINES])
    marked.ship()
    assert shown(marked) == ALL | {"message_notes": [{"seq": 2, "note": "the culprit"}]}

    reader = editor("claude-code")
    derive = reader.derive
    monkeypatch.setattr(reader, "derive", lambda c: (c.session().notice("overlooked", None), derive(c)))
    monkeypatch.setattr(reader, "revision", reader.revision + 1)
    marked.cli("rederive")
    marked.cli("mark", FIRST, "--seq", 3, "--note", "reworded")
    assert shown(marked) == ALL | {"message_notes": [{"seq": 3, "note": "reworded"}]}

    write_jsonl(path(marked.home), LINES[:1])
    marked.ship()
    assert shown(marked)["message_notes"] == [{"seq": None, "note": "reworded"}]
    assert marked.cli("mark", FIRST, "--unnote", "--json").json["message_notes"] == []


@pytest.mark.parametrize("how", ["restore", "relocate"])
def test_marks_go_along_to_another_house(marked, server, tmp_path, how):
    login = server.login()
    other = Instance(tmp_path / "other", **login)
    if how == "restore":
        marked.cli("backup", tmp_path / "backup.zip")
        ran = other.cli("restore", tmp_path / "backup.zip", "--yes")
    else:
        to = ("--to", login["MEMHOUSE_URL"], "--user", login["MEMHOUSE_USER"], "--db", login["MEMHOUSE_DB"])
        ran = marked.cli("relocate", *to, "--password-file", "-", "--yes", input=PASSWORD)
    assert ran.code == 0, ran.err
    assert shown(other) == ALL
    assert other.cli("saved", "--json").json == {"saved": {"money": "tag:billing -invoices"}}
    server.drop(login)


def test_forget_erases_them(marked):
    marked.cli("forget", FIRST, "--yes")
    house = marked.house
    assert house.client.column(str, f"SELECT kind FROM {house.table(MARKS)}") == ["search"]


def test_what_cannot_be_a_mark_is_refused_and_changes_nothing(marked):
    refusals = {
        ("--note", "x" * 4001): "4,000 characters",
        ("--title", "x" * 201): "200 characters",
        ("--tag", "x" * 41): "40 characters",
        ("--tag", "two words"): "cannot be a tag",
        ("--tag", "\x1b[2J"): "cannot be a tag",
        ("--tag", ""): "cannot be a tag",
        ("--seq", 99, "--note", "x"): "no message 99",
        ("--note", "x", "--unnote"): "not both",
    }
    for options, said in refusals.items():
        ran = marked.cli("mark", FIRST, "--unstar", *options)
        assert ran.code == 2 and said in ran.err, options
    assert shown(marked) == ALL


def test_a_secret_in_a_note_is_masked(marked):
    marked.cli("mark", FIRST, "--note", "key ghp_" + "aB3dE5" * 6)
    assert shown(marked)["note"] == "key [masked:github-token]"


def test_a_later_mark_wins_over_one_from_a_clock_that_is_ahead(marked, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("memhouse_engine.house.rows.time_ns", lambda: 2**62)
        marked.cli("mark", FIRST, "--title", "From the future")
    marked.cli("mark", FIRST, "--title", "Later")
    assert marks.all_marks(marked.house)[marked.house.member, ALL["ref"]].title == "Later"
