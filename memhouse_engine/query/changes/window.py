"""A few calls of one session, to show or to copy."""

from memhouse_engine.editors.kit.edits.arguments import commands_of, decoded
from memhouse_engine.editors.kit.edits.diffs import shortened
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.segments import live_rows
from memhouse_engine.query.changes.records import MAX_DIFF, Edit, read_checks, read_edits
from memhouse_engine.query.sessions.session import Session


def edits_in(house: House, session: Session, seqs: range) -> dict[int, list[Edit]]:
    """By `seq`, what each call of an edit tool changed, with short paths. A shell command is not one."""
    found: dict[int, list[Edit]] = {}
    for edit in read_edits(house, [session], f"seq >= {seqs.start} AND seq < {seqs.stop} AND NOT by_shell"):
        edit.change.path = shortened(edit.change.path, session.folder)
        edit.change.old_path = shortened(edit.change.old_path, session.folder)
        found.setdefault(edit.seq, []).append(edit)
    return found


def failed_checks_in(house: House, session: Session, seqs: range) -> set[int]:
    """The `seq` of each call whose check failed. Its result may be no error, as after `make | head`."""
    where = f"seq >= {seqs.start} AND seq < {seqs.stop} AND outcome = 'failed'"
    return {run.seq for run in read_checks(house, [session], where)}


def commands_at(house: House, session: Session, seq: int) -> list[str]:
    sql = (
        f"SELECT arguments FROM {house.table(schema.CALLS, session.owner)} WHERE {live_rows(session.live)}"
        f" AND seq = {seq:d} AND NOT is_result AND length(arguments) <= {MAX_DIFF} LIMIT 1"
    )
    return [command for text in house.client.column(str, sql) for command in commands_of(decoded(text))]
