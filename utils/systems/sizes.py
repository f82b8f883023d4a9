"""Fields that count something, and the operands that rules make of them."""

from __future__ import annotations

from dataclasses import MISSING
from operator import attrgetter
from typing import Any

from ..fields.declare import field
from ..planning.rules import Size


def count(default: Any = MISSING, **options: Any) -> Any:
    """A field that holds a positive whole number."""
    return field(default, ge=1, **options)


def size(config: Any, key: str, otherwise: Size | None = None) -> Size:
    """A field as the operand of a rule. Where it is null, `otherwise` stands in."""
    value = attrgetter(key)(config)
    return otherwise if value is None and otherwise else Size(value, key)
