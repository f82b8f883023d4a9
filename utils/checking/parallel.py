"""Shares the files of a long check among several processes. The results are those of one, in the same order."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence

from .linter import Linter
from .verdicts import CheckedFile

SECONDS_ALONE = 1.0  # Most checks end sooner, and pay nothing for processes.
_LEAST_FILES_LEFT = 20
_MOST_PROCESSES = 4  # A login node has many cores, and as many other users.
_FILES_AT_A_TIME = 4

_linter: Linter | None = None  # A forked process inherits it, with all that it has read so far.


def check_all(linter: Linter, names: Sequence[str]) -> Iterator[CheckedFile]:
    deadline = time.monotonic() + SECONDS_ALONE
    for index, name in enumerate(names):
        if time.monotonic() > deadline and len(names) - index >= _LEAST_FILES_LEFT and _processes_for(linter) > 1:
            yield from _in_processes(linter, names[index:])
            return
        yield linter.check(name)


def _processes_for(linter: Linter) -> int:
    """Forking is only safe on Linux, and only while no code of the user's may have started threads or devices."""
    workspace = linter.workspace
    settings = workspace.project.settings if workspace.project else None
    if sys.platform != "linux" or workspace.has_users_class or (settings and (settings.systems or settings.schemas)):
        return 1
    return min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)


def _in_processes(linter: Linter, names: Sequence[str]) -> Iterator[CheckedFile]:
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    global _linter
    _linter, done = linter, 0
    try:
        context = multiprocessing.get_context("fork")
        pool = ProcessPoolExecutor(_processes_for(linter), context, signal.signal, (signal.SIGINT, signal.SIG_IGN))
        try:
            for file in pool.map(_check, names, chunksize=_FILES_AT_A_TIME):
                done += 1
                yield file
        finally:
            pool.shutdown(cancel_futures=True)
    except (OSError, BrokenExecutor):  # The machine allows no more processes, or has ended one.
        yield from map(linter.check, names[done:])


def _check(name: str) -> CheckedFile:
    assert _linter
    return _linter.check(name)
