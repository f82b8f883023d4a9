"""The layers behind one parse of `runcard.ArgumentParser`: the program's defaults, the files, and the flags."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..problems import DEFAULT, KeyPath, Origin, Problem
from ..resolve.build import Builder, failed
from ..resolve.defaults import History
from ..resolve.objects import node_of
from ..resolve.pipeline import examine, merge_stack
from ..resolve.provenance import READ_VARIABLES, TREES
from ..resolve.result import Trees
from ..resolve.validate import has_rules, validate
from ..schema.dialect import PLAIN
from ..schema.paths import follow
from ..schema.sections import section_of, sections_in, side_by_side
from ..sources.nodes import WORD, Node, PythonValue, Scalar, Table, is_set, layers_of
from ..sources.presets import EXTENDS
from ..sources.stack import Stack

# A program's own `validate()` may be for it to call, at another time. One that yields was written for runcard.
_DIALECT = PLAIN._replace(calls_plain_validate=False, names_flags=False)


class ParserLayers:
    """`classes` are by their destinations in the namespace. A file has its keys under those, or on one level."""

    def __init__(self, classes: Mapping[str, type]) -> None:
        self.names = {dest: dest.rpartition(".")[2] for dest in classes}  # A sub-command's has dots.
        self.root = side_by_side({self.names[dest]: cls for dest, cls in classes.items()})
        self.stack = Stack(self.root, dialect=_DIALECT)
        self.stack.files.has_examples = False
        self._defaults: list[Table] = []
        self._flags: list[tuple[KeyPath, Node]] = []
        self._tree: Table | None = None

    def path_of(self, dest: str) -> KeyPath:
        """It is empty for a destination that is in none of the classes."""
        for start, name in self.names.items():
            if f"{dest}.".startswith(f"{start}."):
                return (name, *dest.removeprefix(start).split(".")[1:])
        return ()

    def add_default(self, dest: str, value: Any) -> None:
        """An instance, or the values that `set_defaults` was given."""
        node = node_of(value, Origin("set_defaults") if isinstance(value, Mapping) else DEFAULT)
        self._defaults.append(Table({self.names[dest]: node}, DEFAULT))

    def add_files(self, names: Sequence[str]) -> None:
        self.stack.add_files(names)
        self._tree = None

    def take(self, key: str) -> Node | None:
        """Remove from the files a key that none of the classes has, and give its last value."""
        if self.root.knows(self.root.key(key)):
            return None
        found = None
        for index, layer in enumerate(self.stack.layers):
            found = layer.entries.get(key, found)
            self.stack.layers[index] = layer.with_entries({k: node for k, node in layer.entries.items() if k != key})
        return found

    def add_command(self, dest: str, name: str) -> None:
        self._add_layer(dest, Scalar(name, WORD, Origin(name)))

    def add_files_of_command(self, dest: str, names: Sequence[str]) -> None:
        origin = Origin("--config")
        for name in names:
            self._add_layer(dest, Table({EXTENDS: Scalar(name, WORD, origin)}, origin))

    def _add_layer(self, dest: str, node: Node) -> None:
        self.stack.layers += layers_of([(".".join(self.path_of(dest)), node)])
        self._tree = None

    def add_choice(self, dest: str, key: str, flag: str) -> None:
        self._flags.append((self.path_of(dest), Scalar(key, WORD, Origin(flag))))

    def add_flag(self, dest: str, value: Any, flag: str) -> list[Problem]:
        """simple-parsing has converted the value, so it stands as it is. Only its field's bounds are checked."""
        path = self.path_of(dest)
        self._flags.append((path, PythonValue(value, Origin(flag), History())))
        target = follow(self.root.type, path)
        if target is None or not isinstance(value, (int, float, list, tuple)) or target.type.holds_sections:
            return []
        builder = Builder(constructs=False)
        builder.value(node_of(value, Origin(flag)), target.type, ())
        return [problem for problem in builder.problems if problem.code == "out-of-bounds"]

    def node_at(self, dest: str) -> Node | None:
        """What the files set at a destination."""
        if self._tree is None:
            self._tree = merge_stack(self._whole())[0].final
        node: Node | None = self._tree
        for key in self.path_of(dest):
            node = node.entries.get(key) if isinstance(node, Table) else None
        if node and self.path_of(dest) and is_set(node):
            return node
        return None

    def _whole(self) -> Stack:
        stack = self.stack.copy()
        flags = sorted(self._flags, key=lambda flag: len(flag[0]))  # A choice goes under the flags of its fields.
        stack.layers = [*self._defaults, *stack.layers, *layers_of((".".join(path), node) for path, node in flags)]
        return stack

    def built(self, *, constructs: bool) -> tuple[dict[str, Any], list[Problem]]:
        """The instances by destination, if there are no errors, and the problems."""
        stack = self._whole()
        stack.complete = stack.complete and constructs
        resolved = examine(stack)
        problems = list(resolved.problems)
        if failed(resolved.config):
            return {}, problems
        instances = dict(zip(self.names, resolved.config, strict=True))
        READ_VARIABLES.update(variable.name for variable in resolved.trees.variables)
        for dest, instance in instances.items():
            TREES.remember(instance, _part_of(resolved.trees, self.names[dest], type(instance)))
        return instances, problems

    def adopt(self, instances: Mapping[str, Any]) -> Iterator[Problem]:
        """For instances that simple-parsing has made. Their origins are only worked out if somebody asks."""
        self.stack.dialect = _DIALECT._replace(has_references=False)
        for dest, instance in instances.items():
            trees = functools.cache(functools.partial(self._trees_of, dest, type(instance)))
            TREES.remember_later(instance, trees)
            if any(has_rules(section, _DIALECT) for section in sections_in(section_of(type(instance)).type, set())):
                yield from validate(instance, trees(), ())

    def _trees_of(self, dest: str, cls: type) -> Trees:
        return _part_of(merge_stack(self._whole())[0], self.names[dest], cls)


def _part_of(trees: Trees, name: str, cls: type) -> Trees:
    """Those of one class."""
    section = section_of(cls)

    def table(tree: Table) -> Table:
        node = tree.entries[name]
        if isinstance(node, PythonValue):
            entries: dict[str, Node] = {f.name: PythonValue(item, DEFAULT) for f, item in section.values(node.value)}
            return Table(entries, DEFAULT, section)
        if isinstance(node, Table):
            return node
        return Table({}, DEFAULT, section)

    history = tuple((path[1:], node) for path, node in trees.history if path[0] == name)
    variables = tuple(found._replace(path=found.path[1:]) for found in trees.variables if found.path[:1] == (name,))
    return Trees(section, trees.dialect, table(trees.written), table(trees.final), history, variables)
