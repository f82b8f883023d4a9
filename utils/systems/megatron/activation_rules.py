"""Megatron's rules about recomputation, offloading and CUDA graphs."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem, did_you_mean, printable
from ...rules.checks import broken
from ...rules.conditions import Condition
from ...rules.rule import Rule, from_source
from ...rules.vocabulary import custom, excludes, ignored, needs, refused
from ..tables.view import View
from .derived import GROUPED_GEMM, PIPELINE, TENSOR
from .rule_sources import ARGS_AND_CONFIG, TRANSFORMER_CONFIG, VALIDATE_ARGS

_SELECTIVE = "recomputation == 'selective'"
_FINE = "fine_grained_activation_offloading"
_RECOMPUTED = (
    "core_attn moe_act layernorm mla_up_proj mlp moe shared_experts gdn gdn_norm_out gdp_in_proj gdp_qkv mhc "
    "shortcut_pre_mlp_layernorm residual_stream dsa_simple_routing dsa_indexer_k dsa_selected_scores"
)
_OFFLOADED = (
    "core_attn attn_proj expert_fc1 fused_group_mlp moe_act attn_norm mlp_norm qkv_linear gdp_qkv shortcut_post_norm"
)
_GRAPHED = "attn mlp moe moe_router moe_preprocess mamba full full_iteration full_iteration_inference"


def names_modules(key: str, modules: str, when: str = "True") -> Rule:
    """Return the rule that each item of a list flag is one of the words in `modules`."""

    def check(view: View) -> Iterator[Problem]:
        given = view.own(key)
        if not given.value or not Condition(when, view).holds:
            return
        for name in given.value:
            if name not in modules.split():
                yield broken(f'"{printable(name)}" is no module{did_you_mean(name, modules.split())}', given)

    return custom("invalid-value", f"`{key}` names modules that Megatron has.", check, key)


RECOMPUTATION = [
    *from_source(
        VALIDATE_ARGS,
        {"checkpoint-activations-is-replaced": refused("checkpoint_activations", "write --recompute-granularity full")},
    ),
    *from_source(
        TRANSFORMER_CONFIG,
        {
            "full-recompute-requirements": needs(
                "recomputation == 'full'",
                "recompute_method and given(recompute_num_layers) and not moe_layer_recompute",
            ),
            "recompute-modules-ignored-unless-selective": ignored(
                "recompute_modules", unless=f"{_SELECTIVE} or moe_layer_recompute"
            ),
            "recompute-modules-are-known": names_modules("recompute_modules", _RECOMPUTED, when=_SELECTIVE),
            "recompute-moe-act-needs-grouped-gemm": needs(
                f"'moe_act' in recompute_modules and {_SELECTIVE}", GROUPED_GEMM
            ),
            "recompute-mla-up-proj-needs-mla": needs(
                f"'mla_up_proj' in recompute_modules and {_SELECTIVE}", "multi_latent_attention"
            ),
            "recompute-mhc-needs-mhc": needs(f"'mhc' in recompute_modules and {_SELECTIVE}", "enable_mhc_connections"),
            "recompute-shared-experts-excludes-overlap": excludes(
                f"'shared_experts' in recompute_modules and {_SELECTIVE}",
                "moe_shared_expert_overlap and moe_shared_expert_intermediate_size",
            ),
            "recompute-modules-exclude-delayed-scaling": excludes(
                f"('moe_act' in recompute_modules or 'layernorm' in recompute_modules) and {_SELECTIVE}",
                "fp8_format and fp8_recipe == 'delayed'",
            ),
            "recompute-residual-stream-requirements": needs(
                "'residual_stream' in recompute_modules", f"{_SELECTIVE} and wide_residual"
            ),
            "residual-stream-layers-need-recompute": needs(
                "given(residual_stream_recompute_num_layers)", "'residual_stream' in recompute_modules"
            ),
            "recompute-shortcut-norm-needs-shortcut": needs(
                "'shortcut_pre_mlp_layernorm' in recompute_modules", "moe_shortcut_connection"
            ),
        },
    ),
    *from_source(
        ARGS_AND_CONFIG,
        {
            "selective-recompute-excludes-method": excludes(
                _SELECTIVE, "recompute_method or given(recompute_num_layers)"
            ),
            "distribute-saved-activations-requirements": needs(
                "distribute_saved_activations", f"{TENSOR} > 1 and recomputation == 'full' and not sequence_parallel"
            ),
        },
    ),
    *from_source(
        "megatron/core/transformer/transformer_block.py: TransformerBlock.forward",
        {
            "recompute-method-ignored-without-granularity": ignored(
                "recompute_method recompute_num_layers", unless="recomputation"
            )
        },
    ),
]
OFFLOADING = [
    *from_source(
        TRANSFORMER_CONFIG,
        {
            "cpu-offloading-conflicts": excludes(
                "cpu_offloading_num_layers > 0",
                f"{PIPELINE} > 1 or recomputation or {_FINE} or graphs in ('local', 'transformer_engine')",
            ),
            "cpu-offloading-leaves-a-layer": needs(
                "cpu_offloading_num_layers > 0", "cpu_offloading_num_layers < layers"
            ),
            "offload-modules-are-known": names_modules("offload_modules", _OFFLOADED, when=_FINE),
            "offload-attn-proj-needs-core-attn": needs(
                f"'attn_proj' in offload_modules and {_FINE}", "'core_attn' in offload_modules"
            ),
            "offloading-buffer-needs-fine-grained": needs("fine_grained_offloading_buffer_size_gib", _FINE),
            "offload-fraction-is-in-range": needs(
                _FINE, "activation_offload_fraction >= 0 and activation_offload_fraction <= 1"
            ),
        },
    ),
    *from_source(
        ARGS_AND_CONFIG,
        {
            "fine-grained-offloading-requirements": needs(
                _FINE, "offload_modules and transformer_impl == 'transformer_engine'"
            )
        },
    ),
    *from_source(
        "megatron/core/transformer/attention.py: Attention.__init__",
        {"offload-modules-ignored-unless-fine-grained": ignored("offload_modules", unless=_FINE)},
    ),
]
GRAPHS = [
    *from_source(
        VALIDATE_ARGS,
        {
            "enable-cuda-graph-excludes-external": excludes("enable_cuda_graph", "external_cuda_graph"),
            "cuda-graph-switches-exclude-impl": needs(
                "enable_cuda_graph or external_cuda_graph", "cuda_graph_impl == 'none'"
            ),
            "cuda-graph-scope-excludes-modules": excludes("given(cuda_graph_scope)", "cuda_graph_modules"),
            "full-iteration-graph-excludes-modules": excludes(
                "graphs == 'full_iteration'",
                "graph_modules and 'full' not in graph_modules and 'full_iteration' not in graph_modules",
            ),
            "full-iteration-graph-needs-no-nan-check": needs(
                "graphs == 'full_iteration' and (not fp16 or loss_scale)",  # Dynamic loss scaling turns the check off.
                "no_check_for_nan_in_loss_and_grad",
                releases="megatron ..0.18",
            ),
            "inference-graph-scope-needs-local-graphs": needs(
                "inference_cuda_graph_scope in ('layer', 'block')", "graphs == 'local'"
            ),
            "local-graphs-need-inference-graph-scope": excludes(
                "inference_cuda_graph_scope == 'none'", "graphs == 'local'"
            ),
            "local-graphs-need-inference-graphs": needs(
                "inference_dynamic_batching_num_cuda_graphs == 0", "graphs != 'local'"
            ),
        },
    ),
    *from_source(
        "megatron/training/arguments.py: _parse_cuda_graph_modules_arg",
        {
            "cuda-graph-modules-are-known": names_modules("cuda_graph_modules", _GRAPHED),
            "cuda-graph-scope-is-known": names_modules("cuda_graph_scope", _GRAPHED),
        },
    ),
    *from_source(
        TRANSFORMER_CONFIG,
        {
            "full-recompute-excludes-layer-graphs": excludes(
                "recomputation == 'full' and 'full_iteration' not in graph_modules",
                "graphs in ('local', 'transformer_engine')",
            ),
            "moe-graph-modules-need-experts": needs(
                "('moe' in graph_modules or 'moe_router' in graph_modules) and graphs != 'none'",
                "num_experts or use_checkpoint_args",
            ),
            "moe-preprocess-graph-needs-router-graph": needs(
                "'moe_preprocess' in graph_modules and graphs == 'transformer_engine'", "'moe_router' in graph_modules"
            ),
            "graphed-attention-recompute-needs-no-dropout": needs(
                f"{_SELECTIVE} and not recompute_modules and graphs != 'none' and (not graph_modules "
                "or 'attn' in graph_modules)",
                "attention_dropout == 0",
            ),
        },
    ),
]
RULES = [*RECOMPUTATION, *OFFLOADING, *GRAPHS]
