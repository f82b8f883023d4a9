"""The library's functions, and the optional base class."""

from __future__ import annotations

import dataclasses
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

from .output.contents import FORMATS, Contents, Dump
from .problems import Problem, refusal
from .resolve.given import add_layers, add_overrides
from .resolve.pipeline import Policy, merge_stack, resolve
from .resolve.provenance import TREES
from .resolve.result import Resolved
from .schema.adapters.base import annotations_of
from .schema.declare import Copies, is_mutable
from .schema.sections import section_of
from .systems.base import new_stack, translated
from .systems.registry import formats, system_of

if TYPE_CHECKING:
    import argparse

    from .checking.report import Report
    from .output.diff import Differences
    from .output.explain import Explanation

__all__ = ["Config", "check", "diff", "dump", "explain", "load", "parse", "parse_known", "register_type", "to_dict"]

T = TypeVar("T")
File = str | os.PathLike[str]


@overload
def load(
    cls: type[T],
    *files: File | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = ...,
    preset: str | None = ...,
    allow_unknown: bool = ...,
    env_prefix: str | None = ...,
) -> T: ...
@overload
def load(cls: tuple[type, ...], *files: File | Mapping[str, Any], **options: Any) -> tuple[Any, ...]: ...
def load(  # type: ignore[misc]
    cls: Any,
    *files: File | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    preset: str | None = None,
    allow_unknown: bool = False,
    env_prefix: str | None = None,
) -> Any:
    """Make a config from files in order, variables that start with `env_prefix`, and overrides by dotted path.

    A mapping may stand in place of a file. A tuple of classes gives a tuple, from keys that are all on one level.
    It never reads the command line, and raises a ConfigError with every problem.
    Warnings go through the `warnings` module.
    """
    system = system_of(cls)
    stack = new_stack(system)
    add_layers(stack, files, overrides, preset, env_prefix)
    return _warned(resolve(translated(system, stack), Policy(allow_unknown)))


@overload
def parse(
    cls: type[T],
    argv: Sequence[str] | None = ...,
    *,
    allow_unknown: bool = ...,
    env_prefix: str | None = ...,
    check_world_size: bool = ...,
) -> T: ...
@overload
def parse(cls: Any, argv: Sequence[str] | None = ..., **options: Any) -> Any: ...
def parse(  # type: ignore[misc]
    cls: Any,
    argv: Sequence[str] | None = None,
    *,
    allow_unknown: bool = False,
    env_prefix: str | None = None,
    check_world_size: bool = True,
) -> Any:
    """Make a config from a command line: `--config` files, then flags. It prints any problems and exits with 2.

    A tuple of classes gives a tuple. A union of classes gives sub-commands, and an instance of the one that is named.
    Under torchrun, with `check_world_size`, the number of processes must equal the config's `devices`.
    """
    from .cli.parse import parse_command_line

    return parse_command_line(cls, argv, None, allow_unknown, env_prefix, check_world_size)[0]


def parse_known(
    cls: type[T] | Any,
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


def dump(config: Any, *, format: str = "yaml", changed: bool = False, inputs: bool = False) -> str:
    """A config as text that loads back to an equal object.

    Args:
        format: "yaml", "json", "toml", or for T5X "gin".
        changed: Write only what differs from the defaults.
        inputs: Write only what the files, variables, flags and overrides set, with references unresolved.
    """
    dumped = _dumped(config, format, Contents(changed, inputs))
    _warn(dumped.warnings())
    return dumped.text


def to_dict(config: Any, *, flat: bool = False) -> dict[str, Any]:
    """A config for a tracker or a log: only what JSON can hold, with secrets masked. With `flat`, by dotted keys."""
    from .output.tracked import tracked

    return tracked(config, flat=flat)


def register_type(cls: type[T], *, read: Callable[[Any], T], write: Callable[[T], Any] = str) -> None:
    """Let fields of a class, or of its subclasses, be set in files and by flags.

    Args:
        read: Makes a value from its text, or from the plain data of a list or a mapping. It may raise anything.
        write: The reverse, for dumps.
    """
    from .schema.scalars import register
    from .schema.sections import forget_sections

    if not isinstance(cls, type) or not callable(read) or not callable(write):
        raise refusal("usage", "register_type takes a class, and the functions read= and write=")
    register(cls, read, write)
    forget_sections()


def check(*paths: File, schema: type | str | None = None, ignore: Iterable[str] = (), strict: bool = False) -> Report:
    """Check files and folders as `runcard check` does, and return what its `--format json` prints.

    Args:
        schema: A class, or what `--schema` takes. Without it, `[tool.runcard]` or the files decide.
        ignore: The codes of problems to leave out.
        strict: A file with a warning does not pass.
    """
    from .checking.linter import Linter
    from .checking.report import report_of
    from .project.workspace import Workspace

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

    return explain(config, TREES.recall(config) or merge_stack(new_stack(system_of(_schema_of(config))))[0], path)


def diff(a: Any, b: Any) -> Differences:
    """How two configs differ in their values and computed values. `str()` of the list is a report.

    One of the two may be a file, which is loaded with the other's class.
    """
    from .output.diff import diff

    if isinstance(a, (str, os.PathLike)) and isinstance(b, (str, os.PathLike)):
        raise refusal("usage", "diff needs one config at least, to know the class; load one of the files first")
    if isinstance(a, (str, os.PathLike)):
        a = load(_schema_of(b), a)
    return diff(a, load(_schema_of(a), b) if isinstance(b, (str, os.PathLike)) else b)


def _schema_of(config: Any) -> Any:
    if type(config) is tuple:
        return tuple(map(type, config))
    trees = TREES.recall(config)
    return trees.root.cls if trees and type(config) is dict else type(config)  # A TypedDict's instance is a dict.


def _dumped(config: Any, format: str, contents: Contents) -> Dump:
    return system_of(type(config)).write(config, format, contents)


def _warned(resolved: Resolved) -> Any:
    _warn(resolved.problems, stacklevel=4)
    return resolved.config


def _warn(problems: Iterable[Problem], stacklevel: int = 3) -> None:
    for problem in problems:
        warnings.warn(str(problem), stacklevel=stacklevel)


def save(config: Any, path: File, format: str) -> None:
    """For the classes' own methods. It is not exported."""
    from .output.write import write_file

    dumped = _dumped(config, format, Contents())
    write_file(path, dumped.text, is_private=bool(dumped.exposed))
    _warn(dumped.warnings(os.fspath(path)), stacklevel=4)


def _is_our_method(attribute: Any) -> bool:
    return callable(attribute) and getattr(attribute, "__module__", "") in (
        __name__,
        f"{__package__}.compat.serializable",
    )


class Config:
    """An optional base for config dataclasses. It adds saving and loading, and allows mutable defaults."""

    __slots__ = ()

    def __init_subclass__(cls, **options: Any) -> None:
        # This runs before @dataclass, which refuses a mutable default but takes a factory.
        super().__init_subclass__(**options)
        for name, annotation in annotations_of(cls).items():
            default = vars(cls).get(name, dataclasses.MISSING)
            if "__dataclass_fields__" in vars(cls) or "ClassVar" in str(annotation):
                continue
            if isinstance(default, dataclasses.Field) and is_mutable(default.default):
                default.default_factory, default.default = Copies(default.default), dataclasses.MISSING
            elif is_mutable(default):
                setattr(cls, name, dataclasses.field(default_factory=Copies(default)))
            elif default is dataclasses.MISSING and _is_our_method(getattr(cls, name, None)):
                # A required field called `load` must not default to the method.
                setattr(cls, name, dataclasses.field())

    def dumps_yaml(self) -> str:
        """This config as YAML."""
        return dump(self)

    def save(self, path: File) -> None:
        """Write this config atomically, in the format of the file's suffix."""
        from .output.write import format_for

        save(self, path, format_for(path, [*FORMATS, *formats()]))

    def save_as_yaml(self, path: File) -> None:
        """Write this config atomically as YAML."""
        save(self, path, "yaml")

    def to_dict(self) -> dict[str, Any]:
        """This config as plain dicts, lists and scalars."""
        from .output.plain import Flattener, Place, Style

        flattener = Flattener(Style())
        data: dict[str, Any] = flattener.value(self, Place(section_of(type(self)).type))
        flattener.require_all_written()
        return data

    @classmethod
    def from_dict(cls: type[T], data: Mapping[str, Any], *, allow_unknown: bool = False) -> T:
        """The reverse of `to_dict`, with the same checks as for a file."""
        system = system_of(cls)
        stack = new_stack(system)
        stack.dialect = stack.dialect._replace(has_references=False)
        add_overrides(stack, data, "from_dict")
        return _warned(resolve(translated(system, stack), Policy(allow_unknown)))  # type: ignore[no-any-return]

    @classmethod
    def load(cls: type[T], *files: File, **options: Any) -> T:
        """`runcard.load` for this class."""
        return load(cls, *files, **options)
