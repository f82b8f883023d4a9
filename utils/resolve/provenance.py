"""Remembers how each live config was made, beside the object and not in it, so that the object stays ordinary."""

from __future__ import annotations

import weakref
from collections import deque
from typing import Any

from .result import Trees

_known: dict[int, tuple[weakref.ref[Any], Trees]] = {}
# An instance with slots cannot be watched for its end, so only the latest few are remembered.
_slotted: deque[tuple[Any, Trees]] = deque(maxlen=16)


def remember(config: Any, trees: Trees) -> None:
    key, known = id(config), _known
    try:
        known[key] = (weakref.ref(config, lambda _: known.pop(key, None)), trees)
    except TypeError:
        _slotted.append((config, trees))


def recall(config: Any) -> Trees | None:
    if id(config) in _known:
        return _known[id(config)][1]
    return next((trees for known, trees in list(_slotted) if known is config), None)
