"""Layers in other forms, put into today's nanotron keys: a config.json, and old values that have changed shape."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...models.sizes import Sizes
from ...problems import Problem, Severity, amended, printable, problem_at, refusal
from ...resolve.convert import is_null
from ...resolve.lookup import origin_of
from ...resolve.objects import node_of
from ...sources.nodes import QUOTED, Items, Node, Scalar, Table

if TYPE_CHECKING:
    from ...models.huggingface.view import View

_MARKERS = {"llama": "is_llama_config", "mistral": "is_llama_config", "phi3": "is_llama_config", "minicpm": ""}
_MARKERS |= dict.fromkeys(("qwen2", "qwen2_moe", "mixtral"), "is_qwen2_config")
_COPIED = ("hidden_act", "rms_norm_eps", "max_position_embeddings", "bos_token_id", "eos_token_id")


def from_model_file(file: Table, problems: list[Problem]) -> Table:
    from ...models.huggingface.layer import as_layer, size_entries
    from ...models.huggingface.parts import model_type, parts_of
    from ...models.huggingface.positions import rotary_base
    from ...models.huggingface.view import value_of
    from ..model_files import read_model
    from ..model_shape import sizes_of

    name, implied = model_type(file), file.entries.get("model_type", file).origin
    if name not in _MARKERS:
        raise refusal(
            "unknown-model", f"nanotron has no model for {printable(name)}; it takes {', '.join(_MARKERS)}", implied
        )
    parts, marker = parts_of(file, name, problems), _MARKERS[name]
    resolved = read_model(as_layer({**size_entries(parts, problems), "family": node_of(name, implied)}, file))
    model, shape = resolved.config, sizes_of(resolved.config)
    lacking = {
        "a head size other than hidden_size / heads": shape.head_dim * shape.heads != shape.hidden,
        "these biases": shape.family.mlp_bias or (shape.family.attention_bias and shape.family.output_bias),
        "MiniCPM with experts": name == "minicpm" and shape.experts,
    }
    for what, is_needed in lacking.items():
        if is_needed:
            raise refusal("unknown-model", f"nanotron has no model for {what}", implied)
    problems += _not_carried(parts.text, shape)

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
    if base := rotary_base(parts.text, []):
        entries["rope_theta"] = base
    return Table({"model": Table({"model_config": Table(entries, implied)}, implied)}, file.origin)


def _not_carried(file: View, shape: Sizes) -> list[Problem]:
    """What the model of a config.json has, and nanotron's will not."""
    from ...models.huggingface.positions import rope_table, scaling_of

    rope = rope_table(file)
    lost = {}
    if rope and scaling_of(rope) not in (None, "default"):
        lost[f"{scaling_of(rope)} scaling of its rotary positions"] = rope.origin
    if shape.rotary_dim is not None:
        lost["rotation of only a part of each head"] = file.origin("partial_rotary_factor")
    if file.node("sliding_window") and shape.options.get("sliding_window"):
        lost["sliding window"] = file.origin("sliding_window")
    if file.get("quantization_config"):
        lost["quantisation"] = file.origin("quantization_config")
    messages = {f"nanotron's model does not get this model's {what}": origin for what, origin in lost.items()}
    warnings = [
        problem_at("setting-ignored", origin, (), message, severity=Severity.WARNING)
        for message, origin in messages.items()
    ]
    return [amended(warning, severity=Severity.CAUTION) for warning in warnings]


def _moe_config(shape: Sizes) -> dict[str, Any] | None:
    if not (experts := shape.experts):
        return None
    numbers = range(min(shape.layers, 100_000))
    layers = [number for number in numbers if experts.are_in(number)]
    return {
        "num_experts": experts.number,
        "top_k": experts.active,
        "moe_intermediate_size": experts.size,
        "enable_shared_expert": bool(experts.shared_size),
        "shared_expert_intermediate_size": experts.shared_size or 0,
        "layers": [-1] if len(layers) == len(numbers) else layers,
    }


def upgraded(layer: Table, problems: list[Problem]) -> Table:
    """`data` became the first of `data_stages`, and a mapping of folders to weights became two lists."""
    entries = dict(layer.entries)
    data = entries.get("data")
    if isinstance(data, Scalar) and is_null(data):
        problems.append(
            problem_at(
                "renamed-key", entries.pop("data").origin, ("data",), "is now data_stages", severity=Severity.WARNING
            )
        )
    elif isinstance(data, Table) and "data_stages" not in entries:
        problems.append(
            problem_at("renamed-key", data.origin, ("data",), "is now data_stages.0.data", severity=Severity.WARNING)
        )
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
        problems.append(
            problem_at("renamed-key", folders.origin, (*path, "dataset_folder"), message, severity=Severity.WARNING)
        )
        names: list[Node] = [Scalar(str(name), QUOTED, weight.origin) for name, weight in folders.entries.items()]
        entries["dataset_folder"] = Items(names, folders.origin)
        entries["dataset_weights"] = Items(list(folders.entries.values()), folders.origin)
    return Table(entries, node.origin)
