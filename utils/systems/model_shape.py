"""From the `model` section to its shape and its count."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..models import sizes
from ..models.families import is_known, known
from ..models.options import Options, UnusableError
from ..models.parameters import parameters
from ..models.shape import Shape, shape_of
from ..output.basis import Remark
from ..problems import ConfigError, printable, refusal
from ..resolve.lookup import reach
from .model import Model

if TYPE_CHECKING:
    from ..models.borrowed.count import Answer


def is_kept_whole(options: Mapping[str, Any] | None) -> bool:
    """Whether the options are a whole config.json, which no family's blocks describe."""
    return options is not None and "model_type" in options


def family_of(name: str, options: Mapping[str, Any] | None) -> sizes.Family | None:
    """None if it is not known. Other rules say why."""
    if is_kept_whole(options) or not is_known(name):
        return None
    try:
        return known(name, options or {}).family
    except UnusableError:
        return None


def sizes_of(model: Model) -> sizes.Sizes:
    """For a model of a known family."""
    attention, hidden = model.attention, model.hidden_size
    family, options, _ = known(model.family, model.options or {})
    token_types = model.embedding.token_types
    if token_types is None:
        token_types = 2 if model.family == "bert" else 0
    chosen: dict[str, Any] = {
        "gated": model.mlp_gated,
        "tied": model.tie_embeddings,
        "attention_bias": attention.bias,
        "mlp_bias": model.mlp_bias,
        "task": model.task,
    }
    family = family._replace(**{key: value for key, value in chosen.items() if value is not None})
    mlp = model.mlp_size or usual_mlp_size(hidden, gated=family.gated)
    heads = attention.heads or 1
    return sizes.Sizes(
        family,
        model.layers,
        hidden,
        heads,
        attention.kv_heads or heads,
        attention.head_dim or hidden // heads,
        mlp,
        model.embedding.vocab_size,
        positions=model.embedding.positions or model.sequence_length if family.positions == "learned" else 0,
        token_types=token_types,
        buckets=attention.position_buckets,
        rotary_dim=attention.rotary_dim,
        labels=model.labels or 2,
        encoder_layers=(model.encoder.layers or model.layers) if model.encoder else 0,
        experts=_experts(model, mlp),
        latent=_latent(model),
        options=options,
    )


def _latent(model: Model) -> sizes.Latent | None:
    if given := model.latent:
        return sizes.Latent(given.query_rank, given.kv_rank, given.key_rotary_dim, given.value_dim)
    return None


def _experts(model: Model, mlp: int) -> sizes.Experts | None:
    given = model.experts
    if given is None:
        return None
    width, shared = given.size or mlp, None
    if given.shared:
        shared = given.shared * (width if given.shared_size is None else given.shared_size)
    dense = frozenset(given.dense_layers)
    return sizes.Experts(given.number, given.active, width, shared, given.first_layer, given.every, dense)


def usual_mlp_size(hidden: int, *, gated: bool) -> int:
    """A gated block has three matrices for two, so Llama takes 2/3 of 4 x hidden, rounded up to a multiple of 256."""
    if not gated:
        return 4 * hidden
    step = 3 * 256
    return (8 * hidden + step - 1) // step * 256


def _without_blocks(model: Model) -> str:
    if is_known(model.family):
        return f"this {model.family} has weights that runcard does not know"
    return f'"{printable(model.family)}" is no family that runcard knows'


def _declined(code: str, start: str, error: UnusableError, end: str = "") -> ConfigError:
    problem = error.problems[0]
    return refusal(code, f"{start}: model.{problem.path} {problem.message}{end}")


def _borrowed(model: Model) -> Answer:
    from ..models.borrowed.count import borrowed_count
    from ..models.huggingface.other import restored, without_each_change

    def value_at(key: str) -> Any:
        return reach(model, key)[0]

    options = model.options or {}
    return borrowed_count(restored(options, value_at), without_each_change(options, value_at))


def parameters_of(model: Model) -> int:
    """Raises a ConfigError if the model cannot be counted."""
    start = "this model's parameters cannot be counted"
    if is_kept_whole(model.options):
        answer = _borrowed(model)
        if answer.parameters is None:
            raise refusal("not-computed", f"{_without_blocks(model)}; {answer.remark}")
        return answer.parameters
    if not is_known(model.family):
        raise refusal("not-computed", f"{start}: {_without_blocks(model)}")
    try:
        return parameters(shape_of(sizes_of(model)))
    except UnusableError as error:
        raise _declined("not-computed", start, error) from None


def planned_shape(model: Model, *, is_quantized: bool = True) -> Shape:
    """With its weights as they are stored. Raises a ConfigError if its memory cannot be told."""
    start = "this model's memory cannot be planned"
    if is_kept_whole(model.options) or not is_known(model.family):
        raise refusal("cannot-plan", f"{start}: {_without_blocks(model)}")
    try:
        shape = shape_of(sizes_of(model))
    except UnusableError as error:
        raise _declined("cannot-plan", start, error) from None
    if not model.quantization or not is_quantized:
        return shape
    from ..models.quantization.methods import quantized

    try:
        return quantized(shape, Options(model.quantization, "quantization"))
    except UnusableError as error:
        raise _declined(
            "cannot-plan", start, error, "; with model.quantization null it is planned unquantised"
        ) from None


def who_counted(model: Model) -> list[str]:
    """A remark, if it was not runcard."""
    if not is_kept_whole(model.options):
        return []
    answer = _borrowed(model)
    return [] if answer.parameters is None else [Remark(answer.remark)]


def shape_keys(model: Model) -> list[str]:
    """The keys that size this model, except those whose null is what every model of its family has."""
    family = family_of(model.family, model.options)
    if family is None:
        return who_counted(model)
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
    return [f"model.{key}" for key in keys] + _default_options(model)


def _default_options(model: Model) -> list[str]:
    """A config.json gives every option, so these are those of a family that was only named."""
    given = model.options or {}
    options = known(model.family, given).options.values
    unset = [name for name, value in options.items() if value is not None and name not in given]
    unset = [name for name in unset if name != "max_window_layers"]  # It only says which layers slide.
    if unset:
        return [Remark(f"rests on transformers' defaults in model.options for {', '.join(unset)}")]
    return []
