"""`--help`: every flag by section, with its docstring, its type and the value that the files give it."""

from __future__ import annotations

import argparse
import contextlib
import sys
import textwrap
from collections.abc import Sequence
from typing import Any, NoReturn

from simple_parsing import SimpleHelpFormatter

from ..output.dump import inline
from ..problems import DEFAULT, KeyPath, printable
from ..resolve.build import Builder
from ..resolve.convert import FAILED
from ..resolve.pipeline import merge
from ..resolve.variants import tag_of
from ..schema.docstrings import field_help, section_help
from ..schema.sections import Field, Section
from ..schema.types import Type
from ..sources.files import Stack
from ..sources.nodes import Items, Node, Table
from .output import counted, report

_HELP_COLUMN = 6
_UNBROKEN = "\0"  # A space at which a line is not wrapped.
_BOUNDS = {"ge": ">=", "gt": ">", "le": "<=", "lt": "<"}


class _Formatter(SimpleHelpFormatter):
    """Each flag on a line of its own with its text below, since dotted paths leave no room for two columns."""

    def __init__(self, prog: str, **options: Any) -> None:
        super().__init__(prog, max_help_position=_HELP_COLUMN, **options)
        self._width: int = min(self._width, 100)

    def _get_help_string(self, action: argparse.Action) -> str | None:
        return action.help

    def _format_action_invocation(self, action: argparse.Action) -> str:
        value = action.metavar or ("{" + ",".join(action.choices) + "}" if action.choices else "")
        line = f"{', '.join(action.option_strings)} {value}".strip()
        if len(line) + 2 <= self._width:
            return line
        return "\n      ".join(self._split_lines(line.replace(",", ", ").replace(",  ", ", "), self._width - 6))

    def _split_lines(self, text: str, width: int) -> list[str]:
        lines = (
            [text] if len(text) <= width else textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False)
        )
        return [line.replace(_UNBROKEN, " ") for line in lines]

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        """Wrap prose, and keep lines that are indented as they are."""
        lines = (
            part
            for line in text.split("\n")
            for part in self._split_lines(line, 999 if line[:1] == " " else width - len(indent))
        )
        return "\n".join(indent + line for line in lines)


def show_help(
    parser: argparse.ArgumentParser,
    stack: Stack,
    application: argparse.ArgumentParser | None = None,
    arguments: Sequence[str] = (),
) -> NoReturn:
    """Print help and exit. An application's own help comes first."""
    assert stack.section
    report(stack.problems)
    if application is None:
        parser.usage = parser.usage or "%(prog)s [--config FILE]... [--FIELD VALUE]..."
        parser.description = parser.description or _escaped(section_help(stack.section), description=True)
    else:
        parser.usage = argparse.SUPPRESS
        parser._optionals.title = "config options"
        if application.add_help:
            with contextlib.suppress(SystemExit):
                application.parse_known_args(
                    [*arguments[:1], "--help"] if arguments[:1] and arguments[0][:1] != "-" else ["--help"]
                )
        else:
            application.print_help()
        print()
    parser.formatter_class = _Formatter
    merger = merge(stack)
    _Sections(parser, Builder(merger, complete=False)).add(stack.section, merger.tree, (), "", "")
    sys.stdout.write(parser.format_help())
    sys.stdout.flush()
    raise SystemExit(0)


class _Sections:
    def __init__(self, parser: argparse.ArgumentParser, builder: Builder) -> None:
        self.parser = parser
        self.builder = builder
        self.taken = set(parser._option_string_actions)
        self.above: list[Section] = []

    def add(self, section: Section, table: Table | None, path: KeyPath, title: str, description: str) -> None:
        """One group for a section's own flags, then the groups of the sections in it."""
        table = table if table and table.section is section else Table({}, DEFAULT, section)
        group = self.parser.add_argument_group(title or "fields", _escaped(description, description=True) or None)
        fields = [field for field in section.fields.values() if field.on_command_line]
        nodes = {field.name: self.builder.merger.child(table, field, (*path, field.name)) for field in fields}
        for field in fields:
            if field.type.kind != "section" and not field.bare:
                self._add_flag(group, section, field, nodes[field.name], (*path, field.name))
        self.above.append(section)
        for field in fields:
            self._add_inner(field.type, nodes[field.name], (*path, field.name), field_help(section, field))
        self.above.pop()

    def _add_inner(self, type_: Type, node: Node | None, path: KeyPath, text: str) -> None:
        for option in type_.options:
            if option.section and option.section not in self.above:
                variant = f" ({tag_of(option.section, type_.sections)})" if len(type_.sections) > 1 else ""
                description = (text if type_.kind == "section" else "") or section_help(option.section)
                table = node if isinstance(node, Table) else None
                self.add(option.section, table, path, ".".join(path) + variant, description)
            elif option.kind == "tuple":
                for index, member in enumerate(option.members):
                    self._add_inner(member, None, (*path, str(index)), "")
            elif option.holds_sections and option.members:
                self._add_inner(option.members[-1], None, (*path, "KEY" if option.kind == "dict" else "N"), "")

    def _add_flag(self, group: Any, section: Section, field: Field, node: Node | None, path: KeyPath) -> None:
        name = "--" + ".".join(path)
        names = [f"--.{name[2:]}" if name in self.taken else name]
        names += [alias if alias.startswith("-") else "-" * min(len(alias), 2) + alias for alias in field.aliases]
        value = f"({self._value(field, node, path)})"
        text = f"{field_help(section, field)} {value.replace(' ', _UNBROKEN) if len(value) < 60 else value}".strip()
        bounds = {
            f"{_BOUNDS[name]} {bound}": 0 for option in field.type.options for name, bound in option.bounds.items()
        }
        metavar = "[bool]" if field.type.kind == "bool" else f"{field.type} {', '.join(bounds)}"
        # Not add_argument: the variants of a union show the same flag more than once.
        group._group_actions.append(argparse.Action(names, name, metavar=metavar, help=_escaped(text)))

    def _value(self, field: Field, node: Node | None, path: KeyPath) -> str:
        if node is None:
            return "required"
        if isinstance(node, Table) and node.section:
            shown = node.section.name
        elif isinstance(node, (Table, Items)) and field.type.holds_sections:
            shown = counted(len(node.items if isinstance(node, Items) else node.entries), "element")
        else:
            value = self.builder.value(node, field.type, path)
            shown = printable(getattr(node, "text", "invalid") if value is FAILED else inline(value))
        return f"default: {shown}" if node.origin is DEFAULT else f"{shown}, from {node.origin}"


def _escaped(text: str, *, description: bool = False) -> str:
    """argparse formats help with %, and a description only if it mentions the program."""
    return text if description and "%(prog)" not in text else text.replace("%", "%%")
