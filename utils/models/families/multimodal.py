"""Language models with towers: a text family, and the projector that takes a tower's output into its stream."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from ...problems import did_you_mean, printable
from ..blocks.base import Tensor, inside, layer_norm, linear, rms_norm
from ..facts import facts_of
from ..keys import Keys
from ..options import Options, UnusableError
from ..sizes import Family, Sizes
from .decoder import LLAMA, NO_HEAD_DIM
from .dense import GLM4, NO_ATTENTION_BIAS, QWEN2
from .experts import GLM4_MOE, MIXTRAL, QWEN3_MOE
from .towers import TOWERS

# A projector is given the model's own options, those of the tower, and the width of the text's stream.
Projector = Callable[[Options, Options, int], list[Tensor]]
TOWER_SECTIONS = ("vision_config", "audio_config")


class Multimodal(NamedTuple):
    projector: Projector | None = None  # None where it is a part of the tower.
    options: str = ""  # The names that the projector reads at the top of the file.
    tying: Literal["top", "text", "either"] = "top"  # Which section's tie_word_embeddings holds.
    may_be_flat: bool = False  # Without a text_config, the text's keys are at the top of the file.


def _two_matrices(inputs: int, hidden: int, *, bias: bool) -> list[Tensor]:
    return linear("linear_1", inputs, hidden, bias=bias) + linear("linear_2", hidden, hidden, bias=bias)


def _llava(own: Options, tower: Options, hidden: int) -> list[Tensor]:
    """It may take the outputs of several of the tower's layers, side by side."""
    features = tower.count("hidden_size")
    if not isinstance(own.get("vision_feature_layer"), int):
        features *= len(own.wholes("vision_feature_layer")) or 1
    return _two_matrices(features, hidden, bias=own.flag("multimodal_projector_bias"))


def _llava_next(own: Options, tower: Options, hidden: int) -> list[Tensor]:
    return [*_llava(own, tower, hidden), Tensor("image_newline", hidden)]


def _mistral3(own: Options, tower: Options, hidden: int) -> list[Tensor]:
    width = tower.count("hidden_size")
    merging = rms_norm(width) + linear("patch_merger", width * own.area("spatial_merge_size"), width)
    return merging + _llava(own, tower, hidden)


def _gemma3(own: Options, tower: Options, hidden: int) -> list[Tensor]:
    return [Tensor("projection", tower.count("hidden_size") * hidden), *rms_norm(tower.count("hidden_size"))]


def _gemma4(own: Options, tower: Options, hidden: int) -> list[Tensor]:
    return linear("projection", tower.count_or_none("output_proj_dims") or tower.count("hidden_size"), hidden)


def _paligemma(own: Options, tower: Options, hidden: int) -> list[Tensor]:
    return linear("linear", tower.count("hidden_size"), own.count("projection_dim"), bias=True)


def _llama4(own: Options, tower: Options, hidden: int) -> list[Tensor]:
    return linear("linear_1", tower.count("vision_output_dim"), hidden)


def _kimi(own: Options, tower: Options, hidden: int) -> list[Tensor]:
    merged = tower.count("hidden_size") * tower.area("merge_kernel_size")
    tensors = layer_norm(own.count("projection_hidden_size")) + linear("in_proj", merged, merged, bias=True)
    return tensors + linear("out_proj", merged, hidden, bias=True)


def _aya(own: Options, tower: Options, hidden: int) -> list[Tensor]:
    """Half of its inner width gates the other."""
    merged = tower.count("hidden_size") * own.area("downsample_factor")
    inner = own.count_or_none("alignment_intermediate_size") or hidden
    tensors = layer_norm(merged) + linear("linear_1", merged, inner, bias=True)
    return tensors + linear("linear_2", inner // 2, hidden, bias=True)


def _idefics(own: Options, tower: Options, hidden: int) -> list[Tensor]:
    return linear("proj", tower.count("hidden_size") * own.area("scale_factor"), hidden)


_LLAVA_OPTIONS = "vision_feature_layer multimodal_projector_bias"
_MISTRAL3 = Multimodal(_mistral3, f"{_LLAVA_OPTIONS} spatial_merge_size")

MULTIMODAL = {
    "aya_vision": Multimodal(_aya, "downsample_factor alignment_intermediate_size"),
    "gemma3": Multimodal(_gemma3),
    "gemma4": Multimodal(_gemma4),
    "glm46v": Multimodal(),
    "glm4v": Multimodal(tying="either"),
    "glm4v_moe": Multimodal(tying="either"),
    "glm5_next": Multimodal(may_be_flat=True),
    "idefics3": Multimodal(_idefics, "scale_factor"),
    "kimi_k25": Multimodal(_kimi, "projection_hidden_size"),
    "lighton_ocr": Multimodal(_mistral3, "spatial_merge_size"),
    "llama4": Multimodal(_llama4, tying="text"),
    "llava": Multimodal(_llava, _LLAVA_OPTIONS, tying="either"),
    "llava_next": Multimodal(_llava_next, _LLAVA_OPTIONS),
    "llava_onevision": Multimodal(_llava_next, _LLAVA_OPTIONS, tying="either"),
    "mistral3": _MISTRAL3,
    "mistral_large4": _MISTRAL3,
    "paligemma": Multimodal(_paligemma, "projection_dim"),
    "qwen2_5_vl": Multimodal(tying="either", may_be_flat=True),
    "qwen2_vl": Multimodal(tying="either", may_be_flat=True),
    "qwen3_5": Multimodal(),
    "qwen3_5_moe": Multimodal(),
    "qwen3_vl": Multimodal(),
    "qwen3_vl_moe": Multimodal(),
    "qwen4": Multimodal(),
    "qwen4_exp": Multimodal(),
    "qwen4_moe": Multimodal(),
    "smolvlm": Multimodal(_idefics, "scale_factor"),
}

# The text families that are found only inside one of those.
FAMILIES = {
    "glm4v_moe_text": GLM4_MOE._replace(head_norms=None, attention_bias=True, keys=MIXTRAL.keys),
    "glm4v_text": GLM4.reading(NO_HEAD_DIM.plus(NO_ATTENTION_BIAS)),
    "qwen2_5_vl_text": QWEN2.reading(NO_HEAD_DIM),
    "qwen2_vl_text": QWEN2.reading(NO_HEAD_DIM),
    # Its published files are untied, and leave that out of their text's section.
    "qwen3_vl_moe_text": QWEN3_MOE.reading(Keys(defaults={"tie_word_embeddings": False})),
    "qwen3_vl_text": LLAMA._replace(head_norms="shared"),
}


def usual_text_type(name: str) -> str:
    return facts_of(name).sections["text_config"].type


def default_options(name: str) -> dict[str, Any]:
    facts = facts_of(name)
    options = {option: facts.defaults.get(option) for option in MULTIMODAL[name].options.split()}
    return options | {section: facts.sections[section].unset for section in TOWER_SECTIONS if section in facts.sections}


@functools.cache
def with_towers(name: str, text: Family) -> Family:
    """A text family as the multimodal model `name` has it."""
    record = MULTIMODAL[name]

    def towers(sizes: Sizes) -> list[Tensor]:
        tensors = []
        for section in TOWER_SECTIONS:
            if section not in facts_of(name).sections or sizes.options.get(section) is None:
                continue
            kind, tower = _tower(name, section, sizes.options)
            tensors += inside("visual", TOWERS[kind].tensors(tower))
            if record.projector:
                tensors += inside("visual.projector", record.projector(sizes.options, tower, sizes.hidden))
        return tensors

    if record.tying != "text":
        text = text._replace(tied=bool(facts_of(name).defaults["tie_word_embeddings"]))
    return text._replace(towers=towers)


def _tower(name: str, section: str, options: Options) -> tuple[str, Options]:
    """Its type, and its options over that type's defaults."""
    given = options.section(section)
    kind = str(given.get("model_type") or facts_of(name).sections[section].type)
    if kind not in TOWERS:
        raise UnusableError(f"{given.path}.model_type", f'"{printable(kind)}" is no tower that runcard knows')
    defaults = {option: facts_of(kind).defaults.get(option) for option in TOWERS[kind].options.split()}
    for option in given.values.keys() - defaults.keys() - {"model_type"}:
        hint = did_you_mean(option, defaults) or f"; it has {', '.join(defaults)}"
        raise UnusableError(f"{given.path}.{option}", f"is no option of {kind}{hint}")
    return kind, Options({**defaults, **given.values}, given.path)
