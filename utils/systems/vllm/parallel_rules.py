"""vLLM's rules about its parallel sizes, its nodes and its load balancing."""

from __future__ import annotations

from ...rules.rule import from_source
from ...rules.vocabulary import excludes, needs
from ..tables.common_rules import DEVICES_AGREE

_EXTERNAL = "data_parallel_external_lb or given(data_parallel_rank)"


RULES = [
    *from_source(
        "vllm/engine/arg_utils.py: EngineArgs.create_engine_config",
        {
            "headless-excludes-hybrid-lb": excludes("headless", "data_parallel_hybrid_lb"),
            "hybrid-lb-excludes-external-lb": excludes("data_parallel_hybrid_lb", _EXTERNAL),
            "hybrid-lb-needs-local-size": needs(
                "data_parallel_hybrid_lb", "given(data_parallel_size_local) or nnodes > 1"
            ),
            "external-lb-needs-rank": needs("data_parallel_external_lb and nnodes == 1", "given(data_parallel_rank)"),
            "external-lb-has-one-local-replica": needs(_EXTERNAL, "data_parallel_size_local in (None, 1)"),
            "fault-tolerance-needs-external-lb": needs("enable_fault_tolerance", _EXTERNAL),
            "nnodes-needs-mp-backend": needs(
                "nnodes > 1", "data_parallel_backend == 'mp' and distributed_executor_backend != 'ray'"
            ),
            "nnodes-divides-devices": needs("nnodes > 1", "devices % nnodes == 0", code="layout-not-devices"),
            "node-rank-below-nnodes": needs("nnodes > 1", "node_rank < nnodes"),
        },
    ),
    *from_source(
        "vllm/config/parallel.py: ParallelConfig._validate_parallel_config",
        {
            "external-lb-needs-data-parallel": needs(_EXTERNAL, "data_parallel_size > 1"),
            "data-parallel-local-within-size": needs(
                "given(data_parallel_size_local)", "data_parallel_size_local <= data_parallel_size"
            ),
            "eplb-needs-expert-parallel": needs("enable_eplb", "enable_expert_parallel"),
            "eplb-needs-several-devices": needs(
                "enable_eplb", "tensor_parallel_size * prefill_context_parallel_size * data_parallel_size > 1"
            ),
            "redundant-or-elastic-experts-need-eplb": needs(
                "eplb_config.num_redundant_experts or enable_elastic_ep", "enable_eplb"
            ),
            "decode-context-divides-tensor-parallel": needs(
                "decode_context_parallel_size > 1 and prefill_context_parallel_size == 1",
                "tensor_parallel_size % decode_context_parallel_size == 0",
            ),
            "decode-context-fits-prefill-context": needs(
                "decode_context_parallel_size > 1 and prefill_context_parallel_size > 1",
                "decode_context_parallel_size == prefill_context_parallel_size "
                "or decode_context_parallel_size == tensor_parallel_size * prefill_context_parallel_size",
            ),
            "numa-lists-need-numa-bind": excludes("numa_bind_nodes or numa_bind_cpus", "binds_numa == False"),
        },
    ),
    *from_source(
        "runcard: --devices is compared with the product of the parallel sizes", {"devices-match-layout": DEVICES_AGREE}
    ),
    *from_source(
        "vllm/config/parallel.py: ParallelConfig.__post_init__",
        {
            "data-parallel-rank-below-size": needs(
                "given(data_parallel_rank)", "data_parallel_rank < data_parallel_size"
            ),
            "elastic-ep-excludes-pipeline-and-hybrid-lb": excludes(
                "enable_elastic_ep", "pipeline_parallel_size > 1 or data_parallel_hybrid_lb"
            ),
            "elastic-ep-max-covers-data-parallel": needs(
                "given(elastic_ep_max_dp_size) and enable_elastic_ep", "elastic_ep_max_dp_size >= data_parallel_size"
            ),
        },
    ),
    *from_source(
        "vllm/config/parallel.py: ParallelConfig._verify_args",
        {
            "all-reduce-overlap-needs-only-tensor-parallel": needs(
                "dbo_schedule == 'all-reduce-overlap'",
                "tensor_parallel_size > 1 and data_parallel_size == 1 and not enable_expert_parallel",
            ),
            "nsight-needs-ray": needs("ray_workers_use_nsight", "distributed_executor_backend == 'ray'"),
        },
    ),
    *from_source(
        "vllm/config/vllm.py: VllmConfig.__post_init__",
        {
            "moonep-excludes-quantization-and-eplb": excludes(
                "all2all_backend == 'moonep'", "quantization or enable_eplb or expert_placement_strategy != 'linear'"
            )
        },
    ),
]
