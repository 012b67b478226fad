"""What a user asks a list of sessions for."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from memhouse_engine.query.language.parser import Query, parse

Scope = Literal["all", "mine", "host", "repo"]
SCOPE_NAMES: dict[Scope, str] = {
    "all": "all",
    "mine": "mine",
    "host": "this machine",
    "repo": "this repository",
}
Sort = Literal["best", "newest"]


@dataclass(frozen=True)
class Request:
    text: str = ""
    limit: int = 20
    scope: Scope = "all"
    sort: Sort = "best"
    earlier: bool = False
    """Also search what later versions of a session replaced."""
    repo: str = ""
    """A folder of the repository that the user is in."""
    now: datetime | None = None
    lenient: bool = False
    """Leave out a filter with a wrong value, and give a hint, as while the user types. Else it is refused."""
    piped: str = ""
    """A program's output, for `recall`. Its quotes, dashes and colons are not query syntax."""

    def query(self, *, limited: bool = True) -> Query:
        query = parse(self.text, self.now, limited=limited)
        return query if self.lenient else query.checked()
