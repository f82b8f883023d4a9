"""What a dump is asked to hold, and what comes back. A run that writes nothing imports no more of the writers."""

from __future__ import annotations

from collections.abc import Callable

from ..problems import KeyPath, Origin, Problem, Severity, dotted, problem_at
from ..records import Record

FORMATS = ("yaml", "json", "toml")


class Contents(Record):
    """Which values a dump holds. By default, all."""

    changed: bool = False  # Those that differ from the defaults.
    inputs: bool = False  # Those that the layers set.


EVERYTHING = Contents()


class Dump(Record):
    text: str
    exposed: tuple[KeyPath, ...] = ()  # The secrets that it holds as they are.
    hide: Callable[[str], str] = str  # Masks the config's secrets in any other text.
    advice: str = "give it as ${env:NAME} to keep it out"  # What to do about a secret that it holds.

    def warnings(self, file: str | None = None) -> list[Problem]:
        """For a text that is printed or returned, or that is saved in `file`."""
        if not self.exposed:
            return []
        if file:
            result = "so only you may read this file"
        else:
            result = "so keep this text to yourself"
        names = ", ".join(map(dotted, dict.fromkeys(self.exposed)))
        message = f"{names}: a secret is written as it is, {result}; {self.advice}"
        return [problem_at("secret-saved", Origin(file) if file else None, (), message, severity=Severity.WARNING)]
