"""Recognizes phrases such as "since yesterday", and converts them to intervals of stamps."""

import re
from datetime import datetime, timedelta

from xiao_hei_vln.graph.constraint_costs import UndecidableError
from xiao_hei_vln.graph.query_lexer import NUMBER_WORDS
from xiao_hei_vln.records import MAX_STAMP_NS, NS_PER_SECOND

_SECONDS_PER_UNIT = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_SECONDS_PER_UNIT |= {"month": 30 * 86_400, "year": 365 * 86_400}
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_DURATION = re.compile(
    r"(?:since |(?:\w+ the |since )(?:last|past) )"
    rf"(?:(?P<count>\d{{1,4}}|an?|one|{'|'.join(NUMBER_WORDS)}) )?"
    rf"(?P<unit>{'|'.join(_SECONDS_PER_UNIT)})s?(?: ago)?"
)
_CLOCK_TIME = re.compile(r"since (?P<hour>\d\d?)(?: (?P<minute>\d\d))? ?(?P<half>am|pm)?")
# Hours from today's midnight to the start of each period.
_START_HOURS = {"today": 0, "this morning": 0, "this afternoon": 12, "noon": 12, "this evening": 18}
_START_HOURS |= {"midnight": 0, "last night": -6, "overnight": -6}


def resolve_period(phrase: str, now: int) -> tuple[int, int]:
    """Return the first and the last stamp of `phrase`, in local time, if the time is `now`.

    No phrase means all time. Raises UndecidableError if `phrase` is not a known period.
    """
    if not phrase:
        return 0, MAX_STAMP_NS
    if phrase in ("since yesterday", "recently", "lately"):
        phrase = "since a day ago"
    if match := _DURATION.fullmatch(phrase):
        word = match["count"] or ""
        count = int(word) if word.isdigit() else NUMBER_WORDS.get(word, 1)
        return max(now - count * _SECONDS_PER_UNIT[match["unit"]] * NS_PER_SECOND, 0), MAX_STAMP_NS
    try:
        current = datetime.fromtimestamp(now // NS_PER_SECOND)
        midnight, name = current.replace(hour=0, minute=0, second=0), phrase.removeprefix("since ")
        if phrase == "yesterday":
            return _to_stamp(midnight - timedelta(days=1)), _to_stamp(midnight)
        if name in _START_HOURS:
            start = midnight + timedelta(hours=_START_HOURS[name])
        elif name == "this week":
            start = midnight - timedelta(days=current.weekday())
        elif (weekday := name.removeprefix("last ")) in _WEEKDAYS:
            start = midnight - timedelta(
                days=(current.weekday() - _WEEKDAYS.index(weekday)) % 7 or 7
            )
        elif match := _CLOCK_TIME.fullmatch(phrase):
            hour = int(match["hour"])
            hour = hour % 12 + 12 * (match["half"] == "pm") if match["half"] else hour
            start = midnight.replace(hour=hour, minute=int(match["minute"] or 0))
        else:
            return _to_stamp(datetime.strptime(name, "%Y %m %d")), MAX_STAMP_NS
        return _to_stamp(start - timedelta(days=start > current)), MAX_STAMP_NS
    except (ValueError, OverflowError, OSError) as error:
        raise UndecidableError(f"The graph does not record when {phrase!r} is.") from error


def format_stamp(stamp: int) -> str:
    """Return `stamp` as a local date and time."""
    seconds = min(max(stamp, 0), MAX_STAMP_NS) // NS_PER_SECOND
    return datetime.fromtimestamp(seconds).isoformat(" ")


def _to_stamp(moment: datetime) -> int:
    return max(round(moment.timestamp()) * NS_PER_SECOND, 0)
