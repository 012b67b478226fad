"""The changes of one call, as the text of a diff."""

from collections.abc import Sequence

from memhouse_engine.editors.kit.edits.diffs import FileChange


def target(changes: Sequence[FileChange]) -> str:
    return ", ".join(dict.fromkeys(change.path for change in changes))


def counts(changes: Sequence[FileChange]) -> str:
    return f"+{sum(change.added for change in changes):,} -{sum(change.removed for change in changes):,}"


def diff_text(changes: Sequence[FileChange]) -> str:
    """A file is named only where the call's own line does not tell enough."""
    lines = []
    for change in changes:
        if change.kind == "rename":
            lines.append(f"@@ {change.old_path} → {change.path}")
        elif change.kind == "delete":
            lines.append(f"@@ {change.path} deleted")
        elif len(changes) > 1 or not change.diff:
            lines.append(f"@@ {change.path}")
        lines += change.diff
    return "\n".join(lines)
