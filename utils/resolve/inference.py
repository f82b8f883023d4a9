"""The arguments of an instance with a hook, where nobody watched it being made.

The source of its class may show them. Otherwise they are found by trial: an argument is left out if the instance comes
out the same without it. Each trial runs the hook, so this is only done once a layer changes a part of the instance.
"""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from dataclasses import MISSING
from typing import Any

from ..problems import KeyPath
from ..schema.adapters import is_section
from ..schema.docstrings import class_source
from ..schema.sections import Section, section_of
from .objects import alike
from .recipes import Recipe, made, snapshot


def inferred(instance: Any, declared_in: tuple[type, str] | None = None) -> Recipe:
    """`declared_in` is the class and the field whose default the instance is."""
    if declared_in:
        written = _from_call(_default_call(*declared_in), instance)
    else:
        written = None
    if written and _wrong(written, instance) == set():
        return written
    full = given_values(instance)
    if _wrong(full, instance) is not None:
        recipe = full
    else:
        recipe = _built_up(full, instance)
    recipe = _pruned(recipe, instance)
    wrong = _wrong(recipe, instance)
    if wrong is None:
        recipe.lost = [()]
    else:
        recipe.lost = sorted(wrong - _owned_by_hook(full, recipe))
    kept = dict(_leaves(recipe))
    recipe.guessed = {path: value for path, value in _leaves(full) if path not in kept and path not in (wrong or ())}
    if recipe.arguments or recipe.lost:
        recipe.unknown_inputs = [name for name, field in recipe.section.fields.items() if field.is_input_only]
    return recipe


def given_values(instance: Any) -> Recipe:
    """Every value that is not its field's default."""
    section = section_of(type(instance))
    arguments = {}
    for field, value in section.values(instance):
        if not alike(value, field.default_value()):
            arguments[field.name] = _argument(value)
    return Recipe(section, arguments)


def _argument(value: Any) -> Any:
    if is_section(value) and not section_of(type(value)).has_hook:
        return given_values(value)
    return snapshot(value, recipe_of=_recipe_or_itself)


def _recipe_or_itself(instance: Any) -> Any:
    recipe = inferred(instance)
    return instance if recipe.lost else recipe


def _remade(recipe: Recipe) -> Any:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return made(recipe)
    except Exception:  # The class refuses these arguments.
        return MISSING


def _wrong(recipe: Recipe, instance: Any) -> set[KeyPath] | None:
    """Where a recipe's result is not the instance, or None if it has no result."""
    again = _remade(recipe)
    if again is MISSING:
        return None
    return set(_differences(instance, again, ()))


def _differences(a: Any, b: Any, path: KeyPath) -> Iterator[KeyPath]:
    if not (is_section(a) and type(a) is type(b)):
        if not alike(a, b):
            yield path
        return
    section = section_of(type(a))
    names = [name for name, field in section.fields.items() if not field.is_input_only]
    if len(names) < len(section.fields):  # What the instance does not keep may show only in what it derived.
        names += sorted({*section.computed, *getattr(a, "__dict__", ())} - set(names))
    for name in names:
        yield from _differences(section.adapter.value(a, name), section.adapter.value(b, name), (*path, name))


def _leaves(recipe: Recipe, path: KeyPath = ()) -> list[tuple[KeyPath, Any]]:
    """The arguments that may be left out, with those of the sections among them."""
    found = []
    for name, value in recipe.arguments.items():
        if isinstance(value, Recipe):
            found += _leaves(value, (*path, name))
        elif not recipe.section.fields[name].required:
            found.append(((*path, name), value))
    return found


def _without(recipe: Recipe, paths: set[KeyPath]) -> Recipe:
    arguments = {}
    for name, value in recipe.arguments.items():
        if (name,) in paths:
            continue
        below = {path[1:] for path in paths if path[0] == name}
        arguments[name] = _without(value, below) if below else value
    return Recipe(recipe.section, arguments)


def _pruned(recipe: Recipe, instance: Any) -> Recipe:
    """Later fields are tried first, since they are more often derived from earlier ones."""
    wrong = _wrong(recipe, instance)
    sections = [(name,) for name, value in recipe.arguments.items() if isinstance(value, Recipe)]
    for path in [*reversed([path for path, _ in _leaves(recipe)]), *sections]:
        shorter = _without(recipe, {path})
        now_wrong = _wrong(shorter, instance)
        if now_wrong is not None and wrong is not None and now_wrong <= wrong:
            recipe, wrong = shorter, now_wrong
    return recipe


def _built_up(full: Recipe, instance: Any) -> Recipe:
    """For a class that refuses its own values together, such as two exclusive keys of which it derives one."""
    left_out = {path for path, _ in _leaves(full)}
    wrong = _wrong(_without(full, left_out), instance)
    for path, _ in _leaves(full):
        if wrong is None or path in wrong:
            now_wrong = _wrong(_without(full, left_out - {path}), instance)
            if now_wrong is not None:
                left_out, wrong = left_out - {path}, now_wrong
    return _without(full, left_out)


def _owned_by_hook(full: Recipe, recipe: Recipe) -> set[KeyPath]:
    """Arguments that make no difference, or whose result is another each time, such as a timestamp's."""
    first, second, with_values = _remade(recipe), _remade(recipe), _remade(full)
    if first is MISSING or with_values is MISSING:
        return set()
    given = {path for path, _ in _leaves(full)} - {path for path, _ in _leaves(recipe)}
    insensitive = given - set(_differences(first, with_values, ()))
    return insensitive | set(_differences(first, second, ()))


def _default_call(owner: type, name: str) -> ast.expr | None:
    """What stands after the `=` of a field."""
    node = class_source(owner)
    for statement in node.body if node else ():
        if isinstance(statement, ast.AnnAssign) and ast.unparse(statement.target) == name:
            return statement.value
    return None


def _from_call(node: ast.expr | None, instance: Any) -> Recipe | None:
    """The arguments of the first call of the instance's class in an expression."""
    section = section_of(type(instance))
    if node is None:
        return None
    calls = (inner for inner in ast.walk(node) if isinstance(inner, ast.Call))
    call = next((call for call in calls if ast.unparse(call.func).rpartition(".")[2] == section.name), None)
    if call is None:
        return None
    given = dict(zip(section.fields, call.args, strict=False)) | {word.arg or "": word.value for word in call.keywords}
    if not given.keys() <= section.fields.keys():
        return None
    arguments = {name: _from_expression(value, section, instance, name) for name, value in given.items()}
    if any(value is MISSING for value in arguments.values()):
        return None
    return Recipe(section, arguments)


def _from_expression(node: ast.expr, section: Section, instance: Any, name: str) -> Any:
    """A literal as it is written. Anything else is never evaluated again, so its value is taken from the instance."""
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        if section.fields[name].is_input_only:
            return MISSING
        value = section.adapter.value(instance, name)
        return (is_section(value) and _from_call(node, value)) or _argument(value)
