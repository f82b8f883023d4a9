"""What follows `--` in `launch`, as the words that torchrun gets."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..problems import refusal

NEEDS_A_SCRIPT = "launch needs a script after --, as in: launch --config base.yaml -- train.py"
_MODULE = ("-m", "--module")
_SWITCHES = (*_MODULE, "--no-python", "--run-path", "--standalone", "--virtual-local-rank")


class Program(NamedTuple):
    options: Sequence[str]  # torchrun's own.
    script: str
    arguments: Sequence[str]

    @property
    def is_module(self) -> bool:
        return any(option in _MODULE for option in self.options)

    @property
    def is_script(self) -> bool:
        """Otherwise Python or the shell looks it up."""
        return not self.is_module and "--no-python" not in map(_with_hyphens, self.options)

    @property
    def name(self) -> str:
        if self.is_module:
            return self.script
        return os.path.splitext(os.path.basename(self.script))[0]

    def words(self, config_words: Sequence[str]) -> list[str]:
        """Without the `--`, torchrun would take a script's `--run` or `--log` for an abbreviation of its own."""
        end = self.arguments.index("--") if "--" in self.arguments else len(self.arguments)
        arguments = [*self.arguments[:end], *config_words, *self.arguments[end:]]
        return [*self.options, "--", self.script, *map(_past_torchrun, arguments)]


def program_of(words: Sequence[str]) -> Program:
    options: list[str] = []
    waiting = list(reversed(words))
    while waiting and waiting[-1].startswith("-"):
        word = waiting.pop()
        if word == "--":
            break
        options.append(word)
        has_value = "=" in word or re.fullmatch(r"-[rt].+", word)
        if waiting and not has_value and _with_hyphens(word) not in _SWITCHES:
            options.append(waiting.pop())
    if not waiting:
        raise refusal("usage", NEEDS_A_SCRIPT)
    return Program(options, waiting.pop(), waiting[::-1])


def _with_hyphens(option: str) -> str:
    return option.replace("_", "-")


def _past_torchrun(word: str) -> str:
    """torchrun reads `$$` and `$local_rank` in a script's arguments as a template, in which `$$` stands for `$`."""
    if re.search(r"\$(\$|\{?local_rank)", word):
        return word.replace("$", "$$")
    return word
