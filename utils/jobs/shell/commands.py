"""One simple command: its assignments, bash's own commands that change what later words mean, and any other call."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from ...problems import printable, problem_at
from .conditions import Operand, decided
from .text import Piece, Source, Text, cause_in, joined, known, known_start, sliced, unknown
from .tokens import Token
from .variables import Variable

if TYPE_CHECKING:
    from .statements import Shell, Status

_ASSIGNMENT = re.compile(r"(?P<name>[A-Za-z_]\w*)(?:\[(?P<index>[^]]*)\])?(?P<adds>\+?)=", re.ASCII)
_DECLARATIONS = ("export", "declare", "typeset", "readonly", "local")
_READERS = ("read", "mapfile", "readarray", "getopts")
# A job's script counts on these to succeed. Any other command may be there to decide something.
_SUCCEED = frozenset({"mkdir", "echo", "printf", "module", "conda", "ulimit", "umask", "sleep", "touch", "rm", "cp"})


class Command:
    def __init__(self, shell: Shell, tokens: list[Token]) -> None:
        self.shell = shell
        self.reader = shell.reader
        self.text = shell.syntax.source.text
        self.spans = [(token.start, token.end) for token in tokens if token.kind == "word"]
        self.redirections = [token for token in tokens if token.kind == "redirection"]
        self.origin = shell.syntax.source.origin(tokens[0].start)

    def run(self) -> Status:
        count = next((i for i, span in enumerate(self.spans) if not _ASSIGNMENT.match(self.text, *span)), None)
        if count is None:
            for span in self.spans:
                self._assign(*span)
            return None if any(re.search(r"`|\$\((?!\()", self.text[slice(*span)]) for span in self.spans) else True
        start, end = self.spans[count]
        if self.text.startswith("((", start):
            return self._arithmetic(start + 2, end - 2)
        if self.text.startswith("[[", start) and self.text.endswith("]]", start, end):
            return self._test(start + 2, end - 2)
        if self.text[start:end] in _DECLARATIONS:
            return self._declare(self.text[start:end], self.spans[count + 1 :])
        words = [word for span in self.spans[count:] for word in self.shell.expander.words(*span)]
        return self._call(words, self._own_variables(self.spans[:count])) if words else True

    def _own_variables(self, spans: list[tuple[int, int]]) -> dict[str, Text]:
        """Those before a command, which only it gets."""
        before, self.shell.state = self.shell.state, self.shell.state.copy() if spans else self.shell.state
        values = {name: self.shell.state.variables[name] for name in [self._assign(*span) for span in spans]}
        self.shell.state = before
        return {name: value for name, value in values.items() if isinstance(value, tuple)}

    def _assign(self, start: int, end: int) -> str:
        parts, expander = _ASSIGNMENT.match(self.text, start, end), self.shell.expander
        assert parts
        name, old = parts["name"], self.shell.state.variables.get(parts["name"])
        elements = old if isinstance(old, list) else [old] if old else []
        value: Variable
        if self.text.startswith("(", parts.end(), end):
            value = [*(elements if parts["adds"] else []), *self._elements(name, parts.end() + 1, end - 1)]
        else:
            index = expander.number(*parts.span("index")) if parts["index"] else 0
            text = expander.single(parts.end(), end)
            if name in self.reader.integers and not cause_in(text):
                number = "+=" if parts["adds"] else expander.number(parts.end(), end)
                text = self._unknown(name) if isinstance(number, str) else (Piece(str(number), self.origin),)
            if isinstance(index, str) or not 0 <= index <= len(elements):
                value = [self._unknown(name)]
            else:
                text = (*elements[index], *text) if parts["adds"] and index < len(elements) else text
                is_array = parts["index"] or isinstance(old, list)
                value = [*elements[:index], text, *elements[index + 1 :]] if is_array else text
        self.reader.budget.spend(len(value) // 20, 0, self.origin)
        self.shell.state.set(name, value)
        return name

    def _elements(self, name: str, start: int, end: int) -> list[Text]:
        spans = list(self.shell.syntax.scanner.words_between(start, end))
        if any(re.compile(r"\[[^]]*\]=").match(self.text, *span) for span in spans):
            return [self._unknown(name)]
        return [word for span in spans for word in self.shell.expander.words(*span)]

    def _unknown(self, name: str) -> Text:
        return unknown(f"${name}", self.origin, f"what line {self.origin.line} puts in ${name}")

    def _declare(self, command: str, spans: list[tuple[int, int]]) -> Status:
        state, options = self.shell.state, "x" if command == "export" else ""
        for span in spans:
            if parts := _ASSIGNMENT.match(self.text, *span):
                self._declared(parts["name"], command, options)
                self._assign(*span)
                if "A" in options or "n" in options:
                    state.set(parts["name"], [self._unknown(parts["name"])])
                continue
            for word in self.shell.expander.words(*span):
                name, equals, _ = known_start(word).partition("=")
                if name.startswith("-"):
                    options += name[1:]
                elif name.isidentifier():
                    self._declared(name, command, options)
                    if equals or command == "local" or "a" in options:
                        state.set(name, sliced(word, len(name) + 1) if equals else None)
        return True

    def _declared(self, name: str, command: str, options: str) -> None:
        state = self.shell.state
        if command in ("local", "declare", "typeset") and "g" not in options and self.reader.locals:
            self.reader.locals[-1].setdefault(
                name, {key: state.variables[key] for key in {name} & state.variables.keys()}
            )
        if "x" in options:
            state.exported |= {name}
        if "i" in options:
            self.reader.integers.add(name)

    def _arithmetic(self, start: int, end: int) -> Status:
        """An assignment in it is followed where it is the whole expression."""
        expander, text = self.shell.expander, self.text[start:end]
        if plain := re.match(r"\s*([A-Za-z_]\w*)\s*=(?!=)", text):
            number = expander.number(start + plain.end(), end)
            if isinstance(number, int):
                self.shell.state.set(plain[1], (Piece(str(number), self.origin),))
                return bool(number)
        changed = re.findall(r"(\w+)\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)|(?:\+\+|--)(\w+)", text[:1000])
        for name in map("".join, changed):
            self.shell.state.set(name, self._unknown(name))
        number = "changed" if changed else expander.number(start, end)
        return None if isinstance(number, str) else bool(number)

    def _test(self, start: int, end: int) -> Status:
        expander, spans = self.shell.expander, self.shell.syntax.scanner.words_between(start, end)
        return decided([Operand(known(expander.single(*span)), expander.pattern(*span)) for span in spans])

    def _call(self, words: list[Text], variables: dict[str, Text]) -> Status:
        name = known(words[0]) or ""
        built_in: dict[str, Callable[[list[Text]], Status]] = {
            "[": lambda rest: decided([Operand(known(word)) for word in rest[:-1]]),
            "test": lambda rest: decided([Operand(known(word)) for word in rest]),
            "cd": self._cd,
            "pushd": self._cd,
            "popd": lambda rest: self._cd([]),
            "set": self._set,
            "shift": self._shift,
            "unset": self._unset,
            "let": self._let,
            "eval": self._eval,
            "source": self._source,
            ".": self._source,
        }
        if name in self.reader.functions:
            return self.reader.call_function(self.shell, name, words[1:], variables)
        if name in built_in:
            return built_in[name](words[1:])
        if name in ("true", ":", "false"):
            return name != "false"
        if name in ("exit", "return", "break", "continue"):
            self.shell.state.ended = name.replace("continue", "break")
            return None
        if name in _READERS or (name == "printf" and known(words[min(1, len(words) - 1)]) == "-v"):
            for variable in filter(str.isidentifier, map(joined, words[1:])):
                self.shell.state.set(variable, self._unknown(variable))
            return None
        if re.match(r"--\w|\+*\w+(\.\w+)+=", known_start(words[0])):
            self._report_stray(words[0])
            return None
        self.reader.add_call(self.shell.state, words, variables, self.origin)
        self._note_files(name, words[1:])
        return True if name in _SUCCEED else None

    def _report_stray(self, word: Text) -> None:
        why = "a line above it lacks its backslash, has a blank after it, or is a comment"
        message = f"{printable(joined(word))} would be run as a command, and not passed on: {why}"
        self.reader.problems.append(problem_at("stray-flag", word[0].origin, (), message))

    def _cd(self, words: list[Text]) -> Status:
        state, target = self.shell.state, words[-1] if words else None
        if target and re.fullmatch(r"\$\{?(PWD|SLURM_SUBMIT_DIR)\}?", joined(target)) and state.folder == "":
            return True
        text = known(target) if target else None
        if text in (None, "-") or (state.folder is None and not os.path.isabs(text or "")):
            state.folder = None
        else:
            state.folder = os.path.join(state.folder or "", os.path.expanduser(text or ""))
        return True

    def _set(self, words: list[Text]) -> Status:
        texts = [known(word) or "" for word in words]
        if "--" in texts:
            self.shell.state.arguments = words[texts.index("--") + 1 :]
        for text in texts:
            if re.fullmatch(r"[-+][a-z]*a[a-z]*|allexport", text):
                self.shell.state.exports_all = text[0] != "+" and "+o" not in texts
        return True

    def _shift(self, words: list[Text]) -> Status:
        state, count = self.shell.state, known(words[0]) if words else "1"
        if state.arguments is not None:
            is_countable = count and count.isdecimal() and all(known(word) is not None for word in state.arguments[:1])
            state.arguments = state.arguments[int(str(count)[:9]) :] if is_countable else [self._unknown("@")]
        return True

    def _unset(self, words: list[Text]) -> Status:
        for name, bracket, _ in (joined(word).partition("[") for word in words):
            self.shell.state.variables[name] = [self._unknown(name)] if bracket else None
            self.shell.state.exported -= {name}
        return True

    def _read(self, source: Source) -> Status:
        status, self.shell.state = self.reader.read_in(self.shell.state, source)
        return status

    def _let(self, words: list[Text]) -> Status:
        status = None
        for word in words:
            enclosed = (Piece("((", self.origin), *word, Piece("))", self.origin))
            status = self._read(Source(enclosed))
        return status

    def _eval(self, words: list[Text]) -> Status:
        blank = Piece(" ", self.origin)
        return self._read(Source([piece for word in words for piece in (*word, blank)] or [blank]))

    def _source(self, words: list[Text]) -> Status:
        if words and (source := self.reader.file_named(words[0], self.shell.state)):
            self._read(source)
            self.shell.state.ended = self.shell.state.ended.replace("return", "")
        return True

    def _note_files(self, name: str, words: list[Text]) -> None:
        """A config that the script writes is no missing one."""
        expander = self.shell.expander
        text: Text | None = None
        for token in self.redirections:
            if token.body and name in ("cat", "tee"):
                is_literal = re.search(r"""['"\\]""", self.text[slice(*token.target)])
                text = (
                    expander.source.pieces(*token.body)
                    if is_literal
                    else expander.single(*token.body, is_document=True)
                )
        if name == "echo" and len(words) == 1:
            text = words[0]
        for token in self.redirections:
            operator = self.text[token.start : token.target[0]].strip()
            if operator in (">", ">>", ">|"):
                self.reader.note_written(expander.single(*token.target), None if operator == ">>" else text)
        for word in words if name in ("tee", "cp", "mv", "ln", "sed", "wget", "curl", "jq", "yq", "rsync") else ():
            is_only_read = name in ("cp", "mv", "ln", "rsync") and word is not words[-1]
            if not is_only_read and (name not in ("sed", "yq") or any(joined(one).startswith("-i") for one in words)):
                self.reader.note_written(word, text if name == "tee" else None)
