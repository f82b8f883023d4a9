"""The bundled systems. Each is imported only when a config needs it."""

from __future__ import annotations

import importlib

# A system's name, its module and its class.
SYSTEMS = {
    "llm": ("llm", "LLMConfig"),
}


def system_class(name: str) -> type:
    module, cls = SYSTEMS[name]
    found: type = getattr(importlib.import_module(f".{module}", __name__), cls)
    return found
