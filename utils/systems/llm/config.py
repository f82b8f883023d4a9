"""The default system: a transformer, its parallel layout and its training, under Megatron-LM's rules."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ...api import Config
from ...models.parameters import parameters
from ...planning.job import Job, Layout
from ...planning.job import Training as Trained
from ...problems import Problem
from ...schema.declare import field, flag
from ...sources.nodes import Table
from .. import vocabulary as rules
from ..model import Model, Precision, shape_of
from ..parts import count, size, with_model_files

__all__ = ["LLMConfig", "Precision"]


@dataclass
class Execution(Config):
    """How the work is spread over devices."""

    micro_batch_size: int = count(1)
    """Samples that one replica takes in one forward pass."""
    data_parallel: int = count(1)
    """Replicas of the model, each with its own samples."""
    tensor_parallel: int = count(1)
    """Devices that share each layer's matrices."""
    attention_tensor_parallel: int | None = count(None)
    """Devices that share the attention heads, out of tensor_parallel. Null: all of them."""
    pipeline_parallel: int = count(1)
    """Stages that the layers are divided into."""
    context_parallel: int = count(1)
    """Devices that share each sequence."""
    expert_parallel: int = count(1)
    """Groups that the experts are divided into. They use the devices of the other axes and add none."""
    device_iterations: int = count(1)
    """IPU only: steps that run on the device between two calls from the host."""
    io_tiles: int = field(1, ge=0)
    """IPU only: tiles set aside for moving data."""
    available_memory_proportion: tuple[float, ...] = field((0.28, 0.28, 0.28, 0.28), ge=0, le=1)
    """IPU only: the share of memory that matrix multiplications may use for scratch space, for each IPU."""
    code_load: bool = flag(False)
    """IPU only: keep each layer's program off the chip until it runs."""


@dataclass
class Optimizer(Config):
    """The update rule."""

    name: Literal["adamw", "adam", "sgd"] = "adamw"
    """The algorithm."""
    learning_rate: float = field(3e-4, ge=0)
    """The highest learning rate of the schedule."""
    weight_decay: float = field(0.01, ge=0)
    """Strength of the weight decay."""
    beta1: float = field(0.9, ge=0, lt=1)
    """Decay of Adam's mean of gradients."""
    beta2: float = field(0.999, ge=0, lt=1)
    """Decay of Adam's mean of squared gradients."""
    gradient_clipping: float | None = field(1.0, ge=0)
    """Largest norm of the gradient. Null: no clipping."""


@dataclass
class Training(Config):
    """Makes the job a training run. Without this section it is inference."""

    global_batch_size: int | None = count(None)
    """Samples in one optimizer step. Null: micro_batch_size x data_parallel."""
    steps: int = count(1)
    """Optimizer steps."""
    zero_stage: int = field(0, ge=0, le=3)
    """What the replicas shard: 1 the optimizer's state, 2 the gradients too, 3 the weights too."""
    recomputation: Literal["none", "full"] = "none"
    """With full, only each layer's input is kept, and the layer runs again in the backward pass."""
    optimizer: Optimizer = field(default_factory=Optimizer)


@dataclass
class LLMConfig(Config):
    """A language model and the devices that it runs on."""

    model: Model = field(default_factory=Model)
    execution: Execution = field(default_factory=Execution)
    training: Training | None = None
    """Any of its fields switches training on, and null switches it off."""

    @property
    def devices(self) -> int:
        run = self.execution
        return run.data_parallel * run.tensor_parallel * run.pipeline_parallel * run.context_parallel

    @property
    def ipus(self) -> int:
        """Graphcore's name for `devices`."""
        return self.devices

    @property
    def parameters(self) -> int:
        return parameters(shape_of(self.model))

    def _job(self) -> Job:
        run, model = self.execution, self.model
        layout = Layout(*(getattr(run, f"{axis}_parallel") for axis in Layout._fields))
        flags = {
            axis: f"--execution.{axis}_parallel {{}}" for axis in Layout._fields if axis != "expert" or model.experts
        }
        size = 4 if model.precision is Precision.float32 else 2
        job = Job(
            shape_of(model),
            layout,
            flags,
            run.micro_batch_size,
            model.sequence_length,
            size,
            attention_tensor=run.attention_tensor_parallel,
        )
        if not (given := self.training):
            return job
        training = Trained(
            "sgd" if given.optimizer.name == "sgd" else "adam", given.zero_stage, given.recomputation == "full"
        )
        return job._replace(
            training=training, micro_batches=(given.global_batch_size or 0) // (run.micro_batch_size * layout.data) or 1
        )

    @staticmethod
    def _adapt(layers: list[Table], problems: list[Problem]) -> list[Table]:
        def from_model_file(file: Table) -> Table:
            from ...models.huggingface import model_layer

            return Table({"model": model_layer(file)}, file.origin)

        return with_model_files(layers, problems, from_model_file)

    def validate(self) -> Iterator[Problem]:
        data, tensor, pipeline, context, expert = (
            size(self, f"execution.{axis}_parallel") for axis in ("data", "tensor", "pipeline", "context", "expert")
        )
        heads = size(self, "model.attention.heads")
        attention_tensor = size(self, "execution.attention_tensor_parallel", tensor)
        kv_heads = size(self, "model.attention.kv_heads", heads)
        yield from rules.head_split(heads, kv_heads, attention_tensor, repeats_kv=True)
        yield from rules.divides(attention_tensor, tensor)
        if self.model.mlp_size:
            yield from rules.divides(tensor, size(self, "model.mlp_size"))
        yield from rules.divides(pipeline, size(self, "model.layers"))
        yield from rules.sequence_split(size(self, "model.sequence_length"), context)
        if self.training and self.training.global_batch_size:
            micro_batch = size(self, "execution.micro_batch_size")
            yield from rules.multiple_of(size(self, "training.global_batch_size"), micro_batch, data)
        if self.model.experts:
            yield from rules.divides(expert, size(self, "model.experts.number"))
            yield from rules.divides(expert, data, tensor, context)
        elif expert.value > 1:
            yield rules.rule(f"{expert} needs a model with experts; set model.experts, or use 1", [expert])
