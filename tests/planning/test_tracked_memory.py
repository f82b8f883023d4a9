"""The plan beside PyTorch's own memory tracker, on real-size models. benchmarks/tracker.py records the peaks."""

import runpy
from pathlib import Path
from typing import Any

import pytest

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(BENCHMARKS)
    TRACKED = runpy.run_path(str(BENCHMARKS / "tracked.py"))


@pytest.mark.parametrize("run", TRACKED["RECORDED"]["runs"], ids=lambda run: TRACKED["described"](run["case"]))
def test_the_tensors_at_the_peak_are_within_a_tenth_of_the_trackers(run: dict[str, Any]) -> None:
    assert TRACKED["planned"](run["case"]).tensors == pytest.approx(run["peak"], rel=0.1)
