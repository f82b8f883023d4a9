"""A config as text that loads back to an equal object."""

from __future__ import annotations

from typing import Any

from ..problems import KeyPath, refusal
from ..resolve.provenance import TREES, root_of
from ..resolve.result import Trees
from ..schema.paths import RESERVED_TAG, TAG
from ..schema.sections import Section
from ..sources.yaml_writer import to_yaml
from .contents import EVERYTHING, FORMATS, Contents, Dump
from .plain import Flattener, Place, Style


def dump(config: Any, format: str, contents: Contents = EVERYTHING) -> Dump:
    trees = TREES.recall(config)
    root = trees.root if trees else root_of(config)
    if format not in FORMATS:
        raise refusal(
            "cannot-write",
            f'{root.name} cannot be written as "{format}"; use {", ".join(FORMATS[:-1])} or {FORMATS[-1]}',
        )
    style = Style(contents.changed, lambda text: _escaped(text, root), format != "yaml", format != "toml")
    style = style._replace(pins=contents == EVERYTHING and _defaults_may_change(root))
    if contents.inputs:
        flattener = Flattener(style._replace(changed=False))
        data = _inputs(config, trees, flattener)
    else:
        flattener, data = _values(config, root, style)
    if root_of(config) is not root and TAG in data and TAG not in root_of(config).fields:
        data = {RESERVED_TAG: data.pop(TAG), **data}  # Only that key names a subclass of the root.
    if not (contents.inputs or flattener.has_secrets or (trees and trees.variables)):
        return Dump(_with_pins(data, flattener, format))
    from ..resolve.secrets import Secrets

    secrets = Secrets(root_of(config), trees, config)
    exposed: list[KeyPath] = []
    text = _with_pins(secrets.saved(data, (), exposed), flattener, format)
    return Dump(text, tuple(exposed), secrets.hidden_in)


def _defaults_may_change(root: Section) -> bool:
    """runcard's own classes keep theirs for good, and another framework's file has no room for a marker."""
    return root.dialect.names_variants and not root.is_ours


def _with_pins(data: Any, flattener: Flattener, format: str) -> str:
    if not flattener.whole and not flattener.null:
        return as_text(data, format)
    from ..sources.pins import KEY, Pins

    pins = Pins(flattener.whole, flattener.null)
    if format == "json":
        return as_text({**data, KEY: pins.data()}, format)
    return as_text(data, format) + pins.comment()


def _values(config: Any, root: Section, style: Style) -> tuple[Flattener, Any]:
    flattener = Flattener(style)
    data = flattener.value(config, Place(root.type))
    if flattener.is_exact and not flattener.hooked and not flattener.unwritable:
        return flattener, data
    if not root.dialect.names_variants:  # It is for another framework, whose classes may be other than ours.
        flattener.require_all_written()
        return flattener, data
    from .reloading import Reloader, is_in_doubt

    if not is_in_doubt(flattener):
        return flattener, data
    trial = Reloader(config, root, style).best()
    return trial.flattener, trial.data


def _inputs(config: Any, trees: Trees | None, flattener: Flattener) -> Any:
    from .layers import LayerWriter

    if trees is None:
        message = "the inputs are known for the very object that parse or load returned, and this is another"
        raise refusal("cannot-write", f"{message}; use changed=True")
    data = LayerWriter(config, trees, flattener).node(trees.written, Place(trees.root.type))
    flattener.require_all_written()
    return data


def _escaped(text: str, root: Section) -> str:
    if "${" not in text:
        return text
    from ..sources.placeholders import escaped

    return escaped(text, root)


def as_text(data: Any, format: str) -> str:
    if format == "toml":
        from .toml_writer import to_toml

        return to_toml(data)
    if format == "yaml":
        return to_yaml(data)
    return to_json(data)


def to_json(data: Any) -> str:
    import json

    return json.dumps(data, indent=2, default=repr) + "\n"
