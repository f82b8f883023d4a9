"""A script's statements, by tree-sitter's grammar of bash."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Iterator

import tree_sitter
import tree_sitter_bash
from tree_sitter import Node

from ...problems import ConfigError, refusal
from ...sources.limits import Budget
from .text import Source
from .tokens import Scanner, Token, outline

_CLOSERS = {"if": "fi", "do": "done", "case": "esac", "{": "}", "(": ")"}


@functools.cache
def _parser() -> tree_sitter.Parser:
    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


class Syntax:
    """Raises a ConfigError if bash would not take the text."""

    def __init__(self, source: Source, budget: Budget) -> None:
        self.source = source
        self.scanner = Scanner(source, budget)
        self._tokens = self.scanner.tokens()
        self._starts = [token.start for token in self._tokens]
        self._tree = _parser().parse(outline(source.text, self._tokens))
        self.root = self._tree.root_node
        if error := self._unpaired() or (self.root.has_error and self._first_error()):
            raise error

    def tokens_of(self, command: Node) -> list[Token]:
        """Its words and redirections."""
        first = bisect.bisect_left(self._starts, command.start_byte)
        following = (self._tokens[index] for index in range(first, len(self._tokens)))
        return list(itertools.takewhile(lambda token: token.kind in ("word", "redirection"), following))

    def _unpaired(self) -> ConfigError | None:
        """The parser would only say that something is wrong, and often far from the cause."""
        opened: list[Token] = []
        for token in self._tokens:
            text = self._text(token)
            if token.kind == "reserved" and text in _CLOSERS:
                opened.append(token)
            elif token.kind == "reserved" and text in _CLOSERS.values():
                if not opened:
                    return self._refusal(f"this {text} closes nothing", token.start)
                if _CLOSERS[self._text(opened[-1])] != text:
                    break
                opened.pop()
        if not opened:
            return None
        opener = self._text(opened[-1])
        return self._refusal(f"this {opener} has no {_CLOSERS[opener]}", opened[-1].start)

    def _first_error(self) -> ConfigError:
        node = next(_errors_in(self.root), self.root)
        return self._refusal("bash cannot read this line", min(node.start_byte, len(self.source.text) - 1))

    def _text(self, token: Token) -> str:
        return self.source.text[token.start : token.end]

    def _refusal(self, message: str, offset: int) -> ConfigError:
        return refusal("bad-syntax", message, self.source.origin(offset))


def _errors_in(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.is_error or node.is_missing:
            yield node
        elif node.has_error:
            waiting += reversed(node.children)
