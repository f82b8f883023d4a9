"""What `accelerate launch` does before it starts a process, and then the plugins that each process builds."""

import os

from accelerate import parallelism_config
from accelerate.commands import launch
from accelerate.utils import dataclasses as plugins
from accelerate.utils import launch as variables

variables.is_port_in_use = lambda port: False
variables.is_fp8_available = lambda: True
plugins.get_torch_accelerator_backend = lambda: ("cuda", None)
NEEDS_MORE = ("no available devices",)
PREFIXES = {"fsdp_config": "fsdp_", "fp8_config": "fp8_", "dynamo_config": "dynamo_"}


def judge(path, devices):
    parser = launch.launch_command_parser()
    args, file, has_precision = launch._validate_launch_command(parser.parse_args(["--config_file", path, "train.py"]))
    if args.use_deepspeed:
        fields = [*file.deepspeed_config, *(["mixed_precision"] if has_precision else [])]
        args.deepspeed_fields_from_accelerate_config = ",".join(fields)
        os.environ.update(variables.prepare_deepspeed_cmd_env(args)[1])
        if args.deepspeed_config_file:
            plugins.DeepSpeedPlugin._deepspeed_config_checks(None)
        else:
            plugins.DeepSpeedPlugin()
    elif args.use_fsdp or args.multi_gpu or args.use_megatron_lm:
        os.environ.update(variables.prepare_multi_gpu_env(args))
    elif file.compute_environment == "LOCAL_MACHINE":
        variables.prepare_simple_launcher_cmd_env(args)
    if args.use_fsdp:
        plugins.FullyShardedDataParallelPlugin()
    if "ACCELERATE_USE_PARALLELISM_CONFIG" in os.environ:
        parallelism_config.ParallelismConfig()
    options = {action.dest for action in parser._actions}
    sections = {name: value for name, value in vars(file).items() if isinstance(value, dict)}
    return [
        f"{name}.{key}"
        for name, section in sections.items()
        for key in section
        if options.isdisjoint((key, PREFIXES.get(name, "") + key))
    ]
