"""A transformer's shape as config sections: the `model` of the llm system, and what a config.json is read into."""

from __future__ import annotations

from dataclasses import dataclass

from ..models import shape
from ..models.families import FAMILIES
from ..schema.declare import Choice, field
from .parts import Part, count

USUAL_ROTARY_DIM = 32


class Precision(Choice):
    float32 = "float32"
    float16 = "float16"
    bfloat16 = "bfloat16"

    @classmethod
    def _missing_(cls, value: object) -> Precision | None:
        names = {"fp32": "float32", "fp16": "float16", "half": "float16", "bf16": "bfloat16"}
        name = str(value).lower().removeprefix("torch.")
        return cls.__members__.get(names.get(name, name))


@dataclass
class Embedding(Part):
    """The table that turns tokens into vectors."""

    vocab_size: int = count(50280)
    """Distinct tokens. Frameworks pad it, so it need not divide by the tensor-parallel size."""
    positions: int | None = count(None)
    """Rows of the position table, in the families that learn one (gpt2, bert). Null: sequence_length."""
    token_types: int | None = field(None, ge=0)
    """Rows of the segment table. Null: 2 for bert, else none."""


@dataclass
class Attention(Part):
    """The attention of every layer."""

    heads: int = count(40)
    """Query heads."""
    kv_heads: int | None = count(None)
    """Key and value heads, for grouped-query attention. Null: one for each query head."""
    head_dim: int | None = count(None)
    """Width of one head. Null: hidden_size / heads."""
    rotary_positional_embeddings_base: int = count(10000)
    """Base of the rotary position frequencies (theta)."""
    rotary_dim: int | None = field(USUAL_ROTARY_DIM, ge=0)
    """How many of a head's dimensions are rotated. Null: all of them."""
    bias: bool | None = None
    """Whether the projections have biases. Null: the family's usual."""
    position_buckets: int = count(32)
    """Distances that the relative position bias tells apart, in the families that have one (t5)."""


@dataclass
class Experts(Part):
    """Mixture-of-experts layers, in place of the feed-forward block."""

    number: int = count(8)
    """Routed experts in each layer."""
    active: int = count(2)
    """Experts that each token visits."""
    size: int | None = count(None)
    """Inner width of one expert. Null: mlp_size."""
    shared: int = field(0, ge=0)
    """Experts that every token visits."""
    shared_size: int | None = field(None, ge=0)
    """Inner width of one shared expert. Null: size."""
    first_layer: int = field(0, ge=0)
    """The layers before this one are dense."""
    every: int = count(1)
    """One layer in this many has experts."""
    dense_layers: tuple[int, ...] = field((), ge=0)
    """Further layers without experts, counted from 0."""


@dataclass
class Latent(Part):
    """Multi-head latent attention. attention.head_dim is then the part of a key that is not rotated."""

    query_rank: int | None = count(1536)
    """Width of the compressed query. Null: it is not compressed."""
    kv_rank: int = count(512)
    """Width of the compressed keys and values."""
    key_rotary_dim: int = count(64)
    """Width of the rotated part of a key."""
    value_dim: int = count(128)
    """Width of one head's value."""


@dataclass
class Encoder(Part):
    """An encoder of the decoder's width, which every decoder layer attends to."""

    layers: int | None = count(None)
    """Encoder layers. Null: as many as the decoder has."""


@dataclass
class Model(Part):
    """The shape of the transformer."""

    family: str = field("gpt_neox", metadata={"choices": list(FAMILIES)})
    """The architecture, by its Hugging Face model_type. It decides the norms, biases and positions."""
    layers: int = count(36)
    """Transformer layers; those of the decoder, where there is an encoder too."""
    hidden_size: int = count(5120)
    """Width of the residual stream."""
    mlp_size: int | None = count(None)
    """Inner width of the feed-forward block. Null: 4 x hidden_size, or 8/3 x rounded up to 256 where it is gated."""
    mlp_gated: bool | None = None
    """Whether the feed-forward block has a gate, as SwiGLU does. Null: the family's usual."""
    mlp_bias: bool | None = None
    """Whether the feed-forward block has biases. Null: the family's usual."""
    sequence_length: int = count(2048)
    """Tokens in one sample."""
    tie_embeddings: bool | None = None
    """Whether the output layer shares the embedding's weights. Null: the family's usual."""
    precision: Precision = Precision.float16
    """Number format of the weights. bf16, fp16 and fp32 will do too."""
    seed: int = 42
    """Seed for the initial weights and the order of the data."""
    embedding: Embedding = field(default_factory=Embedding)
    attention: Attention = field(default_factory=Attention)
    experts: Experts | None = None
    latent: Latent | None = None
    encoder: Encoder | None = None

    @property
    def dtype(self) -> str:
        """The precision's name. It can be set from a name or from a framework's dtype, such as `torch.bfloat16`."""
        return self.precision.value

    @dtype.setter
    def dtype(self, value: object) -> None:
        self.precision = Precision(str(getattr(value, "name", value)).rpartition(".")[2])


def shape_of(model: Model) -> shape.Shape:
    attention, hidden = model.attention, model.hidden_size
    chosen = {
        "gated": model.mlp_gated,
        "tied": model.tie_embeddings,
        "attention_bias": attention.bias,
        "mlp_bias": model.mlp_bias,
    }
    family = FAMILIES[model.family]._replace(**{key: on for key, on in chosen.items() if on is not None})  # type: ignore[arg-type]
    mlp = model.mlp_size or usual_mlp_size(hidden, gated=family.gated)
    experts = latent = None
    if given := model.experts:
        width = given.size or mlp
        shared = given.shared * (width if given.shared_size is None else given.shared_size)
        experts = shape.Experts(
            given.number, given.active, width, shared, given.first_layer, given.every, frozenset(given.dense_layers)
        )
    if model.latent:
        latent = shape.Latent(
            model.latent.query_rank, model.latent.kv_rank, model.latent.key_rotary_dim, model.latent.value_dim
        )
    token_types = model.embedding.token_types
    if token_types is None:
        token_types = 2 if family.head == "pooler" else 0
    return shape.Shape(
        family,
        model.layers,
        hidden,
        attention.heads,
        attention.kv_heads or attention.heads,
        attention.head_dim or hidden // attention.heads,
        mlp,
        model.embedding.vocab_size,
        positions=model.embedding.positions or model.sequence_length,
        token_types=token_types,
        buckets=attention.position_buckets,
        encoder_layers=(model.encoder.layers or model.layers) if model.encoder else 0,
        experts=experts,
        latent=latent,
    )


def shape_keys(model: Model) -> list[str]:
    """The keys that size this model, except those whose null is what every model of its family has."""
    family = FAMILIES[model.family]
    keys = ["family", "layers", "hidden_size", "embedding.vocab_size"]
    if model.attention.kv_heads or model.attention.head_dim or model.latent or family.positions == "relative":
        keys.append("attention.heads")
    if family.gated or family.positions == "relative":
        keys += ["mlp_size", "tie_embeddings"]
    if family.gated and not model.latent:
        keys.append("attention.kv_heads")
    if family.positions == "learned" and model.embedding.positions is None:
        keys.append("sequence_length")
    if model.experts:
        keys.append("experts.number")
    if model.latent:
        keys += [f"latent.{name}" for name in ("query_rank", "kv_rank", "key_rotary_dim", "value_dim")]
    return [f"model.{key}" for key in keys]


def usual_mlp_size(hidden: int, *, gated: bool) -> int:
    """A gated block has three matrices for two, so Llama takes 2/3 of 4 x hidden, rounded up to a multiple of 256."""
    if not gated:
        return 4 * hidden
    step = 3 * 256
    return (8 * hidden + step - 1) // step * 256
