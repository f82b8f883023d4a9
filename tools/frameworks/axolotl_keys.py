"""Axolotl's pydantic models, and those of the plugins that it ships."""

import importlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .describe import Row, Tables, one_of
from .stand_ins import stand_in_for

# What its validators take instead of what is annotated.
TYPES = {
    "fsdp_version": "{1, 2} | None",
    "learning_rate": "float(ge=0)",
    "image_resize_algorithm": "any_case({'bicubic', 'bilinear', 'lanczos'}) | None",
    "large_head_attention": "any_case({'auto', 'sdpa', 'triton_flash'}) | None",
    "neftune_noise_alpha": "float(gt=0) | None",
    "micro_batch_size gradient_accumulation_steps": "int(ge=1) | None",
    "eval_causal_lm_metrics": "list[{'chrf', 'comet', 'perplexity', 'sacrebleu', 'ter'}] | None",
}
PLUGIN_TYPES = {
    "expert_parallel_size": "int(ge=1)",
    "expert_parallel_token_capacity": "int(ge=1) | None",
    "expert_backend": "any_case({'builtin', 'eager', 'scattermoe', 'sonicmoe'}) | None",
    "dsv4_fp4_grouped_mode": "any_case({'nvfp4'}) | None",
}
QUANTIZED = "{'float8', 'float8_e4m3fn', 'fp8', 'int4', 'int8', 'mxfp4', 'nvfp4', 'ternary'} | None"
STAND_INS = "posthog bitsandbytes triton llmcompressor wandb torchao evaluate optimum numba"
NOT_THE_USERS = ("capabilities", "env_capabilities")


def plugin_models() -> Iterator[tuple[str, Any]]:
    """Each plugin's folder and its model. The plugin itself may need a GPU, so only its source is read."""
    import axolotl.integrations

    for path in sorted(Path(axolotl.integrations.__path__[0]).glob("*/*.py")):
        named = re.search(r'def get_input_args\b[^@]*?return\s*\(?\s*"([\w.]+)"', path.read_text("utf-8"))
        if named:
            module, _, name = named[1].rpartition(".")
            yield path.parent.name, getattr(importlib.import_module(module), name)


def tables() -> Tables:
    import transformers.trainer  # It must not take the stand-ins for real packages.

    stand_in_for(STAND_INS)
    from axolotl.integrations import base
    from axolotl.utils.schemas import config, enums

    found = Tables("pydantic", "axolotl")
    root = found.of_class(config.AxolotlInputConfig, name="Root")
    root.retype(TYPES)
    root.rows = {name: row for name, row in root.rows.items() if name not in NOT_THE_USERS}
    root.rows["attn_implementation"].type = f"{one_of(enums.CANONICAL_ATTN_IMPLS)} | str | None"
    # A plugin may bring an optimizer or a schedule, so these take any text, and the rules judge it.
    optimizers = [*transformers.training_args.OptimizerNames, *enums.CustomSupportedOptimizers]
    root.rows["optimizer"].type = f"{one_of(optimizers)} | str | None"
    root.rows["lr_scheduler"].type = f"{one_of([*transformers.SchedulerType, 'one_cycle', 'rex'])} | str | None"
    root.rows["base_model"].default = "required"
    for name, row in found.groups["FSDPConfig"].rows.items():
        row.others = "version" if name == "fsdp_version" else f"fsdp_{name}"
    for name in ("QATConfig", "PTQConfig"):
        found.groups[name].retype({"activation_dtype weight_dtype": QUANTIZED})
    if "ExportConfig" in found.groups:
        from axolotl.utils.schemas.export import GGUF_QUANT_TYPES

        found.groups["ExportConfig"].retype({"quantize": f"list[{one_of(GGUF_QUANT_TYPES, any_case=True)}] | str"})
    found.groups["FSDPConfig"].retype({"fsdp_version": "{1, 2} | None"})
    built_in = " ".join(getattr(base, "BUILTIN_PLUGINS", ()))
    for folder, cls in plugin_models():
        plugin = found.of_class(cls, name=f"Plugin_{folder}")
        plugin.retype(PLUGIN_TYPES)
        plugin.unknown = "drops"
        for row in plugin.rows.values():
            row.default = "?" if row.default == "required" else row.default
        if f".{folder}." in built_in:
            root.rows = plugin.rows | root.rows
    root.rows.setdefault("plugins", Row("list[str] | None", "None"))
    return found
