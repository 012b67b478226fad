"""The name under which each repository's sessions are grouped. Its clones share one."""

from collections import Counter
from collections.abc import Iterable

from memhouse_engine.base.repositories import COMMIT, is_known
from memhouse_engine.base.text import fold


class ProjectNames:
    def __init__(self, sessions: Iterable[tuple[str, str]]) -> None:
        """Take each one's repository and project. With no known repository, the first spelling is used."""
        self._spellings: dict[str, str] = {}
        names: dict[str, str] = {}
        for identity, project in dict.fromkeys(sessions):
            self._spellings.setdefault(fold(project), project)
            if is_known(identity):
                names.setdefault(
                    identity, project if identity.startswith(COMMIT) else identity.split("/")[-1]
                )
        uses = Counter(map(fold, names.values()))
        self._known = {
            identity: self._spellings.get(fold(name), name)
            if uses[fold(name)] == 1
            else _in_full(identity, name)
            for identity, name in names.items()
        }

    def of(self, repository: str, project: str) -> str:
        return self._known.get(repository) or self._spellings.get(fold(project), "")


def _in_full(identity: str, name: str) -> str:
    """Tell apart two repositories of one name."""
    return f"{name} ({identity.removeprefix(COMMIT)[:7]})" if identity.startswith(COMMIT) else identity
