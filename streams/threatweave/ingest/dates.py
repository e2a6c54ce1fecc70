"""Dates as people and feeds write them.

dateutil does the parsing. dateparser knows more languages, but it guesses at 01/02/2026 and CST.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import Literal, NamedTuple

from threatweave.domain.errors import BadInputError
from threatweave.lexicons import lexicon

DateOrder = Literal["day-first", "month-first"]

_LONGEST_DATE = 120
_NUMBER = re.compile(r"\d{9,19}(?:\.\d+)?")
_DIGITS_DAY = re.compile(
    r"(?<![\w./-])(?:(?:19|20)\d\d([./-])\d\d?\1\d\d?|\d\d?([./-])\d\d?\2(?:19|20)\d\d)"
    r"(?!\d|[./-]\w)(?:T\d\d:[\d:.]+(?:Z|[+-]\d\d:?\d\d)?)?",
    re.A,
)
_YEAR = re.compile(r"(?:19|20)\d\d")
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([./-])(\d\d?)\2(?:\d{4}|\d\d)(?![\d:])")
# dateutil reads "GMT+8" as POSIX does, eight hours west; people mean east.
_NAMED_OFFSET = re.compile(r"(?:GMT|UTC)\s*(?=[+-]\d)")
_ZONE_HOURS = {
    "UT": 0,
    "UTC": 0,
    "GMT": 0,
    "Z": 0,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "HKT": 8,
    "SGT": 8,
    "JST": 9,
    "KST": 9,
    "AEST": 10,
    "AEDT": 11,
    "EDT": -4,
    "EST": -5,
    "CDT": -5,
    "MDT": -6,
    "MST": -7,
    "PDT": -7,
    "PST": -8,
}
_RFC_822_CENTRAL = re.compile(r"(\w{3}, \d\d? \w{3} \d{4} [\d:]+) CST")


class FoundDate(NamedTuple):
    moment: datetime
    start: int
    end: int
    has_day: bool
    """Without one, the moment is the first of its month."""


def has_year(text: str) -> bool:
    return _YEAR.search(text) is not None


def find_date(line: str) -> FoundDate | None:
    """The first date in a line of text. One that could be read in two ways is passed over."""
    if not has_year(line):
        return None
    for patterns in ([_DIGITS_DAY, *_patterns("days")], _patterns("whole_months")):
        matches = [match for pattern in patterns if (match := pattern.search(line))]
        if match := min(matches, key=re.Match.start, default=None):
            is_in_digits = match.re is _DIGITS_DAY
            try:
                moment = parse_date(match[0] if is_in_digits else _in_digits(match))
            except BadInputError:
                return None
            return FoundDate(moment, *match.span(), is_in_digits or "day" in match.groupdict())
    return None


def parse_date(value: object, order: DateOrder | None = None) -> datetime:
    """The moment in UTC. A time with no zone is taken as UTC."""
    try:
        moment = value if isinstance(value, datetime) else _from_text(str(value), order)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, ArithmeticError, OSError):
        raise BadInputError(
            "published_at is not a date with year, month and day, such as 2026-03-01T10:00:00Z"
        ) from None


def _from_text(text: str, order: DateOrder | None) -> datetime:
    if len(text) > _LONGEST_DATE:
        raise ValueError("too long")
    text = unicodedata.normalize("NFKC", text).strip()
    if re.fullmatch(r"(?:19|20)\d{12}", text):
        return datetime.strptime(text, "%Y%m%d%H%M%S")
    if _NUMBER.fullmatch(text):
        return _from_epoch(float(text))
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return _from_prose(text, order)


def _from_epoch(number: float) -> datetime:
    while number >= 1e11:  # milli-, micro- or nanoseconds
        number /= 1000
    return datetime.fromtimestamp(number, UTC)


def _from_prose(text: str, order: DateOrder | None) -> datetime:
    from dateutil import parser

    text = _RFC_822_CENTRAL.sub(r"\1 -0600", _NAMED_OFFSET.sub(" ", text))
    for pattern in _patterns("days"):
        text = pattern.sub(lambda day: f" {_in_digits(day)} ", text)
    for pattern in _patterns("fillers"):
        text = pattern.sub(" ", text)
    for pattern in _patterns("times"):
        text = pattern.sub(lambda time: ":".join(time.groups("00")), text)
    for name, half in (("mornings", "AM"), ("afternoons", "PM")):
        text = re.sub(rf"(?:{'|'.join(lexicon('dates')[name])})\s*([\d:]+)", rf"\1 {half}", text)
    text = re.sub(r"\([^\d()]+\)$", "", text)
    day_first = _is_day_first(text, order)
    # The parser fills gaps from its default, so two defaults show whether it had to.
    first: datetime
    first, second = (
        parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
    )
    if first != second:
        raise ValueError("incomplete date")
    return first


@cache
def _patterns(name: str) -> list[re.Pattern[str]]:
    lists = lexicon("dates")
    months = "|".join(lists["months"])
    return [re.compile(entry.replace("MONTH", months), re.I) for entry in lists[name]]


def _in_digits(date: re.Match[str]) -> str:
    month = date["month"]
    for index, name in enumerate(_patterns("months")):
        if name.fullmatch(date["month"]):
            month = index % 12 + 1
    return f"{date['year']}-{month:0>2}-{date.groupdict().get('day', 1):0>2}"


def _is_day_first(text: str, order: DateOrder | None) -> bool:
    numeric = _YEAR_LAST.search(text)
    if not numeric:
        return False
    first, second = int(numeric[1]), int(numeric[3])
    if order:
        return order == "day-first"
    if first > 12 or numeric[2] == ".":  # Nobody writes the month first with dots.
        return True
    if second > 12 or first == second:
        return False
    raise BadInputError(
        "published_at could be day first or month first: "
        "write it as 2026-03-01, or set date_order in the input profile"
    )


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name is None:
        return None
    if name not in _ZONE_HOURS:
        raise BadInputError(
            "published_at has an unknown or ambiguous time zone: give an offset, such as +08:00"
        )
    return timezone(timedelta(hours=_ZONE_HOURS[name]))
