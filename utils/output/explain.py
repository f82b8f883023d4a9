"""Where each value of a config came from, and what it overrode."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import MISSING
from typing import Any, NamedTuple

from ..problems import DEFAULT, KeyPath, Origin, printable
from ..resolve.build import Builder
from ..resolve.convert import FAILED
from ..resolve.lookup import get
from ..resolve.merge import Merger
from ..resolve.objects import key_text, same
from ..schema.declare import is_section
from ..schema.sections import section_of
from ..schema.types import ANY, Type
from ..sources.limits import Budget
from ..sources.nodes import Items, Node, Scalar, Table
from .dump import inline
from .plain import readable

# What `__post_init__` derived, or the program assigned afterwards.
CODE = Origin("code")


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
        written = f", written as {printable(self.written, 200)}" if self.written else ""
        lines = [f"{printable(self.path, 200)}: {inline(self.value)}  ({self.origin}{written})"]
        for path, value, origin in self.overrode:
            lines.append(
                f"    overrides {f'{printable(path, 200)}: ' * (path != self.path)}{inline(value)}  ({origin})"
            )
        return "\n".join(lines)


class Explanation(list[Setting]):
    """A list of settings that prints as a report."""

    def __str__(self) -> str:
        return "\n".join(map(str, self))


def explain(config: Any, merger: Merger, path: str | None = None) -> Explanation:
    """The values that were set. Under a `path` where none was, the defaults."""
    settings = list(_Explainer(merger).walk(config, merger.tree, merger.root.type, MISSING, ()))
    if path:
        value = get(config, path)
        names = {path, path.replace("-", "_"), *([path.partition(".")[2]] if merger.root.reads_gin else [])}
        is_bare = any(field.bare and field.name == path for field in merger.root.fields.values())
        settings = [s for s in settings if is_bare or any(_related(s.path, name) for name in names)]
        if not settings:
            return Explanation([Setting(path, readable(value), Origin("computed"), [])])
    return Explanation([s for s in settings if s.origin is not DEFAULT] or (settings if path else []))


def _related(a: str, b: str) -> bool:
    return f"{a}.".startswith(f"{b}.") or b.startswith(f"{a}.")


class _Explainer:
    def __init__(self, merger: Merger) -> None:
        self.merger = merger
        # Overridden values are shown as they were written, so they are read apart from the tree.
        self.reader = Builder(Merger(merger.root, Budget(), references=False), complete=False)
        self.history: dict[KeyPath, list[Node]] = {}
        for path, node in merger.history:
            self.history.setdefault(path, []).append(node)

    def walk(self, value: Any, node: Node | None, type_: Type, default: Any, path: KeyPath) -> Iterator[Setting]:
        if (
            type_.kind != "coded"
            and isinstance(node, Table)
            and is_section(value)
            and node.section is section_of(type(value))
        ):
            yield from self._section(value, node, type_, default, path)
        elif type_.kind != "coded" and isinstance(node, Table) and isinstance(value, Mapping) and value:
            item_type = type_.dict_value()
            texts = list(node.entries) if len(node.entries) == len(value) else []
            for index, (key, item) in enumerate(value.items()):
                text = key_text(key) if key_text(key) in node.entries or not texts else texts[index]
                below = default.get(key, MISSING) if isinstance(default, Mapping) else MISSING
                yield from self.walk(item, node.entries.get(text), item_type, below, (*path, text))
        elif (
            isinstance(node, Items)
            and isinstance(value, (list, tuple))
            and len(value) == len(node.items)
            and _is_patchwork(node)
        ):
            option = type_.as_list()
            for index, item in enumerate(value):
                yield from self.walk(item, node.items[index], option.item(index), MISSING, (*path, str(index)))
        else:
            yield self._leaf(value, node, type_, default, path)

    def _section(self, value: Any, table: Table, type_: Type, default: Any, path: KeyPath) -> Iterator[Setting]:
        section = section_of(type(value))
        settings: list[Setting] = []
        for name, field in section.fields.items():
            below = getattr(default, name) if type(default) is type(value) else field.default_value()
            node = self.merger.child(table, field, field.path(path))
            settings += self.walk(getattr(value, name), node, field.type, below, field.path(path))
        was_chosen = type_.kind == "union" and type(default) is not type(value)
        if was_chosen and (len(type_.sections) > 1 or all(setting.origin is DEFAULT for setting in settings)):
            yield Setting(".".join(path), section.name, table.origin, [])
        yield from settings

    def _leaf(self, value: Any, node: Node | None, type_: Type, default: Any, path: KeyPath) -> Setting:
        name = ".".join(path)
        earlier = [(path, found) for found in self.history.get(path, ())]
        if isinstance(node, Scalar) and (type_.sections or "dict" in type_.kinds):  # It switched off all below it.
            earlier = [(below, found) for below, found in self.merger.history if below[: len(path)] == path]
        origin, written = node.origin if node else CODE, None
        if node and self._refers(node):
            written = node.text if isinstance(node, Scalar) else inline(self._read(node, ANY, path))
        elif isinstance(value, (set, frozenset)) and type_.holds_sections:
            pass  # Its elements have no places by which to compare them with what was written.
        elif node and not same(self._read(node, type_, path), readable(value, type_)):
            origin = CODE
        if earlier and origin is not CODE and node and earlier[-1][1].origin == node.origin:
            earlier.pop()
        overrode = [
            Overridden(".".join(p), self._read(n, type_ if p == path else ANY, p), n.origin) for p, n in earlier[::-1]
        ]
        if default is not MISSING and origin is not DEFAULT and not same(default, value):
            overrode.append(Overridden(name, readable(default, type_), DEFAULT))
        return Setting(name, readable(value, type_), origin, overrode, written)

    def _refers(self, node: Node) -> bool:
        if isinstance(node, Scalar):
            return self.merger.may_refer(node)
        return any(map(self._refers, node.items if isinstance(node, Items) else node.entries.values()))

    def _read(self, node: Node, type_: Type, path: KeyPath) -> Any:
        """A node's value as plain data: by its type where that works, else by its look."""
        for attempt in (type_, ANY):
            self.reader.merger.broken.clear()
            merged = self.reader.merger.merge(None, node, attempt, path)
            if merged and (value := self.reader.value(merged, attempt, path)) is not FAILED:
                return readable(value, attempt)
        return "..."


def _is_patchwork(node: Items) -> bool:
    """A list is explained by element if it holds mappings, or if a later layer addressed an element."""
    return any(isinstance(item, Table) or item.origin.source != node.origin.source for item in node.items)
