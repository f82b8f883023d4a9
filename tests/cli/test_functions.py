"""`runcard.run`, and functions and unguarded scripts as a `--schema`."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest

import runcard
from helpers import captured, spawn, write


@dataclass
class Optimizer:
    lr: float = 0.1
    decay: float = 0.0


SHARED = Optimizer(decay=0.5)


def train(data: Path, steps=100, *, warmup: int = runcard.ref("${steps // 10}"), optimizer: Optimizer = SHARED):
    """Train a model.

    Args:
        data: Where the samples are.
        steps: Optimizer steps.

    Returns:
        Its arguments.
    """
    return data, steps, warmup, optimizer


def score_checkpoint(checkpoint: str, /, split: Literal["dev", "test"] = "dev", *others: int, **options: float):
    """Score a checkpoint.

    :param split: The samples to score.
    """
    return checkpoint, split, others, options


def refused(function, argv):
    status, out, err = captured(runcard.run, function, argv)
    assert (status, out) == (2, "")
    return err.rstrip("\n")


def test_files_and_flags_become_arguments():
    write("run.yaml", "data: c4\noptimizer: {lr: 3e-4}")
    assert runcard.run(train, "--config run.yaml --steps 50") == (Path("c4"), 50, 5, Optimizer(3e-4, 0.5))
    assert Optimizer(decay=0.5) == SHARED


def test_every_problem_comes_before_the_call():
    assert refused(train, "--steps 1.5 --warmpu 3").splitlines() == [
        "--warmpu: unknown flag; did you mean --warmup?",
        '--steps: "1.5" is not a whole number',
        "data: is required; set it in a file or with --data",
    ]


def test_help_comes_from_the_docstring():
    text = " ".join(captured(runcard.run, train, "--help").out.split())
    assert "Train a model. fields: --data path Where the samples are. (required)" in text
    assert "--steps int Optimizer steps. (default: 100)" in text
    assert "Its arguments" not in text


def test_every_kind_of_parameter():
    assert runcard.run(score_checkpoint, "last") == ("last", "dev", (), {})
    assert runcard.run(score_checkpoint, "last 1 2 --options.top 5") == ("last", "dev", (1, 2), {"top": 5.0})
    assert refused(score_checkpoint, "last --splt test") == "--splt: unknown flag; did you mean --split?"


def test_a_field_as_a_default():
    def fit(rate: float = runcard.field(0.1, gt=0, alias="-r"), tags: list[str] = runcard.field(["a"])):  # noqa: B008
        return rate, tags

    assert runcard.run(fit, "") == (0.1, ["a"])
    assert refused(fit, "-r 0") == '-r: rate: "0" must be above 0'


def test_a_list_gives_sub_commands():
    commands = [train, score_checkpoint]
    assert runcard.run(commands, "score-checkpoint last --split test")[:2] == ("last", "test")
    assert refused(commands, "trian") == "trian: unknown command; did you mean train?"
    assert refused([train], "--data c4") == "a command comes first, one of train"
    assert "score-checkpoint Score a checkpoint." in " ".join(captured(runcard.run, commands, "-h").out.split())


def test_a_decorated_function_and_its_own_exception():
    @functools.cache
    def divide(by: int = 1):
        return 6 / by

    assert runcard.run(divide, "--by 2") == 3
    with pytest.raises(ZeroDivisionError):
        runcard.run(divide, "--by 0")
    with pytest.raises(runcard.ConfigError, match="run takes a function, or a list of functions"):
        runcard.run("train", [])


def test_load_gives_the_arguments_without_calling():
    arguments = runcard.load(train, {"data": "c4"})
    assert (arguments.steps, arguments()[0]) == (100, Path("c4"))
    assert runcard.check(write("a.yaml", "data: c4\nstpes: 1"), schema=train)["files"][0]["passed"] is False


SCRIPT = """
import runcard
def train(steps: int = 1):
    open("called", "w")
def score(split: str = "dev"):
    open("called", "w")
"""


@pytest.mark.parametrize("schema", ["train.py:train", "train:train", "train.py"])
@pytest.mark.parametrize("end", ["runcard.run(train)", "if __name__ == '__main__':\n    runcard.run(train)"])
def test_a_function_as_a_schema_is_not_called(schema, end):
    write("train.py", SCRIPT + end)
    assert spawn("--schema", schema, "--steps", "2") == (0, "steps: 2\n", "")
    assert not Path("called").exists()


def test_a_script_with_several_functions():
    write("train.py", SCRIPT + "runcard.run([train, score])")
    assert "train.py:train or train.py:score" in spawn("--schema", "train.py").err
    assert "did you mean score?" in spawn("--schema", "train.py:scroe").err


CLASS = "import dataclasses, sys, runcard\n@dataclasses.dataclass\nclass Job:\n    steps: int = 1\n"


@pytest.mark.parametrize(
    "end",
    [
        "print(runcard.parse(Job))",
        "print(runcard.parse(Job, sys.argv[1:]))",
        "usual = runcard.parse(Job, [])\ndef main():\n    print(runcard.parse(Job))\nmain()",
        "parser = runcard.ArgumentParser()\nparser.add_arguments(Job, 'job')\nprint(parser.parse_args())",
    ],
)
def test_a_script_without_a_guard_is_a_schema(end):
    write("train.py", CLASS + end)
    assert spawn("--schema", "train.py:Job", "--steps", "2") == (0, "steps: 2\n", "")


@pytest.mark.parametrize("start", ["import settings\n", "import argparse\nargparse.ArgumentParser().parse_args()\n"])
def test_another_reader_of_the_command_line_is_told_of_the_guard(start):
    write("settings.py", CLASS + "runcard.parse(Job)")
    status, _, err = spawn("--schema", write("train.py", start + CLASS))
    assert status == 2
    assert err.endswith('put the code that runs the program under `if __name__ == "__main__":`\n')
