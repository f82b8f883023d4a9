"""`[ ]`, `test`, `[[ ]]` and patterns, where their words are known."""

from __future__ import annotations

import fnmatch
import operator
import re
from collections.abc import Callable, Sequence

# Whether a statement succeeds, or a condition holds. None means that only running could tell.
Status = bool | None

_NUMBER_TESTS: dict[str, Callable[[int, int], bool]] = {
    "-eq": operator.eq,
    "-ne": operator.ne,
    "-lt": operator.lt,
    "-le": operator.le,
    "-gt": operator.gt,
    "-ge": operator.ge,
}
TEXT_TESTS = ("=", "==", "!=")
# `[ ]` reads a leading zero as decimal and `[[ ]]` as octal, so such a number is left unknown.
_NUMBER = r"-?(?:0|[1-9][0-9]{0,17})"
# Extended patterns, classes, `[^a]` and backslashes mean something else to fnmatch.
_NOT_FOR_FNMATCH = r"[@+?*!]\(|\[[:^]|\\"
_MOST_STARS = 3


def negated(status: Status) -> Status:
    if status is None:
        return None
    return not status


def common_status(statuses: Sequence[Status]) -> Status:
    """Return the status that all of several branches end with, or None if they differ."""
    if len(set(statuses)) == 1:
        return statuses[0]
    return None


def matches(text: str | None, pattern: str | None) -> Status:
    """Return whether a text fits a pattern. Either is None if it is unknown."""
    if pattern == "*":
        return True
    if text is None or pattern is None or re.search(_NOT_FOR_FNMATCH, pattern) or pattern.count("*") > _MOST_STARS:
        return None
    return fnmatch.fnmatchcase(text, pattern)


def compare(sign: str, operands: Sequence[str]) -> Status:
    """Return the outcome of one test. One that asks about a file has none."""
    if len(operands) == 1:
        return {"-n": operands[0] != "", "-z": operands[0] == ""}.get(sign)
    left, right = operands
    if sign in TEXT_TESTS:
        return (left == right) != (sign == "!=")
    if sign in _NUMBER_TESTS and re.fullmatch(_NUMBER, left) and re.fullmatch(_NUMBER, right):
        return _NUMBER_TESTS[sign](int(left), int(right))
    return None


def decide_test(words: list[str]) -> Status:
    """Return the outcome of `test`, which tells operators from operands by the number of its words."""
    if len(words) < 2:
        return any(words)
    if len(words) > 4:
        return _decide_joined_tests(words)
    if len(words) == 3 and (words[0] != "!" or words[1] in (*TEXT_TESTS, "-a", "-o")):
        return compare(words[1], [words[0], words[2]])
    if words[0] == "!":
        return negated(decide_test(words[1:]))
    if len(words) == 2:
        return compare(words[0], words[1:])
    return None


def _decide_joined_tests(words: list[str]) -> Status:
    """Decide tests that are joined by `-a` and `-o`. One that is malformed fails them all, so each has to be known."""
    if "!" in words or "(" in words:
        return None
    alternatives = []
    for alternative in _split_at("-o", words):
        outcomes = []
        for test in _split_at("-a", alternative):
            if len(test) not in (2, 3):
                return None
            outcomes.append(decide_test(test))
        if None in outcomes:
            return None
        alternatives.append(all(outcomes))
    return any(alternatives)


def _split_at(separator: str, words: list[str]) -> list[list[str]]:
    groups: list[list[str]] = [[]]
    for word in words:
        if word == separator:
            groups.append([])
        else:
            groups[-1].append(word)
    return groups
