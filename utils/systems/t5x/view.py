"""The typed view: what the bindings say about the network and the partitioner, with macros followed."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from typing import Any

from ...models.families import FAMILIES
from ...models.shape import Shape
from ...problems import ConfigError, Problem, UnknownKey, closest, did_you_mean, has_errors
from .. import vocabulary as rules
from .gin_values import Macro, Reference
from .imports import full_name, modules_of, split

# T5X's networks, and where each has its relative position bias.
_NETWORKS = {
    "t5x.examples.t5.network": "relative",
    "t5x.contrib.gpu.t5.network": "relative",
    "t5x.examples.decoder_only.network": "relative",
    "t5x.examples.scalable_t5.network": "relative in each layer",
    "network": "relative",  # No import says which.
    "": "relative",
}
_CONFIGS = ("T5Config", "TransformerConfig")
_OTHER_NETWORK_KEYS = ["dtype", "dropout_rate", "float32_attention_logits", "scale_attn_logits", "remat_policy"]
_OTHER_NETWORK_KEYS += ["scan_layers", "param_scan_axis"]
_OTHER_PARTITIONER_KEYS = ["params_on_devices", "backend", "ici_mesh_shape", "dcn_mesh_shape", "logical_axis_rules"]
_OTHER_PARTITIONER_KEYS += ["use_cpu_pjit", "num_expert_partitions", "state_filter_fn"]


@dataclass
class Network:
    """The model's shape, with the defaults of T5X's config classes."""

    vocab_size: int | None = None
    emb_dim: int = 512
    num_heads: int = 8
    head_dim: int = 64
    mlp_dim: int = 2048
    num_encoder_layers: int = 6
    num_decoder_layers: int = 6
    mlp_activations: tuple[str, ...] = ("relu",)
    logits_via_embedding: bool = False


@dataclass
class Partitioner:
    num_partitions: int | None = None
    model_parallel_submesh: tuple[int, ...] | None = None


def _whole(value: Any, least: int = 1) -> bool:
    return type(value) is int and value >= least


_COUNT: tuple[Callable[[Any], bool], str] = (_whole, "a whole number of at least 1")
_DEPTH: tuple[Callable[[Any], bool], str] = (lambda value: _whole(value, 0), "a whole number")
_CHECKS: dict[str, tuple[Callable[[Any], bool], str]] = {
    **dict.fromkeys(("vocab_size", "emb_dim", "num_heads", "head_dim", "mlp_dim"), _COUNT),
    **dict.fromkeys(("num_encoder_layers", "num_decoder_layers", "num_layers"), _DEPTH),
    "mlp_activations": (lambda value: isinstance(value, (list, tuple)) and len(value) > 0, "a tuple of activations"),
    "logits_via_embedding": (lambda value: value in (True, False), "True or False"),
    "dropout_rate": (lambda value: type(value) in (int, float), "a number"),
    "num_partitions": (lambda value: value is None or _whole(value, 0), "None or a whole number of at least 1"),
    "model_parallel_submesh": (
        lambda value: value is None or (isinstance(value, (list, tuple)) and all(map(_whole, value))),
        "None or a tuple of whole numbers of at least 1",
    ),
}


class View:
    def __init__(self, imports: list[str], bindings: dict[str, Any]) -> None:
        self.modules = modules_of(imports)
        self.bindings = bindings
        self.keys = {key: split(key) for key in bindings}
        self.network = self._in_use("config", _CONFIGS)
        self.partitioner = self._in_use("partitioner", ("PjitPartitioner", "MoePjitPartitioner"))

    def follow(self, key: str) -> tuple[Any, str]:
        """A binding's value after macros, and the key that holds it."""
        seen = set()
        while isinstance(value := self.bindings[key], Macro) and value.name in self.bindings and key not in seen:
            seen.add(key)
            key = value.name
        return value, key

    def _in_use(self, argument: str, classes: tuple[str, ...]) -> str | None:
        """The scoped selector of the class that an argument refers to, else of the one with the most bindings."""
        bound = Counter(scope + name for scope, name, _ in self.keys.values() if name.rpartition(".")[2] in classes)
        values = [(key, self.follow(key)[0]) for key, (_, name, last) in self.keys.items() if name and last == argument]
        referred = {k: v.name for k, v in values if isinstance(v, Reference) and v.name.rpartition(".")[2] in classes}
        modules = [self.follow(key)[0] for key, (_, _, last) in self.keys.items() if last == "module"]
        owners = [f"{module.name}.{argument}" for module in modules if isinstance(module, Reference)]
        candidates = [*(referred[key] for key in owners if key in referred), *reversed(referred.values())]
        return next(iter([*candidates, *(name for name, _ in bound.most_common(1))]), None)

    def arguments(self, scoped: str | None) -> dict[str, str]:
        """The key that gives each argument of a class its value. A longer scope wins, then a later binding."""
        if scoped is None:
            return {}
        scope, slash, selector = scoped.rpartition("/")
        wanted = "." + full_name(selector, self.modules)
        found = {}
        for key, (own, name, argument) in sorted(self.keys.items(), key=lambda item: len(item[1][0])):
            full = "." + full_name(name, self.modules)
            if name and (scope + slash).startswith(own) and (wanted.endswith(full) or full.endswith(wanted)):
                found[argument] = key
        return found

    def _values(self, scoped: str | None, cls: type) -> dict[str, Any]:
        names = {field.name for field in fields(cls)} | {"num_layers"}
        values = {}
        for argument, key in self.arguments(scoped).items():
            value = self.follow(key)[0]
            if argument in names:
                if isinstance(value, (Macro, Reference)) or not _CHECKS[argument][0](value):
                    raise ConfigError(Problem(f"is {value!r}, which has no usable value here", key))
                values[argument] = tuple(value) if isinstance(value, list) else value
        return values

    def typed_partitioner(self) -> Partitioner:
        values = self._values(self.partitioner, Partitioner)
        return Partitioner(values.get("num_partitions"), values.get("model_parallel_submesh"))

    def devices(self) -> int:
        partitioner = self.typed_partitioner()
        return math.prod(partitioner.model_parallel_submesh or (partitioner.num_partitions or 1,))

    def typed_network(self) -> Network:
        if self.network is None:
            raise ConfigError("no T5Config or TransformerConfig is bound, so the model's shape is not known")
        values = self._values(self.network, Network)
        layers = values.pop("num_layers", 6)
        if self.network.endswith("TransformerConfig"):
            values |= {"num_encoder_layers": 0, "num_decoder_layers": layers}
        return Network(**values)

    def _module(self, selector: str) -> str:
        return full_name(selector.rpartition("/")[2], self.modules).rpartition(".")[0]

    def shape(self) -> Shape:
        network = self.typed_network()
        module = self._module(self.network or "")
        if module not in _NETWORKS:
            raise ConfigError(f"{module} is not one of T5X's own networks, so its parameters cannot be counted")
        if network.vocab_size is None or len(network.mlp_activations) > 2:
            raise ConfigError(f"{self.network} needs a vocab_size and one or two mlp_activations to be counted")
        gated, positions = len(network.mlp_activations) == 2, _NETWORKS[module]
        family = FAMILIES["t5"]._replace(gated=gated, tied=network.logits_via_embedding, positions=positions)  # type: ignore[arg-type]
        sizes = (
            network.emb_dim,
            network.num_heads,
            network.num_heads,
            network.head_dim,
            network.mlp_dim,
            network.vocab_size,
        )
        return Shape(family, network.num_decoder_layers, *sizes, encoder_layers=network.num_encoder_layers)

    def problems(self) -> Iterator[Problem]:
        found = [problem for key in self.keys for problem in self._binding_problems(key)]
        yield from found
        if not has_errors(found):
            yield from self._layout_problems()

    def _binding_problems(self, key: str) -> Iterator[Problem]:
        scope, selector, argument = self.keys[key]
        module, cls = self._module(selector), selector.rpartition(".")[2]
        if cls in _CONFIGS:
            depths = ["num_layers"] if cls == "TransformerConfig" else ["num_encoder_layers", "num_decoder_layers"]
            known = [
                *(f.name for f in fields(Network) if not f.name.endswith("_layers")),
                *depths,
                *_OTHER_NETWORK_KEYS,
            ]
            is_ours = module in _NETWORKS
        elif cls.endswith("PjitPartitioner"):
            known = [*(field.name for field in fields(Partitioner)), *_OTHER_PARTITIONER_KEYS]
            is_ours = module in ("t5x.partitioning", "partitioning", "")
        else:
            if module and module in _NETWORKS and (meant := closest(cls, _CONFIGS, 0.85)):
                yield UnknownKey(f"unknown class; did you mean {scope}{selector.rpartition('.')[0]}.{meant}?", key)
            return
        value, holder = self.follow(key)
        if argument not in known:
            hint = did_you_mean(argument, known, f"{scope}{selector}.")
            if is_ours or hint:  # A class from elsewhere may have more fields.
                yield UnknownKey(f"unknown field{hint}", key, warning=not is_ours)
        elif argument in _CHECKS and not isinstance(value, (Macro, Reference)) and not _CHECKS[argument][0](value):
            through = f", since {key} takes it" if holder != key else ""
            yield Problem(f"{value!r} is not {_CHECKS[argument][1]}{through}", holder)

    def _layout_problems(self) -> Iterator[Problem]:
        keys = {name: self.follow(key)[1] for name, key in self.arguments(self.partitioner).items()}
        try:
            partitioner = self.typed_partitioner()
        except ConfigError:
            return
        submesh = partitioner.model_parallel_submesh
        key = keys.get("model_parallel_submesh" if submesh else "num_partitions", "")
        if not submesh and partitioner.num_partitions == 0:
            yield Problem("must be at least 1 where there is no model_parallel_submesh", key)
        if submesh and len(submesh) != 4:
            yield Problem("T5X expects four numbers: x, y, z and core", key, warning=True)
        partitions = rules.Size(self.devices(), key)
        sizes = {}
        for name, bound in self.arguments(self.network).items():
            value, holder = self.follow(bound)
            if _whole(value):
                sizes[name] = rules.Size(value, holder)
        # pjit refuses a parameter that does not divide along its sharded axis. Heads are sharded with their width.
        axes = [["mlp_dim"], ["vocab_size"], ["num_heads", "head_dim"]]
        refusals = [
            p
            for axis in axes
            if set(axis) <= set(sizes)
            for p in rules.divides(partitions, *map(sizes.__getitem__, axis))
        ]
        yield from refusals
        if "num_heads" in sizes and not refusals:
            yield from rules.divides(partitions, sizes["num_heads"], warning=True)
