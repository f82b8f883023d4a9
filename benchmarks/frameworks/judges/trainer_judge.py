"""TrlParser on the classes of the script that a file's name or folder mentions, else on SFT's."""

import importlib
import importlib.metadata
import re
import sys
from unittest import mock

# The TRL and the `kernels` that go with the newest transformers do not import with these releases.
IS_OLD = importlib.metadata.version("transformers").startswith(("4.", "5.6."))
if IS_OLD:
    sys.modules["kernels"] = sys.modules["peft"] = None

import yaml  # noqa: E402
from transformers import HfArgumentParser, TrainingArguments, training_args  # noqa: E402

NEEDS_MORE = ("DeepSpeed is not", "requires Accelerate")
training_args.is_torch_tf32_available = lambda: True


def parser_for(path):
    named = re.findall(r"(?<![a-z])(async_grpo|sft|dpo|grpo|rloo|kto|reward|distillation)(?![a-z])", path.lower())
    name = ["sft", *named][-1]
    if name == "async_grpo":  # It has no script.
        from trl import TrlParser
        from trl.trainer.async_grpo_config import AsyncGRPOConfig

        return TrlParser([AsyncGRPOConfig])
    return importlib.import_module(f"trl.scripts.{name}").make_parser()


def judge(path, devices):
    if IS_OLD:
        with open(path) as file:
            given = yaml.safe_load(file)
        HfArgumentParser(TrainingArguments).parse_dict(given | {"use_cpu": True}, allow_extra_keys=True)
        return []
    parser = parser_for(path)
    with mock.patch.object(TrainingArguments, "world_size", devices):
        *_, left = parser.parse_args_and_config(["--config", path, "--use_cpu", "true"], return_remaining_strings=True)
    return [word[2:] for word in left[::2]]
