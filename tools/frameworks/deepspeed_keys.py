"""DeepSpeed has no schema for its top level, so its parser is given dicts that note which keys it asks them for."""

import contextlib
from typing import Any

from .describe import UNKNOWN, Group, Row, Tables, default_text, either, gets_in, one_of, type_like

MARK = "runcard_probe"
# The sections whose keys do not depend on their values, so that a probe finds them all.
COMPLETE = [
    "optimizer",
    "scheduler",
    "activation_checkpointing",
    "flops_profiler",
    "aio",
    "data_types",
    "torch_autocast",
]
DTYPES = "any_case({'bf16', 'fp16', 'fp32'})"
TYPES = {
    "train_batch_size train_micro_batch_size_per_gpu gradient_accumulation_steps": "int(ge=1) | {'auto'} | None",
    "gradient_clipping": "float | {'auto'}",
    "steps_per_print": "float | None",
    "communication_data_type seq_parallel_communication_data_type": f"{DTYPES} | None",
    "gradient_allreduce_op": "any_case({'mean', 'sum'})",
    "zero_optimization": "+ bool",
    "bf16 bfloat16": "+ None",
    "log_level": "any",
}


class Probe(dict[str, Any]):
    """`asked` has each key, with the default that came with the question."""

    def __init__(self, entries: dict[str, Any]) -> None:
        super().__init__(entries)
        self.asked: dict[str, list[Any]] = {}

    def __contains__(self, key: Any) -> bool:
        self.asked.setdefault(key, [])
        return super().__contains__(key)

    def get(self, key: str, *default: Any) -> Any:  # type: ignore[override]
        self.asked.setdefault(key, []).extend(default)
        return super().get(key, *default)

    def keys(self) -> Any:
        return self


def _parse(entries: dict[str, Any]) -> Any:
    """The pydantic class that was given the marked dict, if there was one."""
    from deepspeed.runtime.config import DeepSpeedConfig
    from deepspeed.runtime.config_utils import DeepSpeedConfigModel

    given_to, construct = [], DeepSpeedConfigModel.__init__

    def watched(self: Any, strict: bool = False, **data: Any) -> None:
        if data.pop(MARK, None):
            given_to.append(type(self))
            data = {}
        construct(self, strict, **data)

    DeepSpeedConfigModel.__init__ = watched
    with contextlib.suppress(Exception):  # A dict in place of a number fails, after the questions that matter.
        DeepSpeedConfig(entries)
    DeepSpeedConfigModel.__init__ = construct
    return next(iter(given_to), None)


def _row(defaults: list[Any]) -> Row:
    if not defaults or defaults[0] == {}:
        return Row("any")
    type_ = type_like(defaults[0])
    is_loose = type_ in ("str", "list")
    return Row("any" if is_loose else "float" if type_ == "int" else type_, default_text(defaults[0]))


def _section(found: Tables, key: str) -> str | None:
    """The name of the group of a top-level key, if it holds a section."""
    probe = Probe({MARK: True, "enabled": True, "type": "Adam"})
    if cls := _parse({"train_batch_size": 1, key: probe}):
        return found.type_of(cls)
    if not probe.asked:
        return None
    name = key.title().replace("_", "")
    group = found.new(name, "drops" if key in COMPLETE else "passes")
    group.rows = {inner: _row(defaults) for inner, defaults in probe.asked.items()}
    return name


def _allow_auto(group: Group) -> None:
    for row in group.rows.values():
        row.type = either(row.type, "{'auto'}")


def _optimizers(found: Tables) -> None:
    """The keys of `params`, for each `type`. Adam's are those of any of the classes that may be taken for it."""
    import torch
    from deepspeed.ops.adam import DeepSpeedCPUAdam, FusedAdam
    from deepspeed.runtime import config, lr_schedules

    adam = found.of_function("ParamsOfAdam", [FusedAdam, DeepSpeedCPUAdam, torch.optim.AdamW])
    adam.rows |= {"torch_adam": Row("bool", "False"), "betas": Row("list[float(ge=0, lt=1)]", "[0.9, 0.999]")}
    adam.retype({"lr eps weight_decay": "float(ge=0)"})
    _allow_auto(adam)
    for name in lr_schedules.VALID_LR_SCHEDULES:
        group = found.of_function(f"ParamsOf{name}", [getattr(lr_schedules, name)])
        group.retype({"warmup_type": "{'linear', 'log'}", "warmup_max_lr": "float | list[float] | None"})
        group.retype({"total_num_steps": "float", "warmup_min_lr lr_range_test_min_lr": "+ list[float]"})
        _allow_auto(group)

    def classes_in(module: Any) -> list[str]:
        return [name for name, cls in vars(module).items() if isinstance(cls, type) and not name.startswith("_")]

    schedulers = [name for name in classes_in(torch.optim.lr_scheduler) if "LR" in name or "Restarts" in name]
    optimizers = either(one_of(config.DEEPSPEED_OPTIMIZERS, any_case=True), one_of(classes_in(torch.optim)))
    found.groups["Optimizer"].retype({"type": optimizers, "params": "dict", "legacy_fusion": "bool"})
    found.groups["Scheduler"].retype(
        {"type": one_of([*lr_schedules.VALID_LR_SCHEDULES, *schedulers]), "params": "dict"}
    )


def tables() -> Tables:
    import deepspeed
    from deepspeed.runtime import config

    found = Tables("raw", "deepspeed")
    top = Probe({"train_batch_size": 1})
    _parse(top)
    removed = getattr(config, "_REMOVED_TOP_LEVEL_CONFIG_KEYS", {})
    root = found.new("Root", "drops")
    for key, defaults in top.asked.items():
        if key not in removed:
            section = _section(found, key)
            root.rows[key] = Row(section) if section else _row(defaults)
    for key, _ in gets_in(deepspeed.initialize, "config"):
        root.rows.setdefault(key, Row("int(ge=1)", UNKNOWN))
    pipeline = found.new("Pipeline", "passes")
    pipeline.rows = {key: _row([value]) for key, value in config.get_pipeline_config({}).items()}
    root.rows["pipeline"] = Row("Pipeline")
    root.retype(TYPES)
    found.groups["DataTypes"].retype({"grad_accum_dtype": "str | None"})
    if "Checkpoint" in found.groups:
        found.groups["Checkpoint"].retype({"tag_validation": "any_case({'fail', 'ignore', 'warn'})"})
    found.groups["DeepSpeedFP16Config"].retype({"loss_scale": "float(ge=0)"})
    for group in found.groups.values():
        if group.reading == "pydantic":  # Its models drop that word, and use their default.
            _allow_auto(group)
    _optimizers(found)
    return found
