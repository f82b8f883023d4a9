"""What happens to a section's keys when a layer picks another variant, and what the user has to be told of it."""

from __future__ import annotations

from collections.abc import Iterator

from ..problems import DEFAULT, KeyPath, Origin, Problem, Severity, amended, dotted, problem_at
from ..schema.paths import REPLACE
from ..schema.sections import Section
from ..sources.nodes import Node, Table, is_set
from .keys import Choice
from .variants import shared, takes


def kept_entries(old: Table, section: Section) -> dict[str, Node]:
    """Those that both variants have."""
    assert old.section
    return {
        key: node
        for key, node in old.entries.items()
        if shared(old.section, section, key) and takes(section, key, node)
    }


def is_one_step(a: Origin, b: Origin) -> bool:
    """The flags of a command line are one layer to their user, and so are the overrides of a call."""
    return (a.is_flag and b.is_flag) or (a == b and not a.line)


def switch_problem(old: Table, choice: Choice, origin: Origin, path: KeyPath) -> Problem | None:
    """For a switch that the user may not have meant, or that drops what an earlier layer set."""
    assert old.section
    if old.section is choice.section or not choice.section.dialect.names_variants:
        return None
    if old.origin is DEFAULT:
        return _switch_from_default(old.section, choice, origin, path)
    kept = kept_entries(old, choice.section)
    dropped = {key: node.origin for key, node in old.entries.items() if key not in kept and is_set(node)}
    only_grows = old.section.fields.keys() <= choice.section.fields.keys() and not old.named_at
    was_filled = old.named_at or any(map(is_set, old.entries.values()))
    if not dropped and (choice.is_named or only_grows or not was_filled):
        return None
    earlier = old.named_at or next(iter(dropped.values()), old.origin)
    message = f"switches from {old.section.name} ({earlier}) to {choice.section.name}"
    if dropped:
        message += ", and drops " + ", ".join(f"{dotted((*path, key))} ({where})" for key, where in dropped.items())
    if not choice.is_named:
        message += "; name the variant if that is meant"
    problem = problem_at("variant-switched", origin, path, message, severity=Severity.WARNING)
    return amended(problem, other_origins=tuple(dict.fromkeys([earlier, *dropped.values()])))


def dropped_by_a_dict(old: Node | None, new: Table, path: KeyPath) -> Iterator[Problem]:
    """In a field for a section or a dict, keys that the section lacks make it a dict, which keeps nothing of it."""
    if not isinstance(old, Table) or old.section is None or old.section.is_dict or REPLACE in new.entries:
        return
    dropped = [f"{dotted((*path, key))} ({node.origin})" for key, node in old.entries.items() if is_set(node)]
    if dropped and old.section.dialect.names_variants:
        message = f"switches from {old.section.name} to a dict, and drops {', '.join(dropped)}"
        yield problem_at("variant-switched", new.origin, path, message, severity=Severity.WARNING)


def _switch_from_default(default: Section, choice: Choice, origin: Origin, path: KeyPath) -> Problem | None:
    """A file shows its keys together. A flag alone may have been meant for the variant that is the default."""
    if choice.is_named or not origin.is_flag:
        return None
    message = f"switches from {default.name} (default) to {choice.section.name}; name the variant if that is meant"
    return problem_at("variant-switched", origin, path, message, severity=Severity.WARNING)
