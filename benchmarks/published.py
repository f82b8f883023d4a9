"""The plan's error on GPU runs whose memory others have published, as a Markdown table.

python benchmarks/published.py FIGURES.csv [--megatron CHECKOUT] [--parts]

The csv has the columns framework, run, part (total, weights or kv_cache), gib and source. A total's source says
whether it is reserved memory. Megatron's runs are read from their own files, in a checkout of Megatron-LM.
"""

import argparse
import csv
import warnings
from pathlib import Path

import published_runs

from runcard import load
from runcard.planning.job import Job
from runcard.planning.memory import Memory, fullest_device, stage_memory
from runcard.systems.megatron.system import MEGATRON, MegatronSettings

GIB = 2**30
MEGATRON_CASES = "tests/functional_tests/test_cases/gpt"
MEGATRON_DEVICES = 8  # The files do not say. Its functional tests run on one node.
FIELDS = {"reserved": "reserved", "allocated": "tensors", "weights": "weights", "cache": "kv_cache"}

Row = dict[str, str]


def megatron_jobs(checkout: Path | None, rows: list[Row]) -> dict[str, Job]:
    """A run's first word is the folder of its test."""
    jobs = {}
    for name in (row["run"] for row in rows if checkout and row["framework"] == "megatron"):
        file = Path(checkout, MEGATRON_CASES, name.split()[0], "model_config.yaml")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            jobs[name] = MEGATRON.job(load(MegatronSettings, file, overrides={"devices": MEGATRON_DEVICES}))
    return jobs


def measure_of(row: Row) -> str:
    """Active memory counts as allocated. It is more only by what waits for another stream."""
    if row["part"] == "total":
        return "reserved" if "reserved" in row["source"] else "allocated"
    return "cache" if row["part"] == "kv_cache" else row["part"]


def planned(row: Row, job: Job) -> Memory:
    if "last rank" in row["source"]:
        return stage_memory(job, job.layout.pipeline - 1)
    return fullest_device(job)[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("figures", type=Path)
    parser.add_argument("--megatron", type=Path, metavar="CHECKOUT")
    parser.add_argument("--parts", action="store_true", help="show what each plan is made of")
    options = parser.parse_args()
    rows = list(csv.DictReader(options.figures.read_text().splitlines()))
    jobs = {
        "torchtitan": published_runs.torchtitan(),
        "torchtune": published_runs.torchtune(),
        "megatron": megatron_jobs(options.megatron, rows),
        "vllm": published_runs.vllm(),
    }
    print("| Framework | Run | Measure | Published, GiB | Plan, GiB | Error |\n|---|---|---|--:|--:|--:|")
    for row in rows:
        measure, published = measure_of(row), float(row["gib"])
        start = f"| {row['framework']} | {row['run']} | {measure} | {row['gib']}"
        job = jobs.get(row["framework"], {}).get(row["run"])
        if job is None:
            print(f"{start} | not planned | |")
            continue
        memory = planned(row, job)
        ours = getattr(memory, FIELDS[measure]) / GIB
        print(f"{start} | {ours:.2f} | {ours / published - 1:+.1%} |")
        if options.parts:
            parts = ", ".join(f"{name} {size / GIB:.2f}" for name, size in memory._asdict().items() if size)
            print(f"| | {parts} | | | | |")


if __name__ == "__main__":
    main()
