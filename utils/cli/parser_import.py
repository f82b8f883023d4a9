"""Imports simple-parsing's parser without the rest of its package.

Its two `__init__` files also import hyper-parameter search and other helpers, which is a tenth of a small
program's start. Here they are put off until something else touches the package.
"""

from __future__ import annotations

import _thread
import functools
import gc
import importlib
import importlib.util
import sys
from types import ModuleType
from typing import Any

_PACKAGES = ("simple_parsing", "simple_parsing.helpers")
_PARSER = "simple_parsing.parsing"


@functools.cache
def parsing_module() -> ModuleType:
    """The module that has simple-parsing's `ArgumentParser` and `SimpleHelpFormatter`."""
    threading = sys.modules.get("threading")
    if _PACKAGES[0] in sys.modules or (threading and threading.active_count() > 1):  # It could see a half-made package.
        return importlib.import_module(_PARSER)
    was_collecting = gc.isenabled()
    gc.disable()  # An import makes many objects and no garbage.
    try:
        return _import_alone()
    except (ImportError, AttributeError):  # A release that is laid out in another way.
        for name in [name for name in sys.modules if name.partition(".")[0] == _PACKAGES[0]]:
            del sys.modules[name]
        return importlib.import_module(_PARSER)
    finally:
        if was_collecting:
            gc.enable()


def _import_alone() -> ModuleType:
    packages: list[ModuleType] = []
    for name in _PACKAGES:
        spec = importlib.util.find_spec(name)
        if spec is None:
            raise ImportError(name)
        packages.append(sys.modules.setdefault(name, importlib.util.module_from_spec(spec)))
    vars(packages[0])["helpers"] = packages[1]
    module = importlib.import_module(_PARSER)
    _finish_on_first_use(packages)
    return module


def _finish_on_first_use(packages: list[ModuleType]) -> None:
    """Run both `__init__` files together, the inner one first.

    importlib's LazyLoader would run whichever is touched first, and the outer one would then import from a half-run
    inner one.
    """
    lock, waiting = _thread.RLock(), list(packages)

    class Unfinished(ModuleType):
        def __getattribute__(self, name: str) -> Any:
            with lock:
                started, waiting[:] = waiting[::-1], []
                for package in started:
                    package.__spec__.loader.exec_module(package)  # type: ignore[union-attr]
                for package in started:
                    package.__class__ = ModuleType
            return ModuleType.__getattribute__(self, name)

    for package in packages:
        package.__class__ = Unfinished
