"""Dates, times and durations. Only a schema that has one imports this."""

from __future__ import annotations

import datetime
import re
from decimal import Decimal
from typing import Any

from .scalars import ScalarType
from .types import Refused

_EXAMPLES = {"date": "2025-01-31", "time": "14:30:00", "datetime": "2025-01-31T14:30:00"}
_NUMBER = r"\d{1,15}(?:\.\d{1,9})?"
_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": Decimal("0.001"), "us": Decimal("0.000001")}
_LONG_UNITS = {"week": "w", "day": "d", "hour": "h", "hr": "h", "minute": "m", "min": "m", "second": "s", "sec": "s"}


class Moment(ScalarType):
    """A date, a time or both, in ISO 8601."""

    def __init__(self, python: type, base: type) -> None:
        super().__init__("custom", python)
        self.name = base.__name__
        self.noun = f"a {self.name} such as {_EXAMPLES[self.name]}"

    def read(self, text: str) -> Any:
        try:
            return self.python.fromisoformat(re.sub(r"(?<=\d)[Zz]$", "+00:00", text))  # Python 3.10 does not read `Z`.
        except ValueError:
            raise Refused(f"is not {self.noun}") from None

    def write(self, value: Any) -> str:
        return str(value.isoformat())

    def __str__(self) -> str:
        return self.name


class Duration(ScalarType):
    noun = "a duration such as 90s, 1h30m or 1:30:00"

    def read(self, text: str) -> datetime.timedelta:
        if text.isascii():
            seconds = _seconds(text.lower().removeprefix("-"))
        else:
            seconds = None
        if seconds is None:
            raise Refused(f"is not {self.noun}")
        try:
            duration = datetime.timedelta(microseconds=round(seconds * 1_000_000))
        except OverflowError:
            raise Refused("is too long for a duration") from None
        if text.startswith("-"):
            return -duration
        return duration

    def write(self, value: datetime.timedelta) -> str:
        size = abs(value)
        hours, rest = divmod(size.seconds, 3600)
        amounts = {"d": size.days, "h": hours, "m": rest // 60, "s": rest % 60, "us": size.microseconds}
        text = "".join(f"{amount}{unit}" for unit, amount in amounts.items() if amount) or "0s"
        return text if value == size else f"-{text}"

    def __str__(self) -> str:
        return "duration"


def _seconds(text: str) -> Decimal | None:
    """`1:30` is refused: it is minutes and seconds to Slurm, and hours and minutes to most people."""
    if re.fullmatch(_NUMBER, text):
        return Decimal(text)
    if clock := re.fullmatch(rf"(?:(\d{{1,9}})(?:-| days?, ))?(\d{{1,9}}):([0-5]\d):(?=[0-5]\d)({_NUMBER})", text):
        text = "{}d{}h{}m{}s".format(*clock.groups(default="0"))
    elif re.fullmatch(rf"p(?:{_NUMBER}[wd])*(?:t(?:{_NUMBER}[hms])+)?", text):  # ISO 8601, without months and years.
        text = text[1:].replace("t", "")
    if not re.fullmatch(rf"(?:{_NUMBER} ?[a-z]+ ?)+", text[:200]):
        return None
    total = Decimal(0)
    for amount, word in re.findall(rf"({_NUMBER}) ?([a-z]+)", text):
        unit = _LONG_UNITS.get(word.removesuffix("s"), word)
        if unit not in _SECONDS:
            return None
        total += Decimal(amount) * Decimal(str(_SECONDS[unit]))
    return total


def time_type(cls: type) -> ScalarType | None:
    if issubclass(cls, datetime.timedelta):
        return Duration("custom", cls)
    for base in (datetime.datetime, datetime.date, datetime.time):  # A datetime is a date too, so it comes first.
        if issubclass(cls, base):
            return Moment(cls, base)
    return None
