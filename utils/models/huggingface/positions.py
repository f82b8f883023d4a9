"""Rotary positions and the length that they reach, as transformers 4 and 5 write them."""

from __future__ import annotations

from ...problems import Problem, Severity, printable, problem_at
from ...resolve.objects import node_of
from ...sources.nodes import QUOTED, Node, Scalar, Table
from .view import View, plain, unusable, value_of

_BASE = "attention.rotary_positional_embeddings_base"
_LENGTHS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "model_max_length")
# Their factor is already in max_position_embeddings.
_SCALED_ALREADY = (None, "default", "mrope", "llama3", "longrope", "su")
_LARGEST = 10**18


def rope_table(view: View) -> Table | None:
    """Where each kind of layer has its own, that of the layers which attend to all tokens."""
    for name in ("rope_scaling", "rope_parameters"):
        if isinstance(table := view.node(name), Table) and table.entries:
            kinds = {kind: inner for kind, inner in table.entries.items() if isinstance(inner, Table)}
            return kinds.get("full_attention") or kinds.get("main") or next(iter(kinds.values()), table)
    return None


def scaling_of(rope: Table) -> object:
    return value_of(rope, "rope_type") or value_of(rope, "type")


def _setting(view: View, *names: str) -> tuple[str, Node] | None:
    """The first of some names that has a value, in the rope's own section or else beside it."""
    for table in (rope_table(view), view.table):
        for name in names:
            if table and name in table.entries and plain(table.entries[name]) is not None:
                return name, table.entries[name]
    return None


def _number(view: View, problems: list[Problem], most: float, *names: str) -> Node | None:
    """One that cannot be used is reported."""
    found = _setting(view, *names)
    if found is None:
        return None
    name, node = found
    value = plain(node)
    if type(value) in (int, float) and 0 < value <= most:
        return node
    wanted = "a number above 0" if most == _LARGEST else f"a number above 0 and at most {most}"
    problems.append(unusable(node.origin, name, f"must be {wanted}, not {printable(str(value))}, and is left out"))
    return None


def rotary_base(view: View, problems: list[Problem]) -> Node | None:
    """None if the file has none that can be used, and its type has no default."""
    names = ("rope_theta", "rotary_emb_base")
    found = _setting(view, *names)
    if found and isinstance(found[1], Scalar) and found[1].style == QUOTED and isinstance(plain(found[1]), str):
        return found[1]  # The field refuses it.
    if node := _number(view, problems, _LARGEST, *names):
        return node
    if not found and "rope_theta" in view.facts.rotation:
        return node_of(view.facts.rotation["rope_theta"], view.implied)
    return None


def rotary_entries(view: View, head_dim: int | None, problems: list[Problem]) -> dict[str, Node]:
    """`head_dim` is None where no share of a head is rotated."""
    entries = {"attention.rotary_dim": _rotary_dim(view, head_dim, problems)}
    if base := rotary_base(view, problems):
        value = plain(base)
        if isinstance(value, str):
            entries[_BASE] = base
        else:
            entries[_BASE] = node_of(max(round(value), 1), base.origin)
        if isinstance(value, float) and value % 1:
            message = f"{value} is not a whole number, so model.{_BASE} is {plain(entries[_BASE])}"
            problems.append(
                problem_at(
                    "unusable-value", base.origin, (), message, fields=("rope_theta",), severity=Severity.WARNING
                )
            )
    return entries


def _rotary_dim(view: View, head_dim: int | None, problems: list[Problem]) -> Node:
    if "rotary_dim" in view.defaults:
        return view.node("rotary_dim") or view.copy("rotary_dim")
    node = _number(view, problems, 1, "partial_rotary_factor", "rotary_pct")
    node = node or node_of(view.facts.rotation.get("partial_rotary_factor", 1), view.implied)
    if head_dim is None or plain(node) == 1:
        return node_of(None, node.origin)
    return node_of(int(head_dim * plain(node)), node.origin)


def longest_sequence(view: View, problems: list[Problem]) -> Node:
    """Null if the file does not say."""
    name = next((name for name in _LENGTHS if view.node(name) and view.get(name) is not None), None)
    if name is None:
        return node_of(None, view.implied)
    length = view.get(name)
    if type(length) is not int or length > _LARGEST:
        problems.append(unusable(view.origin(name), name, f"must be a whole number, not {printable(str(length))}"))
    if type(length) is not int or not 0 < length <= _LARGEST:  # Files write 0 or -1 for no limit.
        return node_of(None, view.implied)
    return _scaled(view, length, problems) or view.copy(name)


def _scaled(view: View, length: int, problems: list[Problem]) -> Node | None:
    """The length that rope scaling reaches, if that is more."""
    rope = rope_table(view)
    if rope is None or "factor" not in rope.entries:
        return None
    # Gemma's files give the length after scaling, and not the one before.
    if scaling_of(rope) in _SCALED_ALREADY or str(view.get("model_type")).startswith("gemma"):
        return None
    factor = _number(view, problems, _LARGEST, "factor")
    original = _number(view, problems, _LARGEST, "original_max_position_embeddings")
    if factor is None:
        return None
    scaled = int(plain(factor) * (plain(original) if original else length))
    return node_of(scaled, factor.origin) if scaled > length else None
