"""A sweep on this machine: a folder and a log for each point, and a few points at a time."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..output.write import cannot_write, make_folder, write_file
from ..problems import Origin, counted, printable, refusal
from .command import Task
from .gpus import VISIBLE, GpuPool
from .processes import end_all, end_leftovers
from .run import Run, Start, save_files

LOG = "output.log"
_SUCCEEDED = "succeeded"  # This file holds the fingerprint of what has succeeded in its folder.
_FIRST_PORT = 29500  # The launchers' default, at which two jobs on one machine would meet.


@dataclass
class Point:
    """`result` is empty while the point has not ended."""

    task: Task
    start: Start
    result: str = ""
    has_succeeded: bool = False
    began: float | None = None
    seconds: float | None = None
    gpus: list[str] = field(default_factory=list)
    port: int = 0

    @property
    def log(self) -> str:
        return os.path.join(self.start.folder, LOG)


class LocalSweep:
    """Its folder has the same name each time, so that a second launch can tell what the first one finished."""

    def __init__(self, tasks: Sequence[Task], words: Sequence[str], folder: str, gpus: list[str]) -> None:
        self.folder = os.path.abspath(folder)
        self.pool = GpuPool(gpus)
        self._runs = [Run([task], words, None, None) for task in tasks]
        self.points = [Point(run.tasks[0], run.start_in(self.folder)) for run in self._runs]
        self.running: dict[subprocess.Popen[bytes], Point] = {}
        for point in self.points:
            if gpus and point.task.devices > len(gpus):
                message = f"is for {point.task.devices} devices, and this machine has {counted(len(gpus), 'GPU')}"
                raise refusal("cannot-launch", message, Origin(printable(point.task.point, 200)))
            if _fingerprint_in(point.start.folder) == point.task.fingerprint:
                point.result, point.has_succeeded = "succeeded before", True

    def waiting(self) -> list[Point]:
        return [point for point in self.points if not point.result and point.began is None]

    def run(self, jobs: int, environment: Mapping[str, str], on_change: Callable[[Point | None], None]) -> None:
        """Run what has not succeeded. `on_change` hears of each point that ends, and gets None as time passes.

        However this ends, no process of a point is left.
        """
        self._runs[0].check_programs()
        make_folder(self.folder)
        with _alone_in(self.folder):
            try:
                while self.waiting() or self.running:
                    self._start_more(jobs, environment, on_change)
                    on_change(None)
                    for process in self._next_to_end():
                        on_change(self._ended(process))
            finally:
                for point in self.running.values():
                    point.result = "interrupted"
                end_all(self.running)

    def _start_more(self, jobs: int, environment: Mapping[str, str], on_change: Callable[[Point], None]) -> None:
        for point in self.waiting():
            if len(self.running) >= jobs:
                return
            gpus = self.pool.take(None if point.task.is_one_process else point.task.devices)
            if gpus is None:
                continue
            ports = {other.port for other in self.running.values()}
            point.gpus, point.port = gpus, min(set(range(_FIRST_PORT, _FIRST_PORT + len(ports) + 1)) - ports)
            try:
                self._start(point, environment)
            except OSError as error:
                self.pool.give_back(gpus)
                point.result = f"not started: {error.strerror}"
                on_change(point)

    def _start(self, point: Point, environment: Mapping[str, str]) -> None:
        save_files(point.start)
        with contextlib.suppress(FileNotFoundError):
            os.remove(os.path.join(point.start.folder, _SUCCEEDED))
        variables = {"PYTHONUNBUFFERED": "1", **environment, **point.start.environment}
        if point.gpus:
            variables[VISIBLE] = ",".join(point.gpus)
        if not point.task.is_one_process:
            variables["MASTER_PORT"] = str(point.port)
        point.began = time.monotonic()
        with open(point.log, "ab") as log, _signals_deferred():  # An earlier try's log stays above this one's.
            process = subprocess.Popen(
                point.start.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                env=variables,
                start_new_session=True,
            )
            self.running[process] = point

    def _next_to_end(self) -> list[subprocess.Popen[bytes]]:
        """Return the processes that end within a second. It returns as soon as one does."""
        deadline = time.monotonic() + 1
        while self.running and time.monotonic() < deadline:
            if ended := [process for process in self.running if process.poll() is not None]:
                return ended
            time.sleep(0.02)
        return []

    def _ended(self, process: subprocess.Popen[bytes]) -> Point:
        end_leftovers(process)
        point, status = self.running.pop(process), process.returncode
        self.pool.give_back(point.gpus)
        point.seconds = time.monotonic() - (point.began or 0)
        if status == 0:
            point.result, point.has_succeeded = "succeeded", True
            write_file(os.path.join(point.start.folder, _SUCCEEDED), point.task.fingerprint + "\n")
        elif status < 0:
            point.result = f"failed (signal {-status})"
        else:
            point.result = f"failed (status {status})"
        return point


def _fingerprint_in(folder: str) -> str | None:
    try:
        with open(os.path.join(folder, _SUCCEEDED), encoding="ascii", errors="replace") as file:
            return file.read().strip()
    except OSError:
        return None


@contextlib.contextmanager
def _signals_deferred() -> Iterator[None]:
    """An interruption between starting a process and noting it down would leave that process running."""
    caught: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    handlers = {number: signal.getsignal(number) for number in numbers if callable(signal.getsignal(number))}
    for number in handlers:
        signal.signal(number, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for received in caught:
            signal.raise_signal(received)


@contextlib.contextmanager
def _alone_in(folder: str) -> Iterator[None]:
    """Two launches of one sweep would run the same points into the same folders."""
    import fcntl

    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise cannot_write(folder, error) from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise refusal("cannot-launch", "another launch is running this sweep", Origin(folder)) from None
        except OSError:  # Some network file systems have no locks.
            pass
        yield
    finally:
        os.close(descriptor)
