"""Problems as data: what is wrong, with which fields, and where it was written."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

# The keys that lead to a value, from the root down.
KeyPath = tuple[str, ...]

# Finding a near miss is slow, and nobody reads the thousandth one.
MOST_SUGGESTIONS = 100


class Origin:
    """Where a value was written: a file and its line, or (with line 0) a flag or a variable.

    `column` is where its key starts on that line, or the value itself if it has no key.
    """

    __slots__ = ("column", "line", "source")

    def __init__(self, source: str, line: int = 0, column: int = 0) -> None:
        self.source = source
        self.line = line
        self.column = column

    def __str__(self) -> str:
        source = printable(self.source, len(self.source))
        if self.line:
            return f"{source}:{self.line}"
        return source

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
    `code` names the kind of problem, so that it can be looked up and ignored.
    """

    # The message already names the fields and their origins, so nothing is put before it.
    is_sentence = False
    # A warning that `check`, `launch` and `sweep` count as an error.
    blocks = False
    # A warning that only they show.
    is_caution = False
    # The keys that its rule read, relative to the rule's section.
    reads: Sequence[str] = ()
    # Where the other fields were written.
    other_origins: tuple[Origin, ...] = ()
    # The text of each line that it is about, once a config's files are known.
    source_lines: tuple[tuple[Origin, str], ...] = ()

    def __init__(
        self,
        message: str,
        fields: str | Iterable[str] = (),
        *,
        origin: Origin | None = None,
        warning: bool = False,
        code: str = "custom-rule",
    ) -> None:
        self.message = message
        self.fields = (fields,) if isinstance(fields, str) else tuple(fields)
        self.origin = origin
        self.warning = warning
        self.code = code

    @property
    def path(self) -> str:
        """The first field concerned, or an empty string."""
        return self.fields[0] if self.fields else ""

    def __str__(self) -> str:
        if self.is_sentence:
            return self.message
        parts = [str(self.origin or ""), self.path, self.message]
        if parts[0] == f"--{self.path}":  # The flag has named the field already.
            del parts[1]
        return ": ".join(part for part in parts if part)

    def __repr__(self) -> str:
        return f"Problem({self.message!r}, {self.fields!r}, origin={self.origin!r}, warning={self.warning})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Problem):
            return False
        return all(getattr(self, name) == getattr(other, name) for name in ("message", "fields", "origin", "warning"))

    def __hash__(self) -> int:
        return hash((self.message, self.fields, self.origin))


def amended(problem: Problem, **changes: object) -> Problem:
    """A copy of a problem, with some attributes changed."""
    copy = object.__new__(type(problem))
    vars(copy).update(vars(problem), **changes)
    return copy


def origins_of(problem: Problem) -> list[Origin]:
    """Every place that a problem is about."""
    return [origin for origin in (problem.origin, *problem.other_origins) if origin]


class ConfigError(ValueError):
    """A config was refused. `problems` holds every reason, and `warnings` what else was noticed."""

    def __init__(self, problems: str | Problem | Iterable[Problem]) -> None:
        if isinstance(problems, str):
            problems = Problem(problems)
        if isinstance(problems, Problem):
            found = [problems]
        else:
            found = list(problems)
        super().__init__(found)
        self.problems = [problem for problem in found if not problem.warning]
        self.warnings = [problem for problem in found if problem.warning]

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def has_errors(problems: Iterable[Problem]) -> bool:
    return not all(problem.warning for problem in problems)


def problem_at(code: str, origin: Origin | None, path: KeyPath, message: str, *, warning: bool = False) -> Problem:
    return Problem(message, [dotted(path)] if path else [], origin=origin, warning=warning, code=code)


def refusal(code: str, message: str, origin: Origin | None = None, field: str = "") -> ConfigError:
    """An error with one problem, to be raised."""
    return ConfigError(Problem(message, [field] if field else [], origin=origin, code=code))


def counted(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def human_format(number: float) -> str:
    """A count to three digits: 2.72B."""
    rounded = float(f"{number:.3g}")
    for size, unit in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K")):
        if abs(rounded) >= size:
            return f"{rounded / size:g}{unit}"
    return f"{rounded:g}"


def dotted(path: Sequence[str]) -> str:
    return printable(".".join(path), 200)


def printable(text: str, width: int = 60) -> str:
    """Text for a message: one line, of bounded length, with invisible characters spelt out."""
    if len(text) > width:
        text = text[: width - 3] + "..."
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def closest(word: str, candidates: Iterable[str], cutoff: float = 0.7) -> str | None:
    """The candidate that `word` is most likely a misspelling of."""
    from difflib import get_close_matches

    by_lower = {candidate.lower(): candidate for candidate in candidates}
    matches = get_close_matches(word[:100].lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def did_you_mean(word: str, candidates: Iterable[str], prefix: str = "") -> str:
    """The end of a message, or an empty string where nothing is close."""
    match = closest(word, candidates)
    if match:
        return f"; did you mean {prefix}{match}?"
    return ""
