"""`get_train_args`, or the reader that `chat`, `export` or its v1 would use. DeepSpeed itself is not started."""

import json
import os
import sys
from unittest import mock

from frameworks.stand_ins import stand_in_for
from omegaconf import OmegaConf

sys.modules["kernels"] = None  # Its newer releases break the import of the older transformers that LLaMA-Factory needs.

import accelerate.utils  # noqa: E402
import transformers.trainer  # noqa: E402
from frameworks.llamafactory_keys import STAND_INS  # noqa: E402
from transformers.training_args import ParallelMode  # noqa: E402

stand_in_for(STAND_INS)

from llamafactory.hparams import parser  # noqa: E402

transformers.integrations.deepspeed.HfTrainerDeepSpeedConfig = accelerate.utils.DeepSpeedPlugin = mock.MagicMock()
transformers.training_args.is_torch_tf32_available = parser.is_torch_bf16_gpu_available = lambda: True
parser._check_extra_dependencies = lambda *arguments: None
NEEDS_MORE = ("Output directory already exists", "kt-kernel", "KTConfig", "error_rank0")


def is_stage_3(path):
    if not isinstance(path, str) or not os.path.isfile(path):
        return False
    with open(path) as file:
        return json.load(file).get("zero_optimization", {}).get("stage") == 3


def judge(path, devices):
    given = OmegaConf.to_container(OmegaConf.load(path))
    if "model" in given and "model_name_or_path" not in given:
        from llamafactory.v1.config.arg_parser import get_args

        get_args(given)
    elif "export_dir" in given or not {"output_dir", "do_train", "learning_rate"} & given.keys():
        parser.get_infer_args(given)
    else:
        mode = ParallelMode.DISTRIBUTED if devices > 1 or given.get("deepspeed") else ParallelMode.NOT_PARALLEL
        parser.is_deepspeed_zero3_enabled = lambda: is_stage_3(given.get("deepspeed"))
        with mock.patch.object(transformers.TrainingArguments, "parallel_mode", mode):
            parser.get_train_args(given | {"use_cpu": True})
    return []
