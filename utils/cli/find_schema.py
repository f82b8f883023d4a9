"""From `--schema` to a dataclass."""

from __future__ import annotations

import dataclasses
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any

from ..problems import ConfigError, Origin, Problem, did_you_mean
from ..schema.sections import Section, section_of
from ..sources.locate import not_found
from ..systems import SYSTEMS, system_class

_PACKAGE = __name__.rpartition(".cli.")[0]
_GRAPHCORE = "utils.simple_parsing_tools"


def find_schema(name: str) -> Section:
    """`file.py:Class`, `module:Class`, or the name of a system."""
    if name in SYSTEMS:
        return section_of(system_class(name))
    where, colon, class_name = name.rpartition(":")
    if not colon or not where:
        hint = did_you_mean(name, SYSTEMS) or f"; use file.py:Class, module:Class or one of {', '.join(SYSTEMS)}"
        raise _refused(f'"{name}" is not a schema{hint}')
    found: Any = _import(where)
    for part in class_name.split("."):
        if not hasattr(found, part):
            known = [
                key for key, value in vars(found).items() if isinstance(value, type) and dataclasses.is_dataclass(value)
            ]
            raise _refused(f"{where} has no class {class_name}; its dataclasses are: {', '.join(known) or 'none'}")
        found = getattr(found, part)
    return section_of(found)


def _refused(message: str) -> ConfigError:
    return ConfigError(Problem(message, origin=Origin("--schema")))


def _import(where: str) -> ModuleType:
    is_file = where.endswith(".py") or os.sep in where or os.path.isfile(where)
    if is_file and not os.path.isfile(where):
        raise _refused(f"{where}: {not_found(where, [''])}")
    # The schema's neighbours come first, as they would for a script.
    if is_file:
        sys.path.insert(0, os.path.dirname(os.path.abspath(where)))
    in_checkout = os.path.realpath("utils") == os.path.realpath(sys.modules[_PACKAGE].__path__[0])
    sys.path.insert(len(sys.path) if in_checkout else int(is_file), os.getcwd())
    sys.meta_path.append(_GraphcoreFallback())
    try:
        return _import_file(where) if is_file else importlib.import_module(where)
    except (Exception, SystemExit) as error:
        import traceback

        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == os.path.abspath(where)]
        place = f"{where}:{lines[-1]}" if lines else where
        raise _refused(f"{place} could not be imported: {type(error).__name__}: {error}") from None


def _import_file(path: str) -> ModuleType:
    name = os.path.splitext(os.path.basename(path))[0].replace(".", "_")
    path = os.path.abspath(path)
    if getattr(sys.modules.get(name), "__file__", None) == path:
        return sys.modules[name]
    while name in sys.modules or name in sys.stdlib_module_names:
        name += "_"
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


class _GraphcoreFallback:
    """The last import finder: a schema that imports Graphcore's module and has no such file gets ours."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if name not in ("utils", _GRAPHCORE):
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=name == "utils")  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ == _GRAPHCORE:
            sys.modules[_GRAPHCORE] = importlib.import_module(f"{_PACKAGE}.simple_parsing_tools")
