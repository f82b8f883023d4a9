"""Follows a script's statements as bash would, as far as that can be told without running any.

A branch whose condition is known is taken. Otherwise every way is read, and what they set differently is unknown from
there on. A loop's body is read with all that the loop changes unknown.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...sources.limits import DEPTH, too_deep
from . import tree
from .commands import run_command
from .conditions import TEXT_TESTS, Status, common_status, compare, matches, negated
from .expansion import Expander
from .flow import Context, Outcome, Way
from .merging import is_unchanged, merge_branches, merge_written
from .outputs import note_redirections
from .parser import parse
from .reading import Reading
from .scanner import Word
from .source import Source
from .text import known
from .variables import State

# A statement takes as long to read as so many values of a config, and counts for as many in the limits.
_VALUES_PER_STATEMENT = 2


class Shell:
    """One process of bash. `jumps` holds the ways that have left a statement and have not yet arrived."""

    def __init__(self, reading: Reading, state: State, context: Context) -> None:
        self.reading = reading
        self.state = state
        self.context = context
        self.jumps: list[Way] = []

    @property
    def expander(self) -> Expander:
        return Expander(self.reading, self.state)

    @contextlib.contextmanager
    def within(self, context: Context) -> Iterator[None]:
        outer, self.context = self.context, context
        yield
        self.context = outer

    def run_source(self, source: Source) -> Outcome:
        parsed = parse(source, self.reading.budget)
        status: Status = True
        for statement in parsed.statements:
            was_reachable = self.state.is_reachable
            status = self.run(statement)
            # bash never reads what follows a plain `exit`, so people keep notes there.
            if was_reachable and not self.state.is_reachable and isinstance(statement, tree.SimpleCommand):
                return Outcome(status)
        return Outcome(status, parsed.error)

    def run(self, statement: tree.Statement) -> Status:
        if not self.state.is_reachable:
            return None
        reading = self.reading
        reading.origin = statement.keyword.origin
        reading.budget.spend(_VALUES_PER_STATEMENT, 0, reading.origin)
        reading.depth += 1
        if reading.depth > DEPTH:
            raise too_deep(reading.origin)
        status = _RUNNERS[type(statement)](self, statement)
        reading.depth -= 1
        return status

    def copy_of_state(self) -> State:
        self.reading.pay_for(len(self.state.variables) + len(self.state.written))
        return self.state.copy()

    def run_child(self, state: State, context: Context, run: Callable[[Shell], Status]) -> Status:
        """Run something in another process, of which only the files that it writes outlast it."""
        child = Shell(self.reading, state, context)
        status = run(child)
        ways = child.jumps
        if child.state.is_reachable or not ways:
            ways.append(Way(child.state, status))
        self.state.written = ways[0].state.written
        for way in ways[1:]:
            self.state.written = merge_written(self.state.written, way.state.written)
        return common_status([way.status for way in ways])

    def take_jumps(self, since: int, jump: str, loop: int = 0) -> list[Way]:
        """Remove and return the jumps of one kind, among those that were made after the first `since`."""
        recent, taken = self.jumps[since:], []
        del self.jumps[since:]
        for way in recent:
            if (way.jump, way.loop) == (jump, loop):
                taken.append(way)
            else:
                self.jumps.append(way)
        return taken

    def join(self, ways: Sequence[Way], cause: str) -> Status:
        """Go on from where several ways meet. `cause` is blamed for what they have set differently."""
        self.state = ways[0].state
        for way in ways[1:]:
            self.state = merge_branches(self.state, way.state, cause)
        return common_status([way.status for way in ways if way.state.is_reachable])

    def _split(self, status: Status) -> tuple[State, State]:
        """Return the state in which a statement has succeeded, and that in which it has failed."""
        succeeded, failed = self.state, self.copy_of_state()
        if status is True:
            failed.is_reachable = False
        elif status is False:
            succeeded.is_reachable = False
        return succeeded, failed

    def _test(self, statement: tree.Statement) -> Status:
        with self.within(self.context._replace(is_tested=True)):
            return self.run(statement)

    def _block(self, block: tree.Block) -> Status:
        status: Status = True
        for statement in block.statements:
            status = self.run(statement)
        return status

    def _subshell(self, subshell: tree.Subshell) -> Status:
        status = None
        for statement in subshell.statements:
            run = functools.partial(Shell.run, statement=statement)
            status = self.run_child(self.copy_of_state(), self.context._replace(loops=0), run)
        if subshell.keeps_status:
            return status
        return None

    def _negation(self, negation: tree.Negation) -> Status:
        return negated(self._test(negation.statement))

    def _redirected(self, redirected: tree.Redirected) -> Status:
        note_redirections(self.expander, redirected.redirections)
        return self.run(redirected.statement)

    def _chain(self, chain: tree.Chain) -> Status:
        """The two outcomes are kept apart to the end, so that in `a && b && c`, `c` sees what `b` has set."""
        run = self.run
        if any(operator == "||" for operator, _ in chain.rest):
            run = self._test
        cause = _branch_at(chain.keyword)
        succeeded, failed = self._split(run(chain.first))
        for operator, statement in chain.rest:
            if operator == "&&":
                self.state = succeeded
                succeeded, also_failed = self._split(run(statement))
                failed = merge_branches(failed, also_failed, cause)
            else:
                self.state = failed
                also_succeeded, failed = self._split(run(statement))
                succeeded = merge_branches(succeeded, also_succeeded, cause)
        return self.join([Way(succeeded, True), Way(failed, False)], cause)

    def _if(self, statement: tree.If) -> Status:
        ways = []
        for condition, body in statement.branches:
            self.state, otherwise = self._split(self._test(condition))
            status = self.run(body)
            ways.append(Way(self.state, status))
            self.state = otherwise
        status = self.run(statement.otherwise)
        return self.join([*ways, Way(self.state, status)], _branch_at(statement.keyword))

    def _case(self, case: tree.Case) -> Status:
        subject, cause = known(self.expander.single(case.subject)), _branch_at(case.keyword)
        ways: list[Way] = []
        falling: list[Way] = []  # It holds the way that has come out of an arm that ends in `;&`.
        status_otherwise: Status = True
        for arm in case.arms:
            entered, otherwise = self._split(self._fits(subject, arm.patterns))
            self.join([Way(entered), *falling], cause)
            status = self.run(arm.body)
            falling = []
            if arm.terminator == ";&":
                falling.append(Way(self.state, status))
            elif arm.terminator == ";;&":
                otherwise, status_otherwise = merge_branches(otherwise, self.state, cause), None
            else:
                ways.append(Way(self.state, status))
            self.state = otherwise
        return self.join([*ways, *falling, Way(self.state, status_otherwise)], cause)

    def _fits(self, subject: str | None, patterns: list[Word]) -> Status:
        fits: Status = False
        for pattern in patterns:
            answer = matches(subject, self.expander.pattern(pattern))
            if answer:
                return True
            if answer is None:
                fits = None
        return fits

    def _for(self, loop: tree.For) -> Status:
        for word in loop.words:  # Expanding a word may set a variable.
            self.expander.words(word)
        cause = _loop_at(loop.keyword)

        def next_pass() -> tuple[State, State]:
            entered, finished = self._split(None)
            entered.forget(loop.variable, cause)
            return entered, finished

        return self._loop(next_pass, loop.body, None, cause)

    def _while(self, loop: tree.While) -> Status:
        return self._loop(lambda: self._split(self._test(loop.condition)), loop.body, loop.step, _loop_at(loop.keyword))

    def _loop(
        self,
        next_pass: Callable[[], tuple[State, State]],
        body: tree.Statement,
        step: tree.Statement | None,
        cause: str,
    ) -> Status:
        """Read a loop again until one more pass changes nothing, and keep the calls of that last pass.

        `next_pass` gives the state in which the body starts, and that in which the loop has ended. Each pass can only
        make more unknown, so the passes come to an end.
        """
        reading, depth = self.reading, self.context.loops + 1
        calls, jumps = len(reading.calls), len(self.jumps)
        while True:
            del reading.calls[calls:], self.jumps[jumps:]
            before = self.copy_of_state()
            with self.within(self.context._replace(loops=depth)):
                self.state, finished = next_pass()
                self.run(body)
            self.join([Way(self.state), *self.take_jumps(jumps, "continue", depth)], cause)
            if step:
                self.run(step)
            self.state = merge_branches(before, self.state, cause)
            if is_unchanged(before, self.state):
                break
        self.join([Way(finished), *self.take_jumps(jumps, "break", depth)], cause)
        return None

    def _function(self, function: tree.Function) -> Status:
        self.reading.pay_for(len(self.state.functions))
        self.state.functions = self.state.functions | {function.keyword.text: (function,)}
        return True

    def _arithmetic(self, statement: tree.Arithmetic) -> Status:
        number = self.expander.number(statement.expression)
        if number is None:
            return None
        return number != 0

    def _comparison(self, comparison: tree.Comparison) -> Status:
        expander, sign = self.expander, comparison.operator
        if sign in TEXT_TESTS:
            left, right = comparison.operands
            fits = matches(known(expander.single(left)), expander.pattern(right))
            if sign == "!=":
                return negated(fits)
            return fits
        operands = [known(expander.single(word)) for word in comparison.operands]
        if None in operands:
            return None
        return compare(sign, list(map(str, operands)))


def _branch_at(keyword: Word) -> str:
    return f"the branch at line {keyword.origin.line}"


def _loop_at(keyword: Word) -> str:
    return f"the loop at line {keyword.origin.line}"


_RUNNERS: dict[type, Callable[[Shell, Any], Status]] = {
    tree.SimpleCommand: run_command,
    tree.Block: Shell._block,
    tree.Subshell: Shell._subshell,
    tree.Negation: Shell._negation,
    tree.Redirected: Shell._redirected,
    tree.Chain: Shell._chain,
    tree.If: Shell._if,
    tree.Case: Shell._case,
    tree.For: Shell._for,
    tree.While: Shell._while,
    tree.Function: Shell._function,
    tree.Arithmetic: Shell._arithmetic,
    tree.Comparison: Shell._comparison,
}
