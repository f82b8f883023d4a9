"""From `--schema` to a system."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any

from ..problems import ConfigError, Origin, did_you_mean, refusal
from ..schema.adapters import adapter_for
from ..schema.sections import section_of, sections_in
from ..sources.command_line import ImportStop
from ..sources.locate import not_found
from ..systems.base import System
from ..systems.registry import as_schema, system_named, system_names, system_of
from .program_call import calls_in

_PACKAGE = __name__.rpartition(".project.")[0]
_GUARD = 'put the code that runs the program under `if __name__ == "__main__":`'
_GRAPHCORE = "utils.simple_parsing_tools"


def names_code(name: str) -> bool:
    """Return whether what `--schema` takes names a Python file or a module, and not only a system."""
    return ":" in name or any(piece.strip().endswith(".py") for piece in name.split(","))


def find_system(name: str, origin: Origin, folder: str) -> System:
    """`file.py`, `file.py:Class`, `module:A,B` or a system's name. Files and modules are looked for in `folder`."""
    names = system_names()
    if name in names:
        return system_named(name)
    pieces = [piece.strip() for piece in name.split(",")]
    if framework := next((piece for piece in pieces if _has_key_tables(piece)), None):
        return _with_script(framework, [piece for piece in pieces if piece != framework], origin, folder)
    if name.endswith(".py"):
        module = import_module(name, origin, folder)
        return _system_in(module, _only_schema(module, name, origin))
    where, colon, class_name = name.rpartition(":")
    if not colon or not where:
        hint = did_you_mean(name, names) or f"; use file.py:Class, module:Class or one of {', '.join(names)}"
        raise _refused(f'"{name}" is not a schema{hint}', origin)
    module = import_module(where, origin, folder)
    classes = tuple(_class_in(module, where, own.strip(), origin) for own in class_name.split(","))
    return _system_in(module, classes[0] if len(classes) == 1 else classes)


def commands_in(file: str, origin: Origin) -> list[System]:
    """Return a system for each sub-command of a script, or its one system."""
    module = import_module(file, origin)
    members = next((call.members for call in calls_in(module) if call.members), None)
    return [_system_in(module, schema) for schema in members or [_only_schema(module, file, origin)]]


def _system_in(module: ModuleType, schema: Any) -> System:
    """Return the system of a class or a function, with the config folder that its program gives it."""
    system = system_of(schema)
    system.schema()  # A class that is no schema is refused here, once, and not for each file.
    for call in calls_in(module):
        if call.is_for(schema) and (call.config_dir or call.default_config):
            return system.with_config_dir(call.config_dir, call.default_config, module.__file__)
    return system


def _has_key_tables(name: str) -> bool:
    return name in system_names() and system_named(name).has_key_tables


def _with_script(framework: str, pieces: list[str], origin: Origin, folder: str) -> System:
    """Each piece is `file.py`, for all its classes, or `file.py:Class`, or one more class of the same file."""
    from ..systems.tables.system import TableSystem

    classes, module, where = [], None, ""
    for piece in pieces:
        if ":" in piece or piece.endswith(".py"):
            where, _, piece = piece.rpartition(":") if not piece.endswith(".py") else (piece, "", "")
            module = import_module(where, origin, folder)
        if module is None:
            raise _refused(f'beside {framework}, "{piece}" is to be file.py, file.py:Class or module:Class', origin)
        names = [piece] if piece else _root_classes(module, where, origin)
        classes += [_class_in(module, where, name, origin) for name in names]
    system = system_named(framework)
    assert isinstance(system, TableSystem)
    return system.with_script(classes) if classes else system


def _only_schema(module: ModuleType, where: str, origin: Origin) -> Any:
    """Return the function that a file runs, else its one class that holds the others, else the one that it parses."""
    given = [call.schema for call in calls_in(module)]
    functions = [one for schema in given for one in (schema if isinstance(schema, list) else [schema])]
    functions = list(dict.fromkeys(one for one in functions if as_schema(one) is not one))
    if len(functions) == 1:
        return functions[0]
    if functions:
        names = [getattr(function, "__name__", "NAME") for function in functions]
        raise _refused(f"say which function of {where} it is: {' or '.join(f'{where}:{key}' for key in names)}", origin)
    parsed = list(dict.fromkeys(schema for schema in given if isinstance(schema, (type, tuple))))
    roots = _root_classes(module, where, origin, may_have_none=len(parsed) == 1)
    if len(roots) == 1:
        return getattr(module, roots[0])
    if len(parsed) == 1:
        return parsed[0]
    raise _refused(f"say which class of {where} it is: {' or '.join(f'{where}:{key}' for key in roots)}", origin)


def _root_classes(module: ModuleType, where: str, origin: Origin, *, may_have_none: bool = False) -> list[str]:
    """The names of the classes that a file defines, and that no other of its classes holds or extends."""
    own = {
        key: cls
        for key, cls in vars(module).items()
        if isinstance(cls, type) and cls.__module__ == module.__name__ and adapter_for(cls)
    }
    held = {
        inner.cls for cls in own.values() for inner in sections_in(section_of(cls).type, set()) if inner.cls is not cls
    }
    bases = {base for cls in own.values() for base in cls.__mro__[1:]}
    roots = [key for key, cls in own.items() if held.isdisjoint(cls.__mro__) and cls not in bases]
    if not own and not may_have_none:
        raise _refused(f"{where} defines no dataclass", origin)
    return roots or list(own)


def _class_in(module: ModuleType, where: str, name: str, origin: Origin) -> Any:
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            known = ", ".join(key for key, cls in vars(found).items() if isinstance(cls, type) and adapter_for(cls))
            functions = [key for key, value in vars(found).items() if as_schema(value) is not value]
            if hint := did_you_mean(part, functions):
                raise _refused(f"{where} has no function {name}{hint}", origin)
            raise _refused(f"{where} has no class {name}; its dataclasses are: {known or 'none'}", origin)
        found = getattr(found, part)
    return found


def _refused(message: str, origin: Origin) -> ConfigError:
    return refusal("bad-schema", message, origin)


def import_module(where: str, origin: Origin, folder: str = "") -> ModuleType:
    """A user's file or module, imported as it would be for a script beside it."""
    path = os.path.abspath(os.path.join(folder, where))
    is_file = where.endswith(".py") or os.sep in where or os.path.isfile(path)
    if is_file and not os.path.isfile(path):
        raise _refused(f"{where}: {not_found(where, [folder])}", origin)
    _add_to_path(os.path.abspath(folder))
    if is_file:
        _add_to_path(os.path.dirname(path), is_first=True)
    if not any(isinstance(finder, _GraphcoreFallback) for finder in sys.meta_path):
        sys.meta_path.append(_GraphcoreFallback())
    ImportStop.is_armed = True
    try:
        if is_file:
            return _import_file(path)
        return _import_module(where)
    except (Exception, SystemExit, ImportStop) as error:
        import traceback

        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        place = f"{where}:{lines[-1]}" if lines else where
        reason = f"{type(error).__name__}: {error}"
        if isinstance(error, SystemExit):
            reason += f"; {_GUARD}"
        elif isinstance(error, ImportStop):
            reason = f"a module that it imports reads the command line; {_GUARD}"
        raise _refused(f"{place} could not be imported: {reason}", origin) from None
    finally:
        ImportStop.is_armed = False


def _add_to_path(folder: str, *, is_first: bool = False) -> None:
    """runcard's own checkout comes last, so that its utils/ does not shadow a user's."""
    is_checkout = os.path.realpath(os.path.join(folder, "utils")) == os.path.realpath(sys.modules[_PACKAGE].__path__[0])
    if is_checkout and not is_first:
        sys.path.append(folder)
    elif sys.path[:1] != [folder]:
        sys.path.insert(0, folder)


def _import_file(path: str) -> ModuleType:
    name = os.path.splitext(os.path.basename(path))[0].replace(".", "_")
    while name in sys.modules or name in sys.stdlib_module_names:
        if getattr(sys.modules.get(name), "__file__", None) == path:
            return sys.modules[name]
        name += "_"
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    return _executed(spec)


def _import_module(name: str) -> ModuleType:
    spec = None if name in sys.modules else importlib.util.find_spec(name)
    if spec is None or not isinstance(spec.loader, importlib.machinery.SourceFileLoader) or name in sys.modules:
        return importlib.import_module(name)
    module = _executed(spec)
    package, _, last = name.rpartition(".")
    if package:
        setattr(sys.modules[package], last, module)
    return module


def _executed(spec: importlib.machinery.ModuleSpec) -> ModuleType:
    """A script without a `__main__` guard runs up to where it would read its command line. Its classes come before."""
    assert spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException as error:
        if not (isinstance(error, ImportStop) and _stopped_in(error) == spec.name):
            del sys.modules[spec.name]
            raise
    return sys.modules[spec.name]


def _stopped_in(stop: ImportStop) -> str:
    """Return the name of the innermost module that was being imported."""
    import traceback

    frames = [frame for frame, _ in traceback.walk_tb(stop.__traceback__) if frame.f_code.co_name == "<module>"]
    return str(frames[-1].f_globals["__name__"])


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
