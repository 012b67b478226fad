"""The shell: tabs, the open pane and the footer, and the routing between panes."""

import asyncio
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, ClassVar

from rich.text import Text
from textual import events, on
from textual.actions import SkipAction
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.filter import LineFilter
from textual.message import Message
from textual.widgets import Input

from memhouse_engine.base import locks
from memhouse_engine.base.faults import own_fault
from memhouse_engine.base.text import clean
from memhouse_engine.errors import MemhouseError
from memhouse_tui.app import messages
from memhouse_tui.app.jobs import Jobs, WaitNotifier
from memhouse_tui.app.keys import Action, actions, bind, key_for, parse_keymap
from memhouse_tui.app.messages import ExitToAgent
from memhouse_tui.app.panes import PANES
from memhouse_tui.app.panes.base import Pane
from memhouse_tui.app.screens import session_actions
from memhouse_tui.app.shipper import Shipping
from memhouse_tui.app.theme import THEME, AsciiOnly, safe
from memhouse_tui.app.widgets.field import show_cursor
from memhouse_tui.app.widgets.hints import Hints
from memhouse_tui.app.widgets.tabs import Tabs
from memhouse_tui.connection import Connection


class MemhouseApp(App[ExitToAgent], inherit_bindings=False):
    TITLE = "memhouse-tui"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("app.next_pane", "ctrl+n", "Go to the next pane", "pane"),
        *(
            bind(f"pane.{name.lower()}", key, f"{name}: {about}", action=f"pane({name!r})", priority=True)
            for name, (key, _, about) in PANES.items()
        ),
        bind("app.ship", "ctrl+g", "Look for new sessions and ship them now"),
        bind("app.blame", "f10", "Blame: which session wrote a file, line or commit"),
        bind("app.digest", "f11", "Digest: what you did since Monday"),
        bind("app.findings", "f12", "Scan the house for secrets"),
        bind("app.show_copied", "f9", "Show what was last copied as plain text, to select by hand"),
        bind("app.palette", "ctrl+p", "List every action", "more"),
        bind("app.help", "f1,question_mark", "Help", "help"),
        bind("app.quit", "ctrl+c", "Quit", priority=True),
    ]

    def __init__(self, connection: Connection, *, ship: bool = False) -> None:
        super().__init__(ansi_color=True)  # Or NO_COLOR would give greys, and not the terminal's own.
        self.connection = connection
        self.jobs = Jobs(self)
        self.panes: dict[str, Pane] = {}
        self.tabs = Tabs(PANES)
        self.shipping = Shipping(self, enabled=ship)
        self._setup_offered = False
        self._waits = WaitNotifier(self)
        self.animation_level = "none"
        self.register_theme(THEME)
        self.theme = THEME.name
        settings = connection.settings
        self._keys = parse_keymap(settings.get("KEYS"))
        self._ascii = [AsciiOnly()] * settings.switch("ASCII", not self.console.encoding.startswith("utf"))

    @property
    def pane(self) -> Pane:
        return self.panes[self.tabs.current]

    def compose(self) -> ComposeResult:
        yield self.tabs
        yield Hints()

    async def on_mount(self) -> None:
        self.set_keymap(self._keys)
        locks.waiting.addHandler(self._waits)
        await self.show_pane(next(iter(PANES)))
        self.shipping.watch()
        if not self.is_headless and hasattr(signal, "SIGHUP"):
            for ending in (signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(ending, self.exit)

    def on_unmount(self) -> None:
        locks.waiting.removeHandler(self._waits)
        self.connection.close()

    async def show_pane(self, name: str, message: Message | None = None) -> None:
        while len(self.screen_stack) > 1:
            await self.pop_screen()
        if name not in self.panes:
            module, _, kind = PANES[name][1].rpartition(".")
            self.panes[name] = getattr(import_module(f"memhouse_tui.app.panes.{module}"), kind)()
            await self.mount(self.panes[name], after=self.tabs)
        self.tabs.current = name
        for pane in self.panes.values():
            pane.display = pane is self.pane
        self.pane.take_focus()
        self.pane.reload()
        if message:
            self.pane.receive(message)

    def notify(self, message: str, *, severity: str = "information", **_: Any) -> None:
        """Shown above the hints until the next key. It is never read as markup."""
        style = {"error": "bold $error", "warning": "$warning"}.get(severity, "$success")
        self.call_later(lambda: self.screen.query_one(Hints).say(safe(message, style)))

    def copy(self, text: str, what: str) -> None:
        """`what` names it in the message, such as "the command"."""
        from memhouse_tui.app.clipboard import copy_locally

        self.copy_to_clipboard(text)
        self.jobs.run("copy", lambda: copy_locally(self.connection.settings, text), lambda _: None)
        key = key_for(self.screen_stack[0], "app.show_copied")
        self.notify(f"Sent {what} to the terminal's clipboard. {key} shows it as plain text.")

    async def close_dialogs(self) -> None:
        await self.show_pane(self.tabs.current)

    def show_shipping(self, ways: tuple[Content, ...]) -> None:
        self.tabs.state = ways

    def pane_is_idle(self) -> bool:
        return bool(self.panes) and not self.pane.jobs.running()

    def offer_setup(self, reason: MemhouseError) -> None:
        if not self._setup_offered:
            self._setup_offered = True
            self.open_setup(reason)

    def open_setup(self, reason: MemhouseError | None = None) -> None:
        from memhouse_tui.app.screens.setup import Setup

        self.push_screen(Setup(reason))

    def _handle_exception(self, error: Exception) -> None:
        """End with a message and a log. Textual would print every local variable, stored text included."""
        fault = own_fault(error, self.connection.settings.home, "in the app")
        if self.is_headless:
            super()._handle_exception(error)
        else:
            self.exit(return_code=1, message=Text(clean(str(fault))))

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded:
            for hints in self.screen.query(Hints):
                hints.say(None)
        await super().on_event(event)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        # A blinking cursor would write to the terminal for as long as the app is open.
        if isinstance(event.widget, Input):
            event.widget.cursor_blink = False

    def on_input_changed(self, event: Input.Changed) -> None:
        event.input.call_after_refresh(show_cursor, event.input)

    async def action_pane(self, name: str) -> None:
        if self.screen.is_modal:
            raise SkipAction
        await self.show_pane(name)

    async def action_next_pane(self) -> None:
        names = list(PANES)
        await self.show_pane(names[(names.index(self.tabs.current) + 1) % len(names)])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "show_copied" or bool(self.clipboard)

    def action_show_copied(self) -> None:
        with self.suspend():
            print(f"\n{clean(self.clipboard)}\n\nSelect the text above, then press Enter.", flush=True)
            sys.stdin.readline()

    def action_ship(self) -> None:
        self.shipping.restart(announce=True)

    def action_blame(self) -> None:
        from memhouse_tui.app.screens.blame import ask_what_to_blame

        ask_what_to_blame(self)

    def action_digest(self) -> None:
        from memhouse_tui.app.screens.digest import DigestScreen

        if not isinstance(self.screen, DigestScreen):
            self.push_screen(DigestScreen())

    def action_findings(self) -> None:
        from memhouse_tui.app.screens.findings import Findings

        if not isinstance(self.screen, Findings):
            self.push_screen(Findings())

    def action_help(self) -> None:
        from memhouse_tui.app.screens.help import Help

        about = self.pane if len(self.screen_stack) == 1 else self.screen
        self.push_screen(Help(actions(self.screen), about.HELP or ""))

    def action_palette(self) -> None:
        from memhouse_tui.app.screens.help import Palette

        def chosen(choice: Action | str | None) -> None:
            if isinstance(choice, str):
                self.post_message(messages.OpenSearch(choice))
            elif choice:
                self.call_later(self.run_action, choice.binding.action, choice.node)

        self.push_screen(Palette(actions(self.screen)), chosen)

    @on(messages.OpenSearch)
    async def _open_search(self, message: messages.OpenSearch) -> None:
        await self.show_pane("Search", message)

    @on(messages.OpenSession)
    def _read(self, message: messages.OpenSession) -> None:
        from memhouse_tui.app.screens.reader import Reader

        self.push_screen(Reader(message.session, message.seq, message.words, message.passage))

    @on(messages.ResumeSession)
    def _resume(self, message: messages.ResumeSession) -> None:
        from memhouse_tui.app.screens.resume import ResumeDialog

        self.push_screen(ResumeDialog(message.session, copy=message.copy))

    @on(messages.ExportSession)
    def _export(self, message: messages.ExportSession) -> None:
        session_actions.export(self, [message.session])

    @on(messages.ShareSession)
    async def _share(self, message: messages.ShareSession) -> None:
        await self.show_pane("Sharing", message)

    @on(messages.HouseChanged)
    def _reload(self) -> None:
        self.pane.reload()
        for screen in self.screen_stack[1:]:
            screen.post_message(messages.Refresh())

    @on(messages.SettingsChanged)
    def _reconnect(self) -> None:
        self.connection = self.connection.reopened()
        self.shipping.reconnect()
        self.pane.reload()
