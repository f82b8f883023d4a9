"""Reading a program runs none of it, and no file makes the reading crash or go on without end."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

import runcard
from helpers import spawn, write

PARSER = "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('--steps')\n"
MARK = "open('ran', 'w')"
HOSTILE = {
    "syntax": "def (",
    "python 2": "print 'a'",
    "zero byte": "a = 1\0",
    "huge": "#" * 1_000_001,
    "deep brackets": "x = " + "[" * 5000 + "]" * 5000,
    "long sum": "x = " + "+".join(["1"] * 50_000),
    "long chain": "x = a" + ".b" * 900,
    "doubling text": "x = 'a'\n" + "x = x + x\n" * 200,
    "doubling list": "x = [1]\n" + "x = [x, x]\n" * 200 + "y = x == x\nstr(x)",
    "doubling spread": "x = [1]\n" + "x = [*x, *x]\n" * 200,
    "squaring": "x = 9\n" + "x = x * x\n" * 200 + "y = 9 ** 9 ** 9",
    "wide format": "x = '%9999999999d' % 1\ny = '{:9999999999}'.format(1)\nz = f'{1:9999999999}'",
    "long range": "for i in range(10 ** 12):\n    pass\nfor i in range(99999999999):\n    pass",
    "nested loops": "r = range(999)\nfor a in r:\n for b in r:\n  for c in r:\n   pass",
    "endless loop": "while True:\n    pass",
    "recursion": "def f(x):\n    return f(x) + f(x)\nf(1)",
    "own base": "class A(A):\n    x: 'A' = A\nA()",
    "list in itself": "x = [1]\nx.append(x)\ny = x == x\nf(x)",
    "own import": "from train import *\nimport train\ntrain.a.b(c)",
    "relative import": "from ........ import x\nx()",
}


def check(program):
    write("train.py", program)
    write("job.sh", "python train.py --stpes 1")
    return runcard.check("job.sh")["files"][0]


@pytest.mark.parametrize("name", HOSTILE)
def test_a_file_that_cannot_be_read_gets_a_note(name):
    file = check(HOSTILE[name])
    assert (file["passed"], file["coverage"], file["problems"]) == (True, "none", [])
    assert "train.py" in file["not_checked"][0]


def test_a_pipe_is_not_opened():
    os.mkfifo("helper.py")
    file = check(PARSER + "import helper\nhelper.add(parser)\nparser.parse_args()")
    assert (file["passed"], file["coverage"]) == (True, "partial")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_a_file_is_decoded_as_python_decodes_it(encoding):
    check("")
    with open("train.py", "w", encoding=encoding, newline="\r\n") as file:
        file.write(f"# coding: {encoding.removesuffix('-sig')}\n# é\n{PARSER}parser.parse_args()\n")
    assert not runcard.check("job.sh")["files"][0]["passed"]


def test_nothing_of_a_program_is_run_or_imported():
    write("lab/__init__.py", MARK)
    write(
        "lab/flags.py", f"{MARK}\ndef add(parser):\n    {MARK}\n    parser.add_argument('--n', type=lambda x: {MARK})"
    )
    write(
        "lab/train.py", f'{MARK}\neval("{MARK}")\n{PARSER}from lab.flags import add\nadd(parser)\nparser.parse_args()'
    )
    write("setup.py", f"{MARK}\nsetup(install_requires=['transformers==4.30.0'])")
    write("sft.yaml", "num_train_epochs: 1\nsave_steps: 5\nlogging_steps: 1\nmine: 1\n")
    write("job.sh", "python -m lab.train --n 1 --stpes 1")
    result = spawn("check", ".")
    assert "did you mean --steps?" in result.err and "transformers 4.30.0" in result.err
    assert not os.path.exists("ran") and not os.path.exists("lab/__pycache__")


ATOMS = st.sampled_from(
    [
        "parser",
        "x",
        "None",
        "1",
        "'--a'",
        "''",
        "[]",
        "{}",
        "(1, 'a')",
        "int",
        "A",
        "A()",
        "f",
        "argparse",
        "sys.argv",
        "...",
    ]
)
CALLED = st.sampled_from(
    [
        "parser.add_argument",
        "parser.add_subparsers",
        "parser.set_defaults",
        "parser.add_mutually_exclusive_group",
        "x.add_parser",
        "x.update",
        "x.pop",
        "x.append",
        "x.format",
        "argparse.ArgumentParser",
        "click.option",
        "click.argument",
        "click.command",
        "click.Choice",
        "fire.Fire",
        "tyro.cli",
        "draccus.parse",
        "draccus.wrap",
        "simple_parsing.parse",
        "runcard.run",
        "transformers.HfArgumentParser",
        "dataclasses.field",
        "functools.partial",
        "dict",
        "list",
        "zip",
        "range",
        "enumerate",
        "getattr",
        "isinstance",
        "type",
        "f",
        "A",
        "x",
    ]
)
KEYWORDS = st.sampled_from(["type", "nargs", "action", "choices", "default", "dest", "parents", "metadata", "aliases"])
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("{}({})".format, CALLED, inner),
        st.builds("{}({})({})".format, CALLED, inner, inner),
        st.builds("{}({}, {}={})".format, CALLED, inner, KEYWORDS, inner),
        st.builds("{}(*{}, **{})".format, CALLED, inner, inner),
        st.builds("({} {} {})".format, inner, st.sampled_from(["+", "%", "|", "in", "==", "or", ","]), inner),
        st.builds("({})[{}]".format, inner, inner),
    ),
    max_leaves=5,
)


@given(st.lists(EXPRESSIONS, min_size=2, max_size=4))
def test_no_use_of_a_library_crashes_the_reading(expressions):
    annotation, default, *others = expressions
    imports = "import sys, click, fire, tyro, draccus, simple_parsing, runcard, transformers, dataclasses, functools\n"
    definitions = f"def f(a: {annotation} = {default}): pass\nclass A:\n    a: {annotation} = {default}\n"
    statements = "".join(f"x = {expression}\n" for expression in (default, *others))
    for ending in ("parser.parse_args()", "transformers.HfArgumentParser(A).parse_args()", "tyro.cli(A)"):
        file = check(imports + PARSER + definitions + statements + ending)
        assert "internal-error" not in [problem["code"] for problem in file["problems"]]
