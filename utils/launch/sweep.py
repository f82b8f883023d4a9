"""A grid of configs: its axes, its points, and one file for each point that is valid."""

from __future__ import annotations

import hashlib
import itertools
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..jobs.loading import Loader
from ..output.contents import Contents, Dump
from ..output.write import create_file, make_folder
from ..problems import ConfigError, Origin, Problem, printable, refusal
from ..resolve.pipeline import Policy
from ..schema.paths import Target, is_secret_path
from ..sources.flags import Flag, FlagNames, flag_layers
from ..sources.limits import SWEEP_POINTS
from ..systems.base import saved_text

_LONGEST_NAME = 200  # Bytes. Most file systems take 255.
_NAMED_POINTS = 10  # For each reason.


class Setting(NamedTuple):
    """One value of one axis."""

    label: str  # name=value, fit for a file's name.
    flag: Flag


Point = Sequence[Setting]


class Reasons:
    """Points grouped by a message. Only the first few of a group are named, so that memory stays small."""

    def __init__(self) -> None:
        self.groups: dict[str, tuple[int, tuple[str, ...]]] = {}
        self.points = 0

    def add(self, point: str, messages: list[str]) -> None:
        self.points += 1
        for message in messages:
            count, named = self.groups.get(message, (0, ()))
            self.groups[message] = count + 1, (*named, point)[:_NAMED_POINTS]

    def lines(self) -> Iterator[str]:
        for message, (count, named) in self.groups.items():
            yield message
            yield from (f"    {point}" for point in named)
            if count > len(named):
                yield f"    and {count - len(named):,} more"


class Sweep:
    """Writes the points of a grid over the layers of a loader, and keeps count."""

    def __init__(self, loader: Loader, policy: Policy) -> None:
        self.loader = loader
        self.policy = policy
        self.written = 0
        self.left_out = Reasons()
        self.clashes = Reasons()
        self.warnings: dict[str, Problem] = {}

    def write(self, points: Iterable[Point], folder: str, format: str, contents: Contents) -> None:
        for point in points:
            name = _file_name(point)
            loader = self.loader.with_layers(flag_layers(setting.flag for setting in point))
            try:
                resolved = loader.resolve(self.policy)
            except ConfigError as error:
                if any(found.code == "unknown-key" and found.origin and found.origin.line for found in error.problems):
                    raise  # A misspelt key in a file would leave out every point.
                self.left_out.add(name, [str(problem) for problem in error.problems])
                continue
            self.warnings |= {str(problem): problem for problem in resolved.problems}
            self._create(folder, f"{name}.{format}", saved_text(loader.system, resolved.config, format, contents))

    def _create(self, folder: str, name: str, dumped: Dump) -> None:
        if not self.written:
            make_folder(folder)
        if create_file(os.path.join(folder, name), dumped.text, is_private=bool(dumped.exposed)):
            self.written += 1
            self.warnings |= {str(problem): problem for problem in dumped.warnings(os.path.join(folder, "*"))}
        else:
            self.clashes.add(name, ["a file with other contents is there already, and was kept:"])


def points_of(specs: Sequence[str], names: FlagNames, *, zipped: bool) -> tuple[int, Iterator[Point]]:
    """How many points some `FIELD=A,B,C` make, and the points."""
    split = [_split(spec) for spec in specs]
    lengths = [len(texts) for _, texts in split]
    if zipped and len(set(lengths)) > 1:
        counts = ", ".join(f"{name} has {len(texts)}" for name, texts in split)
        raise _refused(f"with --zip every axis needs the same number of values, but {counts}")
    total = lengths[0] if zipped else math.prod(lengths)
    if total > SWEEP_POINTS:
        raise _refused(f"these axes make {total:,} points, and a sweep has at most {SWEEP_POINTS:,}")
    axes: dict[str, list[Setting]] = {}
    for name, texts in split:
        axis = _axis(name, texts, names)
        if axis[0].flag.key in axes:
            raise _refused(f"{axis[0].flag.key} is varied twice")
        axes[axis[0].flag.key] = axis
    if zipped:
        points = {_file_name(point): point for point in zip(*axes.values(), strict=True)}
        return len(points), iter(points.values())
    distinct = [{setting.label: setting for setting in axis}.values() for axis in axes.values()]
    return math.prod(map(len, distinct)), itertools.product(*distinct)


def _axis(name: str, texts: list[str], names: FlagNames) -> list[Setting]:
    """A field is named as its flag would name it."""
    typed = f"--{name}"
    targets = names.match(typed)
    if len(targets) == 1:
        target: Target | Problem = targets[0]
    else:
        target = names.unmatched(typed, targets)
    if isinstance(target, Problem):
        raise ConfigError(target)
    if not names.prefixed_field(typed):  # A notation of its own reads its own quotes.
        texts = [_unquoted(text) for text in texts]
    labels = [_safe(text) for text in texts]
    if is_secret_path(names.section.type, target.path):  # A file's name is for all to see, so these are numbered.
        labels = [str(texts.index(text) + 1) for text in texts]
    pairs = zip(labels, texts, strict=True)
    return [Setting(f"{_safe(name)}={label}", names.flag(typed, target, [text])) for label, text in pairs]


def _unquoted(text: str) -> str:
    if re.fullmatch(r"'[^']*'|\"[^\"]*\"", text):
        return text[1:-1]
    return text


def _refused(message: str) -> ConfigError:
    return refusal("usage", message, Origin("--vary"))


def _split(spec: str) -> tuple[str, list[str]]:
    """A name, and its values: split at the commas outside brackets and quotes."""
    name, equals, listed = spec.partition("=")
    name = name.strip().lstrip("-")
    values, depth, start = [], 0, 0
    for token in re.finditer(r"""(?<![^,\s\[({:])(?:'[^']*'|"[^"]*")|[][(){},]""", listed):
        if token[0] in ("(", "[", "{"):
            depth += 1
        elif token[0] in (")", "]", "}"):
            depth -= 1
            if depth < 0:
                break
        elif token[0] == "," and depth == 0:
            values.append(listed[start : token.start()].strip())
            start = token.end()
    if depth:
        raise _refused(f'"{printable(spec)}" has a bracket without its partner; put that value in quotes')
    values.append(listed[start:].strip())
    if not (equals and name and all(values)) or " " in name:
        raise _refused(f'"{printable(spec)}" is not FIELD=A,B,C with no value empty')
    return name, values


def _safe(text: str) -> str:
    """Percent-encoded, so that different values never share a name, and no name holds a slash or a shell's syntax."""
    return re.sub(r"[^A-Za-z0-9_.+-]", lambda m: "".join(f"%{byte:02X}" for byte in os.fsencode(m[0])), text)


def _file_name(point: Point) -> str:
    name = ",".join(setting.label for setting in point).lstrip(".")
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 17]}-{hashlib.sha256(name.encode()).hexdigest()[:16]}"
