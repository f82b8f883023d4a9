"""The default system: a transformer, its parallel layout and its training, under Megatron-LM's rules."""

from ..model import Model as Model
from ..model import Precision
from . import system as system
from .config import Execution as Execution
from .config import LLMConfig
from .config import Lora as Lora
from .config import Optimizer as Optimizer
from .config import Serving as Serving
from .config import Training as Training

__all__ = ["LLMConfig", "Precision"]
