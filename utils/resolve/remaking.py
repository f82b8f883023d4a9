"""The layers from which a live config can be made again, so that it can be made with other values."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..problems import CODE, KeyPath
from ..schema.sections import Section, section_for
from ..schema.types import Type
from ..sources.nodes import Node, PythonValue, Table, layers_of
from ..sources.stack import Stack
from .build import failed
from .defaults import History
from .inference import given_values, inferred
from .merge import Merger
from .objects import alike
from .recipes import Recipe, snapshot


def layer_of(config: Any, root: Section, stack: Stack) -> Table:
    """Return the arguments of a config that no layers made. Those that are defaults are left to the class."""
    table = Merger(stack).defaults.node(_recipe_of(config, root), root.type, CODE, History())
    assert isinstance(table, Table)
    return Table(table.entries, CODE)


def _recipe_of(instance: Any, section: Section) -> Any:
    if section.is_dict:
        return snapshot(instance, section.type)
    if section.parts:
        return Recipe(
            section, {part.name: _recipe_of(one, part.type.sections[0]) for part, one in section.values(instance)}
        )
    return inferred(instance) if section.has_hook else given_values(instance)


def changes_since(made_again: Any, config: Any, root: Section) -> list[Table]:
    """Return layers for what a config holds and its own layers no longer give.

    The program may have assigned it. Or it is another value each time, as a timestamp is, and is to stay as it is.
    """
    return layers_of((".".join(path), node) for path, node in _changes(made_again, config, root.type, ()))


def _changes(made_again: Any, value: Any, type_: Type, path: KeyPath) -> Iterator[tuple[KeyPath, Node]]:
    section = section_for(value, type_)
    if section and not failed(made_again) and section is section_for(made_again, type_):
        for field, item in section.values(value):
            inner = path if field in section.parts and field.transparent else (*path, field.name)
            yield from _changes(section.adapter.value(made_again, field.name), item, field.type, inner)
    elif path and not alike(made_again, value):
        yield path, PythonValue(snapshot(value, type_, _itself), CODE)


def _itself(value: Any) -> Any:
    return value
