"""Compare parameter counts with transformers, on fresh random models of every family. Needs torch and transformers 5.

    python benchmarks/parameters.py [--each 20] [--seed 0] [TYPE...]

runcard is not let to ask transformers, so every count is its own. Each model is also dumped and counted again.
"""

import argparse
import json
import random
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import transformers

from runcard import ConfigError, dump, load
from runcard.models.families import family_names
from runcard.systems.llm import LLMConfig

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tools"))
from random_models import random_model
from transformers_models import usual_class


def outcome(config: dict[str, object], theirs: int, folder: str) -> str:
    Path(folder, "config.json").write_text(json.dumps(config))
    try:
        loaded = load(LLMConfig, folder)
        if "model_type" in (loaded.model.options or ()):
            return "declined: it is left to transformers"
        Path(folder, "dump.yaml").write_text(dump(loaded))
        counts = {loaded.parameters, load(LLMConfig, Path(folder, "dump.yaml")).parameters}
    except ConfigError as error:
        return f"declined: {error}"
    return "exact" if counts == {theirs} else f"wrong: by {[ours - theirs for ours in counts]}"


def main() -> None:
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("types", nargs="*")
    parser.add_argument("--each", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    each, seed = options.each, options.seed
    types = [name for name in options.types or family_names() if usual_class(name)]
    verdicts: dict[str, Counter[str]] = {name: Counter() for name in types}
    with tempfile.TemporaryDirectory() as folder:
        for name in types:
            draw = random.Random(f"{seed} {name}")
            for index in range(each):
                config, theirs = random_model(name, draw, as_saved=index % 2 == 1)
                found = outcome(config, theirs, folder)
                verdicts[name][found.partition(":")[0]] += 1
                if found != "exact":
                    print(name, found, json.dumps(config), sep="\t", flush=True)
    exact = [name for name in types if verdicts[name]["exact"] == each]
    print(f"transformers {transformers.__version__}: {dict(sum(verdicts.values(), Counter()))}")
    print(f"{len(exact)} of {len(types)} types are exact on every model")


if __name__ == "__main__":
    main()
