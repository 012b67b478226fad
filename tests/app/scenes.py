"""Views of the demo. Each is a snapshot test, and a picture in screenshots/ if it has `picture`.

To look at one: `python -m tests.app.screenshots NAME --out FOLDER [--light]`.
"""

from dataclasses import dataclass, field
from unittest.mock import Mock, patch

from memhouse_engine.demo import PROJECT
from memhouse_tui.app.main import MemhouseApp
from memhouse_tui.connection import Connection
from tests.support.app import NOW, User


@dataclass(frozen=True)
class Scene:
    name: str
    pane: str = "Search"
    text: str = ""
    """Typed first."""
    keys: tuple[str, ...] = ()
    size: tuple[int, int] = (132, 34)
    picture: bool = True
    teammates: list[str] = field(default_factory=list)

    def app(self, settings):
        return MemhouseApp(Connection(settings, settings.user_home / PROJECT, lambda: NOW))

    async def play(self, pilot):
        user = User(pilot)
        with (
            patch("shutil.disk_usage", return_value=Mock(free=212 << 30)),
            patch("memhouse_engine.teams.shares.other_members", return_value=self.teammates),
        ):
            await user.go(self.pane)
        await user.type(self.text)
        await user.press(*self.keys)


SCENES = [
    Scene("search", text="pool timeout", keys=("down",), size=(148, 36)),
    Scene("search-small", text="pool timeout", size=(80, 24), picture=False),
    Scene("reader", text="pool timeout", keys=("down", "enter", "g"), size=(110, 40)),
    Scene("recall", text="why did the connection pools time out on checkouts", size=(140, 32)),
    Scene("blame", keys=("f10", *"shop/checkout.py:22", "enter"), size=(120, 34)),
    Scene("review", "Review", keys=("n", "n"), size=(120, 24)),
    Scene("review-small", "Review", size=(80, 24), picture=False),
    Scene("changes", text="flaky checkout", keys=("enter", "c"), size=(100, 26)),
    Scene("diff", text="flaky checkout", keys=("enter", "c", "enter"), size=(100, 26), picture=False),
    Scene("digest", keys=("f11",), size=(110, 32)),
    Scene("handoff", text="flaky checkout", keys=("enter", "h"), size=(110, 32)),
    Scene("resume", "Resume"),
    Scene("resume-command", text="pool timeout", keys=("down", "ctrl+r"), size=(132, 32)),
    Scene("import", "Import", keys=("enter",), size=(100, 24)),
    Scene("import-choose", "Import", size=(80, 24), picture=False),
    Scene("usage", "Usage"),
    Scene("usage-small", "Usage", size=(80, 24), picture=False),
    Scene("sharing", "Sharing", keys=("n", "down", "ctrl+l", "enter"), size=(80, 24), teammates=["bob"]),
    Scene("invites", "Invites", size=(80, 24), picture=False),
    Scene("house", "House"),
    Scene("house-small", "House", size=(80, 24), picture=False),
]
