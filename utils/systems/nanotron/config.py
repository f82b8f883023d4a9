"""nanotron's whole config."""

from __future__ import annotations

from dataclasses import InitVar, dataclass

from ...models import parameters
from ...models.shape import Shape, shape_of
from ...schema.declare import field
from ..parts import CODE_ONLY, Part
from .data import DataArgs, DatasetStageArgs, nanosets
from .evaluation import LightEvalConfig
from .models import ModelArgs, sizes_of
from .training import (
    CheckpointsArgs,
    GeneralArgs,
    LoggingArgs,
    MetricsLoggingArgs,
    OptimizerArgs,
    ParallelismArgs,
    ProfilerArgs,
    S3UploadArgs,
    TokenizerArgs,
    TokensArgs,
)


@dataclass
class Config(Part):
    """A nanotron training run."""

    moved_keys = {"checkpoints.lighteval": "lighteval"}

    general: GeneralArgs
    parallelism: ParallelismArgs
    model: ModelArgs
    tokenizer: TokenizerArgs | None = None
    checkpoints: CheckpointsArgs | None = None
    logging: LoggingArgs | None = None
    metrics_logging: MetricsLoggingArgs | None = None
    tokens: TokensArgs | None = None
    optimizer: OptimizerArgs | None = None
    data_stages: list[DatasetStageArgs] | None = None
    """The data of each stretch of training."""
    profiler: ProfilerArgs | None = None
    lighteval: LightEvalConfig | None = None
    s3_upload: S3UploadArgs | None = None
    data: InitVar[DataArgs | None] = field(None, metadata=CODE_ONLY)  # What older scripts pass in place of data_stages.

    def __post_init__(self, data: DataArgs | None) -> None:
        if data is not None:
            self.data_stages = [DatasetStageArgs("Training", 1, data), *(self.data_stages or ())]

    @property
    def devices(self) -> int:
        layout = self.parallelism
        return layout.dp * layout.tp * layout.pp * layout.context_parallel_size

    @property
    def parameters(self) -> int:
        return parameters.parameters(self._shape())

    @property
    def parameters_without_embeddings(self) -> int:
        return parameters.parameters_without_embeddings(self._shape())

    @property
    def global_batch_size(self) -> int | None:
        tokens = self.tokens
        if tokens:
            return tokens.micro_batch_size * tokens.batch_accumulation_per_replica * self.parallelism.dp
        return None

    @property
    def global_batch_size_in_tokens(self) -> int | None:
        if self.tokens and self.global_batch_size:
            return self.global_batch_size * self.tokens.sequence_length
        return None

    def _shape(self) -> Shape:
        vocabularies = [dataset.vocab_size for dataset in nanosets(self.data_stages).values()]
        return shape_of(sizes_of(self.model.model_config, next(iter(vocabularies), None)))
