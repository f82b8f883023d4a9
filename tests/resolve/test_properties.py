"""Properties over generated schemas and values."""

import dataclasses
import datetime
import enum
import os
from pathlib import Path
from typing import Any, Literal, NamedTuple, Optional, TypedDict, Union, get_args, get_origin

import attrs
import pydantic
from hypothesis import assume, given
from hypothesis import strategies as st

from helpers import captured
from runcard import dump, field, load, parse
from runcard.schema.declare import Copies


class Colour(enum.Enum):
    red = 1
    no = 2
    null = 3


class Access(enum.Flag):
    read = 1
    write = 2


class Mode(str, enum.Enum):
    fast = "slow"
    slow = "a-b"


class Pair(NamedTuple):
    a: int = 0
    b: str = ""


class Keys(TypedDict, total=False):
    a: int
    b: list[str]


@attrs.define
class Attributes:
    a: int = 0


class Model(pydantic.BaseModel):
    a: float = 0.0


TRICKY = [
    "",
    "null",
    "None",
    "no",
    "1.10",
    "1e3",
    "a,b",
    "[a]",
    "-x",
    "${a}",
    "$${a}",
    "${env:HOME}",
    "${HOME}/x",
    "1_0",
    "inf",
]
TEXT = st.sampled_from(TRICKY) | st.text(st.characters(codec="utf-8"), max_size=8)
NUMBERS = [(int, st.integers()), (float, st.floats(allow_nan=False)), (bool, st.booleans())]
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)
LEAVES = st.sampled_from(
    [
        *NUMBERS,
        (str, TEXT),
        (Path, st.sampled_from([Path("a/b"), Path("1"), Path("/x y")])),
        (Colour, st.sampled_from(Colour)),
        (Literal["a", "true", 3], st.sampled_from(["a", "true", 3])),
        (Union[int, str], st.integers() | TEXT),
        (Union[float, bool, int], st.one_of([values for _, values in NUMBERS])),
        (set[int], st.sets(st.integers(), max_size=3)),
        (Any, ANYTHING),
        (os.PathLike, st.just(Path("a"))),
        (datetime.date, st.dates()),
        (datetime.time, st.times().map(lambda time: time.replace(fold=0))),
        (datetime.timedelta, st.timedeltas()),
        (Access, st.sampled_from([Access(0), Access.read, Access.read | Access.write])),
        (Mode, st.sampled_from(Mode)),
        (Pair, st.builds(Pair, st.integers(), TEXT)),
        (Keys, st.fixed_dictionaries({}, optional={"a": st.integers(), "b": st.lists(TEXT, max_size=2)})),
        (Attributes, st.builds(Attributes, st.integers())),
        (Model, st.builds(Model, a=st.floats(allow_nan=False))),
        (dict[Any, int], st.dictionaries(st.integers(0, 3) | st.sampled_from(["a", "b"]), st.integers(), max_size=3)),
    ]
)


def with_default(value):
    return field(value) if type(value).__hash__ else field(default_factory=Copies(value))


@st.composite
def sections(draw, types, name=None, bases=()):
    """A dataclass with generated defaults, and a strategy for its instances."""
    names = ["e", "f"] if bases else ["a", "b", "c_d", "type"]
    fields = draw(st.dictionaries(st.sampled_from(names), types, min_size=1, max_size=3))
    declared = [
        (key, annotation, with_default(draw(values.filter(lambda v: "${" not in repr(v)))))
        for key, (annotation, values) in fields.items()
    ]
    cls = dataclasses.make_dataclass(name or "Section", declared, bases=bases)
    return cls, st.builds(cls, **{key: values for key, (_, values) in fields.items()})


@st.composite
def subclasses(draw, types):
    """A base class, and a strategy for instances of it and of a subclass."""
    base, instances = draw(sections(types, "Base"))
    return base, instances | draw(sections(types, "Derived", (base,)))[1]


def containers(types):
    return st.one_of(
        types.map(lambda t: (Optional[t[0]], st.none() | t[1])),
        types.map(lambda t: (list[t[0]], st.lists(t[1], max_size=2))),
        types.map(lambda t: (dict[str, t[0]], st.dictionaries(TEXT, t[1], max_size=2))),
        st.tuples(types, types).map(lambda p: (tuple[p[0][0], p[1][0]], st.tuples(p[0][1], p[1][1]))),
        sections(types),
        subclasses(types),
        st.tuples(sections(types, "First"), sections(types, "Second")).map(
            lambda p: (p[0][0] | p[1][0], p[0][1] | p[1][1])
        ),
    )


SCHEMAS = sections(st.recursive(LEAVES, containers, max_leaves=5))


def saved(text, name="a.yaml"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def leaves(config, prefix=""):
    for name, value in vars(config).items():
        if dataclasses.is_dataclass(value):
            yield from leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


@given(SCHEMAS, st.data(), st.sampled_from(["yaml", "json", "toml"]), st.booleans())
def test_a_dump_reloads_to_an_equal_object(schema, data, format, changed):
    cls, instances = schema
    config = data.draw(instances)
    again = load(cls, saved(dump(config, format=format, changed=changed), f"a.{format}"))
    assert again == config
    assert dump(load(cls, saved(dump(again)))) == dump(again)
    assert load(cls, saved(dump(again, format=format, inputs=True), f"b.{format}")) == config


WORDS = st.sampled_from(
    ["1", "010", "-2", "1e3", "0.5", "4_0", "true", "no", "red", "RED", "a", "a/b", "None", "1:30", "é"]
)
WRITTEN = st.recursive(
    WORDS, lambda inner: st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]"), max_leaves=4
)


def outcome(make):
    result = captured(make)
    return "refused" if result.err else repr(result.status)


@given(st.recursive(LEAVES, containers, max_leaves=2), WRITTEN | st.lists(WORDS, min_size=2, max_size=3).map(",".join))
def test_a_flag_and_a_file_agree_on_any_text(type_, text):
    annotation = type_[0]
    takes_text = any(option in (str, Path, os.PathLike) for option in (annotation, *get_args(annotation)))
    assume(not (text.startswith("[") and takes_text and get_origin(annotation) is not list))  # A text flag is literal.
    cls = dataclasses.make_dataclass("One", [("x", annotation)])
    assert outcome(lambda: parse(cls, ["--x", text])) == outcome(lambda: parse(cls, ["--config", saved(f"x: {text}")]))


def spelt(annotation, texts):
    """A type, and pairs of a text and the value that it must give."""
    return st.tuples(st.just(annotation), st.lists(texts, min_size=1, max_size=3))


SPELT = st.one_of(
    spelt(int, st.integers().flatmap(lambda n: st.sampled_from([(str(n), n), (f"{n:_}", n), (f"{n}.0", n)]))),
    spelt(float, st.floats(allow_nan=False).map(lambda x: (repr(x), x))),
    spelt(bool, st.sampled_from([("true", True), ("Yes", True), ("1", True), ("off", False), ("FALSE", False)])),
    spelt(str, st.from_regex(r"[a-m0-9][a-m0-9./]{0,6}", fullmatch=True).map(lambda text: (text, text))),
    spelt(Path, st.sampled_from([("a/b", Path("a/b")), ("1.10", Path("1.10"))])),
    spelt(Colour, st.sampled_from([("red", Colour.red), ("NO", Colour.no), ("3", Colour.null)])),
    spelt(Union[str, int], st.sampled_from([("5", 5), ("auto", "auto")])),
)


@given(SPELT, st.sampled_from(["single", "optional", "list", "dict"]))
def test_a_flag_and_a_file_give_the_value_that_was_meant(spelling, form):
    item, pairs = spelling
    texts, values = [text for text, _ in pairs], [value for _, value in pairs]
    entries = ", ".join(f"k{index}: {text}" for index, text in enumerate(texts))
    annotation, text, value = {
        "single": (item, texts[0], values[0]),
        "optional": (Optional[item], texts[0], values[0]),
        "list": (list[item], f"[{', '.join(texts)}]", values),
        "dict": (dict[str, item], f"{{{entries}}}", {f"k{index}": one for index, one in enumerate(values)}),
    }[form]
    cls = dataclasses.make_dataclass("One", [("x", annotation)])
    assert repr(parse(cls, ["--x", text]).x) == repr(load(cls, saved(f"x: {text}")).x) == repr(value)


@given(SCHEMAS, st.data())
def test_an_override_changes_only_its_own_field(schema, data):
    cls, instances = schema
    config = data.draw(instances)
    before = dict(leaves(config))
    scalars = [path for path, value in before.items() if type(value) in (int, float, bool, Colour)]
    assume(scalars)
    path = data.draw(st.sampled_from(scalars))
    assume(not path.endswith(".type"))
    word, value = {int: ("3", 3), float: ("0.5", 0.5), bool: ("false", False), Colour: ("red", Colour.red)}[
        type(before[path])
    ]
    after = parse(cls, [f"--{path}", word, "--config", saved(dump(config))])
    assert dict(leaves(after)) == before | {path: value}


HOOKS = {
    "prefix": lambda self: setattr(self, "text", f"data/{self.text}"),
    "double": lambda self: setattr(self, "size", self.size * 2),
    "derive": lambda self: setattr(self, "total", self.total or self.size * 3),
    "append": lambda self: setattr(self, "tags", [*self.tags, self.text]),
}
ARGUMENTS = st.fixed_dictionaries(
    {}, optional={"text": st.sampled_from(["a", "b"]), "size": st.integers(1, 4), "total": st.integers(1, 12)}
)


@given(st.lists(st.sampled_from(list(HOOKS)), max_size=3), ARGUMENTS, ARGUMENTS, st.booleans(), st.data())
def test_a_hook_runs_once_on_the_defaults_arguments_and_the_overrides(hooks, defaults, overrides, outer_hook, data):
    def run_hooks(self):
        for name in hooks:
            HOOKS[name](self)

    def add_one(self):
        self.inner.size += outer_hook

    fields = [("text", str, "x"), ("size", int, 1), ("total", Optional[int], None), ("tags", list[str], field([]))]
    inner = dataclasses.make_dataclass("Inner", fields, namespace={"__post_init__": run_hooks})
    made = [("inner", inner, field(default_factory=lambda: inner(**defaults)))]
    outer = dataclasses.make_dataclass("Outer", made, namespace={"__post_init__": add_one})
    config = parse(outer, [f"--inner.{name}={value}" for name, value in overrides.items()])
    assert config == outer(inner(**defaults | overrides))
    options = data.draw(st.sampled_from([{}, {"changed": True}, {"inputs": True}]))
    assert load(outer, saved(dump(config, **options))) == config
