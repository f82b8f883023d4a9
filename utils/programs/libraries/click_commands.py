"""click: commands and groups, and the decorators that give them options."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import MISSING
from typing import Any

from ..definitions import Function
from ..grammar import Grammar, Kind, Option, Style
from ..imports import External, read_imports
from ..run import Imitations
from ..values import OPAQUE, Call, Method, Model, Opaque, is_plain, truth_of
from .argument_parser import choices_in, kind_of

_STYLE = Style(takes_flags_as_values=True)
_KINDS: dict[str, Kind] = {"INT": "int", "IntRange": "int", "FLOAT": "float", "FloatRange": "float"}
_PLAIN_SETTINGS = {"help_option_names", "show_default", "max_content_width", "terminal_width"}
# With one of these, an option may get its value in another way, or take other words.
_UNUSUAL = ("cls", "prompt", "envvar", "flag_value", "is_eager")


class _Choice(Model):
    def __init__(self, call: Call) -> None:
        self.choices: tuple[Any, ...] = ()
        if call.get(1, "case_sensitive", True) is True:
            self.choices = tuple(map(str, choices_in(call.get(0, "choices"))))


class _Command(Model):
    holds_parser = True

    def __init__(self, call: Call, function: Any, *, is_group: bool) -> None:
        self.grammar = Grammar(_STYLE, [Option(("--help", "-h"), "help", call.origin, least=0, most=0)])
        self.grammar.needs_command = is_group and "invoke_without_command" not in call.keywords
        self.names: list[Any] = [call.get(0, "name")]
        call.run.parser_uses += 1
        settings = call.keywords.get("context_settings", {})
        is_plain_command = isinstance(settings, dict) and settings.keys() <= _PLAIN_SETTINGS
        if not is_plain_command or not call.keywords.keys().isdisjoint(("cls", "chain")):
            self.lost(f"its command ({call.origin}) has settings that runcard does not know")
        if not isinstance(function, Function) or function.is_wrapped:
            self.lost(f"a decorator of its command ({call.origin}) could not be read")
        if isinstance(function, Function):
            for mark in reversed(function.marks):
                self.add(mark)
            if self.names == [None]:  # Newer releases drop such an ending, and older ones keep it.
                name = function.name.lower().replace("_", "-")
                self.names = [name, re.sub(r"-(command|cmd|group|grp)$", "", name)]

    def add(self, mark: Option | None) -> None:
        if mark is None:
            self.lost("the name of an option is only known when it runs")
        else:
            self.grammar.add(mark)

    def lost(self, reason: str) -> None:
        self.grammar.open(reason)

    def attribute(self, name: str) -> Any:
        if name in ("command", "group"):
            return Method(lambda call: _command(call, is_group=name == "group", parent=self), self)
        if name == "add_command":
            return Method(lambda call: self.add_command(call.get(0, "cmd"), call.get(1, "name")), self)
        if name == "main":
            return self
        return OPAQUE

    def add_command(self, command: Any, name: Any = None) -> None:
        if not isinstance(command, _Command):
            self.lost("one of its sub-commands could not be read")
            return
        for one in command.names if name is None else [name]:
            if isinstance(one, str):
                self.grammar.commands[one] = command.grammar
            else:
                self.lost("the name of a sub-command is only known when it runs")

    def call(self, call: Call) -> Any:
        if call.arguments or call.keywords.keys() - {"obj", "prog_name", "standalone_mode"}:
            call.run.why_words_differ = f"it starts its command with settings of its own ({call.origin})"
        if self.grammar.needs_command:  # Other modules may add commands as they are imported.
            read_imports(call.run)
        call.run.parsed(self, self.grammar.copy())
        return OPAQUE


def _command(call: Call, *, is_group: bool, parent: _Command | None = None) -> Any:
    def decorate(function: Any, settings: Call) -> _Command:
        command = _Command(settings, function, is_group=is_group)
        if parent:
            parent.add_command(command)
        return command

    if isinstance(call.get(0, "name"), Function):  # It is used without brackets.
        return decorate(call.arguments[0], call._replace(arguments=[]))
    return Method(lambda decoration: decorate(decoration.get(0, "f"), call))


def _decorator(options_of: Callable[[Call], list[Option]]) -> Callable[[Call], Method]:
    def imitation(call: Call) -> Method:
        marks: list[Option | None] = [None]
        if call.arguments and all(isinstance(name, str) for name in call.arguments):
            marks = [*options_of(call)]

        def decorate(decoration: Call) -> Any:
            target = decoration.get(0, "f")
            call.run.parser_uses += 1
            if isinstance(target, Function):
                target.marks += marks
            elif isinstance(target, _Command):
                for mark in marks:
                    target.add(mark)
            return target

        return Method(decorate)

    return imitation


def _with_its_values(option: Option, call: Call) -> Option:
    converter, default, count = call.get(None, "type"), call.get(None, "default"), call.get(None, "nargs", 1)
    if call.has_more or not isinstance(count, int) or isinstance(converter, (tuple, list)):
        return option.loosened()
    if not call.keywords.keys().isdisjoint(_UNUSUAL):
        return option.loosened()
    kind = kind_of(converter)
    if isinstance(converter, (External, Opaque)):
        name = converter.name if isinstance(converter, External) else converter.maker
        kind = kind or _KINDS.get(name.removeprefix("click."), "")
    elif converter is None and type(default) in (int, float):
        kind = "int" if isinstance(default, int) else "float"
    return option._replace(
        least=max(count, 0),
        most=None if count < 0 else count,
        kind=kind,
        choices=converter.choices if isinstance(converter, _Choice) else (),
        default=default if is_plain(default) else MISSING,
        is_required=call.get(None, "required") is True and "default" not in call.keywords,
        repeats=truth_of(call.get(None, "multiple", False)) is not False,
    )


def _options(call: Call) -> list[Option]:
    """`--shout/--no-shout` is a pair of switches, and a name without dashes is that of the function's parameter."""
    declared = [name for name in call.arguments if not name.isidentifier()]
    names = tuple(part.strip() for name in declared for part in name.split("/") if part.strip())
    key = max(names, key=len, default="").lstrip("-").replace("-", "_")
    option = Option(names, key, call.origin)
    switches = [truth_of(call.get(None, keyword, False)) for keyword in ("is_flag", "count")]
    if any("/" in name for name in declared) or True in switches:
        return [option._replace(names=(name,), least=0, most=0, repeats=True) for name in names]
    if None in switches or isinstance(call.get(None, "default"), bool):
        return [option.loosened()]
    return [_with_its_values(option, call)] if names else []


def _arguments(call: Call) -> list[Option]:
    option = _with_its_values(Option((), call.arguments[0], call.origin), call)
    if "default" in call.keywords or call.get(None, "required", True) is not True:
        return [option._replace(least=0)]
    return [option._replace(is_required=False, least=option.least or int(option.is_required))]


IMITATIONS: Imitations = {
    "click.command": lambda call: _command(call, is_group=False),
    "click.group": lambda call: _command(call, is_group=True),
    "click.option": _decorator(_options),
    "click.argument": _decorator(_arguments),
    "click.Choice": _Choice,
}
