"""Megatron's rules about its parallel layout: tensor and context parallelism, and the pipeline's stages."""

from __future__ import annotations

from collections.abc import Iterator

from ...models.stages import Stages
from ...problems import Problem
from ...rules.checks import HeadSplit, broken, divides, multiple_of, sequence_split
from ...rules.rule import from_source
from ...rules.vocabulary import by, custom, excludes, needs, refused
from ..tables.view import View
from . import patterns
from .derived import CONTEXT, PIPELINE, TENSOR, layout_stages
from .rule_sources import ARGS_AND_CONFIG, MODEL_PARALLEL_CONFIG, TRANSFORMER_CONFIG, VALIDATE_ARGS

_LAYOUT = "pipeline_model_parallel_layout"
_ENDS = "given(decoder_first_pipeline_num_layers) or given(decoder_last_pipeline_num_layers)"
_COUNTS_MORE = "account_for_embedding_in_pipeline_split or account_for_loss_in_pipeline_split"
_EACH, _VIRTUAL = "num_layers_per_virtual_pipeline_stage", "num_virtual_stages_per_pipeline_rank"
_IS_EVEN = f"not ({_ENDS}) and not {_LAYOUT} and not hybrid"


def _heads(view: View) -> HeadSplit:
    return HeadSplit(view.own("num_attention_heads"), view.value("kv_heads"), view.own(TENSOR), repeats_kv=True)


def _heads_divide(view: View) -> Iterator[Problem]:
    heads = view.own("num_attention_heads")
    if heads.value and heads.value % view[TENSOR]:  # Only the hint needs the KV heads.
        yield from divides(view.own(TENSOR), heads) if view.more_flags else _heads(view).of_heads()


def _kv_heads_divide(view: View) -> Iterator[Problem]:
    if (view["kv_heads"] or 0) > 0:
        yield from _heads(view).of_kv_heads()


def _ends_leave_whole_stages(view: View) -> Iterator[Problem]:
    first, last = view.own("decoder_first_pipeline_num_layers"), view.own("decoder_last_pipeline_num_layers")
    layers, pipeline, virtual = view.value("layers"), view.own(PIPELINE), view.value("virtual_stages")
    stages = Stages(pipeline.value, first.value, last.value, virtual.value)
    if layers.value and not view["hybrid"] and not view[_LAYOUT] and not stages.holds(layers.value):
        ends = [end for end in (first, last) if end.value]
        parts = f", each a multiple of {virtual}" if virtual.value > 1 else ""
        message = f"{layers} with {' and '.join(map(str, ends))} must give {pipeline} stages of whole layers{parts}"
        yield broken(message, *ends, layers, pipeline, virtual)


def _layout_is_whole(view: View) -> Iterator[Problem]:
    layout = view.own(_LAYOUT)
    stages = patterns.stages_of_layout(layout.value or "EL")
    if stages is None:
        yield broken("is not a layout such as Et*3|(tt|)*2,L", layout)
    elif layout.value:
        letters = "".join(stages)
        if letters[:1] != "E" or letters[-1] != "L" or letters.count("E") + letters.count("L") != 2:
            yield broken("must start with its one E, and end with its one L", layout)
        for letter, number in (("t", view.value("layers")), ("m", view.own("mtp_num_layers"))):
            if letters.count(letter) != (number.value or 0) and (letter == "m" or number.value):
                yield broken(f"{layout} has {letters.count(letter)} of {letter}, and {number} differs", layout, number)


def _spelt_stages_divide(view: View) -> Iterator[Problem]:
    if stages := layout_stages(view):
        spelt = view.value("hybrid") if view["hybrid"] else view.own(_LAYOUT)
        if len(stages) % view[PIPELINE]:
            pipeline = view.own(PIPELINE)
            yield broken(f"{pipeline} must divide the {len(stages)} stages of {spelt}", pipeline, spelt)


def _sizes_multiply(view: View) -> Iterator[Problem]:
    context, parts = view.own(CONTEXT), view.own("hierarchical_context_parallel_sizes")
    total = 1
    for part in parts.value or ():
        total *= part
    if parts.value and total != context.value:
        yield broken(f"{parts} must multiply to {context}", parts, context)


TENSORS = [
    *from_source(
        TRANSFORMER_CONFIG,
        {
            "tensor-parallel-divides-heads": custom(
                "heads-not-divided",
                "The tensor-parallel size divides the number of attention heads.",
                _heads_divide,
                TENSOR,
            ),
            "tensor-parallel-fits-query-groups": custom(
                "kv-heads-not-divided",
                "The tensor-parallel size divides the number of query groups, or is a multiple of it.",
                _kv_heads_divide,
                TENSOR,
            ),
            "cp-comm-type-fits-layers": needs(
                f"len(cp_comm_type) > 1 and {CONTEXT} > 1", "len(cp_comm_type) == layers"
            ),
        },
    ),
    *from_source(
        "megatron/core/tensor_parallel/layers.py: RowParallelLinear.__init__",
        {
            "tensor-parallel-divides-ffn-hidden-size": by(
                "mlp-not-divided",
                "The tensor-parallel size divides the feed-forward width.",
                divides,
                f"{TENSOR} mlp",
                "not num_experts",
            )
        },
    ),
    *from_source(
        VALIDATE_ARGS,
        {
            "context-parallel-divides-sequence": by(
                "sequence-not-divided",
                "Twice the context-parallel size divides the sequence.",
                sequence_split,
                f"sequence {CONTEXT}",
                f"{CONTEXT} > 1 and not max_seq_length_per_sample",
            ),
            "hierarchical-sizes-make-context-parallel": custom(
                "settings-conflict",
                "The hierarchical context-parallel sizes multiply to the context-parallel size.",
                _sizes_multiply,
                "hierarchical_context_parallel_sizes",
            ),
            "a2a-p2p-needs-hierarchical-sizes": needs(
                "'a2a+p2p' in cp_comm_type", "hierarchical_context_parallel_sizes"
            ),
            "tp-comm-overlap-needs-sequence-parallel": needs("tp_comm_overlap", f"sequence_parallel and {TENSOR} > 1"),
            "weight-shards-conflicts": excludes(
                f"weight_shards > {TENSOR}", "ddp_average_in_collective or use_megatron_fsdp"
            ),
        },
    ),
    *from_source(
        "megatron/core/tensor_parallel/mappings.py: _reduce_scatter_along_first_dim",
        {
            "sequence-parallel-divides-sequence": by(
                "sequence-not-divided",
                "With sequence parallelism, tensor and context parallelism together divide the sequence.",
                multiple_of,
                f"sequence {TENSOR} {CONTEXT}",
                f"sequence_parallel and {TENSOR} > 1 and given(train_iters)",
            )
        },
    ),
    *from_source(
        "megatron/core/model_parallel_config.py: resolve_tensor_parallel_weight_shards",
        {
            "tensor-parallel-divides-weight-shards": needs(
                "given(tensor_parallel_num_weight_shards)", f"tensor_parallel_num_weight_shards % {TENSOR} == 0"
            ),
            "expert-tensor-parallel-divides-weight-shards": needs(
                "given(expert_tensor_parallel_num_weight_shards)",
                "expert_tensor_parallel_num_weight_shards % expert_tensor == 0",
            ),
        },
    ),
    *from_source(
        "megatron/core/tensor_parallel/gtp_parallel_layout.py: resolve_tensor_parallel_sequence_shards",
        {
            "tensor-parallel-divides-sequence-shards": needs(
                "tensor_parallel_num_sequence_shards > 1 "
                "or (tensor_parallel_num_sequence_shards and sequence_parallel)",
                f"tensor_parallel_num_sequence_shards % {TENSOR} == 0",
            ),
            "sequence-shards-divide-weight-shards": needs(
                f"tensor_parallel_num_sequence_shards > {TENSOR}",
                "weight_shards % tensor_parallel_num_sequence_shards == 0",
            ),
        },
    ),
]
STAGES = [
    *from_source(
        VALIDATE_ARGS,
        {
            "pipeline-parallel-divides-layers": by(
                "layers-not-divided",
                "The pipeline-parallel size divides the number of layers.",
                divides,
                f"{PIPELINE} pipeline_layers",
                f"{PIPELINE} > 1 and {_IS_EVEN}",
            ),
            "layers-per-virtual-stage-divide-stage": by(
                "layers-not-divided",
                "The layers of a virtual stage divide the layers of a pipeline stage.",
                multiple_of,
                f"pipeline_layers {PIPELINE} {_EACH}",
                f"given({_EACH}) and pipeline_layers % {PIPELINE} == 0",
            ),
            "pipeline-parallel-divides-layout-stages": custom(
                "layers-not-divided",
                "The pipeline-parallel size divides the number of stages in a layout or a hybrid pattern.",
                _spelt_stages_divide,
                PIPELINE,
            ),
            "layers-per-virtual-stage-excludes-other-splits": excludes(
                f"given({_EACH})", f"given({_VIRTUAL}) or {_LAYOUT} or {_ENDS}"
            ),
            "virtual-stages-exclude-pipeline-layout": excludes(f"given({_VIRTUAL})", _LAYOUT),
            "hybrid-pattern-excludes-other-splits": excludes(
                "hybrid", f"given({_EACH}) or given({_VIRTUAL}) or {_LAYOUT} or {_COUNTS_MORE}"
            ),
            "virtual-stages-need-pipeline-parallel": needs("virtual_stages > 1", f"{PIPELINE} > 1"),
            "two-interleaved-stages-need-p2p-overlap": needs(
                "virtual_stages > 1 and no_overlap_p2p_communication", f"{PIPELINE} > 2"
            ),
            "inference-batch-threshold-requirements": needs(
                "inference_batch_times_seqlen_threshold >= 0", f"{PIPELINE} > 1 and graphs == 'none'"
            ),
            "model-parallel-size-is-replaced": refused(
                "given(model_parallel_size)", "write --tensor-model-parallel-size"
            ),
        },
    ),
    *from_source(
        "megatron/training/models/gpt.py: GPTModelConfig.validate",
        {
            "virtual-stages-divide-stage": by(
                "layers-not-divided",
                "The number of virtual stages divides the layers of a pipeline stage.",
                multiple_of,
                f"pipeline_layers {PIPELINE} {_VIRTUAL}",
                f"given({_VIRTUAL}) and {_IS_EVEN} and pipeline_layers % {PIPELINE} == 0",
            )
        },
    ),
    *from_source(
        TRANSFORMER_CONFIG,
        {
            "first-and-last-stage-leave-even-stages": custom(
                "layers-not-divided",
                "The first and last stages leave the same number of layers to each of the other stages.",
                _ends_leave_whole_stages,
                "decoder_first_pipeline_num_layers decoder_last_pipeline_num_layers",
            ),
            "pipeline-layout-excludes-account-for": excludes(_LAYOUT, _COUNTS_MORE),
        },
    ),
    *from_source(
        "megatron/core/transformer/pipeline_parallel_layer_layout.py: "
        "PipelineParallelLayerLayout.validate_layer_layout",
        {
            "pipeline-layout-has-every-layer": custom(
                "invalid-value",
                "A pipeline layout has the embedding, every layer and the loss once.",
                _layout_is_whole,
                _LAYOUT,
            )
        },
    ),
    *from_source(
        ARGS_AND_CONFIG,
        {"first-and-last-stage-exclude-other-splits": excludes(_ENDS, f"{_COUNTS_MORE} or {_LAYOUT} or '|' in hybrid")},
    ),
    *from_source(
        MODEL_PARALLEL_CONFIG,
        {
            "warmup-flush-overlap-needs-virtual-stages": needs(
                "overlap_p2p_communication_warmup_flush", "virtual_stages > 1 and not no_overlap_p2p_communication"
            ),
            "defer-embedding-wgrad-requirements": needs(
                "defer_embedding_wgrad_compute",
                f"{PIPELINE} > 1 and not no_gradient_accumulation_fusion and wgrad_deferral_limit >= 0",
            ),
        },
    ),
]
RULES = [*TENSORS, *STAGES]
