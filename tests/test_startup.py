"""Start-up: a run imports only what it needs, and leaves other packages as they are."""

import os

import pytest

from helpers import PRELUDE, ROOT, python

JOB = """
import dataclasses, sys, runcard
@dataclasses.dataclass
class Job:
    size: int = 1
"""
HELP = """
import contextlib, io
with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
    runcard.parse(Job, ["--help"])
"""
DESCRIBE = """
import simple_parsing.helpers
from simple_parsing import replace
print(type(replace).__name__)
for package in (simple_parsing, simple_parsing.helpers):
    print([(name, type(getattr(package, name)).__name__) for name in dir(package) if not name.startswith("__")])
"""


@pytest.mark.parametrize("use", ['runcard.parse(Job, ["--size", "2"])', HELP])
def test_simple_parsing_is_as_it_would_be_without_us(use):
    assert python("-c", PRELUDE + JOB + use + DESCRIBE) == python("-c", DESCRIBE)


def test_a_load_imports_little():
    code = "import dataclasses, yaml, sys; before = set(sys.modules)" + JOB + "runcard.dump(runcard.load(Job))\n"
    code += "print({'pathlib', 'argparse', 'json', 'difflib'} & (set(sys.modules) - before))"
    os.symlink(ROOT / "utils", "runcard")
    assert python("-c", code) == (0, "set()\n", "")


@pytest.mark.parametrize("words", [["--config", "base.yaml", "--get", "devices"], ["check", "run.yaml"]])
def test_plain_options_need_no_parser(words):
    with open("run.yaml", "w") as file:
        file.write("model: {layers: 2}\n")
    code = f"import sys\nfrom runcard.cli.main import main\nprint(main({words}), 'simple_parsing' in sys.modules)"
    assert python("-c", PRELUDE + code)[1].endswith("0 False\n")
