"""Merge, resolve references, build once, validate. Every way into runcard ends here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..problems import DEFAULT, ConfigError, Problem, Severity, amended, has_errors, origins_of, problem_at
from ..records import Record
from ..sources.files import Files
from ..sources.limits import DEPTH, LimitError
from ..sources.nodes import Table
from ..sources.stack import Stack
from .build import Builder, Unbuilt, failed
from .merge import Merged, merge
from .provenance import INPUTS, READ_VARIABLES, TREES
from .recipes import snapshot
from .result import Resolved, Trees
from .validate import constructor_problems, validate


class Policy(Record):
    """How severe each problem is, for one use of a config."""

    allow_unknown: bool = False  # Unknown keys are warnings.
    ignore: frozenset[str] = frozenset()  # The codes and the rules whose problems are dropped.
    enforces: bool = False  # Rules that block are errors, and cautions are shown.


LENIENT = Policy()
_LONGEST_LINE = 100_000  # A longer one is data. Searching it for comments and secrets would take seconds.


class Built(Record):
    """A config as far as it could be made, before a policy has judged its problems."""

    config: Any
    trees: Trees
    merged: Merged
    problems: Sequence[Problem]  # Those that were met in building it.


def resolve(stack: Stack, policy: Policy = LENIENT) -> Resolved:
    """Make the config of a stack of layers, or raise a ConfigError with every problem."""
    return accepted(examine(stack, policy))


def accepted(resolved: Resolved) -> Resolved:
    """Return a result whose config is whole and has no error. Otherwise raise a ConfigError with every problem."""
    if has_errors(resolved.problems):
        raise ConfigError(resolved.problems)
    if failed(resolved.config):  # Ignoring an error does not give the value that it was about.
        raise ConfigError([*resolved.problems, *resolved.ignored])
    TREES.remember(resolved.config, resolved.trees)
    READ_VARIABLES.update(variable.name for variable in resolved.trees.variables)
    return resolved


def examine(stack: Stack, policy: Policy = LENIENT) -> Resolved:
    """Go as far as the layers allow, and gather the problems. The stack stays as it is."""
    try:
        built = build_classes(stack)
    except (LimitError, RecursionError) as error:
        return stopped(stack, error)
    return validated(built, stack, policy)


def build_classes(stack: Stack) -> Built:
    """Merge the layers and construct the classes from them. If that outgrows a limit, `stopped` reports it."""
    assert stack.section
    trees, merged = merge_stack(stack)
    builder = Builder(merged.broken, constructs=stack.complete, names_flags=stack.dialect.names_flags)
    config = builder.value(merged.tree, stack.section.type, ())
    for instance, section, inputs in builder.made.values():
        inputs.result = snapshot(instance, section.type).arguments
        INPUTS.remember(instance, inputs)
    return Built(config, trees, merged, builder.problems)


def validated(built: Built, stack: Stack, policy: Policy, of_the_job: Sequence[Problem] = ()) -> Resolved:
    """Validate a config, and judge all its problems by a policy. Those `of_the_job` come last."""
    config, trees, merged, _ = built
    read = _in_reading_order([*stack.problems, *merged.problems, *built.problems], stack)
    kept, ignored = apply_policy(read, policy, stack.files)
    trees = trees._replace(dropped=tuple(found.path for found in merged.problems if found.code == "unknown-key"))
    rules = [*constructor_problems(config, trees), *_doubtful_endings(config, stack)]
    if stack.complete and stack.dialect.validates:
        rules += validate(config, trees, merged.broken)
    rules += of_the_job
    if any(problem.code == "unknown-key" and not problem.warning for problem in kept):
        # A rule about a field whose key was misspelt judges a value that nobody meant.
        rules = [problem for problem in rules if merged.misspelt.isdisjoint(problem.fields)]
    kept_rules, ignored_rules = apply_policy(rules, policy, stack.files)
    return Resolved(
        config, trees, without_secrets([*kept, *kept_rules], trees), without_secrets([*ignored, *ignored_rules], trees)
    )


def _doubtful_endings(config: Any, stack: Stack) -> Iterator[Problem]:
    """Warn of a flag that fits a second field of this config. One in a section that is off was surely not meant."""
    for ending in (ending for layer in stack.layers for ending in layer.endings):
        from .lookup import reach

        if others := [f"--{path}" for path in ending.others if not reach(config, path)[1]]:
            message = f"sets {ending.taken}, though it is the ending of {' and '.join(others)} too; write the one meant"
            yield problem_at("ambiguous-flag", ending.origin, (), message, severity=Severity.WARNING)


def merge_stack(stack: Stack) -> tuple[Trees, Merged]:
    """The stages before anything is constructed."""
    assert stack.section
    own = stack.copy()  # Merging spends its budget, and may read more files.
    own.problems = []
    written = final = merge(own)
    if written.has_references:
        from .references import without_references

        final = without_references(written, own)
    trees = Trees(stack.section, stack.dialect, written.tree, final.tree, written.history, final.variables)
    return trees, final._replace(problems=(*own.problems, *final.problems))


def stopped(stack: Stack, error: LimitError | RecursionError) -> Resolved:
    """Return the result for layers that outgrew a limit."""
    assert stack.section
    if isinstance(error, LimitError):
        problems = error.problems
    else:
        message = f"nested more than {DEPTH} levels deep, or a section's default holds the section itself"
        problems = [problem_at("over-limit", None, (), message)]
    nothing = Table({}, DEFAULT, stack.section)
    return Resolved(Unbuilt(), Trees(stack.section, stack.dialect, nothing, nothing, ()), (*stack.problems, *problems))


def apply_policy(problems: Iterable[Problem], policy: Policy, files: Files) -> tuple[list[Problem], list[Problem]]:
    """The problems that stay, each with its severity, and those that are ignored."""
    kept, ignored = [], []
    for found in problems:
        if found.severity is Severity.CAUTION and not policy.enforces:
            continue
        problem = with_source_lines(found, files)
        if _is_ignored(problem, policy):
            ignored.append(problem)
        elif problem.code == "unknown-key" and policy.allow_unknown:
            kept.append(amended(problem, severity=Severity.WARNING))
        elif problem.severity is Severity.BLOCKS and policy.enforces:
            kept.append(amended(problem, severity=Severity.ERROR))
        else:
            kept.append(problem)
    return kept, ignored


def with_source_lines(problem: Problem, files: Files) -> Problem:
    """Return a problem with the text of its lines, and with an exact place on each."""
    from ..sources.extents import with_extent

    origins = [with_extent(origin, files) for origin in origins_of(problem)]
    lines = [(origin, files.line(origin)) for origin in origins]
    problem = amended(problem, source_lines=tuple(pair for pair in lines if 0 < len(pair[1]) <= _LONGEST_LINE))
    if problem.origin is None:
        return problem
    return amended(problem, origin=origins[0], other_origins=tuple(origins[1:]))


def _is_ignored(problem: Problem, policy: Policy) -> bool:
    """The policy or a comment on one of its lines may name its code or its rule."""
    from ..sources.comments import ignored_codes

    ignored = policy.ignore.union(*(ignored_codes(line) for _, line in problem.source_lines))
    return problem.code in ignored or (problem.rule != "" and problem.rule in ignored)


def without_secrets(problems: list[Problem], trees: Trees | None = None) -> tuple[Problem, ...]:
    """Each problem once, and without any secret."""
    if not problems:
        return ()
    from .secrets import Secrets

    secrets = Secrets(trees.root if trees else None, trees)
    return tuple({str(problem): secrets.hidden_in_problem(problem) for problem in problems}.values())


def _in_reading_order(problems: list[Problem], stack: Stack) -> list[Problem]:
    """By file and line, then flags, then what has no origin."""
    sources = {layer.origin.source: index for index, layer in enumerate(stack.layers)}
    flags = len(stack.layers)

    def place(problem: Problem) -> tuple[int, int]:
        if problem.origin is None:
            return flags + 1, 0
        if problem.origin.is_flag:
            return flags, 0
        return sources.get(problem.origin.source, -1), problem.origin.line

    return sorted(problems, key=place)
