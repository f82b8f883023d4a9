"""Classes and annotations as the groups and types of a key table. No help text is taken."""

import ast
import collections.abc
import dataclasses
import enum
import inspect
import math
import pathlib
import re
import textwrap
import types
import typing
from collections.abc import Callable, Iterable, Iterator
from typing import Any

UNKNOWN, REQUIRED = "?", "required"
_PLAIN = {bool: "bool", int: "int", float: "float", str: "str", type(None): "None", pathlib.Path: "str"}
_LISTS = (list, tuple, set, frozenset, collections.abc.Sequence, collections.abc.Iterable)
_LONGEST_DEFAULT = 80


@dataclasses.dataclass
class Row:
    type: str
    default: str = UNKNOWN
    others: str = ""


@dataclasses.dataclass
class Group:
    """`unknown` and `reading` are as in runcard's systems/tables/table.py."""

    unknown: str
    reading: str
    rows: dict[str, Row] = dataclasses.field(default_factory=dict)

    def retype(self, types_: dict[str, str]) -> None:
        """Where the framework's code takes other values than its annotation says. `+ x` adds to the type."""
        for names, type_ in types_.items():
            for row in (self.rows[name] for name in names.split() if name in self.rows):
                row.type = either(row.type, type_[2:]) if type_.startswith("+ ") else type_


def members(type_: str) -> list[str]:
    def split(node: ast.expr) -> list[str]:
        return [*split(node.left), *split(node.right)] if isinstance(node, ast.BinOp) else [ast.unparse(node)]

    return split(ast.parse(type_, mode="eval").body)


def either(*types_: str) -> str:
    found = dict.fromkeys(member for type_ in types_ if type_ for member in members(type_))
    if "any" in found:
        return "any"
    return " | ".join(sorted(found, key=lambda member: member == "None"))


def one_of(choices: Iterable[Any], *, any_case: bool = False) -> str:
    values = [choice.value if isinstance(choice, enum.Enum) else choice for choice in choices]
    listed = sorted({repr(value) for value in values if type(value) in (str, int, float, bool)})
    text = "{" + ", ".join(listed) + "}"
    if any_case:
        text = f"any_case({text})"
    return either(text if listed else "", "None" if None in values else "") or "any"


def default_text(value: Any) -> str:
    def plain(part: Any) -> Any:
        if isinstance(part, enum.Enum):
            return plain(part.value)
        if isinstance(part, (list, tuple)):
            return list(map(plain, part))
        if isinstance(part, dict):
            return {plain(key): plain(item) for key, item in part.items()}
        if part is None or isinstance(part, (bool, str)) or (isinstance(part, float) and math.isfinite(part)):
            return part
        if isinstance(part, int):
            return int(part)
        raise TypeError

    try:
        text = repr(plain(value))
    except TypeError:
        return UNKNOWN
    is_of_this_machine = str(pathlib.Path.home()) in text
    return UNKNOWN if len(text) > _LONGEST_DEFAULT or is_of_this_machine else text


def type_like(value: Any) -> str:
    """For a key of which only the default is known."""
    if isinstance(value, (list, tuple, dict)):
        return "dict" if isinstance(value, dict) else "list"
    return next((text for cls, text in _PLAIN.items() if isinstance(value, cls) and value is not None), "any")


def gets_in(function: Callable[..., Any], owner: str) -> Iterator[tuple[str, ast.expr | None]]:
    """Each key that some code reads from the dict `owner`, with its default if it gives one."""
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))):
        key, default = None, None
        if isinstance(node, ast.Call) and re.fullmatch(rf"{owner}\.(get|pop|setdefault)", ast.unparse(node.func)):
            key, default = node.args[0], next(iter(node.args[1:]), None)
        elif isinstance(node, ast.Subscript) and re.fullmatch(owner, ast.unparse(node.value)):
            key = node.slice
        elif isinstance(node, ast.Compare) and re.fullmatch(owner, ast.unparse(node.comparators[0])):
            key = node.left
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            yield key.value, default


class Tables:
    """The groups of one release. A class that is met in an annotation becomes a group of its name."""

    def __init__(self, reading: str, package: str) -> None:
        self.reading = reading
        self.package = package  # Classes of other packages are not followed.
        self.groups: dict[str, Group] = {}
        self.opaque: set[str] = set()  # The names of classes that no file fills in.

    def new(self, name: str, unknown: str, reading: str = "") -> Group:
        self.groups[name] = Group(unknown, reading or self.reading)
        return self.groups[name]

    def of_class(self, cls: Any, unknown: str = "refuses", name: str = "", reading: str = "") -> Group:
        name = name or cls.__name__.lstrip("_")
        if name in self.groups:
            return self.groups[name]
        if hasattr(cls, "model_fields"):
            manner = {"forbid": "refuses", "allow": "passes"}.get(cls.model_config.get("extra"), "drops")
            group = self.new(name, manner, "pydantic")
            group.rows = dict(self._pydantic_rows(cls.model_fields, cls.model_config))
        elif hasattr(cls, "__pydantic_fields__"):
            group = self.new(name, unknown, "pydantic")
            taken = {field.name for field in dataclasses.fields(cls) if field.init}
            fields = {key: field for key, field in cls.__pydantic_fields__.items() if key in taken}
            group.rows = dict(self._pydantic_rows(fields, {}))
        else:
            group = self.new(name, unknown, reading)
            group.rows = dict(self._dataclass_rows(cls))
        return group

    def of_function(self, name: str, functions: Iterable[Any], unknown: str = "refuses") -> Group:
        """Keyword arguments, of which the first, the thing to work on, is left out."""
        group = self.new(name, unknown)
        for function in functions:
            for parameter in list(inspect.signature(function).parameters.values())[1:]:
                if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                    is_required = parameter.default is parameter.empty
                    type_ = "any" if is_required else type_like(parameter.default)
                    default = REQUIRED if is_required else default_text(parameter.default)
                    group.rows.setdefault(parameter.name, Row("float" if type_ == "int" else type_, default))
        return group

    def _pydantic_rows(self, fields: dict[str, Any], config: Any) -> Iterator[tuple[str, Row]]:
        for name, field in fields.items():
            type_ = self.type_of(field.annotation, field.metadata)
            if field.is_required():
                default = REQUIRED
            else:
                default = UNKNOWN if field.default_factory else default_text(field.default)
            alias = field.validation_alias or field.alias
            others = [one for one in getattr(alias, "choices", [alias]) if isinstance(one, str)]
            by_name = not others or config.get("populate_by_name") or config.get("validate_by_name")
            names = list(dict.fromkeys([name, *others] if by_name else others))
            yield names[0], Row(either(type_, "None" if default == "None" else ""), default, " ".join(names[1:]))

    def _dataclass_rows(self, cls: Any) -> Iterator[tuple[str, Row]]:
        for field in dataclasses.fields(cls):
            if not field.init or field.name.startswith("_"):
                continue
            type_ = self.type_of(_hint(cls, field))
            if choices := field.metadata.get("choices"):
                type_ = re.sub(r"\b(str|int)\b", one_of(choices), type_, count=1)
            if field.default_factory is not dataclasses.MISSING:
                default = default_text(field.default_factory())
            else:
                default = REQUIRED if field.default is dataclasses.MISSING else default_text(field.default)
            yield field.name, Row(either(type_, "None" if default == "None" else ""), default)

    def type_of(self, hint: Any, metadata: Iterable[Any] = ()) -> str:
        origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
        if origin is typing.Annotated:
            inner = [one for extra in arguments[1:] for one in getattr(extra, "metadata", [extra])]
            return self.type_of(arguments[0], [*metadata, *inner])
        if origin in (typing.Union, types.UnionType):
            has_enum = any(isinstance(one, enum.EnumMeta) for one in arguments) and self.reading != "pydantic"
            kept = [one for one in arguments if not (has_enum and one is str)]  # The text is then the enum's value.
            return either(*(self.type_of(one, metadata) for one in kept))
        if origin is typing.Literal:
            return one_of(arguments)
        if hint in (int, float):
            limits = {
                name: getattr(one, name, None)
                for one in metadata
                for name in ("ge", "gt", "le", "lt")
                if getattr(one, name, None) is not None
            }
            listed = ", ".join(f"{name}={limit}" for name, limit in limits.items() if math.isfinite(limit))
            return f"{_PLAIN[hint]}({listed})" if listed else _PLAIN[hint]
        if origin in _LISTS:
            inner = either(*(self.type_of(one) for one in arguments if one is not Ellipsis))
            return f"list[{inner}]" if inner and inner != "any" else "list"
        if origin in (dict, collections.abc.Mapping):
            inner = self.type_of(arguments[1]) if arguments else "any"
            return "dict" if inner == "any" else f"dict[{inner}]"
        return self._of_a_class(hint)

    def _of_a_class(self, hint: Any) -> str:
        if hint is None or not isinstance(hint, type):
            return "None" if hint is None else "any"
        if hint in _PLAIN:
            return _PLAIN[hint]
        if issubclass(hint, enum.Enum):
            values = [member.value for member in hint]
            is_plain = all(type(value) in (str, int, bool) for value in values)
            return one_of(values) if is_plain else "str"
        has_fields = dataclasses.is_dataclass(hint) or hasattr(hint, "model_fields")
        if has_fields and hint.__module__.startswith(self.package) and hint.__name__ not in self.opaque:
            self.of_class(hint)
            return hint.__name__.lstrip("_")
        return "dict" if has_fields or issubclass(hint, dict) else "any"


def _hint(cls: Any, field: dataclasses.Field[Any]) -> Any:
    """An annotation that names what is only imported for type checkers says nothing."""
    if not isinstance(field.type, str):
        return field.type
    owner = next(base for base in cls.__mro__ if field.name in vars(base).get("__annotations__", {}))
    try:
        return eval(field.type, vars(inspect.getmodule(owner)))
    except (NameError, TypeError):
        return Any
