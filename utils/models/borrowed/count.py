"""Asks a child process, so that this one imports neither transformers nor PyTorch."""

from __future__ import annotations

import functools
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...problems import printable

_SECONDS = 300  # Importing PyTorch from a network's disk can take minutes.
_CHILD = os.path.join(os.path.dirname(os.path.abspath(__file__)), "child.py")
_OFFLINE = dict.fromkeys(("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"), "1")
# Through these a file could name code to fetch, or other files to read. None changes the count.
_LEFT_OUT = ("auto_map", "custom_pipelines", "configuration_files", "attn_implementation", "experts_implementation")


class Answer(NamedTuple):
    parameters: int | None
    remark: str  # Who counted, or why nobody could.


def borrowed_count(file: Mapping[str, Any], without: Mapping[str, Mapping[str, Any]]) -> Answer:
    """`without` has, for each size that a later layer changed, the file without that change."""
    if missing := [name for name in ("transformers", "torch") if not _is_installed(name)]:
        return Answer(None, f"transformers may count it, once you install {' and '.join(missing)}")
    try:
        return _asked(json.dumps(_harmless({"file": file, "without": without}), default=str))
    except (OSError, TypeError, ValueError, subprocess.SubprocessError) as error:
        return Answer(None, f"transformers could not be asked: {printable(str(error), 200)}")


def _harmless(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _harmless(inner) for name, inner in value.items() if not str(name).endswith(_LEFT_OUT)}
    return value


def _is_installed(name: str) -> bool:
    if name in sys.modules:
        return sys.modules[name] is not None
    return importlib.util.find_spec(name) is not None


@functools.lru_cache(maxsize=64)
def _asked(text: str) -> Answer:
    # The child works in an empty folder, so that it imports nothing from beside the config.
    environment = os.environ | _OFFLINE | {"USE_HUB_KERNELS": "0"}
    if paths := os.environ.get("PYTHONPATH"):
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep)))
    command = [sys.executable, "-c", "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')", _CHILD]
    with tempfile.TemporaryDirectory() as folder:
        ended = subprocess.run(
            command, cwd=folder, env=environment, input=text.encode(), capture_output=True, timeout=_SECONDS
        )
        if not os.path.exists(os.path.join(folder, "answer.json")):
            last_line = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            return Answer(None, f"transformers could not be run: {printable(last_line, 200) or ended.returncode}")
        with open(os.path.join(folder, "answer.json"), encoding="utf-8") as file:
            answer = json.load(file)
    counter = f"transformers {answer['version']}"
    if "error" in answer:
        return Answer(None, f"{counter} cannot build it: {printable(answer['error'], 200)}")
    return Answer(answer["parameters"], f"was counted by {counter}, as its {answer['class']} on the meta device")
