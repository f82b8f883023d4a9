"""The encoders of images and of sound that stand before a language model, by the `model_type` of their section.

A tower is whole on every device of the first pipeline stage.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..blocks.base import Tensor, layer_norm, linear, rms_norm, times
from ..blocks.feed_forward import Mlp
from ..options import Options


class Tower(NamedTuple):
    tensors: Callable[[Options], list[Tensor]]
    options: str  # The names that it and the projector after it read, apart by spaces.


def _mlp(hidden: int, width: int, *, gated: bool, bias: bool) -> list[Tensor]:
    return [tensor._replace(split="whole") for tensor in Mlp(width, gated, bias).matrices(hidden)]


def _attention(hidden: int, *, bias: bool, output_bias: bool) -> list[Tensor]:
    return linear("qkv", hidden, 3 * hidden, bias=bias) + linear("proj", hidden, hidden, bias=output_bias)


def _classic_layer(hidden: int, width: int) -> list[Tensor]:
    """Layer norms, biases everywhere and no gate."""
    tensors = _attention(hidden, bias=True, output_bias=True) + _mlp(hidden, width, gated=False, bias=True)
    return tensors + layer_norm(hidden) * 2


def _gated_layer(hidden: int, width: int, *, bias: bool) -> list[Tensor]:
    tensors = _attention(hidden, bias=bias, output_bias=bias) + _mlp(hidden, width, gated=True, bias=bias)
    return tensors + rms_norm(hidden) * 2


def _classic_layers(config: Options, depth: str = "num_hidden_layers") -> list[Tensor]:
    return times(config.whole(depth), _classic_layer(config.count("hidden_size"), config.count("intermediate_size")))


def _convolution(inputs: int, outputs: int, *, bias: bool) -> list[Tensor]:
    tensors = [Tensor("patches", inputs * outputs)]
    if bias:
        tensors.append(Tensor("patches.bias", outputs))
    return tensors


def _image_patches(config: Options, *, bias: bool) -> list[Tensor]:
    pixels = config.count("num_channels") * config.area("patch_size")
    return _convolution(pixels, config.count("hidden_size"), bias=bias)


def _video_patches(config: Options, hidden: int, *, bias: bool) -> list[Tensor]:
    pixels = config.count("in_channels") * config.count("temporal_patch_size") * config.area("patch_size")
    return _convolution(pixels, hidden, bias=bias)


def _positions(config: Options) -> Tensor:
    """One for each patch of a square image."""
    side = config.count("image_size") // config.count("patch_size")
    return Tensor("positions", side * side * config.count("hidden_size"))


def _siglip(config: Options) -> list[Tensor]:
    hidden = config.count("hidden_size")
    tensors = [*_image_patches(config, bias=True), _positions(config), *_classic_layers(config), *layer_norm(hidden)]
    if config.flag("vision_use_head"):  # A learned query attends to all patches.
        tensors += [Tensor("probe", hidden), *_attention(hidden, bias=True, output_bias=True), *layer_norm(hidden)]
        tensors += _mlp(hidden, config.count("intermediate_size"), gated=False, bias=True)
    return tensors


def _clip(config: Options) -> list[Tensor]:
    """It has a class token, with a position of its own."""
    hidden = config.count("hidden_size")
    tensors = [*_image_patches(config, bias=False), _positions(config), Tensor("class", 2 * hidden)]
    return tensors + _classic_layers(config) + layer_norm(hidden) * 2


def _llama4(config: Options) -> list[Tensor]:
    adapter = linear("fc1", config.count("intermediate_size"), config.count("projector_input_dim"))
    adapter += linear("fc2", config.count("projector_output_dim"), config.count("projector_output_dim"))
    return _clip(config) + adapter


def _pixtral(config: Options) -> list[Tensor]:
    hidden = config.count("hidden_size")
    layer = _gated_layer(hidden, config.count("intermediate_size"), bias=False)
    return _image_patches(config, bias=False) + rms_norm(hidden) + times(config.whole("num_hidden_layers"), layer)


def _merger(config: Options, hidden: int, outputs: int) -> list[Tensor]:
    """Neighbouring patches become one token."""
    merged = hidden * config.area("spatial_merge_size")
    return linear("merger.fc1", merged, merged, bias=True) + linear("merger.fc2", merged, outputs, bias=True)


def _qwen2(config: Options) -> list[Tensor]:
    hidden = config.count("embed_dim")
    layers = times(config.whole("depth"), _classic_layer(hidden, int(hidden * config.number("mlp_ratio"))))
    merger = layer_norm(hidden) + _merger(config, hidden, config.count("hidden_size"))
    return _video_patches(config, hidden, bias=False) + layers + merger


def _qwen2_5(config: Options) -> list[Tensor]:
    hidden = config.count("hidden_size")
    layers = times(config.whole("depth"), _gated_layer(hidden, config.count("intermediate_size"), bias=True))
    merger = rms_norm(hidden) + _merger(config, hidden, config.count("out_hidden_size"))
    return _video_patches(config, hidden, bias=False) + layers + merger


def _qwen3(config: Options) -> list[Tensor]:
    """Some inner layers may have a merger of their own, whose norm comes after the patches are joined."""
    hidden = config.count("hidden_size")
    merger = _merger(config, hidden, config.count("out_hidden_size"))
    inner_merger = merger + layer_norm(hidden * config.area("spatial_merge_size"))
    tensors = _video_patches(config, hidden, bias=True) + _classic_layers(config, "depth")
    tensors += [Tensor("positions", config.count("num_position_embeddings") * hidden), *merger, *layer_norm(hidden)]
    return tensors + times(len(config.wholes("deepstack_visual_indexes")), inner_merger)


def _glm_ends(config: Options, merger_width: int) -> list[Tensor]:
    hidden, outputs = config.count("hidden_size"), config.count("out_hidden_size")
    tensors = _video_patches(config, hidden, bias=True) + rms_norm(hidden)
    tensors += _convolution(hidden * config.area("spatial_merge_size"), outputs, bias=True)
    tensors += linear("merger.proj", outputs, outputs) + layer_norm(outputs)
    return tensors + _mlp(outputs, merger_width, gated=True, bias=False)


def _glm4(config: Options) -> list[Tensor]:
    hidden = config.count("hidden_size")
    layer = _attention(hidden, bias=config.flag("attention_bias"), output_bias=False) + rms_norm(hidden) * 2
    layer += _mlp(hidden, config.count("out_hidden_size"), gated=True, bias=False)
    tensors = [*_glm_ends(config, config.count("intermediate_size")), _positions(config), *rms_norm(hidden)]
    return tensors + times(config.whole("depth"), layer)


def _glm5(config: Options) -> list[Tensor]:
    hidden = config.count("hidden_size")
    layer = _gated_layer(hidden, config.count("intermediate_size"), bias=config.flag("attention_bias"))
    layer += rms_norm(hidden // config.count("num_heads")) * 2
    return _glm_ends(config, config.count("projection_intermediate_size")) + times(config.whole("depth"), layer)


def _kimi(config: Options) -> list[Tensor]:
    hidden = config.count("hidden_size")
    positions = Tensor("positions", config.count("pos_emb_height") * config.count("pos_emb_width") * hidden)
    patches = _convolution(3 * config.area("patch_size"), hidden, bias=True)
    return [*patches, positions, *_classic_layers(config), *layer_norm(hidden)]


def _gemma4_vision(config: Options) -> list[Tensor]:
    """It has a table of positions for each of the two axes."""
    hidden, head_dim = config.count("hidden_size"), config.count("head_dim")
    queries, keys = config.count("num_attention_heads") * head_dim, config.count("num_key_value_heads") * head_dim
    layer = linear("qkv", hidden, queries + 2 * keys) + linear("proj", queries, hidden) + rms_norm(head_dim) * 2
    layer += _mlp(hidden, config.count("intermediate_size"), gated=True, bias=False) + rms_norm(hidden) * 4
    tensors = _convolution(3 * config.area("patch_size"), hidden, bias=False)
    tensors.append(Tensor("positions", 2 * config.count("position_embedding_size") * hidden))
    return tensors + times(config.whole("num_hidden_layers"), layer)


def _gemma4_audio(config: Options) -> list[Tensor]:
    """A conformer. Each layer has attention and a convolution between two feed-forward blocks, with nine norms."""
    hidden, heads = config.count("hidden_size"), config.count("num_attention_heads")
    head_dim = hidden // heads
    first, second = config.wholes("subsampling_conv_channels", 2)
    tensors = _convolution(3 * 3, first, bias=False) + _convolution(3 * 3 * first, second, bias=False)
    tensors += rms_norm(first + second) + linear("input_proj", first // 4 * second, hidden)
    tensors += linear("output_proj", hidden, config.count("output_proj_dims"), bias=True)
    # Queries, keys, values, and the keys of relative positions.
    layer = linear("qkvr", hidden, 4 * heads * head_dim) + linear("post", hidden, hidden) + [Tensor("scale", head_dim)]
    layer += linear("conv_start", hidden, 2 * hidden) + linear("conv_end", hidden, hidden)
    layer.append(Tensor("conv1d", hidden * config.count("conv_kernel_size")))
    layer += _mlp(hidden, 4 * hidden, gated=False, bias=False) * 2 + rms_norm(hidden) * 9
    return tensors + times(config.whole("num_hidden_layers"), layer)


_LAYERS = "hidden_size intermediate_size num_hidden_layers patch_size"
_IMAGE = f"{_LAYERS} num_channels image_size"
_VIDEO = "hidden_size depth in_channels temporal_patch_size patch_size spatial_merge_size"
_QWEN2_5 = f"{_VIDEO} intermediate_size out_hidden_size"
_QWEN3_5 = Tower(_qwen3, f"{_QWEN2_5} num_position_embeddings")
_QWEN3 = Tower(_qwen3, f"{_QWEN3_5.options} deepstack_visual_indexes")
_GLM4 = Tower(_glm4, f"{_QWEN2_5} image_size attention_bias")

TOWERS = {
    "clip_vision_model": Tower(_clip, _IMAGE),
    "gemma4_audio": Tower(
        _gemma4_audio,
        "hidden_size num_hidden_layers num_attention_heads subsampling_conv_channels conv_kernel_size output_proj_dims",
    ),
    "gemma4_vision": Tower(
        _gemma4_vision, f"{_LAYERS} num_attention_heads num_key_value_heads head_dim position_embedding_size"
    ),
    "glm4v_moe_vision": _GLM4,
    "glm4v_vision": _GLM4,
    "glm5_next_vision": Tower(_glm5, f"{_QWEN2_5} num_heads attention_bias projection_intermediate_size"),
    "idefics3_vision": Tower(_siglip, _IMAGE),
    "kimi_k25_vision": Tower(_kimi, f"{_LAYERS} pos_emb_height pos_emb_width merge_kernel_size"),
    "llama4_vision_model": Tower(_llama4, f"{_IMAGE} projector_input_dim projector_output_dim vision_output_dim"),
    "pixtral": Tower(_pixtral, f"{_LAYERS} num_channels"),
    "qwen2_5_vl_vision": Tower(_qwen2_5, _QWEN2_5),
    "qwen2_vl_vision": Tower(_qwen2, f"{_VIDEO} embed_dim mlp_ratio"),
    "qwen3_5_moe_vision": _QWEN3_5,
    "qwen3_5_vision": _QWEN3_5,
    "qwen3_vl_moe_vision": _QWEN3,
    "qwen3_vl_vision": _QWEN3,
    "qwen4_exp_vision": _QWEN3_5,
    "qwen4_moe_vision": _QWEN3_5,
    "qwen4_vision": _QWEN3_5,
    "siglip_vision_model": Tower(_siglip, f"{_IMAGE} vision_use_head"),
    "smolvlm_vision": Tower(_siglip, _IMAGE),
}
