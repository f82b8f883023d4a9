"""The sizes and options of a known family's language model."""

from __future__ import annotations

from ...problems import Problem, Severity, problem_at, refusal
from ...resolve.objects import node_of
from ...sources.nodes import Node
from ..families.decoder import COMMON_OPTIONS, FULL, SLIDING, attention
from ..options import Options, UnusableError
from ..sizes import Family
from .view import View, plain, unusable

# Our key: the names that families have for it. A family reads the first that its config class has.
NAMES = {
    "layers": ("num_hidden_layers",),
    "hidden_size": ("hidden_size",),
    "attention.heads": ("num_attention_heads",),
    "embedding.vocab_size": ("vocab_size",),
    "mlp_size": ("intermediate_size", "moe_intermediate_size"),
    "mlp_gated": (),
    "mlp_bias": ("mlp_bias",),
    "tie_embeddings": ("tie_word_embeddings",),
    "attention.kv_heads": ("num_key_value_heads",),
    "attention.head_dim": ("head_dim",),
    "attention.bias": ("attention_bias",),
    "attention.position_buckets": ("relative_attention_num_buckets",),
    "embedding.positions": ("max_position_embeddings",),
    "embedding.token_types": ("type_vocab_size",),
    "sequence_length": ("max_position_embeddings",),
    "experts.number": ("n_routed_experts", "num_experts", "num_local_experts"),
    "experts.active": ("num_experts_per_tok",),
    "experts.size": ("moe_intermediate_size",),
    "experts.shared": ("n_shared_experts", "num_shared_experts", "moe_num_shared_experts"),
    "experts.shared_size": (),
    "experts.first_layer": ("first_k_dense_replace",),
    "experts.every": ("decoder_sparse_step",),
    "experts.dense_layers": ("mlp_only_layers",),
    "latent.query_rank": ("q_lora_rank",),
    "latent.kv_rank": ("kv_lora_rank",),
    "latent.key_rotary_dim": ("qk_rope_head_dim",),
    "latent.value_dim": ("v_head_dim",),
    "encoder.layers": ("num_hidden_layers",),
}
# What a key is where the family does not read it, so that nothing of a lower layer's model is left.
CLEARED: dict[str, object] = dict.fromkeys(
    [
        *("mlp_size", "mlp_gated", "mlp_bias", "tie_embeddings", "embedding.positions", "embedding.token_types"),
        *("attention.kv_heads", "attention.head_dim", "attention.bias", "experts", "latent", "encoder"),
    ]
)
NO_EXPERT_OPTIONS: dict[str, object] = {
    "experts.size": None,
    "experts.shared": 0,
    "experts.shared_size": None,
    "experts.first_layer": 0,
    "experts.every": 1,
    "experts.dense_layers": (),
}
# Where null in a file has a meaning of its own. Elsewhere it gives the default.
_NULL_MEANS = dict.fromkeys(["attention.kv_heads", "attention.head_dim", "mlp_size", "latent.query_rank"])
_NULL_MEANS["experts.shared"] = 0
# Where our null is the family's usual.
_USUAL = {"tie_embeddings": "tied", "attention.bias": "attention_bias", "mlp_bias": "mlp_bias"}


def text_entries(view: View, family: Family) -> dict[str, Node]:
    """By their dotted keys. Raises an UnusableError for a value that others are worked out from."""
    _refuse_variants(view, family)
    experts = _entry(view, family, "experts.number")
    sections: list[str] = [name for name in ("latent", "encoder") if name in family.sections]
    cleared = dict(CLEARED)
    if experts and plain(experts):
        sections.append("experts")
        cleared |= NO_EXPERT_OPTIONS
    entries = {key: node_of(value, view.implied) for key, value in cleared.items() if key not in sections}
    for key in NAMES:
        is_in_null_section = key.partition(".")[0] in entries and "." in key
        is_unused = key in ("sequence_length", "embedding.positions") and family.positions != "learned"
        if not is_in_null_section and not is_unused and (node := _entry(view, family, key)):
            entries[key] = node
    return entries


def _entry(view: View, family: Family, key: str) -> Node | None:
    if how := family.keys.derived.get(key):
        return view.derive(how)
    candidates = [family.keys.names[key]] if key in family.keys.names else NAMES[key]
    name = next((name for name in candidates if name in view.defaults), None)
    if name is None:
        return None
    node, default = view.node(name), view.defaults[name]
    if node and plain(node) is not None:
        return node
    if node and key in _NULL_MEANS:
        return node_of(_NULL_MEANS[key], node.origin)
    if key in _USUAL and default == getattr(family, _USUAL[key]):
        return None
    if default is None and key in NO_EXPERT_OPTIONS:
        return None
    return node_of(default, view.implied)


def _refuse_variants(view: View, family: Family) -> None:
    for name, usual in family.keys.refused.items():
        if view.get(name) not in (None, usual):
            message = f"a {view.get('model_type')} with this option has weights that runcard cannot count"
            raise refusal("unknown-model", message, view.origin(name), name)


def option_entries(view: View, family: Family, problems: list[Problem]) -> dict[str, Node]:
    """Defaults are among them, so that a dump does not rest on any. One that is null by default is left out."""
    options = {}
    for name in family.keys.options:
        how = family.keys.derived.get(f"options.{name}")
        node = view.derive(how) if how else view.copy(name)
        if plain(node) is not None or (view.defaults.get(name) is not None and name not in COMMON_OPTIONS):
            options[name] = node
    if not _has_window(options, family, problems):
        options.pop("sliding_window", None)
        options.pop("max_window_layers", None)
        if family.attention is attention and "layer_types" in options:  # It then says nothing.
            del options["layer_types"]
    return options


def _has_window(options: dict[str, Node], family: Family, problems: list[Problem]) -> bool:
    """One that cannot be used is reported and left out, since the count does not depend on it."""
    values = Options({name: plain(node) for name, node in options.items()}, "")
    if values.get("sliding_window") in (None, 0, -1):
        return False
    try:
        values.count("sliding_window")
        if family.attention is attention:
            for index in range(len(values.texts("layer_types"))):
                values.kind_at("layer_types", index, (FULL, SLIDING))
        if "max_window_layers" in options and not values.get("layer_types"):
            values.whole("max_window_layers")
    except UnusableError as error:
        name, message = error.problems[0].path.removeprefix("."), error.problems[0].message
        problems.append(
            unusable(options[name].origin, name, f"{message}; every layer is taken to attend to all tokens")
        )
        return False
    return True


def list_problems(view: View) -> list[Problem]:
    """transformers refuses these, where runcard would cut or continue the list."""
    layers, kinds = view.get("num_hidden_layers"), view.get("layer_types")
    if view.node("num_hidden_layers") and isinstance(kinds, list) and isinstance(layers, int) and len(kinds) < layers:
        message = f"has {len(kinds)} entries for {layers} layers; runcard continues its pattern"
        return [
            problem_at(
                "unusable-value", view.origin("layer_types"), ("layer_types",), message, severity=Severity.WARNING
            )
        ]
    return []
