"""The messages of a Cline, Roo Code or Kilo Code task: tagged prompts, and native or XML tool calls."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from memhouse_engine.editors.kit.anthropic import flatten
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.spill import spilled
from memhouse_engine.editors.kit.values import plain

XML_TOOLS = (
    "access_mcp_resource|act_mode_respond|apply_diff|apply_patch|ask_followup_question|attempt_completion"
    "|browser_action|codebase_search|condense|delete_file|edit_file|execute_command|fetch_instructions"
    "|generate_image|insert_content|inspect_site|list_code_definition_names|list_files"
    "|load_mcp_documentation|new_rule|new_task|plan_mode_respond|plan_mode_response|read_file"
    "|replace_in_file|report_bug|run_slash_command|search_and_replace|search_files|summarize_task"
    "|switch_mode|update_todo_list|use_mcp_tool|use_skill|web_fetch|web_search|write_to_file"
)
OPENING = re.compile(rf"<(thinking)>|<({XML_TOOLS})>(?=\s*<)")
PARAMETER = re.compile(r"\s*<(\w+)>")
# The tools through which the model speaks, and the argument that holds its words.
SPEAKING = {
    "attempt_completion": "result",
    "plan_mode_respond": "response",
    "plan_mode_response": "response",
    "act_mode_respond": "response",
}
RESULT = re.compile(r"\[(\w+)(?: .*?)?\] Result:\s*", re.S)
# Only at the start or after the extension's own lead-in: a file that a tool read may hold these tags too.
TYPED = re.compile(
    r"(?:(?:The user |\[TASK RESUMPTION\]|\[The user |New instructions for task ).*?)?"
    r"<(task|feedback|answer|user_message)>",
    re.S,
)
FAILED = re.compile(r'The tool execution failed|The user denied|\{"status": ?"(error|denied)"')
COMMAND_OUTPUT = "command-output"
PERSISTED = re.compile(
    r"(Command executed in .{0,1000}?)\n\nOutput \([^)]*\) persisted\. Artifact ID: (\w[\w.-]*)", re.S
)
INJECTED = re.compile(
    r"\[ERROR\] You did not use a tool|\[TASK RESUMPTION\]|# (task_progress|todo list)",
    re.I,
)


def split_environment(text: str) -> tuple[str, str]:
    """Separate a text from the details that the extension ends it with. Any others in it are only quoted."""
    before, opening, details = text.rpartition("<environment_details>")
    if opening and details.rstrip().endswith("</environment_details>"):
        return before.strip(), details
    return text.strip(), ""


@dataclass
class _Result:
    id: str
    texts: list[str]
    error: object = False
    tool: str = ""


class Blocks:
    """Adds one task's messages to its session."""

    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self.session = capture.session()
        self.unanswered: list[tuple[str, str]] = []
        """The latest reply's XML calls, as tool and id. Their results name only the tool."""
        self.spoken: set[str] = set()

    def assistant(self, block: dict[str, Any], ts: object) -> None:
        match kind := block.get("type"):
            case "text":
                self.reply(block["text"], ts)
            case "thinking" | "reasoning":
                self.session.reasoning(block.get("thinking") or block.get("text"), ts)
            case "tool_use":
                self.call(block["name"], block.get("input"), block.get("id") or "", ts)
            case _ if kind not in ("redacted_thinking", "thoughtSignature"):
                self.capture.unknown(kind)

    def reply(self, text: str, ts: object) -> None:
        at = 0
        while tag := OPENING.search(text, at):
            self.session.reply(text[at : tag.start()].strip(), ts)
            name = tag[1] or tag[2]
            end = text.find(f"</{name}>", tag.end())
            end = len(text) if end < 0 else end
            inside = text[tag.end() : end]
            at = end + len(name) + 3
            if name == "thinking":
                self.session.reasoning(inside.strip(), ts)
            else:
                id = f"xml-{self.session.facts.parts}"
                self.unanswered.append((name, id))
                self.call(name, _parameters(inside), id, ts)
        self.session.reply(text[at:].strip(), ts)

    def call(self, tool: str, arguments: Any, id: str, ts: object) -> None:
        if tool in SPEAKING and isinstance(arguments, dict) and arguments.get(SPEAKING[tool]):
            self.spoken.add(id)
            self.session.reply(plain(arguments[SPEAKING[tool]]), ts)
        else:
            self.session.call(tool, arguments, ts, id=id)

    def user(self, blocks: list[dict[str, Any]], ts: object) -> None:
        """An XML call's result is a heading and all the text up to the next heading."""
        results: list[_Result] = []
        loose: list[str] = []
        texts = loose
        for block in blocks:
            if block.get("type") == "tool_result":
                content = block.get("content")
                said = [flatten([item]) for item in (content if isinstance(content, list) else [content])]
                results.append(_Result(block.get("tool_use_id") or "", said, block.get("is_error")))
                texts = loose
                continue
            text, _ = split_environment(flatten([block]))
            if heading := RESULT.match(text):
                texts = [text[heading.end() :]]
                results.append(_Result(self.answered(heading[1]), texts, tool=heading[1]))
            else:
                texts.append(text)
        self.unanswered.clear()
        typed = [text for result in results for text in self.result(result, ts)]
        for text in typed + loose:
            self.said(text, ts)

    def answered(self, tool: str) -> str:
        call = next((call for call in self.unanswered if call[0] == tool), None)
        if call:
            self.unanswered.remove(call)
        return call[1] if call else ""

    def result(self, result: _Result, ts: object) -> list[str]:
        """Adds the result, and returns the texts in it that hold something that the user typed."""
        texts = [text for text in result.texts if text]
        if result.id not in self.spoken and (result.id or result.tool not in SPEAKING):
            output = "\n".join(t for t in texts if not TYPED.match(t) and not INJECTED.match(t))
            failed = result.error or (texts and FAILED.match(texts[0]))
            self.session.result(self.in_full(output), ts, id=result.id, error=failed, tool=result.tool)
        return [text for text in texts if TYPED.match(text)]

    def in_full(self, output: str) -> str:
        """Roo Code keeps a long command's output in a file, and gives the model only a preview."""
        stub = PERSISTED.match(output)
        if not stub:
            return output
        task = PurePosixPath(next(iter(self.capture.streams))).parent
        whole = spilled(self.capture, f"{task}/{COMMAND_OUTPUT}/{stub[2]}")
        return output if whole is None else f"{stub[1]}\nOutput:\n{whole}"

    def said(self, text: str, ts: object) -> None:
        if text.startswith("<explicit_instructions"):
            text = text.rpartition("</explicit_instructions>")[2].strip()
        if tag := TYPED.match(text):
            words, _, attached = text[tag.end() :].partition(f"</{tag[1]}>")
            self.session.prompt(words.strip(), ts)
            self.session.notice(attached.strip(), ts)
        elif not INJECTED.match(text):
            (self.session.notice if self.session.facts.turns else self.session.prompt)(text, ts)


def _parameters(xml: str) -> dict[str, str]:
    """Values are not escaped, so this is not XML that a parser would take."""
    found: dict[str, str] = {}
    at = 0
    while tag := PARAMETER.match(xml, at):
        name = tag[1]
        end = (xml.rfind if name in found or name in ("content", "diff") else xml.find)(
            f"</{name}>", tag.end()
        )
        end = len(xml) if end < 0 else end
        found[name] = (found.get(name, "") + "\n" + xml[tag.end() : end]).strip("\n")
        at = end + len(name) + 3
    return found | {"text": rest} if (rest := xml[at:].strip()) else found
