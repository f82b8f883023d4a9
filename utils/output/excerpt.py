"""A problem's source lines, with the value marked."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from ..problems import Origin, Problem, printable
from ..sources.comments import comment_start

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
        start, end = _columns(origin, line, of_key=problem.is_about_key)
        before, marked, after = _shortened(line[:start], line[start:end], line[end:])
        marks = " " * _width(before) + "^" * max(_width(marked), 1)
        yield Excerpt(f"  {label:>{width}} | {before}{marked}{after}".rstrip(), f"  {'':{width}} | {marks}")


def _label(origin: Origin, *, with_file: bool) -> str:
    if with_file:
        return printable(str(origin), 300)
    return str(origin.line)


def _columns(origin: Origin, line: str, *, of_key: bool) -> tuple[int, int]:
    """Return the part of an origin's line to mark. The key stands for a value that starts on a later line."""
    span = origin.span(of_key=of_key)
    if span and span.line != origin.line:
        span = origin.span(of_key=True)
    if span is None:
        return 0, len(line)
    if span.end_line > span.line:
        return span.column, len(line[: comment_start(line)].rstrip())
    return span.column, span.end_column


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
