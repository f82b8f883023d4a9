"""Layers into one tree, leaf by leaf. Nothing is converted or constructed here.

The tree holds what the layers set, and those defaults that have to be converted. A class applies the others itself.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..problems import (
    DEFAULT,
    ConfigError,
    KeyPath,
    Origin,
    Problem,
    Severity,
    did_you_mean,
    has_errors,
    printable,
    problem_at,
)
from ..records import Record
from ..schema.fields import Field
from ..schema.paths import RESERVED_TAG, is_index
from ..schema.sections import Section, section_for
from ..schema.types import ANY, Refused, Type
from ..sources.limits import DEPTH, LimitError, too_deep
from ..sources.nodes import (
    PLAIN,
    WORD,
    Appended,
    Counted,
    Dotted,
    Failed,
    Items,
    Node,
    Patched,
    PythonValue,
    Scalar,
    Table,
    is_blank,
    is_empty,
    may_refer,
)
from ..sources.presets import EXTENDS
from ..sources.stack import Stack
from .build import Builder
from .convert import by_its_look, mismatch
from .defaults import Defaults, History
from .keys import nest
from .merge_sections import SectionMerger, section_at
from .result import Variable

if TYPE_CHECKING:
    from .merge_groups import GroupMerger


class Merged(Record):
    tree: Table
    history: tuple[tuple[KeyPath, Node], ...]  # Every scalar and list that a layer set, in order.
    problems: tuple[Problem, ...]
    broken: frozenset[KeyPath]  # Where a layer could not be merged, so the tree is not what was meant.
    misspelt: frozenset[str]  # Fields that an unknown key was probably meant for.
    has_references: bool
    variables: tuple[Variable, ...] = ()


def merge(stack: Stack) -> Merged:
    """Files that hold one section are read through the stack, and count against its budget."""
    assert stack.section
    merger = Merger(stack)
    tree = Table({}, DEFAULT, stack.section)
    for layer in stack.layers:
        tree = merger.root_layer(tree, layer)
    merger.fill(tree, ())
    return Merged(
        tree,
        tuple(merger.history),
        tuple(merger.problems),
        frozenset(merger.broken),
        frozenset(merger.misspelt),
        merger.has_references and stack.dialect.has_references,
    )


class Merger:
    """Lays nodes over each other, by their type. It changes the collections that it has made, and no others."""

    def __init__(self, stack: Stack) -> None:
        assert stack.section
        self.stack = stack
        self.root = stack.section
        self.defaults = Defaults(stack.dialect, self._converted)
        self.history: list[tuple[KeyPath, Node]] = []
        self.problems: list[Problem] = []
        self.broken: set[KeyPath] = set()
        self.misspelt: set[str] = set()
        self.has_references = False
        self.sections = SectionMerger(self)
        self.groups: GroupMerger | None = None
        if stack.groups:
            from . import merge_groups

            self.groups = merge_groups.GroupMerger(self, stack.groups)

    def root_layer(self, tree: Table, layer: Table) -> Table:
        """Only a file that was saved with its classes may name a subclass of the root."""
        if self.groups:
            tree, layer = self.groups.with_overlays(tree, layer)
        if RESERVED_TAG in layer.entries and not self.root.knows(RESERVED_TAG):
            merged = self.sections.variant(tree, layer, self.root.type, ())
            if isinstance(merged, Table):
                return merged
            return tree
        if tree.origin is DEFAULT:
            tree.origin = layer.origin
        return self.sections.write(tree, layer, ANY, ())

    def merge(self, old: Node | None, new: Node, type_: Type, path: KeyPath) -> Node | None:
        """`new` over `old`. If `new` does not fit, the problem is recorded and `old` stays."""
        if len(path) > DEPTH:
            raise too_deep(new.origin)
        if isinstance(new, (Counted, Appended)):
            return self._added(old, new, type_, path)
        if new.origin is not DEFAULT and (type_.kind == "coded" or not isinstance(new, Table)):
            self.history.append((path, new))
        if isinstance(new, Scalar):
            return self._scalar(old, new, type_, path)
        if type_.kind == "coded" or (type_.takes_data and type_.is_scalar):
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
                if node := table.entries.get(name) or self.default(field, section, inner):
                    table.entries[name] = node
                    self.fill(node, inner)
        if table.unknown:
            self.fill(table.unknown, path)

    def default(self, field: Field, section: Section, path: KeyPath) -> Node | None:
        try:
            return self.defaults.of_field(field, section)
        except (LimitError, RecursionError):
            raise
        except Exception as error:
            raise ConfigError(problem_at("bad-schema", None, path, f"its default_factory raised {error!r}")) from error

    def _converted(self, node: Node, type_: Type) -> Node | None:
        """A default as its type reads it, or None if it cannot. A bound is the field's own rule, so it still holds."""
        trial = Merger(self.stack)
        merged = trial.merge(None, node, type_, ())
        if merged is None or has_errors(trial.problems):
            return None
        if isinstance(merged, Scalar) and self._is_reference(merged):
            return merged
        builder = Builder(constructs=False)
        builder.value(merged, type_, ())
        if any(problem.code == "invalid-value" for problem in builder.problems):
            return None
        return merged

    def refuse(
        self, old: Node | None, origin: Origin, path: KeyPath, message: str, code: str = "invalid-value"
    ) -> Node | None:
        self.problems.append(problem_at(code, origin, path, message))
        self.broken.add(path)
        return old

    def _is_reference(self, node: Scalar) -> bool:
        if not (self.stack.dialect.has_references and may_refer(node)):
            return False
        from ..sources.placeholders import has_placeholder

        return has_placeholder(node.text, self.root)

    def _opened(self, node: Node | None, type_: Type) -> Node | None:
        if isinstance(node, PythonValue):
            return self.defaults.opened(node, type_)
        return node

    def _added(self, old: Node | None, new: Counted | Appended, type_: Type, path: KeyPath) -> Node | None:
        """A flag that counts or appends starts from what the layers below it give."""
        old = self._opened(old, type_)
        if isinstance(new, Counted):
            start = by_its_look(old) if isinstance(old, Scalar) else None
            total = int(new.text) + (start if isinstance(start, int) else 0)
            return self.merge(None, Scalar(str(total), PLAIN, new.origin), type_, path)
        added = self.merge(None, Items(new.items, new.origin), type_, path)
        if isinstance(old, Items) and isinstance(added, Items):
            return Items([*old.items, *added.items], new.origin)
        return added

    def _scalar(self, old: Node | None, new: Scalar, type_: Type, path: KeyPath) -> Node | None:
        if isinstance(new, PythonValue) and new.history is None:
            return self._object(old, new, type_, path)
        if self.groups and not type_.is_scalar:
            if name := self.groups.option_in(new, type_, path):  # It is an entry of a dict, or an element of a list.
                return self.groups.merge_option(None, name, new.origin, type_, path)
            if message := self.groups.why_no_option(new, type_, path):
                return self.refuse(old, new.origin, path, message)
        if type_.is_scalar or isinstance(new, Failed) or self._is_reference(new):
            return new
        if is_empty(new) and type_.only("section", "dict"):  # A heading with nothing under it changes nothing.
            if old is None and "none" in type_.kinds:
                return new
            return old
        from .shorthand import written_out

        try:
            meant = written_out(new, type_, self.stack.budget, self.problems)
        except Refused as refusal:
            return self.refuse(old, new.origin, path, str(refusal))
        if isinstance(meant, Scalar):
            return meant
        return self._collection(old, meant, type_, path)

    def _object(self, old: Node | None, new: PythonValue, type_: Type, path: KeyPath) -> Node | None:
        """An instance that a program gives replaces what was there."""
        section = section_for(new.value, type_)
        if section is None or type_.only("opaque", "named", "parsed") or _may_stand(section, type_):
            return self.defaults.node(new.value, type_, new.origin, History())
        return self.merge(old, self.defaults.opened(new, ANY), type_, path)

    def _collection(self, old: Node | None, new: Items | Table, type_: Type, path: KeyPath) -> Node | None:
        if isinstance(new, Items):
            return self._list(old, new, type_, path)
        if new.section:
            return self._whole_section(old, new, new.section, type_, path)
        if isinstance(old, Scalar) and not type_.is_scalar and self._is_reference(old):
            return Patched(old, new)
        return self.table(self._opened(old, type_), new, type_, path)

    def _list(self, old: Node | None, new: Items, type_: Type, path: KeyPath) -> Node | None:
        if not type_.lists():
            return self._fields_in_order(old, new, type_, path)
        option = self._first_that_merges(new, type_.lists(), path)
        items = []
        for index, item in enumerate(new.items):
            item_path = (*path, str(index))
            merged = self.merge(None, item, option.item(index), item_path)
            if merged is None and item_path not in self.broken:
                self.refuse(None, item.origin, item_path, mismatch("an empty value", option.item(index)))
            items.append(merged or Failed(item.origin))
        return Items(items, new.origin)

    def _fields_in_order(self, old: Node | None, new: Items, type_: Type, path: KeyPath) -> Node | None:
        section = type_.positional_section()
        if section is None:
            return self.refuse(old, new.origin, path, mismatch("a list", type_))
        if len(new.items) > len(section.fields):
            return self.refuse(old, new.origin, path, f"expected {len(section.fields)} values, found {len(new.items)}")
        named = Table(dict(zip(section.fields, new.items, strict=False)), new.origin)
        return self._whole_section(old, named, section, type_, path)

    def _first_that_merges(self, new: Node, options: list[Type], path: KeyPath) -> Type:
        for option in options[:-1]:
            trial = Merger(self.stack)
            trial.merge(None, new, option, path)
            if not has_errors(trial.problems):
                return option
        return options[-1]

    def _whole_section(self, old: Node | None, new: Table, section: Section, type_: Type, path: KeyPath) -> Node | None:
        """A table that stands for a whole object replaces what was there."""
        if _may_stand(section, type_):
            table = Table({}, new.origin, section)
            table.recipe, table.preset, table.replaces = new.recipe, new.preset, True
            return self.sections.write(table, new, type_, path, is_whole=True)
        if type_.sections:
            return self.refuse(old, new.origin, path, f"expected {type_}, found {section.name}")
        return self.table(self._opened(old, type_), new, type_, path)

    def table(self, old: Node | None, new: Table, type_: Type, path: KeyPath) -> Node | None:
        """A mapping may address a list's elements, fill a section, or add to a dict."""
        if _addresses_elements(old, new, type_):
            return self._elements(old, new, type_, path)
        if type_.sections or (section_at(old) and "any" in type_.kinds):
            if EXTENDS in new.entries and self.sections.takes_section_files(type_):
                return self.sections.extended_section(old, new, type_, path)
            return self.sections.variant(old, new, type_, path)
        if type_.dicts():
            return self.mapping(old, new, self._first_that_merges(new, type_.dicts(), path), path)
        if type_.holds_sections:
            hint = "; start each element with `- `"
        else:
            hint = ""
        return self.refuse(old, new.origin, path, mismatch("a mapping", type_) + hint)

    def mapping(self, old: Node | None, new: Table, type_: Type, path: KeyPath) -> Table:
        from .dict_keys import Markers, Matcher

        markers = Markers(new)
        key_type, value_type = type_.members
        if isinstance(old, Table) and not old.section and not markers.replaces:
            table = old
        else:
            table = Table({}, new.origin)
            table.replaces = old is not None
            table.default_factory = getattr(old, "default_factory", None)
        matcher = Matcher(table.entries, key_type)
        for listed in markers.removed:
            self._remove(table, matcher.key(listed.text), listed.origin, path)

        def leads_further(key: str) -> bool:
            has_parts = not value_type.is_scalar and value_type.kind != "coded"
            return has_parts and isinstance(key, Dotted) and key not in table.entries

        for written, node in nest(markers.entries, path, self.problems, splits=leads_further).items():
            key = matcher.key(written)
            if key in table.entries and _removes(node, value_type):
                self._remove(table, key, node.origin, path)
            else:
                merged = self.merge(table.entries.get(key), node, value_type, (*path, key))
                table.entries[key] = merged or _unmerged_entry(node, value_type)
        return table

    def _remove(self, table: Table, key: str, origin: Origin, path: KeyPath) -> None:
        if table.entries.pop(key, None) is None:
            message = f'has no entry "{printable(key)}" to remove{did_you_mean(key, table.entries)}'
            self.problems.append(problem_at("doubtful-value", origin, path, message, severity=Severity.WARNING))
            return
        table.removed += (key,)
        if table.origin is DEFAULT:
            table.origin = origin

    def _elements(self, old: Node | None, new: Table, type_: Type, path: KeyPath) -> Node | None:
        items = old.items if isinstance(old, Items) else []
        option = type_.as_list()
        for key, node in nest(new.entries, path, self.problems).items():
            index = int(key)
            if index < len(items):
                items[index] = self.merge(items[index], node, option.item(index), (*path, key)) or items[index]
            else:
                if items:
                    last = f"the last is {len(items) - 1}"
                else:
                    last = "the list is empty"
                self.refuse(old, node.origin, path, f"there is no element {index}; {last}")
        return old


def _may_stand(section: Section, type_: Type) -> bool:
    """Whether an instance of a section is a value of a type."""
    if "any" in type_.kinds or section in type_.sections:
        return True
    return any(section.descends_from(variant) for variant in type_.sections)


def _addresses_elements(old: Node | None, new: Table, type_: Type) -> bool:
    """Whether the keys are a list's indices, as in `stages.0.name`."""
    if not new.entries or not all(is_index(key.partition(".")[0]) for key in new.entries):
        return False
    if type_.takes_list and not type_.dicts():
        return True
    return isinstance(old, Items) and all(isinstance(key, Dotted) for key in new.entries)


def _removes(node: Node, type_: Type) -> bool:
    """Null removes a dict's entry where it cannot be the entry's value. In a flag, a field of text takes the word."""
    if not isinstance(node, Scalar) or node.text not in ("null", "~") or type_.only("none", "any", "coded"):
        return False
    return is_blank(node) or (node.style == WORD and not type_.takes_text)


def _unmerged_entry(node: Node, type_: Type) -> Node:
    """A dict's entry that gave no node: an empty one, or one that was refused."""
    if not is_empty(node):
        return Failed(node.origin)
    if type_.section:
        return Table({}, node.origin, type_.section)
    return node
