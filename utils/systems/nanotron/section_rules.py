"""nanotron's rules that stay within one section: a model, the optimizer, a dataset or the evaluation."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import at_most, broken, divides, multiple_of, needs
from ...rules.rule import Rule, Value
from . import sources
from .data import NanosetDatasetsArgs
from .evaluation import LightEvalConfig
from .models import Decoder, LlamaConfig, MiniCPMConfig, MoEConfig, Qwen2Config, Starcoder2Config
from .training import OptimizerArgs

_WIDTH = ["hidden_size", "num_attention_heads"]
# Qwen2's settings that only some attention kernels have.
_KERNELS = {
    "sliding_window_size": ("flex_attention", "flash_attention_2", "llama3_ring_attention"),
    "flex_attention_mask": ("flex_attention",),
    "ring_attn_heads_k_stride": ("llama3_ring_attention",),
}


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


SECTION_RULES = [
    Rule(
        "out-of-bounds",
        "The vocabulary is positive, or -1.",
        _vocabulary,
        ["vocab_size"],
        section=Decoder,
        name="vocab-size-positive",
        source="nanotron/optim/named_optimizer.py: NamedOptimizer.__init__",
    ),
    *(
        Rule(
            "hidden-size-not-divided",
            "The heads divide the hidden size.",
            multiple_of,
            _WIDTH,
            section=model,
            name=f"{name}-heads-divide-hidden-size",
            source=source,
        )
        for name, model, source in (
            ("llama", LlamaConfig, sources.LLAMA_HEADS),
            ("minicpm", MiniCPMConfig, "runcard: each head takes an equal part of the hidden size"),
            ("starcoder2", Starcoder2Config, "nanotron/models/starcoder2.py: CoreAttention.__init__"),
        )
    ),
    Rule(
        "head-size-rounded",
        "Qwen2 rounds a head's size down if the heads do not divide the hidden size.",
        multiple_of,
        _WIDTH,
        "warning",
        Qwen2Config,
        source=sources.QWEN_ATTENTION,
    ),
    Rule(
        "setting-ignored",
        "Llama has no attention biases.",
        _llama_bias,
        ["attention_bias"],
        "warning",
        LlamaConfig,
        name="llama-ignores-attention-bias",
        source=sources.LLAMA_ATTENTION,
    ),
    Rule(
        "too-many-active-experts",
        "A token visits at most all the experts.",
        at_most,
        ["top_k", "num_experts"],
        section=MoEConfig,
        source="nanotron/config/models_config.py: MoEConfig.__post_init__",
    ),
    Rule(
        "wrong-kernel",
        "A window, a mask or a stride has an attention kernel that uses it.",
        _kernel_has,
        ["_attn_implementation", *_KERNELS],
        section=Qwen2Config,
        source=sources.QWEN_CONFIG,
    ),
    Rule(
        "needs-setting",
        "llama3_ring_attention has its stride.",
        _ring_stride,
        ["_attn_implementation", "ring_attn_heads_k_stride"],
        section=Qwen2Config,
        name="ring-attention-needs-stride",
        source=sources.QWEN_CONFIG,
    ),
    Rule(
        "rope-layers-not-divided",
        "no_rope_layer divides the layers.",
        divides,
        ["no_rope_layer", "num_hidden_layers"],
        section=Qwen2Config,
        source=sources.QWEN_CONFIG,
    ),
    Rule(
        "needs-setting",
        "grouped_query has its KV heads, and no multi_query.",
        _grouped_query,
        ["grouped_query", "num_kv_heads", "multi_query"],
        section=Starcoder2Config,
        name="grouped-query-needs-kv-heads",
        source="nanotron/config/models_config.py: Starcoder2Config.__post_init__",
    ),
    Rule(
        "setting-ignored",
        "ZeRO goes no further than stage 1.",
        _zero_stage,
        ["zero_stage"],
        "warning",
        OptimizerArgs,
        name="zero-stage-at-most-1",
        source=sources.OPTIMIZER,
    ),
    Rule(
        "lengths-differ",
        "Each dataset folder has one weight and one read path.",
        _one_for_each_folder,
        ["dataset_folder", "dataset_weights", "dataset_read_path"],
        section=NanosetDatasetsArgs,
        name="dataset-lists-match-folders",
        source="nanotron/config/config.py: NanosetDatasetsArgs.__post_init__",
    ),
    Rule(
        "needs-setting",
        "An upload to Weights & Biases has its path, project and entity.",
        needs,
        ["upload_to_wandb", "s3_save_path", "wandb_project", "wandb_entity"],
        section=LightEvalConfig,
        name="wandb-upload-needs-destination",
        source="nanotron/config/lighteval_config.py: LightEvalConfig.__post_init__",
    ),
]
