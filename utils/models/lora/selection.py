"""Which of a model's modules are trained, by the rules that peft matches names with."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable

from ..adapters import ALL_LINEAR, Adapters
from ..options import UnusableError
from ..quantization.modules import Modules
from ..shape import Shape
from .layout import layout_of
from .module import Module
from .peft_rules import DEFAULT_PATTERNS, DEFAULT_TARGETS, FORMER_NAMES, HEADS

USUAL_TARGETS = ("q_proj", "v_proj")


def ends_with(name: str, ends: Iterable[str]) -> bool:
    """Only whole parts of a name count: `proj` is no end of `q_proj`."""
    return any(name == end or name.endswith(f".{end}") for end in ends)


def is_inside(name: str, parents: Iterable[str]) -> bool:
    return any(f".{parent}." in f".{name}." for parent in parents)


class Selection:
    def __init__(self, shape: Shape, adapters: Adapters) -> None:
        model_type = adapters.model_type
        self.adapters = adapters
        self.layout = layout_of(shape, model_type)
        self.whole = adapters.whole + HEADS.get(shape.sizes.family.task, ())
        self.former = FORMER_NAMES.get(model_type, {})
        self.frozen = set() if adapters.adapts_towers else set(self.layout.towers)
        self.targets = adapters.targets or DEFAULT_TARGETS.get(model_type, USUAL_TARGETS)
        self.pattern: re.Pattern[str] | None = None
        self.unusable_pattern = ""  # Why it is.
        pattern = adapters.pattern
        if pattern is None and not adapters.targets:
            pattern = DEFAULT_PATTERNS.get(model_type)
        if pattern is not None:
            self._read(pattern)
        if self.former and (self.pattern or ALL_LINEAR in self.targets):
            self._keep_only_leaves()

    def _read(self, pattern: str) -> None:
        try:
            self.pattern, self.targets = Modules([f"re:{pattern}"], "").expressions[0], ()
        except UnusableError as error:
            self.unusable_pattern, self.targets = error.problems[0].message, (ALL_LINEAR,)

    def _keep_only_leaves(self) -> None:
        """Where it knows former names, peft turns a pattern or all-linear into the last parts of what they match."""
        leaves = set()
        for module in self.layout.modules():
            if module.kind != "parameter" and module not in self.frozen and self.is_target(module):
                leaves.add(module.leaf)
            for name in self.former_names(module):
                if not self.pattern or self.pattern.fullmatch(name):
                    leaves.add(name.rpartition(".")[2])
        self.pattern, self.targets = None, tuple(sorted(leaves))

    def former_names(self, module: Module) -> list[str]:
        for end, modules in self.former.items():
            if module.kind == "parameter" and ends_with(module.name, [end]):
                return [module.name.removesuffix(end) + former for former in modules]
        return []

    def matches(self, name: str) -> bool:
        if self.pattern:
            return bool(self.pattern.fullmatch(name))
        return ends_with(name, self.targets)

    def is_target(self, module: Module) -> bool:
        return self.matches(module.name) or (ALL_LINEAR in self.targets and module.kind == "linear")

    def rank(self, module: Module) -> int:
        """0 without an adapter. A parameter that was two modules has the ranks of both."""
        if module in self.frozen or is_inside(module.name, self.whole):
            return 0
        if module.kind == "parameter":
            return self.adapters.rank * sum(map(self.matches, self.former_names(module)))
        return self.adapters.rank if self.is_target(module) else 0

    def trained(self, modules: Iterable[Module]) -> int:
        """An adapter is two matrices, inputs x rank and rank x outputs. DoRA adds a magnitude for each output."""
        total = 0
        for module in modules:
            if is_inside(module.name, self.whole):
                total += module.size
            elif rank := self.rank(module):
                total += module.copies * rank * (module.inputs + module.outputs)
                if self.adapters.has_magnitudes:
                    total += module.copies * module.outputs
        return total

    @functools.cached_property
    def in_layers(self) -> tuple[list[int], list[int]]:
        """The trained parameters of each of the decoder's layers, and of the encoder's."""
        return list(map(self.trained, self.layout.decoder)), list(map(self.trained, self.layout.encoder))


@functools.lru_cache(maxsize=32)
def selection_of(shape: Shape, adapters: Adapters) -> Selection:
    return Selection(shape, adapters)
