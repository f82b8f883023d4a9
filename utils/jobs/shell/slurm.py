"""The options of `sbatch` and `srun`, a script's `#SBATCH` lines, and the variables that those decide."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from ...problems import Origin, Problem, Severity, closest, printable, problem_at
from ...sources.nodes import Argument, Unknown

_SHORT = {
    "A": "account", "a": "array", "B": "extra-node-info", "b": "begin", "C": "constraint", "c": "cpus-per-task",
    "D": "chdir", "d": "dependency", "e": "error", "F": "nodefile", "G": "gpus", "i": "input", "J": "job-name",
    "L": "licenses", "M": "clusters", "m": "distribution", "N": "nodes", "n": "ntasks", "o": "output",
    "p": "partition", "q": "qos", "r": "relative", "S": "core-spec", "T": "threads", "t": "time", "w": "nodelist",
    "x": "exclude",
}  # fmt: skip
# They take no word after them. Some take a value after `=`.
_SWITCHES = """
    contiguous exclusive get-user-env hold ignore-pbs nice no-kill no-requeue overcommit oversubscribe parsable
    propagate quiet reboot requeue spread-job test-only use-min-nodes verbose wait exact overlap label unbuffered
    pty multi-prog kill-on-bad-exit preserve-env disable-status immediate no-allocate quit-on-interrupt bcast
    compress send-libs stepmgr container-mount-home no-container-mount-home container-remap-root
    no-container-remap-root container-writable container-readonly container-entrypoint no-container-entrypoint
"""
_OTHERS = """
    acctg-freq batch bb bbf cluster-constraint comment container container-id container-image container-mounts
    container-name container-workdir container-env container-save cores-per-socket cpu-bind cpu-freq cpus-per-gpu
    deadline delay-boot export export-file extra gid gpu-bind gpu-freq gpus-per-node gpus-per-socket gpus-per-task
    gres gres-flags hint jobid kill-on-invalid-dep mail-type mail-user mcs-label mem mem-bind mem-per-cpu
    mem-per-gpu mincpus mpi network ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket open-mode power
    prefer priority profile reservation segment signal sockets-per-node switches thread-spec threads-per-core
    time-min tmp tres-bind tres-per-task uid wait-all-nodes wckey wrap
"""
_NAMES = (*_SHORT.values(), *_SWITCHES.split(), *_OTHERS.split())
_COUNTS = ("nodes", "ntasks", "ntasks-per-node", "cpus-per-task")
_TIME = r"\d+(-\d+)?(:\d+){0,2}|(?i:infinite|unlimited|-1)"
_VARIABLES = {
    "nodes": "SLURM_NNODES SLURM_JOB_NUM_NODES",
    "ntasks": "SLURM_NTASKS SLURM_NPROCS",
    "ntasks-per-node": "SLURM_NTASKS_PER_NODE",
    "cpus-per-task": "SLURM_CPUS_PER_TASK",
    "gpus": "SLURM_GPUS",
    "gpus-per-node": "SLURM_GPUS_PER_NODE",
    "gpus-per-task": "SLURM_GPUS_PER_TASK",
    "job-name": "SLURM_JOB_NAME",
}


def _long_name(written: str) -> str:
    """Slurm takes any start of a name that is not that of another."""
    written = {"tasks-per-node": "ntasks-per-node", "cpu_bind": "cpu-bind"}.get(written, written)
    if written in _NAMES:
        return written
    completed = [name for name in _NAMES if name.startswith(written)]
    return completed[0] if len(completed) == 1 else written


def options_in(words: Sequence[Argument], *, is_srun: bool) -> tuple[dict[str, Argument], list[Argument]]:
    """The options that some words start with, and the other words."""
    options: dict[str, Argument] = {}
    waiting = list(reversed(words))
    while waiting and (found := re.match(r"--([\w-]+)(=?)|-([A-Za-z])", waiting[-1].text)):
        word = waiting.pop()
        name = _long_name(found[1]) if found[1] else _SHORT.get(found[3], f"-{found[3]}")
        is_switch = name in _SWITCHES.split() or name[0] == "-"
        takes_word = not is_switch or (is_srun and name in ("wait", "-W"))
        value, text = word, word.text[found.end() :]
        if not text and not found[2] and takes_word and waiting and not waiting[-1].text.startswith("--"):
            value = waiting.pop()
            text = value.text
        text = text.removeprefix("=") if found[3] else text
        options[name] = (
            Unknown(text, word.origin, value.cause) if isinstance(value, Unknown) else Argument(text, word.origin)
        )
    return options, waiting[::-1]


def read_directives(text: str, name: str) -> tuple[dict[str, Argument], list[Problem]]:
    """sbatch reads them up to the first line that is neither blank nor a comment."""
    options: dict[str, Argument] = {}
    problems: list[Problem] = []
    first_command = 0
    first_document = text.partition("<<")[0].count("\n") + 2  # In a here-document, the lines are another script's.
    for number, line in enumerate(text.split("\n"), 1) if "#SBATCH" in text else ():
        origin = Origin(name, number)
        if line.startswith("#SBATCH") and not first_command:
            options |= _directive(line.removeprefix("#SBATCH"), origin, problems)
        elif line.startswith("#SBATCH") and number < first_document:
            message = f"sbatch does not read this line, since it follows the command at line {first_command}"
            problems.append(problem_at("setting-ignored", origin, (), message, severity=Severity.WARNING))
        elif line.strip() and not line.lstrip().startswith("#") and not first_command:
            first_command = number
    return options, problems


def _directive(text: str, origin: Origin, problems: list[Problem]) -> dict[str, Argument]:
    try:
        words = shlex.split(text[:10_000], comments=True)
    except ValueError:
        problems.append(problem_at("bad-syntax", origin, (), "a quote in this line is never closed"))
        return {}
    options, _ = options_in([Argument(word, origin) for word in words], is_srun=False)
    problems += (problem for name, value in options.items() for problem in problems_of(name, value, "sbatch"))
    return options


def problems_of(name: str, value: Argument, command: str) -> Iterator[Problem]:
    """A site's plugins add options, so only a near miss is surely wrong."""
    if name not in _NAMES and name[0] != "-" and (near := closest(name.replace("_", "-"), _NAMES, 0.8)):
        message = f"{command} has no --{printable(name)}; did you mean --{near}?"
        yield problem_at("unknown-flag", value.origin, (), message)
    elif not isinstance(value, Unknown):
        pattern = _TIME if name == "time" else r"\d+[kKmM]?([-,:]\d+)*" if name in _COUNTS else None
        if pattern and not re.fullmatch(pattern, value.text):
            why = "; it fills in no variables" if "$" in value.text else ""
            message = f'{command} cannot use "{printable(value.text)}" for --{name}{why}'
            yield problem_at("invalid-value", value.origin, (), message)


def count_in(value: Argument | None) -> int | None:
    """That of `8`, and of a request for GPUs such as `h100:8`."""
    if value is None or isinstance(value, Unknown):
        return None
    found = re.fullmatch(r"(?:[\w.-]+:)?([1-9]\d{0,6})", value.text, re.ASCII)
    return int(found[1]) if found else None


def gpus_of_a_node(options: Mapping[str, Argument]) -> tuple[str, int | None] | None:
    """The option that asks for them and their number, or None if neither of the two that can is there."""
    if "gpus-per-node" in options:
        return "gpus-per-node", count_in(options["gpus-per-node"])
    gres = options.get("gres")
    requests = re.findall(r"(?:^|,)(?:gres[/:])?gpu(?::([^,]*))?(?=,|$)", gres.text) if gres else []
    if not gres or not requests:
        return None
    if isinstance(gres, Unknown) or len(requests) > 1:
        return "gres", None
    return "gres", count_in(Argument(requests[0], gres.origin)) if re.search(r"(^|:)\d+$", requests[0]) else 1


def with_implied(directives: Mapping[str, Argument]) -> dict[str, Argument]:
    """With the nodes and the tasks that follow from the other options."""
    options = dict(directives)
    if not options:
        return options
    origin = next(iter(options.values())).origin
    tasks, each = count_in(options.get("ntasks")), count_in(options.get("ntasks-per-node"))
    if "nodes" not in options and tasks and each:
        options["nodes"] = Argument(str(-(-tasks // each)), options["ntasks"].origin)
    elif (
        "nodes" not in options
        and (tasks == 1 or options.keys().isdisjoint(("ntasks", "nodelist")))
        and "gpus" not in options
    ):
        options["nodes"] = Argument("1", origin)
    if "ntasks" not in options and each and (nodes := count_in(options.get("nodes"))):
        options["ntasks"] = Argument(str(each * nodes), options["ntasks-per-node"].origin)
    return options


def variables_of(directives: Mapping[str, Argument]) -> dict[str, Argument]:
    options = with_implied(directives)
    sure = [name for name in _VARIABLES if name in options and (name not in _COUNTS or count_in(options[name]))]
    variables = {variable: options[name] for name in sure for variable in _VARIABLES[name].split()}
    asked, gpus = gpus_of_a_node(options) or ("", None)
    if gpus:
        variables["SLURM_GPUS_ON_NODE"] = Argument(str(gpus), options[asked].origin)
    return variables
