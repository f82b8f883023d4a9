"""Defaults and a program's own objects as nodes.

One stands as it is, unless it holds a reference or is a loose spelling of its type, such as "data" for a Path. It is
opened into its parts only when a layer changes one of them.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping
from dataclasses import MISSING
from typing import Any

from ..problems import DEFAULT, Origin
from ..records import Record
from ..schema.adapters import is_section
from ..schema.declare import Copies
from ..schema.dialect import Dialect
from ..schema.fields import Field
from ..schema.scalars import ScalarType
from ..schema.sections import Section, section_for, sections_in
from ..schema.types import ANY, Preset, Type
from ..sources.limits import DEPTH, too_deep
from ..sources.nodes import Items, Node, PythonValue, Table
from .objects import COLLECTIONS, alike, key_text, node_of
from .provenance import INPUTS
from .recipes import Recipe, Watcher, snapshot


class History(Record):
    """What is known of how a value was made."""

    watcher: Watcher | None = None
    declared_in: tuple[type, str] | None = None  # The class and the field whose default it is.


def default_of(field: Field, section: Section) -> tuple[Any, History]:
    """A fresh default, or MISSING. It raises whatever the factory does."""
    if not field.type.holds_sections and "any" not in field.type.kinds:
        return field.default_value(), History()
    declared_in = (section.adapter.owner(section.cls, field.name), field.name)
    if field.factory is None:
        return field.default, History(None, declared_in)
    value, history = _called(field.factory, field.type)
    return value, history._replace(declared_in=declared_in)


def _called(factory: Callable[[], Any], type_: Type) -> tuple[Any, History]:
    if isinstance(factory, Copies) or not ("any" in type_.kinds or has_hooks(type_)):
        return factory(), History()
    watcher = Watcher()
    value = watcher.call(factory)
    from .inputs import Inputs

    for call in watcher.calls:
        INPUTS.remember(call.instance, Inputs(call.arguments, call.result.arguments))
    return value, History(watcher)


def has_hooks(type_: Type) -> bool:
    return any(section.has_hook for section in sections_in(type_, set()))


def recipe_of(value: Any, section: Section, history: History) -> Recipe:
    """The arguments that make an instance again."""
    if not section.has_hook:
        return Recipe(section, {field.name: item for field, item in section.values(value) if _is_given(field, item)})
    watched = history.watcher and history.watcher.recipe_of(value)
    if isinstance(watched, Recipe):
        return watched
    from .inference import inferred

    return inferred(value, history.declared_in)


def _is_given(field: Field, value: Any) -> bool:
    if field.has_own_default or (field.factory and has_hooks(field.type)):  # A comparison would run those hooks.
        return True
    return not alike(value, field.default_value())


def partial_recipe(maker: Any, type_: Type) -> Recipe | None:
    """A class, or a partial of one, says its arguments without being called. So it may leave required ones out."""
    cls, arguments, keywords = maker, (), {}
    if type(maker) is functools.partial:
        cls, arguments, keywords = maker.func, maker.args, maker.keywords
    section = next((section for section in type_.sections if section.cls is cls), None)
    if section is None or arguments or not keywords.keys() <= section.fields.keys():
        return None
    # The partial's own lists and dicts must not end up in the config.
    return Recipe(
        section, {name: snapshot(value, section.fields[name].type, _itself) for name, value in keywords.items()}
    )


def _itself(value: Any) -> Any:
    return value


class Defaults:
    """`converted` gives the node that a plain value makes for a type, or None if it is no value of that type."""

    def __init__(self, dialect: Dialect, converted: Callable[[Node, Type], Node | None]) -> None:
        self.dialect = dialect
        self.converted = converted

    def of_field(self, field: Field, section: Section) -> Node | None:
        """None if the field has no default that we can see."""
        if field.default_preset:
            return self.of_preset(field.default_preset, field.type)
        if field.type.section and field.required:
            return Table({}, DEFAULT, field.type.section)
        if recipe := partial_recipe(field.factory, field.type):
            return self._table(recipe, DEFAULT, History())
        value, history = default_of(field, section)
        if value is MISSING:
            return None
        node: Node = PythonValue(value, DEFAULT, history)
        if section.converts_defaults or self._refers(value):
            node = self.node(value, field.type, DEFAULT, history)
        if isinstance(node, PythonValue):
            node.is_fields_own = True
        return node

    def of_preset(self, name: str, type_: Type) -> Table:
        preset: Preset = type_.presets[name]
        recipe, history = partial_recipe(preset.source, type_), History()
        if recipe is None and isinstance(preset.source, preset.section.cls):
            recipe = recipe_of(Copies(preset.source)(), preset.section, history)
        elif recipe is None:
            value, history = _called(preset.source, type_)
            recipe = recipe_of(value, section_for(value, type_) or preset.section, history)
        table = self._table(recipe, DEFAULT, history)
        table.preset = name
        return table

    def node(self, value: Any, type_: Type, origin: Origin, history: History) -> Node:
        if isinstance(value, Recipe):
            return self._table(value, origin, history)
        standing = PythonValue(value, origin, history)
        if not _holds_recipes(value) and (not self.dialect.converts_defaults or self._fits(value, type_, 0)):
            return standing
        opened = self.opened(standing, type_)
        if opened is not standing:
            if isinstance(opened, Table) and opened.recipe and opened.recipe.lost:
                return standing
            return opened
        if origin is not DEFAULT:
            return node_of(value, origin)  # A program's own value is checked like a file's.
        if _is_loose_spelling(value, type_) and (converted := self.converted(node_of(value, origin), type_)):
            return converted
        return standing

    def opened(self, node: PythonValue, type_: Type) -> Node:
        """A collection or a section as its parts, each of which stands in its turn. Anything else stays as it is."""
        value, origin, history = node.value, node.origin, node.history or History()
        if section := section_for(value, type_):
            return self._table(recipe_of(value, section, history), origin, history)
        inner = History(history.watcher)
        if isinstance(value, Mapping) and type_.dicts():
            items = {key_text(key): self.node(item, type_.dict_value(), origin, inner) for key, item in value.items()}
            table = Table(items, origin)
            table.default_factory = getattr(value, "default_factory", None)
            return table
        if isinstance(value, Mapping) and type_.sections:
            return self.converted(node_of(value, origin), type_) or node
        if isinstance(value, COLLECTIONS) and (option := _list_for(value, type_)):
            return Items([self.node(item, option.item(i), origin, inner) for i, item in enumerate(value)], origin)
        return node

    def _table(self, recipe: Recipe, origin: Origin, history: History) -> Table:
        fields, inner = recipe.section.fields, History(history.watcher)
        entries = {name: self.node(value, fields[name].type, origin, inner) for name, value in recipe.arguments.items()}
        table = Table(entries, origin, recipe.section)
        table.recipe = recipe
        return table

    def _refers(self, value: Any) -> bool:
        return self.dialect.has_references and not self._fits(value, ANY, 0)

    def _fits(self, value: Any, type_: Type, depth: int) -> bool:
        """Whether converting a value and resolving its references would leave it as it is."""
        if depth > DEPTH:
            raise too_deep(DEFAULT)
        if isinstance(value, (str, os.PathLike)) and self.dialect.has_references and "${" in str(value):
            return False
        if section := section_for(value, type_):
            if not type_.sections or not section.converts_defaults:
                return all(self._fits(item, ANY, depth + 1) for _, item in section.values(value))
            return all(self._fits(item, field.type, depth + 1) for field, item in section.values(value))
        return any(self._fits_option(value, option, depth + 1) for option in type_.options)

    def _fits_option(self, value: Any, type_: Type, depth: int) -> bool:
        if isinstance(type_, ScalarType):
            return type_.owns(value)
        is_open = type_.kind in ("any", "coded")
        if isinstance(value, Mapping) and (is_open or type_.kind == "dict"):
            key_type, value_type = (ANY, ANY) if is_open else type_.members
            parts = [*((key, key_type) for key in value), *((item, value_type) for item in value.values())]
        elif isinstance(value, COLLECTIONS) and (is_open or _is_list_of(value, type_)):
            parts = [(item, type_.as_list().item(index)) for index, item in enumerate(value)]
        else:
            return is_open
        return all(self._fits(part, inner, depth) for part, inner in parts)


def _holds_recipes(value: Any) -> bool:
    if type(value) is dict:
        value = list(value.values())
    return type(value) in (list, tuple) and any(isinstance(item, Recipe) or _holds_recipes(item) for item in value)


def _is_list_of(value: Any, type_: Type) -> bool:
    return _list_for(value, type_) is type_ and isinstance(value, type_.accepted or type_.python)


def _list_for(value: Any, type_: Type) -> Type | None:
    fitting = (option for option in type_.lists() if option.kind == "list" or len(option.members) == len(value))
    return next(fitting, None)


def _is_loose_spelling(value: Any, type_: Type) -> bool:
    """12 for a float and "data" for a Path are. A number for text, or one value for a list, is left alone."""
    if isinstance(value, (str, os.PathLike)):
        return type_.takes_scalar or type_.has_variants or "${" in str(value)
    is_single = not isinstance(value, (Mapping, *COLLECTIONS)) and not is_section(value)
    return is_single and type_.takes_scalar and not type_.takes_text
