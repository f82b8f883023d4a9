"""Record what transformers builds for random models of every family, in tests/fixtures/families/.

Run it with transformers 5 and PyTorch for counts.jsonl and caches.jsonl. Run it again with transformers 4.57, which
then saves and counts the same models in its own way, for counts_4.jsonl. No figure in the files comes from runcard.
"""

import json
import random
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers_models import BATCH, SEQUENCE, parameters, saved, usual_class

from runcard.models.families import family_names

FOLDER = Path(__file__).resolve().parents[1] / "tests/fixtures/families"
RANDOM_MODELS = 4


def counts() -> Iterator[dict[str, Any]]:
    """The type's default model, and then random ones: as they were drawn, and in the last case as it is saved."""
    from random_models import random_model

    for name in filter(usual_class, family_names()):
        try:
            yield {"parameters": parameters({"model_type": name}), "config": {"model_type": name}}
        except (TypeError, ValueError):
            print(f"transformers cannot build the defaults of {name}")
        draw = random.Random(name)
        for index in range(1, RANDOM_MODELS + 1):
            config, count = random_model(name, draw, as_saved=index == RANDOM_MODELS)
            yield {"parameters": count, "config": config}


def caches() -> Iterator[dict[str, Any]]:
    from random_models import random_run

    for name in filter(usual_class, family_names()):
        if run := random_run(name, random.Random(name)):
            yield {"bytes": run[1], "batch": BATCH, "sequence": SEQUENCE, "config": run[0]}


def counts_by_version_4() -> Iterator[dict[str, Any]]:
    """For each type that it has, the first two of the recorded models that it builds."""
    done: list[str] = []
    for line in (FOLDER / "counts.jsonl").read_text().splitlines()[1:]:
        config = json.loads(line)["config"]
        name = config["model_type"]
        if name not in transformers.CONFIG_MAPPING or done.count(name) == 2:
            continue
        # Where the two versions build different models from one file, runcard follows version 5. Version 4 ties by
        # the text's section alone, never unties the bias of an encoder's logits, and takes no head_dim for a few types.
        if "text_config" in config or "type_vocab_size" in config:
            config.pop("tie_word_embeddings", None)
        if name in ("granitemoe", "granitemoeshared", "granitemoehybrid", "jamba", "olmoe"):
            config.pop("head_dim", None)
        try:
            config = saved(config)
            count = parameters(config)
        except Exception:  # It lacks some of the later options and classes.
            continue
        done.append(name)
        yield {"parameters": count, "config": config}


def write(name: str, rows: Iterable[dict[str, Any]]) -> None:
    made_with = {"made_with": f"torch {torch.__version__}, transformers {transformers.__version__}"}
    lines = [json.dumps(row, separators=(",", ":")) for row in (made_with, *rows)]
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / name).write_text("\n".join(lines) + "\n")


def main() -> None:
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    if transformers.__version__.startswith("4"):
        write("counts_4.jsonl", counts_by_version_4())
    else:
        write("counts.jsonl", counts())
        write("caches.jsonl", caches())


if __name__ == "__main__":
    main()
