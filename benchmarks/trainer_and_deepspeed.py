"""The rules across a trainer's file and DeepSpeed's, beside transformers' own `trainer_config_finalize`.

    python benchmarks/trainer_and_deepspeed.py [--pairs 2000] [--seed 0] [--record FILE]

It needs transformers, accelerate, DeepSpeed and PyTorch, and no GPU.
"""

import argparse
import collections
import copy
import json
import os
import random
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import transformers
from transformers.integrations import deepspeed

import runcard

ARGUMENTS = {
    "per_device_train_batch_size": [1, 2, 8],
    "gradient_accumulation_steps": [1, 4],
    "max_grad_norm": [1.0, 0.5, 0],
    "learning_rate": [5e-5, 1e-4],
    "adam_beta2": [0.999, 0.95],
    "adam_epsilon": [1e-8, 1e-6],
    "weight_decay": [0.0, 0.1],
    "warmup_steps": [0, 100, 0.1],
    "auto_find_batch_size": [False, False, True],
}
DEEPSPEED = {
    "train_micro_batch_size_per_gpu": [1, 2, 8],
    "train_batch_size": [8, 16, 32, 64],
    "gradient_accumulation_steps": [1, 4],
    "gradient_clipping": [1.0, 1, 0.5, 0.0],
    "optimizer.params.lr": [5e-5, 1e-4],
    "optimizer.params.betas": [[0.9, 0.999], [0.9, 0.95]],
    "optimizer.params.eps": [1e-8, 1e-6],
    "optimizer.params.weight_decay": [0, 0.1],
    "scheduler.params.warmup_max_lr": [5e-5, 1e-4],
    "scheduler.params.warmup_min_lr": [0, 1e-6],
    "scheduler.params.warmup_num_steps": [1, 100],
    "scheduler.params.total_num_steps": [1000, 500],
    "fp16.enabled": [False, False, True],
    "bf16.enabled": [False, True],
}


def random_pair(rng):
    arguments = {key: rng.choice(values) for key, values in ARGUMENTS.items() if rng.random() < 0.5}
    arguments |= {"output_dir": "out", "max_steps": 1000}
    arguments |= rng.choice([{}, {"bf16": True}, {"fp16": True}, {"bf16_full_eval": True}])
    file = {"optimizer": {"type": "AdamW"}, "scheduler": {"type": "WarmupDecayLR"}}
    for key, values in DEEPSPEED.items():
        *sections, name = key.split(".")
        holder = file
        for section in sections:
            holder = holder.setdefault(section, {})
        holder[name] = rng.choice(values) if rng.random() < 0.12 else "auto"
    return {"arguments": arguments, "deepspeed": file, "devices": rng.choice([1, 2, 8])}


def their_mismatches(pair):
    """DeepSpeed's keys that transformers complains of."""
    arguments = transformers.TrainingArguments(**pair["arguments"], use_cpu=True)
    with mock.patch.object(type(arguments), "world_size", pair["devices"]):
        config = deepspeed.HfTrainerDeepSpeedConfig(copy.deepcopy(pair["deepspeed"]))
        config.trainer_config_process(arguments, arguments.auto_find_batch_size)
        try:
            config.trainer_config_finalize(arguments, SimpleNamespace(), arguments.max_steps)
        except ValueError:
            return sorted(line.split()[2].partition("=")[0] for line in config.mismatches)
    return []


def our_mismatches(pair):
    Path("ds.json").write_text(json.dumps(pair["deepspeed"]))
    flags = " ".join(f"--{key} {value}" for key, value in pair["arguments"].items())
    Path("job.sh").write_text(f"torchrun --nproc_per_node {pair['devices']} train.py --deepspeed ds.json {flags}\n")
    problems = runcard.check("job.sh", schema="trainer")["files"][0]["problems"]
    return sorted(problem["message"].split()[0] for problem in problems if problem["code"] == "files-disagree")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pairs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--record", type=lambda name: Path(name).resolve())
    options = parser.parse_args()
    rng, outcomes, lines = random.Random(options.seed), collections.Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for pair in (random_pair(rng) for _ in range(options.pairs)):
            theirs, ours = their_mismatches(pair), our_mismatches(pair)
            outcomes["they differ" if theirs != ours else "the same keys" if theirs else "both take it"] += 1
            lines.append(json.dumps(pair | {"mismatches": theirs}) + "\n")
            if theirs != ours:
                print(pair, theirs, ours, sep="\n    ")
    print(f"transformers {transformers.__version__}: {dict(outcomes)}")
    if options.record:
        options.record.write_text("".join(lines))


if __name__ == "__main__":
    main()
