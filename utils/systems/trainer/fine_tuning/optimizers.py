"""What each optimizer keeps, by the name that Trainer, Axolotl or DeepSpeed has for it."""

from __future__ import annotations

from typing import NamedTuple

from ....planning.training import Optimizer

_ADAMS = ("adam", "adamw", "fusedadam", "cpuadam", "adamw_torch", "adamw_torch_fused", "adamw_apex_fused")
_ADAMS_IN_OWN_BITS = (
    "adamw_8bit adamw_bnb_8bit adamw_torch_4bit adamw_torch_8bit paged_adamw_8bit paged_adamw_32bit "
    "ao_adamw_4bit ao_adamw_8bit ao_adamw_fp8"
)


class OptimizerState(NamedTuple):
    kind: Optimizer
    moment: float | None = None  # The bytes of each. None: as many as the weight that it updates.
    has_scratch: bool = False  # Its step works on all tensors at once, and so copies one moment.
    is_known: bool = True  # Otherwise it is taken for Adam.


def _moment_bytes(name: str) -> float | None:
    if "4bit" in name:
        return 0.5
    if "8bit" in name or "fp8" in name:
        return 1
    if "32bit" in name or "bnb" in name:
        return 4
    return None


def optimizer_named(name: str) -> OptimizerState:
    moment = _moment_bytes(name)
    if name in _ADAMS or name in _ADAMS_IN_OWN_BITS.split():
        return OptimizerState("adam", moment, has_scratch=name == "adamw_torch")
    if name == "sgd":
        return OptimizerState("sgd")
    if name == "adafactor":
        return OptimizerState("adafactor")
    if name in ("muon", "muon_8bit"):
        return OptimizerState("muon", moment)
    if name.removeprefix("paged_").startswith(("lion", "rmsprop", "adagrad")):
        return OptimizerState("momentum", moment, has_scratch=name in ("rmsprop", "adagrad"))
    return OptimizerState("adam", moment, is_known=False)
