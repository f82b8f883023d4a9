"""A command whose words have been expanded, and how bash's own commands read their options."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from .masking import quotable
from .scanner import Word
from .text import Text, known_start, sliced, with_gaps

if TYPE_CHECKING:
    from .statements import Shell


class ShellInvocation(NamedTuple):
    """`arguments` are the words after the command's name, and `written` is the whole command."""

    shell: Shell
    name: str
    arguments: list[Text]
    written: Word

    @property
    def description(self) -> str:
        """The command and its place, for a message."""
        return f"`{quotable(self.written.written)}` at {self.written.origin}"


def split_options(words: Sequence[Text], take_a_value: str = "") -> tuple[list[tuple[str, Text]], list[Text]]:
    """Return the options that some words start with, such as `-x` and `+o`, with their values, and the other words.

    `take_a_value` holds the letters that do.
    """
    options: list[tuple[str, Text]] = []
    waiting = list(words)
    while waiting and (found := re.match(r"([-+])([A-Za-z]+)", known_start(waiting[0]))):
        word = waiting.pop(0)
        for end, letter in enumerate(found[2], 2):
            if letter not in take_a_value:
                options.append((found[1] + letter, ()))
                continue
            value = sliced(word, end)
            if not value and waiting:
                value = waiting.pop(0)
            options.append((found[1] + letter, value))
            break
    if waiting and with_gaps(waiting[0]) == "--":
        del waiting[0]
        options.append(("--", ()))
    return options, waiting
