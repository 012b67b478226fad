"""The search box."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar

from textual import on
from textual.binding import BindingType
from textual.events import Blur, Focus, Paste
from textual.suggester import Suggester

from memhouse_engine.base.text import clean, one_line
from memhouse_engine.errors import MemhouseError
from memhouse_engine.query.language.parser import FILTERS, as_filter
from memhouse_engine.query.sessions.catalog import CachedHouse
from memhouse_engine.query.sessions.filter_values import filter_values
from memhouse_tui.app.keys import bind
from memhouse_tui.app.widgets.field import Field
from memhouse_tui.app.widgets.hints import Hints

_LAST_FILTER = re.compile(rf'(?:^|\s)-?({"|".join(FILTERS)}):(\S*,)?"?([^\s,"]*)$')


class Completer(Suggester):
    """Filters' values, which it asks the house for when one is first typed."""

    def __init__(self) -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self.open_house: Callable[[], CachedHouse] | None = None
        self._values: dict[str, list[str]] = {}

    async def complete(self, text: str) -> str | None:
        if not (found := _LAST_FILTER.search(text)):
            return None
        key = found[1]
        typed = found[3].casefold()
        for value in await self._values_of(key, is_typing=bool(typed)):
            if value.casefold().startswith(typed) and value == one_line(value):
                before = text[: found.end(1) + 1] + (found[2] or "")
                return before + as_filter(key, value).removeprefix(f"{key}:")
        return None

    async def _values_of(self, key: str, *, is_typing: bool) -> list[str]:
        """They are read anew at a filter's colon, and kept while its value is typed."""
        if (open_house := self.open_house) and not (is_typing and key in self._values):
            with suppress(MemhouseError):  # The list says why the house fails.
                self._values[key] = await asyncio.to_thread(lambda: filter_values(open_house(), key))
        return self._values.get(key, [])

    async def get_suggestion(self, value: str) -> str | None:
        whole = await self.complete(value)
        return whole if whole and whole.startswith(value) else None


class QueryInput(Field):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("search.complete", "tab", "Complete a filter or its value"),
    ]

    def __init__(self) -> None:
        self.completer = Completer()
        super().__init__(placeholder="Type any words you remember", suggester=self.completer)
        self.select_on_focus = False

    @on(Focus)
    @on(Blur)
    @on(Field.Changed)
    def _suggest_views(self) -> None:
        """While nothing is typed, the footer names the views that have no tab."""
        is_idle = self.screen.focused is self and not self.value
        self.screen.query_one(Hints).suggested = ("app.blame", "app.digest") * is_idle

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Leave Ctrl+X to the list."""
        return action != "cut" and super().check_action(action, parameters)

    def on_paste(self, event: Paste) -> None:
        """Take every line of a pasted error, where Textual would take the first."""
        event.stop().prevent_default()
        self.replace(" ".join(clean(event.text).split()), *self.selection)

    def set(self, text: str) -> None:
        self.value = text
        self.cursor_position = len(text)

    async def action_complete(self) -> None:
        typed = self.value
        word = typed.rpartition(" ")[2].removeprefix("-")
        whole = await self.completer.complete(typed)
        if self.value != typed:
            return
        if whole:
            self.set(whole + " ")
        elif key := word and next((key for key in FILTERS if key.startswith(word)), ""):
            self.set(self.value + key.removeprefix(word) + ":")
