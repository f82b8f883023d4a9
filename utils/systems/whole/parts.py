"""A config of another system that belongs to a job, such as DeepSpeed's beside the trainer's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ...problems import ConfigError, Problem, blocking
from ...resolve.pipeline import examine
from ...sources.files import Files
from ...sources.nodes import Node, Scalar, Table
from ...sources.stack import Stack
from ..base import System, new_stack, translated
from ..registry import system_named
from .places import Places

if TYPE_CHECKING:
    from ..tables.settings import Settings
    from ..tables.view import View


class Part(NamedTuple):
    """`view` is None if it could not be read, and `why_not` then says why. `name` is empty if it is in no file."""

    system: str
    name: str
    view: View | None
    problems: Sequence[Problem]
    why_not: str = ""
    settings: Settings | None = None


class Parts(NamedTuple):
    """Reads the parts of one job, for the same releases."""

    files: Files
    places: Places
    releases: Mapping[str, str]

    def start(self, system: str) -> tuple[System, Stack]:
        configured = system_named(system).configured(self.releases, is_online=False)
        return configured, new_stack(configured, self.files)

    def named_by(self, node: Node, system: str, *, over: Sequence[Table] = ()) -> Part:
        """From a file's name, or from a section that stands in its place."""
        configured, stack = self.start(system)
        why_not, name = "", ""
        try:
            if isinstance(node, Scalar):
                why_not = self.places.add_to(stack, node, self.files.paths.get(node.origin.source, ""))
                name = node.text
            elif isinstance(node, Table):
                stack.layers.append(node)
        except ConfigError as error:
            stack.refuse(error.problems)
        if why_not or not stack.complete:
            return Part(system, name, None, list(map(blocking, stack.problems)), why_not or f"{name} cannot be read")
        stack.layers += over
        found = examine(translated(configured, stack))
        problems = [blocking(problem) for problem in found.problems]
        view = getattr(found.config, "view", None)
        return Part(
            system, name, view, problems, "" if view else f"{name} has problems", found.config if view else None
        )
