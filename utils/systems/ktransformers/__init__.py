"""KTransformers' serving config."""

from .config import KTransformersConfig

__all__ = ["KTransformersConfig"]
