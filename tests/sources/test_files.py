"""Files as people save them, and files that must be refused."""

import json
from pathlib import Path
from typing import Any

import pytest
import yaml

from helpers import from_yaml, holding, output, problems, refusal, write
from runcard import load

TEXT = "# café\nx:\n  name: é\n  sizes: [1, 2]\n"
Anything = holding(Any, None)


@pytest.fixture(autouse=True, params=["libyaml", "pure Python"])
def either_parser(request, monkeypatch):
    if request.param != "libyaml":
        monkeypatch.delattr(yaml, "CBaseLoader", raising=False)
        monkeypatch.delattr(yaml, "CBaseDumper", raising=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(encoding, end):
    Path("a.yaml").write_bytes(TEXT.replace("\n", end).encode(encoding))
    assert load(Anything, "a.yaml").x == {"name": "é", "sizes": [1, 2]}


def test_a_legacy_encoding_is_named():
    Path("a.yaml").write_bytes(b"\n" + TEXT.encode("cp1252"))
    assert refusal("--config", "a.yaml") == "a.yaml:2: byte 0xe9 is not valid UTF-8; save the file with UTF-8 encoding"


@pytest.mark.parametrize(
    "options", [{"indent": "\t"}, {"separators": (",", ":")}, {"ensure_ascii": False, "separators": (" ,", "\n: ")}]
)
def test_json(options):
    value = {"a": ["😀\u2028\x7f\\ud83d", 1e-5, None, float("inf"), "NaN\t"], "1": {}}
    write("a.json", json.dumps({"x": value}, **options))
    assert load(Anything, "a.json").x == value


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "{}", "---\nx: null\n---\n"])
def test_empty(text):
    assert from_yaml(Anything, text).x is None


def test_anchors_and_merge_keys():
    text = "_a: &a {p: 1, q: 1}\nx-b: &b {q: 2, r: 2}\nx:\n  <<: [*a, *b]\n  r: 3"
    assert from_yaml(Anything, text).x == {"p": 1, "q": 1, "r": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x:\n\ty: 1", "a.yaml:2: not valid YAML: a tab indents this line; use spaces"),
        ("x:\n  a:\xa01\n  b: 2", "a.yaml:2: not valid YAML: this line holds a non-breaking space; use a plain one"),
        ("```yaml\nx: 1\n```", "a.yaml:1: not valid YAML: this line is a Markdown fence; remove it"),
        ('// note\n{\n"x": 1}', "a.yaml:1: not valid YAML: this line is a comment in JavaScript's style; remove it"),
        ("x: 1\nx: 2", "a.yaml:2: x: duplicate key, also on line 1"),
        ("x: 1\n---\nx: 2", "a.yaml:2: a second document starts here; give each its own file and --config"),
        ("- x", "a.yaml:1: a config file holds `key: value` lines, not a list"),
        ("x: &a [*a]", "a.yaml:1: the alias *a stands inside the value that it names"),
        ("x: *a", "a.yaml:1: the alias *a has no anchor above it; quote text that starts with *"),
        ("x: {{ size }}", "a.yaml:1: a key must be a single word; is a {{template}} left unfilled, or unquoted?"),
        ("#\nx: a\x07", "a.yaml:2: not valid YAML: it holds the control character \\x07"),
        ("\xa0x: 1", "a.yaml:1: \\xa0x: unknown key; it holds an invisible character, such as a non-breaking space"),
        (
            "x: !!python/object/apply:builtins.len [[]]",
            "a.yaml:1: the tag !!python/object/apply:builtins.len is not allowed: "
            "a config file holds plain data and never runs code",
        ),
    ],
)
def test_refused(text, message):
    assert problems(Anything, text) == message


def test_an_open_quote_is_reported_where_it_starts():
    assert problems(Anything, "x:\n  a: 'b\n  c: 1\n").startswith(
        "a.yaml:2: not valid YAML: found unexpected end of stream"
    )


def test_problems_of_all_files_come_together():
    write("a.yaml", "model:\n  layers: many\n  heads: 4\nexcution: {}")
    write("b.yaml", "model:\n  layers:12")
    assert refusal("--config", "bse.yaml", "--config", "a.yaml", "--config", "b.yaml", "--seed", "x").splitlines() == [
        "bse.yaml: no such file; did you mean base.yaml?",
        'a.yaml:2: model.layers: "many" is not a whole number',
        "a.yaml:3: model.heads: unknown key; did you mean model.attention.heads?",
        "a.yaml:4: excution: unknown key; did you mean execution?",
        'b.yaml:2: model: expected a section, found "layers:12"; write `key: value`, with a space after the colon',
        '--seed: model.seed: "x" is not a whole number',
    ]


def test_search_order():
    assert output("--config", "base.yaml", "--get", "model.layers") == "32\n"
    write("configs/base.yaml", "model.layers: 2")
    assert output("--config", "base.yaml", "--get", "model.layers") == "2\n"
    write("base.yaml", "model.layers: 3")
    assert output("--config", "base.yaml", "--get", "model.layers") == "3\n"


def test_presets():
    write("p.yml", """
        tiny: &tiny
          model: {layers: 2}
        release:
          tiny: {<<: *tiny, execution: {data_parallel: 4}}
          big: {model: {layers: 80}}
        debug:
          big: {model: {layers: 81}}
    """)  # fmt: skip
    assert output("--config", "p.yml", "--preset", "tiny", "--get", "devices") == "4\n"
    assert output("--config", "p.yml", "--preset", "debug.big", "--get", "model.layers") == "81\n"
    assert (
        refusal("--config", "p.yml")
        == "p.yml: this file holds presets; pick one with --preset: release.tiny, release.big, debug.big"
    )
    assert (
        refusal("--config", "p.yml", "--preset", "big")
        == 'p.yml: the preset "big" is ambiguous; pick one of: release.big, debug.big'
    )
    assert refusal("--config", "base.yaml", "--preset", "big") == "--preset: no --config file holds presets"
