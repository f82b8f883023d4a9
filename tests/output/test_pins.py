"""A full dump is the saved run, whatever the class's defaults become, and it stays plain data."""

import json
import sys
from collections import defaultdict
from dataclasses import InitVar, dataclass, make_dataclass
from pathlib import Path
from typing import Literal, TypedDict

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from helpers import from_yaml, holding, reloaded, run, write
from runcard import ConfigError, Partial, diff, dump, field, load, parse

FORMATS = ["yaml", "json", "toml"]


@dataclass
class Adam:
    lr: float = 0.1


@dataclass
class Lion:
    lr: float = 0.1


@dataclass
class Muon:
    lr: float = 0.1


def job(optimizer, mix, variants=Adam | Lion):
    fields = [("optimizer", variants, field(default_factory=optimizer)), ("mix", dict[str, float], field(mix))]
    return make_dataclass("Job", fields)


def saved(config, format="yaml"):
    Path(f"saved.{format}").write_text(dump(config, format=format), encoding="utf-8")
    return f"saved.{format}"


@pytest.mark.parametrize("format", FORMATS)
def test_other_defaults_and_a_new_variant_do_not_reach_a_saved_run(format):
    file = saved(load(job(Adam, {"web": 1.0})), format)
    today = job(Lion, {"web": 0.5, "code": 0.5}, Adam | Lion | Muon)
    assert load(today, file) == today(Adam(), {"web": 1.0})
    assert [row.path for row in diff(file, today())] == ["optimizer.type", "mix.web", "mix.code"]


def test_other_programs_read_the_values_alone():
    config, data = load(job(Adam, {"web": 1.0})), {"optimizer": {"type": "Adam", "lr": 0.1}, "mix": {"web": 1.0}}
    assert yaml.safe_load(dump(config)) == data
    assert json.loads(dump(config, format="json")) == data | {"_runcard_": {"whole": ["mix"]}}
    if sys.version_info >= (3, 11):
        import tomllib

        assert tomllib.loads(dump(config, format="toml")) == data


def test_later_layers_still_merge_and_an_edit_counts():
    cls = job(Adam, {"web": 1.0})
    assert parse(cls, ["--config", saved(cls()), "--mix.code", "2"]).mix == {"web": 1.0, "code": 2.0}
    seeded = holding(int | None, None)
    write("edited.toml", "x = 3\n" + dump(seeded(), format="toml"))
    assert load(seeded, "edited.toml").x == 3
    assert from_yaml(cls, '# runcard: {"whole": ["mix", "gone"], "null": 5}\n# runcard: {not json}') == cls()


def test_a_literal_that_names_the_variant_needs_no_tag():
    first = make_dataclass("First", [("kind", Literal["a"], "a")])
    second = make_dataclass("Second", [("kind", Literal["b"], "b")])
    assert dump(holding(first | second, first())()) == "x:\n  kind: a\n"


def test_a_defaultdict_keeps_its_factory():
    cls = holding(defaultdict[str, int], default_factory=lambda: defaultdict(int, a=1))
    assert reloaded(load(cls)).x["new"] == 0


def test_what_a_hook_was_given_by_default_is_pinned():
    def scaled(rate, scale):
        def hook(self, scale):
            self.rate *= scale

        return make_dataclass(
            "Job", [("rate", float, rate), ("scale", InitVar[int], scale)], namespace={"__post_init__": hook}
        )

    assert load(scaled(5.0, 7), saved(load(scaled(1.0, 2)))).rate == 2.0


@pytest.mark.parametrize("value", [{"_remove_": 1}, {"_remove_": ["a"]}, {"_replace_": True}, {"a": 10**308}])
def test_what_would_be_lost_is_refused(value):
    with pytest.raises(ConfigError, match="cannot be written"):
        dump(holding(dict, {})(value))


@pytest.mark.parametrize("example", ["trainer.yaml", "axolotl.yaml", "megatron.yaml"])
@pytest.mark.parametrize("number", ["1e308", "1.0e+308"])
def test_a_frameworks_enormous_number_loads_again(example, number):
    assert run(example, write("seed.yaml", f"seed: {number}"), "--output", "saved.yaml").status == 0
    assert run("saved.yaml", "--get", "seed")[:2] == (0, f"{int(1e308)}\n")


def test_changes_hold_a_value_that_looks_like_its_default_reference():
    cls = make_dataclass(
        "Job", [("steps", int, 5), ("name", str, "${steps}"), ("tags", list[str], field(["${steps}"]))]
    )
    config = cls(name="${steps}", tags=["${steps}"])
    assert reloaded(config, changed=True) == config


class Limits(TypedDict, total=False):
    cpus: int
    hours: int


def decay(rate: float, floor: float = 0.0):
    return rate, floor


NUMBERS = st.integers(0, 3)
MIXES = st.dictionaries(st.sampled_from(["web", "code", "a.b", "7"]), NUMBERS, max_size=3)
VALUES = st.fixed_dictionaries(
    {
        "seed": st.none() | NUMBERS,
        "mix": MIXES,
        "nested": st.dictionaries(st.sampled_from("ab"), MIXES),
        "optimizer": st.sampled_from([Adam, Lion, Muon]),
        "warmup": st.sampled_from([None, Adam, Lion]),
        "limits": st.dictionaries(st.sampled_from(["cpus", "hours"]), NUMBERS),
        "decay": st.dictionaries(st.sampled_from(["rate", "floor"]), st.sampled_from([0.5, 2.0])),
        "is_subclass": st.booleans(),
        "stages": st.lists(MIXES, max_size=2),
    }
)


def program(defaults):
    """Return one version of a program's class, and a function that makes its config from any values."""
    stage = make_dataclass(
        "Stage", [("mix", dict[str, int], field(defaults["mix"])), ("seed", int | None, defaults["seed"])]
    )
    long_stage = make_dataclass("LongStage", [], bases=(stage,))

    def arguments(values):
        return {
            "seed": values["seed"],
            "mix": values["mix"],
            "nested": values["nested"],
            "optimizer": values["optimizer"](),
            "warmup": values["warmup"] and values["warmup"](),
            "limits": values["limits"],
            "decay": Partial(decay, **values["decay"]),
            "last": (long_stage if values["is_subclass"] else stage)(values["mix"], values["seed"]),
            "stages": [stage(mix, None) for mix in values["stages"]],
        }

    types = [int | None, dict[str, int], dict[str, dict[str, int]], Adam | Lion | Muon, Adam | Lion | None, Limits]
    types += [Partial[decay], stage, list[stage]]
    fields = [
        (name, own, field(default)) for (name, default), own in zip(arguments(defaults).items(), types, strict=True)
    ]
    cls = make_dataclass("Job", fields, namespace={"subclass": long_stage})
    return cls, lambda values: cls(**arguments(values))


@given(VALUES, VALUES, VALUES, st.sampled_from(FORMATS))
def test_an_old_full_dump_loads_as_the_saved_object(old_defaults, values, new_defaults, format):
    _, make_old = program(old_defaults)
    today, make_new = program(new_defaults)
    loaded = load(today, saved(make_old(values), format))
    assert loaded == make_new(values)
    assert repr(loaded.last) == repr(make_old(values).last)
