"""A config as text that loads back to an equal object."""

from __future__ import annotations

from typing import Any

from ..problems import refusal
from ..schema.sections import section_of
from ..sources.yaml_writer import to_yaml
from .plain import Flattener

FORMATS = ("yaml", "json")


def dump(config: Any, format: str, *, changed: bool = False) -> str:
    section = section_of(type(config))
    if format not in FORMATS:
        raise refusal("cannot-write", f'{section.name} cannot be written as "{format}"; use {" or ".join(FORMATS)}')

    def escape(text: str) -> str:
        if "${" not in text:
            return text
        from ..sources.placeholders import escaped

        return escaped(text, section)

    data = Flattener(changed=changed, escape=escape).value(config, section.type)
    return to_yaml(data) if format == "yaml" else to_json(data)


def to_json(data: Any) -> str:
    import json

    return json.dumps(data, indent=2, default=repr) + "\n"
