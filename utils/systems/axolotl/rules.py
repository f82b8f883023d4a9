"""Axolotl's rules, and the values that it derives before it applies them."""

from __future__ import annotations

from collections.abc import Callable

from ...rules.rule import Rulebook, Value
from ...rules.vocabulary import bare
from ..tables.common_rules import product
from ..tables.view import View
from ..trainer.fine_tuning.linked import zero_stage
from . import (
    adapter_rules,
    data_rules,
    kernel_rules,
    memory_rules,
    parallelism_rules,
    reinforcement_rules,
    training_rules,
)

_AXES = ("dp_replicate_size", "dp_shard_size", "tensor_parallel_size", "context_size", "expert_parallel_size")


def _attention(view: View) -> Value:
    for key, implementation in kernel_rules.OLD_ATTENTION.items():
        if view[key] and not view["attn_implementation"]:
            return view.own(key)._replace(value=implementation)
    if view["gemma4_hybrid_attn_impl"] and not view["attn_implementation"]:
        return view.own("gemma4_hybrid_attn_impl")._replace(value="flash_attention_2")
    return view.own("attn_implementation")


def _accumulation(view: View) -> Value:
    if view["batch_size"] and not view.is_given("gradient_accumulation_steps"):
        return view.own("batch_size")._replace(value=view["batch_size"] // (view["micro_batch_size"] or 1))
    steps = view.own("gradient_accumulation_steps")
    return steps._replace(value=steps.value or 1)


def _context_size(view: View) -> Value:
    size = view.first("context_parallel_size", "sequence_parallel_degree", "context_parallel.size")
    return size._replace(value=size.value or 1)


def _parallel_sizes(view: View) -> Value:
    sizes = [size for size in map(view.value, _AXES) if (size.value or 1) > 1]
    described = (f"{size.key} ({size.value}, {view.origin_of(size)})" for size in sizes)
    return Value(product(view, *_AXES), description=" x ".join(described))


def _devices(view: View) -> Value:
    """With both sizes of data parallelism, nothing is left to fill the other devices."""
    if view["dp_shard_size"] and view["dp_replicate_size"] and view.context.devices is None:
        return view.value("parallel_sizes")
    return view.given_devices()


def _global_batch(view: View) -> Value:
    replicas = max(view["devices"] // product(view, "tensor_parallel_size", "context_size"), 1)
    return Value(product(view, "micro_batch_size", "accumulation") * replicas)


def _adds_adapters(view: View) -> Value:
    """Of the plugins that Axolotl ships, only MoRA's does."""
    names = [name for name in view["plugins"] or () if isinstance(name, str)]
    return bare(any("mora" in name or "axolotl.integrations" not in name for name in names))


def _is_for_inference(view: View) -> Value:
    """Return `inference`, which is no key of Axolotl's schema, though its validator reads it before it is dropped."""
    return view.own("inference")


def _lists_plugin(folder: str) -> Callable[[View], Value]:
    """Return a guard for a plugin's rules. Unless `plugins` lists the plugin, its keys are dropped and not judged."""
    return lambda view: bare(any(group.name == f"Plugin_{folder}" for group in view.root.groups))


def _has_own_lora_kernels(view: View) -> Value:
    """Axolotl can patch the remote code of one family of models, which it knows by name, for its LoRA kernels."""
    return bare(view.is_release("axolotl", "0.21..") and "nemotron-labs-diffusion" in view["model_name"])


def _uses_fsdp_2(view: View) -> Value:
    version = view.first("fsdp_version", "fsdp_config.fsdp_version").value
    return bare(version == 2 or (version is None and view.is_release("axolotl", "0.20..")))


RULEBOOK = Rulebook(
    [
        *data_rules.RULES,
        *training_rules.RULES,
        *kernel_rules.RULES,
        *reinforcement_rules.RULES,
        *adapter_rules.RULES,
        *memory_rules.RULES,
        *parallelism_rules.RULES,
    ],
    {
        "attention": _attention,
        "accumulation": _accumulation,
        "context_size": _context_size,
        "model_name": lambda view: view.own("base_model")._replace(value=str(view.own("base_model").value).lower()),
        "adds_adapters": _adds_adapters,
        "inference": _is_for_inference,
        "cce_plugin": _lists_plugin("cut_cross_entropy"),
        "kernels_plugin": _lists_plugin("kernels"),
        "liger_plugin": _lists_plugin("liger"),
        "has_own_lora_kernels": _has_own_lora_kernels,
        "fsdp_2": _uses_fsdp_2,
        "parallel_sizes": _parallel_sizes,
        "zero_stage": zero_stage,
        "devices": _devices,
        "global_batch_size": _global_batch,
    },
)
