"""Plain data as YAML or JSON text that every reader takes the same way."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any

import yaml

from ..problems import ConfigError, printable
from ..resolve.objects import number_text
from ..schema.sections import section_of
from ..sources.flags import BOOLEANS
from .plain import Flattener, readable

# Bare words that YAML 1.1, YAML 1.2 or a typed field would read as something else than text.
_NOT_TEXT = {*BOOLEANS, "", "~", "null", "none", "inf", "infinity", "nan", "<<", "="}
_LINE_WIDTH = 2**30


def dump(config: Any, *, format: str = "yaml", changed: bool = False) -> str:
    """A config as text that loads back to an equal object.

    Args:
        format: "yaml", "json", or for T5X "gin".
        changed: Write only what differs from the defaults.
    """
    section = section_of(type(config))
    if format == "gin" and section.reads_gin:
        return str(config._as_gin())

    def escape(text: str) -> str:
        if "${" not in text:
            return text
        from ..sources.placeholders import escaped

        return escaped(text, section)

    data = Flattener(changed=changed, escape=escape).value(config, section.type)
    if format == "yaml":
        return to_yaml(data)
    if format == "json":
        return to_json(data)
    raise ConfigError(f'{section.name} cannot be written as "{format}"; use yaml or json')


def to_json(data: Any) -> str:
    import json

    return json.dumps(data, indent=2, default=repr) + "\n"


def to_yaml(data: Any, *, flow: bool = False) -> str:
    stream = io.StringIO()
    emitter = getattr(yaml, "CBaseDumper", yaml.BaseDumper)(stream, width=_LINE_WIDTH, allow_unicode=True)
    try:
        emitter.emit(yaml.StreamStartEvent())
        emitter.emit(yaml.DocumentStartEvent(explicit=False))
        _emit(data, emitter.emit, flow)
        emitter.emit(yaml.DocumentEndEvent(explicit=False))
        emitter.emit(yaml.StreamEndEvent())
    except UnicodeEncodeError as error:
        raise ConfigError(f'"{printable(error.object)}" is not valid Unicode, so it cannot be written') from None
    return stream.getvalue()


def inline(value: Any) -> str:
    """Any value on one line, for a message or a table."""
    try:
        data = readable(value)
        return number_text(data) or to_yaml([data], flow=True)[1:-2]
    except ConfigError:
        return repr(value)


def _emit(data: Any, emit: Callable[[Any], None], flow: bool) -> None:
    if isinstance(data, dict):
        emit(yaml.MappingStartEvent(None, None, True, flow_style=flow))
        for key, value in data.items():
            _emit(key, emit, flow)
            _emit(value, emit, flow)
        emit(yaml.MappingEndEvent())
    elif isinstance(data, list):
        short = (
            all(not isinstance(item, (dict, list)) for item in data) and sum(len(str(item)) + 2 for item in data) < 80
        )
        emit(yaml.SequenceStartEvent(None, None, True, flow_style=flow or short))
        for item in data:
            _emit(item, emit, flow)
        emit(yaml.SequenceEndEvent())
    elif isinstance(data, str):
        emit(yaml.ScalarEvent(None, None, (True, True), data, style=_style(data)))
    else:
        emit(yaml.ScalarEvent(None, None, (True, True), number_text(data) or ""))


def _style(text: str) -> str | None:
    if not text.isprintable():
        return '"'
    first = text[:1]
    if first.isalpha():
        return "'" if text.lower() in _NOT_TEXT else None
    looks_like_path = first in "/_" or text.startswith(("./", "../", "~/", "$"))
    return None if text and looks_like_path else '"' if "'" in text else "'"
