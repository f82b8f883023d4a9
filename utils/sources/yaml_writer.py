"""Plain data as YAML that every reader takes the same way."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any

import yaml

from ..problems import printable, refusal
from ..schema.scalars import BOOLEANS

# Unquoted words that YAML 1.1, YAML 1.2 or a typed field would read as something else than text.
_NOT_TEXT = {*BOOLEANS, "", "~", "null", "none", "inf", "infinity", "nan", "<<", "="}
_LINE_WIDTH = 2**30
_LONGEST_FLOW_LIST = 80


def number_text(value: float | None) -> str:
    """Null, a boolean or a number, as every version of YAML reads it."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    text = repr(value)
    if text in ("inf", "-inf", "nan"):
        return text.replace("inf", ".inf").replace("nan", ".nan")
    if "e" in text and "." not in text:
        return text.replace("e", ".0e")  # YAML 1.1 takes `1e-05` for text.
    return text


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
        message = f'"{printable(error.object)}" is not valid Unicode, so it cannot be written'
        raise refusal("cannot-write", message) from None
    return stream.getvalue()


def _emit(data: Any, emit: Callable[[Any], None], flow: bool) -> None:
    if isinstance(data, dict):
        emit(yaml.MappingStartEvent(None, None, True, flow_style=flow))
        for key, value in data.items():
            emit(_scalar_event(key))
            _emit(value, emit, flow)
        emit(yaml.MappingEndEvent())
    elif isinstance(data, list):
        emit(yaml.SequenceStartEvent(None, None, True, flow_style=flow or _fits_on_a_line(data)))
        for item in data:
            _emit(item, emit, flow)
        emit(yaml.SequenceEndEvent())
    else:
        emit(_scalar_event(data))


def _scalar_event(data: Any) -> yaml.ScalarEvent:
    if isinstance(data, str):
        return yaml.ScalarEvent(None, None, (True, True), data, None, None, _quote(data))
    return yaml.ScalarEvent(None, None, (True, True), number_text(data))


def _fits_on_a_line(items: list[Any]) -> bool:
    if any(isinstance(item, (dict, list)) for item in items):
        return False
    return sum(len(f"{item}, ") for item in items) < _LONGEST_FLOW_LIST


def _quote(text: str) -> str | None:
    """The quote that a text needs. With None, the emitter adds one where YAML's syntax asks for it."""
    if not text.isprintable():
        return '"'
    if text[:1].isalpha():
        if text.lower() in _NOT_TEXT:
            return "'"
        return None
    if text.startswith(("/", "_", "./", "../", "~/", "$")):
        return None
    return '"' if "'" in text else "'"
