"""The keys of the llm system. Its `model` section is in systems/model.py."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ...schema.declare import field, flag
from ..model import Model
from ..model_shape import parameters_of
from ..parts import Part, count


@dataclass
class Execution(Part):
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
    first_stage_layers: int | None = count(None)
    """Layers of the pipeline's first stage. Null: as many as the middle ones have."""
    last_stage_layers: int | None = count(None)
    """Layers of its last stage. Null: as many as the middle ones have."""
    virtual_stages: int = field(1, ge=1, le=1024)
    """Parts that each stage's layers are cut into, for the interleaved schedule."""
    sequence_parallel: bool | None = None
    """Tensor parallelism splits the sequence between the matrices too. Null: only to train experts, which need it."""
    expert_tensor_parallel: int | None = count(None)
    """Devices that share each expert's matrices. Null: tensor_parallel."""


@dataclass
class Optimizer(Part):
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
class Training(Part):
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
class LLMConfig(Part):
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
        return parameters_of(self.model)


def splits_sequence(switch: bool | None, tensor: int, *, trains_experts: bool) -> bool:
    """Whether sequence parallelism is in effect."""
    if switch is None:
        switch = trains_experts
    return switch and tensor > 1
