"""GPUs by name, each with the MiB that its driver reports. That is often not the figure in its name."""

from __future__ import annotations

import re

MEBIBYTES = {
    "A10": 23028,
    "A10G": 23028,
    "A40": 46068,
    "A100-40GB": 40960,
    "A100-80GB": 81920,
    "A800-80GB": 81920,
    "A6000": 49140,
    "B200": 183359,
    "GH200": 97871,
    "H20": 97871,
    "H100": 81559,
    "H100-NVL": 95830,
    "H200": 143771,
    "H800": 81559,
    "L4": 23034,
    "L40": 46068,
    "L40S": 46068,
    "MI300X": 196592,
    "RTX3090": 24576,
    "RTX4090": 24564,
    "RTX5090": 32607,
    "RTX6000-Ada": 49140,
    "T4": 15360,
    "V100-16GB": 16384,
    "V100-32GB": 32768,
}
_SAYS_NOTHING_OF_MEMORY = re.compile(r"nvidia|amd|geforce|tesla|instinct|sxm\d?|pcie|hbm\de?|[\s_-]")


def _plain(name: str) -> str:
    return _SAYS_NOTHING_OF_MEMORY.sub("", name.lower())


def gpus_called(name: str) -> list[str]:
    """The GPU of this name, as in `h100` or `NVIDIA A100-SXM4-40GB`, or all its sizes if the name leaves that open."""
    plain = {"h10080gb": "h100", "rtxa6000": "a6000"}.get(_plain(name), _plain(name))
    exact = [gpu for gpu in MEBIBYTES if _plain(gpu) == plain]
    return exact or [gpu for gpu in MEBIBYTES if _plain(gpu.partition("-")[0]) == plain]
