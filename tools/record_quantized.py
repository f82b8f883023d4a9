"""Record the bytes of small models as each method's own library stores them, in tests/fixtures/families/.

It needs PyTorch, transformers 5, accelerate, bitsandbytes, compressed-tensors and autoawq, and no GPU.
"""

import json
import tempfile
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers_models import Config, built, saved

FILE = Path(__file__).resolve().parents[1] / "tests/fixtures/families/quantized.jsonl"
SIZES = {"hidden_size": 512, "intermediate_size": 1536, "num_hidden_layers": 3, "vocab_size": 1024}
DENSE = {"model_type": "qwen2", "num_attention_heads": 4, "num_key_value_heads": 2, "dtype": "bfloat16", **SIZES}
SPARSE = DENSE | {"model_type": "qwen3_moe", "num_experts": 8, "moe_intermediate_size": 256}
PRESETS = ["W4A16", "W4A16_ASYM", "W8A16", "W8A8", "FP8", "FP8_DYNAMIC", "FP8_BLOCK", "NVFP4A16", "MXFP4A16"]


def size(tensors: dict[str, torch.Tensor]) -> int:
    """Lookup tables that are the same for every matrix are left out. They weigh nothing in a model of real size."""
    return sum(tensor.numel() * tensor.element_size() for name, tensor in tensors.items() if "quant_map" not in name)


def bitsandbytes(**options: Any) -> tuple[Config, int]:
    """transformers says which modules are quantised, and bitsandbytes quantises them."""
    from transformers.integrations.bitsandbytes import replace_with_bnb_linear

    method, model = transformers.BitsAndBytesConfig(**options), built(DENSE, dtype=torch.bfloat16)
    plain = model.state_dict()
    replace_with_bnb_linear(model, method.llm_int8_skip_modules or ["lm_head"], method)
    for name, weight in list(model.named_parameters()):
        module, _, own = name.rpartition(".")
        if type(weight) is not torch.nn.Parameter:
            weight = type(weight)(plain[name], requires_grad=False, **vars(weight)).to("cpu")
        else:
            weight = torch.nn.Parameter(plain[name])
        setattr(model.get_submodule(module), own, weight)
    return saved(DENSE) | {"quantization_config": method.to_dict()}, size(model.state_dict())


def compressed_tensors(preset: str, ignore: list[str]) -> tuple[Config, int]:
    from compressed_tensors import ModelCompressor
    from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config

    model = built(DENSE, dtype=torch.bfloat16)
    apply_quantization_config(model, QuantizationConfig(config_groups={preset: ["Linear"]}, ignore=ignore))
    for name, weight in model.named_parameters():  # Calibration would fill these.
        if name.endswith(("_scale", "_zero_point")):
            weight.data.fill_(name.endswith("_scale"))
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    with tempfile.TemporaryDirectory() as folder:
        model.config.save_pretrained(folder)
        compressor.update_config(folder)
        return json.loads(Path(folder, "config.json").read_text()), size(model.state_dict())


def fp8(config: Config, **options: Any) -> tuple[Config, int]:
    """The modules that transformers makes ready for such a checkpoint."""
    from transformers.integrations.finegrained_fp8 import replace_with_fp8_linear

    method = transformers.FineGrainedFP8Config(**options)
    with torch.device("meta"):
        model = built(config, dtype=torch.bfloat16)
    skipped = ["lm_head", *(method.modules_to_not_convert or ())]
    replace_with_fp8_linear(model, modules_to_not_convert=skipped, quantization_config=method, pre_quantized=True)
    return saved(config) | {"quantization_config": method.to_dict()}, size(model.state_dict())


def awq(group_size: int, skipped: list[str]) -> tuple[Config, int]:
    from awq.modules.linear.gemm import WQLinear_GEMM

    model = built(DENSE, dtype=torch.bfloat16)
    for name, module in list(model.model.layers.named_modules()):
        if isinstance(module, torch.nn.Linear) and not any(part in name for part in skipped):
            model.model.layers.set_submodule(name, WQLinear_GEMM.from_linear(module, 4, group_size, init_only=True))
    method = {"quant_method": "awq", "bits": 4, "group_size": group_size, "modules_to_not_convert": skipped}
    return saved(DENSE) | {"quantization_config": method}, size(model.state_dict())


def models() -> Iterator[tuple[Config, int]]:
    yield bitsandbytes(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    yield bitsandbytes(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True)
    yield bitsandbytes(load_in_4bit=True, llm_int8_skip_modules=["lm_head", "model.layers.1.mlp"])
    yield bitsandbytes(load_in_8bit=True)
    for preset in PRESETS:
        yield compressed_tensors(preset, ["lm_head"])
    yield compressed_tensors("W4A16", ["re:.*down_proj", "model.layers.0.self_attn.q_proj"])
    yield fp8(DENSE)
    yield fp8(DENSE, modules_to_not_convert=["model.layers.2.mlp.down_proj"])
    yield fp8(SPARSE)
    yield awq(128, [])
    yield awq(32, ["self_attn"])


def main() -> None:
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    warnings.simplefilter("ignore")
    libraries = ("transformers", "bitsandbytes", "compressed-tensors", "autoawq")
    rows: list[dict[str, Any]] = [{"made_with": ", ".join(f"{name} {version(name)}" for name in libraries)}]
    rows += [{"bytes": count, "config": config} for config, count in models()]
    FILE.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))


if __name__ == "__main__":
    main()
