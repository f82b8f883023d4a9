"""bash's own commands that change what later words mean, or where the script goes next."""

from __future__ import annotations

import os
import re
from collections.abc import Callable

from .conditions import Status, decide_test
from .declarations import unset
from .flow import Way
from .inner_code import evaluate_text, source_file
from .invocation import ShellInvocation, split_options
from .paths import path_of
from .text import GAP, Piece, Text, cause_in, is_many, joined, known, with_gaps
from .unread import forget_variables
from .variables import ARGUMENTS, Variable, anything

# With one of these options, bash reads the rest of the script by other rules than ours.
_OPTIONS_NOT_FOLLOWED = ("nocasematch", "lastpipe", "localvar_inherit")


def _test(invocation: ShellInvocation) -> Status:
    words = invocation.arguments
    if any(cause_in(word) or is_many(word) for word in words):
        return None
    texts = list(map(joined, words))
    if invocation.name == "[" and (not texts or texts.pop() != "]"):
        return False
    return decide_test(texts)


def _cd(invocation: ShellInvocation) -> Status:
    state = invocation.shell.state
    _, operands = split_options(invocation.arguments)
    # Without a folder, or with `-` or `+1`, these go to one that they have remembered.
    if invocation.name == "popd" or len(operands) != 1 or re.match(r"[-+]", with_gaps(operands[0])):
        state.folder = None
    elif (folder := known(operands[0])) and "\0" not in folder:
        state.folder = path_of((Piece(os.path.expanduser(folder)),), state.folder)
    else:
        state.folder = path_of(operands[0], state.folder)
    return routine_status(invocation)


def routine_status(invocation: ShellInvocation) -> Status:
    """Return the status of a command such as `cd`, which a job counts on unless the script tests for its failure."""
    if invocation.shell.context.is_tested:
        return None
    return True


def _set(invocation: ShellInvocation) -> Status:
    state = invocation.shell.state
    options, operands = split_options(invocation.arguments, "o")
    for option, value in options:
        if option[1] == "a" or (option[1] == "o" and known(value) == "allexport"):
            state.exports_all = option.startswith("-")
    if ("--", ()) in options or (operands and not with_gaps(operands[0]).startswith(("-", GAP))):
        state.variables[ARGUMENTS] = Variable(tuple(operands), is_array=True)
    elif operands:  # An unknown word may be an option as well as an argument.
        state.variables[ARGUMENTS] = Variable((anything(ARGUMENTS, invocation.description),), is_array=True)
    return True


def _shopt(invocation: ShellInvocation) -> Status:
    options, operands = split_options(invocation.arguments)
    if "-s" in dict(options) and any(joined(word) in _OPTIONS_NOT_FOLLOWED for word in operands):
        invocation.shell.state.lost_at = invocation.description
    return None


def _count_in(invocation: ShellInvocation) -> int | None:
    """Return the number that `shift`, `break` or `continue` is given, or None if it is unknown."""
    if not invocation.arguments:
        return 1
    text = with_gaps(invocation.arguments[0])
    if re.fullmatch(r"[0-9]{1,9}", text):
        return int(text)
    return None


def _shift(invocation: ShellInvocation) -> Status:
    state, count = invocation.shell.state, _count_in(invocation)
    arguments = state.get(ARGUMENTS)
    if arguments.is_inherited:
        return None
    if count is None or any(map(is_many, arguments.elements[:count])):
        state.variables[ARGUMENTS] = arguments._replace(elements=(anything(ARGUMENTS, invocation.description),))
        return None
    if count > len(arguments.elements):
        return False
    state.variables[ARGUMENTS] = arguments._replace(elements=arguments.elements[count:])
    return True


def _leave(invocation: ShellInvocation) -> Status:
    """Run `exit` or `return`."""
    shell = invocation.shell
    if invocation.name == "return" and not shell.context.can_return:
        return False
    status = None
    if invocation.arguments and (code := _count_in(invocation)) is not None:
        status = code % 256 == 0
    shell.jumps.append(Way(shell.copy_of_state(), status, invocation.name))
    shell.state.is_reachable = False
    return None


def _leave_loop(invocation: ShellInvocation) -> Status:
    """Run `break` or `continue`, which do nothing outside a loop."""
    shell, count = invocation.shell, _count_in(invocation)
    loops = shell.context.loops
    if not loops:
        return True
    if count:
        shell.jumps.append(Way(shell.copy_of_state(), None, invocation.name, max(loops + 1 - count, 1)))
    else:
        for loop in range(1, loops + 1):
            for jump in ("break", "continue"):
                shell.jumps.append(Way(shell.copy_of_state(), None, jump, loop))
    shell.state.is_reachable = False
    return None


def _let(invocation: ShellInvocation) -> Status:
    status = None
    for word in invocation.arguments:
        result = invocation.shell.expander.calculate(word, invocation.written)
        status = None
        if not result.cause:
            status = result.text != "0"
    return status


def _read(invocation: ShellInvocation) -> Status:
    options, names = split_options(invocation.arguments, "adinNptu")
    names += [value for option, value in options if option == "-a"]
    return _forget_named(invocation, names)


def _mapfile(invocation: ShellInvocation) -> Status:
    return _forget_named(invocation, split_options(invocation.arguments, "dnOsuCc")[1])


def _getopts(invocation: ShellInvocation) -> Status:
    return _forget_named(invocation, invocation.arguments[1:2])


def _printf(invocation: ShellInvocation) -> Status:
    options, _ = split_options(invocation.arguments, "v")
    _forget_named(invocation, [value for option, value in options if option == "-v"])
    return True


def _forget_named(invocation: ShellInvocation, names: list[Text]) -> Status:
    for word in names:
        name = with_gaps(word).partition("[")[0]
        if GAP in name:
            forget_variables(invocation)
        elif name.isidentifier():
            invocation.shell.state.forget(name, invocation.written.assignment_cause)
    return None


BUILTINS: dict[str, Callable[[ShellInvocation], Status]] = {
    ":": lambda invocation: True,
    "true": lambda invocation: True,
    "false": lambda invocation: False,
    "[": _test,
    "test": _test,
    "cd": _cd,
    "pushd": _cd,
    "popd": _cd,
    "set": _set,
    "shopt": _shopt,
    "shift": _shift,
    "unset": unset,
    "let": _let,
    "eval": evaluate_text,
    "source": source_file,
    ".": source_file,
    "exit": _leave,
    "return": _leave,
    "break": _leave_loop,
    "continue": _leave_loop,
    "read": _read,
    "mapfile": _mapfile,
    "readarray": _mapfile,
    "getopts": _getopts,
    "printf": _printf,
}
