"""Load the config.json of every language model of transformers that has no family here. Needs torch and transformers 5.

Each must load, and its dump must give back the file whole. `--count N` also has N of them counted by a child process.
"""

import argparse
import json
import sys
import tempfile
import warnings
from pathlib import Path

import transformers
from transformers.models.auto import modeling_auto

from runcard import ConfigError, dump, load
from runcard.models.families import is_known
from runcard.models.huggingface.other import restored
from runcard.resolve.lookup import reach
from runcard.systems.llm import LLMConfig

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tools"))
from transformers_models import USUAL_HEADS, Config, parameters, saved


def verdict(config: Config, folder: str, *, counts: bool) -> str:
    Path(folder, "config.json").write_text(json.dumps(config))
    try:
        Path(folder, "dump.json").write_text(dump(load(LLMConfig, folder), format="json"))
        again = load(LLMConfig, Path(folder, "dump.json"))
        if restored(again.model.options, lambda key: reach(again.model, key)[0]) != config:
            return "its dump lost something"
        if counts and again.parameters != parameters(config):
            return "its count is wrong"
    except ConfigError as error:
        return str(error)
    return "right"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10)
    counted = parser.parse_args().count
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    warnings.simplefilter("ignore")
    names = {name for head in USUAL_HEADS for name in getattr(modeling_auto, f"MODEL_FOR_{head}_MAPPING_NAMES")}
    files = []
    for name in sorted(name for name in names if not is_known(name)):
        try:
            files.append(saved({"model_type": name}))
        except Exception:  # Some have no defaults.
            continue
    right, step = 0, len(files) // max(counted, 1)
    with tempfile.TemporaryDirectory() as folder:
        for index, config in enumerate(files):
            found = verdict(config, folder, counts=index % step == 0 and index // step < counted)
            right += found == "right"
            if found != "right":
                print(config["model_type"], found)
    print(f"transformers {transformers.__version__}: {right} of {len(files)} other types, {counted} of them counted")


if __name__ == "__main__":
    main()
