"""DeepSpeedConfig, with "auto" filled in as a trainer would."""

import hjson
from deepspeed.runtime import config
from frameworks.deepspeed_keys import Probe

BATCH = ("train_batch_size", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps")
config.dist.get_rank = lambda: 0


def judge(path, devices):
    config.dist.get_world_size = lambda: devices
    with open(path) as file:
        given = hjson.load(file, object_pairs_hook=config.dict_raise_error_on_duplicate_keys)
    filled = Probe({key: value for key, value in given.items() if value != "auto" or key not in BATCH})
    if "auto" in (given.get(BATCH[0]), given.get(BATCH[1])) and not {*BATCH[:2]} & {*filled}:
        filled[BATCH[1]] = 1
    config.DeepSpeedConfig(filled)
    return [key for key in filled if key not in filled.asked and key not in BATCH]
