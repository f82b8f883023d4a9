"""Keeps the values of secrets out of what the reader says about a script."""

from __future__ import annotations

import re

from ...problems import printable
from ...schema.secret_names import MASK, is_secret_name

# What follows a name when a value is given to it, as in `NAME=x`, `--name x`, `${NAME:-x}` and `"name": "x"`.
_BEFORE_A_VALUE = r"""["']?(?:\+?=|:[-=+?]?|[-+?]|\s+(?=[^\s|;&)]))"""


def secret_value_start(written: str) -> int | None:
    """Return where the first value starts that a text gives to a secret's name, or None if it gives none."""
    for run in re.finditer(r"\w[\w-]*", written):
        # A hyphen may be part of the name, as in `--api-key`, or may end it, as in `${API_KEY-x}`.
        for part in re.finditer(r"\w+", run[0][:100]):
            separator = re.compile(_BEFORE_A_VALUE).match(written, run.start() + part.end())
            if separator and is_secret_name(run[0][: part.end()]):
                return separator.end()
    return None


def quotable(written: str) -> str:
    """Return a part of a script as a message may quote it: shortened, and cut off where a secret starts."""
    start = secret_value_start(written[:100])
    if start is None:
        return printable(written)
    return printable(written[:start] + MASK)
