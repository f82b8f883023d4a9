"""Problems as data: what is wrong, with which fields, and where it was written."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

# The keys that lead to a value, from the root down.
KeyPath = tuple[str, ...]

# Finding a near miss is slow, and nobody reads the thousandth one.
MOST_SUGGESTIONS = 100


class Origin:
    """Where a value was written: a file and its line, or (with line 0) a flag or a variable."""

    __slots__ = ("line", "source")

    def __init__(self, source: str, line: int = 0) -> None:
        self.source = source
        self.line = line

    def __str__(self) -> str:
        return f"{self.source}:{self.line}" if self.line else self.source

    def __repr__(self) -> str:
        return f"Origin({self.source!r}, {self.line})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Origin) and (self.source, self.line) == (other.source, other.line)

    def __hash__(self) -> int:
        return hash((self.source, self.line))

    @property
    def is_flag(self) -> bool:
        return not self.line and self.source.startswith("-")


DEFAULT = Origin("default")


class Problem:
    """One thing that is wrong with a config.

    A `validate()` method yields these, with `fields` relative to its own section. `{name}` in the message, for a name
    in `fields`, becomes that field's full path, value and origin. A warning is reported but does not refuse the config.
    """

    def __init__(
        self, message: str, fields: str | Iterable[str] = (), *, origin: Origin | None = None, warning: bool = False
    ) -> None:
        self.message = message
        self.fields = (fields,) if isinstance(fields, str) else tuple(fields)
        self.origin = origin
        self.warning = warning

    @property
    def path(self) -> str:
        """The first field concerned, or an empty string."""
        return self.fields[0] if self.fields else ""

    def __str__(self) -> str:
        where = str(self.origin or "")
        path = "" if where == f"--{self.path}" else self.path
        return ": ".join(part for part in (where, path, self.message) if part)

    def __repr__(self) -> str:
        return f"Problem({self.message!r}, {self.fields!r}, origin={self.origin!r}, warning={self.warning})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Problem) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.message, self.fields, self.origin))


class Sentence(Problem):
    """A problem whose message already names its fields and their origins."""

    def __str__(self) -> str:
        return self.message


class UnknownKey(Problem):
    """A key that no field has. `allow_unknown` makes it a warning."""


class ConfigError(ValueError):
    """A config was refused. `problems` holds every reason, and `warnings` what else was noticed."""

    def __init__(self, problems: str | Problem | Iterable[Problem]) -> None:
        if isinstance(problems, str):
            problems = Problem(problems)
        found = [problems] if isinstance(problems, Problem) else list(problems)
        super().__init__(found)
        self.problems = [problem for problem in found if not problem.warning]
        self.warnings = [problem for problem in found if problem.warning]

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def has_errors(problems: Iterable[Problem]) -> bool:
    return not all(problem.warning for problem in problems)


def problem_at(origin: Origin | None, path: KeyPath, message: str, *, warning: bool = False) -> Problem:
    return Problem(message, [dotted(path)] if path else [], origin=origin, warning=warning)


def dotted(path: Sequence[str]) -> str:
    return printable(".".join(path), 200)


def printable(text: str, width: int = 60) -> str:
    """Text for a message: one line, of bounded length, with invisible characters spelt out."""
    if len(text) > width:
        text = text[: width - 3] + "..."
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def closest(word: str, candidates: Iterable[str], cutoff: float = 0.7) -> str | None:
    """The candidate that `word` is most likely a misspelling of."""
    from difflib import get_close_matches

    by_lower = {candidate.lower(): candidate for candidate in candidates}
    matches = get_close_matches(word[:100].lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def did_you_mean(word: str, candidates: Iterable[str], prefix: str = "") -> str:
    """The end of a message, or an empty string where nothing is close."""
    match = closest(word, candidates)
    return f"; did you mean {prefix}{match}?" if match else ""
