"""Each method's `quantization_config`, read as the choices that it makes."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable

from ...problems import printable
from ..options import Options, UnusableError
from ..shape import Shape
from .base import Packing, Quantization, Selection
from .modules import Modules

_Choices = list[tuple[Selection, Packing | None]]
# Microscaling: 32 weights of 4 bits share a power of two in one byte. Servers pad a part that ends inside a group.
_MXFP4 = Packing(4, inputs=32, scale_bytes=1, needs_whole_groups=False)
_NVFP4 = Packing(4, inputs=16, scale_bytes=1)


class UnknownMethodError(UnusableError):
    """The weights are stored in a way whose size runcard does not know. That is no mistake of the file's."""


def _all(name: str, layer: int | None) -> bool:
    return True


def _in_layers(name: str, layer: int | None) -> bool:
    return layer is not None


def _is_head(name: str, layer: int | None) -> bool:
    return name in ("lm_head", "score", "classifier")


def _is_expert(name: str, layer: int | None) -> bool:
    return ".experts." in name


def _listed(config: Options, *names: str) -> Modules:
    name = next((name for name in names if config.get(name)), names[0])
    return Modules(config.texts(name), f"{config.path}.{name}")


def _with_defaults(config: Options, **defaults: object) -> Options:
    return Options(defaults | {name: value for name, value in config.values.items() if value is not None}, config.path)


def _bits(config: Options, name: str) -> int:
    if config.count(name) > 16:
        raise config.unusable(name, "at most 16")
    return config.count(name)


def _group(config: Options) -> int | None:
    """-1 is a whole row."""
    if config.get("group_size") in (-1, None):
        return None
    return config.count("group_size")


def _awq(config: Options) -> _Choices:
    bits, group = config.get("w_bit") or 4, config.get("q_group_size") or 128
    config = _with_defaults(config, bits=bits, group_size=group)
    packing = Packing(_bits(config, "bits"), _group(config), has_zeros=True)
    return [(_is_head, None), (_listed(config, "modules_to_not_convert"), None), (_all, packing)]


def _gptq_packing(config: Options) -> Packing:
    return Packing(_bits(config, "bits"), _group(config), has_zeros=True, has_order=True)


def _gptq(config: Options) -> _Choices:
    """It quantises the layers alone. `dynamic` leaves out what matches a key with `-:`, and sets the others apart."""
    config = _with_defaults(config, group_size=128)
    usual, dynamic = _gptq_packing(config), config.section("dynamic")
    choices: _Choices = [(_is_head, usual if config.flag("lm_head") else None)]
    for key in map(str, dynamic.values):
        modules = Modules([f"re:{key.removeprefix('-:').removeprefix('+:')}"], dynamic.path)
        own = _with_defaults(dynamic.section(key), bits=usual.bits, group_size=usual.inputs)
        choices.append((modules, None if key.startswith("-:") else _gptq_packing(own)))
    steps = config.get("modules_in_block_to_quantize")
    if not steps:
        return [*choices, (_in_layers, usual)]
    if not isinstance(steps, list) or not all(isinstance(step, list) for step in steps):
        raise config.unusable("modules_in_block_to_quantize", "a list of lists of names")
    return [*choices, (Modules([str(name) for step in steps for name in step], config.path), usual)]


def _bitsandbytes(config: Options) -> _Choices:
    """In 4 bits, each 64 weights share a scale of 32 bits. That may be one byte, with a scale for each 256 of those."""
    if config.flag("load_in_4bit"):
        scale = 1 + 4 / 256 if config.flag("bnb_4bit_use_double_quant") else 4
        packing = Packing(4, inputs=64, scale_bytes=scale, needs_whole_groups=False)
    elif config.flag("load_in_8bit"):
        packing = Packing(8, scale_bytes=4)
    else:
        raise UnusableError(config.path, "needs load_in_4bit or load_in_8bit")
    return [(_is_head, None), (_listed(config, "llm_int8_skip_modules"), None), (_all, packing)]


def _fp8(config: Options) -> _Choices:
    packing = Packing(8, outputs=None, scale_bytes=4)
    if config.get("quant_method") == "fbgemm_fp8":
        packing = packing._replace(outputs=1)
    if config.get("weight_block_size"):
        outputs, inputs = _block(config, "weight_block_size")
        packing = packing._replace(inputs=inputs, outputs=outputs)
    if config.get("scale_fmt") == "ue8m0":
        packing = packing._replace(scale_bytes=1)
    choices: _Choices = [(_is_head, None), (_listed(config, "modules_to_not_convert", "ignored_layers"), None)]
    if config.get("moe_quant_algo") == "NVFP4":
        choices.append((_is_expert, _NVFP4))
    elif config.get("expert_dtype") == "fp4":
        choices.append((_is_expert, _MXFP4))
    elif config.get("expert_dtype") not in (None, "fp8"):
        raise UnknownMethodError(f"{config.path}.expert_dtype", "is neither fp8 nor fp4")
    return [*choices, (_all, packing)]


def _block(config: Options, name: str) -> list[int]:
    """Its outputs, and its inputs."""
    if min(config.wholes(name, 2)) < 1:
        raise config.unusable(name, "two whole numbers above 0")
    return config.wholes(name, 2)


def _mxfp4(config: Options) -> _Choices:
    return [(_listed(config, "modules_to_not_convert"), None), (_is_expert, _MXFP4)]


def _compressed_packing(scheme: Options, format: object) -> Packing | None:
    """A group may quantise the activations alone."""
    if scheme.get("weights") is None:
        return None
    weights = _with_defaults(scheme.section("weights"), num_bits=8, symmetric=True)
    format = scheme.get("format") or format
    if format in ("dense", "fakequant"):  # The weights are rounded, and saved at their full width.
        return None
    packing = Packing(_bits(weights, "num_bits"), has_zeros=not weights.flag("symmetric"))
    if format in ("int-quantized", "naive-quantized"):  # Nothing is packed, so a weight has a whole byte.
        packing = packing._replace(bits=8)
    strategy = weights.get("strategy") or ("group" if _group(weights) else "tensor")
    if strategy == "tensor":
        return packing._replace(outputs=None)
    if strategy == "channel":
        return packing
    if strategy == "block":
        outputs, inputs = _block(weights, "block_structure")
        return packing._replace(inputs=inputs, outputs=outputs)
    if strategy not in ("group", "tensor_group"):
        raise UnknownMethodError(f"{weights.path}.strategy", f'"{printable(str(strategy))}" is not known')
    if weights.get("type") == "float" and (
        packing.bits == 4 or str(format).startswith("mx")
    ):  # NVFP4, or microscaling.
        packing = packing._replace(scale_bytes=1)
    return packing._replace(inputs=_group(weights), has_order=weights.get("actorder") in ("group", True))


def _compressed_tensors(config: Options) -> _Choices:
    """A group that names modules comes before one for every `Linear`."""
    if config.section("sparsity_config").get("format") not in (None, "dense"):
        raise UnknownMethodError(f"{config.path}.sparsity_config", "stores sparse weights")
    groups = config.section("config_groups")
    named: _Choices = []
    others: _Choices = []
    for name in groups.values:
        if not isinstance(groups.get(name), dict):
            raise UnknownMethodError(f"{groups.path}.{name}", "names a preset, and does not spell out its weights")
        scheme = groups.section(name)
        packing = _compressed_packing(scheme, config.get("format"))
        named.append((_listed(scheme, "targets"), packing))
        if "Linear" in scheme.texts("targets") or not scheme.get("targets"):
            others.append((_all, packing))
    return [(_listed(config, "ignore", "exclude_modules"), None), *named, *others]


def _modelopt(config: Options) -> _Choices:
    """NVIDIA's files spell out their groups as compressed-tensors does, or only name an algorithm."""
    if config.get("config_groups"):
        return _compressed_tensors(config)
    algorithm = str(config.get("quant_algo"))
    packings = {"FP8": Packing(8, outputs=None, scale_bytes=4), "NVFP4": _NVFP4}
    if algorithm not in packings:
        raise UnknownMethodError(f"{config.path}.quant_algo", f'"{printable(algorithm)}" is neither FP8 nor NVFP4')
    return [(_is_head, None), (_listed(config, "ignore", "exclude_modules"), None), (_all, packings[algorithm])]


_METHODS: dict[str, Callable[[Options], _Choices]] = {
    "awq": _awq,
    "bitsandbytes": _bitsandbytes,
    "compressed-tensors": _compressed_tensors,
    "fbgemm_fp8": _fp8,
    "fp8": _fp8,
    "gptq": _gptq,
    "modelopt": _modelopt,
    "mxfp4": _mxfp4,
}


@functools.lru_cache(maxsize=16)
def quantization_of(config: Options) -> Quantization:
    """Raises an UnusableError, which is an UnknownMethodError if nothing need be wrong with the file."""
    method = config.get("quant_method")
    if method is None and (config.get("load_in_4bit") or config.get("load_in_8bit")):
        method = "bitsandbytes"  # Its first files had no quant_method.
    if method is None and config.get("quant_algo"):
        method = "modelopt"
    if method is None:
        raise UnknownMethodError(config.path, "has no quant_method")
    name = str(method).lower()
    if name not in _METHODS:
        raise UnknownMethodError(f"{config.path}.quant_method", f'"{printable(name)}" is none of {", ".join(_METHODS)}')
    return Quantization(name, _METHODS[name](config))


@functools.lru_cache(maxsize=16)
def quantized(shape: Shape, config: Options) -> Shape:
    changed = copy.copy(shape)
    changed.quantization = quantization_of(config)
    return changed


def with_bitsandbytes(shape: Shape, bits: int, *, quantizes_scales: bool) -> Shape:
    """A model that is quantised as it loads, as for QLoRA."""
    config = {"quant_method": "bitsandbytes", f"load_in_{bits}bit": True, "bnb_4bit_use_double_quant": quantizes_scales}
    return quantized(shape, Options(config, "quantization"))
