"""Ending a job's process together with all that it has started."""

from __future__ import annotations

import contextlib
import glob
import os
import signal
import subprocess
import time
from collections.abc import Iterable

_SECONDS_TO_END = 10


def end_all(processes: Iterable[subprocess.Popen[bytes]]) -> None:
    """Ask some jobs to end, and kill what is left of them after a while. Each leads a process group."""
    processes = list(processes)
    # torchrun's workers have groups of their own, and could not be found any more once torchrun is gone.
    groups = {process.pid for process in processes} | _groups_below({process.pid for process in processes})
    _send(groups, signal.SIGTERM)
    deadline = time.monotonic() + _SECONDS_TO_END
    try:
        while time.monotonic() < deadline and any(process.poll() is None for process in processes):
            time.sleep(0.05)
    finally:  # A second Ctrl-C only cuts the wait short.
        _send(groups, signal.SIGKILL)
        for process in processes:
            process.wait()


def end_leftovers(process: subprocess.Popen[bytes]) -> None:
    """Kill what a finished job has left running in its group, which might hold on to a GPU."""
    _send([process.pid], signal.SIGKILL)


def _send(groups: Iterable[int], number: int) -> None:
    for group in groups:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)


def _groups_below(ancestors: set[int]) -> set[int]:
    """Return the process groups of some processes' descendants. Only Linux lists processes in /proc."""
    children: dict[int, list[tuple[int, int]]] = {}
    for path in glob.glob("/proc/[0-9]*/stat"):
        with contextlib.suppress(OSError, ValueError), open(path, "rb") as file:
            _, parent, group = file.read().rpartition(b")")[2].split()[:3]  # They follow the name, in brackets.
            children.setdefault(int(parent), []).append((int(path.split("/")[2]), int(group)))
    groups, waiting = set(), list(ancestors)
    while waiting:
        for child, own_group in children.pop(waiting.pop(), []):
            groups.add(own_group)
            waiting.append(child)
    return groups - {os.getpgrp()}
