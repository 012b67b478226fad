"""What two houses give each other, within one process."""

from datetime import UTC, datetime

import msgspec
import pytest

from memhouse_engine.base.home import staging_folder
from memhouse_engine.editors import REGISTRY
from memhouse_engine.house import damage, deletion, retention, schema
from memhouse_engine.house.marks import MarkRow
from memhouse_engine.house.rows import session_rows
from memhouse_engine.house.scope import Scope, Selection
from memhouse_engine.ingest import lineage
from memhouse_engine.ingest.session_masker import SessionMasker
from memhouse_engine.sync.machines import scoped
from memhouse_engine.sync.merge import bookmarks
from memhouse_engine.sync.merge.merger import Merge
from memhouse_engine.sync.registry import Policy
from memhouse_engine.upkeep.backup import backup
from tests.fixtures import claude_code, goose
from tests.fixtures.exports import TUESDAY, chat, rich_chat, unpacked
from tests.support.machines import Altered, exchange, side
from tests.support.readers import fixture, write, write_jsonl
from tests.sync.sessions import file, holds, names, ref, say, texts, view

SECRET = "zq8Xv3LmT7wPk2Rb"


def shipped(*instances):
    for instance in instances:
        instance.ship()


def test_every_editors_sessions_read_the_same_on_the_other_side(laptop, box, monkeypatch):
    monkeypatch.setattr(bookmarks, "SMALL_SOURCE_BYTES", 0)
    for name in REGISTRY:
        fixture(name).build(laptop.home)
    laptop.ship()
    outcome = exchange(laptop, box)
    assert not outcome.sent.problems and len(outcome.sent.families) >= len(REGISTRY)
    assert view(box) == view(laptop)
    for name in REGISTRY:
        fixture(name).grow(laptop.home)
    laptop.ship()
    exchange(box, laptop)
    assert view(box) == view(laptop)
    assert (
        box.cli("doctor", "--deep", "--json").json["damage"]
        == laptop.cli("doctor", "--deep", "--json").json["damage"]
    )


def test_a_rewrite_keeps_its_earlier_version_and_a_session_in_two_places_keeps_both(laptop, box):
    say(laptop, "one", "First draft")
    laptop.ship()
    file(laptop, "one").unlink()
    say(laptop, "one", "Second draft")
    file(box, "one").parent.mkdir(parents=True)
    file(box, "one").write_bytes(file(laptop, "one").read_bytes())
    say(laptop, "one", "Went on here")
    say(box, "one", "Went on there", "And further")
    shipped(laptop, box)
    exchange(laptop, box)
    assert view(laptop) == view(box) and len(view(box)["sessions"]) == 1
    assert box.found("first draft", earlier=True) == ["one-session"] and not box.found("first draft")
    assert all(holds(each, text) for each in (laptop, box) for text in ("Went on here", "Went on there"))
    assert box.found("went here", earlier=True) == ["one-session"]


def test_an_appended_line_costs_the_same_in_a_long_log_and_nothing_new_costs_two_calls(laptop, box):
    costs = []
    for name, appends in (("short", 1), ("long", 12)):
        for number in range(appends):
            say(laptop, name, f"Line {number}")
            laptop.ship()
        exchange(laptop, box)
        say(laptop, name, "One more")
        laptop.ship()
        exchange(laptop, box, through=(watched := Altered()))
        costs.append(watched.bytes)
    assert abs(costs[1] - costs[0]) < 200 and texts(box) == texts(laptop)
    exchange(laptop, box, through=(watched := Altered()))
    assert watched.calls == ["summary", "finish"]


def test_imports_travel_with_their_updates_and_their_undo(laptop, box, tmp_path):
    def imported(folder, chats, *options):
        export = unpacked(tmp_path / folder, {"conversations.json": chats})
        assert laptop.cli("import", "claude-ai", export, "--write", "--batch", folder, *options).code == 0

    imported("first", [rich_chat(), chat("plain", "Hello", "Hi")])
    imported("second", [chat("rich", "Quite another", "talk", updated=TUESDAY)], "--update")
    exchange(laptop, box)
    assert texts(box) == texts(laptop) and names(box) == names(laptop)
    assert box.cli("import", "--list", "--json").json == laptop.cli("import", "--list", "--json").json
    assert box.cli("import", "--undo", "second", "--write").code == 0
    exchange(laptop, box)
    assert view(laptop) == view(box) and not holds(laptop, "Quite another") and laptop.found("kelp")


@pytest.mark.parametrize("peer_saw_the_undo", [True, False])
def test_a_restored_import_outlasts_its_undo_until_the_next(laptop, box, tmp_path, peer_saw_the_undo):
    export = unpacked(tmp_path / "export", {"conversations.json": [chat("a", "otters")]})
    laptop.cli("import", "claude-ai", export, "--write", "--batch", "one")
    exchange(laptop, box)
    saved = backup(laptop.house, tmp_path / "saved.zip").path
    undo = ("import", "--undo", "one", "--write")
    laptop.cli(*undo)
    if peer_saw_the_undo:
        exchange(laptop, box)
    laptop.cli("restore", saved, "--yes")
    exchange(laptop, box)
    assert holds(laptop, "otters") and holds(box, "otters")
    laptop.cli(*undo)
    exchange(laptop, box)
    assert not holds(laptop, "otters") and not holds(box, "otters")


def test_the_later_mark_wins_and_a_tie_is_settled(laptop, box):
    say(laptop, "one", "Hello")
    laptop.ship()
    exchange(laptop, box)
    laptop.cli("mark", ref("one"), "--star", "--title", "Earlier", "--tag", "kept")
    box.cli("mark", ref("one"), "--title", "Later")
    exchange(laptop, box)
    box.cli("mark", ref("one"), "--unstar")
    for instance, value in ((laptop, "Here"), (box, "There")):
        row = MarkRow(ref=ref("one"), family=ref("one"), kind="note", value=value, written=4 * 10**18)
        table = instance.house.table(schema.MARKS)
        instance.house.client.insert(
            table, list(schema.MARKS.columns), msgspec.json.encode(row), "JSONEachRow"
        )
    exchange(laptop, box)
    exchange(laptop, box)
    marks = {row.kind: row.value for row in view(laptop)["marks"]}
    assert (
        view(laptop) == view(box) and marks.keys() == {"title", "tag", "note"} and marks["title"] == "Later"
    )


def test_an_erasure_goes_first_and_wins_against_a_machine_that_was_away(laptop, box, machine):
    away = machine("away")
    say(laptop, "regret", "About walruses")
    say(laptop, "leak", f"The word is {SECRET} today")
    laptop.ship()
    exchange(away, laptop)
    laptop.cli("forget", ref("regret"), "--yes")
    laptop.cli("redact", "--yes", input=SECRET)
    exchange(laptop, box)
    write(file(away, "regret"), file(laptop, "regret").read_text())
    say(away, "regret", "More about walruses")
    say(away, "own", f"Again {SECRET} here")
    away.ship()
    exchange(away, box, through=(watched := Altered()))
    assert watched.calls.index("records") < watched.calls.index("take_units")
    exchange(laptop, box)
    away.ship(full=True)
    for each in (laptop, box, away):
        assert names(each) == {"leak", "own"} and not holds(each, "walruses") and not holds(each, SECRET)
        assert texts(each) == texts(laptop)


@pytest.mark.parametrize("pull", [False, True], ids=["only", "pull"])
def test_a_limited_peers_erasures_and_marks_reach_only_what_it_has_had(laptop, box, pull):
    say(laptop, "private", f"Dear diary, {SECRET}", cwd="/home/ada/diary")
    say(laptop, "regret", "About walruses", cwd="/home/ada/diary")
    say(laptop, "work", f"Checkout with {SECRET}")
    say(box, "theirs", f"On the box, {SECRET}")
    say(box, "dropped", "Not for long")
    say(box, "private", "The same id")
    shipped(laptop, box)
    policy = Policy(pull=True) if pull else scoped(laptop.house, Scope(without=Selection(project=("diary",))))
    laptop.cli("forget", ref("regret"), "--yes")
    exchange(laptop, box, policy)
    assert names(box) == {"theirs", "dropped", "private"} | (set() if pull else {"work"})
    assert not box.cli("forget", "--list", "--json").json["forgotten"]

    box.cli("mark", ref("private"), "--title", "Defaced")
    box.cli("mark", ref("theirs"), "--star")
    exchange(laptop, box, policy)
    assert [row.ref for row in view(laptop)["marks"]] == [ref("theirs")]
    box.cli("redact", "--yes", input=SECRET)
    box.cli("forget", ref("private"), ref("dropped"), "--yes")
    exchange(laptop, box, policy)
    assert names(laptop) == {"private", "work", "theirs"}
    assert holds(laptop, f"diary, {SECRET}") and not holds(laptop, f"box, {SECRET}")
    assert holds(laptop, f"with {SECRET}") == pull

    laptop.cli("forget", ref("theirs"), "--yes")
    exchange(laptop, box, policy)
    assert "theirs" not in names(box)
    box.cli("forget", "--undo", ref("theirs"))
    box.ship()
    for _ in range(3):
        exchange(laptop, box, policy, through=(watched := Altered()))
    assert "theirs" not in names(laptop) and watched.calls == ["summary", "finish"]


def test_narrowing_withdraws_only_what_was_sent_and_is_safe_at_home(laptop, box):
    say(laptop, "private", "Dear diary")
    say(laptop, "both", "Begun here")
    say(box, "theirs", "On the box")
    shipped(laptop, box)
    exchange(box, laptop)
    box.cli("mark", ref("private"), "--title", "Marked there")
    say(box, "both", "Begun here", "Went on there")
    box.ship()
    narrowed = side(laptop, box, Policy(pull=True))
    narrowed.summary()
    narrowed.agree_to_withdraw()
    outcomes = [exchange(laptop, box, Policy(pull=True)).withdrawn for _ in range(2)]
    assert [each.erased for each in outcomes] == [1, 0] and "went on there" in outcomes[1].problems[0]
    assert names(box) == {"both", "theirs"} and not holds(box, "Dear diary") and not view(box)["marks"]
    assert names(laptop) == {"private", "both", "theirs"} and view(laptop)["marks"][0].value == "Marked there"
    exchange(laptop, box)
    assert view(box) == view(laptop)


def test_a_scope_waits_until_forks_are_linked_and_a_cut_sync_links_at_the_next(laptop, box, monkeypatch):
    say(laptop, "private", "Dear diary")
    claude_code.append(file(laptop, "private"), [claude_code.assistant("Go on")])
    laptop.ship()
    policy = scoped(laptop.house, Scope(without=Selection(session=(ref("private"),))))
    exchange(laptop, box, policy)
    write(file(laptop, "fork"), file(laptop, "private").read_text())
    say(laptop, "work", "Checkout")
    with monkeypatch.context() as patch:
        patch.setattr(lineage, "link", lambda *_: None)  # As if the pass were killed there.
        laptop.ship()
    exchange(laptop, box, policy)
    assert not names(box)

    laptop.ship()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(lineage, "link", lambda *_: 1 / 0)
        exchange(laptop, box, policy)
    assert session_rows(box.house, "unlinked", {})
    exchange(laptop, box, policy)
    assert names(box) == {"work"} and not session_rows(box.house, "unlinked", {})


def test_a_sync_that_is_cut_before_its_manifests_leaves_no_damage(laptop, box, monkeypatch):
    say(laptop, "one", "Hello")
    laptop.ship()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Merge, "missing", lambda *_: 1 / 0)
        exchange(laptop, box)
    assert names(box) == {"one"} and not damage.damaged_sources(box.house)
    assert exchange(laptop, box).sent.families and not exchange(laptop, box).sent.changes


def test_an_emptied_house_and_retention_remove_nothing_elsewhere(laptop, box, monkeypatch):
    claude_code.build(laptop.home)
    say(box, "recent", "On the box", day="2026-09-01")
    shipped(laptop, box)
    exchange(laptop, box)
    before = view(box)
    deletion.erase(laptop.house, [row[1] for row in before["sessions"]])
    assert not names(laptop)
    exchange(laptop, box)
    assert view(laptop) == view(box) == before

    cutoff = datetime(2026, 6, 1, tzinfo=UTC)
    monkeypatch.setattr(retention, "cutoff", lambda house: cutoff if house is box.house else None)
    deletion.erase(box.house, [f"claude-code:{id}" for id in (claude_code.FIRST, claude_code.SECOND)])
    exchange(laptop, box)
    exchange(box, laptop)
    assert names(box) == {"recent"} and view(laptop) == before


def test_two_sessions_that_got_one_id_on_two_machines_stay_apart(laptop, box):
    plain = "goose:20260301_1"
    for instance, text, hour in ((laptop, "About walruses", 10), (box, "About otters", 11)):
        created = f"2026-03-01 {hour}:00:00"
        goose.save(instance.home, "20260301_1", goose.message("user", 1, text), created_at=created)
        instance.ship()
        instance.cli("mark", plain, "--title", text)
    exchange(laptop, box)
    for each in (laptop, box):
        shown = dict(each.select("ref, text", "parts"))
        assert len(shown) == 2 and shown == {row.ref: row.value for row in view(each)["marks"]}
    assert not exchange(box, laptop).received.changes
    box.cli("forget", plain, "--yes")
    exchange(laptop, box)
    assert texts(laptop) == texts(box) == ["About walruses"]


def test_a_value_that_turns_out_to_be_a_secret_is_masked_on_the_other_side_too(laptop, box):
    say(laptop, "one", f"Try {SECRET} first")
    laptop.ship()
    exchange(laptop, box)
    assert holds(box, SECRET)
    staged = write(staging_folder(box.settings.home, ref("one")) / "log", SECRET)
    say(laptop, "one", f"export DB_PASSWORD={SECRET}")
    laptop.ship()
    exchange(laptop, box)
    assert not holds(laptop, SECRET) and not holds(box, SECRET) and texts(box) == texts(laptop)
    assert staged.read_text() == "[masked:password]"


def test_only_the_appended_lines_of_a_log_are_derived(laptop, box, monkeypatch):
    monkeypatch.setattr(bookmarks, "SMALL_SOURCE_BYTES", 0)
    say(laptop, "one", "About walruses", *(f"Line {number}" for number in range(200)))
    laptop.ship()
    exchange(laptop, box)
    say(laptop, "one", "One more")
    laptop.ship()
    with monkeypatch.context() as patch:
        taken = []
        patch.setattr(SessionMasker, "watch", lambda _, transcript: taken.extend(transcript.parts))
        exchange(laptop, box)
    assert [part.text for part in taken] == ["One more"] and view(box) == view(laptop)

    write(file(laptop, "one"), file(laptop, "one").read_text().replace("Line 7", "Row 7"))
    laptop.ship()
    exchange(laptop, box)
    assert view(box) == view(laptop)
    checkpoints = box.settings.home / "checkpoints.db"
    assert b"walruses" in checkpoints.read_bytes()
    box.cli("forget", ref("one"), "--yes")
    assert b"walruses" not in checkpoints.read_bytes()


@pytest.mark.parametrize("is_house_older", [False, True])
def test_a_restore_does_not_bring_back_a_value_that_was_masked_later(laptop, box, tmp_path, is_house_older):
    say(laptop, "one", f"Try {SECRET} first")
    laptop.ship()
    saved = backup(laptop.house, tmp_path / "early.zip").path
    if is_house_older:
        exchange(laptop, box)
    staged = [write(staging_folder(each.settings.home, ref("one")) / "log", SECRET) for each in (laptop, box)]
    say(laptop, "one", f"export DB_PASSWORD={SECRET}")
    laptop.ship()
    if is_house_older:
        assert box.cli("restore", backup(laptop.house, tmp_path / "late.zip").path, "--yes").code == 0
        assert not holds(box, SECRET) and SECRET not in staged[1].read_text()
    added = [laptop.cli("restore", saved, "--yes", "--json").json["rows"] for _ in range(2)]
    exchange(laptop, box)
    assert texts(box) == texts(laptop) and not holds(laptop, SECRET) and not holds(box, SECRET)
    assert "session_parts" not in added[0] and not added[1] and SECRET not in staged[0].read_text()


def test_a_restored_earlier_version_is_an_earlier_one_on_a_peer_too(laptop, box, tmp_path):
    say(laptop, "one", "First draft")
    say(laptop, "two", "Badge 123456")
    laptop.ship()
    saved = backup(laptop.house, tmp_path / "saved.zip").path
    deletion.erase(laptop.house, [ref("one"), ref("two")])
    write_jsonl(file(laptop, "one"), [claude_code.user("Second draft")])
    for each in (laptop, box):
        write(each.settings.home / "secrets.conf", r"mask Badge (\d{6})")
    laptop.ship(full=True)
    laptop.cli("restore", saved, "--yes")
    exchange(laptop, box)
    assert texts(box) == texts(laptop) == ["Second draft", "Badge [masked:custom]"]
    assert box.found("first draft", earlier=True)


def fork(instance, name, of, **more):
    say(instance, name, "Dear diary", f"In {name}", forkedFrom={"sessionId": f"{of}-session"}, **more)


def lineage_of(instance, name):
    [row] = session_rows(instance.house, "ref = {ref:String}", {"ref": ref(name)})
    return row.ancestors, set(row.entered), set(row.folders)


@pytest.mark.parametrize("between", ["forgotten", "not chosen", "shipped later"])
def test_a_fork_keeps_its_lineage_where_its_parent_is_missing(laptop, box, between):
    say(laptop, "a", "Dear diary", cwd="/home/ada/diary")
    fork(laptop, "c", "b")
    laptop.ship()
    policy = Policy() if between == "forgotten" else Policy(Scope(editor=("claude-code",), until=1780000000))
    if between == "shipped later":
        exchange(laptop, box, policy)
    fork(laptop, "b", "a", cwd="/home/ada/bank", day="2026-09-01")
    laptop.ship()
    if between == "forgotten":
        laptop.cli("forget", ref("b"), "--yes")
    exchange(laptop, box, policy)
    known = lineage_of(laptop, "c")
    assert known[0] == [ref("a"), ref("b")] and {"/home/ada/diary", "/home/ada/bank"} < known[2]
    assert names(box) == {"a", "c"} and lineage_of(box, "c") == known
    exchange(laptop, box, policy, through=(watched := Altered()))
    assert "wants" not in watched.calls
    assert box.cli("rederive").code == 0 and lineage_of(box, "c") == known


def test_a_fork_that_ships_after_its_parent_was_forgotten_gets_the_earlier_ancestors(laptop):
    say(laptop, "a", "Dear diary", cwd="/home/ada/diary")
    fork(laptop, "b", "a")
    laptop.ship()
    laptop.cli("forget", ref("b"), "--yes")
    fork(laptop, "c", "b")
    laptop.ship()
    ancestors, _, folders = lineage_of(laptop, "c")
    assert ancestors == [ref("a"), ref("b")] and "/home/ada/diary" in folders


def test_a_restore_adds_its_lineage_to_a_fork_that_was_shipped_again(laptop, tmp_path):
    say(laptop, "a", "Dear diary", cwd="/home/ada/diary")
    fork(laptop, "b", "a", cwd="/home/ada/bank")
    fork(laptop, "c", "b")
    laptop.ship()
    laptop.cli("forget", ref("b"), "--yes")
    known = lineage_of(laptop, "c")
    saved = backup(laptop.house, tmp_path / "saved.zip").path
    deletion.erase(laptop.house, [ref("c")])
    laptop.ship(full=True)
    assert lineage_of(laptop, "c") != known
    laptop.cli("restore", saved, "--yes")
    assert lineage_of(laptop, "c") == known


def test_a_fork_takes_its_parents_folder_where_only_the_receiver_has_the_parent(laptop, box):
    say(box, "a", "Dear diary", cwd="/home/ada/diary")
    fork(laptop, "b", "a")
    shipped(laptop, box)
    exchange(laptop, box)
    assert "/home/ada/diary" in lineage_of(box, "b")[2] and lineage_of(laptop, "b") == lineage_of(box, "b")
