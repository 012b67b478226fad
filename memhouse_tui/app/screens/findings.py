"""Findings: the likely secrets in the house, to redact, allow or forget."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widgets import DataTable, Static

from memhouse_engine.base.text import one_line, plural
from memhouse_engine.errors import MemhouseError
from memhouse_engine.query.sessions.catalog import CachedHouse
from memhouse_engine.secrets import patterns
from memhouse_engine.upkeep.erase import redact, scan
from memhouse_engine.upkeep.erase.scan import Scan, Suspect
from memhouse_tui.app import messages
from memhouse_tui.app.jobs import Jobs
from memhouse_tui.app.keys import bind
from memhouse_tui.app.screens.dialogs import Confirm
from memhouse_tui.app.screens.erasure import ErasingDialog, ErasurePlan, Result, patient_house
from memhouse_tui.app.screens.forget import ForgetDialog
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import joined, line, safe
from memhouse_tui.app.widgets.ends import Ends
from memhouse_tui.app.widgets.hints import Hints
from memhouse_tui.app.widgets.notice import Notice
from memhouse_tui.app.widgets.table import Table
from memhouse_tui.text import erasure

SHOWN_PLACES = 3
HIDDEN = "********"


class RedactDialog(ErasingDialog):
    VERB = "Redact"

    def __init__(self, suspects: Sequence[Suspect]) -> None:
        count = len(suspects)
        super().__init__("Redact this secret?" if count == 1 else f"Redact these {count:,} secrets?")
        self.suspects = suspects

    def propose(self) -> ErasurePlan:
        house = self.patient_house()
        redaction = redact.plan_sightings(house, (each for s in self.suspects for each in s.occurrences))

        def erase() -> Result:
            result = redact.redact(house, redaction)
            return Result(erasure.redacted(result), result.out_of_reach)

        lines = [
            safe(f"Found in {erasure.extent(redaction.counts)}.", "bold"),
            safe("It goes from their titles, earlier versions and archived files too. The rest stays."),
            safe("The house cannot bring it back, and no host will ship it again.", "$warning"),
        ]
        return ErasurePlan(Content("\n").join(lines), erase)


class Findings(Screen[None]):
    """`app.push_screen(Findings())`. A secret is shown only on request."""

    DEFAULT_CSS = """
    Findings {
        Ends { height: 2; padding: 0 1 0 2; border-bottom: solid $border-blurred; }
        #list { height: 1fr; }
        Table { margin: 0 1; }
        #detail { height: 7; padding: 0 2; border-top: solid $border-blurred; }
        #detail { text-wrap: nowrap; text-overflow: ellipsis; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("findings.redact", "r", "Redact this secret", "redact"),
        bind("findings.allow", "n", "It is not a secret", "not a secret"),
        bind("findings.reveal", "v", "Show or hide the secret", "show"),
        bind("findings.forget", "f", "Forget the sessions that have it", "forget"),
        bind("findings.redact_sure", "R", "Redact all the sure ones", "redact all"),
        bind("findings.read", "enter", "Read the session there", priority=True),
        bind("findings.close", "q,escape", "Back", "back", action="dismiss"),
        bind("findings.scan", "ctrl+r", "Scan again"),
    ]

    def __init__(self, query: str = "") -> None:
        """`query` limits it to some of the member's sessions."""
        super().__init__()
        self.jobs = Jobs(self)
        self._query = query
        self._found = Scan([], {})
        self._revealed: Suspect | None = None
        self._table = Table[Suspect]("Kind", "Sure", "Places", "Shared with", "Session", right=[2])

    def compose(self) -> ComposeResult:
        yield Ends()
        with Vertical(id="list"):
            yield Notice()
            yield self._table
        yield Static(id="detail")
        yield Hints()

    def on_mount(self) -> None:
        self.action_scan()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        selected = self._table.selected
        if action == "redact_sure":
            return any(suspect.sure for suspect in self._found.suspects)
        if action in ("forget", "read"):
            return bool(selected and selected.families)
        return bool(selected) or action not in ("redact", "allow", "reveal")

    def action_scan(self) -> None:
        connection = shell(self).connection
        self._list(Scan([], {}))
        self.query_one(Notice).tell("Scanning…", "Every part, title, mark and archived file is read.")
        self.jobs.run(
            "scan",
            lambda: scan.scan(CachedHouse(patient_house(connection)), self._query),
            self._list,
            self._fail,
        )

    def action_redact(self) -> None:
        if suspect := self._table.selected:
            self._redact([suspect])

    def action_redact_sure(self) -> None:
        self._redact([suspect for suspect in self._found.suspects if suspect.sure])

    def action_allow(self) -> None:
        suspect = self._table.selected
        connection = shell(self).connection
        if not suspect:
            return

        def answered(yes: bool | None) -> None:
            if yes:
                self.jobs.run(
                    "allow",
                    lambda: scan.allow(connection.house().home, suspect),
                    lambda _: self._drop([suspect]),
                )

        details = (
            f"This machine will no longer list or mask it. {patterns.FILE} in the home keeps the choice."
        )
        self.app.push_screen(Confirm("Is it not a secret?", details, yes="Not a secret"), answered)

    def action_forget(self) -> None:
        if suspect := self._table.selected:
            self.app.push_screen(ForgetDialog(suspect.families), self._scan_if_erased)

    def action_reveal(self) -> None:
        self._revealed = None if self._revealed else self._table.selected
        self._describe()

    def action_read(self) -> None:
        if not (suspect := self._table.selected):
            return
        first = suspect.occurrences[0]
        connection = shell(self).connection
        seq = first.seq if first.place == "message" else 0
        self.jobs.run(
            "read",
            lambda: connection.cached_house().catalog_for(first.ref).find(first.ref),
            lambda session: self.post_message(messages.OpenSession(session, seq)),
        )

    def _redact(self, suspects: list[Suspect]) -> None:
        dialog = RedactDialog(suspects)
        self.app.push_screen(dialog, lambda erased: self._redacted(suspects, dialog, erased))

    def _redacted(self, suspects: list[Suspect], dialog: RedactDialog, erased: bool | None) -> None:
        if dialog.succeeded:
            self._drop(suspects)
        else:
            self._scan_if_erased(erased)

    def _scan_if_erased(self, erased: bool | None) -> None:
        if erased:
            self.action_scan()

    def _drop(self, suspects: list[Suspect]) -> None:
        self._list(Scan([each for each in self._found.suspects if each not in suspects], self._found.titles))

    def _fail(self, error: MemhouseError) -> None:
        self.query_one(Notice).fail(error)

    def _list(self, found: Scan) -> None:
        self._found = found
        suspects = found.suspects
        sure = sum(suspect.sure for suspect in suspects)
        counts = joined(f"{sure:,} sure", f"{len(suspects) - sure:,} doubtful") if suspects else Content()
        self.query_one(Ends).show(line("Likely secrets", "bold $primary"), counts)
        self._table.fill((suspect, self._cells(suspect)) for suspect in suspects)
        self._table.display = self.query_one("#detail").display = bool(suspects)
        if suspects:
            self.query_one(Notice).hide()
            self._table.focus()
        else:
            self.query_one(Notice).tell(
                "No likely secret was found.", "`memhouse-tui redact` erases any text."
            )
        self._describe()

    def _cells(self, suspect: Suspect) -> list[object]:
        titles = [self._found.titles.get(family, family) for family in suspect.families]
        return [
            suspect.kind,
            "yes" if suspect.sure else line("doubtful", "dim"),
            len(suspect.findings),
            line(", ".join(suspect.shared_with), "bold $warning", 14),
            one_line(titles[0] if titles else "A saved search", max(self.app.size.width - 50, 20)),
        ]

    @on(DataTable.RowHighlighted)
    def _describe(self) -> None:
        suspect = self._table.selected
        if self._revealed is not suspect:
            self._revealed = None
        self.query_one("#detail", Static).update(
            Content("\n").join(self._details(suspect) if suspect else ())
        )
        self.refresh_bindings()

    def _details(self, suspect: Suspect) -> Iterator[Content]:
        value = suspect.occurrences[0].lines[0] if self._revealed else HIDDEN
        yield safe(suspect.lead[-32:], "dim") + line(value, "bold $accent")
        for finding in suspect.findings[:SHOWN_PLACES]:
            yield joined(erasure.place(finding), finding.ref)
        if (more := len(suspect.findings) - SHOWN_PLACES) > 0:
            yield line(f"and {plural(more, 'other place')}", "dim")
        if suspect.shared_with:
            yield line(f"Rotate it: {', '.join(suspect.shared_with)} may have a copy.", "bold $warning")
