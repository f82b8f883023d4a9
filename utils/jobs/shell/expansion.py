"""A word as bash expands it: quotes, variables, arithmetic, and the split at blanks. Nothing is looked up on disk."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...problems import Origin
from ...sources.limits import Budget
from .arithmetic import NoAnswerError, evaluated
from .parameters import Parameter
from .syntax import Syntax
from .text import Piece, Text, cause_in, joined, part_of, unknown
from .variables import State

_LITERAL = re.compile(r"""[^\\'"`$]+""")
_QUOTED_LITERAL = re.compile(r"""[^\\"`$]+""")
_BRACES = re.compile(r"\{[^{}]*(?:,|\.\.)[^{}]*\}")


class _Part(NamedTuple):
    """`splits` at blanks, as what an expansion gives outside quotes. Without a piece, it ends a word."""

    piece: Piece | None
    splits: bool = False
    is_quoted: bool = False


class Expander:
    """`takes_default` is asked about a variable that the script has not set, in `${NAME:-default}`."""

    def __init__(self, syntax: Syntax, state: State, budget: Budget, takes_default: Callable[[str], bool]) -> None:
        self.source = syntax.source
        self.scanner = syntax.scanner
        self.state = state
        self.budget = budget
        self.takes_default = takes_default

    def words(self, start: int, end: int) -> list[Text]:
        parts = self._all_parts(start, end)
        bare = "".join(one.piece.text if one.piece and not (one.splits or one.is_quoted) else "x" for one in parts)
        has_own_separators = self.state.variables.get("IFS") is not None and any(part.splits for part in parts)
        if _BRACES.search(bare[:1000]) or has_own_separators or bare.startswith(("<(", ">(")):
            return [self._unknown(start, end)]
        words: list[list[Piece]] = [[]]
        for part in parts:
            if part.piece is None:
                words.append([])
            elif not part.splits or part.piece.cause:
                words[-1].append(part.piece)
            else:
                for found in re.finditer(r"([ \t\n]+)|[^ \t\n]+", part.piece.text):
                    self.budget.spend(1, 0, part.piece.origin)
                    if found[1]:
                        words.append([])
                    else:
                        words[-1].append(part_of(part.piece, *found.span()))
        return [tuple(word) for word in words if word]

    def single(self, start: int, end: int, *, is_document: bool = False) -> Text:
        """As on the right of an assignment, where nothing is split."""
        blank = Piece(" ", self.source.origin(start))
        return tuple(part.piece or blank for part in self._all_parts(start, end, is_document=is_document))

    def pattern(self, start: int, end: int) -> str | None:
        """For fnmatch. What is in quotes stands for itself."""
        parts = [(part.piece, part.is_quoted) for part in self._all_parts(start, end) if part.piece]
        if cause_in(piece for piece, _ in parts):
            return None
        return "".join(re.sub(r"[*?[]", r"[\g<0>]", piece.text) if quoted else piece.text for piece, quoted in parts)

    def number(self, start: int, end: int) -> int | str:
        """The value of an expression, or the cause of its having none."""
        text = self.single(start, end)
        try:
            return cause_in(text) or evaluated(joined(text), self._text_of)
        except NoAnswerError as error:
            return str(error) or self._unknown(start, end)[0].cause

    def _text_of(self, name: str) -> str:
        value = self.state.variables.get(name, unknown(f"${name}", self.source.origin(0)))
        text = (value[0] if value else ()) if isinstance(value, list) else value or ()
        self.budget.spend(1 + len(text), len(joined(text)), self.source.origin(0))
        if cause := cause_in(text):
            raise NoAnswerError(cause)
        return joined(text)

    def _unknown(self, start: int, end: int, cause: str = "") -> Text:
        return unknown(self.source.written(start, end), self.source.origin(start), cause)

    def _all_parts(self, start: int, end: int, *, is_document: bool = False) -> list[_Part]:
        """Each is paid for as it comes, so that no expansion outgrows the limits."""
        parts, origin = [], self.source.origin(start)
        for part in self._parts(start, end, is_quoted=is_document, is_document=is_document):
            self.budget.spend(1, len(part.piece.text) if part.piece else 0, origin)
            parts.append(part)
        return parts

    def _parts(self, start: int, end: int, *, is_quoted: bool, is_document: bool = False) -> Iterator[_Part]:
        text, literal = self.source.text, _QUOTED_LITERAL if is_quoted else _LITERAL
        while start < end:
            if found := literal.match(text, start, end):
                stop = found.end()
                yield from self._literal(start, stop, is_quoted=is_quoted)
            elif is_document and text[start : start + 2].startswith(('"', '\\"')):
                stop = start + 1
                yield from self._literal(start, stop, is_quoted=True)
            else:
                stop = min(self.scanner.construct_end(start, is_quoted=is_quoted), end)
                yield from self._construct(start, stop, is_quoted=is_quoted)
            start = stop

    def _literal(self, start: int, end: int, *, is_quoted: bool) -> Iterator[_Part]:
        return (_Part(piece, is_quoted=is_quoted) for piece in self.source.pieces(start, end))

    def _construct(self, start: int, end: int, *, is_quoted: bool) -> Iterator[_Part]:
        written, origin = self.source.text[start:end], self.source.origin(start)
        if written[0] == "\\":
            keeps_backslash = is_quoted and written[1:] not in '$`"\\\n'
            if written != "\\\n":
                yield from self._literal(start if keeps_backslash else start + 1, end, is_quoted=True)
        elif written[0] == '"':
            inner = list(self._parts(start + 1, end - 1, is_quoted=True))
            is_an_array = re.fullmatch(r'"\$(@|\{(@|\w+\[@\]).*\})"', written)
            yield from inner if inner or is_an_array else [_Part(Piece("", origin), is_quoted=True)]
        elif written[0] == "'":
            yield from list(self._literal(start + 1, end - 1, is_quoted=True)) or [
                _Part(Piece("", origin), is_quoted=True)
            ]
        elif written.startswith("$'"):
            yield _Part(_unescaped(written, origin), is_quoted=True)
        elif written == "$":
            yield from self._literal(start, end, is_quoted=True)
        elif written.startswith("$((") and written.endswith("))"):
            number = self.number(start + 3, end - 2)
            piece = self._unknown(start, end, number)[0] if isinstance(number, str) else Piece(str(number), origin)
            yield _Part(piece, is_quoted=is_quoted)
        elif written.startswith(("`", "$(")):
            if not re.fullmatch(r"`\s*#[^\n]*`", written):  # That is how a comment is put among continued lines.
                yield _Part(self._unknown(start, end)[0], is_quoted=is_quoted)
        else:
            yield from self._parameter(start, end, is_quoted=is_quoted)

    def _parameter(self, start: int, end: int, *, is_quoted: bool) -> Iterator[_Part]:
        span = (start + 2, end - 1) if self.source.text[start + 1] == "{" else (start + 1, end)
        parameter = Parameter(self, *span, self.source.written(start, end))
        if replacement := parameter.replacement():
            for part in self._parts(*replacement, is_quoted=is_quoted):
                yield part if part.is_quoted else part._replace(splits=True)
            return
        result = parameter.result()
        for index, text in enumerate(result if isinstance(result, list) else [result]):
            if index:
                is_joined = is_quoted and not parameter.is_many
                yield _Part(Piece(" ", parameter.origin) if is_joined else None, is_quoted=is_quoted)
            for piece in text or [Piece("", parameter.origin)]:
                yield _Part(piece, splits=not is_quoted, is_quoted=is_quoted)


def _unescaped(written: str, origin: Origin) -> Piece:
    """`$'a\\n'`. Escapes by number are rare, and are left unknown."""
    escapes = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
    if not escapes.keys() >= set(re.findall(r"\\(.)", written)):
        return unknown(written, origin)[0]
    return Piece(re.sub(r"\\(.)", lambda found: escapes[found[1]], written[2:-1]), origin)
