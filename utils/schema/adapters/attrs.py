"""Classes of the attrs library. Their converters and validators run as they are constructed."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

from .base import Adapter, Declared

_BOUNDS = {operator.ge: "ge", operator.gt: "gt", operator.le: "le", operator.lt: "lt"}


class _Attrs(Adapter):
    def fields(self, cls: Any) -> Iterator[Declared]:
        import attr

        for field in cls.__attrs_attrs__:
            name = _argument(field)
            # For a field with a converter, the constructor's annotation is what the converter takes.
            if field.converter:
                annotation = getattr(cls.__init__, "__annotations__", {}).get(name)
            else:
                annotation = None
            metadata = {**_bounds(field.validator), **field.metadata}
            declared = Declared(name, annotation or field.type or Any, metadata=metadata, is_computed=not field.init)
            if type(field.default) is attr.Factory:
                factory: Any = field.default
                yield (
                    declared._replace(is_optional=True)
                    if factory.takes_self
                    else declared._replace(factory=factory.factory)
                )
            elif field.default is attr.NOTHING:
                yield declared
            else:
                yield declared._replace(default=field.default)

    def has_hook(self, cls: Any) -> bool:
        return hasattr(cls, "__attrs_post_init__") or any(field.converter for field in cls.__attrs_attrs__)

    def value(self, instance: Any, name: str) -> Any:
        fields = type(instance).__attrs_attrs__
        return super().value(instance, next((field.name for field in fields if _argument(field) == name), name))


def _argument(field: Any) -> str:
    """The constructor takes a private attribute without its underscore."""
    return str(getattr(field, "alias", None) or field.name.lstrip("_"))


def _bounds(validator: Any) -> dict[str, float]:
    """Those of `attrs.validators.ge` and its siblings, so that help shows them and a problem has its line."""
    parts = getattr(validator, "_validators", [validator])
    compared = [part for part in parts if getattr(part, "compare_func", None) in _BOUNDS]
    return {_BOUNDS[part.compare_func]: part.bound for part in compared}


ATTRS = _Attrs()
