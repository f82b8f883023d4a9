"""How a user's program calls runcard, read from its source, so that a command makes the config that it would."""

from __future__ import annotations

import ast
import linecache
import os
from types import ModuleType
from typing import Any, NamedTuple, get_args

from ..schema.sections import is_union

_ENTRY_POINTS = ("parse", "parse_known", "run", "load")
# The only functions that are called to work out an argument: those that put a path together.
_PATH_FUNCTIONS = {
    "Path",
    "str",
    "resolve",
    "absolute",
    "with_name",
    "joinpath",
    "join",
    "dirname",
    "abspath",
    "realpath",
}


class ProgramCall(NamedTuple):
    """An argument that only running the program could tell is None."""

    schema: Any
    config_dir: Any = None
    default_config: Any = None

    @property
    def members(self) -> list[Any]:
        """The sub-commands: the classes of a union, or the functions of a list."""
        if is_union(self.schema):
            return list(get_args(self.schema))
        return self.schema if isinstance(self.schema, list) else []

    def is_for(self, schema: Any) -> bool:
        return schema == self.schema or schema in self.members


def calls_in(module: ModuleType) -> list[ProgramCall]:
    """Return the calls of `parse`, `run` and `load` in a module that has been imported."""
    source = "".join(linecache.getlines(getattr(module, "__file__", None) or ""))
    try:
        nodes = list(ast.walk(ast.parse(source))) if "runcard" in source else []
    except (SyntaxError, ValueError):  # The file has changed since it was imported.
        return []
    names = _names_of_entry_points(nodes)
    found = []
    for node in nodes:
        if isinstance(node, ast.Call) and node.args and ast.unparse(node.func) in names:
            paths = {word.arg: _value(word.value, module) for word in node.keywords if word.arg in ProgramCall._fields}
            paths = {name: path for name, path in paths.items() if isinstance(path, (str, os.PathLike))}
            found.append(
                ProgramCall(_value(node.args[0], module), paths.get("config_dir"), paths.get("default_config"))
            )
    return [call for call in found if call.schema is not None]


def _names_of_entry_points(nodes: list[ast.AST]) -> set[str]:
    names = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            packages = [alias.asname or alias.name for alias in node.names if alias.name == "runcard"]
            names |= {f"{package}.{name}" for package in packages for name in _ENTRY_POINTS}
        elif isinstance(node, ast.ImportFrom) and node.module == "runcard":
            names |= {alias.asname or alias.name for alias in node.names if alias.name in _ENTRY_POINTS}
    return names


def _value(expression: ast.expr, module: ModuleType) -> Any:
    called = [ast.unparse(node.func) for node in ast.walk(expression) if isinstance(node, ast.Call)]
    if not _PATH_FUNCTIONS.issuperset(name.rpartition(".")[2] for name in called):
        return None
    try:
        return eval(compile(ast.Expression(expression), "<argument>", "eval"), dict(vars(module)))
    except Exception:  # It names a variable that only exists once the program runs.
        return None
