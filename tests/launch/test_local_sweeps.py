"""`launch GRID --jobs N`, and the axes of a sweep of a user's own program."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from helpers import PRELUDE, ROOT, output, refusal, spawn, write

PROGRAM = """
import dataclasses, json, os, pathlib, subprocess, sys, time, runcard
@dataclasses.dataclass
class Model:
    layers: int = 1
    dropout: float = 0.0
@dataclasses.dataclass
class Job:
    seed: int = 0
    name: str = ""
    model: Model = dataclasses.field(default_factory=Model)
    output_dir: str = "out"
    logs: str = "${output_dir}/logs"
    seconds: float = 0.0
    MORE_FIELDS
if __name__ == "__main__":
    job, began = runcard.parse(Job, config_dir="conf"), time.time()
    print("seed", job.seed)
    if job.seconds > 60:
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"], start_new_session=True)
        pathlib.Path(f"{job.seed}.pids").write_text(f"{os.getpid()} {child.pid}")
    time.sleep(job.seconds)
    seen = {"output_dir": job.output_dir, "logs": job.logs, "gpus": os.environ.get("CUDA_VISIBLE_DEVICES")}
    with open("seen.jsonl", "a") as file:
        file.write(json.dumps({"seed": job.seed, "began": began, "ended": time.time(), **seen}) + "\\n")
    sys.exit(3 * os.path.exists(f"fail{job.seed}"))
"""
LAUNCH = ["launch", "grid", "--jobs", "2", "--", "train.py"]


@pytest.fixture(autouse=True)
def program(in_empty_folder, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    write("conf/model/small.yaml", "layers: 2")
    write("conf/model/big.yaml", "layers: 24")
    write("train.py", PRELUDE + PROGRAM.replace("MORE_FIELDS", ""))


def sweep(*words):
    status, _, err = spawn("sweep", "--schema", "train.py:Job", "--output", "grid", *words)
    assert status == 0, err
    return {path.stem: yaml.safe_load(path.read_text()) for path in sorted(Path("grid").iterdir())}


def seen():
    runs = [json.loads(line) for line in Path("seen.jsonl").read_text().splitlines()]
    Path("seen.jsonl").write_text("")
    return sorted(runs, key=lambda run: run["seed"])


def test_each_point_has_a_folder_a_log_and_an_output_dir():
    sweep("--vary", "seed=1..2", "--inputs")
    status, out, err = spawn(*LAUNCH)
    assert status == 0, err
    assert [(run["output_dir"], run["logs"]) for run in seen()] == [
        (f"out/seed={n}", f"out/seed={n}/logs") for n in (1, 2)
    ]
    assert Path("runs/grid/seed=2/output.log").read_text() == "seed 2\n"
    assert [line.split()[:2] + line.split()[3:] for line in out.splitlines()[1:3]] == [
        [f"seed={n}", "succeeded", f"runs/grid/seed={n}/output.log"] for n in (1, 2)
    ]
    assert out.endswith("2 of 2 points succeeded\n") and "[2/2] seed=" in err


def test_a_value_that_was_derived_before_the_launch_is_pointed_out():
    sweep("--vary", "seed=1,2")
    assert "every run has the same logs; after sweep --inputs" in spawn("launch", "--dry-run", *LAUNCH[1:]).err
    assert not Path("runs").exists()


def test_a_failure_stops_no_other_point_and_is_all_that_runs_again():
    sweep("--vary", "seed=range(3)")
    write("fail0", "")
    status, out, _ = spawn(*LAUNCH)
    assert (status, len(seen()), "failed (status 3)" in out) == (1, 3, True)
    os.remove("fail0")
    assert (spawn(*LAUNCH).status, [run["seed"] for run in seen()]) == (0, [0])
    assert Path("runs/grid/seed=0/output.log").read_text() == "seed 0\nseed 0\n"
    assert (spawn(*LAUNCH).out.count("succeeded before"), seen()) == (3, [])
    assert (spawn("launch", "grid", "--name", "other", *LAUNCH[2:]).status, len(seen())) == (0, 3)


def test_gpus_are_shared_out_by_devices(monkeypatch):
    write("train.py", PRELUDE + PROGRAM.replace("MORE_FIELDS", "devices: int = 1"))
    stand_in = f'#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift; exec {sys.executable} "$@"'
    Path(write("bin/torchrun", stand_in)).chmod(0o755)
    monkeypatch.setenv("PATH", f"{os.path.abspath('bin')}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,7")
    sweep("--zip", "--vary", "seed=1..4", "--vary", "devices=2,2,1,3", "--seconds", "0.3")
    assert spawn("launch", "grid", "--jobs", "4", "--", "train.py").status == 0
    runs = seen()
    assert [run["gpus"] for run in runs[:1] + runs[2:]] == ["4,5", "7", "4,5,7"]
    for first in runs:
        at_once = [run for run in runs if run["began"] <= first["began"] < run["ended"]]
        gpus = [gpu for run in at_once for gpu in run["gpus"].split(",")]
        assert len(gpus) == len(set(gpus))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5")
    assert spawn(*LAUNCH).err.endswith("seed=4,devices=3: is for 3 devices, and this machine has 2 GPUs\n")


def test_plain_processes_get_a_gpu_each(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    sweep("--vary", "seed=1,2")
    assert spawn(*LAUNCH).status == 0
    assert [run["gpus"] for run in seen()] == ["0", "1"]


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().rpartition(") ")[2][0] != "Z"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert condition()


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="it looks for processes in /proc")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_leaves_no_child(number):
    sweep("--vary", "seed=1..3", "--seconds", "120")
    with subprocess.Popen([sys.executable, ROOT / "run.py", *LAUNCH], stdout=subprocess.PIPE, text=True) as launch:
        try:
            wait_until(lambda: sum(len(path.read_text().split()) for path in Path().glob("*.pids")) == 4)
            assert spawn(*LAUNCH).err.endswith("another launch is running this sweep\n")
        finally:
            launch.send_signal(number)
        out = launch.communicate(timeout=60)[0]
    assert (launch.returncode, out.count("interrupted"), out.count("not run")) == (130, 2, 1)
    pids = [pid for path in Path().glob("*.pids") for pid in path.read_text().split()]
    wait_until(lambda: not any(map(is_running, pids)))


def test_a_class_without_devices_is_one_plain_process():
    status, out, _ = spawn("launch", "--schema", "train.py:Job", "--seed", "5", "--", "train.py")
    assert (status, out) == (0, "seed 5\n")
    assert "is for torchrun" in spawn("launch", "--schema", "train.py:Job", "--", "--max-restarts=1", "train.py").err


def test_each_run_of_an_array_has_its_own_output_dir(monkeypatch):
    sweep("--vary", "seed=1,2")
    Path(write("bin/sbatch", "#!/bin/sh\n")).chmod(0o755)
    monkeypatch.setenv("PATH", f"{os.path.abspath('bin')}{os.pathsep}{os.environ['PATH']}")
    assert spawn("launch", "grid", "--slurm", "--", "train.py").status == 0
    saved = sorted(Path("runs").glob("*/*/config.yaml"))
    assert [yaml.safe_load(path.read_text())["output_dir"] for path in saved] == ["out/seed=1", "out/seed=2"]


def test_check_asks_for_the_schema_in_one_line():
    sweep("--vary", "seed=1..3")
    assert spawn("check", "grid").err == (
        "note: grid/seed=1.yaml and 2 other files: skipped, not recognised: "
        "a sweep wrote it for a program's own class; add --schema train.py:Job\n"
    )
    assert spawn("check", "grid", "--schema", "train.py:Job").out == "3 configs checked: 3 passed, 0 failed\n"
    assert "add --schema train.py:Job" in spawn("launch", "--no-code", *LAUNCH[1:]).err


def test_a_groups_options_go_under_the_flags():
    models = {name: data["model"] for name, data in sweep("--vary", "model=*", "--dropout", "0.5").items()}
    assert models == {"model=big": {"layers": 24, "dropout": 0.5}, "model=small": {"layers": 2, "dropout": 0.5}}


@pytest.mark.parametrize("axis", ["config=a/first.yaml,a/second.yaml", "config=a/*.yaml"])
def test_an_axis_of_files(axis):
    write("a/first.yaml", "seed: 1\nname: a")
    write("a/second.yaml", "seed: 2")
    found = {name: (data["seed"], data["name"]) for name, data in sweep("--vary", axis, "--name", "b").items()}
    assert found == {"config=first": (1, "b"), "config=second": (2, "b")}


@pytest.mark.parametrize(
    ("axis", "values"),
    [
        ("seed=-1..1,7", ["-1", "0", "1", "7"]),
        ("seed=range(10,40,10)", ["10", "20", "30"]),
        ("dropout=range(0.1,0.4,0.1)", ["0.1", "0.2", "0.3"]),
        ("name=1..3", ["1..3"]),
    ],
)
def test_ranges(axis, values):
    assert [name.partition("=")[2] for name in sweep("--vary", axis)] == values


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sweep", "--output", "g", "--vary", "seed=3..1"], "--vary: 3..1 has no values"),
        (["sweep", "--output", "g", "--vary", "seed=range(1,5,0)"], "--vary: range(1,5,0) has no values"),
        (["sweep", "--output", "g", "--vary", "seed=range(1e12)"], "a sweep has at most 100,000"),
        (["sweep", "--output", "g", "--vary", "config=x/*.yaml"], '--vary: "x/*.yaml" fits no file'),
        (["sweep", "--output", "g", "--vary", "config=x.yaml,base.yaml"], "x.yaml: no such file"),
        (["launch", "base.yaml", "--jobs", "2", "--", "train.py"], "--jobs: runs the folder of a sweep"),
    ],
)
def test_refusals(words, message):
    assert message in refusal(*words)


def test_a_bundled_systems_sweep_names_no_schema():
    output("sweep", "base.yaml", "--vary", "seed=1..2", "--output", "grid")
    assert output("check", "grid") == "2 configs checked: 2 passed, 0 failed\n"
