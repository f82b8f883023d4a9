"""The loaded subclasses of a section's class, and the names by which a file picks one. Nothing is ever imported."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .adapters import adapter_for

_SUFFIXES = ("Config", "Configuration", "Cfg", "Conf", "Arguments", "Args", "Options", "Settings", "Params")
_MOST_LISTED = 12


def _descendants(cls: type) -> Iterator[type]:
    children: list[type] = type.__subclasses__(cls)
    for child in children:
        yield child
        yield from _descendants(child)


def registered(cls: Any) -> dict[str, type]:
    """The names of a draccus registry."""
    if hasattr(cls, "_choice_registry"):
        return dict(cls.get_known_choices())
    return {}


def subclasses(cls: type) -> list[type]:
    """Of two with one full name, the later: `dataclass(slots=True)` and a notebook leave the earlier one behind."""
    found = [*(known for known in registered(cls).values() if isinstance(known, type)), *_descendants(cls)]
    usable = [child for child in found if cls in child.__mro__[1:] and adapter_for(child)]
    return list({full_name(child): child for child in usable}.values())


def full_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def simple(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def without_suffix(name: str) -> str:
    """`Train` for `TrainConfig`."""
    return next((name.removesuffix(end) for end in _SUFFIXES if name.endswith(end) and name != end), name)


def short_names(cls: type, base: type = object) -> set[str]:
    """`MambaConfig` is `mamba` too, and so is `MambaModel` below `Model` or `ModelConfig`."""
    names = {cls.__name__, *(cls.__name__.removesuffix(suffix) for suffix in _SUFFIXES)}
    base_names = {base.__name__.removesuffix(suffix) for suffix in _SUFFIXES} | {base.__name__}
    names |= {name.removesuffix(ending) for name in names for ending in base_names}
    return {simple(name) for name in names if name}


def classes_named(classes: list[type], name: str, base: type = object) -> list[type]:
    """Those that a name fits best. A file saved by another script may have another module before the class's name."""
    tests = (
        lambda cls: full_name(cls) == name,
        lambda cls: cls.__name__ == name,
        lambda cls: simple(cls.__name__) == simple(name),
        lambda cls: simple(name) in short_names(cls, base),
        lambda cls: name.endswith(f".{cls.__name__}"),
    )
    for test in tests:
        if found := [cls for cls in classes if test(cls)]:
            return found
    return []


def subclass_name(cls: type, base: type) -> str:
    """What a dump calls a subclass."""
    for name, known in registered(base).items():
        if known is cls:
            return name
    namesakes = [other for other in (base, *subclasses(base)) if other.__name__ == cls.__name__]
    if namesakes == [cls]:
        return cls.__name__
    return full_name(cls)


def listed_subclasses(base: type) -> str:
    names = [subclass_name(cls, base) for cls in subclasses(base)[: _MOST_LISTED + 1]]
    if len(names) > _MOST_LISTED:
        names[-1] = "..."
    return ", ".join(names)
