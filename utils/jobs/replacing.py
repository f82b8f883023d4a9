"""A config with some values replaced. It goes through every stage again, so derived values follow and rules run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..problems import Problem
from ..resolve.build import failed
from ..resolve.pipeline import accepted
from ..resolve.provenance import TREES
from ..resolve.remaking import changes_since, layer_of
from ..resolve.result import Resolved
from ..systems.base import System
from .loading import Loader


def replaced(system: System, config: Any, overrides: Mapping[str, Any]) -> Resolved:
    """Raises a ConfigError with every problem."""
    loader, before = _made_again(system, config)
    if not system.has_key_tables:
        loader.stack.layers += changes_since(before.config, config, system.schema())
    loader.add_values(overrides, "replace")
    after = loader.examine()
    said = {str(problem) for problem in before.problems if _was_accepted(problem)}
    new = [problem for problem in after.problems if str(problem) not in said and not _doubts_a_derived_value(problem)]
    return accepted(after._replace(problems=tuple(new)))


def _made_again(system: System, config: Any) -> tuple[Loader, Resolved]:
    """From its own layers if those are known and still give a config, and otherwise from its values."""
    loader, trees = Loader(system), TREES.recall(config)
    own = loader.stack
    if trees and trees.stack:
        loader.stack = trees.stack.copy()
        resolved = loader.examine()
        if not failed(resolved.config):
            return loader, resolved
        own.groups = trees.stack.groups
        loader.stack = own
    own.layers.append(layer_of(config, system.schema(), own))
    return loader, loader.examine()


def _was_accepted(problem: Problem) -> bool:
    """The config has been loaded, so its warnings have been shown, and an unknown key of its files was allowed."""
    return problem.warning or problem.code == "unknown-key"


def _doubts_a_derived_value(problem: Problem) -> bool:
    """In a config that was constructed, a value that its hook would derive is taken to be derived, and so follows."""
    return problem.warning and problem.code == "unknown-default"
