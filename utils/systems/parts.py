"""What the systems' dataclasses are made of."""

from __future__ import annotations

from dataclasses import MISSING
from typing import Any

from ..resolve.validate import HasRules
from ..schema import fields
from ..schema.declare import field
from .config import Config

# A field's metadata: it is left out of a dump while null, where the framework would misread null.
OMIT_NULL = {fields.OMIT_NULL: True}
# It is an argument that older scripts pass, and no key of a file.
CODE_ONLY = {fields.CODE_ONLY: True}


class Part(Config, HasRules):
    """A section of a bundled system."""


def count(default: Any = MISSING, **options: Any) -> Any:
    """A field that holds a positive whole number."""
    return field(default, ge=1, **options)
