"""What one part of the app asks of another. Post one from any widget; the app routes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from textual.message import Message

if TYPE_CHECKING:
    from memhouse_engine.continuity.handoff import Handoff
    from memhouse_engine.continuity.resume import Plan
    from memhouse_engine.query.sessions.session import Session


@dataclass
class ExitToAgent:
    """The app's exit value when the user leaves it for an agent."""

    plan: "Plan | Handoff"
    run: bool


@dataclass
class OpenSearch(Message):
    query: str


@dataclass
class OpenSession(Message):
    """Open the reader at the part `seq`, or else at the end, with `words` highlighted."""

    session: "Session"
    seq: int | None = None
    words: list[str] = field(default_factory=list)
    passage: str = ""
    """The text in that part to show first."""


@dataclass
class ResumeSession(Message):
    session: "Session"
    copy: bool = False
    """Just copy the command, unless a check fails."""


@dataclass
class ExportSession(Message):
    session: "Session"


@dataclass
class ShareSession(Message):
    """Handed to the `receive` of the pane named Sharing."""

    session: "Session"
    others: Sequence["Session"] = ()
    """More to share along with it."""


@dataclass
class HouseChanged(Message):
    """Sessions came or went: the open pane reloads."""


@dataclass
class SettingsChanged(Message):
    """The URL, login or settings file changed: the app connects and ships anew."""


@dataclass
class Refresh(Message, bubble=False):
    """The app's message to the screens over the pane that sessions came or went."""
