"""Mutated files and command lines against every system. The only outcomes are a config or a clean refusal."""

import functools
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import EXAMPLES, ROOT, flat, output, run

PIECES = ["null", "None", "~", "true", "0", "-1", "1", "2", "3", "7", "64", "0.5", "1e3", "1e99", "1e400", ".nan"]
PIECES += ["-.inf", "x", "é", "😀", "[]", "{}", "[1]", "[[]]", "[null]", "{a: 1}", "{0: 1}", "0.x", "{type: x}"]
PIECES += ["", " ", "\n", "\t", "\r", "\x00", "\x85", "\ufeff", "\\", "'", '"', '"\\ud800"', '"\\0"', "#", ":", ": "]
PIECES += ["- ", ",", "=", "%", "@", "{'': 1}", "{_replace_: true}", "&a ", "*a", "<<: ", "!!str ", "!x ", "? ", "|"]
PIECES += ["---\n", "(", "[", "{", ")", "${model}", "${a.b}", "${model.0}", "${env:NO_SUCH}", "${env:A,[1]}", "$${"]
PIECES += ["${bindings}", "${dp}", "${parallel.tp}", "${general.seed}", "extends: ", "extends: a.yaml\n", "%A", "@f()"]
PIECES += ["include 'a.gin'\n", "%gin.REQUIRED", "(1, 2)", "()", "import a as b\n", "9" * 5000, "0x" + "f" * 5000]
PIECES += ["model_type", "is_qwen2_config", "is_mamba_config", "data", "adam_eps", "type", "_type_", "dataset_folder"]
PIECES += ["imports", "bindings"]
PIECE = st.sampled_from(PIECES)
COMMANDS = st.sampled_from(
    [
        "",
        "--changed",
        "--format json",
        "--format gin",
        "--allow-unknown",
        "--help",
        "--get parameters",
        "explain",
        "explain --format json",
        "plan",
        "plan --devices 4",
        "launch --slurm --dry-run",
    ]
)
SYSTEMS = pytest.mark.parametrize("system", EXAMPLES)


@functools.cache
def resolved(system, format):
    return output("--config", EXAMPLES[system], "--format", format)


def check(command, *arguments):
    """Any exception fails the test. A dump that was accepted must load again, to the same text."""
    words = command.split()
    status, out, err = run(*words, *arguments, *["--", "train.py"] * ("launch" in words))
    assert status in (0, 2)
    assert (out == "" and err != "") or status == 0
    if (
        status == 0
        and not command
        and "--schema" in arguments
        and not re.search(r"--(h|get|out|form|dev|vers|allow|changed)", str(arguments))
    ):
        Path("dump.yaml").write_text(out, encoding="utf-8")
        assert run("--config", "dump.yaml", "--schema", arguments[arguments.index("--schema") + 1])[:2] == (0, out)


@st.composite
def mutated(draw, text):
    tokens = re.findall(r"[\w.]+|\s+|.", text)
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(tokens) - 1))
        tokens[at] = draw(PIECE | st.sampled_from(tokens) | PIECE.map(tokens[at].__add__))
    return "".join(tokens)


@SYSTEMS
@given(st.data(), COMMANDS, st.sampled_from(["written", "yaml", "json"]), st.booleans())
def test_mutated_text(system, data, command, form, named):
    name = "a" + (Path(EXAMPLES[system]).suffix if form == "written" else f".{form}")
    text = (ROOT / "configs" / EXAMPLES[system]).read_text() if form == "written" else resolved(system, form)
    Path(name).write_text(data.draw(mutated(text)), encoding="utf-8")
    check(command, "--config", name, *["--schema", system] * named)


@SYSTEMS
@given(st.data(), COMMANDS)
def test_wrong_values_in_files_and_flags(system, data, command):
    leaves = [
        *flat(json.loads(resolved(system, "json"))),
        "data_stages.0.data.dataset",
        "model.experts.number",
        "model.encoder",
    ]
    paths = st.sampled_from(sorted({path.rsplit(".", up)[0] for path in leaves for up in (0, 1)}))
    keys = paths | st.tuples(paths, PIECE).map(".".join)
    lines = data.draw(st.lists(st.tuples(keys, PIECE).map(": ".join), max_size=2))
    Path("a.yaml").write_text("\n".join(lines), encoding="utf-8")
    prefix = "--gin." if system == "t5x" and data.draw(st.booleans()) else "--"
    flags = data.draw(
        st.lists(
            st.tuples(
                keys.map(lambda key: prefix + key.removeprefix("bindings.") if "gin" in prefix else prefix + key), PIECE
            ),
            max_size=2,
        )
    )
    words = [word for flag in flags for word in flag if "\0" not in word]
    check(command, "--schema", system, "--config", EXAMPLES[system], "--config", "a.yaml", *words)


@given(
    st.data(),
    COMMANDS,
    st.sampled_from(["qwen2", "qwen2_moe", "deepseek_v3", "t5", "gpt2", "minicpm"]),
    st.sampled_from(["llm", "nanotron", "ktransformers"]),
)
def test_mutated_model_files(data, command, family, system):
    text = (ROOT / "configs/example-model/config.json").read_text().replace("qwen2", family)
    Path("config.json").write_text(data.draw(mutated(text)), encoding="utf-8")
    source = ["--model_path", "."] if system == "ktransformers" else ["--config", "config.json"]
    check(command, "--schema", system, "--config", EXAMPLES[system], *source)


@given(
    st.lists(
        PIECE.filter(lambda piece: "\0" not in piece)
        | st.sampled_from(
            [
                "--config",
                "--get",
                "--preset",
                "--vary",
                "--layers",
                "--no-",
                "--",
                "--=",
                "--.",
                "-x",
                "base.yaml",
                "seed=1,2",
            ]
        ),
        max_size=5,
    ),
    st.sampled_from(["", "explain", "diff", "check", "plan", "schema", "completion", "sweep --output out"]),
)
def test_any_words(words, command):
    status, out, _ = run(*command.split(), *words)
    assert status == 0 or (status, out) == (2, "") or (status, command) == (1, "diff")


@given(st.binary(max_size=40), st.sampled_from(["a.yaml", "a.json", "a.gin"]))
def test_any_bytes(content, name):
    Path(name).write_bytes(content)
    check("", "--config", name)
