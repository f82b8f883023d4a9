"""Layers in other forms, put into today's nanotron keys: a config.json, and old values that have changed shape."""

from __future__ import annotations

from typing import Any

from ...problems import Problem, problem_at, refusal
from ...resolve.convert import is_null
from ...resolve.lookup import origin_of
from ...resolve.objects import node_of
from ...sources.nodes import QUOTED, Items, Node, Scalar, Table

_MARKERS = {"llama": "is_llama_config", "mistral": "is_llama_config", "phi3": "is_llama_config", "minicpm": ""}
_MARKERS |= dict.fromkeys(("qwen2", "qwen2_moe", "mixtral"), "is_qwen2_config")
_COPIED = ("hidden_act", "rms_norm_eps", "rope_theta", "max_position_embeddings", "bos_token_id", "eos_token_id")


def from_model_file(file: Table) -> Table:
    from ...models.huggingface import value_of
    from ..model import shape_of
    from ..model_files import read_model

    resolved = read_model(file)
    model, shape = resolved.config, shape_of(resolved.config)
    implied = origin_of(resolved.trees.written, "family")
    marker = _MARKERS.get(model.family)
    lacking = {
        f"{model.family}; it takes {', '.join(_MARKERS)}": marker is None,
        "a head size other than hidden_size / heads": shape.head_dim * shape.heads != shape.hidden,
        "these biases": shape.family.mlp_bias or (shape.family.attention_bias and shape.family.output_bias),
        "MiniCPM with experts": model.family == "minicpm" and shape.experts,
    }
    for what, is_needed in lacking.items():
        if is_needed:
            raise refusal("unknown-model", f"nanotron has no model for {what}", implied)

    def node(value: Any, key: str) -> Node:
        return node_of(value, origin_of(resolved.trees.written, key))

    entries = {
        "num_hidden_layers": node(shape.layers, "layers"),
        "hidden_size": node(shape.hidden, "hidden_size"),
        "intermediate_size": node(shape.mlp, "mlp_size"),
        "num_attention_heads": node(shape.heads, "attention.heads"),
        "num_key_value_heads": node(model.attention.kv_heads, "attention.kv_heads"),
        "vocab_size": node(shape.vocab, "embedding.vocab_size"),
        "tie_word_embeddings": node(shape.family.tied, "tie_embeddings"),
    }
    if marker:
        entries |= {marker: node(True, "family"), "attention_bias": node(shape.family.attention_bias, "attention.bias")}
    else:
        entries["scale_emb"] = node(1, "family")  # A key of MiniCPM's alone, so that it is the variant chosen.
    if marker == "is_qwen2_config":
        entries["moe_config"] = node(_moe_config(shape), "experts.number")
    copied = (*_COPIED, *(() if marker else ("scale_emb", "dim_model_base", "scale_depth")))
    entries |= {name: file.entries[name] for name in copied if value_of(file, name) is not None}
    return Table({"model": Table({"model_config": Table(entries, implied)}, implied)}, file.origin)


def _moe_config(shape: Any) -> dict[str, Any] | None:
    if not (experts := shape.experts):
        return None
    everywhere = experts.among(0, shape.layers) == shape.layers
    return {
        "num_experts": experts.number,
        "top_k": experts.active,
        "moe_intermediate_size": experts.size,
        "enable_shared_expert": experts.shared_size > 0,
        "shared_expert_intermediate_size": experts.shared_size,
        "layers": [-1] if everywhere else [n for n in range(min(shape.layers, 100_000)) if experts.among(n, n + 1)],
    }


def upgraded(layer: Table, problems: list[Problem]) -> Table:
    """`data` became the first of `data_stages`, and a mapping of folders to weights became two lists."""
    entries = dict(layer.entries)
    data = entries.get("data")
    if isinstance(data, Scalar) and is_null(data):
        problems.append(
            problem_at("renamed-key", entries.pop("data").origin, ("data",), "is now data_stages", warning=True)
        )
    elif isinstance(data, Table) and "data_stages" not in entries:
        problems.append(problem_at("renamed-key", data.origin, ("data",), "is now data_stages.0.data", warning=True))
        stage = {"name": node_of("Training", data.origin), "start_training_step": node_of(1, data.origin)}
        entries["data_stages"] = Items([Table({**stage, "data": entries.pop("data")}, data.origin)], data.origin)
    if isinstance(stages := entries.get("data_stages"), Items):
        items = [_with_folder_lists(stage, ("data_stages", str(n)), problems) for n, stage in enumerate(stages.items)]
        entries["data_stages"] = Items(items, stages.origin)
    return Table(entries, layer.origin)


def _with_folder_lists(node: Node, path: tuple[str, ...], problems: list[Problem]) -> Node:
    if not isinstance(node, Table) or node.section:
        return node
    entries = dict(node.entries)
    for key in entries.keys() & {"data", "dataset"}:
        entries[key] = _with_folder_lists(entries[key], (*path, key), problems)
    folders = entries.get("dataset_folder")
    if isinstance(folders, Table):
        message = "is now a list, with the weights in dataset_weights"
        problems.append(problem_at("renamed-key", folders.origin, (*path, "dataset_folder"), message, warning=True))
        names: list[Node] = [Scalar(str(name), QUOTED, weight.origin) for name, weight in folders.entries.items()]
        entries["dataset_folder"] = Items(names, folders.origin)
        entries["dataset_weights"] = Items(list(folders.entries.values()), folders.origin)
    return Table(entries, node.origin)
