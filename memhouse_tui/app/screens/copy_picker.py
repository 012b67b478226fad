"""Picking one code block or one command out of a message, to copy."""

import re
from dataclasses import dataclass
from typing import Any

from markdown_it import MarkdownIt
from textual.screen import Screen

from memhouse_engine.base.text import plural
from memhouse_engine.house.house import House
from memhouse_engine.query.changes.diff_text import diff_text
from memhouse_engine.query.changes.window import commands_at, edits_in
from memhouse_engine.query.sessions.parts import window
from memhouse_engine.query.sessions.session import Session
from memhouse_tui.app.jobs import Jobs
from memhouse_tui.app.screens.dialogs import Picker
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import line

_SHELLS = ("sh", "bash", "zsh", "fish", "shell", "console", "shell-session")
_COMPOUND = re.compile(r"<<|^\s*(if|for|while|case)\b|[{(]\s*$", re.MULTILINE)
"""A script with any of this has lines that are no commands by themselves."""
_CONTINUED = ("\\", "&&", "|")
_INLINE_COMMAND = re.compile(r"[a-z./~][\w./-]* [^=].*")
_MAX_CHOICES = 200


@dataclass(frozen=True)
class Copyable:
    what: str
    text: str


def pieces_of_markdown(text: str) -> list[Copyable]:
    """Each code block, each command of a shell block, and each inline command."""
    pieces = []
    for token in MarkdownIt().parse(text):
        if token.type in ("fence", "code_block"):
            pieces += _of_block(token.content.removesuffix("\n"), token.info.strip().lower())
        inline = (child.content for child in token.children or () if child.type == "code_inline")
        pieces += [Copyable("command", code) for code in inline if _INLINE_COMMAND.fullmatch(code)]
    return [piece for piece in dict.fromkeys(pieces) if piece.text.strip()][:_MAX_CHOICES]


def _of_block(code: str, language: str) -> list[Copyable]:
    prompted = code.startswith("$ ")
    if not (prompted or language in _SHELLS) or _COMPOUND.search(code):
        return [Copyable("code", code)]
    commands: list[str] = []
    continued = False
    for text in code.split("\n"):
        if continued:
            commands[-1] += f"\n{text}"
        elif text.startswith("$ ") if prompted else text.strip() and not text.lstrip().startswith("#"):
            commands.append(text.removeprefix("$ "))
        else:
            continue
        continued = text.rstrip().endswith(_CONTINUED)
    whole = [] if commands == [code.removeprefix("$ ")] else [Copyable("code", code)]
    return whole + [Copyable("command", command) for command in commands]


def pieces_at(house: House, session: Session, seq: int) -> list[Copyable]:
    for part in window(house, session, seq, seq + 1):
        if not part.kind.startswith("tool"):
            return pieces_of_markdown(part.text)
        if edits := edits_in(house, session, range(part.call_seq, part.call_seq + 1)).get(part.call_seq):
            return [Copyable("diff", diff_text([edit.change for edit in edits]))]
        return [Copyable("command", command) for command in commands_at(house, session, part.call_seq)]
    return []


def copy_a_piece(screen: Screen[Any], jobs: Jobs, session: Session, seq: int) -> None:
    """Copy the part's code or command, and ask which if it has several."""
    app = shell(screen)

    def copy(piece: Copyable | None) -> None:
        if piece:
            app.copy(piece.text, f"the {piece.what}")

    def offer(pieces: list[Copyable]) -> None:
        if not pieces:
            screen.notify("The marked message has no code block or command.", severity="warning")
        elif len(pieces) == 1:
            copy(pieces[0])
        else:
            choices = (
                (line(_about(piece), "dim").truncate(10, pad=True) + line(piece.text), piece)
                for piece in pieces
            )
            screen.app.push_screen(Picker("Copy which?", choices), copy)

    jobs.run("copy", lambda: pieces_at(app.connection.house(), session, seq), offer)


def _about(piece: Copyable) -> str:
    return plural(piece.text.count("\n") + 1, "line") if piece.what == "code" else piece.what
