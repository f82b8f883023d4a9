"""A merged tree into one without `${a.b}` and `${env:NAME,default}`. The merged tree stays as it is."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ..problems import DEFAULT, MOST_SUGGESTIONS, KeyPath, Origin, Problem, closest, dotted, printable, problem_at
from ..schema.dialect import Dialect
from ..schema.paths import is_index, suggest, walk
from ..schema.sections import Section
from ..schema.types import ANY, Refused, Type, union
from ..sources.limits import DEPTH, Budget, LimitError
from ..sources.nodes import (
    QUOTED,
    WORD,
    Expanded,
    Failed,
    Items,
    Node,
    Object,
    Patched,
    Scalar,
    Table,
    children,
    may_refer,
)
from ..sources.placeholders import ESCAPE, PATTERN, is_ours
from .build import conversion_problem
from .convert import convert
from .merge import Merged, Merger
from .objects import node_of


def without_references(merged: Merged, root: Section, dialect: Dialect, budget: Budget) -> Merged:
    resolver = _Resolver(merged.tree, root, dialect, budget)
    tree = resolver.resolved(_Place(merged.tree, root.type, ()))
    assert isinstance(tree, Table)
    problems = (*merged.problems, *resolver.problems)
    return merged._replace(tree=tree, problems=problems, broken=merged.broken | resolver.broken, has_references=False)


class _Place(NamedTuple):
    node: Node
    type: Type
    path: KeyPath


class _Unresolved(Exception):
    """The problem has been recorded."""


class _Resolver:
    def __init__(self, tree: Table, root: Section, dialect: Dialect, budget: Budget) -> None:
        self.top = _Place(tree, root.type, ())
        self.root = root
        self.dialect = dialect
        self.budget = budget
        self.pattern = re.compile(PATTERN)
        self.problems: list[Problem] = []
        self.broken: set[KeyPath] = set()
        self.active: dict[KeyPath, Origin] = {}  # The references that are being resolved, outermost first.
        self.done: dict[KeyPath, Node] = {}  # What each reference gave.
        self.targets: dict[str, Node] = {}  # What each path that was referred to holds.

    def resolved(self, place: _Place) -> Node:
        """A copy of a node, with every reference in it replaced."""
        node = place.node
        if isinstance(node, Scalar):
            return self._reference(node, place) if may_refer(node) else node
        if isinstance(node, Items):
            return Items([self.resolved(_element(node, place, index)) for index in range(len(node.items))], node.origin)
        keys = [name for name in node.section.fields if name in node.entries] if node.section else node.entries
        table = Table({key: self.resolved(_entry(node, place, key)) for key in keys}, node.origin, node.section)
        if node.unknown and isinstance(unknown := self.resolved(_Place(node.unknown, ANY, place.path)), Table):
            table.unknown = unknown
        return table

    def _reference(self, node: Scalar, place: _Place) -> Node:
        path = place.path
        if path in self.done:
            return self.done[path]
        if path in self.active:
            raise self._cycle(path)
        if len(self.active) >= DEPTH:
            raise LimitError(f"references lead through more than {DEPTH} others", node.origin)
        self.active[path] = node.origin
        try:
            self.done[path] = self._in_place(self._meaning(node), node, place)
        except _Unresolved:
            self.done[path] = Failed(node.origin)
        finally:
            del self.active[path]
        return self.done[path]

    def _meaning(self, node: Scalar) -> Node:
        """A reference that is the whole value stands for its target, which may be a collection. Others give text."""
        whole = self.pattern.fullmatch(node.text)
        if whole and whole["path"] and is_ours(whole, self.root):
            found = self._target(whole["path"])
            if isinstance(found, Scalar) and not isinstance(found, Object):
                return Expanded(found.text, found.style, node.origin)
            return found
        # A variable that is the whole value is read like a flag's word, so it may be a list.
        style = WORD if whole and whole["variable"] else node.style
        return Expanded(self._substitute(node.text, node.origin), style, node.origin)

    def _in_place(self, found: Node, reference: Scalar, place: _Place) -> Node:
        """What was found, as if it had been written in the reference's place, under the later layers."""
        self.budget.spend(*_size(found), reference.origin)
        is_final_text = isinstance(found, Expanded) and place.type.is_scalar
        is_any_collection = not isinstance(found, Scalar) and place.type is ANY and not isinstance(reference, Patched)
        if is_final_text or is_any_collection:  # Merging would change nothing.
            return found
        merger = Merger(self.root, self.dialect, self.budget)
        node = merger.merge(None, found, place.type, place.path)
        node = node and _sealed(node)
        for patch in reference.patches if isinstance(reference, Patched) else ():
            node = merger.merge(node, patch, place.type, place.path)
        if node:
            merger.fill(node, place.path)
        self.problems += merger.problems
        self.broken |= merger.broken
        if node is None:
            raise _Unresolved if merger.broken else self._refuse(f"{printable(reference.text)} gives no value")
        return self.resolved(place._replace(node=node)) if merger.has_references else node

    def _substitute(self, text: str, origin: Origin) -> str:
        def replacement(match: re.Match[str]) -> str:
            found = self._text(match, origin)
            self.budget.spend(1, len(found), origin)
            return found

        return self.pattern.sub(replacement, text)

    def _text(self, match: re.Match[str], origin: Origin) -> str:
        if match[0] == ESCAPE:
            return "${"
        if name := match["variable"]:
            if name in os.environ:
                return os.environ[name]
            if match["default"] is None:
                message = f"the variable {name} is not set; set it, or write ${{env:{name},DEFAULT}}"
                raise self._refuse(message, "unset-variable")
            return self._substitute(match["default"].strip(), origin)
        if not is_ours(match, self.root):
            self._warn_if_doubtful(match["path"])
            return match[0]
        found = self._target(match["path"])
        if not isinstance(found, Scalar):
            raise self._refuse(f"{match[0]} is not a single value, so it cannot be part of a text")
        return found.text

    def _target(self, name: str) -> Node:
        """What a path holds: a collection as it was merged, or a scalar as its own field's type reads it."""
        if name not in self.targets:
            place, left = walk(self.top, name.split("."), self._child)
            if left:
                raise self._refuse(f"${{{printable(name)}}} {self._why_not(place, list(left))}")
            if any(active[: len(place.path)] == place.path for active in self.active):
                raise self._cycle(place.path)
            node = self.resolved(place)
            self.targets[name] = self._normalised(node, place) if isinstance(node, Scalar) else node
        if isinstance(self.targets[name], Failed):
            raise _Unresolved
        return self.targets[name]

    def _normalised(self, node: Scalar, place: _Place) -> Scalar:
        """`1e3` in a field of whole numbers is `1000` wherever it is referred to."""
        if isinstance(node, Failed):
            return node
        try:
            value = convert(node, ANY if place.type.kind == "coded" else place.type)
        except Refused as refusal:
            self.problems.append(conversion_problem(node, place.path, refusal))
            return Failed(node.origin)
        found = node_of(value, node.origin)
        return found if isinstance(found, Scalar) else Scalar(node.text, QUOTED, node.origin)

    def _child(self, place: _Place, key: str) -> _Place | None:
        node = self._opened(place)
        if isinstance(node, Failed):
            raise _Unresolved
        if isinstance(node, Items):
            return _element(node, place, int(key)) if is_index(key) and int(key) < len(node.items) else None
        if isinstance(node, Scalar):
            return None
        key = node.section.key(key) if node.section else key
        if key in node.entries:
            return _entry(node, place, key)
        if node.section and (field := node.section.fields.get(key)):
            if not field.settled:
                raise _Unresolved  # It is a required field, and is reported as missing.
            return _Place(node_of(field.default, DEFAULT), field.type, field.path(place.path))
        return None

    def _opened(self, place: _Place) -> Node:
        """A path may lead through another reference."""
        return self.resolved(place) if may_refer(place.node) else place.node

    def _why_not(self, place: _Place, left: list[str]) -> str:
        node = self._opened(place)
        if isinstance(node, Scalar):
            return f"leads through {dotted(place.path)}, which is {printable(node.text) or 'null'}"
        if isinstance(node, Table) and node.section and hasattr(node.section.cls, left[0]):
            return "is computed, and references are resolved before that"
        if len(self.problems) < MOST_SUGGESTIONS and (meant := suggest(self.root, (*place.path, *left[:DEPTH]))):
            return f"names no field; did you mean ${{{dotted(meant)}}}?"
        return "names no field"

    def _warn_if_doubtful(self, name: str) -> None:
        """No shell variable has a dot, and few are in lower case."""
        if len(self.problems) >= MOST_SUGGESTIONS:
            return
        near = closest(name, self.root.fields, 0.75) if name.islower() else None
        if near or "." in name:
            hint = f"did you mean ${{{near}}}?" if near else f"write {ESCAPE} if that is meant"
            message = f"${{{printable(name)}}} names no field, and stays as text; {hint}"
            self._report("doubtful-reference", message, warning=True)

    def _report(self, code: str, message: str, *, warning: bool = False) -> None:
        """A problem with the reference that is being resolved."""
        path, origin = next(reversed(self.active.items()))
        self.problems.append(problem_at(code, origin, path, message, warning=warning))

    def _refuse(self, message: str, code: str = "bad-reference") -> _Unresolved:
        self._report(code, message)
        return _Unresolved()

    def _cycle(self, target: KeyPath) -> _Unresolved:
        paths = list(self.active)
        start = next(index for index, path in enumerate(paths) if path[: len(target)] == target)
        chain = [f"{dotted(path)} ({self.active[path]})" for path in paths[start:]]
        return self._refuse("the references form a cycle: " + " -> ".join([*chain, dotted(target)]))


def _element(node: Items, place: _Place, index: int) -> _Place:
    type_ = union(option.item(index) for option in place.type.lists() or ANY.lists())
    return _Place(node.items[index], type_, (*place.path, str(index)))


def _entry(node: Table, place: _Place, key: str) -> _Place:
    if node.section:
        field = node.section.fields[key]
        return _Place(node.entries[key], field.type, field.path(place.path))
    type_ = union(option.members[1] for option in place.type.dicts() or ANY.dicts())
    return _Place(node.entries[key], type_, (*place.path, key))


def _size(node: Node) -> tuple[int, int]:
    """Its values and characters."""
    if isinstance(node, Scalar):
        return 1, len(node.text)
    sizes = [_size(inner) for inner in children(node)]
    return 1 + sum(values for values, _ in sizes), sum(characters for _, characters in sizes)


def _sealed(node: Node) -> Node:
    """Text that came from an expansion is not expanded again."""
    if isinstance(node, Items):
        node.items = [_sealed(item) for item in node.items]
    elif isinstance(node, Table):
        node.entries = {key: _sealed(item) for key, item in node.entries.items()}
    elif may_refer(node):
        return Expanded(node.text, node.style, node.origin)
    return node
