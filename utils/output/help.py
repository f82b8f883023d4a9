"""`--help`: every flag by section, with its docstring, its type and the value that the files give it."""

from __future__ import annotations

import argparse
import textwrap
from typing import Any, NamedTuple

from simple_parsing import SimpleHelpFormatter

from ..problems import DEFAULT, KeyPath, counted, printable
from ..resolve.build import Builder, failed
from ..resolve.merge import merge
from ..resolve.readable import inline
from ..resolve.result import Trees
from ..resolve.variants import tag_of
from ..schema.docstrings import field_help, section_help
from ..schema.scalars import BOUNDS
from ..schema.sections import Field, Section
from ..schema.types import Type
from ..sources.limits import Budget
from ..sources.nodes import Failed, Items, Node, Table, children

_HELP_COLUMN = 6
_LONGEST_UNBROKEN = 60
_UNBROKEN = "\0"  # A space at which a line is not wrapped.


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
        lines = [text]
        if len(text) > width:
            lines = textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False)
        return [line.replace(_UNBROKEN, " ") for line in lines]

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        """Wrap prose, and keep lines that are indented as they are."""
        lines = []
        for line in text.split("\n"):
            lines += [line] if line.startswith(" ") else self._split_lines(line, width - len(indent))
        return "\n".join(indent + line for line in lines)


def help_text(parser: argparse.ArgumentParser, trees: Trees) -> str:
    """The parser's own options, then the flags of a config. The parser is used up."""
    parser.formatter_class = _Formatter
    _Sections(parser, trees).add(trees.root, _Nodes(trees.written, trees.final), (), "fields", "")
    return parser.format_help()


def description_of(section: Section) -> str:
    return _escaped(section_help(section), description=True)


class _Nodes(NamedTuple):
    """One place in the tree as it was written, and in the tree without references."""

    written: Node | None = None
    final: Node | None = None

    def child(self, key: str) -> _Nodes:
        final = self.final.entries.get(key) if isinstance(self.final, Table) else None
        written = self.written.entries.get(key) if isinstance(self.written, Table) else None
        return _Nodes(written or final, final)


class _Sections:
    def __init__(self, parser: argparse.ArgumentParser, trees: Trees) -> None:
        self.parser = parser
        self.trees = trees
        self.taken = set(parser._option_string_actions)
        self.above: list[Section] = []

    def add(self, section: Section, nodes: _Nodes, path: KeyPath, title: str, description: str) -> None:
        """One group for a section's own flags, then the groups of the sections in it."""
        if not (isinstance(nodes.final, Table) and nodes.final.section is section):  # It is off, or another variant.
            defaults = merge(section, [], self.trees.dialect, Budget()).tree
            nodes = _Nodes(defaults, defaults)
        group = self.parser.add_argument_group(title, _escaped(description, description=True) or None)
        fields = [field for field in section.fields.values() if field.on_command_line]
        for field in fields:
            if field.type.kind != "section" and not field.transparent:
                self._add_flag(group, section, field, nodes.child(field.name), (*path, field.name))
        self.above.append(section)
        for field in fields:
            if field.type.holds_sections:
                self._add_inner(field.type, nodes.child(field.name), (*path, field.name), field_help(section, field))
        self.above.pop()

    def _add_inner(self, type_: Type, nodes: _Nodes, path: KeyPath, text: str) -> None:
        for option in type_.options:
            if option.section and option.section not in self.above:
                title, description = ".".join(path), section_help(option.section)
                if len(type_.sections) > 1:
                    title += f" ({tag_of(option.section, type_.sections)})"
                if type_.kind == "section" and text:  # Otherwise the field has a flag of its own, with that text.
                    description = text
                self.add(option.section, nodes, path, title, description)
            elif option.kind == "tuple":
                for index, member in enumerate(option.members):
                    self._add_inner(member, _Nodes(), (*path, str(index)), "")
            elif option.holds_sections and option.members:
                self._add_inner(option.members[-1], _Nodes(), (*path, "KEY" if option.kind == "dict" else "N"), "")

    def _add_flag(self, group: Any, section: Section, field: Field, nodes: _Nodes, path: KeyPath) -> None:
        name = "--" + ".".join(path)
        names = [f"--.{name[2:]}" if name in self.taken else name, *map(_with_dashes, field.aliases)]
        value = f"({_value(field, nodes, path)})"
        if len(value) < _LONGEST_UNBROKEN:
            value = value.replace(" ", _UNBROKEN)
        text = f"{field_help(section, field)} {value}".strip()
        # Not add_argument: the variants of a union show the same flag more than once.
        group._group_actions.append(argparse.Action(names, name, metavar=_metavar(field.type), help=_escaped(text)))


def _with_dashes(alias: str) -> str:
    if alias.startswith("-"):
        return alias
    return f"-{alias}" if len(alias) == 1 else f"--{alias}"


def _metavar(type_: Type) -> str:
    if type_.kind == "bool":
        return "[bool]"
    bounds = (f"{BOUNDS[name].sign} {limit}" for option in type_.options for name, limit in option.bounds.items())
    return f"{type_} {', '.join(dict.fromkeys(bounds))}"


def _value(field: Field, nodes: _Nodes, path: KeyPath) -> str:
    """A field's value so far, and where it is from."""
    if nodes.written is None or nodes.final is None:
        return f"default: {printable(inline(field.default))}" if field.settled else "required"
    node = nodes.written if isinstance(nodes.final, Failed) else nodes.final
    if isinstance(node, Table) and node.section:
        shown = node.section.name
    elif isinstance(node, (Table, Items)) and field.type.holds_sections:
        shown = counted(len(list(children(node))), "element")
    else:
        value = Builder(constructs=False).value(node, field.type, path)
        shown = printable(getattr(node, "text", "invalid") if failed(value) else inline(value))
    origin = nodes.written.origin
    return f"default: {shown}" if origin is DEFAULT else f"{shown}, from {origin}"


def _escaped(text: str, *, description: bool = False) -> str:
    """argparse formats help with %, and a description only if it mentions the program."""
    return text if description and "%(prog)" not in text else text.replace("%", "%%")
