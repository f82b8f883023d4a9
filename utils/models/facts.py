"""What transformers' config classes say of each model type. tools/model_facts.py writes facts.json from them."""

from __future__ import annotations

import functools
import json
import os
from typing import Any, NamedTuple


class Inner(NamedTuple):
    """A section of a config.json that is a config of its own, such as `text_config`."""

    type: str
    is_fixed: bool  # Otherwise the section's own model_type decides.
    unset: dict[str, Any] | None  # What stands for the section where a file has none. None: the model lacks that part.


class Facts(NamedTuple):
    defaults: dict[str, Any]
    spellings: dict[str, list[str]]  # For a value with several names, all of them. The first that a file has wins.
    sections: dict[str, Inner]
    classes: dict[str, str]  # The names of the "bare" model and of the one for "text" alone.
    rotation: dict[str, float]  # The usual rope_theta and partial_rotary_factor.


@functools.cache
def _text() -> str:
    with open(os.path.join(os.path.dirname(__file__), "facts.json"), encoding="utf-8") as file:
        return file.read()


@functools.cache
def facts_of(model_type: str) -> Facts:
    """Each type is one line of the file, and only that line is parsed."""
    key = f'\n"{model_type}": '
    row, _ = json.JSONDecoder().raw_decode(_text(), _text().index(key) + len(key))
    defaults = row["defaults"]
    spellings: dict[str, list[str]] = {}
    for names in row.get("spellings", ()):
        spellings |= dict.fromkeys(names, names)
        defaults |= dict.fromkeys(names, defaults[names[-1]])
    sections = {name: Inner(*inner) for name, inner in row.get("sections", {}).items()}
    return Facts(defaults, spellings, sections, row.get("classes", {}), row.get("rotation", {}))
