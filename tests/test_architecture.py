"""Data flows one way, the engine names no framework, and only the command line prints or exits."""

import ast
import importlib.util
import re

import pytest

from helpers import ROOT

STAGES = ["problems", "schema", "sources", "resolve", "output"]
ENGINE = set(STAGES)
MAY_IMPORT = {stage: set(STAGES[:index]) for index, stage in enumerate(STAGES)} | {
    "models": ENGINE - {"output"},
    "planning": {"problems", "models"},
    "systems": {*ENGINE, "models", "planning", "api"},  # For the base class of their dataclasses.
    "launch": {*ENGINE, "planning", "systems"},
    "checking": {*ENGINE, "systems"},
    "cli": {*ENGINE, "models", "planning", "systems", "launch", "checking", "__version__"},
    "compat": {*ENGINE, "systems", "cli", "api"},
    "api": {*ENGINE, "systems", "checking", "cli"},  # The last two inside `check` and `parse`.
    "simple_parsing_tools": {*ENGINE, "systems", "api", "cli", "compat"},
    "__main__": {"cli"},
    "__init__": {"problems", "schema", "api", "compat"},
}
SOURCES = sorted((ROOT / "utils").rglob("*.py"))
each_source = pytest.mark.parametrize("path", SOURCES, ids=lambda path: str(path.relative_to(ROOT)))


@each_source
def test_module(path):
    parts = path.relative_to(ROOT / "utils").with_suffix("").parts
    text = path.read_text("utf-8")
    inside, outside, used = set(), set(), set()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = importlib.util.resolve_name(
                "." * node.level + (node.module or ""), ".".join(["runcard", *parts[:-1]])
            )
            inside |= {f"{module}.{name.name}".split(".")[1] for name in node.names}
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            outside |= {(getattr(node, "module", None) or name.name).partition(".")[0] for name in node.names}
        elif isinstance(node, (ast.Call, ast.Attribute)):
            used.add(ast.unparse(getattr(node, "func", node)))
    assert inside - {parts[0]} <= MAY_IMPORT[parts[0]]
    assert not outside & {"runcard", "utils"}
    assert not outside & {"torch", "transformers"} or parts == (
        "models",
        "borrowed",
        "child",
    )  # It is run, not imported.
    if parts[0] not in ("cli", "compat", "__main__"):
        assert "simple_parsing" not in outside or parts == ("output", "help_format")
        assert not used & {"print", "SystemExit", "sys.exit", "sys.stdout", "sys.stderr"}
    if parts[0] == "planning":
        assert not outside & {"os", "pathlib", "yaml", "json"}
    if parts[0] in ENGINE:
        assert not re.search(r"(?i)\b(gin|t5x|nanotron|ktransformers|sarus|graphcore)\b", text)
