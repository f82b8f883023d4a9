"""The llm system's rules about a model's family, its options, its checkpoint and its quantisation."""

from __future__ import annotations

from collections.abc import Iterator

from ...models.families import family_names, is_known, known
from ...models.options import Options, UnusableError
from ...models.shape import Shape, shape_of
from ...problems import ConfigError, Problem, closest, did_you_mean, printable
from ...resolve.lookup import reach
from ...rules.checks import broken, divides, first_set
from ...rules.rule import Rule, Value
from ..model import Model, Precision
from ..model_shape import family_of, is_kept_whole, planned_shape, sizes_of
from . import sources

_TENSOR = "execution.tensor_parallel"
_ATTENTION_TENSOR = "execution.attention_tensor_parallel"
_EXPERT_TENSOR = "execution.expert_tensor_parallel"
# The options that count the heads of a block which stands in for attention.
_OTHER_HEADS = ["linear_num_key_heads", "linear_num_value_heads", "linear_num_heads"]
_OTHER_HEADS += ["mamba_n_heads", "mamba_num_heads", "num_heads", "o_groups"]
# Keys that may be null in a model that is kept whole, and that change nothing there unless its file has them.
_OPTIONAL_SIZES = ["mlp_size", "mlp_gated", "mlp_bias", "tie_embeddings", "attention.heads", "attention.kv_heads"]
_OPTIONAL_SIZES += ["attention.bias", "experts.number", "latent.kv_rank", "task", "labels"]


def _at(key: str) -> Value:
    """A key that a problem is about, and that the rule did not read by itself."""
    return Value(None, key)


def _is_known(family: Value, options: Value) -> Iterator[Problem]:
    if not is_kept_whole(options.value) and not is_known(family.value):
        hint = did_you_mean(family.value, family_names()) or "; give the model's config.json with --config instead"
        yield broken(f'"{printable(family.value)}" is not a known family{hint}', family)


def _has_heads(heads: Value, family: Value, options: Value) -> Iterator[Problem]:
    record = family_of(family.value, options.value)
    if heads.value is None and record and "attention.heads" not in record.keys.derived:
        yield broken(f"{heads} must be a whole number, since {family} has attention", heads, family)


def _unread_options(family: Value, options: Value) -> Iterator[tuple[str, str | None]]:
    """Each, with the option that it nearly is."""
    if options.value and family_of(family.value, options.value):
        own = known(family.value, options.value).reads
        yield from ((name, closest(name, own)) for name in options.value if name not in own)


def _misspelt_options(family: Value, options: Value) -> Iterator[Problem]:
    for name, near in _unread_options(family, options):
        if near:
            yield broken(f"is no option of {printable(family.value)}; did you mean {near}?", _at(f"options.{name}"))


def _foreign_options(family: Value, options: Value) -> Iterator[Problem]:
    """They are left when a later layer changes the family."""
    for name, near in _unread_options(family, options):
        if not near:
            option = _at(f"options.{name}")
            yield broken(f"{option} does nothing in {family}", option, family)


def _unmarked_sizes(model: Value) -> Iterator[Problem]:
    if not is_kept_whole(model.value.options):
        return
    from ...models.huggingface.other import marked_keys

    followed = marked_keys(model.value.options)
    for key in _OPTIONAL_SIZES:
        if key not in followed and reach(model.value, key)[0] is not None:
            yield broken("is not in this model's config.json, so its count does not follow it", _at(f"model.{key}"))


def _partly_checked(family: Value, options: Value) -> Iterator[Problem]:
    if is_kept_whole(options.value) and not is_known(family.value):
        yield broken(f"{family} is no family that runcard knows, so only its common keys are checked", family)


def _shape(model: Model) -> Shape | None:
    """None where other rules say what is wrong, or where the count will."""
    try:
        return planned_shape(model)
    except ConfigError:
        return None


def _usable_options(model: Value) -> Iterator[Problem]:
    given: Model = model.value
    if not given.options or is_kept_whole(given.options) or not is_known(given.family):
        return
    try:
        shape_of(sizes_of(given))
    except UnusableError as error:
        yield broken(error.problems[0].message, _at(f"model.{error.problems[0].path}"))
    except ConfigError:  # It is too deep to count, which is no fault of its options.
        return


def _usable_quantization(quantization: Value) -> Iterator[Problem]:
    if not quantization.value:
        return
    from ...models.quantization.methods import UnknownMethodError, quantization_of

    try:
        quantization_of(Options(quantization.value, quantization.key))
    except UnknownMethodError:  # Only `plan` needs to know it, and says so.
        return
    except UnusableError as error:
        yield from error.problems


def _whole_groups(model: Value, tensor: Value, attention_tensor: Value, expert_tensor: Value) -> Iterator[Problem]:
    axes = {"tensor": tensor, "heads": first_set(attention_tensor, tensor), "experts": first_set(expert_tensor, tensor)}
    if not model.value.quantization or all(axis.value == 1 for axis in axes.values()):
        return
    from ..quantization_rules import split_groups

    if _shape(model.value):
        yield from split_groups(model.value, axes, _at("model.quantization"))


def _other_heads(family: Value, options: Value, attention_tensor: Value, tensor: Value) -> Iterator[Problem]:
    devices = first_set(attention_tensor, tensor)
    if devices.value == 1 or not family_of(family.value, options.value):
        return
    values = known(family.value, options.value or {}).options
    for name in _OTHER_HEADS:
        heads, key = values.get(name), f"model.options.{name}"
        if type(heads) is int and heads > 0:
            is_given = name in (options.value or ())
            yield from divides(devices, Value(heads, key) if is_given else Value(heads, "", f"{key} ({heads})"))


def _too_long(sequence: Value, longest: Value) -> Iterator[Problem]:
    if longest.value and sequence.value > longest.value:
        yield broken(f"{sequence} is above {longest}, the longest that the model was made for", sequence, longest)


def _overflows(precision: Value, saved: Value) -> Iterator[Problem]:
    if precision.value is Precision.float16 and saved.value is Precision.bfloat16:
        message = f"{precision} cannot hold numbers above 65504, and may overflow in a model with {saved}"
        yield broken(f"{message}; try bfloat16", precision, saved)


_FAMILY = ["family", "options"]
MODEL_RULES = [
    Rule(
        "invalid-value",
        "The family is known, or comes with its config.json.",
        _is_known,
        _FAMILY,
        section=Model,
        name="family-is-known",
        source="runcard: a model is counted from its family or its config.json",
    ),
    Rule(
        "invalid-value",
        "A family with attention has heads.",
        _has_heads,
        ["attention.heads", *_FAMILY],
        section=Model,
        name="attention-needs-heads",
        source="runcard: attention is counted from its heads",
    ),
    Rule(
        "unknown-key",
        "No option is nearly one of the family's.",
        _misspelt_options,
        _FAMILY,
        section=Model,
        name="option-misspelt",
        source="runcard: each family lists the options that its count reads",
    ),
    Rule(
        "uncounted-model",
        "The family is one whose blocks are known.",
        _partly_checked,
        _FAMILY,
        "caution",
        Model,
        source="runcard: only the common keys of an unknown family are checked",
    ),
    Rule(
        "setting-ignored",
        "The family reads every option.",
        _foreign_options,
        _FAMILY,
        "warning",
        Model,
        name="option-ignored-by-family",
        source="runcard: each family lists the options that its count reads",
    ),
    Rule(
        "setting-ignored",
        "A model that transformers counts has only its file's sizes.",
        _unmarked_sizes,
        ["model"],
        "warning",
        name="size-not-in-config-json",
        source="runcard: such a model is counted from its config.json alone",
    ),
    Rule(
        "unusable-value",
        "The family's blocks can be built from its options.",
        _usable_options,
        ["model"],
        name="options-are-usable",
        source="runcard: the count builds the family's blocks from its options",
    ),
    Rule(
        "unusable-value",
        "A known method of quantisation has values that it can use.",
        _usable_quantization,
        ["quantization"],
        "blocks",
        Model,
        name="quantization-is-usable",
        source="runcard: the plan works out the weights' bits from these values",
    ),
    Rule(
        "quantization-group-split",
        "Tensor parallelism cuts a quantised matrix between its groups.",
        _whole_groups,
        ["model", _TENSOR, _ATTENTION_TENSOR, _EXPERT_TENSOR],
        "blocks",
        source=sources.VLLM_GROUPS,
    ),
    Rule(
        "heads-not-divided",
        "Tensor parallelism divides the heads of linear attention and of Mamba.",
        _other_heads,
        ["model.family", "model.options", _ATTENTION_TENSOR, _TENSOR],
        name="tensor-parallel-divides-recurrent-heads",
        source=sources.VLLM_MAMBA,
    ),
    Rule(
        "sequence-too-long",
        "A sequence is no longer than the model was made for.",
        _too_long,
        ["sequence_length", "max_length"],
        "warning",
        Model,
        name="sequence-within-max-length",
        source="runcard: the model was not trained on later positions",
    ),
    Rule(
        "precision-may-overflow",
        "A model that was saved in bfloat16 is not run in float16.",
        _overflows,
        ["precision", "checkpoint_precision"],
        "warning",
        Model,
        source="runcard: float16 has a far smaller range than bfloat16",
    ),
]
