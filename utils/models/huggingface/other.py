"""A config.json that no family's blocks describe. It is kept whole, for the user's own transformers to count.

Its common sizes become our keys. In their place the file gets a mark such as `model.layers (28)`, which names the key
and the file's own value, so that a later layer can change them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ...problems import Problem, Severity, problem_at
from ...resolve.objects import node_of
from ...sources.nodes import Node, Table
from ..options import entry_at
from .text import CLEARED, NO_EXPERT_OPTIONS
from .view import replacing, text_section, value_of

# Our key: the names that files have for it, the first of which wins.
COMMON_NAMES = {
    "layers": "num_hidden_layers decoder_layers num_decoder_layers n_layer n_layers num_layers num_blocks",
    "hidden_size": "hidden_size d_model n_embd n_embed dim emb_dim embedding_dim model_dim",
    "attention.heads": "num_attention_heads decoder_attention_heads n_head n_heads num_heads attention_heads",
    "attention.kv_heads": "num_key_value_heads multi_query_group_num num_query_groups",
    "attention.head_dim": "qk_nope_head_dim head_dim d_kv d_head attention_head_dim kv_channels",
    "mlp_size": "intermediate_size ffn_hidden_size decoder_ffn_dim ffn_dim d_ff n_inner",
    "embedding.vocab_size": "vocab_size padded_vocab_size",
    "experts.number": "n_routed_experts num_experts num_local_experts moe_num_experts",
    "experts.active": "num_experts_per_tok num_experts_per_token moe_topk moe_k",
    "experts.size": "moe_intermediate_size expert_ffn_hidden_size",
    "tie_embeddings": "tie_word_embeddings",
}
_MARK = re.compile(r"model\.([a-z_.]+) \((\d{1,100}|True|False)\)")
_NEEDED = ("layers", "hidden_size")
_COUNTED = (*_NEEDED, "embedding.vocab_size", "experts.number")
_MOST_LAYERS = 4096


def _common_names(text: Table) -> dict[str, str]:
    """Our keys for which a file has a single plain value, with the name of that."""
    found = {}
    for key, names in COMMON_NAMES.items():
        wanted = bool if key == "tie_embeddings" else int
        for name in names.split():
            value = value_of(text, name)
            if type(value) is wanted and (wanted is bool or value > 0):
                found[key] = name
                break
    unusable: tuple[str, ...] = ()
    if "experts.number" not in found or "experts.active" not in found:
        unusable += ("experts.",)
    if "attention.heads" not in found or "hidden_size" not in found:
        unusable += ("attention.",)
    return {key: name for key, name in found.items() if not key.startswith(unusable)}


def other_entries(file: Table, problems: list[Problem]) -> dict[str, Node]:
    text = text_section(file)
    implied, names = file.entries.get("model_type", file).origin, _common_names(text)
    cleared = CLEARED | dict.fromkeys(("attention.heads", "task", "labels"))
    if "experts.number" in names:
        del cleared["experts"]
        cleared |= NO_EXPERT_OPTIONS
    entries = {key: node_of(value, implied) for key, value in cleared.items()}
    entries |= {key: text.entries[name] for key, name in names.items()}
    for key in _NEEDED:
        if key not in names:
            message = f"the file has no key that runcard knows as model.{key}, so that says nothing of this model"
            problems.append(problem_at("uncounted-model", implied, ("model_type",), message, severity=Severity.WARNING))

    marks = {
        name: node_of(f"model.{key} ({value_of(text, name)})", text.entries[name].origin) for key, name in names.items()
    }
    marked = Table(text.entries | marks, text.origin)
    if text is not file:
        marked = Table({name: marked if node is text else node for name, node in file.entries.items()}, file.origin)
    kept = {name: node for name, node in marked.entries.items() if name != "quantization_config"}
    entries["options"] = replacing(
        {"model_type": file.entries.get("model_type", node_of(None, implied)), **kept}, implied
    )
    return entries


def _marks(section: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    """The name of each marked value of one section, our key for it, and what the file had."""
    for name, value in section.items():
        if isinstance(value, str) and (mark := _MARK.fullmatch(value)) and mark[1] in COMMON_NAMES:
            yield name, mark[1], mark[2]


def marked_keys(options: Mapping[str, Any]) -> dict[str, str]:
    """Our keys that the count follows, with what the file had for each."""
    sections = [options, *(value for value in options.values() if isinstance(value, Mapping))]
    return {key: original for section in sections for _, key, original in _marks(section)}


def without_each_change(options: Mapping[str, Any], value_at: Callable[[str], Any]) -> dict[str, dict[str, Any]]:
    """For each changed size that any model's count depends on: the config.json with that one as it was."""
    files = {}
    for key, original in marked_keys(options).items():
        if key in _COUNTED and original.isdigit() and str(value_at(key)) != original:
            values = {other: value_at(other) for other in marked_keys(options)} | {key: int(original)}
            files[f"model.{key}"] = restored(options, values.get)
    return files


def restored(options: Mapping[str, Any], value_at: Callable[[str], Any]) -> dict[str, Any]:
    """The config.json again, with today's values of our keys. Its lists of one entry for each layer follow."""
    file = dict(options)
    for name, value in options.items():
        if isinstance(value, Mapping):
            file[name] = restored(value, value_at)
    for name, key, original in _marks(options):
        file[name] = value = value_at(key)
        if key == "layers" and str(value) != original and value <= _MOST_LAYERS:
            file |= {name: _resized(file[name], value) for name in _per_layer(file, original)}
    return file


def _per_layer(file: dict[str, Any], layers: str) -> list[str]:
    lists = {name: value for name, value in file.items() if isinstance(value, (list, tuple))}
    return [name for name, value in lists.items() if str(len(value)) == layers and re.search("layer|types", str(name))]


def _resized(listed: list[Any], layers: int) -> list[Any]:
    texts = [repr(entry) for entry in listed]  # An entry may be a mapping, which cannot be hashed.
    return [listed[texts.index(entry_at(texts, index))] for index in range(layers)]
