"""`Partial[torch.optim.Adam]`: the arguments of a callable, held until the program calls it."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import operator
import sys
import types
import typing
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from ..problems import did_you_mean, refusal
from .types import Unresolved

T_co = TypeVar("T_co", covariant=True)
Parameter = inspect.Parameter
_BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


class Target:
    """A callable, with the parameters that a config may set.

    If it `is_whole`, the config gives every argument, as for `runcard.run`. Otherwise a later call may add some.
    """

    def __init__(self, function: Callable[..., Any], *, is_whole: bool) -> None:
        self.function = function
        self.is_whole = is_whole
        self.named: Any = function.func if isinstance(function, functools.partial) else function
        self.name: str = getattr(self.named, "__name__", type(function).__name__)

    @functools.cached_property
    def signature(self) -> dict[str, Parameter]:
        try:
            return _parameters_of(self.function)
        except (TypeError, ValueError):
            message = f"Python cannot tell the parameters of {self.name}; wrap it in a function that names them"
            raise refusal("bad-schema", message) from None

    @functools.cached_property
    def parameters(self) -> dict[str, tuple[Parameter, Any]]:
        """Those that a config may set, each with the class or the function that declares it."""
        owners = [self.named]
        if isinstance(self.named, type):
            owners = [base for base in self.named.__mro__ if "__init__" in vars(base)]
        kinds: set[Any] = {*_BY_NAME, Parameter.VAR_KEYWORD}
        if self.is_whole:
            kinds |= {Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL}
        found = {name: (own, owners[0]) for name, own in self.signature.items() if own.kind in kinds}
        if self.other_keys and not self.is_whole:
            found |= {name: inherited for name, inherited in _passed_on(owners[1:-1]).items() if name not in found}
        return found

    @functools.cached_property
    def other_keys(self) -> str:
        """The name of its `**kwargs`, or an empty string."""
        return next((name for name, own in self.signature.items() if own.kind is Parameter.VAR_KEYWORD), "")

    def defaults(self) -> dict[str, Any]:
        found = {}
        for name, (parameter, _) in self.parameters.items():
            default = default_of(parameter)
            if isinstance(default, dataclasses.Field):
                default = default.default_factory() if callable(default.default_factory) else default.default
            if default is not dataclasses.MISSING:
                found[name] = default
        return found

    def call(self, held: dict[str, Any], positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """The arguments of the call win over those that are held, by name and by position."""
        held = dict(held)
        others = held.pop(self.other_keys, {})
        in_order = [name for name, own in self.signature.items() if own.kind in _BY_POSITION]
        for name in in_order[: len(positional)]:
            held.pop(name, None)
        arguments = list(positional)
        for index, (name, parameter) in enumerate(self.signature.items()):
            if name in held and parameter.kind is Parameter.POSITIONAL_ONLY:
                arguments.append(held.pop(name))
            elif name in held and parameter.kind is Parameter.VAR_POSITIONAL:
                arguments += [held.pop(before) for before in in_order[len(arguments) : index]]
                arguments += held.pop(name)
            elif name in held and held[name] is parameter.default and not self.is_whole:
                del held[name]  # A callable may tell an argument that it was given from one that it was not.
        return self.function(*arguments, **{**others, **held, **keywords})


def _parameters_of(function: Callable[..., Any]) -> dict[str, Parameter]:
    if sys.version_info >= (3, 14):  # An annotation may name what is only imported for type checkers.
        import annotationlib

        return dict(inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF).parameters)
    return dict(inspect.signature(function).parameters)


def _passed_on(bases: list[Any]) -> dict[str, tuple[Parameter, Any]]:
    """Return what a constructor's `**kwargs` may reach in its bases. It may have defaults of its own for those."""
    found: dict[str, tuple[Parameter, Any]] = {}
    for base in bases:
        if not inspect.isfunction(base.__init__):
            break
        parameters = list(_parameters_of(base.__init__).values())[1:]
        for own in parameters:
            if own.kind in _BY_NAME:
                found.setdefault(own.name, (own.replace(default=own.empty), base))
        if not any(own.kind is own.VAR_KEYWORD for own in parameters):
            break
    return found


def default_of(parameter: Parameter) -> Any:
    """Return a parameter's default, or MISSING. A dataclass only shows that it has a factory, and calls that itself."""
    if parameter.default is parameter.empty or type(parameter.default).__name__ == "_HAS_DEFAULT_FACTORY_CLASS":
        return dataclasses.MISSING
    return parameter.default


class Partial(Generic[T_co]):
    """The type of a field that holds a callable's arguments: `optimizer: Partial[torch.optim.Adam]`.

    The field's keys are the callable's parameters, and are attributes of its value. Calling the value calls the
    callable with them and with any others: `config.optimizer(model.parameters())`. A default with other arguments is
    written `Partial(torch.optim.Adam, lr=3e-4)`.
    """

    __runcard_target__: ClassVar[Target]

    if TYPE_CHECKING:

        def __init__(self, function: Callable[..., T_co] = ..., /, **keywords: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...
    else:

        def __class_getitem__(cls, function):
            if typing.get_origin(function) in (typing.Union, types.UnionType):
                members = [one if one is type(None) else cls[one] for one in typing.get_args(function)]
                return functools.reduce(operator.or_, members)
            if isinstance(function, type) and issubclass(function, Unresolved):
                return function
            if function is Any or not callable(function):
                return super().__class_getitem__(function)
            return class_for(typing.get_origin(function) or function, is_whole=False)

        def __new__(cls, function=None, /, **keywords):
            if cls is Partial:
                if not callable(function):
                    raise TypeError("Partial takes the class or the function to call, as in Partial(Adam, lr=0.1)")
                cls = cls[function]
            return super().__new__(cls)

        def __init__(self, function=None, /, **keywords):
            target = self.__runcard_target__
            others = {name: keywords.pop(name) for name in list(keywords) if name not in target.parameters}
            if others and not target.other_keys:
                name = next(iter(others))
                raise TypeError(f"{target.name} has no parameter {name}{did_you_mean(name, target.parameters)}")
            if others:
                keywords[target.other_keys] = {**keywords.get(target.other_keys, {}), **others}
            vars(self).update(target.defaults(), **keywords)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> T_co:
        result: T_co = self.__runcard_target__.call(vars(self), arguments, keywords)
        return result

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        """A dataclass refuses a default that has no hash."""
        return hash(type(self))

    def __repr__(self) -> str:
        keywords = "".join(f", {name}={value!r}" for name, value in vars(self).items())
        return f"Partial({self.__runcard_target__.name}{keywords})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Its class is in no module, so it is made again from the callable."""
        target = self.__runcard_target__
        return _empty, (target.function, target.is_whole), vars(self)


def _empty(function: Callable[..., Any], is_whole: bool) -> Any:
    return object.__new__(class_for(function, is_whole=is_whole))


@functools.cache
def class_for(function: Callable[..., Any], *, is_whole: bool) -> type[Partial[Any]]:
    """Return the section that holds a callable's arguments. Files and messages call it by the callable's name."""
    target = Target(function, is_whole=is_whole)
    body = {
        "__runcard_target__": target,
        "__module__": getattr(target.named, "__module__", None) or "builtins",
        "__qualname__": getattr(target.named, "__qualname__", target.name),
        "__doc__": None,
    }
    return type(target.name, (Partial,), body)
