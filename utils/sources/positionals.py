"""Positional arguments of a schema: fields that are declared so, and the names of sub-commands."""

from __future__ import annotations

from collections.abc import Iterator

from ..problems import KeyPath
from ..schema.paths import Target
from ..schema.sections import Section
from ..schema.variant_names import variant_named
from .flags import Flag


class Positionals:
    """Hands each word to the next field that waits for one. A sub-command brings its own such fields."""

    def __init__(self, root: Section) -> None:
        self.scope: KeyPath = ()
        self._section = root
        self._waiting: list[Target] | None = None  # They are only looked for if there is a word, or a boolean flag.
        self._words: list[str] = []  # Those so far, of a field that takes a list.

    @property
    def waiting(self) -> list[Target]:
        if self._waiting is None:
            self._waiting = list(_declared(self._section, self.scope, ()))
        return self._waiting

    def is_waiting(self) -> bool:
        return bool(self.waiting)

    def command_named(self, word: str) -> Target | None:
        """As in simple-parsing, a field that is a union of classes takes the name of one without a flag."""
        for field in self._section.fields.values():
            if field.type.has_variants and field.on_command_line and variant_named(field.type, word):
                return Target((*self.scope, field.name), field.type, field)
        return None

    def take(self, word: str) -> list[Flag] | None:
        """The flags that this word completes, or None if no field takes it."""
        command = self.command_named(word)
        is_a_lists_end = bool(self._words)
        if command and (is_a_lists_end or not self.waiting or self.waiting[0].path == command.path):
            return [*self.last_flags(), self._enter(command, word)]
        if not self.waiting:
            return None
        self._words.append(word)
        type_ = self.waiting[0].type
        option = type_.as_list()
        length = option.lengths[1]
        if option.kind == "tuple":
            length = len(option.members)
        if not type_.takes_list or len(self._words) == length:
            return self.last_flags()
        return []

    def last_flags(self) -> list[Flag]:
        """The flag of the field that has been gathering words."""
        if not self._words:
            return []
        target, words, self._words = self.waiting.pop(0), self._words, []
        return [Flag("--" + ".".join(target.path), target, words)]

    def _enter(self, command: Target, word: str) -> Flag:
        named = variant_named(command.type, word)
        assert named
        self.scope, self._section, self._waiting = command.path, named.section, None
        return Flag("--" + ".".join(command.path), command, [word])


def _declared(section: Section, path: KeyPath, above: tuple[Section, ...]) -> Iterator[Target]:
    """A section's own come before those of the sections in it."""
    fields = [field for field in section.fields.values() if field.on_command_line]
    yield from (Target(field.path(path), field.type, field) for field in fields if field.is_positional)
    for field in fields:
        if field.type.section and field.type.section not in (*above, section):
            yield from _declared(field.type.section, field.path(path), (*above, section))
