"""The names that a system outside the package writes its rules with."""

from ..rules.checks import at_most, broken, divides, equals, first_set, multiple_of, needs
from ..rules.rule import Rule, Value

__all__ = ["Rule", "Value", "at_most", "broken", "divides", "equals", "first_set", "multiple_of", "needs"]
