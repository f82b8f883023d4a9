"""Megatron's rules about the model's shape: its layers, heads, positions and patterns of layers."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem, printable
from ...rules.checks import at_most, broken, divides, multiple_of
from ...rules.rule import Rule, from_source
from ...rules.vocabulary import by, custom, excludes, ignored, needs
from ..tables.view import View
from . import patterns
from .rule_sources import ARGS_AND_CONFIG, CONFIG_FROM_ARGS, TRANSFORMER_CONFIG, VALIDATE_ARGS

_OWN_SHAPE = "not use_checkpoint_args and not yaml_cfg and not heterogeneous_layers_config_path"
_HYBRID_LETTERS = "MGKDCHWE*+-|/"


def _hybrid_has_its_letters(view: View) -> Iterator[Problem]:
    pattern = view.value("hybrid")
    if strange := sorted(set(pattern.value or "") - set(_HYBRID_LETTERS)):
        yield broken(f'"{printable(strange[0])}" is no kind of layer; they are {_HYBRID_LETTERS[:-2]}', pattern)


def _pattern_rule(key: str, *, may_be_longer: bool = False) -> Rule:
    """Return the rule for a flag that picks layers. A list `may_be_longer` if Megatron only looks layers up in it."""

    def check(view: View) -> Iterator[Problem]:
        pattern, layers = view.own(key), view.value("layers")
        found = patterns.each_layer(str(pattern.value))
        if found is None:
            yield broken("is neither a whole number nor a list such as ([0]*3+[1]*58)", pattern)
        elif isinstance(found, list) and layers.value and not view["hybrid"]:
            if len(found) < layers.value or (len(found) > layers.value and not may_be_longer):
                yield broken(f"{pattern} has {len(found)} entries, and needs one for each of {layers}", pattern, layers)
        elif key == "no_rope_freq" and isinstance(found, int) and found > 0:
            yield from divides(pattern._replace(value=found), layers)

    return custom("invalid-value", f"`{key}` is a period, or has an entry for each layer.", check, key)


def required_flag(flag: str, described_as: str = "") -> Rule:
    """Return the rule that a flag is set. `described_as` names a value that one of several flags may give."""

    def check(view: View) -> Iterator[Problem]:
        if view[flag] is None and not any(view[key] for key in ("use_checkpoint_args", "yaml_cfg")):
            yield broken(f"Megatron needs {view.value(flag).key}")

    subject = described_as or f"`{flag}`"
    return custom("missing-key", f"{subject} is set.", check, flag, runs_always=True)


def _within_positions(key: str) -> Rule:
    flag = key.replace("sequence", "seq_length")
    summary = f"With learned positions, `{flag}` is at most `max_position_embeddings`."
    return by(
        "sequence-too-long", summary, at_most, f"{key} max_position_embeddings", "positions == 'learned_absolute'"
    )


RULES = [
    *from_source(
        "megatron/training/arguments.py: _check_arg_is_not_none",
        {
            "hidden-size-is-set": required_flag("hidden_size"),
            "num-attention-heads-is-set": required_flag("num_attention_heads"),
            "max-position-embeddings-is-set": required_flag("max_position_embeddings"),
        },
    ),
    *from_source(
        VALIDATE_ARGS,
        {
            "num-layers-is-set": required_flag("layers", "The number of layers"),
            "seq-length-is-set": required_flag("sequence", "The length of a sequence"),
            "num-layers-excludes-encoder-num-layers": excludes(
                "given(num_layers) or hybrid", "given(encoder_num_layers)"
            ),
            "seq-length-excludes-encoder-seq-length": excludes("given(seq_length)", "given(encoder_seq_length)"),
            "hybrid-pattern-is-given-once": excludes("given(hybrid_override_pattern)", "given(hybrid_layer_pattern)"),
            "heads-divide-hidden-size": by(
                "hidden-not-divided",
                "The number of attention heads divides the hidden size.",
                multiple_of,
                "hidden_size num_attention_heads",
                f"not kv_channels and {_OWN_SHAPE}",
            ),
            "seq-length-fits-learned-positions": _within_positions("sequence"),
            "decoder-seq-length-fits-learned-positions": _within_positions("decoder_seq_length"),
            "sample-length-fits-learned-positions": _within_positions("max_seq_length_per_sample"),
            "seq-length-fits-max-position-embeddings": needs(
                "positions != 'learned_absolute'",
                "max_position_embeddings >= sequence",
                code="sequence-too-long",
                releases="megatron ..0.20",
            ),
            "no-position-embedding-needs-rope": needs("no_position_embedding", "positions == 'rope'"),
            "mrope-needs-section": needs("positions == 'mrope'", "given(mrope_section)"),
            "relative-positions-need-transformer-engine": needs(
                "positions == 'relative'", "transformer_impl == 'transformer_engine'"
            ),
            "mtp-needs-rope-or-no-positions": needs("mtp_num_layers", "positions in ('rope', 'none')"),
        },
    ),
    *from_source(
        "megatron/core/models/hybrid/hybrid_layer_allocation.py: _validate_pattern",
        {
            "hybrid-pattern-has-known-letters": custom(
                "invalid-value",
                "Each letter of a hybrid pattern stands for a kind of layer.",
                _hybrid_has_its_letters,
                "hybrid_layer_pattern hybrid_override_pattern",
            )
        },
    ),
    *from_source(
        TRANSFORMER_CONFIG,
        {
            "query-groups-divide-heads": by(
                "kv-heads-not-divided",
                "The number of query groups divides the number of attention heads.",
                divides,
                "num_query_groups num_attention_heads",
                "group_query_attention",
            ),
            "no-rope-freq-fits-layers": _pattern_rule("no_rope_freq"),
            "no-rope-freq-excludes-flash-decode": excludes("no_rope_freq", "flash_decode"),
        },
    ),
    *from_source(
        CONFIG_FROM_ARGS,
        {
            "query-groups-ignored-without-gqa": ignored("num_query_groups", unless="group_query_attention"),
            "mla-sizes-ignored-without-mla": ignored(
                "q_lora_rank kv_lora_rank qk_head_dim qk_pos_emb_head_dim v_head_dim",
                unless="multi_latent_attention or hybrid",
            ),
            "swiglu-excludes-other-activations": excludes("squared_relu or quick_geglu", "swiglu"),
        },
    ),
    *from_source(
        ARGS_AND_CONFIG,
        {
            "mla-excludes-attention-options": excludes(
                "multi_latent_attention", "group_query_attention or rotary_interleaved or attention_output_gate"
            )
        },
    ),
    *from_source(
        f"{VALIDATE_ARGS}; {CONFIG_FROM_ARGS}",
        {
            "mla-options-need-mla": needs(
                "mla_down_proj_fusion or rope_type == 'yarn'", "multi_latent_attention or hybrid"
            )
        },
    ),
    *from_source(
        "megatron/core/models/gpt/gpt_model.py: GPTModel.__init__",
        {
            "rotary-options-ignored-without-rope": ignored(
                "rotary_base rotary_percent", when="positions == 'learned_absolute' and not multi_latent_attention"
            )
        },
    ),
    *from_source(
        "megatron/core/models/gpt/gpt_layer_specs.py: get_gpt_decoder_layer_specs",
        {"moe-layer-freq-fits-layers": _pattern_rule("moe_layer_freq")},
    ),
    *from_source(
        "megatron/core/transformer/utils.py: is_layer_window_attention",
        {"window-attn-skip-freq-fits-layers": _pattern_rule("window_attn_skip_freq", may_be_longer=True)},
    ),
    *from_source(
        "megatron/core/models/gpt/experimental_attention_variant_module_specs.py: get_linear_attention_pattern",
        {"linear-attention-freq-fits-layers": _pattern_rule("linear_attention_freq")},
    ),
]
