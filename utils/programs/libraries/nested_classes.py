"""tyro, draccus, simple-parsing and runcard, which make flags of nested dataclasses or of a function's parameters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import MISSING
from typing import Any, NamedTuple

from ..definitions import Class, EnumMember, Function
from ..fields import Field, field_of, fields_of
from ..grammar import Grammar, Kind, Option, Style
from ..imports import is_command_line
from ..run import Imitations
from ..values import OPAQUE, Call, Method, Model, is_plain
from .argument_parser import Parser

_DEEPEST = 6
_RUNCARDS_OWN = ("--config", "--preset", "--allow-unknown", "--print-config", "--help", "-h")


class Leaf(NamedTuple):
    """A field that is no section, with the names of the sections around it."""

    path: tuple[str, ...]
    field: Field
    is_required: bool

    @property
    def dotted(self) -> str:
        return ".".join(self.path)

    def endings(self) -> list[str]:
        return [".".join(self.path[start:]) for start in range(len(self.path))]

    def option(self, *names: str, kind: Kind = "") -> Option:
        field = self.field
        option = Option(tuple(f"--{name}" for name in names), self.dotted, field.origin, default=field.known_default)
        if not field.shape.name or field.shape.name in ("dict", "scalar") or field.metadata is OPAQUE:
            return option.loosened()
        choices = [choice.name if isinstance(choice, EnumMember) else choice for choice in field.shape.choices]
        return option._replace(kind=kind, choices=tuple(map(str, choices)), is_required=self.is_required)


def leaves_of(target: Any, call: Call, grammar: Grammar, path: tuple[str, ...] = ()) -> Iterator[Leaf]:
    """Yield the leaves of a dataclass or a function. What cannot be read opens the grammar."""
    call.run.step(10)
    for field in _fields(target, call, grammar):
        cls, inner_path = field.shape.cls, (*path, field.name)
        is_custom = not isinstance(field.metadata, dict) or bool(field.metadata.keys() - {"help"})
        if cls and len(path) < _DEEPEST:
            is_needed = field.default is MISSING and not field.shape.is_optional
            for leaf in leaves_of(cls, call, grammar, inner_path):
                if is_needed:
                    yield leaf
                else:  # The section's own default may give the field another one.
                    yield Leaf(leaf.path, leaf.field._replace(default=OPAQUE), is_required=False)
            if field.shape.is_optional or is_custom:
                grammar.open(f"{field.name} ({field.origin}) may be of several classes")
            continue
        if is_custom or field.shape.name in ("", "dict", "class") and not field.shape.is_collection:
            grammar.open(f"{field.name} ({field.origin}) may have flags that runcard cannot tell")
        yield Leaf(inner_path, field, is_required=field.default is MISSING)


def _fields(target: Any, call: Call, grammar: Grammar) -> list[Field]:
    if isinstance(target, Function):
        parameters = list(target.parameters())
        arguments = target.node.args
        if target.is_wrapped or arguments.vararg or arguments.kwarg or arguments.posonlyargs:
            grammar.open(f"{target.name} may take other arguments than it names")
        return [field for parameter in parameters if (field := field_of(parameter))]
    found = fields_of(target, call)
    is_data = isinstance(target, Class) and target.member("__init__", None) is MISSING
    if found.why_open or found.key_classes or not is_data:
        grammar.open(found.why_open or f"a class that it parses ({call.origin}) could not be read")
    return found.fields


def _parsed(call: Call, grammar: Grammar, words: Any, plain_keywords: tuple[str, ...]) -> Any:
    """Record a parse. A keyword that is not among the plain ones may change what any flag takes."""
    if other := [name for name in call.keywords if name not in plain_keywords]:
        grammar.open(f"runcard does not know what {other[0]} ({call.origin}) changes")
        grammar.options[:] = [option.loosened() for option in grammar.options]
    if isinstance(words, (list, tuple)) and is_plain(words):
        return OPAQUE
    if not is_command_line(words):
        call.chooses_words()
    call.run.parser_uses += 1
    call.run.parsed(Model(), grammar)
    return OPAQUE


def _with_help(style: Style, call: Call) -> Grammar:
    return Grammar(style, [Option(("-h", "--help"), "help", call.origin, least=0, most=0)])


def _number_kind(field: Field) -> Kind:
    if field.shape.name == "int":
        return "int"
    return "float" if field.shape.name == "float" else ""


def _loose_kind(field: Field) -> Kind:
    """Return the kind for a parser that reads a word as YAML, which has more ways to write a number than Python."""
    kinds: dict[str, Kind] = {"int": "whole", "float": "number"}
    return kinds.get(field.shape.name, "")


def _tyro(call: Call) -> Any:
    grammar = _with_help(Style(mixes_hyphens=True), call)
    for leaf in list(leaves_of(call.get(0, "f"), call, grammar)):
        shape, dotted = leaf.field.shape, leaf.dotted.replace("_", "-")
        option = leaf.option(dotted, kind=_number_kind(leaf.field))._replace(takes_none=shape.is_optional)
        if shape.is_collection:
            option = option._replace(least=0, most=None)
        elif shape.name == "bool":
            option = _tyro_switch(leaf, option, grammar)
        grammar.add(option)
    if "default" in call.keywords:
        grammar.options[:] = [option._replace(default=MISSING, is_required=False) for option in grammar.options]
    return _parsed(call, grammar, call.get(None, "args"), ("f", "args", "prog", "description", "default"))


def _tyro_switch(leaf: Leaf, option: Option, grammar: Grammar) -> Option:
    """A bool with a default is a pair of switches. Any other takes True or False."""
    if leaf.field.shape.is_optional or leaf.field.default is MISSING:
        return option._replace(choices=("True", "False"))
    negated = ".".join((*leaf.path[:-1], f"no-{leaf.path[-1]}")).replace("_", "-")
    most = 0 if isinstance(leaf.field.default, bool) else 1
    grammar.add(option._replace(names=(f"--{negated}",), least=0, most=0))
    return option._replace(least=0, most=most)


def _draccus(target: Any, call: Call, words: Any) -> Any:
    """Each flag takes one word, which is read as YAML. A section's flag names a file."""
    grammar = _with_help(Style(), call)
    sections = {"config_path"}
    for leaf in list(leaves_of(target, call, grammar)):
        option = leaf.option(leaf.dotted, kind="" if leaf.field.shape.is_collection else _loose_kind(leaf.field))
        if leaf.field.shape.is_collection or any(isinstance(one, EnumMember) for one in leaf.field.shape.choices):
            option = option._replace(choices=())
        grammar.add(option._replace(takes_none=leaf.field.shape.is_optional))
        sections |= {".".join(leaf.path[:end]) for end in range(1, len(leaf.path))}
    for name in sorted(sections):
        grammar.add(Option((f"--{name}",), name, call.origin))
        grammar.file_flags += (f"--{name}",)
    if call.get(1, "config_path") is not None or "config_path" in call.keywords:
        grammar.is_sure_of_required = False
    return _parsed(call, grammar, words, ("config_class", "config_path", "args", "prog"))


def _draccus_wrap(call: Call) -> Method:
    def decorate(decoration: Call) -> Method:
        function = decoration.get(0, "fn")
        first = next(function.parameters(), None) if isinstance(function, Function) else None
        field = field_of(first) if first else None

        def start(later: Call) -> Any:
            if later.arguments or later.keywords:  # It is handed a config, and parses nothing.
                return OPAQUE
            return _draccus(
                field.shape.cls if field else OPAQUE, call._replace(arguments=[None, *call.arguments]), None
            )

        return Method(start)

    return Method(decorate)


class _SimpleParser(Parser):
    """simple-parsing's ArgumentParser. A field's flag is its bare name, unless that would stand for several."""

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self._leaves: list[Leaf] = []
        if other := call.keywords.keys() - {"description", "prog", "add_help", "allow_abbrev", "formatter_class"}:
            self.lost(f"runcard does not know what {min(other)} ({call.origin}) changes")

    def methods(self) -> dict[str, Callable[[Call], Any]]:
        return {**super().methods(), "add_arguments": self.add_arguments}

    def add_arguments(self, call: Call) -> None:
        destination = call.get(1, "dest", "config")
        if call.get(None, "prefix", "") != "" or not isinstance(destination, str):
            self.lost(f"the flags of a class ({call.origin}) have a prefix")
        leaves = leaves_of(call.get(0, "dataclass"), call, self.grammar, (str(destination),))
        has_default = "default" in call.keywords or self.is_conditional
        self._leaves += [leaf._replace(is_required=leaf.is_required and not has_default) for leaf in leaves]

    def parse(self, call: Call, why_open: str = "") -> Any:
        counts = Counter(leaf.field.name for leaf in self._leaves)
        for leaf in self._leaves:
            names = leaf.endings()[:-1] if counts[leaf.field.name] > 1 else [leaf.field.name]
            self._add_leaf(leaf, names)
        return super().parse(call, why_open)

    def _add_leaf(self, leaf: Leaf, names: list[str]) -> None:
        shape = leaf.field.shape
        option = leaf.option(*names, kind=_number_kind(leaf.field))
        if len(leaf.field.name) == 1:
            option = option._replace(names=(*option.names, *(f"-{name}" for name in names)))
        if shape.is_collection:
            option = option._replace(least=0, most=None, choices=())
        elif shape.name == "bool":
            option = option._replace(least=0, kind="bool", is_required=False)
            negated = ["--" + ".no".join(name.rsplit(".", 1)) if "." in name else f"--no{name}" for name in names]
            self.grammar.add(option._replace(names=tuple(negated), most=0))
        elif shape.is_optional:
            option = option._replace(least=0, is_required=False, choices=())
        self.grammar.add(option)


def _simple_parse(call: Call) -> Any:
    words = call.get(2, "args")
    settings = {name: value for name, value in call.keywords.items() if name not in ("config_class", "args")}
    parser = _SimpleParser(call._replace(arguments=[], keywords=settings))
    if len(call.arguments) > 1:
        parser.lost(f"it takes defaults from a file ({call.origin})")
    parser.add_arguments(call._replace(arguments=[call.get(0, "config_class")], keywords={}))
    return parser.parse(call._replace(arguments=[words], keywords={}))


def _runcard(call: Call) -> Any:
    """Any ending of a field's path is its flag, and a section's flag names a file."""
    grammar = Grammar(Style(mixes_hyphens=True, has_references=True), file_flags=("--config", "--preset"))
    names: set[str] = set()
    for leaf in list(leaves_of(call.get(0, "cls"), call, grammar)):
        shape = leaf.field.shape
        option = leaf.option(*leaf.endings(), kind=_loose_kind(leaf.field))._replace(takes_none=shape.is_optional)
        if any(isinstance(choice, EnumMember) or not isinstance(choice, str) for choice in shape.choices):
            option = option._replace(choices=())
        if shape.is_collection:
            grammar.collections += option.names
            option = option._replace(least=0, most=None, choices=())
        elif shape.name == "bool":
            option = option._replace(least=0)
        grammar.add(option)
        if leaf.field.shape.name == "bool":
            names |= {f"--{no}{name}" for name in leaf.endings() for no in ("no", "no_")}
            names |= {"--" + f".{no}".join(name.rsplit(".", 1)) for name in leaf.endings()[:-1] for no in ("no", "no_")}
        sections = ["--" + ".".join(leaf.path[start:end]) for end in range(len(leaf.path)) for start in range(end)]
        names.update(sections)
        grammar.file_flags += tuple(sections)
    for name in sorted({*names, *_RUNCARDS_OWN} - {name for option in grammar.options for name in option.names}):
        grammar.add(Option((name,), name.lstrip("-"), call.origin).loosened())
    grammar.takes_file_first = True
    return _parsed(call, grammar, call.get(1, "argv"), ("cls", "argv", "prog", "description"))


IMITATIONS: Imitations = {
    "tyro.cli": _tyro,
    "draccus.parse": lambda call: _draccus(call.get(0, "config_class"), call, call.get(2, "args")),
    "draccus.wrap": _draccus_wrap,
    "simple_parsing.ArgumentParser": _SimpleParser,
    "simple_parsing.parse": _simple_parse,
    "runcard.parse": _runcard,
    "runcard.run": _runcard,
}
