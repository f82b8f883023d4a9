"""nanotron's `lighteval` section: evaluation of checkpoints in jobs of their own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ...schema.declare import field
from ..parts import OMIT_NULL, Part
from .training import ParallelismArgs


@dataclass
class GenerationArgs(Part):
    """How answers are sampled."""

    sampler: Literal["top_p", "top_k", "greedy", "basic"] | None = None
    """The method."""
    temperature: float | None = None
    """Divides the logits."""
    top_k: int | None = None
    """Sample among this many tokens."""
    top_p: float | None = None
    """Sample among the tokens that make up this probability."""
    n_samples: int | None = None
    """Answers for each prompt."""
    eos: str | None = None
    """Text that ends an answer."""
    seed: int | None = None
    """Null: 42."""
    use_cache: bool | None = False
    """Keep keys and values between tokens."""


@dataclass
class LightEvalTasksArgs(Part):
    """What is evaluated."""

    tasks: str | None = None
    """Task names, or a group's name."""
    custom_tasks: str | None = field(None, renamed_from="custom_tasks_file")
    """A module that defines more tasks."""
    max_samples: int | None = None
    """The most samples of each task."""
    num_fewshot_seeds: int | None = None
    """Different draws of the few-shot examples."""
    dataset_loading_processes: int | None = 8
    """Processes that load the tasks' data."""
    multichoice_continuations_start_space: bool | None = None
    """Start each choice with a space."""
    no_multichoice_continuations_start_space: bool | None = None
    """Start no choice with a space."""


@dataclass
class LightEvalLoggingArgs(Part):
    """Where results go."""

    local_output_path: str | None = None
    """A local folder."""
    push_results_to_hub: bool | None = None
    """Upload the scores."""
    push_details_to_hub: bool | None = None
    """Upload each sample's result."""
    push_results_to_tensorboard: bool | None = None
    """Upload the scores as TensorBoard logs."""
    hub_repo_results: str | None = None
    """The repository for scores."""
    hub_repo_details: str | None = None
    """The repository for each sample's result."""
    hub_repo_tensorboard: str | None = None
    """The repository for TensorBoard logs."""
    tensorboard_metric_prefix: str | None = None
    """Put before each metric's name."""


@dataclass
class LightEvalWandbLoggerConfig(Part):
    """A Weights & Biases run for the results."""

    wandb_project: str
    """Its project."""
    wandb_entity: str | None = None
    """Its user or team."""
    wandb_run_name: str | None = None
    """Its name."""


@dataclass
class LightEvalSlurm(Part):
    """The Slurm job of each evaluation."""

    gpus_per_node: int = 8
    """GPUs to ask for."""
    partition: str = "hopper-prod"
    """The partition."""
    hf_cache: str = "~/.cache/huggingface"
    """The Hugging Face cache on the nodes."""
    cpus_per_task: int = 88
    """CPUs to ask for."""
    qos: str = "low"
    """The quality of service."""
    time: str = "24:00:00"
    """The time limit."""
    reservation: str | None = "smollm"
    """The reservation to run in."""


@dataclass
class LightEvalConfig(Part):
    """Evaluation of checkpoints with LightEval."""

    retired_keys = ("checkpoints_path", "slurm_template")

    slurm_script_dir: str | None = "eval_results/launch-config"
    """Where the job scripts are written."""
    logs_path: str | None = "eval_results/logs"
    """Where the jobs' logs are written."""
    local_checkpoint_dir: str = "/scratch"
    """Where a node keeps the checkpoint that it evaluates."""
    parallelism: ParallelismArgs | None = None
    """The evaluation's own layout. Null: one device."""
    batch_size: int | None = None
    """Samples in one forward pass."""
    generation: GenerationArgs | dict[str, GenerationArgs] | None = None
    """One setting for sampling, or several by name."""
    tasks: LightEvalTasksArgs | None = None
    logging: LightEvalLoggingArgs | None = None
    wandb: LightEvalWandbLoggerConfig | None = None
    slurm: LightEvalSlurm | None = None
    s3_save_path: str | None = None
    """The s3:// folder for results."""
    upload_to_wandb: bool | None = False
    """Send the results from there to Weights & Biases."""
    wandb_project: str | None = None
    """The project for that."""
    wandb_entity: str | None = None
    """The user or team for that."""
    output_dir: str | None = None
    """The local folder for results."""
    nanotron_path: str | None = "./"
    """The nanotron checkout that the jobs run."""
    eval_config_override: str | None = field(None, metadata=OMIT_NULL)
    """A LightEval config file for the jobs."""
    eval_interval: int | None = None
    """Steps between two evaluations. Null: at every checkpoint."""
    eval_interval_file: str | None = None
    """A file that changes eval_interval during the run."""
