"""Config groups for a command, which may not know the program's config folder, and may be given a group's own file."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from ..problems import KeyPath, Origin
from ..schema.paths import follow
from ..schema.sections import Section
from ..sources.groups import Groups
from ..sources.nodes import QUOTED, Scalar, Table, layers_of
from ..sources.presets import EXTENDS
from ..sources.stack import Stack

_USUAL_FOLDERS = ("configs", "conf")
_DEEPEST_GROUP = 3


def guessed_groups(names: Sequence[str], root: Section) -> Groups | None:
    """Return the nearest folder around some files that has a folder of files named after one of the root's sections."""
    for folder in dict.fromkeys([*_folders_around(names), *_USUAL_FOLDERS]):
        groups = Groups(folder, root, is_guessed=True)
        if any(groups.is_group((name,)) and groups.options((name,)) for name in root.key_names()):
            return groups
    return None


def _folders_around(names: Sequence[str]) -> Iterator[str]:
    for name in reversed(names):
        folder = name
        for _ in range(_DEEPEST_GROUP + 1):
            folder = os.path.dirname(folder)
            yield folder or os.curdir


def add_in_its_place(stack: Stack, name: str, written: Table) -> KeyPath | None:
    """If a file is an option of a group, choose it and return the group's path."""
    groups = stack.groups
    place = groups and groups.place_of(name)
    if not groups or not place or (groups.is_guessed and _starts_at_the_root(written, groups.root, place[0])):
        return None
    path, option = place
    stack.groups = Groups(groups.folder, groups.root)
    stack.groups.use_file(path, option, name)
    stack.layers += layers_of([(".".join(path), Scalar(option, QUOTED, Origin(name)))])
    return path


def _starts_at_the_root(file: Table, root: Section, path: KeyPath) -> bool:
    """A folder may be named after a section and still hold whole configs."""
    target = follow(root.type, path)
    keys = [key.partition(".")[0] for key in file.entries if key != EXTENDS]
    of_the_root = [key for key in keys if follow(root.type, [key])]
    of_the_section = [key for key in keys if target and target.type.sections and follow(root.type, [*path, key])]
    return len(of_the_root) > len(of_the_section)
