"""A share that has not been made yet, and what to read before agreeing to it."""

from collections.abc import Iterator, Sequence

import msgspec

from memhouse_engine.base.repositories import FOLDER
from memhouse_engine.base.text import one_line, plural
from memhouse_engine.base.timespan import local_time
from memhouse_engine.house import plan
from memhouse_engine.house.plan import Share
from memhouse_engine.teams.preview import Folder, ListedSession, SuspectSession

SHOWN_LINES = 8
"""How many lines each list gets in a summary."""


class Proposal(msgspec.Struct, kw_only=True):
    share: Share
    readers: list[str]
    """The members whom it lets read today."""
    replaces: Share | None
    widens: bool
    sessions: int
    total: int
    listed: list[ListedSession]
    """The sessions in it, the latest first."""
    folders: list[Folder]
    loses: list[ListedSession]
    """The sessions that the share it replaces has, and it has not."""
    unmatched: list[str]
    """The terms of its scope that no session has, as a mistyped one would not."""
    forks: list[ListedSession]
    """The sessions that are left out because they repeat the history of one that is."""
    elsewhere: list[ListedSession]
    """The sessions that began in its scope, and are left out because they also worked outside it."""
    withheld: list[ListedSession]
    """The sessions that are left out because another share with the same reader excludes them."""
    besides: list[Share]
    """The owner's other shares that reach any of its readers. Shares add up, and their exclusions win."""
    rows: dict[str, int]
    future: bool
    """Whether sessions that start from now on can be in it."""
    masked: int
    secrets: list[SuspectSession]
    secrets_complete: bool = True
    """Every part is checked. The key is there for scripts that ask."""
    unsent: list[ListedSession] = []
    """The sessions in its scope that are only at home. They are shared once they are sent."""

    @property
    def question(self) -> str:
        return f"{'Widen the share with' if self.widens else 'Share them with'} {self.share.reader}?"

    def describe(self, most: int | None = SHOWN_LINES) -> Iterator[str]:
        """Say what it exposes, cautions first, with at most this many lines of each list."""
        share = self.share
        count = f"{self.sessions:,} of {plural(self.total, 'session')}"
        yield f"{share.reader} will read {count}, subagents included."
        if plan.group_in(share.reader):
            yield f"That is {', '.join(self.readers) or 'nobody yet'}, and whoever is added to the group."
        yield f"Scope: {one_line(str(share.scope), 1000)}"
        yield f"Future sessions: {'included' if self.future else 'not included'}."
        yield f"Ends: {local_time(share.expires) if share.expires else 'when you revoke it'}."
        yield from self._cautions()
        yield from self._replacement(most)
        yield from self._secrets(most)
        yield from self._left_out(most)
        if share.scope.project and share.pins:
            pins = [one_line(identity.removeprefix(FOLDER), 200) for identity in share.pins.repositories]
            yield from _list("Repositories, and no other that has the name later:", pins, most)
        yield from _list("Folders, each with those under it:", [folder.line for folder in self.folders], most)
        yield from _list("Sessions:", [session.line for session in self.listed], most)

    def _cautions(self) -> Iterator[str]:
        if self.unsent:
            projects = ", ".join(dict.fromkeys(session.project or "no project" for session in self.unsent))
            yield (
                f"Note: {self.share.reader} will also read {plural(len(self.unsent), 'session')} that you"
                f" have not sent to the team's house ({one_line(projects, 300)}), if you later send them"
                " with `memhouse-tui install`. Those were not checked for secrets."
            )
        if self.unmatched:
            yield f"Note: no session has {one_line(', '.join(self.unmatched), 1000)}. Check the spelling."
        for other in self.besides:
            yield f"Note: your share with {other.reader} stays, and adds: {_summary(other)}."

    def _left_out(self, most: int | None) -> Iterator[str]:
        heading = "Left out, because they also worked outside the scope:"
        yield from _list(heading, [session.line_with_visits for session in self.elsewhere], most)
        yield from _list("Left out until they are sent:", [session.line for session in self.unsent], most)
        heading = "Left out, as forks of a session that is:"
        yield from _list(heading, [session.line for session in self.forks], most)
        heading = f"Left out, because another share that reaches {self.share.reader} excludes them:"
        yield from _list(heading, [session.line for session in self.withheld], most)

    def _replacement(self, most: int | None) -> Iterator[str]:
        if old := self.replaces:
            verb = "WIDENS" if self.widens else "replaces"
            yield f"This {verb} their share, which is now: {_summary(old)}."
            heading = f"{old.reader} loses {plural(len(self.loses), 'session')}:"
            yield from _list(heading, [session.line for session in self.loses], most)

    def _secrets(self, most: int | None) -> Iterator[str]:
        if self.masked:
            yield f"{plural(self.masked, 'secret')} in them had been masked and cannot be read."
        if not self.secrets:
            yield "No unmasked secret was recognised."
            return
        count = plural(len(self.secrets), "session")
        lines = [f"{one_line(suspect.ref)}  {', '.join(suspect.kinds)}" for suspect in self.secrets]
        yield from _list(f"Likely secrets that {self.share.reader} could read, in {count}:", lines, most)
        yield "`memhouse-tui scan` shows where they are, and `memhouse-tui redact` erases them."


def _summary(share: Share) -> str:
    if share.paused:
        return f"nothing, and leaves out {one_line(', '.join(map('='.join, share.scope.exclusions())), 1000)}"
    until = f" until {local_time(share.expires)}" if share.expires else ""
    return f"{one_line(str(share.scope), 1000)}{until}"


def _list(heading: str, lines: Sequence[str], most: int | None) -> Iterator[str]:
    if lines:
        shown = lines[:most]
        yield heading
        yield from (f"  {line}" for line in shown)
        if len(lines) > len(shown):
            yield f"  and {len(lines) - len(shown):,} more"
