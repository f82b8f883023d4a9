"""The options that sbatch and srun have, and the values that they take."""

from __future__ import annotations

import re

SHORT_NAMES = {
    "A": "account", "a": "array", "B": "extra-node-info", "b": "begin", "C": "constraint", "c": "cpus-per-task",
    "D": "chdir", "d": "dependency", "E": "preserve-env", "e": "error", "F": "nodefile", "G": "gpus", "H": "hold",
    "h": "help", "I": "immediate", "i": "input", "J": "job-name", "K": "kill-on-bad-exit", "k": "no-kill",
    "L": "licenses", "l": "label", "M": "clusters", "m": "distribution", "N": "nodes", "n": "ntasks", "O": "overcommit",
    "o": "output", "p": "partition", "Q": "quiet", "q": "qos", "r": "relative", "S": "core-spec", "s": "oversubscribe",
    "T": "threads", "t": "time", "u": "unbuffered", "V": "version", "v": "verbose", "W": "wait", "w": "nodelist",
    "X": "disable-status", "x": "exclude", "Z": "no-allocate",
}  # fmt: skip
ALIASES = {
    "tasks-per-node": "ntasks-per-node",
    "cpu_bind": "cpu-bind",
    "cluster": "clusters",
    "pack-group": "het-group",
}

# In these lists, `=` marks an option that needs a value, and `?` one that may have a value in the same word.
_OF_BOTH = """
    account= acctg-freq= bb= bbf= begin= chdir= cluster= cluster-constraint= clusters= comment= constraint= container=
    context= contiguous core-spec= cores-per-socket= cpu-freq= cpus-per-gpu= cpus-per-task= deadline= delay-boot=
    dependency= distribution= error= exclude= exclusive? export= extra-node-info= gpu-bind= gpu-freq= gpus=
    gpus-per-node= gpus-per-socket= gpus-per-task= gres= gres-flags= help hint= hold input= job-name= licenses=
    mail-type= mail-user= mcs-label= mem= mem-bind= mem-per-cpu= mem-per-gpu= mincpus= network= nice? no-kill? nodefile=
    nodelist= nodes= ntasks= ntasks-per-core= ntasks-per-gpu= ntasks-per-node= ntasks-per-socket= ntasks-per-tres=
    open-mode= output= overcommit oversubscribe partition= prefer= priority= profile= propagate? qos= quiet reboot
    reservation= signal= sockets-per-node= spread-job switches= tasks-per-node= test-only thread-spec= threads-per-core=
    time= time-min= tmp= usage use-min-nodes verbose version wckey=
"""
_OF_SBATCH = """
    array= batch= export-file= get-user-env? gid= ignore-pbs kill-on-invalid-dep= no-requeue parsable requeue? uid= wait
    wait-all-nodes= wrap=
"""
_OF_SRUN = """
    accel-bind= bcast? bcast-exclude= compress? cpu-bind= cpu_bind= debugger-test disable-status epilog= exact
    het-group= immediate? interactive jobid= kill-on-bad-exit? label mpi= msg-timeout= multi-prog no-allocate overlap?
    pack-group= preserve-env prolog= pty? quit-on-interrupt relative= send-libs? slurmd-debug= task-epilog=
    task-prolog= threads= unbuffered wait= whole
"""
# Only some releases or a common plugin have these, so they make no abbreviation of another option ambiguous.
_OF_SOME_SITES = """
    async consolidate-segments container-id= environment= external external-launcher? extra= gid= ignore-signals=
    mem-update= oom-kill-step? parsable power= resources= resv-ports? runtime= segment= spread-segments stepmgr
    treewidth= tres-bind= tres-per-task= uid= wait-for-children x11?
    container-entrypoint container-entrypoint-log container-env= container-image= container-mount-home
    container-mounts= container-name= container-readonly container-remap-root container-save= container-workdir=
    container-writable no-container-entrypoint no-container-mount-home no-container-remap-root
"""
NEEDS_VALUE, MAY_HAVE_VALUE, SWITCH = "=", "?", ""


def _table(listed: str) -> dict[str, str]:
    return dict(re.findall(r"([\w-]+)([=?]?)", listed))


# For each command, its options and what each takes.
OPTIONS = {"sbatch": _table(_OF_BOTH + _OF_SBATCH), "srun": _table(_OF_BOTH + _OF_SRUN)}
SITE_OPTIONS = _table(_OF_SOME_SITES)

_COUNT = r"\+?0*[1-9]\d*"
_SIZE = r"(?i)\+?\d+(?:[kmgt](?:i?b)?)?"
_TIME = r"(?i)\d+(?:-\d*)?(?::\d+){0,2}|infinite|unlimited|-1"
_MAIL_TYPE = r"none|begin|end|fail|requeue|all|invalid_depend|stage_out|time_limit(?:_[589]0)?|array_tasks"
# What the value of an option has to match, in the release of Slurm that takes the most.
VALUE_PATTERNS = {
    "nodes": r"\+?\d+[kKmM]?(?:[-,:]\d+[kKmM]?)*",
    **dict.fromkeys(["ntasks", "ntasks-per-node", "cpus-per-task", "cpus-per-gpu", "ntasks-per-gpu"], _COUNT),
    **dict.fromkeys(["mem", "mem-per-cpu", "mem-per-gpu", "tmp"], _SIZE),
    **dict.fromkeys(["time", "time-min"], _TIME),
    # Slurm passes over the types that it does not know, as long as it knows one.
    "mail-type": rf"(?i)(?:.*,)?(?:{_MAIL_TYPE})(?:,.*)?",
    "open-mode": r"(?i)[at].*",
    "exclusive": r"(?i)|exclusive|oversubscribe|user|mcs|topo|allocation|node",
    "wait-all-nodes": r"[01]",
}
