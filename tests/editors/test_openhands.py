from datetime import datetime

from tests.fixtures.openhands import CHILD, FIRST, action, add, build, message, observation, path, save
from tests.support.readers import read_home, write


def test_finishing_is_a_reply_and_a_subagent_spends_its_own_tokens(tmp_path):
    build(tmp_path)
    reading = read_home("openhands", tmp_path)

    assert reading.said(FIRST)[-2:] == [
        ("tool", "tool_result", "3 failed"),
        ("assistant", "text", "All wrapped up."),
    ]
    assert reading.sessions[FIRST].parts[-2].is_error
    assert (reading.sessions[FIRST].facts.parent, reading.sessions[CHILD].facts.parent) == ("", FIRST)
    assert (reading.totals(FIRST)["output"], reading.totals(CHILD)["output"]) == (20, 7)


def test_times_are_in_the_zone_of_the_machine(tmp_path):
    build(tmp_path)
    started = read_home("openhands", tmp_path).sessions[FIRST].facts.started

    assert started == datetime(2026, 3, 1, 10).astimezone().timestamp() * 1000 + 500


def test_turns_of_an_abandoned_branch_leave_the_conversation(tmp_path):
    save(
        path(tmp_path),
        message("user", "Start"),
        message("agent", "Wrong", parent_id="e0"),
        message("agent", "Right", parent_id="e0"),
    )
    reading = read_home("openhands", tmp_path)

    assert [text for _, _, text in reading.said(FIRST)] == ["Start", "Right"]
    assert reading.said(f"{FIRST}-earlier") == [("assistant", "text", "Wrong")]


def test_events_keep_their_order_past_five_digits_and_a_torn_one_is_counted(tmp_path):
    save(path(tmp_path))
    add(path(tmp_path), message("user", "Before"), message("agent", "After"), start=99_999)
    write(path(tmp_path) / "events/event-100001-torn.json", '{"kind": "Mess')
    reading = read_home("openhands", tmp_path)

    assert [text for _, _, text in reading.said(FIRST)] == ["Before", "After"]
    assert [skipped.kind for skipped in reading.skipped] == ["malformed"]


def test_a_result_gives_the_folder_in_which_it_left_the_terminal(tmp_path):
    moved = observation("terminal", "Done", metadata={"working_dir": "/src/shop/web"})
    save(path(tmp_path), action("terminal", {"command": "cd web"}), moved, message("agent", "There"))
    parts = read_home("openhands", tmp_path).sessions[FIRST].parts

    assert [part.folder for part in parts] == ["", "/src/shop/web", "/src/shop/web"]


def test_a_reason_for_a_rejection_is_a_prompt_only_if_the_user_typed_it(tmp_path):
    reasons = [("user", "Use rsync"), ("user", "User rejected the actions"), ("hook", "Blocked")]
    rejection = {"kind": "UserRejectObservation"}
    save(
        path(tmp_path),
        *(rejection | {"rejection_source": by, "rejection_reason": why} for by, why in reasons),
    )
    said = read_home("openhands", tmp_path).said(FIRST)

    assert [text for role, _, text in said if role == "user"] == ["Use rsync"]
