"""TrlParser on the classes of the script that a file's name or folder mentions, else on SFT's."""

import importlib
import re
from unittest import mock

from transformers import TrainingArguments, training_args

NEEDS_MORE = ("DeepSpeed is not", "requires Accelerate")
training_args.is_torch_tf32_available = lambda: True


def judge(path, devices):
    named = re.findall(r"(?<![a-z])(sft|dpo|grpo|rloo|kto|reward)(?![a-z])", path.lower())
    parser = importlib.import_module(f"trl.scripts.{named[-1] if named else 'sft'}").make_parser()
    with mock.patch.object(TrainingArguments, "world_size", devices):
        *_, left = parser.parse_args_and_config(["--config", path, "--use_cpu", "true"], return_remaining_strings=True)
    return [word[2:] for word in left[::2]]
