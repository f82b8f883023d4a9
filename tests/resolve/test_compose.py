"""`extends`, environment variables, references and old key names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from helpers import ROOT, from_yaml, holding, output, problems, refusal, run, write
from runcard import dump, field, load, parse


@dataclass
class Data:
    retired_keys = {"shuffle": "data is always shuffled"}

    path: Path = Path("data/${name}")
    split: str = "train"
    workers: int = field(1, renamed_from=["threads", "loader.workers"])


@dataclass
class Run:
    moved_keys = {"split": "train.split"}

    name: str = "run"
    width: int = 8
    inner: int | None = None
    sizes: list[int] = field([1, 2])
    train: Data = field(default_factory=Data)
    test: Data | None = None
    extra: Any = None

    def __post_init__(self):
        self.inner = self.inner or 4 * self.width


def test_extends_is_relative_and_deep():
    write("common/base.yaml", "width: 1\nname: base\ntrain: {split: a, workers: 2}")
    write("common/wide.yaml", "extends: base.yaml\nwidth: 2")
    write("common/named.yaml", "extends: base.yaml\nname: named")
    write("runs/a.yaml", "train: {split: b}\nextends: [../common/wide.yaml, ../common/named.yaml]")
    run = load(Run, "runs/a.yaml")
    assert (run.width, run.name, run.train.split, run.train.workers) == (2, "named", "b", 2)


def test_extends_problems_point_at_the_written_line():
    write("sub/b.yaml", "width: x\nextends:\n- ../a.yaml\n- c.yml")
    write("sub/c.yaml", "")
    assert problems(Run, "extends: sub/b.yaml").splitlines() == [
        'sub/b.yaml:1: width: "x" is not a whole number',
        "sub/b.yaml:3: extends: the files form a cycle: a.yaml -> sub/b.yaml -> a.yaml",
        "sub/b.yaml:4: extends: c.yml: no such file; did you mean c.yaml?",
    ]


@pytest.mark.parametrize(
    ("base", "key"), [("base.yaml", "execution.data_parallel"), ("nanotron.yaml", "parallelism.dp")]
)
def test_composition_in_the_systems(base, key, monkeypatch):
    write("a.yaml", f"extends: {ROOT}/configs/{base}\n{key}: ${{env:REPLICAS,3}}")
    assert output("--config", "a.yaml", "--get", key) == "3\n"
    monkeypatch.setenv("RUNCARD_" + key.upper().replace(".", "__"), "5")
    assert output("--config", "a.yaml", "--get", key) == "5\n"
    assert output(f"--{key}", "7", "--config", "a.yaml", "--get", key) == "7\n"


def test_a_library_reads_variables_only_when_asked(monkeypatch):
    monkeypatch.setenv("APP_TRAIN__WORKERS", "1e1")
    monkeypatch.setenv("APP_SIZES", "3 4")
    monkeypatch.setenv("RUNCARD_WIDTH", "1")
    assert parse(Run, []) == load(Run)
    assert (
        parse(Run, [], env_prefix="APP")
        == load(Run, env_prefix="APP_")
        == load(Run, overrides={"train.workers": 10, "sizes": [3, 4]})
    )


def test_variable_problems(monkeypatch):
    monkeypatch.setenv("RUNCARD_MODEL_LAYERS", "2")
    warning = (
        "warning: RUNCARD_MODEL_LAYERS: no field has this name, so it is ignored; did you mean RUNCARD_MODEL__LAYERS?\n"
    )
    assert run("--get", "model.layers") == (0, "36\n", warning)
    monkeypatch.setenv("RUNCARD_MODEL__SEED", "x")
    assert refusal("--changed") == warning + 'RUNCARD_MODEL__SEED: model.seed: "x" is not a whole number'
    base = ROOT / "configs/base.yaml"
    assert run("check", base).err == run("diff", base, base).err == ""


def test_references_resolve_after_merging_and_before_post_init():
    run = from_yaml(Run, "name: w${width}\nwidth: 1\nextra: ['${width}', '${inner}', '${sizes.1}']", "width: 1e3")
    assert (run.name, run.train.path, run.extra, run.inner) == ("w1000", Path("data/w1000"), [1000, None, 2], 4000)
    assert parse(Run, ["--sizes", "[${width}, 2]", "--inner", "${sizes.0}"]).inner == 8


def test_a_referred_section_is_a_copy_that_can_be_overridden():
    run = from_yaml(Run, "train: {workers: 3}\ntest: ${train}\nextra: ${test.split}", overrides={"test.split": "test"})
    assert (run.train.split, run.test.split, run.test.workers, run.extra) == ("train", "test", 3, "test")


def test_variables_in_references(monkeypatch):
    monkeypatch.setenv("SIZES", "5,6")
    monkeypatch.setenv("NAME", "${width}")
    run = from_yaml(Run, "sizes: ${env:SIZES}\nname: ${env:NAME}\ninner: ${env:UNSET_HERE,${width}}")
    assert (run.sizes, run.name, run.inner) == ([5, 6], "${width}", 8)
    assert from_yaml(Run, dump(run)) == run


@pytest.mark.parametrize("text", ["${SCRATCH}/x", "%date", "$HOME", "${A:-b}", "${", "a$$b"])
def test_text_for_other_programs_survives(text):
    run = from_yaml(Run, f"name: '{text}'")
    assert run.name == text
    assert text in dump(run).splitlines()[0]


def test_escape_and_doubt():
    assert from_yaml(Run, "name: $${width}").name == "${width}"
    with pytest.warns(
        UserWarning, match=r"a.yaml:1: extra: \$\{widht\} names no field, and stays as text; did you mean"
    ):
        from_yaml(Run, "extra: ${widht}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("width: ${train.workrs}", "a.yaml:1: width: ${train.workrs} names no field; did you mean ${train.workers}?"),
        ("width: ${test.workers}", "a.yaml:1: width: ${test.workers} leads through test, which is null"),
        ("width: ${name}", 'a.yaml:1: width: "run" is not a whole number'),
        ("width: x\ninner: ${width}", 'a.yaml:1: width: "x" is not a whole number'),
        ("extra: a${sizes}", "a.yaml:1: extra: ${sizes} is not a single value, so it cannot be part of a text"),
        (
            "name: ${env:UNSET_HERE}",
            "a.yaml:1: name: the variable UNSET_HERE is not set; set it, or write ${env:UNSET_HERE,DEFAULT}",
        ),
        (
            "width: ${inner}\ninner: ${width}",
            "a.yaml:2: inner: the references form a cycle: width (a.yaml:1) -> inner (a.yaml:2) -> width",
        ),
        ("extra: ['${extra}']", "a.yaml:1: extra.0: the references form a cycle: extra.0 (a.yaml:1) -> extra"),
    ],
)
def test_reference_problems(text, message):
    assert problems(Run, text) == message


def test_old_names_load_and_dump_in_todays_form():
    with pytest.warns(UserWarning) as caught:
        run = from_yaml(Run, "split: old\ntrain:\n  threads: 4\n  shuffle: true\ntest: {loader: {workers: 5}}")
    assert [str(warning.message) for warning in caught] == [
        "a.yaml:1: split: is now train.split",
        "a.yaml:3: train.threads: is now train.workers",
        "a.yaml:4: train.shuffle: is no longer used, and is ignored; data is always shuffled",
        "a.yaml:5: test.loader.workers: is now test.workers",
    ]
    assert (run.train.split, run.train.workers, run.test.workers) == ("old", 4, 5)
    assert from_yaml(Run, dump(run)) == run


def test_old_names_in_flags_and_beside_new_ones(capsys):
    assert parse(Run, ["--train.threads", "2"]).train.workers == 2
    assert capsys.readouterr().err == "warning: --train.threads: is now train.workers\n"
    assert problems(Run, "train:\n  threads: 1\n  workers: 2") == (
        "a.yaml:2: train.threads: is the old name of train.workers, which is also set at a.yaml:3; keep one"
    )


def test_a_variables_text_is_not_expanded_again_inside_a_list(monkeypatch):
    monkeypatch.setenv("NAMES", "['${x}', {a: '${x}'}]")
    assert from_yaml(holding(list[Any], []), "x: ${env:NAMES}").x == ["${x}", {"a": "${x}"}]
