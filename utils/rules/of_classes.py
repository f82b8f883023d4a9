"""The rules of a system whose config is made of classes. They run whether or not a section could be built."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..problems import Problem
from ..resolve.build import Unbuilt, failed
from ..resolve.lookup import reach
from .rule import DoubtfulError, Rule, Value
from .runner import Values, run_rules


class ClassRules:
    """A system's rules, as its sections hold them. A rule without a `section` is about the system's root."""

    def __init__(self, system: str, root: type, rules: Sequence[Rule]) -> None:
        self._system = system
        self._root = root
        self._rules = rules
        self._by_class: dict[type, list[Rule]] = {}

    def problems(self, value: Any, cls: type, is_doubtful: Callable[[str], bool]) -> Iterator[Problem]:
        if cls not in self._by_class:
            self._by_class[cls] = [rule for rule in self._rules if (rule.section or self._root) in cls.__mro__]
        return run_rules(self._system, self._by_class[cls], _SectionValues(value, is_doubtful), {})


class _SectionValues(Values):
    def __init__(self, section: Any, is_doubtful: Callable[[str], bool]) -> None:
        self._section = section
        self._is_doubtful = is_doubtful
        self._known: dict[str, Value] = {}  # Many rules read the same keys.

    def value(self, name: str) -> Value:
        if name not in self._known:
            value = _value_at(self._section, name)
            if failed(value) or self._is_doubtful(name):
                raise DoubtfulError(name)
            self._known[name] = Value(value, name)
        return self._known[name]


def _value_at(parent: Any, key: str) -> Any:
    value, left = reach(parent, key)
    if not left or (isinstance(value, Unbuilt) and value.section is None):
        return value
    return None  # It is below a null section, or the variant has no such field.
