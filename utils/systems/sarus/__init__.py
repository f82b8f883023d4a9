"""Sarus LLM: fine-tuning, DPO and sampling."""

from .config import DPOConfig, FinetuningConfig, SamplingConfig

__all__ = ["DPOConfig", "FinetuningConfig", "SamplingConfig"]
