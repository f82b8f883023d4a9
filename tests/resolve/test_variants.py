"""Choosing among classes: unions, subclasses, files for one section, several classes at once, and sub-commands."""

import argparse
import enum
import json
from dataclasses import dataclass, make_dataclass
from typing import ClassVar

import jsonschema
import pytest

from helpers import captured, flag_problems, from_yaml, help_of, holding, output, problems, reloaded, warned, write
from runcard import ConfigError, diff, dump, explain, field, load, parse, parse_known, to_dict
from runcard.output.json_schema import json_schema
from runcard.schema.sections import section_of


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
class Run:
    optimizer: Adam | SGD = field(default_factory=Adam)
    seed: int = 0


def test_a_flag_does_not_switch_a_variant_that_the_command_line_names():
    assert flag_problems(Run, "--optimizer", "adam", "--momentum", "0.95") == (
        "--momentum: optimizer.momentum: unknown key for Adam, which --optimizer names; it belongs to SGD"
    )


def test_a_later_layer_that_switches_a_variant_is_told_of():
    config, said = warned(Run, "--config", write("a.yaml", "optimizer:\n  lr: 1\n  beta: 2"), "--momentum", "3")
    assert config.optimizer == SGD(1, 3)
    assert said == (
        "warning: --momentum: optimizer: switches from Adam (a.yaml:3) to SGD, "
        "and drops optimizer.beta (a.yaml:3); name the variant if that is meant"
    )
    assert (
        "from Adam (a.yaml:1) to SGD"
        in warned(Run, "--config", write("a.yaml", "optimizer: adam"), "--momentum", "3")[1]
    )
    assert warned(Run, "--config", "a.yaml", "--optimizer", "sgd") == (Run(SGD()), "")


@dataclass
class Local:
    name: str
    folder: str


@dataclass
class Hub:
    name: str


def test_the_only_variant_that_can_be_built_is_chosen():
    assert from_yaml(holding(Local | Hub), "x: {name: x}").x == Hub("x")


def test_a_variable_may_choose_a_variant(monkeypatch):
    monkeypatch.setenv("OPT", "sgd")
    assert from_yaml(Run, "optimizer:\n  type: ${env:OPT}").optimizer == SGD()


def test_lists_of_variants_reload_as_what_they_were():
    cls = holding(list[Adam] | list[Lion])
    assert reloaded(cls([Lion()])).x == [Lion()]
    assert reloaded(cls([Adam()])).x == [Adam()]


@dataclass
class Model:
    width: int = 8


@dataclass
class MambaConfig(Model):
    """A state-space model."""

    state: int = 16


@dataclass
class Transformer(Model):
    heads: int = 2


@dataclass
class Job:
    model: Model = field(default_factory=Model)


def test_a_field_of_a_base_class_takes_any_loaded_subclass():
    config = parse(Job, "--state 4 --model mamba --width 2")
    assert config == from_yaml(Job, "model: {type: mamba, state: 4, width: 2}") == Job(MambaConfig(2, 4))
    assert dump(config) == "model:\n  type: MambaConfig\n  width: 2\n  state: 4\n"
    for options in ({}, {"changed": True}, {"inputs": True}):
        assert reloaded(config, **options) == config
    assert reloaded(Job(Transformer()), changed=True) == Job(Transformer())
    assert to_dict(config, flat=True) == {"model.type": "MambaConfig", "model.width": 2, "model.state": 4}
    assert str(explain(config)).startswith("model: MambaConfig  (--model)")


def test_a_subclass_has_to_be_named():
    assert problems(Job, "model: {state: 4}") == (
        "a.yaml:1: model.state: unknown key for Model; it belongs to MambaConfig, which has to be named"
    )
    assert problems(Job, "model: {type: rnn}") == (
        'a.yaml:1: model.type: "rnn" is not one of Model, MambaConfig, Transformer, the classes that are loaded'
    )


def test_help_and_editors_know_the_subclasses():
    text = help_of(Job)
    assert "--model {Model,MambaConfig,Transformer} (default: Model)" in text
    assert "model (MambaConfig): A state-space model. --model.state int (default: 16)" in text
    schema = json_schema(section_of(Job))
    jsonschema.validate({"model": {"type": "mamba", "state": 4}}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"model": {"type": "mamba", "heads": 4}}, schema)


def test_a_default_of_a_subclass_keeps_its_class_and_the_base_can_be_had():
    cls = holding(Model, MambaConfig(state=2))
    assert parse(cls, "--x.width 1").x == MambaConfig(1, 2)
    assert reloaded(cls(Model())).x == Model()


@dataclass
class Encoder:
    """As draccus's ChoiceRegistry keeps its names."""

    _choice_registry: ClassVar[dict] = {}

    @classmethod
    def get_known_choices(cls):
        return cls._choice_registry


@dataclass
class VisionTransformer(Encoder):
    patch: int = 16


Encoder._choice_registry["vit"] = VisionTransformer


def test_the_names_of_a_registry():
    config = parse(holding(Encoder, Encoder()), "--x.type vit --x.patch 8")
    assert dump(config) == "x:\n  type: vit\n  patch: 8\n"


def test_a_file_for_one_section():
    write("optimizers/base.yaml", "lr: 5")
    write("optimizers/sgd.yaml", "extends: base.yaml\ntype: sgd\nmomentum: 0.5")
    assert parse(Run, "--momentum 1 --optimizer optimizers/sgd.yaml").optimizer == SGD(5, 1)
    config = load(Run, write("runs/a.yaml", "optimizer:\n  extends: ../optimizers/sgd.yaml\n  lr: 2"))
    assert config.optimizer == SGD(2, 0.5)
    assert "optimizer.momentum: 0.5  (optimizers/sgd.yaml:3)" in str(explain(config))
    assert (
        flag_problems(Run, "--optimizer", write("bad.yaml", "\nlr: x"))
        == 'bad.yaml:1: optimizer.lr: "x" is not a number'
    )
    assert "the files form a cycle" in flag_problems(Run, "--optimizer", write("loop.yaml", "extends: loop.yaml"))


def test_a_base_that_two_files_extend_is_applied_once():
    write("base.yaml", "seed: 1")
    assert from_yaml(Run, "extends: base.yaml\nseed: 2", "extends: base.yaml").seed == 2


@dataclass
class Scheduler:
    warmup: int = 0


@dataclass
class Trainer:
    scheduler: str = "cosine"


@dataclass
class Both:
    scheduler: Scheduler = field(default_factory=Scheduler)
    trainer: Trainer = field(default_factory=Trainer)


def test_the_exact_path_wins():
    assert parse(Both, ["--scheduler", "{warmup: 5}"]) == Both(Scheduler(5))


class Split(enum.Enum):
    train = 1


def test_a_dicts_keys_are_matched_after_conversion(monkeypatch):
    assert parse(holding(dict[Split, Adam], {Split.train: Adam(5)}), "--x.TRAIN.beta 2").x == {Split.train: Adam(5, 2)}
    monkeypatch.setenv("APP_X__Wiki__BETA", "3")
    assert load(holding(dict[str, Adam], {"Wiki": Adam(5)}), env_prefix="APP_").x == {"Wiki": Adam(5, 3)}


def test_one_entry_of_a_dict_can_be_removed():
    cls = holding(dict[str, float], {"web": 1.0, "code": 2.0})
    assert parse(cls, "--x.web null").x == from_yaml(cls, "x: {_remove_: [web]}").x == {"code": 2.0}
    assert parse(holding(dict[str, str], {"a": "b"}), "--x._remove_ a").x == {}
    assert dump(parse(cls, "--x.web null"), inputs=True) == "x:\n  _remove_: [web]\n"
    assert warned(cls, "--x._remove_", "webb")[1].endswith('has no entry "webb" to remove; did you mean web?')


THREE = (Adam, SGD, Scheduler)


def test_several_classes_share_one_level_of_keys():
    configs = parse(THREE, ["--config", write("a.yaml", "lr: 2\nwarmup: 3"), "--momentum", "4"])
    assert configs == (Adam(2), SGD(2, 4), Scheduler(3))
    assert dump(configs) == "lr: 2.0\nbeta: 0.9\nmomentum: 4.0\nwarmup: 3\n"
    assert dump(configs, inputs=True) == "lr: 2.0\nmomentum: 4.0\nwarmup: 3\n"
    assert str(explain(configs, "warmup")) == "warmup: 3  (a.yaml:2)\n    overrides 0  (default)"
    assert str(diff(configs, "a.yaml")) == "momentum: 4.0 -> 0.0"
    assert problems(THREE, "warmups: 1\nlr: x") == (
        'a.yaml:1: warmups: unknown key; did you mean warmup?\na.yaml:2: lr: "x" is not a number'
    )
    assert "SGD: --lr float (default: 0.1) --momentum" in help_of(THREE)


@pytest.mark.parametrize("changed", [False, True])
def test_a_shared_key_with_two_values_is_written_under_each_class(changed):
    configs = (Adam(1), SGD(), Scheduler())
    assert reloaded(configs, THREE, changed=changed) == configs


def test_the_command_takes_several_classes():
    write("args.py", "import dataclasses\nA = dataclasses.make_dataclass('A', [('a', int, 1)])\n"
          "B = dataclasses.make_dataclass('B', [('b', int, 2)])")  # fmt: skip
    assert json.loads(output("--schema", "args.py:A,B", "--b", "3", "--format", "json")) == {"a": 1, "b": 3}
    assert set(json.loads(output("schema", "--schema", "args.py:A,B"))["properties"]) >= {"a", "b"}


@dataclass
class FineTuneConfig:
    """Train a model."""

    lr: float = 0.1


@dataclass
class Eval:
    """Score a model."""

    checkpoint: str


COMMANDS = FineTuneConfig | Eval


def test_sub_commands():
    write("a.yaml", "lr: 2")
    assert (
        parse(COMMANDS, "fine-tune --config a.yaml") == parse(COMMANDS, "--config a.yaml FineTune") == FineTuneConfig(2)
    )
    assert parse(COMMANDS, "eval --checkpoint fine-tune") == Eval("fine-tune")
    assert "fine-tune Train a model. eval Score a model." in help_of(COMMANDS)
    assert " eval [--config FILE]" in help_of(COMMANDS, "eval")
    assert "--lr" not in help_of(COMMANDS, "eval")
    assert flag_problems(COMMANDS, "--lr", "1") == "a command comes first, one of fine-tune, eval"
    assert flag_problems(COMMANDS, "evl") == "evl: unknown command; did you mean eval?"
    with pytest.raises(ConfigError, match="sub-commands, which only `parse` has"):
        load(COMMANDS)


def test_sub_commands_beside_an_applications_options():
    parser = argparse.ArgumentParser()
    parser.add_argument("--tag")
    config, namespace = parse_known(COMMANDS, "--tag eval fine-tune", parser=parser)
    assert (config, namespace.tag) == (FineTuneConfig(), "eval")


def test_print_config():
    assert captured(parse, Scheduler, "--print-config --warmup 2") == (0, "warmup: 2\n", "")
    assert "--print-config" in help_of(Scheduler)


def test_print_config_gives_way_to_a_field():
    @dataclass
    class Logging:
        print_config: bool = False

    assert parse(Logging, "--print-config").print_config
    assert parse(holding(Logging, Logging()), "--print_config").x.print_config


def test_a_family_of_subclasses_that_hold_each_other_is_described_once():
    base = make_dataclass("Block", [])
    family = [make_dataclass(f"Kind{n}", [("inner", base | None, None)], bases=(base,)) for n in range(10)]
    cls = holding(base, family[0]())
    assert help_of(cls).count("--x.inner Block|null") == 10
    jsonschema.validate({"x": {"type": "kind1", "inner": {"type": "kind2"}}}, json_schema(section_of(cls)))
    assert reloaded(cls(family[1](family[2]()))) == cls(family[1](family[2]()))


def test_an_unknown_flag_does_not_fall_into_a_dict():
    assert flag_problems(holding(Model | dict[str, int], Model()), "--other", "1") == "--other: unknown flag"


def test_a_registered_class_that_is_no_subclass_is_not_offered():
    @dataclass
    class UnknownKey:
        size: int = 1

    @dataclass
    class Base:
        _choice_registry: ClassVar[dict] = {}

        @classmethod
        def get_known_choices(cls):
            return {"stranger": UnknownKey}

    @dataclass
    class Child(Base):
        depth: int = 1

    text = help_of(holding(Base, default_factory=Base))
    assert ("--x.depth" in text, "--x.size" in text) == (True, False)


def test_the_subclass_of_a_default_is_a_variant_beside_a_class_without_any():
    @dataclass
    class Schedule:
        steps: int = 1

    @dataclass
    class Cosine(Schedule):
        floor: float = 0.0

    @dataclass
    class Constant:
        rate: float = 1.0

    cls = holding(Schedule | Constant, default_factory=Cosine)
    assert from_yaml(cls, "x: {floor: 0.5}").x == Cosine(floor=0.5)
    assert "--x Cosine|Schedule|Constant" in help_of(cls)
