"""`launch GRID --jobs N`: what is shown while a sweep runs on this machine, and once it has ended."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence

from ..launch.local import LocalSweep, Point
from ..problems import counted, printable
from ..schema.secret_names import masked_command
from .output import note, paint, report

_FAILED, _INTERRUPTED = 1, 130


def run_here(sweep: LocalSweep, jobs: int, environment: Mapping[str, str], *, is_dry_run: bool) -> int:
    waiting = sweep.waiting()
    if is_dry_run:
        for point in waiting:
            print(masked_command(point.start.line()))
        return 0
    gpus = len(sweep.pool.users)
    if gpus and min(jobs, len(waiting)) > gpus and waiting[0].task.is_one_process:
        note(f"the config does not count its devices, so {jobs} jobs share {counted(gpus, 'GPU')}")
    print(f"sweep folder: {printable(sweep.folder, 1000)}", file=sys.stderr)
    for path, dump in waiting[0].start.files.items() if waiting else ():
        report(dump.warnings(path))
    status = 0
    try:
        with _ending_as_by_ctrl_c(), _Progress(sweep) as progress:
            sweep.run(jobs, environment, progress.show)
    except KeyboardInterrupt:
        status = _INTERRUPTED
    print("\n".join(_table(sweep.points)))
    if all(point.has_succeeded for point in sweep.points):
        return status
    return status or _FAILED


@contextlib.contextmanager
def _ending_as_by_ctrl_c() -> Iterator[None]:
    """A kill or a closed terminal must not leave jobs behind either. Under nohup, the terminal's signal stays off."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _Progress:
    """A line for each point that ends. On a terminal, a bar stands below those."""

    def __init__(self, sweep: LocalSweep) -> None:
        from tqdm import tqdm

        self._sweep = sweep
        self._ended = len(sweep.points) - len(sweep.waiting())
        self._bar = tqdm(total=len(sweep.points), initial=self._ended, unit="point", leave=False, disable=None)

    def __enter__(self) -> _Progress:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def show(self, point: Point | None) -> None:
        points = self._sweep.points
        if point:
            self._ended += 1
            self._bar.update()
            self._bar.write(f"[{self._ended}/{len(points)}] {point.task.point}: {point.result}", file=sys.stderr)
        failed = [point for point in points if point.result and not point.has_succeeded]
        self._bar.set_postfix_str(f"{len(self._sweep.running)} running, {len(failed)} failed")


def _table(points: Sequence[Point]) -> Iterator[str]:
    rows = [("point", "result", "time", "log")]
    for point in points:
        log = os.path.relpath(point.log) if os.path.exists(point.log) else ""
        rows.append((point.task.point, point.result or "not run", _duration(point.seconds), log))
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    for name, result, seconds, log in rows:
        yield f"{name:<{widths[0]}}  {result:<{widths[1]}}  {seconds:>{widths[2]}}  {log}".rstrip()
    succeeded = len([point for point in points if point.has_succeeded])
    summary = f"{succeeded} of {counted(len(points), 'point')} succeeded"
    if succeeded == len(points):
        yield paint(summary, "green", sys.stdout)
    else:
        yield paint(f"{summary}; the same command runs the others again", "red", sys.stdout)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
