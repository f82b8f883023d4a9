"""A problem's source lines, with the value marked."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from ..problems import Origin, Problem, printable
from ..sources.comments import comment_start

# Problems that are about a key, and not about its value.
_ABOUT_KEYS = {"unknown-key", "doubtful-key", "duplicate-key", "renamed-key", "retired-key", "missing-key"}
_QUOTED = r""""(?:[^"\\]|\\.)*"|'[^']*'"""
_KEY = re.compile(rf"[ \t]*(?P<key>{_QUOTED}|[^][{{}},\s][^][{{}},]*?)[ \t]*(?::(?:[ \t]+|$)|(?<=[\"']):|[ \t]=[ \t]*)")
_LONGEST = 100


class Excerpt(NamedTuple):
    """`marks` goes under `line`, and both start with the same margin."""

    line: str
    marks: str


def excerpts(problem: Problem) -> Iterator[Excerpt]:
    has_several_files = len({origin.source for origin, _ in problem.source_lines}) > 1
    labels = [_label(origin, with_file=has_several_files) for origin, _ in problem.source_lines]
    width = max(map(len, labels), default=0)
    for label, (origin, line) in zip(labels, problem.source_lines, strict=True):
        start, end = _span(line, origin.column, problem.code)
        before, marked, after = _shortened(line[:start], line[start:end], line[end:])
        marks = " " * _width(before) + "^" * max(_width(marked), 1)
        yield Excerpt(f"  {label:>{width}} | {before}{marked}{after}".rstrip(), f"  {'':{width}} | {marks}")


def _label(origin: Origin, *, with_file: bool) -> str:
    if with_file:
        return printable(str(origin), 300)
    return str(origin.line)


def _span(line: str, column: int, code: str) -> tuple[int, int]:
    """Where the key or the value starts and ends. If it cannot be told, the whole line is marked."""
    line = line[: comment_start(line)].rstrip()
    key = _KEY.match(line, column) if code != "bad-syntax" else None
    if key and (code in _ABOUT_KEYS or key.end() == len(line)):
        return key.span("key")
    if key:
        start = key.end()
    else:
        start = max(column, len(line) - len(line.lstrip()))
    opened = len(re.findall(r"[\[{]", line[:start])) > len(re.findall(r"[]}]", line[:start]))
    return start, _end_of_element(line, start) if opened or line.endswith(",") else len(line)


def _end_of_element(line: str, start: int) -> int:
    """Inside brackets, a value ends at the next comma or closing bracket of its own depth."""
    depth = 0
    for token in re.compile(rf"{_QUOTED}|[][{{}},]").finditer(line, start):
        if token[0] in ("[", "{"):
            depth += 1
        elif token[0] in (",", "]", "}") and depth == 0:
            return len(line[: token.start()].rstrip())
        elif token[0] in ("]", "}"):
            depth -= 1
    return len(line)


def _shortened(before: str, marked: str, after: str) -> tuple[str, str, str]:
    """A long line is cut around the mark. Invisible characters are spelt out, so that none reaches the terminal."""
    if len(before) > _LONGEST // 2:
        before = "..." + before[-_LONGEST // 3 :]
    before, marked, after = (part.replace("\t", " ") for part in (before, marked, after))
    return printable(before, _LONGEST), printable(marked), printable(after, _LONGEST // 2)


def _width(text: str) -> int:
    """In a terminal's columns."""
    visible = [character for character in text if not unicodedata.combining(character)]
    wide = [character for character in visible if unicodedata.east_asian_width(character) in "WF"]
    return len(visible) + len(wide)
