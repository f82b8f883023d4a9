"""What nanotron's loader accepts, and its trainer then dies of or ignores."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...problems import Problem, did_you_mean, printable
from ...resolve.objects import UNKNOWN
from ...rules.checks import broken, divides, first_set, multiple_of, small, within
from ...rules.rule import Rule, Value
from .data import NanosetDatasetsArgs, nanosets
from .models import Decoder, OtherInit
from .training import LoggingArgs, OptimizerArgs, ProfilerArgs

MODEL = "model.model_config"
RESUME = "checkpoints.resume_checkpoint_path"
_TENSOR, _MODE = "parallelism.tp", "parallelism.tp_mode"
_CONTEXT, _SEQUENCE = "parallelism.context_parallel_size", "tokens.sequence_length"
_MOE = f"{MODEL}.moe_config"
_ACTIVATIONS = [
    "gelu", "gelu_10", "gelu_accurate", "gelu_fast", "gelu_new", "gelu_python", "gelu_pytorch_tanh", "laplace",
    "linear", "mish", "quick_gelu", "relu", "relu2", "relu6", "sigmoid", "silu", "swish", "tanh",
]  # fmt: skip
_WIDEST_HEAD = 256


def _sections(*sections: Value) -> Iterator[Problem]:
    """A file with neither an optimizer nor data is one for generating or converting, which has a rule of its own."""
    if any(section.value is not None for section in sections if section.key in ("optimizer", "data_stages")):
        for section in sections:
            if section.value is None:
                yield broken(f"nanotron cannot train without {section}", section)


def _trains(optimizer: Value, stages: Value) -> Iterator[Problem]:
    if optimizer.value is None and stages.value is None:
        yield broken(f"without {optimizer} and {stages}, nanotron cannot train from this file", optimizer, stages)


def _initialisation(method: Value) -> Iterator[Problem]:
    if isinstance(method.value, OtherInit) and not getattr(method.value, UNKNOWN, None):
        yield broken("needs one of std, use_mup and path", method)


def _scaling(method: Value, resume: Value) -> Iterator[Problem]:
    if method.value in ("LAYER_INDEX", "MODEL_SCALE") and resume.value is None:
        yield broken(f"nanotron does not implement {method.value}; use NUM_LAYERS or NONE", method)


def _activation(name: Value) -> Iterator[Problem]:
    if name.value in _ACTIVATIONS:
        return
    hint = did_you_mean(name.value, _ACTIVATIONS) or f"; it has {', '.join(_ACTIVATIONS)}"
    if name.value.lower() == "swiglu":
        hint = "; the block is always gated, so silu gives SwiGLU"
    yield broken(f'nanotron has no activation "{printable(name.value)}"{hint}', name)


def _dtype(dtype: Value, experts: Value, optimizer: Value) -> Iterator[Problem]:
    """FlashAttention takes 16 bits only, and the experts' grouped product only bfloat16."""
    taken = ["bfloat16"] if experts.value else ["bfloat16", "float16"]
    if dtype.value not in (None, *taken) and optimizer.value is not None:
        yield broken(f"nanotron's kernels do not train this model in {dtype.value}; use {' or '.join(taken)}", dtype)


def _head_size(hidden: Value, heads: Value) -> Iterator[Problem]:
    size = hidden.value // heads.value
    if size % 2 or not 0 < size <= _WIDEST_HEAD:
        need = f"rotary positions and FlashAttention need an even size, from 2 to {_WIDEST_HEAD}"
        yield broken(f"{hidden} / {heads} gives heads of {size}, but {need}", hidden, heads)


def _vocabulary(size: Value, stages: Value) -> Iterator[Problem]:
    if size.value == -1 and not nanosets(stages.value):
        yield broken("-1 needs a data stage with a dataset_folder to take it from", size)


def _padding_token(token: Value, vocabulary: Value, tensor: Value, multiple: Value) -> Iterator[Problem]:
    """Each device's share of the embedding is given the same index."""
    if token.value is None or vocabulary.value < 1:
        return
    step = tensor.value * multiple.value
    rows = (vocabulary.value + step - 1) // step * multiple.value
    if not -rows <= token.value < rows:
        share = f"the {rows} rows of {vocabulary} that each of {tensor} holds"
        yield broken(f"{token} must be among {share}; null will do", token, vocabulary, tensor)


def _asynchronous(switch: Value, mode: Value) -> Iterator[Problem]:
    if switch.value and mode.value != "REDUCE_SCATTER":
        yield broken(f"{switch} needs {mode} to be REDUCE_SCATTER", switch, mode)


def _scattered(
    mode: Value, tensor: Value, context: Value, sequence: Value, batch: Value, qwen: Value
) -> Iterator[Problem]:
    """Llama scatters along the sequence. Qwen2 first lays a micro-batch's samples end to end."""
    if mode.value != "REDUCE_SCATTER" or sequence.value is None or sequence.value % context.value:
        return
    if qwen.value is None or sequence.value // context.value * batch.value % tensor.value:
        for problem in multiple_of(sequence, *(axis for axis in (tensor, context) if axis.value > 1)):
            named = [Value(None, key) for key in problem.fields]
            yield broken(f"with {mode}, {problem.message}", *named, mode)


def _context_resumes(context: Value, resume: Value) -> Iterator[Problem]:
    if context.value > 1 and resume.value is None:
        yield broken(f"{context} needs {resume} to be set: nanotron cannot make new weights with it", context, resume)


def _expert_axis(expert: Value) -> Iterator[Problem]:
    if expert.value > 1:
        reason = "nanotron asserts dp x tp x pp x cp processes, then arranges them as if experts were a fifth axis"
        yield broken(f"{expert} cannot start: {reason}", expert)


def _ring(kernel: Value, context: Value, sequence: Value) -> Iterator[Problem]:
    if kernel.value == "llama3_ring_attention" and context.value == 1:
        yield from multiple_of(sequence, Value(2))


def _stride(stride: Value, tensor: Value, kv_heads: Value, heads: Value) -> Iterator[Problem]:
    kv_heads = first_set(kv_heads, heads)
    if stride.value is None or kv_heads.value % tensor.value:
        return
    own = kv_heads.value // tensor.value
    if stride.value < 1 or own % stride.value:
        yield broken(
            f"{stride} must divide the {own} of {kv_heads} that each of {tensor} has", stride, kv_heads, tensor
        )


def _dense_layers(tensor: Value, width: Value, sparse: Value, layers: Value) -> Iterator[Problem]:
    if sparse.value not in (None, [-1]) and len({n for n in sparse.value if 0 <= n < layers.value}) < layers.value:
        yield from divides(tensor, width)


def _shared_expert(tensor: Value, switch: Value, width: Value) -> Iterator[Problem]:
    if switch.value:
        yield from divides(tensor, width)


def _sparse_layers(sparse: Value, layers: Value) -> Iterator[Problem]:
    if sparse.value not in (None, [-1]) and any(not 0 <= layer < layers.value for layer in sparse.value):
        yield broken(f"{sparse} names a layer that is not among {layers}, counted from 0", sparse, layers)


def _stage_length(stages: Value, sequence: Value, resume: Value) -> Iterator[Problem]:
    """A run that resumes takes its stages' lengths from the checkpoint."""
    for index, stage in enumerate(stages.value or ()):
        own = Value(stage.sequence_length, f"{stages.key}.{index}.sequence_length")
        is_reached = resume.value is None or len(stages.value) == 1
        if is_reached and None not in (own.value, sequence.value) and own.value != sequence.value:
            yield broken(f"{own} must equal {sequence}, or be null", own, sequence)


def _has_tokenizer(stages: Value, tokenizer: Value) -> Iterator[Problem]:
    datasets = [stage.data.dataset for stage in stages.value or ()]
    if tokenizer.value is None and any(one and not isinstance(one, NanosetDatasetsArgs) for one in datasets):
        yield broken(f"a dataset of raw text needs {tokenizer} to be set", tokenizer)


def _checkpoint_interval(interval: Value) -> Iterator[Problem]:
    if interval.value == 0:
        yield broken("nanotron divides by this, so it cannot be 0; use one above tokens.train_steps", interval)


def _log_interval(interval: Value) -> Iterator[Problem]:
    if not interval.value:
        yield broken("nanotron divides by this, so it can be neither 0 nor null", interval)


def _patterns(patterns: Value) -> Iterator[Problem]:
    for index, pattern in enumerate(patterns.value or ()):
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            yield broken(f"is not a regular expression: {error}", Value(None, f"{patterns.key}.{index}"))


def _never_read(*settings: Value) -> Iterator[Problem]:
    for setting in settings:
        if setting.value and setting.value != -1:
            yield broken("nanotron's trainer never reads this", setting)


_BLOCKING = [
    Rule(
        "section-needed",
        "A training run has its tokens, optimizer, data, checkpoints and logging.",
        _sections,
        ["tokens", "optimizer", "data_stages", "checkpoints", "logging"],
    ),
    Rule("needs-setting", "The first weights have a method.", _initialisation, ["model.init_method"]),
    Rule(
        "needs-setting",
        "Raw text has a tokenizer.",
        _has_tokenizer,
        ["data_stages", "tokenizer.tokenizer_name_or_path"],
    ),
    Rule("needs-setting", "A vocabulary of -1 has a dataset.", _vocabulary, [f"{MODEL}.vocab_size", "data_stages"]),
    Rule(
        "needs-setting",
        "Asynchronous tensor parallelism has REDUCE_SCATTER.",
        _asynchronous,
        ["parallelism.tp_linear_async_communication", _MODE],
    ),
    Rule("needs-checkpoint", "Context parallelism resumes from a checkpoint.", _context_resumes, [_CONTEXT, RESUME]),
    Rule("expert-parallel-unsupported", "Expert parallelism is 1.", _expert_axis, ["parallelism.expert_parallel_size"]),
    Rule(
        "not-implemented",
        "The scaling method is one that exists.",
        _scaling,
        ["model.init_method.scaling_method", RESUME],
    ),
    Rule("not-implemented", "The activation is one that exists.", _activation, ["hidden_act"], section=Decoder),
    Rule(
        "not-implemented",
        "The kernels take the dtype.",
        _dtype,
        ["model.dtype", f"{_MOE}.num_experts", "optimizer.zero_stage"],
    ),
    Rule(
        "head-size-unsupported",
        f"A head's size is even, and at most {_WIDEST_HEAD}.",
        _head_size,
        ["hidden_size", "num_attention_heads"],
        section=Decoder,
    ),
    Rule(
        "out-of-bounds",
        "The padding token is within each device's rows of the embedding.",
        _padding_token,
        [f"{MODEL}.pad_token_id", f"{MODEL}.vocab_size", _TENSOR, "model.make_vocab_size_divisible_by"],
    ),
    Rule("out-of-bounds", "The seed has 32 bits.", within(0, 2**32 - 1), ["general.seed"]),
    Rule(
        "out-of-bounds",
        "The deviation and the decay are not negative.",
        within(0),
        ["model.init_method.std", "optimizer.weight_decay"],
    ),
    Rule("out-of-bounds", "Checkpoints have an interval.", _checkpoint_interval, ["checkpoints.checkpoint_interval"]),
    Rule(
        "out-of-bounds", "Logs have an interval.", _log_interval, ["iteration_step_info_interval"], section=LoggingArgs
    ),
    Rule("out-of-bounds", "The profiler records a step.", within(1), ["active"], section=ProfilerArgs),
    Rule(
        "out-of-bounds",
        "The profiler's other counts are not negative.",
        within(0),
        ["wait", "warmup", "repeat", "skip_first"],
        section=ProfilerArgs,
    ),
    Rule(
        "invalid-value",
        "The names without weight decay are regular expressions.",
        _patterns,
        ["weight_decay_exclude_named_params"],
        section=OptimizerArgs,
    ),
    Rule(
        "sequence-not-divided",
        "With REDUCE_SCATTER, tensor parallelism divides a device's tokens.",
        _scattered,
        [_MODE, _TENSOR, _CONTEXT, _SEQUENCE, "tokens.micro_batch_size", f"{MODEL}.is_qwen2_config"],
    ),
    Rule(
        "sequence-not-divided",
        "llama3_ring_attention has an even sequence, on one device too.",
        _ring,
        [f"{MODEL}._attn_implementation", _CONTEXT, _SEQUENCE],
    ),
    Rule(
        "stride-not-divided",
        "The ring's stride divides a device's KV heads.",
        _stride,
        [f"{MODEL}.ring_attn_heads_k_stride", _TENSOR, f"{MODEL}.num_key_value_heads", f"{MODEL}.num_attention_heads"],
    ),
    Rule(
        "mlp-not-divided",
        "Tensor parallelism divides the width of the dense layers among experts.",
        _dense_layers,
        [_TENSOR, f"{MODEL}.intermediate_size", f"{_MOE}.layers", f"{MODEL}.num_hidden_layers"],
    ),
    Rule(
        "mlp-not-divided",
        "Tensor parallelism divides the shared expert's width.",
        _shared_expert,
        [_TENSOR, f"{_MOE}.enable_shared_expert", f"{_MOE}.shared_expert_intermediate_size"],
    ),
    Rule(
        "lengths-differ",
        "A data stage has the run's sequence length.",
        _stage_length,
        ["data_stages", _SEQUENCE, RESUME],
    ),
]
TRAINER_RULES = [
    *(rule._replace(level="blocks") for rule in _BLOCKING),
    Rule("cannot-train", "The file is one for training.", _trains, ["optimizer", "data_stages"], "caution"),
    Rule(
        "setting-ignored",
        "The layers with experts exist.",
        _sparse_layers,
        [f"{_MOE}.layers", f"{MODEL}.num_hidden_layers"],
        "warning",
    ),
    Rule(
        "setting-ignored",
        "No key is set that the trainer never reads.",
        _never_read,
        [f"{MODEL}.rope_scaling", "tokens.val_check_interval", "tokenizer.tokenizer_revision"],
        "caution",
    ),
    Rule(
        "large-rate",
        "The epsilons are below 1.",
        small,
        [f"{MODEL}.rms_norm_eps", "optimizer.optimizer_factory.adam_eps"],
        "warning",
    ),
]
