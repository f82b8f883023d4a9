"""Dense decoders in Llama's manner."""

from __future__ import annotations

from ..blocks.attention import Attention
from ..blocks.base import Tensor, layer_norm, rms_norm
from ..blocks.feed_forward import Mlp
from ..keys import Keys
from ..options import Options, entry_at
from ..sizes import Layer, Sizes
from . import decoder
from .decoder import LLAMA, NO_HEAD_DIM, all_but_each, all_but_every, attention_with, plain_attention, sinks


def _window_if_used(file: Options) -> object:
    if file.flag("use_sliding_window"):
        return file.get("sliding_window")
    return None


def from_max_window_layers(sizes: Sizes, index: int) -> bool:
    return index >= sizes.options.whole("max_window_layers")


def all_but_first_of_four(sizes: Sizes, index: int) -> bool:
    return index % 4 != 0


def _smollm3_window(file: Options) -> object:
    """A list of layers holds for the cache even while the switch is off."""
    if decoder.SLIDING in file.texts("layer_types"):
        return file.get("sliding_window")
    return _window_if_used(file)


def _without_rotation(sizes: Sizes, index: int) -> bool:
    return not rotates(sizes, index)


def rotates(sizes: Sizes, index: int) -> bool:
    """Whether a layer has rotary positions. Despite its name, the list has a 1 for each layer that does."""
    if listed := sizes.options.wholes("no_rope_layers"):
        return bool(entry_at(listed, index))
    return (index + 1) % sizes.options.count("no_rope_layer_interval") != 0


def _gemma3_window(file: Options) -> object:
    """A window that looks both ways has half its tokens on each side."""
    if file.flag("use_bidirectional_attention"):
        return file.count("sliding_window") // 2
    return file.get("sliding_window")


def _helium_attention(sizes: Sizes, index: int) -> Attention:
    return plain_attention(sizes, index)._replace(output_inputs=sizes.hidden)


def _apertus_mlp(sizes: Sizes, index: int) -> Mlp:
    """Its activation, xIELU, learns two slopes."""
    if sizes.options.get("hidden_act") == "xielu":
        return decoder.mlp(sizes)._replace(extras=(Tensor("slopes", 2),))
    return decoder.mlp(sizes)


def _bitnet_mlp(sizes: Sizes, index: int) -> Mlp:
    return decoder.mlp(sizes)._replace(extras=tuple(rms_norm(sizes.mlp)))


def _seed_attention(sizes: Sizes, index: int) -> Attention:
    return plain_attention(sizes, index)._replace(output_bias=sizes.options.flag("attention_out_bias"))


def _phi_norms(sizes: Sizes) -> list[Tensor]:
    """On queries and keys. Their width takes no notice of head_dim."""
    if sizes.options.flag("qk_layernorm"):
        return layer_norm(sizes.hidden // sizes.heads) * 2
    return []


def _hyperclovax_layer(sizes: Sizes, index: int) -> Layer:
    return decoder.layer_with_norms(sizes, index, 4 if sizes.options.flag("use_post_norm") else 2)


def _stablelm_layer(sizes: Sizes, index: int) -> Layer:
    """Blocks that run side by side share one norm."""
    return decoder.layer_with_norms(sizes, index, 1 if sizes.options.flag("use_parallel_residual") else 2)


SWITCHED_WINDOW = Keys(derived={"options.sliding_window": _window_if_used})
ONE_BIAS = Keys(names={"attention.bias": "use_bias", "mlp_bias": "use_bias"})
NO_ATTENTION_BIAS = Keys(names={"attention.bias": ""})

_QWEN = LLAMA._replace(slides=from_max_window_layers).reading(Keys("max_window_layers").plus(SWITCHED_WINDOW))
QWEN2 = _QWEN._replace(attention_bias=True, output_bias=False)
QWEN3 = _QWEN._replace(head_norms="shared")
GLM4 = LLAMA._replace(attention_bias=True, output_bias=False, norms=4)
OLMO2 = LLAMA._replace(head_norms="each")
EXAONE4 = LLAMA._replace(head_norms="shared", slides=all_but_each("sliding_window_pattern")).reading(
    Keys("sliding_window_pattern").plus(NO_ATTENTION_BIAS)
)
COHERE = LLAMA._replace(tied=True, norm="layer without bias", norms=1)
GEMMA2 = LLAMA._replace(tied=True, norms=4, slides=all_but_every(2), norms_in_float32=True, kept_copies=2)
GRANITE_SWA = LLAMA._replace(attention=attention_with(sinks), slides=all_but_first_of_four)
_UNGATED = LLAMA._replace(gated=False)

FAMILIES = {
    "apertus": _UNGATED._replace(head_norms="shared", feed_forward=_apertus_mlp).reading(Keys("hidden_act")),
    "arcee": _UNGATED,
    "bitnet": LLAMA._replace(attention=attention_with(lambda sizes: rms_norm(sizes.hidden)), feed_forward=_bitnet_mlp),
    "cohere": COHERE._replace(head_norms="each", head_norms_switch="use_qk_norm").reading(Keys("use_qk_norm")),
    "cohere2": COHERE._replace(slides=all_but_each("sliding_window_pattern")).reading(
        Keys("sliding_window_pattern", defaults={"sliding_window_pattern": 4})
    ),
    "cwm": LLAMA._replace(slides=all_but_first_of_four).reading(NO_ATTENTION_BIAS),
    "diffllama": LLAMA._replace(attention=attention_with(lambda sizes: [Tensor("lambdas", 4 * sizes.head_dim)])),
    "ernie4_5": LLAMA._replace(tied=True).reading(ONE_BIAS),
    "exaone": LLAMA,
    "exaone4": EXAONE4,
    "gemma": LLAMA._replace(tied=True, norms_in_float32=True),
    "gemma2": GEMMA2,
    "gemma3_text": GEMMA2._replace(head_norms="shared", slides=all_but_each("sliding_window_pattern")).reading(
        Keys(
            "sliding_window_pattern",
            defaults={"sliding_window_pattern": 6},
            derived={"options.sliding_window": _gemma3_window},
        )
    ),
    "glm": GLM4._replace(norms=2),
    "glm4": GLM4,
    "granite": LLAMA,
    "granite_swa": GRANITE_SWA,
    "helium": LLAMA._replace(attention=_helium_attention, output_bias=False),
    "hunyuan_v1_dense": LLAMA._replace(head_norms="shared"),
    "hyperclovax": LLAMA._replace(layer=_hyperclovax_layer).reading(Keys("use_post_norm")),
    "internlm3": LLAMA,
    "iquestcoder": LLAMA,
    "jais2": _UNGATED._replace(norm="layer", attention_bias=True, mlp_bias=True),
    "llama": LLAMA,
    "ministral": LLAMA,
    "ministral3": LLAMA,
    "mistral": LLAMA,
    "nanochat": _UNGATED._replace(norm="without weights"),
    "nemotron": _UNGATED._replace(norm="layer"),
    "olmo": LLAMA._replace(norm="without weights"),
    "olmo2": OLMO2,
    "olmo3": OLMO2._replace(slides=all_but_every(4)),
    "phi": _UNGATED._replace(
        attention_bias=True,
        mlp_bias=True,
        logits_bias=True,
        norm="layer",
        norms=1,
        attention=attention_with(_phi_norms),
    ).reading(Keys("qk_layernorm")),
    "phi3": LLAMA,
    "qwen2": QWEN2,
    "qwen3": QWEN3,
    "seed_oss": LLAMA._replace(attention=_seed_attention, attention_bias=True).reading(Keys("attention_out_bias")),
    "smollm3": LLAMA._replace(tied=True, slides=_without_rotation).reading(
        Keys("no_rope_layers no_rope_layer_interval", derived={"options.sliding_window": _smollm3_window})
    ),
    "stablelm": LLAMA._replace(
        layer=_stablelm_layer, norm="layer", output_bias=False, head_norms="each", head_norms_switch="qk_layernorm"
    ).reading(Keys("qk_layernorm use_parallel_residual", names={"attention.bias": "use_qkv_bias"}).plus(NO_HEAD_DIM)),
    "starcoder2": _UNGATED._replace(tied=True, attention_bias=True, mlp_bias=True, norm="layer").reading(ONE_BIAS),
    "vaultgemma": GEMMA2._replace(norms=2),
}
