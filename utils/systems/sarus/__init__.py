"""Sarus LLM: fine-tuning, DPO and sampling."""

from . import system as system
from .config import DPOConfig, FinetuningConfig, SamplingConfig

__all__ = ["DPOConfig", "FinetuningConfig", "SamplingConfig"]
