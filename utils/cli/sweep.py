"""Write one resolved file for each valid combination of values, and say why the others were left out."""

from __future__ import annotations

import argparse
import hashlib
import itertools
import math
import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..output.write import create_file, make_folder
from ..problems import ConfigError, Origin, Problem, UnknownKey, has_errors, printable
from ..sources.files import Stack
from ..sources.flags import Flag
from ..sources.limits import SWEEP_POINTS
from .output import REFUSED, counted, progress, report
from .request import Request
from .show import with_computed_values

USAGE = "--vary FIELD=A,B,C... --output DIR [--zip]\n[--config FILE]... [--FIELD VALUE]..."
_LONGEST_NAME = 200  # Bytes. Most file systems take 255.
_NAMED_POINTS = 10  # For each reason.


class Value(NamedTuple):
    label: str  # name=value, fit for a file's name.
    flags: list[Flag]


class _Reasons:
    """Points grouped by a message. Only the first few of a group are named, so that memory stays small."""

    def __init__(self) -> None:
        self.groups: dict[str, tuple[int, tuple[str, ...]]] = {}
        self.points = 0

    def add(self, point: str, messages: list[str]) -> None:
        self.points += bool(messages)
        for message in messages:
            count, named = self.groups.get(message, (0, ()))
            self.groups[message] = count + 1, (*named, point)[:_NAMED_POINTS]

    def lines(self) -> Iterator[str]:
        for message, (count, named) in self.groups.items():
            yield message
            yield from (f"    {point}" for point in named)
            if count > len(named):
                yield f"    and {count - len(named):,} more"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--vary",
        action="append",
        metavar="FIELD=A,B,C",
        help="A field and its values. Brackets or quotes keep a comma inside one value.",
    )
    parser.add_argument(
        "--zip",
        action="store_true",
        help="Pair the first values of all axes, then the second, and so on, instead of combining them.",
    )
    parser.add_argument(
        "--output", metavar="DIR", help="The folder for the files. A file with other contents is never overwritten."
    )
    parser.add_argument("--format", choices=["yaml", "json", "gin"], help="The default is yaml.")
    parser.add_argument("--changed", action="store_true", help="Write only what differs from the defaults.")


def run(request: Request) -> int:
    options, stack = request.options, request.stack()
    if not options.vary or not options.output:
        raise ConfigError("sweep needs --vary FIELD=A,B,C and --output DIR")
    if has_errors(stack.problems):
        raise ConfigError(stack.problems)
    total, points = _points(request, stack)
    format = options.format or "yaml"
    left_out, clashes = _Reasons(), _Reasons()
    warnings: dict[str, Problem] = {}
    written = 0
    for point in progress(points, total, "point"):
        name = _file_name(point)
        try:
            resolved = request.try_with(stack, [flag for value in point for flag in value.flags])
        except ConfigError as error:
            if any(isinstance(found, UnknownKey) and found.origin and found.origin.line for found in error.problems):
                raise  # A misspelt key in a file would leave out every point.
            left_out.add(name, [str(problem) for problem in error.problems])
            continue
        warnings |= {str(problem): problem for problem in resolved.warnings}
        text = with_computed_values(resolved.config, format, changed=options.changed)
        if not written:
            make_folder(options.output)
        if create_file(os.path.join(options.output, f"{name}.{format}"), text):
            written += 1
        else:
            clashes.add(f"{name}.{format}", ["a file with other contents is there already, and was kept:"])
    report(warnings.values())
    failed = not written or clashes.points
    summary = f"{written:,} of {counted(total, 'config')} written to {printable(options.output, 300)}"
    summary += f"; {left_out.points:,} left out as invalid" * bool(left_out.points)
    print(*left_out.lines(), *clashes.lines(), summary, sep="\n", file=sys.stderr if failed else sys.stdout)
    return REFUSED if failed else 0


def _points(request: Request, stack: Stack) -> tuple[int, Iterator[Sequence[Value]]]:
    specs = [_split(spec) for spec in request.options.vary]
    lengths = [len(texts) for _, texts in specs]
    if request.options.zip and len(set(lengths)) > 1:
        counts = ", ".join(f"{name} has {len(texts)}" for name, texts in specs)
        raise _refused(f"with --zip every axis needs the same number of values, but {counts}")
    total = lengths[0] if request.options.zip else math.prod(lengths)
    if total > SWEEP_POINTS:
        raise _refused(f"these axes make {total:,} points, and a sweep has at most {SWEEP_POINTS:,}")
    axes: dict[str, list[Value]] = {}
    for name, texts in specs:
        values = [
            Value(f"{_safe(name)}={_safe(text)}", request.read_flags(stack, [f"--{name}={text}"])) for text in texts
        ]
        key = values[0].flags[0].key if values[0].flags else name
        if key in axes:
            raise _refused(f"{key} is varied twice")
        axes[key] = values if request.options.zip else list({value.label: value for value in values}.values())
    if request.options.zip:
        return total, zip(*axes.values(), strict=True)
    return math.prod(map(len, axes.values())), itertools.product(*axes.values())


def _refused(message: str) -> ConfigError:
    return ConfigError(Problem(message, origin=Origin("--vary")))


def _split(spec: str) -> tuple[str, list[str]]:
    """A name, and its values: split at the commas outside brackets and quotes."""
    name, equals, listed = spec.partition("=")
    name = name.strip().lstrip("-")
    values, depth, start = [], 0, 0
    for token in re.finditer(r"""(?<![^,\s\[({:])(?:'[^']*'|"[^"]*")|[][(){},]""", listed):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "," and depth <= 0:
            values.append(listed[start : token.start()].strip())
            start = token.end()
    values.append(listed[start:].strip())
    if not (equals and name and all(values)) or " " in name:
        raise _refused(f'"{printable(spec)}" is not FIELD=A,B,C with no value empty')
    if name.startswith("gin."):  # Gin reads its own quotes.
        return name, values
    return name, [value[1:-1] if re.fullmatch(r"'[^']*'|\"[^\"]*\"", value) else value for value in values]


def _safe(text: str) -> str:
    """Percent-encoded, so that different values never share a name, and no name holds a slash or a shell's syntax."""
    return re.sub(r"[^A-Za-z0-9_.+-]", lambda m: "".join(f"%{byte:02X}" for byte in os.fsencode(m[0])), text)


def _file_name(point: Sequence[Value]) -> str:
    name = ",".join(value.label for value in point).lstrip(".")
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 17]}-{hashlib.sha256(name.encode()).hexdigest()[:16]}"
