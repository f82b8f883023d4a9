"""A job as one: its files, its processes and the arithmetic of its batch."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...problems import DEFAULT, Origin, counted, printable
from ...rules.rule import DoubtfulError, UnknownError
from ..tables.view import DEVICES, View
from .agreements import linked_sizes
from .facts import fact_in
from .start import Start


class Line(NamedTuple):
    """`how` says where a value comes from, or why there is none."""

    name: str
    value: Any
    how: str = ""
    origin: Origin = DEFAULT

    def __str__(self) -> str:
        value = ", ".join(self.value) if isinstance(self.value, list) else self.value
        if value is None:
            return f"{self.name}: unknown, since {self.how}"
        return f"{self.name}: {value}" + (f"  {self.how}" if self.how else "")


def lines_of(start: Start | None, view: View | None, sources: list[str]) -> list[Line]:
    """`sources` are the files of the main config. There are no lines for a file that stands alone."""
    parts = view.parts if view else start.parts if start else []
    if not start and not parts:
        return []
    names = [*sorted(start.scripts if start else ()), *sources]
    names += [f"{part.name} ({part.system})" for part in parts if part.name]
    lines = [Line("files", [printable(name, 200) for name in dict.fromkeys(names)])]
    if start:
        lines += _of_the_start(start, is_server=view is not None and view.system.name == "vllm")
    if view:
        lines += _of_the_config(view)
    return lines


def _of_the_start(start: Start, *, is_server: bool) -> Iterator[Line]:
    steps = ["srun"] if start.machines.copies and "mpirun" not in start.machines.copies.said else []
    steps += [
        start.launcher.name,
        f"{start.program.name} {start.role}".strip() if not start.program.is_python else start.program.name,
    ]
    yield Line("command", " > ".join(dict.fromkeys(filter(None, steps))), f"({start.origin})", start.origin)
    counts = {"nodes": start.machines.nodes, "gpus_per_node": start.machines.gpus}
    for name, count in (counts | {"processes": None if is_server else start.processes}).items():
        if count:
            yield Line(name, count.value, count.said if count.value is None else f"= {count}", count.origin)
    if start.defaults:
        yield Line("defaults", list(start.defaults), "(taken to be unset where the script runs)")


def _of_the_config(view: View) -> Iterator[Line]:
    if view.system.name == "vllm":
        with contextlib.suppress(UnknownError, DoubtfulError):
            yield Line(DEVICES, view[DEVICES], f"= {view.value(DEVICES).description}")
    if not view.system.batch_factors:
        return
    try:
        batch, factors = view["global_batch_size"], [fact_in(view, key) for key in view.system.batch_factors]
        devices = view[DEVICES]
    except UnknownError as error:
        yield Line("global_batch_size", None, error.reason)
        return
    except DoubtfulError:
        return
    parts = [str(factor) for factor in factors if type(factor.value) is int]
    each = 1
    for factor in factors:
        each *= factor.value if type(factor.value) is int and factor.value else 1
    replicas = view["replicas"] if view.system.name == "megatron" else None
    if replicas:
        parts += [
            f"{counted(replicas, 'replica')} of {counted(devices // replicas, 'device')}",
            counted(batch // each // replicas, "accumulation step"),
        ]
    else:
        shared = [str(size) for size in linked_sizes(view) if size]
        parts.append(
            counted(batch // each, "replica")
            + (f", the {devices} processes over {' x '.join(shared)}" if shared else "")
        )
    yield Line("global_batch_size", batch, f"= {' x '.join(parts)}")
