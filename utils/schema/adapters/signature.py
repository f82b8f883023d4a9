"""The parameters of a function or a constructor as the fields of a section."""

from __future__ import annotations

import dataclasses
import enum
import functools
import os
import sys
from collections.abc import Iterator
from dataclasses import MISSING
from typing import Any

from ..fields import OTHER_KEYS
from ..partial import Parameter, Target, default_of
from .base import Adapter, Declared


class _Signature(Adapter):
    holds_arguments = True

    def fields(self, cls: Any) -> Iterator[Declared]:
        target: Target = cls.__runcard_target__
        for parameter, _ in target.parameters.values():
            yield _declared(parameter, target)

    def owner(self, cls: Any, name: str) -> type:
        """A function's annotations are evaluated in its module, which its section has too."""
        declaring = cls.__runcard_target__.parameters[name][1]
        owner: type = declaring if isinstance(declaring, type) else cls
        return owner

    def has_rules(self, cls: Any) -> bool:
        return False

    def converts_defaults(self, cls: Any) -> bool:
        return True

    def holds(self, cls: Any, value: Any) -> bool:
        return type(value) is cls or _keywords_for(cls, value) is not None

    def value(self, instance: Any, name: str) -> Any:
        if isinstance(instance, functools.partial):
            return instance.keywords.get(name, MISSING)
        return vars(instance).get(name, MISSING)


def _keywords_for(cls: Any, value: Any) -> dict[str, Any] | None:
    """Return the keywords of a `functools.partial` of a section's callable, or None for any other value."""
    target: Target = cls.__runcard_target__
    if type(value) is functools.partial and value.func is target.function and not value.args:
        return value.keywords
    return None


def as_partial(value: Any, classes: list[Any]) -> Any:
    """Return a callable of one of these sections, or a `functools.partial` of one, as that section's instance."""
    for cls in classes:
        if value is cls or value is cls.__runcard_target__.function:
            return cls()
        if (keywords := _keywords_for(cls, value)) is not None:
            return cls(**keywords)
    return value


def _declared(parameter: Parameter, target: Target) -> Declared:
    name, default = parameter.name, default_of(parameter)
    annotation = parameter.annotation
    if annotation is parameter.empty:
        annotation = _type_shown_by(getattr(default, "default", default), target)
        if name in ("dtype", "device") and getattr(target.named, "__module__", "").startswith("torch."):
            annotation = getattr(sys.modules["torch"], name)  # Its layers leave these two without annotations.
    if parameter.kind is Parameter.VAR_KEYWORD:
        # A typo in the flags of the user's own function must not end up among its keywords.
        metadata = {OTHER_KEYS: not target.is_whole}
        return Declared(name, dict[str, annotation], metadata=metadata, is_optional=True)  # type: ignore[valid-type]
    if parameter.kind is Parameter.VAR_POSITIONAL:
        return Declared(name, list[annotation], metadata={"positional": True}, is_optional=True)  # type: ignore[valid-type]
    declared = Declared(name, annotation, default)
    if isinstance(default, dataclasses.Field):
        factory = default.default_factory if callable(default.default_factory) else None
        declared = Declared(name, annotation, default.default, factory, default.metadata)
    if parameter.kind is Parameter.POSITIONAL_ONLY:
        declared = declared._replace(metadata={**declared.metadata, "positional": True})
    has_none = declared.default is MISSING and declared.factory is None
    is_required = target.is_whole and (parameter.default is parameter.empty or default is not MISSING)
    return declared._replace(is_optional=has_none and not is_required)


def _type_shown_by(default: Any, target: Target) -> Any:
    """Return the type of a parameter that has no annotation."""
    if type(default) is int and not target.is_whole:
        return int | float  # Libraries write `momentum=0` for a float.
    if type(default) in (bool, int, float, str) or isinstance(default, (enum.Enum, os.PathLike)):
        return type(default)
    if type(default) in (list, tuple):
        items = {_type_shown_by(item, target) for item in default}
        item: Any = items.pop() if len(items) == 1 else Any
        return list[item] if type(default) is list else tuple[item, ...]
    if type(default).__module__ == "torch" or dataclasses.is_dataclass(type(default)):
        return type(default)
    return Any


SIGNATURE = _Signature()
