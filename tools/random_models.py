"""Random config.json files of any model type, drawn from the config classes of transformers 5. None asks runcard.

Every size and switch of a type's config class is drawn, whether or not it matters, so that one which runcard overlooks
shows as a wrong count. A draw that transformers refuses is drawn again.
"""

import dataclasses
import random
import re
from typing import Any

import transformers
from transformers_models import Config, cache_bytes, class_name, parameters, saved

TRIES = 200
MOST_TO_RUN = 20_000_000  # Parameters.
# These have no bearing on a shape, and many values of them are refused.
KEPT = re.compile(
    r"token_(id|index)|_eps$|epsilon|dropout|pdrop|^rope_|mtp|nextn|^(use_cache|is_decoder|add_cross_attention"
    r"|pretraining_tp|seed|num_logits_to_keep|use_\w*(kernels|mambapy|scan)|output_router_logits|is_causal)$"
)
EVERY_CONFIGS = {field.name for field in dataclasses.fields(transformers.PreTrainedConfig)}
FULL, SLIDING, LINEAR = "full_attention", "sliding_attention", "linear_attention"
HEADS = ["SEQUENCE_CLASSIFICATION", "TOKEN_CLASSIFICATION", "QUESTION_ANSWERING", "CAUSAL_LM", "MASKED_LM", ""]
OTHER_TEXT_TYPES = ["llama", "qwen2", "qwen3_moe", "gemma2", "ministral3", "mistral4"]


def core_sizes(draw: random.Random) -> Config:
    """The sizes that must agree with each other, under every name that they have. They are always given."""
    heads, layers, experts = draw.choice([4, 8, 12]), draw.randint(1, 9), draw.choice([4, 8, 12])
    hidden, active = heads * draw.choice([16, 24, 32]), draw.randint(1, 3)
    names = {
        "num_hidden_layers n_layer n_layers num_layers depth": layers,
        "hidden_size n_embd d_model dim embed_dim": hidden,
        "num_attention_heads n_head n_heads num_heads": heads,
        "num_key_value_heads num_kv_heads": draw.choice([1, 2, 4, heads]),
        "num_experts num_local_experts n_routed_experts moe_num_experts": experts,
        "num_experts_per_tok top_k_experts moe_k moe_topk": active,
        "n_group topk_group": 1,
        "vocab_size": draw.randint(100, 900),
        "pad_token_id": 0,
        "bos_token_id eos_token_id": 1,
    }
    return {name: value for spellings, value in names.items() for name in spellings.split()}


def lists(cls: Any, layers: int, draw: random.Random) -> Config:
    """Values that are no single number or switch."""

    def each(*choices: Any) -> list[Any]:
        return [draw.choice(choices) for _ in range(layers)]

    def some(start: int = 0) -> list[int]:
        return [index + start for index in range(layers) if draw.random() < 0.4]

    try:
        kinds = sorted({*(cls().layer_types or ()), FULL})
    except (AttributeError, TypeError, ValueError):
        kinds = [FULL]
    more = {
        "deepseek_v4": [SLIDING],
        "granitemoehybrid": ["mamba", "attention"],
        "lfm2": ["conv"],
        "lfm2_moe": ["conv"],
    }
    kinds += more.get(cls.model_type, [SLIDING] if kinds == [FULL] else [])
    if cls.model_type == "deepseek_v4":
        kinds.remove(FULL)
    return {
        "layer_types": each(*kinds),
        "layers_block_type": each(*kinds),
        "mlp_layer_types": each("dense", "sparse"),
        "indexer_types": ["full", *each("full", "shared")[1:]],
        "num_kv_shared_layers": draw.randrange(layers),
        "no_rope_layers": each(0, 1),
        "kv_source_layers": [index - index % draw.randint(1, 3) if index else 0 for index in range(layers)],
        "num_attention_heads_per_layer": each(4, 8, 12),
        "compress_rates": {"compressed_sparse_attention": 3, "heavily_compressed_attention": draw.randint(5, 20)},
        **{name: some() for name in ("mlp_only_layers", "moe_layers", "attn_layer_indices", "full_attn_idxs")},
        "deepstack_visual_indexes": some(),
        "ple_layer_ids": some(1),
        "vision_feature_layer": draw.choice([-1, [-1, -2]]),
        "merge_kernel_size": [draw.randint(1, 3), 2],
        "subsampling_conv_channels": [draw.choice([8, 20]), 6],
        "feed_forward_proj": draw.choice(["relu", "gated-gelu"]),
        "gating": draw.choice([True, False, "per-head", "per-element"]),
        "use_bidirectional_attention": draw.choice([None, False]),
        "block_ffn_dim_multiplier": draw.choice([None, 1.0, 1.3]),
        "mamba_d_head": "auto",
        "indexer_kv_heads": 1,
        "indexer_head_dim": draw.choice([48, 64]),
        "indexer_compress_ratio": draw.choice([2, 4, 8]),
        "index_kpool": draw.choice([2, 4, 8]),
        **({"qk_rope_head_dim": 0} if cls.model_type == "glm5_next_text" else {}),
    }


def publishers_keys(model_type: str, layers: int, draw: random.Random) -> Config:
    """Keys that a config class has no field for. Any type gets the first few, to show that most take no notice."""
    found: Config = {name: draw.random() < 0.5 for name in ("attention_bias", "mlp_bias", "tie_word_embeddings")}
    found |= {"head_dim": draw.choice([16, 32]), "first_k_dense_replace": draw.randint(0, 3)}
    linear = {"head_dim": 8, "num_heads": 6, "short_conv_kernel_size": 3}
    by_start = {
        "gemma3": {"sliding_window_pattern": 3},
        "gemma4_text": {"global_head_dim": draw.choice([16, 48]), "num_global_key_value_heads": draw.choice([1, 2])},
        "qwen": {"full_attention_interval": draw.randint(1, 4)},
        "glm": {"index_topk_freq": 3, "index_skip_topk_offset": 1, "linear_attn_config": linear},
        "glm_moe_dsa": {"index_topk_pattern": ("FSS" * layers)[:layers]},
        "mistral_large4": {"index_topk_freq": 2, "no_rope_layer_interval": 2},
        "kimi_linear": {
            "linear_attn_config": linear | {"full_attn_layers": [1], "kda_layers": list(range(2, layers + 1))}
        },
        "deepseek_v4": {"compress_ratios": [draw.choice([0, 4, 128]) for _ in range(layers + 1)]},
        "nemotron_h": {"hybrid_override_pattern": "".join(draw.choices("ME*-", k=layers)), "mamba_n_groups": 2},
        "lfm2": {"block_ff_dim": 200, "tie_embedding": False},
        "axk1": {"moe_layer_freq": 2},
        "bloom": {"n_embed": 192},
        "t5": {"num_decoder_layers": 3},
    }
    for start, keys in by_start.items():
        if model_type.startswith(start):
            found |= keys
    return found


def number(name: str, default: Any, draw: random.Random) -> int:
    if re.search("heads|groups", name):
        return draw.choice([1, 2, 4])
    if re.search(r"head_dim|rotary_dim|_head$", name):
        return draw.choice([8, 16, 32, 48])
    if re.search("dense_replace|(?<!decoder)_layers$|shared_experts|offset|_index$", name):
        return draw.randint(0, 4)
    if (isinstance(default, int) and default <= 16) or re.search("num_ln|_layers$", name):
        return draw.randint(1, 4)
    return 8 * draw.randint(1, 30)


def rope_sections(config: Config) -> Config:
    """The shares of time, height and width in a head's rotated pairs. The default ones fit only large heads."""
    pairs = config["hidden_size"] // config["num_attention_heads"] // 2
    rope = {"rope_type": "default", "partial_rotary_factor": 1.0, "mrope_section": [pairs - 4, 2, 2]}
    return {"rope_parameters": rope}


def random_section(model_type: str, draw: random.Random, share: float) -> Config:
    """`share` of the optional keys are given. The others test the defaults."""
    cls, core = transformers.CONFIG_MAPPING[model_type], core_sizes(draw)
    special = lists(cls, core["num_hidden_layers"], draw)
    fields = {field.name: field for field in dataclasses.fields(cls) if field.name not in EVERY_CONFIGS}
    config: Config = {"model_type": model_type}
    if not cls.sub_configs_defaults:
        others = publishers_keys(model_type, core["num_hidden_layers"], draw)
        config |= {name: value for name, value in others.items() if name not in fields and draw.random() < share / 2}
    for name, field in fields.items():
        kinds = set(re.findall(r"\w+", str(field.type)))
        if name in core:
            config[name] = core[name]
        elif KEPT.search(name) or name in cls.sub_configs or draw.random() > share:
            continue
        elif name in special:
            config[name] = special[name]
        elif "None" in kinds and draw.random() < 0.15 and not isinstance(field.default, bool):
            config[name] = None
        elif "bool" in kinds:
            config[name] = draw.random() < 0.5
        elif "int" in kinds and not kinds & {"float", "list", "dict"} or type(field.default) is int:
            config[name] = number(name, field.default, draw)
    if model_type.startswith(("qwen2_vl_text", "qwen2_5_vl_text", "glm4v_text", "glm4v_moe_text")):
        config |= rope_sections(config)
    if "kv_lora_rank" in fields:
        config["num_key_value_heads"] = core["num_attention_heads"]
    for name, spec in (cls.sub_configs_defaults or {}).items():
        inner = spec.model_type
        if name == "text_config" and spec.config_class is transformers.AutoConfig and draw.random() < 0.3:
            inner = draw.choice(OTHER_TEXT_TYPES)
        if name == "text_config" or draw.random() < 0.85:
            config[name] = random_section(inner, draw, share)
    return config


def random_head(model_type: str, draw: random.Random) -> Config:
    name = class_name(model_type, draw.choice(HEADS))
    if not isinstance(name, str) or name == "BertForMaskedLM" or draw.random() < 0.4:
        return {}
    labels = 2 if "Question" in name else draw.randint(1, 7)
    return {"architectures": [name], "id2label": {str(index): f"class {index}" for index in range(labels)}}


def random_model(model_type: str, draw: random.Random, *, as_saved: bool) -> tuple[Config, int]:
    """A file that transformers builds, and its parameters."""
    for attempt in range(TRIES):
        share = 0.7 * (1 - attempt / TRIES)
        config = random_section(model_type, draw, share) | random_head(model_type, draw)
        config["transformers_version"] = transformers.__version__
        try:
            config = saved(config) if as_saved else config
            return config, parameters(config)
        except Exception as error:  # Its validators and constructors raise all kinds.
            last = error
    raise ValueError(f"transformers built no {model_type}") from last


def random_run(model_type: str, draw: random.Random) -> tuple[Config, int] | None:
    """A file whose model runs, and the bytes of its cache. None if no such file was found."""
    for _ in range(TRIES):
        config = random_section(model_type, draw, 0.9)
        try:
            if parameters(config) <= MOST_TO_RUN:
                return config, cache_bytes(config)
        except Exception:  # Many shapes can be built and not run.
            continue
    return None
