"""Compare the cache in `plan` with what transformers holds after a forward pass. Needs torch and transformers 5.

python benchmarks/caches.py [--each 3] [--seed 0] [TYPE...]
"""

import argparse
import json
import random
import sys
import tempfile
import warnings
from pathlib import Path

import transformers

from runcard import load
from runcard.models.families import family_names
from runcard.planning.memory import fullest_device
from runcard.systems.llm import LLMConfig
from runcard.systems.llm.system import LLM

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tools"))
from random_models import random_run
from transformers_models import BATCH, SEQUENCE, usual_class

RUN = {"model.precision": "bfloat16", "model.sequence_length": SEQUENCE, "execution.micro_batch_size": BATCH}


def planned(config: dict[str, object]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        return fullest_device(LLM.job(load(LLMConfig, folder, overrides=RUN)))[1].kv_cache


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("types", nargs="*")
    parser.add_argument("--each", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    warnings.simplefilter("ignore")
    equal, differing, never_ran = 0, 0, []
    for name in filter(usual_class, options.types or family_names()):
        draw = random.Random(f"{options.seed} {name}")
        for _ in range(options.each):
            run = random_run(name, draw)
            if run is None:
                never_ran.append(name)
                break
            config, theirs = run
            if (ours := planned(config)) == theirs:
                equal += 1
            else:
                differing += 1
                print(name, f"{ours} for {theirs}", json.dumps(config), sep="\t", flush=True)
    print(f"transformers {transformers.__version__}: {equal} caches are equal to the byte, and {differing} differ")
    print("No random model of these ran:", *never_ran or ["none"])


if __name__ == "__main__":
    main()
