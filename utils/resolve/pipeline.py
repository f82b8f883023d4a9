"""Merge, convert, build once, validate. Every way into runcard ends here."""

from __future__ import annotations

from typing import Any

from ..problems import ConfigError, Problem, UnknownKey, has_errors
from ..sources.files import Stack
from ..sources.limits import DEPTH, LimitError
from .build import Builder
from .convert import FAILED
from .merge import Merger
from .provenance import remember
from .validate import locate, validate


class Resolved:
    """A valid config, the tree that it was built from, and the warnings met on the way."""

    def __init__(self, config: Any, merger: Merger, warnings: list[Problem]) -> None:
        self.config = config
        self.merger = merger
        self.warnings = warnings


def merge(stack: Stack, *, verbatim_defaults: bool = False, references: bool = True) -> Merger:
    assert stack.section
    merger = Merger(stack.section, stack.budget, verbatim_defaults=verbatim_defaults, references=references)
    layers = stack.layers
    # A system may translate layers that are in another format into its own keys.
    if adapt := getattr(stack.section.cls, "_adapt", None):
        layers = adapt(layers, merger.problems)
    merger.complete = stack.complete and not has_errors(merger.problems)
    for layer in layers:
        merger.add(layer)
    return merger


def resolve(
    stack: Stack,
    *,
    allow_unknown: bool = False,
    check: bool = True,
    verbatim_defaults: bool = False,
    references: bool = True,
) -> Resolved:
    """Make the config of a stack of layers, or raise a ConfigError with every problem. `check` runs `validate()`."""
    try:
        merger = merge(stack, verbatim_defaults=verbatim_defaults, references=references)
        builder = Builder(merger, complete=merger.complete)
        config = builder.section(merger.tree, merger.root, ())
    except LimitError as error:
        raise ConfigError([*stack.problems, *error.problems]) from None
    except RecursionError:
        message = f"nested more than {DEPTH} levels deep, or a section's default holds the section itself"
        raise ConfigError([*stack.problems, Problem(message)]) from None
    rules: list[Problem] = []
    for path, cls, raised in builder.raised:
        from .raised import problems_of

        rules += [locate(problem, None, path, merger.tree) for problem in problems_of(raised, cls)]
    for path, instance in builder.built if check else ():
        rules += validate(instance, path, merger.tree)
    if not allow_unknown:
        # A rule about a field whose key was misspelt judges a value that nobody meant.
        rules = [problem for problem in rules if merger.misspelt.isdisjoint(problem.fields)]
    problems = [*_in_reading_order([*stack.problems, *merger.problems, *builder.problems], stack), *rules]
    if allow_unknown:
        problems = [_as_warning(problem) if isinstance(problem, UnknownKey) else problem for problem in problems]
    problems = list({str(problem): problem for problem in problems}.values())
    if config is FAILED or has_errors(problems):
        raise ConfigError(problems)
    remember(config, merger)
    return Resolved(config, merger, problems)


def _as_warning(problem: Problem) -> Problem:
    return Problem(problem.message, problem.fields, origin=problem.origin, warning=True)


def _in_reading_order(problems: list[Problem], stack: Stack) -> list[Problem]:
    """By file and line, then flags, then what has no origin."""
    sources = {layer.origin.source: index for index, layer in enumerate(stack.layers)} if problems else {}

    def place(problem: Problem) -> tuple[int, int]:
        origin = problem.origin
        if origin is None or origin.is_flag:
            return len(stack.layers) + (origin is None), 0
        return sources.get(origin.source, -1), origin.line

    return sorted(problems, key=place)
