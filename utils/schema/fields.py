"""One field of a section."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING
from typing import Any

from ..problems import KeyPath
from .adapters import Declared
from .annotations import bounded, is_number, literal
from .declare import RESUME
from .scalars import BOUNDS, NONE, ScalarType
from .secret_names import is_secret_name
from .types import Type, union, with_leaves

# Metadata that the bundled systems put on their fields. See the attributes of Field with these names.
OMIT_NULL = "runcard.omit_null"
TRANSPARENT = "runcard.transparent"
FLAG_PREFIX = "runcard.flag_prefix"
CODE_ONLY = "runcard.code_only"  # Only a program passes it, so it is no field of ours.
OTHER_KEYS = "runcard.other_keys"  # This dict takes the keys that no other field of its section has.
# How Hydra marks a default that has to be replaced.
HYDRA_MISSING = "???"


class Field:
    """Its metadata may come from runcard's `field()`, from simple-parsing's, or be written for another parser."""

    help: str | None = None
    aliases: tuple[str, ...] = ()
    on_command_line = True
    const: Any = MISSING  # What the flag means without a value.
    saved = True  # False: left out of dumps.
    omit_null = False  # Left out of dumps while null, for a framework that refuses null here.
    transparent = False  # Paths leave out this field's name, and go straight on to the keys in it.
    flag_prefix = ""  # With "x", the flag `--x.KEY=VALUE` sets one key of this dict, in its Codec's notation.
    is_flag_only = False  # No file may hold it.
    resume = ""  # "fixed" if a resumed run has to keep it, and "free" if a change is not worth a word.
    settled = False  # See `is_settled`. It is set once the whole field has been read.
    # The rest is simple-parsing's, and is set in simple_parsing_fields.py.
    action = "store"
    is_positional = False
    negative_flags: tuple[str, ...] = ()
    flag_refusal = ""  # Why its flag cannot be honoured.
    default_preset = ""
    has_own_default = False  # Its default is not the one that the class would apply.
    has_own_reader = False  # A function of the user's reads its text.
    decode: Callable[[Any], Any] | None = None  # From what a file holds to the value.
    encode: Callable[[Any], Any] | None = None

    def __init__(self, declared: Declared, type_: Type) -> None:
        self.name = declared.name
        self.type = type_
        self.default = declared.default
        self.factory = declared.factory
        self.is_input_only = declared.is_input_only
        self.is_optional = declared.is_optional
        self.required = self.default is MISSING and self.factory is None and not declared.is_optional
        self.secret = _may_hold_text(type_) and is_secret_name(self.name)
        if declared.metadata:
            self._read(declared.metadata)
        if self.default is None and self.type.kinds.isdisjoint(("none", "any", "coded")):
            self.type = union([self.type, NONE])

    def _read(self, metadata: Mapping[str, Any]) -> None:
        notes = {**metadata, **metadata.get("custom_args", {})}
        self.help = " ".join(names_in(notes.get("help"))) or None
        self.aliases = names_in(notes.get("alias")) + names_in(notes.get("aliases"))
        self.on_command_line = notes.get("cmd", True)
        if notes.get("action") == "store_false":
            self.const = False
        else:
            self.const = notes.get("const", MISSING)
        self.saved = notes.get("to_dict", True)
        self.secret = bool(notes.get("secret", self.secret))
        self.resume = notes.get(RESUME, "")
        self.omit_null = notes.get(OMIT_NULL, False)
        self.transparent = notes.get(TRANSPARENT, False)
        self.flag_prefix = notes.get(FLAG_PREFIX, "")
        self.type = bounded(self.type, {name: notes[name] for name in BOUNDS if is_number(notes.get(name))})
        choices = notes.get("choices")
        if choices and isinstance(choices, Iterable) and not isinstance(choices, str) and "choice_dict" not in notes:
            self.type = with_leaves(self.type, lambda leaf: _among(leaf, choices))

    def is_settled(self) -> bool:
        """Whether the class may apply the default by itself, since there is nothing in it to convert or to resolve."""
        if self.required or self.factory or self.has_own_default:
            return False
        if self.default is MISSING or self.default is None:
            return True
        if isinstance(self.default, str) and ("${" in self.default or self.default == HYDRA_MISSING):
            return False
        return isinstance(self.type, ScalarType) and self.type.kind != "path" and self.type.owns(self.default)

    def default_value(self) -> Any:
        """A fresh default, or MISSING."""
        if self.factory:
            return self.factory()
        return self.default

    def path(self, parent: KeyPath) -> KeyPath:
        if self.transparent:
            return parent
        return (*parent, self.name)


def _among(leaf: Type, choices: Iterable[Any]) -> Type:
    if leaf.kind in ("str", "int", "float"):
        return literal(choices)
    return leaf


def _may_hold_text(type_: Type) -> bool:
    if not type_.members:
        return type_.kind in ("str", "any")
    return any(map(_may_hold_text, type_.members))


def names_in(names: Any) -> tuple[str, ...]:
    """One text or several. Another library may keep anything under the same key of the metadata."""
    if isinstance(names, str):
        return (names,)
    if not isinstance(names, (list, tuple, set, frozenset)):
        return ()
    return tuple(name for name in names if isinstance(name, str))
