"""Axolotl's rules about adapters, quantisation, optimizers, checkpointing and parallelism."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...problems import Problem, printable
from ...rules.checks import broken, divides, multiple_of
from ...rules.vocabulary import by, custom, excludes, ignored, needs, refused
from ..tables.view import View

_QUANTIZED = "load_in_8bit or load_in_4bit"
_KERNELS = "lora_mlp_kernel or lora_qkv_kernel or lora_o_kernel"
_REENTRANT = "gradient_checkpointing_kwargs.use_reentrant"
_EXPERTS = "expert_parallel_size > 1"
_SINCE_FSDP1_WENT = "axolotl 0.20.."
_FSDP1_KEYS = ("sharding_strategy", "fsdp_sharding_strategy", "forward_prefetch", "fsdp_forward_prefetch")
_LORA_KEYS = (
    "lora_r lora_alpha lora_dropout lora_target_modules lora_target_linear lora_target_parameters lora_modules_to_save "
    "peft_use_dora peft_use_rslora loraplus_lr_ratio lora_mlp_kernel lora_qkv_kernel lora_o_kernel"
)


def _patterns_compile(view: View) -> Iterator[Problem]:
    targets = view.own("lora_target_modules")
    for pattern in targets.value if isinstance(targets.value, list) else ():
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError, Warning):
            yield broken(f'"{printable(pattern)}" is not a regular expression', targets)


ADAPTERS = [
    needs(_QUANTIZED, "adapter or inference"),
    needs(
        "adapter and not adds_adapters",
        "adapter in ('lora', 'qlora', 'llama-adapter', 'mixlora')",
        code="unknown-choice",
    ),
    needs("adapter == 'qlora' and not merge_lora", "load_in_4bit"),
    excludes("adapter == 'qlora'", "load_in_8bit or gptq or (merge_lora and load_in_4bit)"),
    excludes("lora_target_parameters", "lora_dropout"),
    needs(
        "lora_target_parameters", "peft_init_lora_weights in (None, True, False, 'gaussian')", releases="axolotl 0.19.."
    ),
    custom(
        "invalid-value",
        "Each of `lora_target_modules` is a regular expression.",
        _patterns_compile,
        "lora_target_modules",
    ),
    excludes("adapter and peft_layers_to_transform", "unfrozen_parameters"),
    needs("peft_layers_pattern", "peft_layers_to_transform"),
    excludes("adapter in ('lora', 'qlora', 'mixlora')", "flash_attn_fuse_mlp"),
    excludes("adapter in ('lora', 'qlora')", "use_onebitllms"),
    excludes("adapter == 'mixlora'", "rl"),
    needs("adapter == 'mixlora'", "lora_r and lora_alpha"),
    needs("given(mixlora_top_k)", "mixlora_top_k <= mixlora_num_experts"),
    excludes(_KERNELS, "adapter == 'lora' and load_in_8bit"),
    excludes(_KERNELS, "trust_remote_code"),
    needs("lora_fp32_gradients", "adapter in ('lora', 'qlora', 'multilora')"),
    needs("relora", "jagged_restart_steps and adapter"),
    excludes("relora", "fsdp_config or deepspeed or lr_scheduler == 'one_cycle' or flash_attn_fuse_mlp"),
    ignored(_LORA_KEYS, unless="adapter"),
]
QUANTIZATION = [
    excludes("model_quantization_config", _QUANTIZED),
    excludes("model_quantization_config == 'Mxfp4Config'", "fsdp_config.cpu_ram_efficient_loading"),
    excludes("gptq", "revision_of_model"),
    excludes("qat", f"peft or {_QUANTIZED}"),
    needs("qat.weight_dtype == 'ternary'", "qat.activation_dtype in (None, 'int8')"),
    excludes("quantize_moe_experts", "lora_target_linear"),
    needs("quantize_moe_experts", f"adapter in ('lora', 'qlora') and ({_QUANTIZED})"),
    needs("load_in_4bit and nf4_backend != 'torchao'", "bnb_config_kwargs.blocksize == 64", releases="axolotl 0.20.."),
    needs("nf4_backend == 'torchao'", "adapter == 'qlora' and load_in_4bit"),
    excludes(
        "nf4_backend == 'torchao' "
        "or (load_in_4bit and fsdp_config.cpu_ram_efficient_loading and qlora_sharded_model_loading != False)",
        "deepspeed or tensor_parallel_size > 1 or context_size > 1 or dp_replicate_size > 1 or peft_use_dora "
        "or lora_modules_to_save",
        releases="axolotl 0.20..",
    ),
    excludes(
        "load_in_4bit and fsdp_config.cpu_ram_efficient_loading",
        "qlora_sharded_model_loading == False or adapter == 'lora'",
        releases="axolotl 0.20..",
    ),
    excludes("export.quantize", "export.outtype in ('q8_0', 'tq1_0', 'tq2_0')"),
    needs("given(fp8_config)", "fp8"),
    needs("fp8_enable_fsdp_float8_all_gather", "fsdp_config"),
    excludes("ple_cpu_offload", "given(fsdp_config) or deepspeed"),
    needs("ple_cpu_offload", "(adapter == 'qlora' and load_in_4bit) or (adapter == 'lora' and load_in_8bit)"),
]
OPTIMIZERS = [
    excludes(
        "optimizer in ('muon', 'muon_8bit', 'polora', 'q_galore_adamw8bit') or 'flash_' in optimizer", "deepspeed"
    ),
    needs("optimizer == 'polora'", "adapter in ('lora', 'qlora')"),
    excludes(
        "optimizer == 'polora'",
        "tensor_parallel_size > 1 or lora_modules_to_save or unfrozen_parameters or peft_use_dora "
        "or lisa_step_interval or peft_trainable_token_indices or reward_model or process_reward_model "
        "or loraplus_lr_ratio or lr_groups or embedding_lr or embedding_lr_scale",
    ),
    excludes("optimizer == 'q_galore_adamw8bit'", "adapter"),
    excludes("optimizer in ('adamw_8bit', 'adamw_bnb_8bit')", "fsdp_config and fsdp_2"),
    excludes("optimizer in ('paged_adamw_8bit', 'adamw_8bit', 'adamw_bnb_8bit')", "tensor_parallel_size > 1"),
    excludes("optimizer in ('adamw_torch_4bit', 'ao_adamw_4bit', 'ao_adamw_fp8')", _EXPERTS, releases="axolotl 0.21.."),
]
CHECKPOINTING = [
    needs("activation_offloading or selective_checkpointing", "gradient_checkpointing"),
    excludes("unfrozen_parameters or selective_checkpointing", _REENTRANT),
    excludes(
        "selective_checkpointing",
        "(activation_offloading and activation_offloading != 'hidden_states') or 'offload' in gradient_checkpointing",
    ),
    excludes("torch_compile and torch_compile_regional", "gradient_checkpointing"),
    needs("given(torch_compile_options)", "torch_compile"),
    excludes("given(max_memory)", "given(gpu_memory_limit)"),
    excludes("'mpt' in model_name", "gradient_checkpointing"),
    ignored(
        "gradient_checkpointing_kwargs",
        when="given(gradient_checkpointing) and not gradient_checkpointing and not fsdp_config",
    ),
]
PARALLELISM = [
    excludes("deepspeed", "fsdp_config"),
    needs("deepcompile", "deepspeed"),
    needs("fp32_norms", "given(fsdp_config)"),
    needs("fp32_norms", "fsdp_version == 2 or fsdp_config.fsdp_version == 2", releases="axolotl ..0.19"),
    excludes("'falcon' in model_name", "fsdp", releases="axolotl ..0.19"),
    excludes("'falcon' in model_name", "fsdp_config", releases=_SINCE_FSDP1_WENT),
    refused(
        " or ".join(f"given(fsdp_config.{key})" for key in _FSDP1_KEYS),
        "only FSDP 1 has it",
        releases=_SINCE_FSDP1_WENT,
    ),
    refused("fsdp_version == 1 or fsdp_config.fsdp_version == 1", "only FSDP 2 is left", releases=_SINCE_FSDP1_WENT),
    needs("context_parallel.ulysses_size", "context_size % context_parallel.ulysses_size == 0"),
    needs("context_parallel.ring_size", "context_size % context_parallel.ring_size == 0"),
    needs("given(context_parallel.size) and context_parallel_size", "context_parallel.size == context_parallel_size"),
    needs("fsdp_config.cpu_offload_pin_memory == False", "fsdp_config.offload_params"),
    needs(
        "fsdp_config.auto_wrap_policy == 'SIZE_BASED_WRAP'",
        "given(fsdp_config.min_num_params)",
        releases="axolotl 0.19..",
    ),
    excludes("fsdp_config and fsdp_2 and rl in ('dpo', 'kto', 'orpo', 'ipo')", _QUANTIZED),
    excludes("context_size > 1", "attention == 'eager' and not use_glm_dsa_kernels", releases="axolotl 0.20.."),
    excludes("context_size > 1 and deepspeed", "rl or use_glm_dsa_kernels", releases="axolotl 0.21.."),
    excludes("context_size > 1 and use_glm_dsa_kernels", "sample_packing or batch_flattening"),
    excludes("tensor_parallel_size > 1", _EXPERTS),
    needs(_EXPERTS, "fsdp_config.state_dict_type == 'FULL_STATE_DICT'", releases="axolotl 0.21.."),
    needs("dp_shard_size > 1", "fsdp_config or fsdp"),
    by(
        "layout-not-devices",
        "The parallel sizes divide the devices.",
        multiple_of,
        "devices parallel_sizes",
        "parallel_sizes > 1",
    ),
    by(
        "heads-not-divided",
        "Tensor parallelism divides the heads.",
        divides,
        "tensor_parallel_size the_model.heads",
        "tensor_parallel_size > 1",
    ),
    by(
        "experts-not-divided",
        "Expert parallelism divides the experts.",
        divides,
        "expert_parallel_size the_model.experts",
        _EXPERTS,
    ),
    ignored("ring_attn_func heads_k_stride", releases="axolotl 0.20.."),
]
RULES = [*ADAPTERS, *QUANTIZATION, *OPTIMIZERS, *CHECKPOINTING, *PARALLELISM]
