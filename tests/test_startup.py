"""Start-up. simple-parsing is imported in part, and must still be whole for a program that uses it too."""

import os

import pytest

from helpers import PRELUDE, ROOT, python

PARSE = """
import dataclasses, gc, sys, runcard
@dataclasses.dataclass
class Job:
    size: int = 1
assert runcard.parse(Job, ["--size", "2"]).size == 2 and gc.isenabled()
"""
DESCRIBE = """
import simple_parsing.helpers
for package in (simple_parsing, simple_parsing.helpers):
    print([(name, type(getattr(package, name)).__name__) for name in dir(package) if not name.startswith("__")])
"""


def test_a_parse_leaves_out_what_it_does_not_use():
    assert python("-c", PRELUDE + PARSE + "print('simple_parsing.helpers.hparams' in sys.modules)") == (
        0,
        "False\n",
        "",
    )


@pytest.mark.parametrize(
    "first_use",
    [
        "",
        "from simple_parsing import *",
        "from simple_parsing.helpers import subgroups",
        "import simple_parsing.helpers.hparams",
        "from simple_parsing.helpers.serialization import Serializable",
    ],
)
def test_the_package_is_whole_afterwards(first_use):
    use = "assert simple_parsing.parse(Job, args='--size 3').size == 3\nfrom runcard.cli.arguments import new_parser\n"
    use += "assert type(new_parser()) is simple_parsing.ArgumentParser"
    assert python("-c", PRELUDE + PARSE + first_use + DESCRIBE + use) == python("-c", DESCRIBE)


def test_a_load_imports_little():
    code = "import dataclasses, yaml, sys; before = set(sys.modules); import runcard\n"
    code += "@dataclasses.dataclass\nclass Job:\n    size: int = 1\nruncard.dump(runcard.load(Job))\n"
    code += "print({'typing', 'pathlib', 'argparse', 'json', 'difflib'} & (set(sys.modules) - before))"
    os.symlink(ROOT / "utils", "runcard")
    assert python("-c", code) == (0, "set()\n", "")
