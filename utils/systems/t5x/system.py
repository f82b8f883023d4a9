"""The T5X system: it reads and writes gin, and torchrun does not start it."""

from __future__ import annotations

import math
from collections.abc import Collection

from ...output.contents import EVERYTHING, Contents, Dump
from ...planning.job import Job, Layout
from ...problems import Problem, has_errors, refusal
from ...schema.dialect import FOREIGN
from ...sources.nodes import Table
from ...sources.stack import Stack
from ..base import Launch, System
from ..bundled import signs_of
from ..registry import register
from .config import T5XConfig
from .gin_files import GinReader
from .gin_values import gin_text
from .imports import flattened
from .job import job_of
from .rules import RULES


class _T5X(System):
    name = "t5x"
    dialect = FOREIGN._replace(framework_reads=False)  # Gin files are parsed by gin itself, and the YAML form is ours.
    rules = RULES
    signs = signs_of(name)
    formats = ("gin",)

    def recognise(self, keys: Collection[str]) -> float:
        """A gin file is certain. Our YAML of one has just two keys, so they count double."""
        if "*.gin" in keys:
            return math.inf
        if "bindings" in keys:
            return 2 * super().recognise(keys)
        return 0

    def read(self, path: str, name: str, stack: Stack) -> list[Table] | None:
        if not path.lower().endswith(".gin"):
            return super().read(path, name, stack)
        reader = GinReader(stack.files, stack.budget)
        layers = reader.read(path, name)
        if has_errors(reader.problems):
            stack.refuse(reader.problems)
        else:
            stack.problems += reader.problems
        return layers

    def layers(self, layers: list[Table], problems: list[Problem]) -> list[Table]:
        return flattened(layers, problems)

    def job(self, config: T5XConfig) -> Job:
        return job_of(config._view())

    def assumed(self, config: T5XConfig, name: str) -> list[str]:
        if name == "devices" and not any(vars(config.partitioner).values()):
            return ["partitioner.num_partitions"]
        return []

    def overrides(self, config: T5XConfig, layout: Layout) -> dict[str, object]:
        view = config._view()
        partitioner = view.partitioner or "partitioning.PjitPartitioner"
        values: dict[str, object] = {f"bindings.{partitioner}.num_partitions": layout.tensor}
        if view.typed_partitioner().model_parallel_submesh:
            values[f"bindings.{partitioner}.model_parallel_submesh"] = None
        if view.mesh():
            values |= {f"bindings.{partitioner}.{name}_mesh_shape": None for name in ("ici", "dcn")}
        return values

    def flag(self, path: str, value: object) -> list[str]:
        return [f"--gin.{path.removeprefix('bindings.')}={gin_text(value)}"]

    def write(self, config: T5XConfig, format: str, contents: Contents) -> Dump:
        if format != "gin":
            return super().write(config, format, contents)
        imports = "".join(f"{statement}\n" for statement in config.imports)
        bindings = "".join(f"{key} = {gin_text(value)}\n" for key, value in config.bindings.items())
        text = f"{imports}\n{bindings}" if imports else bindings
        return super().write(config, "json", EVERYTHING)._replace(text=text)  # That has found the secrets.

    def command(self, path: str) -> Launch:
        message = "torchrun does not start T5X, which runs on JAX; give the output of --format gin to its --gin_file"
        raise refusal("cannot-launch", message)


T5X = register(_T5X(T5XConfig))
