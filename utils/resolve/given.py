"""The layers that a program gives in a call: files, mappings, variables and overrides."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ..problems import Origin, refusal
from ..sources.nodes import layers_of
from ..sources.stack import Stack
from .objects import node_of


def add_layers(
    stack: Stack,
    files: Sequence[Any],
    overrides: Mapping[str, Any] | None = None,
    preset: str | None = None,
    env_prefix: str | None = None,
) -> None:
    for file in files:
        if isinstance(file, Mapping):
            add_overrides(stack, file, "mapping")
        elif isinstance(file, (str, os.PathLike)):
            stack.add_files([file], preset, needs_preset=False)
        else:
            if isinstance(file, (list, tuple)):
                hint = "; put * before a list of files"
            else:
                hint = ""
            raise refusal("usage", f"load takes the names of files, or mappings, not {type(file).__name__}{hint}")
    stack.add_files([], preset)  # A preset has to be in one of them.
    if env_prefix is not None:
        from ..sources.environment import add_environment

        add_environment(stack, env_prefix)
    add_overrides(stack, overrides or {}, "overrides")


def add_overrides(stack: Stack, overrides: Mapping[str, Any], source: str) -> None:
    stack.layers += layers_of((str(key), node_of(value, Origin(source))) for key, value in overrides.items())
