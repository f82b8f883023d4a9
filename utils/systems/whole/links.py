"""The files that a config names, and the rules across all the files of its job."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ...problems import ConfigError, Problem, Severity, amended, blocking, origins_of
from ...rules.rule import DoubtfulError, UnknownError
from ...sources.nodes import Argument, Node, Scalar, Table, Unknown
from ...sources.stack import Stack
from ..tables.view import View
from . import agreements
from .facts import Fact, disagreement
from .parts import Part, Parts
from .places import Places
from .start import Start


def _places(view: View) -> Places:
    return view.context.job.places if view.context.job else Places()


def linked_parts(view: View) -> list[Part]:
    """Those that its keys name, then the others that its script gives it, then those that these name."""
    parts = Parts(view.files, _places(view), view.system.releases)
    found = []
    for key, system in view.system.links.items():
        node = view.entries[key].node if key in view.entries and key not in view.doubtful else None
        if node and system and view.entries[key].value and not _may_be_a_preset(node, view):
            found.append(parts.named_by(view.as_written(key), system))
    for part in view.context.job.parts if view.context.job else ():
        further = part.view.parts if part.view else []
        found += [one._replace(problems=()) for one in (part, *further)]  # The script has reported theirs.
    return found


def _may_be_a_preset(node: Node, view: View) -> bool:
    """A program that is only guessed at may take a name such as `zero2` in place of a file."""
    is_guess = view.context.job is not None and view.context.job.is_guess
    return is_guess and isinstance(node, Argument) and node.text.isidentifier()


def of_parts(view: View, not_checked: dict[str, str]) -> Iterator[Problem]:
    """The problems of the files that a config names. What has to be left out is added to `not_checked`."""
    for part in view.parts:
        yield from part.problems
        if part.why_not and not part.problems and part.name in [entry.value for entry in view.entries.values()]:
            not_checked[f"{part.name} was not checked"] = part.why_not


def whole_job(view: View, not_checked: dict[str, str]) -> Iterator[Problem]:
    """The problems across its files. They block."""
    yield from _missing_files(view)
    for rule in agreements.RULES:
        try:
            yield from map(blocking, rule(view))
        except UnknownError as error:
            not_checked[f"rules about {error.subject} were skipped"] = error.reason
        except DoubtfulError:
            continue


def _missing_files(view: View) -> Iterator[Problem]:
    """A model is often only on the cluster, so a missing one is an error only if another has nearly its name."""
    places = _places(view)
    model = next((key for key in view.system.model_keys if key in view.entries), None)
    for key in [*(key for key, system in view.system.links.items() if not system), model]:
        node = view.entries[key].node if key in view.entries else None
        name = view.entries[key].value if key in view.entries else None
        if not isinstance(node, Scalar) or isinstance(node, Unknown) or not isinstance(name, str) or name[:1] in "{":
            continue
        beside = view.files.paths.get(node.origin.source, "")
        if path := places.find(name, beside):
            yield from _unreadable(os.path.join(path, "config.json") if os.path.isdir(path) else path, view)
        elif key != model and not places.is_written(name):
            yield blocking(places.missing(name, node.origin, beside))
        elif key == model and view.context.model_file is None and _is_a_path(name, places, beside):
            problem = places.missing(name.rstrip("/"), node.origin, beside)
            yield blocking(amended(problem, severity=Severity.error_if(not ("did you mean" not in problem.message))))


def _is_a_path(name: str, places: Places, beside: str) -> bool:
    """Otherwise it may be a model's name on the Hub."""
    return name.startswith((".", "/", "~")) or ("/" in name and places.find(name.partition("/")[0], beside) is not None)


def _unreadable(path: str, view: View) -> Iterator[Problem]:
    if path.endswith(".json") and os.path.isfile(path):
        try:
            Stack(None, view.files).read(path, path)
        except ConfigError as error:
            yield from map(blocking, error.problems)


def softened(problem: Problem, start: Start) -> Problem:
    """What rests on a guess at the meaning of a program's flags is only a warning."""
    origins = origins_of(problem)
    has_file = any(origin.line and origin.source not in start.scripts for origin in origins)
    is_of_flags = any(origin.source in start.scripts for origin in origins) or not has_file
    if start.is_guess and is_of_flags and problem.code not in ("processes-differ", "auto-not-filled"):
        return amended(problem, severity=Severity.WARNING)
    return problem


def processes_are_devices(start: Start) -> Callable[[Any, Table], Iterable[Problem]]:
    """The rule for a system of classes, whose config says how many devices it is for."""

    def check(config: Any, tree: Table) -> Iterator[Problem]:
        try:
            devices = getattr(config, "devices", None)
        except ConfigError:
            return
        processes = start.processes
        if type(devices) is int and processes.value and processes.value != devices and start.launcher.name:
            config_fact = Fact(devices, f"the devices of the config ({devices}, {tree.origin.source})")
            yield blocking(disagreement("processes-differ", f"{processes} must equal {config_fact}", processes))

    return check
