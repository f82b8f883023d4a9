"""Only what a config's layers set, with references as they were written, so that a load derives the rest afresh."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import MISSING
from typing import Any

from ..problems import DEFAULT
from ..resolve.build import Builder
from ..resolve.dict_keys import dict_key
from ..resolve.inputs import plain_data
from ..resolve.lookup import reach
from ..resolve.result import Trees
from ..schema.paths import REMOVE, REPLACE
from ..schema.scalars import written
from ..schema.sections import Section
from ..schema.types import ANY
from ..sources.nodes import Items, Node, Object, Patched, Scalar, Table, children, is_set, may_refer
from . import markers
from .markers import Data
from .plain import Flattener, Place
from .underneath import fields_under, keeps_its_order, preset_under, under_field


class LayerWriter:
    """`flattener` writes the values that hold no reference."""

    def __init__(self, config: Any, trees: Trees, flattener: Flattener) -> None:
        self.config = config
        self.trees = trees
        self.flattener = flattener

    def node(self, node: Node, place: Place) -> Any:
        if isinstance(node, Patched):  # One file cannot both refer to a value and change a part of it.
            return self.flattener.value(reach(self.config, ".".join(place.path))[0], place)
        if isinstance(node, Table) and node.section:
            return self._section(node, node.section, place)
        if isinstance(node, Scalar) or place.type.kind == "coded" or place.type.takes_data:
            return self._single(node, place)
        if isinstance(node, Items):
            return self._list(node, place)
        return self._mapping(node, place)

    def _single(self, node: Node, place: Place) -> Any:
        if _refers(node) and self.trees.dialect.has_references:
            return plain_data(node)
        if not isinstance(node, Object) and "parsed" in place.type.kinds:  # Its function is to get the same text.
            return plain_data(node)
        return self.flattener.value(Builder().value(node, place.type, place.path), place)

    def _list(self, node: Items, place: Place) -> Any:
        """Of a default list, only the elements that a layer addressed."""
        option = place.type.as_list()
        is_addressed = node.origin is DEFAULT and is_set(node) and not place.type.dicts()
        if is_addressed and isinstance(place.under, (list, tuple)):
            under = dict(enumerate(place.under))
        else:
            under = {}
        data = {}
        for index, item in enumerate(node.items):
            if is_set(item) or not is_addressed:
                data[str(index)] = self.node(
                    item, Place(option.item(index), (*place.path, str(index)), under.get(index, MISSING))
                )
        if is_addressed:
            return data
        return list(data.values())

    def _mapping(self, table: Table, place: Place) -> Data:
        key_type, item_type = (place.type.dicts() or ANY.dicts())[0].members
        under = place.under if isinstance(place.under, Mapping) else {}
        nodes = {dict_key(text, key_type): node for text, node in table.entries.items()}
        replaces = table.replaces or not keeps_its_order(list(nodes), [key for key in under if key in nodes])
        data: Data = {}
        for key, node in nodes.items():
            if replaces or key not in under or is_set(node):
                name, below = written(key, key_type), MISSING if replaces else under.get(key, MISSING)
                data[name] = self.node(node, Place(item_type, (*place.path, str(name)), below))
        if (replaces and (under or table.option) and data) or markers.reads_as_a_section(data, place.type, place.under):
            data = {REPLACE: True, **data}
        elif nodes and (removed := [written(key, key_type) for key in under if key not in nodes]):
            data = {REMOVE: removed, **data}
        elif nodes and not data:
            return dict(self.flattener.value(under, place))  # `{}` would empty it.
        if self.flattener.style.has_text_keys:
            return markers.with_text_keys(data, key_type)
        return data

    def _section(self, table: Table, section: Section, place: Place) -> Data:
        if table.preset:
            under = preset_under(table.preset, place.type)
        else:
            under = place.under
        inherited = fields_under(section, under, place.type)
        # A table that did not start from what will lie under it has to say all that it started from.
        is_whole = table.replaces or (table.recipe is not None and under is MISSING)
        data = {}
        for name, field in section.fields.items():
            node, inner = (
                table.entries.get(name),
                Place(field.type, field.path(place.path), under_field(field, inherited)),
            )
            if node and (is_set(node) or (is_whole and (name in inherited or _was_given(table, name)))):
                if field.decode and node.origin.line:
                    data[name] = plain_data(node)
                else:
                    data[name] = self.node(node, inner)
            elif is_whole and name in inherited and field.default is not MISSING:
                data[name] = self.flattener.value(field.default, inner)
        if table.option or (table.replaces and inherited and section.is_dict):
            data = {REPLACE: True, **data}
        if table.unknown:
            data |= self._mapping(table.unknown, Place(path=place.path))
        if section.parts and section.parts[0].transparent:
            return markers.side_by_side(data, section)
        is_named = (table.named_at or table.option) and place.type.has_variants and section.dialect.names_variants
        if is_named or table.preset or markers.needs_tag(data, section, place.type, under):
            return markers.tagged(data, section, place.type, table.preset)
        return data


def _was_given(table: Table, name: str) -> bool:
    return table.recipe is not None and name in table.recipe.arguments


def _refers(node: Node) -> bool:
    if isinstance(node, Scalar):
        return may_refer(node)
    return any(map(_refers, children(node)))
