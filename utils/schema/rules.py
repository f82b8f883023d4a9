"""A rule between the values of a config, as a system declares it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from ..problems import Problem


class Value(NamedTuple):
    """What a rule reads: a value and its key. One from outside the config has a description instead of a key.

    In an f-string it gives the placeholder that a Problem's message replaces with the path, the value and its origin.
    """

    value: Any
    key: str = ""
    description: str = ""

    def __str__(self) -> str:
        if self.key:
            return f"{{{self.key}}}"
        return self.description or str(self.value)


class Rule(NamedTuple):
    """`check` gets one Value for each key in `reads`, and runs whenever those have converted.

    A key below a null section, or one that the chosen variant lacks, has the value None. The keys are relative to the
    class `section`, or to the system's root. A rule that "blocks" is a warning where a config is only loaded, and an
    error where it is checked or launched. A "caution" is a warning there, and is not shown elsewhere.
    `source` says whose behaviour the rule follows.

    A system whose keys come from tables gives `check` all its values at once, if a key in `reads` is set or the rule
    `runs_always`, and if the release is one of `releases`.
    """

    code: str
    summary: str
    check: Callable[..., Iterable[Problem]]
    reads: Sequence[str]
    level: Literal["error", "blocks", "warning", "caution"] = "error"
    section: type | None = None
    source: str = ""
    releases: str = ""
    runs_always: bool = False
