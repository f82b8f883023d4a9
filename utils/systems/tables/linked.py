"""A file that another names."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ...problems import ConfigError, printable
from ...resolve.convert import by_its_look
from ...schema.rules import Value
from ...sources.files import Stack
from ...sources.nodes import Scalar, Table
from .view import UnknownError, View


def places_of(view: View, key: str) -> Iterator[str]:
    """Where the path under a key may lead: from the working folder, as for the framework, else from its own file."""
    name = os.path.expanduser(str(view.own(key).value))
    yield name
    yield os.path.join(os.path.dirname(view.paths.get(view.entries[key].node.origin.source, "")), name)


def zero_stage(view: View) -> Value:
    """That of the settings under `deepspeed`, which are a section or a file. It is 0 without them."""
    named = view.own("deepspeed")
    if not named.value or isinstance(named.value, dict):
        stage = view.own("deepspeed.zero_optimization.stage")
        return stage if stage.value is not None else Value(0, description="DeepSpeed's stage (none)")
    path = next(filter(os.path.isfile, places_of(view, "deepspeed")), None)
    try:
        file = Stack(None).read(path, os.path.normpath(path)) if path else None
    except ConfigError:
        file = None
    if file is None:
        raise UnknownError("DeepSpeed's stage", f"{printable(str(named.value), 200)} cannot be read here")
    section = file.entries.get("zero_optimization")
    node = section.entries.get("stage") if isinstance(section, Table) else None
    if not isinstance(node, Scalar):
        return Value(0, description=f"ZeRO stage 0 ({file.origin.source})")
    return Value(by_its_look(node), description=f"ZeRO stage {printable(node.text)} ({node.origin})")
