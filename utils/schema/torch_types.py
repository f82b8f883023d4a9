"""`torch.dtype` and `torch.device` as text. A program that has such a field has imported torch, so we need not."""

from __future__ import annotations

import sys
from typing import Any

from ..problems import did_you_mean
from .scalars import Custom

_SHORT_NAMES = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32", "fp64": "float64"}
_USUAL_DTYPES = ("float32", "float16", "bfloat16")


class TorchType(Custom):
    takes_data = False
    gives_way_to_text = True


def torch_type(name: str) -> TorchType | None:
    """Return the type for the class of this name in torch, if it is one of the two and the program has torch."""
    torch = sys.modules.get("torch")
    if torch is None:
        return None
    if name == "dtype" and hasattr(torch, name):
        return TorchType(torch.dtype, _read_dtype, lambda dtype: str(dtype).removeprefix("torch."))
    if name == "device" and hasattr(torch, name):
        return TorchType(torch.device, torch.device, str)
    return None


def _read_dtype(text: str) -> Any:
    torch = sys.modules["torch"]
    dtypes = {name: value for name, value in vars(torch).items() if isinstance(value, torch.dtype)}
    name = text.strip().lower().removeprefix("torch.")
    name = _SHORT_NAMES.get(name, name)
    if name not in dtypes:
        hint = did_you_mean(name, dtypes) or f"; the usual ones are {', '.join(_USUAL_DTYPES)}"
        raise ValueError(f"torch has none of that name{hint}")
    return dtypes[name]
