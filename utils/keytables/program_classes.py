"""The keys that a user's script adds to a framework's, from its own dataclasses. Those are never constructed."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ..problems import Problem, problem_at
from ..resolve.build import Builder, failed
from ..resolve.merge import Merger
from ..resolve.readable import readable
from ..schema.fields import Field
from ..schema.sections import Section, section_of
from ..schema.types import ANY, Type
from ..sources.nodes import WORD, Argument, Node, Scalar, Table, Unknown
from ..sources.stack import Stack


class ProgramClasses:
    """The fields of a script's classes. A field inherited from the framework's `packages` stays the table's."""

    def __init__(self, classes: Sequence[type], packages: Collection[str]) -> None:
        self.fields: dict[str, Field] = {}
        self._sections: dict[str, Section] = {}
        self._inherited: set[str] = set()
        for section in map(section_of, classes):
            for name, field in section.fields.items():
                self.fields[name], self._sections[name] = field, section
                if section.adapter.owner(section.cls, name).__module__.partition(".")[0] in packages:
                    self._inherited.add(name)

    def owns(self, key: str, *, is_in_table: bool) -> bool:
        """Return whether the script's classes, and not the table, say what a top-level key takes."""
        return key in self.fields and not (is_in_table and key in self._inherited)

    def value(self, key: str, node: Node, problems: list[Problem]) -> Any:
        """Return a key's value as plain data. A collection stays as written, without the defaults of its classes."""
        type_ = self.fields[key].type
        if isinstance(node, Unknown):
            return node.text
        if isinstance(node, Argument):
            node = Scalar(node.text, WORD, node.origin)
        value = self._converted(key, node, type_, problems)
        if failed(value) or not type_.is_scalar:
            return self._converted(key, node, ANY, [])
        return readable(value, type_)

    def _converted(self, key: str, node: Node, type_: Type, problems: list[Problem]) -> Any:
        section = self._sections[key]
        merger = Merger(Stack(section, dialect=section.dialect._replace(has_references=False)))
        merged = merger.merge(None, node, type_, (key,))
        builder = Builder(merger.broken, constructs=False)
        value = None
        if merged:
            merger.fill(merged, (key,))
            value = builder.value(merged, type_, (key,))
        problems += [*merger.problems, *builder.problems]
        return value

    def missing(self, table: Table) -> Iterator[Problem]:
        """Yield a problem for each required field of the script that a file does not set."""
        for name, field in self.fields.items():
            if field.required and name not in table.entries:
                yield problem_at("missing-key", table.origin, (name,), f"is required by {self._sections[name].name}")
