"""A table's system writes the keys that were set and no others, so that the framework's defaults stay its own."""

from __future__ import annotations

import re
from typing import Any

from ...keytables.keyset import KeySet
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
    text = _json(data) if format == "json" else as_text(data, format)
    return Dump(text, tuple(exposed), secrets.hidden_in, _advice_for_secrets(system, exposed))


def _advice_for_secrets(keys: KeySet, exposed: list[KeyPath]) -> str:
    """The framework reads the file itself and resolves no references, so only its own variables can stand in."""
    variables = [keys.secret_variables.get(path[0].lstrip("-").replace("-", "_")) for path in exposed]
    if named := " and ".join(dict.fromkeys(filter(None, variables))):
        return f"set the variable {named} in its place to keep it out"
    return f"to keep it out, give it to {keys.title} in another way than by this file"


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
