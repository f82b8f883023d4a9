"""Counts and memory against answers that do not come from runcard: tools/record_models.py, and published figures."""

import json
import re

import pytest

from helpers import ROOT, output, run, write

RECORDED = json.loads((ROOT / "tests/fixtures/models.json").read_text())
BATCH = ["--micro_batch_size", RECORDED["batch"], "--sequence_length", RECORDED["sequence"]]


def family(row):
    return row["config"]["model_type"]


def model(config):
    return ["--config", write("config.json", json.dumps(config))]


def memory(*arguments):
    status, out, err = run("plan", *arguments, "--format", "json")
    assert status == 0, err
    return json.loads(out)["memory"]


def published_error(name, precision):
    """The error of the activations, in percent, from the manual's table."""
    table = (ROOT / "docs/benchmarks.md").read_text()
    for names, wide, narrow in re.findall(r"^\| ([\w, ]+) \| ([-+][\d.]+)% \| ([-+][\d.]+)% \|$", table, re.MULTILINE):
        if name in names.split(", "):
            return float(wide if precision == "float32" else narrow)
    raise AssertionError(f"the manual has no figure for {name}")


@pytest.mark.parametrize("row", RECORDED["counts"], ids=family)
def test_parameters(row):
    assert run(*model(row["config"]), "--get", "parameters")[:2] == (0, f"{row['parameters']}\n")


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("row", RECORDED["memory"], ids=family)
def test_a_training_step(row, precision):
    planned, real = memory(*model(row["config"]), *BATCH, "--precision", precision, "--training", "{}"), row[precision]
    assert (planned["weights"], planned["gradients"]) == (real["weights"], real["gradients"])
    assert planned["optimizer"] == pytest.approx(real["optimizer"], rel=1e-4)  # Adam also keeps a step count.
    error = 100 * (planned["activations"] / real["activations"] - 1)
    assert error == pytest.approx(published_error(family(row), precision), abs=0.06)


@pytest.mark.parametrize("row", [row for row in RECORDED["memory"] if row["kv_cache"]], ids=family)
def test_the_kv_cache(row):
    assert memory(*model(row["config"]), *BATCH, "--precision", "bfloat16")["kv_cache"] == row["kv_cache"]


@pytest.mark.parametrize("tensor_parallel", [1, 8])
def test_deepseeks_cache_is_compressed_and_whole_on_every_device(tensor_parallel):
    """DeepSeek-V3 caches a latent of 512 and a rotary key of 64 in each of 61 layers: 70,272 bytes a token."""
    flags = ["--sequence_length", 1000, "--tensor_parallel", tensor_parallel]
    assert memory(*model({"model_type": "deepseek_v3"}), *flags)["kv_cache"] == 70_272_000


@pytest.mark.parametrize(
    ("flags", "bits"), [([], 4), (["--num_bits", 8], 8), (["--algorithm", "null"], 16), (["--num_bits", "null"], 16)]
)
def test_ktransformers_weights_have_their_bits(flags, bits):
    qwen2_7b = 7_615_616_512
    assert memory("--config", "ktransformers.yaml", "--tp", 1, *flags)["weights"] == qwen2_7b * bits // 8


def test_sarus_checkpointing_keeps_each_layers_input():
    """With checkpointing, Llama 3 8B keeps 32 inputs and one whole layer. Without, it keeps 32 whole layers."""
    tokens, hidden, vocabulary, layers = 2 * 2048, 4096, 128_256, 32
    head = tokens * (4 * vocabulary + 8 * hidden)  # 32-bit logits, and the last norm.
    whole = memory("--config", "sarus_finetune.yaml", "--gradient_checkpointing", "false")["activations"]
    one_layer = (whole - head) / layers
    checkpointed = memory("--config", "sarus_finetune.yaml")["activations"]
    assert checkpointed == head + layers * tokens * hidden * 2 + one_layer
    assert checkpointed < whole / 5


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("llama3-8b", 8_030_261_248),
        ("llama3-70b", 70_553_706_496),
        ("open_mistral_7b", 7_248_023_552),
        ("phi_3_mini", 3_821_079_552),
    ],
)
def test_sarus_models_have_their_published_counts(name, parameters):
    flags = ["--foundation_model_name", name, "--get", "parameters"]
    assert output("--config", "sarus_sample.yaml", *flags) == f"{parameters}\n"
