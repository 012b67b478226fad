"""A review as a pull request's description. It leaves the machine, so stored text is made safe to post."""

import re
from collections.abc import Iterator, Sequence

from memhouse_engine.base.home_paths import HomePaths
from memhouse_engine.base.text import clean, one_line, plural
from memhouse_engine.provenance.conversations import Prompt
from memhouse_engine.provenance.reasons import MAX_REASON
from memhouse_engine.provenance.review.hunks import Hunk
from memhouse_engine.provenance.review.reviewer import Review
from memhouse_engine.query.changes.records import CheckRun
from memhouse_engine.secrets.finder import Finder, masked, without_overlaps
from memhouse_engine.settings import Settings
from memhouse_tui.text import review as wording
from memhouse_tui.text.provenance import without_links

MAX_ASKS = 8
_MAX_PATH = 30
_MAX_FILES = 4
_IN_A_HOME = re.compile(r"(?:file://)?(?<!~)~(?:-[^\s`'\"/]+)?(?P<rest>[/\\][^\s`'\")]*)")
_CODE = re.compile(r"`([^`]+)`|((?:\w+://|www\.)[^\s`]*[^\s`.,;)])")
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+=#]|(?<=^\d)[.)]|(?<=^\d\d)[.)]")
_REFERENCE = re.compile(r"(@|#(?=\d)|\bGH-(?=\d))")
_INVISIBLE = "\u200b"


def description(review: Review, settings: Settings) -> str:
    return "\n".join(_Description(review, settings).lines()).strip() + "\n"


class _Description:
    def __init__(self, review: Review, settings: Settings) -> None:
        self.review = review
        self.finder = Finder.of(settings)
        folders = {str(review.root), *(one.session.folder for one in review.contributors)}
        self.homes = HomePaths(settings.user_home, folders)
        self.folders = sorted((folder for folder in folders if len(folder) > 1), key=len, reverse=True)
        self.quoted: set[str] = set()

    def lines(self) -> Iterator[str]:
        asks = self.review.asks
        largest = sorted(asks, key=lambda prompt: -sum(len(hunk.lines) for hunk in asks[prompt]))
        if asks:
            yield from ("## Changes", "")
        for prompt in asks:
            if prompt in largest[:MAX_ASKS]:
                yield from self.ask(prompt, asks[prompt])
        if rest := largest[MAX_ASKS:]:
            hunks = [hunk for prompt in rest for hunk in asks[prompt]]
            yield f"- {plural(len(rest), 'smaller request')} in {self.files(hunks)}"
        if checks := list(self.checks()):
            yield from ("", "## Checks", "", *checks)
        if looks := list(self.looks()):
            yield from ("", "## Needs a look", "", *looks)

    def is_own(self, prompt: Prompt) -> bool:
        return prompt.session.owner == self.review.catalog.member

    def teammates(self, prompt: Prompt) -> str:
        """A title is usually the first prompt, so a teammate's session is named by its ref."""
        ref = self.code(self.review.catalog.short(prompt.session))
        return f"{self.prose(prompt.session.owner)}'s session {ref}"

    def ask(self, prompt: Prompt, hunks: list[Hunk]) -> Iterator[str]:
        if not self.is_own(prompt):
            yield f"- **From {self.teammates(prompt)}** ({self.files(hunks)})"
            return
        ask = prompt.ask
        words = self.prose(wording.ask_words(ask.words), 140) or "No prompt"
        if (before := ask.earlier or ask.offer) and not ask.chosen:
            words = f"{self.prose(wording.ask_words(before), 100)} → {words}"
        yield f"- **{words}** ({self.files(hunks)})"
        yield from (f"  - {self.prose(item, 160)}" for item in ask.chosen)
        if ask.offer and ask.earlier:
            yield f"  - In reply to “{self.prose(ask.offer, 160)}”"
        if (reason := self.review.reasons[prompt]) and reason not in self.quoted:
            self.quoted.add(reason)
            yield f"  - {self.prose(reason, MAX_REASON)}"

    def checks(self) -> Iterator[str]:
        runs = sorted({run for hunk in self.review.hunks for run in hunk.checks}, key=lambda run: run.ts)
        runs = sorted(
            {run.command: run for run in runs if run.outcome != "unknown"}.values(), key=lambda run: run.ts
        )
        for outcome in ("failed", "passed"):
            latest = wording.latest_of_each_kind([run for run in runs if run.outcome == outcome])
            yield from dict.fromkeys(f"- {outcome.capitalize()}: {self.check(run)}" for run in latest)

    def check(self, run: CheckRun) -> str:
        owner = run.session.owner
        return (
            self.code(run.command)
            if owner == self.review.catalog.member
            else f"a check by {self.prose(owner)}"
        )

    def looks(self) -> Iterator[str]:
        headings = {
            "failed": "A check failed after the last edit",
            "unchecked": "No check seen after the last edit",
            "unaccounted": "Not from a recorded session",
        }
        for concern in wording.CONCERNS:
            hunks = self.review.having(concern)
            if concern == "overwrites":
                yield from self.overwrites(hunks)
            elif hunks:
                lines = sum(len(hunk.lines) for hunk in hunks)
                size = f"{plural(lines, 'line')} in " if lines else ""
                yield f"- {headings[concern]}: {size}{self.files(hunks)}"

    def overwrites(self, hunks: list[Hunk]) -> Iterator[str]:
        earlier = dict.fromkeys(replaced.prompt for hunk in hunks for replaced in hunk.overwritten)
        sources = list(dict.fromkeys(self.teammates(prompt) for prompt in earlier if not self.is_own(prompt)))
        own = [prompt.ask for prompt in earlier if self.is_own(prompt)]
        if len(own) == 1:
            sources.append(f"“{self.prose(wording.ask_words(own[0].earlier or own[0].words), 80)}”")
        elif own:
            sources.append(plural(len(own), "earlier request"))
        if sources:
            yield f"- Replaces work from {', '.join(sources)}: {self.files(hunks)}"

    def files(self, hunks: Sequence[Hunk]) -> str:
        """A long path goes by its last name."""
        paths = list(wording.by_file(hunks))
        names = (path if len(path) <= _MAX_PATH else path.rpartition("/")[2] for path in paths[:_MAX_FILES])
        more = f" and {len(paths) - _MAX_FILES:,} more" if len(paths) > _MAX_FILES else ""
        return ", ".join(map(self.code, names)) + more

    def private(self, text: str, limit: int) -> str:
        """Without secrets or home paths. They are taken out before it is cut, which could disguise them."""
        data = clean(text).encode(errors="replace")
        text = masked(data, without_overlaps(self.finder.find(data))).decode(errors="replace")
        text = without_links(text)
        for folder in self.folders:
            text = re.sub(rf"{re.escape(folder)}[/\\]", "", text)
        text = self.homes.shortened(text)
        text = _IN_A_HOME.sub(lambda path: "…/" + re.split(r"[/\\]", path["rest"])[-1], text)
        return one_line(text, limit)

    def code(self, text: str) -> str:
        return _code_span(self.private(text, 120))

    def prose(self, text: str, limit: int = 100) -> str:
        """Inline code stays code, and addresses become code. Nothing else can act as markup or a mention."""
        pieces = _CODE.split(self.private(text.replace("**", ""), limit))
        return "".join(
            _code_span(piece) if index % 3 else _escaped(piece) for index, piece in enumerate(pieces) if piece
        ).replace("``", "` `")


def _code_span(text: str) -> str:
    return "`" + text.replace("`", "'") + "`"


def _escaped(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # A backslash does not stop a mention, or "fixes #12" from closing an issue.
    return _REFERENCE.sub(rf"\1{_INVISIBLE}", text)
