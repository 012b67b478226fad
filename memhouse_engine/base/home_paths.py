"""Home folders in text that leaves the machine. Their paths name the user."""

import re
from collections.abc import Iterable
from pathlib import Path

_SLASH = r"(?:\\{0,4}/|\\{1,8})"
"""Also as JSON and string literals escape it."""
_START = r"(?:(?<![\w.~)\]}])|(?<=[\\-][A-Za-z])|(?<=\b[ab]))"
"""Where an absolute path can start, which is also after `\\n`, `-I` and a diff's `a`."""
_DRIVE = r"(?:/?\b[A-Za-z](?::|%3[Aa])|(?:/mnt|/cygdrive)?/[a-z])"
_MOUNT = rf"(?:/(?:var|usr|export|data)|{_SLASH}wsl(?:\$|\.localhost){_SLASH}[\w.-]+)"
_HOMES = rf"(?:{_DRIVE}{_SLASH}(?i:users)|{_MOUNT}?{_SLASH}(?:home|Users)){_SLASH}"
_NAME = rf"\w(?:[\w.@%-]*\w)?(?:~\d)?(?:(?:\\? [A-Z][\w.-]*)+(?={_SLASH}))?"
"""A further word belongs to a name if it has a capital and the path goes on."""
_END = r"(?![\w-]|\.\w)"
_OWNER = re.compile(r"[/\\](?:home|Users)[/\\]+([^/\\]+)", re.I)
_DASHED = r"(?<![\w-])(?:[A-Za-z]-|-mnt-[a-z])?-(?:home|Users)-"
"""Claude Code names a project's folder after its path, with dashes."""


class HomePaths:
    """Finds anyone's home, as Linux, macOS, Windows and their shells spell it."""

    def __init__(self, user_home: Path, folders: Iterable[str]) -> None:
        """The `folders` that were worked in tell where a name with spaces or dashes ends."""
        home = str(user_home)
        names = {name for folder in (home, *folders) for name in _OWNER.findall(folder)[:1]}
        words = [re.findall(r"\w+", name) for name in sorted(names, key=len, reverse=True)]
        known = "|".join(r"(?:\\? |%20|[^\w\s/\\]){1,3}".join(each) for each in words if each) or "(?!)"
        spellings = [
            rf"{_HOMES}(?i:{known}){_END}",
            rf"{_START}(?:{_HOMES}{_NAME}|/root{_END})",
            rf"{_DASHED}(?:{known}|\w+)(?=-)",
        ]
        if len(home) > 1:
            spellings.insert(0, rf"{_START}{re.escape(home)}{_END}")
        if home.count("/") > 1:
            spellings.append(re.sub(r"\W", "-", home) + "(?=-)")
        self._pattern = re.compile(rf"(?=[/\\-]|[A-Za-z][:%-])(?:{'|'.join(spellings)})")

    def shortened(self, text: str) -> str:
        """Write each as `~`."""
        return self._pattern.sub("~", text)
