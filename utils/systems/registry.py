"""Which system a name, a class or some files stand for. A bundled one is imported only when it is needed."""

from __future__ import annotations

import copy
import importlib
import os
from collections.abc import Iterable
from typing import Any, TypeVar

from ..problems import Origin
from ..schema.sections import Section, sections_in
from ..sources.files import Files, Stack
from ..sources.nodes import Table
from .base import System
from .bundled import SYSTEMS, own_formats, signs_of

S = TypeVar("S", bound=System)

DEFAULT_SYSTEM = next(iter(SYSTEMS))
_LEAST_CONFIDENCE = 2
_by_name: dict[str, System] = {}
_by_root: dict[type, System] = {}


def register(system: S) -> S:
    """Make a system known. Its classes follow its dialect and its rules from now on, wherever they are used."""
    root = system.schema()
    rules = [rule._replace(section=rule.section or system.root) for rule in system.rules]
    seen: set[Section] = set()
    for section in sections_in(root.type, seen):
        if section is root or not section.is_claimed:
            section.claim(system.dialect, rules)
    _by_name[system.name] = _by_root[system.root] = system
    return system


def system_names() -> list[str]:
    return list(dict.fromkeys([*SYSTEMS, *_by_name]))


def system_named(name: str) -> System:
    if name not in _by_name:
        folder, attribute = SYSTEMS[name]
        found: System = getattr(importlib.import_module(f".{folder}.system", __package__), attribute)
        return found
    return _by_name[name]


def system_class(name: str) -> type:
    root: type = system_named(name).root
    return root


def system_of(cls: Any) -> System:
    """A subclass of a system's root belongs to that system. Any other class gets the plain one."""
    for base in getattr(cls, "__mro__", ()):
        if base in _by_root:
            system = copy.copy(_by_root[base])
            system.root = cls
            return system
    return System(cls)


def is_bundled(system: System) -> bool:
    """Whether it is one of ours, with its own class and not a user's subclass."""
    return system.name in SYSTEMS and system.root is system_class(system.name)


def formats() -> list[str]:
    """The formats that a system reads and writes itself."""
    return list(dict.fromkeys([*own_formats(), *(name for system in _by_name.values() for name in system.formats)]))


def _outline(names: Iterable[str], files: Files) -> Stack:
    """Files as they are before any schema is known. One in a system's own format stands as the key `*.suffix`."""

    def read(path: str, name: str, stack: Stack) -> list[Table] | None:
        suffix = os.path.splitext(path)[1].lower()
        nothing = Table({}, Origin(name))
        if suffix.removeprefix(".") in formats():
            return [Table({f"*{suffix}": nothing}, Origin(name))]
        return None

    stack = Stack(None, files, reader=read)
    stack.add_files(names)
    return stack


def recognise(names: Iterable[str], files: Files) -> System:
    """The system that files are written for. It is the default one unless another is surer."""
    names = list(names)
    keys = _keys_of(_outline(names, files).layers)
    keys |= {"*" + os.path.splitext(name)[1].lower() for name in names}  # A missing file has a suffix too.
    # A bundled system is only asked, and so imported, if one of its signs is there.
    asked = [name for name in system_names() if name not in SYSTEMS or not keys.isdisjoint(signs_of(name))]
    confidence = {name: system_named(name).recognise(keys) for name in asked}
    sure = [name for name in asked if confidence[name] >= _LEAST_CONFIDENCE]
    return system_named(max(sure, key=confidence.__getitem__, default=DEFAULT_SYSTEM))


def _keys_of(layers: list[Table]) -> set[str]:
    """The top-level keys, and the paths of two parts."""
    keys = set()
    for layer in layers:
        for key, node in layer.entries.items():
            keys |= {key.partition(".")[0], ".".join(key.split(".")[:2])}
            if isinstance(node, Table):
                keys |= {f"{key}.{inner.partition('.')[0]}" for inner in node.entries}
    return keys
