"""The llm system's layers and its job."""

from __future__ import annotations

from ...planning.job import Job, Layout, Training
from ...problems import Problem
from ...sources.nodes import Table
from ..base import System
from ..bundled import signs_of
from ..model import Precision, shape_of
from ..model_files import with_model_files
from ..registry import register
from .config import LLMConfig
from .rules import RULES


class _LLM(System):
    name = "llm"
    rules = RULES
    signs = signs_of(name)

    def layers(self, layers: list[Table], problems: list[Problem]) -> list[Table]:
        return with_model_files(layers, problems, _from_model_file)

    def job(self, config: LLMConfig) -> Job:
        run, model, given = config.execution, config.model, config.training
        layout = Layout(*(getattr(run, f"{axis}_parallel") for axis in Layout._fields))
        job = Job(
            shape_of(model),
            layout,
            _axes(config),
            micro_batch=run.micro_batch_size,
            sequence=model.sequence_length,
            bytes=4 if model.precision is Precision.float32 else 2,
            attention_tensor=run.attention_tensor_parallel,
        )
        if given is None:
            return job
        training = Training(
            optimizer="sgd" if given.optimizer.name == "sgd" else "adam",
            zero_stage=given.zero_stage,
            recomputes=given.recomputation == "full",
        )
        micro_batches = (given.global_batch_size or 0) // (run.micro_batch_size * layout.data)
        return job._replace(training=training, micro_batches=max(micro_batches, 1))

    def overrides(self, config: LLMConfig, layout: Layout) -> dict[str, object]:
        return {f"execution.{axis}_parallel": getattr(layout, axis) for axis in _axes(config)}


def _axes(config: LLMConfig) -> list[str]:
    return [axis for axis in Layout._fields if axis != "expert" or config.model.experts]


def _from_model_file(file: Table) -> Table:
    from ...models.huggingface import model_layer

    return Table({"model": model_layer(file)}, file.origin)


LLM = register(_LLM(LLMConfig))
