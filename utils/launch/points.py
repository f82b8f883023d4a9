"""The config of one point of a sweep as a task: with an output folder of its own, and with its fingerprint."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

from ..jobs.loading import Loader
from ..problems import Origin
from ..resolve.inputs import plain_data
from ..resolve.lookup import reach
from ..resolve.readable import readable
from ..resolve.result import Resolved
from ..sources.flags import FlagNames
from ..sources.nodes import QUOTED, Expanded, layers_of
from ..systems.base import System

_OUTPUT_FIELDS = ("output_dir", "out_dir")


def output_path(system: System) -> str:
    """Return the path of the field of a class that names the folder which a run writes to, or an empty string."""
    if system.has_key_tables:
        return ""
    names = FlagNames(system.schema())
    for name in _OUTPUT_FIELDS:
        targets = names.match(f"--{name}")
        if len(targets) == 1 and targets[0].field and targets[0].type.takes_text:
            return ".".join(targets[0].path)
    return ""


def with_own_output(loader: Loader, config: Any, point: str, sweep_folder: str) -> Loader:
    """Return a loader whose output folder is one of the point's name, inside the one that the config names."""
    path = output_path(loader.system)
    parent, left = reach(config, path)
    if not path or left:
        return loader
    own = os.path.join(os.fspath(parent or sweep_folder), point)
    return loader.with_layers(layers_of([(path, Expanded(own, QUOTED, Origin("launch")))]))


def left_behind(before: Any, after: Any, path: str) -> list[str]:
    """Return the keys that lead into the output folder as it was, and have not followed it to the point's own."""
    parent, own = reach(before, path)[0], reach(after, path)[0]
    if not path or not parent or not own or os.path.normpath(parent) == os.curdir:
        return []
    inside = os.path.join(os.fspath(parent), "")
    texts = _texts_in(readable(after), "")
    return [key for key, text in texts if text.startswith(inside) and not text.startswith(os.fspath(own))]


def _texts_in(data: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(data, str):
        yield path.removeprefix("."), data
    elif isinstance(data, dict):
        for key, item in data.items():
            yield from _texts_in(item, f"{path}.{key}")


def fingerprint(loader: Loader, resolved: Resolved, words: Sequence[str]) -> str:
    """Return a hash of what the files and flags set, and of the program's words.

    The config's own values would not do, since a hook may put the time or a random name among them.
    """
    layers = [plain_data(layer) for layer in loader.stack.layers]
    history = [(path, plain_data(node)) for path, node in resolved.trees.history]  # It has the groups' files too.
    return hashlib.sha256(repr((layers, history, list(words))).encode("utf-8", "backslashreplace")).hexdigest()
