"""Dataclasses, YAML files and flags, merged into one validated object."""

import sys
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"
__all__ = [
    "ArgumentParser",
    "Choice",
    "Config",
    "ConfigError",
    "Problem",
    "check",
    "diff",
    "dump",
    "explain",
    "field",
    "flag",
    "load",
    "parse",
    "parse_known",
    "register_type",
    "to_dict",
]

if TYPE_CHECKING:
    from .compat.argument_parser import ArgumentParser
else:

    def __getattr__(name: str) -> Any:
        """simple-parsing is only imported for a program that uses its parser."""
        if name != "ArgumentParser":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .compat.argument_parser import ArgumentParser

        return ArgumentParser


if __name__ != "utils":
    from .api import check, diff, dump, explain, load, parse, parse_known, register_type, to_dict
    from .problems import ConfigError, Problem
    from .schema.declare import Choice, field, flag
    from .systems.config import Config
else:
    # Graphcore's programs import this folder as `utils`. They get the `runcard` modules, so that one copy runs.
    import importlib.util

    if "runcard" not in sys.modules:
        _spec = importlib.util.spec_from_file_location("runcard", __file__)
        assert _spec and _spec.loader
        sys.modules["runcard"] = importlib.util.module_from_spec(_spec)
        _spec.loader.exec_module(sys.modules["runcard"])
    sys.meta_path.insert(0, importlib.import_module("runcard.compat.checkout").SameModules())
    sys.modules["utils.simple_parsing_tools"] = importlib.import_module("runcard.simple_parsing_tools")
    sys.modules["utils"] = sys.modules["runcard"]
