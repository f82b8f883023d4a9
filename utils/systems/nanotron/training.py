"""nanotron's sections for the run itself. Paths are text, since they may be s3:// addresses."""

from __future__ import annotations

import warnings
from dataclasses import InitVar, dataclass
from typing import Literal

from ...schema.declare import field
from ..parts import CODE_ONLY, OMIT_NULL, Part, count

LogLevel = Literal["debug", "info", "warning", "error", "critical", "passive"]


@dataclass
class GeneralArgs(Part):
    """The run's name and progress."""

    retired_keys = ("kill_switch_path",)

    project: str
    """Groups runs in the logs."""
    run: str | None = None
    """This run's name. nanotron fills in %date and %jobid when it starts."""
    seed: int | None = None
    """Null: 42."""
    step: int | None = None
    """The step reached, written with each checkpoint."""
    consumed_train_samples: int | None = None
    """The samples seen, written with each checkpoint."""
    benchmark_csv_path: str | None = None
    """Where a benchmark run adds its row."""
    ignore_sanity_checks: bool = True
    """False makes nanotron compare tensors between ranks at each step, which is slow."""


@dataclass
class ParallelismArgs(Part):
    """The layout. The job needs dp x tp x pp x context_parallel_size devices."""

    retired_keys = {"recompute_granularity": "recompute_layer: true recomputes whole layers", "moe_layer_recompute": ""}

    dp: int = count()
    """Replicas of the model."""
    pp: int = count()
    """Pipeline stages."""
    tp: int = count()
    """Devices that share each layer's matrices."""
    pp_engine: Literal["afab", "1f1b"] | None = None
    """The pipeline's schedule: all forward then all backward, or the two in turn. Null: afab."""
    tp_mode: Literal["ALL_REDUCE", "REDUCE_SCATTER"] | None = None
    """REDUCE_SCATTER also splits the sequence between the matrices. Null: ALL_REDUCE."""
    tp_linear_async_communication: bool | None = None
    """Overlap tensor-parallel communication with computation."""
    recompute_layer: bool = False
    """Keep only each layer's input, and run the layer again in the backward pass."""
    tp_recompute_allgather: bool = True
    """Gather a split input again in the backward pass instead of keeping it."""
    expert_parallel_size: int = count(1)
    """Groups that the experts are divided into."""
    context_parallel_size: int = count(1)
    """Devices that share each sequence."""
    recompute_granularity: InitVar[str | None] = field(None, metadata=CODE_ONLY)

    def __post_init__(self, recompute_granularity: str | None) -> None:
        if recompute_granularity is not None:
            warnings.warn("recompute_granularity is no longer used, and is ignored; see recompute_layer", stacklevel=3)


@dataclass
class TokenizerArgs(Part):
    """The tokenizer."""

    tokenizer_name_or_path: str | None = None
    """A name on the Hugging Face Hub, or a folder."""
    tokenizer_revision: str | None = None
    """A branch, tag or commit of it."""
    tokenizer_max_length: int | None = None
    """The longest text that it returns, in tokens."""


@dataclass
class CheckpointsArgs(Part):
    """Saving and resuming."""

    checkpoints_path: str
    """The folder to save in."""
    checkpoint_interval: int
    """Steps between two checkpoints."""
    save_initial_state: bool | None = False
    """Save before the first step too."""
    save_final_state: bool | None = True
    """Save after the last step too."""
    resume_checkpoint_path: str | None = None
    """A checkpoint, or a folder of them, to continue from."""
    load_lr_scheduler: bool | None = True
    """On resuming, continue the learning-rate schedule."""
    load_optimizer: bool | None = True
    """On resuming, restore the optimizer's state."""
    checkpoints_path_is_shared_file_system: bool | None = False
    """Whether every node sees the same folder."""


@dataclass
class LoggingArgs(Part):
    """What is printed."""

    retired_keys = ("tensorboard_logger",)

    log_level: LogLevel | None = None
    """For the main rank. Null: info."""
    log_level_replica: LogLevel | None = None
    """For the other ranks. Null: info."""
    iteration_step_info_interval: int | None = 1
    """Steps between two progress lines."""


@dataclass
class MetricsLoggingArgs(Part):
    """Statistics of weights and gradients."""

    log_level: Literal[0, 1] = 0
    """0 for the basic ones, 1 for every layer's."""
    log_detail_interval: int = count(10)
    """Steps between two detailed reports."""


@dataclass
class TokensArgs(Part):
    """Batches and steps. The global batch is micro_batch_size x batch_accumulation_per_replica x dp."""

    sequence_length: int = count()
    """Tokens in one sample."""
    train_steps: int = field(ge=0)
    """Optimizer steps."""
    micro_batch_size: int = count()
    """Samples in one forward pass of one replica."""
    batch_accumulation_per_replica: int = count()
    """Micro-batches in one optimizer step."""
    val_check_interval: int | None = -1
    """Steps between two validations; -1 for none."""
    limit_val_batches: int | None = 0
    """Batches in one validation."""
    limit_test_batches: int | None = 0
    """Batches in one test."""


@dataclass
class LRSchedulerArgs(Part):
    """The learning rate over time."""

    learning_rate: float
    """The peak."""
    lr_warmup_steps: int = 0
    """Steps to reach the peak."""
    lr_warmup_style: Literal["linear", "constant"] = field(kw_only=True)
    """How the rate rises. nanotron has no working default for it."""
    lr_decay_style: Literal["linear", "cosine", "1-sqrt"] = "linear"
    """How the rate falls."""
    lr_decay_steps: int | None = None
    """How long it falls. Null: for the rest of the run."""
    lr_decay_starting_step: int | None = None
    """When it starts to fall. Null: after the warm-up."""
    min_decay_lr: float | None = field(None, metadata=OMIT_NULL)
    """Where it ends. Null: at learning_rate."""


@dataclass
class SGDOptimizerArgs(Part):
    """Plain gradient descent."""

    name: Literal["sgd"] = "sgd"
    """The algorithm."""


@dataclass
class AdamWOptimizerArgs(Part):
    """AdamW."""

    adam_eps: float = field(ge=0)
    """Keeps the denominator from zero."""
    adam_beta1: float = field(ge=0, lt=1)
    """Decay of the mean of gradients."""
    adam_beta2: float = field(ge=0, lt=1)
    """Decay of the mean of squared gradients."""
    torch_adam_is_fused: bool = field()
    """Use PyTorch's fused kernel."""
    name: Literal["adamW", "sgd"] = "adamW"
    """The algorithm. With sgd, nanotron ignores the keys above."""


@dataclass
class OptimizerArgs(Part):
    """The update rule and its schedule."""

    moved_keys = {
        key: f"optimizer_factory.{key}" for key in ("adam_eps", "adam_beta1", "adam_beta2", "torch_adam_is_fused")
    }

    optimizer_factory: SGDOptimizerArgs | AdamWOptimizerArgs
    """The algorithm, told by its keys."""
    zero_stage: int = field(ge=0)
    """0, or 1 to shard the optimizer's state over the replicas."""
    weight_decay: float = field()
    """Strength of the weight decay."""
    clip_grad: float | None = field(None, kw_only=True)
    """Largest norm of the gradient. Null: no clipping."""
    accumulate_grad_in_fp32: bool = field()
    """Sum gradients and update weights in 32 bits."""
    learning_rate_scheduler: LRSchedulerArgs = field()
    weight_decay_exclude_named_params: list[str] | None = None
    """Regular expressions for the parameters that do not decay."""


@dataclass
class ProfilerArgs(Part):
    """PyTorch's profiler."""

    profiler_export_path: str | None = None
    """The folder for traces."""
    wait: int = 1
    """Idle steps in each cycle."""
    warmup: int = 1
    """Steps in each cycle that are traced and discarded."""
    active: int = 1
    """Recorded steps in each cycle."""
    repeat: int = 1
    """Cycles."""
    skip_first: int = 3
    """Steps before the first cycle."""
    record_shapes: bool = False
    """Record the shapes of inputs."""
    profile_memory: bool = False
    """Record allocations."""
    with_stack: bool = True
    """Record Python stacks."""
    export_chrome_trace: bool = False
    """Write a Chrome trace."""


@dataclass
class S3UploadArgs(Part):
    """Copies each checkpoint to S3 with s5cmd."""

    upload_s3_path: str
    """The s3:// folder."""
    remove_after_upload: bool
    """Delete the local copy afterwards."""
    s5cmd_numworkers: int | None = None
    """Files sent at once."""
    s5cmd_concurrency: int | None = None
    """Parts of one file sent at once."""
    s5cmd_path: str | None = None
    """The s5cmd program."""
