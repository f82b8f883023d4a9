"""The layout of `--help`."""

from __future__ import annotations

import argparse
import re
import textwrap
from typing import Any

from simple_parsing import SimpleHelpFormatter

_HELP_COLUMN = 6
UNBROKEN = "\0"  # A space at which a line is not wrapped.


class Formatter(SimpleHelpFormatter):
    """A flag's text stands below it unless it fits beside it, since dotted paths leave no room for two columns."""

    def __init__(self, prog: str, **options: Any) -> None:
        super().__init__(prog, max_help_position=_HELP_COLUMN, **options)
        self._width: int = min(self._width, 100)

    def _get_help_string(self, action: argparse.Action) -> str | None:
        return action.help

    def _format_action(self, action: argparse.Action) -> str:
        if action.option_strings and action.help:
            line = f"  {self._format_action_invocation(action)}  {self._expand_help(action)}"
            if len(line) <= self._width:
                return line.replace(UNBROKEN, " ") + "\n"
        return super()._format_action(action)

    def format_help(self) -> str:
        """A section's description stands beside its heading where it fits."""

        def joined(match: re.Match[str]) -> str:
            line = f"{match[1]} {match[2]}"
            return line if len(line) <= self._width else match[0]

        return re.sub(r"(?m)^(\S.*:)\n  ([^-\s].*)(?=\n  -)", joined, super().format_help())

    def _format_text(self, text: str) -> str:
        """A section's description stands directly above its flags."""
        formatted = super()._format_text(text)
        return formatted.removesuffix("\n") if self._current_indent else formatted

    def _format_action_invocation(self, action: argparse.Action) -> str:
        value = action.metavar or ("{" + ",".join(action.choices) + "}" if action.choices else "")
        line = f"{', '.join(action.option_strings)} {value}".strip()
        if len(line) + 2 <= self._width:
            return line
        return "\n      ".join(self._split_lines(line.replace(",", ", ").replace(",  ", ", "), self._width - 6))

    def _split_lines(self, text: str, width: int) -> list[str]:
        lines = [text]
        if len(text) > width:
            lines = textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False)
        return [line.replace(UNBROKEN, " ") for line in lines]

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        """Wrap prose, and keep lines that are indented as they are."""
        lines = []
        for line in text.split("\n"):
            lines += [line] if line.startswith(" ") else self._split_lines(line, width - len(indent))
        return "\n".join(indent + line for line in lines)
