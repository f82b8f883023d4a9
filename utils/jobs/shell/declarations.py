"""`export`, `local`, `declare`, `typeset`, `readonly` and `unset`."""

from __future__ import annotations

import re

from .assignments import Assignment, assign
from .conditions import Status
from .invocation import ShellInvocation, split_options
from .merging import merge_variables
from .text import GAP, known_start, sliced, with_gaps
from .unread import forget_variables
from .variables import (
    EXPORTED,
    INTEGER,
    NOT_FOLLOWED,
    PERHAPS_EXPORTED,
    READ_ONLY,
    REFERENCE,
    TEMPORARY,
    Hidden,
    State,
    Variable,
)

DECLARATIONS = ("export", "local", "declare", "typeset", "readonly")
_DECLARED = re.compile(r"(?P<name>[A-Za-z_]\w*)(?:(?P<index>\[.*)|(?P<operator>\+?=)|\Z)", re.ASCII | re.DOTALL)


def declare(invocation: ShellInvocation, assignments: dict[int, Assignment]) -> Status:
    """Run a declaration. `assignments` holds those of its arguments that were written as such, by their index."""
    state, command = invocation.shell.state, invocation.name
    pairs, operands = split_options(invocation.arguments)
    options = {option for option, _ in pairs}
    if options & {"-f", "-F", "-p"}:  # These are about functions, or only print.
        return None
    if command == "local" and not state.scopes:
        # It fails outside a function, but only after bash has assigned the arrays among its words.
        for assignment in assignments.values():
            if assignment.is_array:
                state.forget(assignment.name, invocation.written.assignment_cause)
        return False
    if command == "export" and "-n" in options:
        options = options - {"-n"} | {"+x"}
    elif command == "export":
        options.add("-x")
    elif command == "readonly":
        options.add("-r")

    for index, word in enumerate(operands, len(invocation.arguments) - len(operands)):
        found = _DECLARED.match(with_gaps(word))
        if index in assignments:
            _declare_one(invocation, assignments[index].name, options, assignments[index])
        elif found and found["index"]:
            state.lost_at = invocation.description
        elif found and found["operator"]:
            assignment = Assignment(found["name"], [sliced(word, found.end())], invocation.written)
            _declare_one(invocation, found["name"], options, assignment._replace(appends=found["operator"] == "+="))
        elif found:
            _declare_one(invocation, found["name"], options, None)
        elif GAP in with_gaps(word):  # It may name any variable, as in `export $(cat .env)`.
            forget_variables(invocation)
    return True


def _declare_one(invocation: ShellInvocation, name: str, options: set[str], assignment: Assignment | None) -> None:
    state, cause = invocation.shell.state, invocation.written.assignment_cause
    is_local = invocation.name in ("local", "declare", "typeset") and bool(state.scopes) and "-g" not in options
    is_hidden = any(name in scope for scope in state.scopes)
    # After `N=1 f`, an `export N` in the function may outlast it, by rules that differ between versions of bash.
    may_outlast = TEMPORARY in state.get(name).attributes and bool(options or not is_local)
    if may_outlast or ("-g" in options and is_hidden):
        state.lost_at = cause
    if is_local:
        _make_local(state, name, cause)
    if assignment or options - {"-x", "+x", "-r"} or REFERENCE in state.get(name).attributes:
        state.note_change(name, cause)

    _add_attributes(state, name, options & {"-i", *(f"-{letter}" for letter in NOT_FOLLOWED)})
    if "+i" in options:
        _remove_attributes(state, name, {INTEGER})
    # `export -a` and `readonly -a` make an array only if they also assign.
    if options & {"-a", "-A"} and (assignment or invocation.name not in ("export", "readonly")):
        state.variables[name] = state.get(name)._replace(is_array=True, is_inherited=False)
    if assignment and _is_array_in_quotes(state.get(name), assignment):
        state.forget(name, cause)
    elif assignment:
        assign(invocation.shell.expander, assignment)

    _add_attributes(state, name, options & {"-x", "-r", "-n"})
    if "+x" in options:
        _remove_attributes(state, name, {EXPORTED, PERHAPS_EXPORTED})


def _is_array_in_quotes(variable: Variable, assignment: Assignment) -> bool:
    """bash parses the value of `declare -a X="(a b)"` once more, which is not followed."""
    if assignment.is_array or not variable.is_array:
        return False
    return with_gaps(assignment.values[0]).startswith(("(", GAP))


def _add_attributes(state: State, name: str, options: set[str]) -> None:
    variable = state.get(name)
    state.variables[name] = variable._replace(attributes=variable.attributes | {option[1] for option in options})


def _remove_attributes(state: State, name: str, letters: set[str]) -> None:
    variable = state.get(name)
    state.variables[name] = variable._replace(attributes=variable.attributes - letters)


def _make_local(state: State, name: str, cause: str) -> None:
    outer, scope = state.get(name), state.scopes[-1]
    hidden = scope.get(name)
    if hidden and hidden.is_sure:
        return
    if READ_ONLY in outer.attributes:
        state.lost_at = cause
    handed_down = outer.attributes & {EXPORTED, PERHAPS_EXPORTED, TEMPORARY}
    local = Variable(attributes=handed_down)
    if hidden:
        # In one branch it is local already and keeps its value. In the other, the present value gets hidden.
        local = outer.forgotten(name, cause)
        if outer.attributes - handed_down:
            local = local._replace(attributes=outer.attributes | NOT_FOLLOWED)
        outer = merge_variables(name, hidden.variable, outer, cause)
    elif handed_down:
        # Until it is set, commands are still given the outer value, and after `N=1 f` it even starts with that.
        local = local.forgotten(name, cause)
    state.scopes = (*state.scopes[:-1], scope | {name: Hidden(outer)})
    state.variables[name] = local


def unset(invocation: ShellInvocation) -> Status:
    state = invocation.shell.state
    pairs, operands = split_options(invocation.arguments)
    for word in operands:
        found = _DECLARED.match(with_gaps(word))
        if "-f" in dict(pairs):
            state.functions = state.functions | {known_start(word): (None,)}
        elif found and found["index"]:  # It would leave a hole in the array.
            state.forget(found["name"], invocation.written.assignment_cause)
        elif found:
            _unset_one(state, found["name"], invocation.written.assignment_cause)
        elif GAP in with_gaps(word):
            forget_variables(invocation)
    return True


def _unset_one(state: State, name: str, cause: str) -> None:
    state.note_change(name, cause)
    is_own = bool(state.scopes) and name in state.scopes[-1] and state.scopes[-1][name].is_sure
    is_a_callers = any(name in scope for scope in state.scopes[:-1]) and not is_own
    if is_a_callers or TEMPORARY in state.get(name).attributes:
        state.lost_at = cause  # It uncovers the variable that this one has hidden.
    state.variables[name] = Variable()
