"""A JSON Schema for editors. Nothing is required, since a file may be an overlay."""

from __future__ import annotations

import re
from dataclasses import MISSING
from typing import Any

from ..resolve.merge import REPLACE
from ..resolve.variants import tag_of
from ..schema.docstrings import field_help, section_help
from ..schema.paths import TAGS
from ..schema.sections import Field, Section
from ..schema.types import Type
from .plain import readable

Schema = dict[str, Any]
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_REFERENCE = r"\$\{.+\}"
# YAML 1.1 readers take `3e-4` for text, and YAML 1.2 readers take `4_096` and `yes` for text.
_SPELLINGS = {
    "int": ("integer", r"^[-+]?\d[\d_]*(\.0*|(\.\d+)?[eE]\+?\d+)?$"),
    "float": ("number", r"^[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?$"),
    "bool": ("boolean", "^([Yy]es|[Nn]o|[Oo]n|[Oo]ff|[Tt]rue|[Ff]alse)$"),
}


def json_schema(root: Section) -> Schema:
    writer = _Writer()
    schema = writer.section(root)
    files = {"type": ["string", "array"], "items": {"type": "string"}}
    extends = {"description": "Files that this one is merged over, relative to it.", **files}
    schema["properties"] = {"extends": extends, **schema["properties"]}
    schema["patternProperties"] = {**schema["patternProperties"], r"^(_|\.|x-)": {"description": "Holds an anchor."}}
    definitions = {"definitions": writer.definitions} if writer.definitions else {}
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": root.name, **schema, **definitions}


class _Writer:
    def __init__(self) -> None:
        self.above: list[Section] = []
        self.names: dict[Section, str] = {}  # Of the sections that hold themselves.
        self.definitions: dict[str, Schema] = {}

    def section(self, section: Section) -> Schema:
        if section in self.above:
            name = self.names.setdefault(section, f"{re.sub(r'[^A-Za-z0-9]', '_', section.name)}{len(self.names)}")
            return {"$ref": f"#/definitions/{name}"}
        self.above.append(section)
        properties = {name: self.field(section, field) for name, field in section.fields.items()}
        self.above.pop()
        old = {key: f"Now {new}." for key, new in section.moved.items()}
        for key, text in (old | dict.fromkeys(section.retired, "No longer used.")).items():
            head, dot, rest = key.partition(".")
            note = {"description": text, "deprecated": True}
            if dot and "properties" in properties.get(head, {}):
                properties[head]["properties"].setdefault(rest.partition(".")[0], note)
            properties.setdefault(head, note)
        nested = "|".join(re.escape(name) for name, field in section.fields.items() if not field.type.is_scalar)
        schema: Schema = {"type": ["object", "null"], "properties": properties, "additionalProperties": False}
        schema["patternProperties"] = {rf"^({nested})\.": {}} if nested else {}  # Dotted keys, which are not checked.
        if section.markers and not section.fields:
            schema |= {"additionalProperties": True, "anyOf": [{"required": [key]} for key in sorted(section.markers)]}
        if text := section_help(section):
            schema["description"] = text
        if section in self.names:
            self.definitions[self.names[section]] = dict(schema)
        return schema

    def field(self, section: Section, field: Field) -> Schema:
        schema = self.type(field.type)
        if text := field_help(section, field):
            schema["description"] = text
        if not field.type.holds_sections and (default := field.default_value()) is not MISSING:
            value = readable(default, field.type)
            if not re.search(r"\b(nan|inf)\b", repr(value)):  # JSON has neither.
                schema["default"] = value
        return schema

    def type(self, type_: Type) -> Schema:
        options = [option for option in type_.options if option.kind != "none"]
        schemas = [self.option(option, type_) for option in options]
        if "none" in type_.kinds:
            if len(schemas) == 1 and "type" in schemas[0]:
                return schemas[0] | {"type": list(dict.fromkeys([*schemas[0]["type"], "null"]))}
            schemas.append({"type": ["null"]})
        if len(type_.sections) > 1 and not type_.sections[0].foreign:
            schemas.append({"type": ["string"], "pattern": _any_spelling([s.name for s in type_.sections])})
        return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}

    def option(self, type_: Type, union: Type) -> Schema:
        kind = type_.kind
        if kind in _SPELLINGS:
            name, pattern = _SPELLINGS[kind]
            bounds = {_BOUNDS[bound]: value for bound, value in type_.bounds.items()}
            return {
                "type": [name, "string"],
                "pattern": f"{pattern}|{_REFERENCE}" + "|^None$" * ("none" in union.kinds),
                **bounds,
            }
        if kind in ("str", "path"):
            return {"type": ["string", "number", "boolean"]}  # `1.10` and `no` are text in such a field.
        if type_.choices:
            values = [readable(value) for value in type_.choices.values()] if kind == "literal" else list(type_.choices)
            return {"anyOf": [{"enum": values}, {"type": "string", "pattern": _any_spelling(list(type_.choices))}]}
        if type_.section:
            schema = self.section(type_.section)
            if "properties" in schema:
                schema |= {"type": ["object", "null", "string"], "pattern": _REFERENCE}
                if len(union.sections) > 1:
                    tag = tag_of(type_.section, union.sections)
                    selector = {"anyOf": [{"const": tag}, {"type": "string", "pattern": _any_spelling([tag])}]}
                    schema["properties"] = dict.fromkeys(TAGS, selector) | schema["properties"]
            return schema
        if kind == "dict":
            values_schema = {
                "properties": {REPLACE: {"const": True}},
                "additionalProperties": self.type(type_.members[1]),
            }
            return {"type": ["object", "null", "string"], "pattern": _REFERENCE, **values_schema}
        if kind == "tuple":
            items, length = [self.type(member) for member in type_.members], len(type_.members)
            return {"type": ["array", "string"], "items": items, "minItems": length, "maxItems": length}
        if kind == "list":
            item = self.type(type_.members[0])
            several = {"type": "string", "pattern": f",|{_REFERENCE}"}
            return {"anyOf": [{"type": "array", "items": item}, several, *[item] * type_.members[0].is_scalar]}
        return {}


def _any_spelling(names: list[str]) -> str:
    """A pattern for these names in any case and with any underscores, or a reference."""

    def loose(name: str) -> str:
        letters = [
            f"[{c.lower()}{c.upper()}]" if c.isascii() and c.isalpha() else re.sub(r"[$()*+.?[\\\]^{|}]", r"\\\g<0>", c)
            for c in name
            if c not in "-_"
        ]
        return "[-_]?".join(letters)

    return f"^({'|'.join(map(loose, names))})$|{_REFERENCE}"
