"""An error is laid at the right door, and never passes for success."""

import errno
import sqlite3
import threading
from contextlib import closing

import pytest

from memhouse_engine.base import faults
from memhouse_engine.base.processes import wait_until
from memhouse_engine.base.roles import pass_role
from memhouse_engine.editors import editor
from memhouse_engine.editors.kit import transcript
from memhouse_engine.errors import DiskFull, MemhouseError
from memhouse_engine.house import archive, deletion, schema
from memhouse_engine.ingest import row_binary, sink
from memhouse_engine.ingest.intake import Intake
from memhouse_engine.ingest.mask import Masker
from memhouse_engine.ingest.row_binary import string
from memhouse_engine.ship import checkpoints
from memhouse_engine.ship.checkpoints import Checkpoint, Checkpoints
from memhouse_engine.upkeep.rederive import rebuild, rederive
from tests.fixtures.claude_code import FIRST, SECOND, build, path, user
from tests.support.readers import write_jsonl

REF = f"claude-code:{FIRST}"


def failing_once(real, error, at=1):
    calls = iter(range(1, 10**6))

    def function(*given, **options):
        if next(calls) == at:
            raise error
        return real(*given, **options)

    return function


def three_sessions(instance):
    for name in "abc":
        write_jsonl(path(instance.home, name), [user(f"{name} line {n} " * 20) for n in range(10)])


@pytest.mark.parametrize("error", [MemoryError(), ValueError("odd"), OSError(errno.EIO, "I/O error")])
def test_a_failed_insert_marks_no_session_as_shipped(instance, monkeypatch, error):
    """Inserts happen inside the reader here, which passes over a record that raises ValueError."""
    three_sessions(instance)
    monkeypatch.setattr(transcript, "DRAIN_BYTES", 2000)
    monkeypatch.setattr(sink, "FLUSH_BYTES", 6000)
    monkeypatch.setattr(sink.Sink, "send", failing_once(sink.Sink.send, error, at=2))
    with pytest.raises(MemhouseError):
        instance.ship()
    assert instance.ship().problems == []
    assert instance.select("count()", "parts") == [(30,)]
    assert archive.damaged_units(instance.house, archive.generations(instance.house, "1", {})) == {}


def test_a_failed_insert_stops_a_rederive_before_any_session_row(instance, monkeypatch):
    three_sessions(instance)
    instance.ship()
    reader = editor("claude-code")
    derive = reader.derive
    monkeypatch.setattr(reader, "derive", lambda c: (derive(c), c.session().summary("more " * 100, None)))
    monkeypatch.setattr(sink, "FLUSH_BYTES", 1000)
    monkeypatch.setattr(sink.Sink, "send", failing_once(sink.Sink.send, MemoryError()))
    with pytest.raises(MemhouseError, match="out of memory"):
        rederive(instance.house)
    assert instance.select("sum(parts)", "sessions") == instance.select("count()", "parts")
    assert rederive(instance.house).sessions == 3


@pytest.mark.parametrize(("owner", "name"), [(Masker, "find"), (row_binary, "part_body")])
def test_our_own_bug_is_reported_as_ours_and_tried_again(instance, monkeypatch, owner, name):
    three_sessions(instance)
    monkeypatch.setattr(transcript, "DRAIN_BYTES", 2000)
    monkeypatch.setattr(owner, name, failing_once(getattr(owner, name), KeyError("slip")))
    report = instance.ship()
    [problem] = report.problems
    assert (report.sessions, problem.kind, problem.failed) == (2, "bug", True)
    log = faults.log_file(instance.settings.home)
    assert str(log) in problem.remedy
    assert "Traceback" in log.read_text()
    assert instance.ship().problems == []
    assert instance.select("count()", "parts") == [(30,)]


def test_a_bug_in_listing_a_store_is_ours_too(instance, monkeypatch):
    three_sessions(instance)
    monkeypatch.setattr(editor("claude-code"), "sources", failing_once(None, NameError("slip")))
    assert [(problem.kind, problem.failed) for problem in instance.ship().problems] == [("bug", True)]
    assert "NameError: slip" in faults.log_file(instance.settings.home).read_text()


def test_a_full_disk_is_not_the_fault_of_the_source_in_hand(instance, monkeypatch):
    three_sessions(instance)
    monkeypatch.setattr(Intake, "read", failing_once(Intake.read, OSError(errno.ENOSPC, "No space")))
    with pytest.raises(DiskFull):
        instance.ship()
    assert instance.ship().sessions == 3


def everything(instance):
    views = ("sessions", "parts", "calls", "usage")
    return [sorted(map(repr, instance.select("*", view))) for view in views]


@pytest.mark.parametrize("mend", [lambda i: i.ship(full=True), lambda i: rebuild(i.house, [REF])])
def test_lost_rows_are_written_back_with_no_new_epoch(instance, mend):
    build(instance.home)
    instance.ship()
    before = everything(instance)
    for table, seq in ((schema.PARTS, 1), (schema.CALLS, 2), (schema.USAGE, 0)):
        deletion.delete(instance.house, table, ["ref", "seq"], [(REF, seq)])
    assert everything(instance) != before
    assert mend(instance).problems == []
    assert everything(instance) == before


def test_a_full_ship_mends_missing_and_corrupt_units_of_the_archive(instance):
    house = instance.house
    build(instance.home)
    instance.ship()
    generations = {each.source: each for each in archive.generations(house, "1", {})}
    corrupt = generations[f"claude-code:{SECOND}"]
    deletion.delete(house, schema.UNITS, ["source"], [(source,) for source in generations])
    row = string(corrupt.source) + string(corrupt.manifest.entries[0].units[0].hash) + string("garbage")
    sink.Sink(house).send(schema.UNITS, row)
    assert archive.damaged_units(house, generations.values()).keys() == generations.keys()

    instance.ship(full=True)
    assert archive.damaged_units(house, generations.values()) == {}
    assert len(archive.generations(house, "1", {}, latest=False)) == len(generations)


def saved_checkpoints(home, count=200):
    with closing(Checkpoints(home, "house")) as saved:
        saved.save((f"key-{n}", Checkpoint("signature " * 5), None) for n in range(count))
    return home / "checkpoints.db"


def test_any_zeroed_page_of_the_checkpoints_is_survived(tmp_path):
    file = saved_checkpoints(tmp_path)
    whole = file.read_bytes()
    for start in range(0, len(whole), 4096):
        file.write_bytes(whole[:start] + bytes(4096) + whole[start + 4096 :])
        saved_checkpoints(tmp_path)
        with closing(Checkpoints(tmp_path, "house")) as saved:
            assert len(saved.known) == 200


@pytest.mark.parametrize("mode", ["NORMAL", "EXCLUSIVE"])
def test_locked_checkpoints_are_waited_for_and_never_deleted(tmp_path, monkeypatch, caplog, mode):
    monkeypatch.setattr(checkpoints, "QUIET_SECONDS", 0.01)
    monkeypatch.setattr(checkpoints, "LOCKED_SECONDS", 0.01)
    with closing(sqlite3.connect(saved_checkpoints(tmp_path), isolation_level=None)) as other:
        other.executescript(f"PRAGMA locking_mode = {mode}; BEGIN EXCLUSIVE")
        with pytest.raises(MemhouseError, match="locked"):
            Checkpoints(tmp_path, "house")
    assert "Waiting for another program to unlock" in caplog.text
    with closing(Checkpoints(tmp_path, "house")) as saved:
        assert len(saved.known) == 200


def test_checkpoints_that_cannot_grow_say_so_and_stay(tmp_path):
    saved_checkpoints(tmp_path)
    with closing(Checkpoints(tmp_path, "house")) as saved:
        saved._db.execute("PRAGMA max_page_count = 1")
        with pytest.raises(DiskFull):
            saved.save([("large", Checkpoint("x" * 100_000), None)])
        assert "large" not in saved.known
    with closing(Checkpoints(tmp_path, "house")) as saved:
        assert len(saved.known) == 200


def test_a_wait_for_the_pass_lock_names_the_work_that_has_it(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("memhouse_engine.base.locks.QUIET_SECONDS", 0.01)
    role = pass_role(tmp_path)

    def take_a_turn():
        with role.hold(wait=-1):
            pass

    waiter = threading.Thread(target=take_a_turn)
    with role.hold(wait=-1, doing="a restore"):
        take_a_turn()  # A thread does not wait for itself.
        waiter.start()
        assert wait_until(lambda: "Waiting for a restore (process" in caplog.text, 30)
    waiter.join()
    assert role.doing() == ""
