"""A Hugging Face config.json as a layer for the `model` section. Each family is a row of keys and defaults.

The defaults are those of the family's config class in transformers, since a saved file may leave them out.
"""

from __future__ import annotations

from typing import Any

from ..problems import printable, refusal
from ..resolve.convert import untyped
from ..resolve.objects import node_of
from ..sources.nodes import Dotted, Node, Scalar, Table

# Our key: the names that a file may use for it, the first of which wins.
_NAMES = {
    "layers": ("num_hidden_layers", "n_layer", "num_layers"),
    "hidden_size": ("n_embed", "hidden_size", "n_embd", "d_model"),
    "attention.heads": ("num_attention_heads", "n_head", "num_heads"),
    "embedding.vocab_size": ("vocab_size",),
    "mlp_size": ("intermediate_size",),
    "tie_embeddings": ("tie_word_embeddings",),
    "attention.kv_heads": ("num_key_value_heads",),
    "attention.head_dim": ("head_dim",),
    "attention.bias": ("attention_bias",),
    "attention.position_buckets": ("relative_attention_num_buckets",),
    "attention.rotary_dim": ("rotary_dim",),
    "mlp_bias": ("mlp_bias",),
    "embedding.positions": ("max_position_embeddings", "n_positions"),
    "embedding.token_types": ("type_vocab_size",),
    "sequence_length": ("max_position_embeddings", "n_positions"),
    "experts.number": ("num_experts", "n_routed_experts", "num_local_experts"),
    "experts.active": ("num_experts_per_tok",),
    "experts.size": ("moe_intermediate_size",),
    "experts.shared": ("n_shared_experts",),
    "experts.shared_size": ("shared_expert_intermediate_size",),
    "experts.first_layer": ("first_k_dense_replace",),
    "experts.every": ("decoder_sparse_step",),
    "experts.dense_layers": ("mlp_only_layers",),
    "latent.query_rank": ("q_lora_rank",),
    "latent.kv_rank": ("kv_lora_rank",),
    "latent.key_rotary_dim": ("qk_rope_head_dim",),
    "latent.value_dim": ("v_head_dim",),
    "encoder.layers": ("num_hidden_layers", "num_layers"),
}
_OTHER_NAMES: dict[str, dict[str, tuple[str, ...]]] = {
    "gpt2": {"mlp_size": ("n_inner",)},
    "gptj": {"mlp_size": ("n_inner",)},
    "bloom": {"mlp_size": ()},
    "t5": {
        "mlp_size": ("d_ff",),
        "attention.head_dim": ("head_dim", "d_kv"),
        "layers": ("num_decoder_layers", "num_hidden_layers", "num_layers"),
    },
    "mixtral": {"experts.number": ("num_local_experts",)},
    "qwen2_moe": {"attention.bias": ("qkv_bias",), "experts.shared": ()},
    "deepseek_v2": {"attention.head_dim": ("qk_nope_head_dim",)},
    "deepseek_v3": {"attention.head_dim": ("qk_nope_head_dim",)},
}
# Where null in a file means "none" or "derive it". Elsewhere null gives the default.
_NULLABLE = {"attention.kv_heads", "attention.head_dim", "attention.rotary_dim", "mlp_size", "latent.query_rank"}


def _row(layers: int, hidden: int, heads: int, mlp: int | None, vocab: int, *more: dict[str, Any]) -> dict[str, Any]:
    """The keys that a family reads, with their defaults. A key that it does not read is ignored, as in transformers."""
    row = {"layers": layers, "hidden_size": hidden, "attention.heads": heads, "mlp_size": mlp}
    row |= {"embedding.vocab_size": vocab, "tie_embeddings": None}
    return row | {key: value for part in more for key, value in part.items()}


def _grouped(kv_heads: int | None = None, head_dim: int | None = None) -> dict[str, Any]:
    return {"attention.kv_heads": kv_heads, "attention.head_dim": head_dim}


def _learned(positions: int) -> dict[str, Any]:
    return {"embedding.positions": positions, "sequence_length": positions}


def _experts(number: int, active: int, **more: Any) -> dict[str, Any]:
    return {f"experts.{key}": value for key, value in {"number": number, "active": active, **more}.items()}


_BIAS: dict[str, Any] = {"attention.bias": None}
_MLP_BIAS: dict[str, Any] = {"mlp_bias": None}
_LATENT = {"attention.head_dim": 128, "latent.query_rank": 1536, "latent.kv_rank": 512}
_LATENT |= {"latent.key_rotary_dim": 64, "latent.value_dim": 128}
_SPARSE: dict[str, Any] = {"every": 1, "dense_layers": ()}

_ROWS = {
    "bert": _row(12, 768, 12, 3072, 30522, _learned(512), {"embedding.token_types": 2}),
    "bloom": _row(2, 64, 8, None, 250880),
    "deepseek_v2": _row(
        32, 4096, 32, 11008, 32000, _LATENT, _BIAS, _MLP_BIAS, _experts(64, 1, size=1407, shared=2, first_layer=0)
    ),
    "deepseek_v3": _row(
        61, 7168, 128, 18432, 129280, _LATENT, _BIAS, _experts(256, 8, size=2048, shared=1, first_layer=3)
    ),
    "gemma2": _row(26, 2304, 8, 9216, 256000, _grouped(4, 256), _BIAS),
    "gpt2": _row(12, 768, 12, None, 50257, _learned(1024)),
    "gpt_neox": _row(44, 6144, 64, 24576, 50432, _BIAS),
    "gptj": _row(28, 4096, 16, None, 50400, {"attention.rotary_dim": 64}),
    "llama": _row(32, 4096, 32, 11008, 32000, _grouped(), _BIAS, _MLP_BIAS),
    "minicpm": _row(32, 4096, 32, 11008, 32000, _grouped(), _BIAS),
    "mistral": _row(32, 4096, 32, 14336, 32000, _grouped(8)),
    "mixtral": _row(32, 4096, 32, 14336, 32000, _grouped(8), _experts(8, 2)),
    "phi3": _row(32, 3072, 32, 8192, 32064, _grouped()),
    "qwen2": _row(32, 4096, 32, 22016, 151936, _grouped(32)),
    "qwen2_moe": _row(
        24,
        2048,
        16,
        5632,
        151936,
        _grouped(16),
        _BIAS,
        _experts(60, 4, size=1408, shared=1, shared_size=5632, **_SPARSE),
    ),
    "qwen3": _row(32, 4096, 32, 22016, 151936, _grouped(32, 128), _BIAS),
    "qwen3_moe": _row(24, 2048, 32, 6144, 151936, _grouped(4), _BIAS, _experts(128, 8, size=768, **_SPARSE)),
    "t5": _row(
        6, 512, 8, 2048, 32128, {"attention.head_dim": 64, "attention.position_buckets": 32, "encoder.layers": 6}
    ),
}
# What a family does not read is cleared, so that nothing of a lower layer's model is left.
_CLEARED = ["mlp_gated", "mlp_bias", "experts", "latent", "encoder", "embedding.positions", "embedding.token_types"]
_CLEARED += ["attention.kv_heads", "attention.head_dim", "attention.bias", "attention.rotary_dim"]
_SECTION_DEFAULTS = {"experts": _experts(8, 2, size=None, shared=0, shared_size=None, first_layer=0, **_SPARSE)}


def known_keys() -> set[str]:
    """Those of a config.json that some family reads."""
    spellings = [names for table in (_NAMES, *_OTHER_NAMES.values()) for names in table.values()]
    derived = {
        "model_type",
        "feed_forward_proj",
        "rope_theta",
        "rotary_emb_base",
        "partial_rotary_factor",
        "rotary_pct",
    }
    return derived | {name for names in spellings for name in names}


def value_of(file: Table, name: str) -> Any:
    """A single value of a config.json, or None. A number counts as one even in quotes."""
    node = file.entries.get(name)
    if isinstance(node, Scalar):
        return untyped(node.text)
    return None


def family_of(file: Table) -> str:
    family = value_of(file, "model_type")
    if family is None and "scale_emb" in file.entries and "dim_model_base" in file.entries:
        return "minicpm"  # Its first files have no model_type. These two keys are its own.
    if family in _ROWS:
        return str(family)
    origin = file.entries.get("model_type", file).origin
    if family is None:
        found = "is missing"
    else:
        found = f'"{printable(str(family))}" is not a known family'
    raise refusal("unknown-model", f"{found}; the known ones are {', '.join(_ROWS)}", origin, "model_type")


def model_layer(file: Table) -> Table:
    """Every key of the model's shape, each with its line in the file."""
    family = family_of(file)
    _refuse_variants(file, family)
    row = _ROWS[family]
    if family == "minicpm" and value_of(file, "num_experts"):
        row = row | _experts(8, 2)
    sections = {key.partition(".")[0] for key in row}
    implied = file.entries.get("model_type", file).origin
    values = dict.fromkeys(key for key in _CLEARED if key not in sections) | {"family": family}
    for name in sections & _SECTION_DEFAULTS.keys():
        values |= _SECTION_DEFAULTS[name]
    entries = {key: node_of(value, implied) for key, value in (values | row).items()}
    for key in row:
        for name in _OTHER_NAMES.get(family, {}).get(key, _NAMES[key]):
            if name in file.entries and (key in _NULLABLE or not _is_null(file, name)):
                entries[key] = file.entries[name]
                break
    entries |= _derived(file, family)
    return Table({Dotted(key): node for key, node in entries.items()}, file.origin)


def _is_null(file: Table, name: str) -> bool:
    return isinstance(file.entries[name], Scalar) and value_of(file, name) is None


def _derived(file: Table, family: str) -> dict[str, Node]:
    """The keys that are not a copy of one value."""
    found: dict[str, Node] = {}

    def derive(key: str, name: str, value: Any) -> None:
        found[key] = node_of(value, file.entries[name].origin)

    if family == "t5" and "feed_forward_proj" in file.entries:
        derive("mlp_gated", "feed_forward_proj", str(value_of(file, "feed_forward_proj")).startswith("gated-"))
    if family.startswith("deepseek") and "n_shared_experts" in file.entries and _is_null(file, "n_shared_experts"):
        derive("experts.shared", "n_shared_experts", 0)
    for name in ("rope_theta", "rotary_emb_base"):
        if isinstance(base := value_of(file, name), (int, float)) and base >= 1 and base % 1 == 0:
            derive("attention.rotary_positional_embeddings_base", name, int(base))
        elif isinstance(base, str):  # The field refuses it.
            found["attention.rotary_positional_embeddings_base"] = file.entries[name]
    for name in ("partial_rotary_factor", "rotary_pct"):
        share, hidden, heads = (value_of(file, key) for key in (name, "hidden_size", "num_attention_heads"))
        if (
            isinstance(share, float)
            and 0 < share < 1
            and isinstance(hidden, int)
            and isinstance(heads, int)
            and heads > 0
        ):
            derive("attention.rotary_dim", name, int(hidden // heads * share))
    return found


def _refuse_variants(file: Table, family: str) -> None:
    """Options that add weights which the formula does not have. A wrong count would be worse than none."""
    usual: dict[str, Any] = {"add_cross_attention": False} if family in ("bert", "gpt2") else {}
    usual |= {"position_embedding_type": "absolute"} if family == "bert" else {}
    usual |= {"moe_layer_freq": 1} if family.startswith("deepseek") else {}
    for name, value in usual.items():
        if value_of(file, name) not in (None, value):
            message = f"a {family} with this option has weights that runcard cannot count"
            raise refusal("unknown-model", message, file.entries[name].origin, name)
