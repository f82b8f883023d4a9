"""Hold the llm system's rules against megatron-core's own, on random layouts.

    python benchmarks/megatron_layouts.py [--layouts 2000] [--seed 0] [--record FILE]

It needs megatron-core 0.21, triton and PyTorch on the path, and no GPU. Megatron judges a layout by `validate_args`,
its TransformerConfig, `initialize_model_parallel` on a fake process group, and `get_num_layers_to_build`.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import io
import json
import logging
import math
import os
import random
import sys
import tempfile
import typing
import warnings
from pathlib import Path
from typing import Any

import runcard

Layout = dict[str, Any]

FLAGS = {
    "model.layers": "--num-layers",
    "model.hidden_size": "--hidden-size",
    "model.mlp_size": "--ffn-hidden-size",
    "model.sequence_length": "--seq-length",
    "model.attention.heads": "--num-attention-heads",
    "model.attention.kv_heads": "--num-query-groups",
    "model.experts.number": "--num-experts",
    "model.experts.size": "--moe-ffn-hidden-size",
    "execution.micro_batch_size": "--micro-batch-size",
    "execution.tensor_parallel": "--tensor-model-parallel-size",
    "execution.pipeline_parallel": "--pipeline-model-parallel-size",
    "execution.context_parallel": "--context-parallel-size",
    "execution.expert_parallel": "--expert-model-parallel-size",
    "execution.expert_tensor_parallel": "--expert-tensor-parallel-size",
    "execution.first_stage_layers": "--decoder-first-pipeline-num-layers",
    "execution.last_stage_layers": "--decoder-last-pipeline-num-layers",
    "execution.virtual_stages": "--num-virtual-stages-per-pipeline-rank",
    "training.global_batch_size": "--global-batch-size",
}
ALWAYS = "--group-query-attention --max-position-embeddings 65536 --position-embedding-type rope --disable-bias-linear"
ALWAYS += " --train-iters 1 --lr 0.001 --bf16 --tokenizer-type NullTokenizer --vocab-size 1024 --mock-data"
ALWAYS += " --no-rope-fusion"


def random_layout(rng: random.Random) -> Layout:
    """Each value nearly always fits the others, so that about half of the layouts are valid."""

    def mostly(fitting: int, *others: int) -> int:
        return rng.choice(others) if rng.random() < 0.07 else fitting

    data, tensor, context = rng.choice([1, 2, 3, 4]), mostly(rng.choice([1, 2, 4, 8]), 3, 6), rng.choice([1, 1, 2, 4])
    stages, micro = rng.choice([1, 2, 3, 4, 8]), rng.choice([1, 2])
    virtual = mostly(rng.choice([1, 1, 2, 3]) if stages > 1 else 1, 2, 4)
    heads, each = mostly(rng.choice([16, 24, 32, 64]), 12, 20, 28), virtual * rng.randint(1, 4)
    layout: Layout = {}
    layers = stages * each
    for end in ("first", "last"):
        if rng.random() < (0.3 if stages > 1 else 0.05):
            layout[f"execution.{end}_stage_layers"] = size = mostly(virtual * rng.randint(1, 3), 1, 5)
            layers += size - each
    layout |= {
        "model.layers": max(1, mostly(layers, layers + 1, layers - 1, 2 * layers)),
        "model.hidden_size": mostly(heads * 64, 1000, 2048),
        "model.mlp_size": mostly(3072, 1026, 2048),
        "model.sequence_length": mostly(3072, 1026, 1028, 2048),
        "model.attention.heads": heads,
        "model.attention.kv_heads": mostly(rng.choice([1, 2, 4, heads]), 3, 6, 8),
        "execution.micro_batch_size": micro,
        "execution.data_parallel": data,
        "execution.tensor_parallel": tensor,
        "execution.pipeline_parallel": stages,
        "execution.context_parallel": context,
        "execution.virtual_stages": virtual,
        "execution.sequence_parallel": rng.random() < 0.5,
        "training.global_batch_size": mostly(micro * data * stages * rng.randint(1, 3), 7, micro * data * 5),
    }
    if rng.random() < 0.4:
        layout["model.experts.number"] = mostly(rng.choice([8, 16]), 6, 12)
        layout["model.experts.size"] = mostly(768, 770)
        layout["execution.expert_parallel"] = rng.choice([1, 1, 2, 2, 4, 8])
        layout["execution.sequence_parallel"] = rng.random() < 0.9
        if rng.random() < 0.5:
            layout["execution.expert_tensor_parallel"] = rng.choice([1, 1, 2, 4])
    elif rng.random() < 0.03:
        layout["execution.expert_parallel"] = 2
    return layout


def prepare_megatron() -> None:
    import torch
    import typing_extensions

    os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = "1"
    typing.override = typing_extensions.override
    torch.cuda.get_device_capability = lambda *_: (9, 0)
    torch.cuda.get_device_properties = lambda *_: argparse.Namespace(major=9, minor=0)
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)


def megatrons_refusal(layout: Layout, parser: argparse.ArgumentParser) -> str:
    """Empty if it takes the layout."""
    import torch.distributed as dist
    from megatron.core import parallel_state
    from megatron.core.num_microbatches_calculator import ConstantNumMicroBatchesCalculator
    from megatron.core.transformer.transformer_block import get_num_layers_to_build
    from megatron.training.argument_utils import core_transformer_config_from_args
    from megatron.training.arguments import validate_args
    from torch.testing._internal.distributed.fake_pg import FakeStore

    words = [word for key, flag in FLAGS.items() if key in layout for word in (flag, str(layout[key]))]
    if layout["execution.virtual_stages"] == 1:
        index = words.index(FLAGS["execution.virtual_stages"])
        del words[index : index + 2]
    if layout["execution.sequence_parallel"]:
        words.append("--sequence-parallel")
    args = parser.parse_args([*words, *ALWAYS.split()])
    axes = ("data", "tensor", "pipeline", "context")
    args.rank, args.world_size = 0, math.prod(layout[f"execution.{axis}_parallel"] for axis in axes)
    args._is_global_batch_size_explicitly_specified = True
    dist.init_process_group("fake", rank=0, world_size=args.world_size, store=FakeStore())
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            validate_args(args)
            config = core_transformer_config_from_args(args)
        ConstantNumMicroBatchesCalculator(
            args.global_batch_size, args.micro_batch_size, args.data_parallel_size, False, 0
        )
        parallel_state.initialize_model_parallel(
            args.tensor_model_parallel_size,
            args.pipeline_model_parallel_size,
            args.virtual_pipeline_model_parallel_size,
            context_parallel_size=args.context_parallel_size,
            expert_model_parallel_size=args.expert_model_parallel_size,
            expert_tensor_parallel_size=args.expert_tensor_parallel_size,
            create_gloo_process_groups=False,
        )
        for stage in range(args.pipeline_model_parallel_size):
            get_num_layers_to_build(config, 0 if args.virtual_pipeline_model_parallel_size else None, stage)
    except (AssertionError, ValueError, RuntimeError) as error:
        return " ".join(str(error).split())[:100] or type(error).__name__
    finally:
        parallel_state.destroy_model_parallel()
        dist.destroy_process_group()
    return ""


def our_errors(layout: Layout, folder: str) -> list[str]:
    path = Path(folder, "layout.json")
    path.write_text(json.dumps(layout))
    problems = runcard.check(path, schema="llm")["files"][0]["problems"]
    return sorted({problem["code"] for problem in problems if problem["severity"] == "error"})


def main() -> int:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("--layouts", type=int, default=2000)
    command.add_argument("--seed", type=int, default=0)
    command.add_argument("--record", help="Write the layouts, with Megatron's verdicts, for the tests.")
    options = command.parse_args()
    prepare_megatron()
    from megatron.training.arguments import add_megatron_arguments

    parser = add_megatron_arguments(argparse.ArgumentParser(allow_abbrev=False))
    rng = random.Random(options.seed)
    outcomes: collections.Counter[str] = collections.Counter()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for layout in (random_layout(rng) for _ in range(options.layouts)):
            theirs, ours = megatrons_refusal(layout, parser), our_errors(layout, folder)
            rows.append((layout, not theirs))
            if theirs and not ours:
                print(f"Only Megatron refuses {layout}: {theirs}")
                outcomes["only Megatron refuses"] += 1
            elif ours and not theirs:
                outcomes[f"only runcard refuses: {', '.join(ours)}"] += 1
            else:
                outcomes["both refuse" if ours else "both take it"] += 1
    for outcome, count in outcomes.most_common():
        print(f"{count:6}  {outcome}")
    if options.record:
        record(rows, options.record)
    return 1 if outcomes["only Megatron refuses"] else 0


def record(rows: list[tuple[Layout, bool]], path: str) -> None:
    keys = sorted({key for layout, _ in rows for key in layout})
    lines = [",".join([*keys, "accepted"])]
    for layout, accepted in rows:
        lines.append(",".join(str(value).lower() for value in (*(layout.get(key, "") for key in keys), accepted)))
    Path(path).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    sys.exit(main())
