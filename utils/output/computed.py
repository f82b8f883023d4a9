"""A config's computed values, as the comments that end a printed or saved file."""

from __future__ import annotations

from typing import Any

from ..problems import ConfigError, human_format, printable
from ..resolve.lookup import computed_values
from ..resolve.readable import inline


def computed_comments(config: Any, format: str) -> str:
    """`devices` comes last. JSON has no comments."""
    if format == "json":
        return ""
    values = sorted(computed_values(config), key=lambda item: item[0] == "devices")
    return "".join(f"# {name}: {_comment(name, value)}\n" for name, value in values)


def _comment(name: str, value: Any) -> str:
    if isinstance(value, ConfigError):
        return f"unknown ({printable(value.problems[0].message, 200)})"
    if name.startswith("parameters") and isinstance(value, int) and 1000 <= value < 1e300:
        return f"{value} ({human_format(value)})"
    return inline(value)
