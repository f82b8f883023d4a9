"""The keys of the llm system. Its `model` section is in systems/model.py."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ...schema.declare import field, flag
from ..model import Model
from ..model_shape import parameters_of
from ..parts import OMIT_NULL, Part, count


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
    """Devices that share the attention heads. They are among tensor_parallel. Null: all of those."""
    pipeline_parallel: int = count(1)
    """Stages that the layers are divided into."""
    context_parallel: int = count(1)
    """Devices that share each sequence."""
    expert_parallel: int = count(1)
    """Groups that the experts are divided into. They use the devices of the other axes and add none."""
    device_iterations: int = count(1)
    """IPU only: steps between two calls from the host."""
    io_tiles: int = field(1, ge=0)
    """IPU only: tiles set aside for moving data."""
    available_memory_proportion: tuple[float, ...] = field((0.28, 0.28, 0.28, 0.28), ge=0, le=1)
    """IPU only: scratch space. It is the share of each IPU's memory that matrix multiplications may use."""
    code_load: bool = flag(False)
    """IPU only: load each layer's program only when it runs."""
    first_stage_layers: int | None = count(None)
    """Layers of the pipeline's first stage. Null: as many as the middle ones have."""
    last_stage_layers: int | None = count(None)
    """Layers of its last stage. Null: as many as the middle ones have."""
    virtual_stages: int = field(1, ge=1, le=1024)
    """Parts that each stage's layers are cut into. The interleaved schedule has several."""
    sequence_parallel: bool | None = None
    """Tensor parallelism splits the sequence too. Null: only to train experts, which need it."""
    expert_tensor_parallel: int | None = count(None)
    """Devices that share each expert's matrices. Null: tensor_parallel."""


@dataclass
class Optimizer(Part):
    """The update rule."""

    name: Literal["adamw", "adam", "sgd", "muon"] = "adamw"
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
    state_precision: Literal["float32", "bfloat16", "int8"] | None = field(None, metadata=OMIT_NULL)
    """Number format of the moments. Null: float32."""
    master_weights: bool | None = field(None, metadata=OMIT_NULL)
    """Whether it updates a 32-bit copy of 16-bit weights. Null: only if its moments are float32."""


@dataclass
class Lora(Part):
    """Low-rank adapters. They are trained while the model's own weights are frozen."""

    rank: int = count(8)
    """Inner width of an adapter."""
    targets: tuple[str, ...] | None = None
    """The matrices that get one. The names are peft's: q_proj, all-linear. Null: peft's choice for the family."""
    base_bits: Literal[4, 8] | None = None
    """Bits of a frozen weight. With 4 it is QLoRA, by bitsandbytes. Null: they are left as they are."""


@dataclass
class Training(Part):
    """Makes the job a training run. Without this section it is inference."""

    global_batch_size: int | None = count(None)
    """Samples in one optimizer step. Null: micro_batch_size x data_parallel."""
    steps: int = count(1)
    """Optimizer steps."""
    zero_stage: int = field(0, ge=0, le=3)
    """What the replicas shard. With 1 it is the optimizer's state, with 2 the gradients too, with 3 the weights too."""
    recomputation: Literal["none", "full", "selective"] = "none"
    """What runs again in the backward pass. With full it is each layer, with selective all but its matrix products."""
    optimizer: Optimizer = field(default_factory=Optimizer)
    lora: Lora | None = field(None, metadata=OMIT_NULL)
    """Adapters. Any of its fields switches LoRA on, and null switches it off."""
    offload: tuple[Literal["optimizer", "weights", "activations"], ...] | None = field(None, metadata=OMIT_NULL)
    """What waits in the host's memory."""
    loss: Literal["plain", "chunked", "fused"] | None = field(None, metadata=OMIT_NULL)
    """The loss's kernel. Chunked takes the logits to 32 bits in parts; fused never has them whole. Null: plain."""
    fused_kernels: bool | None = field(None, metadata=OMIT_NULL)
    """Each norm and each gated activation is one kernel. Liger and Transformer Engine have such kernels."""
    reference_model: bool | None = field(None, metadata=OMIT_NULL)
    """A frozen copy of the model is kept too. DPO and GRPO need one."""
    fp8: bool | None = field(None, metadata=OMIT_NULL)
    """Matrices are multiplied in 8 bits."""
    float32_gradients: bool | None = field(None, metadata=OMIT_NULL)
    """Gradients are added up in a 32-bit buffer. Otherwise that has the weights' precision."""


@dataclass
class Serving(Part):
    """What an inference server does."""

    cache_precision: Literal["auto", "fp8"] = "auto"
    """Number format of the KV cache. With auto it is the model's precision."""
    prefill_tokens: int | None = count(None)
    """The most tokens of prompts that one pass reads. Null: all of the micro-batch's."""
    memory_share: float | None = field(None, gt=0, le=1)
    """The share of a device that the server takes. It fills that with cache. Null: what the micro-batch needs."""


@dataclass
class LLMConfig(Part):
    """A language model and the devices that it runs on."""

    model: Model = field(default_factory=Model)
    execution: Execution = field(default_factory=Execution)
    training: Training | None = None
    """For a training run. Any of its fields switches training on, and null switches it off."""
    serving: Serving | None = field(None, metadata=OMIT_NULL)
    """For inference only."""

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
