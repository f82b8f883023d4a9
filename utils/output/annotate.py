"""Additions to the lines of a printed YAML config: what is used in place of a null, and which values nobody set."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from ..problems import DEFAULT, Origin
from ..resolve.lookup import origin_of
from ..resolve.readable import inline
from ..sources.limits import Budget
from ..sources.nodes import Table
from ..sources.yaml_reader import read_yaml


def with_used_values(text: str, used: Mapping[str, object]) -> str:
    """Return a dump with a comment beside each null that stands for another value. Text is a remark."""
    lines = text.split("\n")
    for path, start, _ in _values_in(text):
        if path in used and lines[start].endswith(": null"):
            value = used[path]
            lines[start] += f"  # {value if isinstance(value, str) else inline(value)}"
    return "\n".join(lines)


def with_defaults_marked(text: str, written: Table, mark: Callable[[str], str]) -> str:
    """Return a dump in which `mark` has been applied to the lines of each value that no layer set."""
    lines = text.split("\n")
    for path, start, end in _values_in(text):
        if origin_of(written, path) is DEFAULT and not _names_a_chosen_variant(written, path):
            lines[start:end] = [line if line.startswith("#") or not line else mark(line) for line in lines[start:end]]
    return "\n".join(lines)


def _names_a_chosen_variant(written: Table, path: str) -> bool:
    section, _, key = path.rpartition(".")
    return key in ("type", "_type_") and origin_of(written, section) is not DEFAULT


def _values_in(text: str) -> list[tuple[str, int, int]]:
    """Return the path of each value, with the index of its first line and that of the next key."""
    root = read_yaml(text, Origin("dump", 1), Budget()).root
    keys = list(_keys_in(root, "")) if isinstance(root, Table) else []
    ends = [start for _, start, _ in keys[1:]] + [text.count("\n")]
    return [(path, start, end) for (path, start, is_value), end in zip(keys, ends, strict=False) if is_value]


def _keys_in(table: Table, prefix: str) -> Iterator[tuple[str, int, bool]]:
    for key, node in table.entries.items():
        has_keys = isinstance(node, Table) and bool(node.entries)
        yield prefix + key, node.origin.line - 1, not has_keys
        if isinstance(node, Table):
            yield from _keys_in(node, f"{prefix}{key}.")
