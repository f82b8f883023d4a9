"""LoRA adapters: which matrices get one, and how many parameters they have."""

from __future__ import annotations

from typing import NamedTuple

ALL_LINEAR = "all-linear"


class Adapters(NamedTuple):
    """Modules are named as peft names them."""

    rank: int
    targets: tuple[str, ...] | None = None  # Ends of modules' names, or ALL_LINEAR. None: peft's choice.
    pattern: str | None = None  # A regular expression for whole names, in place of `targets`.
    whole: tuple[str, ...] = ()  # Modules that are trained whole, in a copy: peft's modules_to_save.
    has_magnitudes: bool = False  # DoRA.
    adapts_towers: bool = True
