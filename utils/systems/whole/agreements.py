"""Rules across a job's files. Each gets the main config, from which the others are reached, and names both places."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence

from ...problems import DEFAULT, Problem
from ...rules.checks import HeadSplit, multiple_of
from ...rules.rule import Value
from ...sources.nodes import Argument
from ..tables.view import DEVICES, View
from .facts import Fact, disagreement, fact_in, times

_CODE = "files-disagree"
_MICRO_BATCH, _ACCUMULATION = "per_device_train_batch_size", "gradient_accumulation_steps"
# DeepSpeed's keys that Trainer compares with its own.
_MATCHED = {
    "train_micro_batch_size_per_gpu": _MICRO_BATCH,
    "gradient_accumulation_steps": _ACCUMULATION,
    "gradient_clipping": "max_grad_norm",
    "optimizer.params.lr": "learning_rate",
    "optimizer.params.eps": "adam_epsilon",
    "optimizer.params.weight_decay": "weight_decay",
    "scheduler.params.warmup_max_lr": "learning_rate",
}
_FILLED = (
    *_MATCHED,
    "optimizer.params.betas",
    *(f"scheduler.params.{name}" for name in ("warmup_min_lr", "warmup_num_steps", "total_num_steps")),
)
# Elsewhere DeepSpeed takes "auto" for its default.
_NEEDS_FILLING = re.compile(r"train_\w+|gradient_\w+|(optimizer|scheduler)\.params\.\w+|(fp16|bf16)\.enabled")
_AXES = "parallelism_config.parallelism_config_{}_size"

Rule = Callable[[View], Iterator[Problem]]


def _other(view: View, system: str) -> View | None:
    """The trainer's own DeepSpeed file comes first, as it does for Trainer."""
    if view.system.name == system:
        return view
    part = next((part for part in view.parts if part.system == system), None)
    return part.view if part else None


def _trainers(view: View, name: str) -> Fact | None:
    """One of Trainer's arguments, if the job has a Trainer and the value is sure."""
    key = view.system.trainer_key(view, name)
    found = fact_in(view, key) if key else None
    return None if found is None or found.value in (None, "auto") else found


def _written(view: View | None, key: str) -> Fact | None:
    """A value that is there, and is left to nobody."""
    if view is None or key not in view.entries or key in view.unknown or view.entries[key].value in (None, "auto"):
        return None
    return None if key in view.doubtful else fact_in(view, key)


def _differs(theirs: Fact, own: Fact | None) -> Iterator[Problem]:
    if own is not None and theirs.value != own.value:
        yield disagreement(_CODE, f'{theirs} must equal {own}, or be "auto"', theirs, own)


def _matching(key: str, name: str) -> Rule:
    def check(view: View) -> Iterator[Problem]:
        theirs = _written(_other(view, "deepspeed"), key)
        if theirs and not (name == _MICRO_BATCH and _is_on(view, "auto_find_batch_size")):
            yield from _differs(theirs, _trainers(view, name))

    return check


def _is_on(view: View, name: str) -> bool:
    return bool((found := _trainers(view, name)) and found.value)


def _whole_batch(view: View) -> Iterator[Problem]:
    whole = _written(_other(view, "deepspeed"), "train_batch_size")
    micro, steps = (_trainers(view, name) if whole else None for name in (_MICRO_BATCH, _ACCUMULATION))
    if whole and micro and steps and not _is_on(view, "auto_find_batch_size"):
        each = times(micro, steps)
        if each.value and whole.value % each.value:
            yield disagreement(_CODE, f'{whole} must be a multiple of {each}, or be "auto"', whole, micro, steps)
        else:
            devices = view.value(DEVICES)
            yield from _differs(whole, times(Fact(devices.value, devices.description, micro.origin), each))


def _betas(view: View) -> Iterator[Problem]:
    if theirs := _written(_other(view, "deepspeed"), "optimizer.params.betas"):
        first, second = _trainers(view, "adam_beta1"), _trainers(view, "adam_beta2")
        if first and second:
            yield from _differs(theirs, Fact([first.value, second.value], f"{first} and {second}", first.origin))


def _precision(view: View, name: str) -> Fact | None:
    """Either of its two switches asks for it. TRL uses bfloat16 unless it is told otherwise."""
    if not view.system.trainer_key(view, name):
        return None
    switches = [found for found in (_trainers(view, name), _trainers(view, f"{name}_full_eval")) if found]
    if name == "bf16" and view.system.name == "trainer" and view["bf16"] is None:
        switches.insert(0, Fact(not view["fp16"], f"bf16 (TRL's default, {str(not view['fp16']).lower()})"))
    elif _trainers(view, name) is None:
        return None
    return next((switch for switch in switches if switch.value), switches[0])


def _same_precision(name: str) -> Rule:
    def check(view: View) -> Iterator[Problem]:
        if theirs := _written(_other(view, "deepspeed"), f"{name}.enabled"):
            yield from _differs(theirs, _precision(view, name))

    return check


def _steps(view: View) -> Iterator[Problem]:
    """Without `max_steps`, their number follows from the data."""
    deepspeed = _other(view, "deepspeed")
    total, warmup = (_written(deepspeed, f"scheduler.params.{key}_num_steps") for key in ("total", "warmup"))
    steps = _trainers(view, "max_steps") if total or warmup else None
    steps = steps if steps and steps.value > 0 else None
    if total:
        yield from _differs(total, steps)
    own = _trainers(view, "warmup_steps") if warmup else None
    if own and not own.value and _is_on(view, "warmup_ratio"):
        own = _trainers(view, "warmup_ratio")
    if warmup and own and (steps or not 0 < own.value < 1):
        number = math.ceil(steps.value * own.value) if steps and 0 < own.value < 1 else int(own.value)
        if "transformers" not in view.system.packages or view.is_release("transformers", "5.19.."):
            number = max(number, 1)
        yield from _differs(
            warmup, own._replace(value=number, said=own.said if number == own.value else f"the {number} of {own}")
        )


def _auto_is_filled(view: View) -> Iterator[Problem]:
    deepspeed, start = _other(view, "deepspeed"), view.context.job
    if deepspeed is None:
        return
    left = [key for key, entry in deepspeed.entries.items() if entry.value == "auto" and _NEEDS_FILLING.fullmatch(key)]
    if view.system.trainer_key(view, _MICRO_BATCH):
        left, who = [key for key in left if ".params." in key and key not in _FILLED], "Trainer does not fill it"
    elif start and _calls_deepspeed_itself(start.program.words, start.source) and start.launcher.name != "accelerate":
        who = f"{start.program.name} ({start.origin}) uses neither Trainer nor accelerate, which fill it"
    else:
        return
    for key in left:
        auto = fact_in(deepspeed, key)
        yield disagreement("auto-not-filled", f"{auto} stays as it is: {who}", auto)


def _calls_deepspeed_itself(words: Sequence[Argument], source: str) -> bool:
    has_its_flag = any(word.text.startswith("--deepspeed_config") for word in words)
    fills = re.search(r"Trainer\b|\baccelerate\b|[\"']auto[\"']|train_micro_batch_size_per_gpu", source)
    return (has_its_flag or "deepspeed.initialize" in source) and not fills


def _engine(view: View) -> Fact | None:
    """What accelerate is told to use, in a job that has a trainer."""
    accelerate = _other(view, "accelerate")
    if accelerate is None or not view.system.trainer_key(view, _MICRO_BATCH):
        return None
    return fact_in(accelerate, "distributed_type")


def _one_engine(view: View) -> Iterator[Problem]:
    engine = _engine(view)
    if engine is None or engine.value not in ("DEEPSPEED", "FSDP"):
        return
    for name, kind in (("deepspeed", "DEEPSPEED"), ("fsdp", "FSDP")):
        own = _written(view, view.system.trainer_key(view, name))
        if own and own.value and kind != engine.value:
            own = own if isinstance(own.value, (str, bool)) else Fact(True, f"{name} ({own.origin})", own.origin)
            yield disagreement(_CODE, f"accelerate's {engine} cannot be combined with {own}", engine, own)
    section, own = _written(_other(view, "accelerate"), "deepspeed_config.zero_stage"), _written(view, "deepspeed")
    if section and own and engine.value == "DEEPSPEED":
        message = (
            f"accelerate's {section} is ignored, since the trainer has DeepSpeed settings of its own ({own.origin})"
        )
        yield disagreement("setting-ignored", message, section, own, is_warning=True)


def _accelerates_deepspeed(key: str, name: str) -> Rule:
    """accelerate makes a DeepSpeed config of its section, which Trainer then compares like a file."""

    def check(view: View) -> Iterator[Problem]:
        engine = _engine(view)
        theirs = _written(_other(view, "accelerate"), f"deepspeed_config.{key}")
        if theirs and engine and engine.value == "DEEPSPEED" and not _written(view, "deepspeed"):
            yield from _differs(theirs._replace(said=f"accelerate's {theirs}"), _trainers(view, name))

    return check


def _one_precision(view: View) -> Iterator[Problem]:
    theirs = _written(_other(view, "accelerate"), "mixed_precision") if _engine(view) else None
    opposite = {"bf16": "fp16", "fp16": "bf16"}.get(theirs.value if theirs else "")
    own = _precision(view, opposite) if opposite else None
    if theirs and own and own.value:
        message = f"accelerate's {theirs} is not the trainer's {own}"
        yield disagreement(_CODE, message, theirs, own, is_warning=own.origin is DEFAULT)


def _one_checkpointing(view: View) -> Iterator[Problem]:
    engine = _engine(view)
    theirs = _written(_other(view, "accelerate"), "fsdp_config.fsdp_activation_checkpointing")
    if engine and engine.value == "FSDP" and theirs and theirs.value:
        for name in ("gradient_checkpointing", "activation_checkpointing"):
            if (own := _written(view, view.system.trainer_key(view, name))) and own.value:
                yield disagreement(_CODE, f"accelerate's {theirs} cannot be combined with {own}", theirs, own)


def _as_value(one: Fact) -> Value:
    return Value(one.value, description=one.said)


def _size(view: View, *places: tuple[str, str]) -> Fact | None:
    sizes = (_written(_other(view, system), key) for system, key in places if system != view.system.name)
    return next((size for size in sizes if size and type(size.value) is int and size.value > 1), None)


def linked_sizes(view: View) -> tuple[Fact | None, Fact | None, Fact | None]:
    """The tensor, sequence and context parallelism that the other files ask for."""
    return (
        _size(view, ("accelerate", _AXES.format("tp")), ("deepspeed", "tensor_parallel.autotp_size")),
        _size(view, ("accelerate", _AXES.format("sp")), ("deepspeed", "sequence_parallel_size")),
        _size(view, ("accelerate", _AXES.format("cp"))),
    )


def _sizes_fit(view: View) -> Iterator[Problem]:
    """Tensor parallelism splits the heads. Ulysses' sequence parallelism does too, and may repeat a KV head."""
    if not view.system.trainer_key(view, _MICRO_BATCH):
        return
    tensor, sequence, context = linked_sizes(view)
    length = _trainers(view, "max_length") if context else None
    if context and length:
        for problem in multiple_of(_as_value(length), Value(2), _as_value(context)):
            yield disagreement("sequence-not-divided", problem.message, length, context, is_warning=True)
    for size in (tensor, sequence):
        if size:
            heads = HeadSplit(
                view.value("the_model.heads"),
                view.value("the_model.kv_heads"),
                _as_value(size),
                repeats_kv=size is sequence,
            )
            for code, problems in (
                ("heads-not-divided", heads.of_heads()),
                ("kv-heads-not-divided", heads.of_kv_heads()),
            ):
                yield from (disagreement(code, problem.message, size) for problem in problems)


def _server_has_its_gpus(view: View) -> Iterator[Problem]:
    start = view.context.job
    gpus = start.machines.gpus if start and view.system.name == "vllm" else None
    if gpus and gpus.value and view["distributed_executor_backend"] != "ray" and not view["data_parallel_size_local"]:
        devices = view.value(DEVICES)
        is_one_of_many = (
            view["data_parallel_external_lb"]
            or view.is_given("data_parallel_rank")
            or view["data_parallel_backend"] == "ray"
        )
        if devices.value > gpus.value * view["nnodes"] and not is_one_of_many:
            origin = view.origin_of(view.first("tensor_parallel_size", "data_parallel_size", "pipeline_parallel_size"))
            needed = Fact(devices.value, devices.description, origin)
            yield disagreement("processes-differ", f"the server needs {needed}, more than {gpus}", needed, gpus)


RULES: list[Rule] = [
    *(_matching(key, name) for key, name in _MATCHED.items()),
    _whole_batch,
    _betas,
    _same_precision("fp16"),
    _same_precision("bf16"),
    _steps,
    _auto_is_filled,
    _one_engine,
    _accelerates_deepspeed("gradient_accumulation_steps", _ACCUMULATION),
    _accelerates_deepspeed("gradient_clipping", "max_grad_norm"),
    _one_precision,
    _one_checkpointing,
    _sizes_fit,
    _server_has_its_gpus,
]
