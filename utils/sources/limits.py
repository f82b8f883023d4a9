"""The limits on what is read. They are enforced while reading, before anything is expanded."""

from __future__ import annotations

from ..problems import ConfigError, Origin, Problem, problem_at

FILE_BYTES = 16 * 2**20
DEPTH = 100
VALUES = 200_000
CHARACTERS = 2 * FILE_BYTES
FILES = 1_000
SWEEP_POINTS = 100_000


class LimitError(ConfigError):
    """A limit was reached, so reading stops."""

    def __init__(self, message: str, origin: Origin | None) -> None:
        super().__init__(problem_at("over-limit", origin, (), message))

    def __reduce__(self) -> tuple[type[ConfigError], tuple[list[Problem]]]:
        return ConfigError, (self.problems,)


def too_deep(origin: Origin | None) -> LimitError:
    return LimitError(f"nested more than {DEPTH} levels deep", origin)


class Budget:
    """What one config has used so far, over all its files."""

    def __init__(self) -> None:
        self.values = self.characters = self.files = 0

    def copy(self) -> Budget:
        other = Budget()
        other.values, other.characters, other.files = self.values, self.characters, self.files
        return other

    def spend(self, values: int, characters: int, origin: Origin) -> None:
        self.values += values
        self.characters += characters
        if self.values > VALUES:
            raise LimitError(f"more than {VALUES:,} values, counting each alias, include and reference in full", origin)
        if self.characters > CHARACTERS:
            raise LimitError("more than 32 MB of text, counting each alias, include and reference in full", origin)

    def open_file(self, origin: Origin) -> None:
        self.files += 1
        if self.files > FILES:
            raise LimitError(f"more than {FILES:,} files are read for one config", origin)
