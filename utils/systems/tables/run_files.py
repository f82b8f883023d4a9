"""The files of a run's folder. Those that a config names are saved beside it, so that a queued job keeps them."""

from __future__ import annotations

import copy
import os
from typing import Any

from ...output.contents import Dump
from ...problems import refusal
from ...resolve.provenance import TREES
from ..base import saved_text
from .settings import Settings


def as_run(settings: Settings, folder: str, point: str) -> tuple[Settings, dict[str, Dump]]:
    view, system = settings.view, settings.view.system
    if unknown := next(iter(view.unknown.values()), None):
        raise refusal("cannot-launch", f"{unknown.reason}; give its value by a flag")
    values, linked = copy.deepcopy(settings.values), {}
    for key, name in system.links.items():
        config = view.linked_config(name)
        if key in view.entries and config and config.name and config.settings and config.view:
            format = config.view.system.usual_format
            linked[f"{name}.{format}"] = saved_text(config.view.system, config.settings, format)
            _put(values, view.entries[key].written, os.path.join(folder, f"{name}.{format}"))
    if point and (output := view.entries.get(system.output_key)) and isinstance(output.value, str):
        _put(values, output.written, os.path.join(output.value, point))  # Or the runs would overwrite each other.
    moved = type(settings)(values, view)
    if trees := TREES.recall(settings):
        TREES.remember(moved, trees)
    return moved, linked


def _put(values: dict[str, Any], path: str, value: str) -> None:
    *sections, key = path.split(".")
    for section in sections:
        values = values[section]
    values[key] = value
