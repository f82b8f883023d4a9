"""The statements that a script is parsed into. `keyword` is always the word that a statement starts with."""

from __future__ import annotations

from typing import NamedTuple

from .scanner import Word


class Redirection:
    """An operator such as `2>` and its word. The text of a here-document is filled in once its line has ended."""

    def __init__(self, operator: str, target: Word) -> None:
        self.operator = operator
        self.target = target
        self.document: Word | None = None


class SimpleCommand(NamedTuple):
    keyword: Word
    assignments: list[Word]
    words: list[Word]
    redirections: list[Redirection]


class Block(NamedTuple):
    """Statements that run one after the other."""

    keyword: Word
    statements: list[Statement]


class Subshell(NamedTuple):
    """Statements that each run in a shell of their own: in parentheses, in a pipeline or in the background."""

    keyword: Word
    statements: list[Statement]
    # Only parentheses are sure to hand on the status of what they hold.
    keeps_status: bool = False


class Chain(NamedTuple):
    """Statements joined by `&&` and `||`. Each of `rest` comes with the operator before it."""

    keyword: Word
    first: Statement
    rest: list[tuple[str, Statement]]


class Negation(NamedTuple):
    keyword: Word
    statement: Statement


class Redirected(NamedTuple):
    """A compound statement with redirections after it."""

    keyword: Word
    statement: Statement
    redirections: list[Redirection]


class If(NamedTuple):
    """`branches` holds the condition and the body of the `if` and of each `elif`."""

    keyword: Word
    branches: list[tuple[Statement, Statement]]
    otherwise: Statement


class Arm(NamedTuple):
    """One arm of a `case`. Its `terminator` is `;;`, `;&` or `;;&`."""

    patterns: list[Word]
    body: Statement
    terminator: str


class Case(NamedTuple):
    keyword: Word
    subject: Word
    arms: list[Arm]


class For(NamedTuple):
    """A `for` or a `select` over words."""

    keyword: Word
    variable: str
    words: list[Word]
    body: Statement


class While(NamedTuple):
    """A `while`, an `until`, or a `for` with arithmetic, whose `step` runs after each pass."""

    keyword: Word
    condition: Statement
    body: Statement
    step: Statement | None = None


class Function(NamedTuple):
    """The definition of a function, whose name is the `keyword`."""

    keyword: Word
    body: Statement


class Arithmetic(NamedTuple):
    """The expression in `(( ))`."""

    keyword: Word
    expression: Word


class Comparison(NamedTuple):
    """One test in `[[ ]]`, such as `-n $A` or `$A == b`."""

    keyword: Word
    operator: str
    operands: list[Word]


Statement = (
    SimpleCommand | Block | Subshell | Chain | Negation | Redirected | If | Case | For | While | Function | Arithmetic
    | Comparison
)  # fmt: skip
