"""TRL's trainers, each without what it inherits unchanged, and the other classes that its scripts parse."""

import contextlib
import dataclasses
import importlib
import pkgutil
from collections.abc import Iterator
from typing import Any

from .describe import Row, Tables
from .transformers_keys import retype_inherited

# What the code takes beside what is annotated.
TYPES = {
    "lora_target_modules lora_target_parameters reward_funcs": "+ str",
    "scale_rewards": "{'batch', 'group', 'none'} | bool",
    "pad_to_multiple_of": "int | {'auto', 'none'} | None",
    "max_length max_completion_length max_prompt_length": "+ None",
    "top_k": "+ None",
}


def _trainer_configs() -> Iterator[Any]:
    import trl
    import trl.experimental
    from transformers import TrainingArguments

    modules = [trl]
    for found in pkgutil.iter_modules(trl.experimental.__path__):
        with contextlib.suppress(ImportError):  # It needs a package of its own.
            modules += [importlib.import_module(f"trl.experimental.{found.name}")] if found.ispkg else []
    for module in modules:
        for name in (name for name in dir(module) if name.endswith("Config")):
            cls = getattr(module, name)
            if isinstance(cls, type) and issubclass(cls, TrainingArguments):
                yield cls


def tables() -> Tables:
    import trl
    from transformers import TrainingArguments
    from trl.scripts.grpo import GRPOScriptArguments

    found = Tables("defaults", "trl")
    inherited = {field.name: field for field in dataclasses.fields(TrainingArguments)}
    for cls in _trainer_configs():
        group = found.of_class(cls, "drops", name="Trainer" + cls.__name__.removesuffix("Config"))
        for field in dataclasses.fields(cls):
            if inherited.get(field.name) is field:
                group.rows.pop(field.name, None)
        retype_inherited(group)
        if "loss_type" in group.rows and group.rows["loss_type"].type.startswith("list["):
            group.retype({"loss_type": "+ " + group.rows["loss_type"].type.removeprefix("list[").rpartition("]")[0]})
    found.of_class(GRPOScriptArguments, "drops", name="ScriptArguments").rows["env"] = Row("dict")
    found.of_class(trl.ModelConfig, "drops")
    found.of_class(trl.DatasetMixtureConfig, "drops")
    found.groups["DatasetConfig"].reading = "raw"
    for group in found.groups.values():
        group.retype(TYPES)
    return found
