"""The report of `runcard check`, in the forms that tests compare."""

import json
from pathlib import Path

from helpers import run


def report_of(name, text=None, *options):
    """Check one file, after writing it if a text is given, and return its entry in the JSON."""
    if text is not None:
        Path(name).write_text(text, encoding="utf-8")
    (file,) = json.loads(run("check", name, *options, "--format", "json").out)["files"]
    return file


def found(name, text=None, *options):
    """Return each problem of a file as one line."""
    problems = report_of(name, text, *options)["problems"]
    return [f"{one['severity']} {one['code']} {one['file']}:{one['line']}: {one['message']}" for one in problems]


def rules_broken(name, text=None, *options):
    return [f"{one['severity']} {one['rule']}" for one in report_of(name, text, *options)["problems"]]


def marked(problem):
    """Return the text that a problem's span covers."""
    lines = Path(problem["file"]).read_text(encoding="utf-8").split("\n")[problem["line"] - 1 : problem["end_line"]]
    lines[-1] = lines[-1][: problem["end_column"] - 1]
    lines[0] = lines[0][problem["column"] - 1 :]
    return "\n".join(lines)
