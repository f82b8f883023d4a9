"""Preset files: several whole configs in one file, by name."""

from __future__ import annotations

from ..problems import Origin, closest, printable, refusal
from ..schema.sections import Section
from .nodes import Anchored, Node, Scalar, Table

EXTENDS = "extends"


def presets_of(file: Table, section: Section) -> dict[str, Table]:
    """The presets of a file, such as `release.tiny`. Empty for an ordinary config file."""

    def is_config(node: Node) -> bool:
        return isinstance(node, Table) and any(section.knows(key.partition(".")[0]) for key in node.entries)

    def is_preset(node: Table) -> bool:
        return is_config(node) or EXTENDS in node.entries

    if is_config(file) or isinstance(file.entries.get("model_type"), Scalar):  # That is a model's config.json.
        return {}
    alone: dict[str, Table] = {}
    grouped: dict[str, Table] = {}
    for key, node in file.entries.items():
        if isinstance(node, Table) and is_preset(node):
            alone[key] = node
        elif isinstance(node, Table):
            inner = node.entries.items()
            grouped |= {f"{key}.{name}": t for name, t in inner if isinstance(t, Table) and is_preset(t)}
    if not (alone or grouped) or (
        len(alone) == 1 and not grouped and closest(next(iter(alone)), section.key_names(), 0.8)
    ):
        return {}  # A misspelt section is not a preset.
    # Beside groups, an anchored entry is a part that the presets are built from.
    return {key: node for key, node in alone.items() if not (grouped and isinstance(key, Anchored))} | grouped


def choose_preset(presets: dict[str, Table], name: str | None, file: Origin) -> Table:
    if name in presets:
        return presets[name]
    matches = [full for full in presets if full.partition(".")[2] == name]
    if len(matches) == 1:
        return presets[matches[0]]
    if name is None:
        message = "this file holds presets; pick one with --preset"
    elif matches:
        message = f'the preset "{name}" is ambiguous; pick one of'
    else:
        message = f'there is no preset "{printable(name)}"; pick one of'
    raise refusal("bad-preset", f"{message}: {', '.join(map(printable, matches or presets))}", Origin(file.source))
