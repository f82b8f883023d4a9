"""What an instance with a hook was given. Its dump needs that where the hook is not idempotent."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..schema.sections import Section
from ..sources.nodes import WORD, Items, Node, PythonValue, Scalar, Table
from .convert import by_its_look
from .recipes import AsWritten, Recipe, snapshot


class Inputs:
    """Snapshots by field. `given` lacks what the class applied by itself. `result` is set once the config is whole."""

    def __init__(self, given: dict[str, Any], result: dict[str, Any] | None = None) -> None:
        self.given = given
        self.result = result or {}


def inputs_given(
    table: Table, section: Section, arguments: dict[str, Any], inner: Mapping[int, tuple[Any, Section, Inputs]]
) -> Inputs:
    """`inner` are the instances with a hook that have been built so far, by their ids."""

    def recipe_of(instance: Any) -> Any:
        if id(instance) not in inner:
            return snapshot(instance)
        _, own, inputs = inner[id(instance)]
        return Recipe(own, inputs.given)

    given = {}
    for name, value in arguments.items():
        field, node = section.fields[name], table.entries[name]
        if isinstance(node, PythonValue) and node.is_fields_own:
            continue
        if field.has_own_reader and not isinstance(node, PythonValue):
            given[name] = AsWritten(plain_data(node))
        else:
            given[name] = snapshot(value, field.type, recipe_of)
    return Inputs(given)


def plain_data(node: Node) -> Any:
    if isinstance(node, Scalar):
        if node.style == WORD:
            return node.text
        return by_its_look(node)
    if isinstance(node, Items):
        return [plain_data(item) for item in node.items]
    return {str(key): plain_data(item) for key, item in node.entries.items()}
