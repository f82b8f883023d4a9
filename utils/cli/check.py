"""Validate many files, each on its own. The exit status is 2 if any fails.

A folder stands for the YAML, JSON and gin files below it, and a file of presets for each of its presets.

Each is laid over any --config files, and under any flags.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator

from ..problems import ConfigError, Problem, Sentence, has_errors, printable
from ..resolve.pipeline import resolve
from ..sources.files import Stack
from .output import REFUSED, counted, paint, progress, report
from .request import Request

USAGE = "FILE... [--config FILE]... [--FIELD VALUE]..."
_SUFFIXES = (".yaml", ".yml", ".json", ".gin")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="Files and folders.")


def run(request: Request) -> int:
    if not request.options.files and request.names:
        request.options.files = [request.names.pop()]
    names = list(dict.fromkeys(file for name in request.options.files for file in _files_in(name)))
    if not names:
        given = " ".join(request.options.files)
        raise ConfigError(
            f"{given}: no config files there" if given else "check takes files or folders, before any field flags"
        )
    found: list[Problem] = []
    total = failed = 0
    for name in progress(names, len(names), "file"):
        for label, stack in _configs(request, name):
            problems = _problems(request, stack)
            found += [_labelled(problem, label) for problem in problems]
            total += 1
            failed += has_errors(problems)
        request.files.forget(name)
    report(found)
    warnings = sum(problem.warning for problem in found)
    summary = f"{counted(total, 'config')} checked: {total - failed} passed, {failed} failed"
    stream = sys.stderr if failed else sys.stdout
    print(
        paint(summary + f", {counted(warnings, 'warning')}" * bool(warnings), "red" if failed else "green", stream),
        file=stream,
    )
    return REFUSED if failed else 0


def _files_in(name: str) -> Iterator[str]:
    if not os.path.isdir(name):
        yield name
        return
    unreadable: list[OSError] = []
    for folder, folders, files in os.walk(name, onerror=unreadable.append):
        folders[:] = sorted(inner for inner in folders if not inner.startswith("."))
        files = [file for file in sorted(files) if file.lower().endswith(_SUFFIXES) and not file.startswith(".")]
        if "config.json" in files:  # In a model's folder, the other JSON files are its tokenizer and its index.
            files = [file for file in files if file == "config.json" or not file.endswith(".json")]
        yield from (os.path.normpath(os.path.join(folder, file)) for file in files)
    yield from (error.filename for error in unreadable)


def _configs(request: Request, name: str) -> Iterator[tuple[str, Stack]]:
    """A file's layers, or those of each of its presets, with what to call them."""
    names = [*request.names, name]
    stack = request.file_layers(names, request.options.preset, needs_preset=False)
    if request.options.preset is not None or not stack.presets:
        yield name, stack
        return
    for preset in stack.presets:
        yield f"{name} --preset {preset}", request.file_layers(names, preset)


def _problems(request: Request, stack: Stack) -> list[Problem]:
    try:
        request.add_flags(stack)
        return resolve(stack, allow_unknown=request.options.allow_unknown).warnings
    except ConfigError as error:
        return [*error.warnings, *error.problems]


def _labelled(problem: Problem, label: str) -> Problem:
    """Among many files, every line has to say which one it is about."""
    if str(problem).startswith(f"{label}:"):
        return problem
    return Sentence(f"{printable(label, 300)}: {problem}", warning=problem.warning)
