"""Checking runs nothing but the Python that a user names, and that only where it is needed and allowed."""

import json
import os
from pathlib import Path

import pytest

import runcard
from helpers import refusal, run, spawn, write

LEAVES_A_MARK = "import pathlib\npathlib.Path(__file__).with_name('ran').touch()\n"
SCHEMA = LEAVES_A_MARK + "import dataclasses\n@dataclasses.dataclass\nclass Job:\n    size: int = 1\n"


@pytest.fixture(autouse=True)
def project():
    write("project/x.py", SCHEMA)
    write("project/runs/a.yaml", "model: {layers: 2}")
    write("project/runs/own.yaml", "size: 2\nflavour: 3\ncolour: 4\n")
    os.chdir("project")
    write("pyproject.toml", '[tool.runcard]\nsystems = ["x.py"]\nignore = ["my-own-code"]\n')


def has_run():
    return any(Path.cwd().parent.rglob("ran"))


@pytest.mark.parametrize("words", [["--version"], ["--help"], ["check", "runs/a.yaml", "--schema", "llm"]])
def test_a_command_that_needs_no_system_of_the_projects_imports_none(words):
    if words != ["--version"]:
        write("pyproject.toml", '[tool.runcard]\nsystems = ["x.py"]\n')
    assert run(*words).status == 0
    assert not has_run()


@pytest.mark.parametrize("words", [["check", "runs/a.yaml"], ["runs/a.yaml"], ["rules", "usage"]])
def test_a_command_that_needs_them_imports_them(words):
    write("pyproject.toml", '[tool.runcard]\nsystems = ["x.py"]\n')
    assert spawn(*words).status == 0
    assert has_run()


@pytest.mark.parametrize("how", ["--no-code is given", "RUNCARD_NO_CODE is set"])
def test_no_code(how, monkeypatch):
    options = ["--no-code"]
    if how.startswith("RUNCARD"):
        options = []
        monkeypatch.setenv("RUNCARD_NO_CODE", "1")
    status, out, _ = run("check", "runs", *options, "--format", "json")
    reason = f"the project's own systems were not imported: {how}"
    files = json.loads(out)["files"]
    assert status == 0
    assert [(file["coverage"], file["not_checked"]) for file in files] == [("partial", [reason]), ("none", [reason])]
    assert run("runs/a.yaml", *options, "--get", "model.layers") == (0, "2\n", f"note: {reason}\n")
    for schema in ("x.py", "x:Job", "trainer,x.py", "toy"):
        assert refusal("--schema", schema, *options) == f"--schema: {schema} is not imported, since {how}"
    assert not has_run()


def test_a_glob_that_names_code_leaves_its_files_unchecked(monkeypatch):
    write("pyproject.toml", '[tool.runcard.schemas]\n"own.yaml" = "x.py:Job"\n"a.yaml" = "llm"\n')
    monkeypatch.setenv("RUNCARD_NO_CODE", "1")
    checked, unchecked = runcard.check("runs")["files"]
    assert (checked["coverage"], unchecked["coverage"]) == ("full", "none")
    assert unchecked["not_checked"] == [
        "its schema was not read: x.py:Job is not imported, since RUNCARD_NO_CODE is set"
    ]
    assert not has_run()
    monkeypatch.setenv("RUNCARD_NO_CODE", "0")
    assert spawn("check", "runs").status == 2 and has_run()


@pytest.mark.parametrize("writable", ["..", "../pyproject.toml"])
def test_nothing_is_imported_from_a_folder_above_that_anyone_can_write(writable):
    os.chdir("runs")
    os.chmod(writable, 0o777)
    status, _, err = run("check", "a.yaml")
    assert status == 0 and f"were not imported: anyone can write to {os.path.abspath(writable)}" in err
    assert not has_run()


def test_nothing_is_imported_from_a_folder_above_that_another_user_owns(monkeypatch):
    os.chdir("runs")
    monkeypatch.setattr(os, "geteuid", lambda: os.stat("..").st_uid + 1)
    assert "were not imported: another user owns" in run("check", "a.yaml").err
    assert not has_run()


@pytest.mark.parametrize(("folder", "mode"), [(".", 0o777), ("runs", 0o775)])
def test_the_working_folder_and_ones_own_above_it_are_trusted(folder, mode):
    write("pyproject.toml", '[tool.runcard]\nsystems = ["x.py"]\n')
    os.chmod(".", mode)
    os.chdir(folder)
    assert spawn("rules", "usage").status == 0 and has_run()


@pytest.mark.parametrize(("field", "value"), [("no_code: bool = False", "true"), ("code: bool = True", "false")])
def test_the_option_gives_way_to_a_field(field, value):
    Path("pyproject.toml").unlink()
    write("s.py", SCHEMA.replace("size: int = 1", field))
    name = field.partition(":")[0]
    assert spawn("--schema", "s.py:Job", "--no-code", "--runcard-no-code").status == 2 and not has_run()
    assert spawn("--schema", "s.py:Job", "--no-code", "--get", name).out == f"{value}\n"


def test_a_checked_program_is_neither_run_nor_imported():
    Path("pyproject.toml").unlink()
    write("train.py", LEAVES_A_MARK + "HfArgumentParser(())\n")
    write("job.sh", "touch ran $(touch ran)\npython train.py --save_steps 1 --logging_steps x\npython -m x --a 1\n")
    assert spawn("check", "job.sh").status == 2
    assert not has_run()
