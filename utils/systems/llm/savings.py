"""The changes to an llm config that save memory, the least harmful first."""

from __future__ import annotations

from ..base import Ladder
from ..savings import shorter_sequences, smaller_micro_batches
from .config import LLMConfig, Training, splits_sequence

_MICRO_BATCH = "execution.micro_batch_size"
_SEQUENCE = "model.sequence_length"
_PREFILL_TOKENS = 2048


def savings_of(config: LLMConfig) -> list[Ladder]:
    if config.training is None:
        ladders = _while_serving(config)
    else:
        ladders = _while_training(config, config.training)
    ladders.append(shorter_sequences(_SEQUENCE, config.model.sequence_length))
    return [ladder for ladder in ladders if ladder]


def _while_serving(config: LLMConfig) -> list[Ladder]:
    serving, batch = config.serving, config.execution.micro_batch_size
    ladders: list[Ladder] = []
    prefill = serving.prefill_tokens if serving else None
    if (prefill or batch * config.model.sequence_length) > _PREFILL_TOKENS:
        ladders.append([{"serving.prefill_tokens": _PREFILL_TOKENS}])
    ladders.append(smaller_micro_batches(_MICRO_BATCH, batch))
    if serving is None or serving.cache_precision != "fp8":
        ladders.append([{"serving.cache_precision": "fp8"}])
    return ladders


def _while_training(config: LLMConfig, training: Training) -> list[Ladder]:
    run = config.execution
    ladders = [_micro_batches(config, training)]
    is_split = splits_sequence(run.sequence_parallel, run.tensor_parallel, trains_experts=bool(config.model.experts))
    can_split = config.model.sequence_length % (run.tensor_parallel * run.context_parallel) == 0
    if run.tensor_parallel > 1 and can_split and not is_split:
        ladders.append([{"execution.sequence_parallel": True}])
    ladders.append(_after("training.recomputation", training.recomputation, ["none", "selective", "full"]))
    ladders.append(_after("training.loss", training.loss or "plain", ["plain", "chunked", "fused"]))
    if run.data_parallel * run.context_parallel > 1:
        highest = 1 if run.pipeline_parallel > 1 else 3
        ladders.append([{"training.zero_stage": stage} for stage in range(training.zero_stage + 1, highest + 1)])
    if training.lora is None and training.optimizer.name != "sgd" and training.optimizer.state_precision != "int8":
        ladders.append([{"training.optimizer.state_precision": "int8"}])
    if training.lora and training.lora.base_bits != 4 and not config.model.quantization:
        ladders.append([{"training.lora.base_bits": 4}])
    return ladders


def _micro_batches(config: LLMConfig, training: Training) -> Ladder:
    """A null global batch would shrink with the micro-batch, so it is set to what it is now."""
    run = config.execution
    ladder = smaller_micro_batches(_MICRO_BATCH, run.micro_batch_size)
    if training.global_batch_size is not None:
        return ladder
    return [{**rung, "training.global_batch_size": run.micro_batch_size * run.data_parallel} for rung in ladder]


def _after(key: str, current: str, choices: list[str]) -> Ladder:
    return [{key: choice} for choice in choices[choices.index(current) + 1 :]]
