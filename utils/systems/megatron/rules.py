"""The rules of Megatron's `validate_args` and of the configs that it builds next."""

from __future__ import annotations

from ...rules.rule import Rulebook
from . import expert_rules, kernel_rules, layout_rules, training_rules
from .derived import DERIVED

RULEBOOK = Rulebook([*layout_rules.RULES, *expert_rules.RULES, *training_rules.RULES, *kernel_rules.RULES], DERIVED)
