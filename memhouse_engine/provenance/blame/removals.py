"""What edits took out, which tells moving or reformatting a line from writing it."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from memhouse_engine.provenance.blame.evidence import Claim
from memhouse_engine.provenance.blame.line_matcher import Text, reflowed, side, weight_of
from memhouse_engine.query.changes.records import Edit

_MOVED_SHARE = 0.7
"""A session that removed this much of a run from somewhere else only moved it."""


class Removals:
    def __init__(self, edits: Sequence[Edit], text: Text) -> None:
        self._by_key: dict[str, dict[Edit, None]] = defaultdict(dict)
        self._by_session: dict[str, set[str]] = defaultdict(set)
        self._moved: dict[int, bool] = {}
        self._multiplied: dict[Edit, Counter[str]] = {}
        """The lines that an edit put in more often than it took them out."""
        added: dict[tuple[str, str], set[str]] = defaultdict(set)
        for edit in edits:
            ref = edit.session.ref
            removed, put_in = (
                Counter(line.key for line in reflowed(side(edit.change.diff, sign), text) if line.changed)
                for sign in "-+"
            )
            self._multiplied[edit] = put_in - removed
            for key in removed:
                self._by_key[key][edit] = None
            # To take out one's own line from a file and put it back is still to have written it.
            self._by_session[ref] |= removed.keys() - added[ref, edit.change.path]
            added[ref, edit.change.path] |= put_in.keys()

    def standing(self, claims: list[Claim], key: str) -> list[Claim]:
        """Without the claims of those who moved the line, or whose line was removed and written anew."""
        removers = self._by_key.get(key, {})
        copies = [claim for claim in claims if claim.edit in removers and key in self._multiplied[claim.edit]]
        claims = [claim for claim in claims if not self._only_moved(claim, key)] or copies
        if not claims:
            return []
        last = claims[-1].edit
        before = [edit for edit in removers if edit.ts < last.ts and edit.change.path == last.change.path]
        return [claim for claim in claims if not before or claim.edit.ts > before[-1].ts]

    def _only_moved(self, claim: Claim, key: str) -> bool:
        if claim.edit in self._by_key.get(key, ()):
            return True
        removed = self._by_session[claim.edit.session.ref]
        if key not in removed:
            return False
        if id(claim.run) not in self._moved:
            keys = [line.key for line in claim.run.lines if line.changed]
            moved = sum(weight_of(key) for key in keys if key in removed)
            self._moved[id(claim.run)] = moved >= _MOVED_SHARE * sum(map(weight_of, keys))
        return self._moved[id(claim.run)]
