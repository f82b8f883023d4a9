"""T5X's config: imports and bindings as they were written."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from ...models.parameters import parameters
from ...planning.job import Job
from ...problems import MOST_SUGGESTIONS, Problem, closest, did_you_mean, printable
from ...schema.declare import field
from ...schema.types import Codec
from ..parts import Foreign
from .gin_values import Macro, from_plain, gin_text, to_plain, walk
from .imports import DYNAMIC, flattened, parse_import, split
from .view import Network, Partitioner, View

GinValue = Annotated[Any, Codec(from_plain, to_plain)]


@dataclass
class T5XConfig(Foreign):
    """A T5X run. Override a binding with --gin.NAME=VALUE."""

    _reads_gin = True
    _config_flag = None  # JAX starts its own processes.
    _adapt = staticmethod(flattened)

    imports: list[str] = field([], cmd=False)
    """The import statements of all files. runcard never runs them."""
    bindings: dict[str, GinValue] = field({}, metadata={"bare": True})
    """Each macro and argument, by its selector."""

    def _view(self) -> View:
        return View(self.imports, self.bindings)

    @property
    def devices(self) -> int:
        """Those of one replica. T5X makes as many replicas as the devices that it finds allow."""
        return self._view().devices()

    @property
    def parameters(self) -> int:
        return parameters(self._view().shape())

    @property
    def model(self) -> Network:
        return self._view().typed_network()

    @property
    def partitioner(self) -> Partitioner:
        return self._view().typed_partitioner()

    def _job(self) -> Job:
        from .job import job_of

        return job_of(self._view())

    def _as_gin(self) -> str:
        bindings = [f"{key} = {gin_text(value)}" for key, value in self.bindings.items()]
        return "\n".join([*self.imports, *[""] * bool(self.imports), *bindings, ""])

    def validate(self) -> Iterator[Problem]:
        view = self._view()
        for index, text in enumerate(self.imports):
            if parse_import(text) is None:
                yield Problem(f'"{printable(text)}" is not an import statement', f"imports.{index}")
        for key in self.bindings:
            if not re.fullmatch(r"([A-Za-z_]\w*/)*[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", key):
                yield Problem("is not the name of a macro or an argument", key)
        yield from view.problems()
        yield from self._macro_warnings(view)
        selectors = {selector.partition(".")[0]: key for key in reversed(self.bindings) if (selector := split(key)[1])}
        for name, key in list(selectors.items())[:MOST_SUGGESTIONS] if DYNAMIC in self.imports else ():
            if name not in view.modules and name != "gin":
                yield Problem(f"no import provides {name}{did_you_mean(name, view.modules)}", key, warning=True)

    def _is_alias(self, key: str) -> bool:
        return isinstance(value := self.bindings[key], Macro) and value.name in self.bindings

    def _macro_warnings(self, view: View) -> Iterator[Problem]:
        """Warnings only: a file is often one part of a run, and the rest comes from other files and flags."""
        used = {
            inner.name: key for key, value in self.bindings.items() for inner in walk(value) if isinstance(inner, Macro)
        }
        defined = [key for key in self.bindings if not split(key)[1]]
        for key, value in self.bindings.items():
            if value == Macro("gin.REQUIRED"):
                yield Problem(f"is required and has no value yet; set it with --gin.{key}=VALUE", key, warning=True)
        for name, key in list(used.items())[:MOST_SUGGESTIONS]:
            if name not in self.bindings and "." not in name:  # With a dot, it is a constant that Python code defines.
                yield Problem(f"%{name} is not defined{did_you_mean(name, defined[:1000], '%')}", key, warning=True)
            elif name in self.bindings and view.follow(name)[1] == name and self._is_alias(name):
                yield Problem("is defined through itself", name)
        for key in [key for key in defined if key not in used][:MOST_SUGGESTIONS]:
            if meant := closest(key, list(used)[:1000], 0.88):
                yield Problem(f"nothing uses this macro; did you mean {meant}?", key, warning=True)
