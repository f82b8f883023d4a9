"""T5X's rules. Many are warnings: a file is often one part of a run, and the rest comes from other files and flags."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from ...problems import ConfigError, Problem, closest, did_you_mean, printable
from ...rules.checks import broken, divides
from ...rules.rule import Rule, Value
from .declare import bindings_rule, broken_at
from .gin_values import Macro, Reference
from .imports import parse_import
from .macro_rules import MACRO_RULES
from .view import CHECKS, CONFIGS, MESH_CHECKS, NETWORKS, Network, Partitioner, View, is_whole

_NETWORK_KEYS = [field.name for field in fields(Network) if not field.name.endswith("_layers")]
_NETWORK_KEYS += ["dtype", "dropout_rate", "float32_attention_logits", "scale_attn_logits", "remat_policy"]
_NETWORK_KEYS += ["scan_layers", "param_scan_axis"]
_DEPTH_KEYS = {"TransformerConfig": ["num_layers"], "T5Config": ["num_encoder_layers", "num_decoder_layers"]}
_PARTITIONER_KEYS = [field.name for field in fields(Partitioner)]
_PARTITIONER_KEYS += ["params_on_devices", "backend", "logical_axis_rules"]
_PARTITIONER_KEYS += ["use_cpu_pjit", "num_expert_partitions", "state_filter_fn"]
_PARTITIONER_MODULES = ("t5x.partitioning", "partitioning", "")
# The arguments that only some of T5X's networks have.
_ONLY_IN = {
    "float32_attention_logits": ("t5x.examples.t5.network", "t5x.contrib.gpu.t5.network"),
    "scale_attn_logits": ("t5x.contrib.gpu.t5.network",),
    **dict.fromkeys(("remat_policy", "scan_layers", "param_scan_axis"), ("t5x.examples.scalable_t5.network",)),
}
_NOT_OF_THE_PLAIN_PARTITIONER = {
    "use_cpu_pjit": "T5X's partitioner no longer has this argument",
    **dict.fromkeys(("num_expert_partitions", "state_filter_fn"), "only MoePjitPartitioner has this argument"),
}
# pjit refuses a parameter that does not divide along its sharded axis. Heads are sharded with their width.
_SHARDED_AXES = [["mlp_dim"], ["vocab_size"], ["num_heads", "head_dim"]]


def _imports(imports: Value) -> Iterator[Problem]:
    for index, text in enumerate(imports.value):
        if parse_import(text) is None:
            yield broken_at(f"{imports.key}.{index}", f'"{printable(text)}" is not an import statement')


def _names(view: View) -> Iterator[Problem]:
    for key in view.bindings:
        if not re.fullmatch(r"([A-Za-z_]\w*/)*[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", key):
            yield broken_at(key, "is not the name of a macro or an argument")


def _arguments_of(view: View, selector: str) -> tuple[list[str], bool]:
    """The arguments that we know of a class, and whether it is T5X's own, so that there are no others."""
    module, cls = view.module_of(selector), selector.rpartition(".")[2]
    if cls in CONFIGS:
        return [*_NETWORK_KEYS, *_DEPTH_KEYS[cls]], module in NETWORKS
    if cls.endswith("PjitPartitioner"):
        return _PARTITIONER_KEYS, module in _PARTITIONER_MODULES
    return [], False


def _unknown_keys(view: View) -> Iterator[Problem]:
    for key, (scope, selector, argument) in view.keys.items():
        known, is_own = _arguments_of(view, selector)
        module, (prefix, _, cls) = view.module_of(selector), selector.rpartition(".")
        if is_own and argument not in known:
            yield broken_at(key, "unknown field" + did_you_mean(argument, known, f"{scope}{selector}."))
        elif not known and module and module in NETWORKS and (meant := closest(cls, CONFIGS, 0.85)):
            yield broken_at(key, f"unknown class; did you mean {scope}{prefix}.{meant}?")


def _keys_of_other_classes(view: View) -> Iterator[Problem]:
    for key, (_, selector, argument) in view.keys.items():
        module, cls = view.module_of(selector), selector.rpartition(".")[2]
        if cls == "PjitPartitioner" and module in _PARTITIONER_MODULES and argument in _NOT_OF_THE_PLAIN_PARTITIONER:
            yield broken_at(key, _NOT_OF_THE_PLAIN_PARTITIONER[argument])
        is_known_network = cls in CONFIGS and module in NETWORKS and module.startswith("t5x.")
        if is_known_network and module not in _ONLY_IN.get(argument, [module]):
            yield broken_at(key, f"{module} has no such argument; only {' and '.join(_ONLY_IN[argument])} takes it")


def _doubtful_keys(view: View) -> Iterator[Problem]:
    """A class from elsewhere may have more fields, so only a near miss is reported."""
    for key, (scope, selector, argument) in view.keys.items():
        known, is_own = _arguments_of(view, selector)
        if known and not is_own and argument not in known:
            hint = did_you_mean(argument, known, f"{scope}{selector}.")
            if hint:
                yield broken_at(key, f"unknown field{hint}")


def _values(view: View) -> Iterator[Problem]:
    for key, (_, selector, argument) in view.keys.items():
        if argument not in CHECKS or argument not in _arguments_of(view, selector)[0]:
            continue
        value, holder = view.follow(key)
        holds, expected = CHECKS[argument]
        if not isinstance(value, (Macro, Reference)) and not holds(value):
            through = f", since {key} takes it" if holder != key else ""
            yield broken_at(holder, f"{value!r} is not {expected}{through}")


def _partitions(view: View) -> tuple[Value, Partitioner]:
    """The devices of one replica, under the key that sets them. They are null while a binding is wrong."""
    if any(_unknown_keys(view)) or any(_values(view)):
        return Value(None), Partitioner()
    try:
        partitioner, partitions = view.typed_partitioner(), view.partitions()
    except ConfigError:
        return Value(None), Partitioner()
    if view.mesh():
        argument = "ici_mesh_shape"
    elif partitioner.model_parallel_submesh:
        argument = "model_parallel_submesh"
    else:
        argument = "num_partitions"
    key = view.arguments(view.partitioner).get(argument)
    holder = view.follow(key)[1] if key else ""
    if view.mesh():
        return Value(partitions, description=f"the model axis ({partitions}) of {holder} x dcn_mesh_shape"), partitioner
    return Value(partitions, holder), partitioner


def _no_partitions(view: View) -> Iterator[Problem]:
    devices, partitioner = _partitions(view)
    if not partitioner.model_parallel_submesh and partitioner.num_partitions == 0:
        yield broken("must be at least 1 where there is no model_parallel_submesh", devices)


def _null_partitions(view: View) -> Iterator[Problem]:
    bound = view.arguments(view.partitioner)
    values = {name: view.follow(key)[0] for name, key in bound.items()}
    if values.get("num_partitions", 1) is None and not values.get("model_parallel_submesh"):
        yield broken_at(view.follow(bound["num_partitions"])[1], "T5X needs a number here, or a model_parallel_submesh")


def _is_left_to_fill(view: View) -> bool:
    """T5X's own run files have no network, and leave the partitions to a macro that another file overrides."""
    key = view.arguments(view.partitioner).get("num_partitions", "")
    return view.network is None and isinstance(view.bindings.get(key), Macro)


def _partitions_missing(view: View) -> Iterator[Problem]:
    if not _is_left_to_fill(view):
        yield from _null_partitions(view)


def _partitions_to_come(view: View) -> Iterator[Problem]:
    if _is_left_to_fill(view):
        yield from _null_partitions(view)


def _meshes(view: View) -> Iterator[tuple[str, Any]]:
    """The key and the value of each of the two mesh shapes that is set."""
    keys = [key for name, key in view.arguments(view.partitioner).items() if name in MESH_CHECKS]
    return ((key, value) for key in keys if (value := view.follow(key)[0]) is not None)


def _mesh_shapes(view: View) -> Iterator[Problem]:
    meshes = list(_meshes(view))
    for key, value in meshes if len(meshes) == 2 else ():
        is_shape = isinstance(value, (list, tuple)) and len(value) == 3 and all(map(is_whole, value))
        if not is_shape and not isinstance(value, (Macro, Reference)):
            yield broken_at(key, "T5X expects three whole numbers: replica, data and model")


def _lone_mesh(view: View) -> Iterator[Problem]:
    meshes = list(_meshes(view))
    if len(meshes) == 1:
        yield broken_at(meshes[0][0], "T5X ignores this unless both ici_mesh_shape and dcn_mesh_shape are set")


def _submesh(view: View) -> Iterator[Problem]:
    devices, partitioner = _partitions(view)
    if partitioner.model_parallel_submesh and len(partitioner.model_parallel_submesh) != 4:
        yield broken("T5X expects four numbers: x, y, z and core", devices)


def _size(view: View, name: str) -> Value:
    key = view.arguments(view.network).get(name)
    if key is None:
        return Value(None)
    value, holder = view.follow(key)
    return Value(value if is_whole(value) else None, holder)


def _sharded_axes(view: View) -> Iterator[Problem]:
    devices = _partitions(view)[0]
    for axis in _SHARDED_AXES:
        yield from divides(devices, *(_size(view, name) for name in axis))


def _without_mesh(view: View) -> Iterator[Problem]:
    if len(list(_meshes(view))) < 2:
        yield from _sharded_axes(view)


def _with_mesh(view: View) -> Iterator[Problem]:
    if len(list(_meshes(view))) == 2:
        yield from _sharded_axes(view)


def _whole_heads(view: View) -> Iterator[Problem]:
    if not any(_sharded_axes(view)):
        yield from divides(_partitions(view)[0], _size(view, "num_heads"))


_BINDING = "gin/config.py: ParsedBindingKey.parse"
_PARTITIONER = "t5x/partitioning.py: BasePartitioner.__init__"
_MESH = "t5x/partitioning.py: default_mesh"
_SHARDING = "t5x/utils.py: TrainStateInitializer.from_scratch"
RULES = [
    Rule(
        "bad-syntax",
        "Each import is an import statement.",
        _imports,
        ["imports"],
        name="import-is-well-formed",
        source="gin/config_parser.py: ConfigParser._parse_import",
    ),
    bindings_rule(
        "bad-syntax",
        "Each key is the name of a macro or an argument.",
        _names,
        name="binding-key-is-well-formed",
        source="gin/config_parser.py: ConfigParser._parse_selector",
    ),
    bindings_rule(
        "unknown-key",
        "The network and the partitioner have each argument that is bound.",
        _unknown_keys,
        name="argument-exists",
        source=_BINDING,
    ),
    bindings_rule(
        "unknown-key",
        "No argument is one that only a sibling class has.",
        _keys_of_other_classes,
        "blocks",
        name="argument-of-sibling-class",
        source=_BINDING,
    ),
    bindings_rule(
        "doubtful-key",
        "A network from elsewhere is not given a near miss of T5X's arguments.",
        _doubtful_keys,
        "warning",
        name="argument-may-be-misspelt",
        source=_BINDING,
    ),
    bindings_rule(
        "invalid-value",
        "The network's and the partitioner's arguments have their types.",
        _values,
        name="argument-has-its-type",
        source="t5x/examples/t5/network.py: T5Config",
    ),
    bindings_rule(
        "out-of-bounds",
        "There is at least one partition.",
        _no_partitions,
        name="num-partitions-not-zero",
        source=_PARTITIONER,
    ),
    bindings_rule(
        "out-of-bounds",
        "The partitions are not None, unless there is a submesh.",
        _partitions_missing,
        "blocks",
        name="num-partitions-not-none",
        source=_PARTITIONER,
    ),
    bindings_rule(
        "unset-macro",
        "A run file's macro for the partitions is not left None.",
        _partitions_to_come,
        "warning",
        name="num-partitions-macro-unset",
        source=_PARTITIONER,
    ),
    bindings_rule("odd-mesh", "The shapes of a mesh have three numbers each.", _mesh_shapes, "blocks", source=_MESH),
    bindings_rule(
        "setting-ignored",
        "A mesh has both its shapes.",
        _lone_mesh,
        "warning",
        name="mesh-needs-both-shapes",
        source=_MESH,
    ),
    bindings_rule("odd-submesh", "A submesh has four numbers.", _submesh, "warning", source=_PARTITIONER),
    bindings_rule(
        "axis-not-divided",
        "The partitions divide mlp_dim, vocab_size and num_heads x head_dim.",
        _without_mesh,
        name="partitions-divide-sharded-axes",
        source=_SHARDING,
    ),
    bindings_rule(
        "axis-not-divided",
        "The model axis of a mesh divides mlp_dim, vocab_size and num_heads x head_dim.",
        _with_mesh,
        "blocks",
        name="mesh-divides-sharded-axes",
        source=_SHARDING,
    ),
    bindings_rule(
        "heads-not-divided",
        "The partitions do not cut through a head.",
        _whole_heads,
        "warning",
        source="t5x/examples/t5/layers.py: MultiHeadDotProductAttention.__call__",
    ),
    *MACRO_RULES,
]
