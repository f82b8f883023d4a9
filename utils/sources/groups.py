"""Config groups: in a program's config folder, `model/big.yaml` is the option `big` of the field `model`."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..problems import KeyPath, Origin, closest, printable, refusal
from ..schema.paths import all_fields, follow
from ..schema.sections import Section
from ..schema.types import Type
from .files import SUFFIXES

_MOST_LISTED = 12


class Groups:
    """The folder that holds the groups of a schema.

    A folder in it that is named after no field, such as `experiment`, is an *overlay group*: its files start at the
    root. If the folder `is_guessed`, the program may not use it, so a variant's name wins over a file of that name.
    """

    def __init__(self, folder: str, root: Section, *, is_guessed: bool = False) -> None:
        self.folder = folder
        self.root = root
        self.is_guessed = is_guessed
        self._options: dict[KeyPath, dict[str, str]] = {}

    def options(self, path: KeyPath) -> dict[str, str]:
        """Return the files of the group at a path by their names. It is empty where there is no such group."""
        if path not in self._options:
            is_a_folder = all(part.strip(".") and os.sep not in part and "\0" not in part for part in path)
            self._options[path] = dict(self._files_in(path, "")) if path and is_a_folder else {}
        return self._options[path]

    def _files_in(self, path: KeyPath, prefix: str) -> Iterator[tuple[str, str]]:
        """A folder in a group holds more options, as `llama/7b`, unless it is the group of an inner field."""
        folder = os.path.normpath(os.path.join(self.folder, *path, prefix))
        try:
            names = sorted((name for name in os.listdir(folder) if not name.startswith(".")), key=_stem)
        except OSError:
            return
        for name in names:
            file = os.path.join(folder, name)
            if name.lower().endswith(SUFFIXES):
                yield prefix + _stem(name), file
            elif self.is_guessed or os.path.islink(file):  # It may hold a data set, or itself.
                continue
            elif os.path.isdir(file) and (prefix or not self.is_group((*path, name))):
                yield from self._files_in(path, f"{prefix}{name}/")

    def use_file(self, path: KeyPath, option: str, name: str) -> None:
        """Read an option under the name by which the user has called its file."""
        self.options(path)[option] = name

    def is_group(self, path: KeyPath) -> bool:
        """Return whether a path leads to a field whose value a file can hold."""
        target = follow(self.root.type, path)
        return target is not None and target.field is not None and takes_options(target.type)

    def is_overlay(self, name: str) -> bool:
        if self.is_guessed or self.root.knows(self.root.key(name)) or not self.options((name,)):
            return False
        return not any(field.name == name and takes_options(field.type) for _, field, _ in all_fields(self.root))

    def overlays(self) -> list[str]:
        return [name for name in sorted(os.listdir(self.folder)) if self.is_overlay(name)]

    def file(self, name: str) -> str | None:
        """Return the file that a name stands for in the folder, with its suffix or without."""
        path = os.path.join(self.folder, name)
        return next((path + suffix for suffix in ("", *SUFFIXES) if os.path.isfile(path + suffix)), None)

    def place_of(self, file: str) -> tuple[KeyPath, str] | None:
        """Return the group that a file belongs to, and its name there."""
        parts = os.path.relpath(os.path.realpath(file), os.path.realpath(self.folder)).split(os.sep)
        for length in range(len(parts) - 1, 0, -1) if parts[0] != os.pardir else ():
            path = tuple(parts[:length])
            if self.is_group(path) or (length == 1 and self.is_overlay(path[0])):
                return path, _stem("/".join(parts[length:]))
        return None

    def not_an_option(self, name: str, path: KeyPath) -> str:
        """Return the message for a name that a group does not have."""
        names = list(self.options(path))
        listed = ", ".join(names[:_MOST_LISTED]) + (", ..." if len(names) > _MOST_LISTED else "")
        near = closest(name, names, 0.6)  # The names are few and often short.
        hint = f"; did you mean {near}?" if near else f"; it has {listed}"
        folder = os.path.normpath(os.path.join(self.folder, *path))
        return f'"{printable(name)}" is not in {printable(folder, 200)}{os.sep}{hint}'


def takes_options(type_: Type) -> bool:
    return bool(type_.sections or type_.only("dict"))


def _stem(name: str) -> str:
    return os.path.splitext(name)[0]


def config_folder(given: str | os.PathLike[str], program: str | None) -> str:
    """Return the folder as messages will call it. A relative one that is not here is looked for beside the program."""
    folder = os.path.expanduser(os.fspath(given))
    if not os.path.isdir(folder) and program:
        folder = os.path.join(os.path.dirname(program), folder)
    if not os.path.isdir(folder):
        raise refusal("unreadable-file", f"{printable(os.fspath(given), 200)}: no such folder", Origin("config_dir"))
    relative = os.path.relpath(folder)
    return folder if relative.startswith(os.pardir) else relative
