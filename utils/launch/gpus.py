"""This machine's GPUs, shared out among the points of a sweep."""

from __future__ import annotations

import os
import shutil
import subprocess

VISIBLE = "CUDA_VISIBLE_DEVICES"


def visible_gpus(number: int | None) -> list[str]:
    """Return the GPUs that a job may use, as `CUDA_VISIBLE_DEVICES` names them. `number` is what the user says."""
    if VISIBLE in os.environ:
        names = [name.strip() for name in os.environ[VISIBLE].split(",")]
        return [name for name in names if name not in ("", "-1")][:number]
    return [str(index) for index in range(number or _counted_by_the_driver())]


def _counted_by_the_driver() -> int:
    if not shutil.which("nvidia-smi"):
        return 0
    try:
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=30, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return 0
    return len([line for line in listed.splitlines() if line.startswith("GPU ")])


class GpuPool:
    """Without any GPU, nothing is shared out and nothing has to wait."""

    def __init__(self, names: list[str]) -> None:
        self.users = dict.fromkeys(names, 0)

    def take(self, devices: int | None) -> list[str] | None:
        """Return the GPUs for a job, or None if it has to wait for them.

        A job that counts its devices gets them to itself. One that does not gets the GPU with the fewest jobs.
        """
        if devices is None:
            taken = sorted(self.users, key=self.users.__getitem__)[:1]
        else:
            taken = [name for name, users in self.users.items() if not users][:devices]
            if self.users and len(taken) < devices:
                return None
        for name in taken:
            self.users[name] += 1
        return taken

    def give_back(self, names: list[str]) -> None:
        for name in names:
            self.users[name] -= 1
