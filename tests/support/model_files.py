"""Small config.json files, for the tests of how they are read."""

import json

from helpers import output, run, write

LLAMA = {"model_type": "llama", "num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 8}
LLAMA |= {"num_key_value_heads": 2, "intermediate_size": 96, "vocab_size": 100}
LAYER = 2 * 64 * 64 + 2 * 64 * 16 + 3 * 64 * 96 + 2 * 64
REST = 2 * 100 * 64 + 64


def model(**changes):
    """One key on each line, from line 2. A key that LLAMA lacks is on line 9 or later."""
    return write("m/config.json", json.dumps(LLAMA | changes, indent=1))


def count(*arguments):
    return int(output(*arguments, "--get", "parameters"))


def memory(*arguments):
    status, out, err = run("plan", *arguments, "--format", "json")
    assert status == 0, err
    return json.loads(out)["memory"]
