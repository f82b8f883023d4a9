"""Finding a file by a relative name, in some folders and in the Python packages on the path. Nothing is imported."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
from collections.abc import Iterable, Iterator


def places_of(name: str, folders: Iterable[str]) -> Iterator[str]:
    """Each file of this name: as it is given, and then under each folder. Each path is also tried as a package's."""
    for folder in ("",) if os.path.isabs(name) else ("", *folders):
        path = os.path.join(folder, name)
        if os.path.isfile(path):
            yield path
        package = package_folder(os.path.dirname(path).replace("/", "."))
        if package and os.path.isfile(inside := os.path.join(package, os.path.basename(path))):
            yield inside


def package_folder(dotted: str) -> str | None:
    """The folder of a package's `__init__.py`, or of a module."""
    first, *rest = dotted.split(".")
    if not all((first, *rest)):
        return None
    try:
        spec = importlib.util.find_spec(first)  # For a dotted name, this would import the parents.
        for part in rest:
            locations = list(spec.submodule_search_locations or ()) if spec else []
            spec = importlib.machinery.PathFinder.find_spec(part, locations)
    except (ImportError, ValueError):
        return None
    if spec and spec.origin and spec.has_location:
        return os.path.dirname(spec.origin)
    return None


def package_parent(name: str) -> list[str]:
    """The folder that holds a top-level package, if that is on the path."""
    folder = package_folder(name)
    return [os.path.dirname(folder)] if folder else []
