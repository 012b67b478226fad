"""Key bindings: declaring, naming and rebinding them."""

from dataclasses import dataclass, field
from typing import Any

from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import key_to_character
from textual.screen import Screen

from memhouse_engine.errors import MemhouseError

_NAMES = {"escape": "Esc", "pageup": "PgUp", "pagedown": "PgDn", "delete": "Del", "slash": "/"}

FAR = 1 << 32
"""A move of this many rows reaches the end of any list."""


def bind(
    id: str, keys: str, help: str, hint: str = "", *, action: str = "", priority: bool = False
) -> Binding:
    """`bind("reader.copy", "y", "Copy the message", "copy")` runs `action_copy`.

    Every such binding is in the help and the palette, and users can rebind it by its id. One with a `hint`,
    a lower-case word or two, is in the footer too; the first declared are the last dropped.
    """
    action = action or id.partition(".")[2]
    return Binding(keys, action, hint, show=bool(hint), tooltip=help, id=id, priority=priority)


@dataclass
class Action:
    """A binding that applies now, with all of its keys."""

    node: DOMNode
    binding: Binding
    keys: list[str] = field(default_factory=list)

    @property
    def is_global(self) -> bool:
        return self.node is self.node.app


def actions(screen: Screen[Any]) -> list[Action]:
    """Those of the focused widget first, the app's last. `check_action` hides the ones that do not apply."""
    found: dict[str, Action] = {}
    for key, active in screen.active_bindings.items():
        if active.enabled and active.binding.id and active.binding.tooltip:
            found.setdefault(active.binding.id, Action(active.node, active.binding)).keys.append(label(key))
    return list(found.values())


def key_for(screen: Screen[Any], id: str) -> str:
    """For naming a key in a message, so that the message stays true after rebinding."""
    return next((action.keys[0] for action in actions(screen) if action.binding.id == id), "the palette")


def label(key: str) -> str:
    if key.startswith("ctrl+"):
        name = label(key.removeprefix("ctrl+"))
        return "^" + (name.upper() if len(name) == 1 else name)
    character = key_to_character(key)
    return (
        character
        if character and character.isprintable() and key != "space"
        else _NAMES.get(key, key.title())
    )


def parse_keymap(text: str) -> dict[str, str]:
    """`search.resume=ctrl+e reader.copy=c,y`, as in MEMHOUSE_KEYS."""
    keymap = {}
    for entry in text.split():
        id, _, keys = entry.partition("=")
        if "." not in id or not all(keys.split(",")):
            remedy = (
                "Write ID=KEY, with spaces between entries, such as search.resume=ctrl+e. F1 lists the ids."
            )
            raise MemhouseError(f"MEMHOUSE_KEYS has {entry!r}.", remedy)
        keymap[id] = ",".join(key if len(key) == 1 else key.lower() for key in keys.split(","))
    return keymap
