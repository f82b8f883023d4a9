"""The part of merging that is about config groups: an option's name stands for its file."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..problems import ConfigError, KeyPath, Origin
from ..schema.paths import RESERVED_TAG, TAGS, follow
from ..schema.sections import Section
from ..schema.types import Type
from ..schema.variant_names import variant_named
from ..sources.files import SUFFIXES
from ..sources.groups import Groups, takes_options
from ..sources.limits import LimitError
from ..sources.nodes import QUOTED, Node, Object, Scalar, Table, is_blank, may_refer
from ..sources.presets import EXTENDS
from .convert import is_null
from .variants import with_variables

if TYPE_CHECKING:
    from .merge import Merger


class GroupMerger:
    """It hands each file back to `merger`, and records its problems there."""

    def __init__(self, merger: Merger, groups: Groups) -> None:
        self.merger = merger
        self.groups = groups
        self._chosen_by_flags: set[KeyPath] = set()
        self._overlays: list[str] = []  # The files of the overlays that are being merged.

    def option_in(self, node: Node, type_: Type, path: KeyPath) -> str | None:
        """Return the option that a value names, if it names one."""
        if not isinstance(node, Scalar) or isinstance(node, Object) or is_blank(node) or not takes_options(type_):
            return None
        name = _name_in(node)
        if name not in self.groups.options(path) or (self.groups.is_guessed and variant_named(type_, name)):
            return None
        return name

    def why_no_option(self, node: Scalar, type_: Type, path: KeyPath) -> str | None:
        """Return a message if a value can only have been meant as an option of the field's group."""
        if type_.takes_scalar or type_.takes_list or "any" in type_.kinds or not self.groups.options(path):
            return None
        is_another_form = node.text.lower().endswith(SUFFIXES) or node.text.lstrip().startswith("{")
        if isinstance(node, Object) or is_null(node) or is_another_form or variant_named(type_, node.text):
            return None
        name = _name_in(node)
        return None if "${" in name else self.groups.not_an_option(name, path)

    def write_options(self, table: Table, section: Section, entries: dict[str, Node], path: KeyPath) -> dict[str, Node]:
        """Merge the options that a layer names in a section, and return its other keys, which go over those."""
        others = {}
        for key, node in entries.items():
            field = section.fields.get(section.key(key))
            name = field and self.option_in(node, field.type, field.path(path))
            if not field or not name:
                others[key] = node
                continue
            inner = field.path(path)
            if self._overlays and inner in self._chosen_by_flags:
                continue  # An experiment's choice is a default, which the command line has changed.
            if node.origin.is_flag:
                self._chosen_by_flags.add(inner)
            default = None if field.type.dicts() else self.merger.default(field, section, inner)
            if merged := self.merge_option(default, name, node.origin, field.type, inner):
                table.entries[field.name] = merged
        return others

    def merge_option(self, default: Node | None, name: str, origin: Origin, type_: Type, path: KeyPath) -> Node | None:
        """Return an option's file over the field's default. What other layers have set there is dropped."""
        file = self.groups.options(path)[name]
        layers = self._layers_of(file, path)
        if variant_named(type_, name) and type_.has_variants and not _names_a_variant(layers):
            layers.insert(0, Table({RESERVED_TAG: Scalar(name, QUOTED, origin)}, origin))
        node = default
        for index, layer in enumerate(layers):
            if layer.entries or index == 0:  # An empty mapping would empty a dict again.
                node = self.merger.merge(node, layer, type_, path)
        if isinstance(node, Table):
            node.option, node.replaces = name, True
            node.origin = origin
        return node

    def with_overlays(self, tree: Table, layer: Table) -> tuple[Table, Table]:
        """Merge the overlays that a layer names into the tree. Return that, and the rest of the layer."""
        overlays = {key: node for key, node in layer.entries.items() if self.groups.is_overlay(key)}
        for group, node in overlays.items():
            if isinstance(node, Scalar) and is_null(node):
                continue
            name = _name_in(node) if isinstance(node, Scalar) else "..."
            file = self.groups.options((group,)).get(name)
            if file is None:
                self.merger.refuse(None, node.origin, (group,), self.groups.not_an_option(name, (group,)))
            elif file in self._overlays:
                self.merger.refuse(None, node.origin, (group,), f"{file} names itself", "bad-extends")
            else:
                self._overlays.append(file)
                for inner in self._layers_of(file, ()):
                    tree = self.merger.root_layer(tree, inner)
                self._overlays.pop()
        if not overlays:
            return tree, layer
        return tree, layer.with_entries({key: node for key, node in layer.entries.items() if key not in overlays})

    def _layers_of(self, file: str, path: KeyPath) -> list[Table]:
        """Return a file, after those that it extends."""
        target = follow(self.merger.root.type, path)
        is_a_key = target is not None and any(section.knows(EXTENDS) for section in target.type.sections)
        try:
            return self.merger.stack.layers_of_file(file, has_extends=not is_a_key)
        except LimitError:
            raise
        except ConfigError as error:
            self.merger.problems += error.problems
            self.merger.broken.add(path)
            return []


def _name_in(node: Scalar) -> str:
    """A variable needs no other value, so it can name an option."""
    named = with_variables({"": node})[""] if may_refer(node) else node
    assert isinstance(named, Scalar)
    return named.text


def _names_a_variant(layers: list[Table]) -> bool:
    return any(tag in layer.entries for layer in layers for tag in TAGS)
