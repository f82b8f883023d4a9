"""Completes the place of a value that its reader could only give roughly."""

from __future__ import annotations

from ..problems import Origin
from .comments import comment_start
from .files import Files

_LONGEST_LINE = 100_000  # A longer one is data. Searching it for a comment would take seconds.


def with_extent(origin: Origin, files: Files) -> Origin:
    """Return the origin with an extent that starts and ends on text. Without one, that is the rest of its line."""
    if not origin.line or (origin.key_end and origin.value is None):
        return origin
    if origin.value is None:
        text = files.line(origin)
        if len(text) <= _LONGEST_LINE:
            text = text[: comment_start(text)].rstrip() or text
        start = min(max(origin.column, len(text) - len(text.lstrip())), len(text))
        extent = (origin.line, start, origin.line, len(text))
    else:
        line, column, end_line, end_column = origin.value
        while end_line > line and end_column == 0:  # A block of text ends with its line breaks.
            end_line -= 1
            end_column = len(files.line(Origin(origin.source, end_line)).rstrip())
        extent = (line, column, end_line, end_column)
    return Origin(origin.source, origin.line, origin.column, origin.key_end, extent)
