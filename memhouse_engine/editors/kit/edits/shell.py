"""The file changes, commits and checks that a shell script plainly asks for."""

import posixpath
import re
import shlex
from dataclasses import dataclass, field

from memhouse_engine.editors.kit.edits import checks, pull_requests
from memhouse_engine.editors.kit.edits.diffs import FileChange, lines_of, located, signed, written
from memhouse_engine.editors.kit.edits.patches import from_patch
from memhouse_engine.editors.kit.edits.pull_requests import PullRequestAction
from memhouse_engine.editors.kit.edits.shell_syntax import UNKNOWN, ShellCommand, parse

COMMIT_WORDS = ("commit", "cherry-pick", "revert", "rebase")
_COMMITTING = [f"git {word}" for word in COMMIT_WORDS]
_NAME = re.compile(r"[\w.-]+")
_PROGRAMS = {"mv", "rm", "tee", "patch", "apply_patch", *checks.PROGRAMS}
_GIT_COMMANDS = {"push", "apply", *COMMIT_WORDS}
_INTO_A_FILE = re.compile(r">(?!&| ?/dev/null)")
_IN_PLACE = re.compile(r"(?<!\S)(?:-[\dEalnprsuwz]*i|--in-place)")
_NEVER_FAILS = {
    "cd",
    "echo",
    "printf",
    "export",
    "set",
    "true",
    "mkdir",
    "source",
    ".",
    "sleep",
    "cat",
    "tee",
}
_KEEPS_ERRORS = {"head", "tail", "tee", "cat", "Select-Object"}
"""After these filters, no output means that the command printed none."""
_AROUND_A_COMMIT = {
    *(*_COMMITTING, "git push", "git add", "git rm", "git status", "git switch", "git checkout"),
    *("git rev-parse", "cd", "export", "set", "head", "tail"),
}
_MAX_COMMAND = 300


@dataclass
class Check:
    """All the checks of one script, which share its output and exit status."""

    command: str
    kinds: list[str]
    folder: str
    """Where they ran. Empty if they ran in several folders, or it is not known."""
    sets_status: bool = False
    """If one fails, the script does."""
    explains_status: bool = False
    """If the script fails, one of them did."""
    shows_errors: bool = False
    """Nothing hides what they print."""
    prints_status: bool = False
    """The script ends by printing their exit status, as with `echo $?`."""


@dataclass
class Effects:
    changes: list[FileChange] = field(default_factory=list)
    subjects: list[str] = field(default_factory=list)
    """One for each commit: the first line of its message, or nothing if the command does not give it."""
    check: Check | None = None
    pull_requests: list[PullRequestAction] = field(default_factory=list)
    runs_hooks: bool = False
    """It commits or pushes and prints little else, so any check in its output is a git hook's."""
    by_shell: bool = False
    certain: int = 0
    """How many of the first `changes` are made even if the script then fails."""


def script_of(argv: list[str]) -> str:
    return argv[2] if len(argv) == 3 and argv[1] in ("-c", "-lc") else shlex.join(argv)


def effects_of(script: str) -> Effects:
    effects = Effects(by_shell=True)
    if not (script and _might_have_effects(script)):
        return effects
    commands = parse(script)
    may_have_stopped = False
    for command in commands:
        _fold_git_options(command)
        name = command.words[0]
        if name in (*_COMMITTING, "git push") and "--dry-run" not in command.words:
            effects.runs_hooks = True
            if name != "git push":
                effects.subjects.append(_subject(command))
        changes = [change for change in _changes(command) if _is_literal(change)]
        effects.changes += changes
        can_fail = name not in _NEVER_FAILS
        may_have_stopped |= command.in_control_flow or (
            can_fail and (command.operator == "&&" or bool(changes))
        )
        if not may_have_stopped and not (command.sets_status and command.operator == ";"):
            effects.certain = len(effects.changes)
    effects.check = _check(commands)
    effects.pull_requests = list(pull_requests.actions_of(script, commands))
    effects.runs_hooks &= all(command.words[0] in _AROUND_A_COMMIT for command in commands)
    return effects


def _might_have_effects(script: str) -> bool:
    """Most commands only read, and are not worth parsing."""
    names = set(_NAME.findall(script))
    return (
        not names.isdisjoint(_PROGRAMS)
        or ("git" in names and not names.isdisjoint(_GIT_COMMANDS))
        or (not names.isdisjoint(pull_requests.PROGRAMS) and bool(names & {"create", "merge", "checkout"}))
        or (bool(names & {"sed", "perl"}) and bool(_IN_PLACE.search(script)))
        or (bool(_INTO_A_FILE.search(script)) and ("<<" in script or bool(names & {"echo", "printf"})))
        or bool(checks.SCRIPT.search(script))
    )


def _fold_git_options(command: ShellCommand) -> None:
    """Make `git -C dir mv` into the one word `git mv`, which runs in `dir`."""
    if command.program != "git":
        return
    rest = command.words[1:]
    at = 0
    while at < len(rest) - 1 and rest[at].startswith("-"):
        if rest[at] == "-C":
            command.folder = located(rest[at + 1], command.folder)
        at += 2 if rest[at] in ("-C", "-c") else 1
    command.words = [" ".join(["git", *rest[at : at + 1]]), *rest[at + 1 :]]


def _is_literal(change: FileChange) -> bool:
    return UNKNOWN not in change.path + change.old_path and not change.path.startswith("/dev/")


def _changes(command: ShellCommand) -> list[FileChange]:
    changes = _changes_by_program(command)
    for change in changes:
        change.path = located(change.path, command.folder)
        change.old_path = change.old_path and located(change.old_path, command.folder)
    if command.output and (text := command.printed) is not None:
        changes.append(_output(command.output.path, text, appends=command.output.appends))
    return changes


def _changes_by_program(command: ShellCommand) -> list[FileChange]:
    words = command.words
    operands = [word for word in words[1:] if word and not word.startswith("-")]

    def has_flag(letters: str) -> bool:
        return any(re.match(f"-[a-zA-Z]*[{letters}]", word) for word in words[1:])

    match words[0]:
        case "apply_patch" | "git apply" | "patch" if not {"--check", "--dry-run"} & set(words):
            return [] if has_flag("R") else from_patch(command.input or "".join(operands[:1]))
        case "tee" if (text := command.input) is not None:
            return [_output(path, text, appends=has_flag("a") or "--append" in words) for path in operands]
        case "tee":
            return [FileChange(path) for path in operands if not path.endswith(".log")]
        case "mv" | "git mv" if len(operands) > 1:
            *sources, target = operands
            into = len(sources) > 1 or target.endswith(("/", "."))
            paths = (f"{target}/{posixpath.basename(source)}" if into else target for source in sources)
            return [FileChange(new, "rename", old_path=old) for old, new in zip(sources, paths, strict=True)]
        case "rm" | "git rm" if not has_flag("rR") and "--cached" not in words:
            return [FileChange(path, "delete") for path in operands]
        case "sed" | "perl" if any(map(_IN_PLACE.match, words[1:])):
            scripts = max(words.count("-e"), 1)
            return [FileChange(path) for path in operands[scripts:]]
    return []


def _output(path: str, text: str, *, appends: bool) -> FileChange:
    text = text.replace(UNKNOWN, "")
    return FileChange(path, diff=signed("+", lines_of(text))) if appends else written(path, text)


def _subject(command: ShellCommand) -> str:
    if command.words[0] != "git commit":
        return ""
    message = command.input or ""
    for word, following in zip(command.words, [*command.words[1:], ""], strict=True):
        if flag := re.fullmatch(r"(?:-[a-z]*?m|--message=?)(.*)", word, re.DOTALL):
            message = flag[1] or following
            break
    subject = message.strip().partition("\n")[0]
    return "" if UNKNOWN in subject else subject


def _check(commands: list[ShellCommand]) -> Check | None:
    kinds = {index: kind for index, command in enumerate(commands) if (kind := checks.kind_of(command.words))}
    if not kinds:
        return None
    checking = [commands[index] for index in kinds]
    others = [command for index, command in enumerate(commands) if index not in kinds]
    folders = {command.folder for command in checking}
    folder = folders.pop() if len(folders) == 1 else UNKNOWN
    text = " && ".join(dict.fromkeys(" ".join(command.words) for command in checking))
    last = commands[-1]
    is_echoed = max(kinds) == len(commands) - 2 and last.words[0] == "echo" and last.words[-1].endswith("$?")
    return Check(
        command=text.replace(UNKNOWN, "")[:_MAX_COMMAND],
        kinds=sorted(set(kinds.values())),
        folder="" if UNKNOWN in folder else folder,
        sets_status=all(command.sets_status for command in checking),
        explains_status=any(command.sets_status for command in checking)
        and all(other.words[0] in _NEVER_FAILS | _KEEPS_ERRORS or not other.sets_status for other in others),
        shows_errors=not any(command.output or command.operator == "&" for command in checking)
        and all(other.program in _KEEPS_ERRORS for other in others if other.piped_from),
        prints_status=is_echoed and len(kinds) == 1,
    )
