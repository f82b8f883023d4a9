"""Under torchrun, the number of processes must be the config's number of devices."""

from __future__ import annotations

import contextlib
import math
import os
from typing import Any

from ..problems import ConfigError, counted, problem_at
from ..resolve.lookup import reach
from ..resolve.result import Resolved
from ..resolve.validate import locate
from ..schema.adapters import is_section


def devices_of(config: Any) -> int | None:
    """The config's device count, if its class has one."""
    devices, left = reach(config, "devices")
    if type(devices) is int and not left:
        return devices
    return None


def require_world_size(resolved: Resolved) -> None:
    started, needed = os.environ.get("WORLD_SIZE", "").strip(), devices_of(resolved.config)
    if needed is None or not started.isdecimal() or int(started) == needed:
        return
    factors: dict[str, int] = {}
    with contextlib.suppress(Exception):  # A property may do more with `self` than read fields.
        _Reader(resolved.config, "", factors).devices  # noqa: B018
    joiner = " x " if math.prod(factors.values()) == needed else ", "
    if factors:
        named = ": " + joiner.join(f"{{{name}}}" for name in factors)
    else:
        named = ""
    processes = "1 process" if int(started) == 1 else f"{started} processes"
    problem = problem_at(
        "process-count",
        None,
        (),
        f"torchrun started {processes} (WORLD_SIZE), but the config is for {counted(needed, 'device')}{named}",
        fields=tuple(factors),
    )
    raise ConfigError(locate(problem, resolved.config, (), resolved.trees.written))


class _Reader:
    """Stands in for a section while a property runs, and notes the whole numbers that it reads."""

    def __init__(self, section: Any, prefix: str, read: dict[str, int]) -> None:
        self.__section, self.__prefix, self.__read = section, prefix, read

    def __getattr__(self, name: str) -> Any:
        declared = getattr(type(self.__section), name, None)
        if isinstance(declared, property) and declared.fget:
            return declared.fget(self)
        value = getattr(self.__section, name)
        if is_section(value):
            return _Reader(value, f"{self.__prefix}{name}.", self.__read)
        if type(value) is int:
            self.__read[self.__prefix + name] = value
        return value
