"""A Hugging Face config.json among a system's layers."""

from __future__ import annotations

from collections.abc import Callable

from ..problems import ConfigError, Problem
from ..resolve.pipeline import resolve
from ..resolve.result import Resolved
from ..schema.dialect import Dialect
from ..schema.sections import section_of
from ..sources.files import Stack
from ..sources.nodes import Table


def is_model_file(layer: Table) -> bool:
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


def read_model(file: Table) -> Resolved:
    """A config.json as a Model, for the systems that take no more than its shape."""
    from ..models.huggingface import model_layer
    from .model import Model

    stack = Stack(section_of(Model), dialect=Dialect(has_references=False, validates=False))
    stack.layers.append(model_layer(file))
    return resolve(stack)
