"""Which system a command's program is for, and which of its words are config files and flags."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ...keytables.arguments import Flag, split_flags
from ...problems import ConfigError
from ...sources.files import Files
from ...sources.nodes import Argument, Scalar, Unknown
from ...sources.stack import Stack
from ..bundled import default_system, signs_of
from ..model_files import is_model_file
from ..recognition.choice import may_be_ours, recognise
from ..registry import config_suffixes
from ..trainer.successors import LAUNCHER_KEYS
from .commands import Command, Program
from .options import vocabulary_of
from .places import Places

_TRL_SCRIPTS = re.compile(r"(?:^|[./])trl[./]scripts[./](\w+?)(?:\.py)?$")
_TRL_COMMANDS = ("sft", "dpo", "grpo", "kto", "rloo", "reward", "distillation")
_MEGATRON = re.compile(r"pretrain_(gpt|bert|t5|mamba|hybrid)\.py")
_MEGATRON_WITH_MORE = ("pretrain_vlm.py", "train_rl.py")
_SERVERS = ("vllm.entrypoints.openai.api_server",)
_AXOLOTL_COMMANDS = ("train", "preprocess", "evaluate", "inference", "merge-lora", "vllm-serve", "quantize")
_ONLY_TRAINERS = frozenset({
    "per_device_train_batch_size", "per_device_eval_batch_size", "num_train_epochs", "lr_scheduler_type", "save_steps",
    "logging_steps", "save_strategy", "eval_strategy", "save_total_limit", "report_to", "model_name_or_path",
    "gradient_accumulation_steps", "dataloader_num_workers", "deepspeed",
})  # fmt: skip
_NAMES_A_CONFIG = re.compile(r"--(deepspeed|(deepspeed[-_]|ds[-_])?config([-_]file)?)")
# They show, copy or change a file, and start no job with it.
_TOOLS = frozenset({
    "cat", "cp", "mv", "rm", "ls", "ln", "echo", "printf", "sed", "grep", "awk", "diff", "tee", "touch", "chmod", "git",
    "jq", "yq", "head", "tail", "wc", "scp", "rsync", "tar", "wget", "curl", "vim", "envsubst", "runcard", "pip",
})  # fmt: skip
_OTHER_FRAMEWORKS = re.compile(r"(^|/)(swift|verl|nemo)[./]")  # Their flags look like Trainer's, and mean other things.
_LARGEST_CONFIG = 200_000  # Bytes. A larger file that no flag calls a config is data.
_LONGEST_SOURCE = 2_000_000


class Config(NamedTuple):
    """A file that a program is given. `system` is empty if it could not be told."""

    word: Argument
    system: str
    flag: str = ""


class Use(NamedTuple):
    """A program is "known" with all its flags, or "extends" a known one with flags of its own, or is a "guess".

    `role` is the trainer that it runs, and `source` its text where that is here.
    """

    system: str
    certainty: Literal["known", "extends", "guess"]
    configs: Sequence[Config] = ()
    flags: Sequence[Flag] = ()
    leading: Sequence[Argument] = ()
    role: str = ""
    source: str = ""


def use_of(command: Command, files: Files, script: str) -> Use:
    """It also tells the command of the launcher that a framework's own command starts."""
    program = command.program
    verb = program.words[0].text if program.words else ""
    if program.name == "trl" and verb in _TRL_COMMANDS:
        return _trl(command, verb, files, script)
    if program.name == "axolotl" and verb in _AXOLOTL_COMMANDS:
        return _axolotl(command, verb)
    if program.name.startswith("axolotl.cli.") and program.words:
        return _file_first("axolotl", program.words)._replace(certainty="extends")
    if program.name in ("llamafactory-cli", "lmf", "llamafactory.cli") and verb in (
        "train",
        "sft",
        "export",
        "chat",
        "api",
        "eval",
    ):
        return _file_first("llamafactory", program.words[1:])._replace(role=verb)
    if (program.name == "vllm" and verb == "serve") or program.name in _SERVERS:
        return _with_config_flag("vllm", program.words if program.is_python else program.words[1:])
    if _MEGATRON.fullmatch(program.name) or program.name in _MEGATRON_WITH_MORE:
        leading, flags = split_flags(program.words)
        return Use("megatron", "known" if _MEGATRON.fullmatch(program.name) else "extends", (), flags, leading)
    found = _TRL_SCRIPTS.search(program.path.text if program.path else program.name)
    if found and found[1] in _TRL_COMMANDS:
        return _with_config_flag("trainer", program.words)._replace(role=found[1])
    return _unknown(program, Places(command.folder, command.call.written), files, script)


def _with_config_flag(system: str, words: Sequence[Argument]) -> Use:
    leading, flags = split_flags(words)
    named = [flag for flag in flags if flag.name == "--config" and flag.words]
    leading += [word for flag in named for word in flag.words[1:]]
    configs = [Config(flag.words[0], system, flag.name) for flag in named[-1:]]
    return Use(system, "known", configs, [flag for flag in flags if flag not in named], leading)


def _file_first(system: str, words: Sequence[Argument]) -> Use:
    leading, flags = split_flags(words)
    return Use(system, "known", [Config(word, system) for word in leading[:1]], flags, leading[1:])


def _as_words(flags: Sequence[Flag]) -> list[Argument]:
    return [word for flag in flags for word in (Argument(flag.name, flag.origin), *flag.words)]


def _trl(command: Command, trainer: str, files: Files, script: str) -> Use:
    """Its flags and its launcher's stand in any order. It starts accelerate unless they are all torchrun's."""
    use = _with_config_flag("trainer", command.program.words[1:])
    places = Places(command.folder, command.call.written)
    in_file = [flag for config in use.configs for flag in _launchers_keys(places.find(config.word.text, script), files)]
    use = use._replace(flags=[*in_file, *use.flags])
    torchruns = [
        flag for flag in use.flags if flag.name.lstrip("-").replace("-", "_") in vocabulary_of("torchrun").takes_value
    ]
    accelerates = [
        flag
        for flag in use.flags
        if vocabulary_of("accelerate").name_of(flag.name) or flag.name == "--accelerate_config"
    ]
    accelerates = [flag for flag in accelerates if flag.name not in ("--debug", "--gradient_accumulation_steps")]
    taken = accelerates if any(flag not in torchruns for flag in accelerates) else torchruns
    renamed = [flag._replace(name=flag.name.replace("--accelerate_config", "--config_file")) for flag in taken]
    if not command.options.launcher:
        command.use_launcher("torchrun" if taken is torchruns else "accelerate", _as_words(renamed))
    return use._replace(flags=[flag for flag in use.flags if flag not in taken], role=trainer)


def _launchers_keys(path: str | None, files: Files) -> list[Flag]:
    """Those in the file of `trl`, which it hands to its launcher."""
    try:
        entries = Stack(None, files).open(path).entries if path and os.path.isfile(path) else {}
    except ConfigError:
        return []
    nodes = {key: node for key, node in entries.items() if key in LAUNCHER_KEYS and isinstance(node, Scalar)}
    return [Flag(f"--{key}", node.origin, [Argument(node.text, node.origin)]) for key, node in nodes.items()]


def _axolotl(command: Command, verb: str) -> Use:
    words = list(command.program.words[1:])
    end = next((index for index, word in enumerate(words) if word.text == "--"), len(words))
    leading, flags = split_flags(words[:end])
    own = {flag.name.replace("-", "_"): flag for flag in flags}
    for flag in flags:  # Its file may follow a flag's value.
        if (
            not leading
            and flag.words
            and flag.words[-1].text.endswith((".yaml", ".yml"))
            and flag.name not in ("--cloud", "--sweep")
        ):
            leading.append(flag.words.pop())
    chosen = own["__launcher"].words[0].text if "__launcher" in own and own["__launcher"].words else "accelerate"
    passed = [own[name] for name in ("__num_processes", "__main_process_port") if name in own]
    if verb == "train" and chosen in ("accelerate", "torchrun") and not command.options.launcher:
        command.use_launcher(chosen, [*_as_words(passed), *words[end + 1 :]])
    elif not command.options.launcher and (verb != "train" or chosen != "python"):
        command.options.more = Unknown(verb, command.origin, "how its training is launched")
    configs = [Config(word, "axolotl") for word in leading[:1]]
    return Use("axolotl", "extends", configs, [flag for flag in flags if flag not in passed], leading[1:])


def _unknown(program: Program, places: Places, files: Files, script: str) -> Use:
    """Its config files say what it is for. Failing those, its flags may."""
    if program.name in _TOOLS:
        return Use("", "guess")
    leading, flags = split_flags(program.words)
    configs = list(_configs(leading, flags, places, files, script))
    systems = [config.system for config in configs if config.system]
    source = _source(program, places, script)
    main = next((system for system in systems if system not in ("deepspeed", "accelerate")), "")
    if (
        not main
        and program.is_python
        and not _OTHER_FRAMEWORKS.search(program.path.text if program.path else program.name)
    ):
        main = _system_of_flags({flag.name for flag in flags})
    reads_trainers_flags = main == "trainer" and re.search(r"\b(HfArgumentParser|TrlParser)\(", source)
    main = main or next((system for system in systems if system == "deepspeed"), "")
    return Use(main, "extends" if reads_trainers_flags else "guess", configs, flags, leading, source=source)


def _system_of_flags(flags: set[str]) -> str:
    names = {flag.lstrip("-").replace("-", "_") for flag in flags}
    if len(flags & signs_of("megatron")) >= 4:
        return "megatron"
    if "finetuning_type" in names and len(names & signs_of("llamafactory")) >= 2:
        return "llamafactory"
    return "trainer" if len(names & _ONLY_TRAINERS) >= 2 and "deepspeed_config" not in names else ""


def _configs(
    leading: Sequence[Argument], flags: Sequence[Flag], places: Places, files: Files, script: str
) -> Iterator[Config]:
    named = [*((word, "") for word in leading), *((word, flag.name) for flag in flags for word in flag.words)]
    for word, flag in named:
        if not word.text.lower().endswith(config_suffixes()):
            continue
        if re.search("deepspeed|ds.config", flag):
            yield Config(word, "deepspeed", flag)
            continue
        path = None if isinstance(word, Unknown) or places.is_written(word.text) else places.find(word.text, script)
        is_called_a_config = bool(_NAMES_A_CONFIG.fullmatch(flag))
        if path is None and is_called_a_config:
            yield Config(word, "", flag)
        elif path and os.path.isfile(path):
            is_data = not is_called_a_config and os.path.getsize(path) > _LARGEST_CONFIG
            if not is_data and (system := _system_of_file(path, files)):
                yield Config(word, system, flag)


def _system_of_file(path: str, files: Files) -> str:
    """A file with no sign of any system would be taken for the default one's."""
    try:
        system = recognise([path], files).name
        if system != default_system():
            return system
        file = Stack(None, files).open(path)
    except ConfigError as error:
        is_broken = error.problems[0].code == "bad-syntax" and not path.endswith(".json")
        return default_system() if is_broken and may_be_ours(files.text(path, path)) else ""
    keys = {key.partition(".")[0] for key in file.entries}
    return system if not is_model_file(file) and len(keys & {"model", "execution", "training", "extends"}) > 1 else ""


def _source(program: Program, places: Places, script: str) -> str:
    path = places.find(program.path.text, script) if program.path else None
    if not path or not os.path.isfile(path):
        return ""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(_LONGEST_SOURCE)
    except OSError:
        return ""
