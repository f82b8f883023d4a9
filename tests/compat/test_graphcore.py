"""Graphcore's entry points, against what its own module gives."""

import builtins
import io
import json
import os
import sys
from dataclasses import dataclass
from typing import Optional, Tuple

import pytest
import yaml

from helpers import ROOT, SHARED, captured, flat, needs_shared, output, python, spawn, write
from runcard import ConfigError
from runcard.simple_parsing_tools import Choice, Config, flag, parse_args_with_config_file, parse_args_with_presets

DATA = SHARED / "data/graphcore"


@dataclass
class Inner(Config):
    heads: int = 4
    steps: int = 1
    on: bool = True
    rounding: bool = flag(True)
    names: Tuple[str, ...] = ("a",)
    label: Optional[str] = "x"
    scale: float = 1
    unset: int = None


@dataclass
class App(Config):
    steps: int = 3
    inner: Inner = Inner(heads=8)

    def validate(self):
        raise AssertionError("left to the caller")


def preset(*argv, **options):
    write("p.yml", "r:\n  plain: {steps: 2}\n  old: {inner: {gone: 1, label: None, 'on': false}}")
    return parse_args_with_presets(App, "p.yml", "r", "plain", CLI_args=list(argv), **options)


@pytest.mark.parametrize(
    ("argv", "changes"),
    [
        ("", {}),
        ("--hea 2", {"heads": 2}),
        ("--on", {"on": False}),
        ("--rounding", {}),
        ("--label", {"label": None}),
        ("--label None", {"label": "None"}),
        ("--names a,b", {"names": ("a,b",)}),
        ("--names", {"names": ()}),
        ("--inner.st=5", {"steps": 5}),
    ],
)
def test_flags(argv, changes):
    config, namespace = preset(*argv.split())
    assert repr(config) == repr(App(2, Inner(**{"heads": 8, **changes})))
    assert vars(namespace) == {"config": "plain", "app": config}


def test_a_preset_with_an_unknown_key(capsys):
    assert preset("--conf", "old", "--on")[0] == App(3, Inner(label="None"))
    assert capsys.readouterr().err.startswith("warning: p.yml:3: inner.gone: unknown key")


def test_custom_arguments_and_help():
    def custom(parser):
        parser.add_argument("--heads", type=int, help="Mine.")

    config, namespace = preset("--heads", "1", custom_args=custom)
    assert (config.inner.heads, namespace.heads) == (8, 1)
    out = captured(preset, "-h", custom_args=custom).out
    assert all(text in out for text in ("Mine.", "--config {plain,old}", "(2, from p.yml:2)"))


def test_refusals_and_notebooks(monkeypatch):
    assert captured(preset, "--config", "x") == (2, "", 'p.yml: there is no preset "x"; pick one of: plain, old\n')
    assert captured(preset, "-f", "kernel.json").status == 2
    monkeypatch.setattr(builtins, "get_ipython", object, raising=False)
    assert preset("-f", "kernel.json", "--f=kernel.json", "--steps", "9")[0].steps == 9


def test_config_file(monkeypatch):
    write("a.yml", "steps: 5")
    monkeypatch.setattr(sys, "argv", ["app.py", "--steps", "6"])
    assert parse_args_with_config_file(App, ["--config", "a.yml"]).steps == 5
    assert parse_args_with_config_file(App, "--config", "a.yml").steps == 5
    assert parse_args_with_config_file(App).steps == 6


def test_one_copy_under_both_names():
    check = "import utils.simple_parsing_tools as t, runcard; assert issubclass(t.Config, runcard.Config)\n"
    assert python("-c", check, cwd=ROOT) == (0, "", "")
    schema = write(
        "job.py",
        check + "import dataclasses\n@dataclasses.dataclass\nclass Job(t.Config):\n    on: bool = t.flag(False)",
    )
    assert spawn("--schema", f"{schema}:Job", "--on") == (0, "'on': true\n", "")
    assert spawn("--schema", f"{os.path.abspath(schema)}:Job", "--get", "on", cwd=ROOT) == (0, "false\n", "")


class Precision(Choice):
    float32 = object()
    float16 = object()


def schema_like(name, defaults):
    """A Graphcore-style schema with an application's recorded defaults."""
    special = {
        "precision": Precision,
        "available_memory_proportion": Tuple[float, ...],
        "load": Optional[str],
        "save": Optional[str],
    }
    special |= {"rotary_dim": Optional[int], "attention_tensor_parallel": Optional[int]}
    body = {"__annotations__": {}}
    for key, value in defaults.items():
        if isinstance(value, dict):
            value = schema_like(key, value)()
        body["__annotations__"][key] = special.get(key, type(value))
        body[key] = (
            Precision[value]
            if key == "precision"
            else flag(value)
            if key in ("code_load", "stochastic_rounding")
            else value
        )
    return dataclass(type(name, (Config,), body))


def recorded(name):
    return json.loads((DATA / name).read_text())


def through_presets(file, name, argv=()):
    schema = schema_like("App", recorded(file.split("/")[0] + "/defaults.expected.json")["config"])
    return yaml.safe_load(parse_args_with_presets(schema, DATA / file, "release", name, CLI_args=argv)[0].dumps_yaml())


@needs_shared
@pytest.mark.parametrize("file", ["dolly/inference", "gpt_j/inference", "gpt_j/finetuning"])
def test_recorded_presets(file):
    for name, result in recorded(f"{file}.expected.json")["release"].items():
        assert through_presets(f"{file}.yml", name) == result["config"]


@needs_shared
def test_recorded_command_lines():
    accepted = [case for case in recorded("cli.expected.json") if "changed" in case]
    assert accepted
    for case in accepted:
        expected = flat(through_presets(case["file"], case["preset"])) | case["changed"]
        assert flat(through_presets(case["file"], case["preset"], case["argv"])) == expected


@needs_shared
def test_dolly_presets_through_the_command():
    for name, result in recorded("dolly/inference.expected.json")["release"].items():
        arguments = ["--config", DATA / "dolly/inference.yml", "--preset", name]
        assert flat(result["config"]).items() <= flat(yaml.safe_load(output(*arguments))).items()
        assert output(*arguments, "--get", "ipus") == f"{result['ipus']}\n"


@needs_shared
def test_the_dolly_program_runs_unchanged():
    write("popxl.py", "class dtype: pass\nfloat32, float16 = dtype(), dtype()")
    status, out, err = python(SHARED / "seeds/dolly.txt", env={**os.environ, "PYTHONPATH": f"{ROOT}{os.pathsep}."})
    assert (status, err) == (0, "")
    assert yaml.safe_load(out) == recorded("dolly/defaults.expected.json")["config"]


@dataclass
class Logged(Config):
    inner: Inner = None
    steps: int = 1

    def validate(self):
        raise AssertionError("the program calls this when it likes")


def test_config_has_the_methods_of_serializable():
    config = Logged(Inner(), 2)
    for name in ("dump_yaml", "dump_json", "dump"):
        stream = io.StringIO()
        getattr(config, name)(stream)
        assert yaml.safe_load(stream.getvalue()) == config.to_dict()
        assert Logged.load(io.StringIO(stream.getvalue())) == config
    assert Logged.loads_json(config.dumps_json(indent=1)) == Logged.loads(config.dumps()) == config
    assert Logged.loads_yaml(config.dumps_yaml(sort_keys=True)) == config
    config.save_json("a.txt")
    config.save_yaml("b.txt", save_dc_types=True)
    assert Logged.load_json("a.txt", load_fn=json.load) == Logged.load_yaml("b.txt") == config
    assert config.to_dict(save_dc_types=True)["inner"]["_type_"] == f"{__name__}.Inner"


def test_a_config_that_a_program_has_changed_can_still_be_logged():
    config = Logged(steps=object)
    assert config.dumps_yaml() == "inner: null\nsteps: builtins.object\n"


def test_loading_is_as_lenient_as_the_originals():
    assert captured(Logged.from_dict, {"steps": 2, "other": 1}, drop_extra_fields=True) == (
        Logged(steps=2),
        "",
        "warning: from_dict: other: unknown key\n",
    )
    assert captured(Logged.load, write("a.yaml", "other: 1"), False).status == Logged()
    with pytest.raises(ConfigError, match="unknown key"):
        Logged.load("a.yaml", allow_unknown=False)


def test_a_required_field_may_have_the_name_of_a_method():
    @dataclass
    class Debug(Config):
        dump: bool

    with pytest.raises(TypeError, match="dump"):
        Debug()
