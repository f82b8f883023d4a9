"""Finds runcard's `${env:NAME}` in a framework's file. The framework would take that text for the value itself."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..problems import KeyPath, Problem, Severity, dotted, problem_at
from ..schema.paths import is_index
from ..sources.nodes import Argument, Items, Node, Scalar, Table, may_refer
from .levels import Level

if TYPE_CHECKING:
    from .keyset import KeySet

# A key with one of these problems is not read by the framework at all.
_UNREAD = ("unknown-key", "setting-ignored")


def literal_references(keys: KeySet, tree: Table, root: Level, known: Sequence[Problem]) -> Iterator[Problem]:
    """Yield a problem for each such value, unless one of the `known` problems already refuses it or its section.

    The message quotes nothing of the value, since the text around a reference, or its default, may be a secret.
    """
    for path, node in _references(tree, ()):
        places = {dotted(path[:length]) for length in range(1, len(path) + 1)}
        if any(one.path in places and (not one.warning or one.code in _UNREAD) for one in known):
            continue
        advice = "write the value itself"
        if variable := keys.secret_variables.get(_name_in_table(path, root)):
            advice = f"remove the key and set the variable {variable}, which {keys.title} reads"
        message = f"{keys.title} does not resolve ${{env:...}}, and takes this text as it is; {advice}"
        yield problem_at("misread-value", node.origin, path, message, severity=Severity.BLOCKS)


def _references(node: Node, path: KeyPath) -> Iterator[tuple[KeyPath, Scalar]]:
    if isinstance(node, Table):
        for key, value in node.entries.items():
            yield from _references(value, (*path, key))
    elif isinstance(node, Items):
        for index, item in enumerate(node.items):
            yield from _references(item, (*path, str(index)))
    elif may_refer(node) and node.origin.line and not isinstance(node, Argument):  # A script's words are the shell's.
        from ..sources.placeholders import PATTERN

        if any(match["variable"] for match in re.finditer(PATTERN, node.text)):
            yield path, node


def _name_in_table(path: KeyPath, root: Level) -> str:
    """Return a key's dotted path in the table's own spelling, without the positions in lists."""
    names = []
    for length, key in enumerate(path, 1):
        if is_index(key):
            continue
        match = root.follow(path[:length])
        if match is None:
            return ""
        names.append(match.name)
    return ".".join(names)
