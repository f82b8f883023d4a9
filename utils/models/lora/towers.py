"""The modules of the towers and projectors that stand before a language model.

Our tensors there have short names that repeat, so each tower lists its real names in the order of its matrices.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..blocks.base import Tensor
from ..facts import facts_of
from ..families.multimodal import TOWER_SECTIONS
from ..shape import Shape
from .module import Kind, Module

_MOST_NUMBERED_LAYERS = 1024


class _Tower(NamedTuple):
    """`{a,b}` cuts one of our matrices into several modules, `#` numbers the copies, and "" is no module."""

    matrices: list[str]
    patches: str = ""  # What turns pixels into the tower's stream.
    patches_kind: Kind = "convolution"


class _Places(NamedTuple):
    tower: str = "model.vision_tower"
    projector: str = "model.multi_modal_projector"
    projections: str = "linear_1 linear_2"


def _in(parent: str, names: str) -> list[str]:
    return [f"{parent}.{name}" for name in names.split()]


_GATED = "mlp.up_proj mlp.gate_proj mlp.down_proj"
_CLIP_LAYER = _in("encoder.layers.#", "self_attn.{q,k,v}_proj self_attn.out_proj mlp.fc1 mlp.fc2")
_SIGLIP = _Tower([*_CLIP_LAYER, "", *_in("head", "attention.out_proj mlp.fc1 mlp.fc2")], "embeddings.patch_embedding")
_QWEN2_MERGER = _in("merger.mlp", "0 2")
_QWEN3 = _Tower(
    _in("blocks.#", "attn.qkv attn.proj mlp.linear_fc1 mlp.linear_fc2")
    + _in("merger", "linear_fc1 linear_fc2")
    + _in("deepstack_merger_list.#", "linear_fc1 linear_fc2"),
    "patch_embed.proj",
)
_GLM = _Tower(
    _in("merger", "proj up_proj gate_proj down_proj") + _in("blocks.#", f"attn.qkv attn.proj {_GATED}"),
    "patch_embed.proj",
)
_GEMMA4_LAYER = f"self_attn.{{q,k,v}}_proj self_attn.o_proj {_GATED}"
_CONFORMER_LAYER = (
    "self_attn.{q_proj.linear,k_proj.linear,v_proj.linear,relative_k_proj} self_attn.post.linear "
    "lconv1d.linear_start.linear lconv1d.linear_end.linear feed_forward1.ffw_layer_1.linear "
    "feed_forward1.ffw_layer_2.linear feed_forward2.ffw_layer_1.linear feed_forward2.ffw_layer_2.linear"
)
_PIXTRAL_LAYER = "attention.{q,k,v}_proj attention.o_proj " + _GATED.replace("mlp", "feed_forward")

_BY_TYPES = {
    "clip_vision_model idefics3_vision siglip_vision_model smolvlm_vision": _SIGLIP,
    "gemma4_audio": _Tower(
        ["subsample_conv_projection.input_proj_linear", "output_proj", *_in("layers.#", _CONFORMER_LAYER)]
    ),
    "gemma4_vision": _Tower(
        [f"{name}.linear" for name in _in("encoder.layers.#", _GEMMA4_LAYER)], "patch_embedder.input_proj", "linear"
    ),
    "glm4v_moe_vision glm4v_vision glm5_next_vision": _GLM,
    "kimi_k25_vision": _Tower(_in("layers.#", "attn.{q,k,v}_proj attn.proj mlp.fc1 mlp.fc2"), "patch_embed.proj"),
    "llama4_vision_model": _Tower(
        _in("model.layers.#", "self_attn.{q,k,v}_proj self_attn.o_proj mlp.fc1 mlp.fc2")
        + _in("vision_adapter.mlp", "fc1 fc2"),
        "patch_embedding.linear",
        "linear",
    ),
    "pixtral": _Tower(_in("transformer.layers.#", _PIXTRAL_LAYER), "patch_conv"),
    "qwen2_5_vl_vision": _Tower(_in("blocks.#", f"attn.qkv attn.proj {_GATED}") + _QWEN2_MERGER, "patch_embed.proj"),
    "qwen2_vl_vision": _Tower(
        _in("blocks.#", "attn.qkv attn.proj mlp.fc1 mlp.fc2") + _QWEN2_MERGER, "patch_embed.proj"
    ),
    "qwen3_5_moe_vision qwen3_5_vision qwen3_vl_moe_vision qwen3_vl_vision": _QWEN3,
    "qwen4_exp_vision qwen4_moe_vision qwen4_vision": _QWEN3,
}
_TOWERS = {name: tower for types, tower in _BY_TYPES.items() for name in types.split()}

_MERGING = "patch_merger.merging_layer linear_1 linear_2"
_PLACES_BY_TYPES = {
    "aya_vision gemma3 llava llava_next llava_onevision": _Places(),
    "gemma4": _Places(projector="model.embed_vision", projections="embedding_projection"),
    "glm46v glm4v glm4v_moe glm5_next qwen2_5_vl qwen2_vl": _Places("model.visual"),
    "idefics3 smolvlm": _Places("model.vision_model", "model.connector", "modality_projection.proj"),
    "kimi_k25": _Places(projector="model.mm_projector", projections="in_proj out_proj"),
    "lighton_ocr": _Places("model.vision_encoder", "model.vision_projection", _MERGING),
    "llama4": _Places("vision_model", "multi_modal_projector"),
    "mistral3 mistral_large4": _Places(projections=_MERGING),
    "paligemma": _Places(projections="linear"),
    "qwen3_5 qwen3_5_moe qwen3_vl qwen3_vl_moe qwen4 qwen4_exp qwen4_moe": _Places("model.visual"),
}
PLACES = {name: places for types, places in _PLACES_BY_TYPES.items() for name in types.split()}
_AUDIO = _Places("model.audio_tower", "model.embed_audio", "embedding_projection")


def beside_towers(name: str, model_type: str) -> str:
    """The name that a module of the language model has inside a multimodal one."""
    if model_type == "llama4":
        return f"language_model.{name}"
    if model_type in ("idefics3", "smolvlm"):
        return re.sub(r"^model\.", "model.text_model.", name)
    return re.sub(r"^model\.", "model.language_model.", name)


def tower_modules(shape: Shape, model_type: str) -> list[Module]:
    """A shape lists each tower's tensors, and then those of its projector if it has one."""
    options, sections = shape.sizes.options, facts_of(model_type).sections
    tensors = shape.sizes.family.towers(shape.sizes)
    runs = (list(run) for _, run in itertools.groupby(tensors, lambda tensor: ".projector." in tensor.name))
    modules: list[Module] = []
    for section in TOWER_SECTIONS:
        if section not in sections or options.get(section) is None:
            continue
        tower = _TOWERS[options.section(section).get("model_type") or sections[section].type]
        places = _AUDIO if section == "audio_config" else PLACES[model_type]
        own = next(runs)
        if tower.patches:
            modules.append(_patches(own, f"{places.tower}.{tower.patches}", tower.patches_kind))
        modules += _named(own, places.tower, tower.matrices)
        modules += _named(next(runs, []), places.projector, places.projections.split())
    return modules


def _patches(tensors: Sequence[Tensor], name: str, kind: Kind) -> Module:
    """They are a tower's first tensor, and their output is what its attention reads."""
    hidden = next(tensor.inputs for tensor in tensors if tensor.name.endswith("qkv") and tensor.inputs)
    return Module(name, tensors[0].size // hidden, hidden, kind, tensors[1].name.endswith("patches.bias"))


def _named(tensors: Sequence[Tensor], parent: str, names: list[str]) -> Iterator[Module]:
    following = [tensor.name for tensor in tensors[1:]]
    matrices = [
        Module("", tensor.inputs, tensor.outputs, has_bias=after == f"{tensor.name}.bias", copies=tensor.copies)
        for tensor, after in itertools.zip_longest(tensors, following)
        if tensor.inputs is not None
    ]
    for index, (matrix, name) in enumerate(zip(matrices, names, strict=False)):  # A tower may lack its last parts.
        if "{" in name:
            for part in _cut(matrix._replace(name=f"{parent}.{name}"), attended=matrices[index + 1].inputs):
                yield from _copies(part)
        elif name:
            yield from _copies(matrix._replace(name=f"{parent}.{name}"))


def _cut(matrix: Module, attended: int) -> Iterator[Module]:
    """Of three parts, the queries are as wide as the attention's output, and keys and values share the rest."""
    start, choices, end = re.split("[{}]", matrix.name)
    parts = choices.split(",")
    widths = [matrix.outputs // len(parts)] * len(parts)
    if len(parts) == 3:
        keys = (matrix.outputs - attended) // 2
        widths = [attended, keys, keys]
    for part, width in zip(parts, widths, strict=True):
        yield matrix._replace(name=start + part + end, outputs=width)


def _copies(module: Module) -> list[Module]:
    if module.copies > _MOST_NUMBERED_LAYERS:
        return [module.numbered(0)]
    return [module._replace(copies=1).numbered(index) for index in range(module.copies)]
