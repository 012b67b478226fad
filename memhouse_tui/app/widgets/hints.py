"""The footer: the keys that apply now, under the app's latest message if there is one."""

from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget

from memhouse_tui.app.keys import Action, actions

GAP = Content("  ")


class Hints(Widget):
    message: Content | None = None
    suggested: reactive[tuple[str, ...]] = reactive(())
    """The ids of the app's own bindings to show after the first two keys of the pane."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def say(self, message: Content | None) -> None:
        if message or self.message:
            self.message = message
            self.refresh(layout=True)

    def render(self) -> Content:
        own = list[Content]()
        always = list[Content]()
        suggested = list[Content]()
        for action in actions(self.screen):
            binding = action.binding
            if binding.show:
                is_always = action.is_global or binding.id == "dialog.close"
                (always if is_always else own).append(_hint(action, binding.description))
            elif binding.id in self.suggested:
                suggested.append(_hint(action, binding.id.partition(".")[2]))
        own[2:2] = suggested
        width = self.size.width
        while GAP.join(own + always).cell_length > width:
            (own or always).pop()
        left = GAP.join(own)
        right = GAP.join(always)
        keys = left + " " * (width - left.cell_length - right.cell_length) + right
        return self.message + "\n" + keys if self.message else keys


def _hint(action: Action, words: str) -> Content:
    return Content.assemble((action.keys[0], "bold $primary"), (f" {words}", "dim"))
