"""The shapes of the well-known models whose sizes are in real_models.json, read as a user's config.json is."""

import json
import tempfile
from pathlib import Path

from runcard import load
from runcard.models.shape import Shape
from runcard.systems.llm import LLMConfig
from runcard.systems.llm.system import LLM

MODELS = json.loads(Path(__file__).with_suffix(".json").read_text())


def shape_named(name: str, **options: object) -> Shape:
    """`options` are further keys of its config.json."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(MODELS[name] | options))
        return LLM.job(load(LLMConfig, folder, overrides={"model.precision": "bfloat16"})).shape
