"""Which system a name or a class stands for. A bundled one is imported only when it is needed."""

from __future__ import annotations

import copy
import functools
import importlib
import types
from typing import Any, TypeVar

from ..sources.files import SCRIPT_SUFFIXES, SUFFIXES
from .base import System

S = TypeVar("S", bound=System)

_by_name: dict[str, System] = {}
_by_root: dict[type, System] = {}


def register(system: S) -> S:
    """Make a system known. Its classes follow its dialect and its rules from now on, wherever they are used."""
    system.claim_classes()
    _by_name[system.name] = _by_root[system.root] = system
    return system


def registered_systems() -> list[System]:
    """Return the systems that have been imported so far, bundled or not."""
    return list(_by_name.values())


def system_names() -> list[str]:
    from .bundled import bundled_systems

    return list(dict.fromkeys([*bundled_systems(), *_by_name]))


def system_named(name: str) -> System:
    if name not in _by_name:
        from .bundled import bundled_systems

        bundled = bundled_systems()[name]
        found: System = getattr(importlib.import_module(bundled.module("system")), bundled.object)
        return found
    return _by_name[name]


def system_class(name: str) -> type:
    root: type = system_named(name).root
    return root


def system_of(cls: Any) -> System:
    """A subclass of a system's root belongs to that system. Any other class, or a function, gets the plain one."""
    cls = as_schema(cls)
    for base in getattr(cls, "__mro__", ()):
        if base in _by_root:
            system = copy.copy(_by_root[base])
            system.root = cls
            return system
    if callable(getattr(cls, "as_llm", None)):
        return system_named("llm").for_own_class(cls)
    return System(cls)


def as_schema(given: Any) -> Any:
    """Return the class that holds a function's arguments. Anything else stays as it is."""
    is_wrapper = callable(given) and not isinstance(given, type) and "__wrapped__" in getattr(given, "__dict__", ())
    if not is_wrapper and not isinstance(given, (types.FunctionType, types.MethodType, functools.partial)):
        return given
    from ..schema.partial import class_for

    return class_for(given, is_whole=True)


def is_bundled(system: System) -> bool:
    """Whether it is one of ours, with its own class and not a user's subclass."""
    from .bundled import bundled_systems

    return system.name in bundled_systems() and system.root is system_class(system.name)


def formats() -> list[str]:
    """The formats that a system reads and writes itself."""
    from .bundled import own_formats

    return list(dict.fromkeys([*own_formats(), *(name for system in _by_name.values() for name in system.formats)]))


def suffixes() -> tuple[str, ...]:
    """Those of every file that can stand for a config."""
    return (*config_suffixes(), *SCRIPT_SUFFIXES)


def config_suffixes() -> tuple[str, ...]:
    """Those of every config file: runcard's own, and the systems'."""
    return (*SUFFIXES, *(f".{format}" for format in formats()))
