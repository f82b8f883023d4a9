"""Checks that the rules of DeepSpeed's and accelerate's files share, about the Trainer that those files are for."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ...problems import Problem
from ...rules.checks import HeadSplit
from ...rules.facts import Fact, disagreement, job_rule
from ...rules.rule import Rule, Value
from ..tables.view import View
from .built_on_trainer import has_trainer


def equal_or_auto(linked: Fact, own: Fact | None) -> Iterator[Problem]:
    """Trainer refuses a DeepSpeed setting that is neither "auto" nor equal to its own."""
    if own is not None and linked.value != own.value:
        yield disagreement(f'{linked} must equal {own}, or be "auto"', linked, own)


def as_value(fact: Fact) -> Value:
    return Value(fact.value, description=fact.description)


def split_size(view: View, system: str, axis: str) -> Fact | None:
    """Return the size that a system's file gives an axis of parallelism, in a job that has a Trainer."""
    linked = view.view_of(system)
    if linked is None or not has_trainer(view):
        return None
    return linked.system.split_sizes(linked).get(axis)


def head_rules(system: str) -> dict[str, Rule]:
    """Return the rules that the parallel sizes in a system's file fit the model, by their names."""

    def check_with(problems_of: Callable[[HeadSplit], Iterator[Problem]]) -> Callable[[View], Iterator[Problem]]:
        def check(view: View) -> Iterator[Problem]:
            for axis in ("tensor", "sequence"):
                if size := split_size(view, system, axis):
                    heads, kv_heads = view.value("the_model.heads"), view.value("the_model.kv_heads")
                    # Ulysses' sequence parallelism splits the heads too, and may repeat a KV head.
                    split = HeadSplit(heads, kv_heads, as_value(size), repeats_kv=axis == "sequence")
                    yield from (disagreement(problem.message, size) for problem in problems_of(split))

        return check

    return {
        "parallel-size-divides-heads": job_rule(
            "heads-not-divided",
            "Tensor and sequence parallelism divide the model's heads.",
            check_with(HeadSplit.of_heads),
        ),
        "parallel-size-divides-kv-heads": job_rule(
            "kv-heads-not-divided",
            "Tensor parallelism divides the model's KV heads. Sequence parallelism may also be a multiple of them.",
            check_with(HeadSplit.of_kv_heads),
        ),
    }
