"""How vLLM's server is started."""

from __future__ import annotations

from ..commands import Commands, CommandSpec

COMMANDS = Commands(
    programs=[
        CommandSpec("vllm", verbs=("serve",), config_flag="--config", positionals=("--model",)),
        CommandSpec(r"vllm\.entrypoints\.openai\.api_server", config_flag="--config", positionals=("--model",)),
    ]
)
