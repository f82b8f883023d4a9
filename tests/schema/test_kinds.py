"""The kinds of class and of value that a schema may be made of."""

import datetime
import enum
import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypedDict, TypeVar

import attrs
import pydantic
import pytest
import yaml

from helpers import flag_problems, from_yaml, help_of, holding, problems, reloaded
from runcard import ConfigError, diff, dump, explain, field, load, parse, register_type, to_dict

T = TypeVar("T")


@dataclass
class Range(Generic[T]):
    low: T
    steps: list[T] = field([])


@dataclass
class Rates(Range[float]):
    pass


def test_a_generic_class():
    assert repr(parse(Range[float], "--low 1 --steps 2")) == "Range(low=1.0, steps=[2.0])"
    assert repr(parse(Rates, "--low 1").low) == "1.0"
    assert flag_problems(holding(Range[int]), "--x.low", "a") == '--x.low: "a" is not a whole number'
    assert reloaded(parse(Range[Path], "--low a"), Range[Path]) == Range(Path("a"))


class Betas(NamedTuple):
    first: float = 0.9
    second: float = 0.95


class Options(TypedDict, total=False):
    depth: int
    name: str


def test_a_named_tuple_takes_keys_or_a_list():
    cls = holding(Betas, Betas())
    assert parse(cls, "--x.second 0.5").x == parse(cls, "--x 0.9 0.5").x == Betas(0.9, 0.5)
    assert type(reloaded(from_yaml(cls, "x: [1, 2]")).x) is Betas
    assert problems(cls, "x: [1, 2, 3]") == "a.yaml:1: x: expected 2 values, found 3"
    assert parse(Betas, "--first 0") == Betas(0)


def test_a_typed_dict():
    cls = holding(Options, {"name": "a"})
    assert reloaded(parse(cls, "--x.depth 2")).x == {"name": "a", "depth": 2}
    assert problems(cls, "x: {dept: 1}") == "a.yaml:1: x.dept: unknown key; did you mean x.depth?"
    assert reloaded(cls({"depth": 1})).x == {"depth": 1}
    assert "--x.depth int (optional)" in help_of(holding(Options | dict | None, None))
    assert list(reloaded(holding(Options)({"name": "b", "depth": 1})).x) == ["name", "depth"]
    assert from_yaml(holding(TypedDict("Rope", {"theta": int, "kind": str}) | dict), "x: {theta: 1}").x == {"theta": 1}
    assert reloaded(parse(Options, "--depth 2"), Options) == {"depth": 2}


@pytest.mark.parametrize(
    ("annotation", "text", "value"),
    [
        (os.PathLike, "a/b", Path("a/b")),
        (datetime.date, "2025-01-31", datetime.date(2025, 1, 31)),
        (datetime.time, "14:30", datetime.time(14, 30)),
        (
            datetime.datetime,
            "2025-01-31T14:30:00Z",
            datetime.datetime(2025, 1, 31, 14, 30, tzinfo=datetime.timezone.utc),
        ),
        (datetime.timedelta, "1h30m", datetime.timedelta(minutes=90)),
        (datetime.timedelta, "2-01:00:30", datetime.timedelta(days=2, hours=1, seconds=30)),
        (datetime.timedelta, "0.5", datetime.timedelta(milliseconds=500)),
        (datetime.timedelta, "PT2M", datetime.timedelta(minutes=2)),
    ],
)
def test_paths_and_times(annotation, text, value):
    cls = holding(annotation)
    assert parse(cls, ["--x", text]).x == from_yaml(cls, f"x: {text}").x == reloaded(cls(value)).x == value


def test_a_duration_that_could_mean_two_things_is_refused():
    assert problems(holding(datetime.timedelta), "x: 1:30") == (
        'a.yaml:1: x: "1:30" is not a duration such as 90s, 1h30m or 1:30:00'
    )


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Strategy(str, enum.Enum):
    STEPS = "steps"
    EVERY_SAVE = "every-save"


@pytest.mark.parametrize("value", [Access.READ, Access.READ | Access.WRITE, Access(0)])
def test_a_combination_of_flags_reloads(value):
    assert reloaded(holding(Access)(value)).x == value


def test_an_enum_of_text_is_written_by_value_and_still_read_by_name():
    assert dump(from_yaml(holding(Strategy), "x: EVERY_SAVE")) == "x: every-save\n"


def test_keys_that_are_not_text_and_their_order_survive():
    assert reloaded(holding(Any)({1: "a", "2": "b", None: "c"})).x == {1: "a", "2": "b", None: "c"}
    assert reloaded(holding(dict[int, str])({1: "a"})).x == {1: "a"}
    cls = holding(dict[str, int], {"a": 1, "b": 2})
    for changed in (False, True):
        assert list(reloaded(cls({"b": 2, "a": 1}), changed=changed).x) == ["b", "a"]


@attrs.define
class Loader:
    workers: int = attrs.field(default=2, validator=attrs.validators.ge(0))
    _seed: int = 0
    names: list[str] = attrs.Factory(list)
    prefetch: int = attrs.Factory(lambda self: 2 * self.workers, takes_self=True)


class Server(pydantic.BaseModel):
    port: int = pydantic.Field(8000, lt=65536, description="Where it listens.")
    model_id: str = pydantic.Field("small", alias="model")
    loader: Range[int] | None = None

    @pydantic.field_validator("model_id")
    @classmethod
    def is_known(cls, value):
        if value == "huge":
            raise ValueError("is not served")
        return value


@pydantic.dataclasses.dataclass
class Decay:
    rate: float = pydantic.Field(1.0, gt=0)


@dataclass
class Mixed:
    loader: Loader = field(default_factory=Loader)
    server: Server = field(default_factory=Server)
    decay: Decay = field(default_factory=Decay)


def test_attrs():
    config = parse(Loader, "--workers 3 --seed 1")
    assert config == reloaded(config) == Loader(3, 1, [], 6)
    assert problems(Loader, "workers: -1") == 'a.yaml:1: workers: "-1" must be at least 0'


def test_pydantic():
    config = parse(Server, "--model big --loader.low 1")
    assert config == reloaded(config) == Server(model="big", loader=Range(1))
    assert problems(Server, "port: 70000") == 'a.yaml:1: port: "70000" must be below 65536'
    assert problems(Server, "port: 1\nmodel: huge") == "a.yaml:2: model_id: is not served"
    assert "--port int < 65536 Where it listens. (default: 8000)" in help_of(Server)
    assert load(Decay).rate == 1.0
    assert problems(Decay, "rate: 0") == 'a.yaml:1: rate: "0" must be above 0'


def test_all_kinds_as_sections_of_one_config():
    config = parse(Mixed, "--workers 1 --port 1 --rate 2")
    assert config == reloaded(config) == Mixed(Loader(1), Server(port=1), Decay(2))
    assert [setting.path for setting in explain(config) if str(setting.origin) != "code"] == [
        "loader.workers",
        "server.port",
        "decay.rate",
    ]
    assert "server.port: 8000 -> 1" in str(diff(Mixed(), config))
    assert to_dict(config, flat=True)["decay.rate"] == 2.0


@dataclass(frozen=True)
class Mesh:
    rows: int
    columns: int


class Ratio(Fraction):
    pass


def test_a_registered_type():
    cls = holding(list[Ratio], [])
    assert "cannot be read as Ratio" in flag_problems(cls, "--x", "1/3")
    register_type(Ratio, read=Ratio)
    assert reloaded(parse(cls, "--x 1/3 2")).x == [Fraction(1, 3), 2]
    assert problems(cls, "x:\n- 1/0") == 'a.yaml:2: x.0: "1/0" is not a Ratio: Fraction(1, 0)'
    with pytest.raises(ConfigError, match="register_type takes a class"):
        register_type("Ratio", read=Ratio)


def test_a_registered_type_may_be_written_as_a_list():
    register_type(Mesh, read=lambda data: Mesh(*data), write=lambda mesh: [mesh.rows, mesh.columns])
    config = parse(holding(Mesh, Mesh(1, 1)), ["--x", "[2, 4]"])
    assert yaml.safe_load(dump(config)) == {"x": [2, 4]}
    assert reloaded(config).x == Mesh(2, 4)


def test_a_defaultdict_keeps_its_factory_and_a_counter_counts():
    @dataclass
    class Mix:
        weights: defaultdict[str, float] = field(default_factory=lambda: defaultdict(lambda: 1.0, web=2.0))
        plain: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
        seen: Counter[str] = field(default_factory=Counter)

    config = parse(Mix, ["--weights.code", "3", "--plain.a", "1", "--seen.x", "2"])
    for one in (config, reloaded(config)):
        assert one.weights == {"web": 2.0, "code": 3.0}
        assert (one.weights["other"], one.plain["other"], one.seen.most_common()) == (1.0, [], [("x", 2)])


def test_a_changed_dict_is_saved_without_the_entries_that_only_its_default_can_hold():
    cls = holding(dict, default_factory=lambda: {"act": abs, "width": 1})
    config = parse(cls, ["--x.width", "2"])
    assert reloaded(config).x == {"act": abs, "width": 2}
    config.x["act"] = max
    with pytest.raises(ConfigError, match="x.act"):
        dump(config)


def test_a_validator_of_attrs_is_quoted_as_a_sentence():
    @attrs.define
    class Mode:
        x: str = attrs.field(default="a", validator=attrs.validators.in_(["a", "b"]))

    assert flag_problems(Mode, "--x", "c").endswith("'x' must be in ['a', 'b'] (got 'c')")
