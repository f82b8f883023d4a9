"""Follows a script's statements as bash would, as far as that can be told without running any.

A branch whose condition is known is taken. Otherwise every way is read, and what they set differently is unknown from
there on. A loop's body is read once, with all that the loop changes unknown.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from ...problems import Origin
from ...sources.limits import DEPTH, too_deep
from .commands import Command
from .conditions import negated
from .expansion import Expander
from .parameters import matches
from .text import Text, known, unknown
from .variables import State, met

if TYPE_CHECKING:
    from tree_sitter import Node

    from .reader import Reader
    from .syntax import Syntax

Status = bool | None  # Whether a statement succeeds. None: only running could tell.
_MOST_PASSES = 8
_VALUES_A_STATEMENT = 4  # What it counts for in the limits, since it takes as long to read as so many.


class Shell:
    """One text that is being read. A shell for `eval`, `source` or a function starts from the state of its caller."""

    def __init__(self, reader: Reader, syntax: Syntax, state: State) -> None:
        self.reader = reader
        self.syntax = syntax
        self.state = state

    @property
    def expander(self) -> Expander:
        return Expander(self.syntax, self.state, self.reader.budget, self.reader.takes_default)

    def origin(self, node: Node) -> Origin:
        return self.syntax.source.origin(min(node.start_byte, len(self.syntax.source.text) - 1))

    def run(self, node: Node) -> Status:
        if self.state.ended:
            return None
        readers: dict[str, Callable[[Node], Status]] = {
            "command": lambda command: Command(self, self.syntax.tokens_of(command)).run(),
            "negated_command": lambda inner: negated(self._all(inner.named_children)),
            "list": self._list,
            "pipeline": self._pipeline,
            "subshell": lambda inner: self._apart(inner.named_children),
            "if_statement": lambda inner: self._if(inner, inner.children),
            "case_statement": self._case,
            "for_statement": self._for,
            "while_statement": self._loop,
            "function_definition": self._function,
        }
        with self._deeper(node):
            return readers.get(node.type, lambda group: self._all(group.named_children))(node)

    @contextlib.contextmanager
    def _deeper(self, node: Node) -> Iterator[None]:
        self.reader.depth += 1
        self.reader.budget.spend(_VALUES_A_STATEMENT, 0, self.origin(node))
        if self.reader.depth > DEPTH:
            raise too_deep(self.origin(node))
        yield
        self.reader.depth -= 1

    def _all(self, nodes: Sequence[Node]) -> Status:
        status: Status = True
        for node in nodes:
            is_in_background = node.next_sibling is not None and node.next_sibling.type == "&"
            status = self._apart([node], runs=self.run) if is_in_background else self.run(node)
        return status

    def _apart(self, nodes: Sequence[Node], runs: Callable[[Node], Status] | None = None) -> Status:
        """In a shell of its own, whose variables are then lost."""
        before, self.state = self.state, self._copy()
        status = runs(nodes[0]) if runs else self._all(nodes)
        self.state = before
        return status

    def _copy(self) -> State:
        self.reader.budget.spend(len(self.state.variables) // 20, 0, self.syntax.source.origin(0))
        return self.state.copy()

    def _pipeline(self, node: Node) -> Status:
        for part in node.named_children:
            self._apart([part])
        return None

    def _either(
        self, node: Node, condition: Status, first: Callable[[], Status], second: Callable[[], Status]
    ) -> Status:
        if condition is not None:
            return first() if condition else second()
        other, origin = self._copy(), self.origin(node)
        self.reader.undecided += 1
        statuses = [first()]
        one, self.state = self.state, other
        statuses.append(second())
        self.reader.undecided -= 1
        self.state = met(one, self.state, origin, f"the branch at line {origin.line}")
        return statuses[0] if statuses[0] == statuses[1] else None

    def _list(self, node: Node) -> Status:
        """`a && b && c` is a list within a list. It is unrolled, so that `c` sees what `b` has set."""
        steps: list[tuple[bool, Node]] = []
        while node.type == "list":
            steps.insert(0, (any(child.type == "&&" for child in node.children), node.named_children[-1]))
            node = node.named_children[0]
        return self._steps(self.run(node), steps)

    def _steps(self, status: Status, steps: list[tuple[bool, Node]]) -> Status:
        while steps and status is not None:
            (needed, node), *steps = steps
            status = self.run(node) if status is needed else status
        if not steps:
            return status
        needed, node = steps[0]
        alike = next((index for index, (other, _) in enumerate(steps) if other is not needed), len(steps))
        with self._deeper(node):
            status = self._either(node, None, lambda: self._steps(needed, steps[:alike]), lambda: not needed)
            return self._steps(status, steps[alike:])

    def _if(self, node: Node, children: Sequence[Node]) -> Status:
        """The children of an `elif` are followed by the clauses that come after it."""
        then = next(index for index, child in enumerate(children) if child.type == "then")
        clauses = [child for child in children if child.type in ("elif_clause", "else_clause")]
        body = [child for child in children[then:] if child.is_named and child not in clauses]

        def otherwise() -> Status:
            if not clauses or clauses[0].type == "else_clause":
                return self._all(clauses[0].named_children) if clauses else True
            with self._deeper(node):
                return self._if(node, [*clauses[0].children, *clauses[1:]])

        condition = self._all([child for child in children[:then] if child.is_named])
        return self._either(node, condition, lambda: self._all(body), otherwise)

    def _case(self, node: Node) -> Status:
        subject = node.named_children[0]
        items = [child for child in node.named_children if child.type == "case_item"]
        text = known(self.expander.single(subject.start_byte, subject.end_byte))
        falls_through = any(child.type in (";&", ";;&") for item in items for child in item.children)
        return self._items(node, None if falls_through else text, items)

    def _items(self, node: Node, subject: str | None, items: list[Node]) -> Status:
        answers = ((index, self._fits(subject, item)) for index, item in enumerate(items))
        index, answer = next((pair for pair in answers if pair[1] is not False), (0, False))
        if answer is False:
            return True
        patterns = items[index].children_by_field_name("value")
        body = [child for child in items[index].named_children if child not in patterns]
        with self._deeper(node):
            return self._either(
                node, answer, lambda: self._all(body), lambda: self._items(node, subject, items[index + 1 :])
            )

    def _fits(self, subject: str | None, item: Node) -> Status:
        patterns = [self.expander.pattern(one.start_byte, one.end_byte) for one in item.children_by_field_name("value")]
        fits = [None if subject is None or one is None else matches(subject, one) for one in patterns]
        if "*" in patterns or True in fits:
            return True
        return None if None in fits else False

    def _for(self, node: Node) -> Status:
        variable, origin = node.named_children[0], self.origin(node)
        written = self.syntax.source.text[variable.start_byte : variable.end_byte]
        for name in re.findall(r"(\w+)\s*(?:[-+*/]?=(?!=)|\+\+|--)", written) if "((" in written else [written]:
            self.state.set(name, _looped(name, origin))
        return self._loop(node, node.named_children[-1:])

    def _loop(self, node: Node, body: Sequence[Node] | None = None) -> Status:
        """The body is read again until it changes nothing more. Only the last reading's commands are kept."""
        origin, calls, problems = self.origin(node), len(self.reader.calls), len(self.reader.problems)
        self.reader.undecided += 1
        for _ in range(_MOST_PASSES):
            del self.reader.calls[calls:], self.reader.problems[problems:]
            before = self._copy()
            self._all(body or node.named_children)
            self.state.ended = self.state.ended.replace("break", "")
            self.state = met(before, self.state, origin, f"the loop at line {origin.line}")
            if self.state.is_like(before):
                break
        self.reader.undecided -= 1
        return None

    def _function(self, node: Node) -> Status:
        name, body = node.named_children[0], node.named_children[-1]
        self.reader.functions[self.syntax.source.text[name.start_byte : name.end_byte]] = self.syntax, body
        return True


def _looped(name: str, origin: Origin) -> Text:
    return unknown(f"${name}", origin, f"the loop at line {origin.line}")
