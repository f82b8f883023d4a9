"""What follows `--` in `launch`, as the words that torchrun gets."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..problems import Origin, refusal
from ..sources.nodes import Argument
from ..systems.launchers import TORCHRUN

NEEDS_A_SCRIPT = "launch needs a script after --, as in: launch --config base.yaml -- train.py"


class Program(NamedTuple):
    options: Sequence[str]  # torchrun's own.
    script: str
    arguments: Sequence[str]
    is_module: bool
    is_script: bool  # Otherwise Python or the shell looks it up.

    @property
    def name(self) -> str:
        if self.is_module:
            return self.script
        return os.path.splitext(os.path.basename(self.script))[0]

    def words(self, config_words: Sequence[str]) -> list[str]:
        """Without the `--`, torchrun would take a script's `--run` or `--log` for an abbreviation of its own."""
        return [*self.options, "--", self.script, *map(_past_torchrun, self._arguments(config_words))]

    def plain_words(self, python: str, config_words: Sequence[str]) -> list[str]:
        """Return the command of a single process, which needs no torchrun."""
        if others := [word for word in self.options if word not in ("-m", "--module", "--no-python", "--no_python")]:
            message = "is for torchrun, which only starts a config that has `devices`"
            raise refusal("cannot-launch", message, Origin(others[0]))
        start = []
        if self.is_module:
            start = [python, "-m"]
        elif self.is_script:
            start = [python]
        return [*start, self.script, *self._arguments(config_words)]

    def _arguments(self, config_words: Sequence[str]) -> list[str]:
        end = self.arguments.index("--") if "--" in self.arguments else len(self.arguments)
        return [*self.arguments[:end], *config_words, *self.arguments[end:]]


def program_of(words: Sequence[str]) -> Program:
    launcher, rest = TORCHRUN.read([Argument(word, Origin("--")) for word in words])
    if not rest:
        raise refusal("usage", NEEDS_A_SCRIPT)
    options = [word for word in words[: len(words) - len(rest)] if word != "--"]
    is_module = "module" in launcher.given
    is_script = not is_module and "no_python" not in launcher.given
    return Program(options, rest[0].text, [word.text for word in rest[1:]], is_module, is_script)


def _past_torchrun(word: str) -> str:
    """torchrun reads `$$` and `$local_rank` in a script's arguments as a template, in which `$$` stands for `$`."""
    if re.search(r"\$(\$|\{?local_rank)", word):
        return word.replace("$", "$$")
    return word
