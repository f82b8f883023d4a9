"""A config as text that loads back to an equal object."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ..problems import KeyPath, Origin, Problem, dotted, refusal
from ..resolve.provenance import TREES, root_of
from ..resolve.result import Trees
from ..schema.paths import RESERVED_TAG, TAG
from ..schema.sections import Section
from ..sources.yaml_writer import to_yaml
from .plain import Flattener, Place, Style

FORMATS = ("yaml", "json", "toml")


class Contents(NamedTuple):
    """Which values a dump holds. By default, all."""

    changed: bool = False  # Those that differ from the defaults.
    inputs: bool = False  # Those that the layers set.


EVERYTHING = Contents()


class Dump(NamedTuple):
    text: str
    exposed: tuple[KeyPath, ...] = ()  # The secrets that it holds as they are.
    hide: Callable[[str], str] = str  # Masks the config's secrets in any other text.

    def warnings(self, file: str | None = None) -> list[Problem]:
        """For a text that is printed or returned, or that is saved in `file`."""
        if not self.exposed:
            return []
        result = "so only you may read this file" if file else "so keep this text to yourself"
        names = ", ".join(map(dotted, dict.fromkeys(self.exposed)))
        message = f"{names}: a secret is written as it is, {result}; give it as ${{env:NAME}} to keep it out"
        return [Problem(message, origin=Origin(file) if file else None, warning=True, code="secret-saved")]


def dump(config: Any, format: str, contents: Contents = EVERYTHING) -> Dump:
    trees = TREES.recall(config)
    root = trees.root if trees else root_of(config)
    if format not in FORMATS:
        raise refusal(
            "cannot-write",
            f'{root.name} cannot be written as "{format}"; use {", ".join(FORMATS[:-1])} or {FORMATS[-1]}',
        )
    style = Style(contents.changed, lambda text: _escaped(text, root), format != "yaml", format != "toml")
    if contents.inputs:
        flattener = Flattener(style._replace(changed=False))
        data = _inputs(config, trees, flattener)
    else:
        flattener, data = _values(config, root, style)
    if root_of(config) is not root and TAG in data and TAG not in root_of(config).fields:
        data = {RESERVED_TAG: data.pop(TAG), **data}  # Only that key names a subclass of the root.
    if not (contents.inputs or flattener.has_secrets or (trees and trees.variables)):
        return Dump(as_text(data, format))
    from ..resolve.secrets import Secrets

    secrets = Secrets(root_of(config), trees, config)
    exposed: list[KeyPath] = []
    text = as_text(secrets.saved(data, (), exposed), format)
    return Dump(text, tuple(exposed), secrets.hidden_in)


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
    return to_yaml(data) if format == "yaml" else to_json(data)


def to_json(data: Any) -> str:
    import json

    return json.dumps(data, indent=2, default=repr) + "\n"
