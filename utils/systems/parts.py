"""What the systems' dataclasses are made of."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import MISSING
from operator import attrgetter
from typing import Any

from ..api import Config
from ..problems import ConfigError, Problem
from ..schema.declare import field
from ..sources.nodes import Table
from .vocabulary import Size

# A field's metadata: it is left out of a dump while null, where the framework would misread null.
OMIT_NULL = {"omit_null": True}


class Foreign(Config):
    """A section of another framework's file format.

    Its dump holds no key of runcard's, the first variant that fits is taken, and allowed unknown keys are kept.
    """

    _foreign = True


def count(default: Any = MISSING, **options: Any) -> Any:
    """A field that holds a positive whole number."""
    return field(default, ge=1, **options)


def size(config: Any, key: str, otherwise: Size | None = None) -> Size:
    """A field as the operand of a rule. Where it is null, `otherwise` stands in."""
    value = attrgetter(key)(config)
    return otherwise if value is None and otherwise else Size(value, key)


def is_model_file(layer: Table) -> bool:
    """Whether a layer is a Hugging Face config.json."""
    return "model_type" in layer.entries or "architectures" in layer.entries


def with_model_files(layers: list[Table], problems: list[Problem], translate: Callable[[Table], Table]) -> list[Table]:
    """The layers, with each config.json translated into a system's own keys."""
    translated = []
    for layer in layers:
        try:
            translated.append(translate(layer) if is_model_file(layer) else layer)
        except ConfigError as error:
            problems += error.problems
    return translated
