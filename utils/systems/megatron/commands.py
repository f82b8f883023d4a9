"""Megatron's training programs, which take flags only."""

from __future__ import annotations

from collections.abc import Sequence

from ...keytables.flags import Flag
from ..bundled import signs_of
from ..commands import Commands, CommandSpec
from ..context import Certainty

_LEAST_SIGNS = 4


def _looks_like_its_flags(flags: Sequence[Flag]) -> bool:
    return len({flag.name for flag in flags} & signs_of("megatron")) >= _LEAST_SIGNS


COMMANDS = Commands(
    programs=[
        CommandSpec(r"pretrain_(gpt|bert|t5|mamba|hybrid)\.py"),
        CommandSpec(r"pretrain_vlm\.py|train_rl\.py", certainty=Certainty.EXTENDS),
    ],
    looks_like_its_flags=_looks_like_its_flags,
)
