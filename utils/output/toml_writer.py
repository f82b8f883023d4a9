"""Plain data as TOML."""

from __future__ import annotations

from typing import Any

import tomli_w

from ..problems import printable, refusal
from ..sources.toml_reader import NULL


def to_toml(data: dict[str, Any]) -> str:
    text = tomli_w.dumps(_without_nulls(data))
    try:
        text.encode("utf-8")
    except UnicodeEncodeError as error:
        line = text[text.rfind("\n", 0, error.start) + 1 : error.end]
        raise refusal("cannot-write", f'"{printable(line)}" is not valid Unicode, so it cannot be written') from None
    return text


def _without_nulls(data: Any) -> Any:
    if data is None:
        return NULL
    if isinstance(data, dict):
        return {key: _without_nulls(item) for key, item in data.items()}
    if isinstance(data, list):
        return [_without_nulls(item) for item in data]
    return data
