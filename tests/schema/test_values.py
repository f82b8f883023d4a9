"""Text is converted by the field's type, alike in files and flags."""

import enum
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Dict, List, Literal, NewType, Optional, Tuple, Union

import pytest
import yaml

from helpers import captured, flag_problems, from_yaml, holding, problems
from runcard import dump, parse


class Mode(enum.Enum):
    fast = 1
    none = 2
    top_k = "k"


class AtLeastOne:
    ge = 1


READ = [
    (int, "010", 10), (int, "4_096", 4096), (int, "4096.0", 4096), (int, "1e3", 1000), (int, "-1", -1),
    (int, "1.5e3", 1500), (int, "0x10", 16), (int, "9007199254740993.0", 9007199254740993),
    (float, "3e-4", 3e-4), (float, "-1e-3", -1e-3), (float, "12", 12.0), (float, ".5", 0.5),
    (float, "-.inf", -math.inf),
    (bool, "yes", True), (bool, "OFF", False), (bool, "0", False),
    (str, "1.10", "1.10"), (str, "no", "no"), (str, "010", "010"), (str, "None", "None"),
    (str, "2024-01-01", "2024-01-01"),
    (str, "1:30", "1:30"), (str, "données", "données"), (Path, "a/b", Path("a/b")),
    (Optional[int], "None", None), (Optional[int], "null", None), (int | None, "3", 3),
    (Optional[str], "None", None), (Optional[str], "none", "none"),
    (Mode, "FAST", Mode.fast), (Mode, "top-k", Mode.top_k), (Mode, "k", Mode.top_k), (Mode, "“fast”", Mode.fast),
    (Optional[Mode], "none", Mode.none), (Optional[Mode], "None", None),
    (Literal["a", 2, None], "A", "a"), (Literal["a", 2, None], "2", 2), (Literal["a", 2, None], "null", None),
    (Literal["no", "yes"], "no", "no"), (Literal[1, True], "true", True),
    (Union[str, int], "5", 5), (Union[int, str], "auto", "auto"), (Union[int, float], "1.0", 1.0),
    (Union[float, int], "1", 1), (Union[bool, int], "1", 1), (Union[str, bool], "off", False),
    (Union[int, Literal["auto"]], "auto", "auto"), (Union[str, List[str]], "a,b", "a,b"),
    (Union[str, List[str]], "[a]", ["a"]), (Union[int, List[int]], "1,2", [1, 2]), (Union[int, List[int]], "1", 1),
    (Union[List[str], List[int]], "[1, 2]", [1, 2]), (Union[List[int], List[str]], "[1, a]", ["1", "a"]),
    (List[int], "1", [1]), (list[int], "1,2", [1, 2]), (list[int], "[]", []), (list[str], "a,b", ["a", "b"]),
    (list[list[int]], "[[1], [2, 3]]", [[1], [2, 3]]), (list[Optional[int]], "[1, null]", [1, None]),
    (Tuple[float, ...], "0.1, 0.2", (0.1, 0.2)), (tuple[int, str], "[1, 2]", (1, "2")),
    (set[int], "[2, 1]", {1, 2}), (frozenset[str], "a", frozenset("a")), (Sequence[int], "[1]", [1]),
    (Dict[int, float], "{1: 2}", {1: 2.0}), (Mapping[Mode, int], "{fast: 1}", {Mode.fast: 1}),
    (dict[str, int], "{a.b: 1, 2: 3}", {"a.b": 1, "2": 3}),
    (Any, "no", "no"), (Any, "3e-4", 3e-4), (Any, "010", 10), (Any, "1_000", "1_000"), (Any, "None", "None"),
    (Any, "{a: [1, true, ~], 2: '3'}", {"a": [1, True, None], 2: "3"}),
    (Annotated[int, "note"], "1", 1), (NewType("Steps", int), "2", 2),
]  # fmt: skip


@pytest.mark.parametrize(("annotation", "text", "value"), READ, ids=str)
def test_read(annotation, text, value):
    cls = holding(annotation)
    config = from_yaml(cls, f"x: {text}")
    assert repr(config.x) == repr(value)
    assert repr(parse(cls, ["--x", text]).x) == repr(value)
    assert repr(from_yaml(cls, dump(config)).x) == repr(value)


@pytest.mark.parametrize(
    ("annotation", "text", "message"),
    [
        (int, "4096.5", '"4096.5" is not a whole number'),
        (int, "true", '"true" is not a whole number'),
        (int, "1:30", '"1:30" is not a whole number'),
        (int, "1e999999999", '"1e999999999" is not a whole number'),
        (int, "٣", '"٣" is not a whole number; it holds a character that is not ASCII'),
        (float, "0,5", '"0,5" is not a number; write one number, with a point for decimals and only _ between digits'),
        (float, "1e999", '"1e999" is too large for a float'),
        (bool, "flase", '"flase" is not true or false'),
        (Mode, "slow", '"slow" is not one of fast, none, top_k'),
        (Optional[int], "x", '"x" is not a whole number'),
        (Union[int, bool], "x", '"x" is not a whole number or true or false'),
        (tuple[int, int], "[1]", "expected 2 values, found 1"),
        (list[int], "10,000", '"10,000" could be one number or several; use _ or [ ]'),
        (list[Optional[int]], "None", 'expected a list, found "None"; write [] for an empty list'),
        (list[int], "{a: 1}", "expected a list, found a mapping"),
        (dict[int, int], "{a: 1}", 'the key "a" is not a whole number'),
        (Annotated[int, AtLeastOne], "0", '"0" must be at least 1'),
    ],
    ids=str,
)
def test_refused(annotation, text, message):
    assert problems(holding(annotation), f"x: {text}") == f"a.yaml:1: x: {message}"
    assert flag_problems(holding(annotation), "--x", text) == f"--x: {message}"


def test_an_int_enum_is_shown_by_name():
    level = enum.IntEnum("Level", "low high")
    assert "(default: low)" in captured(parse, holding(level, level.low), ["-h"]).out


def test_null_is_not_text_in_a_file():
    assert problems(holding(str), "x: null") == "a.yaml:1: x: null is not text; quote it if it is text"
    assert from_yaml(holding(Optional[str]), "x: 'null'").x == "null"


def test_bounds_hold_for_each_element_and_for_nan():
    cls = holding(list[float], gt=0, le=1)
    assert problems(cls, "x:\n- 1\n- 0\n- .nan").splitlines() == [
        'a.yaml:3: x.1: "0" must be above 0',
        'a.yaml:4: x.2: ".nan" must be above 0',
    ]


@pytest.mark.parametrize(
    ("bound", "inside", "outside", "words"),
    [("ge", 1, 0, "at least"), ("gt", 2, 1, "above"), ("le", 1, 2, "at most"), ("lt", 0, 1, "below")],
)
@pytest.mark.parametrize("number", [int, float])
def test_each_bound_at_its_edge(number, bound, inside, outside, words):
    cls = holding(number, **{bound: 1})
    assert from_yaml(cls, f"x: {inside}").x == inside
    assert problems(cls, f"x: {outside}") == f'a.yaml:1: x: "{outside}" must be {words} 1'


def test_defaults_are_converted():
    assert repr(from_yaml(holding(float, 12)).x) == "12.0"
    assert from_yaml(holding(tuple[Path, ...], ["a"])).x == (Path("a"),)


@pytest.mark.parametrize(
    "value", ["no", "1e3", "010", "1:30", "2024-01-01", "", "~", "a: b", "a\nb", " a", "=", 1e-5, 1e22]
)
def test_other_readers_take_a_dump_the_same_way(value):
    assert yaml.safe_load(dump(holding(Any)(value))) == {"x": value}
