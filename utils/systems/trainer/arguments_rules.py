"""The rules of TrainingArguments, which LLaMA-Factory's files follow too."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem, printable
from ...rules.checks import broken
from ...rules.rule import Value
from ...rules.vocabulary import custom, excludes, ignored, needs, refused, requires
from ..tables.common_rules import large_rate
from ..tables.view import View

_MILLION = 1_000_000  # Ratios are compared in millionths, as Trainer does.
_FSDP_OPTIONS = (
    "full_shard",
    "shard_grad_op",
    "no_shard",
    "hybrid_shard",
    "hybrid_shard_zero2",
    "offload",
    "auto_wrap",
)
_BEST = "load_best_model_at_end and save_strategy != 'best'"


def _steps_between_evaluations(view: View) -> Value:
    return view.own("eval_steps") if view["eval_steps"] else view.own("logging_steps")


def _saves_when_it_evaluates(view: View) -> Iterator[Problem]:
    if not (view["load_best_model_at_end"] and view["save_strategy"] == view["eval_strategy"] == "steps"):
        return
    best, saves, evaluations = view.own("load_best_model_at_end"), view.own("save_steps"), view.value("evaluations")
    if not saves.value or not evaluations.value or saves.value % evaluations.value == 0:
        return
    are_ratios = saves.value < 1 and evaluations.value < 1
    if not are_ratios or saves.value * _MILLION % (evaluations.value * _MILLION):
        yield broken(f"{best} needs {saves} to be a multiple of {evaluations}", best, saves, evaluations)


def _known_fsdp_options(view: View) -> Iterator[Problem]:
    given = view.own("fsdp")
    words = given.value.split() if isinstance(given.value, str) else given.value
    for word in words if isinstance(words, list) else ():
        if word not in _FSDP_OPTIONS:
            yield broken(f'"{printable(str(word))}" is not one of {", ".join(_FSDP_OPTIONS)}', given)


DERIVED = {"evaluations": _steps_between_evaluations}
RULES = [
    excludes("fp16", "bf16"),
    excludes("fp16_full_eval", "bf16_full_eval"),
    needs("eval_strategy == 'steps' and not eval_steps", "logging_steps > 0"),
    needs("logging_strategy == 'steps'", "logging_steps != 0"),
    *(
        refused(
            f"{steps} > 1 and {steps} % 1 != 0 and {strategy} == 'steps'",
            "steps above 1 must be whole",
            "invalid-value",
        )
        for steps, strategy in [
            ("logging_steps", "logging_strategy"),
            ("eval_steps", "eval_strategy"),
            ("save_steps", "save_strategy"),
        ]
    ),
    needs(_BEST, "eval_strategy == save_strategy"),
    custom(
        "needs-setting",
        "With `load_best_model_at_end`, `save_steps` is a multiple of `eval_steps`.",
        _saves_when_it_evaluates,
        "load_best_model_at_end",
    ),
    needs("lr_scheduler_type in ('reduce_lr_on_plateau', 'greedy')", "eval_strategy != 'no'"),
    needs("given(dataloader_prefetch_factor)", "dataloader_num_workers > 0"),
    needs("dataloader_persistent_workers", "dataloader_num_workers > 0", "PyTorch's loader refuses it"),
    requires("warmup_steps >= 0", code="out-of-bounds", when="given(warmup_steps)"),
    requires("warmup_ratio >= 0 and warmup_ratio <= 1", code="out-of-bounds", when="given(warmup_ratio)"),
    custom("invalid-value", "Each word of `fsdp` is one of its options.", _known_fsdp_options, "fsdp"),
    excludes("'full_shard' in fsdp", "'shard_grad_op' in fsdp"),
    refused("fsdp == 'offload'", "add a strategy, such as full_shard", releases="transformers ..5.6"),
    excludes(
        "fsdp and fsdp_config.min_num_params > 0",
        "fsdp_config.transformer_layer_cls_to_wrap",
        releases="transformers ..5.6",
    ),
    excludes("fsdp", "deepspeed"),
    ignored("fsdp_config", unless="fsdp", releases="transformers 5.24.."),
    ignored("eval_steps", when="eval_strategy in ('no', 'epoch')"),
    ignored("save_steps", when="save_strategy in ('no', 'epoch')"),
    ignored("warmup_ratio", when="warmup_steps > 0"),
    ignored("warmup_steps warmup_ratio", when="lr_scheduler_type == 'constant'", why="write constant_with_warmup"),
    large_rate("learning_rate"),
]
