"""A Hugging Face config.json among a system's layers."""

from __future__ import annotations

import os
from collections.abc import Callable

from ..problems import ConfigError, Problem
from ..resolve.pipeline import resolve
from ..resolve.result import Resolved
from ..schema.dialect import Dialect
from ..schema.sections import section_of
from ..sources.nodes import Table
from ..sources.stack import Stack

# A config.json says how large its model is. A trainer's file may have a `model_type` too, but says what to do.
_SHAPE_KEYS = frozenset({
    "hidden_size", "n_embd", "n_embed", "d_model", "num_hidden_layers", "n_layer", "num_layers", "num_attention_heads",
    "n_head", "num_heads", "intermediate_size", "vocab_size", "text_config", "vision_config", "llm_config",
})  # fmt: skip
_RUN_KEYS = frozenset({
    "model", "base_model", "model_name", "model_name_or_path", "model_path", "dataset", "datasets", "data",
    "learning_rate", "lr", "batch_size", "per_device_train_batch_size", "epochs", "num_train_epochs", "max_steps",
    "optimizer", "trainer", "train", "training", "execution", "output_dir",
})  # fmt: skip
_MORE_MODEL_KEYS = frozenset({
    "model_type", "feed_forward_proj", "rope_theta", "rope_parameters", "rotary_emb_base", "partial_rotary_factor",
    "rotary_pct", "rotary_dim", "n_positions", "qkv_bias", "shared_expert_intermediate_size", "sliding_window",
    "layer_types", "quantization_config", "dtype", "torch_dtype",
})  # fmt: skip


def is_model_file(layer: Table) -> bool:
    """Whether a layer is a Hugging Face config.json, under whatever name."""
    keys = layer.entries.keys()
    if "model_type" not in keys and "architectures" not in keys:
        return False
    sizes = len(keys & _SHAPE_KEYS)
    is_json = layer.origin.source.lower().endswith(".json") or layer.origin.source.startswith("hf://")
    was_saved = "transformers_version" in keys or "architectures" in keys
    if not keys.isdisjoint(_RUN_KEYS):  # Some published files keep a few of their trainer's settings.
        return (was_saved and sizes > 0) or (is_json and sizes > 2)
    if os.path.basename(layer.origin.source) == "config.json":
        return True
    if layer.origin.source.lower().endswith((".yaml", ".yml")):  # transformers writes none, so it takes more.
        return sizes > 1
    return was_saved or sizes > 0 or len(keys) == 1 or _has_model_keys(layer)


def _has_model_keys(layer: Table) -> bool:
    """Whether most of its keys are those that the known families read."""
    from ..models.huggingface.other import COMMON_NAMES
    from ..models.huggingface.text import NAMES

    known = {name for names in NAMES.values() for name in names} | set(" ".join(COMMON_NAMES.values()).split())
    return 2 * len(layer.entries.keys() & (known | _MORE_MODEL_KEYS)) > len(layer.entries)


def with_model_files(
    layers: list[Table], problems: list[Problem], translate: Callable[[Table, list[Problem]], Table]
) -> list[Table]:
    """The layers, with each config.json translated into a system's own keys."""
    translated = []
    for layer in layers:
        try:
            translated.append(translate(layer, problems) if is_model_file(layer) else layer)
        except ConfigError as error:
            problems += error.problems
    return translated


def read_model(layer: Table) -> Resolved:
    """The layer of a config.json as a Model, for the systems that take no more than its shape."""
    from .model import Model

    stack = Stack(section_of(Model), dialect=Dialect(has_references=False, validates=False))
    stack.layers.append(layer)
    return resolve(stack)
