"""Which of our tensors a list of modules means, as in `modules_to_not_convert` or `ignore`.

Such a list has a checkpoint's own names, whole or in part, with `*` or as regular expressions after `re:`. Ours are
Llama's, so each is tried in the other spellings that families have.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterable

from ...problems import printable
from ..options import UnusableError

_QKV = ("qkv_proj", "query_key_value", "c_attn", "Wqkv")
_SPELLINGS = {
    "self_attn": ("attn", "attention", "self_attention", "mixer"),
    "mlp": ("block_sparse_moe", "feed_forward", "ffn", "mixer"),
    "mamba": ("mixer",),
    "experts": ("experts.0",),
    "shared_expert": ("shared_experts", "shared_mlp"),
    "q_proj": _QKV,
    "k_proj": _QKV,
    "v_proj": _QKV,
    "o_proj": ("out_proj", "dense"),
    "gate_proj": ("gate_up_proj", "w1"),
    "up_proj": ("gate_up_proj", "w3", "fc1", "c_fc", "dense_h_to_4h"),
    "down_proj": ("w2", "fc2", "dense_4h_to_h"),
    "in_proj_qkv": ("in_proj_qkvz",),
    "in_proj_z": ("in_proj_qkvz",),
    "in_proj_a": ("in_proj_ba",),
    "in_proj_b": ("in_proj_ba",),
    "lm_head": ("embed_out",),
}
_ROOTS = ("model.", "model.language_model.", "language_model.model.", "backbone.", "", "language_model.")
_IN_LAYER = re.compile(
    r"(?:(?:model|language_model|transformer|backbone|gpt_neox|decoder)\.)*(?:(?:layers|h)\.(\d{1,9}|\*)(?:\.|$))?"
)
_TOWER = re.compile("visual|vision|audio|projector|connector")
# A regular expression from a file could take for ever. These are the shapes that can, and no published list has them.
_REPEATED_GROUP = re.compile(r"(?<!\\)\)[*+{]")
_MOST_REPEATS, _MOST_GROUPS = 5, 8


@functools.cache
def _spellings(name: str) -> list[str]:
    parts = [(part, *_SPELLINGS.get(part, ())) for part in name.split(".")]
    return [".".join(chosen) for chosen in itertools.product(*parts)]


@functools.cache
def _pieces(name: str) -> set[str]:
    """Every run of a name's parts. The empty one stands for a whole layer."""
    pieces = set()
    for parts in (spelling.split(".") for spelling in _spellings(name)):
        pieces |= {".".join(parts[start:stop]) for start in range(len(parts)) for stop in range(start, len(parts) + 1)}
    return pieces


class Modules:
    """A selection. A tower is selected whole, as soon as one entry names any part of it."""

    def __init__(self, entries: Iterable[str], path: str) -> None:
        self.has_tower = False
        self.names: set[tuple[int | None, str]] = set()  # Each with its layer, if it is meant for one alone.
        self.expressions: list[re.Pattern[str]] = []
        for entry in entries:
            self._add(entry, path)

    def _add(self, entry: str, path: str) -> None:
        if _TOWER.search(entry):
            self.has_tower = True
        if entry.startswith("re:"):
            self.expressions.append(_compiled(entry.removeprefix("re:"), path))
            return
        start = _IN_LAYER.match(entry)
        assert start  # It may be empty.
        layer = int(start[1]) if start[1] and start[1] != "*" else None
        # A `*` at either end of whole names adds nothing, since a part of a name is enough.
        rest = re.sub(r"^\*\.?|(?<!\d)\*$", "", entry[start.end() :]).strip(".")
        if "*" in rest or (layer is None and not rest):
            self.expressions.append(_compiled(re.escape(entry).replace(r"\*", ".*") + "$", path))
        else:
            self.names.add((layer, rest))

    def __call__(self, name: str, layer: int | None) -> bool:
        if name.startswith("visual."):
            return self.has_tower
        if any((None, piece) in self.names or (layer, piece) in self.names for piece in _pieces(name)):
            return True
        place = "" if layer is None else f"layers.{layer}."
        whole_names = (root + place + spelling for root in _ROOTS for spelling in _spellings(name))
        return bool(self.expressions) and any(found.match(whole) for whole in whole_names for found in self.expressions)


def _compiled(expression: str, path: str) -> re.Pattern[str]:
    branches = [expression] if "(" in expression else expression.split("|")
    repeats = max(len(re.findall(r"(?<![\\(])[*+?{]", branch)) for branch in branches)
    if _REPEATED_GROUP.search(expression) or repeats > _MOST_REPEATS or expression.count("(") > _MOST_GROUPS:
        raise UnusableError(path, f'"{printable(expression)}" is too intricate to be matched safely')
    try:
        return re.compile(expression)
    except re.error as error:
        raise UnusableError(path, f'"{printable(expression)}" is no regular expression: {error}') from None
