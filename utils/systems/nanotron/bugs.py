"""Configs that nanotron means to run, and dies of at commit 2411b02. Another commit or a fork may run them."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import broken
from ...rules.rule import Rule, Value
from . import sources
from .data import NanosetDatasetsArgs
from .trainer_rules import MODEL, RESUME

_LLAMA, _QWEN = f"{MODEL}.is_llama_config", f"{MODEL}.is_qwen2_config"
_LEAST_RANDOM_TOKENS = 10  # Its random data starts with two documents of this many tokens in all.


def _bug(what: str, where: str, *values: Value, advice: str = "") -> Problem:
    message = f"nanotron at 2411b02 dies of {what}, by a bug at {where}"
    if advice:
        message += f"; {advice}"
    return broken(message, *values)


def _sharded_accumulation(stage: Value, in_float32: Value, data: Value) -> Iterator[Problem]:
    if stage.value and in_float32.value and data.value > 1:
        what = f"{stage} with {in_float32} and {data}"
        yield _bug(what, "gradient_accumulator.py:355", stage, in_float32, data, advice="use stage 0")


def _several_stages(stages: Value, resume: Value, keeps_progress: Value) -> Iterator[Problem]:
    starts_later = any(stage.start_training_step > 1 for stage in stages.value or ())
    if starts_later and len(stages.value) > 1 and (resume.value is None or not keeps_progress.value):
        second = Value(None, f"{stages.key}.1.name")
        advice = "add each stage when you resume at its first step"
        yield _bug(f"a second data stage, {second}, in a fresh run", "trainer.py:508", second, advice=advice)


def _passive_log(level: Value, others_level: Value, *axes: Value) -> Iterator[Problem]:
    has_other_ranks = any(axis.value > 1 for axis in axes)
    for setting in (level, others_level) if has_other_ranks else (level,):
        if setting.value == "passive":
            yield _bug(str(setting), "logging/base.py:394", setting)


def _unpacked(packs: Value) -> Iterator[Problem]:
    if packs.value is False:
        yield _bug(str(packs), "qwen.py:210", packs)


def _decay_exceptions(patterns: Value, tied: Value) -> Iterator[Problem]:
    if patterns.value and tied.value is False:
        yield _bug(f"{patterns} without {tied}", "helpers.py:219", patterns, tied)


def _random_tokens(stages: Value, sequence: Value, kernel: Value, context: Value, qwen: Value) -> Iterator[Problem]:
    if qwen.value is None or sequence.value is None or not stages.value or stages.value[-1].data.dataset:
        return
    if sequence.value < _LEAST_RANDOM_TOKENS:
        yield _bug(f"random tokens with {sequence} below {_LEAST_RANDOM_TOKENS}", "dataloader.py:148", sequence)
    if kernel.value == "llama3_ring_attention" and context.value > 1:
        yield _bug(f"random tokens with {kernel} and {context}", "qwen.py:776", kernel, context)


def _first_weights(deviation: Value, mup: Value, resume: Value, llama: Value, qwen: Value) -> Iterator[Problem]:
    if resume.value is None and deviation.value is not None and llama.value is not None:
        advice = "is_qwen2_config gives the same model"
        yield _bug(f"a Llama that starts from {deviation}", "llama.py:1095", deviation, advice=advice)
    if resume.value is None and mup.value and qwen.value is not None:
        yield _bug(f"a Qwen2 that starts from {mup}", "parametrization.py:30", mup)


def _pipeline(stages: Value, llama: Value, qwen: Value) -> Iterator[Problem]:
    if stages.value > 1 and llama.value is not None:
        yield _bug(f"any pipeline, here {stages}", "trainer.py:781", stages)
    if stages.value > 1 and qwen.value is not None:
        yield _bug(f"any pipeline, here {stages}", "qwen.py:766", stages)


def _raw_text(stages: Value) -> Iterator[Problem]:
    dataset = stages.value[-1].data.dataset if stages.value else None
    if dataset and not isinstance(dataset, NanosetDatasetsArgs):
        name = Value(None, f"{stages.key}.{len(stages.value) - 1}.data.dataset.hf_dataset_or_datasets")
        yield _bug(f"any dataset of raw text, here {name}", "run_train.py:163", name)


def _other_models(starcoder: Value, minicpm: Value) -> Iterator[Problem]:
    model = Value(None, MODEL)
    if starcoder.value is not None:
        yield _bug("loading a Starcoder2", "config.py:540", model)
    if minicpm.value is not None:
        yield _bug("loading a MiniCPM, which it takes for a Qwen2", "config.py:322", model)


_AXES = [f"parallelism.{key}" for key in ("dp", "tp", "pp", "context_parallel_size")]
_SETTINGS = [
    Rule(
        "bug-zero-accumulation",
        "ZeRO over several replicas does not accumulate in 32 bits.",
        _sharded_accumulation,
        ["optimizer.zero_stage", "optimizer.accumulate_grad_in_fp32", "parallelism.dp"],
        source="nanotron/optim/gradient_accumulator.py: get_fp32_accum_hook",
    ),
    Rule(
        "bug-data-stages",
        "A fresh run has one data stage.",
        _several_stages,
        ["data_stages", RESUME, "checkpoints.load_lr_scheduler"],
        source="nanotron/trainer.py: DistributedTrainer._update_dataloader_based_on_training_stages",
    ),
    Rule(
        "bug-setting",
        "No log level is passive.",
        _passive_log,
        ["logging.log_level", "logging.log_level_replica", *_AXES],
        name="bug-passive-log-level",
        source="nanotron/logging/base.py: set_logger_verbosity_format",
    ),
    Rule(
        "bug-setting",
        "Qwen2 packs its queries, keys and values.",
        _unpacked,
        [f"{MODEL}._use_qkv_packed"],
        name="bug-unpacked-qkv",
        source=sources.QWEN_ATTENTION,
    ),
    Rule(
        "bug-setting",
        "Exceptions from weight decay go with tied embeddings.",
        _decay_exceptions,
        ["optimizer.weight_decay_exclude_named_params", f"{MODEL}.tie_word_embeddings"],
        name="bug-weight-decay-exclusions",
        source=sources.WEIGHT_DECAY,
    ),
    Rule(
        "bug-random-tokens",
        "Random tokens for Qwen2 come at least 10 to a sample, and not over a ring.",
        _random_tokens,
        ["data_stages", "tokens.sequence_length", f"{MODEL}._attn_implementation", _AXES[-1], _QWEN],
        source="nanotron/data/dataloader.py: dummy_infinite_data_generator",
    ),
]
# These meet whole kinds of run, so they are only said where a job is checked or started.
_KINDS_OF_RUN = [
    Rule(
        "bug-first-weights",
        "A new Llama starts from muP, and a new Qwen2 from a deviation.",
        _first_weights,
        ["model.init_method.std", "model.init_method.use_mup", RESUME, _LLAMA, _QWEN],
        source="nanotron/models/llama.py: LlamaForTraining.init_model_randomly",
    ),
    Rule(
        "bug-pipeline",
        "There is no pipeline.",
        _pipeline,
        ["parallelism.pp", _LLAMA, _QWEN],
        source=sources.QWEN_FORWARD,
    ),
    Rule(
        "bug-raw-text",
        "The data is tokenized beforehand, or random.",
        _raw_text,
        ["data_stages"],
        source=sources.DATA_LOADER,
    ),
    Rule(
        "bug-model",
        "The model is neither Starcoder2 nor MiniCPM.",
        _other_models,
        [f"{MODEL}.is_starcoder2_config", f"{MODEL}.scale_emb"],
        source="nanotron/config/config.py: ModelArgs.__post_init__",
    ),
]
BUG_RULES = [
    *(rule._replace(level="warning") for rule in _SETTINGS),
    *(rule._replace(level="caution") for rule in _KINDS_OF_RUN),
]
