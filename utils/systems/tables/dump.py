"""A table's system writes the keys that were set and no others, so that the framework's defaults stay its own."""

from __future__ import annotations

import re
from typing import Any

from ...keytables.levels import Level
from ...output.contents import FORMATS, Contents, Dump
from ...output.dump import as_text
from ...problems import KeyPath, refusal
from ...resolve.provenance import TREES
from ...resolve.secrets import Secrets
from ...schema.sections import section_of
from .settings import Settings


def dump(settings: Settings, format: str, contents: Contents) -> Dump:
    system = settings.view.system
    if format not in FORMATS or format == "toml":
        raise refusal("cannot-write", f'{system.title} cannot read "{format}"; use yaml or json')
    data = _changed(settings.values, settings.view.root) if contents.changed else settings.values
    data = system.as_dumped(data, settings.view.root)
    secrets = Secrets(section_of(type(settings)), TREES.recall(settings), settings)
    exposed: list[KeyPath] = []
    data = secrets.saved(data, (), exposed)
    return Dump(_json(data) if format == "json" else as_text(data, format), tuple(exposed), secrets.hidden_in)


def _json(data: Any) -> str:
    """Several frameworks read a JSON file with PyYAML, for which `1e-05` is text and `1.0e-05` is a number."""
    text_or_exponent = r'"(?:[^"\\]|\\.)*"|(?<![\d.])(\d)(e[-+]\d+)'
    return re.sub(
        text_or_exponent, lambda found: f"{found[1]}.0{found[2]}" if found[1] else found[0], as_text(data, "json")
    )


def _changed(values: dict[str, Any], level: Level) -> dict[str, Any]:
    """Without the keys that only repeat a default. A section stays, since its presence may be a setting."""
    kept = {}
    for key, value in values.items():
        match = level.match(key)
        if match and isinstance(value, dict) and (inner := level.below(match)):
            kept[key] = _changed(value, inner)
        elif not match or match.default != value:
            kept[key] = value
    return kept
