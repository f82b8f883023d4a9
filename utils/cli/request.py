"""What every command shares: its options, its schema, and the layers that its command line asks for."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Sequence

from ..problems import ConfigError, Origin, Problem
from ..resolve.pipeline import Resolved, resolve
from ..schema.sections import Section, section_of
from ..sources.environment import COMMAND_PREFIX, add_environment
from ..sources.files import Files, Stack
from ..sources.flags import Flag, FlagReader, flag_layers
from ..systems import recognise, system_class
from .arguments import add_flags, options_of, parse_own, unexpected
from .commands import COMMANDS
from .output import report


class Request:
    def __init__(self, parser: argparse.ArgumentParser, argv: Sequence[str]) -> None:
        self.parser = parser
        self.options, self.words = parse_own(parser, argv)
        self.files = Files(self.options.gin_search_paths or ())
        self.names: list[str] = self.options.config or []
        self._schema: Section | None = None
        if self.options.schema is not None:
            from .find_schema import find_schema

            self._schema = find_schema(self.options.schema)

    def section(self, names: Sequence[str]) -> Section:
        """The schema that `--schema` names, else the system that these files are written for."""
        if self._schema:
            return self._schema
        if any(name.lower().endswith(".gin") for name in names):
            return section_of(system_class("t5x"))
        files = Stack(None, self.files)
        files.add_files(names)
        return section_of(system_class(recognise(files.layers)))

    def section_alone(self) -> Section:
        """The schema, for a command that takes no values."""
        problems = unexpected([word for word in self.words if word != FlagReader.BREAK])
        files = Stack(None, self.files)
        files.add_files(self.names)
        if problems or not files.complete:
            raise ConfigError([*problems, *files.problems])
        return self.section(self.names)

    def file_layers(self, names: Sequence[str], preset: str | None, *, needs_preset: bool = True) -> Stack:
        stack = Stack(self.section(names), self.files)
        stack.add_files(names, preset, needs_preset=needs_preset)
        return stack

    def stack(self) -> Stack:
        """Every layer of the command line."""
        stack = self.file_layers(self.names, self.options.preset)
        add_environment(stack, COMMAND_PREFIX)
        self.add_flags(stack)
        return stack

    def add_flags(self, stack: Stack) -> None:
        assert stack.section
        reader = FlagReader(stack.section, others=options_of(self.parser), allow_unknown=self.options.allow_unknown)
        reader.read(self.words)
        stack.problems += [
            Problem("a command comes first, before any option", origin=Origin(word))
            for word in reader.left
            if word in COMMANDS
        ]
        stack.problems += unexpected([word for word in reader.left if word not in COMMANDS])
        add_flags(stack, reader)

    def try_with(self, stack: Stack, flags: Iterable[Flag]) -> Resolved:
        """The config with further flags on top. The stack stays as it is, and nothing is printed."""
        stack = stack.copy()
        stack.layers += flag_layers(flags)
        return resolve(stack, allow_unknown=self.options.allow_unknown)

    def read_flags(self, stack: Stack, words: Sequence[str]) -> list[Flag]:
        """Flags that a command makes up itself."""
        assert stack.section
        reader = FlagReader(stack.section, allow_unknown=self.options.allow_unknown)
        reader.read(words)
        if reader.problems:
            raise ConfigError(reader.problems)
        return reader.flags

    def resolve(self, stack: Stack | None = None) -> Resolved:
        """The validated config. Its warnings are printed."""
        resolved = resolve(stack or self.stack(), allow_unknown=self.options.allow_unknown)
        report(resolved.warnings)
        return resolved
