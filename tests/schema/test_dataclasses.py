"""What a schema may look like, and what its `validate()` may do.

PYTEST_DONT_REWRITE: the schemas here must raise a plain AssertionError.
"""

from __future__ import annotations

import copy
import dataclasses
import pickle
from dataclasses import dataclass
from typing import ClassVar, Optional

import pytest
import simple_parsing

from helpers import flag_problems, from_yaml, problems
from runcard import Choice, Config, ConfigError, Problem, dump, field, load, parse


def relu(x):
    return max(x, 0)


class Activation(Choice):
    relu = relu
    square = lambda x: x * x  # noqa: E731
    table = {"unhashable": []}

    def describe(self):
        return self.name.upper()


@dataclass
class Block(Config):
    width: int = 8
    inner: int | None = None

    def __post_init__(self):
        self.inner = self.inner or 4 * self.width


@dataclass
class Net(Config):
    @dataclass
    class Head(Config):
        size: int = 2

    kinds: ClassVar[list] = ["a"]
    head: Head = Head(size=3)
    block: Block = Block(width=16)
    activation: Activation = Activation.relu
    next: Optional["Net"] = None
    calls: int = dataclasses.field(default=0, init=False)

    @property
    def expensive(self):
        raise RuntimeError("computed without being asked for")


def test_config_gives_each_instance_its_own_default():
    first, second = Net(), Net()
    first.head.size = 9
    assert (second.head.size, load(Net).head.size, Net.kinds) == (3, 3, ["a"])


def test_what_post_init_derives_does_not_go_stale():
    assert parse(Net, ["--width", "10"]).block == Block(10, 40)
    assert load(Net).block == Block(16, 64)


def test_choice_values_may_be_any_object():
    net = parse(Net, ["--activation", "square", "--next.next.head.size", "7"])
    assert (net.activation.value(3), net.activation.describe(), net.next.next.head.size) == (9, "SQUARE", 7)
    assert Activation(relu) is Activation.relu
    assert pickle.loads(pickle.dumps(net)) == copy.deepcopy(net) == net


def test_parsing_never_changes_a_class():
    before = dict(vars(Net)), [f.default for f in dataclasses.fields(Block)]
    parse(Net, ["--width", "1"])
    assert before == (dict(vars(Net)), [f.default for f in dataclasses.fields(Block)])


def test_config_methods():
    net = Net(activation=Activation.table)
    net.save("n.json")
    net.save_as_yaml("n.txt")
    assert Net.load("n.json") == Net.load("n.txt") == Net.from_dict(net.to_dict()) == net
    assert net.dumps_yaml() == "head:\n  size: 3\nblock:\n  width: 16\n  inner: 64\nactivation: table\nnext: null\n"
    assert dump(net, changed=True) == "activation: table\n"


def test_computed_values_cannot_be_set():
    assert problems(Net, "calls: 1\nexpensive: 2").splitlines() == [
        "a.yaml:1: calls: is computed, and cannot be set",
        "a.yaml:2: expensive: is computed, and cannot be set",
    ]


def test_local_frozen_slotted_inherited_and_required():
    @dataclass(frozen=True, slots=True)
    class Base(Config):
        load: str

    @dataclass(frozen=True, slots=True, kw_only=True)
    class Child(Base):
        size: int = 1

    @dataclass
    class Top:
        child: Child

    assert parse(Top, ["--load", "x"]) == Top(Child("x"))
    assert flag_problems(Top) == "child.load: is required; set it in a file or with --child.load"


def test_simple_parsing_metadata():
    @dataclass
    class Old:
        rate: float = simple_parsing.field(default=1.0, alias=["-r", "--lr"])
        secret: int = simple_parsing.field(default=1, cmd=False)
        kind: str = simple_parsing.choice("a", "b", default="a")

    assert parse(Old, ["-r", "2"]).rate == parse(Old, ["--lr=2"]).rate == 2
    assert from_yaml(Old, "secret: 2").secret == 2
    assert flag_problems(Old, "--secret", "2", "--kind", "c").splitlines() == [
        "--secret: unknown flag; this field is set in files only",
        '--kind: "c" is not one of a, b',
    ]


@dataclass
class Inner:
    low: int = 0
    high: int = 10

    def __post_init__(self):
        if self.low == 13:
            raise ValueError("13 is unlucky")

    def validate(self):
        assert self.low >= 0
        if self.low > self.high:
            raise ValueError("the range is empty")
        return 1 // self.high and None


@dataclass
class Outer:
    ranges: list[Inner] = field([Inner()])
    limit: int = 100

    def validate(self):
        if self.ranges[0].high > self.limit:
            yield Problem("{ranges.0.high} is above {limit}", ["ranges.0.high", "limit"])
        if self.limit % 2:
            yield Problem("is odd", "limit", warning=True)


def test_validate_runs_inner_first_and_names_lines():
    assert problems(Outer, "ranges:\n- low: 300\n  high: 200\n- low: -1").splitlines() == [
        "the range is empty; see ranges.0.low (300, a.yaml:2), ranges.0.high (200, a.yaml:3)",
        "a.yaml:4: ranges.1.low: Inner requires self.low >= 0",
        "ranges.0.high (200, a.yaml:3) is above limit (100, default)",
    ]


def test_other_exceptions_are_problems_too():
    assert problems(Outer, "ranges.0.low: 13") == "a.yaml:1: ranges.0.low: 13 is unlucky"
    assert "a.yaml:1: ranges.0.high: Inner raised ZeroDivisionError at test_dataclasses.py:" in problems(
        Outer, "ranges.0.high: 0"
    )


def test_warnings():
    with pytest.warns(UserWarning, match="a.yaml:1: limit: is odd"):
        assert from_yaml(Outer, "limit: 11").limit == 11
    with pytest.warns(UserWarning, match="a.yaml:1: limt: unknown key; did you mean limit?"):
        assert from_yaml(Outer, "limt: 1", allow_unknown=True) == Outer()


def test_sections_that_converted_are_validated_beside_those_that_did_not():
    with pytest.raises(ConfigError) as caught:
        from_yaml(Outer, "limit: x\nranges: [{low: -1}]")
    found = pickle.loads(pickle.dumps(caught.value)).problems
    assert [(p.path, p.origin.source, p.origin.line) for p in found] == [
        ("limit", "a.yaml", 1),
        ("ranges.0.low", "a.yaml", 2),
    ]
