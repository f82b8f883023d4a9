"""KTransformers' serving config, under vLLM's rules. The model's shape is in `model_path/config.json`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...models.huggingface import read_model, value_of
from ...models.parameters import parameters
from ...models.shape import Shape
from ...planning.job import Job, Layout
from ...problems import ConfigError, Problem
from ...schema.declare import field
from ...sources.files import Stack
from ...sources.nodes import Table
from .. import vocabulary as rules
from ..model import shape_of
from ..parts import OMIT_NULL, Foreign, count, size

__all__ = ["KTransformersConfig"]

_SPECULATIVE = ("speculative_rule_path", "speculative_gguf_path", "speculative_model_path")


@dataclass
class Quant(Foreign):
    """Quantisation of the weights."""

    algorithm: str | None = None
    """The method's name. Null: none."""
    group_size: int | None = None
    """Weights that share one scale."""
    num_bits: int | None = field(None, ge=0)
    """Bits of one weight."""


@dataclass
class Model(Foreign):
    """The model's files."""

    model_path: str
    """The folder with the model's config.json."""
    gguf_path: str
    """The folder with the GGUF weights."""
    optimize_rule_path: str
    """The YAML rules that place each module on a device."""
    n_layers: int | None = count(None)
    """Layers to load. Null: all that config.json has."""
    # KTransformers takes the mere presence of this key to mean speculative decoding.
    speculative_rule_path: str | None = field(None, metadata=OMIT_NULL)
    """The draft model's rules. Give all three speculative paths, or none."""
    speculative_gguf_path: str | None = field(None, metadata=OMIT_NULL)
    """The draft model's weights."""
    speculative_model_path: str | None = field(None, metadata=OMIT_NULL)
    """The folder with the draft model's config.json."""
    quant: Quant = field(default_factory=Quant)

    def __post_init__(self) -> None:
        # KTransformers needs a number here, so a dump has one.
        if self.n_layers is None:
            try:
                self.n_layers = self._size("num_hidden_layers").value or self._shape().layers
            except ConfigError:
                return  # validate() reports it.

    def _file(self) -> Table:
        if getattr(self, "_read_from", None) != self.model_path:
            self._config_json = Stack(None).open(self.model_path)
            self._read_from: str = self.model_path
        return self._config_json

    def _size(self, name: str) -> rules.Size:
        """A number of config.json, whatever its family, or 0."""
        value = value_of(self._file(), name)
        if not isinstance(value, int) or value < 1:
            return rules.Size(0)
        return rules.Size(value, description=f"{name} ({value}, {self._file().entries[name].origin})")

    def _shape(self) -> Shape:
        shape = shape_of(read_model(self._file()).config)
        return shape._replace(layers=self.n_layers or shape.layers)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("_config_json", "_read_from")}

    def validate(self) -> Iterator[Problem]:
        given = [key for key in _SPECULATIVE if getattr(self, key) is not None]
        if given and len(given) < len(_SPECULATIVE):
            missing = " and ".join(f"model.{key}" for key in _SPECULATIVE if key not in given)
            yield Problem(f"needs {missing} too: give all three speculative paths, or none", given[0])
        try:
            self._file()
        except ConfigError as error:
            yield from (
                Problem(f"its config.json cannot be read: {problem}", "model_path") for problem in error.problems
            )
            return
        depth = self._size("num_hidden_layers")
        if depth.value and self.n_layers:
            yield from rules.at_most(size(self, "n_layers"), depth, warning=True)


@dataclass
class Parallel(Foreign):
    """The layout. The job needs pp x tp devices."""

    pp: int = count()
    """Pipeline stages."""
    tp: int = count()
    """Devices that share each layer's matrices."""
    disable_custom_all_reduce: bool = field()
    """Use NCCL's all-reduce instead of the custom kernel."""


@dataclass
class Attn(Foreign):
    """The paged KV cache, and the size of a batch."""

    page_size: int = count(256)
    """Tokens in one page."""
    block_num: int = count(32)
    """Pages in the cache."""
    max_batch_token: int = count(256)
    """The most tokens in one forward pass."""
    max_batch_size: int = count(32)
    """The most requests in one forward pass."""


@dataclass
class Sample(Foreign):
    """Sampling."""

    temperature: float = field(ge=0)
    """Divides the logits."""


@dataclass(kw_only=True)
class KTransformersConfig(Foreign):
    """A KTransformers server."""

    model: Model
    parallel: Parallel
    attn: Attn = field(default_factory=Attn)
    sample: Sample

    @property
    def devices(self) -> int:
        return self.parallel.pp * self.parallel.tp

    @property
    def world_size(self) -> int:
        """KTransformers' name for `devices`."""
        return self.devices

    @property
    def parameters(self) -> int:
        return parameters(self.model._shape())

    @property
    def cache_tokens(self) -> int:
        """How many tokens the paged cache holds."""
        return self.attn.page_size * self.attn.block_num

    def _job(self) -> Job:
        return Job(
            self.model._shape(),
            Layout(tensor=self.parallel.tp, pipeline=self.parallel.pp),
            {"tensor": "--parallel.tp {}", "pipeline": "--parallel.pp {}"},
            micro_batch=1,
            sequence=self.attn.max_batch_token,
            weight_bits=self.model.quant.num_bits if self.model.quant.algorithm else None,
            cache_tokens=self.cache_tokens,
            notes=("All weights are on the devices; what the optimize rules move to the CPU is not subtracted.",),
        )

    def validate(self) -> Iterator[Problem]:
        if self.model.n_layers:
            yield from rules.at_most(size(self, "parallel.pp"), size(self, "model.n_layers"))
        try:
            heads, kv_heads = self.model._size("num_attention_heads"), self.model._size("num_key_value_heads")
        except ConfigError:
            return  # The model's own validate() has reported it.
        if heads.value:
            yield from rules.head_split(
                heads, kv_heads if kv_heads.value else heads, size(self, "parallel.tp"), repeats_kv=True
            )
