"""The axes of a sweep, from the words of `--vary`, and the points that they make."""

from __future__ import annotations

import fnmatch
import glob
import hashlib
import itertools
import math
import os
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from ..problems import ConfigError, Origin, Problem, printable, refusal
from ..schema.paths import Target, is_secret_path
from ..sources.files import SUFFIXES
from ..sources.flags import Flag, FlagNames
from ..sources.limits import SWEEP_POINTS

_FILES = "config"  # The axis of whole files, unless a field has this name.
_LONGEST_NAME = 200  # Bytes. Most file systems take 255.
_NUMBER = r"\s*([-+]?(?:\d{1,18}(?:\.\d{1,18})?|\.\d{1,18})(?:[eE][-+]?\d{1,2})?)\s*"


class Setting(NamedTuple):
    """One value of one axis: a flag, or a file to lay under the flags."""

    label: str  # name=value, fit for a file's name.
    flag: Flag | None = None
    file: str | None = None


Point = Sequence[Setting]


def points_of(specs: Sequence[str], names: FlagNames, *, zipped: bool) -> tuple[int, Iterator[Point]]:
    """How many points some `FIELD=A,B,C` make, and the points."""
    axes: dict[str, list[Setting]] = {}
    lengths: dict[str, int] = {}
    for name, texts in map(_split, specs):
        is_of_files = name == _FILES and not names.match(f"--{name}")
        axis = _axis_of_files(texts) if is_of_files else _axis(name, texts, names)
        key = axis[0].flag.key if axis[0].flag else name
        if key in axes:
            raise _refused(f"{key} is varied twice")
        axes[key], lengths[name] = axis, len(axis)
    if zipped and len(set(lengths.values())) > 1:
        counts = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise _refused(f"with --zip every axis needs the same number of values, but {counts}")
    _check_size(max(lengths.values()) if zipped else math.prod(lengths.values()))
    if zipped:
        points = {name_of(point): point for point in zip(*axes.values(), strict=True)}
        return len(points), iter(points.values())
    distinct = [{setting.label: setting for setting in axis}.values() for axis in axes.values()]
    return math.prod(map(len, distinct)), itertools.product(*distinct)


def _check_size(points: int) -> None:
    if points > SWEEP_POINTS:
        raise _refused(f"these axes make {points:,} points, and a sweep has at most {SWEEP_POINTS:,}")


def _axis(name: str, written: list[str], names: FlagNames) -> list[Setting]:
    """A field is named as its flag would name it."""
    typed = f"--{name}"
    targets = names.match(typed, written[0] if written[0].lower().endswith(SUFFIXES) else "")
    if len(targets) == 1:
        target: Target | Problem = targets[0]
    else:
        target = names.unmatched(typed, targets)
    if isinstance(target, Problem):
        raise ConfigError(target)
    texts = written
    if not names.prefixed_field(typed):  # A notation of its own reads its own quotes.
        texts = [value for text in written for value in _values_of(text, target, names)]
    labels = [_safe(text) for text in texts]
    if target.type.sections and all(text.lower().endswith(SUFFIXES) for text in texts):
        labels = _labels_of_files(texts)
    if is_secret_path(names.section.type, target.path):  # A file's name is for all to see, so these are numbered.
        labels = [str(texts.index(text) + 1) for text in texts]
    pairs = zip(labels, texts, strict=True)
    return [Setting(f"{_safe(name)}={label}", names.flag(typed, target, [text])) for label, text in pairs]


def _values_of(text: str, target: Target, names: FlagNames) -> list[str]:
    """Return what one item of an axis stands for. Where the field takes text, a range or a pattern is text too."""
    if re.fullmatch(r"'[^']*'|\"[^\"]*\"", text):
        return [text[1:-1]]
    type_, has_pattern = target.type, glob.has_magic(text) and not text.startswith(("[", "{"))
    groups = names.groups
    is_a_group = groups and (groups.is_group(target.path) or groups.is_overlay(target.path[0]))
    if groups and is_a_group and has_pattern and (options := fnmatch.filter(groups.options(target.path), text)):
        return options
    if type_.takes_text:
        return [text]
    if type_.sections and has_pattern:
        return _files_matching(text)
    if type_.only("int", "float", "size"):
        return _range(text) or [text]
    return [text]


def _range(text: str) -> list[str] | None:
    """`1..4` has both its ends. `range(0,1,0.25)` is Python's, with decimals too, and so stops before its end."""
    if ends := re.fullmatch(r"([-+]?\d{1,18})\.\.([-+]?\d{1,18})", text):
        start, stop, step = Decimal(ends[1]), Decimal(ends[2]) + 1, Decimal(1)
    elif call := re.fullmatch(rf"range\({_NUMBER}(?:,{_NUMBER}(?:,{_NUMBER})?)?\)", text):
        first, second, third = call.groups()
        start, stop = (Decimal(first), Decimal(second)) if second else (Decimal(0), Decimal(first))
        step = Decimal(third or 1)
    else:
        return None
    number = math.ceil((stop - start) / step) if step else 0
    if number < 1:
        raise _refused(f"{printable(text)} has no values")
    _check_size(number)
    return [f"{(start + index * step).normalize():f}" for index in range(number)]


def _axis_of_files(written: list[str]) -> list[Setting]:
    files = [file for text in written for file in _files_matching(text.strip("'\""))]
    return [Setting(f"{_FILES}={label}", file=file) for label, file in zip(_labels_of_files(files), files, strict=True)]


def _files_matching(text: str) -> list[str]:
    if not glob.has_magic(text) or os.path.exists(text):
        return [text]
    if files := sorted(glob.glob(text)):
        return files
    raise _refused(f'"{printable(text)}" fits no file, and no option of a config group')


def _labels_of_files(files: list[str]) -> list[str]:
    """Files go by their bare names, unless two have the same."""
    stems = [os.path.splitext(os.path.basename(file))[0] for file in files]
    return [_safe(name) for name in (stems if len(set(stems)) == len(set(files)) else files)]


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


def name_of(point: Point) -> str:
    name = ",".join(setting.label for setting in point).lstrip(".")
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 17]}-{hashlib.sha256(name.encode()).hexdigest()[:16]}"
