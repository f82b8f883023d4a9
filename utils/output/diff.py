"""How two configs differ, by meaning: resolved values and computed ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import MISSING
from typing import Any, NamedTuple

from ..problems import ConfigError, KeyPath, printable
from ..resolve.lookup import computed_values
from ..resolve.objects import UNKNOWN, key_text, same
from ..schema.declare import is_section
from ..schema.sections import section_of
from ..schema.types import ANY, Type
from .dump import inline
from .plain import readable


class Difference(NamedTuple):
    """One value in two configs, as plain data. A side that lacks it has `dataclasses.MISSING`."""

    path: str
    a: Any
    b: Any
    computed: bool = False

    def __str__(self) -> str:
        a, b = ("(absent)" if value is MISSING else inline(value) for value in (self.a, self.b))
        return f"{printable(self.path, 200)}: {a} -> {b}" + "  (computed)" * self.computed


class Differences(list[Difference]):
    """A list of differences that prints as a report."""

    def __str__(self) -> str:
        return "\n".join(map(str, self))


def diff(a: Any, b: Any) -> Differences:
    found = Differences(_compare(a, b, section_of(type(a)).type, ()))
    first, second = ({k: v for k, v in computed_values(config) if not isinstance(v, ConfigError)} for config in (a, b))
    for name in first | second:
        if not same(*(pair := (first.get(name, MISSING), second.get(name, MISSING)))):
            found.append(Difference(name, *(readable(value) for value in pair), computed=True))  # type: ignore[misc]
    return found


def _compare(a: Any, b: Any, type_: Type, path: KeyPath) -> Iterator[Difference]:
    first, second = _parts(a, type_, path), _parts(b, type_, path)
    if is_section(a) and is_section(b) and type(a) is not type(b) and path:
        yield Difference(".".join((*path, "type")), type(a).__name__, type(b).__name__)
    both = first is not None and second is not None and isinstance(a, (list, tuple)) == isinstance(b, (list, tuple))
    if both or (first and _is_nothing(b)) or (second and _is_nothing(a)):
        for key in (first or {}) | (second or {}):
            sides = [side[key] if side and key in side else None for side in (first, second)]
            _, inner, where = next(side for side in sides if side)
            yield from _compare(*(side[0] if side else MISSING for side in sides), inner, where)  # type: ignore[call-arg, arg-type]
    elif not same(a, b):
        yield Difference(".".join(path), readable(a, type_), readable(b, type_))


def _is_nothing(value: Any) -> bool:
    return value is None or value is MISSING or (isinstance(value, (list, tuple)) and not value)


def _parts(value: Any, type_: Type, path: KeyPath) -> dict[Any, tuple[Any, Type, KeyPath]] | None:
    """What a value is compared by, with each part's type and path. None for a value that is compared whole."""
    if type_.kind == "coded":
        return None
    if is_section(value):
        fields = section_of(type(value)).fields
        parts = {name: (getattr(value, name), f.type, f.path(path)) for name, f in fields.items() if f.saved}
        return parts | (_parts(getattr(value, UNKNOWN, {}), ANY, path) or {})
    if isinstance(value, Mapping):
        inner = type_.dict_value()
        return {key: (item, inner, (*path, key_text(key))) for key, item in value.items()}
    if isinstance(value, (list, tuple)) and any(is_section(item) or isinstance(item, Mapping) for item in value):
        return {index: (item, ANY, (*path, str(index))) for index, item in enumerate(value)}
    return None
