"""Layers into one tree, leaf by leaf. Nothing is converted or constructed here.

The tree holds what the layers set, and those defaults that have to be converted. A class applies the others itself.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import MISSING
from typing import NamedTuple

from ..problems import DEFAULT, MOST_SUGGESTIONS, ConfigError, KeyPath, Origin, Problem, dotted, problem_at
from ..schema.dialect import Dialect
from ..schema.paths import TAG, is_index, suggest
from ..schema.sections import Field, Section
from ..schema.types import ANY, ANY_DICT, Refused, Type
from ..sources.limits import DEPTH, Budget, too_deep
from ..sources.nodes import Anchored, Dotted, Failed, Items, Node, Patched, Scalar, Table, is_empty, may_refer
from . import variants
from .convert import describe, mismatch, untyped
from .keys import nest, upgrade, why_unknown
from .objects import node_of
from .shorthand import written_out

# In a mapping: drop the entries of lower layers instead of merging with them.
REPLACE = "_replace_"


class Merged(NamedTuple):
    tree: Table
    history: tuple[tuple[KeyPath, Node], ...]  # Every scalar and list that a layer set, in order.
    problems: tuple[Problem, ...]
    broken: frozenset[KeyPath]  # Where a layer could not be merged, so the tree is not what was meant.
    misspelt: frozenset[str]  # Fields that an unknown key was probably meant for.
    has_references: bool


def merge(root: Section, layers: Iterable[Table], dialect: Dialect, budget: Budget) -> Merged:
    merger = Merger(root, dialect, budget)
    tree = Table({}, DEFAULT, root)
    for layer in layers:
        merger.section(tree, layer, root, ())
    merger.fill(tree, ())
    return Merged(
        tree,
        tuple(merger.history),
        tuple(merger.problems),
        frozenset(merger.broken),
        frozenset(merger.misspelt),
        merger.has_references and dialect.has_references,
    )


class Merger:
    """Lays nodes over each other, by their type. It changes the collections that it has made, and no others."""

    def __init__(self, root: Section, dialect: Dialect, budget: Budget) -> None:
        self.root = root
        self.dialect = dialect
        self.budget = budget
        self.history: list[tuple[KeyPath, Node]] = []
        self.problems: list[Problem] = []
        self.broken: set[KeyPath] = set()
        self.misspelt: set[str] = set()
        self.has_references = False

    def merge(self, old: Node | None, new: Node, type_: Type, path: KeyPath) -> Node | None:
        """`new` over `old`. If `new` does not fit, the problem is recorded and `old` stays."""
        if len(path) > DEPTH:
            raise too_deep(new.origin)
        if new.origin is not DEFAULT and (type_.kind == "coded" or not isinstance(new, Table)):
            self.history.append((path, new))
        if isinstance(new, Scalar):
            return self._scalar(old, new, type_, path)
        if type_.kind == "coded":
            return self._collection(None, new, ANY, path)
        return self._collection(old, new, type_, path)

    def fill(self, node: Node, path: KeyPath) -> None:
        """Add the defaults that no layer has replaced, and that are not settled."""
        if isinstance(node, Scalar):
            self.has_references = self.has_references or may_refer(node)
        elif isinstance(node, Items):
            for index, item in enumerate(node.items):
                self.fill(item, (*path, str(index)))
        elif node.section is None:
            for key, item in node.entries.items():
                self.fill(item, (*path, key))
        else:
            self._fill_section(node, node.section, path)

    def _fill_section(self, table: Table, section: Section, path: KeyPath) -> None:
        for name, field in section.fields.items():
            if name in table.entries or not field.settled:
                inner = field.path(path)
                if node := table.entries.get(name) or self._default(field, inner):
                    table.entries[name] = node
                    self.fill(node, inner)
        if table.unknown:
            self.fill(table.unknown, path)

    def _default(self, field: Field, path: KeyPath) -> Node | None:
        """None if the field is required."""
        section = field.type.section
        if section and (field.required or field.factory is section.cls):
            return Table({}, DEFAULT, section)
        try:
            value = field.default_value()
        except Exception as error:
            raise ConfigError(problem_at("bad-schema", None, path, f"its default_factory raised {error!r}")) from error
        if value is MISSING:
            return None
        node = node_of(value, DEFAULT, verbatim=not self.dialect.converts_defaults)
        return self.merge(None, node, field.type, path)

    def _refuse(
        self, old: Node | None, origin: Origin, path: KeyPath, message: str, code: str = "invalid-value"
    ) -> Node | None:
        self.problems.append(problem_at(code, origin, path, message))
        self.broken.add(path)
        return old

    def _is_reference(self, node: Scalar) -> bool:
        if not (self.dialect.has_references and may_refer(node)):
            return False
        from ..sources.placeholders import has_placeholder

        return has_placeholder(node.text, self.root)

    def _scalar(self, old: Node | None, new: Scalar, type_: Type, path: KeyPath) -> Node | None:
        if type_.is_scalar or isinstance(new, Failed) or self._is_reference(new):
            return new
        if is_empty(new) and type_.only("section", "dict"):  # A heading with nothing under it changes nothing.
            return new if old is None and "none" in type_.kinds else old
        try:
            meant = written_out(new, type_, self.budget, self.problems)
        except Refused as refusal:
            return self._refuse(old, new.origin, path, str(refusal))
        if isinstance(meant, Scalar):
            return meant
        return self._collection(old, meant, type_, path)

    def _collection(self, old: Node | None, new: Items | Table, type_: Type, path: KeyPath) -> Node | None:
        if isinstance(new, Items):
            return self._list(old, new, type_, path)
        if new.section:
            return self._instance(old, new, new.section, type_, path)
        if isinstance(old, Scalar) and not type_.is_scalar and self._is_reference(old):
            return Patched(old, new)
        return self._table(old, new, type_, path)

    def _list(self, old: Node | None, new: Items, type_: Type, path: KeyPath) -> Node | None:
        if not type_.lists():
            return self._refuse(old, new.origin, path, mismatch("a list", type_))
        option = self._first_that_merges(new, type_.lists(), path)
        items = []
        for index, item in enumerate(new.items):
            item_path = (*path, str(index))
            merged = self.merge(None, item, option.item(index), item_path)
            if merged is None and item_path not in self.broken:
                self._refuse(None, item.origin, item_path, mismatch("an empty value", option.item(index)))
            items.append(merged or Failed(item.origin))
        return Items(items, new.origin)

    def _first_that_merges(self, new: Node, options: list[Type], path: KeyPath) -> Type:
        for option in options[:-1]:
            trial = Merger(self.root, self.dialect, self.budget)
            trial.merge(None, new, option, path)
            if not trial.problems:
                return option
        return options[-1]

    def _instance(self, old: Node | None, new: Table, section: Section, type_: Type, path: KeyPath) -> Node | None:
        """A table that stands for a whole object replaces what was there."""
        if "any" in type_.kinds or any(issubclass(section.cls, variant.cls) for variant in type_.sections):
            return self.section(None, new, section, path, is_whole=True)
        if type_.sections:
            return self._refuse(old, new.origin, path, f"expected {type_}, found {section.name}")
        return self._table(old, new, type_, path)

    def _table(self, old: Node | None, new: Table, type_: Type, path: KeyPath) -> Node | None:
        """A mapping may address a list's elements, fill a section, or add to a dict."""
        if _addresses_elements(old, new, type_):
            return self._elements(old, new, type_, path)
        current = _section_of(old)
        if type_.sections or (current and "any" in type_.kinds):
            sections = variants.candidates(type_, current)
            if len(sections) == 1 and "dict" not in type_.kinds:
                return self.section(old, new, sections[0], path)
            return self._variant(old, new, sections, type_.dicts(), path)
        if type_.dicts():
            return self._mapping(old, new, self._first_that_merges(new, type_.dicts(), path), path)
        hint = "; start each element with `- `" if type_.holds_sections else ""
        return self._refuse(old, new.origin, path, mismatch("a mapping", type_) + hint)

    def _variant(
        self, old: Node | None, new: Table, sections: list[Section], dicts: list[Type], path: KeyPath
    ) -> Node | None:
        """The variant that a tag names, else the one that the keys fit."""
        entries = nest(new.entries, path, [])
        key = variants.tag_key(entries)
        tag = entries.get(key)
        if isinstance(tag, Scalar):
            if key == TAG and (chosen := variants.by_own_type_field(sections, tag)):
                return self.section(old, new, chosen, path)
            chosen = variants.named(sections, tag.text)
            if chosen and not variants.takes(chosen, key, tag):
                rest = {name: node for name, node in new.entries.items() if name != key}
                return self.section(old, Table(rest, new.origin), chosen, path)
            if not chosen and not dicts and not any(key in section.fields for section in sections):
                message = f"{describe(tag)} is not one of {variants.listed(sections, sections)}"
                return self._refuse(old, tag.origin, (*path, key), message)
        current = _section_of(old)
        fits = variants.fitting(sections, current, entries)
        is_dict_already = isinstance(old, Table) and not current
        if dicts and (is_dict_already or not fits):
            return self._mapping(old, new, dicts[0], path)
        if len(fits) > 1:
            message = f"these keys fit more than one variant; add `type:` with one of {variants.listed(fits, sections)}"
            return self._refuse(old, new.origin, path, message, "ambiguous-variant")
        chosen = fits[0] if fits else variants.nearest(sections, current, entries)
        return self.section(old, new, chosen, path, others=sections)

    def section(
        self,
        old: Node | None,
        new: Table,
        section: Section,
        path: KeyPath,
        *,
        is_whole: bool = False,
        others: Iterable[Section] = (),
    ) -> Table:
        """With `is_whole`, the fields of `new` replace their defaults. `others` are the variants not chosen."""
        table = _continued(old, section, new.origin)
        entries = new.entries
        if section.moved or section.retired or not entries.keys() <= section.fields.keys():
            entries = upgrade(nest(entries, path, self.problems, section.key), section, path, self.problems)
        for key, node in entries.items():
            field = section.fields.get(key)
            if field is None:
                self._unknown(table, section, key, node, path, others)
                continue
            inner, below = field.path(path), table.entries.get(key)
            if below is None and not is_whole and not field.type.is_scalar:
                below = self._default(field, inner)
            if merged := self.merge(below, node, field.type, inner):
                table.entries[key] = merged
        return table

    def _unknown(
        self, table: Table, section: Section, key: str, node: Node, path: KeyPath, others: Iterable[Section]
    ) -> None:
        if isinstance(key, Anchored) and key.startswith(("_", ".", "x-")):
            return  # It is there to be reused through its anchor.
        if key == TAG and isinstance(node, Scalar) and variants.named([section], node.text):
            return
        if section.dialect.keeps_unknown_keys:
            table.unknown = self._mapping(table.unknown, Table({key: node}, node.origin), ANY_DICT, path)
        message = why_unknown(key, section, others)
        is_worth_a_search = not message and len(self.problems) < MOST_SUGGESTIONS
        if is_worth_a_search and (meant := suggest(self.root, (*path, key), section)):
            message = f"unknown key; did you mean {dotted(meant)}?"
            self.misspelt.add(dotted(meant))
        written = (*path, key, *_rest_of_dotted_key(node))
        self.problems.append(problem_at("unknown-key", node.origin, written, message or "unknown key"))

    def _mapping(self, old: Node | None, new: Table, type_: Type, path: KeyPath) -> Table:
        entries = dict(new.entries)
        marker = entries.get(REPLACE)
        table = Table({}, new.origin)
        if isinstance(marker, Scalar) and untyped(marker.text) is True:
            del entries[REPLACE]
        elif entries and isinstance(old, Table) and not old.section:  # `{}` empties a dict.
            table = old
        value_type = type_.members[1]

        def leads_further(key: str) -> bool:
            has_parts = not value_type.is_scalar and value_type.kind != "coded"
            return has_parts and isinstance(key, Dotted) and key not in table.entries

        for key, node in nest(entries, path, self.problems, splits=leads_further).items():
            merged = self.merge(table.entries.get(key), node, value_type, (*path, key))
            table.entries[key] = merged or _unmerged_entry(node, value_type)
        return table

    def _elements(self, old: Node | None, new: Table, type_: Type, path: KeyPath) -> Node | None:
        items = old.items if isinstance(old, Items) else []
        option = type_.as_list()
        for key, node in nest(new.entries, path, self.problems).items():
            index = int(key)
            if index < len(items):
                items[index] = self.merge(items[index], node, option.item(index), (*path, key)) or items[index]
            else:
                last = f"the last is {len(items) - 1}" if items else "the list is empty"
                self._refuse(old, node.origin, path, f"there is no element {index}; {last}")
        return old


def _section_of(node: Node | None) -> Section | None:
    return node.section if isinstance(node, Table) else None


def _addresses_elements(old: Node | None, new: Table, type_: Type) -> bool:
    """Whether the keys are a list's indices, as in `stages.0.name`."""
    if not new.entries or not all(is_index(key.partition(".")[0]) for key in new.entries):
        return False
    if type_.takes_list and not type_.dicts():
        return True
    return isinstance(old, Items) and all(isinstance(key, Dotted) for key in new.entries)


def _continued(old: Node | None, section: Section, origin: Origin) -> Table:
    """The table of a section to write in. After a switch of variant, it has the keys that both variants have."""
    if not isinstance(old, Table) or old.section is None:
        return Table({}, origin, section)
    if old.section is section:
        if old.origin is DEFAULT:
            old.origin = origin
        return old
    kept = {
        key: node
        for key, node in old.entries.items()
        if variants.shared(old.section, section, key) and variants.takes(section, key, node)
    }
    return Table(kept, origin, section)


def _unmerged_entry(node: Node, type_: Type) -> Node:
    """A dict's entry that gave no node: an empty one, or one that was refused."""
    if not is_empty(node):
        return Failed(node.origin)
    return Table({}, node.origin, type_.section) if type_.section else node


def _rest_of_dotted_key(node: Node) -> list[str]:
    """For the key `a` that `a.b.c: 1` was split into, `b.c`."""
    keys = list(node.entries) if isinstance(node, Table) else []
    return keys if len(keys) == 1 and isinstance(keys[0], Dotted) else []
