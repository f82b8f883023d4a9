"""TOML, arithmetic, dumps of the inputs, and data for trackers."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from helpers import from_yaml, holding, output, problems, refusal, reloaded, run, warned, write
from runcard import ConfigError, dump, field, load, parse, to_dict


@dataclass
class Model:
    width: int = 8
    inner: int = "${.width * 4}"
    mlp: str | None = None


@dataclass
class Stage:
    name: str = "a"
    steps: int = 1


@dataclass
class Run:
    name: str = "run"
    steps: int = 1000
    warmup: int = 0
    lr: float = 0.1
    seed: int | None = 1
    model: Model = field(default_factory=Model)
    stages: list[Stage] = field([Stage(), Stage("b")])
    extra: Any = None


def test_toml_is_read_with_its_lines():
    write("a.toml", 'name = "1.10"\n\n[model]\nwidth = 2\n\n[[stages]]\nsteps = 5\n')
    assert load(Run, "a.toml") == Run("1.10", model=Model(2, 8), stages=[Stage(steps=5)])
    write("a.toml", "# A comment.\n[model]\nwidht = 2\n\n[[stages]]\n[[stages]]\nsteps = 'x'\n")
    with pytest.raises(ConfigError) as caught:
        load(Run, "a.toml")
    assert str(caught.value) == (
        "a.toml:3: model.widht: unknown key; did you mean model.width?\n"
        'a.toml:7: stages.1.steps: "x" is not a whole number'
    )
    assert refusal("--config", write("b.toml", "seed = 1\nseed = \n")).startswith("b.toml:2: ")


def test_pasted_toml_gets_its_cause():
    assert refusal("--config", write("a.toml", "```toml\n")).endswith("this line is a Markdown fence; remove it")
    assert "a.toml:1: not valid TOML: this line holds a non-breaking" in refusal(
        "--config", write("a.toml", "a =\xa01")
    )


def test_toml_has_no_null():
    assert dump(load(Model), format="toml") == 'width = 8\ninner = 32\n# runcard: {"null": ["mlp"]}\n'
    config = load(Run, {"seed": None, "extra": [None]})
    assert reloaded(config) == config


def test_the_command_writes_toml_by_its_suffix():
    output("--config", "base.yaml", "--output", "a.toml")
    assert "[model]" in Path("a.toml").read_text()
    assert output("--config", "a.toml") == output("--config", "base.yaml")


def test_check_skips_the_toml_of_other_tools_in_a_folder():
    write("p/pyproject.toml", "[project]\nname = 'x'")
    write("p/ruff.toml", "line-length = 120")
    write("p/run.toml", "[model]\nsed = 2")
    status, _, err = run("check", "p")
    assert (status, err.splitlines()[-1]) == (2, "1 config checked: 0 passed, 1 failed, 1 file skipped")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("${steps // 10}", 100),
        ("${steps/10}", 100),
        ("${steps-1}", 999),
        ("${(steps + 24) % 1000 * -2}", -48),
        ("${min(steps, model.inner, 50)}", 32),
        ("${max(1, steps * lr)}", 100),
        ("${2 * 1e3}", 2000),
    ],
)
def test_arithmetic(text, value):
    assert from_yaml(Run, f"warmup: {text}").warmup == value


def test_arithmetic_follows_overrides_and_stands_in_text():
    config = parse(Run, ["--width", "3", "--name", "w${model.inner + 1}"])
    assert (config.model.inner, config.name) == (12, "w13")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("${steps / 0}", "divides by zero"),
        ("${steps * 1e29}", "gives a number beyond 1e30"),
        ("${steps ** 99}", "is not arithmetic"),
        ("${exit(steps)}", "is not arithmetic"),
        ("${name * 2}", "name"),
        ("${steps / 3}", "is not a whole number"),
        ("${stepz + steps}", "did you mean ${steps}?"),
        ("${warmup + 1}", "cycle"),
    ],
)
def test_bad_arithmetic(text, message):
    found = problems(Run, f"warmup: {text}")
    assert found.startswith("a.yaml:1: warmup: ")
    assert message in found


def test_relative_references():
    assert from_yaml(Run, "model.mlp: ${..name}-${.width}").model.mlp == "run-8"


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("model.mlp: ${width}", "${.width}"),
        ("name: ???", "marks a missing value"),
        ("name: ${oc.env:HOME}", "write ${env:HOME}"),
        ("name: ${now:%H}", "stays as text"),
        ("name: run-${model.mlp}", "null"),
    ],
)
def test_hydras_spellings_and_a_null_in_text_warn(line, advice):
    config, said = warned(Run, "--config", write("a.yaml", line))
    assert said.startswith("warning: a.yaml:1: ")
    assert advice in said
    assert reloaded(config) == config


def test_the_inputs_are_what_the_layers_set():
    write("a.yaml", "warmup: ${steps // 10}\nlr: 0.1\nname: $${steps}")
    config = parse(Run, "--config a.yaml --steps 50 --stages.1.steps 2 --extra '{a: [1]}'")
    assert dump(config, inputs=True) == (
        "name: $${steps}\nsteps: 50\nwarmup: ${steps // 10}\nlr: 0.1\nstages:\n  '1':\n    steps: 2\nextra:\n  a: [1]\n"
    )
    assert reloaded(config, inputs=True) == config
    resumed = parse(Run, "--config saved.yaml --steps 200 --width 1")
    assert (resumed.warmup, resumed.model.inner) == (20, 4)


def test_the_inputs_of_a_section_that_was_switched_off_and_on():
    config = from_yaml(holding(Stage | None, Stage("b", 2)), "x: null", "x: {steps: 3}")
    assert reloaded(config, inputs=True).x == Stage("a", 3)


def test_the_inputs_need_the_loaded_object():
    with pytest.raises(ConfigError, match="known for the very object that parse or load returned"):
        dump(Stage(), inputs=True)


def test_the_commands_write_inputs():
    assert json.loads(output("--inputs", "--seed", "3", "--format", "json")) == {"model": {"seed": 3}}
    output("sweep", "--inputs", "--vary", "seed=1,2", "--output", "s")
    assert Path("s/seed=2.yaml").read_text().startswith("model:\n  seed: 2\n# ")


def test_a_flat_dict_is_ready_for_json():
    config = load(Run, {"lr": "inf", "stages": [{"name": "c"}], "extra": {1: {Path("a")}, "none": {}}})
    assert json.loads(json.dumps(to_dict(config, flat=True), allow_nan=False)) == {
        "name": "run",
        "steps": 1000,
        "warmup": 0,
        "lr": "inf",
        "seed": 1,
        "model.width": 8,
        "model.inner": 32,
        "model.mlp": None,
        "stages.0.name": "c",
        "stages.0.steps": 1,
        "extra.1": ["a"],
        "extra.none": {},
    }
    assert to_dict(config)["model"] == {"width": 8, "inner": 32, "mlp": None}
