"""What the library could do in silence, and says or avoids instead."""

import cProfile
from dataclasses import dataclass, make_dataclass
from typing import Any

import pytest

from helpers import flag_problems, from_yaml, output, problems, refusal, warned, write
from runcard import ArgumentParser, ConfigError, field, load, parse, ref


@dataclass
class Texts:
    steps: int = 100
    name: str = "run"
    text: str = ""
    texts: list[str] = field([])
    anything: Any = None
    number: int = 0


@pytest.mark.parametrize("text", ["${steps%.txt}", "${name%name}", "${steps/name/name}", "${name-steps}", "${text-1}"])
def test_a_shells_expansion_stays_as_text(text):
    config = from_yaml(Texts, f'text: "{text}"\ntexts: ["a/{text}"]\nanything: "{text}"')
    assert (config.text, config.texts, config.anything) == (text, [f"a/{text}"], text)


def test_arithmetic_that_may_be_a_shells_is_a_warning_in_text_alone():
    config, said = warned(Texts, "--text", "${steps-1}", "--number", "${steps-1}", "--name", "${steps - 1}")
    assert (config.text, config.number, config.name) == ("99", 99, "99")
    assert said.startswith("warning: --text: ${steps-1} is arithmetic here, and gives 99; put spaces")
    assert "\n" not in said


def test_arithmetic_that_fails_is_text_with_a_warning_or_no_number():
    config, said = warned(Texts, "--text", "${name + 1}")
    assert config.text == "${name + 1}"
    assert said == 'warning: --text: ${name + 1} needs a number, and name is "run", so it stays as text'
    assert "did you mean ${steps}?" in flag_problems(Texts, "--number", "${steps + stpes}")


def test_ref_is_a_default_with_a_reference():
    cls = make_dataclass("Job", [("steps", int, 50), ("warmup", int, ref("${steps // 10}"))])
    assert parse(cls, ["--steps", "70"]).warmup == 7
    with pytest.raises(ValueError, match="ref takes a text with a reference"):
        ref("steps // 10")


def test_a_users_class_never_gets_a_bundled_example():
    with pytest.raises(ConfigError, match="^base.yaml: no such file$"):
        load(Texts, "base.yaml")
    assert flag_problems(Texts, "--config", "base.yaml") == "base.yaml: no such file"
    write("job.py", "import dataclasses\n@dataclasses.dataclass\nclass Job:\n    steps: int = 1")
    assert refusal("--schema", "job.py", "--config", "base.yaml") == "base.yaml: no such file"
    parser = ArgumentParser(exit_on_error=False)
    parser.add_arguments(Texts, dest="texts")
    with pytest.raises(Exception, match="base.yaml: no such file"):
        parser.parse_args(["--config", "base.yaml"])


@dataclass
class Adam:
    lr: float = 0.001


@dataclass
class SGD:
    lr: float = 0.1
    momentum: float = 0.0


@dataclass
class Train:
    optim: Adam | SGD = field(default_factory=Adam)


@dataclass
class Probed:
    probe: Adam = field(default_factory=Adam)
    train: Train | None = field(default_factory=Train)


def test_an_ending_of_two_paths_sets_the_shallower_with_a_warning():
    config, said = warned(Probed, "--lr", "1")
    assert (config.probe.lr, config.train.optim.lr) == (1, 0.001)
    assert said == "warning: --lr: sets probe.lr, though it is the ending of --train.optim.lr too; write the one meant"
    assert warned(Probed, "--probe.lr", "1")[1] == warned(Probed, "--lr", "1", "--train", "null")[1] == ""


def test_a_flag_that_leaves_the_default_variant_is_a_warning():
    config, said = warned(Train, "--momentum", "0.9")
    assert config.optim == SGD(momentum=0.9)
    assert said == "warning: --momentum: optim: switches from Adam (default) to SGD; name the variant if that is meant"
    assert warned(Train, "--momentum", "0.9", "--optim", "sgd") == (config, "")


@dataclass
class Node:
    gpus: int = 1
    cpus: int | None = None

    def __post_init__(self):
        self.cpus = self.cpus or 4 * self.gpus


@dataclass
class Cluster:
    derived: Node = field(default_factory=lambda: Node(gpus=2))
    written: Node = field(default_factory=lambda: Node(gpus=2, cpus=8))


def test_a_profiler_changes_no_value():
    words = ["--derived.gpus", "8", "--written.gpus", "8"]
    assert cProfile.Profile().runcall(warned, Cluster, *words) == (Cluster(Node(8, 32), Node(8, 8)), "")


def test_overrides_that_are_no_mapping():
    with pytest.raises(ConfigError, match='overrides takes a mapping by dotted path, as in {"steps": 3}, not list'):
        load(Texts, overrides=["steps=3"])


def test_a_file_may_follow_an_option():
    write("job.py", "import dataclasses\n@dataclasses.dataclass\nclass Job:\n    steps: int = 1")
    assert output("--schema", "job.py:Job", write("a.yaml", "steps: 2"), "--get", "steps") == "2\n"


def test_values_without_annotations():
    @dataclass
    class Bare:
        lr = 0.1
        LIMIT = 3

    @dataclass
    class Partly:
        steps: int = 1
        lr = 0.1

    assert warned(Bare)[1] == "warning: Bare has no fields, since a field needs an annotation; give one to lr"
    assert warned(Partly)[1] == ""
    assert flag_problems(Partly, "--lr", "1") == "--lr: unknown flag; Partly.lr has no annotation, so it is no field"
    assert problems(Partly, "lr: 1") == "a.yaml:1: lr: unknown key; Partly.lr has no annotation, so it is no field"
