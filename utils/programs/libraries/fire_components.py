"""Python Fire, which makes a command line of a function, of a class's methods, or of a dict or a module of those."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import MISSING
from typing import Any

from ..definitions import Class, Function, Instance
from ..grammar import Grammar, Option, Style
from ..run import Imitations
from ..scopes import settled
from ..values import OPAQUE, Call, Model, is_plain

_STYLE = Style(mixes_hyphens=True, takes_any_dashes=True, fills_flags_in_order=True)


def _of_function(function: Function, call: Call, *, is_method: bool = False) -> Grammar:
    """Any parameter can be a flag, with a value or without. A first letter stands for the one that starts so."""
    grammar = Grammar(_STYLE, [Option(("--help",), "help", call.origin, least=0, most=0)])
    parameters = list(function.parameters())[int(is_method and "staticmethod" not in function.decorator_names) :]
    initials = Counter(parameter.name[0] for parameter in parameters)
    taken = {parameter.name for parameter in parameters}
    for parameter in parameters:
        name, default = parameter.name, settled(parameter.default)
        others = [f"no{name}", *name[: int(initials[name[0]] == 1)]]
        names = [f"--{name}", *(f"--{other}" for other in others if other not in taken)]
        known_default = default if is_plain(default) else MISSING
        grammar.add(
            Option(tuple(names), name, parameter.origin, least=0, default=known_default, is_required=default is MISSING)
        )
    arguments = function.node.args
    if arguments.vararg:
        grammar.add(Option((), arguments.vararg.arg, call.origin, least=0, most=None))
    if arguments.kwarg:
        grammar.why_open = f"{function.name} takes any flag, as **{arguments.kwarg.arg}"
    if function.is_wrapped:
        grammar.open(f"a decorator of {function.name} could not be read")
    return grammar


def _of_members(members: Mapping[Any, Any], call: Call, *, are_methods: bool) -> Grammar:
    """Any attribute can be a command, so a name that is not listed may be one too."""
    grammar = Grammar(_STYLE, why_open="any attribute can be its command")
    for name, member in members.items():
        if isinstance(name, str) and isinstance(member, Function) and not name.startswith("_"):
            command = _of_function(member, call, is_method=are_methods)
            grammar.commands |= dict.fromkeys((name, name.replace("_", "-")), command)
    return grammar


def _methods_of(cls: Class) -> dict[str, Any]:
    bases = [base for base in cls.ancestors() if isinstance(base, Class)]
    return {name: member for base in reversed(bases) for name, member in base.scope.names.items()}


def _of_class(cls: Class, call: Call) -> Grammar:
    """The constructor's flags may stand before the method's name or after it."""
    methods = _methods_of(cls)
    grammar = _of_members(methods, call, are_methods=True)
    constructor = Grammar(_STYLE)
    if isinstance(methods.get("__init__"), Function):
        constructor = _of_function(methods["__init__"], call, is_method=True)
    elif cls.annotated or not all(isinstance(base, Class) for base in cls.ancestors()):
        constructor.open(f"the constructor of {cls.name} could not be read")
    constructor.options[:] = [option._replace(is_required=False) for option in constructor.options]
    for one in (grammar, *grammar.commands.values()):
        one.include(constructor)
    return grammar


def _fire(call: Call) -> Any:
    component = call.get(0, "component")
    if isinstance(component, Function):
        grammar = _of_function(component, call)
    elif isinstance(component, Class):
        grammar = _of_class(component, call)
    elif isinstance(component, Instance):
        grammar = _of_members(_methods_of(component.cls), call, are_methods=True)
    elif isinstance(component, dict):
        grammar = _of_members(component, call, are_methods=False)
    elif component is None:
        grammar = _of_members(next(iter(call.run.modules.values())).scope.names, call, are_methods=False)
    else:
        grammar = Grammar(_STYLE, why_open=f"what it gives to Fire ({call.origin}) could not be read")
    if call.get(1, "command") is not None:
        call.chooses_words()
    call.run.parser_uses += 1
    call.run.parsed(Model(), grammar)
    return OPAQUE


IMITATIONS: Imitations = {"fire.Fire": _fire}
