"""T5X's rules about names that gin resolves: macros, and modules under dynamic registration."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import MOST_SUGGESTIONS, Problem, closest, did_you_mean
from .declare import bindings_rule, broken_at
from .gin_values import Macro, walk
from .imports import DYNAMIC, split
from .view import View

_MOST_NAMES = 1000  # Among which a near miss is looked for.


def _used_macros(view: View) -> dict[str, str]:
    """Each macro that a value names, with a key that uses it."""
    values = ((key, inner) for key, value in view.bindings.items() for inner in walk(value))
    return {inner.name: key for key, inner in values if isinstance(inner, Macro)}


def _defined_macros(view: View) -> list[str]:
    return [key for key, (_, selector, _) in view.keys.items() if not selector]


def _required(view: View) -> Iterator[Problem]:
    for key, value in view.bindings.items():
        if value == Macro("gin.REQUIRED"):
            yield broken_at(key, f"is required and has no value yet; set it with --gin.{key}=VALUE")


def _undefined_macros(view: View) -> Iterator[Problem]:
    defined = _defined_macros(view)[:_MOST_NAMES]
    for name, key in list(_used_macros(view).items())[:MOST_SUGGESTIONS]:
        if name not in view.bindings and "." not in name:  # With a dot, it is a constant that Python code defines.
            yield broken_at(key, f"%{name} is not defined{did_you_mean(name, defined, '%')}")


def _circular_macros(view: View) -> Iterator[Problem]:
    for name in list(_used_macros(view))[:MOST_SUGGESTIONS]:
        value = view.bindings.get(name)
        if isinstance(value, Macro) and value.name in view.bindings and view.follow(name)[1] == name:
            yield broken_at(name, "is defined through itself")


def _unused_macros(view: View) -> Iterator[Problem]:
    used = _used_macros(view)
    for key in [key for key in _defined_macros(view) if key not in used][:MOST_SUGGESTIONS]:
        if meant := closest(key, list(used)[:_MOST_NAMES], 0.88):
            yield broken_at(key, f"nothing uses this macro; did you mean {meant}?")


def _unimported(view: View) -> Iterator[Problem]:
    if DYNAMIC not in view.imports:
        return
    first_users = {selector.partition(".")[0]: key for key in reversed(view.bindings) if (selector := split(key)[1])}
    for name, key in list(first_users.items())[:MOST_SUGGESTIONS]:
        if name not in view.modules and name != "gin":
            yield broken_at(key, f"no import provides {name}{did_you_mean(name, view.modules)}")


MACRO_RULES = [
    bindings_rule(
        "unset-macro",
        "Each %gin.REQUIRED has been given a value.",
        _required,
        "warning",
        name="required-value-unset",
        source="gin/config.py: find_missing_overrides_hook",
    ),
    bindings_rule(
        "unset-macro",
        "Each macro that is used is defined.",
        _undefined_macros,
        "warning",
        name="macro-undefined",
        source="gin/config.py: validate_macros_hook",
    ),
    bindings_rule(
        "macro-cycle",
        "No macro is defined through itself.",
        _circular_macros,
        source="runcard: a macro that is defined through itself has no value",
    ),
    bindings_rule(
        "unused-macro",
        "A macro that nothing uses is not a near miss of one that is used.",
        _unused_macros,
        "warning",
        source="runcard: gin takes any name for a macro, so a misspelt one changes nothing",
    ),
    bindings_rule(
        "missing-import",
        "With dynamic registration, an import provides each name.",
        _unimported,
        "warning",
        source="gin/config.py: ParseContext._resolve_selector",
    ),
]
