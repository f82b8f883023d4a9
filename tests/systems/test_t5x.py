# ruff: noqa: E501
import json
import sys
from pathlib import Path

import pytest
from gin import config_parser

from helpers import ROOT, SHARED, needs_shared, output, refusal, run, write
from runcard import load
from runcard.systems.t5x import T5XConfig

EXAMPLE = ["--config", "t5x.gin"]
HEADER = "from __gin__ import dynamic_registration\n"


class Recorded:
    def configurable_reference(name, call):
        return {"ref": name, "call": call}

    def macro(name):
        return {"macro": name}


def recorded_form(value):
    if isinstance(value, tuple):
        return {"tuple": [recorded_form(item) for item in value]}
    if isinstance(value, dict) and not value.keys() & {"ref", "macro"}:
        return {"dict": [[key, recorded_form(item)] for key, item in value.items()]}
    return [recorded_form(item) for item in value] if isinstance(value, list) else value


def bindings(text):
    """What gin's own parser reads from a flat file."""
    found = [s for s in config_parser.ConfigParser(text, Recorded) if hasattr(s, "arg_name")]
    return {f"{s.scope}/{s.selector}.{s.arg_name}".strip("/."): recorded_form(s.value) for s in found}


def flat_gin(*arguments):
    """The gin dump, which must survive YAML and JSON."""
    status, text, err = run(*arguments, "--format", "gin")
    assert status == 0, err
    for format in ("yaml", "json", "gin"):
        saved = write(f"saved.{format}", run(*arguments, "--format", format).out)
        assert run("--config", saved, "--format", "gin").out == text
    return text


def test_every_kind_of_value_survives():
    text = """
        import this_module_must_not_be_imported
        A = [1, -2.5, 1e-30, 1e999, None, True, (), (1,), b'x', 2j]
        B = {'k': (%A, @s/f.g()), 3: [@h], 'a.b': {}}
        texts = ['%A', '@x', '(1)', 'None', '1.0', '', 'it\\'s', '${env:HOME}', 'a\\nb', r'\\d', 'é']
        s/t/f.g:
          x = {'_replace_': True}
          y = {'deep': {'er': %B}}
    """
    assert bindings(flat_gin("--config", write("a.gin", text))) == bindings(Path("a.gin").read_text("utf-8"))
    assert "this_module_must_not_be_imported" not in sys.modules


def test_includes_and_overrides():
    write("lib/base.gin", "A = 1\nB = {'x': 1, 'y': 2}\nf.a = %A\nf.b = %B")
    write("run/near.gin", "A = 2")
    write("run/a.gin", "A = 0\ninclude 'base.gin'\ninclude 'near.gin'\nB = {'x': 3}")
    arguments = ["--config", "run/a.gin", "--gin_search_paths", "nowhere,lib,run"]
    assert output(*arguments, "--get", "A") == "2\n"
    assert output(*arguments, "--gin.f.c='x'", "--gin.A=(1, 2)", "--format", "gin").startswith(
        "A = (1, 2)\nB = {'x': 3}\nf.a = %A\nf.b = %B\nf.c = 'x'\n"
    )
    assert (
        refusal("--config", "run/a.gin").splitlines()[-1]
        == "run/a.gin:2: the include 'base.gin' is not beside the file, in the working folder or in --gin_search_paths"
        ", nor in an installed package"
    )
    write("run/near.gin", "\n# again\ninclude 'a.gin'")
    assert refusal(*arguments) == "run/near.gin:2: the includes form a cycle: run/a.gin -> run/near.gin -> run/a.gin"


def test_one_alias_for_two_modules_is_renamed():
    write("b.gin", HEADER + "from other import models\nX = @models.B()")
    text = flat_gin(
        "--config", write("a.gin", HEADER + "from t5x import models\nmodels.A.x = %X\ninclude 'b.gin'\nmodels.A.y = 2")
    )
    assert "from t5x import models\nfrom other import models as other_models\n" in text
    assert list(bindings(text).items())[1] == ("X", {"ref": "other_models.B", "call": True})


def test_two_spellings_of_one_binding_keep_their_order():
    text = HEADER + "import m\nimport m as n\nm.f.x = 1\nn.f.x = 2\nm.f.x = 3"
    assert list(bindings(flat_gin("--config", write("a.gin", text))).items()) == [("n.f.x", 2), ("m.f.x", 3)]


def test_imports_in_yaml():
    assert (
        output(*EXAMPLE, "--config", write("a.yaml", "imports: import tasks"), "--get", "imports.3") == "import tasks\n"
    )
    assert (
        refusal(*EXAMPLE, "--config", write("a.yaml", "imports: None"))
        == 'a.yaml:1: imports.3: "None" is not an import statement'
    )


def test_the_typed_view():
    config = load(T5XConfig, "t5x.gin")
    assert (config.model.emb_dim, config.partitioner.num_partitions, config.parameters) == (768, 2, 247_577_856)
    assert (
        output(*EXAMPLE, "--gin.partitioning.PjitPartitioner.model_parallel_submesh=(1,2,1,2)", "--get", "devices")
        == "4\n"
    )
    assert output(*EXAMPLE, "--gin.W=1024", "--gin.T5Config.emb_dim=%W", "--get", "model.emb_dim") == "1024\n"
    assert output(*EXAMPLE, "--gin.T5Config.emb_dim=8", "--get", "network.T5Config.emb_dim") == "8\n"


def test_networks():
    def count(module, cls="T5Config"):
        text = f"{HEADER}from {module} import network\nnetwork.{cls}.vocab_size = 32128\nnetwork.{cls}.logits_via_embedding = True"
        return run("--config", write("a.gin", text), "--get", "parameters")

    assert count("t5x.examples.t5").out == "60506624\n"
    assert count("t5x.examples.scalable_t5").out == f"{60506624 + 10 * 32 * 8}\n"
    assert (
        count("t5x.examples.decoder_only", "TransformerConfig").out
        == f"{32128 * 512 + 6 * 512 * (4 * 512 + 2 * 2048 + 2) + 512 + 256}\n"
    )
    assert count("mine") == (
        2,
        "",
        "mine.network is not one of T5X's own networks, so its parameters cannot be counted\n",
    )


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("network.T5Config.emb_dims = 8", 2, "a.gin:2: network.T5Config.emb_dims: unknown field; did you mean network.T5Config.emb_dim?"),
        ("network.T5Confg.emb_dim = 8", 2, "a.gin:2: network.T5Confg.emb_dim: unknown class; did you mean network.T5Config?"),
        ("network.T5Config.emb_dim = '8'", 2, "a.gin:2: network.T5Config.emb_dim: '8' is not a whole number of at least 1"),
        ("partitioning.PjitPartitioner.num_partitions = 3", 2, "partitioning.PjitPartitioner.num_partitions (3, a.gin:2) must divide network.T5Config.mlp_dim (2048, t5x.gin:13); try 2 or 4"),
        ("partitioning.PjitPartitioner.num_partitions = 8", 0, "warning: partitioning.PjitPartitioner.num_partitions (8, a.gin:2) must divide network.T5Config.num_heads (12, t5x.gin:14); try 6 or 12"),
        ("DROPOUT_RATE = %gin.REQUIRED", 0, "warning: a.gin:2: DROPOUT_RATE: is required and has no value yet; set it with --gin.DROPOUT_RATE=VALUE"),
        ("DROPOUT_RAT = 0.1", 0, "warning: a.gin:2: DROPOUT_RAT: nothing uses this macro; did you mean DROPOUT_RATE?"),
        ("netwrok.f.x = 1", 0, "warning: a.gin:2: netwrok.f.x: no import provides netwrok; did you mean network?"),
        ("A = [0x" + "f" * 99 + "]", 2, "a.gin:2: not valid gin: this number is too large"),
        ("A = %A", 2, "a.gin:2: A: is defined through itself"),
        ("A = base", 2, "a.gin:2: not valid gin: base is not a value; text needs quotes, a macro %, and a reference @"),
        ("A = 2 * 3", 2, "a.gin:2: not valid gin: the value cannot be read; text needs quotes, and there is no arithmetic"),
    ],
)  # fmt: skip
def test_problems(line, status, message):
    result = run("--config", write("a.gin", f"include 't5x.gin'\n{line}"), "--gin_search_paths", ROOT / "configs")
    assert (result.status, result.err.splitlines()[0].replace(f"{ROOT}/configs/", "")) == (status, message)


@needs_shared
def test_recorded_files():
    folder = SHARED / "data/t5x"
    recorded = json.loads((folder / "expected.json").read_text())
    renamed = 0
    for name, expected in recorded["files"].items():
        text = flat_gin("--config", folder / name, "--gin_search_paths", folder)
        if bindings(text) != expected:
            renamed += 1
            assert " as t5_network" in text or " as moe_models" in text or " as t5x_models" in text
    assert renamed <= 3
    for name in recorded["errors"]:
        message = refusal("--config", folder / name, "--gin_search_paths", folder)
        assert "pretraining_common.gin:7: the include 't5x/configs/runs/pretrain_deterministic.gin' is not" in message
    assert output("--config", SHARED / "seeds/t5x_byt5.gin", "--get", "parameters") == "581653248\n"


def test_a_diff_shows_a_gin_value_whole():
    write("a.gin", "SIZES = {'a': 1, 'b': 2}")
    write("b.gin", "SIZES = {'a': 1, 'b': 3}")
    rows = json.loads(run("diff", "a.gin", "b.gin", "--format", "json").out)
    assert [row["path"] for row in rows] == ["SIZES"]
