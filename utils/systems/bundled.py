"""The bundled systems, and what can be known of them without importing any."""

from __future__ import annotations

import functools
import os

# Each system's name, its folder, and the name of its System there. The first is the default.
SYSTEMS = {
    "llm": ("llm", "LLM"),
    "nanotron": ("nanotron", "NANOTRON"),
    "t5x": ("t5x", "T5X"),
    "ktransformers": ("ktransformers", "KTRANSFORMERS"),
    "sarus-finetune": ("sarus", "FINETUNE"),
    "sarus-dpo": ("sarus", "DPO"),
    "sarus-sample": ("sarus", "SAMPLE"),
    "megatron": ("megatron", "MEGATRON"),
    "vllm": ("vllm", "VLLM"),
    "accelerate": ("accelerate", "ACCELERATE"),
    "deepspeed": ("deepspeed", "DEEPSPEED"),
    "llamafactory": ("llamafactory", "LLAMAFACTORY"),
    "axolotl": ("axolotl", "AXOLOTL"),
    "trainer": ("trainer", "TRAINER"),
}
# Each package whose keys are in a table, and the system in whose folder that lies.
PACKAGES = {
    "megatron": "megatron",
    "vllm": "vllm",
    "accelerate": "accelerate",
    "deepspeed": "deepspeed",
    "llamafactory": "llamafactory",
    "axolotl": "axolotl",
    "transformers": "trainer",
    "trl": "trainer",
}
DISTRIBUTIONS = {"megatron": "megatron_core"}  # Where a package is installed under another name.
WITH_TABLES = list(dict.fromkeys(PACKAGES.values()))


@functools.cache
def signs_of(name: str) -> frozenset[str]:
    """The keys and suffixes that speak for a system. They are a text file in its folder, so that it is not imported."""
    with open(os.path.join(os.path.dirname(__file__), SYSTEMS[name][0], f"{name}.signs"), encoding="utf-8") as file:
        return frozenset(file.read().split())


def own_formats() -> list[str]:
    """The file formats that belong to one system, by their suffix without its dot."""
    return [sign.removeprefix("*.") for name in SYSTEMS for sign in sorted(signs_of(name)) if sign.startswith("*.")]
