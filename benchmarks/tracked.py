"""Compare the plan's tensors with the peaks that benchmarks/tracker.py recorded. It needs no torch.

python benchmarks/tracked.py [--parts]
"""

import argparse
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from real_models import shape_named

from runcard.models.adapters import Adapters
from runcard.planning.job import Job, Layout
from runcard.planning.memory import Memory, fullest_device
from runcard.planning.training import State, Training

RECORDED = json.loads((Path(__file__).resolve().parents[1] / "tests/fixtures/tracked_memory.json").read_text())
GIB = 2**30

Case = dict[str, Any]  # The fields of tracker.Case.


def state_of(case: Case) -> State:
    """PyTorch's AdamW keeps no copy of the weights, and its moments have their type."""
    trains_32_bits = case["mixed"] or case["lora_rank"]
    size = 4 if trains_32_bits else 2
    state = State(master=0, moment=size, casts_weights=case["mixed"] and case["devices"] == 1)
    if not case["fused_adam"]:  # It takes the square roots of all the second moments at once.
        state = state._replace(step=size)
    return state


def job_of(case: Case) -> Job:
    training = Training(recomputes=case["checkpoints"], state=state_of(case))
    if case["devices"] > 1:
        training = training._replace(zero_stage=3)
    if case["lora_rank"]:
        targets = (case["lora_targets"],) if case["lora_targets"] else None
        training = training._replace(adapters=Adapters(case["lora_rank"], targets))
    return Job(
        shape_named(case["model"]),
        Layout(data=case["devices"]),
        axes=(),
        micro_batch=case["batch"],
        sequence=case["sequence"],
        micro_batches=case["micro_batches"],
        training=training,
        weight_bits=32 if case["mixed"] else None,
    )


def planned(case: Case) -> Memory:
    return fullest_device(job_of(case))[1]


def described(case: Case) -> str:
    words = [case["model"], "full"]
    if case["lora_rank"]:
        words[1] = f"LoRA {case['lora_rank']} on {case['lora_targets'] or 'q and v'}"
    if case["devices"] > 1:
        words.append(f"FSDP2 on {case['devices']}")
    words.append("mixed precision" if case["mixed"] else "bfloat16")
    if case["checkpoints"]:
        words.append("checkpointing")
    if not case["fused_adam"]:
        words.append("foreach Adam")
    words.append(f"{case['batch']} x {case['sequence']}")
    if case["micro_batches"] > 1:
        words.append(f"{case['micro_batches']} micro-batches")
    return ", ".join(words)


def listed(parts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {size / GIB:.2f}" for name, size in parts.items() if abs(size) > GIB / 200)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", action="store_true", help="show what each peak is made of")
    options = parser.parse_args()
    print(f"Tracked with {RECORDED['made_with']}.\n")
    print("| Run | Tracker, GiB | Plan, GiB | Error |\n|---|--:|--:|--:|")
    for run in RECORDED["runs"]:
        plan, peak = planned(run["case"]), run["peak"]
        error = plan.tensors / peak - 1
        print(f"| {described(run['case'])} | {peak / GIB:.2f} | {plan.tensors / GIB:.2f} | {error:+.1%} |")
        if options.parts:
            print(f"| | {listed(run['parts'])} | {listed(plan._asdict())} | |")


if __name__ == "__main__":
    main()
