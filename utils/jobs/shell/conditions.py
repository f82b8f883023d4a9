"""`[ ]`, `[[ ]]` and `test`, where their words are known. None means that only running could tell."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .parameters import matches

_NUMBERS: dict[str, Callable[[int, int], bool]] = {
    "-eq": operator.eq,
    "-ne": operator.ne,
    "-lt": operator.lt,
    "-le": operator.le,
    "-gt": operator.gt,
    "-ge": operator.ge,
}
_MOST_WORDS = 100


class Operand(NamedTuple):
    """Either is None where it is unknown. Only `[[ ]]` takes the right of `==` as a pattern."""

    text: str | None
    pattern: str | None = None


def negated(answer: bool | None) -> bool | None:
    return None if answer is None else not answer


def decided(words: Sequence[Operand]) -> bool | None:
    texts = [word.text for word in words]
    if "(" in texts or len(words) > _MOST_WORDS:
        return None
    for joiners, decisive in ((("||", "-o"), True), (("&&", "-a"), False)):
        for index in range(1, len(words) - 1):
            if texts[index] in joiners:
                answers = [decided(words[:index]), decided(words[index + 1 :])]
                return decisive if decisive in answers else None if None in answers else not decisive
    if texts[:1] == ["!"] and len(words) > 1:
        return negated(decided(words[1:]))
    if None in texts:
        return None
    if len(words) == 3:
        return _compared(str(texts[0]), str(texts[1]), words[2])
    if len(words) == 2:
        return {"-n": bool(texts[1]), "-z": not texts[1]}.get(str(texts[0]))
    return any(texts) if len(words) < 2 else None


def _compared(left: str, sign: str, right: Operand) -> bool | None:
    if sign in ("=", "==", "!="):
        is_equal = left == right.text if right.pattern is None else matches(left, right.pattern)
        return negated(is_equal) if sign == "!=" else is_equal
    if sign in _NUMBERS and all(re.fullmatch(r"-?(0|[1-9]\d{0,17})", text or "") for text in (left, right.text)):
        return _NUMBERS[sign](int(left), int(right.text or ""))
    return None
