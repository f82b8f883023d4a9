"""Give litgpt's `pretrain.setup` to `runcard.run` with litgpt's own YAML files, beside its own parser, jsonargparse.

    python benchmarks/moves/litgpt_pretrain.py CHECKOUT [--train]

It needs litgpt's requirements. With --train it also needs litdata, and downloads GPT-2's tokenizer.
"""

import argparse
import dataclasses
import functools
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import runcard

PROGRAM = """
import runcard
from litgpt.pretrain import setup

if __name__ == "__main__":
    runcard.run(setup)
"""
FLAGS = ["--train.micro_batch_size", "1", "--seed", "7", "--devices", "2", "--resume", "auto", "--precision", "32-true"]
TINY = """
--data TextFiles --data.train_data_path text --data.num_workers 1 --tokenizer_dir tokenizer --out_dir out --devices 1
--precision 32-true --logger_name csv --train.global_batch_size 2 --train.micro_batch_size 2 --train.max_tokens 192
--train.max_seq_length 32 --train.lr_warmup_steps 1 --eval.max_iters 1
"""


def plain(value):
    if not dataclasses.is_dataclass(value):
        return value
    fields = {field.name: plain(getattr(value, field.name, None)) for field in dataclasses.fields(value)}
    return type(value).__name__, fields


def compare(checkout):
    from litgpt.pretrain import setup
    from litgpt.utils import CLI

    @functools.wraps(setup)
    def arguments_of_setup(**arguments):
        return {name: plain(value) for name, value in arguments.items()}

    for file in sorted(checkout.glob("config_hub/pretrain/*.yaml")):
        for flags in ([], FLAGS):
            words = ["--config", str(file), *flags]
            ours, theirs = runcard.run(arguments_of_setup, words), CLI(arguments_of_setup, args=words)
            different = {name: (ours[name], value) for name, value in theirs.items() if ours[name] != value}
            print(f"{file.name}, {len(flags) // 2} flags: {different or f'the same {len(theirs)} arguments'}")


def train(checkout):
    from huggingface_hub import hf_hub_download

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in ("tokenizer", "text"):
            os.mkdir(name)
        for name in ("tokenizer.json", "generation_config.json"):
            shutil.copy(hf_hub_download("openai-community/gpt2", name), "tokenizer")
        for number in range(3):
            words = random.Random(number).choices(["one", "two", "three"], k=2000)
            Path(f"text/{number}.txt").write_text(" ".join(words))
        Path("pretrain.py").write_text(PROGRAM)
        words = ["--config", checkout / "config_hub/pretrain/debug.yaml", *TINY.split()]
        environment = {**os.environ, "PYTHONPATH": str(checkout), "TORCHDYNAMO_DISABLE": "1"}
        done = subprocess.run(
            [sys.executable, "pretrain.py", *words], env=environment, stdout=subprocess.PIPE, text=True
        )
        print(*(line for line in done.stdout.splitlines() if "loss train" in line), sep="\n")
        print(f"status {done.returncode}; saved: {sorted(path.name for path in Path('out/final').glob('*'))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=lambda path: Path(path).resolve())
    parser.add_argument("--train", action="store_true", help="also take three steps of the smallest model")
    options = parser.parse_args()
    sys.path.insert(0, str(options.checkout))
    compare(options.checkout)
    if options.train:
        train(options.checkout)


if __name__ == "__main__":
    main()
