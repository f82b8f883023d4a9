"""Axolotl's rules about FSDP, DeepSpeed and the sizes of its parallel axes."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import broken, divides, multiple_of
from ...rules.rule import from_source
from ...rules.vocabulary import by, custom, excludes, ignored, needs, refused
from ..tables.view import View
from .rule_terms import CONFIG, QUANTIZED, VALIDATION

_EXPERTS = "expert_parallel_size > 1"
_SINCE_FSDP1_WENT = "axolotl 0.20.."
_FSDP1_KEYS = ("sharding_strategy", "fsdp_sharding_strategy", "forward_prefetch", "fsdp_forward_prefetch")


def _no_fsdp1_keys(view: View) -> Iterator[Problem]:
    """Refuse the keys that Axolotl looks for by name. Its schema has none of them, so they are in no table."""
    for key in _FSDP1_KEYS:
        if view.is_given(f"fsdp_config.{key}"):
            value = view.own(f"fsdp_config.{key}")
            yield broken(f"{value}: only FSDP 1 has it", value)


RULES = [
    *from_source(
        f"{VALIDATION}: check_fsdp_deepspeed", {"deepspeed-excludes-fsdp": excludes("deepspeed", "fsdp_config")}
    ),
    *from_source(
        f"{VALIDATION}: check_deepcompile", {"deepcompile-needs-deepspeed": needs("deepcompile", "deepspeed")}
    ),
    *from_source(
        f"{CONFIG}: check_fp32_norms",
        {
            "fp32-norms-need-fsdp": needs("fp32_norms", "given(fsdp_config)"),
            # `in` also answers for a version that is not written, where `==` would have no answer.
            "fp32-norms-need-fsdp2": needs(
                "fp32_norms and given(fsdp_config) and not fsdp_2", "fsdp_version in (2,)", releases="axolotl ..0.19"
            ),
        },
    ),
    *from_source(
        f"{VALIDATION}: check_falcon_fsdp",
        {
            "falcon-excludes-fsdp-list": excludes("'falcon' in model_name", "fsdp", releases="axolotl ..0.19"),
            "falcon-excludes-fsdp-config": excludes(
                "'falcon' in model_name", "fsdp_config", releases=_SINCE_FSDP1_WENT
            ),
        },
    ),
    *from_source(
        f"{VALIDATION}: check_fsdp_version",
        {
            "fsdp1-keys-removed": custom(
                "not-supported",
                "`fsdp_config` has no `sharding_strategy` or `forward_prefetch`, which only FSDP 1 has.",
                _no_fsdp1_keys,
                "fsdp_config",
                releases=_SINCE_FSDP1_WENT,
            ),
            "fsdp1-removed": refused(
                "fsdp_version == 1 or fsdp_config.fsdp_version == 1", "only FSDP 2 is left", releases=_SINCE_FSDP1_WENT
            ),
        },
    ),
    *from_source(
        "axolotl/integrations/context_parallel/args.py: ContextParallelConfig._validate",
        {
            "ulysses-size-divides-context-parallel": needs(
                "context_parallel.ulysses_size", "context_size % context_parallel.ulysses_size == 0"
            ),
            "ring-size-divides-context-parallel": needs(
                "context_parallel.ring_size", "context_size % context_parallel.ring_size == 0"
            ),
        },
    ),
    *from_source(
        "axolotl/integrations/context_parallel/args.py: ContextParallelArgs.sync_context_parallel_size",
        {
            "context-parallel-sizes-agree": needs(
                "given(context_parallel.size) and context_parallel_size",
                "context_parallel.size == context_parallel_size",
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_fsdp2_cpu_offload_pin_memory",
        {
            "unpinned-memory-needs-offload-params": needs(
                "fsdp_config.cpu_offload_pin_memory == False", "fsdp_config.offload_params"
            )
        },
    ),
    *from_source(
        "axolotl/utils/schemas/fsdp.py: FSDPConfig.validate_size_based_wrap",
        {
            "size-based-wrap-needs-min-num-params": needs(
                "fsdp_config.auto_wrap_policy == 'SIZE_BASED_WRAP'", "given(fsdp_config.min_num_params)"
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_fsdp2_base_model_quant_rl",
        {
            "fsdp2-preference-rl-excludes-bnb": excludes(
                "fsdp_config and fsdp_2 and rl in ('dpo', 'kto', 'orpo', 'ipo')", QUANTIZED
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_context_parallel_size",
        {
            "context-parallel-excludes-eager": excludes(
                "context_size > 1", "attention == 'eager' and not use_glm_dsa_kernels"
            ),
            "glm-dsa-context-parallel-excludes-packing": excludes(
                "context_size > 1 and kernels_plugin and use_glm_dsa_kernels",
                "sample_packing or batch_flattening",
                releases="axolotl 0.20..",
            ),
        },
    ),
    *from_source(
        f"{VALIDATION}: check_context_parallel_deepspeed",
        {
            "deepspeed-context-parallel-conflicts": excludes(
                "context_size > 1 and deepspeed",
                "rl or (kernels_plugin and use_glm_dsa_kernels)",
                releases="axolotl 0.21..",
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_tensor_parallel_expert_parallel",
        {"tensor-parallel-excludes-expert-parallel": excludes("tensor_parallel_size > 1", _EXPERTS)},
    ),
    *from_source(
        "axolotl/integrations/expert_parallel/args.py: validate_expert_parallel_topology",
        {
            "expert-parallel-needs-full-state-dict": needs(
                _EXPERTS, "fsdp_config.state_dict_type == 'FULL_STATE_DICT'", releases="axolotl 0.21.."
            )
        },
    ),
    *from_source(
        "axolotl/utils/distributed.py: _get_parallel_config_kwargs",
        {"dp-shard-size-needs-fsdp": needs("dp_shard_size > 1", "fsdp_config or fsdp")},
    ),
    *from_source(
        "axolotl/utils/distributed.py: build_parallelism_config",
        {
            "parallel-sizes-divide-devices": by(
                "layout-not-devices",
                "The parallel sizes divide the devices.",
                multiple_of,
                "devices parallel_sizes",
                "parallel_sizes > 1",
            )
        },
    ),
    *from_source(
        "runcard: each device of a tensor-parallel group computes whole attention heads",
        {
            "tensor-parallel-divides-heads": by(
                "heads-not-divided",
                "Tensor parallelism divides the heads.",
                divides,
                "tensor_parallel_size the_model.heads",
                "tensor_parallel_size > 1",
            )
        },
    ),
    *from_source(
        "axolotl/integrations/expert_parallel/shard.py: shard_expert_weights",
        {
            "expert-parallel-divides-experts": by(
                "experts-not-divided",
                "Expert parallelism divides the experts.",
                divides,
                "expert_parallel_size the_model.experts",
                _EXPERTS,
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: validate_ring_attn_func",
        {"ring-attention-keys-ignored": ignored("ring_attn_func heads_k_stride", releases="axolotl 0.20..")},
    ),
]
