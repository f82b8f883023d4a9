"""nanotron's training config, as of its commit 2411b02. The class names are nanotron's, so a script that builds a
config in Python needs only its imports changed."""

from ...problems import human_format
from . import system as system
from .config import Config
from .data import DataArgs, DatasetStageArgs, NanosetDatasetsArgs, PretrainDatasetsArgs, SFTDatasetsArgs
from .evaluation import LightEvalConfig
from .models import (
    ExistingCheckpointInit,
    LlamaConfig,
    MiniCPMConfig,
    ModelArgs,
    MoEConfig,
    Qwen2Config,
    RandomInit,
    SpectralMupInit,
    Starcoder2Config,
)
from .training import (
    AdamWOptimizerArgs,
    CheckpointsArgs,
    GeneralArgs,
    LoggingArgs,
    LRSchedulerArgs,
    MetricsLoggingArgs,
    OptimizerArgs,
    ParallelismArgs,
    ProfilerArgs,
    S3UploadArgs,
    SGDOptimizerArgs,
    TokenizerArgs,
    TokensArgs,
)

__all__ = [
    "AdamWOptimizerArgs", "CheckpointsArgs", "Config", "DataArgs", "DatasetStageArgs", "ExistingCheckpointInit",
    "GeneralArgs", "LRSchedulerArgs", "LightEvalConfig", "LlamaConfig", "LoggingArgs", "MetricsLoggingArgs",
    "MiniCPMConfig", "MoEConfig", "ModelArgs", "NanosetDatasetsArgs", "OptimizerArgs", "ParallelismArgs",
    "PretrainDatasetsArgs", "ProfilerArgs", "Qwen2Config", "RandomInit", "S3UploadArgs", "SFTDatasetsArgs",
    "SGDOptimizerArgs", "SpectralMupInit", "Starcoder2Config", "TokenizerArgs", "TokensArgs", "human_format",
]  # fmt: skip
