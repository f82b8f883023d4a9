"""What resolving gives. Reports read it, and nothing changes it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..problems import KeyPath, Problem
from ..records import Record
from ..schema.dialect import Dialect
from ..schema.sections import Section
from ..sources.nodes import Node, Table
from ..sources.stack import Stack


class Variable(Record):
    """An environment variable that a reference at `path` has read."""

    path: KeyPath
    name: str
    value: str


class Trees(Record):
    """How a config's values came about. It does not hold the config, so it does not keep that alive."""

    root: Section
    dialect: Dialect
    written: Table  # The merged layers, with references as they were written.
    final: Table  # The same, with references resolved.
    history: tuple[tuple[KeyPath, Node], ...]  # Every scalar and list that a layer set, in order.
    variables: tuple[Variable, ...] = ()
    dropped: tuple[str, ...] = ()  # The keys that no field has.
    stack: Stack | None = None  # Its layers, from which it can be made again.


class Resolved(Record):
    """From `resolve`, the config is whole and the problems are warnings. From `examine`, it may be an Unbuilt."""

    config: Any
    trees: Trees
    problems: tuple[Problem, ...]
    ignored: tuple[Problem, ...] = ()
    not_checked: Mapping[str, str] = {}  # What had to be left out, each with its reason.
