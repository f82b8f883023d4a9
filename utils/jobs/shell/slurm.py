"""The command lines of `sbatch` and `srun`, and the sizes and variables that their options decide."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...problems import DEFAULT, Fix, Origin, Problem, closest, printable, problem_at
from ...sources.nodes import Argument, Unknown
from .masking import quotable
from .slurm_options import ALIASES, NEEDS_VALUE, OPTIONS, SHORT_NAMES, SITE_OPTIONS, SWITCH, VALUE_PATTERNS

_VARIABLES = {
    "nodes": ("SLURM_NNODES", "SLURM_JOB_NUM_NODES"),
    "ntasks": ("SLURM_NTASKS", "SLURM_NPROCS"),
    "ntasks-per-node": ("SLURM_NTASKS_PER_NODE",),
    "cpus-per-task": ("SLURM_CPUS_PER_TASK",),
    "gpus": ("SLURM_GPUS",),
    "gpus-per-node": ("SLURM_GPUS_PER_NODE",),
    "gpus-per-task": ("SLURM_GPUS_PER_TASK",),
    "job-name": ("SLURM_JOB_NAME",),
}
_COUNTS = ("nodes", "ntasks", "ntasks-per-node", "cpus-per-task")
_GPU_REQUESTS = ("gres", "gpus", "gpus-per-node", "gpus-per-task")


class Option(NamedTuple):
    """One option, by its long name. One that Slurm does not have is named as written, as `nodse` or `-z`.

    `has_value` tells `--comment=` from `--comment`.
    """

    name: str
    value: Argument
    has_value: bool


def kind_of(name: str, command: str) -> str | None:
    """Return whether an option needs a value, may have one or is a switch. It is None if the command lacks it."""
    return OPTIONS[command].get(name, SITE_OPTIONS.get(name))


def _completions(written: str, command: str) -> list[str]:
    """Return the options that a name may stand for. Slurm takes any start of a name that is not that of another."""
    if kind_of(written, command) is not None:
        return [written]
    for names in (OPTIONS[command], SITE_OPTIONS):
        if completions := [name for name in names if name.startswith(written)]:
            return completions
    return []


def take_options(waiting: list[Argument], command: str) -> Iterator[Option]:
    """Remove the options from the start of some words, and yield them."""
    while waiting:
        word = waiting[0]
        start = word.text
        if isinstance(word, Unknown):
            start = word.start
        if start == word.text == "--":
            del waiting[0]
            return
        if long := re.match(r"--([\w-]+)(=|\Z)", start):
            if isinstance(word, Unknown) and not long[2]:  # The rest of its name is unknown.
                return
            yield _long_option(waiting.pop(0), long[1], bool(long[2]), waiting, command)
        elif re.match(r"-[A-Za-z]", start):
            yield from _short_options(waiting.pop(0), start, waiting, command)
        else:
            return


def _long_option(word: Argument, written: str, has_equals: bool, waiting: list[Argument], command: str) -> Option:
    name = written
    if len(completions := _completions(written, command)) == 1:
        name = ALIASES.get(completions[0], completions[0])
    name_end, kind = len(written) + 2, kind_of(name, command)
    if has_equals:
        return Option(name, _value_in(word, name_end, name_end + 1), True)
    # A plugin's option is likely to take the next word, unless that is another option.
    if waiting and (kind == NEEDS_VALUE or (kind is None and not waiting[0].text.startswith("-"))):
        return Option(name, _value_after(word, waiting.pop(0)), True)
    return Option(name, _value_in(word, name_end, name_end), False)


def _short_options(word: Argument, start: str, waiting: list[Argument], command: str) -> Iterator[Option]:
    """Yield the options of a word such as `-lN2`, in which the first that takes a value takes the rest."""
    for end, letter in enumerate(start[1:], 2):
        name = SHORT_NAMES.get(letter, "")
        kind = kind_of(name, command)
        if kind is None:
            yield Option(f"-{letter}", _value_in(word, end, len(word.text)), False)
            return
        if kind == SWITCH:
            yield Option(name, _value_in(word, end, len(word.text)), False)
        elif kind == NEEDS_VALUE and end == len(word.text) and waiting:
            yield Option(name, _value_after(word, waiting.pop(0)), True)
        else:
            yield Option(name, _value_in(word, end, end), end < len(word.text))
            return


def _value_in(word: Argument, name_end: int, start: int) -> Argument:
    """Return the end of a word as the value of the option that the word starts with."""
    origin, text = word.origin, word.text[start:]
    line, column = origin.line, origin.column
    # The name and the value can only be marked apart if the word is written with no quotes and no expansion.
    if origin.value == (line, column, line, column + len(word.text)):
        extent = origin.value
        if text:
            extent = (line, column + start, line, column + len(word.text))
        origin = Origin(origin.source, line, column, column + name_end, extent)
    if isinstance(word, Unknown):
        return Unknown(text, origin, word.cause)
    return Argument(text, origin)


def _value_after(flag: Argument, word: Argument) -> Argument:
    """Return a word as the value of the option before it, with that option's line."""
    origin = _value_in(flag, len(flag.text), len(flag.text)).origin
    if word.origin.source == origin.source:
        origin = Origin(origin.source, origin.line, origin.column, origin.key_end, word.origin.value)
    if isinstance(word, Unknown):
        return Unknown(word.text, origin, word.cause)
    return Argument(word.text, origin)


def options_in(words: Sequence[Argument], *, is_srun: bool) -> tuple[dict[str, Argument], list[Argument]]:
    """Return the options that some words start with, and the other words.

    srun starts a step of several parts if its words hold a `:`. The other words are then the first part's command.
    """
    command = "sbatch"
    if is_srun:
        command = "srun"
    waiting = list(words)
    options = {option.name: option.value for option in take_options(waiting, command)}
    separators = [word for word in waiting if word.text == ":"]
    if not separators:
        return options, waiting
    while waiting and waiting[0].text == ":":
        del waiting[0]
        options |= {option.name: option.value for option in take_options(waiting, command)}
    first_command = list(itertools.takewhile(lambda word: word.text != ":", waiting))
    return of_several_parts(options, separators[0].origin), first_command


def of_several_parts(options: Mapping[str, Argument], origin: Origin) -> dict[str, Argument]:
    """Return the options of a heterogeneous job or step. Its parts differ in size, so no one size is known."""
    sizes = {"nodes", "ntasks", *(name for name in (*_COUNTS, *_GPU_REQUESTS) if name in options)}
    return dict(options) | {name: Unknown("", origin, "which part of a heterogeneous job runs it") for name in sizes}


def problems_of(name: str, value: Argument, command: str) -> Iterator[Problem]:
    """Yield what `sbatch` or `srun` would surely refuse in one option."""
    if kind_of(name, command) is None:
        yield from _problems_of_name(name, value.origin, command)
    elif name in VALUE_PATTERNS and not isinstance(value, Unknown):
        if re.fullmatch(VALUE_PATTERNS[name], value.text, re.ASCII):
            return
        message = f'{command} cannot use "{quotable(value.text)}" for --{name}'
        if "$" in value.text:
            message += "; it fills in no variables"
        yield problem_at("invalid-value", value.origin, (), message)


def _problems_of_name(name: str, origin: Origin, command: str) -> Iterator[Problem]:
    """A site's plugins add long options, so one that is merely not known here is no problem."""
    flag = printable(f"--{name}")
    completions = _completions(name, command)
    if name.startswith("-"):
        yield problem_at("unknown-flag", origin, (), f"{command} has no {printable(name)}")
    elif command == "sbatch" and name in OPTIONS["srun"]:
        yield problem_at("unknown-flag", origin, (), f"sbatch has no {flag}; it is an option of srun")
    elif near := closest(name.replace("_", "-"), [*OPTIONS[command], *SITE_OPTIONS], 0.8):
        fixes: tuple[Fix, ...] = ()
        if origin.key_end:
            fixes = (Fix(origin.span(of_key=True), f"--{near}"),)
        yield problem_at("unknown-flag", origin, (), f"{command} has no {flag}; did you mean --{near}?", fixes=fixes)
    elif completions:
        message = f"{command} cannot tell whether {flag} is short for --{completions[0]} or --{completions[1]}"
        yield problem_at("unknown-flag", origin, (), message)


def count_in(value: Argument | None) -> int | None:
    """Return the number in `8`, or in a request for GPUs such as `h100:8`. It is None for anything else."""
    if value is None or isinstance(value, Unknown):
        return None
    if found := re.fullmatch(r"(?:[\w.-]+:)?([1-9]\d{0,6})", value.text, re.ASCII):
        return int(found[1])
    return None


def gpus_of_a_node(options: Mapping[str, Argument]) -> tuple[str, int | None] | None:
    """Return the option that asks for GPUs on each node and their number, or None if no option does."""
    if "gpus-per-node" in options:
        return "gpus-per-node", count_in(options["gpus-per-node"])
    if "gres" not in options:
        return None
    gres = options["gres"]
    requests = re.findall(r"(?:^|,)(?:gres[/:])?gpu(?::([^,]*))?(?=,|$)", gres.text)
    if isinstance(gres, Unknown) or len(requests) > 1:
        return "gres", None
    if not requests:
        return None
    if re.fullmatch(r"(?:[A-Za-z][\w.-]*)?", requests[0]):  # A request with no number is for one GPU.
        return "gres", 1
    return "gres", count_in(Argument(requests[0], gres.origin))


def with_implied(directives: Mapping[str, Argument]) -> dict[str, Argument]:
    """Return the directives with the numbers of nodes and of tasks that follow from the other options."""
    options = dict(directives)
    if not options:
        return options
    tasks, tasks_per_node = count_in(options.get("ntasks")), count_in(options.get("ntasks-per-node"))
    if "nodes" in options:
        asked = count_in(options["nodes"])
        if tasks and asked and tasks < asked:  # sbatch asks for no more nodes than tasks.
            options["nodes"] = options["ntasks"]
    elif options.keys().isdisjoint(("nodelist", "nodefile")):
        if tasks and tasks_per_node:
            options["nodes"] = Argument(str(math.ceil(tasks / tasks_per_node)), options["ntasks"].origin)
        elif (tasks == 1 or "ntasks" not in options) and "gpus" not in options:
            options["nodes"] = Argument("1", next(iter(options.values())).origin)

    nodes = count_in(options.get("nodes"))
    if "ntasks" not in options and tasks_per_node and nodes:
        options["ntasks"] = Argument(str(tasks_per_node * nodes), options["ntasks-per-node"].origin)
    return options


def variables_of(directives: Mapping[str, Argument]) -> dict[str, Argument]:
    """Return the variables that Slurm gives to a batch script, as far as its directives decide them."""
    options = with_implied(directives)
    variables = {}
    for name, value in options.items():
        if isinstance(value, Unknown) or (name in _COUNTS and not count_in(value)):
            continue
        for variable in _VARIABLES.get(name, ()):
            variables[variable] = value
    name, gpus = _gpus_of_first_node(options)
    # A job that has its nodes to itself gets all their GPUs, however many it asks for.
    if gpus and "exclusive" not in options:
        variables["SLURM_GPUS_ON_NODE"] = Argument(str(gpus), options[name].origin)
    return variables


def _gpus_of_first_node(options: Mapping[str, Argument]) -> tuple[str, int | None]:
    """Return the option that decides the GPUs of the node on which the script runs, and their number."""
    if request := gpus_of_a_node(options):
        return request
    if count_in(options.get("nodes")) == 1 and "gpus" in options:
        return "gpus", count_in(options["gpus"])
    gpus_per_task, tasks = count_in(options.get("gpus-per-task")), tasks_of_each_node(options)
    if gpus_per_task and tasks:
        return "gpus-per-task", gpus_per_task * tasks
    return "", None


def tasks_of_each_node(options: Mapping[str, Argument]) -> int | None:
    """Return how many of the --ntasks a node gets, or None if Slurm may spread them unevenly."""
    nodes, tasks = count_in(options.get("nodes")), count_in(options.get("ntasks"))
    if not (nodes and tasks):
        return None
    # Beside --ntasks, --ntasks-per-node is only the most that a node gets.
    if nodes == 1 or tasks == nodes * (count_in(options.get("ntasks-per-node")) or 1):
        return tasks // nodes
    return None


def variables_changed_by(step: Mapping[str, Argument], outer: Mapping[str, str | None]) -> list[str]:
    """Return those of Slurm's variables that may have another value within a step than the `outer` one."""
    differing = set()
    for name, variables in _VARIABLES.items():
        if name in step and step[name].text != outer.get(variables[0]):
            differing.add(name)
    if "ntasks" not in step and differing & {"nodes", "ntasks-per-node"}:
        differing.add("ntasks")
    if "nodes" not in step:
        nodes = count_in(Argument(outer.get("SLURM_NNODES") or "", DEFAULT)) or 0
        has_fewer_tasks = "ntasks" in step and (count_in(step.get("ntasks")) or 0) < nodes
        if has_fewer_tasks or "nodelist" in step or "exclude" in step:
            differing.add("nodes")
    changed = [variable for name in differing for variable in _VARIABLES[name]]
    if any(name in step for name in _GPU_REQUESTS):
        changed.append("SLURM_GPUS_ON_NODE")
    return changed
