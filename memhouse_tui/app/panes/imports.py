"""The Import pane: choose an export, see what it would add, write it, and undo a batch."""

import threading
import time
from collections.abc import Callable
from typing import ClassVar, TypeVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, Static

from memhouse_engine.base.text import plural
from memhouse_engine.errors import MemhouseError
from memhouse_engine.imports.batches import Batch, batches
from memhouse_engine.imports.discovery import FilteredExport, recognise, typed_paths
from memhouse_engine.imports.export import Export, OnProgress
from memhouse_engine.imports.importer import Result, run
from memhouse_engine.imports.undo import Undo, undo
from memhouse_tui.app.keys import bind, key_for
from memhouse_tui.app.messages import HouseChanged
from memhouse_tui.app.panes.base import Pane
from memhouse_tui.app.screens.dialogs import Confirm
from memhouse_tui.app.theme import line, safe
from memhouse_tui.app.widgets.import_list import ImportList
from memhouse_tui.app.widgets.notice import Notice
from memhouse_tui.app.widgets.source_picker import SourcePicker
from memhouse_tui.app.widgets.table import Table
from memhouse_tui.text import imports as words

T = TypeVar("T")

BAR_CELLS = 24
_STATES = {"applied": "$success", "undone": "dim"}
_WHERE_FROM = (
    "claude.ai    Settings, Privacy, Export data",
    "ChatGPT      Settings, Data controls, Export data",
    "memhouse     the Node program's ~/.memhouse/env",
    "",
    "Nothing is written until you have seen the counts and said yes.",
)


class _Cancelled(Exception):
    pass


class ImportPane(Pane):
    HELP = """
Give the zip or zips of a claude.ai or ChatGPT export, its folder, or the env
file of a Node memhouse. Exports in Downloads are listed while the line is empty.

Every conversation that would be written is ticked. Untick any that should stay
out of the house; a later import of the same export offers them again.

Each write is one batch. Undoing it removes its conversations, and brings back
any copy that it replaced. If a write is stopped, import the same source again.
"""
    DEFAULT_CSS = """
    ImportPane {
        padding: 0 1;
        #middle { height: 1fr; }
        Notice { padding: 1 2 0 2; }
        #progress, #counts { display: none; height: auto; margin: 1 0 0 2; }
        #counts { text-wrap: nowrap; text-overflow: ellipsis; }
        #changes, #history { display: none; margin: 1 0 0 1; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("import.write", "w", "Write it as one batch", "write"),
        bind("import.update", "u", "Also replace changed conversations, or not", "update"),
        bind("import.undo", "z,delete", "Undo the batch", "undo"),
        bind("import.batches", "ctrl+t", "Go to the batches, or back", "batches"),
        bind("import.back", "escape", "Cancel the dry run, or choose another export", "back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.picker = SourcePicker()
        self.notice = Notice()
        self.progress = Static(id="progress")
        self.counts = Static(id="counts")
        self.changes = ImportList(id="changes")
        self.history = Table[Batch](*words.BATCH_HEADINGS, right=[3], id="history")
        self._previewed: tuple[Export, Result] | None = None
        self._update = self._writing = False
        self._stop = threading.Event()

    def compose(self) -> ComposeResult:
        yield self.picker
        yield Vertical(self.notice, self.progress, self.counts, self.changes, id="middle")
        yield self.history

    def on_mount(self) -> None:
        self._start_over()

    def reload(self) -> None:
        connection = self.connection
        self.jobs.run("history", lambda: batches(connection.house().home), self._show_history)
        if not self.picker.input.value:
            self.picker.offer()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        idle = not self.jobs.running("work")
        batch = self.history.selected
        report = self._previewed[1].report if self._previewed and idle else None
        applies = {
            "write": report and (self.changes.ticked or report.finishes),
            "update": report and report.changed,
            "undo": idle and self.history.has_focus and batch and batch.state != "undone",
            "batches": batch,
            "back": not self._writing and (self.picker.input.value or self.history.has_focus),
        }
        return bool(applies.get(action, True))

    @on(SourcePicker.Chosen)
    def _check(self, chosen: SourcePicker.Chosen) -> None:
        home = self.connection.settings.user_home
        folder = self.connection.folder
        self._update = False
        self.changes.unticked.clear()
        self._dry_run(lambda progress: recognise(typed_paths(chosen.text, home, folder), progress))

    @on(Input.Changed)
    def _start_over(self) -> None:
        self._clear()
        self.notice.tell("Bring in conversations that no editor on this machine has.", *_WHERE_FROM)

    def action_back(self) -> None:
        if not self.history.has_focus:
            self.picker.input.value = ""
        self.picker.input.focus()

    def action_batches(self) -> None:
        back = self.changes if self.changes.display else self.picker.input
        (back if self.history.has_focus else self.history).focus()

    def action_update(self) -> None:
        assert self._previewed
        export, _ = self._previewed
        self._update = not self._update
        self._dry_run(lambda _: export)

    def action_write(self) -> None:
        assert self._previewed
        export = FilteredExport(self._previewed[0], set(self.changes.unticked))
        connection = self.connection
        update = self._update

        def write(progress: OnProgress) -> Result:
            return run(connection.house().home, export, write=True, update=update, on_progress=progress)

        facts = [f"This adds {self._adds()}."]
        if replaced := sum(change.kind != "new" for change in self.changes.ticked):
            facts.append(f"It replaces {plural(replaced, 'changed conversation')}.")
        details = "\n".join([*facts, "The batch can be undone."])
        self._confirm("Import them?", details, "Import", write, self._written)

    @on(Table.RowSelected, "#history")
    def action_undo(self) -> None:
        if not (self.check_action("undo", ()) and (batch := self.history.selected)):
            return
        connection = self.connection
        id = batch.id

        def write(progress: OnProgress) -> Undo:
            return undo(connection.house().home, id, write=True, on_progress=progress)

        def ask(plan: Undo) -> None:
            details = "\n".join(f"{count:>7}  {text}" for count, text in words.undo_counts(plan))
            self._confirm(f"Undo {id}?", details, "Undo", write, lambda _: self._done(f"Undid {id}."))

        self.jobs.run("plan", lambda: undo(connection.house().home, id), ask)

    def _dry_run(self, open: Callable[[OnProgress], Export]) -> None:
        connection = self.connection
        update = self._update

        def count(progress: OnProgress) -> tuple[Export, Result]:
            export = open(progress)
            return export, run(connection.house().home, export, update=update, on_progress=progress)

        self._work("Dry run", count, self._preview)

    def _confirm(
        self,
        question: str,
        details: str,
        verb: str,
        work: Callable[[OnProgress], T],
        done: Callable[[T], None],
    ) -> None:
        def answered(yes: bool | None) -> None:
            if yes:
                self._work(verb, work, done, writing=True)

        self.app.push_screen(Confirm(question, details, yes=verb), answered)

    def _work(
        self, label: str, work: Callable[[OnProgress], T], done: Callable[[T], None], writing: bool = False
    ) -> None:
        self._clear()
        stop = self._stop
        drawn = 0.0

        def progress(at: int, total: int, doing: str) -> None:
            nonlocal drawn
            if stop.is_set():
                raise _Cancelled
            if time.monotonic() - drawn > 0.2:
                drawn = time.monotonic()
                self.call_later(self.progress.update, _bar(label, at / max(total, 1), doing))

        def end(handler: Callable[[T], None], value: T) -> None:
            self._clear()
            handler(value)

        self._writing = self.picker.disabled = writing
        self.progress.display = True
        self.progress.update(_bar(label, 0, ""))
        self.jobs.run("work", lambda: work(progress), lambda value: end(done, value), self._failed)
        self.take_focus()
        self.refresh_bindings()

    def _clear(self) -> None:
        """Stop a dry run, and show nothing in the middle."""
        self._stop.set()
        self.jobs.cancel("work")
        self._stop = threading.Event()
        self._previewed = None
        self._writing = self.picker.disabled = False
        for widget in (self.notice, self.progress, self.counts, self.changes):
            widget.display = False
        self.refresh_bindings()

    def _failed(self, error: MemhouseError) -> None:
        self._clear()
        self.notice.fail(error)
        self.picker.input.focus()
        self.reload()

    def _preview(self, previewed: tuple[Export, Result]) -> None:
        self._previewed = previewed
        _, result = previewed
        self.changes.offer(result.changes, replacing=self._update)
        self.counts.display = True
        self.changes.display = bool(result.changes or result.report.finishes)
        self.screen.set_focus(self.changes if self.changes.display else self.picker.input)
        self._show_counts()

    def _adds(self) -> str:
        assert self._previewed
        report = self._previewed[1].report
        ticked = self.changes.ticked
        if len(ticked) == len(self.changes.writable):
            return words.adds(report)
        parts = plural(sum(change.parts for change in ticked), "part")
        unticked = len(self.changes.writable) - len(ticked)
        return f"{plural(len(ticked), 'session')} and {parts}, leaving out {unticked:,} unticked"

    @on(ImportList.Ticked)
    def _show_counts(self) -> None:
        if not self._previewed:
            return
        report = self._previewed[1].report
        lines = [line(words.found(report), "bold")]
        lines += (safe(f"{count:>7}  {text}") for count, text in words.counts(report, self._update))
        if report.skipped:
            reasons = " ".join(f"{reason} ({count})" for count, reason in words.skipped(report))
            lines.append(line(f"Skipped: {reasons}", "dim", 400))
        if report.ignored:
            lines.append(line(words.ignored(report), "dim"))
        if report.changed:
            lines.append(safe(f"[{'x' if self._update else ' '}] Replace the changed ones", "$warning"))
        if unlisted := self.changes.unlisted:
            lines.append(
                safe(f"The oldest {unlisted:,} are not listed, and are ticked only with all.", "dim")
            )
        if self.changes.ticked or report.finishes:
            lines.append(
                safe(f"Press {key_for(self.screen, 'import.write')} to add {self._adds()}.", "$primary")
            )
        else:
            lines.append(safe("Nothing to write.", "$primary"))
        self.counts.update(Content("\n").join(lines))
        self.refresh_bindings()

    def _written(self, result: Result) -> None:
        report = result.report
        self._done(
            f"Wrote {report.batch}: {words.adds(report)}." if report.batch else "Nothing was left to write."
        )

    def _done(self, message: str) -> None:
        self.picker.input.value = ""
        self._start_over()
        self.picker.input.focus()
        self.notify(message)
        self.post_message(HouseChanged())

    def _show_history(self, found: list[Batch]) -> None:
        def cells(batch: Batch) -> tuple[object, ...]:
            id, state, *rest = words.batch_cells(batch)
            return id, line(state, _STATES.get(state, "$warning")), *rest

        grew = len(found) > len(self.history.items)
        self.history.fill((batch, cells(batch)) for batch in found)
        if grew:
            self.history.move_cursor(row=0)
        self.history.display = bool(found)
        self.refresh_bindings()


def _bar(label: str, share: float, doing: str) -> Content:
    full = round(BAR_CELLS * min(share, 1))
    bar = Content.assemble(("█" * full, "$primary"), ("░" * (BAR_CELLS - full), "dim"))
    return Content.assemble((f"{label}  ", "bold"), bar, f" {share:4.0%}  ", (doing, "dim"))
