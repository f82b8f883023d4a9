# ruff: noqa: E501
"""The default command, and the `llm` system's rules."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import PRELUDE, ROOT, SHARED, needs_shared, output, python, refusal, spawn, write
from runcard import __version__, load
from runcard.cli.commands import COMMANDS
from runcard.systems.llm import LLMConfig, Precision

SCHEMA = """
    from dataclasses import dataclass, field

    @dataclass
    class Job:
        output: str = "out"
        sizes: list[int] = field(default_factory=lambda: [1, 2])

        @property
        def total(self):
            return sum(self.sizes)

        @property
        def mean(self):
            return self.total / len(self.sizes)
"""


def test_the_main_job():
    status, out, err = spawn("--config", "base.yaml", "--model.hidden_size", "4096")
    assert (status, err) == (0, "")
    assert "  hidden_size: 4096\n" in out
    assert out.endswith("# devices: 8\n")
    assert spawn("--config", "-", input=out).out == out


def test_formats():
    assert output("--layers", "2", "--changed").startswith("model:\n  layers: 2\n# ")
    assert json.loads(output("--layers", "2", "--changed", "--format", "json")) == {"model": {"layers": 2}}
    assert output("--version") == f"runcard {__version__}\n"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("ipus", "8"),
        ("model.precision", "float16"),
        ("model.dtype", "float16"),
        ("execution.code_load", "false"),
        ("training", "null"),
        ("execution.available_memory_proportion.0", "0.28"),
        ("model.embedding", "vocab_size: 50280\npositions: null\ntoken_types: null"),
    ],
)
def test_get(path, text):
    assert output("--config", "base.yaml", "--get", path) == text + "\n"


def test_get_problems():
    assert refusal("--get", "device") == "device: no such field or property; did you mean devices?"
    assert refusal("--get", "haeds") == "haeds: no such field or property; did you mean model.attention.heads?"
    assert refusal("--get", "training.steps") == "training.steps: has no value, since training is null"
    assert refusal("--get", "__class__") == "__class__: no such field or property"


def test_output():
    assert output("--layers", "2", "--output", "out.json") == ""
    assert json.loads(Path("out.json").read_text())["model"]["layers"] == 2
    refusal("--layers", "x", "--output", "out.json")
    assert load(LLMConfig, "out.json").model.layers == 2
    assert refusal("--output", "no/a.yaml") == "no/a.yaml: cannot be written: its folder does not exist"
    assert os.listdir() == ["out.json"]


def test_a_users_schema():
    write("job.py", SCHEMA)
    assert (
        spawn("--schema", "job.py:Job", "--.output", "x").out == "output: x\nsizes: [1, 2]\n# total: 3\n# mean: 1.5\n"
    )
    assert spawn("--schema", "job:Job", "--sizes", "[]", "--get", "mean") == (
        2, "", "mean: could not be computed: ZeroDivisionError: division by zero\n",
    )  # fmt: skip
    assert spawn("--schema", "job.py:Jbo").err == "--schema: job.py has no class Jbo; its dataclasses are: Job\n"
    write("bad.py", "\nimport os\nimport nowhere")
    assert (
        spawn("--schema", "bad.py:A").err
        == "--schema: bad.py:2 could not be imported: ModuleNotFoundError: No module named 'nowhere'\n"
    )


def test_a_users_utils_is_not_shadowed():
    write("utils/__init__.py", "SIZE = 5")
    write("job.py", "import dataclasses, utils\n@dataclasses.dataclass\nclass Job:\n    size: int = utils.SIZE")
    assert spawn("--schema", "job.py:Job", "--get", "size") == (0, "5\n", "")


def test_a_closed_pipe_ends_quietly():
    read, write_end = os.pipe()
    os.close(read)
    done = subprocess.run([sys.executable, ROOT / "run.py", "--help"], stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert (done.returncode, done.stderr) == (141, b"")


def test_help_fits_80_columns():
    text = output("--config", "base.yaml", "--help")
    assert "  --model.hidden_size int >= 1\n      Width of the residual stream. (2560, from base.yaml:4)\n" in text
    assert max(map(len, text.splitlines())) <= 80


def test_a_run_imports_only_what_it_needs():
    code = "import sys, runcard; from runcard.systems.llm import LLMConfig as C; runcard.{}; print(*sys.modules)"
    assert "simple_parsing" not in python("-c", PRELUDE + code.format("load(C, 'base.yaml')")).out.split()
    modules = python("-c", PRELUDE + code.format("parse(C, ['--layers', '2'])")).out.split()
    assert not {"simple_parsing", "argparse", "runcard.schema.docstrings"} & set(modules)


def test_dtype():
    model = LLMConfig().model
    model.dtype = "torch.bfloat16"
    assert (model.precision, model.dtype) == (Precision.bfloat16, "bfloat16")


@pytest.mark.parametrize(
    ("flags", "devices"),
    [
        ("--pipeline_parallel 4 --context_parallel 2", 64),
        ("--kv_heads 4", 8),
        ("--hidden_size 4100 --head_dim 128", 8),
        ("--tensor_parallel 64 --attention_tensor_parallel 32", 128),
        ("--vocab_size 50257 --sequence_length 2047 --global_batch_size 6", 8),
    ],
)
def test_valid_layouts(flags, devices):
    assert output("--config", "base.yaml", *flags.split(), "--get", "devices") == f"{devices}\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model.hidden_size 4100", "model.hidden_size (4100, --model.hidden_size) must be a multiple of model.attention.heads (32, base.yaml:8); try 4096 or 4128"),
        ("--tensor_parallel 5", "execution.tensor_parallel (5, --tensor_parallel) must divide model.attention.heads (32, base.yaml:8); try 4 or 8"),
        ("--kv_heads 5", "model.attention.kv_heads (5, --kv_heads) must divide model.attention.heads (32, base.yaml:8); try 4 or 8"),
        ("--heads 40 --kv_heads 10", "execution.tensor_parallel (4, base.yaml:16) must divide or be a multiple of model.attention.kv_heads (10, --kv_heads); try 2 or 5"),
        ("--pipeline_parallel 3", "execution.pipeline_parallel (3, --pipeline_parallel) must divide model.layers (32, base.yaml:3); try 2 or 4, or set execution.first_stage_layers 11 and execution.last_stage_layers 10"),
        ("--context_parallel 3", "model.sequence_length (2048, base.yaml:5) must be a multiple of 2 x execution.context_parallel (3, --context_parallel); try 2046 or 2052"),
        ("--global_batch_size 3", "training.global_batch_size (3, --global_batch_size) must be a multiple of execution.micro_batch_size (1, base.yaml:14) x execution.data_parallel (2, base.yaml:15); try 2 or 4"),
        ("--data_parallel 0", '--data_parallel: execution.data_parallel: "0" must be at least 1'),
    ],
)  # fmt: skip
def test_impossible_layouts(flags, message):
    assert refusal("--config", "base.yaml", *flags.split()) == message


def test_a_misspelt_key_does_not_also_fail_the_rules():
    write("a.yaml", "model:\n  hidden_size: 4096\n  attention: {haeds: 32}")
    assert (
        refusal("--config", "a.yaml")
        == "a.yaml:3: model.attention.haeds: unknown key; did you mean model.attention.heads?"
    )


@needs_shared
def test_shared_cases():
    status, out, _ = python(SHARED / "cases/run_cases.py", cwd=ROOT)
    assert status == 0, out


def test_a_misplaced_command():
    assert refusal("--config", "base.yaml", "plan") == "plan: a command comes first, before any option"
    assert refusal("plna") == "plna: unknown command; did you mean plan?"


@pytest.mark.parametrize("command", COMMANDS)
def test_each_commands_help_fits_80_columns(command):
    assert max(map(len, output(command, "--help").splitlines())) <= 80


def test_help_lists_the_commands():
    assert "\ncommands:\n  explain     Where each value came from" in output("--help")
    assert "commands:" not in output("check", "--help")
