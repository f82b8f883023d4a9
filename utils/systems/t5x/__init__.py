"""T5X: an open map of gin bindings, with a typed view of the model and the partitioner."""

from . import system as system
from .config import T5XConfig

__all__ = ["T5XConfig"]
