"""NamedTuple and TypedDict."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import MISSING
from typing import Any

from .base import Adapter, Declared, annotations_of


class _NamedTuple(Adapter):
    takes_lists = True

    def fields(self, cls: Any) -> Iterator[Declared]:
        for name in cls._fields:
            annotation = annotations_of(self.owner(cls, name)).get(name, Any)
            yield Declared(name, annotation, cls._field_defaults.get(name, MISSING))

    def converts_defaults(self, cls: Any) -> bool:
        return True


class _TypedDict(Adapter):
    def fields(self, cls: Any) -> Iterator[Declared]:
        for name, annotation in annotations_of(cls).items():
            # An annotation that is still text has not been counted among the optional or the required keys.
            text = str(getattr(annotation, "__forward_arg__", ""))
            is_optional = name in cls.__optional_keys__
            if "Required[" in text:
                is_optional = "NotRequired[" in text
            yield Declared(name, annotation, is_optional=is_optional)

    def construct(self, cls: Any, arguments: dict[str, Any]) -> Any:
        return arguments.copy()

    def holds(self, cls: Any, value: Any) -> bool:
        if not isinstance(value, dict):
            return False
        fields = list(self.fields(cls))
        required = {field.name for field in fields if not field.is_optional}
        return required <= value.keys() <= {field.name for field in fields}

    def value(self, instance: Any, name: str) -> Any:
        return instance.get(name, MISSING)


NAMED_TUPLE = _NamedTuple()
TYPED_DICT = _TypedDict()
