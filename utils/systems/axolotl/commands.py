"""Axolotl's command, which starts a launcher by itself and hands it the words after `--`."""

from __future__ import annotations

from collections.abc import Sequence

from ...keytables.flags import Flag
from ...sources.nodes import Argument, Unknown
from ..commands import Commands, CommandSpec, ConfigOpener, Invocation, NamedConfig, Program, launchers
from ..context import Certainty
from ..launchers import NO_LAUNCHER, TORCHRUN, Launcher

_VERBS = ("train", "preprocess", "evaluate", "inference", "merge-lora", "vllm-serve", "quantize")
_FOR_THE_LAUNCHER = ("num_processes", "main_process_port")
_TAKE_OTHER_FILES = ("--cloud", "--sweep")
_MODULE = CommandSpec(r"axolotl\.cli\.[\w.]+", config_first=True, certainty=Certainty.EXTENDS)


def _knowing_its_flags(invocation: Invocation, program: Program, open_config: ConfigOpener) -> Invocation:
    return invocation._replace(is_near_miss_sure=True)


def _read_command(invocation: Invocation, program: Program, open_config: ConfigOpener) -> Invocation:
    texts = [word.text for word in program.words]
    end = len(texts)
    if "--" in texts:
        end = texts.index("--")
    own = _MODULE.sorted_words(invocation.system, program.words[:end])
    configs = own.configs or _file_after_a_flag(own.flags)
    passed = [flag for flag in own.flags if flag.key in _FOR_THE_LAUNCHER]
    return own._replace(
        verb=invocation.verb,
        configs=configs,
        flags=[flag for flag in own.flags if flag not in passed],
        launcher=_launcher(invocation.verb, own.flags, passed, program.words[end + 1 :], program),
        is_near_miss_sure=True,
    )


def _file_after_a_flag(flags: Sequence[Flag]) -> list[NamedConfig]:
    """Take the config file off the words of a flag, since it may follow that flag's value."""
    for flag in flags:
        if flag.words and flag.words[-1].text.endswith((".yaml", ".yml")) and flag.name not in _TAKE_OTHER_FILES:
            return [NamedConfig(flag.words.pop(), "axolotl")]
    return []


def _launcher(
    verb: str, flags: Sequence[Flag], passed: Sequence[Flag], tail: Sequence[Argument], program: Program
) -> Launcher:
    name = "accelerate"
    for flag in flags:
        if flag.key == "launcher" and flag.words:
            name = flag.words[0].text
    if verb == "train" and name == "python":
        return NO_LAUNCHER
    if verb != "train" or name not in ("accelerate", "torchrun"):
        return NO_LAUNCHER._replace(more_options=Unknown(verb, program.origin, "how its training is launched"))
    words = [word for flag in passed for word in (Argument(flag.name, flag.origin), *flag.words)]
    launcher, _ = launchers()[name].read([*words, *tail])
    if launcher.spec is TORCHRUN and "rdzv_endpoint" in launcher.given:
        return launcher.with_default("rdzv_backend", "c10d", program.origin)
    return launcher


COMMANDS = Commands(
    programs=[CommandSpec("axolotl", verbs=_VERBS, refine=_read_command), _MODULE._replace(refine=_knowing_its_flags)]
)
