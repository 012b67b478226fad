"""The wording of a hit of `recall`."""

import re
from typing import TYPE_CHECKING

from memhouse_engine.base.text import one_line
from memhouse_engine.query.search.snippets import without_markdown
from memhouse_engine.query.sessions.replies import without_links

if TYPE_CHECKING:
    from memhouse_engine.query.recall import RecallHit
    from memhouse_engine.query.recall.fixes import Fix

ASK_LENGTH = 220
NAMED_FILES = 5

_HEADING = re.compile(r"(?m)^#{2,6} (.*[^:?.\n]):?$")
_RULE = re.compile(r"(?m)^(?:[-|: ]{3,}|.{0,20}───.*| *```\w*)$")
"""A line that only draws something."""


def labelled(hit: "RecallHit") -> list[tuple[str, str]]:
    """Give the ask, the answer and any fix, each on one clean line after a label."""
    lines = []
    if has_own_ask(hit):
        lines.append(("asked", one_line(hit.ask, ASK_LENGTH)))
    lines.append((hit.speaker or "about", plain(hit)))
    if hit.fix:
        lines.append(("fix", fix_summary(hit.fix)))
    return lines


def has_own_ask(hit: "RecallHit") -> bool:
    """Say whether there is an ask to show, apart from the answer."""
    return bool(hit.ask) and hit.role != "user"


def plain(hit: "RecallHit") -> str:
    if hit.speaker != "agent":
        return one_line(hit.passage, len(hit.passage) + 1)
    prose = _HEADING.sub(r"\1:", _RULE.sub("", without_links(hit.passage))).strip() or hit.passage
    return without_markdown(one_line(prose, len(hit.passage) + 1))


def fix_summary(fix: "Fix") -> str:
    steps = []
    if fix.files:
        more = len(fix.files) - NAMED_FILES
        steps.append(f"changed {', '.join(fix.files[:NAMED_FILES])}" + f" and {more} more" * (more > 0))
    steps.append(f"`{one_line(fix.command, 120)}` then passed")
    if fix.commit:
        steps.append(f"commit {fix.commit}")
    return one_line("; ".join(steps), 1000)
