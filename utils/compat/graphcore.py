"""Where Graphcore's command lines and files mean something else than runcard's. Its programs depend on each point."""

from __future__ import annotations

import argparse
import builtins
import contextlib
import sys
from collections.abc import Iterator, Sequence
from dataclasses import MISSING
from typing import Any

from ..cli.arguments import as_words, has_positionals, options_of, parsed, unexpected
from ..cli.output import report
from ..problems import ConfigError
from ..resolve.lookup import get
from ..resolve.pipeline import Resolved, resolve
from ..schema.paths import Target, all_fields
from ..schema.sections import Section
from ..sources.files import Stack
from ..sources.flags import FlagReader, is_option, layers_of
from ..sources.nodes import QUOTED, Items, Node, Scalar, Table


def in_notebook() -> bool:
    return hasattr(builtins, "get_ipython") or "ipykernel" in sys.modules


def read_words(argv: Sequence[str] | None, section: Section, options: Sequence[str]) -> list[str]:
    """A command line with each unique prefix of a flag written out."""
    words = as_words(argv)
    reader = FlagReader(section)
    for index, word in enumerate(words):
        typed, equals, value = word.partition("=")
        if word == "--":
            break
        is_kernel_file = in_notebook() and typed == "--f"
        if (
            typed.startswith("--")
            and is_option(word)
            and typed not in options
            and not is_kernel_file
            and not reader.match(typed)
        ):
            matches = [name for name in (*options, *_short_flags(reader)) if name.startswith(typed)]
            if len(matches) > 1:
                raise ConfigError(f"{typed}: is ambiguous; use one of {', '.join(matches)}")
            words[index] = (matches or [typed])[0] + equals + value
    return words


def _short_flags(reader: FlagReader) -> Iterator[str]:
    """Each field's shortest flag."""
    for path, field, _ in all_fields(reader.section):
        if not field.type.section:
            endings = ("--" + ".".join(path[start:]) for start in reversed(range(len(path))))
            yield from [name for name in endings if [target.path for target in reader.match(name)] == [path]][:1]


def as_original(node: Node, section: Section | None) -> Node:
    """A file as the original read it: a section starts from its class's defaults, and `None` may be text."""
    if isinstance(node, Scalar):
        return Scalar(node.text, QUOTED, node.origin) if node.text == "None" else node
    if isinstance(node, Items):
        return Items([as_original(item, None) for item in node.items], node.origin)
    entries = {}
    for key, value in node.entries.items():
        inner = section.fields[key].type.sections if section and key in section.fields else ()
        entries[key] = as_original(value, inner[0] if len(inner) == 1 else None)
    return Table(entries, node.origin, section)


class _Null(str):
    """The value of a bare Optional flag, as distinct from the same word typed out."""


class _Flags(FlagReader):
    def __init__(self, stack: Stack, application: argparse.ArgumentParser) -> None:
        assert stack.section
        super().__init__(stack.section, others=options_of(application), positionals=has_positionals(application))
        self.stack = stack

    def bare_value(self, target: Target) -> list[str] | None:
        if target.field and target.field.const is not MISSING:
            return super().bare_value(target)
        if "none" in target.type.kinds and not target.type.takes_list:
            return [_Null("null")]
        if "bool" in target.type.kinds:  # Unless it is declared with flag(), it flips what the file says.
            with contextlib.suppress(ConfigError):
                return [str(not get(_resolve(self.stack).config, ".".join(target.path)))]
            return ["true"]
        return [] if target.type.takes_list else None

    def unmatched(self, typed: str, targets: list[Target], following: list[str]) -> int:
        return len(following) if in_notebook() and not targets else super().unmatched(typed, targets, following)


def _resolve(stack: Stack) -> Resolved:
    return resolve(stack, allow_unknown=True, check=False, verbatim_defaults=True, references=False)


def finish(stack: Stack, parser: argparse.ArgumentParser, words: list[str]) -> tuple[Any, argparse.Namespace]:
    """Apply a command line to the layers of a file or a preset."""
    stack.layers = [layer for table in stack.layers if isinstance(layer := as_original(table, stack.section), Table)]
    reader = _Flags(stack, parser)
    reader.read(words)
    if any(word in ("-h", "--help") for word in reader.left):
        from ..cli.help import show_help

        show_help(parser, stack)
    namespace, left = parser.parse_known_args(reader.left)
    stack.problems += [*reader.problems, *([] if in_notebook() else unexpected(left))]
    settings = []
    for typed, flag in zip(reader.flags, parsed(reader.flags), strict=True):
        node = flag.node()
        is_text = flag.target.type.takes_text or any(
            o.item(0).takes_text for o in flag.target.type.only("list", "tuple")
        )
        if is_text and not any(
            isinstance(word, _Null) for word in typed.words
        ):  # Text is never split at commas or read as null.
            texts: list[Node] = [Scalar(word, QUOTED, node.origin) for word in flag.words]
            node = texts[0] if len(texts) == 1 else Items(texts, node.origin)
        settings.append((flag.key, node))
    stack.layers += layers_of(settings)
    resolved = _resolve(stack)
    report(resolved.warnings)
    return resolved.config, namespace
