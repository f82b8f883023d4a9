"""From the name that a user gives to the file that it stands for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from ..problems import Origin, closest, printable, refusal
from .text import STANDARD_INPUT

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def bundled_folder() -> str:
    """The bundled configs: inside the package once installed, beside it in a checkout."""
    inside = os.path.join(_PACKAGE, "configs")
    if os.path.isdir(inside):
        return inside
    return os.path.join(os.path.dirname(_PACKAGE), "configs")


def _folders(has_examples: bool) -> list[str]:
    if has_examples:
        return ["configs", bundled_folder()]
    return ["configs"]


def find(name: str, *, has_examples: bool = True) -> str | None:
    """A name as given, else in ./configs/, else among the bundled configs."""
    if name == STANDARD_INPUT or os.path.exists(name):
        return name
    paths = [os.path.expanduser(name), *(os.path.join(folder, name) for folder in _folders(has_examples))]
    return next((path for path in paths if name and os.path.exists(path)), None)


def not_found(name: str, folders: Iterable[str]) -> str:
    """The end of a message about a missing file, with a neighbour that has nearly its name."""
    folders = list(folders)
    for path in (os.path.join(folder, name) for folder in folders):
        if os.path.islink(path):
            return f"is a link to {printable(os.readlink(path), 200)}, which is not there"
    if similar := similar_file(name, folders):
        return f"no such file; did you mean {similar}?"
    return "no such file"


def similar_file(name: str, folders: Iterable[str]) -> str | None:
    """Return the name of a file in one of the folders that is nearly that of a missing one."""
    parent, base = os.path.split(name)
    neighbours: list[str] = []
    for folder in folders:
        try:
            neighbours += os.listdir(os.path.join(folder, parent) or ".")[:2000]
        except (OSError, ValueError):
            continue
    stem = os.path.splitext(base)[0]  # A shared suffix does not make two names alike.
    if len(stem) > 2:  # In a shorter one, a single slip changes too much to go by.
        neighbours = [one for one in neighbours if closest(stem, [os.path.splitext(one)[0]], 0.6)]
    similar = closest(base, [one for one in neighbours if one != base])
    return os.path.join(parent, similar) if similar else None


def locate(name: str, *, has_examples: bool = True) -> tuple[str, str]:
    """The file that a name stands for, and what messages call it. A model stands for its config.json."""
    if name.startswith("hf://"):
        from .hub import download_config

        return download_config(name), name
    path = find(name, has_examples=has_examples)
    if path is None:
        message = not_found(name, ["", *_folders(has_examples)])
        if _may_be_a_model(name):
            message += f"; for a model on the Hugging Face Hub, write hf://{name}"
        raise refusal("unreadable-file", message, Origin(printable(name, 300) or '""'))
    return in_folder(path, "<stdin>" if path == STANDARD_INPUT else name)


def _may_be_a_model(name: str) -> bool:
    """`org/name`, without a file's suffix. Models' names often hold a dot, as in `Qwen3-0.6B`."""
    return bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", name, re.ASCII)) and not re.search(r"\.[a-z]+$", name)


def in_folder(path: str, name: str) -> tuple[str, str]:
    if path == STANDARD_INPUT or not os.path.isdir(path):
        return path, name
    if not os.path.isfile(os.path.join(path, "config.json")):
        raise refusal("unreadable-file", "is a folder, and has no config.json", Origin(name))
    return os.path.join(path, "config.json"), os.path.join(name, "config.json")
