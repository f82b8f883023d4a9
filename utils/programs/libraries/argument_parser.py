"""argparse: its parsers, their groups and their sub-parsers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import MISSING
from typing import Any

from ..definitions import Class, Instance
from ..grammar import Exclusion, Grammar, Kind, Option, Style
from ..imports import External, is_command_line, read_imports
from ..run import Imitations, Run
from ..values import OPAQUE, SCALARS, Call, Method, Model, Words, elements_of, is_plain, truth_of

_COUNTS = {None: (1, 1), "?": (0, 1), "*": (0, None), "+": (1, None), "...": (0, None)}
_NAMED_COUNTS = {"OPTIONAL": "?", "ZERO_OR_MORE": "*", "ONE_OR_MORE": "+", "REMAINDER": "..."}
_SWITCH_DEFAULTS = {"store_true": False, "store_false": True}
_WITHOUT_VALUE = (*_SWITCH_DEFAULTS, "store_const", "append_const", "count", "help", "version")
_REPEATING = ("append", "extend", "append_const", "count")
_HARMLESS = (
    "print_help", "print_usage", "format_help", "format_usage", "error", "exit", "get_default", "prog", "description",
    "usage", "epilog", "formatter_class",
)  # fmt: skip
# A subclass that has one of these reads the words in its own way.
_READING_METHODS = (
    "_parse_optional",
    "_get_option_tuples",
    "_parse_known_args",
    "_check_value",
    "error",
    "add_argument",
)


class Parser(Model):
    """An ArgumentParser, or with an `exclusion`, a mutually exclusive group of one."""

    holds_parser = True

    def __init__(self, call: Call) -> None:
        self.run: Run = call.run
        self.grammar = Grammar(Style(takes_prefixes=call.get(None, "allow_abbrev", True) is not False))
        self.conditions = call.run.open_conditions
        self.exclusion: Exclusion | None = None
        self.is_at_top_level = not call.run.calls
        self.run.parser_uses += 1
        if call.get(None, "add_help", True) is not False:
            self.grammar.add(Option(("-h", "--help"), "help", call.origin, least=0, most=0))
        if call.keywords.get("prefix_chars", "-") != "-" or call.keywords.get("fromfile_prefix_chars"):
            self.grammar.open(f"its parser ({call.origin}) has settings that runcard does not know")
        parents = elements_of(call.keywords.get("parents", []))
        for parent in [OPAQUE] if parents is None else parents:
            if found := parser_in(parent):
                self.grammar.include(found.grammar)
            else:
                self.grammar.open(f"a parent of its parser ({call.origin}) could not be read")

    def methods(self) -> dict[str, Callable[[Call], Any]]:
        return {
            "add_argument": self.add_argument,
            "add_argument_group": lambda call: self,
            "add_mutually_exclusive_group": self._add_exclusion,
            "add_subparsers": lambda call: _Subparsers(self, call),
            "set_defaults": self._set_defaults,
            "parse_args": self.parse,
            "parse_intermixed_args": self.parse,
            "parse_known_args": self.parse_known,
            "parse_known_intermixed_args": self.parse_known,
        }

    def attribute(self, name: str) -> Any:
        if method := self.methods().get(name):
            self.run.parser_uses += 1
            return Method(method, self)
        if name not in _HARMLESS and name != "__members__":
            self.lost(f"it uses its parser's {name}, which runcard does not know")
            self.grammar.options[:] = [option.loosened() for option in self.grammar.options]
        return OPAQUE

    def set_attribute(self, name: str, value: Any) -> None:
        if name == "subclass" and isinstance(value, Class):
            if own := [method for method in _READING_METHODS if value.member(method, None) is not MISSING]:
                self.lost(f"{value.name} has its own {own[0]}")
        elif name == "allow_abbrev":
            self.grammar.style = Style(takes_prefixes=value is not False)
        elif name not in _HARMLESS:
            self.lost(f"it changes its parser's {name}")

    def lost(self, reason: str) -> None:
        self.grammar.open(reason)

    @property
    def is_conditional(self) -> bool:
        return self.run.open_conditions > self.conditions

    def add_argument(self, call: Call) -> Any:
        names = [name for name in call.arguments if isinstance(name, str) and name]
        if len(names) < len(call.arguments) or (call.has_more and not names):
            self.lost(f"the name of a flag ({call.origin}) is only known when it runs")
            return OPAQUE
        option = option_of(names, call)
        if self.is_conditional:
            option = option._replace(is_required=False, default=MISSING)
            if not option.names:
                option = option.loosened()
        self.grammar.add(option)
        if _last_name(call.get(None, "action")) == "BooleanOptionalAction":
            negated = tuple(f"--no-{name[2:]}" for name in option.names if name.startswith("--"))
            self.grammar.add(option._replace(names=negated, is_required=False))
        if self.exclusion:
            self.exclusion.names.append(next(iter(option.names), ""))
        return _Action(self.grammar, option)

    def _add_exclusion(self, call: Call) -> Parser:
        group = object.__new__(Parser)
        vars(group).update(vars(self))
        group.exclusion = Exclusion([], call.get(None, "required") is True and not self.is_conditional)
        self.grammar.exclusions.append(group.exclusion)
        return group

    def _set_defaults(self, call: Call) -> None:
        for index, option in enumerate(self.grammar.options):
            default = call.get(None, option.key, MISSING)
            if default is not MISSING:
                is_known = is_plain(default) and not self.is_conditional
                self.grammar.options[index] = option._replace(default=default if is_known else MISSING)

    def parse(self, call: Call, why_open: str = "") -> Any:
        """Record that the parser reads the command line, unless the call gives it words of the program's own."""
        words = call.get(0, "args")
        if isinstance(words, External) and words.name == "sys.argv":
            words = OPAQUE
        if isinstance(words, (list, tuple)) and is_plain(words):
            return OPAQUE
        if self.is_at_top_level and len(self.run.modules) > 1:
            self._read_imports()
        grammar = self.grammar.copy()
        if isinstance(words, Words) and (earlier := parser_in(words.taken_by)):
            grammar.include(earlier.grammar)
            grammar.style = Style(takes_prefixes=True)
        if why_open:
            grammar.why_open = grammar.why_open or why_open
        if not is_command_line(words):
            call.chooses_words()
        self.run.parsed(self, grammar, is_last=not why_open)
        return OPAQUE

    def parse_known(self, call: Call) -> Any:
        self.parse(call, f"it leaves unknown flags to other code ({call.origin})")
        return OPAQUE, Words(taken_by=self)

    def _read_imports(self) -> None:
        """A parser that one module makes as it is imported may get flags from any other, as that is imported."""
        if any(option.origin.source != next(iter(self.run.modules.values())).path for option in self.grammar.options):
            read_imports(self.run)


class _Action(Model):
    """What `add_argument` returns. A program that changes it changes what the option takes."""

    def __init__(self, grammar: Grammar, option: Option) -> None:
        self._grammar = grammar
        self._option = option

    def set_attribute(self, name: str, value: Any) -> None:
        options = self._grammar.options
        options[:] = [option.loosened() if option is self._option else option for option in options]


class _Subparsers(Model):
    holds_parser = True

    def __init__(self, parent: Parser, call: Call) -> None:
        self._parent = parent
        parent.grammar.needs_command = call.get(None, "required") is True
        if "parser_class" in call.keywords:
            self.lost(f"its sub-commands have a parser of their own ({call.origin})")

    def attribute(self, name: str) -> Any:
        if name == "add_parser":
            return Method(self._add_parser, self)
        if name != "__members__":
            self.lost(f"it uses the {name} of its sub-commands")
        return OPAQUE

    def set_attribute(self, name: str, value: Any) -> None:
        if name == "required":
            self._parent.grammar.needs_command = value is True

    def lost(self, reason: str) -> None:
        self._parent.lost(reason)
        for command in self._parent.grammar.commands.values():
            command.open(reason)

    def _add_parser(self, call: Call) -> Parser:
        parser = Parser(call)
        aliases = elements_of(call.get(None, "aliases", []))
        for name in [call.get(0, "name"), *([OPAQUE] if aliases is None else aliases)]:
            if isinstance(name, str):
                self._parent.grammar.commands[name] = parser.grammar
            else:
                self._parent.lost(f"the name of a sub-command ({call.origin}) is only known when it runs")
        return parser


def parser_in(value: Any) -> Parser | None:
    """Return the parser that a value is, also if it is of a subclass of the program's."""
    if isinstance(value, Instance):
        value = value.inner
    return value if isinstance(value, Parser) else None


def _last_name(value: Any) -> Any:
    return value.last_name if isinstance(value, External) else value


def kind_of(converter: Any) -> Kind:
    """Return the kind of word that Python's `int` or `float` takes, and no kind for any other converter."""
    if isinstance(converter, External) and converter.name == "builtins.int":
        return "int"
    if isinstance(converter, External) and converter.name == "builtins.float":
        return "float"
    return ""


def choices_in(value: Any) -> tuple[Any, ...]:
    """Return choices that are all known, or none. Those of a text are its substrings, which are not listed."""
    elements = None if isinstance(value, str) else elements_of(value)
    if elements and all(isinstance(element, SCALARS) for element in elements):
        return tuple(elements)
    return ()


def option_of(names: list[str], call: Call) -> Option:
    """Return the option that `add_argument` makes of these names and the call's keywords."""
    flags = tuple(name for name in names if name.startswith("-"))
    first = next((name for name in flags if name.startswith("--")), next(iter(names), call.get(None, "dest")))
    key = (
        call.get(None, "dest") if isinstance(call.get(None, "dest"), str) else str(first).lstrip("-").replace("-", "_")
    )
    option = Option(flags, key, call.origin)
    action, count = _last_name(call.get(None, "action") or "store"), _last_name(call.get(None, "nargs"))
    count = _NAMED_COUNTS.get(count, count) if isinstance(count, str) else count
    default = call.get(None, "default", _SWITCH_DEFAULTS.get(action) if isinstance(action, str) else None)
    option = option._replace(
        default=default if is_plain(default) else MISSING,
        is_required=truth_of(call.get(None, "required", False)) is True,
        repeats=action in _REPEATING,
    )
    if action == "BooleanOptionalAction":  # Its other name would do as well.
        return option._replace(least=0, most=0, is_required=False)
    if action in _WITHOUT_VALUE:
        return option._replace(least=0, most=0)
    if isinstance(count, int):
        least, most = count, count
    elif isinstance(count, (str, type(None))) and count in _COUNTS and action in ("store", *_REPEATING):
        least, most = _COUNTS[count]  # type: ignore[assignment]
    else:
        return option.loosened()
    converter = call.get(None, "type")
    option = option._replace(least=least, most=most, kind=kind_of(converter), takes_the_rest=count == "...")
    if option.kind or converter is None or _last_name(converter) == "str":
        option = option._replace(choices=choices_in(call.get(None, "choices")))
    return option


IMITATIONS: Imitations = {"argparse.ArgumentParser": Parser}
