"""A framework with a key table, a rule and a command of its own, from outside the package."""

import json
import re

import pytest

from helpers import ROOT, spawn, write


@pytest.fixture(autouse=True)
def framework():
    """The manual's example."""
    page = (ROOT / "docs/architecture.md").read_text()
    write("own/oven.py", re.search(r"# oven\.py\n(.*?)```", page, re.DOTALL)[1])
    rows = [
        "oven\t1.0 1.1",
        "[Root]\trefuses\twords",
        "trays\tint(ge=1)\t1",
        "loaves\tint\t4",
        "steam\tbool\tFalse\t\t1.1",
    ]
    write("own/oven.keys", "\n".join(rows))
    write("pyproject.toml", '[tool.runcard]\nsystems = ["own/oven.py"]')
    write("bread.yaml", "trays: 2\nloaves: 6\n")


def checked(*words):
    (file,) = json.loads(spawn("check", *words, "--format", "json").out)["files"]
    return file["system"], [(problem["rule"], problem["file"], problem["line"]) for problem in file["problems"]]


def test_its_file_is_recognised_and_has_its_keys():
    write("bread.yaml", "trays: 2\nloaves: 6\nsteam: true\nlaoves: 1\n")
    assert checked("bread.yaml", "--release", "oven=1.0") == (
        "oven",
        [("other-release", "bread.yaml", 3), ("unknown-key", "bread.yaml", 4)],
    )


def test_its_command_is_followed_and_its_rule_has_an_id():
    write("job.sh", "nohup oven bake bread.yaml \\\n  --trays 4\n")
    assert checked("job.sh") == ("oven", [("oven/trays-divide-loaves", "job.sh", 2)])
    assert checked("job.sh", "--ignore", "oven/trays-divide-loaves") == ("oven", [])
    assert "Follows: oven/bake.py: fill_trays" in spawn("rules", "oven/trays-divide-loaves").out
