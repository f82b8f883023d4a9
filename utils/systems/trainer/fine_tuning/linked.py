"""What a trainer's rules read from the other files of its job."""

from __future__ import annotations

from ....problems import printable
from ....rules.rule import UnknownError, Value
from ...tables.view import View


def zero_stage(view: View) -> Value:
    """That of the DeepSpeed settings which the trainer or accelerate names. It is 0 without any."""
    for system, key in (("deepspeed", "stage"), ("accelerate", "zero_stage")):
        linked = view.linked_config(system)
        if linked and linked.view is None:
            raise UnknownError("DeepSpeed's stage", linked.why_not)
        if linked and linked.view and (system == "deepspeed" or linked.view["distributed_type"] == "DEEPSPEED"):
            stage = linked.view.value(key)
            number = 2 if stage.value in (None, "auto") else stage.value  # accelerate fills it in.
            return Value(number, description=f"ZeRO stage {printable(str(number))} ({linked.view.origin_of(stage)})")
    return Value(0, description="DeepSpeed's stage (none)")


def linked_view(view: View, system: str) -> View | None:
    """The job's file for a system, if it has one. Raises an UnknownError if that cannot be read."""
    linked = view.linked_config(system)
    if linked and linked.view is None:
        raise UnknownError(f"the file for {system}", linked.why_not or f"the file for {system} has a problem")
    return linked.view if linked else None
