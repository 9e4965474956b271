"""A point in time, as a request states it."""

import math
from contextlib import suppress
from datetime import UTC, datetime

_SPELLINGS = ("%Y-%m", "%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")


def parse_moment(text: str) -> float | datetime:
    """A plain number stays one, for data that counts time in its own way. A date without a zone is in UTC."""
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    for spelling in (None, *_SPELLINGS):
        with suppress(ValueError):
            moment = datetime.strptime(text, spelling) if spelling else datetime.fromisoformat(text)
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    readings = set()
    for spelling in ("%d/%m/%Y", "%m/%d/%Y"):
        with suppress(ValueError):
            readings.add(datetime.strptime(text, spelling).replace(tzinfo=UTC))
    if len(readings) == 1:
        return readings.pop()
    raise ValueError(f"{text!r} is not a number, or a date that can be read in one way only. Write it as 2024-01-31.")
