"""How a `quantization_config` stores each matrix."""
