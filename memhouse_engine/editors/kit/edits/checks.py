"""Which commands test, lint or build, and what their output says of the result."""

import re
from functools import cache
from typing import Any, Literal

CheckKind = Literal["test", "lint", "build"]
Outcome = Literal["passed", "failed", "unknown"]

_PROGRAMS: dict[CheckKind, str] = {
    "test": "pytest py.test unittest tox nox jest vitest mocha ava rspec phpunit pest ctest bats gotestsum"
    " nextest busted Invoke-Pester",
    "lint": "ruff mypy pyright basedpyright pylint flake8 eslint oxlint biome stylelint tsc vue-tsc"
    " svelte-check golangci-lint staticcheck shellcheck rubocop phpstan swiftlint ktlint hadolint actionlint"
    " yamllint markdownlint markdownlint-cli2 vale pre-commit prek lint-imports",
    "build": "ninja msbuild webpack",
}
_KIND_OF_PROGRAM = {program: kind for kind, programs in _PROGRAMS.items() for program in programs.split()}
_FORMATTERS = {"prettier", "black", "isort", "rustfmt", "clang-format", "shfmt", "taplo"}
"""These check only with `--check`."""
_TASK_RUNNERS = {
    *("make", "gmake", "just", "task", "mise", "rake", "npm", "pnpm", "yarn", "bun", "deno", "turbo", "nx"),
    *("cargo", "go", "gradle", "gradlew", "mvn", "mvnw", "dotnet", "swift", "xcodebuild", "mix", "sbt"),
    *("bazel", "zig", "dart", "flutter", "composer", "hk", "lefthook", "cmake", "meson", "stack", "cabal"),
    *("dune", "hatch", "pdm", "playwright", "cypress", "next", "vite", "astro", "rails", "manage.py"),
    *("artisan", "terraform", "node"),
}
PROGRAMS = {*_KIND_OF_PROGRAM, *_FORMATTERS, *_TASK_RUNNERS}
_LAUNCHER = re.compile(
    r"(?:(?:npx|bunx|uvx|(?:pnpm|yarn|npm|bundle) (?:exec|dlx)|bun x|(?:uv|poetry|pipenv|pdm|hatch) run)"
    r"(?: --(?:with|extra|group|project|python|package) \S+| -\S+)*"
    r"|(?:mise (?:x|exec)|direnv exec|nix develop)(?: \S+)*? (?:--|-c|\.)"
    r"|(?:python[\d.]*|py|coverage run)(?: -[A-Za-ln-z]\w*)*(?: -m)?|bash|sh|php) "
)
_TASKS: dict[CheckKind, re.Pattern[str]] = {
    "test": re.compile(r"(?<![a-z])(tests?|nextest|spec|e2e|verify|ci|coverage)(?![a-z])"),
    "lint": re.compile(r"(?<![a-z])(lint|clippy|vet|check|typecheck|analyze|validate)(?![a-z])"),
    "build": re.compile(r"(?<![a-z])(build|compile|assemble)(?![a-z])"),
}
_OPTIONS_WITH_VALUE = {"-C", "-f", "-F", "-w", "-j", "--filter", "--prefix", "--cwd", "--dir", "--workspace"}
_NOT_A_RUN = {
    *("--help", "-h", "--version", "version", "--list", "--collect-only", "--dry-run", "--watch", "install"),
    *("--init", "init", "--showConfig", "cache", "autoupdate", "help", "linters"),
}
SCRIPT = re.compile(
    r"(?:run[-_]?)?(tests?|lint|check|build|ci|verify)(?:[-_](?:all|unit|e2e|integration))?\.(?:sh|py|ps1|bash)"
)
"""The name of a project's own script that checks."""

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_TASK_LABEL = r"^(?:\[[^\]\n]+\] +)?"
_FAILED_SUMMARY = (
    r"(?:^|[^\w.])[1-9]\d* (?:failed|failing|failures?|fail\b|issues?:)|\b(?:Failed|Failures): +[1-9]"
    rf"|test result: FAILED|{_TASK_LABEL}(?:--- )?FAIL(?:ED)?\b|BUILD FAIL|^# fail [1-9]|ERROR task failed"
    r"|make(?:\[\d+\])?: \*\*\*|ELIFECYCLE|\.\.\.Failed$"
)
_FAILED = (
    rf"{_TASK_LABEL}(?:error(?:\[\w+\])?:|panic:|Traceback \(|npm (?:ERR!|error))|\berror (?:TS|CS)\d+"
    r"|: (?:fatal )?error\b|\.go:\d+:\d+: |(?:^|[^\w.])[1-9]\d* errors?\b|Failed to compile|script failed"
    r"|hook (?:failed|exited)|^Would reformat|Code style issues found|^Diff in "
)
_PASSED = (
    rf"\b[1-9]\d* (?:passed|passing|pass\b)|{_TASK_LABEL}(?:ok[ \t]+\S|PASS\b|OK\b)|test result: ok"
    r"|\b0 (?:issues|errors?|failures)\b|All checks passed|Success: no issues|Finished .{0,60} target\(s\)"
    r"|BUILD SUCCE|Build (?:succeeded|success|complete)|\bbuilt in \d|Compiled (?:\w+ )?successfully"
    r"|\[SUCCESS\]|\.\.\.Passed$|^Passed!|^# fail 0|All matched files use|[Aa]ll tests passed"
)
_SCANNED_CHARACTERS = 2500
"""Characters at each end of the output in which a result is looked for."""


def kind_of(words: list[str]) -> CheckKind | None:
    """What a command checks, or None if it is no check."""
    line = " ".join([words[0].rpartition("/")[2], *words[1:12]])
    is_script = "/" in words[0]
    while launcher := _LAUNCHER.match(line):
        line = line[launcher.end() :]
        is_script = True
    first, *arguments = line.split() or [""]
    program = re.sub(r"@.*|\.exe$", "", first.rpartition("/")[2])
    if _NOT_A_RUN.intersection(arguments) and program != "mvn":
        return None
    if program in _FORMATTERS or {"fmt", "format"}.intersection(arguments[:2]):
        return "lint" if "--check" in arguments and program in PROGRAMS else None
    if program in _KIND_OF_PROGRAM:
        return _KIND_OF_PROGRAM[program]
    if program in _TASK_RUNNERS:
        return _kind_of_task(program, arguments)
    script = SCRIPT.fullmatch(program) if is_script else None
    return _kind_of_name(script[1]) if script else None


def _kind_of_task(runner: str, arguments: list[str]) -> CheckKind | None:
    if runner == "node":
        return "test" if "--test" in arguments else None
    if runner == "cmake":
        return "build" if "--build" in arguments else None
    names = [
        word
        for before, word in zip(["", *arguments], arguments, strict=False)
        if not word.startswith(("-", "+")) and "=" not in word and before not in _OPTIONS_WITH_VALUE
    ]
    if runner in ("make", "gmake") and names in ([], ["all"]):
        return "build"
    if names[:1] in (["run"], ["run-script"], ["r"], ["task"]) and runner not in ("go", "cargo", "dotnet"):
        names = names[1:]
    elif names[:1] == ["ci"] and runner == "npm":
        return None
    # These take several targets, as in `mvn clean test`.
    several = runner in ("make", "gmake", "mvn", "mvnw", "gradle", "gradlew", "xcodebuild", "sbt")
    kinds = (_KIND_OF_PROGRAM.get(name) or _kind_of_name(name) for name in names[: None if several else 1])
    return next(filter(None, kinds), None)


def _kind_of_name(name: str) -> CheckKind | None:
    if "/" in name or "watch" in name:
        return None
    return next((kind for kind, pattern in _TASKS.items() if pattern.search(name)), None)


def reported(output: str) -> Outcome:
    """What test runners, linters and compilers say in their own words."""
    text = _ends(output)
    if _last_line(_FAILED_SUMMARY, text):
        return "failed"
    # Tests that pass may print errors, so whichever is said last counts.
    failure = _last_line(_FAILED, text)
    if _last_line(_PASSED, text) > failure:
        return "passed"
    return "failed" if failure else "unknown"


def ends_in_failure(output: str) -> bool:
    """Whether the last lines sum up failed tests. Not every editor records an exit status."""
    return bool(_last_line(_FAILED_SUMMARY, b"\n".join(_ends(output[-400:]).strip().split(b"\n")[-2:])))


def _last_line(pattern: str, text: bytes) -> int:
    """Return the number of the last line that matches, or 0."""
    ends = [match.end() for match in _compiled(pattern).finditer(text)]
    return text.count(b"\n", 0, ends[-1]) + 1 if ends else 0


@cache
def _compiled(pattern: str) -> Any:
    import re2  # On so many alternatives it is ten times as quick as `re`.

    return re2.compile(f"(?m){pattern}".encode())


def _ends(output: str) -> bytes:
    if len(output) > 2 * _SCANNED_CHARACTERS:
        output = f"{output[:_SCANNED_CHARACTERS]}\n{output[-_SCANNED_CHARACTERS:]}"
    return _COLOUR.sub("", output).replace("\r", "").encode(errors="replace")
