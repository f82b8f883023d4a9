"""The default system: a transformer, its parallel layout and its training."""

from ..model import Model, Precision
from .config import Execution, LLMConfig, Optimizer, Training

__all__ = ["Execution", "LLMConfig", "Model", "Optimizer", "Precision", "Training"]
