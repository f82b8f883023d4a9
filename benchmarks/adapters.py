"""Compare LoRA's trainable parameters with peft, on random models and adapters. Needs torch, transformers 5 and peft.

    python benchmarks/adapters.py [--each 8] [--seed 0] [--record FILE] [TYPE...]

Models are built on the meta device. The adapters' targets are drawn from the real model's own names, and never from
runcard's. With --record, the cases that peft accepts are written as the tests' fixture, whatever runcard makes of them.
"""

import argparse
import itertools
import json
import random
import re
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import peft
import torch
import transformers

from runcard import ConfigError, load
from runcard.models.adapters import ALL_LINEAR, Adapters, caveats, trainable_parameters
from runcard.models.families import family_names
from runcard.systems.llm import LLMConfig
from runcard.systems.model_shape import planned_shape

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tools"))
from random_models import random_model
from transformers_models import Config, built, usual_class

LINEAR = (torch.nn.Linear, transformers.pytorch_utils.Conv1D)
TASKS = {"SequenceClassification": "SEQ_CLS", "TokenClassification": "TOKEN_CLS", "QuestionAnswering": "QUESTION_ANS"}
SEVEN = ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj")
TOWERS = r".*(visual|vision|audio|projector|connector).*"
WAYS = ["all", "names", "paths", "seven", "pattern", "default", "whole", "embeddings"]


def leaf(name: str) -> str:
    return name.rpartition(".")[2]


def random_adapters(model: Any, way: str, draw: random.Random) -> Adapters:
    modules = dict(model.named_modules())
    linear = [name for name, module in modules.items() if isinstance(module, LINEAR)]
    leaves = sorted({leaf(name) for name in linear if not leaf(name).isdecimal()})
    some = tuple(draw.sample(leaves, draw.randint(1, len(leaves))))
    ends = (model.get_input_embeddings(), model.get_output_embeddings())
    embeddings = tuple(leaf(name) for name, module in modules.items() if module in ends)
    paths = draw.sample(linear, min(6, len(linear)))
    chosen: dict[str, dict[str, Any]] = {
        "all": {"targets": (ALL_LINEAR,)},
        "names": {"targets": some},
        "paths": {"targets": tuple(".".join(name.split(".")[-3:]) for name in paths)},
        "seven": {"targets": SEVEN},
        "pattern": {"pattern": "|".join(re.sub(r"\.\d+\.", r".\\d+.", name) for name in paths)},
        "default": {},
        "whole": {"targets": (ALL_LINEAR,), "whole": embeddings},
        "embeddings": {"targets": some + embeddings},
    }
    options = {"has_magnitudes": draw.random() < 0.2, "adapts_towers": draw.random() < 0.8}
    return Adapters(draw.choice([4, 8, 16]), **chosen[way], **options)


def pefts_count(model: Any, adapters: Adapters) -> int | None:
    """None if peft refuses."""
    targets: Any = adapters.pattern or adapters.targets
    if targets == (ALL_LINEAR,):
        targets = ALL_LINEAR
    config = peft.LoraConfig(
        r=adapters.rank,
        target_modules=list(targets) if isinstance(targets, tuple) else targets,
        modules_to_save=list(adapters.whole) or None,
        exclude_modules=None if adapters.adapts_towers else TOWERS,
        use_dora=adapters.has_magnitudes,
        task_type=next((task for end, task in TASKS.items() if type(model).__name__.endswith(end)), None),
    )
    try:
        return peft.get_peft_model(model, config).get_nb_trainable_parameters()[0]
    except (ValueError, TypeError):
        return None


def outcome(config: Config, adapters: Adapters, theirs: int | None, folder: str) -> str:
    Path(folder, "config.json").write_text(json.dumps(config))
    try:
        model = load(LLMConfig, folder).model
        shape = planned_shape(model)
    except ConfigError:
        return "declined"
    adapters = adapters._replace(model_type=model.family)
    ours, doubts = trainable_parameters(shape, adapters), caveats(shape, adapters)
    if theirs is None:
        return "refused by peft, with a caveat" if doubts else "refused by peft, in silence"
    if ours == theirs:
        return f"exact, with a caveat: {doubts}" if doubts else "exact"
    return f"wrong, with a caveat: {ours} for {theirs}" if doubts else f"wrong, in silence: {ours} for {theirs}"


def main() -> None:
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("types", nargs="*")
    parser.add_argument("--each", type=int, default=len(WAYS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--record", type=Path)
    options = parser.parse_args()
    types = [name for name in options.types or family_names() if usual_class(name)]
    verdicts: Counter[str] = Counter()
    inexact, records = set(), []
    with tempfile.TemporaryDirectory() as folder:
        ways = itertools.cycle(WAYS)
        for name in types:
            draw = random.Random(f"{options.seed} {name}")
            for _ in range(options.each):
                config, _ = random_model(name, draw, as_saved=False)
                with torch.device("meta"):
                    model = built(config)
                    adapters = random_adapters(model, next(ways), draw)
                    theirs = pefts_count(model, adapters)
                found = outcome(config, adapters, theirs, folder)
                verdicts[found.partition(":")[0]] += 1
                if found.startswith(("wrong", "declined")):
                    inexact.add(name)
                if found not in ("exact", "refused by peft, with a caveat"):
                    print(name, found, type(model).__name__, adapters, json.dumps(config), sep="\t", flush=True)
                if theirs is not None:
                    records.append(json.dumps({"config": config, "adapters": adapters[:-1], "trainable": theirs}))
    print(f"peft {peft.__version__}, transformers {transformers.__version__}: {dict(verdicts)}")
    print(f"{len(types) - len(inexact)} of {len(types)} types are exact on every model that peft accepts")
    if options.record:
        options.record.write_text("\n".join(records) + "\n")


if __name__ == "__main__":
    main()
