"""Lists of paths in a setting, as people write them on any system."""

import os
import re
from collections.abc import Mapping

from memhouse_engine.errors import MemhouseError

_SEPARATOR = re.compile(
    r"""( \s*[,;\n]\s*
        | (?!(?<=(?<![^\s,;:"'])[A-Za-z]):[\\/]) :   # As in PATH, but not after a drive letter.
        | (?<!\\) \s+ (?=["']?[~/$])                 # A space, if what follows starts a path.
        )""",
    re.VERBOSE,
)
_VARIABLE = re.compile(r"\$\{(\w+)\}|(?<![^\s,;:/\\\"'])\$([A-Za-z_]\w*)|%([A-Za-z_]\w+)%", re.ASCII)


def split(text: str, env: Mapping[str, str], setting: str) -> list[str]:
    """Split a list, and expand `~` and variables. A separator that is part of an existing path is kept."""
    pieces = _SEPARATOR.split(text)
    paths = []
    start = 0
    while start < len(pieces):
        longer = range(len(pieces), start + 1, -2) if len(pieces) < 200 else ()
        end = next((n for n in longer if _exists("".join(pieces[start:n]), env)), start + 1)
        if path := _expand("".join(pieces[start:end]), env):
            if (unset := variables_in(path)) and not _exists(path, env):
                cause = f"{setting} uses the variable {unset[0]}, which is not set."
                raise MemhouseError(cause, "Set it, or write the path out in full.")
            if path.count("{") > path.count("}") and not _exists(path, env):
                cause = f"{setting} has a list in braces, which only a shell expands."
                raise MemhouseError(cause, "Write each path out in full, with commas between them.")
            paths.append(path)
        start = end + 1
    return paths


def variables_in(text: str) -> list[str]:
    return ["".join(groups) for groups in _VARIABLE.findall(text)]


def _expand(typed: str, env: Mapping[str, str]) -> str:
    path = typed.strip().strip("\"'").replace("\\ ", " ")
    path = _VARIABLE.sub(lambda found: env.get(found[found.lastindex or 0]) or found[0], path)
    if re.match(r"~($|[/\\])", path):
        return env["HOME"] + path[1:].replace("\\", "/")
    return os.path.expanduser(path)  # noqa: PTH111 (`~user`; a `Path` would raise for an unknown one)


def _exists(typed: str, env: Mapping[str, str]) -> bool:
    return os.path.lexists(_expand(typed, env).rstrip("/*"))
