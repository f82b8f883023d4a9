"""`launch`, with stand-ins for torchrun and sbatch, and with the real torchrun where there is one."""
# ruff: noqa: E501

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from helpers import PRELUDE, ROOT, flag_problems, output, refusal, run, spawn, write
from runcard import dump, parse
from runcard.systems.llm import LLMConfig

AWKWARD = 'it\'s "a" $(touch ran) `x` ;b'
FOUR = ["launch", "--config", "base.yaml", "--tensor_parallel", "2"]
needs_torch = pytest.mark.skipif(not shutil.which("torchrun"), reason="PyTorch's torchrun is not on PATH")


@pytest.fixture
def stand_in(monkeypatch):
    """Makes programs that record how they were called, and are all that is on PATH."""
    monkeypatch.setenv("PATH", os.path.abspath("bin"))
    write("train.py", "")

    def make(name, body="json.dump([sys.argv[1:], dict(os.environ)], open('called.json', 'w')); sys.exit(7)"):
        Path(write(f"bin/{name}", f"#!{sys.executable}\nimport json, os, sys\n{body}")).chmod(0o755)

    return make


def test_the_run_folder_and_the_command(stand_in, monkeypatch):
    stand_in("torchrun")
    monkeypatch.setenv("RUNCARD_MODEL__LAYERS", "2")
    assert spawn(*FOUR, "--output", AWKWARD, "--job-name", "../a b", "--", "train.py", AWKWARD, "--help").status == 7
    arguments, environment = json.loads(Path("called.json").read_text())
    (folder,) = Path(AWKWARD).absolute().iterdir()
    assert arguments == [
        "--standalone",
        "--nnodes=1",
        "--nproc-per-node=4",
        "--",
        "train.py",
        AWKWARD,
        "--help",
        "--config",
        f"{folder}/config.yaml",
    ]
    assert "RUNCARD_MODEL__LAYERS" not in environment
    assert (folder / "config.yaml").read_text() == output(*FOUR[1:])
    os.remove("called.json")
    assert subprocess.run(["/bin/sh", folder / "command.sh"], cwd="/").returncode == 7
    assert json.loads(Path("called.json").read_text())[0] == arguments


def test_the_job_does_not_inherit_the_signals_that_python_ignores(stand_in):
    Path(write("bin/torchrun", "#!/bin/sh\nkill -PIPE $$\nexit 7")).chmod(0o755)
    assert spawn(*FOUR, "--", "train.py").status == -signal.SIGPIPE


def test_a_secret_reaches_the_job_through_its_variable(stand_in, monkeypatch):
    stand_in("torchrun")
    write(
        "job.py", "import dataclasses\nJob = dataclasses.make_dataclass('Job', [('token', str), ('devices', int, 1)])"
    )
    monkeypatch.setenv("RUNCARD_TOKEN", "abc")
    assert spawn("launch", "--schema", "job.py:Job", "--output", "a", "--", "train.py").status == 7
    assert next(Path("a").glob("*/config.yaml")).read_text().startswith("token: ${env:RUNCARD_TOKEN}\n")
    assert json.loads(Path("called.json").read_text())[1]["RUNCARD_TOKEN"] == "abc"
    result = spawn("launch", "--schema", "job.py:Job", "--token", "xyz", "--output", "b", "--", "train.py")
    assert "a secret is written as it is" in result.err
    assert next(Path("b").glob("*/config.yaml")).stat().st_mode & 0o777 == 0o600


def test_every_launch_has_its_own_folder(stand_in):
    stand_in("torchrun")
    children = [
        subprocess.Popen([sys.executable, ROOT / "run.py", *FOUR, "--", "train.py"], stderr=subprocess.DEVNULL)
        for _ in range(4)
    ]
    assert [child.wait() for child in children] == [7] * 4
    assert len(os.listdir("runs")) == 4


def test_each_system_has_its_own_flag():
    assert " run.py --config-file /" in output("launch", "--config", "nanotron.yaml", "--dry-run", "--", "run.py")
    assert "--nproc-per-node=3 " in output(
        "launch", "--config", "sarus_dpo.yaml", "--devices", "3", "--dry-run", "--", "run.py"
    )
    assert refusal("launch", "--config", "t5x.gin", "--dry-run", "--", "run.py").startswith(
        "torchrun does not start T5X"
    )
    assert os.listdir() == []


def test_the_sbatch_script(stand_in):
    stand_in("sbatch", "os.execv('/bin/bash', ['bash', sys.argv[1]])")
    stand_in("srun", "os.execvp(sys.argv[2], sys.argv[2:])")
    stand_in("scontrol", "print('node-1')")
    stand_in("head", "print(input())")
    stand_in("torchrun")
    options = [
        "--slurm",
        "--devices-per-node",
        "3",
        "--partition",
        "a b",
        "--account",
        AWKWARD,
        "--sbatch",
        "--gres=gpu:2",
    ]
    assert spawn(*FOUR, *options, "--setup", "SLURM_JOB_ID=5", "--", "train.py", AWKWARD, "two\nlines").status == 7
    (script,) = Path("runs").glob("*/job.sbatch")
    directives = [shlex.split(line)[1:] for line in script.read_text().splitlines() if line.startswith("#SBATCH")]
    assert directives[1:3] + directives[4:] == [
        ["--nodes=2"],
        ["--ntasks-per-node=1"],
        ["--open-mode=append"],
        ["--partition=a b"],
        [f"--account={AWKWARD}"],
        ["--gres=gpu:2"],
    ]
    assert json.loads(Path("called.json").read_text())[0][:-2] == [
        "--nnodes=2", "--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-id=5", "--rdzv-endpoint=node-1:20005",
        "--", "train.py", AWKWARD, "two\nlines",
    ]  # fmt: skip
    assert not os.path.exists("ran")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--heads 7 -- train.py", "must be a multiple of"),
        ("-- train.py", "torchrun is not on PATH"),
        ("--slurm -- train.py", "sbatch is not on PATH"),
        ("-- trian.py", "trian.py: no such file; did you mean train.py?"),
        ("-- python train.py", "give the script itself"),
        ("", "launch needs a script after --"),
        ("--time 5 -- train.py", "--time: needs --slurm"),
        ("--devices-per-node 2 -- train.py", "4 devices do not fit on one node of 2; add --slurm"),
        ("--slurm --data_parallel 11 -- train.py", "22 devices do not divide evenly over 3 nodes"),
        ("--slurm --partition 'a\nb' -- train.py", '--partition: "a\\nb" cannot stand in an #SBATCH line'),
        ("--slurm --sbatch=--nodes=3 -- train.py", "--nodes follows from the config's devices"),
    ],
)
def test_nothing_starts(stand_in, arguments, words):
    assert words in refusal(*FOUR, *shlex.split(arguments))
    assert os.listdir() == ["train.py"]


def test_the_process_count(monkeypatch):
    @dataclass
    class Mine:
        replicas: int = 2
        shards: int = 3

        @property
        def devices(self):
            return self.replicas * self.shards

    monkeypatch.setenv("WORLD_SIZE", "4")
    assert parse(Mine, []).devices == 6
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "none")
    assert parse(Mine, [], check_world_size=False).devices == 6
    assert parse(LLMConfig, ["--data_parallel", "4"]).devices == 4
    assert flag_problems(Mine, "--shards", "4") == (
        "torchrun started 4 processes (WORLD_SIZE), but the config is for 8 devices: "
        "replicas (2, default) x shards (4, --shards)"
    )


WORKER = """
import os, pathlib, sys, time
from runcard import dump, parse
from runcard.systems.llm import LLMConfig
config = parse(LLMConfig, sys.argv[2:])
pathlib.Path(f"{os.environ['RANK']}.rank").write_text(f"{os.getpid()}\\n{sys.argv[1]}\\n{dump(config)}")
"""


@needs_torch
def test_real_ranks_see_one_config_and_their_arguments():
    status, _, err = spawn(*FOUR, "--output", "a$$b", "--", write("w.py", PRELUDE + WORKER), "$$ ${local_rank}")
    assert status == 0, err
    seen = [Path(f"{rank}.rank").read_text().partition("\n")[2] for rank in range(4)]
    assert seen == ["$$ ${local_rank}\n" + dump(parse(LLMConfig, FOUR[1:]))] * 4


@needs_torch
def test_a_real_failure_comes_back():
    status, _, err = spawn(*FOUR, "--", write("w.py", "raise SystemExit(3)"))
    assert (status, "exitcode: 3" in err) == (1, True)


@needs_torch
def test_ctrl_c_leaves_no_process():
    script = write("w.py", PRELUDE + WORKER + "time.sleep(120)")
    child = subprocess.Popen([sys.executable, ROOT / "run.py", *FOUR, "--", script, "x"], stderr=subprocess.DEVNULL)
    try:
        for _ in range(1200):
            if len(workers := [int(text.split()[0]) for p in Path().glob("*.rank") if (text := p.read_text())]) == 4:
                break
            time.sleep(0.1)
    finally:
        child.send_signal(signal.SIGINT)
    assert (child.wait(90) != 0, len(workers)) == (True, 4)
    for worker in workers:
        with pytest.raises(ProcessLookupError):
            os.kill(worker, 0)


def test_nanotron_alone_gets_its_variable(stand_in):
    line = "CUDA_DEVICE_MAX_CONNECTIONS=1"
    nanotron = ["launch", "--config", "nanotron.yaml"]
    assert output(*nanotron, "--dry-run", "--", "train.py").startswith(f"{line} torchrun ")
    assert f"\nexport {line}\n" in output(*nanotron, "--slurm", "--dry-run", "--", "train.py")
    assert "CUDA" not in output(*FOUR, "--dry-run", "--", "train.py")
    stand_in("torchrun")
    spawn(*nanotron, "--", "train.py")
    assert json.loads(Path("called.json").read_text())[1]["CUDA_DEVICE_MAX_CONNECTIONS"] == "1"
    assert f"{line} exec torchrun" in next(Path("runs").glob("*/command.sh")).read_text()


def test_ktransformers_is_launched_with_a_note():
    status, _, err = run("launch", "--config", "ktransformers.yaml", "--dry-run", "--", "serve.py")
    assert (status, "none of KTransformers' own entry points loads this format" in err) == (0, True)


@pytest.mark.parametrize(
    ("program", "words", "name"),
    [
        ("bin/train.py --run x", "-- bin/train.py --run x", "train"),
        ("-m pkg.train --log a", "-m -- pkg.train --log a", "pkg.train"),
        ("--max-restarts 3 --tee=1 --no_python ./go", "--max-restarts 3 --tee=1 --no_python -- ./go", "go"),
        ("-r 3 --module -- pkg", "-r 3 --module -- pkg", "pkg"),
    ],
)
def test_torchrun_cannot_take_a_scripts_option(program, words, name):
    printed = output(*FOUR, "--dry-run", "--", *program.split())
    assert f"--nproc-per-node=4 {words} --config " in printed
    assert printed.endswith(f"-{name}/config.yaml\n")


def batch_script(*options):
    return run(*FOUR, "--slurm", *(f"--sbatch={option}" for option in options), "--dry-run", "--", "train.py")


@pytest.mark.parametrize(
    ("option", "asks"),
    [
        ("--gres=tmpdisk:100G", True),
        ("--gres-flags=enforce-binding", True),
        ("--gres=gpumem:20G", True),
        ("--gres=tmpdisk:100G,gpu:a100:4", False),
        ("--gres=gpu:a100:2,gpu:v100:2", False),
        ("--gpus=8", False),
        ("-G 4", False),
    ],
)
def test_only_a_request_for_gpus_replaces_ours(option, asks):
    status, out, _ = batch_script(option)
    assert (status, "#SBATCH --gpus-per-node=4\n" in out) == (0, asks)


@pytest.mark.parametrize("option", ["--gres=gpu:a100:3", "--gres=gpu", "--gpus-per-node=a100:2", "--gpus=3", "-G2"])
def test_too_few_gpus_are_refused(option):
    status, _, err = batch_script(option)
    assert (status, "for 4 processes" in err) == (2, True)


def test_requeueing_signals_and_exports():
    script = batch_script("--signal=B:USR1@60", "--export=NONE").out
    assert "#SBATCH --open-mode=append\n" in script
    assert "--signals-to-handle=SIGTERM,SIGINT,SIGHUP,SIGQUIT,SIGUSR1 " in script
    assert "\nexport SLURM_EXPORT_ENV=ALL\n" in script.partition("\nexec srun ")[0]
    assert batch_script("--open-mode=truncate").out.count("--open-mode") == 1
    assert "names no signal" in batch_script("--signal=NOPE@1").err


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        ("trainer.yaml --devices 2", "torchrun --standalone --nnodes=1 --nproc-per-node=2 -m -- trl.scripts.sft --config RUN/config.yaml"),
        ("accelerate.yaml --num_machines 1 -- t.py", "accelerate launch --config_file RUN/config.yaml --num_processes 16 t.py"),
        ("deepspeed.json -- t.py", "deepspeed --num_gpus 8 t.py --deepspeed --deepspeed_config RUN/config.json"),
        ("axolotl.yaml --devices 4", "axolotl train RUN/config.yaml --launcher torchrun -- --nnodes 1 --nproc_per_node 4 --standalone"),
        ("llamafactory.yaml --devices 4", "FORCE_TORCHRUN=1 NNODES=1 NPROC_PER_NODE=4 llamafactory-cli train RUN/config.yaml"),
        ("vllm.yaml", "vllm serve --config RUN/config.yaml"),
        ("megatron.yaml --devices 8", "CUDA_DEVICE_MAX_CONNECTIONS=1 torchrun --standalone --nnodes=1 --nproc-per-node=8 -- pretrain_gpt.py --num-layers 32 "),
    ],
)  # fmt: skip
def test_each_framework_has_its_own_launcher(arguments, line):
    out = run("launch", "--dry-run", *arguments.split()).out
    assert re.sub(r"/\S+/runs/[^/]+", "RUN", out).startswith(line)


def test_each_node_gets_its_own_rank(stand_in):
    stand_in("llamafactory-cli")
    stand_in("scontrol", "print('first\\nsecond')")
    stand_in("srun", "os.environ['SLURM_NODEID'] = '1'; os.execvp(sys.argv[2], sys.argv[2:])")
    write("job.sbatch", run("launch", "llamafactory.yaml", "--devices", "16", "--slurm", "--dry-run").out)
    variables = {"PATH": f"{os.path.abspath('bin')}:/usr/bin:/bin", "SLURM_JOB_ID": "5"}
    assert subprocess.run(["/bin/bash", "job.sbatch"], env=variables).returncode == 7
    environment = json.loads(Path("called.json").read_text())[1]
    assert [environment[name] for name in ("NNODES", "NODE_RANK", "MASTER_ADDR", "MASTER_PORT")] == [
        "2",
        "1",
        "first",
        "20005",
    ]


def test_a_linked_file_is_saved_with_the_run(stand_in):
    stand_in("torchrun")
    write("ds.json", '{"train_batch_size": "auto", "zero_optimization": {"stage": 2}}')
    write("sft.yaml", "model_name_or_path: m\ndataset_name: d\ndeepspeed: ds.json\n")
    assert spawn("launch", "sft.yaml", "--devices", "2").status == 7
    (folder,) = Path("runs").absolute().iterdir()
    assert output(folder / "config.yaml", "--get", "deepspeed") == f"{folder}/deepspeed.json\n"
    assert json.loads((folder / "deepspeed.json").read_text()) == json.loads(Path("ds.json").read_text())


def test_a_sweep_is_one_job_array(stand_in):
    stand_in("sbatch")
    stand_in("torchrun")
    assert run("sweep", "trainer.yaml", "--vary", "seed=1,2,3", "--output", "grid").status == 0
    assert spawn("launch", "--slurm", "grid", "--devices", "2").status == 7
    (folder,) = Path("runs").absolute().iterdir()
    script = (folder / "job.sbatch").read_text()
    assert "#SBATCH --array=0-2\n" in script and f"--config {folder}/seed=3/config.yaml ;;\nesac" in script
    assert output(folder / "seed=2/config.yaml", "--get", "output_dir") == "runs/sft/seed=2\n"
    assert "add --slurm" in refusal("launch", "--config", "grid")
    assert run("sweep", "base.yaml", "--vary", "data_parallel=1,2", "--output", "sizes").status == 0
    assert "data_parallel=1 has 4 devices, and data_parallel=2 has 8" in refusal(
        "launch", "--slurm", "sizes", "--", "train.py"
    )


def test_a_script_is_checked_and_then_started_as_it_is():
    write("job.sbatch", "#!/bin/bash\n#SBATCH --nodes=1\ntorchrun --nproc_per_node 2 train.py\n")
    status, out, err = run("launch", "job.sbatch", "--slurm", "--time", "5", "--dry-run", "--", "a b")
    assert (status, out) == (0, "sbatch --time=5 job.sbatch 'a b'\n")
    assert err.startswith("note: job.sbatch: its program's settings were not checked")
    assert "add --slurm" in refusal("launch", "job.sbatch")
    assert "started as it is" in refusal("launch", "job.sbatch", "--slurm", "--seed", "1")
    write("job.sh", "touch ran\ntorchrun --nproc_per_node none train.py\n")
    assert "cannot use" in refusal("launch", "job.sh") and not os.path.exists("ran")
