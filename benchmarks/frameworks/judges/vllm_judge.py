"""The parser of `vllm serve`, its own checks, and `create_engine_config`, without the CPU platform's own limits."""

import copy
import os
import sys

import yaml
from frameworks.vllm_keys import serve_parser

os.environ["VLLM_HOST_IP"] = "127.0.0.1"  # Without it, vLLM opens a socket to the outside to learn its address.
PARSER = serve_parser()

from vllm.config import ReasoningConfig  # noqa: E402
from vllm.engine.arg_utils import AsyncEngineArgs  # noqa: E402
from vllm.entrypoints.cli import serve  # noqa: E402
from vllm.model_executor.models import registry  # noqa: E402
from vllm.platforms import current_platform  # noqa: E402

registry._run_in_subprocess = lambda function: function()  # A child would lack the stand-ins.
type(current_platform).check_and_update_config = classmethod(lambda cls, config: None)
type(current_platform).uses_standalone_cpu_model_runner = classmethod(lambda cls: False)
ReasoningConfig.initialize_token_ids = lambda *arguments: None  # There is no tokenizer.
NEEDS_MORE = (
    "CUDA",
    "ROCm",
    "platform",
    "not installed",
    "not available",
    "Invalid repository",
    "Ray",
    "on CPU",
    "offline",
    "VLLM_USE_RUST_FRONTEND=1 vllm serve",
)


def judge(path, devices):
    args = copy.deepcopy(PARSER.parse_args(["serve", "--config", path]))  # The engine changes the parser's defaults.
    serve.validate_parsed_serve_args(args)
    checks = sys.modules[serve.validate_parsed_serve_args.__module__]
    getattr(checks, "validate_api_server_args", lambda args: None)(args)
    AsyncEngineArgs.from_cli_args(args).create_engine_config(headless=args.headless)
    with open(path) as file:
        off = [key for key, value in yaml.safe_load(file).items() if value is False]
    return [key for key in off if getattr(args, key.replace("-", "_"), None) is not False]
