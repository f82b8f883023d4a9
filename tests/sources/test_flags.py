import argparse
import sys
from dataclasses import dataclass

import pytest

from helpers import captured, flag_problems, write
from runcard import field, load, parse, parse_known


@dataclass
class Part:
    """One part, at 100% of its size.

    Args:
        depth: From the Args block.
    """

    steps: int = 1
    """From the docstring, 5% of it."""
    # From the comment above.
    name: str = "a"
    use_cache: bool = False  # From the comment beside.  # noqa: RUF100
    depth: int = 0
    sizes: list[float] = field([], help="From field().")


@dataclass
class Other:
    steps: int = 2


@dataclass
class Job:
    """A job."""

    depth: int = field(0, alias="-d", ge=0)
    train: Part = field(default_factory=Part)
    test: Other = field(default_factory=Other)


@pytest.mark.parametrize(
    ("argv", "changes"),
    [
        ("--train.steps 5", {"train.steps": 5}),
        ("--train.steps=5 --train.steps 6", {"train.steps": 6}),
        ("--depth 3", {"depth": 3}),
        ("--use-cache -d 3", {"depth": 3, "train.use_cache": True}),
        ("--use_cache --no-train.use-cache", {}),
        ("--use_cache --train.no_use_cache", {}),
        ("--use_cache false", {}),
        ("--sizes -1e-3 -2 --name x", {"train.sizes": [-0.001, -2], "train.name": "x"}),
        ("--sizes [1, 2]", {"train.sizes": [1, 2]}),
        ("--sizes 1, 2", {"train.sizes": [1, 2]}),
        ("--sizes 1 2 --sizes.1 3", {"train.sizes": [1, 3]}),
        ("--local-rank 1 --local_rank=1", {}),
    ],
)
def test_spellings(argv, changes):
    assert parse(Job, argv.split()) == load(Job, overrides=changes)


@pytest.mark.parametrize(
    "text", ["", "null", "[a]", "a: b # c", "'q'", "-O2", "-", "a,b", " x ", "a=b", "--a b", "@file", "%s"]
)
def test_text_is_literal(text):
    assert parse(Job, ["--name", text]).train.name == parse(Job, [f"--name={text}"]).train.name == text


def test_two_hyphens_as_text():
    assert parse(Job, ["--name=--"]).train.name == "--"


def test_every_bad_flag_is_reported():
    argv = "--steps 1 --dept 2 --train.nmae x --use_cache flase --sizes --name a b train.depth=1 c.yaml --confg x"
    assert flag_problems(Job, *argv.split()).splitlines() == [
        "b: unexpected argument",
        "train.depth=1: unexpected argument; did you mean --train.depth=1?",
        "c.yaml: unexpected argument; did you mean --config c.yaml?",
        "--steps: is ambiguous; use one of --train.steps, --test.steps",
        "--dept: unknown flag; did you mean --depth?",
        "--train.nmae: unknown flag; did you mean --train.name?",
        "--sizes: needs a value (list[float]); write [] for an empty list",
        "--confg: unknown flag; did you mean --config?",
        '--use_cache: train.use_cache: "flase" is not true or false',
    ]


def test_only_parse_reads_sys_argv(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py", "--depth", "4"])
    assert (parse(Job).depth, parse(Job, []).depth, load(Job).depth) == (4, 0, 0)


def application():
    parser = argparse.ArgumentParser("app")
    parser.add_argument("data")
    parser.add_argument("--name")
    parser.add_argument("-v", action="count")
    return parser


def test_an_applications_options_win():
    parser = application()
    job, args = parse_known(Job, ["--name", "n", "-vv", "--use_cache", "corpus", "--train.name", "m"], parser=parser)
    assert (job.train.name, job.train.use_cache) == ("m", True)
    assert vars(args) == {"data": "corpus", "name": "n", "v": 2}
    assert parser.format_help() == application().format_help()
    assert captured(parse_known, Job, ["c", "--zzz"], parser=parser) == (2, "", "--zzz: unknown flag\n")


def test_help():
    write("a.yaml", "train:\n  steps: 7")
    status, out, _ = captured(parse, Job, ["--config", "a.yaml", "--help"])
    assert status == 0
    assert out[out.index("fields:") : out.index("\noptions:")] == (
        "fields:\n"
        "  --depth, -d int >= 0  (default: 0)\n\n"
        "train: One part, at 100% of its size.\n"
        "  --train.steps int  From the docstring, 5% of it. (7, from a.yaml:2)\n"
        "  --train.name str  From the comment above. (default: a)\n"
        "  --train.use_cache [bool]  From the comment beside. (default: false)\n"
        "  --train.depth int  From the Args block. (default: 0)\n"
        "  --train.sizes list[float]  From field(). (default: [])\n\n"
        "test:\n  --test.steps int  (default: 2)\n"
    )


def test_help_beside_an_application():
    out = captured(parse_known, Job, ["-h"], parser=application()).out
    assert out.startswith("usage: app [-h] [--name NAME] [-v] data")
    assert "--train.steps int" in out


def test_help_without_source():
    scope = {"__name__": "__main__"}
    exec("import dataclasses\n@dataclasses.dataclass\nclass Typed:\n    size: int = 3\n    'Lost.'", scope)
    assert "\n  --size int  (default: 3)\n" in captured(parse, scope["Typed"], ["-h"]).out
