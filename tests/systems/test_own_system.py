"""A system from outside the package, and classes that only look like one."""

import json
import re
from dataclasses import dataclass

import pytest

from helpers import ROOT, flag_problems, from_yaml, problems, spawn, write
from runcard import Problem, dump, field, load
from runcard.systems import nanotron
from runcard.systems.llm import LLMConfig


@pytest.fixture
def toy():
    """The manual's toy system."""
    page = (ROOT / "docs/architecture.md").read_text()
    write("toy.py", re.search(r"# toy\.py\n(.*?)```", page, re.DOTALL)[1])
    write("pyproject.toml", '[tool.runcard]\nsystems = ["toy.py"]')
    return ["--config", write("run.yaml", "toy_heads: 8\ntoy_shards: 2")]


def test_it_is_recognised_and_has_its_rules(toy):
    status, out, _ = spawn("check", "run.yaml", "--format", "json", "--copies", "x", "--toy_shards", "3")
    (file,) = json.loads(out)["files"]
    assert (status, file["system"]) == (2, "toy")
    assert [problem["code"] for problem in file["problems"]] == ["invalid-value", "heads-not-divided"]
    assert "too-many-shards (blocks)" in spawn("rules", "--schema", "toy").out
    assert spawn("--config", "base.yaml", "--get", "devices").out == "8\n"


def test_it_is_planned_and_launched(toy):
    plan = json.loads(spawn("plan", *toy, "--devices", "8", "--format", "json").out)
    assert plan["parameters"] == 2 * (4 * 512 * 512 + 3 * 512 * 2048 + 2 * 512) + 2 * 256 * 512 + 512
    assert [row["layout"]["tensor"] for row in plan["layouts"]] == [1, 2, 4]
    assert "--nproc-per-node=2 -- t.py --toy-file " in spawn("launch", *toy, "--dry-run", "--", "t.py").out


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("--get devices", 0),
        ("explain", 0),
        ("plan --devices 8", 0),
        ("check", 2),
        ("launch --dry-run", 2),
        ("sweep --vary copies=1 --output out", 2),
    ],
)
def test_a_rule_that_blocks(toy, command, status):
    words, script = [*command.split(), *toy, "--toy_shards", "8"], ["--", "t.py"] if "launch" in command else []
    found = spawn(*words, *script)
    assert (found.status, found.err.startswith("warning: ")) == (status, status == 0)
    assert "toy_shards (8, --toy_shards) must be at most 4" in found.err
    overruled = spawn(*words, "--ignore", "too-many-shards", *script)
    assert (overruled.status, overruled.err) == (0, "")
    if "plan" in command:
        assert ("--toy_shards 8" in found.out, "--toy_shards 8" in overruled.out) == (False, True)


@dataclass
class Marked:
    _foreign = _reads_gin = True
    _markers: int = 1
    _config_flag: str = "x"
    size: int = field(1, metadata={"bare": True, "omit_null": True})

    def _adapt(self):
        raise AssertionError("it is the user's own")

    _job = _adapt


def test_no_attribute_of_a_users_class_has_a_hidden_meaning():
    config = from_yaml(Marked, "_markers: 5\nsize: 2")
    assert dump(config) == "_markers: 5\n_config_flag: x\nsize: 2\n"
    assert problems(Marked, "size: x") == 'a.yaml:1: size: "x" is not a whole number'
    with pytest.warns(UserWarning, match="unknown key"):
        assert "other" not in dump(from_yaml(Marked, "other: 1", allow_unknown=True))


def test_a_program_may_call_extend_or_replace_a_bundled_validate():
    @dataclass
    class Extended(LLMConfig):
        def validate(self):
            yield from super().validate()
            yield Problem("mine")

    @dataclass
    class Replaced(LLMConfig):
        def validate(self):
            pass

    text = "execution.pipeline_parallel: 5"
    assert [line.split()[0] for line in problems(Extended, text).splitlines()] == [
        "execution.pipeline_parallel",
        "a.yaml:1:",
    ]
    assert flag_problems(Extended, "--seed", "1") == "mine"
    config = LLMConfig(execution=from_yaml(Replaced, text).execution)
    assert [(problem.code, problem.fields) for problem in config.validate()] == [
        ("layers-not-divided", ("execution.pipeline_parallel", "model.layers"))
    ]
    assert load(Replaced, "example-model").model.family == "qwen2"


def test_a_bundled_class_keeps_its_ways_inside_a_users():
    @dataclass
    class Mine:
        model: nanotron.ModelArgs

    text = "model: {model_config: {hidden_size: 64}, init_method: {std: 1}}"
    assert type(from_yaml(Mine, text).model.model_config) is nanotron.LlamaConfig
    assert "must be a multiple of" in problems(Mine, text.replace("64", "65"))
