"""The parser of `vllm serve`, its own checks, and `create_engine_config`, without the CPU platform's own limits."""

import copy
import os
import sys

import yaml
from frameworks.vllm_keys import serve_parser
from pydantic import ValidationError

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
type(current_platform).supports_eplb = classmethod(lambda cls: True)
ReasoningConfig.initialize_token_ids = lambda *arguments: None  # There is no tokenizer.
NEEDS_MORE = (
    "requires CUDA",
    "on CUDA",
    "NVIDIA CUDA",
    "CUDA-only",
    "CUDA build",
    "CUDA graph",
    "CUDA Graph",
    "ROCm",
    "platform",
    "not installed",
    "not available",
    "Invalid repository",
    "import Ray",
    "without Ray",
    "on CPU",
    "offline",
    "VLLM_USE_RUST_FRONTEND=1 vllm serve",
)


def parsed(path):
    """Return the parser's arguments. If a nested config refuses its value, raise its error in place of argparse's."""
    try:
        return copy.deepcopy(PARSER.parse_args(["serve", "--config", path]))  # The engine changes the defaults.
    except SystemExit as error:
        cause = error
        while cause is not None and not isinstance(cause, ValidationError):
            cause = cause.__context__
        raise cause or error from None


def judge(path, devices):
    args = parsed(path)
    serve.validate_parsed_serve_args(args)
    checks = sys.modules[serve.validate_parsed_serve_args.__module__]
    getattr(checks, "validate_api_server_args", lambda args: None)(args)
    AsyncEngineArgs.from_cli_args(args).create_engine_config(headless=args.headless)
    with open(path) as file:
        off = [key for key, value in yaml.safe_load(file).items() if value is False]
    return [key for key in off if getattr(args, key.replace("-", "_"), None) is not False]
