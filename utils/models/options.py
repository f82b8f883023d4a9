"""Settings under the names that a config.json has for them. Each is checked as it is read."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, TypeVar

from ..problems import ConfigError, did_you_mean, printable, problem_at

_T = TypeVar("_T", bound=Hashable)
_LARGEST = 10**15
_LONGEST_LIST = 4096


class UnusableError(ConfigError):
    """A value that no shape can be made from. Its path starts inside the model's section."""

    def __init__(self, path: str, message: str) -> None:
        super().__init__(problem_at("unusable-value", None, (), message, fields=(path,)))

    def __reduce__(self) -> tuple[Any, ...]:
        return UnusableError, (self.problems[0].path, self.problems[0].message)


class Options:
    """A name that it lacks is null. Equal values give equal objects, so that what is made from them can be cached."""

    def __init__(self, values: Mapping[str, Any], path: str = "options") -> None:
        self.values = values
        self.path = path
        self._lists: dict[str, list[str]] = {}

    @functools.cached_property
    def _text(self) -> str:
        return repr(self.values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Options) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def get(self, name: str) -> Any:
        return self.values.get(name)

    def unusable(self, name: str, wanted: str) -> UnusableError:
        value = self.get(name)
        found = "null" if value is None else printable(str(value))
        return UnusableError(f"{self.path}.{name}", f"must be {wanted}, not {found}")

    def whole(self, name: str, least: int = 0) -> int:
        value = self.get(name)
        if type(value) is not int or not least <= value <= _LARGEST:
            raise self.unusable(name, f"a whole number from {least} up")
        return value

    def count(self, name: str) -> int:
        return self.whole(name, 1)

    def count_or_none(self, name: str) -> int | None:
        """Files write both 0 and null for none."""
        if self.get(name) is None:
            return None
        return self.whole(name) or None

    def number(self, name: str) -> float:
        value = self.get(name)
        if type(value) not in (int, float) or not 0 < value <= _LARGEST:
            raise self.unusable(name, "a number above 0")
        return value  # type: ignore[no-any-return]  # An int stays one, so that products with it are exact.

    def flag(self, name: str) -> bool:
        value = self.get(name)
        if value not in (None, True, False):
            raise self.unusable(name, "true or false")
        return bool(value)

    def wholes(self, name: str, length: int | None = None) -> list[int]:
        """Null is an empty list."""
        values = self.get(name) or []
        is_list = isinstance(values, (list, tuple)) and length in (None, len(values))
        if not is_list or not all(type(value) is int and abs(value) <= _LARGEST for value in values):
            raise self.unusable(name, f"a list of {length or 'some'} whole numbers")
        return list(values)

    def area(self, name: str) -> int:
        """Of a square's side, or of a height and a width."""
        if isinstance(self.get(name), (list, tuple)):
            return math.prod(self.wholes(name, 2))
        return self.count(name) ** 2

    def texts(self, name: str) -> list[str]:
        values = self.get(name) or []
        if not isinstance(values, (list, tuple)) or not all(isinstance(value, str) for value in values):
            raise self.unusable(name, "a list of names")
        return list(values)

    def section(self, name: str) -> Options:
        values = self.get(name) or {}
        if not isinstance(values, Mapping):
            raise self.unusable(name, "a mapping")
        return Options(values, f"{self.path}.{name}")

    def kind_at(self, name: str, index: int, kinds: Collection[str]) -> str | None:
        """A layer's entry in a list of one for each layer, or None if there is no list."""
        if name not in self._lists:  # It is asked once for each layer.
            self._lists[name] = self.texts(name)
        if not self._lists[name]:
            return None
        kind = entry_at(self._lists[name], index)
        if kind not in kinds:
            hint = did_you_mean(kind, kinds) or f"; it has {', '.join(kinds)}"
            raise UnusableError(f"{self.path}.{name}", f'"{printable(kind)}" is no layer of this family{hint}')
        return kind


def entry_at(listed: Sequence[_T], index: int) -> _T:
    """Beyond its end, a list of one entry for each layer goes on as it was repeating."""
    if index < len(listed):
        return listed[index]
    start, period = _repetition(tuple(listed[:_LONGEST_LIST]))
    return listed[start + (index - start) % period]


@functools.lru_cache(maxsize=16)
def _repetition(listed: tuple[Hashable, ...]) -> tuple[int, int]:
    """The start and the period that tell a list in the fewest entries. If nothing repeats, the whole of it does."""
    best = (0, len(listed))
    for period in range(1, len(listed) // 2 + 1):
        start = len(listed) - period
        while start > 0 and listed[start - 1] == listed[start - 1 + period]:
            start -= 1
        if len(listed) - start >= 2 * period and start + period < sum(best):
            best = (start, period)
    return best
