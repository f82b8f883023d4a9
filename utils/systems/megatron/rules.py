"""The rules of Megatron's `validate_args` and of the configs that it builds next."""

from __future__ import annotations

from ...rules.rule import Rulebook
from . import (
    activation_rules,
    batch_rules,
    data_rules,
    expert_kernel_rules,
    expert_rules,
    kernel_rules,
    layout_rules,
    shape_rules,
    training_rules,
)
from .derived import DERIVED

RULEBOOK = Rulebook(
    [
        *shape_rules.RULES,
        *layout_rules.RULES,
        *batch_rules.RULES,
        *expert_rules.RULES,
        *expert_kernel_rules.RULES,
        *training_rules.RULES,
        *data_rules.RULES,
        *activation_rules.RULES,
        *kernel_rules.RULES,
    ],
    DERIVED,
)
