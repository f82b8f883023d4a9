"""What nanotron's loader accepts, and its trainer then dies of or ignores."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem, did_you_mean, printable
from ...resolve.objects import UNKNOWN
from ...rules.checks import broken, small
from ...rules.rule import Rule, Value
from . import sources
from .data import NanosetDatasetsArgs, nanosets
from .models import Decoder, OtherInit

MODEL = "model.model_config"
RESUME = "checkpoints.resume_checkpoint_path"
_MODE = "parallelism.tp_mode"
_CONTEXT = "parallelism.context_parallel_size"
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


def _asynchronous(switch: Value, mode: Value) -> Iterator[Problem]:
    if switch.value and mode.value != "REDUCE_SCATTER":
        yield broken(f"{switch} needs {mode} to be REDUCE_SCATTER", switch, mode)


def _context_resumes(context: Value, resume: Value) -> Iterator[Problem]:
    if context.value > 1 and resume.value is None:
        yield broken(f"{context} needs {resume} to be set: nanotron cannot make new weights with it", context, resume)


def _expert_axis(expert: Value) -> Iterator[Problem]:
    if expert.value > 1:
        reason = "nanotron asserts dp x tp x pp x cp processes, then arranges them as if experts were a fifth axis"
        yield broken(f"{expert} cannot start: {reason}", expert)


def _sparse_layers(sparse: Value, layers: Value) -> Iterator[Problem]:
    if sparse.value not in (None, [-1]) and any(not 0 <= layer < layers.value for layer in sparse.value):
        yield broken(f"{sparse} names a layer that is not among {layers}, counted from 0", sparse, layers)


def _has_tokenizer(stages: Value, tokenizer: Value) -> Iterator[Problem]:
    datasets = [stage.data.dataset for stage in stages.value or ()]
    if tokenizer.value is None and any(one and not isinstance(one, NanosetDatasetsArgs) for one in datasets):
        yield broken(f"a dataset of raw text needs {tokenizer} to be set", tokenizer)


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
        source=sources.TRAINER,
    ),
    Rule(
        "needs-setting",
        "The first weights have a method.",
        _initialisation,
        ["model.init_method"],
        name="init-method-needed",
        source="nanotron/config/config.py: get_config_from_dict",
    ),
    Rule(
        "needs-setting",
        "Raw text has a tokenizer.",
        _has_tokenizer,
        ["data_stages", "tokenizer.tokenizer_name_or_path"],
        name="raw-text-needs-tokenizer",
        source=sources.DATA_LOADER,
    ),
    Rule(
        "needs-setting",
        "A vocabulary of -1 has a dataset.",
        _vocabulary,
        [f"{MODEL}.vocab_size", "data_stages"],
        name="vocab-size-from-dataset",
        source=sources.CONFIG,
    ),
    Rule(
        "needs-setting",
        "Asynchronous tensor parallelism has REDUCE_SCATTER.",
        _asynchronous,
        ["parallelism.tp_linear_async_communication", _MODE],
        name="async-tp-needs-reduce-scatter",
        source="nanotron/parallel/tensor_parallel/nn.py: TensorParallelRowLinear.__init__",
    ),
    Rule(
        "needs-checkpoint",
        "Context parallelism resumes from a checkpoint.",
        _context_resumes,
        [_CONTEXT, RESUME],
        source="nanotron/trainer.py: DistributedTrainer._load_model_checkpoint",
    ),
    Rule(
        "expert-parallel-unsupported",
        "Expert parallelism is 1.",
        _expert_axis,
        ["parallelism.expert_parallel_size"],
        source="nanotron/parallel/context.py: ParallelContext._init_parallel_groups",
    ),
    Rule(
        "not-implemented",
        "The scaling method is one that exists.",
        _scaling,
        ["model.init_method.scaling_method", RESUME],
        name="scaling-method-implemented",
        source="nanotron/scaling/parametrization.py: StandardParametrizator._compute_scaling_factor",
    ),
    Rule(
        "not-implemented",
        "The activation is one that exists.",
        _activation,
        ["hidden_act"],
        section=Decoder,
        name="hidden-act-implemented",
        source="nanotron/nn/activations.py: ClassInstantier.__getitem__",
    ),
    Rule(
        "not-implemented",
        "The kernels take the dtype.",
        _dtype,
        ["model.dtype", f"{_MOE}.num_experts", "optimizer.zero_stage"],
        name="dtype-suits-kernels",
        source=sources.QWEN_KERNELS,
    ),
    Rule(
        "head-size-unsupported",
        f"A head's size is even, and at most {_WIDEST_HEAD}.",
        _head_size,
        ["hidden_size", "num_attention_heads"],
        section=Decoder,
        source=sources.QWEN_KERNELS,
    ),
]
TRAINER_RULES = [rule._replace(level="blocks") for rule in _BLOCKING]
TRAINER_WARNINGS = [
    Rule(
        "cannot-train",
        "The file is one for training.",
        _trains,
        ["optimizer", "data_stages"],
        "caution",
        source=sources.TRAINER,
    ),
    Rule(
        "setting-ignored",
        "The layers with experts exist.",
        _sparse_layers,
        [f"{_MOE}.layers", f"{MODEL}.num_hidden_layers"],
        "warning",
        name="moe-layers-exist",
        source="nanotron/models/qwen.py: Qwen2DecoderLayer.__init__",
    ),
    Rule(
        "setting-ignored",
        "No key is set that the trainer never reads.",
        _never_read,
        [f"{MODEL}.rope_scaling", "tokens.val_check_interval", "tokenizer.tokenizer_revision"],
        "caution",
        name="key-never-read",
        source="runcard: nanotron's config classes declare these keys, and none of its code reads them",
    ),
    Rule(
        "large-rate",
        "The epsilons are below 1.",
        small,
        [f"{MODEL}.rms_norm_eps", "optimizer.optimizer_factory.adam_eps"],
        "warning",
        name="large-epsilon",
        source="runcard: an epsilon of 1 or more has nearly always lost the minus of its exponent",
    ),
]
