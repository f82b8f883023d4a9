"""`check_resume`."""

from dataclasses import MISSING, dataclass, make_dataclass

import pytest

from helpers import holding, write
from runcard import ConfigError, Partial, check_resume, dump, field, load, parse


@dataclass
class Adam:
    lr: float = 0.1
    beta: float = field(0.9, resume="fixed")


@dataclass
class SGD:
    lr: float = 0.1


@dataclass
class Model:
    width: int = 64
    inner: int | None = None
    dropout: float = field(0.0, resume="free")
    options: dict[str, int] = field({"window": 8})

    def __post_init__(self):
        self.inner = self.inner or 4 * self.width


@dataclass
class Job:
    model: Model = field(default_factory=Model, resume="fixed")
    optimizer: Adam | SGD = field(default_factory=Adam)
    steps: int = 100
    workers: int = field(2, resume="free")
    hub_token: str = field("", resume="fixed")

    @property
    def devices(self):
        return self.workers


def resumed(words, format="yaml"):
    return check_resume(write(f"saved.{format}", dump(load(Job), format=format)), parse(Job, words))


def refused(words):
    with pytest.raises(ConfigError) as caught:
        resumed(words)
    assert {problem.code for problem in caught.value.problems} == {"fixed-field"}
    return caught.value


@pytest.mark.parametrize("format", ["yaml", "json", "toml"])
def test_free_fields_are_left_out_and_the_others_returned(format):
    assert resumed("--workers 8 --dropout 0.5", format) == []
    assert str(resumed("--steps 200 --lr 0.5", format)) == "optimizer.lr: 0.1 -> 0.5\nsteps: 100 -> 200"


def test_every_fixed_field_is_named_with_both_places():
    assert str(refused("--width 8 --inner 256 --beta 0.5")).splitlines() == [
        "--width: model.width: is 8, but the saved run (saved.yaml:2) had 64; it cannot change when a run is resumed",
        "--beta: optimizer.beta: is 0.5, but the saved run (saved.yaml:10) had 0.9; "
        "it cannot change when a run is resumed",
    ]


@pytest.mark.parametrize(
    ("words", "paths"),
    [
        ("--width 8", ["model.width", "model.inner"]),
        ("--options.stride 2", ["model.options.stride"]),
        ("--options {}", ["model.options.window"]),
        ("--optimizer sgd", ["optimizer.type"]),
    ],
)
def test_what_counts_as_a_change(words, paths):
    assert [problem.path for problem in refused(words).problems] == paths


def test_a_secret_is_masked():
    assert "hf_abcdef" not in str(refused("--hub_token hf_abcdef"))


def test_added_removed_and_renamed_fields():
    write("saved.yaml", "gone: {a: 1}\nold_name: 3\nretired: true\nsize: large\nmodel: {width: 64, depth: 2}")
    fields = [("needed", int), ("name", int, field(1, renamed_from="old_name")), ("size", int, 1), ("new", int, 5)]
    fields += [("quiet", int, field(0, resume="free")), ("model", Model, field(default_factory=Model, resume="fixed"))]
    today = make_dataclass("Job", fields, namespace={"retired_keys": ["retired"]})
    assert [row[:3] for row in check_resume("saved.yaml", today(7, 3))] == [
        ("needed", MISSING, 7),
        ("size", "large", 1),
        ("new", MISSING, 5),
        ("model.inner", MISSING, 256),
        ("model.options", MISSING, {"window": 8}),
        ("model.depth", 2, MISSING),
        ("retired", True, MISSING),
        ("gone", {"a": 1}, MISSING),
    ]


def test_a_new_fixed_field_has_to_keep_its_default():
    cls, file = holding(int, 5, resume="fixed"), write("saved.yaml", "{}")
    assert str(check_resume(file, cls())) == "x: (absent) -> 5"
    with pytest.raises(ConfigError, match="x: is 6, but the saved run had nothing"):
        check_resume(file, cls(6))


def test_a_changed_default_is_a_change():
    file = write("saved.yaml", dump(holding(dict[str, int], {"a": 1})()))
    with pytest.raises(ConfigError, match="x.b: is 2"):
        check_resume(file, holding(dict[str, int], {"a": 1, "b": 2}, resume="fixed")())


def test_lists_of_sections_and_partials():
    def decay(step, rate=0.5, hook=print):
        return step * rate

    cls = make_dataclass("Job", [("stages", list[Adam], field([Adam()])), ("decay", Partial[decay], field(decay))])
    file = write("saved.yaml", dump(load(cls)))
    assert (
        str(check_resume(file, parse(cls, "--stages.0.lr 1 --rate 2")))
        == "stages.0.lr: 0.1 -> 1.0\ndecay.rate: 0.5 -> 2.0"
    )
    with pytest.raises(ConfigError, match="stages.0.beta"):
        check_resume(file, parse(cls, "--stages.0.beta 0"))


def test_a_file_that_cannot_be_read_and_a_wrong_mark():
    with pytest.raises(ConfigError, match="base.yaml: no such file"):
        check_resume("base.yaml", Job())
    with pytest.raises(ConfigError, match="saved.yaml:"):
        check_resume(write("saved.yaml", "steps: ["), Job())
    with pytest.raises(ValueError, match='resume is "fixed" or "free"'):
        field(1, resume="frozen")
