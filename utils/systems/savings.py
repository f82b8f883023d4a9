"""Ladders of changes that save memory, for any system to fill with its own keys."""

from __future__ import annotations

from collections.abc import Mapping

from ..planning.layouts import divisors
from .base import Ladder

_SHORTEST = 512  # Tokens.


class Edit(dict[str, object]):
    """A step that the user makes in another file. Its values have the same effect, and `text` says what to change."""

    def __init__(self, text: str, values: Mapping[str, object]) -> None:
        super().__init__(values)
        self.text = text


def smaller_micro_batches(key: str, size: int, accumulation_key: str | None = None, accumulation: int = 1) -> Ladder:
    """The global batch stays as it is. Without a key for the accumulation, the framework works that out."""
    smaller = [divisor for divisor in reversed(divisors(max(size, 1))) if divisor < size]
    if accumulation_key is None:
        return [{key: each} for each in smaller]
    return [{key: each, accumulation_key: accumulation * size // each} for each in smaller]


def shorter_sequences(key: str, length: int) -> Ladder:
    """The powers of two below a length, down to 512 tokens."""
    powers = (2**exponent for exponent in reversed(range(min(length.bit_length(), 24))))
    return [{key: power} for power in powers if _SHORTEST <= power < length]
