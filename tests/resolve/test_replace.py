"""`replace`, and the types that checkers see."""

import copy
import shutil
import subprocess
import sys
import uuid
from dataclasses import dataclass

import pytest

from helpers import ROOT, write
from runcard import ConfigError, Problem, diff, explain, field, load, parse, ref, replace
from runcard.systems import system_class
from runcard.systems.llm import LLMConfig


@dataclass
class Model:
    width: int = 64
    inner: int | None = None

    def __post_init__(self):
        self.inner = self.inner or 4 * self.width


@dataclass
class Job:
    steps: int = 100
    warmup: int = ref("${steps // 10}")
    saves: int = 1
    model: Model = field(default_factory=Model)
    mix: dict[str, float] = field({"web": 1.0})
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def validate(self):
        if self.saves > self.steps:
            yield Problem("{saves} is over {steps}", ["saves", "steps"])


def test_derived_values_follow_and_written_ones_stay():
    config = parse(Job, ["--saves", "${steps // 50}"])
    before = copy.deepcopy(config)
    other = replace(config, {"steps": "1e3", "model.width": 8})
    assert (other.warmup, other.saves, other.model, other.run_id) == (100, 20, Model(8, 32), config.run_id)
    assert replace(other, {"steps": 50}).model == Model(8, 32)
    assert replace(parse(Job, "--warmup 7 --inner 256"), {"steps": 50, "model.width": 8}).model.inner == 256
    assert str(explain(other, "steps")).startswith("steps: 1000  (replace)")
    assert config == before


def test_what_the_program_assigned_stays():
    config = load(Job)
    config.saves, config.mix, config.model.inner = 5, {"code": 1.0}, 3
    other = replace(config, {"steps": 50, "mix.books": 2})
    assert (other.saves, other.mix, other.model.inner, other.warmup) == (5, {"code": 1.0, "books": 2.0}, 3, 5)
    assert config.mix == {"code": 1.0}


def test_a_config_that_was_constructed_or_copied():
    other = replace(Job(model=Model(16), mix={"code": 1.0}), {"steps": 50, "model.width": 8})
    assert (other.warmup, other.model, other.mix) == (5, Model(8, 32), {"code": 1.0})
    assert replace(copy.deepcopy(load(Job)), {"steps": 50}).warmup == 10
    assert replace((Model(), Job()), {"width": 8})[0] == Model(8, 32)


def test_it_validates():
    with pytest.raises(ConfigError, match=r"saves \(500, replace\) is over steps \(100, default\)"):
        replace(load(Job), {"saves": 500})
    with pytest.raises(ConfigError, match="did you mean model.width?"):
        replace(load(Job), {"model.widht": 8})
    with pytest.raises(ConfigError, match="must divide"):
        replace(load(LLMConfig, "base.yaml"), {"execution.tensor_parallel": 3})


def test_it_needs_neither_the_files_nor_the_variables(monkeypatch):
    monkeypatch.setenv("STEPS", "30")
    with pytest.warns(UserWarning, match="unknown key"):
        config = load(Job, write("a.yaml", "steps: ${env:STEPS}\nold: 1"), allow_unknown=True)
    write("a.yaml", "[")
    monkeypatch.setenv("STEPS", "40")
    assert replace(config, {"saves": 2}).steps == 30
    monkeypatch.delenv("STEPS")
    assert replace(config, {"saves": 2}).steps == 30


def test_a_frameworks_config():
    config = load(system_class("trainer"), "trainer.yaml")
    assert str(diff(config, replace(config, {"learning_rate": 0.001}))).endswith("-> 0.001")


TYPED = """
from dataclasses import dataclass
from typing_extensions import assert_type
import runcard

class Adam:
    def __init__(self, params: list[float], lr: float = 0.1) -> None: ...

@dataclass
class A:
    steps: int = runcard.field(100, ge=1, resume="fixed")
    warmup: int = runcard.ref("${steps // 10}")
    seed: int | None = runcard.field(None)
    rate: float = runcard.field(1)
    tags: list[str] = runcard.field(default_factory=list)
    optimizer: runcard.Partial[Adam] = runcard.Partial(Adam, lr=0.5)

@dataclass
class B:
    lr: float = runcard.field("fast")  # wrong
    steps: int = runcard.field(1, resume="fxied")  # wrong

def train(steps: int = 1) -> float:
    return steps

assert_type(runcard.parse(A), A)
assert_type(runcard.parse(A | B), A | B)
assert_type(runcard.parse((A, B), config_dir="conf"), tuple[A, B])
assert_type(runcard.load((A, B, A), "run.yaml"), tuple[A, B, A])
assert_type(runcard.run(train), float)
assert_type(runcard.run([train, train]), float)
assert_type(runcard.replace(A(), {"steps": 4}), A)
assert_type(A().optimizer([1.0]), Adam)
runcard.parse(A, allow_unknwon=True)  # wrong
"""


@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_what_a_type_checker_sees(checker):
    pytest.importorskip(checker)
    shutil.copytree(ROOT / "utils", "runcard", ignore=shutil.ignore_patterns("__pycache__"))
    write("typed.py", TYPED)
    options = {"mypy": ["--follow-imports=silent"], "pyright": ["--pythonpath", sys.executable]}[checker]
    out = subprocess.run([sys.executable, "-m", checker, *options, "typed.py"], capture_output=True, text=True).stdout
    reported = {
        int(line.partition("typed.py:")[2].partition(":")[0]) for line in out.splitlines() if " error: " in line
    }
    assert reported == {number for number, line in enumerate(TYPED.splitlines()) if "# wrong" in line}, out
