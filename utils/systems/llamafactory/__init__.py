"""LLaMA-Factory's YAML file."""
