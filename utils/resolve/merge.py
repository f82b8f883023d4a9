"""Layers into one tree, leaf by leaf. Nothing is converted or constructed here.

The tree is sparse: a default enters it only when something below it is set, or when it has to be converted.
"""

from __future__ import annotations

from dataclasses import MISSING

from ..problems import DEFAULT, MOST_SUGGESTIONS, ConfigError, KeyPath, Origin, Problem, UnknownKey, dotted, problem_at
from ..schema.paths import TAGS, is_index, suggest
from ..schema.sections import Field, Section
from ..schema.types import ANY, UNTYPED, Type
from ..sources.limits import DEPTH, Budget, LimitError, too_deep
from ..sources.nodes import (
    WORD,
    Anchored,
    Dotted,
    Expanded,
    Items,
    Node,
    Object,
    Patched,
    Scalar,
    Table,
    is_empty,
)
from ..sources.yaml_reader import read_yaml
from . import variants
from .convert import describe, is_null, mismatch, untyped
from .keys import nest, upgrade, why_unknown
from .objects import node_of
from .shorthand import as_elements, clears, hint_for

# In a mapping: drop the entries of lower layers instead of merging with them.
REPLACE = "_replace_"


class Merger:
    def __init__(
        self, root: Section, budget: Budget, *, verbatim_defaults: bool = False, references: bool = True
    ) -> None:
        self.root = root
        self.budget = budget
        self.verbatim_defaults = verbatim_defaults
        self.references = references
        self.history: list[tuple[KeyPath, Node]] = []  # Every scalar and list that a layer set, in order.
        self.tree = Table({}, DEFAULT, root)
        self.problems: list[Problem] = []
        self.complete = True  # False if a layer is missing, so that what it would have set is unknown.
        self.broken: set[KeyPath] = set()  # Where a layer could not be merged, so the tree is not what was meant.
        self.above_broken: set[KeyPath] = set()  # Those paths, and all that lead to them.
        self.misspelt: set[str] = set()  # Fields that an unknown key was probably meant for.

    def add(self, layer: Table) -> None:
        self._section(self.tree, layer, self.root, ())

    def may_refer(self, node: Scalar) -> bool:
        """Whether a `${` in this scalar is still to be looked at."""
        is_final = isinstance(node, Expanded) or (isinstance(node, Object) and node.verbatim)
        return self.references and not is_final and "${" in node.text

    def _is_reference(self, node: Node | None) -> bool:
        if not (isinstance(node, Scalar) and self.may_refer(node)):
            return False
        from ..sources.placeholders import has_placeholder

        return has_placeholder(node.text, self.root)

    def child(self, table: Table, field: Field, path: KeyPath) -> Node | None:
        """A field's node, which is its default if no layer has set it. None if it is required and missing."""
        node = table.entries.get(field.name)
        if node is None and (node := self.default(field, path)) is not None:
            table.entries[field.name] = node
        return node

    def default(self, field: Field, path: KeyPath) -> Node | None:
        section = field.type.section
        if section and (field.required or field.factory is section.cls):
            return Table({}, DEFAULT, section)
        try:
            value = field.default_value()
        except Exception as error:
            raise ConfigError(problem_at(None, path, f"its default_factory raised {error!r}")) from error
        if value is MISSING:
            return None
        return self.merge(None, node_of(value, DEFAULT, verbatim=self.verbatim_defaults), field.type, path)

    def merge(self, old: Node | None, new: Node, type_: Type, path: KeyPath) -> Node | None:
        """`new` over `old`. Collections of the tree are changed in place; those of a layer never are."""
        if len(path) > DEPTH:
            raise too_deep(new.origin)
        if new.origin is not DEFAULT and (not isinstance(new, Table) or type_.kind == "coded"):
            self.history.append((path, new))
        if isinstance(new, Scalar):
            return new if type_.is_scalar or self._is_reference(new) else self._scalar(old, new, type_, path)
        if type_.kind == "coded":
            return self._items(None, new, ANY, path) if isinstance(new, Items) else self._table(None, new, ANY, path)
        if isinstance(new, Items):
            return self._items(old, new, type_, path)
        if isinstance(old, Scalar) and not new.section and not type_.is_scalar and self._is_reference(old):
            return Patched(old, new)
        return self._table(old, new, type_, path)

    def refuse(self, old: Node | None, origin: Origin, path: KeyPath, message: str) -> Node | None:
        self.problems.append(problem_at(origin, path, message))
        self.broken.add(path)
        self.above_broken.update(path[:length] for length in range(len(path) + 1))
        return old

    def _scalar(self, old: Node | None, new: Scalar, type_: Type, path: KeyPath) -> Node | None:
        """A scalar for a field that takes more than scalars."""
        kinds, text = type_.kinds, new.text
        if isinstance(new, Object) and (new.verbatim or not type_.takes_list):
            return new
        if is_empty(new) and ("section" in kinds or "dict" in kinds):
            return new if old is None and "none" in kinds else old
        if new.style == WORD and text.lstrip()[:1] in ("[", "{") and type_.kind != "coded":
            try:
                document = read_yaml(text, new.origin, self.budget)
            except ConfigError as error:
                if isinstance(error, LimitError):
                    raise
                if not any(option.takes_text for inner in type_.options for option in (inner, *inner.members)):
                    return self.refuse(old, new.origin, path, error.problems[0].message)
            else:
                self.problems += document.duplicates
                if document.root and (type_.takes_list or text.lstrip()[0] == "{" or not type_.takes_text):
                    return self.merge(old, document.root, type_, path)
        if (is_null(new) and "none" in kinds) or "any" in kinds or "coded" in kinds:
            return new
        if len(type_.sections) > 1 and variants.named(type_.sections, text):
            return self._table(old, Table({TAGS[1]: new}, new.origin), type_, path)
        takes_scalar = any(option.is_scalar and option.kind != "none" for option in type_.options)
        lists = type_.only("list", "tuple")
        if lists and text and not clears(new, lists[0].item(0)):
            items = as_elements(new, lists[0].item(0))
            if items is None:
                return self.refuse(
                    old, new.origin, path, f"{describe(new)} could be one number or several; use _ or [ ]"
                )
            self.budget.spend(len(items) - 1, 0, new.origin)
            if not takes_scalar or (len(items) > 1 and not type_.takes_text):
                return self._items(old, Items(items, new.origin), type_, path)
        if takes_scalar:
            return new
        return self.refuse(old, new.origin, path, mismatch(describe(new), type_) + hint_for(new, type_))

    def _items(self, old: Node | None, new: Items, type_: Type, path: KeyPath) -> Node | None:
        options = type_.only("list", "tuple") or ([UNTYPED["list"]] if "any" in type_.kinds else [])
        if not options:
            return self.refuse(old, new.origin, path, mismatch("a list", type_))
        option = self._first_that_merges(new, options, path)
        items = []
        for index, item in enumerate(new.items):
            item_path = (*path, str(index))
            merged = self.merge(None, item, option.item(index), item_path)
            if merged is None and item_path not in self.broken:
                self.refuse(None, item.origin, item_path, mismatch("an empty value", option.item(index)))
            items.append(merged or item)
        return Items(items, new.origin)

    def _first_that_merges(self, new: Node, options: list[Type], path: KeyPath) -> Type:
        for option in options[:-1]:
            trial = Merger(self.root, self.budget)
            trial.merge(None, new, option, path)
            if not trial.problems:
                return option
        return options[-1]

    def _table(self, old: Node | None, new: Table, type_: Type, path: KeyPath) -> Node | None:
        if new.section and ("any" in type_.kinds or any(issubclass(new.section.cls, s.cls) for s in type_.sections)):
            return self._section(None, new, new.section, path, whole=True)
        if new.section and type_.sections:
            return self.refuse(old, new.origin, path, f"expected {type_}, found {new.section.name}")
        dicts = type_.only("dict") or ([UNTYPED["dict"]] if "any" in type_.kinds else [])
        if new.entries and all(is_index(key.partition(".")[0]) for key in new.entries):
            addressed = all(isinstance(key, Dotted) for key in new.entries) and isinstance(old, Items)
            if addressed or (type_.takes_list and not dicts):
                return self._elements(old, new, type_, path)
        current = old.section if isinstance(old, Table) else None
        if type_.sections or (current and "any" in type_.kinds):
            sections = list(type_.sections)
            if current and current not in sections:  # The default is an instance of a subclass.
                sections = [current, *(other for other in sections if not issubclass(current.cls, other.cls))]
            if len(sections) == 1 and not type_.only("dict"):
                return self._section(old, new, sections[0], path)
            return self._variant(old, new, sections, dicts, path)
        if dicts:
            return self._mapping(old, new, self._first_that_merges(new, dicts, path), path)
        hint = "; start each element with `- `" if any(item.holds_sections for item in type_.options) else ""
        return self.refuse(old, new.origin, path, mismatch("a mapping", type_) + hint)

    def _variant(
        self, old: Node | None, new: Table, sections: list[Section], dicts: list[Type], path: KeyPath
    ) -> Node | None:
        current = old.section if isinstance(old, Table) else None
        entries = nest(new.entries, path, [])
        names = ", ".join(variants.tag_of(section, sections) for section in sections)
        key = TAGS[1] if TAGS[1] in entries else TAGS[0]
        tag = entries.get(key)
        if isinstance(tag, Scalar):
            if key == TAGS[0] and (chosen := variants.by_own_type_field(sections, tag)):
                return self._section(old, new, chosen, path)
            if (chosen := variants.named(sections, tag.text)) and not variants.takes(chosen, key, tag):
                rest = {name: node for name, node in new.entries.items() if name != key}
                return self._section(old, Table(rest, new.origin), chosen, path)
            if not chosen and not dicts and not any(key in section.fields for section in sections):
                return self.refuse(old, tag.origin, (*path, key), f"{describe(tag)} is not one of {names}")
        fits = variants.fitting(sections, current, entries)
        if dicts and (not fits or (isinstance(old, Table) and not current)):
            return self._mapping(old, new, dicts[0], path)
        if len(fits) > 1:
            names = ", ".join(variants.tag_of(section, sections) for section in fits)
            return self.refuse(
                old, new.origin, path, f"these keys fit more than one variant; add `type:` with one of {names}"
            )
        return self._section(
            old, new, fits[0] if fits else variants.nearest(sections, current, entries), path, others=sections
        )

    def _section(
        self,
        old: Node | None,
        new: Table,
        section: Section,
        path: KeyPath,
        *,
        whole: bool = False,
        others: list[Section] | None = None,
    ) -> Table:
        """With `whole`, `new` is a dataclass instance, whose fields replace their defaults."""
        if isinstance(old, Table) and old.section is section:
            table = old
            if table.origin is DEFAULT:
                table.origin = new.origin
        else:
            table = Table(_shared_entries(old, section), new.origin, section)
        fields, entries = section.fields, new.entries
        if section.moved or section.retired or not entries.keys() <= fields.keys():
            entries = nest(entries, path, self.problems, section.key)
            entries = upgrade(entries, section, path, self.problems)
        for key, node in entries.items():
            field = fields.get(key)
            if field is None:
                self._unknown(table, key, node, path, others or [])
            elif field.type.is_scalar and isinstance(node, Scalar):
                table.entries[key] = node
                if node.origin is not DEFAULT:
                    self.history.append(((*path, key), node))
            else:
                inner = field.path(path)
                merged = self.merge(None if whole else self.child(table, field, inner), node, field.type, inner)
                if merged is not None:
                    table.entries[key] = merged
        return table

    def _unknown(self, table: Table, key: str, node: Node, path: KeyPath, others: list[Section]) -> None:
        section = table.section
        assert section
        if isinstance(key, Anchored) and key.startswith(("_", ".", "x-")):
            return  # It is there to be reused through its anchor.
        if key == TAGS[0] and isinstance(node, Scalar) and variants.named([section], node.text):
            return
        if section.foreign:
            table.unknown = self._mapping(table.unknown, Table({key: node}, node.origin), UNTYPED["dict"], path)
        message = why_unknown(key, section, others)
        is_suggesting = not message and len(self.problems) < MOST_SUGGESTIONS
        if is_suggesting and (meant := suggest(self.root, (*path, key), section)):
            message = f"unknown key; did you mean {dotted(meant)}?"
            self.misspelt.add(dotted(meant))
        rest = next(iter(node.entries)) if isinstance(node, Table) and len(node.entries) == 1 else None
        full = (*path, key, rest) if isinstance(rest, Dotted) else (*path, key)
        self.problems.append(UnknownKey(message or "unknown key", dotted(full), origin=node.origin))

    def _mapping(self, old: Node | None, new: Table, type_: Type, path: KeyPath) -> Table:
        marker = new.entries.get(REPLACE)
        replaces = isinstance(marker, Scalar) and untyped(marker.text or "~") is True
        merges = isinstance(old, Table) and not old.section and new.entries and not replaces
        table = old if merges and isinstance(old, Table) else Table({}, new.origin)
        value = type_.members[1]

        def splits(key: str) -> bool:
            return (
                isinstance(key, Dotted) and key not in table.entries and not value.is_scalar and value.kind != "coded"
            )

        for key, node in nest(new.entries, path, self.problems, splits=splits).items():
            if key != REPLACE or not replaces:
                merged = self.merge(table.entries.get(key), node, value, (*path, key))
                if merged is None and value.section and is_empty(node):
                    merged = Table({}, node.origin, value.section)
                table.entries[key] = merged or node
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
                self.refuse(old, node.origin, path, f"there is no element {index}; {last}")
        return old


def _shared_entries(old: Node | None, section: Section) -> dict[str, Node]:
    """What survives a switch of variant: the keys that the new one has too."""
    if not isinstance(old, Table) or old.section is None:
        return {}
    return {
        key: node
        for key, node in old.entries.items()
        if variants.shared(old.section, section, key) and variants.takes(section, key, node)
    }
