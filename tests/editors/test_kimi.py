import io

from memhouse_engine.editors import editor
from memhouse_engine.editors.kit.capture import Capture, Progress
from tests.fixtures.kimi import SPENT, START, build, event, older_folder, record, step, user, wire
from tests.support.readers import read_home, write, write_json, write_jsonl


def test_kimi_code_says_each_thing_once_under_the_models_real_name(tmp_path):
    build(tmp_path)
    reading = read_home("kimi", tmp_path)
    main, agent = reading.sessions["session_1"], reading.sessions["session_1-agent-0"].facts

    assert [part.kind for part in main.parts] == ["text", "reasoning", "tool_call", "tool_result", "summary"]
    assert main.parts[3].is_error
    assert (main.facts.title, main.facts.folder, main.facts.models) == (
        "Flaky test",
        "/src/shop",
        ["kimi-k2"],
    )
    assert (agent.parent, agent.prompt) == ("session_1", "Go scouting")


def test_kimi_code_derived_a_line_at_a_time_gives_the_same_rows(tmp_path):
    build(tmp_path)
    whole = read_home("kimi", tmp_path)
    name, progress, parts, usages = whole.sources["session_1"].streams[0].name, Progress(), [], []
    for line in wire(tmp_path).read_bytes().splitlines(keepends=True):
        capture = Capture("session_1", {name: lambda line=line: io.BytesIO(line)}, progress=progress)
        editor("kimi").derive(capture)
        progress = capture.finish()
        parts += capture.session().parts
        usages += capture.session().usages

    assert (parts, usages) == (whole.sessions["session_1"].parts, whole.sessions["session_1"].usages)


def test_kimi_code_2_names_its_model_late_and_saves_long_output_and_a_fork_repeats_both(tmp_path):
    saved = "/home/a/.kimi-code/sessions/wd/origin/agents/main/tasks/bash-1/output.log"
    preview = f"Tool output exceeded 50000 characters.\ntool_name: Bash\noutput_path: {saved}\n\n[preview]"
    records = [
        record("environment.set_binding"),
        step("step.begin"),
        record("usage.record", model="fast", usage=SPENT),
        step("tool.result", toolCallId="a", result={"output": preview}),
        step("step.end", model="kimi-k3", usage=SPENT),
        record("prompt.completed"),
        user("Try another way") | {"time": START + 9},
    ]
    folder = write_jsonl(wire(tmp_path), records).parent
    write(folder / "tasks/bash-1/output.log", "All of it")
    write_json(folder.parents[1] / "state.json", {"forkedFrom": "origin", "createdAt": START + 5})
    reading = read_home("kimi", tmp_path)
    session = reading.sessions["session_1"]

    assert [(p.text, p.copied) for p in session.parts] == [("All of it", True), ("Try another way", False)]
    assert [(row.model, row.output, row.copied) for row in session.usages] == [("kimi-k3", 100, True)]
    assert reading.skipped == []


def test_kimi_cli_joins_pieces_and_takes_summaries_from_its_contexts(tmp_path):
    folder = older_folder(tmp_path)
    lead_in = {"type": "text", "text": "<system>Previous context has been compacted. Here it is:</system>"}
    summary = {"role": "user", "content": [lead_in, {"type": "text", "text": "So far"}]}
    write_jsonl(folder / "context_1.jsonl", [{"role": "user", "content": "List"}])
    write_jsonl(folder / "context.jsonl", [{"role": "_checkpoint", "id": 0}, summary])
    write_jsonl(
        folder / "wire.jsonl",
        [
            event("ContentPart", type="think", think="Let me "),
            event("ContentPart", type="think", think="look"),
            event("ToolCall", id="c", function={"name": "Shell", "arguments": '{"command":'}),
            event("ToolCallPart", arguments_part='"ls"}'),
            event("StatusUpdate", token_usage=None),
            event(
                "ToolResult", tool_call_id="c", return_value={"is_error": True, "output": "", "message": "No"}
            ),
            event("CompactionBegin"),
            event("CompactionEnd"),
        ],
    )
    reading = read_home("kimi", tmp_path)
    session = reading.sessions["older"]

    assert [said[2] for said in reading.said("older")] == ["Let me look", "command: ls", "No", "So far"]
    assert (session.facts.folder, session.parts[2].is_error, session.usages) == ("/src/books", True, [])
    assert reading.skipped == []


def test_a_kimi_cli_subagent_is_read_from_its_own_file_or_else_from_its_parents(tmp_path):
    folder, said = older_folder(tmp_path), event("ContentPart", type="text", text="Found")
    write_jsonl(
        folder / "wire.jsonl", [event("SubagentEvent", agent_id=id, event=said["message"]) for id in "ab"]
    )
    write_jsonl(folder / "subagents/a/wire.jsonl", [said])
    write_json(folder / "subagents/a/meta.json", {"description": "Look around"})
    reading = read_home("kimi", tmp_path)

    assert reading.said("older-a") == reading.said("older-b") == [("assistant", "text", "Found")]
    assert reading.sessions["older-a"].facts.title == "Look around"


def test_a_kimi_cli_session_with_no_wire_is_read_from_its_context(tmp_path):
    call = {"id": "c", "function": {"name": "Shell", "arguments": '{"command": "ls"}'}}
    context = [
        {"role": "_system_prompt", "content": "You are"},
        {"role": "user", "content": "List"},
        {"role": "assistant", "content": [{"type": "think", "think": "Hmm"}], "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "a.txt"},
    ]
    write_jsonl(older_folder(tmp_path) / "context.jsonl", context)

    assert [said[2] for said in read_home("kimi", tmp_path).said("older")] == [
        "List",
        "Hmm",
        "command: ls",
        "a.txt",
    ]
