"""A config.json as a layer for the `model` section, in which each key has its line in the file."""

from __future__ import annotations

from ...problems import Problem, Severity, printable, problem_at
from ...resolve.objects import node_of
from ...sources.nodes import Dotted, Node, Table
from ..families import is_known, is_multimodal
from ..options import UnusableError
from .heads import architecture, task_entries, task_of
from .parts import Parts, UnmodelledError, model_type, parts_of, tower_options, tying
from .positions import longest_sequence, rotary_entries
from .text import list_problems, option_entries, text_entries
from .view import View, plain, replacing, text_section, unusable

_PRECISIONS = ("float32", "float16", "bfloat16")
_ACTIVATIONS_WITH_WEIGHTS = ("prelu", "xielu")
# What the code of some publishers adds to a plain language model's file.
_TOWERS = ("vision_config", "audio_config", "mm_vision_tower", "vision_tower", "img_processor", "visual")
# All that says how weights are stored. The rest says how they were made.
_QUANTIZATION_NAMES = (
    "quant_method bits w_bit group_size q_group_size zero_point lm_head dynamic modules_in_block_to_quantize "
    "modules_to_not_convert ignored_layers weight_block_size scale_fmt expert_dtype load_in_4bit load_in_8bit "
    "bnb_4bit_use_double_quant llm_int8_skip_modules format config_groups ignore sparsity_config "
    "quant_algo moe_quant_algo exclude_modules"
)


def model_layer(file: Table, problems: list[Problem]) -> Table:
    """Warnings are added to `problems`. Raises a ConfigError if the file gives no model."""
    name = model_type(file)
    entries = _known_entries(file, name, problems) if is_known(name) else None
    if entries is None:
        entries = _other_entries(file, problems)
    top, text = View(file), View(text_section(file))
    entries["family"] = node_of(name, top.implied)
    entries["checkpoint_precision"] = _precision(top, text, problems)
    entries["quantization"] = _quantization(top, text, problems)
    return as_layer(entries, file)


def as_layer(entries: dict[str, Node], file: Table) -> Table:
    return Table({Dotted(key): node for key, node in entries.items()}, file.origin)


def _known_entries(file: Table, name: str, problems: list[Problem]) -> dict[str, Node] | None:
    """None if the file has more than its family's blocks can say."""
    found: list[Problem] = []
    ending = "so only transformers itself can count this model"
    try:
        parts = parts_of(file, name, found)
        entries = _head_entries(parts) | size_entries(parts, found)
        _refuse_unmodelled(parts)
    except UnmodelledError as error:
        message = f"{error.reason}, {ending}"
        problems.append(problem_at("uncounted-model", error.origin, (error.name,), message, severity=Severity.WARNING))
        return None
    except UnusableError as error:
        problem = error.problems[0]
        name = problem.path.removeprefix(".").removeprefix("options.")
        node = text_section(file).entries.get(name.partition(".")[0]) or file.entries.get(name, file)
        problems.append(unusable(node.origin, name, problem.message))
        return None
    problems += found + _uncounted_towers(parts)
    return entries


def size_entries(parts: Parts, problems: list[Problem]) -> dict[str, Node]:
    text, family = parts.text, parts.family
    entries = text_entries(text, family)
    entries["tie_embeddings"] = tying(parts, entries["tie_embeddings"])
    entries["options"] = replacing(option_entries(text, family, problems) | tower_options(parts), parts.top.implied)
    entries["max_length"] = node_of(None, text.implied)
    entries["attention.rotary_dim"] = node_of(None, text.implied)
    if family.rounds_head_dim:
        _round_head_dim(entries)
    if family.positions == "computed":
        entries |= rotary_entries(text, None if "latent" in family.sections else _head_dim(entries), problems)
        entries["max_length"] = longest_sequence(text, problems)
    problems += list_problems(text)
    return entries


def _other_entries(file: Table, problems: list[Problem]) -> dict[str, Node]:
    from .other import other_entries

    entries, text = other_entries(file, problems), View(text_section(file))
    _round_head_dim(entries)
    entries |= rotary_entries(text, _head_dim(entries), problems)
    entries["max_length"] = longest_sequence(text, problems)
    return entries


def _sizes(entries: dict[str, Node]) -> list[int | None]:
    """The width, the heads and a head's width, each if it is a count."""
    keys = ("hidden_size", "attention.heads", "attention.head_dim")
    values = [plain(entries[key]) if key in entries else None for key in keys]
    return [value if type(value) is int and value > 0 else None for value in values]


def _head_dim(entries: dict[str, Node]) -> int | None:
    hidden, heads, head_dim = _sizes(entries)
    if hidden and heads and not head_dim:
        return hidden // heads
    return head_dim


def _round_head_dim(entries: dict[str, Node]) -> None:
    """Where the heads do not divide the width, transformers rounds down."""
    hidden, heads, head_dim = _sizes(entries)
    if hidden and heads and not head_dim and hidden % heads and hidden > heads:
        entries["attention.head_dim"] = node_of(hidden // heads, entries["attention.heads"].origin)


def _head_entries(parts: Parts) -> dict[str, Node]:
    top = parts.top
    task = task_of(top, parts.family)
    if task is None:
        reason = f"{printable(architecture(top))} has a head that runcard does not know"
        raise UnmodelledError(top.origin("architectures"), "architectures", reason)
    return task_entries(top, parts.family, task)


def _refuse_unmodelled(parts: Parts) -> None:
    """Options that any family may have."""
    sections = [parts.top.table, *(node for node in parts.top.table.entries.values() if isinstance(node, Table))]
    for section in sections:
        for name, node in section.entries.items():
            is_modelled = name in parts.family.keys.options and plain(node) == "xielu" and section is parts.text.table
            if "act" in name and plain(node) in _ACTIVATIONS_WITH_WEIGHTS and not is_modelled:
                raise UnmodelledError(node.origin, name, f"{plain(node)} has weights of its own")
    if parts.text.get("per_layer_config") and "global_head_dim" not in parts.family.keys.options:
        raise UnmodelledError(parts.text.origin("per_layer_config"), "per_layer_config", "its layers differ in size")


def _uncounted_towers(parts: Parts) -> list[Problem]:
    if is_multimodal(parts.name):
        return []
    message = f"is not counted, since a {parts.name} is a language model alone"
    names = [name for name in _TOWERS if parts.top.get(name)]
    return [
        problem_at("uncounted-model", parts.top.origin(name), (name,), message, severity=Severity.WARNING)
        for name in names
    ]


def _precision(top: View, text: View, problems: list[Problem]) -> Node:
    for view, name in ((top, "dtype"), (top, "torch_dtype"), (text, "dtype"), (text, "torch_dtype")):
        if view.get(name) is None:
            continue
        dtype = str(view.get(name)).removeprefix("torch.")
        if dtype in _PRECISIONS:
            return node_of(dtype, view.origin(name))
        message = f'"{printable(dtype)}" is none of {", ".join(_PRECISIONS)}, so it does not set model.precision'
        problems.append(problem_at("unusable-value", view.origin(name), (name,), message, severity=Severity.WARNING))
        break
    return node_of(None, top.implied)


def _quantization(top: View, text: View, problems: list[Problem]) -> Node:
    name = "quantization_config"
    node = top.node(name) if top.get(name) is not None else text.node(name)
    node = node or top.node("compression_config")  # The first releases of compressed-tensors wrote that.
    if node is None or plain(node) is None:
        return node_of(None, top.implied)
    if not isinstance(node, Table):
        problems.append(unusable(node.origin, name, "must be a mapping"))
        return replacing({"quant_method": node}, node.origin)
    given = {"expert_dtype": top.copy("expert_dtype"), **node.entries}
    names = [name for name in _QUANTIZATION_NAMES.split() if name in given and plain(given[name]) is not None]
    if node.entries and not names:
        return replacing({"quant_method": node_of(None, node.origin)}, node.origin)
    return replacing({name: given[name] for name in names}, node.origin)
