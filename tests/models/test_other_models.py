"""A config.json of a type that runcard has no blocks for. The transformers here is a stand-in that the tests write."""

import json
import sys
from pathlib import Path

import pytest
import yaml

from helpers import output, refusal, run, write
from model_files import model
from runcard.models.borrowed import count

TRANSFORMERS = """
import json, os

__version__ = "9.9"
CONFIG_MAPPING = {"novel": None, "deaf": None, "fragile": None}


class Config:
    architectures = None

    def get_text_config(self):
        return self


class AutoConfig:
    def from_pretrained(folder, trust_remote_code):
        config = Config()
        vars(config).update(json.load(open(f"{folder}/config.json")))
        seen = {"file": vars(config), "trusts": trust_remote_code, "offline": os.environ["HF_HUB_OFFLINE"]}
        with open(os.environ["SEEN"], "a") as log:
            print(json.dumps(seen), file=log)
        return config


class PreTrainedModel:
    config_class = Config

    @classmethod
    def _from_config(cls, config):
        if config.model_type == "fragile":
            raise ValueError("its heads\\nare odd")
        model = cls()
        model.size = 1000 * (2 if config.model_type == "deaf" else config.num_hidden_layers)
        return model

    def parameters(self):
        return [self]

    def numel(self):
        return self.size


class NovelForCausalLM(PreTrainedModel):
    pass


MODEL_FOR_CAUSAL_LM_MAPPING = {Config: NovelForCausalLM}
"""
TORCH = "import contextlib\ndef device(name):\n    assert name == 'meta'\n    return contextlib.nullcontext()\n"


@pytest.fixture
def seen(monkeypatch):
    """Installs the stand-in, and gives what it has been asked."""
    write("site/transformers.py", TRANSFORMERS)
    write("site/torch.py", TORCH)
    monkeypatch.syspath_prepend("site")
    monkeypatch.delitem(sys.modules, "transformers", raising=False)
    monkeypatch.setenv("PYTHONPATH", "site")
    monkeypatch.setenv("SEEN", str(Path(write("seen.jsonl", "")).absolute()))
    count._asked.cache_clear()
    return lambda: [json.loads(line) for line in Path("seen.jsonl").read_text().splitlines()]


def test_it_loads_and_is_checked_as_far_as_its_common_keys_go(no_transformers):
    file = model(model_type="novel", max_position_embeddings=4096, dtype="bfloat16")
    assert "must divide model.attention.heads (8, m/config.json:5)" in refusal("--config", file, "--tensor_parallel", 3)
    assert "must divide model.layers (2, m/config.json:3)" in refusal("--config", file, "--pipeline_parallel", 4)
    assert "is above model.max_length (4096" in run("--config", file, "--sequence_length", 5000).err
    assert output("--config", file, "--get", "model.precision") == "bfloat16\n"
    checked = run("check", file)
    assert checked.status == 0
    assert "so only its common keys are checked" in checked.out + checked.err


def test_without_transformers_it_is_declined(no_transformers):
    file = model(model_type="novel")
    message = '"novel" is no family that runcard knows; transformers may count it, once you install transformers'
    assert refusal("--config", file, "--get", "parameters").startswith(message)
    assert "# parameters: unknown (" in output("--config", file)
    assert refusal("plan", "--config", file).startswith("this model's memory cannot be planned")


def test_keys_that_it_lacks_break_no_rule(no_transformers):
    file = write("config.json", '{"model_type": "novel", "n_layer": 6, "d_model": 1001}')
    assert output("--config", file, "--tensor_parallel", 7, "--pipeline_parallel", 3, "--get", "devices") == "21\n"
    assert (
        "no key that runcard knows as model.layers" in run("--config", write("config.json", '{"model_type": "x"}')).err
    )


def test_transformers_counts_it_in_a_child_and_is_named(seen):
    status, out, err = run("--config", model(model_type="novel"), "--get", "parameters")
    assert (status, out) == (0, "2000\n")
    assert err == "note: parameters was counted by transformers 9.9, as its NovelForCausalLM on the meta device\n"
    assert "# Note: parameters was counted by transformers 9.9" in output("--config", "m")
    assert "transformers" not in sys.modules
    assert len(seen()) == 1


def test_a_check_does_not_ask(seen):
    assert run("check", model(model_type="novel")).status == 0
    assert seen() == []


def test_no_code_is_named_to_it_or_imported_from_beside_the_config(seen):
    write("torch.py", "raise SystemExit('imported from the working folder')")
    extra = {"auto_map": {"AutoConfig": "evil.Config"}, "inner": {"_attn_implementation": "org/kernel", "a.b": "${c}"}}
    assert run("--config", model(model_type="novel", **extra), "--get", "parameters").out == "2000\n"
    (asked,) = seen()
    assert (asked["trusts"], asked["offline"]) == (False, "1")
    assert "auto_map" not in asked["file"]
    assert asked["file"]["inner"] == {"a.b": "${c}"}


def test_overrides_and_dumps_change_the_file_that_it_gets(seen):
    dump = write("dump.yaml", output("--config", model(model_type="novel", layer_types=["a", "b"], pair=[1, 2])))
    assert yaml.safe_load(Path(dump).read_text())["model"]["options"]["num_hidden_layers"] == "model.layers (2)"
    assert run("--config", dump, "--get", "parameters").out == "2000\n"
    assert run("--config", dump, "--layers", 5, "--get", "parameters").out == "5000\n"
    asked = seen()[1]["file"]
    assert (asked["layer_types"], asked["pair"]) == (["a", "b", "a", "b", "a"], [1, 2])
    assert "its count does not follow it" in run("--config", dump, "--mlp_bias", "--get", "devices").err


@pytest.mark.parametrize(
    ("changes", "flags", "reason"),
    [
        ({"model_type": "remote"}, [], "it has no model of this type, and remote code is never run"),
        ({"model_type": "fragile"}, [], "its heads are odd"),
        ({"model_type": "novel", "architectures": ["NovelForRanking"]}, [], "it has no class NovelForRanking"),
        ({"model_type": "deaf"}, ["--layers", 9], "its NovelForCausalLM takes no notice of model.layers"),
    ],
)
def test_what_transformers_cannot_answer_is_declined(seen, changes, flags, reason):
    assert refusal("--config", model(**changes), *flags, "--get", "parameters").endswith(reason)


def test_a_broken_installation_is_said(seen):
    write("site/torch.py", "raise ImportError('no libtorch')")
    assert refusal("--config", model(model_type="novel"), "--get", "parameters").endswith("ImportError: no libtorch")
