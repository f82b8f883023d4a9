"""The bundled systems, and what can be known of them without importing any.

Each has a text file `NAME.system` in its folder, whose entries are the fields of `Bundled` with a colon and words.
The entry `lookalike` has a line for each of its parts.
"""

from __future__ import annotations

import functools
import os
import re

from ..records import Record

_SUFFIX = ".system"


class Bundled(Record):
    name: str
    folder: str
    object: str  # The name of its System in the folder's system.py.
    rank: int  # Of two systems that fit a file equally well, the lower wins. The lowest is the default.
    packages: list[str]  # Those whose key tables lie in its folder.
    other_names: list[str]  # For the first of those packages.
    signs: frozenset[str]  # The keys, and the suffixes as `*.suffix`, that speak for it.
    has_distinctive_signs: bool  # Few other programs use those keys, so each of them counts double.
    # Another kind of file of the same framework, which the system does not read: what a message calls it, and then
    # groups of top-level keys. Such a file has a key of each group.
    lookalike: tuple[str, ...]

    def module(self, name: str) -> str:
        """Return the importable name of a module in its folder."""
        return f"{__package__}.{os.path.basename(self.folder)}.{name}"


@functools.cache
def bundled_systems() -> dict[str, Bundled]:
    """Return the bundled systems by their names, in the order of their ranks."""
    folders = [entry.path for entry in os.scandir(os.path.dirname(__file__)) if entry.is_dir() and entry.name[0] != "_"]
    found = [_read(folder, file) for folder in folders for file in os.listdir(folder) if file.endswith(_SUFFIX)]
    return {system.name: system for system in sorted(found, key=lambda system: system.rank)}


def _read(folder: str, file_name: str) -> Bundled:
    with open(os.path.join(folder, file_name), encoding="utf-8") as file:
        parts = re.split(r"(?m)^(\w+):", file.read())
    texts = dict(zip(parts[1::2], parts[2::2], strict=True))
    entries = {name: text.split() for name, text in texts.items()}
    return Bundled(
        name=file_name.removesuffix(_SUFFIX),
        folder=folder,
        object=entries["object"][0],
        rank=int(entries["rank"][0]),
        packages=entries.get("packages", []),
        other_names=entries.get("other_names", []),
        signs=frozenset(entries["signs"]),
        has_distinctive_signs=entries.get("has_distinctive_signs") == ["yes"],
        lookalike=tuple(texts.get("lookalike", "").strip().splitlines()),
    )


@functools.cache
def bundled_packages() -> dict[str, Bundled]:
    """Return each package that has a key table, with the system in whose folder that lies."""
    return {package: system for system in bundled_systems().values() for package in system.packages}


def systems_with_tables() -> list[str]:
    return [name for name, system in bundled_systems().items() if system.packages]


def default_system() -> str:
    return next(iter(bundled_systems()))


def signs_of(name: str) -> frozenset[str]:
    return bundled_systems()[name].signs


@functools.cache
def own_formats() -> list[str]:
    """Return the file formats that belong to one system, by their suffix without its dot."""
    signs = (sign for system in bundled_systems().values() for sign in system.signs)
    return sorted(sign.removeprefix("*.") for sign in signs if sign.startswith("*."))
