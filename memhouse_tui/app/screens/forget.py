"""Forgetting one session or several: what would go, the question, and the outcome."""

from collections.abc import Iterator, Sequence

from textual.content import Content

from memhouse_engine.base.text import plural
from memhouse_engine.upkeep.erase import forget
from memhouse_engine.upkeep.erase.forget import Erasure
from memhouse_tui.app.screens.erasure import ErasingDialog, ErasurePlan, Result
from memhouse_tui.app.theme import line, safe
from memhouse_tui.text.erasure import also_removed, forgotten


class ForgetDialog(ErasingDialog):
    """`app.push_screen(ForgetDialog(refs), callback)`. It closes with True once the sessions are erased."""

    VERB = "Forget"

    def __init__(self, refs: Sequence[str]) -> None:
        """Each of `refs` names a top-level session, as on the command line."""
        super().__init__(
            "Forget this session?" if len(refs) == 1 else f"Forget these {len(refs):,} sessions?"
        )
        self.refs = refs

    def propose(self) -> ErasurePlan:
        house = self.patient_house()
        erasure = forget.plan(house, *self.refs)

        def erase() -> Result:
            erased = forget.forget(house, erasure)
            return Result(forgotten(erased), erased.out_of_reach)

        return ErasurePlan(Content("\n").join(_details(erasure)), erase)


def _details(erasure: Erasure) -> Iterator[Content]:
    rows = plural(sum(erasure.rows.values()), "row")
    subagents = plural(len(erasure.subagents), "subagent")
    yield safe(f"{rows} go, with {subagents}, marks, earlier versions and the archived files.")
    yield safe("The house cannot bring them back, and no host will ship them again.", "$warning")
    yield from map(safe, also_removed(erasure))
    yield Content()
    yield from (line(session.title or session.ref, "bold") for session in erasure.sessions)
