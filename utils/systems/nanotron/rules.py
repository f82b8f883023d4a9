"""nanotron's rules. Those written here compare several sections; the others are gathered from beside it."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import HeadSplit, broken, divides, equals, first_set, multiple_of, sequence_split
from ...rules.rule import Rule, Value
from . import sources
from .bound_rules import BOUND_RULES
from .bugs import BUG_RULES
from .data import nanosets
from .schedule_rules import SCHEDULE_RULES
from .section_rules import SECTION_RULES
from .split_rules import SPLIT_RULES
from .trainer_rules import TRAINER_RULES, TRAINER_WARNINGS

_MODEL = "model.model_config"
_TENSOR = "parallelism.tp"
_EXPERT = "parallelism.expert_parallel_size"
_EXPERTS = f"{_MODEL}.moe_config.num_experts"
_HEADS = [f"{_MODEL}.{key}" for key in ("num_attention_heads", "num_key_value_heads", "num_kv_heads", "grouped_query")]
_SEQUENCE = ["tokens.sequence_length", "parallelism.context_parallel_size", f"{_MODEL}._attn_implementation"]


def is_ring(kernel: str | None) -> bool:
    """Other kernels attend within one device's chunk of the sequence only."""
    return "ring" in (kernel or "")


def _heads(heads: Value, kv_heads: Value, starcoder_kv_heads: Value, grouped: Value) -> tuple[Value, Value]:
    return heads, first_set(starcoder_kv_heads if grouped.value else kv_heads, heads)


def _groups(*values: Value) -> Iterator[Problem]:
    heads, kv_heads = _heads(*values)
    return divides(kv_heads, heads)


def _split(tensor: Value, *values: Value) -> HeadSplit:
    return HeadSplit(*_heads(*values), tensor, repeats_kv=False)


def _mlp(width: Value, experts: Value, tensor: Value, *heads: Value) -> Iterator[Problem]:
    """Only once the heads divide, since tp has to change otherwise."""
    split = _split(tensor, *heads)
    if experts.value is None and not [*_groups(*heads), *split.of_heads(), *split.of_kv_heads()]:
        yield from divides(tensor, width)


def _ring_sequence(sequence: Value, context: Value, kernel: Value) -> Iterator[Problem]:
    if is_ring(kernel.value):
        yield from sequence_split(sequence, context)


def _other_sequence(sequence: Value, context: Value, kernel: Value) -> Iterator[Problem]:
    if not is_ring(kernel.value):
        yield from sequence_split(sequence, context)


def _fills_pipeline(micro_batches: Value, stages: Value, engine: Value) -> Iterator[Problem]:
    """The 1F1B schedule starts with one forward pass for each stage but the last."""
    least = stages.value - 1
    if engine.value == "1f1b" and micro_batches.value is not None and micro_batches.value < least:
        message = f"{micro_batches} must be at least {stages} - 1 for the 1f1b schedule; try {least}"
        yield broken(message, micro_batches, stages)


def _first_stage(stages: Value) -> Iterator[Problem]:
    if stages.value is not None and not any(stage.start_training_step == 1 for stage in stages.value):
        if stages.value:
            key = f"{stages.key}.0.start_training_step"
        else:
            key = stages.key
        yield broken("one of the stages must have start_training_step: 1", Value(None, key))


def _distinct_stages(stages: Value) -> Iterator[Problem]:
    for name in ("name", "start_training_step"):
        first_with: dict[object, Value] = {}
        for index, stage in enumerate(stages.value or ()):
            own = Value(getattr(stage, name), f"{stages.key}.{index}.{name}")
            first = first_with.setdefault(own.value, own)
            if first is not own:
                yield broken(f"{own} must differ from {first}", own, first)


def _same_tokenizer(stages: Value, vocabulary: Value, tokenizer: Value) -> Iterator[Problem]:
    for path, dataset in nanosets(stages.value).items():
        if dataset.tokenizer_name is None:  # Then nanotron reads both from the dataset's files.
            continue
        if vocabulary.value not in (-1, None):
            yield from equals(vocabulary, Value(dataset.vocab_size, f"{path}.vocab_size"))
        if tokenizer.value:
            name = Value(tokenizer.value.tokenizer_name_or_path, f"{tokenizer.key}.tokenizer_name_or_path")
            yield from equals(name, Value(dataset.tokenizer_name, f"{path}.tokenizer_name"))


def _evaluations(evaluations: Value, checkpoints: Value, upload: Value) -> Iterator[Problem]:
    if upload.value and evaluations.value and (checkpoints.value or 0) > 0:
        yield from multiple_of(evaluations, checkpoints)


def _profiled_steps(train_steps: Value, section: Value) -> Iterator[Problem]:
    profiler = section.value
    if train_steps.value is None or profiler is None or profiler.profiler_export_path is None:
        return
    steps = profiler.skip_first + profiler.repeat * (profiler.wait + profiler.warmup + profiler.active)
    if train_steps.value < steps:
        yield broken(f"{train_steps} must be at least the {steps} that {section} takes", train_steps, section)


RULES = [
    *SECTION_RULES,
    Rule("heads-not-grouped", "The KV heads divide the heads.", _groups, _HEADS, source=sources.CONFIG),
    Rule(
        "heads-not-divided",
        "Tensor parallelism divides the heads.",
        lambda *values: _split(*values).of_heads(),
        [_TENSOR, *_HEADS],
        source=sources.CONFIG,
    ),
    Rule(
        "kv-heads-not-divided",
        "Tensor parallelism divides the KV heads.",
        lambda *values: _split(*values).of_kv_heads(),
        [_TENSOR, *_HEADS],
        source=sources.LLAMA_ATTENTION,
    ),
    Rule(
        "experts-not-divided",
        "Expert parallelism divides the experts.",
        divides,
        [_EXPERT, _EXPERTS],
        "warning",
        source="nanotron/nn/moe.py: Qwen2MoELayer.__init__",
    ),
    Rule(
        "mlp-not-divided",
        "Tensor parallelism divides a dense feed-forward width.",
        _mlp,
        [f"{_MODEL}.intermediate_size", _EXPERTS, _TENSOR, *_HEADS],
        name="tp-divides-intermediate-size",
        source=sources.SHARDING,
    ),
    Rule(
        "sequence-not-divided",
        "With ring attention, twice the context parallelism divides the sequence.",
        _ring_sequence,
        _SEQUENCE,
        name="ring-context-parallel-divides-sequence",
        source=sources.QWEN_FORWARD,
    ),
    Rule(
        "sequence-not-divided",
        "Without ring attention too, twice the context parallelism divides the sequence.",
        _other_sequence,
        _SEQUENCE,
        "warning",
        name="context-parallel-divides-sequence",
        source="runcard: balanced causal attention gives each device two equal chunks of the sequence",
    ),
    Rule(
        "pipeline-not-filled",
        "The 1f1b schedule has a micro-batch for each stage but the last.",
        _fills_pipeline,
        ["tokens.batch_accumulation_per_replica", "parallelism.pp", "parallelism.pp_engine"],
        source="nanotron/parallel/pipeline_parallel/engine.py: OneForwardOneBackwardPipelineEngine.train_batch_iter",
    ),
    Rule("no-first-stage", "One data stage starts at step 1.", _first_stage, ["data_stages"], source=sources.CONFIG),
    Rule(
        "stages-not-distinct",
        "Data stages differ in their names and first steps.",
        _distinct_stages,
        ["data_stages"],
        source=sources.CONFIG,
    ),
    Rule(
        "tokenizers-differ",
        "A tokenized dataset has the run's tokenizer and vocabulary.",
        _same_tokenizer,
        ["data_stages", f"{_MODEL}.vocab_size", "tokenizer"],
        source=sources.CONFIG,
    ),
    Rule(
        "evaluation-without-checkpoint",
        "With uploads to S3, each evaluation falls on a checkpoint.",
        _evaluations,
        ["lighteval.eval_interval", "checkpoints.checkpoint_interval", "s3_upload"],
        source=sources.CONFIG,
    ),
    Rule(
        "too-few-steps",
        "The run lasts as long as the profiler's schedule.",
        _profiled_steps,
        ["tokens.train_steps", "profiler"],
        source=sources.CONFIG,
    ),
    *TRAINER_RULES,
    *BOUND_RULES,
    *SPLIT_RULES,
    *TRAINER_WARNINGS,
    *SCHEDULE_RULES,
    *BUG_RULES,
]
