"""One section of a config.json as transformers sees it: under any of a value's names, over its type's defaults."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ...problems import Origin, Problem, Severity, problem_at
from ...resolve.convert import untyped
from ...resolve.objects import node_of
from ...schema.paths import REPLACE
from ...sources.nodes import QUOTED, Expanded, Items, Node, Quoted, Scalar, Table, may_refer
from ..facts import Facts
from ..options import Options

NO_FACTS = Facts({}, {}, {}, {}, {})
# Where the language model's own keys are, in a model with several parts.
TEXT_SECTIONS = ("text_config", "llm_config", "language_config")
_OLD_LAYER_TYPES = {"mamba": "linear_attention", "attention": "full_attention"}
_OLD_LAYER_TYPES |= dict.fromkeys(["deepseek_sparse_attention", "qwen_sparse_attention"], "indexed_attention")


def plain(node: Node) -> Any:
    """A number counts as one even in quotes."""
    if isinstance(node, Table):
        return {str(key): plain(inner) for key, inner in node.entries.items()}
    if isinstance(node, Items):
        return [plain(item) for item in node.items]
    return untyped(node.text)


def value_of(file: Table, name: str) -> Any:
    """A single value of a config.json, or None."""
    node = file.entries.get(name)
    if isinstance(node, Scalar):
        return plain(node)
    return None


def text_section(file: Table) -> Table:
    for name in TEXT_SECTIONS:
        if isinstance(section := file.entries.get(name), Table):
            return section
    return file


def verbatim(node: Node) -> Node:
    """A config.json has no references, and no paths as keys. So what looks like one stays text."""
    if isinstance(node, Table):
        return Table({Quoted(key): verbatim(inner) for key, inner in node.entries.items()}, node.origin)
    if isinstance(node, Items):
        return Items([verbatim(item) for item in node.items], node.origin)
    if may_refer(node):
        return Expanded(node.text, QUOTED, node.origin)
    return node


def replacing(entries: Mapping[str, Node], origin: Origin) -> Node:
    """A mapping that leaves nothing of a lower layer's, or null if it is empty."""
    if not entries:
        return node_of(None, origin)
    literal: dict[str, Node] = {Quoted(key): verbatim(node) for key, node in entries.items()}
    return Table({REPLACE: node_of(True, origin), **literal}, origin)


def unusable(origin: Origin, name: str, message: str) -> Problem:
    """The file loads without the value, and does not pass a check."""
    return problem_at("unusable-value", origin, (name,), message, severity=Severity.BLOCKS)


class View(Options):
    def __init__(self, table: Table, facts: Facts = NO_FACTS) -> None:
        self.table = table
        self.facts = facts
        self.defaults = facts.defaults
        self.implied = table.entries.get("model_type", table).origin  # Of what follows from the model's type.
        self._asked: list[str] = []
        values = self.defaults | plain(table)
        for name in facts.spellings:
            if node := self.node(name):
                values[name] = plain(node)
        if isinstance(kinds := values.get("layer_types"), list):
            values["layer_types"] = [_OLD_LAYER_TYPES.get(str(kind), kind) for kind in kinds]
        super().__init__(values, "")

    def get(self, name: str) -> Any:
        self._asked.append(name)
        return super().get(name)

    def node(self, name: str) -> Node | None:
        """The file's own value."""
        entries = self.table.entries
        return next((entries[own] for own in self.facts.spellings.get(name, [name]) if own in entries), None)

    def origin(self, name: str) -> Origin:
        node = self.node(name)
        return node.origin if node else self.implied

    def copy(self, name: str) -> Node:
        """A value as it is understood, with its line."""
        return node_of(self.values.get(name), self.origin(name))

    def derive(self, how: Callable[[Options], Any]) -> Node:
        """What is worked out from some values gets the line of the first of them that the file has."""
        self._asked = []
        value = how(self)
        given = (name for name in self._asked if self.node(name) and name != "num_hidden_layers")
        return node_of(value, self.origin(next(given, "model_type")))
