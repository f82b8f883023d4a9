"""The options of `vllm serve`, from its built parser, with the bounds of the config classes that they fill."""

import argparse
import dataclasses
import re
from typing import Any, get_args

from .describe import Row, Tables, default_text, either, one_of
from .stand_ins import stand_in_for

# Options whose names are not those of their fields.
FIELDS = {"kv_cache_dtype": "cache_dtype"}
# What the engine asks of a value later, or asks on another platform than the CPU.
TYPES = {
    "tensor_parallel_size": "int(ge=1)",
    "max_model_len": "size(ge=1) | {-1, 'auto'}",
    "port": "int(ge=0, le=65535)",
    "data_parallel_backend": "{'mp', 'ray'}",
    "optimization_level": "{0, 1, 2, 3}",
    "mm_processor_device": "str",
}


def serve_parser() -> argparse.ArgumentParser:
    import transformers.tokenization_utils_base  # noqa: F401  It must not take the stand-ins for real packages.

    stand_in_for("torchvision torchaudio numba outlines_core depyf")
    from vllm.entrypoints.cli.serve import ServeSubcommand
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    parser: argparse.ArgumentParser = FlexibleArgumentParser(prog="vllm")
    ServeSubcommand().subparser_init(parser.add_subparsers(dest="subparser"))
    return parser


def _fields() -> dict[str, list[Any]]:
    """Those of each name, in all the config classes."""
    import vllm.config

    found: dict[str, list[Any]] = {}
    for cls in vars(vllm.config).values():
        for name, field in getattr(cls, "__pydantic_fields__", {}).items() if isinstance(cls, type) else ():
            found.setdefault(name, []).append(field)
    return found


def _reader_of(action: argparse.Action) -> Any:
    """The function that reads one word, without the wrappers that let it be None."""
    function: Any = action.type
    while cells := getattr(function, "__closure__", None):
        inner = [cell.cell_contents for cell in cells if callable(cell.cell_contents)]
        if not inner or function.__name__ == "parse_dataclass":
            break
        function = inner[0]
    return function


def _word_type(found: Tables, action: argparse.Action, fields: list[Any]) -> str:
    reader = _reader_of(action)
    name = getattr(reader, "__name__", "")
    if action.choices:
        return one_of(action.choices, any_case=name == "lower")
    if name == "parse_dataclass":
        return found.type_of(next(one for one in reader.__defaults__ if dataclasses.is_dataclass(one)))
    if reader in (int, float) or name.startswith("human_readable_int"):
        bounded = {found.type_of(field.annotation, field.metadata).removesuffix(" | None") for field in fields}
        number = "float" if reader is float else "int"
        type_ = bounded.pop() if len(bounded) == 1 else number
        if not re.fullmatch(rf"{number}(\(.*\))?|\{{[-\d, ]*\}}", type_):
            type_ = number
        if name.startswith("human"):
            return either(type_.replace("int", "size"), "{'auto'}" if name.endswith("auto") else "")
        return type_
    if name == "loads":
        return "str" if isinstance(action.default, list) else "dict"  # A list has to be JSON in a text.
    return {"str": "str", "": "str", "union_dict_and_str": "dict | str"}.get(name, "any")


def _type_of(found: Tables, action: argparse.Action, fields: list[Any]) -> str:
    if action.nargs == 0:
        return "bool"
    type_ = _word_type(found, action, fields)
    if action.nargs == "?":
        type_ = either(type_, "bool")
    if action.nargs in ("+", "*") or isinstance(action, argparse._AppendAction):
        type_ = f"list[{type_}]"
    takes_none = getattr(action.type, "__name__", "") == "_optional_type"
    return either(type_, "None" if takes_none else "")


def _open_choices() -> dict[str, str]:
    """Options that take any text, since a plugin may add a choice. The rules judge them."""
    from vllm.config import cache, parallel
    from vllm.model_executor import model_loader
    from vllm.model_executor.layers import quantization
    from vllm.reasoning import ReasoningParserManager
    from vllm.tool_parsers import ToolParserManager

    choices = {
        "tool_call_parser": ToolParserManager.list_registered(),
        "reasoning_parser": ReasoningParserManager.list_registered(),
        "quantization": quantization.QUANTIZATION_METHODS,
        "kv_cache_dtype": get_args(cache.CacheDType),
        "load_format": get_args(model_loader.LoadFormats),
        "distributed_executor_backend": get_args(parallel.DistributedExecutorBackend),
    }
    return {name: f"{one_of(listed)} | str | None" for name, listed in choices.items()}


def _retype_named_members(found: Tables) -> None:
    """Validators turn the names of these enums' members into the members."""
    from vllm.config import CompilationMode, CUDAGraphMode
    from vllm.v1.attention.backends.registry import AttentionBackendEnum

    def named(members: Any, *others: str) -> str:
        return f"{one_of([*members.__members__, *others], any_case=True)} | None"

    modes = f"{one_of(CompilationMode)} | {named(CompilationMode)}"
    found.groups["CompilationConfig"].retype({"cudagraph_mode": named(CUDAGraphMode), "mode": modes})
    found.groups["AttentionConfig"].retype({"backend": named(AttentionBackendEnum, "auto")})
    found.groups["Root"].retype({"attention_backend mm_encoder_attn_backend": named(AttentionBackendEnum, "auto")})


def tables() -> Tables:
    parser = serve_parser()
    serve = next(action for action in parser._actions if action.choices).choices["serve"]  # type: ignore[index]
    from vllm.config import SpeculativeConfig
    from vllm.distributed.kv_transfer.kv_connector.factory import KVConnectorFactory

    found, fields = Tables("pydantic", "vllm"), _fields()
    found.opaque = {"ModelConfig", "ParallelConfig"}
    root = found.new("Root", "refuses", "words")
    for option, action in serve._option_string_actions.items():
        name = option[2:].replace("-", "_")
        if not option.startswith("--") or name in ("help", "config"):
            continue
        type_ = _type_of(found, action, fields.get(FIELDS.get(action.dest, action.dest), []))
        first = next(one for one in action.option_strings if one.startswith("--"))[2:].replace("-", "_")
        if name == first:
            is_known = not type_[0].isupper() and action.default != argparse.SUPPRESS and "buffer_name" not in name
            root.rows[name] = Row(type_, default_text(action.default) if is_known else "?")
        elif isinstance(action, argparse.BooleanOptionalAction):  # It is a negation.
            root.rows[name] = Row("bool")
        else:
            root.rows[first].others = f"{root.rows[first].others} {name}".strip()
    root.retype(_open_choices() | TYPES)
    root.rows["speculative_config"].type = either(found.type_of(SpeculativeConfig), "None")
    found.groups["SpeculativeConfig"].rows.pop("target_model_config")
    found.groups["SpeculativeConfig"].rows.pop("target_parallel_config")
    _retype_named_members(found)
    connectors = one_of(KVConnectorFactory._registry)
    found.groups["KVTransferConfig"].retype({"kv_connector": f"{connectors} | str | None"})
    for name, group in found.groups.items():
        for row in group.rows.values() if name != "Root" else ():
            row.type = re.sub(r"\bint\b", "size", row.type)  # In JSON too, 32k is a number.
    return found
