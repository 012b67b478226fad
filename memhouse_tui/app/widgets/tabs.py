"""The top row: the panes' names, and the shipper's state."""

from collections.abc import Iterable

from textual.content import Content
from textual.reactive import reactive
from textual.style import Style
from textual.widget import Widget

from memhouse_tui.app.keys import key_for


class Tabs(Widget):
    current = reactive("")
    state: reactive[tuple[Content, ...]] = reactive(())
    """The shipper's status in several wordings, longest first."""

    def __init__(self, panes: Iterable[str]) -> None:
        super().__init__()
        self._panes = list(panes)

    def render(self) -> Content:
        width = self.size.width - 1
        state = self.state or (Content(),)
        plain = [self._names(keys=False, gap=gap) for gap in (" ", "")]
        layouts = [(self._names(keys=True), state[0]), *((names, way) for way in state for names in plain)]
        fitting = (pair for pair in layouts if pair[0].cell_length + pair[1].cell_length < width)
        names, way = next(fitting, (self._tab(self.current, "", ""), state[-1]))
        return names + " " * (width - names.cell_length - way.cell_length) + way

    def _names(self, *, keys: bool, gap: str = " ") -> Content:
        tabs = (
            self._tab(name, key_for(self.screen, f"pane.{name.lower()}") * keys, gap) for name in self._panes
        )
        return Content().join(tabs)

    def _tab(self, name: str, key: str, gap: str) -> Content:
        key = f" {key}" if key else ""
        if name == self.current:
            return Content.styled(f"{key} {name} ", "bold reverse $primary")
        click = Style.from_meta({"@click": f"app.pane({name!r})"})
        return Content.assemble((key, "dim"), f" {name}{gap}").stylize(click)
