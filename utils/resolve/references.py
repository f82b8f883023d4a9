"""Resolves `${a.b}` and `${env:NAME,default}` in the merged tree, before any section is constructed."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Callable
from typing import Any

from ..problems import MOST_SUGGESTIONS, KeyPath, Origin, Problem, closest, dotted, printable, problem_at
from ..schema.paths import is_index, suggest
from ..schema.types import ANY, Type
from ..sources.limits import DEPTH, LimitError
from ..sources.nodes import QUOTED, WORD, Expanded, Items, Node, Object, Patched, Scalar, Table
from ..sources.placeholders import ESCAPE, PATTERN, is_ours
from .convert import FAILED
from .lookup import split_key
from .merge import Merger
from .objects import node_of


class _Unresolved(Exception):
    """The problem has been recorded."""


class References:
    def __init__(self, merger: Merger, convert: Callable[[Node, Type, KeyPath], Any], problems: list[Problem]) -> None:
        self.merger = merger
        self.convert = convert
        self.problems = problems
        self.active: dict[KeyPath, Origin] = {}  # The references that are being resolved, outermost first.
        self.failed: set[KeyPath] = set()
        self.scalars: dict[KeyPath, Scalar] = {}
        self.values: dict[tuple[str, str, Type], tuple[Any, int, int]] = {}  # With what each cost of the budget.
        self.targets: dict[str, tuple[Node, Type, KeyPath]] = {}
        self.pattern = re.compile(PATTERN)

    def value(self, node: Scalar, type_: Type, path: KeyPath) -> Any:
        budget, key = self.merger.budget, (node.text, node.style, type_)
        is_repeatable = type(node) is Scalar and not type_.holds_sections
        if is_repeatable and key in self.values:
            value, values, characters = self.values[key]
            budget.spend(values, characters, node.origin)
            return copy.deepcopy(value)
        values, characters, problems = budget.values, budget.characters, len(self.problems)
        try:
            value = self._within(node, path, lambda: self.convert(self._expand(node, type_, path), type_, path))
        except _Unresolved:
            return FAILED
        if is_repeatable and value is not FAILED and len(self.problems) == problems:
            self.values[key] = (value, budget.values - values, budget.characters - characters)
            return copy.deepcopy(value)
        return value

    def _within(self, node: Scalar, path: KeyPath, work: Callable[[], Any]) -> Any:
        if path in self.failed:
            raise _Unresolved
        if path in self.active:
            raise self._cycle(path)
        if len(self.active) >= DEPTH:
            raise LimitError(f"references lead through more than {DEPTH} others", node.origin)
        self.active[path] = node.origin
        try:
            return work()
        except _Unresolved:
            self.failed.add(path)
            raise
        finally:
            del self.active[path]

    def _refuse(self, message: str) -> _Unresolved:
        path, origin = next(reversed(self.active.items()))
        self.problems.append(problem_at(origin, path, message))
        return _Unresolved()

    def _cycle(self, target: KeyPath) -> _Unresolved:
        paths = list(self.active)
        start = next(index for index, path in enumerate(paths) if path[: len(target)] == target)
        chain = [f"{dotted(path)} ({self.active[path]})" for path in paths[start:]]
        return self._refuse("the references form a cycle: " + " -> ".join([*chain, dotted(target)]))

    def _expand(self, node: Scalar, type_: Type, path: KeyPath) -> Node:
        """What the node stands for, merged as if it had been written in its place."""
        whole = self.pattern.fullmatch(node.text)
        if whole and whole["path"] and is_ours(whole, self.merger.root):
            found = self._node(whole["path"])
            if isinstance(found, Scalar) and not isinstance(found, Object):
                found = Expanded(found.text, found.style, node.origin)
        else:
            style = WORD if whole and whole["variable"] else node.style
            found = Expanded(self._substitute(node.text, node.origin), style, node.origin)
        self.merger.budget.spend(*_size(found), node.origin)
        history, self.merger.history = self.merger.history, []
        merged = self.merger.merge(None, found, type_, path)
        if merged and isinstance(found, Scalar):
            merged = _sealed(merged)
        for patch in node.patches if isinstance(node, Patched) else ():
            merged = self.merger.merge(merged, patch, type_, path)
        self.merger.history = history
        if merged is None:
            raise _Unresolved if path in self.merger.broken else self._refuse(f"{printable(node.text)} gives no value")
        return merged

    def _substitute(self, text: str, origin: Origin) -> str:
        def replacement(match: re.Match[str]) -> str:
            found = self._text(match, origin)
            self.merger.budget.spend(1, len(found), origin)
            return found

        return self.pattern.sub(replacement, text)

    def _text(self, match: re.Match[str], origin: Origin) -> str:
        if match[0] == ESCAPE:
            return "${"
        if name := match["variable"]:
            if name in os.environ:
                return os.environ[name]
            if match["default"] is None:
                raise self._refuse(f"the variable {name} is not set; set it, or write ${{env:{name},DEFAULT}}")
            return self._substitute(match["default"].strip(), origin)
        if not is_ours(match, self.merger.root):
            self._warn_if_doubtful(match["path"], origin)
            return match[0]
        found = self._node(match["path"])
        if not isinstance(found, Scalar):
            raise self._refuse(f"{match[0]} is not a single value, so it cannot be part of a text")
        return found.text

    def _warn_if_doubtful(self, name: str, origin: Origin) -> None:
        """No shell variable has a dot, and few are in lower case."""
        if len(self.problems) < MOST_SUGGESTIONS:
            near = closest(name, self.merger.root.fields, 0.75) if name.islower() else None
            if near or "." in name:
                hint = f"did you mean ${{{near}}}?" if near else f"write {ESCAPE} if that is meant"
                message = f"${{{printable(name)}}} names no field, and stays as text; {hint}"
                self.problems.append(problem_at(origin, next(reversed(self.active)), message, warning=True))

    def _node(self, name: str) -> Node:
        """A target: a collection as it was merged, or a scalar as its own field's type reads it."""
        if name not in self.targets:
            self.targets[name] = self._find(name)
        node, type_, path = self.targets[name]
        if any(active[: len(path)] == path for active in self.active):
            raise self._cycle(path)
        if isinstance(node, Scalar) and path not in self.scalars:
            node = self._opened(node, type_, path)
            if isinstance(node, Scalar):
                value = self.convert(node, ANY if type_.kind == "coded" else type_, path)
                if value is FAILED:
                    raise _Unresolved
                found = node_of(value, node.origin)
                self.scalars[path] = found if isinstance(found, Scalar) else Scalar(node.text, QUOTED, node.origin)
        return self.scalars.get(path, node)

    def _opened(self, node: Node, type_: Type, path: KeyPath) -> Node:
        if isinstance(node, Scalar) and self.merger.may_refer(node):
            opened: Node = self._within(node, path, lambda: self._expand(node, type_, path))
            return opened
        return node

    def _find(self, name: str) -> tuple[Node, Type, KeyPath]:
        node: Node | None = self.merger.tree
        type_, parts = self.merger.root.type, name.split(".")
        path: KeyPath = ()
        while parts and node is not None:
            node = self._opened(node, type_, path)
            if (
                isinstance(node, Table)
                and node.section
                and (field := node.section.fields.get(node.section.key(parts[0])))
            ):
                type_, path, parts = field.type, field.path(path), parts[1:]
                node = self.merger.child(node, field, path)
            elif (
                isinstance(node, Table) and not node.section and (found := split_key(parts, node.entries.__contains__))
            ):
                type_ = type_.dict_value()
                node, path, parts = node.entries[found[0]], (*path, found[0]), list(found[1])
            elif isinstance(node, Items) and is_index(parts[0]) and int(parts[0]) < len(node.items):
                type_ = type_.as_list().item(int(parts[0]))
                node, path, parts = node.items[int(parts[0])], (*path, parts[0]), parts[1:]
            else:
                raise self._refuse(f"${{{printable(name)}}} {self._why_not(node, path, parts)}")
        if node is None:
            raise _Unresolved  # It is a required field, and is reported as missing.
        return node, type_, path

    def _why_not(self, node: Node, path: KeyPath, parts: list[str]) -> str:
        if isinstance(node, Scalar):
            return f"leads through {dotted(path)}, which is {printable(node.text) or 'null'}"
        section = node.section if isinstance(node, Table) else None
        if section and hasattr(section.cls, parts[0]):
            return "is computed, and references are resolved before that"
        meant = len(self.problems) < MOST_SUGGESTIONS and suggest(self.merger.root, (*path, *parts[:DEPTH]))
        return "names no field" + (f"; did you mean ${{{dotted(meant)}}}?" if meant else "")


def _size(node: Node) -> tuple[int, int]:
    """Its values and characters."""
    if isinstance(node, Scalar):
        return 1, len(node.text)
    sizes = [_size(inner) for inner in (node.items if isinstance(node, Items) else node.entries.values())]
    return 1 + sum(size[0] for size in sizes), sum(size[1] for size in sizes)


def _sealed(node: Node) -> Node:
    """Text that came from an expansion is not expanded again."""
    if isinstance(node, Items):
        node.items = [_sealed(item) for item in node.items]
    elif isinstance(node, Table):
        node.entries = {key: _sealed(item) for key, item in node.entries.items()}
    elif type(node) is Scalar or (isinstance(node, Object) and "${" in node.text and not node.verbatim):
        return Expanded(node.text, node.style, node.origin)
    return node
