"""Axolotl's rules about LoRA and its other adapters."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...problems import Problem, printable
from ...rules.checks import broken
from ...rules.rule import from_source
from ...rules.vocabulary import custom, excludes, ignored, needs
from ..tables.view import View
from .rule_terms import CONFIG, QUANTIZED, VALIDATION

_PEFT = "axolotl/utils/schemas/peft.py"
_KERNELS = "lora_mlp_kernel or lora_qkv_kernel or lora_o_kernel"
_LORA_KEYS = (
    "lora_r lora_alpha lora_dropout lora_target_modules lora_target_linear lora_target_parameters lora_modules_to_save "
    "peft_use_dora peft_use_rslora loraplus_lr_ratio lora_mlp_kernel lora_qkv_kernel lora_o_kernel"
)


def _patterns_compile(view: View) -> Iterator[Problem]:
    targets = view.own("lora_target_modules")
    if not isinstance(targets.value, list):
        return
    for pattern in targets.value:
        if not isinstance(pattern, str):
            continue
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError, Warning):
            yield broken(f'"{printable(pattern)}" is not a regular expression', targets)


RULES = [
    *from_source(
        f"{_PEFT}: LoraConfig.validate_adapter",
        {
            "quantized-loading-needs-adapter": needs(QUANTIZED, "adapter or inference"),
            "unknown-adapter": needs(
                "adapter and not adds_adapters",
                "adapter in ('lora', 'qlora', 'llama-adapter', 'mixlora')",
                code="unknown-choice",
            ),
        },
    ),
    *from_source(
        f"{_PEFT}: LoraConfig.validate_qlora",
        {
            "qlora-needs-4-bit": needs("adapter == 'qlora' and not merge_lora", "load_in_4bit"),
            "qlora-excludes-other-quantization": excludes(
                "adapter == 'qlora'", "load_in_8bit or gptq or (merge_lora and load_in_4bit)"
            ),
        },
    ),
    *from_source(
        f"{_PEFT}: LoraConfig.validate_lora_target_parameters_dropout",
        {"target-parameters-exclude-dropout": excludes("lora_target_parameters", "lora_dropout")},
    ),
    *from_source(
        f"{_PEFT}: LoraConfig.validate_lora_target_parameters_init",
        {
            "target-parameters-need-plain-init": needs(
                "lora_target_parameters",
                "peft_init_lora_weights in (None, True, False, 'gaussian')",
                releases="axolotl 0.20..",
            )
        },
    ),
    *from_source(
        f"{CONFIG}: check_lora_target_modules_regex",
        {
            "lora-target-modules-are-patterns": custom(
                "invalid-value",
                "Each of `lora_target_modules` is a regular expression.",
                _patterns_compile,
                "lora_target_modules",
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_frozen",
        {
            "layers-to-transform-exclude-unfrozen": excludes(
                "adapter and peft_layers_to_transform", "unfrozen_parameters"
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_peft_layers_pattern",
        {"layers-pattern-needs-layers-to-transform": needs("peft_layers_pattern", "peft_layers_to_transform")},
    ),
    *from_source(
        f"{VALIDATION}: check_fused_lora",
        {
            "lora-excludes-fused-mlp": excludes("adapter in ('lora', 'qlora', 'mixlora')", "flash_attn_fuse_mlp"),
            "mixlora-excludes-rl": excludes("adapter == 'mixlora'", "rl"),
        },
    ),
    *from_source(
        f"{VALIDATION}: check_onebitllms_lora",
        {"lora-excludes-onebitllms": excludes("adapter in ('lora', 'qlora')", "use_onebitllms")},
    ),
    *from_source(
        f"{_PEFT}: LoraConfig.validate_mixlora",
        {"mixlora-needs-rank-and-alpha": needs("adapter == 'mixlora'", "lora_r and lora_alpha")},
    ),
    *from_source(
        f"{_PEFT}: MixLoraConfig.validate_mixlora_top_k",
        {"mixlora-top-k-within-experts": needs("given(mixlora_top_k)", "mixlora_top_k <= mixlora_num_experts")},
    ),
    *from_source(
        f"{VALIDATION}: check_lora_kernels_8bit",
        {"lora-kernels-exclude-8-bit": excludes(_KERNELS, "adapter == 'lora' and load_in_8bit")},
    ),
    *from_source(
        f"{VALIDATION}: check_lora_kernels_trust_remote_code",
        {"lora-kernels-exclude-remote-code": excludes(_KERNELS, "trust_remote_code and not has_own_lora_kernels")},
    ),
    *from_source(
        f"{CONFIG}: check_lora_fp32_gradients",
        {"lora-fp32-gradients-need-lora": needs("lora_fp32_gradients", "adapter in ('lora', 'qlora', 'multilora')")},
    ),
    *from_source(
        f"{VALIDATION}: check_relora",
        {
            "relora-needs-restart-steps-and-adapter": needs("relora", "jagged_restart_steps and adapter"),
            "relora-conflicts": excludes(
                "relora", "fsdp_config or deepspeed or lr_scheduler == 'one_cycle' or flash_attn_fuse_mlp"
            ),
        },
    ),
    *from_source(
        "axolotl/loaders/adapter.py: load_adapter", {"lora-keys-ignored": ignored(_LORA_KEYS, unless="adapter")}
    ),
]
