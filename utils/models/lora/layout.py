"""A shape's matrices and tables as the modules of its model in transformers. Norms and the like are left out."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator

from ..blocks.attention import Attention
from ..blocks.base import Tensor, inside
from ..blocks.feed_forward import Mixture
from ..blocks.recurrent import GatedDelta
from ..families import TEXT_TYPE, is_multimodal
from ..shape import Shape, Stack
from ..sizes import Layer
from .module import Kind, Module
from .names import ALWAYS_SHARING, RENAMINGS, real_name

# Tensors that we keep as plain numbers, since they are never quantised. They are matrices that read the stream.
_FLAT_MATRIX = re.compile(r"\.(gate|shared_expert_gate|weights_proj)$")
_TABLE = re.compile(r"\.embed_(tokens|tokens_per_layer|positions|types)$")


class Layout:
    def __init__(self, shape: Shape, model_type: str) -> None:
        self.shape = shape
        self.model_type = self.text_type = model_type
        self.towers: list[Module] = []
        self.has_known_names = model_type in RENAMINGS
        if not self.has_known_names and model_type and is_multimodal(model_type):
            self._add_towers()
        own = [tensor for tensor in shape.before if not tensor.name.startswith("visual.")]
        self.before = self._modules(inside("model", own))
        self.after = self._modules(inside(shape.sizes.family.task, shape.after)) + self._output()
        self.decoder = self._stack(shape.decoder, "model")
        self.encoder = self._stack(shape.encoder, "encoder")

    def modules(self) -> list[Module]:
        layers = [module for layer in self.encoder + self.decoder for module in layer]
        return self.towers + self.before + layers + self.after

    def _add_towers(self) -> None:
        from ..families.multimodal import usual_text_type
        from .towers import PLACES, tower_modules

        self.text_type = self.shape.sizes.options.get(TEXT_TYPE) or usual_text_type(self.model_type)
        if self.model_type in PLACES:
            self.has_known_names = self.text_type in RENAMINGS
            towers = tower_modules(self.shape, self.model_type)
            self.towers = [module._replace(name=self._without_root(module.name)) for module in towers]

    def _output(self) -> list[Module]:
        logits = self.shape.logits
        if logits is None:
            return []
        has_bias = any(tensor.name == "lm_head.bias" for tensor in self.shape.after)
        return [Module(self._name("lm_head"), logits.inputs or 0, logits.outputs, "output", has_bias)]

    def _stack(self, stack: Stack, root: str) -> list[list[Module]]:
        kinds = {layer: self._modules(inside(f"{root}.layers.#", self._tensors(layer))) for layer in set(stack.listed)}
        return [[module.numbered(index) for module in kinds[layer]] for index, layer in enumerate(stack.listed)]

    def _tensors(self, layer: Layer) -> Iterator[Tensor]:
        """Those that have one name in a layer, and are apart in transformers, are told apart here."""
        for block in layer.blocks:
            if isinstance(block, Mixture) and not block.shared and self.text_type in ALWAYS_SHARING:
                block = block._replace(shared=block.expert._replace(width=0, bias=False))
            for tensor in block.tensors(self.shape.sizes.hidden):
                if isinstance(block, Attention) and block.crosses:
                    yield tensor._replace(name=tensor.name.replace("self_attn", "cross_attn"))
                elif isinstance(block, GatedDelta) and self.text_type == "olmo_hybrid":
                    yield from _with_qkv_apart(tensor, block)
                else:
                    yield tensor
        seen = set()
        for tensor in layer.extras:
            if tensor.name.startswith("hyper_connection."):
                block_name = "mlp" if tensor.name in seen else "attn"
                seen.add(tensor.name)
                tensor = tensor._replace(name=f"{block_name}_{tensor.name}")
            yield tensor

    def _modules(self, tensors: Iterable[Tensor]) -> list[Module]:
        listed = list(tensors)
        biased = {tensor.name.removesuffix(".bias") for tensor in listed if tensor.name.endswith(".bias")}
        modules: dict[str, Module] = {}
        for tensor in listed:
            sides = self._sides(tensor)
            if sides is None:
                continue
            inputs, outputs = sides
            name = self._name(tensor.name)
            if name in modules:  # They are fused.
                outputs += modules[name].outputs
            modules[name] = Module(name, inputs, outputs, _kind(tensor, name), tensor.name in biased, tensor.copies)
        return list(modules.values())

    def _sides(self, tensor: Tensor) -> tuple[int, int] | None:
        """Its inputs and outputs. What is neither a matrix nor a table has none."""
        sizes = self.shape.sizes
        if tensor.inputs is not None:
            return tensor.inputs, tensor.outputs
        if _FLAT_MATRIX.search(tensor.name):
            return sizes.hidden, tensor.size // sizes.hidden
        if not _TABLE.search(tensor.name) or not tensor.size:
            return None
        if tensor.name.endswith("embed_tokens"):
            return sizes.vocab, tensor.size // sizes.vocab
        if tensor.name.endswith("per_layer"):
            rows = sizes.options.count("vocab_size_per_layer_input")
            return rows, tensor.size // rows
        return tensor.size // sizes.hidden, sizes.hidden

    def _name(self, name: str) -> str:
        name = real_name(name, self.text_type)
        if self.text_type == "t5" and not self.shape.sizes.family.gated:
            return name.replace("wi_1", "wi")
        if self.text_type != self.model_type:
            from .towers import beside_towers

            name = beside_towers(name, self.model_type)
        return self._without_root(name)

    def _without_root(self, name: str) -> str:
        """A model without a head is itself what the others hold as `model` or `transformer`. T5 has no such part."""
        if self.shape.sizes.family.task == "embedding" and self.text_type != "t5":
            return name.partition(".")[2]
        return name


def _with_qkv_apart(tensor: Tensor, block: GatedDelta) -> list[Tensor]:
    if not tensor.name.endswith("in_proj_qkv"):
        return [tensor]
    keys = block.key_heads * block.key_dim
    widths = {"q_proj": keys, "k_proj": keys, "v_proj": block.heads * block.value_dim}
    return [tensor._replace(name=f"linear_attn.{name}", outputs=width) for name, width in widths.items()]


def _kind(tensor: Tensor, name: str) -> Kind:
    if _TABLE.search(tensor.name):
        return "embedding"
    if ".experts." in name or name.endswith(".weight"):
        return "parameter"
    return "linear"


@functools.lru_cache(maxsize=32)
def layout_of(shape: Shape, model_type: str) -> Layout:
    return Layout(shape, model_type)
