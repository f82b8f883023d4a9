"""Data flows one way, and only the command line prints or exits."""

import ast
import importlib.util

import pytest

from helpers import ROOT

ENGINE = {"problems", "schema", "sources", "resolve", "output"}
EVERYTHING = {*ENGINE, "models", "planning", "systems", "launch", "compat", "cli", "api", "__version__"}
MAY_IMPORT = dict.fromkeys([*EVERYTHING, "simple_parsing_tools", "__init__"], EVERYTHING)
SOURCES = sorted((ROOT / "utils").rglob("*.py"))


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: str(path.relative_to(ROOT)))
def test_module(path):
    parts = path.relative_to(ROOT / "utils").with_suffix("").parts
    inside, outside, used = set(), set(), set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = importlib.util.resolve_name(
                "." * node.level + (node.module or ""), ".".join(["runcard", *parts[:-1]])
            )
            inside |= {f"{module}.{name.name}".split(".")[1] for name in node.names}
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            outside |= {(getattr(node, "module", None) or name.name).partition(".")[0] for name in node.names}
        elif isinstance(node, (ast.Name, ast.Attribute)):
            used.add(ast.unparse(node))
    assert inside - {parts[0]} <= MAY_IMPORT[parts[0]]
    assert not outside & {"torch", "runcard", "utils"}
    if parts[0] not in ("cli", "compat"):
        assert "simple_parsing" not in outside
        assert not used & {"print", "SystemExit", "sys.exit", "sys.stdout", "sys.stderr"}
    if parts[0] == "planning":
        assert not outside & {"os", "pathlib", "yaml", "json"}
