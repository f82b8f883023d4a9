"""Where each value of a config came from, and what it overrode."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import MISSING
from typing import Any, NamedTuple

from ..problems import CODE, DEFAULT, KeyPath, Origin, printable
from ..resolve.build import Builder, failed
from ..resolve.lookup import Implies, get, is_computed
from ..resolve.merge import Merger
from ..resolve.objects import alike, key_text, same
from ..resolve.readable import inline, readable
from ..resolve.recipes import Recipe
from ..resolve.result import Trees
from ..resolve.secrets import Secrets
from ..schema.adapters import is_section
from ..schema.fields import Field
from ..schema.sections import Section, section_for
from ..schema.types import ANY, Type
from ..sources.nodes import Items, Node, PythonValue, Scalar, Table, children, may_refer
from ..sources.stack import Stack
from .underneath import fields_under, made_or_missing, preset_under, section_under, under_field


class Overridden(NamedTuple):
    path: str
    value: Any
    origin: Origin


class Setting(NamedTuple):
    """One value, as plain data. `overrode` has the latest first. `written` is its text, if that held a reference."""

    path: str
    value: Any
    origin: Origin
    overrode: list[Overridden]
    written: str | None = None

    def __str__(self) -> str:
        if self.written:
            written = f", written as {printable(self.written, 200)}"
        else:
            written = ""
        lines = [f"{printable(self.path, 200)}: {inline(self.value)}  ({self.origin}{written})"]
        for path, value, origin in self.overrode:
            label = "" if path == self.path else f"{printable(path, 200)}: "
            lines.append(f"    overrides {label}{inline(value)}  ({origin})")
        return "\n".join(lines)


class Explanation(list[Setting]):
    """A list of settings that prints as a report."""

    def __str__(self) -> str:
        return "\n".join(map(str, self))


def explain(config: Any, trees: Trees, path: str | None = None) -> Explanation:
    """The values that were set. Under a `path` where none was, the defaults."""
    secrets = Secrets(trees.root, trees, config)
    found = _Explainer(trees).walk(_Place(config, trees.written, trees.root.type, MISSING, ()))
    # Classes side by side may share a key.
    settings = list({repr(setting): _masked(setting, secrets) for setting in found}.values())
    if not path:
        return Explanation(setting for setting in settings if setting.origin is not DEFAULT)
    value = get(config, path)
    settings = [setting for setting in settings if _is_asked_for(setting.path, path, trees.root)]
    if not settings:
        is_implied = isinstance(config, Implies) and not is_computed(config, path)
        origin = DEFAULT if is_implied else Origin("computed")
        return Explanation([_masked(Setting(path, readable(value), origin, []), secrets)])
    return Explanation([setting for setting in settings if setting.origin is not DEFAULT] or settings)


def _masked(setting: Setting, secrets: Secrets) -> Setting:
    def masked(value: Any, path: str) -> Any:
        return secrets.masked(value, tuple(path.split(".")))

    overrode = [old._replace(value=masked(old.value, old.path)) for old in setting.overrode]
    written = setting.written and secrets.hidden_in_reference(setting.written, tuple(setting.path.split(".")))
    return setting._replace(value=masked(setting.value, setting.path), overrode=overrode, written=written)


def _is_asked_for(found: str, asked: str, root: Section) -> bool:
    """Whether one path is the other, or leads through it."""
    spellings = {asked, asked.replace("-", "_")}
    for field in root.transparent_fields():
        if asked in (field.name, field.flag_prefix) and field not in root.parts:
            return True
        spellings |= {asked.removeprefix(f"{field.name}."), asked.removeprefix(f"{field.flag_prefix}.")}
    return any(f"{found}.".startswith(f"{name}.") or name.startswith(f"{found}.") for name in spellings)


class _Place(NamedTuple):
    """A value of the config, with its node in the merged tree if it has one, and its default or MISSING."""

    value: Any
    node: Node | None
    type: Type
    default: Any
    path: KeyPath


class _Explainer:
    def __init__(self, trees: Trees) -> None:
        self.trees = trees
        self.history: dict[KeyPath, list[Node]] = {}
        for path, node in trees.history:
            self.history.setdefault(path, []).append(node)

    def walk(self, place: _Place) -> Iterator[Setting]:
        if isinstance(place.node, PythonValue):
            place = place._replace(node=_opened(place.node, place))
        value, node = place.value, place.node
        if place.type.kind == "coded":
            yield self._leaf(place)
        elif isinstance(node, Table) and node.section and node.section is section_for(value, place.type):
            yield from self._section(place, node, node.section)
        elif isinstance(node, Table) and isinstance(value, Mapping) and value:
            yield from self._mapping(place, node)
        elif isinstance(node, Items) and _is_explained_by_element(value, node):
            for index, item in enumerate(value):
                item_type = place.type.as_list().item(index)
                yield from self.walk(_Place(item, node.items[index], item_type, MISSING, (*place.path, str(index))))
        else:
            yield self._leaf(place)

    def _section(self, place: _Place, table: Table, section: Section) -> Iterator[Setting]:
        if table.preset:
            under = preset_under(table.preset, place.type)
        else:
            under = place.default
        inherited = fields_under(section, under, place.type)
        settings: list[Setting] = []
        for field, value in self._values(place, table, section):
            node = table.entries.get(field.name)
            if node is None and field.settled:
                node = PythonValue(field.default, DEFAULT)
            settings += self.walk(
                _Place(value, node, field.type, under_field(field, inherited), field.path(place.path))
            )
        # Choosing a variant is a setting. So is switching an Optional on, if no line below would show it.
        has_default_class = section_under(place.default, place.type) is section
        was_chosen = (place.type.section is not section and not has_default_class) or bool(
            table.preset and table.named_at
        )
        is_one_of_several = place.type.has_variants or section not in place.type.sections
        if was_chosen and place.path and (is_one_of_several or all(setting.origin is DEFAULT for setting in settings)):
            yield Setting(".".join(place.path), table.preset or section.name, table.named_at or table.origin, [])
        yield from settings

    def _values(self, place: _Place, table: Table, section: Section) -> Iterator[tuple[Field, Any]]:
        """With the inputs that the instance does not keep, as their layers wrote them."""
        stored = {field.name: value for field, value in section.values(place.value)}
        for name, field in section.fields.items():
            if name in stored:
                yield field, stored[name]
            elif field.is_input_only and name in table.entries:
                yield field, self._as_written(table.entries[name], field.type, field.path(place.path))

    def _mapping(self, place: _Place, table: Table) -> Iterator[Setting]:
        defaults = place.default if isinstance(place.default, Mapping) else {}
        texts = list(table.entries)
        for index, (key, item) in enumerate(place.value.items()):
            text = key_text(key)
            if text not in table.entries and len(texts) == len(place.value):  # It was spelt in another way.
                text = texts[index]
            default = defaults.get(key, MISSING)
            yield from self.walk(
                _Place(item, table.entries.get(text), place.type.dict_value(), default, (*place.path, text))
            )

    def _leaf(self, place: _Place) -> Setting:
        name, origin = ".".join(place.path), self._origin(place)
        overrode = self._overridden(place, origin)
        default = place.default
        if origin is not DEFAULT and isinstance(default, Recipe):
            default = made_or_missing(default)
        if origin is not DEFAULT and default is not MISSING and not same(default, place.value):
            overrode.append(Overridden(name, readable(default, place.type), DEFAULT))
        return Setting(name, readable(place.value, place.type), origin, overrode, self._with_references(place))

    def _origin(self, place: _Place) -> Origin:
        """The node's origin, unless the value is no longer what the node says."""
        value, node, type_, _, path = place
        if not self.trees.dialect.runs_code:
            return node.origin if node else DEFAULT
        if node is None:
            return CODE
        if isinstance(node, PythonValue):
            if alike(node.value, value):
                return node.origin
            return CODE
        # A set's elements have no places by which to compare them with what was written.
        cannot_compare = self._refers(node) or (isinstance(value, (set, frozenset)) and type_.holds_sections)
        if cannot_compare or same(self._as_written(node, type_, path), readable(value, type_)):
            return node.origin
        return CODE

    def _overridden(self, place: _Place, origin: Origin) -> list[Overridden]:
        """What the layers had set before the final value, latest first."""
        _, node, type_, _, path = place
        if isinstance(node, Scalar) and type_.only("section", "dict"):  # It switched off all that was below it.
            earlier = [(below, found) for below, found in self.trees.history if below[: len(path)] == path]
        else:
            earlier = [(path, found) for found in self.history.get(path, ())]
        if earlier and origin is not CODE and earlier[-1][1].origin == origin:
            earlier.pop()
        return [
            Overridden(".".join(where), self._as_written(found, type_ if where == path else ANY, where), found.origin)
            for where, found in reversed(earlier)
        ]

    def _with_references(self, place: _Place) -> str | None:
        """The value as it was written, if that held a reference."""
        if place.node is None or not self._refers(place.node):
            return None
        if isinstance(place.node, Scalar):
            return place.node.text
        return inline(self._as_written(place.node, ANY, place.path))

    def _refers(self, node: Node) -> bool:
        if isinstance(node, Scalar):
            return self.trees.dialect.has_references and may_refer(node)
        return any(map(self._refers, children(node)))

    def _as_written(self, node: Node, type_: Type, path: KeyPath) -> Any:
        """One node by itself, as plain data: by its type where that works, else by its look."""
        for attempt in (type_, ANY):
            merger = Merger(Stack(self.trees.root, dialect=self.trees.dialect._replace(has_references=False)))
            if merged := merger.merge(None, node, attempt, path):
                value = Builder(merger.broken, constructs=False).value(merged, attempt, path)
                if not failed(value):
                    return readable(value, attempt)
        return "..."


def _opened(node: PythonValue, place: _Place) -> Node:
    """A default that stood as it was is the config's own object, which the program may have changed since."""
    value, origin = node.value, node.origin
    is_shared = value is place.value and (is_section(value) or isinstance(value, (list, dict, set)))
    if origin is DEFAULT and is_shared and type(place.default) is type(value):
        value = place.default
    if section := section_for(value, place.type):
        return Table({field.name: PythonValue(item, origin) for field, item in section.values(value)}, origin, section)
    if isinstance(value, Mapping) and value and place.type.kind != "coded":
        return Table({key_text(key): PythonValue(item, origin) for key, item in value.items()}, origin)
    if isinstance(value, (list, tuple)) and any(map(is_section, value)):
        return Items([PythonValue(item, origin) for item in value], origin)
    return PythonValue(value, origin)


def _is_explained_by_element(value: Any, node: Items) -> bool:
    """A list is, if it holds mappings or if a later layer addressed an element."""
    if not isinstance(value, (list, tuple)) or len(value) != len(node.items):
        return False
    return any(map(is_section, value)) or any(
        isinstance(item, Table) or item.origin.source != node.origin.source for item in node.items
    )
