"""Runs rules, whether they are about a class, a framework's keys or a whole job."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ..problems import Problem, Severity, amended
from .rule import DoubtfulError, Rule, UnknownError, Value

if TYPE_CHECKING:
    from ..keytables.releases import Release


class Values:
    """What rules are run on."""

    def value(self, name: str) -> Value:
        """Return the value of a key. Raise DoubtfulError or UnknownError if a rule cannot judge it."""
        raise NotImplementedError

    def relevant(self, rules: Iterable[Rule]) -> Iterable[Rule]:
        """Leave out the rules that cannot be broken here, so that they need not run."""
        return rules

    def release(self, package: str) -> Release:
        """Return the release of a package that these values are checked against."""
        raise NotImplementedError


def run_rules(system: str, rules: Iterable[Rule], values: Values, not_checked: dict[str, str]) -> Iterator[Problem]:
    """Yield the problems that a system's rules find. A rule that lacks a value is noted in `not_checked`."""
    for rule in values.relevant(rules):
        try:
            if rule.reads_on_demand:
                problems = rule.check(values)
            else:
                problems = rule.check(*map(values.value, rule.reads))
            for problem in problems:
                yield _attributed(problem, system, rule, values)
        except UnknownError as error:
            not_checked[f"rules about {error.subject} were skipped"] = error.reason
        except DoubtfulError:
            continue


def _attributed(problem: Problem, system: str, rule: Rule, values: Values) -> Problem:
    """Give a problem its rule's id, code and level. A check that is not sure of its finding has made it a warning."""
    message, severity = problem.message, problem.severity
    if severity is Severity.ERROR:
        severity = Severity(rule.level)
    if rule.releases:
        release = values.release(rule.releases.partition(" ")[0])
        message = f"in {release}, {message}"
        if not release.is_known or severity is Severity.ERROR:  # The user may run a release that lacks this rule.
            severity = release.severity
    return amended(
        problem, code=rule.code, rule=rule.id_in(system), severity=severity, message=message, reads=tuple(rule.reads)
    )
