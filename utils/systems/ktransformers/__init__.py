"""KTransformers' serving config."""

from . import system as system
from .config import KTransformersConfig

__all__ = ["KTransformersConfig"]
