"""nanotron's rules. Those written here are its assertions about a config; the others are gathered from beside it."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import HeadSplit, at_most, broken, divides, equals, first_set, multiple_of, needs, sequence_split
from ...rules.rule import Rule, Value
from .bugs import BUG_RULES
from .data import NanosetDatasetsArgs, nanosets
from .evaluation import LightEvalConfig
from .models import Decoder, LlamaConfig, MiniCPMConfig, MoEConfig, Qwen2Config, Starcoder2Config
from .schedule_rules import SCHEDULE_RULES
from .trainer_rules import TRAINER_RULES
from .training import OptimizerArgs

_MODEL = "model.model_config"
_TENSOR = "parallelism.tp"
_EXPERT = "parallelism.expert_parallel_size"
_EXPERTS = f"{_MODEL}.moe_config.num_experts"
_HEADS = [f"{_MODEL}.{key}" for key in ("num_attention_heads", "num_key_value_heads", "num_kv_heads", "grouped_query")]
_WIDTH = ["hidden_size", "num_attention_heads"]
_SEQUENCE = ["tokens.sequence_length", "parallelism.context_parallel_size", f"{_MODEL}._attn_implementation"]
# Qwen2's settings that only some attention kernels have.
_KERNELS = {
    "sliding_window_size": ("flex_attention", "flash_attention_2", "llama3_ring_attention"),
    "flex_attention_mask": ("flex_attention",),
    "ring_attn_heads_k_stride": ("llama3_ring_attention",),
}


def is_ring(kernel: str | None) -> bool:
    """Other kernels attend within one device's chunk of the sequence only."""
    return "ring" in (kernel or "")


def _vocabulary(size: Value) -> Iterator[Problem]:
    if size.value < 1 and size.value != -1:
        yield broken("must be at least 1, or -1 to take it from the dataset", size)


def _llama_bias(bias: Value) -> Iterator[Problem]:
    if bias.value:
        yield broken("nanotron's Llama ignores this; its Qwen2 has the biases", bias)


def _kernel_has(kernel: Value, *settings: Value) -> Iterator[Problem]:
    for setting in settings:
        if setting.value is not None and kernel.value not in _KERNELS[setting.key]:
            yield broken(f"{setting} needs {kernel} to be {' or '.join(_KERNELS[setting.key])}", setting, kernel)


def _ring_stride(kernel: Value, stride: Value) -> Iterator[Problem]:
    if kernel.value == "llama3_ring_attention":
        yield from needs(kernel, stride)


def _grouped_query(grouped: Value, kv_heads: Value, multi: Value) -> Iterator[Problem]:
    if grouped.value and (multi.value or kv_heads.value is None):
        yield broken(f"{grouped} needs {kv_heads} to be set and {multi} to be false", grouped, kv_heads, multi)


def _zero_stage(stage: Value) -> Iterator[Problem]:
    if stage.value > 1:
        yield broken("nanotron has ZeRO stage 1 only, and runs this as 1", stage)


def _one_for_each_folder(folders: Value, weights: Value, read_paths: Value) -> Iterator[Problem]:
    if isinstance(folders.value, str):  # Then nanotron sets the weights itself.
        number, lists = 1, [read_paths]
    else:
        number, lists = len(folders.value), [weights, read_paths]
    for listed in lists:
        if listed.value is not None and len(listed.value) != number:
            yield broken(f"{listed} must be a list with one entry for each of {folders}", listed, folders)


def _heads(heads: Value, kv_heads: Value, starcoder_kv_heads: Value, grouped: Value) -> tuple[Value, Value]:
    return heads, first_set(starcoder_kv_heads if grouped.value else kv_heads, heads)


def _groups(*values: Value) -> Iterator[Problem]:
    heads, kv_heads = _heads(*values)
    return divides(kv_heads, heads)


def _split(tensor: Value, *values: Value) -> HeadSplit:
    return HeadSplit(*_heads(*values), tensor, repeats_kv=False)


def _mlp(width: Value, experts: Value, tensor: Value, *heads: Value) -> Iterator[Problem]:
    """Only once the heads divide, since tp has to change otherwise."""
    split = _split(tensor, *heads)
    if experts.value is None and not [*_groups(*heads), *split.of_heads(), *split.of_kv_heads()]:
        yield from divides(tensor, width)


def _ring_sequence(sequence: Value, context: Value, kernel: Value) -> Iterator[Problem]:
    if is_ring(kernel.value):
        yield from sequence_split(sequence, context)


def _other_sequence(sequence: Value, context: Value, kernel: Value) -> Iterator[Problem]:
    if not is_ring(kernel.value):
        yield from sequence_split(sequence, context)


def _fills_pipeline(micro_batches: Value, stages: Value, engine: Value) -> Iterator[Problem]:
    """The 1F1B schedule starts with one forward pass for each stage but the last."""
    least = stages.value - 1
    if engine.value == "1f1b" and micro_batches.value is not None and micro_batches.value < least:
        message = f"{micro_batches} must be at least {stages} - 1 for the 1f1b schedule; try {least}"
        yield broken(message, micro_batches, stages)


def _first_stage(stages: Value) -> Iterator[Problem]:
    if stages.value is not None and not any(stage.start_training_step == 1 for stage in stages.value):
        if stages.value:
            key = f"{stages.key}.0.start_training_step"
        else:
            key = stages.key
        yield broken("one of the stages must have start_training_step: 1", Value(None, key))


def _distinct_stages(stages: Value) -> Iterator[Problem]:
    for name in ("name", "start_training_step"):
        first_with: dict[object, Value] = {}
        for index, stage in enumerate(stages.value or ()):
            own = Value(getattr(stage, name), f"{stages.key}.{index}.{name}")
            first = first_with.setdefault(own.value, own)
            if first is not own:
                yield broken(f"{own} must differ from {first}", own, first)


def _same_tokenizer(stages: Value, vocabulary: Value, tokenizer: Value) -> Iterator[Problem]:
    for path, dataset in nanosets(stages.value).items():
        if dataset.tokenizer_name is None:  # Then nanotron reads both from the dataset's files.
            continue
        if vocabulary.value not in (-1, None):
            yield from equals(vocabulary, Value(dataset.vocab_size, f"{path}.vocab_size"))
        if tokenizer.value:
            name = Value(tokenizer.value.tokenizer_name_or_path, f"{tokenizer.key}.tokenizer_name_or_path")
            yield from equals(name, Value(dataset.tokenizer_name, f"{path}.tokenizer_name"))


def _evaluations(evaluations: Value, checkpoints: Value, upload: Value) -> Iterator[Problem]:
    if upload.value and evaluations.value and (checkpoints.value or 0) > 0:
        yield from multiple_of(evaluations, checkpoints)


def _profiled_steps(train_steps: Value, section: Value) -> Iterator[Problem]:
    profiler = section.value
    if train_steps.value is None or profiler is None or profiler.profiler_export_path is None:
        return
    steps = profiler.skip_first + profiler.repeat * (profiler.wait + profiler.warmup + profiler.active)
    if train_steps.value < steps:
        yield broken(f"{train_steps} must be at least the {steps} that {section} takes", train_steps, section)


_RULES = [
    Rule("out-of-bounds", "The vocabulary is positive, or -1.", _vocabulary, ["vocab_size"], section=Decoder),
    *(
        Rule("hidden-size-not-divided", "The heads divide the hidden size.", multiple_of, _WIDTH, section=model)
        for model in (LlamaConfig, MiniCPMConfig, Starcoder2Config)
    ),
    Rule(
        "head-size-rounded",
        "Qwen2 rounds a head's size down if the heads do not divide the hidden size.",
        multiple_of,
        _WIDTH,
        "warning",
        Qwen2Config,
    ),
    Rule("setting-ignored", "Llama has no attention biases.", _llama_bias, ["attention_bias"], "warning", LlamaConfig),
    Rule(
        "too-many-active-experts",
        "A token visits at most all the experts.",
        at_most,
        ["top_k", "num_experts"],
        section=MoEConfig,
    ),
    Rule(
        "wrong-kernel",
        "A window, a mask or a stride has an attention kernel that uses it.",
        _kernel_has,
        ["_attn_implementation", *_KERNELS],
        section=Qwen2Config,
    ),
    Rule(
        "needs-setting",
        "llama3_ring_attention has its stride.",
        _ring_stride,
        ["_attn_implementation", "ring_attn_heads_k_stride"],
        section=Qwen2Config,
    ),
    Rule(
        "rope-layers-not-divided",
        "no_rope_layer divides the layers.",
        divides,
        ["no_rope_layer", "num_hidden_layers"],
        section=Qwen2Config,
    ),
    Rule(
        "needs-setting",
        "grouped_query has its KV heads, and no multi_query.",
        _grouped_query,
        ["grouped_query", "num_kv_heads", "multi_query"],
        section=Starcoder2Config,
    ),
    Rule(
        "setting-ignored", "ZeRO goes no further than stage 1.", _zero_stage, ["zero_stage"], "warning", OptimizerArgs
    ),
    Rule(
        "lengths-differ",
        "Each dataset folder has one weight and one read path.",
        _one_for_each_folder,
        ["dataset_folder", "dataset_weights", "dataset_read_path"],
        section=NanosetDatasetsArgs,
    ),
    Rule(
        "needs-setting",
        "An upload to Weights & Biases has its path, project and entity.",
        needs,
        ["upload_to_wandb", "s3_save_path", "wandb_project", "wandb_entity"],
        section=LightEvalConfig,
    ),
    Rule("heads-not-grouped", "The KV heads divide the heads.", _groups, _HEADS),
    Rule(
        "heads-not-divided",
        "Tensor parallelism divides the heads.",
        lambda *values: _split(*values).of_heads(),
        [_TENSOR, *_HEADS],
    ),
    Rule(
        "kv-heads-not-divided",
        "Tensor parallelism divides the KV heads.",
        lambda *values: _split(*values).of_kv_heads(),
        [_TENSOR, *_HEADS],
    ),
    Rule("experts-not-divided", "Expert parallelism divides the experts.", divides, [_EXPERT, _EXPERTS], "warning"),
    Rule(
        "mlp-not-divided",
        "Tensor parallelism divides a dense feed-forward width.",
        _mlp,
        [f"{_MODEL}.intermediate_size", _EXPERTS, _TENSOR, *_HEADS],
    ),
    Rule(
        "sequence-not-divided",
        "With ring attention, twice the context parallelism divides the sequence.",
        _ring_sequence,
        _SEQUENCE,
    ),
    Rule("sequence-not-divided", "Without ring attention, it should still.", _other_sequence, _SEQUENCE, "warning"),
    Rule(
        "pipeline-not-filled",
        "The 1f1b schedule has a micro-batch for each stage but the last.",
        _fills_pipeline,
        ["tokens.batch_accumulation_per_replica", "parallelism.pp", "parallelism.pp_engine"],
    ),
    Rule("no-first-stage", "One data stage starts at step 1.", _first_stage, ["data_stages"]),
    Rule(
        "stages-not-distinct", "Data stages differ in their names and first steps.", _distinct_stages, ["data_stages"]
    ),
    Rule(
        "tokenizers-differ",
        "A tokenized dataset has the run's tokenizer and vocabulary.",
        _same_tokenizer,
        ["data_stages", f"{_MODEL}.vocab_size", "tokenizer"],
    ),
    Rule(
        "evaluation-without-checkpoint",
        "With uploads to S3, each evaluation falls on a checkpoint.",
        _evaluations,
        ["lighteval.eval_interval", "checkpoints.checkpoint_interval", "s3_upload"],
    ),
    Rule(
        "too-few-steps",
        "The run lasts as long as the profiler's schedule.",
        _profiled_steps,
        ["tokens.train_steps", "profiler"],
    ),
]
RULES = [rule._replace(source="nanotron at 2411b02") for rule in (*_RULES, *TRAINER_RULES, *SCHEDULE_RULES, *BUG_RULES)]
