"""Each limit is refused cleanly under a memory cap. benchmarks/limits.py has the times."""

import resource
import runpy

import pytest

from helpers import ROOT, from_yaml, holding, spawn

CASES = runpy.run_path(str(ROOT / "benchmarks/limits.py"))["CASES"]


@pytest.mark.parametrize("name", CASES)
def test_refused(name):
    make, words = CASES[name]
    status, out, err = spawn(*make(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (500 * 2**20,) * 2))
    assert (status, out, err.count("\n")) == (2, "", 1), err[:500]
    assert words in err


def test_just_inside_the_limits():
    assert str(from_yaml(holding(list), "x: " + "[" * 99 + "]" * 99).x) == "[" * 99 + "]" * 99
    assert len(from_yaml(holding(list[int]), "x: [" + "1," * 199_998 + "]").x) == 199_998
