"""`--help`: every flag by section, with its docstring, its type and the value that the files give it."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from dataclasses import MISSING
from typing import TYPE_CHECKING, Any, NamedTuple

from ..problems import DEFAULT, KeyPath, counted, printable
from ..resolve.build import Builder, failed
from ..resolve.merge import Merger
from ..resolve.objects import COLLECTIONS
from ..resolve.provenance import INPUTS
from ..resolve.readable import inline, readable
from ..resolve.result import Trees
from ..resolve.secrets import Secrets
from ..schema.docstrings import field_help, section_help
from ..schema.fields import Field
from ..schema.scalars import BOUNDS
from ..schema.secret_names import MASK
from ..schema.sections import Section, section_for
from ..schema.types import ANY, Type
from ..schema.variant_names import tag_of, variant_names
from ..sources.nodes import Failed, Items, Node, PythonValue, Table, children
from ..sources.stack import Stack
from .help_format import UNBROKEN, Formatter

if TYPE_CHECKING:
    from ..sources.groups import Groups

_LONGEST_UNBROKEN = 60
_MOST_SUBCLASSES = 12


def help_text(parser: argparse.ArgumentParser, trees: Trees, groups: Groups | None = None, topic: str = "") -> str:
    """The flags of a config, then the parser's own options. The parser is used up.

    runcard's own classes have many fields, so each only gets its first sentence unless there is a topic.
    """
    parser.formatter_class = Formatter
    own = len(parser._action_groups)
    sections = _Sections(parser, trees, groups, is_brief=not topic and trees.root.is_ours)
    sections.add_overlays()
    sections.add(_Group(trees.written.section or trees.root, (), "fields"), _Nodes(trees.written, trees.final))
    parser._action_groups = [*parser._action_groups[own:], *parser._action_groups[:own]]
    if topic:
        from .help_topic import keep_matching

        return keep_matching(parser, topic) or parser.format_help()
    return parser.format_help()


def description_of(section: Section) -> str:
    if section.parts:
        return ""
    return _escaped(section_help(section), description=True)


class _Nodes(NamedTuple):
    """One place in the tree as it was written, and in the tree without references."""

    written: Node | None = None
    final: Node | None = None

    def section(self, type_: Type) -> Section | None:
        if isinstance(self.final, PythonValue):
            return section_for(self.final.value, type_)
        if isinstance(self.final, Table):
            return self.final.section
        return None

    def child(self, section: Section, key: str) -> _Nodes:
        final = _child(self.final, section, key)
        return _Nodes(_child(self.written, section, key) or final, final)


def _child(node: Node | None, section: Section, key: str) -> Node | None:
    if not isinstance(node, PythonValue):
        if isinstance(node, Table):
            return node.entries.get(key)
        return None
    value = section.adapter.value(node.value, key)
    if section.fields[key].is_input_only and (inputs := INPUTS.recall(node.value)):
        value = inputs.given.get(key, MISSING)
    if value is MISSING:
        return None
    return PythonValue(value, node.origin)


class _Group(NamedTuple):
    """The flags of one section. Those of `base` have been shown already."""

    section: Section
    path: KeyPath
    title: str
    description: str = ""
    base: Section | None = None


class _Sections:
    def __init__(self, parser: argparse.ArgumentParser, trees: Trees, groups: Groups | None, *, is_brief: bool) -> None:
        self.parser = parser
        self.groups = groups
        self.is_brief = is_brief
        self.secrets = Secrets(trees.root, trees)
        self.dialect = trees.dialect
        self.taken = set(parser._option_string_actions)
        self.above: list[Section] = []

    def add_overlays(self) -> None:
        if not self.groups or not (overlays := self.groups.overlays()):
            return
        shown = self.parser.add_argument_group(
            "overlays", "Files that go over the others, and under the fields' flags."
        )
        for name in overlays:
            metavar = _listed(self.groups.options((name,)))
            shown._group_actions.append(argparse.Action([f"--{name}"], name, metavar=metavar, help=""))

    def _shortened(self, text: str) -> str:
        first, end, _ = text.partition(". ")
        return first + end.strip() if self.is_brief else text

    def _options(self, path: KeyPath) -> list[str]:
        return list(self.groups.options(path)) if self.groups else []

    def add(self, group: _Group, nodes: _Nodes) -> None:
        """One group for a section's own flags, then the groups of the sections in it."""
        section, path = group.section, group.path
        shown = self.parser.add_argument_group(
            group.title, _escaped(self._shortened(group.description), description=True) or None
        )
        inherited = group.base.fields if group.base else {}
        fields = [field for name, field in section.fields.items() if field.on_command_line and name not in inherited]
        for field in fields:
            if _has_a_flag(field) or self._options((*path, field.name)):
                self._add_flag(shown, section, field, nodes.child(section, field.name), (*path, field.name))
        self.above.append(section)
        for field in fields:
            inner = nodes.child(section, field.name)
            if field in section.parts:
                part = field.type.sections[0]
                self.add(_Group(part, field.path(path), field.name, section_help(part)), inner)
            elif field.type.holds_sections:
                self._add_inner(field.type, inner, (*path, field.name), field_help(section, field))
        self.above.pop()

    def _add_inner(self, type_: Type, nodes: _Nodes, path: KeyPath, text: str) -> None:
        if type_.presets:
            self._add_presets(type_, nodes, path)
            return
        for option in type_.options:
            if option.section:
                self._add_variant(option.section, type_, nodes, path, text)
            elif option.kind == "tuple":
                for index, member in enumerate(option.members):
                    self._add_inner(member, _Nodes(), (*path, str(index)), "")
            elif option.holds_sections and option.members:
                self._add_inner(option.members[-1], _Nodes(), (*path, "KEY" if option.kind == "dict" else "N"), "")

    def _add_variant(self, section: Section, type_: Type, nodes: _Nodes, path: KeyPath, text: str) -> None:
        """A declared class, and then what each of its subclasses adds. The one that has been chosen is shown whole."""
        current = nodes.section(type_)
        is_within_one = any(outer.descends_from(section) for outer in self.above)
        listed = [] if is_within_one else section.subclasses(_MOST_SUBCLASSES)
        if current and current.descends_from(section):
            listed = [current, *listed]
        listed = [inner for inner in dict.fromkeys(listed) if inner not in type_.sections]
        for variant in (section, *listed):
            if variant in self.above or not variant.adapter.can_construct:
                continue
            group = _Group(variant, path, ".".join(path), section_help(variant))
            if type_.has_variants or listed:
                group = group._replace(title=f"{group.title} ({tag_of(variant, type_)})")
            elif type_.kind == "section" and text:  # Otherwise the field has a flag of its own, with that text.
                group = group._replace(description=text)
            if variant is current:
                self.add(group, nodes)
            else:
                self.add(group._replace(base=None if variant is section else section), self._defaults(variant))

    def _add_presets(self, type_: Type, nodes: _Nodes, path: KeyPath) -> None:
        current = nodes.final.preset if isinstance(nodes.final, Table) else ""
        for name, preset in type_.presets.items():
            if preset.section not in self.above:
                group = _Group(preset.section, path, f"{'.'.join(path)} ({name})", section_help(preset.section))
                self.add(group, nodes if name == current else self._defaults(preset.section, type_, name))

    def _defaults(self, section: Section, type_: Type = ANY, preset: str = "") -> _Nodes:
        """For a section that is off, or is not the chosen variant."""
        merger = Merger(Stack(section, dialect=self.dialect))
        if preset:
            table = merger.defaults.of_preset(preset, type_)
        else:
            table = Table({}, DEFAULT, section)
        merger.fill(table, ())
        return _Nodes(table, table)

    def _add_flag(self, group: Any, section: Section, field: Field, nodes: _Nodes, path: KeyPath) -> None:
        name = "--" + ".".join(path)
        names = [f"--.{name[2:]}" if name in self.taken else name, *map(_with_dashes, field.aliases)]
        names += [f"--{negative}" for negative in field.negative_flags]
        if field.is_positional:
            names.insert(0, field.name.upper())
        value = f"({self._value(field, nodes, path)})"
        if section.adapter.holds_arguments and field.is_optional and nodes.final is None:
            value = "(may be left to the call)"
        metavar = _metavar(field)
        if options := self._options(path):
            variants = variant_names(field.type).split(", ") if field.type.has_variants else []
            metavar = _listed([*options, *(one for one in variants if one.lower() not in options)])
        if len(value) < _LONGEST_UNBROKEN:
            value = value.replace(" ", UNBROKEN)
        text = f"{self._shortened(field_help(section, field))} {value}".strip()
        # Not add_argument: the variants of a union show the same flag more than once.
        group._group_actions.append(argparse.Action(names, name, metavar=metavar, help=_escaped(text)))

    def _value(self, field: Field, nodes: _Nodes, path: KeyPath) -> str:
        """A field's value so far, and where it is from."""
        if nodes.final is None and field.default is MISSING:
            if field.settled:
                return "optional"
            return "required"
        if nodes.final is None:
            nodes = _Nodes(final=PythonValue(field.default, DEFAULT))
        shown, origin = self._shown(field, nodes, path), getattr(nodes.written, "origin", DEFAULT)
        if origin is DEFAULT:
            return f"default: {shown}"
        return f"{shown}, from {origin}"

    def _shown(self, field: Field, nodes: _Nodes, path: KeyPath) -> str:
        if isinstance(nodes.final, Failed):
            node = nodes.written
        else:
            node = nodes.final
        assert node
        if isinstance(node, Table) and node.option:
            return node.option
        if section := nodes.section(field.type):
            return getattr(node, "preset", "") or section.name
        if isinstance(node, (Table, Items)) and field.type.holds_sections:
            return counted(len(list(children(node))), "element")
        value = Builder(constructs=False).value(node, field.type, path)
        if failed(value):
            return printable(self._masked(getattr(node, "text", "invalid"), field, path))
        if field.type.holds_sections and isinstance(value, (dict, *COLLECTIONS)):
            return counted(len(value), "element")
        masked = self._masked(readable(value, field.type), field, path)
        if masked == MASK:
            return MASK
        return printable(inline(masked))

    def _masked(self, data: Any, field: Field, path: KeyPath) -> Any:
        """The path of a list's element has N in it, and so leads to no field."""
        if field.secret and data not in (None, ""):
            return MASK
        return self.secrets.masked(data, path)


def _has_a_flag(field: Field) -> bool:
    """A plain section only has one where a subclass may be named."""
    if field.transparent:
        return False
    return field.type.section is None or field.type.section.has_subclasses()


def _listed(names: Iterable[str]) -> str:
    return "{" + ",".join(names) + "}"


def _with_dashes(alias: str) -> str:
    if alias.startswith("-"):
        return alias
    if len(alias) == 1:
        return f"-{alias}"
    return f"--{alias}"


def _metavar(field: Field) -> str:
    type_ = field.type
    if field.action in ("count", "store_const", "append_const"):
        return ""
    if type_.kind == "bool":
        return "[bool]"
    if type_.section:
        return "{" + variant_names(type_).replace(", ", ",") + "}"
    bounds = (f"{BOUNDS[name].sign} {limit}" for option in type_.options for name, limit in option.bounds.items())
    return f"{type_} {', '.join(dict.fromkeys(bounds))}"


def _escaped(text: str, *, description: bool = False) -> str:
    """argparse formats help with %, and a description only if it mentions the program."""
    if description and "%(prog)" not in text:
        return text
    return text.replace("%", "%%")
