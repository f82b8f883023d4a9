"""KTransformers' keys. The model's shape is in `model_path/config.json`."""

from __future__ import annotations

import contextlib
import functools
from dataclasses import dataclass
from typing import Any

from ...models.huggingface.layer import model_layer
from ...models.huggingface.view import text_section, value_of
from ...problems import ConfigError
from ...rules.rule import Value
from ...schema.declare import field
from ...sources.nodes import Table
from ...sources.stack import Stack
from ..model import Model as Described
from ..model_files import read_model
from ..model_shape import parameters_of
from ..parts import OMIT_NULL, Part, count


def model_file(model_path: str) -> Table:
    if model_path.startswith("hf://"):
        return _hub_file(model_path)
    return Stack(None).open(model_path)


@functools.cache  # Several rules read the model, and the Hub need only be asked once.
def _hub_file(name: str) -> Table:
    return Stack(None).open(name)


def number_in(file: Table, name: str) -> Value:
    """A count in a config.json of any family. Its value is None if the file has none."""
    file = text_section(file)
    value = value_of(file, name)
    if not isinstance(value, int) or value < 1:
        return Value(None)
    return Value(value, description=f"{name} ({value}, {file.entries[name].origin})")


@dataclass
class Quant(Part):
    """Quantisation of the weights."""

    algorithm: str | None = None
    """The method's name. Null: none."""
    group_size: int | None = None
    """Weights that share one scale."""
    num_bits: int | None = field(None, ge=0)
    """Bits of one weight."""


@dataclass
class Model(Part):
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
        with contextlib.suppress(ConfigError):  # A rule reports it.
            depth = number_in(self._file(), "num_hidden_layers").value
            if self.n_layers is None:  # KTransformers needs a number here, so a dump has one.
                self.n_layers = depth or self._described().layers

    def _file(self) -> Table:
        """It is kept, so that the count does not depend on the working folder of the moment."""
        if getattr(self, "_read_from", None) != self.model_path:
            self._config_json = model_file(self.model_path)
            self._read_from: str = self.model_path
        return self._config_json

    def _described(self) -> Described:
        """The model of its config.json, with the layers that are loaded."""
        described: Described = read_model(model_layer(self._file(), [])).config
        described.layers = self.n_layers or described.layers
        return described

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("_config_json", "_read_from")}


@dataclass
class Parallel(Part):
    """The layout. The job needs pp x tp devices."""

    pp: int = count()
    """Pipeline stages."""
    tp: int = count()
    """Devices that share each layer's matrices."""
    disable_custom_all_reduce: bool = field()
    """Use NCCL's all-reduce instead of the custom kernel."""


@dataclass
class Attn(Part):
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
class Sample(Part):
    """Sampling."""

    temperature: float = field(ge=0)
    """Divides the logits."""


@dataclass(kw_only=True)
class KTransformersConfig(Part):
    """The file of the `LLMConfig` class in KTransformers' balance_serve. Its server does not load such a file."""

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
        return parameters_of(self.model._described())

    @property
    def cache_tokens(self) -> int:
        """How many tokens the paged cache holds."""
        return self.attn.page_size * self.attn.block_num
