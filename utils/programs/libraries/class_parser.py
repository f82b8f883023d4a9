"""A framework's subclass of ArgumentParser that makes one flag of each field of some dataclasses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import MISSING
from typing import Any

from ..definitions import EnumMember
from ..fields import Field, fields_of
from ..grammar import Kind, Option
from ..values import OPAQUE, Call, elements_of, is_plain, truth_of
from .argument_parser import Parser, choices_in

_KINDS: dict[str, Kind] = {"int": "int", "float": "float", "bool": "bool"}
_PLAIN_METADATA = {"help", "choices", "aliases", "metavar", "required"}
_READS_A_FILE = ("parse_json_file", "parse_yaml_file", "parse_dict")


class ClassParser(Parser):
    def __init__(self, call: Call) -> None:
        super().__init__(call)
        given = call.get(0, "dataclass_types", ())
        self._classes = list(given) if isinstance(given, (list, tuple)) else [given]
        for cls in self._classes:
            found = fields_of(cls, call)
            self.grammar.key_classes += found.key_classes
            if found.why_open:
                self.grammar.open(found.why_open)
            for field in found.fields:
                self._add_field(field)

    def methods(self) -> dict[str, Callable[[Call], Any]]:
        return {
            **super().methods(),
            **dict.fromkeys(_READS_A_FILE, self._read_file),
            "parse_args_into_dataclasses": self._parse_into_classes,
            "parse_args_and_config": self._parse_with_config,
        }

    def attribute(self, name: str) -> Any:
        if name == "dataclass_types":
            return list(self._classes)
        return super().attribute(name)

    def _read_file(self, call: Call) -> Any:
        """The program takes its settings from a file, whose name is most likely its first word."""
        self.grammar.takes_file_first = True
        for parse in self.run.parses:
            if parse.parser is self:
                parse.grammar.takes_file_first = True
        return OPAQUE

    def _parse_into_classes(self, call: Call) -> Any:
        if call.get(None, "args_filename") or call.get(None, "args_file_flag"):
            self.lost(f"it takes more flags from a file ({call.origin})")
        if truth_of(call.get(1, "return_remaining_strings", False)) is not False:
            self.parse_known(call)
        else:
            self.parse(call)
        return OPAQUE

    def _parse_with_config(self, call: Call) -> Any:
        self.grammar.add(Option(("--config",), "config", call.origin))
        self.grammar.file_flags += ("--config",)
        return self._parse_into_classes(call)

    def _add_field(self, field: Field) -> None:
        names = dict.fromkeys((f"--{field.name}", f"--{field.name.replace('_', '-')}"))
        if not isinstance(field.metadata, dict) or OPAQUE in field.metadata:
            self.grammar.add(Option(tuple(names), field.name, field.origin).loosened())
            if getattr(field.default, "maker", "").partition(".")[0] in self.run.libraries.packages:
                self.grammar.open(f"{field.name} ({field.origin}) may have other names")
            return
        aliases = field.metadata.get("aliases", [])
        aliases = [aliases] if isinstance(aliases, str) else elements_of(aliases)
        if aliases is None or not is_plain(aliases):
            self.grammar.open(f"{field.name} ({field.origin}) may have other names")
        else:
            names |= dict.fromkeys(map(str, aliases))
        option = _option_of(field, tuple(names))
        self.grammar.add(option)
        may_be_on = field.default is not MISSING and truth_of(field.default) is not False
        if may_be_on and field.shape.name in ("bool", ""):
            negated = (f"--no_{field.name}", f"--no-{field.name.replace('_', '-')}")
            self.grammar.add(Option(negated, field.name, field.origin, least=0, most=0, default=option.default))


def _option_of(field: Field, names: tuple[str, ...]) -> Option:
    shape = field.shape
    option = Option(names, field.name, field.origin, kind=_KINDS.get(shape.name, ""), default=field.known_default)
    if not field.metadata.keys() <= _PLAIN_METADATA or not (shape.name or shape.is_collection):
        return option.loosened()._replace(default=option.default)
    choices = [choice.value if isinstance(choice, EnumMember) else choice for choice in shape.choices]
    if choices:
        option = option._replace(choices=tuple(map(str, choices_in(choices))))
    elif shape.name in ("int", "float", "str"):
        option = option._replace(choices=choices_in(field.metadata.get("choices")))
    is_required = field.default is MISSING or field.metadata.get("required") is True
    if shape.is_collection:
        return option._replace(most=None, kind="" if shape.name == "bool" else option.kind, is_required=is_required)
    if shape.name == "bool":
        return option._replace(least=int(shape.is_optional and field.default in (None, MISSING)))
    if shape.name == "scalar":
        return option._replace(least=0)
    return option._replace(is_required=is_required)
