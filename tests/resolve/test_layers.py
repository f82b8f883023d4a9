"""Merging: leaves, lists, dicts, Optional sections and unions."""

from dataclasses import dataclass
from typing import Any, Literal

import pytest

from helpers import from_yaml, holding, problems, write
from runcard import dump, field, load, parse


@dataclass
class Adam:
    lr: float = 0.001
    beta: float = 0.9


@dataclass
class SGD:
    lr: float = 0.1
    momentum: float = 0.0


@dataclass
class Lion:
    lr: float = 0.2
    beta: float = 0.95


@dataclass
class Stage:
    name: str
    steps: int = 1


@dataclass
class Run:
    seed: int | None = 1
    on: bool = True
    optimizer: Adam | SGD | Lion = field(default_factory=Adam)
    warmup: Adam | None = None
    stages: list[Stage] = field([Stage("a"), Stage("b", 2)])
    by_name: dict[str, Stage] = field({})
    weights: dict[str, float] = field({"web": 1.0})
    extra: Any = None


def test_files_in_order_then_flags_wherever_they_stand():
    write("a.yaml", "seed: 2\non: true\nwarmup: {lr: 5, beta: 6}")
    write("b.yaml", "seed: 3\nwarmup: {lr: 0}")
    run = parse(Run, ["--seed", "null", "--config", "a.yaml", "--no-on", "--config", "b.yaml"])
    assert (run.seed, run.on, run.warmup) == (None, False, Adam(0, 6))


def test_optional_section():
    assert parse(Run, ["--warmup.lr", "0.001"]).warmup == Adam()
    assert from_yaml(Run, "warmup: {}").warmup == Adam()
    assert from_yaml(Run, "warmup: {lr: 1}", "warmup: null").warmup is None
    assert from_yaml(Run, "warmup: {lr: 1}", "warmup:\n  # lr: 2").warmup == Adam(1)
    assert from_yaml(Run, "warmup: {lr: 1}", "warmup: null", "warmup: {beta: 2}").warmup == Adam(beta=2)
    assert parse(Run, ["--warmup.lr", "1", "--warmup", "null"]).warmup is None


def test_a_list_is_replaced_unless_an_element_is_addressed():
    assert from_yaml(Run, "stages: [{name: c}]").stages == [Stage("c")]
    assert from_yaml(Run, "stages.1.name: c").stages == [Stage("a"), Stage("c", 2)]
    assert parse(Run, ["--stages.0.steps", "5"]).stages == [Stage("a", 5), Stage("b", 2)]
    assert problems(Run, "stages.2.name: c") == "a.yaml:1: stages: there is no element 2; the last is 1"
    assert (
        problems(Run, "stages:\n- steps: 1")
        == "a.yaml:2: stages.0.name: is required; set it in a file or with --stages.0.name"
    )


def test_dicts_merge_by_key():
    assert parse(Run, ["--weights.c4.en", "2"]).weights == {"web": 1.0, "c4.en": 2.0}
    assert from_yaml(Run, "weights: {}").weights == {}
    assert from_yaml(Run, "weights: {_replace_: true, a: 1}").weights == {"a": 1.0}
    assert from_yaml(Run, "by_name: {x: {name: n}}", "by_name.x.steps: 3").by_name == {"x": Stage("n", 3)}
    assert from_yaml(Run, "extra: {a: {b: 1}}", overrides={"extra.a.c": 2}).extra == {"a": {"b": 1, "c": 2}}


def test_an_alias_is_not_changed_by_an_override_of_its_twin():
    run = from_yaml(Run, "by_name: {x: &s {name: n}, y: *s}", "by_name.x.name: m")
    assert run.by_name == {"x": Stage("m"), "y": Stage("n")}


@pytest.mark.parametrize(
    ("texts", "optimizer"),
    [
        (["optimizer: {lr: 1}"], Adam(1)),
        (["optimizer: {momentum: 1}"], SGD(0.1, 1)),
        (["optimizer: {type: lion}"], Lion()),
        (["optimizer: sgd"], SGD()),
        (["optimizer: {type: Lion}", "optimizer: {beta: 1}"], Lion(beta=1)),
    ],
)
def test_variant(texts, optimizer):
    assert from_yaml(Run, *texts).optimizer == optimizer


def test_variant_problems():
    assert problems(Run, "optimizer: sgd", "optimizer: {beta: 1}") == (
        "b.yaml:1: optimizer: these keys fit more than one variant; add `type:` with one of Adam, Lion"
    )
    assert (
        problems(Run, "optimizer: {type: adagrad}")
        == 'a.yaml:1: optimizer.type: "adagrad" is not one of Adam, SGD, Lion'
    )
    assert problems(Run, "optimizer: {beta: 1, momentum: 1}") == (
        "a.yaml:1: optimizer.momentum: unknown key for Adam, which the other keys choose; it belongs to SGD"
    )


def test_flags_choose_a_variant_together():
    assert parse(Run, ["--optimizer.beta", "1", "--optimizer.type", "lion"]).optimizer == Lion(beta=1)


def test_a_literal_field_chooses_a_variant():
    @dataclass
    class Cosine:
        type: Literal["cos"] = "cos"
        steps: int = 1

    @dataclass
    class Linear:
        type: Literal["lin"] = "lin"
        steps: int = 2

    config = from_yaml(holding(Cosine | Linear, Cosine()), "x: {type: lin}")
    assert config.x == Linear()
    assert dump(config) == "x:\n  type: lin\n  steps: 2\n"


def test_a_dump_of_changes_names_a_variant_only_where_needed():
    assert "type" not in dump(Run(optimizer=SGD(momentum=0.5)), changed=True)
    assert "optimizer:\n  type: Lion\n" in dump(Run(optimizer=Lion()), changed=True)


@pytest.mark.parametrize("changed", [False, True])
@pytest.mark.parametrize(
    "run", [Run(optimizer=SGD(), warmup=Adam()), Run(weights={"a": 2.0}, stages=[]), Run(weights={})]
)
def test_objects_made_in_python_reload(run, changed):
    assert from_yaml(Run, dump(run, changed=changed)) == run


def test_overrides_take_python_values():
    run = load(
        Run, overrides={"optimizer": SGD(momentum=1), "optimizer.lr": "3e-4", "stages": [{"name": "z"}], "seed": None}
    )
    assert run == Run(None, optimizer=SGD(3e-4, 1), stages=[Stage("z")])


def test_a_key_set_twice_in_two_spellings():
    assert problems(Run, "warmup: {lr: 1}\nwarmup.lr: 2") == "a.yaml:2: warmup.lr: duplicate key, also set at a.yaml:1"


@dataclass
class AdamW(Adam):
    decay: float = 0.0


@pytest.mark.parametrize("default", [{"default": AdamW(decay=1)}, {"default_factory": lambda: AdamW(decay=1)}])
def test_a_default_of_a_subclass_has_its_own_fields(default):
    cls = holding(Adam, **default)
    assert parse(cls, ["--lr", "2"]).x == AdamW(2, decay=1)
    assert parse(cls, ["--decay", "2"]).x == AdamW(decay=2)
    assert from_yaml(cls, dump(cls(Adam()))).x == Adam()
