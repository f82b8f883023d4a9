"""Megatron's rules about the model's shape, its parallel layout and its batch."""

from __future__ import annotations

from collections.abc import Iterator

from ...models.stages import Stages
from ...problems import Problem, printable
from ...rules.checks import HeadSplit, at_most, broken, divides, multiple_of, sequence_split
from ...rules.rule import Rule, Value
from ...rules.vocabulary import by, custom, excludes, ignored, needs, refused, requires
from ..tables.view import View
from . import patterns
from .derived import CONTEXT, PIPELINE, TENSOR, layout_stages

_LAYOUT = "pipeline_model_parallel_layout"
_ENDS = "given(decoder_first_pipeline_num_layers) or given(decoder_last_pipeline_num_layers)"
_COUNTS_MORE = "account_for_embedding_in_pipeline_split or account_for_loss_in_pipeline_split"
_EACH, _VIRTUAL = "num_layers_per_virtual_pipeline_stage", "num_virtual_stages_per_pipeline_rank"
_IS_EVEN = f"not ({_ENDS}) and not {_LAYOUT} and not hybrid"
_OWN_SHAPE = "not use_checkpoint_args and not yaml_cfg and not heterogeneous_layers_config_path"
_HYBRID_LETTERS = "MGKDCHWE*+-|/"
_EXPERT = "expert_model_parallel_size"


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


def _hybrid_has_its_letters(view: View) -> Iterator[Problem]:
    pattern = view.value("hybrid")
    if strange := sorted(set(pattern.value or "") - set(_HYBRID_LETTERS)):
        yield broken(f'"{printable(strange[0])}" is no kind of layer; they are {_HYBRID_LETTERS[:-2]}', pattern)


def _spelt_stages_divide(view: View) -> Iterator[Problem]:
    if stages := layout_stages(view):
        spelt = view.value("hybrid") if view["hybrid"] else view.own(_LAYOUT)
        if len(stages) % view[PIPELINE]:
            pipeline = view.own(PIPELINE)
            yield broken(f"{pipeline} must divide the {len(stages)} stages of {spelt}", pipeline, spelt)


def _pattern_rule(key: str) -> Rule:
    def check(view: View) -> Iterator[Problem]:
        pattern, layers = view.own(key), view.value("layers")
        found = patterns.each_layer(str(pattern.value))
        if found is None:
            yield broken("is neither a whole number nor a list such as ([0]*3+[1]*58)", pattern)
        elif isinstance(found, list) and layers.value and len(found) != layers.value and not view["hybrid"]:
            yield broken(f"{pattern} has {len(found)} entries, and needs one for each of {layers}", pattern, layers)
        elif key == "no_rope_freq" and isinstance(found, int) and found > 0:
            yield from divides(pattern._replace(value=found), layers)

    return custom("invalid-value", f"`{key}` is a period, or has an entry for each layer.", check, key)


def _needed(flag: str) -> Rule:
    def check(view: View) -> Iterator[Problem]:
        if view[flag] is None and not any(view[key] for key in ("use_checkpoint_args", "yaml_cfg")):
            yield broken(f"Megatron needs {view.value(flag).key}")

    return custom("missing-key", f"`{flag}` is set.", check, flag, runs_always=True)


def _sizes_multiply(view: View) -> Iterator[Problem]:
    context, parts = view.own(CONTEXT), view.own("hierarchical_context_parallel_sizes")
    total = 1
    for part in parts.value or ():
        total *= part
    if parts.value and total != context.value:
        yield broken(f"{parts} must multiply to {context}", parts, context)


def _devices_divide(whole: Value, *factors: Value) -> Iterator[Problem]:
    """Without the sizes that are 1."""
    return multiple_of(whole, *[factor for factor in factors if factor.value > 1] or factors[:1])


SHAPE = [
    *map(_needed, ("layers", "hidden_size", "num_attention_heads", "max_position_embeddings", "sequence")),
    excludes("given(num_layers) or hybrid", "given(encoder_num_layers)"),
    excludes("given(seq_length)", "given(encoder_seq_length)"),
    custom(
        "invalid-value",
        "A hybrid pattern has known letters.",
        _hybrid_has_its_letters,
        "hybrid_layer_pattern hybrid_override_pattern",
    ),
    excludes("given(hybrid_override_pattern)", "given(hybrid_layer_pattern)"),
    by(
        "hidden-not-divided",
        "The heads divide the width.",
        multiple_of,
        "hidden_size num_attention_heads",
        f"not kv_channels and {_OWN_SHAPE}",
    ),
    by(
        "kv-heads-not-divided",
        "The KV heads divide the heads.",
        divides,
        "num_query_groups num_attention_heads",
        "group_query_attention",
    ),
    ignored("num_query_groups", unless="group_query_attention"),
    excludes("multi_latent_attention", "group_query_attention or rotary_interleaved or attention_output_gate"),
    needs("mla_down_proj_fusion or rope_type == 'yarn'", "multi_latent_attention or hybrid"),
    ignored(
        "q_lora_rank kv_lora_rank qk_head_dim qk_pos_emb_head_dim v_head_dim", unless="multi_latent_attention or hybrid"
    ),
    excludes("squared_relu or quick_geglu", "swiglu"),
    *(
        by(
            "sequence-too-long",
            f"`{key}` is at most the positions.",
            at_most,
            f"{key} max_position_embeddings",
            "positions == 'learned_absolute'",
        )
        for key in ("sequence", "decoder_seq_length", "max_seq_length_per_sample")
    ),
    needs(
        "positions != 'learned_absolute'",
        "max_position_embeddings >= sequence",
        code="sequence-too-long",
        releases="megatron ..0.20",
    ),
    needs("no_position_embedding", "positions == 'rope'"),
    needs("positions == 'mrope'", "given(mrope_section)"),
    needs("positions == 'relative'", "transformer_impl == 'transformer_engine'"),
    ignored("rotary_base rotary_percent", when="positions == 'learned_absolute' and not multi_latent_attention"),
    needs("mtp_num_layers", "positions in ('rope', 'none')"),
    *map(_pattern_rule, ("moe_layer_freq", "no_rope_freq", "window_attn_skip_freq", "linear_attention_freq")),
    excludes("no_rope_freq", "flash_decode"),
]
TENSORS = [
    custom("heads-not-divided", "Tensor parallelism divides the heads.", _heads_divide, TENSOR),
    custom(
        "kv-heads-not-divided",
        "Tensor parallelism divides the KV heads, or is a multiple of them.",
        _kv_heads_divide,
        TENSOR,
    ),
    by(
        "mlp-not-divided",
        "Tensor parallelism divides the feed-forward width.",
        divides,
        f"{TENSOR} mlp",
        "not num_experts",
    ),
    by(
        "sequence-not-divided",
        "Twice the context-parallel size divides the sequence.",
        sequence_split,
        f"sequence {CONTEXT}",
        f"{CONTEXT} > 1 and not max_seq_length_per_sample",
    ),
    by(
        "sequence-not-divided",
        "With sequence parallelism, tensor and context parallelism together divide the sequence.",
        multiple_of,
        f"sequence {TENSOR} {CONTEXT}",
        f"sequence_parallel and {TENSOR} > 1 and given(train_iters)",
    ),
    custom(
        "settings-conflict",
        "The levels multiply to the context size.",
        _sizes_multiply,
        "hierarchical_context_parallel_sizes",
    ),
    needs("'a2a+p2p' in cp_comm_type", "hierarchical_context_parallel_sizes"),
    needs(f"len(cp_comm_type) > 1 and {CONTEXT} > 1", "len(cp_comm_type) == layers"),
    needs("tp_comm_overlap", f"sequence_parallel and {TENSOR} > 1"),
    needs("given(tensor_parallel_num_weight_shards)", f"tensor_parallel_num_weight_shards % {TENSOR} == 0"),
    needs(
        "given(expert_tensor_parallel_num_weight_shards)",
        "expert_tensor_parallel_num_weight_shards % expert_tensor == 0",
    ),
    needs("given(tensor_parallel_num_sequence_shards)", f"tensor_parallel_num_sequence_shards % {TENSOR} == 0"),
    needs(
        f"tensor_parallel_num_sequence_shards > {TENSOR}", "weight_shards % tensor_parallel_num_sequence_shards == 0"
    ),
    excludes(f"weight_shards > {TENSOR}", "ddp_average_in_collective or fsdp"),
]
STAGES = [
    by(
        "layers-not-divided",
        "The stages divide the layers.",
        divides,
        f"{PIPELINE} pipeline_layers",
        f"{PIPELINE} > 1 and {_IS_EVEN}",
    ),
    by(
        "layers-not-divided",
        "The virtual stages divide a stage's layers.",
        multiple_of,
        f"pipeline_layers {PIPELINE} {_EACH}",
        f"given({_EACH}) and pipeline_layers % {PIPELINE} == 0",
    ),
    by(
        "layers-not-divided",
        "The virtual stages divide a stage's layers.",
        multiple_of,
        f"pipeline_layers {PIPELINE} {_VIRTUAL}",
        f"given({_VIRTUAL}) and {_IS_EVEN} and pipeline_layers % {PIPELINE} == 0",
    ),
    custom(
        "layers-not-divided",
        "The ends leave the same layers to each other stage.",
        _ends_leave_whole_stages,
        "decoder_first_pipeline_num_layers decoder_last_pipeline_num_layers",
    ),
    custom("invalid-value", "A layout has every layer once.", _layout_is_whole, _LAYOUT),
    custom("layers-not-divided", "The stages divide those that are spelt out.", _spelt_stages_divide, PIPELINE),
    excludes(f"given({_EACH})", f"given({_VIRTUAL}) or {_LAYOUT} or {_ENDS}"),
    excludes(f"given({_VIRTUAL})", _LAYOUT),
    excludes(_ENDS, f"{_COUNTS_MORE} or {_LAYOUT} or '|' in hybrid"),
    excludes(_LAYOUT, _COUNTS_MORE),
    excludes("hybrid", f"given({_EACH}) or given({_VIRTUAL}) or {_LAYOUT} or {_COUNTS_MORE}"),
    needs("virtual_stages > 1", f"{PIPELINE} > 1"),
    needs("virtual_stages > 1 and no_overlap_p2p_communication", f"{PIPELINE} > 2"),
    needs("overlap_p2p_communication_warmup_flush", "virtual_stages > 1 and not no_overlap_p2p_communication"),
    needs(
        "defer_embedding_wgrad_compute",
        f"{PIPELINE} > 1 and not no_gradient_accumulation_fusion and wgrad_deferral_limit >= 0",
    ),
    needs("inference_batch_times_seqlen_threshold >= 0", f"{PIPELINE} > 1 and graphs == 'none'"),
    refused("given(model_parallel_size)", "write --tensor-model-parallel-size"),
]
BATCH = [
    _needed("micro_batch_size"),
    refused("given(batch_size)", "write --micro-batch-size"),
    by(
        "layout-not-devices",
        "One copy of the model divides the devices.",
        _devices_divide,
        f"devices weight_shards {PIPELINE} {CONTEXT}",
        f"{TENSOR} > 1 or {PIPELINE} > 1 or {CONTEXT} > 1 or weight_shards > 1",
    ),
    by(
        "layout-not-devices",
        "The experts' own layout divides the devices.",
        _devices_divide,
        f"devices expert_tensor {_EXPERT} {PIPELINE}",
        f"({_EXPERT} > 1 or given(expert_tensor_parallel_size)) and devices % devices_of_a_copy == 0",
    ),
    by(
        "batch-not-divided",
        "The micro-batch divides the batch.",
        multiple_of,
        "global_batch_size_flag micro_batch_size",
        "given(global_batch_size)",
    ),
    by(
        "batch-not-divided",
        "The replicas' micro-batches divide the batch.",
        multiple_of,
        "global_batch_size_flag micro_batch_size replicas",
        "global_batch_size_flag % micro_batch_size == 0 and not decrease_batch_size_if_needed",
    ),
    needs(
        "given(eval_global_batch_size) and not eval_micro_batch_size",
        "eval_global_batch_size % (micro_batch_size * replicas) == 0",
        code="batch-not-divided",
    ),
    needs(
        "given(eval_global_batch_size) and eval_micro_batch_size",
        "eval_global_batch_size % (eval_micro_batch_size * replicas) == 0",
        code="batch-not-divided",
    ),
    needs(
        "given(eval_micro_batch_size) and not eval_global_batch_size",
        "global_batch_size % (eval_micro_batch_size * replicas) == 0",
        code="batch-not-divided",
    ),
    excludes("given(step_batch_size_schedule)", "given(global_batch_size)"),
    requires(
        f"global_batch_size >= micro_batch_size * replicas * {PIPELINE}",
        "virtual stages need a micro-batch for each stage",
        "batch-not-divided",
        when="virtual_stages > 1 and given(global_batch_size) and not microbatch_group_size_per_virtual_pipeline_stage",
    ),
]
RULES = [*SHAPE, *TENSORS, *STAGES, *BATCH]
