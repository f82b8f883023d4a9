"""simple-parsing's vocabulary. Each case goes through that library, through `parse`, and through our ArgumentParser."""

import argparse
import enum
import functools
import shlex
from dataclasses import dataclass, make_dataclass
from pathlib import Path

import pytest
import simple_parsing
from simple_parsing import Partial, Serializable, choice, config_for, field, flag, subgroups, subparsers

import runcard
from helpers import captured, flag_problems, from_yaml, help_of, problems, reloaded, write

# simple-parsing's own parser passes `prefix_chars` on, of which Python 3.14 warns.
pytestmark = pytest.mark.filterwarnings("ignore:The use of the undocumented 'prefix_chars'")


@dataclass(frozen=True)
class Adam:
    lr: float = 0.001
    beta: float = 0.9


@dataclass(frozen=True)
class SGD:
    lr: float = 0.1
    momentum: float = 0.0


@dataclass
class Train:
    folder: Path = field(positional=True)
    epochs: int = 1


@dataclass
class Test:
    __test__ = False
    metric: str = "loss"


class Colour(enum.Enum):
    red = 1
    blue = 2


OPTIMIZERS = {"adam": Adam, "sgd": SGD, "fast": Adam(lr=1.0), "heavy": functools.partial(SGD, momentum=0.9)}
MODELS = {"small": "org/model-1b", "large": "org/model-70b"}
FIELDS = {
    "subgroups": lambda: (Adam | SGD, subgroups(OPTIMIZERS, default="adam")),
    "required subgroups": lambda: (Adam | SGD, subgroups(OPTIMIZERS)),
    "subgroups by instance": lambda: (Adam | SGD, subgroups(OPTIMIZERS, default=OPTIMIZERS["fast"])),
    "subgroups by factory": lambda: (Adam | SGD, subgroups(OPTIMIZERS, default_factory=OPTIMIZERS["heavy"])),
    "subparsers": lambda: (Train | Test, subparsers({"fit": Train, "score": Test})),
    "union": lambda: (Train | Test, field()),
    "positional": lambda: (int, field(positional=True)),
    "optional positional": lambda: (int, field(default=3, positional=True)),
    "positional list": lambda: (list[int], field(default_factory=list, positional=True)),
    "choice": lambda: (str, choice("a", "b", default="a")),
    "choice of a dict": lambda: (str, choice(MODELS, default="small")),
    "choice of an enum": lambda: (Colour, choice(Colour, default=Colour.red)),
    "type": lambda: (int, field(default=1, type=lambda text: int(text, 16))),
    "type of a list": lambda: (list[str], field(default_factory=list, type=str.upper)),
    "required": lambda: (int, field(default=1, required=True)),
    "count": lambda: (int, field(default=0, alias="-v", action="count")),
    "store_true": lambda: (bool, field(default=False, action="store_true")),
    "store_false": lambda: (bool, field(default=True, action="store_false")),
    "store_const": lambda: (int, field(default=0, action="store_const", const=7)),
    "nargs": lambda: (list[int], field(default_factory=list, nargs=2)),
    "optional value": lambda: (int, field(default=1, nargs="?")),
    "unlisted default": lambda: (Adam, choice({"fast": Adam(1.0)}, default_factory=lambda: Adam(2.0))),
    "flag": lambda: (bool, flag(default=True)),
    "negative prefix": lambda: (bool, flag(default=True, negative_prefix="--without-")),
    "negative option": lambda: (bool, flag(default=True, negative_option="--quiet")),
    "alias": lambda: (int, field(default=0, alias=["-n", "--number"])),
    "no cmd": lambda: (int, field(default=0, cmd=False)),
}
CASES = {
    "subgroups": ["", "--xs sgd", "--xs fast --beta 2", "--lr 3 --xs heavy", "--xs adam --momentum 1", "--xs lion"],
    "required subgroups": ["", "--xs heavy"],
    "subgroups by instance": ["", "--beta 2", "--xs adam"],
    "subgroups by factory": ["", "--lr 2"],
    "subparsers": ["fit data --epochs 2", "score", "score --epochs 2", "", "fit", "tune"],
    "union": ["train data", "test --metric f1"],
    "positional": ["4", "", "x", "4 5"],
    "optional positional": ["", "4"],
    "positional list": ["1 2 3"],
    "choice": ["", "--xs b", "--xs c"],
    "choice of a dict": ["", "--xs large", "--xs larg"],
    "choice of an enum": ["", "--xs blue", "--xs green"],
    "type": ["", "--xs ff", "--xs zz"],
    "type of a list": ["--xs a b"],
    "required": ["", "--xs 2"],
    "count": ["", "-vvv", "-v --xs"],
    "store_true": ["", "--xs"],
    "store_false": ["", "--xs"],
    "store_const": ["", "--xs"],
    "nargs": ["--xs 1 2", "--xs 1"],
    "optional value": ["--xs", "--xs 2"],
    "unlisted default": ["", "--xs fast"],
    "flag": ["--noxs", "--xs false", "--xs"],
    "negative prefix": ["--without-xs"],
    "negative option": ["--quiet"],
    "alias": ["-n 1", "--number 2"],
    "no cmd": ["", "--xs 1"],
}


def schema(name):
    return make_dataclass("One", [("xs", *FIELDS[name]())])


def through(parser_class, cls, argv):
    parser = parser_class()
    parser.add_arguments(cls, dest="one")
    return parser.parse_args(argv).one


def outcome(function, *arguments):
    """The object as text, or the exit status."""
    return repr(captured(function, *arguments).status)


@pytest.mark.parametrize(("name", "line"), [(name, line) for name, lines in CASES.items() for line in lines])
def test_a_command_line_means_what_it_means_there(name, line):
    argv = shlex.split(line)
    expected = outcome(through, simple_parsing.ArgumentParser, schema(name), argv)
    assert outcome(through, runcard.ArgumentParser, schema(name), argv) == expected
    with_a_file = ["--config", write("empty.yaml", ""), *argv]
    assert outcome(through, runcard.ArgumentParser, schema(name), with_a_file) == expected
    assert outcome(runcard.parse, schema(name), argv) == expected
    if expected != "2":
        config = runcard.parse(schema(name), argv)
        assert reloaded(config) == reloaded(config, changed=True) == reloaded(config, inputs=True) == config
        assert help_of(schema(name))


def test_the_cases_have_the_values_that_they_should():
    assert runcard.parse(schema("choice of a dict"), "--xs large").xs == "org/model-70b"
    assert runcard.parse(schema("subgroups"), "--xs fast --beta 2").xs == Adam(1, 2)
    assert from_yaml(schema("subgroups"), "xs: {type: heavy, lr: 2}").xs == SGD(2, 0.9)
    assert runcard.dump(runcard.parse(schema("subgroups"), "--xs fast"), changed=True) == "xs:\n  type: fast\n"
    assert "xs (heavy): --xs.lr float (default: 0.1) --xs.momentum float (default: 0.9)" in help_of(schema("subgroups"))


def test_appending_goes_on_from_the_files():
    cls = make_dataclass("One", [("tag", list[str], field(default_factory=list, action="append"))])
    assert runcard.parse(cls, ["--config", write("a.yaml", "tag: [a]"), "--tag", "b", "--tag", "c"]).tag == list("abc")


def test_what_cannot_be_honoured_is_refused_by_name():
    class Shout(argparse.Action):
        def __call__(self, parser, namespace, values, option_string=None):
            setattr(namespace, self.dest, values.upper())

    cls = make_dataclass("One", [("x", str, field(default="a", action=Shout))])
    assert runcard.parse(cls, []).x == "a"
    assert flag_problems(cls, "--x", "b") == (
        "--x: cannot be honoured, since its field has action=Shout; runcard.ArgumentParser can"
    )
    assert through(runcard.ArgumentParser, cls, ["--x", "b"]).x == "B"


class Optimizer:
    def __init__(self, parameters, lr: float = 0.1):
        self.arguments = (parameters, lr)


def test_a_partial():
    made = config_for(Optimizer, ignore_args="parameters")
    cls = make_dataclass("One", [("optimizer", Partial[Optimizer], subgroups({"mine": made}, default="mine"))])
    assert runcard.parse(cls, "--lr 2").optimizer([1]).arguments == ([1], 2.0)
    assert runcard.parse(made, "--lr 3")([1]).arguments == ([1], 3.0)


@dataclass
class Layer(Serializable):
    width: int = 1


@dataclass
class Attention(Layer):
    heads: int = 2


@dataclass
class Network(Serializable):
    layer: Layer = field(default_factory=Layer)
    shape: tuple = field(default=(1,), encoding_fn=lambda shape: shape[0], decoding_fn=lambda size: (size,))


def test_a_file_saved_with_its_classes():
    network = Network(Attention(heads=4), (5,))
    simple_parsing.helpers.serialization.save(network, "a.yaml", save_dc_types=True)
    assert runcard.load(Network, "a.yaml") == reloaded(network) == network
    simple_parsing.helpers.serialization.save(Attention(), "a.json", save_dc_types=True)
    assert reloaded(runcard.load(Layer, "a.json"), Layer) == Attention()


def test_a_class_that_a_file_names_is_never_imported():
    write("planted.py", "raise SystemExit('imported')")
    assert problems(Network, "layer: {_type_: planted.Layer2}") == (
        'a.yaml:1: layer._type_: "planted.Layer2" is not one of Layer, Attention, the classes that are loaded'
    )
