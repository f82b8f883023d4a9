"""The rules of LLaMA-Factory's classes and of `get_train_args` and `get_infer_args`."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ...problems import Problem
from ...rules.checks import broken
from ...rules.rule import Rule, Rulebook, UnknownError, Value
from ...rules.vocabulary import among_choices, custom, excludes, ignored, needs, refused, requires
from ..tables.common_rules import product, replicas_of, within_learned_positions, within_trained_length
from ..tables.view import View
from ..trainer import arguments_rules
from ..trainer.fine_tuning.linked import zero_stage
from .system import mode_of

_LORA = "finetuning_type == 'lora'"
_QUANTIZED = "given(quantization_bit)"
_VLLM = "infer_backend == 'vllm'"
_VALIDATES = "val_size > 0.000001"


def _count(key: str) -> Callable[[View], Value]:
    """How many names a key lists, with commas or as a list."""

    def count(view: View) -> Value:
        listed = view.own(key)
        names = listed.value.split(",") if isinstance(listed.value, str) else listed.value
        return listed._replace(value=len(names) if isinstance(names, list) else None)

    return count


def _in_modes(rules: list[Rule], *modes: str) -> Iterator[Rule]:
    def limited(rule: Rule) -> Rule:
        return rule._replace(check=lambda view: rule.check(view) if mode_of(view.root) in modes else ())

    return map(limited, rules)


def _needs_megatron(view: View) -> Iterator[Problem]:
    if view.root.unknown == "passes":
        yield broken("its keys of Megatron's need USE_MCA=1 and mcore_adapter, and were not checked")


def _only_known_trackers(view: View) -> Iterator[Problem]:
    trackers = view.own("report_to")
    listed = trackers.value if isinstance(trackers.value, list) else [trackers.value or "none"]
    if view["stage"] == "ppo" and not {"wandb", "tensorboard", "trackio", "none"}.issuperset(listed):
        yield broken(
            f"{view.own('stage')} takes only wandb, tensorboard or trackio for {trackers}", view.own("stage"), trackers
        )


def _global_batch(view: View) -> Value:
    if mode_of(view.root) == "v1":
        return Value(view.own("global_batch_size").value or product(view, "micro_batch_size", "devices"))
    if mode_of(view.root) != "training" or view.root.unknown == "passes":
        raise UnknownError("the batch", "this file is not for LLaMA-Factory's usual trainer")
    return Value(product(view, "per_device_train_batch_size", "gradient_accumulation_steps") * replicas_of(view))


_CLASSES = [
    requires("model_name_or_path"),
    among_choices("template", users_add=True),
    needs(_VALIDATES, "dataset"),
    excludes(_VALIDATES, "eval_dataset"),
    excludes("given(interleave_probs)", "mix_strategy == 'concat'"),
    needs("given(interleave_probs) and dataset", "probabilities == datasets"),
    needs("given(interleave_probs) and eval_dataset", "probabilities == evaluation_datasets"),
    needs(f"streaming and {_VALIDATES}", "val_size >= 1"),
    excludes("streaming", "given(max_samples)"),
    excludes("mask_history", "train_on_prompt"),
    requires("image_max_pixels >= image_min_pixels", when="given(image_max_pixels) or given(image_min_pixels)"),
    requires("video_max_pixels >= video_min_pixels", when="given(video_max_pixels) or given(video_min_pixels)"),
    needs("given(export_quantization_bit)", "export_quantization_dataset"),
    needs("stage == 'ppo'", "reward_model"),
    needs("stage == 'ppo' and reward_model_type == 'lora'", _LORA),
    needs("stage == 'dpo' and dpo_label_smoothing > 0.000001", "pref_loss == 'sigmoid'"),
    excludes("use_llama_pro", "finetuning_type == 'full'"),
    excludes("use_galore or use_apollo or use_badam", _LORA),
    excludes("use_galore", "use_apollo or use_badam"),
    excludes("use_apollo", "use_badam"),
    excludes("pissa_init", "stage in ('ppo', 'kto') or (stage == 'dpo' and pref_loss not in ('orpo', 'simpo'))"),
    needs("given(loraplus_lr_ratio) or use_rslora or use_dora or pissa_init or adapter_name_or_path", _LORA),
    needs(_QUANTIZED, "finetuning_type in ('lora', 'oft')"),
    excludes(_QUANTIZED, "pissa_init or resize_vocab or (adapter_name_or_path and create_new_adapter) or adapters > 1"),
    needs(f"{_QUANTIZED} and quantization_method in ('bnb', 'bitsandbytes')", "quantization_bit in (4, 8)"),
    ignored("lora_rank lora_alpha lora_dropout lora_target create_new_adapter", unless=_LORA),
    ignored(
        "freeze_trainable_layers freeze_trainable_modules freeze_extra_modules", unless="finetuning_type == 'freeze'"
    ),
    ignored("galore_target galore_rank galore_scale galore_layerwise", unless="use_galore"),
    ignored("apollo_target apollo_rank apollo_scale apollo_layerwise", unless="use_apollo"),
    ignored("badam_mode badam_switch_mode badam_switch_interval", unless="use_badam"),
    ignored("pref_beta pref_loss pref_ftx simpo_gamma", unless="stage in ('dpo', 'kto')"),
    ignored("quantization_type double_quantization", unless="quantization_bit"),
]
_TRAINING = [
    *arguments_rules.RULES,
    needs("predict_with_generate or neat_packing or train_on_prompt or mask_history", "stage == 'sft'"),
    needs("do_predict and stage == 'sft'", "predict_with_generate"),
    excludes("stage in ('rm', 'ppo')", "load_best_model_at_end"),
    needs("stage == 'ppo'", "do_train"),
    excludes("stage == 'ppo'", "shift_attn or (reward_model_type == 'lora' and (use_kt or use_unsloth))"),
    custom("settings-conflict", "PPO reports to wandb, tensorboard or trackio.", _only_known_trackers, "report_to"),
    needs("streaming", "max_steps != -1"),
    needs("do_train", "dataset"),
    needs("do_eval or do_predict or predict_with_generate or eval_strategy != 'no'", f"eval_dataset or {_VALIDATES}"),
    excludes("predict_with_generate", "compute_accuracy"),
    excludes("do_train", "quantization_device_map == 'auto'"),
    excludes(
        "predict_with_generate or pissa_init or pure_bf16 or use_unsloth or use_kt", "deepspeed and zero_stage == 3"
    ),
    excludes("use_galore or use_apollo", "deepspeed"),
    excludes("(use_galore and galore_layerwise) or (use_apollo and apollo_layerwise)", "devices > 1"),
    excludes("use_badam and badam_mode == 'ratio'", "deepspeed or devices > 1"),
    needs("use_badam and (deepspeed or devices > 1)", "zero_stage == 3"),
    excludes("fp8", _QUANTIZED),
    refused("infer_backend != 'huggingface'", "that engine only serves"),
    custom(
        "not-supported", "Megatron's keys need its adapter.", _needs_megatron, "", level="warning", runs_always=True
    ),
    within_learned_positions("cutoff_len", "not rope_scaling"),
    within_trained_length("cutoff_len", "not rope_scaling"),
]
_SERVING = [
    needs(_VLLM, "stage == 'sft'"),
    excludes(_VLLM, f"{_QUANTIZED} or rope_scaling or adapters > 1"),
]

RULEBOOK = Rulebook(
    [
        *_in_modes(_CLASSES, "training", "inference", "evaluation"),
        *_in_modes(_TRAINING, "training"),
        *_in_modes(_SERVING, "inference"),
    ],
    {
        **arguments_rules.DERIVED,
        "adapters": _count("adapter_name_or_path"),
        "datasets": _count("dataset"),
        "evaluation_datasets": _count("eval_dataset"),
        "probabilities": _count("interleave_probs"),
        "zero_stage": zero_stage,
        "global_batch_size": _global_batch,
    },
)
