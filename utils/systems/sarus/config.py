"""Sarus LLM: fine-tuning, DPO and sampling. Its files do not say how many devices run them."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from ...models.families.decoder import LLAMA
from ...models.parameters import parameters
from ...models.shape import shape_of
from ...models.sizes import Sizes
from ...schema.declare import field
from ..parts import Part, count

# The published shapes. Mistral 7B is taken to be v0.3; v0.1 has 768 fewer tokens.
MODELS = {
    "llama3-8b": Sizes(LLAMA, 32, 4096, 32, 8, 128, 14336, 128256),
    "open_mistral_7b": Sizes(LLAMA, 32, 4096, 32, 8, 128, 14336, 32768),
    "llama3-70b": Sizes(LLAMA, 80, 8192, 64, 8, 128, 28672, 128256),
    "phi_3_mini": Sizes(LLAMA, 32, 3072, 32, 32, 96, 8192, 32064),
}


@dataclass
class DatasetConfig(Part):
    """The training and test data."""

    train_dir: str
    """The folder with the training samples."""
    train_tokenization_dir: str
    """Where they are kept once tokenized."""
    test_dir: str | None = None
    """The folder with the test samples."""
    test_tokenization_dir: str | None = None
    """Where they are kept once tokenized."""


@dataclass
class DeepSpeedConfig(Part):
    """Batches and sharding."""

    gradient_accumulation_steps: int = count()
    """Forward passes in one optimizer step."""
    physical_batch_size: int = count()
    """Samples in one forward pass of one device."""
    dtype: str = field()
    """Number format of the weights."""
    zero_stage: int = field(ge=0, le=3)
    """What the devices shard: 1 the optimizer's state, 2 the gradients too, 3 the weights too."""


@dataclass
class LrConfig(Part):
    """The learning rate."""

    value: float = field(ge=0)
    """The peak."""
    lr_schedule: bool = False
    """Warm up and then follow a cosine, instead of staying constant."""
    num_warmup_steps: int = 0
    """Steps to reach the peak."""
    num_cycles: float = 0.5
    """Periods of the cosine; 0.5 falls to zero once."""


@dataclass
class TrainerConfig(Part):
    """The training loop."""

    epochs: int
    """Passes over the data."""
    eval_every_n_grad_steps: int
    """Optimizer steps between two evaluations."""
    checkpoint_path: str
    """The folder to save in."""
    save_every_n_grad_steps: int
    """Optimizer steps between two checkpoints."""
    learning_rate: LrConfig
    triton_kernel: bool = False
    """Use the Triton kernels."""


@dataclass
class DPConfig(Part):
    """Differential privacy."""

    is_dp: bool
    """Train privately."""
    noise_multiplier: float | None = field(None, ge=0)
    """The noise's standard deviation, in units of l2_norm_clip."""
    l2_norm_clip: float | None = field(None, ge=0)
    """Largest norm of one sample's gradient."""


@dataclass
class SamplingDataset(Part):
    """The prompts."""

    data_dir: str
    """The folder with the prompts."""
    tokenization_dir: str
    """Where they are kept once tokenized."""


@dataclass
class Sampler(Part):
    """How text is sampled."""

    batch_size: int = count()
    """Prompts in one forward pass of one device."""
    max_length: int = count()
    """The most tokens in one sample."""
    temperature: float = field(ge=0)
    """Divides the logits."""
    top_k: int | None = None
    """Sample among this many tokens. Null: among all."""


@dataclass(kw_only=True)
class Run(Part):
    sample_type: str
    """The kind of sample, such as instruct. Any name is taken."""
    foundation_model_name: str = field(metadata={"choices": list(MODELS)})
    """The model to start from."""
    lora: dict[str, Any] | None = None
    """Low-rank adapters. Any keys are taken. Null: none."""
    devices: int | None = count(None, compare=False, metadata={"to_dict": False})
    """Devices that run the job. It is not saved in the file. Null: WORLD_SIZE, else 1."""

    def __post_init__(self) -> None:
        if self.devices is None:
            size = os.environ.get("WORLD_SIZE", "").strip() or "1"
            if not (size.isascii() and size.isdigit() and int(size) > 0):
                raise ValueError(f'WORLD_SIZE is "{size}", which is not a number of devices')
            self.devices = int(size)

    @property
    def parameters(self) -> int:
        """Those of the foundation model, without adapters."""
        return parameters(shape_of(MODELS[self.foundation_model_name]))


@dataclass(kw_only=True)
class TrainingRun(Run):
    gradient_checkpointing: bool
    """Keep only each layer's input, and run the layer again in the backward pass."""
    dataset: DatasetConfig
    deepspeed: DeepSpeedConfig
    trainer: TrainerConfig
    local_rank: int = -1
    """The launcher sets this for each process."""

    @property
    def global_batch_size(self) -> int:
        return self.deepspeed.physical_batch_size * self.deepspeed.gradient_accumulation_steps * (self.devices or 1)


@dataclass(kw_only=True)
class FinetuningConfig(TrainingRun):
    """Supervised fine-tuning, with or without differential privacy."""

    quantization: dict[str, Any]
    """Quantisation of the weights. Any keys are taken."""
    dp: DPConfig


@dataclass(kw_only=True)
class DPOConfig(TrainingRun):
    """Direct preference optimisation."""

    beta_dpo: float
    """How strongly the model is held near its reference."""


@dataclass(kw_only=True)
class SamplingConfig(Run):
    """Sampling from a model."""

    quantization: dict[str, Any]
    """Quantisation of the weights. Any keys are taken."""
    checkpoint_path: str | None = None
    """The fine-tuned weights. Null: the foundation model's."""
    dataset: SamplingDataset
    sampler: Sampler
    saving_dir: str
    """The folder for the samples."""
    triton_kernel: bool = False
    """Use the Triton kernels."""
