"""The files that a folder stands for."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..systems.registry import suffixes


def files_below(folder: str) -> Iterator[str]:
    """Yield the config files and scripts below a folder, and then any folders there that cannot be listed."""
    known = suffixes()
    unreadable: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=unreadable.append):
        folders[:] = sorted(inner for inner in folders if not inner.startswith("."))
        files = [file for file in sorted(files) if file.lower().endswith(known) and not file.startswith(".")]
        if "config.json" in files:  # In a model's folder, the other JSON files are its tokenizer and its index.
            files = [file for file in files if file == "config.json" or not file.endswith(".json")]
        for file in files:
            yield os.path.normpath(os.path.join(parent, file))
    for error in unreadable:
        yield error.filename
