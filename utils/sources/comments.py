"""`# runcard: ignore[CODE]` comments. A line is only looked at once it has a problem."""

from __future__ import annotations

import re

# Quoted text comes first, so that a `#` inside it is passed over. A quote in the middle of a word opens nothing.
_QUOTED_OR_COMMENT = r"""(?<![\w.])(?:"(?:[^"\\]|\\.)*"|'[^']*')|(?<!\S)(?P<comment>#.*)"""


def comment_start(line: str) -> int:
    """Where a line's comment starts, or the line's length if it has none."""
    starts = (match.start() for match in re.finditer(_QUOTED_OR_COMMENT, line) if match["comment"])
    return next(starts, len(line))


def ignored_codes(line: str) -> set[str]:
    if "runcard:" not in line:
        return set()
    lists = re.findall(r"#\s*runcard:\s*ignore\s*\[([^][]*)\]", line[comment_start(line) :])
    return {code for listed in lists for code in re.findall(r"[^,\s]+", listed)}
