"""pydantic's models and dataclasses. We convert the values, and pydantic then validates them as it always does."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Iterator
from typing import Annotated, Any

import pydantic

from ...problems import Problem, problem_at
from ..scalars import Custom
from ..types import Type
from .base import Adapter, Declared

_SECRETS = (pydantic.SecretStr, pydantic.SecretBytes)


class _Pydantic(Adapter):
    def fields(self, cls: Any) -> Iterator[Declared]:
        standard = getattr(cls, "__dataclass_fields__", {})
        for name, info in _infos(cls).items():
            annotation: Any = info.annotation
            if info.metadata:
                annotation = Annotated[(annotation, *info.metadata)]
            metadata = {"help": info.description, **getattr(standard.get(name), "metadata", {})}
            if any(secret.__name__ in str(info.annotation) for secret in _SECRETS):
                metadata["secret"] = True
            is_computed = info.init is False or not getattr(standard.get(name), "init", True)
            declared = Declared(name, annotation, metadata=metadata, is_computed=is_computed)
            declared = declared._replace(is_input_only=bool(info.init_var), synonyms=_aliases(info))
            yield _with_default(declared, info, cls)

    def has_hook(self, cls: Any) -> bool:
        return True  # A validator may stand anywhere in an annotation.

    def has_rules(self, cls: Any) -> bool:
        """Every model inherits a `validate` of pydantic's own, which is a class method."""
        return inspect.isfunction(getattr(cls, "validate", None))

    def construct(self, cls: Any, arguments: dict[str, Any]) -> Any:
        infos = _infos(cls)
        return cls(**{(*_aliases(infos[name]), name)[0]: value for name, value in arguments.items()})

    def other_type(self, hint: Any) -> Type | None:
        try:
            adapter = pydantic.TypeAdapter(hint)
            adapter.json_schema()  # A type without one, such as Callable, has no written form.
        except Exception:  # pydantic raises several kinds.
            return None

        def read(data: Any) -> Any:
            try:
                return adapter.validate_python(data)
            except pydantic.ValidationError as error:
                raise ValueError(error.errors()[0]["msg"]) from None

        def write(value: Any) -> Any:
            if isinstance(value, _SECRETS):
                value = value.get_secret_value()
                if isinstance(value, bytes):
                    return value.decode()
                return value
            return adapter.dump_python(value, mode="json")

        if isinstance(hint, type):
            return Custom(hint, read, write)
        return None

    def problems(self, cls: Any, error: Exception) -> list[Problem]:
        if not isinstance(error, pydantic.ValidationError):
            return []
        names = {alias: name for name, info in _infos(cls).items() for alias in _aliases(info)}
        problems = []
        for found in error.errors():
            fields = [names.get(str(key), str(key)) for key in found["loc"][:1]]
            problems.append(
                problem_at("custom-rule", None, (), found["msg"].removeprefix("Value error, "), fields=tuple(fields))
            )
        return problems


def _infos(cls: Any) -> dict[str, Any]:
    if not getattr(cls, "__pydantic_complete__", True):  # An annotation named a class that came later.
        rebuild: Any = (
            pydantic.dataclasses.rebuild_dataclass if dataclasses.is_dataclass(cls) else cls.model_rebuild.__func__
        )
        rebuild(cls, raise_errors=False)
    infos: dict[str, Any] = cls.__pydantic_fields__
    return infos


def _aliases(info: Any) -> tuple[str, ...]:
    alias = info.validation_alias or info.alias
    return tuple(name for name in getattr(alias, "choices", [alias]) if isinstance(name, str))


def _with_default(declared: Declared, info: Any, cls: Any) -> Declared:
    if info.is_required():  # A class of pydantic-settings may find it in the environment.
        return declared._replace(is_optional=hasattr(cls, "settings_customise_sources"))
    if getattr(info, "default_factory_takes_validated_data", False):
        return declared._replace(is_optional=True)
    if info.default_factory:
        return declared._replace(factory=info.default_factory)
    return declared._replace(default=info.default)


PYDANTIC = _Pydantic()
