"""Run the examples of simple-parsing's repository with its ArgumentParser and with ours, and compare the objects.

    python benchmarks/simple_parsing_examples.py PATH/TO/SimpleParsing

Each script runs without arguments, and with every command line that its comments or its folder's README show.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import simple_parsing
import simple_parsing.parsing

import runcard


def record(library: str, script: str, words: list[str]) -> list[str]:
    """What each parse in a script gives, and how the script ends."""
    results = []
    base: Any = runcard.ArgumentParser if library == "runcard" else simple_parsing.ArgumentParser

    class Recording(base):
        def parse_args(self, *arguments: Any, **options: Any) -> argparse.Namespace:
            namespace = super().parse_args(*arguments, **options)
            results.append(repr(sorted(vars(namespace).items())))
            return namespace

    simple_parsing.ArgumentParser = simple_parsing.parsing.ArgumentParser = Recording
    sys.argv = [script, *words]
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            runpy.run_path(script, run_name="__main__")
    except SystemExit as stop:
        results.append(f"exit {stop.code}")
    except Exception as error:
        results.append(f"raised {type(error).__name__}")
    return [re.sub(r"0x[0-9a-f]+|\d{4}-\d\d-\d\d[\d :.T]*", "", result) for result in results]


def in_a_process(library: str, script: Path, words: list[str]) -> list[str]:
    """In a copy of its folder, since some scripts write files."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(script.parent, folder, dirs_exist_ok=True)
        command = [sys.executable, os.path.abspath(__file__), "--record", library, script.name, *words]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    results: list[str] = json.loads(done.stdout.splitlines()[-1])
    return results


def command_lines(script: Path) -> list[list[str]]:
    texts = [path.read_text() for path in (script, script.parent / "README.md") if path.exists()]
    shown = re.findall(rf"python \S*\b{re.escape(script.name)} +([^\n`\"']+)", "\n".join(texts))
    return [[], *(shlex.split(line) for line in dict.fromkeys(shown))]


def main(repository: str) -> int:
    scripts = [path for path in sorted(Path(repository, "examples").rglob("*.py")) if path.name != "__init__.py"]
    runs = objects = 0
    differing = []
    for script in scripts:
        for words in command_lines(script):
            theirs, ours = (in_a_process(library, script, words) for library in ("simple-parsing", "runcard"))
            runs += 1
            objects += len([result for result in theirs if result.startswith("[")])
            if theirs != ours:
                differing.append(f"{script} {shlex.join(words)}\n  theirs: {theirs}\n  ours:   {ours}")
    print(
        f"{len(scripts)} scripts, {runs} runs, {objects} namespaces; {len(differing)} runs differ", *differing, sep="\n"
    )
    return 1 if differing else 0


if __name__ == "__main__":
    if sys.argv[1] == "--record":
        print(json.dumps(record(sys.argv[2], sys.argv[3], sys.argv[4:])))
    else:
        sys.exit(main(sys.argv[1]))
