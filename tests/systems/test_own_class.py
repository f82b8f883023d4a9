"""A user's class with `as_llm()`: plans, counts and llm's rules, in the user's own names."""

import json
from dataclasses import dataclass, make_dataclass

import pytest

from helpers import flag_problems, output, problems, spawn, write
from runcard import ConfigError, diff, field, load, parse

SOURCE = """
from dataclasses import dataclass, field

@dataclass
class Net:
    n_layer: int = 32
    n_embd: int = 2560
    n_head: int = 32

@dataclass
class Job:
    net: Net = field(default_factory=Net)
    tp: int = 4
    dp: int = 2
    batch: int = 8

    def as_llm(self):
        return {
            "model.layers": self.net.n_layer,
            "model.hidden_size": self.net.n_embd,
            "model.attention.heads": self.net.n_head,
            "model.family": "gpt_neox",
            "execution": {"tensor_parallel": self.tp, "data_parallel": self.dp, "micro_batch_size": self.batch},
            "training.steps": 1,
        }
"""
SAME = ["base.yaml", "--training.steps", "1", "--micro_batch_size", "8", "--rotary_dim", "32"]


@dataclass
class Net:
    n_embd: int = 768
    n_head: int = 12


@dataclass
class Job:
    net: Net = field(default_factory=Net)
    tp: int = 1
    pairs: int = 1

    def as_llm(self):
        return {
            "model.hidden_size": self.net.n_embd,
            "model.attention.heads": self.net.n_head,
            "model.attention.kv_heads": 2 * self.pairs,
            "execution.tensor_parallel": self.tp,
        }


def described(returns, **fields):
    return make_dataclass("Job", [(name, int, value) for name, value in fields.items()], namespace={"as_llm": returns})


def test_the_plan_is_that_of_the_same_llm_config():
    own = json.loads(spawn("plan", "--schema", write("job.py", SOURCE), "--format", "json").out)
    same = json.loads(output("plan", *SAME, "--format", "json"))
    assert [own[key] for key in ("parameters", "devices", "memory")] == [
        same[key] for key in ("parameters", "devices", "memory")
    ]
    assert "parameters rests on runcard's model.embedding.vocab_size = 50280" in own["rests_on"]["remarks"][0]


def test_layouts_and_savings_are_the_users_flags():
    words = ["plan", "--schema", write("job.py", SOURCE), "--format", "json"]
    layouts = json.loads(spawn(*words, "--devices", "4").out)["layouts"]
    assert [row["flags"] for row in layouts] == ["--dp 4 --tp 1", "--dp 2 --tp 2", "--dp 1 --tp 4"]
    changes = json.loads(spawn(*words, "--device-memory", "30GB").out)["changes"]
    assert [change["flags"] for change in changes] == ["--batch 4"]


def test_parameters_and_devices_are_computed_values():
    text = spawn("--schema", write("job.py", SOURCE)).out
    assert text.endswith("# parameters: 2775086080 (2.78B)\n# devices: 8\n")
    assert spawn("--schema", "job.py", "--get", "parameters").out == "2775086080\n"
    assert [row.path for row in diff(Job(), Job(Net(1536)))] == ["net.n_embd", "parameters"]


def test_a_rule_speaks_of_the_users_fields():
    assert problems(Job, "net: {n_head: 10}\ntp: 2") == (
        "net.n_embd (768, default) must be a multiple of net.n_head (10, a.yaml:1); try 760 or 770"
    )
    assert "tp (5, --tp) must divide net.n_head (12, default)" in flag_problems(Job, "--tp", "5")
    assert flag_problems(Job, "--tp", "0") == '--tp: "0" must be at least 1'


def test_a_calculated_value_keeps_llms_name():
    assert "model.attention.kv_heads (10, as_llm()) must divide net.n_head (12, default)" in flag_problems(
        Job, "--pairs", "5"
    )


def test_no_rule_rests_on_a_size_that_was_not_given(monkeypatch):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "none")
    monkeypatch.setenv("WORLD_SIZE", "6")
    cls = described(lambda self: {"model.hidden_size": self.width, "execution.tensor_parallel": 3}, width=768)
    assert parse(cls, []).width == 768


@pytest.mark.parametrize(
    ("returns", "message"),
    [
        (lambda self: {"model.layer": 2}, r"as_llm\(\): model.layer: unknown key; did you mean model.layers\?"),
        (lambda self: [1], r"as_llm\(\): has to return a dict"),
        (lambda self: 1 / 0, r"as_llm\(\): raised ZeroDivisionError"),
    ],
)
def test_a_faulty_method(returns, message):
    with pytest.raises(ConfigError, match=message):
        load(described(returns, width=1))
