"""In a checkout this package can also be imported as `utils`. Its modules must then be the same objects."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import sys
from types import ModuleType
from typing import Any


class SameModules:
    """An import finder that gives `runcard.x` for `utils.x`, while `utils` is this package."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if not name.startswith("utils.") or sys.modules.get("utils") is not sys.modules["runcard"]:
            return None
        if importlib.util.find_spec(_own_name(name)) is None:
            return None
        return importlib.machinery.ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(_own_name(module.__name__))


def _own_name(name: str) -> str:
    return "runcard" + name.removeprefix("utils")
