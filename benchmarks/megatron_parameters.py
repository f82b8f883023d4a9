"""The count of `megatron` beside the parameters of the GPTModel that Megatron builds from the same flags.

    python benchmarks/megatron_parameters.py [--models 200] [--seed 0] [--record FILE]

It needs megatron-core 0.21, triton and PyTorch on the path. The model is built on the CPU, of Megatron's own layers.
"""

import argparse
import contextlib
import io
import json
import random
import tempfile
import warnings
from pathlib import Path

from megatron_layouts import prepare_megatron

import runcard
from runcard.systems import system_class

ALWAYS = "--seq-length 32 --max-position-embeddings 48 --micro-batch-size 1 --transformer-impl local --no-rope-fusion"
ALWAYS += (
    " --use-cpu-initialization --no-persist-layer-norm --no-gradient-accumulation-fusion --tokenizer-type NullTokenizer"
)
SWITCHES = "--swiglu --disable-bias-linear --add-qkv-bias --untie-embeddings-and-output-weights --qk-layernorm"


def random_flags(rng):
    flags = {"--num-layers": rng.choice([2, 4]), "--hidden-size": rng.choice([64, 96]), "--num-attention-heads": 4}
    flags |= {"--vocab-size": rng.choice([300, 512]), "--normalization": "RMSNorm"}
    flags |= {switch: True for switch in SWITCHES.split() if rng.random() < 0.5}
    options = [
        {"--ffn-hidden-size": 80},
        {"--kv-channels": 32},
        {"--position-embedding-type": "rope"},
        {"--normalization": "LayerNorm"},
        {"--softmax-type": "learnable"},
        rng.choice([{"--group-query-attention": True, "--num-query-groups": 2}, {"--attention-output-gate": True}]),
    ]
    if rng.random() < 0.5:
        flags["--num-experts"] = 4
        options += [
            {"--moe-ffn-hidden-size": 48},
            {"--moe-layer-freq": 2},
            {"--moe-shared-expert-intermediate-size": 40},
        ]
    for option in options:
        flags |= option if rng.random() < 0.4 else {}
    if "--moe-shared-expert-intermediate-size" in flags:
        flags["--disable-bias-linear"] = True
    if rng.random() < 0.25 and flags.keys().isdisjoint(
        ("--group-query-attention", "--attention-output-gate", "--softmax-type")
    ):
        flags |= {
            "--multi-latent-attention": True,
            "--rope-type": "rope",
            "--qk-head-dim": 16,
            "--qk-pos-emb-head-dim": 8,
            "--v-head-dim": 24,
        }
        flags |= {"--position-embedding-type": "rope"}
        if "--qk-layernorm" in flags or rng.random() < 0.5:  # Without Transformer Engine, the norm needs it.
            flags["--q-lora-rank"] = 20
    return flags


def their_count(flags):
    from megatron.core.models.gpt import GPTModel
    from megatron.core.models.gpt.gpt_layer_specs import get_gpt_decoder_block_spec
    from megatron.training import arguments
    from megatron.training.argument_utils import core_transformer_config_from_args
    from megatron.training.vocab_utils import calculate_padded_vocab_size

    words = [word for flag, value in flags.items() for word in ([flag] if value is True else [flag, str(value)])]
    args = arguments.add_megatron_arguments(argparse.ArgumentParser()).parse_args([*words, *ALWAYS.split()])
    args.rank, args.world_size = 0, 1
    config = core_transformer_config_from_args(arguments.validate_args(args))
    model = GPTModel(
        config,
        get_gpt_decoder_block_spec(config, use_transformer_engine=False, normalization=args.normalization),
        calculate_padded_vocab_size(args.vocab_size, args.make_vocab_size_divisible_by, 1, logging_enabled=False),
        args.max_position_embeddings,
        share_embeddings_and_output_weights=not args.untie_embeddings_and_output_weights,
        position_embedding_type=args.position_embedding_type,
    )
    return sum(parameter.numel() for parameter in model.parameters())


def our_count(flags, folder):
    words = [word for flag, value in flags.items() for word in ([flag] if value is True else [flag, str(value)])]
    Path(folder, "job.sh").write_text(f"torchrun pretrain_gpt.py {' '.join(words)} {ALWAYS}\n")
    return runcard.load(system_class("megatron"), Path(folder, "job.sh")).parameters


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--record", type=Path)
    options = parser.parse_args()
    prepare_megatron()
    import torch
    from megatron.core import parallel_state
    from megatron.core.transformer.dot_product_attention import DotProductAttention
    from torch.testing._internal.distributed.fake_pg import FakeStore

    warnings.warn = lambda *_, **__: None  # Megatron gives it an argument that is new in Python 3.12.
    torch.cuda.current_device = lambda: "cpu"
    torch.cuda.Stream = lambda: None
    # It has no weights of latent attention's, and does not take that one's arguments.
    build = DotProductAttention.__init__
    DotProductAttention.__init__ = lambda *given, k_channels=0, v_channels=0, **named: build(*given, **named)
    torch.distributed.init_process_group("fake", rank=0, world_size=1, store=FakeStore())
    parallel_state.initialize_model_parallel(create_gloo_process_groups=False)
    rng, lines, equal = random.Random(options.seed), [], 0
    with tempfile.TemporaryDirectory() as folder:
        for flags in (random_flags(rng) for _ in range(options.models)):
            with contextlib.redirect_stdout(io.StringIO()):
                theirs = their_count(flags)
            ours = our_count(flags, folder)
            equal += theirs == ours
            lines.append(json.dumps({"flags": flags, "parameters": theirs}) + "\n")
            if theirs != ours:
                print(flags, theirs, ours)
    print(f"{equal} of {options.models} are equal")
    if options.record:
        options.record.write_text("".join(lines))


if __name__ == "__main__":
    main()
