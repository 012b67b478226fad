"""The messages of a Warp task, by the field numbers of `task.proto` in warpdotdev/warp-proto-apis."""

from typing import Any

from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.protobuf import Tree, every, first, strings
from memhouse_engine.editors.kit.transcript import Transcript

TEXT = {
    "prompt": "2.1",
    "prompt folder": "2.2.1.1",
    "reply": "3.1",
    "reasoning in reply": "3.2",
    "call id": "4.1",
    "result id": "5.1",
    "result folder": "5.11.1.1",
    "reasoning": "15.1",
    "summary": "16.1.1",
    "prompt with skill": "23.2.1",
    "prompt for a project": "9.5.1",
    "model": "25.1",
    "model name": "25.2",
}
SECONDS = ("14.1", "2.2.4.1", "5.11.4.1")
"""A message's time. Older versions have only the time at which the terminal sent its input."""
CALL = "4"
RESULT = "5"
SEARCHES = ("19", "20")
REVIEW_COMMENTS = "17.1.1.2"
AGENT_MESSAGES = "24.1"
AGENT_MESSAGE = ("4", "5")
"""The subject and body of a message from another agent."""
AGENT_ERRORS = "26.1.3.8"
AGENT_ERROR = ("2", "3")
READ_BY_PATH = ("2", "3", "9", "15", "16", "17", "23", "24", "25", "26")
BOOKKEEPING = ("6", "10", "18", "21", "22")
ENVELOPE = ("1", "7", "8", "11", "13", "14")

# For each kind of call: its name, and the paths of its arguments.
TOOLS: dict[str, tuple[str, dict[str, str]]] = {
    "2": ("run_shell_command", {"command": "1"}),
    "3": ("search_codebase", {"query": "1", "path_filters": "2", "codebase_path": "3"}),
    "5": ("read_files", {"files": "1.1"}),
    "6": ("apply_file_diffs", {"summary": "1"}),
    "7": ("suggest_plan", {}),
    "9": ("grep", {"queries": "1", "path": "2"}),
    "10": ("file_glob", {"patterns": "1", "path": "2"}),
    "11": ("read_mcp_resource", {"uri": "1"}),
    "12": ("call_mcp_tool", {}),
    "13": ("write_to_long_running_shell_command", {"input": "1"}),
    "15": ("file_glob", {"patterns": "1", "path": "2"}),
    "19": ("subagent", {}),
    "20": ("read_documents", {}),
    "21": ("edit_documents", {}),
    "22": ("create_documents", {}),
    "23": ("read_shell_command_output", {}),
    "24": ("use_computer", {}),
    "26": ("read_skill", {}),
    "29": ("start_agent", {}),
    "30": ("send_message_to_agent", {}),
}
SERVER_TOOL = "4"
"""Its calls and results are opaque."""
EDITS = {"6.2": {"file_path": "1", "search": "2", "replace": "3"}, "6.3": {"file_path": "1", "content": "2"}}
DELETED_FILES = "6.4.1"
PATCHED_FILES = "6.5"
HUNK = {"before": "2", "old": "3", "new": "4", "after": "5"}

SHELL_OUTPUT = ("2.1", "2.4.1", "2.5.1")
EXIT_CODES = ("2.2", "2.5.2")
ERRORS = ("3.2.1", "5.2.1", "6.2.1", "9.2.1", "10.2.1", "15.2.1", "16.2.1", "19.2.1")
FILE_CONTENTS = ("3.1.1.2", "5.1.1.2", "6.1.1.2")
CANCELLED = "14"
RESULT_CONTEXT = "11"


def _fields() -> dict[str, type]:
    """Return the type of each field that is read. Everything on the way to one is a message."""
    calls = [f"{kind}.{path}" for kind, (_, arguments) in TOOLS.items() for path in arguments.values()]
    calls += [f"{edit}.{path}" for edit, arguments in EDITS.items() for path in arguments.values()]
    calls += [DELETED_FILES, f"{PATCHED_FILES}.1", *(f"{PATCHED_FILES}.3.{path}" for path in HUNK.values())]
    results = (*SHELL_OUTPUT, *ERRORS, *FILE_CONTENTS)
    texts = (*TEXT.values(), *(f"{CALL}.{path}" for path in calls), *(f"{RESULT}.{path}" for path in results))
    texts += (REVIEW_COMMENTS, *(f"{AGENT_MESSAGES}.{path}" for path in AGENT_MESSAGE))
    texts += tuple(f"{AGENT_ERRORS}.{path}" for path in AGENT_ERROR)
    fields: dict[str, type] = dict.fromkeys(texts, str)
    for path in (*texts, *SECONDS):
        while path := path.rpartition(".")[0]:
            fields[path] = dict
    return fields


FIELDS = _fields()


def add_message(capture: Capture, session: Transcript, message: Tree) -> None:
    text = {name: first(message, path) for name, path in TEXT.items()}
    ts = _any(message, SECONDS)
    session.facts.folder = session.facts.folder or str(text["prompt folder"] or text["result folder"] or "")
    session.prompt(text["prompt"] or text["prompt with skill"] or text["prompt for a project"], ts)
    session.prompt("\n\n".join(every(message, REVIEW_COMMENTS)), ts)
    session.reasoning(text["reasoning"] or text["reasoning in reply"], ts)
    session.reply(text["reply"], ts)
    session.summary(text["summary"], ts)
    session.model(text["model"] or text["model name"])
    for path, fields in ((AGENT_MESSAGES, AGENT_MESSAGE), (AGENT_ERRORS, AGENT_ERROR)):
        for received in every(message, path):
            session.notice("\n".join(filter(None, (first(received, field) for field in fields))), ts)
    for kind in (number for number in message if number not in ENVELOPE):
        body = message[kind][0]
        if kind in (CALL, RESULT) and SERVER_TOOL in body:
            continue
        if kind == CALL:
            _call(session, body, ts, text["call id"])
        elif kind == RESULT:
            _result(session, body, ts, text["result id"])
        elif kind in SEARCHES:
            session.notice("\n".join(strings(body)), ts)
        elif kind not in (*READ_BY_PATH, *BOOKKEEPING):
            capture.unknown(f"message field {kind}")


def _any(tree: Tree, paths: tuple[str, ...]) -> Any:
    return next(filter(None, (first(tree, path) for path in paths)), None)


def _call(session: Transcript, call: Tree, ts: object, id: str) -> None:
    """A tool whose arguments are not named above still gives all their text."""
    kind = next(number for number in call if number != "1")
    tool, paths = TOOLS.get(kind, (f"tool_{kind}", {}))
    arguments: dict[str, Any] = {}
    for name, path in paths.items():
        if values := every(call, f"{kind}.{path}"):
            arguments[name] = values if len(values) > 1 else values[0]
    if edits := _edits(call):
        arguments["edits"] = edits
    session.call(tool, arguments or {"input": list(strings({kind: call[kind]}))}, ts, id=id)


def _edits(call: Tree) -> list[dict[str, str]]:
    edits = [
        {name: first(edit, path) or "" for name, path in arguments.items()}
        for kind, arguments in EDITS.items()
        for edit in every(call, kind)
    ]
    for file in every(call, PATCHED_FILES):
        for hunk in every(file, "3"):
            before, old, new, after = (first(hunk, path) for path in HUNK.values())
            search = "\n".join(filter(None, (before, old, after)))
            replace = "\n".join(filter(None, (before, new, after)))
            edits.append({"file_path": first(file, "1"), "search": search, "replace": replace})
    return edits + [{"file_path": path, "mode": "delete"} for path in every(call, DELETED_FILES)]


def _result(session: Transcript, result: Tree, ts: object, id: str) -> None:
    outcome = {number: values for number, values in result.items() if number not in ("1", RESULT_CONTEXT)}
    output = _any(result, SHELL_OUTPUT) or "\n".join(strings(outcome))
    failed = CANCELLED in result or _any(result, (*EXIT_CODES, *ERRORS))
    session.result(output, ts, id=id, error=failed)
