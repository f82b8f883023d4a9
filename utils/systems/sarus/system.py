"""Sarus LLM's three systems: their rules and their jobs."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence

from ...models.shape import shape_of
from ...planning.job import Job, Layout
from ...planning.training import Training
from ...problems import Problem, closest
from ...rules.checks import broken, needs, small
from ...rules.rule import Rule, Value
from ...schema.dialect import FOREIGN
from ..base import System
from ..bundled import signs_of
from ..other_names import other_names
from ..registry import register
from .config import MODELS, DPConfig, DPOConfig, FinetuningConfig, Run, SamplingConfig, TrainingRun

_ASSUMED_LENGTH = 2048
_PRIVACY = ["is_dp", "noise_multiplier", "l2_norm_clip"]
# It reads from the root, since both training systems share the section and each must report its own id.
_RATE = Rule(
    "large-rate",
    "The learning rate is below 1.",
    small,
    ["trainer.learning_rate.value"],
    "warning",
    source="runcard: a rate of 1 or more has nearly always lost the minus of its exponent",
)


def _is_private(is_dp: Value, *settings: Value) -> Iterator[Problem]:
    for setting in settings:
        if is_dp.value and setting.value == 0:
            yield broken("is 0, so this is not useful private training", setting)


class _Sarus(System):
    dialect = FOREIGN

    def assumed(self, config: Run, name: str) -> list[str]:
        if name in ("devices", "global_batch_size") and not os.environ.get("WORLD_SIZE", "").strip():
            return ["devices"]
        return []

    def overrides(self, config: Run, layout: Layout) -> dict[str, object]:
        return {"devices": layout.data}


def _replicated(config: Run, batch: int, sequence: int) -> Job:
    note = "LoRA and quantization are not modelled: every weight counts in full."
    shape = shape_of(MODELS[config.foundation_model_name])
    return Job(shape, Layout(data=config.devices or 1), ["data"], batch, sequence, notes=(note,))


class _Training(_Sarus):
    dialect = FOREIGN._replace(
        other_names=other_names(
            rate="trainer.learning_rate.value", dtype="deepspeed.dtype", micro_batch="deepspeed.physical_batch_size"
        )
    )
    rules: Sequence[Rule] = (_RATE,)

    def job(self, config: TrainingRun) -> Job:
        run = config.deepspeed
        job = _replicated(config, run.physical_batch_size, _ASSUMED_LENGTH)
        note = f"The file has no sequence length, so {_ASSUMED_LENGTH} is assumed. "
        note += "DPO's reference model is not counted."
        return job._replace(
            bytes=4 if "32" in run.dtype else 2,
            micro_batches=run.gradient_accumulation_steps,
            training=Training(zero_stage=run.zero_stage, recomputes=config.gradient_checkpointing),
            notes=(*job.notes, note),
        )


class _Finetune(_Training):
    name = "sarus-finetune"
    signs = signs_of(name)
    rules = (
        _RATE,
        Rule(
            "needs-setting",
            "Private training has a noise multiplier and a clipping norm.",
            needs,
            _PRIVACY,
            section=DPConfig,
            name="dp-needs-noise-and-clipping",
            source="runcard: DP-SGD is defined by its noise multiplier and its clipping norm",
        ),
        Rule(
            "no-privacy",
            "Private training has some noise and some gradient.",
            _is_private,
            _PRIVACY,
            "warning",
            DPConfig,
            source="runcard: no noise gives no privacy, and a clipping norm of 0 gives no gradient",
        ),
    )


class _DPO(_Training):
    name = "sarus-dpo"
    signs = signs_of(name)

    def recognise(self, keys: Collection[str]) -> float:
        """Only one key tells it from fine-tuning, so that key counts a little even when it is misspelt."""
        signs = super().recognise(keys)
        if closest("beta_dpo", keys):
            return signs + 0.5
        return signs


class _Sample(_Sarus):
    name = "sarus-sample"
    signs = signs_of(name)

    def job(self, config: SamplingConfig) -> Job:
        return _replicated(config, config.sampler.batch_size, config.sampler.max_length)


FINETUNE = register(_Finetune(FinetuningConfig))
DPO = register(_DPO(DPOConfig))
SAMPLE = register(_Sample(SamplingConfig))
