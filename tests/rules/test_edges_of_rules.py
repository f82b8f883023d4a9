"""Inputs at the edge of a rule, which its one pair of examples does not cover."""

import pytest
from rule_examples import problems_of, rule_of


def found(schema, values, **fields):
    problems = problems_of({"schema": schema, "set": values, **fields})
    return [(rule_of(problem), problem["severity"]) for problem in problems]


@pytest.mark.parametrize(("item", "shown"), [(None, "null"), (True, "true")])
def test_an_item_of_fsdp_that_is_no_text_gets_a_message(item, shown):
    warning, problem = problems_of({"schema": "trainer", "set": {"fsdp": [item]}})
    assert warning["code"] == "doubtful-value"
    assert rule_of(problem) == "trainer/fsdp-options-are-known"
    assert f'"{shown}" is not one of full_shard' in problem["message"]


def test_a_parallel_size_of_null_counts_as_one():
    sizes = {"parallelism_config_tp_size": 2, "parallelism_config_sp_size": None}
    values = {"distributed_type": "MULTI_GPU", "num_processes": 4, "parallelism_config": sizes}
    assert found("accelerate", values) == [("", "warning"), ("accelerate/parallel-sizes-match-processes", "error")]


@pytest.mark.parametrize(
    ("release", "rule"), [("4.57", "warmup-steps-override-ratio"), ("5.6", "warmup-ratio-overrides-steps")]
)
def test_the_release_decides_which_warmup_wins(release, rule):
    values = {"warmup_ratio": 0.1, "warmup_steps": 100}
    assert found("trainer", values, releases={"transformers": release}) == [(f"trainer/{rule}", "warning")]


def test_a_warmup_ratio_above_one_counts_steps_in_transformers_5():
    assert found("trainer", {"warmup_ratio": 10}, releases={"transformers": "5.6"}) == []


def test_clips_in_the_wrong_order_are_one_problem():
    values = {"vllm_importance_sampling_clip_min": 4.0, "vllm_importance_sampling_clip_max": 2.0}
    assert found("trainer", values) == [("trainer/sampling-clip-min-below-max", "error")]


def test_nvme_below_stage_3_needs_no_path():
    values = {"train_batch_size": "auto", "zero_optimization": {"stage": 2, "offload_optimizer": {"device": "nvme"}}}
    assert found("deepspeed", values) == [("deepspeed/optimizer-on-nvme-needs-zero-3", "warning")]
