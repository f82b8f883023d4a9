"""What runcard.ArgumentParser adds to simple-parsing's."""

import argparse
from dataclasses import dataclass

import pytest
import simple_parsing
from simple_parsing import subgroups, subparsers

from helpers import captured, write
from runcard import ArgumentParser, Problem, dump, explain, field


@dataclass
class Adam:
    lr: float = 0.001


@dataclass
class SGD:
    momentum: float = 0.0


@dataclass
class Options:
    name: str
    steps: int = field(10, ge=1)
    warmup: int = 0
    optimizer: Adam | SGD = subgroups({"adam": Adam, "sgd": SGD}, default="adam")

    def validate(self):
        if self.warmup > self.steps:
            yield Problem("{warmup} is more than {steps}", ["warmup", "steps"])


@dataclass
class Data:
    path: str = "data"
    batch: int = 1


def parser_of(cls=Options, **options):
    parser = ArgumentParser(prog="train")
    parser.add_arguments(cls, dest="options", **options)
    return parser


def errors(parser, line):
    status, out, err = captured(parser.parse_args, line.split())
    assert (status, out) == (2, "")
    assert err.startswith("usage: train")
    return err.partition(": error: ")[2].splitlines()


def test_it_is_simple_parsings():
    assert issubclass(ArgumentParser, simple_parsing.ArgumentParser)
    text = " ".join(captured(parser_of().parse_args, ["--help"]).out.split())
    assert "usage: train [-h] --name str [--steps int]" in text
    assert "--config FILE A YAML, JSON or TOML file" in text


@pytest.mark.parametrize("text", ["name: a\nsteps: 2\nwarmup: 1", "options:\n  steps: 2\n  name: a\n  warmup: 1"])
def test_flags_go_over_a_file_that_is_flat_or_by_destination(text):
    options = parser_of().parse_args(["--warmup", "2", "--config", write("a.yaml", text)]).options
    assert options == Options("a", 2, 2, Adam())
    assert str(explain(options, "warmup")).startswith("warmup: 2  (--warmup)\n    overrides 1  (a.yaml:")
    assert str(explain(options, "steps")).startswith("steps: 2  (a.yaml:2)")


def test_origins_without_a_file():
    options = parser_of().parse_args(["--name", "${steps}", "--optimizer", "sgd"]).options
    assert [(setting.path, str(setting.origin)) for setting in explain(options)] == [
        ("name", "--name"),
        ("optimizer", "--optimizer"),
    ]
    assert dump(options, inputs=True) == "name: $${steps}\noptimizer:\n  type: sgd\n"


def test_every_error_in_one_run():
    write("a.yaml", "warmups: 1\noptimizer: {lr: fast}")
    assert errors(parser_of(), "--config a.yaml --nmae x --steps 0 --warmup x --lr") == [
        "argument --warmup: invalid int value: 'x'",
        "argument --lr: expected one argument",
        "the following arguments are required: --name",
        '--steps: "0" must be at least 1',
        "a.yaml:1: warmups: unknown key; did you mean warmup?",
        'a.yaml:2: options.optimizer.lr: "fast" is not a number',
        "unrecognized arguments: --nmae x; did you mean --name?",
    ]
    assert errors(parser_of(), "--config b.yaml") == ["b.yaml: no such file; did you mean a.yaml?"]


def test_a_validate_that_yields_runs_and_another_is_left_to_the_program():
    assert errors(parser_of(), "--name a --warmup 11") == ["warmup (11, --warmup) is more than steps (10, default)"]

    @dataclass
    class Own:
        def validate(self):
            raise AssertionError

    assert parser_of(Own).parse_args(["--config", write("a.yaml", "")]).options == Own()


def test_a_file_chooses_a_subgroup_and_so_its_flags():
    write("a.yaml", "name: a\noptimizer: sgd")
    namespace = parser_of().parse_args(["--config", "a.yaml", "--momentum", "1"])
    assert (namespace.options.optimizer, namespace.subgroups) == (SGD(1), {"options.optimizer": "sgd"})
    assert parser_of().parse_args(["--config", "a.yaml", "--optimizer", "adam"]).options.optimizer == Adam()


def test_prefixes_defaults_and_plain_options():
    def parsed(*words):
        parser = ArgumentParser(prog="train")
        parser.add_argument("--seed", type=int, required=True)
        parser.add_argument("--debug", action="store_true")
        parser.add_arguments(Data, dest="train", prefix="train_")
        parser.add_arguments(Data, dest="valid", prefix="valid_", default=Data("held-out", 2))
        return captured(parser.parse_args, ["--config", "a.yaml", *words])

    write("a.yaml", "seed: 3\ndebug: yes\nbatch: 4\ntrain: {path: web}")
    assert parsed("--valid_batch", "8").status == argparse.Namespace(
        seed=3, debug=True, train=Data("web", 4), valid=Data("held-out", 8)
    )
    assert parsed("--seed", "5").status.seed == 5
    write("a.yaml", "seed: x")
    assert parsed().err.endswith("error: a.yaml:1: seed: invalid int value: 'x'\n")


@dataclass
class Program:
    command: Options | Data = subparsers({"fit": Options, "prepare": Data})
    verbose: bool = False


def test_sub_commands():
    write("all.yaml", "verbose: true\ncommand: {type: fit, name: a, optimizer: sgd}")
    write("fit.yaml", "name: b\nsteps: 3")
    for line, expected in {
        "--config all.yaml": Program(Options("a", optimizer=SGD()), True),
        "--config all.yaml fit --momentum 2": Program(Options("a", optimizer=SGD(2)), True),
        "--config all.yaml fit --config fit.yaml": Program(Options("b", 3, optimizer=SGD()), True),
        "fit --config fit.yaml --steps 4": Program(Options("b", 4, optimizer=Adam())),
    }.items():
        assert parser_of(Program).parse_args(line.split()).options == expected
    assert errors(parser_of(Program), "fit --steps x --nam_e a") == [
        "argument --steps: invalid int value: 'x'",
        "the following arguments are required: --name",
        "unrecognized arguments: --nam_e a; did you mean --name?",
    ]


def test_config_gives_way_to_the_programs_own_option():
    @dataclass
    class Named:
        config_name: str = ""
        batch: int = 1

    write("a.yaml", "batch: 2")
    namespace, _, err = captured(parser_of(Named).parse_args, ["--config", "a.yaml"])
    assert namespace.options == Named("a.yaml")
    assert "a config file is given with --runcard-config" in err
    parser = parser_of(Data)
    parser.add_argument("--config")
    assert parser.parse_args(["--config", "x", "--runcard-config", "a.yaml"]) == argparse.Namespace(
        config="x", options=Data(batch=2)
    )


def test_unknown_words_are_still_left_by_parse_known_args():
    assert parser_of(Data).parse_known_args(["--other", "--config", write("a.yaml", "batch: 2")])[1] == ["--other"]


def test_a_parser_that_does_not_exit_raises():
    parser = ArgumentParser(exit_on_error=False)
    parser.add_arguments(Data, dest="data")
    with pytest.raises(argparse.ArgumentError, match="invalid int value"):
        parser.parse_args(["--batch", "x"])
    assert parser.parse_args(["--config", write("a.yaml", "batch: 2")]).data == Data(batch=2)
    assert parser.parse_args([]).data == Data()
