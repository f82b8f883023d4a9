"""Megatron's rules about the number of devices and the batch that they share."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import multiple_of
from ...rules.rule import Value, from_source
from ...rules.vocabulary import by, excludes, needs, refused, requires
from .derived import CONTEXT, PIPELINE, TENSOR
from .rule_sources import VALIDATE_ARGS
from .shape_rules import required_flag

_EXPERT = "expert_model_parallel_size"


def _devices_divide(whole: Value, *factors: Value) -> Iterator[Problem]:
    """The message leaves out the parallel sizes that are 1."""
    return multiple_of(whole, *[factor for factor in factors if factor.value > 1] or factors[:1])


RULES = [
    *from_source(
        VALIDATE_ARGS,
        {
            "micro-batch-size-is-set": required_flag("micro_batch_size"),
            "batch-size-is-replaced": refused("given(batch_size)", "write --micro-batch-size"),
            "model-parallel-divides-devices": by(
                "layout-not-devices",
                "The number of devices is a multiple of those that hold one copy of the model.",
                _devices_divide,
                f"devices weight_shards {PIPELINE} {CONTEXT}",
                f"{TENSOR} > 1 or {PIPELINE} > 1 or {CONTEXT} > 1 or weight_shards > 1",
            ),
            "micro-batches-divide-eval-batch": needs(
                "given(eval_global_batch_size) and not eval_micro_batch_size",
                "eval_global_batch_size % (micro_batch_size * replicas) == 0",
                code="batch-not-divided",
            ),
            "eval-micro-batches-divide-eval-batch": needs(
                "given(eval_global_batch_size) and eval_micro_batch_size",
                "eval_global_batch_size % (eval_micro_batch_size * replicas) == 0",
                code="batch-not-divided",
            ),
            "eval-micro-batches-divide-global-batch": needs(
                "given(eval_micro_batch_size) and not eval_global_batch_size",
                "global_batch_size % (eval_micro_batch_size * replicas) == 0",
                code="batch-not-divided",
            ),
            "batch-schedule-excludes-global-batch": excludes(
                "given(step_batch_size_schedule)", "given(global_batch_size)"
            ),
        },
    ),
    *from_source(
        "megatron/core/parallel_state.py: initialize_model_parallel",
        {
            "expert-layout-divides-devices": by(
                "layout-not-devices",
                "The number of devices is a multiple of those that hold one copy of the experts.",
                _devices_divide,
                f"devices expert_tensor {_EXPERT} {PIPELINE}",
                f"({_EXPERT} > 1 or given(expert_tensor_parallel_size)) and devices % devices_of_a_copy == 0",
            )
        },
    ),
    *from_source(
        f"{VALIDATE_ARGS}; megatron/core/num_microbatches_calculator.py: ConstantNumMicroBatchesCalculator.__init__",
        {
            "micro-batch-divides-global-batch": by(
                "batch-not-divided",
                "The micro-batch size divides the global batch size.",
                multiple_of,
                "global_batch_size_flag micro_batch_size",
                "given(global_batch_size)",
            ),
            "data-parallel-divides-global-batch": by(
                "batch-not-divided",
                "The micro-batch size times the data-parallel size divides the global batch size.",
                multiple_of,
                "global_batch_size_flag micro_batch_size replicas",
                "global_batch_size_flag % micro_batch_size == 0 and not decrease_batch_size_if_needed",
            ),
        },
    ),
    *from_source(
        "megatron/core/pipeline_parallel/schedules.py: forward_backward_pipelining_with_interleaving",
        {
            "virtual-stages-need-enough-micro-batches": requires(
                f"global_batch_size >= micro_batch_size * replicas * {PIPELINE}",
                "virtual stages need a micro-batch for each stage",
                "batch-not-divided",
                when="virtual_stages > 1 and given(global_batch_size) "
                "and not microbatch_group_size_per_virtual_pipeline_stage",
            )
        },
    ),
]
