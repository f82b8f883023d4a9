import os
from pathlib import Path

import pytest

from helpers import output, refusal, spawn, write

BASE = ["sweep", "--config", "base.yaml", "--output", "out"]


def test_each_file_is_what_the_flags_give():
    assert (
        output(*BASE, "--vary", "model.layers=2,4", "--vary", "precision=float32") == "2 of 2 configs written to out\n"
    )
    text = Path("out/model.layers=4,precision=float32.yaml").read_text()
    assert text == output("--config", "base.yaml", "--layers", "4", "--precision", "float32")


def test_zip_and_lists():
    output(
        *BASE, "--zip", "--vary", "seed=1,2", "--vary", "available_memory_proportion=[0.1,0.2],0.3", "--format", "json"
    )
    first, second = sorted(os.listdir("out"))
    assert second == "seed=2,available_memory_proportion=0.3.json"
    assert output("--config", f"out/{first}", "--get", "execution.available_memory_proportion") == "[0.1, 0.2]\n"


def test_gin():
    output(
        "sweep",
        "--config",
        "t5x.gin",
        "--vary",
        "gin.network.T5Config.dtype='a,b','c'",
        "--output",
        "out",
        "--format",
        "gin",
    )
    assert [output("--config", path, "--get", "network.T5Config.dtype") for path in sorted(Path("out").iterdir())] == [
        "a,b\n",
        "c\n",
    ]


def test_reasons_are_grouped():
    lines = output(*BASE, "--vary", "layers=2,x", "--vary", "seed=" + ",".join(map(str, range(12)))).splitlines()
    assert lines[:2] == ['--layers: model.layers: "x" is not a whole number', "    layers=x,seed=0"]
    assert lines[-2:] == ["    and 2 more", "12 of 24 configs written to out; 12 left out as invalid"]


def test_a_different_file_is_never_overwritten():
    output(*BASE, "--vary", "seed=1,2")
    output(*BASE, "--vary", "seed=1,2")
    write("out/seed=1.yaml", "mine")
    assert "was kept:\n    seed=1.yaml\n2 of 3 configs" in refusal(*BASE, "--vary", "seed=1,2,3")
    assert Path("out/seed=1.yaml").read_text() == "mine"
    assert len(os.listdir("out")) == 3


def test_values_stay_text_in_names():
    write("job.py", "import dataclasses\n@dataclasses.dataclass\nclass Job:\n    name: str = ''")
    names = ["../up", "a/b", "a%2Fb", "$(touch ran)", "it's", "two\nlines", "é", "x" * 300, "x" * 301]
    assert spawn("sweep", "--schema", "job.py:Job", "--vary", "name=" + ",".join(names), "--output", "out").status == 0
    assert len(os.listdir("out")) == len(names)
    assert "name=%24%28touch%20ran%29.yaml" in os.listdir("out")
    assert set(os.listdir()) <= {"job.py", "out", "__pycache__"}


def test_refusals_write_nothing():
    assert refusal(*BASE, "--vary", "lyers=1") == "--lyers: unknown flag; did you mean --model.layers?"
    assert refusal(*BASE, "--vary", "layers=1,") == '--vary: "layers=1," is not FIELD=A,B,C with no value empty'
    assert refusal(*BASE, "--vary", "layers=1", "--vary", "model.layers=2") == "--vary: model.layers is varied twice"
    assert "layers has 1, seed has 2" in refusal(*BASE, "--zip", "--vary", "layers=1", "--vary", "seed=1,2")
    assert refusal(*BASE, "--vary", "layers=0").endswith("0 of 1 config written to out; 1 left out as invalid")
    assert (
        refusal(*BASE, "--config", write("a.yaml", "modle: 1"), "--vary", "layers=1")
        == "a.yaml:1: modle: unknown key; did you mean model?"
    )
    assert os.listdir() == ["a.yaml"]


@pytest.mark.parametrize("axis", ["seed=a(,b", "seed=1),2", "seed=[1,2"])
def test_a_bracket_without_its_partner_is_refused(axis):
    assert "a bracket without its partner" in refusal("sweep", "--vary", axis, "--output", "g")


def test_a_repeated_point_counts_once():
    arguments = ["--vary", "seed=1,1", "--vary", "layers=2,2", "--zip", "--output", "g"]
    assert output("sweep", *arguments) == "1 of 1 config written to g\n"
