"""The typed view: what the bindings say about the network and the partitioner, with macros followed."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

from ...models.families.encoders import FAMILIES
from ...models.shape import Shape, shape_of
from ...models.sizes import Sizes
from ...problems import refusal
from .gin_values import Macro, Reference
from .imports import full_name, modules_of, split

# T5X's networks, and where each has its relative position bias.
NETWORKS = {
    "t5x.examples.t5.network": "relative",
    "t5x.contrib.gpu.t5.network": "relative",
    "t5x.examples.decoder_only.network": "relative",
    "t5x.examples.scalable_t5.network": "relative in each layer",
    "network": "relative",  # No import says which.
    "": "relative",
}
CONFIGS = ("T5Config", "TransformerConfig")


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
    ici_mesh_shape: tuple[int, ...] | None = None
    dcn_mesh_shape: tuple[int, ...] | None = None


def is_whole(value: Any, least: int = 1) -> bool:
    return type(value) is int and value >= least


_COUNT: tuple[Callable[[Any], bool], str] = (is_whole, "a whole number of at least 1")
_DEPTH: tuple[Callable[[Any], bool], str] = (lambda value: is_whole(value, 0), "a whole number")
_MESH: tuple[Callable[[Any], bool], str] = (
    lambda value: value is None or (isinstance(value, (list, tuple)) and all(map(is_whole, value))),
    "None or a tuple of whole numbers of at least 1",
)
CHECKS: dict[str, tuple[Callable[[Any], bool], str]] = {
    **dict.fromkeys(("vocab_size", "emb_dim", "num_heads", "head_dim", "mlp_dim"), _COUNT),
    **dict.fromkeys(("num_encoder_layers", "num_decoder_layers", "num_layers"), _DEPTH),
    "mlp_activations": (lambda value: isinstance(value, (list, tuple)) and len(value) > 0, "a tuple of activations"),
    "logits_via_embedding": (lambda value: value in (True, False), "True or False"),
    "dropout_rate": (lambda value: type(value) in (int, float), "a number"),
    "num_partitions": (lambda value: value is None or is_whole(value, 0), "None or a whole number of at least 1"),
    "model_parallel_submesh": _MESH,
}
MESH_CHECKS = dict.fromkeys(("ici_mesh_shape", "dcn_mesh_shape"), _MESH)


def _class_name(selector: str) -> str:
    return selector.rpartition(".")[2]


class View:
    def __init__(self, imports: list[str], bindings: dict[str, Any]) -> None:
        self.imports = imports
        self.modules = modules_of(imports)
        self.bindings = bindings
        self.keys = {key: split(key) for key in bindings}
        self.network = self._in_use("config", CONFIGS)
        self.partitioner = self._in_use("partitioner", ("PjitPartitioner", "MoePjitPartitioner"))

    def follow(self, key: str) -> tuple[Any, str]:
        """A binding's value after macros, and the key that holds it."""
        seen = set()
        while isinstance(value := self.bindings[key], Macro) and value.name in self.bindings and key not in seen:
            seen.add(key)
            key = value.name
        return value, key

    def _in_use(self, argument: str, classes: tuple[str, ...]) -> str | None:
        """The scoped selector of the one of these classes that the run uses.

        That is the one which the model's module is given as `argument`, else the last that anything is given as it,
        else the one with the most bindings.
        """
        given = {key: name for key, name in self._references(argument).items() if _class_name(name) in classes}
        for module in self._references("module").values():
            if f"{module}.{argument}" in given:
                return given[f"{module}.{argument}"]
        if given:
            return list(given.values())[-1]
        bound = Counter(scope + name for scope, name, _ in self.keys.values() if _class_name(name) in classes)
        return max(bound, key=bound.__getitem__, default=None)

    def _references(self, argument: str) -> dict[str, str]:
        """What each binding of an argument of this name refers to, by the binding's key."""
        values = {key: self.follow(key)[0] for key, (_, name, last) in self.keys.items() if name and last == argument}
        return {key: value.name for key, value in values.items() if isinstance(value, Reference)}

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
                if isinstance(value, (Macro, Reference)) or not (CHECKS | MESH_CHECKS)[argument][0](value):
                    raise refusal("not-computed", f"is {value!r}, which has no usable value here", field=key)
                values[argument] = tuple(value) if isinstance(value, list) else value
        return values

    def typed_partitioner(self) -> Partitioner:
        values = self._values(self.partitioner, Partitioner)
        return Partitioner(*(values.get(field.name) for field in fields(Partitioner)))

    def mesh(self) -> list[int] | None:
        """The sizes of the replica, data and model axes, where the files give them for each slice and across slices."""
        partitioner = self.typed_partitioner()
        within, across = partitioner.ici_mesh_shape, partitioner.dcn_mesh_shape
        if within is None or across is None:
            return None
        if len(within) != 3 or len(across) != 3:
            raise refusal("not-computed", "ici_mesh_shape and dcn_mesh_shape need three numbers each")
        return [inner * outer for inner, outer in zip(within, across, strict=True)]

    def partitions(self) -> int:
        """The devices of one replica."""
        if mesh := self.mesh():
            return mesh[-1]
        partitioner = self.typed_partitioner()
        return math.prod(partitioner.model_parallel_submesh or (partitioner.num_partitions or 1,))

    def devices(self) -> int:
        return math.prod(self.mesh() or [self.partitions()])

    def typed_network(self) -> Network:
        if self.network is None:
            raise refusal(
                "not-computed", "no T5Config or TransformerConfig is bound, so the model's shape is not known"
            )
        values = self._values(self.network, Network)
        layers = values.pop("num_layers", 6)
        if self.network.endswith("TransformerConfig"):
            values |= {"num_encoder_layers": 0, "num_decoder_layers": layers}
        return Network(**values)

    def module_of(self, selector: str) -> str:
        return full_name(selector.rpartition("/")[2], self.modules).rpartition(".")[0]

    def shape(self) -> Shape:
        network = self.typed_network()
        module = self.module_of(self.network or "")
        if module not in NETWORKS:
            raise refusal(
                "not-computed", f"{module} is not one of T5X's own networks, so its parameters cannot be counted"
            )
        if network.vocab_size is None or len(network.mlp_activations) > 2:
            raise refusal(
                "not-computed", f"{self.network} needs a vocab_size and one or two mlp_activations to be counted"
            )
        gated, positions = len(network.mlp_activations) == 2, NETWORKS[module]
        family = FAMILIES["t5"]._replace(gated=gated, tied=network.logits_via_embedding, positions=positions)  # type: ignore[arg-type]
        sizes = (
            network.emb_dim,
            network.num_heads,
            network.num_heads,
            network.head_dim,
            network.mlp_dim,
            network.vocab_size,
        )
        return shape_of(Sizes(family, network.num_decoder_layers, *sizes, encoder_layers=network.num_encoder_layers))
