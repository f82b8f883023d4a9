"""Config groups, in the library and in the commands."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

import runcard
from helpers import PRELUDE, captured, python, spawn, write
from runcard import ConfigError, dump, explain, field, load, parse

SOURCE = """
from dataclasses import dataclass, field
import runcard

@dataclass
class Adam:
    lr: float = 0.001

@dataclass
class SGD:
    lr: float = 0.1
    momentum: float = 0.0

@dataclass
class Model:
    layers: int = 1
    dropout: float = 0.0
    optimizer: Adam | SGD = field(default_factory=Adam)

@dataclass
class Job:
    name: str
    model: Model = field(default_factory=Model)
    mix: dict[str, float] = field(default_factory=lambda: {"web": 1.0})
    probe: Adam | None = None
"""


@dataclass
class Adam:
    lr: float = 0.001


@dataclass
class SGD:
    lr: float = 0.1
    momentum: float = 0.0


@dataclass
class Model:
    layers: int = 1
    dropout: float = 0.0
    optimizer: Adam | SGD = field(default_factory=Adam)


@dataclass
class Job:
    name: str
    model: Model = field(default_factory=Model)
    mix: dict[str, float] = field({"web": 1.0})
    probe: Adam | None = None


TREE = {
    "train": "name: usual\nmodel: small",
    "model/small": "layers: 2\ndropout: 0.1\noptimizer: sgd",
    "model/big": "layers: 24",
    "model/huge": "extends: big\ndropout: 0.3",
    "model/llama/7b": "layers: 32",
    "model/optimizer/sgd": "momentum: 0.9",
    "model/optimizer/fast": "type: Adam\nlr: 0.5",
    "mix/code": "code: 1.0",
    "mix/none": "",
    "probe/slow": "lr: 1e-6",
    "experiment/long": "name: long\nmodel: huge\nmodel.layers: 48",
}
OPTIONS = {"config_dir": "conf", "default_config": "train"}


@pytest.fixture(autouse=True)
def tree(in_empty_folder):
    for name, text in TREE.items():
        write(f"conf/{name}.yaml", text)


def parsed(words):
    config, _, err = captured(parse, Job, words, **OPTIONS)
    assert err == ""
    return config


def refused(words):
    status, _, err = captured(parse, Job, words, **OPTIONS)
    assert status == 2
    return err.rstrip("\n")


@pytest.mark.parametrize(
    ("words", "model"),
    [
        ("", Model(2, 0.1, SGD(0.1, 0.9))),
        ("--model big", Model(24)),
        ("--model.dropout 0.5 --model big", Model(24, 0.5)),
        ("--model huge", Model(24, 0.3)),
        ("--model llama/7b", Model(32)),
        ("--model model/big.yaml", Model(24, 0.1, SGD(0.1, 0.9))),
        ("--optimizer fast", Model(2, 0.1, Adam(0.5))),
        ("--optimizer adam", Model(2, 0.1, Adam())),
        ("--experiment long", Model(48, 0.3)),
        ("--config experiment/long", Model(48, 0.3)),
        ("--config experiment/long --model big", Model(24)),
        ("--dropout 0.5 --experiment long --model small", Model(48, 0.5, SGD(0.1, 0.9))),
    ],
)
def test_an_option_replaces_its_section_and_a_path_merges(words, model):
    assert parsed(words).model == model


def test_dicts_and_optional_sections():
    assert (parsed("--mix code").mix, parsed("--mix none").mix) == ({"code": 1.0}, {})
    assert parsed("--mix.books 2 --mix code").mix == {"code": 1.0, "books": 2.0}
    assert parsed("--probe slow").probe == Adam(1e-6)


def test_load_run_and_a_variable(monkeypatch):
    def layers(model: Model):
        return model.layers

    monkeypatch.setenv("SIZE", "huge")
    assert load(Job, overrides={"model": "big"}, **OPTIONS).model == Model(24)
    assert load(Job, write("a.yaml", "model: ${env:SIZE}"), **OPTIONS).model == Model(24, 0.3)
    assert runcard.run(layers, "--model big", config_dir=Path("conf")) == 24
    assert runcard.replace(parsed(""), {"model": "big"}).model == Model(24)


def test_typos_and_broken_files():
    assert refused("--model bgi") == '--model: "bgi" is not in conf/model/; did you mean big?'
    assert refused("--model ../train") == '--model: "../train" is not in conf/model/; it has big, huge, llama/7b, small'
    assert refused("--experiment lnog") == '--experiment: "lnog" is not in conf/experiment/; did you mean long?'
    assert refused("--experimnet long") == "--experimnet: unknown flag; did you mean --experiment?"
    write("conf/model/big.yaml", "layerz: 24")
    assert refused("--model big") == "conf/model/big.yaml:1: model.layerz: unknown key; did you mean model.layers?"
    write("conf/model/big.yaml", "extends: huge")
    assert "the files form a cycle" in refused("--model big")
    write("conf/experiment/long.yaml", "experiment: long")
    assert "names itself" in refused("--experiment long")
    with pytest.raises(ConfigError, match="config_dir: cnof: no such folder"):
        load(Job, config_dir="cnof")


def test_help_and_explain():
    text = " ".join(captured(parse, Job, "--model big --help", **OPTIONS).out.split())
    assert "--model {big,huge,llama/7b,small} (big, from --model)" in text
    assert "--model.optimizer {fast,sgd,Adam}" in text
    assert "--experiment {long}" in text
    assert str(explain(parsed("--model big"), "model.layers")).startswith("model.layers: 24  (conf/model/big.yaml:1)")


@pytest.mark.parametrize("words", ["--model big --mix code", "--optimizer fast --mix none", "--experiment long"])
@pytest.mark.parametrize("options", [{}, {"inputs": True}])
def test_a_dump_loads_over_the_default_config(words, options):
    config = parsed(words)
    assert parsed(["--config", write("saved.yaml", dump(config, **options))]) == config


MAIN = """
if __name__ == "__main__":
    from pathlib import Path
    print(runcard.parse(Job, config_dir="conf", default_config="train").model.layers)
"""


def test_the_folder_is_found_beside_the_program():
    write("train.py", PRELUDE + SOURCE + MAIN)
    os.mkdir("elsewhere")
    assert python("../train.py", "--model", "big", cwd="elsewhere") == (0, "24\n", "")


@pytest.mark.parametrize("main", [MAIN, ""])
def test_check_tries_each_file_in_its_place(main):
    write("train.py", SOURCE + main)
    assert spawn("check", "conf", "--schema", "train.py:Job").status == 0
    write("conf/model/optimizer/sgd.yaml", "momentum: high")
    write("conf/model/big.yaml", "layerz: 24")
    report = json.loads(spawn("check", "conf", "--schema", "train.py:Job", "--format", "json").out)
    found = {(one["file"], one["line"], *one["fields"]) for file in report["files"] for one in file["problems"]}
    assert found == {
        ("conf/model/big.yaml", 1, "model.layerz"),
        ("conf/model/optimizer/sgd.yaml", 1, "model.optimizer.momentum"),
    }


def test_a_folder_of_whole_configs_may_have_a_sections_name():
    write("runs/model/first.yaml", "name: first\nmodel: {layers: 3}")
    assert runcard.check("runs", schema=Job)["files"][0]["problems"] == []


def test_a_command_makes_the_programs_config():
    write("train.py", SOURCE + MAIN)
    assert spawn("--schema", "train.py", "--get", "model.layers").out == "2\n"
    write("schema.py", SOURCE)
    os.rename("conf", "settings")
    words = ["--schema", "schema.py", "--name", "a", "--model", "big", "--get", "layers"]
    assert spawn(*words, "--config-dir", "settings").out == "24\n"
