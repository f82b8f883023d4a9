"""What simple-parsing's `field`, `choice`, `subgroups`, `subparsers` and `flag` leave in a field's metadata."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import MISSING
from typing import TYPE_CHECKING, Any

from ..problems import printable
from .declare import Copies
from .fields import Field
from .scalars import NONE, OneOf, ScalarType, written
from .types import Preset, Refused, Type, union, with_leaves

if TYPE_CHECKING:
    from .sections import Section

_ACTIONS = ("store", "store_true", "store_false", "store_const", "append", "append_const", "extend", "count")
# argparse's options that are honoured here or in fields.py, or that only change the look of its help.
_KNOWN = {"action", "choices", "const", "help", "metavar", "nargs", "required", "type", "kw_only"}
_KNOWN |= {"negative_option", "negative_prefix"}


class Parsed(ScalarType):
    """A type with `type=`: the function gets text. A number or a boolean in a file is read by `declared`."""

    def __init__(self, function: Callable[[str], Any], declared: Type, allowed: Any) -> None:
        super().__init__("parsed", declared.python)
        self.function = function
        self.declared = declared
        self.allowed = allowed
        self.noun = declared.expected
        self.has_own_notation = True

    def read(self, text: str) -> Any:
        try:
            value = self.function(text)
        except Exception as error:
            name = getattr(self.function, "__name__", "its type")
            raise Refused(f"is refused by {name}: {printable(str(error) or type(error).__name__, 200)}") from None
        if self.allowed and value not in self.allowed:
            raise Refused("is not one of " + ", ".join(map(str, self.allowed)))
        return value

    def owns(self, value: Any) -> bool:
        """As in argparse, a default that is text goes through the function too."""
        return not isinstance(value, (str, list, tuple, dict, type(None)))

    def write(self, value: Any) -> Any:
        return written(value)

    def __str__(self) -> str:
        return str(self.declared)


def apply(field: Field, metadata: Mapping[str, Any], section_of: Callable[[type], Section | None]) -> None:
    options = metadata.get("custom_args", {})
    field.is_positional = bool(metadata.get("positional"))
    if "subgroups" in metadata:
        _subgroups(field, metadata, section_of)
    elif "subparsers" in metadata:
        field.is_positional = True
        _set_presets(field, {name: (cls, cls) for name, cls in metadata["subparsers"].items()}, section_of)
    elif "choice_dict" in metadata:
        _named_choices(field, metadata["choice_dict"])
    else:
        _functions(field, metadata, options)
    _action(field, options)
    _lengths(field, options.get("nargs"))
    _negative_flags(field, options)
    if options.get("required"):
        field.required, field.default, field.factory = True, MISSING, None
    if unknown := [name for name in options if name not in _KNOWN]:
        field.flag_refusal = f"its field has the option {unknown[0]}="


def key_name(key: Any) -> str:
    plain = key.name if hasattr(type(key), "__members__") else key
    return str(plain)


def _subgroups(field: Field, metadata: Mapping[str, Any], section_of: Callable[[type], Section | None]) -> None:
    classes = metadata["subgroup_dataclass_types"]
    _set_presets(field, {key: (classes[key], source) for key, source in metadata["subgroups"].items()}, section_of)
    key = metadata.get("subgroup_default", MISSING)
    if key is not MISSING:  # The class's own default may be the key, or an instance where a factory should be.
        source = metadata["subgroups"][key]
        field.default, field.factory = MISSING, Copies(source) if isinstance(source, classes[key]) else source
        field.default_preset, field.has_own_default = key_name(key), True


def _set_presets(
    field: Field, sources: Mapping[Any, tuple[type, Any]], section_of: Callable[[type], Section | None]
) -> None:
    presets = {}
    for key, (cls, source) in sources.items():
        if section := section_of(cls):
            presets[key_name(key)] = Preset(section, source)
    declared = field.type
    members = [*(preset.section.type for preset in presets.values()), *declared.only("none")]
    field.type = Type("union", members=tuple(dict.fromkeys(members)))
    field.type.presets = presets
    # Keys alone choose among the members of a union, as they do everywhere. A base class's presets have to be named.
    field.type.chosen_by_keys = tuple(section for section in declared.sections if section in field.type.sections)


def _named_choices(field: Field, choices: Mapping[Any, Any]) -> None:
    """`choice({"small": "org/model-1b"})` takes the key and gives its value."""
    named: Type = OneOf("named", None, {key_name(key): value for key, value in choices.items()})
    if field.type.takes_list and not any(isinstance(value, (list, tuple)) for value in choices.values()):
        field.type = with_leaves(field.type, lambda leaf: leaf if leaf is NONE else named)
        return
    field.type = union([named, *field.type.only("none")])
    if isinstance(field.default, (str, int)) and field.default in choices:
        field.default, field.has_own_default = choices[field.default], True


def _functions(field: Field, metadata: Mapping[str, Any], options: Mapping[str, Any]) -> None:
    field.decode = metadata.get("decoding_fn")
    field.encode = metadata.get("encoding_fn") if field.decode else None
    field.has_own_reader = field.decode is not None
    function = options.get("type")
    # `flag()` passes str2bool by itself. simple-parsing changes that function's `__name__` as it runs.
    if function is None or getattr(function, "__qualname__", "") == "str2bool":
        return

    def parsed(leaf: Type) -> Type:
        if leaf is NONE or (leaf.python is function and leaf.is_scalar and leaf.kind != "opaque"):
            return leaf
        field.has_own_reader = True
        return Parsed(function, leaf, options.get("choices"))

    is_one_word = "nargs" in options and options["nargs"] in (None, "?") and options.get("action") is None
    if field.type.takes_list and not is_one_word:
        field.type = with_leaves(field.type, parsed)
    else:
        others = [option for option in field.type.options if option is not NONE]
        field.type = union([parsed(union(others)), *field.type.only("none")])


def _action(field: Field, options: Mapping[str, Any]) -> None:
    action = options.get("action", "store")
    name = getattr(action, "__name__", action)
    if name in _ACTIONS:
        field.action = name
    elif name != "BooleanOptionalAction":
        field.flag_refusal = f"its field has action={name}"
    if field.action in ("append", "append_const", "extend"):
        _make_a_list(field)
    if field.action == "count" and field.required:
        field.required, field.default, field.has_own_default = False, None, True


def _make_a_list(field: Field) -> None:
    if not field.type.takes_list:
        items = union([option for option in field.type.options if option is not NONE])
        field.type = union([Type("list", list, (items,)), *field.type.only("none")])


def _lengths(field: Field, nargs: Any) -> None:
    if nargs == "?" and field.const is MISSING and "bool" not in field.type.kinds:
        field.type, field.const = union([field.type, NONE]), None
    if nargs in (None, "?") or field.action != "store":
        return
    if nargs not in ("*", "+") and not isinstance(nargs, int):
        field.flag_refusal = f"its field has nargs={nargs!r}"
        return
    _make_a_list(field)
    if nargs == "*":
        field.const = []
        return
    lengths = (1, None) if nargs == "+" else (nargs, nargs)
    field.type = union(map(functools.partial(_of_length, lengths), field.type.options))


def _of_length(lengths: tuple[int, int | None], type_: Type) -> Type:
    if type_.kind != "list":
        return type_
    sized = Type("list", type_.python, type_.members)
    sized.lengths = lengths
    return sized


def _negative_flags(field: Field, options: Mapping[str, Any]) -> None:
    """Their names, without the leading dashes. `--nox` and `--no-x` work for every boolean."""
    if name := options.get("negative_option"):
        field.negative_flags = (name.lstrip("-"),)
    elif prefix := options.get("negative_prefix"):
        names = (field.name, *(alias.lstrip("-") for alias in field.aliases))
        field.negative_flags = tuple(prefix.lstrip("-") + name for name in names)
