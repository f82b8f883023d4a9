"""A merged tree into one without `${a.b}` and `${env:NAME,default}`. The merged tree stays as it is."""

from __future__ import annotations

import os
import re
from dataclasses import MISSING
from typing import NamedTuple

from ..problems import (
    DEFAULT,
    MOST_SUGGESTIONS,
    KeyPath,
    Origin,
    Problem,
    Severity,
    closest,
    dotted,
    printable,
    problem_at,
)
from ..schema.adapters import is_section
from ..schema.paths import follow, is_index, suggest, walk
from ..schema.sections import Section
from ..schema.types import ANY, Refused, Type, union
from ..sources.limits import DEPTH, LimitError
from ..sources.nodes import (
    PLAIN,
    QUOTED,
    WORD,
    Expanded,
    Failed,
    Items,
    Node,
    Object,
    Patched,
    PythonValue,
    Scalar,
    Table,
    children,
    is_blank,
    may_refer,
)
from ..sources.placeholders import ESCAPE, PATTERN, meaning_of
from ..sources.stack import Stack
from ..sources.yaml_writer import number_text
from .build import conversion_problem
from .convert import by_its_look, convert, describe
from .dict_keys import Matcher
from .merge import Merged, Merger
from .objects import node_of
from .readable import inline
from .result import Variable

# A shell's default, replacement or trimmed ending: `${name-default}`, `${name/old/new}`, `${name%.txt}`.
_SHELL_EXPANSION = r"\$\{\w+[-+%/,][^ ]*\}"


def without_references(merged: Merged, stack: Stack) -> Merged:
    resolver = _Resolver(merged.tree, stack)
    tree = resolver.resolved(resolver.top)
    assert isinstance(tree, Table)
    return merged._replace(
        tree=tree,
        problems=(*merged.problems, *resolver.problems),
        broken=merged.broken | resolver.broken,
        has_references=False,
        variables=tuple(resolver.variables),
    )


class _Place(NamedTuple):
    node: Node
    type: Type
    path: KeyPath


class _Unresolved(Exception):
    """The problem has been recorded."""


class _Resolver:
    def __init__(self, tree: Table, stack: Stack) -> None:
        assert tree.section
        self.top = _Place(tree, tree.section.type, ())
        self.root = tree.section
        self.stack = stack
        self.budget = stack.budget
        self.defaults = Merger(stack).defaults
        self.pattern = re.compile(PATTERN)
        self.problems: list[Problem] = []
        self.broken: set[KeyPath] = set()
        self.variables: list[Variable] = []
        self.active: dict[KeyPath, Origin] = {}  # The references that are being resolved, outermost first.
        self.done: dict[tuple[KeyPath, Scalar, Type], Node] = {}  # What each reference gave.
        self.targets: dict[KeyPath, Node] = {}  # What each path that was referred to holds.
        self.types: dict[KeyPath, Type] = {}  # Of the fields that hold those references.
        self.opened: dict[PythonValue, Node] = {}

    def resolved(self, place: _Place) -> Node:
        """A copy of a node, with every reference in it replaced."""
        node = place.node
        if isinstance(node, Scalar):
            if may_refer(node):
                return self._reference(node, place)
            return node
        if isinstance(node, Items):
            return Items([self.resolved(_element(node, place, index)) for index in range(len(node.items))], node.origin)
        if node.section:
            keys = [name for name in node.section.fields if name in node.entries]
        else:
            keys = list(node.entries)
        table = node.with_entries({key: self.resolved(_entry(node, place, key)) for key in keys})
        if node.unknown and isinstance(unknown := self.resolved(_Place(node.unknown, ANY, place.path)), Table):
            table.unknown = unknown
        return table

    def _reference(self, node: Scalar, place: _Place) -> Node:
        path = place.path
        # Classes side by side share a path, and each has its own type there.
        key = (path, node, place.type if len(path) == 1 else ANY)
        if key in self.done:
            return self.done[key]
        if path in self.active:
            raise self._cycle(path)
        if len(self.active) >= DEPTH:
            raise LimitError(f"references lead through more than {DEPTH} others", node.origin)
        self.active[path], self.types[path] = node.origin, place.type
        try:
            self.done[key] = self._in_place(self._meaning(node), node, place)
        except _Unresolved:
            self.done[key] = Failed(node.origin)
        finally:
            del self.active[path]
        return self.done[key]

    def _meaning(self, node: Scalar) -> Node:
        """A reference that is the whole value stands for its target, which may be a collection. Others give text."""
        whole = self.pattern.fullmatch(node.text)
        meaning = meaning_of(whole, self.root) if whole else "text"
        if whole and meaning == "path" and self._leads_somewhere(whole["path"]):
            found = self._target(whole["path"])
            if isinstance(found, Scalar) and not isinstance(found, Object):
                return Expanded(found.text, found.style, node.origin)
            return found
        # A variable that is the whole value is read like a flag's word, so it may be a list.
        style = {"variable": WORD, "arithmetic": PLAIN}.get(meaning, node.style)
        text = self._substitute(node.text, node.origin)
        if meaning == "arithmetic" and text == node.text:
            style = node.style
        return Expanded(text, style, node.origin)

    def _in_place(self, found: Node, reference: Scalar, place: _Place) -> Node:
        """What was found, as if it had been written in the reference's place, under the later layers."""
        self.budget.spend(*_size(found), reference.origin)
        is_final_text = isinstance(found, Expanded) and place.type.is_scalar
        is_any_collection = not isinstance(found, Scalar) and place.type is ANY and not isinstance(reference, Patched)
        if is_final_text or is_any_collection:  # Merging would change nothing.
            return found
        merger = Merger(self.stack)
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
        if merger.has_references:
            return self.resolved(place._replace(node=node))
        return node

    def _substitute(self, text: str, origin: Origin) -> str:
        def replacement(match: re.Match[str]) -> str:
            found = self._text(match, origin)
            self.budget.spend(1, len(found), origin)
            return found

        return self.pattern.sub(replacement, text)

    def _text(self, match: re.Match[str], origin: Origin) -> str:
        meaning = meaning_of(match, self.root)
        if meaning == "escape":
            return "${"
        if meaning == "variable":
            return self._variable(match["variable"], match["default"], origin)
        if meaning == "arithmetic":
            return self._arithmetic(match[0])
        if meaning == "text" or not self._leads_somewhere(match["path"]):
            self._warn_if_doubtful(match)
            return match[0]
        found = self._target(match["path"])
        if not isinstance(found, Scalar) or (isinstance(found, Object) and not found.text):
            raise self._refuse(f"{match[0]} is not a single value, so it cannot be part of a text")
        if is_blank(found):
            self._warn(f'{match[0]} is null, so the text gets the word "null"')
        return found.text

    def _variable(self, name: str, default: str | None, origin: Origin) -> str:
        if name in os.environ:
            self.variables.append(Variable(self._here(), name, os.environ[name]))
            return os.environ[name]
        if default is None:
            message = f"the variable {name} is not set; set it, or write ${{env:{name},DEFAULT}}"
            raise self._refuse(message, "unset-variable")
        return self._substitute(default.strip(), origin)

    def _arithmetic(self, written: str) -> str:
        """A field of text may hold a shell's `${name%.txt}`. There, what cannot be calculated stays as it is."""
        type_ = self.types[self._here()]
        takes_text = type_.takes_text or any(option.item(0).takes_text for option in type_.only("list"))
        may_be_the_shells = re.fullmatch(_SHELL_EXPANSION, written) is not None
        try:
            result = self._calculated(written)
        except Refused as refusal:
            if not takes_text and "any" not in type_.kinds:
                raise self._refuse(f"{printable(written)} {refusal}") from None
            if not may_be_the_shells:
                self._warn(f"{printable(written)} {refusal}, so it stays as text")
            return written
        if takes_text and may_be_the_shells and not type_.only("int", "float"):
            advice = f"put spaces around the sign if that is meant, or write {ESCAPE} to leave it to a shell"
            self._warn(f"{printable(written)} is arithmetic here, and gives {result}; {advice}")
        return result

    def _calculated(self, written: str) -> str:
        """Raises Refused."""
        from .arithmetic import calculate

        def number_at(path: str) -> float:
            if reason := self._why_unreachable(path):
                raise Refused(f"needs {printable(path)}, which {reason}")
            found = self._target(path)
            value = by_its_look(found) if isinstance(found, Scalar) else None
            if isinstance(value, (int, float)) and not isinstance(value, bool):
                return value
            if isinstance(found, Scalar):
                shown = describe(found)
            else:
                shown = "not a single value"
            raise Refused(f"needs a number, and {printable(path)} is {shown}")

        return number_text(calculate(written[2:-1], number_at))

    def _why_unreachable(self, name: str) -> str:
        """Return why an operand has no value, or an empty string if it has one."""
        path = self._absolute(name)
        if path is None:
            return "leads above the top of the config"
        place, left = walk(self.top, path, self._child)
        if left:
            return self._why_not(place, list(left))
        if place.path == self._here():
            return "is this field itself, so the reference is a cycle"
        return ""

    def _here(self) -> KeyPath:
        return next(reversed(self.active))

    def _absolute(self, name: str) -> KeyPath | None:
        """One dot stands for the section that holds the reference, and each further dot goes one level up."""
        rest = name.lstrip(".")
        levels = len(name) - len(rest)
        if levels > len(self._here()):
            return None
        if levels:
            return (*self._here()[:-levels], *rest.split("."))
        return tuple(rest.split("."))

    def _leads_somewhere(self, name: str) -> bool:
        """A relative path that names nothing stays as text, since it may be another program's."""
        if not name.startswith("."):
            return True
        path = self._absolute(name)
        return path is not None and not walk(self.top, path, self._child)[1]

    def _target(self, name: str) -> Node:
        """What a path holds: a collection as it was merged, or a scalar as its own field's type reads it."""
        path = self._absolute(name)
        if path is None:
            raise self._refuse(f"${{{printable(name)}}} leads above the top of the config")
        if path not in self.targets:
            place, left = walk(self.top, path, self._child)
            if left:
                raise self._refuse(f"${{{printable(name)}}} {self._why_not(place, list(left))}")
            if any(active[: len(place.path)] == place.path for active in self.active):
                raise self._cycle(place.path)
            node = self._unfolded(self.resolved(place), place.type)
            if isinstance(node, Scalar):
                self.targets[path] = self._normalised(node, place)
            else:
                self.targets[path] = node
        if isinstance(self.targets[path], Failed):
            raise _Unresolved
        return self.targets[path]

    def _unfolded(self, node: Node, type_: Type) -> Node:
        """With each default in it taken apart, so that a copy shares nothing with it and fits its own field."""
        if isinstance(node, PythonValue):
            opened = self._opened(_Place(node, type_, ()))
            if opened is node or (isinstance(opened, Table) and opened.recipe and opened.recipe.lost):
                if is_section(node.value) or type_.has_own_notation:
                    return node
                return node_of(node.value, node.origin)
            node = opened
        if isinstance(node, Scalar):
            return node
        place = _Place(node, type_, ())
        if isinstance(node, Items):
            parts = [_element(node, place, index) for index in range(len(node.items))]
            return Items([self._unfolded(part.node, part.type) for part in parts], node.origin)
        entries = {key: _entry(node, place, key) for key in node.entries}
        return node.with_entries({key: self._unfolded(part.node, part.type) for key, part in entries.items()})

    def _normalised(self, node: Scalar, place: _Place) -> Scalar:
        """`1e3` in a field of whole numbers is `1000` wherever it is referred to."""
        if isinstance(node, Failed):
            return node
        try:
            value = convert(node, ANY if place.type.kind == "coded" else place.type)
        except Refused as refusal:
            if node.origin is DEFAULT:  # A default stands, whatever its annotation says.
                return node
            self.problems.append(conversion_problem(node, place.path, refusal))
            return Failed(node.origin)
        found = node_of(value, node.origin)
        if isinstance(found, Scalar):
            return found
        return Scalar(node.text, QUOTED, node.origin)

    def _child(self, place: _Place, key: str) -> _Place | None:
        node = self._opened(place)
        if isinstance(node, Failed):
            raise _Unresolved
        if isinstance(node, Items):
            if is_index(key) and int(key) < len(node.items):
                return _element(node, place, int(key))
            return None
        if isinstance(node, Scalar):
            return None
        if node.section:
            return self._field(node, node.section, place, node.section.key(key))
        if key not in node.entries and place.type.only("dict"):
            key = Matcher(node.entries, place.type.dicts()[0].members[0]).key(key)
        if key in node.entries:
            return _entry(node, place, key)
        return None

    def _field(self, table: Table, section: Section, place: _Place, key: str) -> _Place | None:
        if key in table.entries:
            return _entry(table, place, key)
        for part in section.parts_with(key):
            return self._child(_entry(table, place, part.name), key)
        field = section.fields.get(key)
        if field is None or (field.default is MISSING and field.settled):
            return None
        if not field.settled:
            raise _Unresolved  # It is a required field, and is reported as missing.
        return _Place(PythonValue(field.default, DEFAULT), field.type, field.path(place.path))

    def _opened(self, place: _Place) -> Node:
        """A path may lead through another reference, or into a default."""
        node = place.node
        if not isinstance(node, PythonValue):
            if may_refer(node):
                return self.resolved(place)
            return node
        if node not in self.opened:
            self.opened[node] = self.defaults.opened(node, place.type)
            Merger(self.stack).fill(self.opened[node], place.path)
        return self.opened[node]

    def _why_not(self, place: _Place, left: list[str]) -> str:
        node = self._opened(place)
        if isinstance(node, Scalar):
            if isinstance(node, PythonValue):
                shown = inline(node.value)
            else:
                shown = node.text
            return f"leads through {dotted(place.path)}, which is {printable(shown) or 'null'}"
        if isinstance(node, Table) and node.section and hasattr(node.section.cls, left[0]):
            return "is computed, and references are resolved before that"
        if len(self.problems) < MOST_SUGGESTIONS and (meant := suggest(self.root, (*place.path, *left[:DEPTH]))):
            return f"names no field; did you mean ${{{dotted(meant)}}}?"
        return "names no field"

    def _warn_if_doubtful(self, match: re.Match[str]) -> None:
        if len(self.problems) < MOST_SUGGESTIONS and (hint := self._doubt(match)):
            self._warn(f"{printable(match[0])} {hint}")

    def _doubt(self, match: re.Match[str]) -> str | None:
        """What a `${...}` that stays as text may have been meant as. No shell variable has a dot, and few are small."""
        resolver, name = match["resolver"], match["path"] or ""
        if resolver and self.root.dialect.escapes_doubtful_references:
            advice = f"write ${{env:{printable(match['argument'])}}}"
            if resolver != "oc.env":
                advice = "derive such a value in __post_init__, or pass it as ${env:NAME}"
            return f"is one of Hydra's resolvers, and stays as text; {advice}"
        if match["sum"] and " " in match["sum"] and re.search(r"[-+*/%]", match["sum"]):
            return f"starts from no top-level field, and stays as text; a sibling is .name, and {ESCAPE} is literal"
        if near := self._meant(name):
            return f"names no field, and stays as text; did you mean ${{{near}}}?"
        if "." in name:
            return f"names no field, and stays as text; write {ESCAPE} if that is meant"
        return None

    def _meant(self, name: str) -> str | None:
        """A field beside the reference or further up, else one that is spelt nearly so."""
        here, rest = self._here(), name.lstrip(".")
        if not rest.islower():
            return None
        for levels in range(1, len(here) + 1):
            target = follow(self.root.type, [*here[:-levels], *rest.split(".")])
            if target and target.field and target.path != here:
                return "." * levels + rest
        if name == rest:
            return closest(name, self.root.key_names(), 0.75)
        path = self._absolute(name)
        meant = path and suggest(self.root, path)
        return dotted(meant) if meant else None

    def _report(self, code: str, message: str, *, severity: Severity = Severity.ERROR) -> None:
        """A problem with the reference that is being resolved."""
        path, origin = next(reversed(self.active.items()))
        self.problems.append(problem_at(code, origin, path, message, severity=severity))

    def _warn(self, message: str) -> None:
        self._report("doubtful-reference", message, severity=Severity.WARNING)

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
