"""Axolotl's rules about quantisation, checkpointing and offloading."""

from __future__ import annotations

from ...rules.rule import from_source
from ...rules.vocabulary import excludes, ignored, needs
from .rule_terms import CONFIG, QUANTIZED, VALIDATION

_REENTRANT = "gradient_checkpointing_kwargs.use_reentrant"

_QUANTIZATION = [
    *from_source(
        f"{VALIDATION}: check_model_quantization_config_vs_bnb",
        {"quantization-config-excludes-bnb": excludes("model_quantization_config", QUANTIZED)},
    ),
    *from_source(
        f"{VALIDATION}: check_gpt_oss_fsdp_loading",
        {
            "mxfp4-excludes-ram-efficient-loading": excludes(
                "model_quantization_config == 'Mxfp4Config'", "fsdp_config.cpu_ram_efficient_loading"
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_gptq_w_revision", {"gptq-excludes-revision": excludes("gptq", "revision_of_model")}
    ),
    *from_source(
        f"{CONFIG}: check_qat_config",
        {
            "qat-excludes-peft-and-bnb": excludes("qat", f"peft or {QUANTIZED}"),
            "ternary-qat-needs-int8-activations": needs(
                "qat.weight_dtype == 'ternary'", "qat.activation_dtype in (None, 'int8')"
            ),
        },
    ),
    *from_source(
        f"{CONFIG}: check_quantize_moe_experts",
        {
            "quantized-experts-exclude-target-linear": excludes("quantize_moe_experts", "lora_target_linear"),
            "quantized-experts-need-quantized-lora": needs(
                "quantize_moe_experts", f"adapter in ('lora', 'qlora') and ({QUANTIZED})"
            ),
        },
    ),
    *from_source(
        f"{VALIDATION}: check_bnb_blocksize",
        {
            "bnb-4-bit-needs-blocksize-64": needs(
                "load_in_4bit and nf4_backend != 'torchao'",
                "bnb_config_kwargs.blocksize == 64",
                releases="axolotl 0.20..",
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_staged_nf4",
        {
            "torchao-nf4-needs-qlora": needs("nf4_backend == 'torchao'", "adapter == 'qlora' and load_in_4bit"),
            "staged-nf4-conflicts": excludes(
                "nf4_backend == 'torchao' "
                "or (load_in_4bit and fsdp_config.cpu_ram_efficient_loading and qlora_sharded_model_loading != False)",
                "deepspeed or tensor_parallel_size > 1 or context_size > 1 or dp_replicate_size > 1 or peft_use_dora "
                "or lora_modules_to_save",
                releases="axolotl 0.20..",
            ),
        },
    ),
    *from_source(
        f"{VALIDATION}: check_fsdp2_cpu_ram_efficient_loading_w_4bit",
        {
            "ram-efficient-4-bit-needs-sharded-qlora": excludes(
                "load_in_4bit and fsdp_config.cpu_ram_efficient_loading",
                "qlora_sharded_model_loading == False or adapter == 'lora'",
                releases="axolotl 0.20..",
            )
        },
    ),
    *from_source(
        "axolotl/utils/schemas/export.py: ExportConfig.validate_quantize",
        {
            "export-quantize-needs-float-outtype": excludes(
                "export.quantize", "export.outtype in ('q8_0', 'tq1_0', 'tq2_0')"
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_fp8_config",
        {
            "fp8-config-needs-fp8": needs("given(fp8_config)", "fp8"),
            "fp8-all-gather-needs-fsdp": needs("fp8_enable_fsdp_float8_all_gather", "fsdp_config"),
        },
    ),
    *from_source(
        f"{CONFIG}: check_ple_cpu_offload",
        {
            "ple-offload-excludes-sharding": excludes("ple_cpu_offload", "given(fsdp_config) or deepspeed"),
            "ple-offload-needs-quantized-lora": needs(
                "ple_cpu_offload", "(adapter == 'qlora' and load_in_4bit) or (adapter == 'lora' and load_in_8bit)"
            ),
        },
    ),
]
_CHECKPOINTING = [
    *from_source(
        f"{VALIDATION}: check_activation_offloading_wo_gc",
        {"activation-offloading-needs-checkpointing": needs("activation_offloading", "gradient_checkpointing")},
    ),
    *from_source(
        f"{VALIDATION}: check_selective_checkpointing",
        {
            "selective-checkpointing-needs-checkpointing": needs("selective_checkpointing", "gradient_checkpointing"),
            "selective-checkpointing-excludes-reentrant": excludes("selective_checkpointing", _REENTRANT),
            "selective-checkpointing-excludes-offloading": excludes(
                "selective_checkpointing",
                "(activation_offloading and activation_offloading != 'hidden_states') "
                "or 'offload' in gradient_checkpointing",
            ),
        },
    ),
    *from_source(
        f"{VALIDATION}: check_use_reentrant_mismatch",
        {"unfrozen-parameters-exclude-reentrant": excludes("unfrozen_parameters", _REENTRANT)},
    ),
    *from_source(
        f"{VALIDATION}: check_torch_compile_regional_with_gradient_checkpointing",
        {
            "regional-compile-excludes-checkpointing": excludes(
                "torch_compile and torch_compile_regional", "gradient_checkpointing"
            )
        },
    ),
    *from_source(
        f"{CONFIG}: check_torch_compile_options_requires_compile",
        {"compile-options-need-torch-compile": needs("given(torch_compile_options)", "torch_compile")},
    ),
    *from_source(
        f"{VALIDATION}: check_mem_mismatch",
        {"max-memory-excludes-gpu-memory-limit": excludes("given(max_memory)", "given(gpu_memory_limit)")},
    ),
    *from_source(
        f"{VALIDATION}: check_mpt_checkpointing",
        {"mpt-excludes-checkpointing": excludes("'mpt' in model_name", "gradient_checkpointing")},
    ),
    *from_source(
        "axolotl/core/builders/base.py: TrainerBuilderBase._configure_gradient_checkpointing",
        {
            "checkpointing-kwargs-ignored": ignored(
                "gradient_checkpointing_kwargs",
                when="given(gradient_checkpointing) and not gradient_checkpointing and not fsdp_config",
            )
        },
    ),
]
RULES = [*_QUANTIZATION, *_CHECKPOINTING]
