"""A config's computed values, as the comments that end a printed or saved file."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ..problems import ConfigError, human_format, printable
from ..resolve.lookup import computed_values
from ..resolve.readable import inline
from .basis import Assumed, basis_of


def computed_comments(config: Any, format: str, assumed: Assumed, unlisted: Collection[str]) -> str:
    """What they rest on comes first, and `devices` last. JSON has no comments."""
    if format == "json":
        return ""
    values = sorted(computed_values(config), key=lambda item: item[0] == "devices")
    values = [(name, value) for name, value in values if name not in unlisted]
    known = [name for name, value in values if not isinstance(value, ConfigError)]
    lines = [f"Note: {note}" for note in basis_of(config, known, assumed).notes()]
    lines += [f"{name}: {_comment(name, value)}" for name, value in values]
    return "".join(f"# {line}\n" for line in lines)


def _comment(name: str, value: Any) -> str:
    if isinstance(value, ConfigError):
        return f"unknown ({printable(value.problems[0].message, 200)})"
    if name.startswith("parameters") and isinstance(value, int) and 1000 <= value < 1e300:
        return f"{value} ({human_format(value)})"
    return inline(value)
