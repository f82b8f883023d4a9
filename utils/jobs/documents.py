"""A config file that a script writes with a here-document, as a layer with the script's own lines."""

from __future__ import annotations

import re

from ..keytables.reading import node_of_json
from ..problems import Origin
from ..sources.nodes import PLAIN, Items, Node, Scalar, Table, Unknown
from ..sources.stack import Stack
from ..sources.yaml_reader import read_yaml
from .shell.text import Piece, Text

# While the text is parsed, a name with this start and a number stands in for each part that is unknown.
_GAP = "runcard_unknown_"
_NUMBERED_GAP = re.compile(rf"{_GAP}(\d{{1,9}})_")


def add_document(text: Text, name: str, stack: Stack) -> None:
    """`name` is the path that the script writes to, which may end in a variable."""
    gaps: list[Piece] = []
    source = ""
    for piece in text:
        if piece.cause:
            source += f"{_GAP}{len(gaps)}_"
            gaps.append(piece)
        else:
            source += piece.text
    is_json = name.endswith(".json") or (source.lstrip().startswith("{") and not name.endswith((".yaml", ".yml")))
    origin = Origin(text[0].origin.source, text[0].origin.line)
    document = read_yaml("\n" * (origin.line - 1) + source, origin, stack.budget, is_json=is_json)
    stack.problems += [duplicate.problem for duplicate in document.duplicates]
    layer: Node = Table({}, origin)
    if isinstance(document.root, Table):
        layer = _restored(document.root, gaps, is_json=is_json)
    assert isinstance(layer, Table)
    stack.layers.append(layer)


def _restored(node: Node, gaps: list[Piece], *, is_json: bool) -> Node:
    """Return a node in which each value that holds a gap is unknown."""
    if isinstance(node, Table):
        return Table({key: _restored(inner, gaps, is_json=is_json) for key, inner in node.entries.items()}, node.origin)
    if isinstance(node, Items):
        return Items([_restored(item, gaps, is_json=is_json) for item in node.items], node.origin)
    held = {found[0]: gaps[int(found[1])] for found in _NUMBERED_GAP.finditer(node.text) if int(found[1]) < len(gaps)}
    if held:
        text = node.text
        for stand_in, piece in held.items():
            text = text.replace(stand_in, piece.text)
        return Unknown(text, node.origin, next(iter(held.values())).cause)
    if is_json and node.style == PLAIN:
        return _as_json_reads(node)
    return node


def _as_json_reads(node: Scalar) -> Node:
    """A value is otherwise read by the suffix of the file that holds it, which here is the script."""
    import json

    try:
        return node_of_json(json.loads(node.text), node.origin)
    except ValueError:
        return node
