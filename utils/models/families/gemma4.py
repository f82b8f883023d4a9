"""Gemma 4: wider heads where it attends to all tokens, shared caches, and an embedding for each layer."""

from __future__ import annotations

from ..blocks.attention import Attention
from ..blocks.base import Block, Tensor, linear, rms_norm
from ..keys import Keys
from ..options import Options
from ..sizes import Layer, Sizes
from . import decoder
from .decoder import FULL, SLIDING
from .dense import GEMMA2
from .experts import layer_numbers


def _attends_to_all(options: Options, index: int, layers: int) -> bool:
    """The last layer always does."""
    kind = options.kind_at("layer_types", index, (FULL, SLIDING))
    return kind == FULL or (kind is None and (index + 1) % 6 == 0) or index == layers - 1


def _shares_cache(sizes: Sizes, index: int) -> bool:
    sharing = sizes.options.whole("num_kv_shared_layers")
    if sharing > sizes.layers:
        raise sizes.options.unusable("num_kv_shared_layers", f"at most the {sizes.layers} layers")
    return index >= sizes.layers - sharing


def _attention(sizes: Sizes, index: int) -> Attention:
    options = sizes.options
    block = decoder.plain_attention(sizes, index)._replace(window=options.count_or_none("sliding_window"))
    if _attends_to_all(options, index, sizes.layers):
        head_dim = options.count("global_head_dim")
        block = block._replace(
            kv_heads=options.count_or_none("num_global_key_value_heads") or sizes.kv_heads,
            head_dim=head_dim,
            value_dim=head_dim,
            window=None,
            makes_values=not options.flag("attention_k_eq_v"),
        )
    if _shares_cache(sizes, index):  # Then only the queries have a norm.
        return block._replace(makes_keys=False, extras=tuple(rms_norm(block.head_dim)))
    return block._replace(extras=tuple(rms_norm(2 * block.head_dim)))


def _mlp(sizes: Sizes, index: int) -> Block:
    if sizes.options.flag("use_double_wide_mlp") and _shares_cache(sizes, index):
        return decoder.mlp(sizes)._replace(width=2 * sizes.mlp)
    return decoder.mlp(sizes)


def _layer(sizes: Sizes, index: int) -> Layer:
    """Its experts run beside the dense block, with three more norms."""
    blocks, extras, _ = decoder.layer(sizes, index)
    if experts := decoder.experts_in(sizes, index):
        scales = (Tensor("gate.scale", sizes.hidden), Tensor("gate.expert_scale", experts.number))
        blocks += (decoder.mixture(sizes, experts)._replace(extras=scales, module="moe"),)
        extras += tuple(decoder.norm(sizes) * 3)
    if width := sizes.options.count_or_none("hidden_size_per_layer_input"):
        gate = linear("per_layer_input_gate", sizes.hidden, width) + linear("per_layer_projection", width, sizes.hidden)
        extras += (*gate, *decoder.norm(sizes))
    return Layer(blocks, extras)


def _embeddings(sizes: Sizes) -> list[Tensor]:
    tensors = decoder.embeddings(sizes)
    if width := sizes.options.count_or_none("hidden_size_per_layer_input"):
        rows, all_layers = sizes.options.count("vocab_size_per_layer_input"), sizes.layers * width
        tensors.append(Tensor("embed_tokens_per_layer", rows * all_layers, "tensor"))
        tensors += linear("per_layer_model_projection", sizes.hidden, all_layers) + rms_norm(width)
    return tensors


def _global_sizes(file: Options) -> Options | None:
    """What `per_layer_config` sets in the layers that attend to all tokens, where it has taken the options' place."""
    if "per_layer_config" not in file.values:
        return None
    by_layer = file.section("per_layer_config")
    given = {str(index).lstrip("0") or "0": by_layer.section(index).values for index in by_layer.values}
    layers = layer_numbers(file)
    common = given.get(str(layers[-1]), {})
    expected = [common if _attends_to_all(file, index, len(layers)) else {} for index in layers]
    is_usual = expected == [given.get(str(index), {}) for index in layers]
    if not is_usual or not common.keys() <= {"head_dim", "num_key_value_heads"}:
        raise file.unusable("per_layer_config", "one head_dim and num_key_value_heads for all layers of full attention")
    return Options(common, f"{file.path}.per_layer_config")


def _global_head_dim(file: Options) -> object:
    if sizes := _global_sizes(file):
        return sizes.get("head_dim") or file.get("head_dim")
    return file.get("global_head_dim")


def _global_kv_heads(file: Options) -> object:
    if sizes := _global_sizes(file):
        return sizes.get("num_key_value_heads")
    if file.flag("attention_k_eq_v"):
        return file.get("num_global_key_value_heads")
    return None


def _window(file: Options) -> object:
    if file.get("use_bidirectional_attention") == "all":
        return file.count("sliding_window") // 2 + 1
    return file.get("sliding_window")


FAMILIES = {
    "gemma4_text": GEMMA2._replace(
        layer=_layer, attention=_attention, feed_forward=_mlp, embeddings=_embeddings, head_norms="shared"
    ).reading(
        Keys(
            "layer_types global_head_dim num_global_key_value_heads attention_k_eq_v num_kv_shared_layers "
            "use_double_wide_mlp hidden_size_per_layer_input vocab_size_per_layer_input",
            defaults={"global_head_dim": 512},
            names={"experts.active": "top_k_experts"},
            derived={
                "experts.number": lambda file: file.count("num_experts") if file.flag("enable_moe_block") else 0,
                "options.global_head_dim": _global_head_dim,
                "options.num_global_key_value_heads": _global_kv_heads,
                "options.sliding_window": _window,
            },
        )
    )
}
