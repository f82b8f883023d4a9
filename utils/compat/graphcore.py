"""Where Graphcore's command lines and files mean something else than runcard's. Its programs depend on each point."""

from __future__ import annotations

import argparse
import builtins
import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from ..cli.arguments import as_words, has_positionals, options_of
from ..cli.output import report
from ..jobs.loading import Loader
from ..problems import ConfigError, refusal
from ..resolve.lookup import get
from ..resolve.pipeline import Policy
from ..resolve.result import Resolved
from ..schema.paths import Target, all_fields
from ..schema.sections import Section
from ..sources.command_line import CommandLine, is_option, unexpected
from ..sources.flag_reader import FlagReader
from ..sources.flags import Flag, FlagNames
from ..sources.nodes import QUOTED, Items, Node, Scalar, Table, layers_of
from ..systems.base import System, with_own_keys


def graphcore_loader(system: System) -> Loader:
    loader = Loader(system)
    loader.stack.dialect = loader.stack.dialect._replace(
        has_extends=False, has_references=False, converts_defaults=False, validates=False
    )
    return loader


def in_notebook() -> bool:
    return hasattr(builtins, "get_ipython") or "ipykernel" in sys.modules


def read_words(argv: Sequence[str] | None, section: Section, options: Sequence[str]) -> list[str]:
    """A command line with each unique prefix of a flag written out."""
    words = as_words(argv)
    names = FlagNames(section)
    for index, word in enumerate(words):
        typed, equals, value = word.partition("=")
        if word == "--":
            break
        is_long = typed.startswith("--") and is_option(word)
        is_kernel_file = in_notebook() and typed == "--f"
        if is_long and not is_kernel_file and typed not in options and not names.match(typed):
            matches = [name for name in (*options, *_short_flags(names)) if name.startswith(typed)]
            if len(matches) > 1:
                raise refusal("ambiguous-flag", f"{typed}: is ambiguous; use one of {', '.join(matches)}")
            words[index] = (matches or [typed])[0] + equals + value
    return words


def _short_flags(names: FlagNames) -> Iterator[str]:
    """Each field's shortest flag."""
    for path, field, _ in all_fields(names.section):
        if not field.type.section:
            endings = ("--" + ".".join(path[start:]) for start in reversed(range(len(path))))
            yield from [name for name in endings if [target.path for target in names.match(name)] == [path]][:1]


def as_original(node: Node, section: Section | None) -> Node:
    """A file as the original read it: a section starts from its class's defaults, and `None` may be text."""
    if isinstance(node, Scalar):
        if node.text == "None":
            return Scalar(node.text, QUOTED, node.origin)
        return node
    if isinstance(node, Items):
        return Items([as_original(item, None) for item in node.items], node.origin)
    entries = {}
    for key, value in node.entries.items():
        if section and key in section.fields:
            inner = section.fields[key].type.sections
        else:
            inner = ()
        entries[key] = as_original(value, inner[0] if len(inner) == 1 else None)
    return Table(entries, node.origin, section)


class _Null(str):
    """The value of a bare Optional flag, as distinct from the same word typed out."""


class _Flags(FlagReader):
    def __init__(self, loader: Loader, application: argparse.ArgumentParser) -> None:
        super().__init__(
            loader.system.schema(), others=options_of(application), positionals=has_positionals(application)
        )
        self.loader = loader

    def implied_value(self, target: Target) -> list[str] | None:
        if "none" in target.type.kinds and not target.type.takes_list:
            return [_Null("null")]
        if "bool" in target.type.kinds:  # Unless it is declared with flag(), it flips what the file says.
            with contextlib.suppress(ConfigError):
                return [str(not get(_resolve(self.loader).config, ".".join(target.path)))]
            return ["true"]
        return [] if target.type.takes_list else None

    def unmatched(self, typed: str, targets: list[Target], words: list[str]) -> None:
        if targets or not in_notebook():
            super().unmatched(typed, targets, words)


def _resolve(loader: Loader) -> Resolved:
    return loader.resolve(Policy(allow_unknown=True))


def _node_of(flag: Flag) -> Node:
    """Text is never split at commas, or read as null."""
    type_ = flag.target.type
    is_text = type_.takes_text or any(option.item(0).takes_text for option in type_.only("list", "tuple"))
    if not is_text or any(isinstance(word, _Null) for word in flag.words):
        return flag.node
    texts: list[Node] = [Scalar(word, QUOTED, flag.node.origin) for word in flag.words]
    if len(texts) == 1:
        return texts[0]
    return Items(texts, flag.node.origin)


def finish(loader: Loader, parser: argparse.ArgumentParser, line: CommandLine) -> tuple[Any, argparse.Namespace]:
    """Apply a command line to the layers of a file or a preset."""
    stack = loader.stack
    stack.layers = [layer for table in stack.layers if isinstance(layer := as_original(table, stack.section), Table)]
    reader = _Flags(loader, parser)
    reader.read(line)
    if any(word in ("-h", "--help") for word in reader.left):
        from ..cli.help import show_help

        show_help(parser, with_own_keys(loader.system, stack))
    namespace, left = parser.parse_known_args(reader.left)
    stack.problems += reader.problems
    if not in_notebook():
        stack.problems += unexpected(left)
    stack.layers += layers_of((flag.key, _node_of(flag)) for flag in reader.flags)
    resolved = _resolve(loader)
    report(resolved.problems)
    return resolved.config, namespace
