"""The times that people type and read: `2w`, `monday`, `2026-03-01`, "last week". Days are local days.

A filter's value and a time inside a question are read by the same phrases.
"""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache

from memhouse_engine.errors import UsageError

FIRST_YEAR = 1000
"""An earlier year is a typo, and a period that ends in one may begin before the calendar does."""
# Ages are written with these, longest first. A bare `m` is read as months, so it is never written.
_UNITS = {
    "y": timedelta(days=365),
    "mo": timedelta(days=30),
    "w": timedelta(weeks=1),
    "d": timedelta(days=1),
    "h": timedelta(hours=1),
    "min": timedelta(minutes=1),
}
_AGE = re.compile(r"([0-9]{1,5})(y|mo?|w|d|h|min)")
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_SHORT_MONTHS = [month[:3] for month in _MONTHS.split("|")]
_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
_COUNTS = {"a": 1, "one": 1, "two": 2, "couple of": 2, "three": 3, "few": 3, "four": 4, "five": 5, "six": 6}
_MIN_SLACK = timedelta(days=1)

_MONTH = f"(?P<month>{'|'.join([_MONTHS, *_SHORT_MONTHS, 'sept'])})"
_WEEKDAY = "(?P<weekday>{})"
_DAY = "(?P<day>[0-3]?[0-9])(?:st|nd|rd|th)?"
_YEAR = "(?P<year>20[0-9]{2})"
_UNIT = f"(?P<unit>{'|'.join(_DAYS)})s?"
_COUNT = f"(?P<count>[0-9]{{1,3}}|{'|'.join(_COUNTS)})"
# Each phrase, after the words that must come before it in a sentence. None means only as a filter's value.
_PHRASES = (
    ("on|around", "(?P<year>[0-9]{4})[-/.](?P<month>[01]?[0-9])[-/.](?P<day>[0-3]?[0-9])"),
    (None, "(?P<year>[0-9]{4})(?P<month>[0-9]{2})(?P<day>[0-9]{2})"),
    (None, "(?P<year>[0-9]{4})[-/.](?P<month>[01]?[0-9])"),
    ("", f"{_DAY} (?:of )?{_MONTH}(?:,? {_YEAR})?"),
    ("", f"{_MONTH} {_DAY}(?:,? {_YEAR})?"),
    ("", f"{_MONTH},? {_YEAR}"),
    ("in|during|last|this|of|around|early|late|mid", _MONTH),
    ("in|during", _YEAR),
    ("", "(?P<today>today|this morning|this afternoon|tonight)"),
    ("", "(?P<yesterday>yesterday|last night)"),
    ("", f"(?P<last>last) {_WEEKDAY.format('|'.join(WEEKDAYS))}"),
    ("on", _WEEKDAY.format("|".join(WEEKDAYS))),
    (None, _WEEKDAY.format("|".join(day[:length] for day in WEEKDAYS for length in range(3, len(day))))),
    ("", f"(?:last|past) {_COUNT} {_UNIT}"),
    ("", f"{_COUNT} {_UNIT} (?P<ago>ago)"),
    ("", "(?P<which>last|this|past) (?P<unit>week|month|year)"),
)
_ALSO_WORDS = ("may", "march", "mar")
# What may follow a month in a sentence, and does not follow the verb in "this may deadlock".
_AFTER_A_MONTH = re.compile(r"\s*(?:$|[.;?!)]|(?:about|and|for|i|that|the|to|we|when|where|with)\b)", re.I)


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime

    def nearness(self, started: datetime, ended: datetime) -> float:
        """Return 1 for a session that was active in the period, falling towards 0 on either side of it."""
        gap = max(started - self.end, self.start - ended, timedelta())
        slack = max((self.end - self.start) / 4, _MIN_SLACK)
        return 1 / (1 + gap / slack)


def parse_moment(text: str, *, end: bool = False, now: datetime | None = None) -> datetime:
    """Read a time. A day or month gives its start or, with `end`, the next one's, so `until` takes it in."""
    moment = _read_moment(text, end, now)
    if moment.year < FIRST_YEAR:
        raise UsageError(f"{text!r} is before {FIRST_YEAR}.", "Check the year.")
    return moment


def _read_moment(text: str, end: bool, now: datetime | None) -> datetime:
    now = now or datetime.now().astimezone()
    word = text.strip().lower()
    try:
        if ago := _AGE.fullmatch(word):
            unit = "mo" if ago[2] == "m" else ago[2]
            return now - int(ago[1]) * _UNITS[unit]
        for _, phrase in _PHRASES:
            if found := _compiled(phrase).fullmatch(word):
                period = _period(found, now)
                return period.end if end else period.start
        return datetime.fromisoformat(word.upper()).astimezone()
    except (ValueError, OverflowError):
        remedy = "Write a day as 2026-03-01, today, yesterday or monday, or an age as 12h, 3d, 2w, 6mo or 1y."
        raise UsageError(f"{text!r} is not a time.", remedy) from None


def split_period(text: str, now: datetime) -> tuple[Period | None, str]:
    """Find the period that an English sentence names, and return the sentence without the words for it."""
    for before, phrase in _PHRASES:
        if before is None:
            continue
        pattern = _compiled(rf"(?<![\w/.-]){f'(?:{before}) ' * bool(before)}{phrase}(?![\w/:-])")
        for found in filter(_names_a_time, pattern.finditer(text)):
            try:
                return _period(found, now), f"{text[: found.start()]} {text[found.end() :]}"
            except (ValueError, OverflowError):  # There is no such day.
                continue
    return None, text


@cache
def _compiled(phrase: str) -> re.Pattern[str]:
    return re.compile(phrase.replace(" ", r"\s+"), re.IGNORECASE | re.ASCII)


def _names_a_time(found: re.Match[str]) -> bool:
    """Rule out a month that is an ordinary word there, as in "step 3 may fail"."""
    said = found.groupdict()
    if said.get("year") or (month := said.get("month") or "").lower() not in _ALSO_WORDS or month.istitle():
        return True
    return bool(_AFTER_A_MONTH.match(found.string, found.end()))


def _period(found: re.Match[str], now: datetime) -> Period:
    said = {key: " ".join(value.lower().split()) for key, value in found.groupdict().items() if value}
    first, last = _days(said, now.astimezone().date())
    return Period(_midnight(first), _midnight(last + timedelta(days=1)))


def _days(said: dict[str, str], today: date) -> tuple[date, date]:
    """Return the first and last day of what the groups of a phrase say."""
    if "month" in said:
        return _in_month(said, today)
    if "year" in said:
        return _whole("year", date(int(said["year"]), 1, 1))
    if "count" in said:
        unit = timedelta(days=_DAYS[said["unit"]])
        then = today - unit * (_COUNTS.get(said["count"]) or int(said["count"]))
        return (then - unit / 2, then + unit / 2) if "ago" in said else (then, today)
    if "which" in said:
        first, _ = _whole(said["unit"], today)
        if said["which"] == "last":
            return _whole(said["unit"], first - timedelta(days=1))
        return first if said["which"] == "this" else today - timedelta(days=_DAYS[said["unit"]]), today
    if "weekday" in said:  # The latest such day, which is today on that day, unless it is the "last" one.
        number = [day[:3] for day in WEEKDAYS].index(said["weekday"][:3])
        days_ago = (today.weekday() - number) % 7 or 7 * ("last" in said)
    else:
        days_ago = 1 if "yesterday" in said else 0
    return _whole("day", today - timedelta(days=days_ago))


def _in_month(said: dict[str, str], today: date) -> tuple[date, date]:
    """With no year, take the latest that is not in the future."""
    month = int(said["month"]) if said["month"].isdigit() else _SHORT_MONTHS.index(said["month"][:3]) + 1
    day = int(said.get("day", 1))
    latest = today.year if (month, day) <= (today.month, today.day) else today.year - 1
    return _whole("day" if "day" in said else "month", date(int(said.get("year", latest)), month, day))


def _whole(unit: str, day: date) -> tuple[date, date]:
    """Return the first and last day of the calendar's week, month or year that a day is in."""
    match unit:
        case "week":
            monday = day - timedelta(days=day.weekday())
            return monday, monday + timedelta(days=6)
        case "month":
            following = (day.replace(day=1) + timedelta(days=31)).replace(day=1)
            return day.replace(day=1), following - timedelta(days=1)
        case "year":
            return date(day.year, 1, 1), date(day.year, 12, 31)
    return day, day


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time()).astimezone()


def age(moment: datetime, now: datetime | None = None) -> str:
    """Return how long ago a moment was, in at most five characters that `parse_moment` reads back."""
    elapsed = (now or datetime.now().astimezone()) - moment
    for unit, size in _UNITS.items():
        fewest = 2 if unit in ("mo", "w") else 1
        if elapsed >= fewest * size:
            return f"{elapsed // size}{unit}"
    return "now"


def ago(epoch_seconds: float | None, now: datetime | None = None) -> str:
    if epoch_seconds is None:
        return "never"
    since = age(datetime.fromtimestamp(epoch_seconds).astimezone(), now)
    return "just now" if since == "now" else f"{since} ago"


def local_time(epoch_seconds: float, *, zone: bool = False) -> str:
    """Write a time to the minute. Name the zone in what will be read on another machine."""
    moment = datetime.fromtimestamp(epoch_seconds).astimezone()
    return f"{moment:%Y-%m-%d %H:%M %Z}" if zone else f"{moment:%Y-%m-%d %H:%M}"
