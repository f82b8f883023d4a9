"""bash's grammar of statements. It takes and refuses what `bash -n` does."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

from ...problems import Origin
from ...sources.limits import Budget
from . import tree
from .scanner import ASSIGNMENT, Scanner, ScriptSyntaxError, Word
from .source import Source
from .tokens import MISPLACED_WORDS, Tokens

_ENDS_A_BLOCK = ("", ")", ";;", ";&", ";;&", "then", "elif", "else", "fi", "do", "done", "esac", "}")
_COMPOUND_STARTS = ("(", "{", "[[", "if", "case", "for", "select", "while", "until")
# Only these commands may have a word such as `X=(a b)`.
_TAKE_ARRAYS = ("declare", "typeset", "local", "export", "readonly", "alias", "eval", "let")
_NAME_BEFORE_SUBSCRIPT = re.compile(r"[A-Za-z_]\w*(?=\[)", re.ASCII)
_UNARY_TEST = re.compile(r"-[a-hknoprstuvwxzGLNORS]")
_BINARY_TESTS = ("=", "==", "!=", "=~", "<", ">", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot", "-ef")


_LONG_FILE = 10_000  # Characters.


class Parsed(NamedTuple):
    """The statements of the lines before the first syntax error. bash runs those before it meets the error."""

    statements: list[tree.Statement]
    error: ScriptSyntaxError | None


def scanner_of(source: Source, budget: Budget) -> Scanner:
    return Scanner(source, budget, _skip_commands)


def parse(source: Source, budget: Budget) -> Parsed:
    """Many scripts source one long file of functions, so such a file is only parsed once."""
    if type(source) is not Source or len(source.text) < _LONG_FILE:
        return _parse(source, budget)
    parsed, cost = _parse_long_file(source.text, source.name)
    budget.spend(cost, 0, Origin(source.name))
    return parsed


@functools.lru_cache(maxsize=8)
def _parse_long_file(text: str, name: str) -> tuple[Parsed, int]:
    budget = Budget()
    return _parse(Source(text, name), budget), budget.values


def _parse(source: Source, budget: Budget) -> Parsed:
    statements: list[tree.Statement] = []
    try:
        tokens = Tokens(scanner_of(source, budget), 0)
        parser = _Parser(tokens)
        tokens.skip_newlines()
        while tokens.text:
            statements += parser.line()
            tokens.skip_newlines()
    except ScriptSyntaxError as error:
        return Parsed(statements, error)
    return Parsed(statements, None)


def _skip_commands(opener: Word) -> int:
    """Parse the commands of a `$( )`, and return the position after it."""
    opener.scanner.enter(opener)
    tokens = Tokens(opener.scanner, opener.end, is_enclosed=True)
    _Parser(tokens).block(may_be_empty=True)
    tokens.require(")", opener)
    opener.scanner.leave()
    return tokens.current.end


class _Parser:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.scanner = tokens.scanner

    def line(self) -> list[tree.Statement]:
        """Parse the statements up to the end of a line that is within no other statement."""
        statements = self._statements()
        if self.tokens.text in ("fi", "done", "esac", "}", ")"):
            raise self.tokens.current.error(f"this {self.tokens.text} closes nothing")
        if self.tokens.text not in ("\n", ""):
            raise self.tokens.unexpected()
        return statements

    def block(self, *, may_be_empty: bool = False) -> tree.Block:
        """Parse statements up to a word such as `fi`, which is left for the caller."""
        tokens = self.tokens
        block = tree.Block(tokens.current, self._statements())
        while tokens.take_if("\n"):
            block.statements.extend(self._statements())
        if not block.statements and not may_be_empty and tokens.text:
            raise tokens.unexpected()
        return block

    def _statements(self) -> list[tree.Statement]:
        """Parse statements that are joined by `;` and `&`."""
        tokens = self.tokens
        statements: list[tree.Statement] = []
        while tokens.text != "\n" and tokens.text not in _ENDS_A_BLOCK:
            statement = self._chain(("&&", "||"), self._pipeline)
            if tokens.text == "&":
                statement = tree.Subshell(statement.keyword, [statement])
            statements.append(statement)
            if not tokens.take_if(";", "&"):
                break
        return statements

    def _chain(self, operators: tuple[str, ...], parse_link: Callable[[], tree.Statement]) -> tree.Statement:
        first = parse_link()
        rest = []
        while self.tokens.text in operators:
            operator = self.tokens.take()
            self.tokens.skip_newlines()
            rest.append((operator.text, parse_link()))
        if rest:
            return tree.Chain(first.keyword, first, rest)
        return first

    def _pipeline(self) -> tree.Statement:
        tokens, keyword = self.tokens, self.tokens.current
        is_negated = False
        while tokens.text in ("!", "time"):
            if tokens.take().text == "!":
                is_negated = not is_negated
            else:
                tokens.take_if("-p")

        statement: tree.Statement
        if tokens.current != keyword and tokens.text in (";", "\n", ""):
            statement = tree.Block(keyword, [])
        else:
            statement = self._command()
        parts = [statement]
        while tokens.take_if("|", "|&"):
            tokens.skip_newlines()
            parts.append(self._command())
        if len(parts) > 1:
            statement = tree.Subshell(keyword, parts)
        if is_negated:
            return tree.Negation(keyword, statement)
        return statement

    def _command(self) -> tree.Statement:
        tokens, keyword = self.tokens, self.tokens.current
        if tokens.text in _COMPOUND_STARTS:
            return self._compound()
        if tokens.take_if("function"):
            return self._function(tokens.take_word())
        if tokens.take_if("coproc"):
            following = self.scanner.skip_blanks(tokens.current.end)
            if tokens.text not in _COMPOUND_STARTS and self.scanner.text.startswith(("{ ", "{\n", "("), following):
                tokens.take_word()  # This is the name of the coprocess.
            return tree.Subshell(keyword, [self._command()])
        if tokens.text in MISPLACED_WORDS or not (tokens.is_word or tokens.is_redirection):
            raise tokens.unexpected()
        return self._simple_command()

    def _simple_command(self) -> tree.Statement:
        tokens = self.tokens
        command = tree.SimpleCommand(tokens.current, [], [], [])
        while tokens.is_word or tokens.is_redirection:
            if tokens.is_redirection:
                command.redirections.append(tokens.take_redirection())
            elif not command.words and (assignment := self._assignment()):
                command.assignments.append(assignment)
            else:
                command.words.append(self._argument(command.words))
        if tokens.text != "(":
            return command
        if command.assignments and not command.words:
            raise tokens.current.error("bash cannot read this line; an array is written NAME=(a b), with no blank")
        if command.assignments or command.redirections or len(command.words) > 1 or not self._is_at_empty_pair():
            raise tokens.unexpected()
        return self._function(command.keyword)

    def _assignment(self) -> Word | None:
        word = self.tokens.current
        if name := word.match(_NAME_BEFORE_SUBSCRIPT):  # A subscript may hold blanks, as in `X[i + 1]=a`.
            end = self.scanner.word_end(self.scanner.closing(name.end()))
            word = word.between(word.start, max(end, word.end))
        if not word.match(ASSIGNMENT):
            return None
        self.tokens.move_to(word.end)
        return word

    def _argument(self, earlier: list[Word]) -> Word:
        word = self.tokens.take()
        found = word.match(ASSIGNMENT)
        if found and self.scanner.text.startswith("(", found.end()) and earlier[0].text not in _TAKE_ARRAYS:
            raise word.between(found.end(), word.end).error("bash cannot read this line; put quotes around the ( )")
        return word

    def _is_at_empty_pair(self) -> bool:
        following = self.scanner.skip_blanks(self.tokens.current.end)
        return self.tokens.text == "(" and self.scanner.text.startswith(")", following)

    def _function(self, name: Word) -> tree.Function:
        tokens = self.tokens
        if self._is_at_empty_pair():
            tokens.take()
            tokens.take()
        tokens.skip_newlines()
        if tokens.text not in _COMPOUND_STARTS:
            raise tokens.unexpected()
        return tree.Function(name, self._compound())

    def _compound(self) -> tree.Statement:
        keyword = self.tokens.current
        self.scanner.enter(keyword)
        statement: tree.Statement
        if expression := self._arithmetic():
            statement = tree.Arithmetic(keyword, expression)
        else:
            parsers: dict[str, Callable[[Word], tree.Statement]] = {
                "(": self._subshell,
                "{": self._group,
                "[[": self._test,
                "if": self._if,
                "case": self._case,
                "for": self._for,
                "select": self._for,
                "while": self._while,
                "until": self._while,
            }
            statement = parsers[keyword.text](self.tokens.take())
        self.scanner.leave()

        redirections = []
        while self.tokens.is_redirection:
            redirections.append(self.tokens.take_redirection())
        if redirections:
            return tree.Redirected(keyword, statement, redirections)
        return statement

    def _arithmetic(self) -> Word | None:
        """Take a `(( ))` and return its expression. Two parentheses that close apart are two subshells."""
        opener = self.tokens.current
        if not self.scanner.text.startswith("((", opener.start):
            return None
        end = self.scanner.closing(opener.end)
        if not self.scanner.text.startswith(")", end):
            return None
        self.tokens.move_to(end + 1)
        return opener.between(opener.end + 1, end - 1)

    def _block_up_to(self, closer: str, opener: Word) -> tree.Block:
        block = self.block()
        self.tokens.expect(closer, opener)
        return block

    def _subshell(self, keyword: Word) -> tree.Statement:
        return tree.Subshell(keyword, [self._block_up_to(")", keyword)], keeps_status=True)

    def _group(self, keyword: Word) -> tree.Statement:
        return self._block_up_to("}", keyword)

    def _if(self, keyword: Word) -> tree.Statement:
        branches: list[tuple[tree.Statement, tree.Statement]] = []
        while not branches or self.tokens.take_if("elif"):
            condition = self._block_up_to("then", keyword)
            branches.append((condition, self.block()))
        otherwise = tree.Block(keyword, [])
        if self.tokens.take_if("else"):
            otherwise = self.block()
        self.tokens.expect("fi", keyword)
        return tree.If(keyword, branches, otherwise)

    def _case(self, keyword: Word) -> tree.Statement:
        tokens = self.tokens
        case = tree.Case(keyword, tokens.take_word(), [])
        tokens.skip_newlines()
        tokens.expect("in", keyword)
        tokens.skip_newlines()
        while tokens.text not in ("esac", ""):
            tokens.take_if("(")
            patterns = [tokens.take_word()]
            while tokens.take_if("|"):
                patterns.append(tokens.take_word())
            tokens.expect(")", keyword)
            body = self.block(may_be_empty=True)
            case.arms.append(tree.Arm(patterns, body, tokens.text))
            if not tokens.take_if(";;", ";&", ";;&"):
                break
            tokens.skip_newlines()
        tokens.expect("esac", keyword)
        return case

    def _while(self, keyword: Word) -> tree.Statement:
        condition: tree.Statement = self.block()
        if keyword.text == "until":
            condition = tree.Negation(keyword, condition)
        return tree.While(keyword, condition, self._do(keyword))

    def _do(self, loop: Word) -> tree.Statement:
        opener = self.tokens.current
        self.tokens.expect("do", loop)
        return self._block_up_to("done", opener)

    def _for(self, keyword: Word) -> tree.Statement:
        tokens = self.tokens
        if expressions := self._arithmetic():
            return self._arithmetic_for(keyword, expressions)
        variable, words = tokens.take_word(), []
        if tokens.text != ";":
            tokens.skip_newlines()
            if tokens.take_if("in"):
                while tokens.is_word:
                    words.append(tokens.take())
            elif tokens.text == ";":
                raise tokens.unexpected()
        return tree.For(keyword, variable.text, words, self._body_of_for(keyword))

    def _arithmetic_for(self, keyword: Word, expressions: Word) -> tree.Statement:
        parts, start = [], expressions.start
        for written in expressions.text.split(";"):
            parts.append(tree.Arithmetic(keyword, expressions.between(start, start + len(written))))
            start += len(written) + 1
        if len(parts) != 3:
            raise keyword.error("this for needs three expressions, with ; between them")
        condition: tree.Statement = parts[1]
        if not parts[1].expression.text.strip():  # A missing condition holds, though an empty expression is 0.
            condition = tree.Block(keyword, [])
        return tree.Block(keyword, [parts[0], tree.While(keyword, condition, self._body_of_for(keyword), parts[2])])

    def _body_of_for(self, keyword: Word) -> tree.Statement:
        self.tokens.take_if(";")
        self.tokens.skip_newlines()
        if self.tokens.text == "{":
            return self._group(self.tokens.take())
        return self._do(keyword)

    def _test(self, keyword: Word, closer: str = "]]") -> tree.Statement:
        """Parse what is in `[[ ]]`, or in parentheses there. Unlike between commands, `&&` binds before `||`."""
        test = self._chain(("||",), lambda: self._chain(("&&",), self._comparison))
        self.tokens.expect(closer, keyword)
        return test

    def _comparison(self) -> tree.Statement:
        tokens = self.tokens
        tokens.skip_newlines()
        keyword = tokens.current
        comparison: tree.Statement
        if tokens.take_if("!"):
            return tree.Negation(keyword, self._comparison())
        if tokens.take_if("("):
            comparison = self._test(keyword, ")")
        elif _UNARY_TEST.fullmatch(self._operand().text):
            comparison = tree.Comparison(keyword, keyword.text, [self._operand()])
        elif tokens.text == "=~":
            comparison = tree.Comparison(keyword, "=~", [keyword, self._regular_expression()])
        elif tokens.text in _BINARY_TESTS:
            comparison = tree.Comparison(keyword, tokens.take().text, [keyword, self._operand()])
        else:
            return tree.Comparison(keyword, "-n", [keyword])
        tokens.skip_newlines()
        return comparison

    def _operand(self) -> Word:
        if self.tokens.text == "]]":
            raise self.tokens.unexpected()
        return self.tokens.take_word()

    def _regular_expression(self) -> Word:
        """Take `=~` and the word after it, in which `|` and parentheses need no quotes."""
        scanner = self.scanner
        start = scanner.skip_blanks(self.tokens.current.end)
        end = scanner.word_end(start)
        while scanner.text.startswith(("(", "|"), end):
            if scanner.text[end] == "(":
                end = scanner.word_end(scanner.closing(end))
            else:
                end = scanner.word_end(end + 1)
        self.tokens.move_to(end)
        return Word(scanner, start, end)
