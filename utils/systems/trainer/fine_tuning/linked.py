"""What a trainer's rules read from the other files of its job."""

from __future__ import annotations

from ....problems import printable
from ....rules.rule import UnknownError, Value
from ...tables.view import View


def zero_stage(view: View) -> Value:
    """That of the DeepSpeed settings which the trainer or accelerate names. It is 0 without any."""
    for system, key in (("deepspeed", "stage"), ("accelerate", "zero_stage")):
        part = next((part for part in view.parts if part.system == system), None)
        if part and part.view is None:
            raise UnknownError("DeepSpeed's stage", part.why_not)
        if part and part.view and (system == "deepspeed" or part.view["distributed_type"] == "DEEPSPEED"):
            stage = part.view.value(key)
            number = 2 if stage.value in (None, "auto") else stage.value  # accelerate fills it in.
            return Value(number, description=f"ZeRO stage {printable(str(number))} ({part.view.origin_of(stage)})")
    return Value(0, description="DeepSpeed's stage (none)")


def part_view(view: View, system: str) -> View | None:
    """The job's file for a system, if it has one. Raises an UnknownError if that cannot be read."""
    part = next((part for part in view.parts if part.system == system), None)
    if part and part.view is None:
        raise UnknownError(f"the file for {system}", part.why_not or f"the file for {system} has a problem")
    return part.view if part else None
