"""Megatron's scripts and the model configs of its tests, as plain mappings of flags that a judge can be given.

A script's flags are those that bash hands to a stand-in for torchrun, so runcard's own reading has no part in them.
That runs the scripts of a checkout's `examples`, in an empty folder and with nothing else on the path.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml


def _value(words):
    values = [int(word) if re.fullmatch(r"-?[1-9]\d*|0", word) else word for word in words]
    values = [float(word) if re.fullmatch(r"\d*\.\d+(e-?\d+)?|\d+e-\d+", str(word)) else word for word in values]
    return values[0] if len(values) == 1 else values or True


def _of_config(path):
    flags = {}
    for flag, value in (yaml.safe_load(path.read_text()).get("MODEL_ARGS") or {}).items():
        text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
        is_list = isinstance(value, list) or re.fullmatch(r"\[[^]]+\]", text)
        is_list = is_list or re.fullmatch(r"\d+( \d+)+", text)
        text = re.sub(r"\$\{\w+:-(\d+)\}", r"\1", text)
        if value is True or re.search(r"\$\{?\w+", text) and "/" not in text and "path" not in flag.lower():
            flags[flag] = value is True or "1"
        else:
            flags[flag] = _value(
                text.strip("[]").split() if is_list else [re.sub(r"\$\{?\w+\}?", "x", text)] if text else []
            )
    return flags


def _of_script(path):
    with tempfile.TemporaryDirectory() as folder:
        for name in ("torchrun", "python"):
            Path(folder, name).write_text(
                f"#!{sys.executable}\nimport json, sys\njson.dump(sys.argv, open('{folder}/words', 'w'))\n"
            )
            Path(folder, name).chmod(0o755)
        command = [shutil.which("bash"), path, *["x"] * 5]
        subprocess.run(
            command, cwd=folder, env={"PATH": folder}, capture_output=True, stdin=subprocess.DEVNULL, timeout=60
        )
        words = json.loads(Path(folder, "words").read_text()) if Path(folder, "words").exists() else []
    start = next((index for index, word in enumerate(words) if re.search(r"pretrain_\w+\.py", word)), len(words))
    flags = {}
    for word in words[start + 1 :]:
        if word.startswith("--"):
            flag, _, joined = word.partition("=")
            flags[flag] = [joined] if joined else []
        elif flags:
            flags[flag].append(word)
    return {flag: _value(values) for flag, values in flags.items()}


def plain_examples(checkout, folder):
    """For each example, its own path and that of its mapping."""
    scripts = [
        path for path in sorted(checkout.glob("examples/**/*.sh")) if re.search(r"pretrain_\w+\.py", path.read_text())
    ]
    for path in [*scripts, *sorted(checkout.rglob("model_config.yaml"))]:
        is_for_pretraining = path.suffix == ".sh" or not re.search(r"(?m)^MODE: (inference|rl)", path.read_text())
        flags = (_of_script if path.suffix == ".sh" else _of_config)(path) if is_for_pretraining else {}
        if any(flag.startswith("--") for flag in flags):  # A few are NeMo's.
            plain = folder / ("-".join(path.relative_to(checkout).with_suffix("").parts[-3:]) + ".yaml")
            plain.write_text(yaml.safe_dump(flags, sort_keys=False))
            yield path, plain
