"""Megatron's parser, `validate_args` and the configs that pretrain_gpt.py builds, told that there are H100s.

A file is a mapping of flags. Transformer Engine is taken to be installed, in its newest release, and so is the package
for local checkpoints.
"""

import argparse
import os
import sys
import types
from unittest import mock

import torch
import yaml
from frameworks.megatron_keys import pretrain_parser

torch.cuda.get_device_capability = lambda *_: (9, 0)
torch.cuda.get_device_properties = lambda *_: argparse.Namespace(major=9, minor=0)
PARSER = pretrain_parser()

from megatron.core.extensions import transformer_engine as engine  # noqa: E402
from megatron.core.models.common.embeddings import rope_utils  # noqa: E402
from megatron.core.transformer.moe import moe_utils  # noqa: E402
from megatron.training import argument_utils, arguments  # noqa: E402

for module in [module for name, module in sys.modules.items() if name.startswith("megatron.")]:
    for name in ("is_te_min_version", "is_flashinfer_min_version"):
        if name in vars(module):
            setattr(module, name, lambda *_, **__: True)
for module in (rope_utils, moe_utils, engine):
    for name in [name for name, value in vars(module).items() if name.startswith("fused_") and value is None]:
        setattr(module, name, print)
arguments.exit = sys.exit  # The built-in `exit` would close standard input, where the next file is named.
NEEDS_MORE = ("not installed", "not available", "not found", "nvidia", "NVTE_", "environment var", "NCCL_")


def fused_adam(master_weight_dtype, exp_avg_dtype, exp_avg_sq_dtype, use_decoupled_grad):
    """Megatron only looks at the names of this optimizer's parameters."""


# Megatron's checks import these modules to see that they are there.
STAND_INS = {
    "transformer_engine.pytorch.optimizers": types.SimpleNamespace(FusedAdam=fused_adam),
    "nvidia_resiliency_ext.checkpointing.local.ckpt_managers.local_manager": types.SimpleNamespace(
        LocalCheckpointManager=None
    ),
}
sys.modules.update(STAND_INS)


def words_of(flags):
    for flag, value in flags.items():
        yield flag
        if value is not True:
            yield from map(str, value if isinstance(value, list) else [value])


def judge(path, devices):
    with open(path) as file:
        flags = {flag: value for flag, value in yaml.safe_load(file).items() if value is not False}
    if list(flags) == ["MODEL_ARGS"]:  # It is a dump, in which `[a b]` is several words.
        flags = {
            flag: value[1:-1].split() if str(value)[:1] == "[" and isinstance(value, str) else value
            for flag, value in flags["MODEL_ARGS"].items()
        }
    if any(flag.startswith("--export-") for flag in flags):
        raise ImportError("ModelOpt adds these flags")
    args = PARSER.parse_args(list(words_of(flags)))
    if args.use_checkpoint_args:
        no_checkpoint = OSError("the model's flags are in a checkpoint")
        with (
            mock.patch.object(arguments, "parse_args", return_value=args),
            mock.patch("megatron.training.checkpointing.load_args_from_checkpoint", side_effect=no_checkpoint),
        ):
            arguments.parse_and_validate_args()
    os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = "8" if args.use_torch_fsdp2 or args.use_megatron_fsdp else "1"
    os.environ |= {"NVTE_CPU_OFFLOAD_V1": "1", "NCCL_ALGO": "Ring"}
    args.rank, args.world_size = 0, devices
    args._is_global_batch_size_explicitly_specified = args.global_batch_size is not None
    arguments.validate_args(args, {"tokenizer_type": "GPT2BPETokenizer"})
    getattr(
        argument_utils,
        "core_transformer_config_from_args",
        getattr(arguments, "core_transformer_config_from_args", None),
    )(args)
    if hasattr(argument_utils, "dataloader_config_from_args"):  # From 0.21, the optimizer's checks have moved there.
        args.padded_vocab_size = args.padded_vocab_size or 1024
        argument_utils.pretrain_cfg_container_from_args(args, argument_utils.gpt_config_from_args(args)).validate()
    return []
