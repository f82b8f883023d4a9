"""What the engine needs to know about a kind of class."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING
from typing import Any

from ...problems import Problem
from ...records import Record
from ..types import Type


class Declared(Record):
    """A field as its class declares it."""

    name: str
    annotation: Any
    default: Any = MISSING
    factory: Callable[[], Any] | None = None
    metadata: Mapping[str, Any] = {}
    is_computed: bool = False  # The constructor does not take it.
    is_input_only: bool = False  # The instance does not keep it.
    is_optional: bool = False  # It may be left out, though it has no default that we can see.
    synonyms: tuple[str, ...] = ()  # Other keys for it.


class Adapter:
    can_construct = True
    holds_arguments = False  # Its fields are the parameters of a callable.
    takes_lists = False  # A list gives the fields in order.

    def fields(self, cls: Any) -> Iterable[Declared]:
        raise NotImplementedError

    def owner(self, cls: Any, name: str) -> type:
        """The class, `cls` or a base, whose body declares a field."""
        declaring: type = next((base for base in cls.__mro__ if name in annotations_of(base)), cls)
        return declaring

    def has_hook(self, cls: Any) -> bool:
        """Whether constructing runs code that may change the values."""
        return False

    def has_rules(self, cls: Any) -> bool:
        """Whether a `validate()` method would be one for runcard to call."""
        return True

    def converts_defaults(self, cls: Any) -> bool:
        """If not, the class applies every default itself, as it stands."""
        return False

    def construct(self, cls: Any, arguments: dict[str, Any]) -> Any:
        return cls(**arguments)

    def holds(self, cls: Any, value: Any) -> bool:
        return type(value) is cls

    def value(self, instance: Any, name: str) -> Any:
        """A field's value, or MISSING if the instance lacks it."""
        try:
            return getattr(instance, name)
        except Exception:  # A hand-written class may have a property there, which may raise anything.
            return MISSING

    def other_type(self, hint: Any) -> Type | None:
        """A type that the library can read, though we cannot."""
        return None

    def problems(self, cls: Any, error: Exception) -> list[Problem]:
        """What an exception of the library's own says about the fields."""
        return []


def annotations_of(cls: type) -> dict[str, Any]:
    """Those of the class's own body."""
    if sys.version_info >= (3, 14):  # They are evaluated when they are read, and may name a class that comes later.
        import annotationlib

        return annotationlib.get_annotations(cls, format=annotationlib.Format.FORWARDREF)
    found = vars(cls).get("__annotations__")
    return found if isinstance(found, dict) else {}
