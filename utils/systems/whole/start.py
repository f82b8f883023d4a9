"""How a script starts one job: its program, its processes, and the other configs that it is given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...problems import Origin
from ...sources.nodes import Argument, Unknown
from .commands import Program
from .facts import Fact
from .machines import Machines
from .parts import Part
from .places import Places
from .processes import Launcher


class Start(NamedTuple):
    """`is_guess`: its flags were only taken for a framework's. `is_strict`: it refuses a flag that no table has."""

    origin: Origin
    program: Program
    role: str
    is_guess: bool
    is_strict: bool
    machines: Machines
    launcher: Launcher
    places: Places
    environment: Mapping[str, Argument]
    parts: Sequence[Part]
    scripts: frozenset[str]  # The names of the scripts that its words stand in.
    more_flags: Unknown | None
    defaults: Sequence[str]  # The variables whose `${NAME:-default}` was taken.
    source: str  # The program's text, where that is here.

    @property
    def processes(self) -> Fact:
        return self.launcher.total

    def part(self, system: str) -> Part | None:
        return next((part for part in self.parts if part.system == system), None)
