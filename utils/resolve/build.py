"""The merged tree into values and dataclass instances. Each class is constructed once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..problems import DEFAULT, KeyPath, Origin, Problem, printable, problem_at
from ..schema.sections import Section
from ..schema.types import ANY, UNTYPED, Type
from ..sources.nodes import PLAIN, QUOTED, Items, Node, Object, Quoted, Scalar, Table
from .convert import FAILED, Refused, convert, describe, mismatch
from .merge import Merger
from .objects import UNKNOWN

if TYPE_CHECKING:
    from .references import References


class Builder:
    def __init__(self, merger: Merger, *, complete: bool = True) -> None:
        self.merger = merger
        self.complete = complete  # Without every layer, values are checked but no section is constructed.
        self.problems: list[Problem] = []
        self.built: list[tuple[KeyPath, Any]] = []  # The outermost sections that could be constructed.
        self.raised: list[tuple[KeyPath, type, Exception]] = []  # What constructors raised.
        self._references: References | None = None
        self._written = DEFAULT  # The nearest enclosing section that a layer wrote.

    def refuse(self, origin: Origin | None, path: KeyPath, message: str) -> Any:
        self.problems.append(problem_at(origin, path, message))
        return FAILED

    def value(self, node: Node, type_: Type, path: KeyPath) -> Any:
        """The node's value, or FAILED once its problems are recorded."""
        if isinstance(node, Scalar) and "${" in node.text and self.merger.may_refer(node):
            if self._references is None:
                from .references import References

                self._references = References(self.merger, self.value, self.problems)
            return self._references.value(node, type_, path)
        if type_.kind == "coded":
            return self._coded(node, type_, path)
        if isinstance(node, Scalar):
            return self.scalar(node, type_, path)
        if isinstance(node, Table) and node.section:
            return self.section(node, node.section, path)
        kind = "list" if isinstance(node, Items) else "dict"
        options = type_.only("list", "tuple") if kind == "list" else type_.only("dict")
        if "any" in type_.kinds:
            options.append(UNTYPED[kind])
        if path in self.merger.broken:
            return FAILED
        if not options:
            return self.refuse(node.origin, path, mismatch("a list" if kind == "list" else "a mapping", type_))
        if len(options) > 1 and isinstance(node, Items):
            options.sort(key=lambda option: _misfit(node, option))
        start, first_problems = len(self.problems), None
        for option in options:
            value = self._list(node, option, path) if isinstance(node, Items) else self._dict(node, option, path)
            if value is not FAILED:
                return value
            first_problems = self.problems[start:] if first_problems is None else first_problems
            del self.problems[start:]
        self.problems += first_problems or []
        return FAILED

    def scalar(self, node: Scalar, type_: Type, path: KeyPath) -> Any:
        if path in self.merger.broken and not type_.is_scalar:
            return FAILED
        try:
            return convert(node, type_)
        except Refused as refusal:
            return self.refuse(node.origin, path, f"{describe(node)} {refusal}")

    def _coded(self, node: Node, type_: Type, path: KeyPath) -> Any:
        value = self.value(node, ANY, path)
        if value is FAILED or isinstance(node, Object):
            return value
        try:
            return type_.python.read(value)
        except ValueError as error:
            return self.refuse(node.origin, path, str(error))

    def _list(self, node: Items, type_: Type, path: KeyPath) -> Any:
        if type_.kind == "tuple" and len(node.items) != len(type_.members):
            return self.refuse(node.origin, path, f"expected {len(type_.members)} values, found {len(node.items)}")
        values = [self.value(item, type_.item(index), (*path, str(index))) for index, item in enumerate(node.items)]
        if any(value is FAILED for value in values):
            return FAILED
        try:
            return type_.python(values)
        except TypeError:
            return self.refuse(node.origin, path, "a set cannot hold lists, mappings or sections that are not frozen")

    def _dict(self, node: Table, type_: Type, path: KeyPath) -> Any:
        key_type, value_type = type_.members
        values, failed = type_.python(), False
        origins: dict[Any, Origin] = {}
        for text, item in node.entries.items():
            style = QUOTED if isinstance(text, Quoted) or key_type.kind == "str" else PLAIN
            value = self.value(item, value_type, (*path, text))
            try:
                key = convert(Scalar(str(text), style, item.origin), key_type)
            except Refused as refusal:
                key = value = self.refuse(item.origin, path, f'the key "{printable(text)}" {refusal}')
            if key is not FAILED and key in origins and origins[key].source == item.origin.source:
                value = self.refuse(item.origin, (*path, text), f"duplicate key, also set at {origins[key]}")
            values[key], origins[key] = value, item.origin
            failed = failed or value is FAILED
        return FAILED if failed else values

    def section(self, table: Table, section: Section, path: KeyPath) -> Any:
        outer, start = self._written, len(self.built)
        if table.origin is not DEFAULT and (table.origin.line or not outer.line):
            self._written = table.origin
        arguments, failed = {}, not self.complete
        for name, field in section.fields.items():
            node = table.entries.get(name)
            if node is None and field.settled:
                continue
            inner = field.path(path)
            node = node or self.merger.child(table, field, inner)
            if node is not None:
                value = self.value(node, field.type, inner)
            else:
                value = self._missing(inner, field.on_command_line)
            arguments[name] = value
            failed = failed or value is FAILED
        self._written = outer
        if failed or path in self.merger.above_broken:
            return FAILED
        try:
            instance = section.cls(**arguments)
        except Exception as error:
            self.raised.append((path, section.cls, error))
            return FAILED
        if table.unknown and (unknown := self.value(table.unknown, ANY, path)) is not FAILED:
            setattr(instance, UNKNOWN, unknown)
        self.built[start:] = [(path, instance)]
        return instance

    def _missing(self, path: KeyPath, on_command_line: bool) -> Any:
        if not self.complete or any(path[:length] in self.merger.broken for length in range(len(path) + 1)):
            return FAILED
        how = f" or with --{'.'.join(path)}" * on_command_line
        return self.refuse(self._written if self._written.line else None, path, f"is required; set it in a file{how}")


def _misfit(node: Items, option: Type) -> int:
    """Among `list[str] | list[int]`, prefer the member whose elements are what the file's look like."""
    looks = [
        (convert(item, ANY), option.item(index)) for index, item in enumerate(node.items) if isinstance(item, Scalar)
    ]
    return sum(type(value).__name__ not in type_.kinds for value, type_ in looks)
