"""A script as a stream of words and operators, which a parser takes one at a time."""

from __future__ import annotations

import re

from ...problems import Origin
from .scanner import Scanner, ScriptSyntaxError, Word
from .tree import Redirection

_REDIRECTION = r"&>>?|(?:\d+|\{\w+\})?(?:<<<|<<-?|>>|>\||[<>]&|<>|[<>](?!\())"
_OPERATOR = re.compile(rf"(?P<redirection>{_REDIRECTION})|;;&|;;|;&|&&|\|\||\|&|[;&|()\n]")
_CLOSERS = ("fi", "done", "esac", "}")
# No command can start with one of these words.
MISPLACED_WORDS = (*_CLOSERS, "then", "elif", "else", "do", "in", "]]", "!")


class Tokens:
    """`current` is the next token, and `text` is its text, which is empty at the end of the script.

    `is_enclosed` says that the tokens are those of a `$( )`.
    """

    def __init__(self, scanner: Scanner, position: int, *, is_enclosed: bool = False) -> None:
        self.scanner = scanner
        self._is_enclosed = is_enclosed
        self._origin = Origin(scanner.source.name)
        self._awaiting_documents: list[Redirection] = []
        self.move_to(position)

    def move_to(self, position: int) -> None:
        """Make the first token from a position on the current one."""
        self.scanner.budget.spend(1, 0, self._origin)
        start = self.scanner.skip_blanks(position)
        operator = _OPERATOR.match(self.scanner.text, start)
        if operator:
            self.current = Word(self.scanner, start, operator.end())
        else:
            self.current = Word(self.scanner, start, self.scanner.word_end(start))
        self.text = self.current.text
        self.is_word = bool(self.text) and not operator
        self.is_redirection = bool(operator and operator["redirection"])

    def take(self) -> Word:
        """Return the current token, and move to the next."""
        taken, end = self.current, self.current.end
        if self.text == "\n":
            for redirection in self._awaiting_documents:
                end = self._read_document(redirection, end)
            self._awaiting_documents.clear()
        self.move_to(end)
        return taken

    def take_if(self, *texts: str) -> bool:
        """Move past the current token if it is one of some texts, and return whether it was."""
        if self.text not in texts:
            return False
        self.take()
        return True

    def take_word(self) -> Word:
        if not self.is_word:
            raise self.unexpected()
        return self.take()

    def take_redirection(self) -> Redirection:
        operator = self.take()
        if not self.is_word and not (operator.text.endswith("&") and self.text[:1].isdecimal()):
            raise operator.error(f"{operator.text} is not followed by a file")
        # In `2>&1>log` the 1 is the target, though it looks like the start of the next redirection.
        redirection = Redirection(
            operator.text, operator.between(self.current.start, self.scanner.word_end(self.current.start))
        )
        if re.search(r"(?<!<)<<-?$", operator.text):
            self._awaiting_documents.append(redirection)
        self.move_to(redirection.target.end)
        return redirection

    def skip_newlines(self) -> None:
        while self.text == "\n":
            self.take()

    def require(self, text: str, opener: Word) -> None:
        """Raise an error unless the current token is the one that `opener` calls for."""
        if self.text == text:
            return
        if not self.text or self.text in _CLOSERS:
            raise opener.error(f"this {opener.text} has no {text}")
        raise self.unexpected()

    def expect(self, text: str, opener: Word) -> None:
        """Move past the token that `opener` calls for."""
        self.require(text, opener)
        self.take()

    def unexpected(self) -> ScriptSyntaxError:
        """Return the error for a token that cannot stand where it does. No word is quoted, as it may be a secret."""
        if not self.text:
            last = len(self.scanner.text.rstrip())
            return self.current.between(last - 1, last).error("the script ends in the middle of this command")
        if self.text == "\n":
            return self.current.error("bash cannot read this line, which ends too early")
        if self.is_word and self.text not in MISPLACED_WORDS:
            return self.current.error("bash cannot read this line, which has a word where none can stand")
        return self.current.error(f"bash cannot read this line, since {self.text} cannot stand here")

    def _read_document(self, redirection: Redirection, start: int) -> int:
        """Give a redirection its here-document, and return the position after that."""
        text = self.scanner.text
        last_line = re.escape(re.sub(r"""['"\\]""", "", redirection.target.text))
        if redirection.operator.endswith("-"):
            last_line = r"\t*" + last_line
        if self._is_enclosed:
            last_line += r"(?:$|(?=\)))"
        else:
            last_line += "$"
        found = re.compile(f"^{last_line}", re.MULTILINE).search(text, start)
        if found is None:  # bash only warns of this, and takes the rest of the script.
            redirection.document = Word(self.scanner, start, len(text))
            return len(text)
        redirection.document = Word(self.scanner, start, found.start())
        return found.end() + text.startswith("\n", found.end())
