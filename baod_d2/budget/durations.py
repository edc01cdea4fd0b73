"""Amounts of annotation as people type them: time, or money at an hourly rate."""

from __future__ import annotations

import math
import re

from ..errors import InputError

Amount = str | float
_NUMBER = r"(\d+(?:[.,]\d+)?|\.\d+)"
_TIME = re.compile(rf"(?:{_NUMBER}h(?:ours?|rs?)?)?(?:{_NUMBER}m(?:in(?:ute)?s?)?)?(?:{_NUMBER}s(?:ec(?:ond)?s?)?)?")
_MONEY = re.compile(rf"(?:[$€£¥₹]|[a-z]{{3}})?{_NUMBER}(?:[$€£¥₹]|[a-z]{{3}})?(?:/h(?:our)?)?")


def _value(digits: str, text: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
        raise InputError(f"{text!r}: the comma could mark thousands or decimals. Write it as 1500 or as 1.5.")
    return float(digits.replace(",", "."))


def _positive(value: float, text: str) -> float:
    if not 0 < value < math.inf:
        raise InputError(f"{text!r}: the amount must be above 0.")
    return value


def parse_money(text: str) -> float:
    if not (match := _MONEY.fullmatch("".join(text.lower().split()))):
        raise InputError(f"{text!r} is neither a time, such as 10h, 90m or 1h30m, nor money, such as 300 or 300EUR.")
    return _positive(_value(match[1], text), text)


def _with_last_unit(time: str) -> str:
    """Return "2h30" as "2h30m", and "1m30" as "1m30s"."""
    if match := re.search(r"\d([hm])[a-z]*[0-5]\d$", time):
        return time + {"h": "m", "m": "s"}[match[1]]
    return time


def parse_seconds(text: str, hourly_rate: float | None = None) -> float:
    """Return the seconds in a time, or in money at an hourly rate."""
    if (match := _TIME.fullmatch(_with_last_unit("".join(text.lower().split())))) and any(match.groups()):
        if gap := re.search(r"(\d+)\s+(\d+)", text):
            joined = "".join(text.split())
            raise InputError(f"{text!r}: do you mean {gap[1]}h{gap[2]}m, or {joined}? Give each number its unit.")
        parts = zip(match.groups(), (3600, 60, 1), strict=True)
        return _positive(sum(_value(digits, text) * unit for digits, unit in parts if digits), text)
    money = parse_money(text)
    if hourly_rate is None:
        raise InputError(f"{text!r} has no unit of time. Write it as 10h or 90m or, for money, give an hourly --rate.")
    return money / hourly_rate * 3600


def money_of(amount: Amount) -> float:
    return parse_money(amount) if isinstance(amount, str) else _positive(float(amount), str(amount))


def seconds_of(amount: Amount, hourly_rate: float | None = None) -> float:
    """Return an amount's seconds. A number is seconds already."""
    return parse_seconds(amount, hourly_rate) if isinstance(amount, str) else _positive(float(amount), str(amount))
