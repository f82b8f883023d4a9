"""The llm system's rules for a pipeline: the sizes of its stages, and its schedule."""

from __future__ import annotations

from collections.abc import Iterator

from ...models.stages import Stages, balanced
from ...problems import Problem, amended, counted
from ...rules.checks import broken, divides, multiple_of
from ...rules.rule import Rule, Value
from . import sources

_PIPELINE = "execution.pipeline_parallel"
_VIRTUAL = "execution.virtual_stages"
_FIRST, _LAST = "execution.first_stage_layers", "execution.last_stage_layers"
_SIZES = ["model.layers", _PIPELINE, _FIRST, _LAST, _VIRTUAL]
_BATCH = ["training.global_batch_size", "execution.micro_batch_size", "execution.data_parallel"]


def _offer(layers: Value, pipeline: Value, virtual: Value) -> str:
    """The sizes of the ends that would do."""
    stages = balanced(layers.value, pipeline.value, virtual.value)
    if stages is None:
        return ""
    return f"{_FIRST} {stages.first or 'null'} and {_LAST} {stages.last or 'null'}"


def _even_stages(layers: Value, pipeline: Value, first: Value, last: Value, virtual: Value) -> Iterator[Problem]:
    if first.value is None and last.value is None:
        for problem in divides(pipeline, layers):
            if offer := _offer(layers, pipeline, virtual):
                problem = amended(problem, message=f"{problem.message}, or set {offer}")
            yield problem


def _sized_stages(layers: Value, pipeline: Value, first: Value, last: Value, virtual: Value) -> Iterator[Problem]:
    ends = [end for end in (first, last) if end.value is not None]
    stages = Stages(pipeline.value, first.value, last.value)
    if not ends or stages.sizes(layers.value):
        return
    left, others = stages.middle(layers.value)
    if others < 0:
        reason = f"{pipeline} has no two ends"
    elif left < 0:
        reason = f"there are only {layers}"
    else:
        reason = f"that leaves {left} of {layers} for the other {counted(others, 'stage')} of {pipeline}"
    message = f"{' with '.join(map(str, ends))} does not fit: {reason}"
    if offer := _offer(layers, pipeline, virtual):
        message += f"; try {offer}"
    yield broken(message, *ends, layers, pipeline)


def _virtual_sizes(layers: Value, pipeline: Value, first: Value, last: Value, virtual: Value) -> Iterator[Problem]:
    sizes = Stages(pipeline.value, first.value, last.value).sizes(layers.value) or []
    if odd := sorted({size for size in sizes if size % virtual.value}):
        found = " or ".join(map(str, odd))
        message = f"{virtual} must divide each stage's layers, but {layers} over {pipeline} gives one {found}"
        if offer := _offer(layers, pipeline, virtual):
            message += f"; try {offer}"
        yield broken(message, virtual, layers, pipeline)


def _has_pipeline(virtual: Value, pipeline: Value) -> Iterator[Problem]:
    if virtual.value > 1 and pipeline.value == 1:
        yield broken(f"{virtual} needs {pipeline} to be above 1", virtual, pipeline)


def _whole_rounds(virtual: Value, pipeline: Value, steps: Value, batch: Value, *factors: Value) -> Iterator[Problem]:
    """The interleaved schedule sends the micro-batches round in groups of one for each stage."""
    if virtual.value == 1 or pipeline.value == 1 or steps.value is None:
        return
    if batch.value is None:
        multiple = " x ".join(map(str, (*factors, pipeline)))
        yield broken(f"{virtual} needs {batch} to be a multiple of {multiple}", virtual, batch, *factors, pipeline)
    elif not any(multiple_of(batch, *factors)):
        for problem in multiple_of(batch, *factors, pipeline):
            yield amended(problem, message=f"with {virtual}, {problem.message}", fields=(*problem.fields, virtual.key))


def _shards_gradients(zero_stage: Value, pipeline: Value) -> Iterator[Problem]:
    if (zero_stage.value or 0) > 1 and pipeline.value > 1:
        yield broken(f"DeepSpeed cannot run {zero_stage} with {pipeline}; use stage 1", zero_stage, pipeline)


PIPELINE_RULES = [
    Rule(
        "layers-not-divided",
        "The pipeline's stages divide the layers.",
        _even_stages,
        _SIZES,
        name="pipeline-divides-layers",
        source=sources.ARGUMENTS,
    ),
    Rule(
        "layers-not-divided",
        "The stages between sized ends divide the layers that are left.",
        _sized_stages,
        _SIZES,
        name="middle-stages-divide-layers",
        source=sources.TRANSFORMER_CONFIG,
    ),
    Rule(
        "virtual-stages-not-divided",
        "The virtual stages divide the layers of each stage.",
        _virtual_sizes,
        _SIZES,
        source=sources.LAYERS_TO_BUILD,
    ),
    Rule(
        "no-pipeline", "Virtual stages need a pipeline.", _has_pipeline, [_VIRTUAL, _PIPELINE], source=sources.ARGUMENTS
    ),
    Rule(
        "pipeline-not-filled",
        "With virtual stages, the pipeline's stages divide the micro-batches of a step.",
        _whole_rounds,
        [_VIRTUAL, _PIPELINE, "training.steps", *_BATCH],
        source=sources.INTERLEAVED_SCHEDULE,
    ),
    Rule(
        "zero-with-pipeline",
        "A pipeline goes with ZeRO stage 1 at most.",
        _shards_gradients,
        ["training.zero_stage", _PIPELINE],
        "warning",
        source=sources.DEEPSPEED_PIPELINE,
    ),
]
