"""The sources and conditions that several files of Axolotl's rules share."""

VALIDATION = "axolotl/utils/schemas/validation.py"
CONFIG = "axolotl/utils/schemas/config.py"
QUANTIZED = "load_in_8bit or load_in_4bit"
