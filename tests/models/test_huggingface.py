import json
import sys

import huggingface_hub
import pytest

from helpers import SHARED, needs_shared, output, refusal, run, write
from model_files import LAYER, LLAMA, REST, count, model


def test_the_defaults_are_dolly():
    assert run("--get", "parameters").out == "11841894400\n"
    assert "# parameters: 11841894400 (11.8B)\n" in run().out


def test_a_file_or_its_folder_is_a_layer():
    assert count("--config", model()) == count("--config", "m") == 2 * LAYER + REST
    assert count("--config", "m", "--layers", "5") == 5 * LAYER + REST
    assert count("--config", "m", "--tie_embeddings") == 2 * LAYER + REST - 6400
    assert output("--config", "base.yaml", "--config", "m", "--tensor_parallel", "2", "--get", "devices") == "4\n"


def test_nothing_of_an_earlier_model_is_left():
    write("moe.json", '{"model_type": "deepseek_v3", "attention_bias": true}')
    assert output("--config", "moe.json", "--config", model()) == output("--config", "m")


@pytest.mark.parametrize(
    ("family", "parameters"),
    [
        ("gpt2", 124_439_808),
        ("bert", 109_482_240),
        ("t5", 60_506_624),
        ("mixtral", 46_702_792_704),
        ("gemma2", 2_614_341_888),
        ("deepseek_v3", 671_026_404_352),
        ("gptj", 6_050_882_784),
        ("qwen2_moe", 14_315_784_192),
    ],
)
def test_a_file_may_leave_out_the_defaults_of_its_family(family, parameters):
    assert count("--config", write("config.json", json.dumps({"model_type": family}))) == parameters
    assert count("--config", write("dump.yaml", output("--config", "config.json"))) == parameters


def test_problems_name_the_line():
    assert refusal("--config", model(model_type=7)) == "m/config.json:2: model_type: must be a name, not 7"
    assert (
        refusal("--config", model(hidden_size=6.5)) == 'm/config.json:4: model.hidden_size: "6.5" is not a whole number'
    )
    assert "model.attention.heads (8, m/config.json:5); try 2 or 4" in refusal(
        "--config", model(), "--tensor_parallel", "3"
    )
    assert refusal("--config", ".") == ".: is a folder, and has no config.json"
    assert "cannot count" in refusal("--config", model(model_type="gpt2", add_cross_attention=True))


def test_quoted_numbers():
    quoted = model(**{key: str(value) for key, value in LLAMA.items()}, rope_theta="5e5")
    assert count("--config", quoted) == 2 * LAYER + REST
    assert output("--config", "m", "--get", "model.attention.rotary_positional_embeddings_base") == "500000\n"
    assert "num_attention_heads (8, " in refusal("--config", "ktransformers.yaml", "--model_path", "m", "--tp", "3")


def test_expert_rules():
    mixtral = ["--config", "base.yaml", "--config", model(model_type="mixtral", num_local_experts=32)]
    assert (
        output(
            *mixtral, "--kv_heads", "4", "--expert_parallel", "8", "--expert_tensor_parallel", "1", "--get", "devices"
        )
        == "8\n"
    )
    assert "must divide execution.data_parallel (2, base.yaml:15) x" in refusal(*mixtral, "--expert_parallel", "16")
    assert "must divide model.experts.number (32, m/config.json:9); try 2 or 4" in refusal(
        *mixtral, "--expert_parallel", "3"
    )
    assert "needs a model with experts" in refusal("--config", "base.yaml", "--expert_parallel", "2")
    assert "is counted without its usual model.experts" in run("--family", "mixtral").err


def test_the_hub(monkeypatch):
    asked = []

    def download(repository, name, revision):
        asked.append((repository, name, revision))
        if repository != "org/name":
            raise huggingface_hub.errors.LocalEntryNotFoundError("offline")
        return model()

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert count("--config", "hf://org/name@v1") == 2 * LAYER + REST
    assert asked == [("org/name", "config.json", "v1")]
    assert refusal("--config", "hf://a/b").startswith("hf://a/b: config.json could not be fetched: the Hub is offline")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert refusal("--config", "hf://a/b").startswith("hf://a/b: needs the huggingface_hub package")


@needs_shared
def test_recorded_counts():
    models = json.loads((SHARED / "data/hf/expected.json").read_text())["models"]
    assert {name: count("--config", SHARED / "data/hf" / name) for name in models} == {
        name: found["parameters"] for name, found in models.items()
    }
