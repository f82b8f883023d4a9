"""The library's functions, and the optional base class."""

from __future__ import annotations

import dataclasses
import os
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from .output.dump import FORMATS
from .output.plain import Flattener
from .problems import Origin, refusal
from .resolve.objects import node_of
from .resolve.pipeline import Policy, merge_stack, resolve
from .resolve.provenance import recall
from .resolve.result import Resolved
from .schema.declare import Copies, is_mutable
from .sources.files import Stack
from .sources.nodes import layers_of
from .systems.base import new_stack, translated
from .systems.registry import formats, system_of

if TYPE_CHECKING:
    import argparse

    from .checking.report import Report
    from .output.diff import Differences
    from .output.explain import Explanation

__all__ = ["Config", "check", "diff", "dump", "explain", "load", "parse", "parse_known"]

T = TypeVar("T")
File = str | os.PathLike[str]


def load(
    cls: type[T],
    *files: File,
    overrides: Mapping[str, Any] | None = None,
    preset: str | None = None,
    allow_unknown: bool = False,
    env_prefix: str | None = None,
) -> T:
    """Make a config from files in order, variables that start with `env_prefix`, and overrides by dotted path.

    It never reads the command line, and raises a ConfigError with every problem.
    Warnings go through the `warnings` module.
    """
    system = system_of(cls)
    stack = new_stack(system)
    stack.add_files(files, preset)
    if env_prefix is not None:
        from .sources.environment import add_environment

        add_environment(stack, env_prefix)
    _add_overrides(stack, overrides or {}, "overrides")
    return _warned(resolve(translated(system, stack), Policy(allow_unknown)))  # type: ignore[no-any-return]


def parse(
    cls: type[T],
    argv: Sequence[str] | None = None,
    *,
    allow_unknown: bool = False,
    env_prefix: str | None = None,
    check_world_size: bool = True,
) -> T:
    """Make a config from a command line: `--config` files, then flags. It prints any problems and exits with 2.

    Under torchrun, with `check_world_size`, the number of processes must equal the config's `devices`.
    """
    from .cli.parse import parse_command_line

    return parse_command_line(cls, argv, None, allow_unknown, env_prefix, check_world_size)[0]  # type: ignore[no-any-return]


def parse_known(
    cls: type[T],
    argv: Sequence[str] | None = None,
    *,
    parser: argparse.ArgumentParser,
    allow_unknown: bool = False,
    env_prefix: str | None = None,
    check_world_size: bool = True,
) -> tuple[T, argparse.Namespace]:
    """`parse`, beside an application's own parser, whose options win a clash. A flag that neither knows is an error."""
    from .cli.parse import parse_command_line

    return parse_command_line(cls, argv, parser, allow_unknown, env_prefix, check_world_size)


def dump(config: Any, *, format: str = "yaml", changed: bool = False) -> str:
    """A config as text that loads back to an equal object.

    Args:
        format: "yaml", "json", or for T5X "gin".
        changed: Write only what differs from the defaults.
    """
    return system_of(type(config)).write(config, format, changed=changed)


def check(*paths: File, schema: type | str | None = None, ignore: Iterable[str] = (), strict: bool = False) -> Report:
    """Check files and folders as `runcard check` does, and return what its `--format json` prints.

    Args:
        schema: A class, or what `--schema` takes. Without it, `[tool.runcard]` or the files decide.
        ignore: The codes of problems to leave out.
        strict: A file with a warning does not pass.
    """
    from .checking.linter import Linter
    from .checking.report import report_of
    from .checking.workspace import Workspace

    workspace = Workspace(schema)
    workspace.ignore([ignore] if isinstance(ignore, str) else list(ignore))
    linter = Linter(workspace, strict=strict)
    return report_of(linter.check(name) for name in linter.files_in([os.fspath(path) for path in paths]))


def explain(config: Any, path: str | None = None) -> Explanation:
    """Each value that was set in a config, where, and what it overrode. `str()` of the list is a report.

    Origins are known for the very object that `parse` or `load` returned. What has changed since, and any value of a
    copy that is not its default, has the origin "code".
    """
    from .output.explain import explain

    return explain(config, recall(config) or merge_stack(new_stack(system_of(type(config))))[0], path)


def diff(a: Any, b: Any) -> Differences:
    """How two configs differ in their values and computed values. `str()` of the list is a report.

    One of the two may be a file, which is loaded with the other's class.
    """
    from .output.diff import diff

    if isinstance(a, (str, os.PathLike)) and isinstance(b, (str, os.PathLike)):
        raise refusal("usage", "diff needs one config at least, to know the class; load one of the files first")
    a = load(type(b), a) if isinstance(a, (str, os.PathLike)) else a
    return diff(a, load(type(a), b) if isinstance(b, (str, os.PathLike)) else b)


def _add_overrides(stack: Stack, overrides: Mapping[str, Any], source: str) -> None:
    stack.layers += layers_of((str(key), node_of(value, Origin(source))) for key, value in overrides.items())


def _warned(resolved: Resolved) -> Any:
    for problem in resolved.problems:
        warnings.warn(str(problem), stacklevel=3)
    return resolved.config


def _own_annotations(cls: type) -> dict[str, Any]:
    if sys.version_info >= (3, 14):  # They are evaluated when they are read, and may name a class that comes later.
        import annotationlib

        return annotationlib.get_annotations(cls, format=annotationlib.Format.FORWARDREF)
    return cls.__annotations__


class Config:
    """An optional base for config dataclasses. It adds saving and loading, and allows mutable defaults."""

    __slots__ = ()

    def __init_subclass__(cls, **options: Any) -> None:
        # This runs before @dataclass, which refuses a mutable default but takes a factory.
        super().__init_subclass__(**options)
        for name, annotation in _own_annotations(cls).items():
            default = vars(cls).get(name, dataclasses.MISSING)
            if "__dataclass_fields__" in vars(cls) or "ClassVar" in str(annotation):
                continue
            if isinstance(default, dataclasses.Field) and is_mutable(default.default):
                default.default_factory, default.default = Copies(default.default), dataclasses.MISSING
            elif is_mutable(default):
                setattr(cls, name, dataclasses.field(default_factory=Copies(default)))
            elif default is dataclasses.MISSING and name in vars(Config):
                # A required field called `load` must not default to the method.
                setattr(cls, name, dataclasses.field())

    def dumps_yaml(self) -> str:
        """This config as YAML."""
        return dump(self)

    def save(self, path: File) -> None:
        """Write this config atomically, in the format of the file's suffix."""
        from .output.write import format_for, write_file

        write_file(path, dump(self, format=format_for(path, [*FORMATS, *formats()])))

    def save_as_yaml(self, path: File) -> None:
        """Write this config atomically as YAML."""
        from .output.write import write_file

        write_file(path, dump(self))

    def to_dict(self) -> dict[str, Any]:
        """This config as plain dicts, lists and scalars."""
        return Flattener().value(self)  # type: ignore[no-any-return]

    @classmethod
    def from_dict(cls: type[T], data: Mapping[str, Any], *, allow_unknown: bool = False) -> T:
        """The reverse of `to_dict`, with the same checks as for a file."""
        system = system_of(cls)
        stack = new_stack(system)
        stack.dialect = stack.dialect._replace(has_references=False)
        _add_overrides(stack, data, "from_dict")
        return _warned(resolve(translated(system, stack), Policy(allow_unknown)))  # type: ignore[no-any-return]

    @classmethod
    def load(cls: type[T], *files: File, **options: Any) -> T:
        """`runcard.load` for this class."""
        return load(cls, *files, **options)
