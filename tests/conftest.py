import os
import runpy
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

runpy.run_path(str(Path(__file__).parents[1] / "run.py"))["load_checkout"]()

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=5000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture
def no_transformers(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    for name in list(os.environ):
        if name.startswith(("RUNCARD_", "TORCHELASTIC_")) or name in ("WORLD_SIZE", "NO_COLOR"):
            monkeypatch.delenv(name)
