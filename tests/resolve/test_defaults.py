"""Other people's classes: defaults that contradict their annotations, and hooks that derive and change values."""

import copy
import time
import uuid
from collections.abc import Callable
from dataclasses import InitVar, dataclass
from dataclasses import field as plain_field
from typing import Any

import pytest

from helpers import PRELUDE, flag_problems, from_yaml, help_of, holding, problems, python, reloaded, warned, write
from runcard import ConfigError, dump, explain, field, load, parse


class Tokenizer:
    pass


@pytest.mark.parametrize(
    ("annotation", "default"),
    [
        (int, None),
        (tuple[int], (6, 8)),
        (Callable[[int], int], abs),
        (type, Tokenizer),
        (Tokenizer, Tokenizer()),
        (list[complex], [1j]),
        (str, 5),
        (list[int], 3),
        (bool, "auto"),
        (Any, (1, (2, 3))),
        ("torch.dtype | None", None),
    ],
)
def test_a_default_that_nobody_sets_stands(annotation, default):
    cls = holding(annotation, default)
    config = parse(cls, [])
    assert repr(config) == repr(cls())
    assert repr(reloaded(config)) == repr(reloaded(cls(), changed=True)) == repr(config)
    assert "--x" in help_of(cls)


def test_a_loose_annotation_is_read_as_it_was_meant():
    assert parse(holding(int, None), ["--x", "3"]).x == 3
    assert from_yaml(holding(int, None), "x: 3", "x: null").x is None
    assert parse(holding(tuple[int], (6, 8)), ["--x", "1", "2", "3"]).x == (1, 2, 3)


def test_only_setting_a_field_of_an_unknown_type_is_a_problem():
    assert problems(holding(Tokenizer, None), "x: bert") == (
        'a.yaml:1: x: "bert" cannot be read as Tokenizer; use a Choice to pick such a value by name, '
        "or runcard.register_type"
    )
    assert parse(holding(Callable | int, abs), ["--x", "3"]).x == 3
    assert load(holding(Callable, abs), overrides={"x": min}).x is min
    with pytest.raises(ConfigError, match="x: a builtin_function_or_method cannot be written"):
        dump(holding(Callable, abs)(min))


calls = []


@dataclass
class Data:
    path: str = "x"
    workers: int = 1

    def __post_init__(self):
        calls.append(self.path)
        self.path = f"data/{self.path}"


@dataclass
class Made:
    data: Data = plain_field(default_factory=lambda: Data("y"))


@dataclass
class Held:
    data: Data = field(Data("y"))


@dataclass
class Listed:
    sets: list[Data] = plain_field(default_factory=lambda: [Data("a"), Data("b")])


@pytest.mark.parametrize("cls", [Data, Made, Held, Listed])
def test_with_nothing_set_a_load_is_the_plain_constructor(cls):
    calls.clear()
    expected = cls()
    by_constructor = list(calls)
    calls.clear()
    assert load(cls) == expected
    assert calls == by_constructor


@pytest.mark.parametrize("cls", [Made, Held])
def test_a_hook_is_not_applied_to_its_own_result(cls):
    assert parse(cls, ["--workers", "2"]).data == Data("y", 2)
    assert parse(cls, ["--path", "z"]).data == Data("z")


@pytest.mark.parametrize("options", [{}, {"changed": True}, {"inputs": True}])
@pytest.mark.parametrize(
    ("cls", "argv"),
    [
        (Data, "--path z"),
        (Made, ""),
        (Made, "--workers 2"),
        (Held, "--path z"),
        (Listed, ""),
        (Listed, "--sets.1.workers 3"),
        (Listed, "--sets '[{path: c}]'"),
    ],
)
def test_a_dump_of_a_hooks_result_reloads(cls, argv, options):
    config = parse(cls, argv)
    assert reloaded(config, **options) == config


def test_a_dump_that_cannot_reload_is_refused():
    with pytest.raises(ConfigError, match="path: cannot be written, since data/z would load again as data/data/z"):
        dump(copy.copy(parse(Data, ["--path", "z"])))
    config = load(holding(int, 1))
    config.x = "many"
    with pytest.raises(ConfigError, match='x: cannot be written, since it would not load again: "many" is not a whole'):
        dump(config)


@dataclass
class Scaled:
    width: int = 8
    depth: int = 1
    scale: InitVar[int] = 1

    def __post_init__(self, scale):
        self.width *= scale


@dataclass
class Net:
    model: Scaled = plain_field(default_factory=lambda: Scaled(scale=4))


def test_an_init_var_is_an_input():
    assert load(Net) == Net()
    assert parse(Net, ["--depth", "2"]).model == Scaled(depth=2, scale=4)
    config = parse(Net, ["--scale", "2"])
    assert config.model.width == 16
    assert reloaded(config) == config
    assert "model.scale: 2  (--scale)" in str(explain(config))
    assert "--model.scale int (default: 4)" in help_of(Net)


@dataclass
class Resources:
    gpus: int = 1
    cpus: int | None = None

    def __post_init__(self):
        if self.cpus is None:
            self.cpus = 4 * self.gpus


SMALL = Resources(gpus=2, cpus=8)


@dataclass
class Job:
    explicit: Resources = plain_field(default_factory=lambda: Resources(gpus=2, cpus=8))
    written: Resources = field(Resources(gpus=2, cpus=8))
    derived: Resources = plain_field(default_factory=lambda: Resources(gpus=2))
    unseen: Resources = field(SMALL)


def test_an_explicit_value_stays_and_a_derived_one_follows():
    job = parse(Job, "--explicit.gpus 8 --written.gpus 8 --derived.gpus 8")
    assert (job.explicit.cpus, job.written.cpus, job.derived.cpus) == (8, 8, 32)


def test_where_that_cannot_be_told_it_is_said():
    job, said = warned(Job, "--unseen.gpus", "8")
    assert job.unseen.cpus == 32
    assert said.startswith("warning: --unseen.gpus: unseen.cpus: is now 32, as Resources derives it; we cannot tell")
    assert warned(Job, "--unseen.gpus", "8", "--unseen.cpus", "8")[1] == ""


@dataclass
class Schedule:
    steps: int | None = None
    warmup: int = 0


@dataclass
class Training:
    steps: int = 100
    schedule: Schedule = plain_field(default_factory=Schedule)

    def __post_init__(self):
        if self.schedule.steps is None:
            self.schedule.steps = self.steps


@pytest.mark.parametrize("default", [{"default_factory": lambda: Training(steps=7)}, {"default": Training(steps=7)}])
def test_what_a_parent_copies_into_a_child_follows(default):
    assert parse(holding(Training, **default), ["--x.steps", "5"]).x.schedule.steps == 5


@dataclass
class Sampling:
    batch: int | None = None
    steps: int | None = None

    def __post_init__(self):
        if self.batch and self.steps:
            raise ValueError("batch and steps exclude each other")
        self.steps = self.steps or (self.batch or 8) // 4
        self.batch = self.steps * 4


@pytest.mark.parametrize("config", [Sampling(), Sampling(batch=32), load(Sampling, {"steps": 3})])
def test_a_hook_that_derives_one_of_two_exclusive_keys(config):
    assert reloaded(config) == config


@dataclass
class Stamped:
    name: str = "run"
    key: str = ""

    def __post_init__(self):
        self.name += f"-{time.perf_counter_ns()}"
        self.key = uuid.uuid4().hex


def test_what_a_hook_makes_anew_each_time_does_not_stop_a_dump():
    config = load(Stamped, {"name": "a"})
    assert dump(config).replace("'", "") == f"name: a\nkey: {config.key}\n"


@dataclass
class Section:
    size: int = 1


def test_a_dict_default_beside_a_section_stands():
    cls = holding(Section | dict, {})
    assert load(cls).x == {}
    for value in ({}, {"size": 2}, Section(2), {"other": 1}):
        assert reloaded(cls(value)).x == value
        assert reloaded(holding(Section | dict, Section())(value)).x == value


def test_assertions_that_python_skips_are_reported():
    program = """
    from dataclasses import dataclass
    import runcard
    @dataclass
    class C:
        x: int = 1
        def validate(self):
            assert self.x > 0
    runcard.parse(C)
    """
    write("main.py", PRELUDE + program.replace("\n    ", "\n"))
    status, _, err = python("-O", "main.py", "--x", "0")
    assert status == 0
    assert "python -O: skips any assert in C.validate()" in err
    assert python("main.py", "--x", "0").status == 2


def test_load_takes_a_mapping_as_a_layer():
    assert load(Section, write("a.yaml", "size: 2"), {"size": 3}).size == 3
    with pytest.raises(ConfigError, match="load takes the names of files, or mappings, not list; put \\* before"):
        load(Section, ["a.yaml"])


def test_false_in_a_field_of_optional_text_warns():
    config, said = warned(holding(str | None, None), "--config", write("a.yaml", "x: false"))
    assert config.x == "false"
    assert said.startswith("warning: a.yaml:1: x: false is text in this field")
    assert warned(holding(str | None, None), "--config", write("a.yaml", "x: 'false'"))[1] == ""


def test_a_list_of_text():
    cls = holding(list[str], [])
    assert parse(cls, ["--x", "Hello, my name is"]).x == ["Hello, my name is"]
    assert parse(cls, ["--x", "a,b"]).x == parse(cls, ["--x", "[a, b]"]).x == ["a", "b"]
    assert warned(cls, "--x", "[INST]")[1].endswith("""for the text with its brackets, write '["[INST]"]'""")
    assert parse(cls, ["--x", '["[INST]"]']).x == ["[INST]"]
    assert flag_problems(cls, "--x").startswith("--x: needs a value")


@dataclass
class Backbone:
    depth: int = 1

    def __init__(self, depth=1, **extra):
        self.depth = depth
        vars(self).update(extra)


@dataclass
class Detector:
    backbone: Backbone | None = None

    def __post_init__(self):
        self.backbone = self.backbone or Backbone(stages=4)


def test_what_a_hook_keeps_outside_the_fields_survives_a_dump():
    assert vars(reloaded(load(Detector)).backbone) == {"depth": 1, "stages": 4}


def test_a_field_that_another_parser_has_narrowed_keeps_its_annotation():
    cls = holding(dict | str | None, None)
    cls.__dataclass_fields__["x"].type = str  # As HfArgumentParser does.
    assert from_yaml(cls, "x: {a: 1}").x == {"a": 1}
