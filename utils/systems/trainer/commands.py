"""TRL's command and scripts, and the signs that a program of the user's own takes Trainer's flags."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ...keytables.flags import Flag
from ...keytables.table import table_at
from ...sources.nodes import Argument, Scalar, Table
from ..commands import Commands, CommandSpec, ConfigOpener, Invocation, KeyClass, Program, launchers
from ..launchers import TORCHRUN
from .accelerate_presets import LAUNCHER_KEYS, accelerate_preset

_TRAINERS = ("sft", "dpo", "grpo", "kto", "rloo", "reward", "distillation")
_NOT_FOR_ACCELERATE = ("--debug", "--gradient_accumulation_steps")  # accelerate has these too, and the trainer wins.
_TELLING_KEYS = frozenset({
    "per_device_train_batch_size", "per_device_eval_batch_size", "num_train_epochs", "lr_scheduler_type", "save_steps",
    "logging_steps", "save_strategy", "eval_strategy", "save_total_limit", "report_to", "model_name_or_path",
    "gradient_accumulation_steps", "dataloader_num_workers", "deepspeed",
})  # fmt: skip


def _with_its_launcher(invocation: Invocation, program: Program, open_config: ConfigOpener) -> Invocation:
    """The flags of `trl` and of its launcher stand in any order. It starts accelerate unless all are torchrun's."""
    accelerate = launchers()["accelerate"]
    flags = [flag for config in invocation.configs for flag in _launcher_flags_in(open_config(config.word))]
    flags += invocation.flags
    flags = [flag._replace(name=flag.name.replace("--accelerate_config", "--config_file")) for flag in flags]
    for_torchrun = [flag for flag in flags if TORCHRUN.has_option(flag)]
    for_accelerate = [flag for flag in flags if accelerate.has_option(flag) and flag.name not in _NOT_FOR_ACCELERATE]
    if all(flag in for_torchrun for flag in for_accelerate):
        taken = for_torchrun
        launcher = TORCHRUN.with_flags(taken).with_default("nproc_per_node", "gpu", program.origin)
    else:
        taken = for_accelerate
        launcher = accelerate.with_flags(taken)
        if "config_file" in launcher.given:
            launcher = launcher._replace(config=accelerate_preset(launcher.given["config_file"]))
    return invocation._replace(flags=[flag for flag in flags if flag not in taken], launcher=launcher)


def _launcher_flags_in(file: Table | None) -> list[Flag]:
    if file is None:
        return []
    flags = []
    for key, node in file.entries.items():
        if key in LAUNCHER_KEYS and isinstance(node, Scalar):
            flags.append(Flag(f"--{key}", node.origin, [Argument(node.text, node.origin)]))
    return flags


def _looks_like_its_flags(flags: Sequence[Flag]) -> bool:
    """A program with --deepspeed_config, or a bare --deepspeed, sets up DeepSpeed by itself, and so has no Trainer."""
    keys = {flag.key for flag in flags}
    if any(flag.key == "deepspeed" and not flag.words for flag in flags):
        return False
    return len(keys & _TELLING_KEYS) >= 2 and "deepspeed_config" not in keys


def _key_classes(name: str) -> list[KeyClass]:
    """Return the groups of a class of Transformers or TRL, from whichever of their modules it is imported."""
    package, cls = name.partition(".")[0], name.rpartition(".")[2]
    arguments = KeyClass("trainer", "transformers", "TrainingArguments")
    if package == "transformers" and cls in ("TrainingArguments", "Seq2SeqTrainingArguments"):
        return list(dict.fromkeys([arguments._replace(group=cls), arguments]))
    if package != "trl":
        return []
    groups = table_at(os.path.join(os.path.dirname(__file__), "trl.keys")).groups
    if cls in groups:
        return [KeyClass("trainer", "trl", cls)]
    trainer = cls.removesuffix("Config")
    if trainer != cls and f"Trainer{trainer}" in groups:
        return [KeyClass("trainer", "trl", f"Trainer{trainer}", trainer.lower()), arguments]
    return []


COMMANDS = Commands(
    programs=[
        CommandSpec("trl", verbs=_TRAINERS, config_flag="--config", refine=_with_its_launcher),
        CommandSpec(rf"trl[./]scripts[./](?P<verb>{'|'.join(_TRAINERS)})(\.py)?", config_flag="--config"),
    ],
    looks_like_its_flags=_looks_like_its_flags,
    class_parsers=("transformers.HfArgumentParser", "trl.TrlParser"),
    key_classes=_key_classes,
)
