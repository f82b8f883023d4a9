import copy
import json
from dataclasses import dataclass

from helpers import ROOT, from_yaml, output, refusal, run, write
from runcard import diff, explain, field, load


@dataclass
class Adam:
    lr: float = 0.001


@dataclass
class Lion:
    lr: float = 0.001


@dataclass(slots=True)
class Run:
    name: str = "a"
    width: int = 8
    inner: int | None = None
    sizes: list[int] = field([1, 2])
    optimizer: Adam | Lion = field(default_factory=Adam)
    warmup: Adam | None = None
    tags: dict[str, int] = field({})

    def __post_init__(self):
        self.inner = self.inner or 4 * self.width

    @property
    def total(self):
        return sum(self.sizes)


def test_explain_through_every_kind_of_layer(monkeypatch):
    write("p.yml", "release:\n  big:\n    extends: m/config.json\n    model: {layers: 4}")
    write("m/config.json", '{"model_type": "gpt2",\n"n_layer": 3}')
    monkeypatch.setenv("RUNCARD_MODEL__LAYERS", "5")
    arguments = [
        "explain",
        "model.layers",
        "--config",
        "base.yaml",
        "--config",
        "p.yml",
        "--preset",
        "big",
        "--layers",
        "6",
    ]
    assert output(*arguments) == (
        "model.layers: 6  (--layers)\n"
        "    overrides 5  (RUNCARD_MODEL__LAYERS)\n"
        "    overrides 4  (p.yml:4)\n"
        "    overrides 3  (m/config.json:2)\n"
        "    overrides 32  (base.yaml:3)\n"
        "    overrides 36  (default)\n"
    )
    (row,) = json.loads(output(*arguments, "--format", "json"))
    assert (row["path"], row["value"], row["origin"]) == ("model.layers", 6, "--layers")
    assert row["overrode"][1] == {"path": "model.layers", "value": 4, "origin": "p.yml:4"}


def test_explain_defaults_properties_and_typos():
    assert output("explain") == "Every value is its default.\n"
    assert output("explain", "model.seed") == "model.seed: 42  (default)\n"
    assert output("explain", "devices") == "devices: 1  (computed)\n"
    assert refusal("explain", "model.sed") == "model.sed: no such field or property; did you mean model.seed?"


def test_explain_nanotron_and_gin():
    assert output("explain", "data_stages.0.name", "--config", "nanotron.yaml", "--data_stages.0.name", "x") == (
        "data_stages.0.name: x  (--data_stages.0.name)\n    overrides web  (nanotron.yaml:52)\n"
    )
    write("base.gin", "A = (1, %B)\nB = 1")
    assert output("explain", "A", "--config", write("a.gin", "include 'base.gin'\nA = 2\nA = 3")) == (
        "A: 3  (a.gin:3)\n    overrides 2  (a.gin:2)\n    overrides '(1, %B)'  (base.gin:1)\n"
    )


def test_explain_in_a_program():
    first = "name: w${width}\nwarmup: {lr: 1}\noptimizer: lion\ntags: {a: 1}"
    config = from_yaml(Run, first, "warmup: null", overrides={"sizes.1": 5})
    config.tags["a"] = 2
    assert str(explain(config)).splitlines() == [
        "name: w8  (a.yaml:1, written as w${width})",
        "    overrides a  (default)",
        "inner: 32  (code)",
        "    overrides null  (default)",
        "sizes.1: 5  (overrides)",
        "optimizer: Lion  (a.yaml:3)",
        "warmup: null  (b.yaml:1)",
        "    overrides warmup.lr: 1  (a.yaml:2)",
        "tags.a: 2  (code)",
        "    overrides 1  (a.yaml:4)",
    ]
    assert {str(setting.origin) for setting in explain(copy.copy(config))} == {"code"}


def test_diff_is_by_meaning():
    write("a.yaml", "training: {optimizer: {learning_rate: 1e-4}}\nmodel: {layers: 36, precision: FLOAT16}")
    write("b.json", '{"training.optimizer.learning_rate": 0.0001}')
    assert run("diff", "a.yaml", "b.json") == (0, "", "")


def test_diff_shows_computed_values():
    write("a.yaml", f"extends: {ROOT}/configs/base.yaml\nexecution.data_parallel: 4")
    lines = "execution.data_parallel: 2 -> 4\ndevices: 8 -> 16  (computed)\nipus: 8 -> 16  (computed)\n"
    assert run("diff", "base.yaml", "a.yaml") == (1, lines, "")
    rows = json.loads(run("diff", "base.yaml", "a.yaml", "--format", "json").out)
    assert rows[1] == {"path": "devices", "a": 8, "b": 16, "computed": True}


def test_diff_of_overlays_presets_and_bad_files():
    write("a.yaml", "data_stages.0.name: x")
    write("b.yaml", "logging: null")
    assert run("diff", "a.yaml", "b.yaml", "--config", "nanotron.yaml").out.splitlines() == [
        "logging.log_level: info -> (absent)",
        "logging.log_level_replica: null -> (absent)",
        "logging.iteration_step_info_interval: 1 -> (absent)",
        "data_stages.0.name: x -> web",
    ]
    write("p.yml", "one: {model: {seed: 1}}\ntwo: {model: {seed: 2}}")
    assert run("diff", "p.yml", "p.yml", "--preset", "one", "--preset-b", "two").out == "model.seed: 1 -> 2\n"
    assert refusal("diff", "x.yml", "y.yml").count("no such file") == 2


def test_diff_in_a_program():
    saved = write("saved.yaml", "sizes: [1, 3]\noptimizer: lion\ntags: {a: 1}")
    assert not diff(load(Run), Run())
    assert str(diff(saved, Run())).splitlines() == [
        "sizes: [1, 3] -> [1, 2]",
        "optimizer.type: Lion -> Adam",
        "tags.a: 1 -> (absent)",
        "total: 4 -> 3  (computed)",
    ]
