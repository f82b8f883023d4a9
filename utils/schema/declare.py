"""What users write in a dataclass: `field`, `flag`, `ref` and `Choice`."""

from __future__ import annotations

import copy
import dataclasses
import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

T = TypeVar("T")
Resume = Literal["fixed", "free"]
RESUME = "runcard.resume"  # Its key in a field's metadata.
_MARKS_OF_SECTIONS = ("__dataclass_fields__", "__runcard_target__")


class Copies:
    """A default factory that gives each instance its own copy of one value."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __call__(self) -> Any:
        return copy.deepcopy(self.value)


def is_mutable(value: object) -> bool:
    return isinstance(value, (list, dict, set)) or any(hasattr(type(value), mark) for mark in _MARKS_OF_SECTIONS)


if TYPE_CHECKING:
    from typing_extensions import TypedDict, Unpack

    class _Options(TypedDict, total=False):
        help: str | None
        alias: str | Sequence[str] | None
        cmd: bool | None
        ge: float | None
        gt: float | None
        le: float | None
        lt: float | None
        renamed_from: str | Sequence[str] | None
        secret: bool | None
        resume: Resume | None
        metadata: Mapping[str, Any] | None
        init: bool
        repr: bool
        hash: bool | None
        compare: bool
        kw_only: bool
        doc: str | None


@overload
def field(default: T, **options: Unpack[_Options]) -> T: ...
@overload
def field(*, default_factory: Callable[[], T], **options: Unpack[_Options]) -> T: ...
@overload
def field(**options: Unpack[_Options]) -> Any: ...
def field(
    default: Any = MISSING,
    *,
    default_factory: Callable[[], Any] | None = None,
    help: str | None = None,
    alias: str | Sequence[str] | None = None,
    cmd: bool | None = None,
    ge: float | None = None,
    gt: float | None = None,
    le: float | None = None,
    lt: float | None = None,
    renamed_from: str | Sequence[str] | None = None,
    secret: bool | None = None,
    resume: Resume | None = None,
    metadata: Mapping[str, Any] | None = None,
    **options: Any,
) -> Any:
    """`dataclasses.field`, with what a config needs besides.

    Args:
        default: The default. A list, dict, set or dataclass is copied for each instance.
        help: The text for `--help`, in place of a docstring.
        alias: Further flags for this field, such as "-l" or "--lr".
        cmd: False keeps the field off the command line.
        ge: With `gt`, `le` and `lt`, bounds on the number, or on each number of a list or dict.
        renamed_from: Keys that this field had before. They load, with a warning.
        secret: Keep the value out of messages and reports. By default its name decides.
        resume: For `check_resume`: "fixed" if a resumed run has to keep the value, or "free" to leave it unreported.
        options: Passed to `dataclasses.field`.
    """
    if resume not in (None, "fixed", "free"):
        raise ValueError(f'resume is "fixed" or "free", not {resume!r}')
    given = {"help": help, "alias": alias, "cmd": cmd, "renamed_from": renamed_from, "secret": secret}
    given |= {"ge": ge, "gt": gt, "le": le, "lt": lt, RESUME: resume}  # type: ignore[dict-item]
    options["metadata"] = {**(metadata or {}), **{key: value for key, value in given.items() if value is not None}}
    if default_factory is not None:
        options["default_factory"] = default_factory
    elif is_mutable(default):
        options["default_factory"], default = Copies(default), MISSING
    return dataclasses.field(default=default, **options)


def flag(default: bool = False, alias: str | Sequence[str] | None = None, **options: Any) -> Any:
    """A boolean field that its bare flag switches on. It takes the options of `field`."""
    return field(default, alias=alias, metadata={**options.pop("metadata", {}), "const": True}, **options)


def ref(text: str) -> Any:
    """A default with a reference, which a type checker takes for any type: `warmup: int = ref("${steps // 10}")`."""
    if not isinstance(text, str) or "${" not in text:
        raise ValueError(f'ref takes a text with a reference, such as "${{steps}}", not {text!r}')
    return text


class _Boxed:
    """Hides a function from Enum, which would take it for a method."""

    def __init__(self, value: object) -> None:
        self.value = value


class _ChoiceType(enum.EnumMeta):
    def __new__(cls, name: str, bases: tuple[type, ...], body: Any, **options: Any) -> _ChoiceType:
        def is_assigned_function(key: str, value: Any) -> bool:
            if key.startswith("_") or not (callable(value) and hasattr(value, "__get__")):
                return False
            return not getattr(value, "__qualname__", "").endswith(f"{name}.{key}")

        if any(is_assigned_function(*item) for item in body.items()):
            written, body = body, cls.__prepare__(name, bases, **options)
            for key, value in written.items():
                body[key] = _Boxed(value) if is_assigned_function(key, value) else value
        return super().__new__(cls, name, bases, body, **options)


class Choice(enum.Enum, metaclass=_ChoiceType):
    """An Enum that is written and pickled by name, so its values may be any object: dtypes, classes, functions."""

    def __init__(self, *_: object) -> None:
        if isinstance(self._value_, _Boxed):
            self._value_ = self._value_.value

    @classmethod
    def _missing_(cls, value: object) -> Choice | None:
        return next((member for member in cls if member.value is value), None)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return getattr, (type(self), self.name)
