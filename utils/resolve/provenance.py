"""Remembers how each live config was made, beside the object and not in it, so that the object stays ordinary."""

from __future__ import annotations

import weakref
from collections import deque
from typing import Any

from .merge import Merger

_trees: dict[int, tuple[weakref.ref[Any], Merger]] = {}
# An instance with slots cannot be watched for its end, so only the latest few are remembered.
_slotted: deque[tuple[Any, Merger]] = deque(maxlen=16)


def remember(config: Any, merger: Merger) -> None:
    key, trees = id(config), _trees
    try:
        trees[key] = (weakref.ref(config, lambda _: trees.pop(key, None)), merger)
    except TypeError:
        _slotted.append((config, merger))


def recall(config: Any) -> Merger | None:
    if id(config) in _trees:
        return _trees[id(config)][1]
    return next((merger for known, merger in list(_slotted) if known is config), None)
