"""nanotron's whole config, and the rules that span its sections. Each rule is an assertion in nanotron's code."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import InitVar, dataclass

from ...models import parameters
from ...models.shape import Shape
from ...planning.job import Job, Layout, Training
from ...problems import Problem
from ...sources.nodes import Table
from .. import vocabulary as rules
from ..parts import Foreign, size, with_model_files
from .data import DataArgs, DatasetStageArgs, NanosetDatasetsArgs
from .evaluation import LightEvalConfig
from .models import ModelArgs, OtherModel, Starcoder2Config, shape_of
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
from .translate import from_model_file, upgraded

_MODEL = "model.model_config"


@dataclass
class Config(Foreign):
    """A nanotron training run."""

    _config_flag = "--config-file"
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
    data: InitVar[DataArgs | None] = None  # What older scripts pass in place of data_stages.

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
        return tokens.micro_batch_size * tokens.batch_accumulation_per_replica * self.parallelism.dp if tokens else None

    @property
    def global_batch_size_in_tokens(self) -> int | None:
        return self.global_batch_size * self.tokens.sequence_length if self.tokens and self.global_batch_size else None

    def _nanosets(self) -> dict[str, NanosetDatasetsArgs]:
        datasets = {
            f"data_stages.{n}.data.dataset": stage.data.dataset for n, stage in enumerate(self.data_stages or ())
        }
        return {key: dataset for key, dataset in datasets.items() if isinstance(dataset, NanosetDatasetsArgs)}

    def _shape(self) -> Shape:
        return shape_of(self.model.model_config, next((data.vocab_size for data in self._nanosets().values()), None))

    def _uses_ring_attention(self) -> bool:
        return "ring" in (getattr(self.model.model_config, "_attn_implementation", None) or "")

    def _job(self) -> Job:
        given, tokens, optimizer = self.parallelism, self.tokens, self.optimizer
        layout = Layout(given.dp, given.tp, given.pp, given.context_parallel_size, given.expert_parallel_size)
        flags = {"data": "--parallelism.dp {}", "tensor": "--parallelism.tp {}", "pipeline": "--parallelism.pp {}"}
        if self._uses_ring_attention() or layout.context > 1:  # Other kernels attend within one device's chunk only.
            flags["context"] = "--parallelism.context_parallel_size {}"
        size = {"float32": 4, "float64": 8}.get(self.model.dtype or "", 2)
        shape = self._shape()
        if tokens:
            job = Job(
                shape,
                layout,
                flags,
                tokens.micro_batch_size,
                tokens.sequence_length,
                size,
                tokens.batch_accumulation_per_replica,
            )
        else:
            longest = max(getattr(self.model.model_config, "max_position_embeddings", 1), 1)
            job = Job(
                shape,
                layout,
                flags,
                1,
                longest,
                size,
                notes=("Without a tokens section: one sample of the longest length.",),
            )
        if not optimizer:
            return job
        training = Training(
            "sgd" if optimizer.optimizer_factory.name == "sgd" else "adam",
            min(optimizer.zero_stage, 1),
            recomputes=given.recompute_layer,
            splits_sequence=given.tp_mode == "REDUCE_SCATTER",
            alternates=given.pp_engine == "1f1b" or given.pp == 1,
            shards_over_context=False,
        )
        note = "accumulate_grad_in_fp32 adds a buffer of 4 bytes a parameter, which is not counted."
        if not optimizer.accumulate_grad_in_fp32:
            note = "Without accumulate_grad_in_fp32, nanotron's optimizer state is in 16 bits, and a third of this."
        return job._replace(training=training, notes=(*job.notes, *[note] * (size == 2)))

    @staticmethod
    def _adapt(layers: list[Table], problems: list[Problem]) -> list[Table]:
        return [upgraded(layer, problems) for layer in with_model_files(layers, problems, from_model_file)]

    def validate(self) -> Iterator[Problem]:
        yield from self._model_rules()
        yield from self._batch_rules()
        yield from self._stage_rules()
        if self.s3_upload and self.lighteval and self.lighteval.eval_interval and self.checkpoints:
            interval = size(self, "checkpoints.checkpoint_interval")
            yield from rules.multiple_of(size(self, "lighteval.eval_interval"), interval) if interval.value > 0 else ()
        if self.tokens and (profiler := self.profiler) and profiler.profiler_export_path is not None:
            steps = profiler.skip_first + profiler.repeat * (profiler.wait + profiler.warmup + profiler.active)
            if self.tokens.train_steps < steps:
                yield Problem(
                    f"{{tokens.train_steps}} must be at least the {steps} that {{profiler}} takes",
                    ["tokens.train_steps", "profiler"],
                )

    def _model_rules(self) -> Iterator[Problem]:
        model, tensor = self.model.model_config, size(self, "parallelism.tp")
        expert = size(self, "parallelism.expert_parallel_size")
        if expert.value > 1:
            message = "nanotron asserts dp x tp x pp x cp processes, then arranges them as if experts were a fifth axis"
            yield rules.rule(f"{expert} may not start: {message}", [expert], warning=True)
        if isinstance(model, OtherModel):
            return
        heads = size(self, f"{_MODEL}.num_attention_heads")
        if isinstance(model, Starcoder2Config):
            kv_heads = size(self, f"{_MODEL}.num_kv_heads", heads) if model.grouped_query else heads
        else:
            kv_heads = size(self, f"{_MODEL}.num_key_value_heads", heads)
        split = list(rules.head_split(heads, kv_heads, tensor, repeats_kv=False))
        yield from split
        if moe := getattr(model, "moe_config", None):
            yield from rules.divides(expert, size(self, f"{_MODEL}.moe_config.num_experts"), warning=True)
        if model.intermediate_size and not moe and not split:
            yield from rules.divides(tensor, size(self, f"{_MODEL}.intermediate_size"))

    def _batch_rules(self) -> Iterator[Problem]:
        if not self.tokens:
            return
        sequence, context = size(self, "tokens.sequence_length"), size(self, "parallelism.context_parallel_size")
        yield from rules.sequence_split(sequence, context, warning=not self._uses_ring_attention())
        if self.parallelism.pp_engine == "1f1b":
            yield from rules.fills_pipeline(
                size(self, "tokens.batch_accumulation_per_replica"), size(self, "parallelism.pp")
            )

    def _stage_rules(self) -> Iterator[Problem]:
        if self.data_stages is None:
            return
        if not any(stage.start_training_step == 1 for stage in self.data_stages):
            key = "data_stages.0.start_training_step" if self.data_stages else "data_stages"
            yield Problem("one of the stages must have start_training_step: 1", key)
        for name in ("name", "start_training_step"):
            first: dict[object, int] = {}
            for index, stage in enumerate(self.data_stages):
                if (other := first.setdefault(getattr(stage, name), index)) != index:
                    keys = [f"data_stages.{index}.{name}", f"data_stages.{other}.{name}"]
                    yield Problem(f"{{{keys[0]}}} must differ from {{{keys[1]}}}", keys)
        vocabulary = getattr(self.model.model_config, "vocab_size", -1)
        for key, dataset in self._nanosets().items():
            if dataset.tokenizer_name is None:  # Then nanotron reads both from the dataset's files.
                continue
            pairs = []
            if vocabulary not in (-1, dataset.vocab_size):
                pairs.append([f"{_MODEL}.vocab_size", f"{key}.vocab_size"])
            if self.tokenizer and self.tokenizer.tokenizer_name_or_path != dataset.tokenizer_name:
                pairs.append(["tokenizer.tokenizer_name_or_path", f"{key}.tokenizer_name"])
            yield from (Problem(f"{{{keys[0]}}} must equal {{{keys[1]}}}", keys) for keys in pairs)
